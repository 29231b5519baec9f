// Asynchronous copies to and from shared memory.
#include "import/mosaic.h"

#include <stdio.h>

static int64_t bytes_of(TsJaxpr *jaxpr, const TsRef *ref) {
    return (int64_t)ts_mosaic_type(jaxpr, ref)->lanes * ref->dtype->bits / 8;
}

// The two sides of a copy may differ in their axes of size 1.
static TsReg shaped_for(TsJaxpr *jaxpr, TsReg value, const TsRef *target) {
    const TsType *type = ts_mosaic_type(jaxpr, target);
    if (ts_typeof(jaxpr->builder, value)->lanes != type->lanes)
        ts_raise(jaxpr->arena->trap, "the two sides of `%s` differ in size", jaxpr->op->name);
    return ts_reshape_like(jaxpr->builder, value, type);
}

// JAX's own name for a pipeline's buffer would mean nothing to the user.
static void name_buffer(TsJaxpr *jaxpr, const TsPath *buffer, const TsPath *whole) {
    static const char ours[] = "block of ";
    if (!ts_optional_param(jaxpr, "pipelined") || !strstr(buffer->area->name, "_smem_refs"))
        return;
    size_t size = sizeof ours + strlen(whole->name);
    char *name = TS_NEW(jaxpr->arena, char, size);
    snprintf(name, size, "%s%s", ours, whole->name);
    buffer->area->name = name;
}

static void expect(TsJaxpr *jaxpr, TsPath barrier, TsPeer peer, int64_t bytes) {
    ts_mosaic_emit(
        jaxpr, TS_OP_ARRIVE,
        (TsRefOperands){
            .semaphore = barrier, .peer = peer, .amount.value = 1, .bytes.value = bytes});
}

static void deliver(TsJaxpr *jaxpr, TsPath barrier, TsPeer peer, int64_t bytes) {
    ts_note_uses(jaxpr, &barrier, peer.move_count ? TS_REMOTE : 0);
    ts_mosaic_emit(
        jaxpr, TS_OP_ARRIVE,
        (TsRefOperands){
            .semaphore = barrier, .peer = peer, .when = TS_WHEN_LOADED, .bytes.value = bytes});
}

// The lanes that this block brings to its whole team.
static TsReg own_share(TsJaxpr *jaxpr, const TsType *type, TsTeam team) {
    TsBuilder *builder = jaxpr->builder;
    int axis = 0;
    while (axis + 1 < type->rank && type->dims[axis] % team.size)
        axis++;
    if (!type->rank || type->dims[axis] % team.size)
        ts_jaxpr_unsupported(jaxpr, "with no axis that its blocks can share evenly");
    int32_t size = type->dims[axis] / team.size;
    TsReg start = ts_with_integer(builder, TS_OP_MUL, ts_place_in(jaxpr, team), size);
    TsReg end = ts_with_integer(builder, TS_OP_ADD, start, size);
    TsReg indices = ts_indices_along(builder, type, axis);
    const TsType *shape = ts_typeof(builder, indices);
    return ts_binary(builder, TS_OP_AND,
                     ts_binary(builder, TS_OP_SLE, ts_broadcast(builder, start, shape), indices),
                     ts_binary(builder, TS_OP_SLT, indices, ts_broadcast(builder, end, shape)));
}

static TsReg own_part(TsJaxpr *jaxpr, TsReg whole, TsTeam team, int64_t axis) {
    TsBuilder *builder = jaxpr->builder;
    int32_t size = ts_axis_size(builder, whole, axis) / team.size;
    TsReg part = ts_slice(builder, whole, (int)axis, 0, 1, size);
    for (int32_t place = 1; place < team.size; place++)
        part =
            ts_select(builder, ts_with_integer(builder, TS_OP_EQ, ts_place_in(jaxpr, team), place),
                      ts_slice(builder, whole, (int)axis, place * size, 1, size), part);
    return part;
}

static bool has_mode(TsJaxpr *jaxpr, const char *name) {
    const TsMlirAttribute *mode = ts_optional_param(jaxpr, "oob_mode");
    return strcmp(mode ? ts_as_string(jaxpr, mode) : "ZEROS", name) == 0;
}

// The copies of a `pallas_call` have no line of their own, and take that of the index map.
static TsMosaicRef window_param(TsJaxpr *jaxpr, const char *name) {
    TsMosaicRef window = ts_ref_param(jaxpr, name);
    const TsLocation *index_map = window.ref.path.area->index_map.location;
    if (index_map && !ts_optional_param(jaxpr, "at") && ts_optional_param(jaxpr, "pipelined"))
        jaxpr->builder->location = index_map;
    window.ref.path = ts_as_one_index(jaxpr, window.ref.path);
    return window;
}

// With `leader_tracked`, the first block's barrier counts the bytes of them all.
static void expect_load(TsJaxpr *jaxpr, TsPath barrier, int64_t bytes) {
    bool is_leaders = ts_optional_param(jaxpr, "leader_tracked");
    TsTeam team = ts_team_of(jaxpr, is_leaders ? ts_param(jaxpr, "collective_axes") : NULL);
    uint32_t after =
        ts_only_if(jaxpr, ts_with_integer(jaxpr->builder, TS_OP_EQ, ts_place_in(jaxpr, team), 0));
    expect(jaxpr, barrier, (TsPeer){0}, bytes * team.size);
    ts_place_label(jaxpr->builder, after);
}

