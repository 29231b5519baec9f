// Cuts a kernel down to its accesses and what feeds their addresses, masks and branches.
#ifndef TILESAN_ADDRESSES_SLICE_H
#define TILESAN_ADDRESSES_SLICE_H

#include "memory/buffers.h"

typedef struct {
    TsKernel kernel;
    bool has_writes; // to memory that it also needs to read, so they are made
} TsSlice;

// The buffers are sealed. Sets `is_hollow` of each space whose contents the slice does not need.
TsSlice ts_slice_kernel(TsArena *arena, const TsKernel *whole, TsBuffers *buffers,
                        const int64_t *arguments);

// The instructions whose running a branch decides. For a loop's exit, that is the whole loop.
typedef struct {
    uint32_t start, end;
} TsStretch;

// By the place of each jump.
const TsStretch *ts_find_stretches(TsArena *arena, const TsKernel *kernel);

// It stands for a product or a reduction, after which a program's lanes have finished loading.
static inline bool ts_is_pooling(const TsInstruction *instruction) {
    return instruction->op == TS_OP_CONSTANT && instruction->role == TS_ROLE_BODY;
}

#endif
