// The root of a kernel for Mosaic GPU: its grid, clusters, threads and warps.
#include "import/mosaic.h"

enum { BLOCK_ID, CLUSTER_ID, DEVICE_ID }; // the axes of the programs

static const TsMlirAttribute *fact(TsJaxpr *jaxpr, const char *name) {
    return ts_required(jaxpr, &jaxpr->pallas->root->attributes, name);
}

static TsReg program_id(TsJaxpr *jaxpr, int axis) {
    return ts_emit(jaxpr->builder, ts_scalar_type(jaxpr->builder, TS_I32),
                   (TsInstruction){.op = TS_OP_PROGRAM_ID, .axis = axis});
}

uint32_t ts_only_if(TsJaxpr *jaxpr, TsReg condition) {
    uint32_t after = ts_new_label(jaxpr->builder);
    if (condition)
        ts_jump_unless(jaxpr->builder, condition, after);
    return after;
}

TsReg ts_condition_param(TsJaxpr *jaxpr, const char *name) {
    const TsMlirAttribute *given = ts_optional_param(jaxpr, name);
    TsReg value = given ? ts_array_from(jaxpr, given) : 0;
    bool is_number = value && ts_typeof(jaxpr->builder, value)->scalar != TS_I1;
    return is_number ? ts_truth_of(jaxpr->builder, value) : value;
}

void ts_lack_axis(TsJaxpr *jaxpr, const char *name, const TsMosaicAxis *axes, int count) {
    TsMesh *named = TS_NEW(jaxpr->arena, TsMesh, 1);
    for (int i = 0; i < count; i++) {
        named->names[named->rank] = axes[i].name;
        named->sizes[named->rank] = axes[i].size;
        named->rank += axes[i].name != NULL;
    }
    ts_add_flaw(jaxpr, (TsFlaw){TS_NO_SUCH_AXIS, .text = name, .axes = named});
}

static int add_axes(TsJaxpr *jaxpr, const char *list, int most) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const TsMlirAttribute *axes = fact(jaxpr, list);
    if (axes->items.count > (size_t)most)
        ts_raise(jaxpr->arena->trap, "the mesh has more axes than the limit of %d", most);
    for (size_t i = 0; i < axes->items.count; i++) {
        const TsMlirAttribute *axis = ts_item(jaxpr, axes, i), *name = ts_item(jaxpr, axis, 0);
        int32_t size = ts_integer_item(jaxpr, axis, 1);
        if (size < 1)
            ts_raise(jaxpr->arena->trap, "each axis of a grid must have a size of at least 1");
        mosaic->axes[mosaic->axis_count++] =
            (TsMosaicAxis){name->kind == TS_MLIR_UNIT ? NULL : ts_as_string(jaxpr, name),
                           ts_int32(jaxpr, 0), size};
    }
    return (int)axes->items.count;
}

// Gives those axes the digits of `number`, and returns how many such numbers there are.
static int32_t spread(TsJaxpr *jaxpr, TsReg number, int first, int count) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    int32_t total = 1;
    for (int i = first + count; i-- > first;) {
        TsMosaicAxis *axis = &mosaic->axes[i];
        if (mosaic->sequential >> i & 1)
            continue;
        TsReg higher = ts_with_integer(jaxpr->builder, TS_OP_SDIV, number, total);
        axis->index = ts_with_integer(jaxpr->builder, TS_OP_SREM, higher, axis->size);
        if (__builtin_mul_overflow(total, axis->size, &total))
            ts_raise(jaxpr->arena->trap, "the grid has more blocks than the limit of %d",
                     INT32_MAX);
    }
    return total;
}

static void read_mesh(TsJaxpr *jaxpr) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    TsChipPlan *plan = jaxpr->pallas->plan;
    const TsMlirAttribute *sequential = ts_optional(&jaxpr->pallas->root->attributes, "sequential");
    mosaic->grid_rank = add_axes(jaxpr, "grid_axes", TS_MAX_GRID_RANK - TS_MAX_CLUSTER_RANK);
    mosaic->cluster_rank = add_axes(jaxpr, "cluster_axes", TS_MAX_CLUSTER_RANK);
    mosaic->sequential = sequential ? ts_as_axes(jaxpr, sequential, mosaic->grid_rank).set : 0;
    mosaic->block = program_id(jaxpr, BLOCK_ID);
    plan->grid_rank = mosaic->axis_count;
    for (int axis = 0; axis < plan->grid_rank; axis++)
        plan->grid[axis] = mosaic->axes[axis].size;
    plan->gpu.clusters = spread(jaxpr, program_id(jaxpr, CLUSTER_ID), 0, mosaic->grid_rank);
    plan->cores = spread(jaxpr, mosaic->block, mosaic->grid_rank, mosaic->cluster_rank);
    if (plan->cores > TS_MAX_CLUSTER)
        ts_raise(jaxpr->arena->trap, "a cluster has more blocks than the limit of %d",
                 TS_MAX_CLUSTER);
    mosaic->threads = add_axes(jaxpr, "thread_axes", 1) ? mosaic->axes[plan->grid_rank].size : 1;
    mosaic->thread = ts_int32(jaxpr, 0);
}

