// The primitives that make refs, and what those need of a block's memory.
#include "import/mosaic.h"

enum { SHARED_ALIGNMENT = 1024, COLUMN_BYTES = 512, COLUMN_ALIGNMENT = 8 };

static TsMemory memory_of(TsJaxpr *jaxpr, const TsMlirType *ref) {
    static const struct {
        const char *name;
        TsMemory memory;
    } spaces[] = {{"!smem", TS_SHARED},
                  {"!tmem", TS_TENSOR},
                  {"!regs", TS_REGISTERS},
                  {"!semaphore", TS_SEMAPHORES}};
    for (size_t i = 0; ref->element && i < TS_COUNT(spaces); i++)
        if (strcmp(ref->name, spaces[i].name) == 0)
            return spaces[i].memory;
    ts_raise(jaxpr->arena->trap, "scratch in the memory space `%s` is not supported on a GPU",
             ref->name + (ref->name[0] == '!'));
}

static TsShape shape_of(TsJaxpr *jaxpr, const TsMlirType *type) {
    TsShape shape = {0};
    int64_t count = 1;
    for (size_t i = 0; i < type->dims.count; i++) {
        int64_t size = type->dims.items[i];
        if (i == TS_MAX_REF_RANK || size < 0 || size > INT32_MAX ||
            (count *= size ? size : 1) > INT32_MAX)
            ts_raise(jaxpr->arena->trap,
                     "a scratch ref is larger than the limit of %d axes and %d elements",
                     TS_MAX_REF_RANK, INT32_MAX);
        shape.dims[shape.rank++] = size;
    }
    return shape;
}

static const TsRef *ref_to(TsJaxpr *jaxpr, TsAreaPlan *area, const TsDtype *dtype) {
    TsRef *ref = TS_NEW(jaxpr->arena, TsRef, 1);
    *ref = (TsRef){{.area = area, .name = area->name}, area->shape, dtype};
    return ref;
}

static const TsRef *new_buffer(TsJaxpr *jaxpr, const TsMlirType *type, TsMemory memory,
                               const char *name) {
    const TsDtype *dtype = ts_dtype_of(jaxpr, type);
    TsAreaPlan *area = ts_declare_on_gpu(jaxpr->builder, name, memory, dtype->scalar, dtype->name,
                                         shape_of(jaxpr, type));
    area->lane_bits = dtype->scalar == TS_I1 ? 8 : dtype->bits;
    area->blank = ts_blank_of(dtype);
    return ref_to(jaxpr, area, dtype);
}

// A cluster barrier expects its arrivals from each block that it joins.
static const TsRef *new_barrier(TsJaxpr *jaxpr, const TsMlirType *type,
                                const TsMlirAttributes *facts, const char *name) {
    const TsMlirAttribute *groups = ts_required(jaxpr, facts, "groups");
    int64_t arrivals = ts_as_integer(jaxpr, ts_required(jaxpr, facts, "arrivals")), blocks = 1;
    if (arrivals < 1 || arrivals > INT32_MAX || groups->items.count > TS_MAX_CLUSTER_RANK)
        ts_jaxpr_malformed(jaxpr, "has a barrier that cannot be");
    TsAreaPlan *area = ts_declare_on_gpu(jaxpr->builder, name, TS_SHARED, TS_I64, "barrier",
                                         shape_of(jaxpr, type));
    TsMosaicArea joined = {.group_count = groups->items.count};
    joined.is_leaders =
        joined.group_count && ts_as_integer(jaxpr, ts_required(jaxpr, facts, "leader_tracked"));
    for (size_t i = 0; i < joined.group_count; i++) {
        TsTeam team = ts_team_of(jaxpr, ts_item(jaxpr, groups, i));
        joined.groups[i] = team.axes;
        blocks += team.size - 1;
    }
    *ts_mosaic_area(jaxpr, area) = joined;
    area->arrivals = arrivals * blocks;
    return ref_to(jaxpr, area, NULL);
}

static const TsRef *allocate(TsJaxpr *jaxpr, const TsMlirType *type, const TsMlirAttributes *facts,
                             const char *name) {
    TsMemory memory = memory_of(jaxpr, type);
    if (memory == TS_SEMAPHORES)
        return ref_to(jaxpr, ts_new_area(jaxpr, type, TS_SCRATCH, name), NULL);
    if (ts_optional(facts, "arrivals"))
        return new_barrier(jaxpr, type, facts, name);
    const TsRef *buffer = new_buffer(jaxpr, type, memory, name);
    const TsMlirAttribute *tile = ts_optional(facts, "tile");
    TsMosaicArea *known = ts_mosaic_area(jaxpr, buffer->path.area);
    known->is_transformed = tile;
    known->tile = tile ? ts_shape_from(jaxpr, tile) : known->tile;
    return buffer;
}

