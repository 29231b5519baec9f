// What findings tell of kernels that work on refs.
#ifndef TILESAN_CHECK_REF_DETAILS_H
#define TILESAN_CHECK_REF_DETAILS_H

#include "check/details.h"
#include "ir/refs.h"

// A core, and the step of the grid that it is at.
typedef struct {
    bool is_known;
    bool is_after_grid;   // so `step` tells nothing
    uint8_t slot, span;   // of a GPU's thread; both 0 unless its block has been forked
    int32_t device, core; // on a GPU, the core is the block in its cluster
    int32_t step[TS_MAX_GRID_RANK];
    int32_t untraced_steps; // so far, in a traced launch
    // Of any task in a traced launch: tells its events apart, and is the same in every pass.
    int64_t moment;
} TsWhere;

typedef struct {
    const TsInstruction *instruction; // NULL if there is none
    TsWhere where;
} TsDeed;

// An end is one past the last index.
typedef struct {
    int rank;
    int64_t starts[TS_MAX_REF_RANK], ends[TS_MAX_REF_RANK];
} TsBox;

// Why lanes are undefined.
typedef enum {
    TS_NEVER_WRITTEN,
    TS_LEFT_UNDEFINED, // they are copies of undefined lanes
    TS_OUTSIDE,        // they are copies of what lies outside an array or a ref
    TS_BLOCK_PADDING,
    TS_MASKED_OFF, // by a read that has no `other`
    TS_STALE,      // another step of a "parallel" axis wrote them
    TS_UNPREPARED, // not lanes, but a barrier
    // The rest are of a result, once the launch is over.
    TS_NEVER_VISITED,
    TS_ROUNDED_DOWN, // the grid stops short of a last, partial block
    TS_SKIPPED,      // a step had the block
} TsBlankCause;

// The undefined lanes of one read.
typedef struct {
    TsBlankCause cause;
    const TsAreaPlan *area;
    TsWhere where;
    TsBox box;
    bool is_whole; // the read has no other lanes
    TsDeed writer; // of stale lanes
} TsBlank;

typedef enum {
    TS_LEAVES_REF,
    TS_BLOCK_OUTSIDE,
    TS_NO_SUCH_PEER,
    TS_SIDES_DIFFER, // of a copy: the box is as large as its source, and `shape` is its target's
} TsOverrunKind;

// The finding's box does not lie in `shape`.
typedef struct {
    TsOverrunKind kind;
    TsShape shape;
    int axis; // the first that is overrun
    bool writes;
    bool is_of_view;  // `shape` is not the area's own
    uint32_t dropped; // a bit for each axis that has an integer index
    int64_t strides[TS_MAX_REF_RANK];
    int64_t indices[TS_MAX_REF_RANK]; // of a block
    const TsMove *move;               // towards a peer
} TsOverrun;

typedef enum {
    TS_NOT_AWAITED,    // the rival is a copy in flight
    TS_PARTLY_AWAITED, // and `wait` may have been ended by another copy
    TS_NOT_FENCED,     // it is a plain write, and this is an asynchronous read
    TS_NOT_SIGNALLED,  // it is on another core, and no semaphore orders them
    TS_PARALLEL_STEPS,
    TS_PARALLEL_BLOCKS, // as that, and they share an output block
    TS_CARRIED_OVER,    // as that, and one reads what the other left in scratch memory
    TS_REVISITED,       // not a race: the block was written out before
} TsConflictCause;

// The finding's `other` is the rival's instruction.
typedef struct {
    TsConflictCause cause;
    TsWhere rival;
    int32_t device; // whose memory it is
    bool writes, rival_writes;
    const TsInstruction *wait;
    TsQueue queue, rival_queue; // of an access that `is_async`
} TsConflict;

typedef struct {
    const TsAreaPlan *area; // NULL if there is none
    int64_t index;          // in row-major order
    int64_t count;
} TsSemaphoreFacts;

// Cores that wait at one place. The rest tells of the first of them.
typedef struct {
    TsDeed deed;
    int64_t cores;
    TsSemaphoreFacts semaphore;
    int64_t wanted;
    // Of a barrier, whose `count` is the arrivals in this phase.
    int64_t bytes; // still expected
    uint64_t phases;
    bool parity;
} TsStall;

typedef struct {
    TsStall items[TS_MOST_SHOWN_WAITS];
    size_t count;
    int64_t waiting, finished;
} TsStalls;

typedef struct {
    TsSemaphoreFacts semaphore;
    TsWhere owner;
    int64_t signals; // that are left
} TsLeak;

// An index that is not the multiple that it should be, or that it was promised to be.
typedef struct {
    int axis;
    int64_t value, multiple;
    bool is_size;
} TsOffTile;

#endif
