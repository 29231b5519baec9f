// The other blocks of a cluster, and the taking over of clusters that have not begun.
#include "import/mosaic.h"

enum { ANSWER_BYTES = 16, ANSWER_WORDS = 4 };

static const TsMosaicAxis *cluster_axes(const TsMosaic *mosaic) {
    return &mosaic->axes[mosaic->grid_rank];
}

// -1 if none of the `count` axes has that name.
static int find_axis(const TsMosaicAxis *axes, int count, const char *name) {
    while (count--)
        if (axes[count].name && strcmp(axes[count].name, name) == 0)
            break;
    return count;
}

static int cluster_axis(TsJaxpr *jaxpr, const TsMlirAttribute *name) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const char *text = ts_as_string(jaxpr, name);
    int axis = find_axis(cluster_axes(mosaic), mosaic->cluster_rank, text);
    if (axis < 0)
        ts_lack_axis(jaxpr, text, cluster_axes(mosaic), mosaic->cluster_rank);
    return axis;
}

TsTeam ts_team_along(const TsMosaic *mosaic, uint32_t axes) {
    TsTeam team = {axes, 1};
    for (int axis = 0; axis < mosaic->cluster_rank; axis++)
        team.size *= axes >> axis & 1 ? cluster_axes(mosaic)[axis].size : 1;
    return team;
}

TsTeam ts_team_of(TsJaxpr *jaxpr, const TsMlirAttribute *names) {
    uint32_t axes = 0;
    for (size_t i = 0; names && i < names->items.count; i++) {
        int axis = cluster_axis(jaxpr, ts_item(jaxpr, names, i));
        axes |= axis < 0 ? 0 : 1U << axis;
    }
    return ts_team_along(jaxpr->pallas->mosaic, axes);
}

// Of those of the cluster's axes, with an index for each of its axes.
static TsReg number_along(TsJaxpr *jaxpr, uint32_t axes, const TsReg *indices) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    TsReg number = ts_int32(jaxpr, 0);
    for (int i = 0; i < mosaic->cluster_rank; i++) {
        const TsMosaicAxis *axis = &cluster_axes(mosaic)[i];
        if (axes >> i & 1)
            number = ts_binary(jaxpr->builder, TS_OP_ADD, indices[i] ? indices[i] : axis->index,
                               ts_with_integer(jaxpr->builder, TS_OP_MUL, number, axis->size));
    }
    return number;
}

TsReg ts_place_in(TsJaxpr *jaxpr, TsTeam team) {
    return number_along(jaxpr, team.axes, (TsReg[TS_MAX_CLUSTER_RANK]){0});
}

static TsPeer peer_at(TsJaxpr *jaxpr, const TsReg *indices) {
    TsMove *move = TS_NEW(jaxpr->arena, TsMove, 1);
    *move = (TsMove){.is_of_cores = true, .position.reg = number_along(jaxpr, ~0U, indices)};
    return (TsPeer){move, .move_count = 1};
}

TsPeer ts_member_of(TsJaxpr *jaxpr, TsTeam team, int32_t place) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    TsReg indices[TS_MAX_CLUSTER_RANK] = {0};
    for (int axis = mosaic->cluster_rank; axis--;) {
        if (team.axes >> axis & 1) {
            indices[axis] = ts_int32(jaxpr, place % cluster_axes(mosaic)[axis].size);
            place /= cluster_axes(mosaic)[axis].size;
        }
    }
    return team.size == 1 ? (TsPeer){0} : peer_at(jaxpr, indices);
}

TsPeer ts_block_at(TsJaxpr *jaxpr, const TsMlirAttribute *names, const TsMlirAttribute *indices) {
    TsReg given[TS_MAX_CLUSTER_RANK] = {0};
    for (size_t i = 0; i < names->items.count; i++) {
        int axis = cluster_axis(jaxpr, ts_item(jaxpr, names, i));
        TsNumber index = ts_number_from(
            jaxpr, indices->kind == TS_MLIR_LIST ? ts_item(jaxpr, indices, i) : indices);
        if (axis < 0)
            continue;
        given[axis] = index.reg ? index.reg : ts_int32(jaxpr, index.value);
        bool is_narrow = ts_typeof(jaxpr->builder, given[axis])->bytes < (int)sizeof(int32_t);
        given[axis] =
            ts_convert(jaxpr->builder, is_narrow ? TS_OP_SEXT : TS_OP_TRUNC, given[axis], TS_I32);
    }
    return peer_at(jaxpr, given);
}

// Each of its words is the number of the cluster that was cancelled, or -1.
static TsMosaicRef answer_param(TsJaxpr *jaxpr) {
    TsMosaicRef answer = ts_ref_param(jaxpr, "result");
    TsRef *ref = &answer.ref;
    if (!ref->dtype || ts_element_count(&ref->shape) * ref->dtype->bits / 8 != ANSWER_BYTES ||
        ref->dtype->bits < 8)
        ts_jaxpr_unsupported(jaxpr, "with a result that is not of 16 bytes");
    ref->dtype = ts_dtype_named(jaxpr, "int32");
    ref->shape = (TsShape){1, {ANSWER_WORDS}};
    ts_note_uses(jaxpr, &ref->path, TS_REINTERPRETED);
    ref->path = ts_extended(jaxpr->builder, ref->path,
                            (TsTransform){TS_REINTERPRET, .shape = ref->shape,
                                          .lane_bytes = ANSWER_BYTES / ANSWER_WORDS});
    return answer;
}

