// The primitives of copies and semaphores, and the cores that they name.
#include "import/jaxpr_rules.h"
#include "import/pallas.h"

#include <stdio.h>

typedef struct {
    TS_LIST(TsMove) moves;
    bool is_unbound;
} Route;

static bool names_cores(const TsPallas *pallas, const char *name) {
    return (pallas->plan->core_axis && strcmp(name, pallas->plan->core_axis) == 0) ||
           ts_find_grid_axis(pallas, name) >= 0;
}

static void add_named_axis(TsJaxpr *jaxpr, Route *route, TsMove *move, const char *name) {
    int axis = ts_find_axis(&jaxpr->pallas->plan->mesh, name);
    if (axis < 0 && names_cores(jaxpr->pallas, name)) {
        move->is_of_cores = true;
    } else if (axis < 0) {
        route->is_unbound = true;
        ts_add_flaw(jaxpr, (TsFlaw){TS_NO_SUCH_AXIS, .text = name});
    } else {
        for (size_t i = 0; i < move->axis_count; i++)
            if (move->axes[i] == axis)
                ts_raise(jaxpr->arena->trap, "a device id names the axis `%s` twice", name);
        move->axes[move->axis_count++] = axis;
    }
}

// A key is a name, or several that count as one.
static void follow_names(TsJaxpr *jaxpr, Route *route, const TsMlirAttribute *pairs) {
    for (size_t i = 0; i < pairs->items.count; i++) {
        const TsMlirAttribute *pair = ts_item(jaxpr, pairs, i), *key = ts_item(jaxpr, pair, 0);
        TsMove move = {.position = ts_number_from(jaxpr, ts_item(jaxpr, pair, 1))};
        bool is_joint = key->kind == TS_MLIR_LIST;
        for (size_t k = 0; k < (is_joint ? key->items.count : 1); k++)
            add_named_axis(jaxpr, route, &move,
                           ts_as_string(jaxpr, is_joint ? ts_item(jaxpr, key, k) : key));
        if (move.is_of_cores && move.axis_count)
            ts_raise(jaxpr->arena->trap, "a device id joins the axis of cores to another");
        if (move.is_of_cores || move.axis_count)
            TS_PUSH(jaxpr->arena, route->moves, move);
    }
}

static void follow_coordinates(TsJaxpr *jaxpr, Route *route, const TsMlirAttribute *id) {
    for (size_t i = 0; id->kind == TS_MLIR_LIST && i < id->items.count; i++)
        follow_coordinates(jaxpr, route, ts_item(jaxpr, id, i));
    if (id->kind == TS_MLIR_LIST)
        return;
    TsMove move = {{(int)route->moves.count}, 1, .position = ts_number_from(jaxpr, id)};
    TS_PUSH(jaxpr->arena, route->moves, move);
}

static void follow_device_id(TsJaxpr *jaxpr, Route *route, const TsMlirAttribute *id) {
    const TsMesh *mesh = &jaxpr->pallas->plan->mesh;
    const TsMlirAttribute *pairs = ts_optional(&id->items, "items");
    const char *form =
        ts_as_string(jaxpr, ts_required(jaxpr, &jaxpr->op->attributes, "device_id_type"));
    if (id->kind == TS_MLIR_DICTIONARY && pairs) {
        follow_names(jaxpr, route, pairs);
    } else if (strcmp(form, "logical") == 0) {
        TsMove move = {.position = ts_number_from(jaxpr, id)};
        while (move.axis_count < (size_t)mesh->rank) {
            move.axes[move.axis_count] = (int)move.axis_count;
            move.axis_count++;
        }
        TS_PUSH(jaxpr->arena, route->moves, move);
    } else {
        follow_coordinates(jaxpr, route, id);
        if (route->moves.count != (size_t)mesh->rank)
            ts_raise(jaxpr->arena->trap,
                     "a device id has %zu coordinates, but the mesh has %d axes",
                     route->moves.count, mesh->rank);
    }
}

// `core` may be NULL.
static TsPeer peer_from(TsJaxpr *jaxpr, const TsMlirAttribute *id, const TsMlirAttribute *core) {
    Route route = {0};
    if (id->kind != TS_MLIR_UNIT)
        follow_device_id(jaxpr, &route, id);
    if (core && core->kind != TS_MLIR_UNIT) {
        TsMove move = {.is_of_cores = true, .position = ts_number_from(jaxpr, core)};
        TS_PUSH(jaxpr->arena, route.moves, move);
    }
    return (TsPeer){route.moves.items, route.moves.count, route.is_unbound};
}

static const TsMlirAttribute *argument(TsJaxpr *jaxpr, size_t index) {
    return ts_item(jaxpr, ts_required(jaxpr, &jaxpr->op->attributes, "args"), index);
}

static TsPath array_at(TsJaxpr *jaxpr, size_t index) {
    TsRef ref = ts_ref_from(jaxpr, argument(jaxpr, index));
    if (!ref.dtype)
        ts_jaxpr_malformed(jaxpr, "a side of a copy is not a ref to numbers");
    return ref.path;
}

static TsPath as_semaphore(TsJaxpr *jaxpr, TsRef ref, bool is_needed) {
    if (ref.dtype || (is_needed && !ts_is_ref(&ref.path)))
        ts_jaxpr_malformed(jaxpr, "a semaphore is missing");
    return ref.path;
}

static TsPath semaphore_at(TsJaxpr *jaxpr, size_t index, bool is_needed) {
    return as_semaphore(jaxpr, ts_ref_from(jaxpr, argument(jaxpr, index)), is_needed);
}