// The blocks of a team each fetch a share for all, or else each its own part.
static void load(TsJaxpr *jaxpr) {
    TsBuilder *builder = jaxpr->builder;
    TsMosaicRef source = window_param(jaxpr, "source"), target = ts_ref_param(jaxpr, "target");
    TsPath barrier = ts_barrier_param(jaxpr);
    TsTeam team = ts_team_of(jaxpr, ts_optional_param(jaxpr, "collective_axes"));
    const TsMlirAttribute *tracking = ts_optional_param(jaxpr, "leader_tracked");
    const TsMlirAttribute *split = tracking ? ts_optional(&tracking->items, "axis") : NULL;
    int64_t bytes = bytes_of(jaxpr, &target.ref);
    name_buffer(jaxpr, &target.ref.path, &source.ref.path);
    ts_note_uses(jaxpr, &target.ref.path, TS_COPIED_TO);
    ts_check_copy_starts(jaxpr, source.ref, target.ref, has_mode(jaxpr, "ZEROS"));
    ts_before_release(jaxpr);

    expect_load(jaxpr, barrier, bytes);
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_BULK_LOADS});
    TsReg value =
        ts_mosaic_read(jaxpr, source,
                       (TsRefOperands){.is_async = true,
                                       .may_overhang = !has_mode(jaxpr, "PROMISE_IN_BOUNDS"),
                                       .leaves_overhang = has_mode(jaxpr, "UNDEFINED")});
    if (split)
        value = own_part(jaxpr, value, team, ts_as_integer(jaxpr, split));
    value = shaped_for(jaxpr, value, &target.ref);
    TsTeam served = split ? (TsTeam){.size = 1} : team;
    TsReg share = served.size > 1 ? own_share(jaxpr, ts_typeof(builder, value), team) : 0;
    for (int32_t place = 0; place < served.size; place++) {
        target.peer = ts_member_of(jaxpr, served, place);
        ts_mosaic_write(jaxpr, target, value, share, (TsRefOperands){.is_async = true});
        deliver(jaxpr, barrier, tracking ? ts_member_of(jaxpr, team, 0) : target.peer,
                bytes / served.size);
    }
}

static void translate_load(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    if (!ts_optional_param(jaxpr, "barrier"))
        ts_jaxpr_unsupported(jaxpr, "with no barrier, as on Ampere,");
    TsReg predicate = ts_condition_param(jaxpr, "predicate");
    uint32_t after = ts_only_if(jaxpr, predicate);
    load(jaxpr);
    ts_place_label(jaxpr->builder, after);
    if (predicate && ts_flag_param(jaxpr, "always_arrives")) {
        after = ts_only_if(jaxpr, ts_not(jaxpr->builder, predicate));
        expect_load(jaxpr, ts_barrier_param(jaxpr), 0);
        ts_place_label(jaxpr->builder, after);
    }
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void write_or_update(TsJaxpr *jaxpr, TsMosaicRef target, TsReg value, const char *param,
                            TsRefOperands how) {
    const TsMlirAttribute *reduction = ts_optional_param(jaxpr, param);
    if (reduction)
        ts_mosaic_update(jaxpr, target, value, ts_as_string(jaxpr, reduction), how);
    else
        ts_mosaic_write(jaxpr, target, value, 0, how);
}

static void translate_store(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    uint32_t after = ts_only_if(jaxpr, ts_condition_param(jaxpr, "predicate"));
    TsMosaicRef source = ts_ref_param(jaxpr, "source"), target = window_param(jaxpr, "target");
    name_buffer(jaxpr, &source.ref.path, &target.ref.path);
    ts_check_copy_starts(jaxpr, target.ref, source.ref, false);
    ts_mosaic_area(jaxpr, source.ref.path.area)->is_stored = true;
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_BULK_STORES});
    TsReg value = ts_mosaic_read(jaxpr, source, (TsRefOperands){.is_async = true});
    write_or_update(jaxpr, target, shaped_for(jaxpr, value, &target.ref), "reduction_op",
                    (TsRefOperands){.is_async = true, .may_overhang = true});
    ts_place_label(jaxpr->builder, after);
    if (ts_flag_param(jaxpr, "commit_group"))
        ts_mosaic_emit(jaxpr, TS_OP_COMMIT, (TsRefOperands){.queue = TS_BULK_STORES});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

// From registers to another block's shared memory.
static void translate_send(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaicRef target = ts_ref_param(jaxpr, "ref");
    TsPath barrier = ts_barrier_param(jaxpr);
    int64_t bytes = bytes_of(jaxpr, &target.ref);
    target.peer =
        ts_block_at(jaxpr, ts_param(jaxpr, "cluster_dim"), ts_param(jaxpr, "cluster_idx"));
    expect(jaxpr, barrier, target.peer, bytes);
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_BULK_LOADS});
    write_or_update(jaxpr, target, ts_array_from(jaxpr, ts_param(jaxpr, "value")), "atomic",
                    (TsRefOperands){.is_async = true});
    deliver(jaxpr, barrier, target.peer, bytes);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_mosaic_copy_rules[] = {
    {"copy_gmem_to_smem", translate_load, 0},
    {"copy_smem_to_gmem", translate_store, 0},
    {"async_store_smem", translate_send, 0},
    {0},
};
