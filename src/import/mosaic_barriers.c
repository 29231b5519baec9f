// Barriers, fences and the waits for groups of asynchronous operations.
#include "import/mosaic.h"

// JAX takes the first of several barriers for all of them.
TsPath ts_barrier_param(TsJaxpr *jaxpr) {
    TsRef ref = ts_ref_param(jaxpr, "barrier").ref;
    if (!ref.path.area->arrivals)
        ts_raise(jaxpr->arena->trap, "`%s` is given a ref that is no barrier", jaxpr->op->name);
    TsIndex *first = TS_NEW(jaxpr->arena, TsIndex, (size_t)ref.shape.rank);
    for (int axis = 0; axis < ref.shape.rank; axis++)
        first[axis] = (TsIndex){.size.value = 1, .stride = 1, .is_dropped = true};
    if (!ref.shape.rank)
        return ref.path;
    return ts_extended(jaxpr->builder, ref.path,
                       (TsTransform){TS_INDEX, first, .shape = ref.shape});
}

static void arrive_at(TsJaxpr *jaxpr, TsPath barrier, TsPeer peer) {
    ts_note_uses(jaxpr, &barrier, peer.move_count ? TS_REMOTE : 0);
    ts_mosaic_emit(jaxpr, TS_OP_ARRIVE,
                   (TsRefOperands){.semaphore = barrier, .peer = peer, .amount.value = 1});
}

static void arrive(TsJaxpr *jaxpr, TsPath barrier) {
    TsMosaicArea facts = *ts_mosaic_area(jaxpr, barrier.area);
    if (!facts.is_leaders)
        arrive_at(jaxpr, barrier, (TsPeer){0});
    for (size_t i = 0; i < facts.group_count; i++) {
        TsTeam team = ts_team_along(jaxpr->pallas->mosaic, facts.groups[i]);
        if (facts.is_leaders) {
            arrive_at(jaxpr, barrier, ts_member_of(jaxpr, team, 0));
            continue;
        }
        for (int32_t place = 0; place < team.size; place++) {
            uint32_t after = ts_only_if(
                jaxpr, ts_with_integer(jaxpr->builder, TS_OP_NE, ts_place_in(jaxpr, team), place));
            arrive_at(jaxpr, barrier, ts_member_of(jaxpr, team, place));
            ts_place_label(jaxpr->builder, after);
        }
    }
}

// JAX takes a wgmma to have read its operands once the next has begun: its manual offers
// `delay_release=1` in place of a wait, and its ragged products have none.
void ts_before_release(TsJaxpr *jaxpr) {
    if (ts_optional_param(jaxpr, "pipelined"))
        ts_mosaic_emit(jaxpr, TS_OP_AWAIT, (TsRefOperands){.queue = TS_WGMMAS, .amount.value = 1});
}

enum { ARRIVES = 1, WAITS = 2 };

static void translate_barrier(TsJaxpr *jaxpr, const TsMlirOp *op, int steps) {
    TsPath barrier = ts_barrier_param(jaxpr);
    uint32_t after = ts_only_if(jaxpr, ts_condition_param(jaxpr, "predicate"));
    if (steps & ARRIVES) {
        ts_before_release(jaxpr);
        arrive(jaxpr, barrier);
    }
    if (steps & WAITS)
        ts_mosaic_emit(jaxpr, TS_OP_WAIT_PHASE, (TsRefOperands){.semaphore = barrier});
    ts_place_label(jaxpr->builder, after);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_test(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg has_ended = ts_emit_on_refs(jaxpr, ts_scalar_type(jaxpr->builder, TS_I32),
                                      (TsInstruction){.op = TS_OP_TEST_PHASE},
                                      (TsRefOperands){.semaphore = ts_barrier_param(jaxpr)});
    ts_jaxpr_give(jaxpr, op, ts_truth_of(jaxpr->builder, has_ended));
}

void ts_synchronize_threads(TsJaxpr *jaxpr) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    if (mosaic->threads == 1)
        return;
    if (!mosaic->meeting) {
        mosaic->meeting = ts_declare_on_gpu(jaxpr->builder, "the start of a collective scope",
                                            TS_SHARED, TS_I64, "barrier", (TsShape){0});
        mosaic->meeting->arrivals = mosaic->threads;
    }
    TsPath meeting = {.area = mosaic->meeting, .name = mosaic->meeting->name};
    arrive_at(jaxpr, meeting, (TsPeer){0});
    ts_mosaic_emit(jaxpr, TS_OP_WAIT_PHASE, (TsRefOperands){.semaphore = meeting});
}

static void translate_drain(TsJaxpr *jaxpr, const TsMlirOp *op, int queue) {
    ts_mosaic_emit(jaxpr, TS_OP_COMMIT, (TsRefOperands){.queue = (TsQueue)queue});
    ts_mosaic_emit(jaxpr, TS_OP_AWAIT, (TsRefOperands){.queue = (TsQueue)queue});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_await(TsJaxpr *jaxpr, const TsMlirOp *op, int queue) {
    ts_mosaic_emit(jaxpr, TS_OP_AWAIT,
                   (TsRefOperands){.queue = (TsQueue)queue,
                                   .amount = ts_number_from(jaxpr, ts_param(jaxpr, "n")),
                                   .only_reads = ts_flag_param(jaxpr, "wait_read_only")});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_effect(TsJaxpr *jaxpr, const TsMlirOp *op, int opcode) {
    ts_mosaic_emit(jaxpr, (TsOpcode)opcode, (TsRefOperands){.queue = TS_BULK_STORES});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_signal(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { SEMAPHORE, TRANSFORMS, AMOUNT, DEVICE };
    const TsMlirAttribute *arguments = ts_param(jaxpr, "args");
    if (ts_item(jaxpr, arguments, DEVICE)->kind != TS_MLIR_UNIT)
        ts_raise(jaxpr->arena->trap, "a signal to another GPU is not supported");
    TsRef ref = ts_transformed(jaxpr, ts_ref_from(jaxpr, ts_item(jaxpr, arguments, SEMAPHORE)),
                               ts_item(jaxpr, arguments, TRANSFORMS));
    if (!ref.path.area || ref.path.area->memory != TS_SEMAPHORES)
        ts_jaxpr_malformed(jaxpr, "lacks its semaphore");
    ts_mosaic_emit(
        jaxpr, TS_OP_SIGNAL,
        (TsRefOperands){.semaphore = ref.path,
                        .amount = ts_number_from(jaxpr, ts_item(jaxpr, arguments, AMOUNT))});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_mosaic_barrier_rules[] = {
    {"barrier_arrive", translate_barrier, ARRIVES},
    {"barrier_wait", translate_barrier, WAITS},
    {"barrier_arrive_and_wait", translate_barrier, ARRIVES | WAITS},
    {"barrier_test", translate_test, 0},
    {"commit_smem", translate_effect, TS_OP_FENCE},
    {"commit_group", translate_effect, TS_OP_COMMIT},
    {"wait_smem_to_gmem", translate_await, TS_BULK_STORES},
    {"wgmma_wait", translate_await, TS_WGMMAS},
    {"wait_load_tmem", translate_drain, TS_TENSOR_LOADS},
    {"commit_tmem", translate_drain, TS_TENSOR_STORES},
    {"semaphore_signal", translate_signal, 0},
    {0},
};
