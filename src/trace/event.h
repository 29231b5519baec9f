// What the machine tells the recorder: one event for each access, copy, wait or dot of a traced
// program. docs/traces.md says what each field means to a reader.
#ifndef TILESAN_TRACE_EVENT_H
#define TILESAN_TRACE_EVENT_H

#include "check/ref_details.h"

// Files hold these numbers, so new ones go last.
typedef enum {
    TS_EVENT_LOAD,
    TS_EVENT_STORE,
    TS_EVENT_ATOMIC,
    TS_EVENT_COPY,
    TS_EVENT_WAIT,
    TS_EVENT_SIGNAL,
    TS_EVENT_DOT,
    TS_EVENT_FENCE, // or a barrier, an issue or a commit: the site's operation says which
    TS_EVENT_CHECK, // an assertion or a hint that is false
    TS_EVENT_KIND_COUNT
} TsEventKind;

typedef enum {
    TS_EVENT_ASYNC = 1,      // it is in flight until a wait that is linked to it
    TS_EVENT_PIPELINED = 2,  // a pipeline made it, and not a line of the user's
    TS_EVENT_UNFINISHED = 4, // a wait that never ended, or what no wait has covered
} TsEventFlag;

typedef enum {
    TS_LANE_ACTIVE,
    TS_LANE_MASKED,
    TS_LANE_STRAY,     // refused: it is out of bounds, or its offset has wrapped; or a check failed
    TS_LANE_UNDEFINED, // it moves an undefined value
    TS_LANE_OUT_OF_VIEW,
    TS_LANE_PADDING, // it hangs over an edge, as it may, and moves nothing
} TsLaneState;

// The offset of a lane that has none.
#define TS_NOWHERE INT64_MIN

// A buffer, or one device's or core's copy of an area. With neither, there is no tensor.
typedef struct {
    const TsBuffer *buffer; // among the job's `buffers`
    const TsAreaPlan *area;
    int32_t device, core; // of an area; `core` is -1 if the device's cores share it
} TsTracedTensor;

// A program, or a step of a grid on one core. `where` counts if it is known, and else `program`.
typedef struct {
    int32_t program[3];
    TsWhere where;
} TsTracedTask;

typedef struct {
    int32_t size;
    int32_t start, end;   // lanes outside these, on any axis, are in the state `outside`
    int64_t stride;       // in bytes
    const int64_t *terms; // if not NULL, one for each index, in place of the stride
} TsSpreadAxis;

// How a tile lies over a tensor. Offsets count bytes from the tensor's first element, and arrays
// have an item for each lane, in row-major order. The recorder finds the smallest form by itself.
typedef struct {
    TsTracedTensor tensor;
    int rank, lane_bytes;
    TsSpreadAxis axes[TS_MAX_RANK];
    int64_t base;
    TsLaneState inside, outside;
    // Each of these may be NULL.
    const int64_t *offsets;   // in place of `base`, the strides and the terms
    const uint8_t *states;    // in place of `inside`, `outside`, the starts and the ends
    const int32_t *origins;   // if the lanes go to several buffers
    const TsShape *placement; // of a block: where it starts in its array
    // Of a ref that is overrun, whose stray lanes are TS_NOWHERE: the indices that were asked for,
    // and the shape that they leave.
    const TsBox *asked;
    const TsShape *bounds;
} TsSpread;

typedef struct {
    TsEventKind kind;
    unsigned flags;
    const TsInstruction *instruction; // gives the site, and ties the event to findings
    const char *operation;            // a static word for the site; NULL for the kind's name
    TsTracedTask task;
    TsDeed alias;           // findings may know it by this too
    int64_t time, end;      // logical; an `end` before `time` stands for `time`
    const TsSpread *lanes;  // of a copy, its target; may be NULL
    const TsSpread *source; // of a copy; else NULL
    TsTracedTensor semaphore;
    int64_t slot;   // in `semaphore`, in row-major order
    int64_t amount; // that is signalled or awaited; of a dot, the length of its sums
} TsEvent;

#endif