// The first two arguments are the ref and its transforms.
static TsPath own_semaphore(TsJaxpr *jaxpr) {
    TsRef ref = ts_ref_from(jaxpr, argument(jaxpr, 0));
    return as_semaphore(jaxpr, ts_transformed(jaxpr, ref, argument(jaxpr, 1)), true);
}

static void emit_effect(TsJaxpr *jaxpr, TsOpcode op, TsRefOperands refs) {
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = op}, refs);
    ts_jaxpr_give_all(jaxpr, jaxpr->op, (TsAtoms){0});
}

// JAX's own name for a pipeline's buffer would mean nothing to the user.
static void name_buffer(TsJaxpr *jaxpr, const TsPath *buffer, const TsPath *whole) {
    static const char theirs[] = "allocations", ours[] = "block of ";
    if (!buffer->area || !whole->area || strncmp(buffer->area->name, theirs, strlen(theirs)) != 0)
        return;
    const char *origin = whole->area->role == TS_ARRAY ? whole->name : whole->area->name;
    size_t size = sizeof ours + strlen(origin);
    char *name = TS_NEW(jaxpr->arena, char, size);
    snprintf(name, size, "%s%s", ours, origin);
    buffer->area->name = name;
}

enum { SOURCE, TARGET, TARGET_SEMAPHORE, SOURCE_SEMAPHORE, DEVICE };

static void translate_copy(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *adds = ts_optional(&op->attributes, "add");
    if (adds && ts_as_integer(jaxpr, adds))
        ts_raise(jaxpr->arena->trap, "a copy that adds is not supported");
    TsRefOperands refs = {.ref = array_at(jaxpr, TARGET),
                          .source = array_at(jaxpr, SOURCE),
                          .semaphore = semaphore_at(jaxpr, TARGET_SEMAPHORE, false),
                          .sent = semaphore_at(jaxpr, SOURCE_SEMAPHORE, false),
                          .peer = peer_from(jaxpr, argument(jaxpr, DEVICE), NULL)};
    if (ts_optional(&op->attributes, "pipelined")) {
        name_buffer(jaxpr, &refs.ref, &refs.source);
        name_buffer(jaxpr, &refs.source, &refs.ref);
    }
    unsigned reach = refs.peer.move_count ? TS_REMOTE : 0;
    ts_note_uses(jaxpr, &refs.ref, TS_WRITTEN | TS_COPIED_TO | reach);
    ts_note_uses(jaxpr, &refs.source, TS_COPIED_FROM);
    ts_note_uses(jaxpr, &refs.semaphore, reach);
    emit_effect(jaxpr, TS_OP_COPY, refs);
}

// For the wait of a sender, JAX has swapped the sides.
static void translate_copy_wait(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)op, (void)variant;
    emit_effect(jaxpr, TS_OP_WAIT,
                (TsRefOperands){.ref = array_at(jaxpr, TARGET),
                                .semaphore = semaphore_at(jaxpr, TARGET_SEMAPHORE, true)});
}

static void translate_signal(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)op, (void)variant;
    TsRefOperands refs = {.semaphore = own_semaphore(jaxpr),
                          .amount = ts_number_from(jaxpr, argument(jaxpr, 2)),
                          .peer = peer_from(jaxpr, argument(jaxpr, 3), argument(jaxpr, 4))};
    ts_note_uses(jaxpr, &refs.semaphore, refs.peer.move_count ? TS_REMOTE : 0);
    emit_effect(jaxpr, TS_OP_SIGNAL, refs);
}

static void translate_wait(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    // JAX 0.12 has made it a parameter.
    const TsMlirAttribute *parameter = ts_mlir_attribute(op, "decrement");
    TsNumber decrements = parameter ? (TsNumber){.value = ts_flag_param(jaxpr, "decrement")}
                                    : ts_number_from(jaxpr, argument(jaxpr, 3));
    if (decrements.reg)
        ts_raise(jaxpr->arena->trap, "a `decrement` that is not a constant is not supported");
    emit_effect(jaxpr, TS_OP_WAIT,
                (TsRefOperands){.semaphore = own_semaphore(jaxpr),
                                .amount = ts_number_from(jaxpr, argument(jaxpr, 2)),
                                .keeps_count = !decrements.value});
}

static void translate_read(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give(
        jaxpr, op,
        ts_emit_on_refs(jaxpr, ts_scalar_type(jaxpr->builder, TS_I32),
                        (TsInstruction){.op = TS_OP_PEEK},
                        (TsRefOperands){.semaphore = own_semaphore(jaxpr), .keeps_count = true}));
}

static void translate_barrier(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    static const char name[] = "get_barrier_semaphore()";
    const TsMlirType *type = op->results.count ? op->results.items[0].type : NULL;
    if (!type)
        ts_jaxpr_malformed(jaxpr, "it should have one result");
    if (!jaxpr->pallas->barrier)
        jaxpr->pallas->barrier =
            ts_ref_to(jaxpr, ts_new_area(jaxpr, type, TS_SCRATCH, name), type, name);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){1, &(TsAtom){.ref = jaxpr->pallas->barrier}});
}

const TsJaxprRule ts_semaphore_rules[] = {
    {"dma_start", translate_copy, 0},
    {"dma_wait", translate_copy_wait, 0},
    {"semaphore_signal", translate_signal, 0},
    {"semaphore_wait", translate_wait, 0},
    {"semaphore_read", translate_read, 0},
    {"get_barrier_semaphore", translate_barrier, 0},
    {0},
};
