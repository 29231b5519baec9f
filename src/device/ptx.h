// Inline PTX: compiled once, then run over the lanes of tiles. It computes on registers only. Its
// loads and stores are left to the caller, which gives it what was loaded as further operands.
#ifndef TILESAN_DEVICE_PTX_H
#define TILESAN_DEVICE_PTX_H

#include "base/arena.h"
#include "base/scalar.h"

typedef struct {
    const char *text;
    const char *constraints; // such as "=r,r,r"
    int pack;                // lanes of each tile that one run of the text takes and gives
    int operand_count, result_count;
    const TsScalar *operands, *results;
    bool may_access; // else a load or a store is refused
} TsPtxSource;

// What a snippet can learn through special registers.
typedef struct {
    int32_t program[3], grid[3];
    uint64_t clock; // rises from call to call, and is the same from run to run
} TsPtxContext;

typedef struct TsPtx TsPtx;

// Raises the arena's trap, naming the instruction, on anything that it cannot run.
const TsPtx *ts_ptx_compile(TsArena *arena, const TsPtxSource *source);

// An `ld` or an `st` of one value in global memory.
typedef struct {
    TsScalar scalar; // an integer
    bool stores, acquires, releases, is_local;
    bool is_strong; // relaxed or volatile, or more
    bool is_guarded, runs_when;
    int64_t displacement;
} TsPtxAccess;

// In the order of the text; NULL after the last.
const TsPtxAccess *ts_ptx_access(const TsPtx *ptx, size_t index);

// What a snippet's fences and barriers do. Only a fence that reaches other programs counts.
typedef struct {
    bool acquires, releases, is_barrier;
} TsPtxOrder;

TsPtxOrder ts_ptx_order(const TsPtx *ptx);

// An i1, an i64 without the displacement, and a value of the access's type.
typedef enum { TS_PTX_GUARD, TS_PTX_ADDRESS, TS_PTX_STORED } TsPtxPart;

// A snippet with the same operands, whose one result is that part of an access. Sets `needs`,
// which has an item for each operand, to whether the part depends on it.
const TsPtx *ts_ptx_part(TsArena *arena, const TsPtx *ptx, size_t index, TsPtxPart part,
                         bool *needs);

// Each operand and result is a packed array of `lanes` lanes, which need not be a multiple of
// `pack`. Allocates nothing, and may run on several threads at once.
void ts_ptx_run(const TsPtx *ptx, const TsPtxContext *context, const void *const *operands,
                void *const *results, size_t lanes);

#endif