static void name_program(TsJaxpr *jaxpr) {
    const TsMosaicAxis *axes = jaxpr->pallas->mosaic->axes;
    int rank = jaxpr->pallas->plan->grid_rank;
    TsReg numbers[2 * TS_MAX_GRID_RANK];
    for (int axis = 0; axis < rank; axis++) {
        numbers[axis] = axes[axis].index;
        numbers[rank + axis] = ts_int32(jaxpr, axes[axis].size);
    }
    ts_emit_on_refs(jaxpr, NULL,
                    (TsInstruction){.op = TS_OP_STEP,
                                    .operands = numbers,
                                    .operand_count = (uint8_t)(2 * rank)},
                    (TsRefOperands){0});
}

static TsAtoms bind_arrays(TsJaxpr *jaxpr, TsAreaPlan *const *arrays) {
    const TsMlirAttribute *maps = ts_optional(&jaxpr->pallas->root->attributes, "index_maps");
    const TsChipPlan *plan = jaxpr->pallas->plan;
    TsAtoms arguments = ts_new_atoms(jaxpr, plan->operand_count + plan->result_count);
    for (size_t i = 0; i < arguments.count; i++) {
        TsRef *ref = TS_NEW(jaxpr->arena, TsRef, 1);
        arrays[i]->name = ts_as_string(jaxpr, ts_item(jaxpr, jaxpr->pallas->mosaic->names, i));
        *ref = (TsRef){{.area = arrays[i], .name = arrays[i]->name},
                       arrays[i]->shape,
                       ts_dtype_named(jaxpr, arrays[i]->dtype)};
        arguments.items[i].ref = ref;
        if (maps)
            arrays[i]->index_map.location = ts_jaxpr_location(jaxpr, ts_item(jaxpr, maps, i));
    }
    return arguments;
}

static void translate_warps(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const TsMlirAttribute *name = ts_optional_param(jaxpr, "warp_axis");
    if (!name || mosaic->is_in_warps)
        ts_jaxpr_unsupported(jaxpr, "over anything but a thread's own warps");
    mosaic->is_in_warps = true;
    mosaic->axes[mosaic->axis_count++] =
        (TsMosaicAxis){ts_as_string(jaxpr, name),
                       ts_emit_fork(jaxpr->builder, TS_WARPS_IN_GROUP, 1), TS_WARPS_IN_GROUP};
    ts_jaxpr_inline(jaxpr, op, 0, ts_atoms(jaxpr, op, 0, op->operands.count));
    ts_mosaic_emit(jaxpr, TS_OP_JOIN, (TsRefOperands){0});
    mosaic->axis_count--;
    mosaic->is_in_warps = false;
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static TsMosaicAxis axis_named(TsJaxpr *jaxpr, const char *name) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    for (int i = mosaic->axis_count; i--;)
        if (mosaic->axes[i].name && strcmp(mosaic->axes[i].name, name) == 0)
            return mosaic->axes[i];
    const TsMesh *mesh = &jaxpr->pallas->plan->mesh;
    int axis = ts_find_axis(mesh, name);
    if (axis < 0) {
        ts_lack_axis(jaxpr, name, mosaic->axes, mosaic->axis_count);
        return (TsMosaicAxis){name, ts_int32(jaxpr, 0), 1};
    }
    TsReg index = program_id(jaxpr, DEVICE_ID);
    for (int inner = axis + 1; inner < mesh->rank; inner++)
        index = ts_with_integer(jaxpr->builder, TS_OP_SDIV, index, mesh->sizes[inner]);
    index = ts_with_integer(jaxpr->builder, TS_OP_SREM, index, mesh->sizes[axis]);
    return (TsMosaicAxis){name, index, mesh->sizes[axis]};
}

static TsGridAxis as_grid_axis(TsJaxpr *jaxpr, const char *name) {
    TsMosaicAxis axis = axis_named(jaxpr, name);
    return (TsGridAxis){axis.index, ts_int32(jaxpr, axis.size), name};
}

static void translate_axis_index(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_axis_index(jaxpr, op, as_grid_axis);
}

enum { INDEX, SIZE };

static void translate_grid_query(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    const TsMosaic *mosaic = jaxpr->pallas->mosaic;
    TsMosaicAxis axis = mosaic->axes[ts_axis_param(jaxpr, "axis", mosaic->axis_count)];
    ts_jaxpr_give(jaxpr, op, variant == SIZE ? ts_int32(jaxpr, axis.size) : axis.index);
}

