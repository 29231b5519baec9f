// Asynchronous copies, and the barriers, groups and fences that order them.
#include "import/gluon.h"

enum { THREADS_IN_WARP = 32, RESPONSE_BYTES = 16 };

static void emit(TsImporter *importer, TsOpcode op, TsRefOperands refs) {
    ts_use_hardware(importer);
    ts_emit_effect(importer->builder, op, refs);
}

static void issue(TsImporter *importer, TsQueue queue) {
    emit(importer, TS_OP_ISSUE, (TsRefOperands){.queue = queue});
}

TsPath ts_barrier_operand(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsMemdesc barrier = ts_memdesc(importer, op, index);
    if (ts_element_count(&barrier.shape) != 1 || barrier.scalar != TS_I64)
        ts_raise(importer->arena->trap, "the barrier of `%s` is not one int64", op->name);
    return barrier.path;
}

static void prepare(TsImporter *importer, const TsMlirOp *op, int has_count) {
    int64_t count = has_count ? ts_integer_attribute(importer, op, "count") : 0;
    emit(importer, TS_OP_PREPARE,
         (TsRefOperands){.semaphore = ts_barrier_operand(importer, op, 0), .amount.value = count});
    ts_give_tokens(importer, op);
}

// One thread arrives for all the lanes, behind a barrier. To expect bytes is to arrive, too.
static void arrive(TsImporter *importer, const TsMlirOp *op, int expects) {
    TsRefOperands refs = {.semaphore = ts_barrier_operand(importer, op, 0),
                          .amount.value = expects ? 1 : ts_integer_attribute(importer, op, "count"),
                          .bytes.value = expects ? ts_integer_attribute(importer, op, "size") : 0};
    ts_sync_lanes(importer);
    uint32_t done = ts_predicated(importer, ts_optional_number(importer, op, 1));
    emit(importer, TS_OP_ARRIVE, refs);
    ts_place_label(importer->builder, done);
    ts_give_tokens(importer, op);
}

static void wait_for_phase(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { PREDICATE = 2, DEPENDENCIES };
    TsBuilder *builder = importer->builder;
    for (size_t i = ts_group_start(importer, op, DEPENDENCIES); i < op->operands.count; i++)
        ts_memdesc(importer, op, i);
    TsReg parity = ts_with_integer(builder, TS_OP_AND, ts_number(importer, op, 1), 1);
    uint32_t done = ts_predicated(
        importer, ts_group_size(importer, op, PREDICATE) ? ts_number(importer, op, PREDICATE) : 0);
    emit(importer, TS_OP_WAIT_PHASE,
         (TsRefOperands){.semaphore = ts_barrier_operand(importer, op, 0),
                         .amount.reg = parity,
                         .knows_parity = true});
    ts_place_label(builder, done);
    ts_sync_lanes(importer);
    ts_give_tokens(importer, op);
}

static void fence(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    emit(importer, TS_OP_FENCE, (TsRefOperands){0});
    ts_give_tokens(importer, op);
}

// The lanes that are masked off are filled with zeros.
static void copy_lanes(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { MASK = 2, OTHER };
    TsBuilder *builder = importer->builder;
    TsPointer pointer = ts_pointer(importer, op, 0);
    TsMemdesc target = ts_memdesc(importer, op, 1);
    TsReg mask = ts_group_size(importer, op, MASK) ? ts_number(importer, op, MASK) : 0;
    if (ts_group_size(importer, op, OTHER))
        ts_raise(importer->arena->trap, "`%s` with an `other` is not supported", op->name);
    const TsType *type = ts_type_like(builder, ts_scalar_named(importer, pointer.element),
                                      ts_typeof(builder, pointer.offset));
    issue(importer, TS_COPIES);
    TsValue loaded =
        ts_load(importer, pointer, mask, ts_one_register(importer, ts_constant(builder, type, 0)),
                (TsAccess){0});
    ts_write_memdesc(importer, target, ts_as_number(importer, loaded), true);
    ts_give_tokens(importer, op);
}

static void commit_copies(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    emit(importer, TS_OP_COMMIT, (TsRefOperands){.queue = TS_COPIES});
    ts_give_tokens(importer, op);
}

static void await(TsImporter *importer, const TsMlirOp *op, int queue) {
    int64_t left = ts_integer_attribute(importer, op, queue == TS_COPIES ? "num" : "pendings");
    emit(importer, TS_OP_AWAIT,
         (TsRefOperands){.queue = (TsQueue)queue,
                         .amount.value = left,
                         .only_reads = ts_integer_attribute_or(importer, op, "read_only", 0)});
    ts_sync_lanes(importer);
    ts_give_tokens(importer, op);
}

// Every thread arrives, each when its own copies are done.
static void arrive_after_copies(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    emit(importer, TS_OP_ARRIVE,
         (TsRefOperands){.semaphore = ts_barrier_operand(importer, op, 0),
                         .amount.value = (int64_t)(int32_t)importer->gluon->warps * THREADS_IN_WARP,
                         .queue = TS_COPIES,
                         .when = TS_WHEN_DONE,
                         .keeps_count = !ts_integer_attribute_or(importer, op, "noIncrement", 0)});
    ts_give_tokens(importer, op);
}

static void deliver(TsImporter *importer, TsReg value, TsMemdesc target, TsPath barrier) {
    const TsType *type = ts_typeof(importer->builder, value);
    ts_write_memdesc(importer, target, value, true);
    emit(importer, TS_OP_ARRIVE,
         (TsRefOperands){.semaphore = barrier,
                         .when = TS_WHEN_LOADED,
                         .bytes.value = (int64_t)type->lanes * type->bytes});
}