static int64_t rounded_up(int64_t size, int64_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

// JAX adds its barriers and its own scratch to this.
static void occupy(TsJaxpr *jaxpr, const TsAreaPlan *area, const TsMlirAttributes *facts) {
    TsUsage *usage = &jaxpr->pallas->usage[area->memory];
    const TsMlirAttribute *columns = ts_optional(facts, "columns");
    int64_t bytes =
        rounded_up(ts_element_count(&area->shape) * area->lane_bits / 8, SHARED_ALIGNMENT);
    if (columns)
        bytes = rounded_up((int32_t)ts_as_integer(jaxpr, columns), COLUMN_ALIGNMENT) * COLUMN_BYTES;
    if (area->memory == TS_SHARED) {
        TsMosaicArea *known = ts_mosaic_area(jaxpr, area);
        known->start = usage->bytes;
        known->end = usage->bytes + ts_element_count(&area->shape) * area->lane_bits / 8;
    }
    usage->bytes += bytes;
    usage->most_bytes = usage->bytes > usage->most_bytes ? usage->bytes : usage->most_bytes;
    if (bytes > usage->largest_bytes) {
        usage->largest_bytes = bytes;
        usage->largest = area;
    }
}

static void check_usage(TsJaxpr *jaxpr, TsMemory memory, int64_t limit) {
    TsUsage usage = jaxpr->pallas->usage[memory];
    if (usage.most_bytes > limit)
        ts_add_flaw(jaxpr, (TsFlaw){TS_NO_ROOM, .area = usage.largest, .needed = usage.most_bytes,
                                    .allowed = limit, .share = usage.largest_bytes});
}

// Where JAX refuses the kernel for its size, it has counted all.
void ts_check_gpu_capacity(TsJaxpr *jaxpr) {
    const TsMlirAttribute *counted = ts_optional(&jaxpr->pallas->root->attributes, "shared_bytes");
    TsUsage *shared = &jaxpr->pallas->usage[TS_SHARED];
    if (counted && shared->largest && shared->most_bytes <= TS_SHARED_BYTES)
        shared->most_bytes = ts_as_integer(jaxpr, counted);
    check_usage(jaxpr, TS_SHARED, TS_SHARED_BYTES);
    check_usage(jaxpr, TS_TENSOR, TS_TENSOR_BYTES);
}

static bool is_buffer(const TsRef *ref) {
    return ref->dtype && ref->path.area->memory != TS_REGISTERS;
}

// Barriers keep their phases from one visit to the next. Another block may fill a buffer before
// this one enters its scope, so in a cluster nothing is forgotten.
static void forget(TsJaxpr *jaxpr, TsAtoms made, bool is_collective) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    if (is_collective)
        ts_synchronize_threads(jaxpr);
    if (jaxpr->pallas->plan->cores > 1 || mosaic->is_in_warps ||
        (mosaic->threads > 1 && !is_collective))
        return;
    uint32_t after =
        ts_only_if(jaxpr, ts_with_integer(jaxpr->builder, TS_OP_EQ, mosaic->thread, 0));
    for (size_t i = 0; i < made.count; i++)
        if (is_buffer(made.items[i].ref))
            ts_mosaic_emit(jaxpr, TS_OP_FORGET, (TsRefOperands){.ref = made.items[i].ref->path});
    ts_place_label(jaxpr->builder, after);
    if (is_collective)
        ts_synchronize_threads(jaxpr);
}

static void overwrite(TsJaxpr *jaxpr, TsAreaPlan *area, int64_t start, int64_t end,
                      TsRefOperands how) {
    TsBuilder *builder = jaxpr->builder;
    TsShape flat = {1, {ts_element_count(&area->shape)}};
    int32_t count = (int32_t)((end - start) * 8 / area->lane_bits);
    TsIndex *lanes = TS_NEW(jaxpr->arena, TsIndex, 1);
    *lanes = (TsIndex){{.value = start * 8 / area->lane_bits}, {.value = count}, .stride = 1};
    TsPath path = {.area = area, .name = area->name};
    path = ts_extended(builder, path, (TsTransform){TS_RESHAPE, .shape = flat});
    path = ts_extended(builder, path, (TsTransform){TS_INDEX, lanes, .shape = flat});
    if (count)
        ts_emit_write(builder, ts_constant(builder, ts_type(builder, area->scalar, 1, &count), 0),
                      0, (TsRefOperands){path, .is_async = how.is_async});
}

