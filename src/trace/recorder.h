// Keeps the events of a launch's traced programs. It knows no language, and never fails a launch:
// what there is no room or no memory for is counted as dropped.
//
// Events go into the log of the pass, so one that is undone leaves none. If a launch ends with a
// finding that its events do not show, it gets one more pass, which also traces the programs that
// the findings name (witnesses.h).
#ifndef TILESAN_TRACE_RECORDER_H
#define TILESAN_TRACE_RECORDER_H

#include "trace/lanes.h"
#include "trace/sample.h"

// What one launch is to record.
typedef struct TsTracer {
    TsSample sample;
    const char *kernel;
    const TsBuffers *buffers;
    bool can_run_again;          // a pass can be undone
    struct TsWitness *witnesses; // of the findings of the pass before; on the heap
    size_t witness_count;
} TsTracer;

enum { TS_NO_EVENT = -1, TS_EVENT_BYTES = 120 }; // in a file

// Whose room an event takes.
typedef enum { TS_OF_SAMPLE, TS_OF_NAMED, TS_OF_WITNESS, TS_BUDGET_COUNT } TsBudget;

enum { TS_TARGET, TS_SOURCE, TS_SEMAPHORE, TS_TRACED_TENSORS };

// An event as it is kept.
typedef struct {
    uint8_t kind, flags, room;
    const TsInstruction *instruction; // NULL if it was a gang's, which no finding names
    const TsLocation *location;
    const char *operation;
    TsTracedTask task;
    TsDeed alias;
    TsTracedTensor tensors[TS_TRACED_TENSORS];
    int64_t time, end, slot, amount;
    int64_t lanes_at;      // the target's words, and then the source's
    int64_t lane_bytes[2]; // of each
    TsLaneCounts counts;
} TsKeptEvent;

typedef struct {
    int64_t later, earlier;
} TsLink;

// Start from all zeros.
typedef struct {
    TsText records, lanes, links;
    int64_t count;
    int64_t dropped;
    int64_t spent[TS_BUDGET_COUNT];
    bool is_full[TS_BUDGET_COUNT];
} TsEvents;

static inline TsKeptEvent *ts_event_at(const TsEvents *events, int64_t index) {
    return (TsKeptEvent *)events->records.bytes + index;
}

// False if it has no such lanes. `side` is TS_TARGET or TS_SOURCE.
bool ts_lanes_of_event(const TsEvents *events, const TsKeptEvent *record, int side,
                       TsSpread *spread);

bool ts_same_task(const TsTracedTask *a, const TsTracedTask *b);

// Whether it is sampled, or a finding names it. Ask once for each program or step.
bool ts_is_traced(const TsTracer *tracer, const TsTracedTask *task, TsGridPoint point);

// Call it once the instruction has been judged, even if that ended the launch. Returns the event's
// index, or TS_NO_EVENT if it was dropped.
int64_t ts_record(const TsTracer *tracer, TsEvents *events, const TsEvent *event);

// If the last two events are a load and a store, makes them one copy, and returns true.
bool ts_fuse_copy(TsEvents *events);

// Says that `later` had to wait for `earlier`, as a wait does for a copy. Either may be
// TS_NO_EVENT.
void ts_link_events(TsEvents *events, int64_t later, int64_t earlier);

// Adds the events of `part` from `first` up to `end`, as if they were recorded now, but not their
// links.
void ts_copy_events(const TsTracer *tracer, TsEvents *whole, const TsEvents *part, int64_t first,
                    int64_t end);
// Moves all of them, with the count of those that were dropped.
void ts_move_events(const TsTracer *tracer, TsEvents *whole, TsEvents *part);

// Keeps their memory.
void ts_clear_events(TsEvents *events);
void ts_free_events(TsEvents *events);

#endif
