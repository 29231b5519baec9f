// Inline PTX that computes on registers: compiled once, then run over the lanes of tiles.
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
} TsPtxSource;

// What a snippet can learn through special registers.
typedef struct {
    int32_t program[3], grid[3];
    uint64_t clock; // rises from call to call, and is the same from run to run
} TsPtxContext;

typedef struct TsPtx TsPtx;

// Raises the arena's trap, naming the instruction, on anything that it cannot run.
const TsPtx *ts_ptx_compile(TsArena *arena, const TsPtxSource *source);

// Each operand and result is a packed array of `lanes` lanes, which need not be a multiple of
// `pack`. Allocates nothing, and may run on several threads at once.
void ts_ptx_run(const TsPtx *ptx, const TsPtxContext *context, const void *const *operands,
                void *const *results, size_t lanes);

#endif
