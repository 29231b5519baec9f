// Keeps the events of a launch's traced programs. It knows no language, and never fails a launch:
// what there is no room or no memory for is counted as dropped.
//
// Events go into the log of the pass, so one that is undone leaves none. If a launch ends with a
// finding that its events do not show, it gets one more pass, which also traces the programs that
// the findings name (witnesses.h).
#ifndef TILESAN_TRACE_RECORDER_H
#define TILESAN_TRACE_RECORDER_H

#include "trace/event.h"
#include "trace/sample.h"

// What one launch is to record.
typedef struct TsTracer {
    TsSample sample;
    struct TsWitness *witnesses; // of the last pass's findings
    size_t witness_count;
} TsTracer;

enum { TS_NO_EVENT = -1 };

// Start from all zeros.
typedef struct {
    TsText records, lanes, links; // as trace/records.h has them
    int64_t count;
    int64_t dropped;
    int64_t spent[2]; // by sampled programs, and by those that findings name
    bool is_full[2];
} TsEvents;

// Whether it is sampled, or a finding names it. Ask once for each program or step.
bool ts_is_traced(const TsTracer *tracer, const TsTracedTask *task, TsGridPoint point);

// Call it once the instruction has been judged, even if that ended the launch. Returns the event's
// index, or TS_NO_EVENT if it was dropped.
int64_t ts_record(const TsTracer *tracer, TsEvents *events, const TsEvent *event);

// Says that `later` had to wait for `earlier`, as a wait does for a copy. Either may be
// TS_NO_EVENT.
void ts_link_events(TsEvents *events, int64_t later, int64_t earlier);

// Adds the events of `part` from `first` up to `end`, as if they were recorded now, but not their
// links.
void ts_copy_events(const TsTracer *tracer, TsEvents *whole, const TsEvents *part, int64_t first,
                    int64_t end);
// Moves all of them, with the count of those that were dropped.
void ts_move_events(const TsTracer *tracer, TsEvents *whole, TsEvents *part);

void ts_free_events(TsEvents *events);

#endif