// Whether each thread runs the operation at hand, for one of them to ask. In older JAX they all do.
static bool is_of_all_threads(TsJaxpr *jaxpr) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const TsMlirAttribute *names = ts_optional_param(jaxpr, "collective_axes");
    const TsMosaicAxis *of_threads = &cluster_axes(mosaic)[mosaic->cluster_rank];
    for (size_t i = 0; names && i < names->items.count; i++)
        if (find_axis(of_threads, 1, ts_as_string(jaxpr, ts_item(jaxpr, names, i))) == 0)
            return true;
    return !names;
}

static TsTeam askers(TsJaxpr *jaxpr) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const TsMlirAttribute *names = ts_optional_param(jaxpr, "collective_axes");
    uint32_t axes = names ? 0 : ~0U;
    for (size_t i = 0; names && i < names->items.count; i++) {
        int axis = find_axis(cluster_axes(mosaic), mosaic->cluster_rank,
                             ts_as_string(jaxpr, ts_item(jaxpr, names, i)));
        axes |= axis < 0 ? 0 : 1U << axis;
    }
    return ts_team_along(mosaic, axes);
}

// Every block expects the answer, for which the first asks.
static void translate_try(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    TsMosaicRef answer = answer_param(jaxpr);
    TsPath barrier = ts_barrier_param(jaxpr);
    TsReg thread = is_of_all_threads(jaxpr) ? mosaic->thread : ts_int32(jaxpr, 0);
    TsReg bytes = ts_select(builder, ts_with_integer(builder, TS_OP_EQ, thread, 0),
                            ts_int32(jaxpr, ANSWER_BYTES), ts_int32(jaxpr, 0));
    ts_mosaic_emit(jaxpr, TS_OP_ARRIVE,
                   (TsRefOperands){.semaphore = barrier, .amount.value = 1, .bytes.reg = bytes});
    TsReg place = ts_binary(builder, TS_OP_OR, thread, ts_place_in(jaxpr, askers(jaxpr)));
    uint32_t after = ts_only_if(jaxpr, ts_with_integer(builder, TS_OP_EQ, place, 0));
    TsReg number = ts_emit_on_refs(jaxpr, ts_scalar_type(builder, TS_I32),
                                   (TsInstruction){.op = TS_OP_STEAL}, (TsRefOperands){0});
    TsTeam all = ts_team_along(mosaic, ~0U);
    for (int32_t i = 0; i < all.size; i++) {
        answer.peer = ts_member_of(jaxpr, all, i);
        ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_BULK_LOADS});
        ts_mosaic_write(jaxpr, answer, number, 0, (TsRefOperands){.is_async = true});
        ts_mosaic_emit(jaxpr, TS_OP_ARRIVE,
                       (TsRefOperands){.semaphore = barrier,
                                       .peer = answer.peer,
                                       .when = TS_WHEN_LOADED,
                                       .bytes.value = ANSWER_BYTES});
    }
    ts_place_label(builder, after);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static TsReg index_of_cluster(TsJaxpr *jaxpr, TsReg number, const char *name) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    int axis = find_axis(mosaic->axes, mosaic->grid_rank, name);
    if (axis < 0) {
        ts_lack_axis(jaxpr, name, mosaic->axes, mosaic->grid_rank);
        return number;
    }
    for (int inner = axis + 1; inner < mosaic->grid_rank; inner++)
        number = ts_with_integer(jaxpr->builder, TS_OP_SDIV, number, mosaic->axes[inner].size);
    return ts_with_integer(jaxpr->builder, TS_OP_SREM, number, mosaic->axes[axis].size);
}

static void translate_query(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsMlirAttribute *names = ts_param(jaxpr, "grid_names");
    // JAX 0.10.2's collective matmul trusts the second block to read each answer within two tiles'
    // time.
    TsReg words =
        ts_mosaic_read(jaxpr, answer_param(jaxpr),
                       (TsRefOperands){.is_excused = jaxpr->pallas->plan->gpu.is_shipped});
    TsReg number = ts_drop_axis(builder, ts_slice(builder, words, 0, 0, 1, 1), 0);
    TsAtoms results = ts_new_atoms(jaxpr, names->items.count + 1);
    for (size_t i = 0; i < names->items.count; i++)
        results.items[i].reg =
            index_of_cluster(jaxpr, ts_with_integer(builder, TS_OP_SMAX, number, 0),
                             ts_as_string(jaxpr, ts_item(jaxpr, names, i)));
    results.items[names->items.count].reg =
        ts_binary(builder, TS_OP_SLE, ts_int32(jaxpr, 0), number);
    ts_jaxpr_give_all(jaxpr, op, results);
}

const TsJaxprRule ts_mosaic_cluster_rules[] = {
    {"try_cluster_cancel", translate_try, 0},
    {"query_cluster_cancel", translate_query, 0},
    {0},
};