// The body of a `pallas_call`, within its pipeline. Its refs take the names that it gives them.
static void translate_step(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    const TsMlirAttribute *refs = ts_param(jaxpr, "refs");
    TsMosaicAxis outer[TS_COUNT(mosaic->axes)];
    memcpy(outer, mosaic->axes, sizeof outer);
    for (int axis = 0; axis < mosaic->grid_rank; axis++)
        if (mosaic->sequential >> axis & 1)
            mosaic->axes[axis].index =
                ts_array_from(jaxpr, ts_item(jaxpr, ts_param(jaxpr, "indices"), (size_t)axis));
    name_program(jaxpr);
    TsAtoms arguments = ts_new_atoms(jaxpr, refs->items.count);
    for (size_t i = 0; i < arguments.count; i++) {
        TsRef *ref = TS_NEW(jaxpr->arena, TsRef, 1);
        *ref = ts_passed_ref(jaxpr, ts_item(jaxpr, refs, i));
        ref->path.name = ts_as_string(jaxpr, ts_item(jaxpr, mosaic->names, i));
        ref->path.area->name = ref->path.name;
        arguments.items[i].ref = ref;
    }
    ts_jaxpr_give_all(jaxpr, op, ts_jaxpr_inline(jaxpr, op, 0, arguments));
    memcpy(mosaic->axes, outer, sizeof outer);
}

static void translate_identity(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give_all(jaxpr, op, ts_atoms(jaxpr, op, 0, op->results.count));
}

static void translate_inline(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    if (!ts_flag_param(jaxpr, "is_own_fence"))
        ts_raise(jaxpr->arena->trap, "`inline_mgpu` builds MLIR, which tilesan does not run");
    translate_identity(jaxpr, op, variant);
}

static const TsJaxprRule own_rules[] = {
    {"core_map", translate_warps, 0},
    {"mpmd_map", translate_warps, 0},
    {"axis_index", translate_axis_index, 0},
    {"program_id", translate_grid_query, INDEX},
    {"num_programs", translate_grid_query, SIZE},
    {"pipeline_step", translate_step, 0},
    {"inline_mgpu", translate_inline, 0},
    {"inline_mgpu_p", translate_inline, 0},
    {"layout_cast", translate_identity, 0},
    {"relayout", translate_identity, 0},
    // These have no results, and do nothing that another operation could tell.
    {"print_layout", translate_identity, 0},
    {"set_max_registers", translate_identity, 0},
    {"set_max_registers_p", translate_identity, 0},
    {"async_prefetch", translate_identity, 0},
    {"griddepcontrol_wait", translate_identity, 0},
    {"griddepcontrol_launch_dependents", translate_identity, 0},
    {0},
};

static void **rule_for(TsJaxpr *jaxpr, const char *name) {
    return ts_table_slot(jaxpr->arena, &jaxpr->rules, name, strlen(name));
}

static void install_rules(TsJaxpr *jaxpr) {
    static const char *const of_tpus[] = {"dma_start", "dma_wait",    "get_barrier_semaphore",
                                          "empty_ref", "masked_load", "masked_swap"};
    static const char *const synonyms[][2] = {{"mosaic_gpu_reduce_sum", "reduce_sum"},
                                              {"mosaic_gpu_reduce_prod", "reduce_prod"},
                                              {"mosaic_gpu_reduce_min", "reduce_min"},
                                              {"mosaic_gpu_reduce_max", "reduce_max"}};
    const TsJaxprRule *const lists[] = {own_rules,
                                        ts_mosaic_access_rules,
                                        ts_mosaic_barrier_rules,
                                        ts_mosaic_cluster_rules,
                                        ts_mosaic_copy_rules,
                                        ts_mosaic_product_rules,
                                        ts_mosaic_scope_rules};
    for (size_t i = 0; i < TS_COUNT(of_tpus); i++)
        *rule_for(jaxpr, of_tpus[i]) = NULL;
    for (size_t i = 0; i < TS_COUNT(synonyms); i++) {
        void *rule = *rule_for(jaxpr, synonyms[i][1]);
        *rule_for(jaxpr, synonyms[i][0]) = rule;
    }
    for (size_t i = 0; i < TS_COUNT(lists); i++)
        for (const TsJaxprRule *rule = lists[i]; rule->name; rule++)
            *rule_for(jaxpr, rule->name) = (void *)rule;
}

void ts_import_mosaic(TsJaxpr *jaxpr, TsAreaPlan *const *arrays) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic = TS_NEW(jaxpr->arena, TsMosaic, 1);
    TsChipPlan *plan = ts_use_gpu(jaxpr->builder, TS_MOSAIC_GPU);
    install_rules(jaxpr);
    mosaic->names = fact(jaxpr, "names");
    plan->gpu.is_shipped = ts_as_integer(jaxpr, fact(jaxpr, "is_shipped"));
    read_mesh(jaxpr);
    name_program(jaxpr);
    TsAtoms arguments = bind_arrays(jaxpr, arrays);
    if (mosaic->threads > 1) {
        mosaic->thread = ts_emit_fork(jaxpr->builder, mosaic->threads, TS_WARPS_IN_GROUP);
        mosaic->axes[plan->grid_rank].index = mosaic->thread;
    }
    ts_jaxpr_inline(jaxpr, jaxpr->pallas->root, 0, arguments);
    if (mosaic->threads > 1)
        ts_mosaic_emit(jaxpr, TS_OP_JOIN, (TsRefOperands){0});
    ts_check_gpu_capacity(jaxpr);
}
