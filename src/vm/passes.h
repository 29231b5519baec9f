// Runs a launch: one pass over its programs, and another whenever that one has to be undone.
#ifndef TILESAN_VM_PASSES_H
#define TILESAN_VM_PASSES_H

#include "vm/schedule.h"

// Start from all zeros.
typedef struct {
    const TsScheduler *own_scheduler; // if it is not the plan's to choose
    const TsScheduler *scheduler;
    void *schedule;
    size_t printed, shown; // bytes, by this pass and by the one that got furthest
    size_t flaws;          // findings that came before the first pass, and outlast each
} TsPasses;

// Runs until the deadline, or until the log has ended or has seen every program finish.
void ts_run_passes(TsPasses *passes, TsJob *job, TsLog *log, int64_t deadline);
void ts_free_passes(TsPasses *passes, TsJob *job);

#endif
