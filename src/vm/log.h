// What a run of programs has done that depends on their order. Logs are committed in the order of
// their programs, so a launch gives the same results and reports on any number of threads.
#ifndef TILESAN_VM_LOG_H
#define TILESAN_VM_LOG_H

#include "check/finding.h"
#include "trace/recorder.h"
#include "vm/atomics.h"

typedef enum {
    TS_GOES_ON,
    TS_FAULTED,
    TS_FAILED,
    // Those from here on end a pass, but not the launch.
    TS_MET_RIVAL,
    TS_MET_NAN,
    TS_DISBANDED,
} TsEnding;

typedef struct {
    TsFindings findings;
    TsEvents events;
    TsText output;
    TsText updates;                 // atomics that wait for their turn
    bool defers_updates;            // earlier programs may still be running
    int64_t finished;               // programs
    int64_t steps;                  // of grids that programs run one step at a time
    int32_t grid[TS_MAX_GRID_RANK]; // of such a grid, if the launch is traced
    bool left_undefined;            // in a result of such a grid
    TsEnding ending;
    // A read whose undefined value has caused an error. The launch goes on only to see whether
    // another program should have written there first.
    const TsInstruction *suspect;
    // Why it failed, and where; the place may be NULL.
    char reason[sizeof((TsTrap *)NULL)->message];
    const TsLocation *failed_at;
} TsLog;

void ts_log_failure(TsLog *log, const TsLocation *location, const char *reason);

// Applies the update now, or else when the log is committed. False if memory ran out.
bool ts_log_update(TsLog *log, const TsUpdate *update, char *olds);

// Moves all of `log` to the end of `whole`, which has not ended. `tracer` may be NULL.
void ts_commit_log(TsLog *whole, TsLog *log, const TsTracer *tracer);

void ts_free_log(TsLog *log);

static inline size_t ts_log_bytes(const TsLog *log) {
    return log->output.length + log->updates.length + log->events.records.length +
           log->events.lanes.length;
}

#endif
