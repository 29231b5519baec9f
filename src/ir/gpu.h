// How a kernel tells of an NVIDIA GPU's hardware, whatever its language; src/gpu is the model.
//
// A program is a block of threads (a CTA). Our *threads* are what moves as one: a warpgroup, a warp
// or a partition. Each has a slot in its block. An asynchronous operation is an ISSUE, then READs
// and WRITEs that are `is_async`. Their bytes move at once, but stay held until a wait covers them:
//
//   TMA load     ISSUE TS_BULK_LOADS; READ or LOAD; WRITE; ARRIVE with TS_WHEN_LOADED and `bytes`
//   TMA store    ISSUE TS_BULK_STORES; READ; WRITE or STORE; then COMMIT, and later AWAIT
//   cp.async     ISSUE TS_COPIES; LOAD; WRITE; then COMMIT and AWAIT, or ARRIVE with TS_WHEN_DONE
//   wgmma        ISSUE TS_WGMMAS; READs; DOT; a WRITE if the accumulator is a ref; COMMIT; AWAIT
//   tcgen05      ISSUE TS_TCGEN; READs; DOT; WRITE; then ARRIVE with TS_WHEN_DONE
//
// A barrier is the `semaphore` path to 8 bytes of shared memory. `peer` may name another block of
// the cluster, by a move that `is_of_cores`, for a READ, a WRITE or an ARRIVE.
#ifndef TILESAN_IR_GPU_H
#define TILESAN_IR_GPU_H

#include "ir/builder.h"
#include "ir/refs.h"

enum { TS_MAX_SLOTS = 32, TS_MAX_CLUSTER = 16 };

// Bytes that one block may have, on Hopper and on Blackwell.
enum { TS_SHARED_BYTES = 227 << 10, TS_TENSOR_BYTES = 512 * 128 * 4 };

// Makes the kernel one for src/gpu, unless it is already.
//
// Gluon's programs are the launch's, with no clusters. For Pallas, the importer sets `cores` to the
// blocks of a cluster and `gpu.clusters` to their number; PROGRAM_ID gives the block in its
// cluster, the cluster and the device, and a STEP names the program for reports.
TsChipPlan *ts_use_gpu(TsBuilder *builder, TsDialect dialect);

// At the line at hand. It starts undefined in each program, and again at each FORGET. `dtype` is
// for reports; it and `name` must live as long as the kernel.
TsAreaPlan *ts_declare_on_gpu(TsBuilder *builder, const char *name, TsMemory memory,
                              TsScalar scalar, const char *dtype, TsShape shape);

// The registers that `refs` names are added to the operands.
TsReg ts_emit_ref_op(TsBuilder *builder, const TsType *type, TsInstruction instruction,
                     TsRefOperands refs);

// For one that has no result and no other operands.
static inline void ts_emit_effect(TsBuilder *builder, TsOpcode op, TsRefOperands refs) {
    ts_emit_ref_op(builder, NULL, (TsInstruction){.op = op}, refs);
}

// `mask` may be 0.
TsReg ts_emit_read(TsBuilder *builder, const TsType *type, TsReg mask, TsRefOperands refs);
void ts_emit_write(TsBuilder *builder, TsReg value, TsReg mask, TsRefOperands refs);

TsPath ts_extended(TsBuilder *builder, TsPath path, TsTransform transform);

// An i32 that stands for the path as it is now. It may pass through loops and branches like any
// value, and be the `handle` of a later path. Bounds are judged only where a path is used.
TsReg ts_emit_view(TsBuilder *builder, TsPath path);

// The thread goes on as `count` threads, each with all its registers, `stride` slots apart. Each
// gets its number, from 0. At the JOIN that must follow, the first waits for the rest, which end.
TsReg ts_emit_fork(TsBuilder *builder, int count, int stride);

#endif
