// A search runs few of its programs, so those that a trace samples are run apart, before it. They
// write nothing, and what they find is left for the search to find.
#ifndef TILESAN_ADDRESSES_SAMPLING_H
#define TILESAN_ADDRESSES_SAMPLING_H

#include "vm/schedule.h"

// Start from all zeros.
typedef struct {
    TsEngine engine;
    TsTask task;
    TsLog log;
    int64_t next, programs_run;
    bool is_in_program, is_over;
} TsSampling;

// Adds their events to the log. False if the deadline came first.
bool ts_run_sample(TsSampling *sampling, const TsJob *job, TsLog *log, int64_t deadline);
void ts_free_sampling(TsSampling *sampling);

// Whether the task's program is one that a finding names. The search traces those itself.
bool ts_is_left_to_search(const TsTask *task);

#endif