// A swizzled block is moved as boxes one swizzled row wide. Triton 3.6 counts those by the buffer,
// so that may be narrower or wider than the descriptor's block.
static int32_t columns_moved(TsImporter *importer, TsMemdesc buffer) {
    return ts_is_swizzled(importer, buffer) ? (int32_t)buffer.shape.dims[buffer.shape.rank - 1] : 0;
}

// The operands end with a barrier, a target and a predicate.
static void load_in_bulk(TsImporter *importer, const TsMlirOp *op, int addressing) {
    size_t last = op->operands.count - 1;
    ts_sync_lanes(importer);
    uint32_t done = ts_predicated(importer, ts_number(importer, op, last));
    TsMemdesc target = ts_memdesc(importer, op, last - 1);
    issue(importer, TS_BULK_LOADS);
    TsReg loaded = ts_operand_type(importer, op, 0).holds == TS_HOLDS_PIXELS
                       ? ts_load_pixels(importer, op)
                       : ts_load_described(importer, op, (TsAddressing)addressing,
                                           columns_moved(importer, target));
    deliver(importer, loaded, target, ts_barrier_operand(importer, op, last - 2));
    ts_place_label(importer->builder, done);
    ts_give_tokens(importer, op);
}

// The source is the last operand. Each store is a group of its own.
static void store_in_bulk(TsImporter *importer, const TsMlirOp *op, int addressing) {
    TsMemdesc source = ts_memdesc(importer, op, op->operands.count - 1);
    ts_sync_lanes(importer);
    issue(importer, TS_BULK_STORES);
    ts_store_described(importer, op, (TsAddressing)addressing, 1,
                       ts_read_memdesc(importer, source, true), columns_moved(importer, source));
    emit(importer, TS_OP_COMMIT, (TsRefOperands){.queue = TS_BULK_STORES});
    ts_give_tokens(importer, op);
}

static void store_to_shared(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    issue(importer, TS_BULK_LOADS);
    deliver(importer, ts_number(importer, op, 0), ts_memdesc(importer, op, 1),
            ts_barrier_operand(importer, op, 2));
    ts_give_tokens(importer, op);
}

// The response is the cancelled program's number, or -1, in each of its words.
static void try_to_cancel(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    const TsType *response = ts_type(builder, TS_I64, 1, &(int32_t){RESPONSE_BYTES / 8});
    issue(importer, TS_BULK_LOADS);
    TsReg number = ts_emit_ref_op(builder, ts_scalar_type(builder, TS_I32),
                                  (TsInstruction){.op = TS_OP_STEAL}, (TsRefOperands){0});
    deliver(importer,
            ts_broadcast(builder, ts_convert(builder, TS_OP_SEXT, number, TS_I64), response),
            ts_memdesc(importer, op, 0), ts_barrier_operand(importer, op, 1));
    ts_give_tokens(importer, op);
}

static void load_response(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg words = ts_read_memdesc(importer, ts_memdesc(importer, op, 0), false);
    ts_give(importer, op, ts_reshape(builder, ts_slice(builder, words, 0, 0, 1, 1), 0, NULL));
}

static void is_cancelled(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give(importer, op,
            ts_with_integer(importer->builder, TS_OP_NE, ts_number(importer, op, 0), -1));
}

static void cancelled_program(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg number = ts_convert(builder, TS_OP_TRUNC, ts_number(importer, op, 0), TS_I32);
    int64_t wanted = ts_integer_attribute(importer, op, "dim");
    for (int axis = 0; axis <= wanted; axis++) {
        TsReg size = ts_emit(builder, ts_typeof(builder, number),
                             (TsInstruction){.op = TS_OP_NUM_PROGRAMS, .axis = axis});
        number = ts_binary(builder, axis == wanted ? TS_OP_SREM : TS_OP_SDIV, number, size);
    }
    ts_give(importer, op, number);
}

const TsRule ts_gluon_copy_rules[] = {
    {"ttng.init_barrier", prepare, true},
    {"ttng.inval_barrier", prepare, false},
    {"ttng.arrive_barrier", arrive, false},
    {"ttng.barrier_expect", arrive, true},
    {"ttng.wait_barrier", wait_for_phase, 0},
    {"ttng.fence_async_shared", fence, 0},
    {"ttg.async_copy_global_to_local", copy_lanes, 0},
    {"ttg.async_commit_group", commit_copies, 0},
    {"ttg.async_wait", await, TS_COPIES},
    {"ttng.async_copy_mbarrier_arrive", arrive_after_copies, 0},
    {"ttng.async_tma_copy_global_to_local", load_in_bulk, TS_BY_BLOCK},
    {"ttng.async_tma_gather", load_in_bulk, TS_BY_ROWS},
    {"ttng.async_tma_copy_local_to_global", store_in_bulk, TS_BY_BLOCK},
    {"ttng.async_tma_reduce", store_in_bulk, TS_BY_BLOCK},
    {"ttng.async_tma_scatter", store_in_bulk, TS_BY_ROWS},
    {"ttng.async_tma_store_wait", await, TS_BULK_STORES},
    {"ttng.async_shared_store", store_to_shared, 0},
    {"ttng.clc_try_cancel", try_to_cancel, 0},
    {"ttng.clc_load_result", load_response, 0},
    {"ttng.clc_is_canceled", is_cancelled, 0},
    {"ttng.clc_get_program_id", cancelled_program, 0},
    {0},
};
