// What a task remembers of its program's past, for the checks.
#ifndef TILESAN_VM_MEMORIES_H
#define TILESAN_VM_MEMORIES_H

#include "check/details.h"
#include "check/ref_details.h"
#include "vm/evaluate.h"

// An access whose lanes can be placed again.
typedef struct {
    const TsInstruction *instruction; // NULL if there is none
    TsTile *operands[TS_VALUE];
} TsKeptAccess;

typedef struct {
    uintptr_t start, end;
} TsHull;

typedef struct {
    TsKeptAccess access;
    TsHull hull;
    TsRuns runs; // if they are all of it; else their count is 0
} TsRecentAccess;

typedef struct {
    TS_LIST(TsRecentAccess) ring;
    size_t added;
    TsHull hull;
} TsRecentList;

// The accesses since the last barrier (vm/recent.c).
typedef struct {
    TsRecentList reads, writes;
} TsRecent;

typedef struct {
    TsReg reg;
    TsTile *tile;
} TsKeptValue;

// An open loop, and how things stood at one of its turns.
typedef struct {
    int64_t turns;
    TS_LIST(TsKeptValue) values;
    uint64_t memory_state;
} TsSpin;

// Hashes of where a poll last looked, and of what it saw.
typedef struct {
    uint64_t place, value;
} TsSight;

// For vm/spins.c. Each array is NULL until it is needed.
typedef struct {
    TsSpin *loops;
    TsSight *sights; // by the register of a poll
    TsKeptAccess last_poll;
    TsWait last_acquire;   // of a ref; its instruction is NULL if there is none
    uint32_t start, end;   // of the loop whose values have come round again, if any has
    uint64_t disturbances; // changes to memory while the task was set aside
    uint64_t atomics;
} TsSpins;

// The lanes of one access that were undefined. Of padding, only the buffer is known.
typedef struct {
    bool is_unwritten;
    const TsInstruction *instruction;
    const TsType *tile;
    const TsBuffer *buffer;
    size_t lane, lanes;
    int64_t lowest, highest;
    const TsBlank *blank; // of a read of a ref; else NULL
} TsUndefinedRead;

typedef TS_LIST(TsUndefinedRead) TsUndefinedReads;

// How a thread has looked for poison in a buffer that the launch never writes.
typedef struct {
    int64_t searched_bytes;
    uint8_t tried_sizes, clean_sizes; // of the lanes for which all of it was searched, a bit each
} TsSearches;

// A lane that an instruction made a NaN, or loaded as one.
typedef struct {
    const TsInstruction *instruction;
    const TsType *tile;
    size_t lane;
    const TsBuffer *buffer; // NULL unless it was loaded
    int64_t offset;
    TsNan nan;
} TsNanSource;

#endif
