// What findings of each kind tell, beyond the fields that all have.
#ifndef TILESAN_CHECK_DETAILS_H
#define TILESAN_CHECK_DETAILS_H

#include "memory/buffers.h"

// Why two accesses are unordered. The rival made the earlier one; `evidence` is the atomic or the
// volatile load of which each speaks.
typedef enum {
    TS_NO_WAITING,    // no program ever looks at what another has done
    TS_NO_RELEASE,    // the rival released nothing after its access
    TS_EARLY_RELEASE, // it released, but before
    TS_WEAK_RELEASE,  // its atomic afterwards is relaxed, or local
    TS_STALE_FLAG,    // it read, after an acquire of what nobody had released
    TS_NO_ACQUIRE,    // it released, and the other program acquired nothing
    TS_WEAK_ACQUIRE,  // or read without acquiring
    TS_WRONG_ACQUIRE, // or acquired something else
    // The rest are between the lanes of one program.
    TS_NO_BARRIER,
    TS_SAME_STORE,
    TS_UNFENCED_RELEASE, // the finding's `other` may overtake its store
} TsRaceCause;

typedef struct {
    TsRaceCause cause;
    int32_t rival[3];
    const TsInstruction *evidence;
} TsRace;

// How an undefined lane was used, by the finding's `other`.
typedef enum {
    TS_DECIDES_ADDRESS,
    TS_DECIDES_MASK,
    TS_DECIDES_BRANCH,
    TS_DECIDES_ASSERTION,
    TS_DECIDES_SWAP,
    TS_STORED_MIXED,
    TS_STORED_ACCUMULATED,
    TS_STORED_COMPUTED,
    TS_STORED_COPIED, // which is a fault only in a race
} TsUndefinedUse;

typedef struct {
    TsUndefinedUse use;
    bool is_padding; // they were masked off, with no `other`
    size_t used_lanes;
} TsUndefined;

enum { TS_MOST_SHOWN_OPERANDS = 3, TS_MOST_SHOWN_WAITS = 5 };

// The finding's instruction made the NaN, or loaded it, and its `other` stored it.
typedef struct {
    int operand_count;
    TsScalar types[TS_MOST_SHOWN_OPERANDS];
    int64_t operands[TS_MOST_SHOWN_OPERANDS];
    const TsBuffer *target;
    int64_t target_offset;
    const TsType *target_tile;
} TsNan;

// Programs that wait at one place, on one cell. The rest tells of the first of them.
typedef struct {
    const TsInstruction *instruction; // the poll, or else the loop
    int64_t count;
    int32_t program[3], last_program[3];
    const TsBuffer *buffer; // NULL if the loop polls nothing
    const TsType *tile;
    size_t lanes;
    int64_t offset, value; // of the first lane
    bool is_written;       // the buffer is a ref that the kernel writes
} TsWait;

typedef struct {
    bool is_certain; // or else a limit on steps was reached
    bool is_alone;   // one program's loop is to blame, and the counts below are not known
    bool has_zero_step;
    TsWait waits[TS_MOST_SHOWN_WAITS];
    size_t wait_count;
    int64_t waiting, finished, unstarted;
    int resident;
} TsDeadlock;

#endif
