// Runs the probes of a job that has a debugger, and calls that where it wants to stop.
#ifndef TILESAN_VM_PROBES_H
#define TILESAN_VM_PROBES_H

#include "ir/probes.h"
#include "trace/sample.h"
#include "vm/task.h"

// Stops at the probes with that tag, in the programs from `first` to `last` on each axis.
typedef struct {
    int64_t tag;
    int32_t first[TS_MAX_GRID_RANK], last[TS_MAX_GRID_RANK];
    const TsSample *sample; // and only in these; may be NULL
} TsWatch;

// python/tilesan/_debug/core.py mirrors these two.
typedef struct TsDebugger {
    // It may change what follows. At an error `tag` is -1; elsewhere `kind` is NULL.
    void (*stop)(TsTask *task, int64_t tag, const char *kind);
    const TsWatch *watches;
    int64_t watch_count;
    const TsTask *followed; // stops at every probe; may be NULL
    int64_t stops_at_errors;
    int64_t time;                    // counts probes
    int32_t steps[TS_MAX_GRID_RANK]; // along each axis, of a grid that is run by steps
} TsDebugger;

// What the last probe with one slot was given.
typedef struct TsKept {
    const TsInstruction *probe; // NULL if there has been none in this program
    int64_t time;
    TsTile **operands;
    int capacity;
} TsKept;

void ts_run_probe(TsTask *task, TsStep step);
void ts_stop_at_error(TsTask *task, const TsFinding *finding);
// As a step of the grid begins.
void ts_keep_grid(const TsTask *task, TsTile *const *sizes);
bool ts_is_watched(const TsTask *task, const TsWatch *watch);
void ts_clear_probes(TsTask *task);
void ts_copy_probes(TsTask *copy, const TsTask *task);

// As reports give it: the program, or the step of the grid. The rest are 0.
void ts_ids_of(const TsTask *task, int32_t ids[TS_MAX_GRID_RANK]);

#endif