// Each buffer is an area of its own, so a write of all of one is also made to those that had its
// bytes, from which a store may still be reading.
void ts_take_over_bytes(TsJaxpr *jaxpr, const TsPath *written, TsRefOperands how) {
    const TsChipPlan *plan = jaxpr->pallas->plan;
    if (plan->cores > 1 || how.is_atomic || written->area->memory != TS_SHARED)
        return;
    TsPath whole = ts_as_one_index(jaxpr, *written);
    if (whole.transform_count != 1 || whole.transforms->kind != TS_INDEX)
        return;
    for (int axis = 0; axis < whole.area->shape.rank; axis++)
        if (whole.transforms->indices[axis].size.value != whole.area->shape.dims[axis])
            return;
    TsMosaicArea taker = *ts_mosaic_area(jaxpr, whole.area);
    for (size_t i = 0; i < plan->areas.count; i++) {
        TsMosaicArea old = *ts_mosaic_area(jaxpr, plan->areas.items[i]);
        int64_t start = old.start > taker.start ? old.start : taker.start;
        int64_t end = old.end < taker.end ? old.end : taker.end;
        if (old.has_ended && old.is_stored && start < end && end <= TS_SHARED_BYTES)
            overwrite(jaxpr, plan->areas.items[i], start - old.start, end - old.start, how);
    }
}

static void translate_scope(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsUsage *usage = jaxpr->pallas->usage;
    int64_t shared = usage[TS_SHARED].bytes, tensor = usage[TS_TENSOR].bytes;
    const TsMlirBlock *body = ts_jaxpr_body(jaxpr, op, 0);
    TsAtoms arguments = ts_new_atoms(jaxpr, body->arguments.count);
    size_t given = op->operands.count;
    if (given > arguments.count)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of values");
    for (size_t i = 0; i < given; i++)
        arguments.items[i] = ts_atom(jaxpr, op, i);
    for (size_t i = given; i < arguments.count; i++) {
        const TsMlirAttributes *facts =
            &ts_item(jaxpr, ts_param(jaxpr, "allocations"), i - given)->items;
        const TsRef *ref = arguments.items[i].ref =
            allocate(jaxpr, body->arguments.items[i].type, facts,
                     ts_as_string(jaxpr, ts_item(jaxpr, ts_param(jaxpr, "names"), i)));
        if (is_buffer(ref))
            occupy(jaxpr, ref->path.area, facts);
        else if (ref->dtype)
            ts_write_ref(jaxpr, ref, ts_constant(jaxpr->builder, ts_mosaic_type(jaxpr, ref), 0));
    }
    const TsMlirAttribute *axes = ts_optional_param(jaxpr, "collective_axes");
    forget(jaxpr, (TsAtoms){arguments.count - given, arguments.items + given},
           axes && axes->items.count);
    ts_jaxpr_give_all(jaxpr, op, ts_jaxpr_inline(jaxpr, op, 0, arguments));
    for (size_t i = given; i < arguments.count; i++)
        ts_mosaic_area(jaxpr, arguments.items[i].ref->path.area)->has_ended = true;
    usage[TS_SHARED].bytes = shared;
    usage[TS_TENSOR].bytes = tensor;
}

// Its arrays become refs in registers, and it gives what they hold at its end. JAX puts
// whatever the body returns before those.
static void translate_state(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirBlock *body = ts_jaxpr_body(jaxpr, op, 0);
    TsAtoms given = ts_atoms(jaxpr, op, 0, op->operands.count);
    TsAtoms arguments = ts_new_atoms(jaxpr, given.count);
    if (body->arguments.count != given.count)
        ts_jaxpr_unsupported(jaxpr, "with a ref that has no first value");
    for (size_t i = 0; i < given.count; i++) {
        arguments.items[i].ref = given.items[i].ref;
        if (given.items[i].ref)
            continue;
        arguments.items[i].ref =
            new_buffer(jaxpr, body->arguments.items[i].type, TS_REGISTERS, "the accumulator");
        ts_write_ref(jaxpr, arguments.items[i].ref, given.items[i].reg);
    }
    TsAtoms returned = ts_jaxpr_inline(jaxpr, op, 0, arguments);
    ts_mosaic_emit(jaxpr, TS_OP_AWAIT, (TsRefOperands){.queue = TS_WGMMAS});
    for (size_t i = 0, next = 0, made = 0; i < given.count; i++) {
        if (given.items[i].ref)
            continue;
        if (made++ < returned.count) {
            given.items[i] = returned.items[made - 1];
            continue;
        }
        while (ts_atom(jaxpr, op, next).ref)
            next++;
        given.items[i].reg = ts_read_ref(jaxpr, arguments.items[next++].ref);
    }
    ts_jaxpr_give_all(jaxpr, op, given);
}

static void translate_global(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    if (op->results.count != 1 || memory_of(jaxpr, op->results.items[0].type) != TS_SEMAPHORES)
        ts_jaxpr_unsupported(jaxpr, "of anything but a semaphore");
    TsAreaPlan *area = ts_new_area(jaxpr, op->results.items[0].type, TS_SCRATCH, "get_global()");
    area->is_global = true;
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){1, &(TsAtom){.ref = ref_to(jaxpr, area, NULL)}});
}

const TsJaxprRule ts_mosaic_scope_rules[] = {
    {"run_scoped", translate_scope, 0},
    {"run_state", translate_state, 0},
    {"get_global", translate_global, 0},
    {0},
};
