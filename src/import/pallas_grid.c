// A grid is a nest of loops round the body, which each core runs its share of. Here too are the
// primitives that tell a kernel where it is.
#include "import/pallas.h"

enum { CORE_AXIS, DEVICE_AXIS, GPU_DEVICE_AXIS }; // of the programs

static TsReg program_id(TsJaxpr *jaxpr, int axis) {
    return ts_emit(jaxpr->builder, ts_scalar_type(jaxpr->builder, TS_I32),
                   (TsInstruction){.op = TS_OP_PROGRAM_ID, .axis = axis});
}

static const TsMlirAttribute *fact(TsJaxpr *jaxpr, const char *name) {
    return ts_required(jaxpr, &jaxpr->pallas->root->attributes, name);
}

static TsReg read_bound(TsJaxpr *jaxpr, TsAreaPlan *array) {
    if (ts_element_count(&array->shape) != 1 || array->scalar != TS_I32)
        ts_raise(jaxpr->arena->trap, "a dynamic size of the grid must be one int32");
    array->shape = (TsShape){0};
    return ts_read_array(jaxpr, array, "grid");
}

static bool is_one(const TsJaxpr *jaxpr, TsReg size) {
    int64_t value;
    return ts_is_constant(jaxpr->builder, size, &value) && value == 1;
}

// A chip with two cores splits its first "parallel" axis; a "core_parallel" one is its cores.
static void read_semantics(TsJaxpr *jaxpr, int axis) {
    TsChipPlan *plan = jaxpr->pallas->plan;
    const char *meaning =
        ts_as_string(jaxpr, ts_item(jaxpr, fact(jaxpr, "semantics"), (size_t)axis));
    TsReg size = jaxpr->pallas->grid[axis].size;
    if (strcmp(meaning, "arbitrary") == 0 || is_one(jaxpr, size))
        return;
    int64_t cores;
    if (strcmp(meaning, "core_parallel") != 0 || !ts_is_constant(jaxpr->builder, size, &cores))
        cores = ts_as_integer(jaxpr, ts_required(jaxpr, &fact(jaxpr, "target")->items, "cores"));
    if (!plan->parallel_axes)
        plan->cores = cores < 1 ? 1 : cores > TS_MAX_CORES ? TS_MAX_CORES + 1 : (int)cores;
    plan->parallel_axes |= 1U << axis;
}

size_t ts_read_grid(TsJaxpr *jaxpr, TsAreaPlan *const *bounds, size_t count) {
    TsPallas *pallas = jaxpr->pallas;
    const TsMlirAttribute *sizes = ts_optional(&pallas->root->attributes, "grid");
    if (!sizes)
        return 0;
    if (sizes->items.count > TS_MAX_GRID_RANK)
        ts_raise(jaxpr->arena->trap, "the grid has more axes than the limit of %d",
                 TS_MAX_GRID_RANK);
    TsShape vmapped = ts_shape_from(jaxpr, fact(jaxpr, "vmapped_dims"));
    size_t taken = 0;
    for (size_t i = 0; i < sizes->items.count; i++) {
        const TsMlirAttribute *size = ts_item(jaxpr, sizes, i);
        const TsMlirAttribute *name = ts_item(jaxpr, fact(jaxpr, "grid_names"), i);
        TsGridAxis *axis = &pallas->grid[pallas->plan->grid_rank++];
        bool is_dynamic = size->kind == TS_MLIR_UNIT && taken < count;
        int64_t steps = is_dynamic ? 0 : ts_as_integer(jaxpr, size);
        if (steps < 0 || steps > INT32_MAX)
            ts_raise(jaxpr->arena->trap, "a size of the grid must be from 0 to %d", INT32_MAX);
        pallas->plan->grid[i] = (int32_t)steps;
        axis->size = is_dynamic ? read_bound(jaxpr, bounds[taken++]) : ts_int32(jaxpr, steps);
        axis->name = name->kind == TS_MLIR_UNIT ? NULL : ts_as_string(jaxpr, name);
        for (int k = 0; k < vmapped.rank; k++)
            pallas->plan->vmapped_axes |= (uint32_t)(vmapped.dims[k] == (int64_t)i) << i;
        read_semantics(jaxpr, (int)i);
    }
    return taken;
}

static bool uses(const TsMlirBlock *body, const TsMlirValue *value) {
    for (size_t i = 0; i < body->ops.count; i++)
        for (size_t k = 0; k < body->ops.items[i]->operands.count; k++)
            if (body->ops.items[i]->operands.items[k].value == value)
                return true;
    return false;
}

bool ts_may_move(TsJaxpr *jaxpr, size_t index_map) {
    const TsPallas *pallas = jaxpr->pallas;
    const TsMlirBlock *body = ts_jaxpr_body(jaxpr, pallas->root, index_map);
    for (size_t axis = 0; axis < (size_t)pallas->plan->grid_rank && axis < body->arguments.count;
         axis++)
        if (!is_one(jaxpr, pallas->grid[axis].size) && uses(body, &body->arguments.items[axis]))
            return true;
    return false;
}

void ts_fetch_block(TsJaxpr *jaxpr, const TsPipeline *pipeline, TsPipelined block, TsReg *indices) {
    const TsPallas *pallas = jaxpr->pallas;
    size_t grid_rank = (size_t)pallas->plan->grid_rank,
           rank = (size_t)block.area->array->shape.rank;
    TsAtoms given = {0};
    if (!block.area->is_whole) {
        TsAtoms arguments = ts_new_atoms(jaxpr, grid_rank + pipeline->prefetched);
        for (size_t i = 0; i < arguments.count; i++)
            arguments.items[i] = i < grid_rank ? (TsAtom){.reg = pallas->grid[i].index}
                                               : pipeline->arguments.items[i - grid_rank];
        given = ts_jaxpr_inline(jaxpr, pallas->root, block.index_map, arguments);
        if (given.count != rank)
            ts_jaxpr_malformed(jaxpr, "an index map does not give an index for each axis");
    }
    for (size_t axis = 0; axis < rank; axis++)
        indices[axis] = given.count ? given.items[axis].reg : ts_int32(jaxpr, 0);
    const TsLocation *call = jaxpr->builder->location;
    jaxpr->builder->location = block.area->index_map.location;
    ts_emit_on_refs(
        jaxpr, NULL,
        (TsInstruction){.op = TS_OP_FETCH, .operands = indices, .operand_count = (uint8_t)rank},
        (TsRefOperands){.ref.area = block.area});
    jaxpr->builder->location = call;
}

static void fetch(TsJaxpr *jaxpr, const TsPipeline *pipeline, TsPipelined block) {
    TsReg indices[TS_MAX_REF_RANK];
    ts_fetch_block(jaxpr, pipeline, block, indices);
}

static bool is_fetched_once(const TsAreaPlan *block) {
    return block->is_whole && block->role == TS_INPUT_BLOCK;
}

TsReg ts_begin_step(TsJaxpr *jaxpr, const TsType *type) {
    const TsPallas *pallas = jaxpr->pallas;
    int rank = pallas->plan->grid_rank;
    TsReg numbers[2 * TS_MAX_GRID_RANK];
    for (int axis = 0; axis < rank; axis++) {
        numbers[axis] = pallas->grid[axis].index;
        numbers[rank + axis] = pallas->grid[axis].size;
    }
    return ts_emit_on_refs(jaxpr, type,
                           (TsInstruction){.op = TS_OP_STEP,
                                           .operands = numbers,
                                           .operand_count = (uint8_t)(2 * rank)},
                           (TsRefOperands){0});
}

static void run_step(TsJaxpr *jaxpr, const TsPipeline *pipeline) {
    TsBuilder *builder = jaxpr->builder;
    bool may_skip = jaxpr->pallas->plan->parallel_axes;
    TsReg runs = ts_begin_step(jaxpr, may_skip ? ts_scalar_type(builder, TS_I1) : NULL);
    uint32_t done = ts_new_label(builder);
    if (may_skip)
        ts_jump_unless(builder, runs, done);
    for (size_t i = 0; i < pipeline->blocks.count; i++)
        if (!is_fetched_once(pipeline->blocks.items[i].area))
            fetch(jaxpr, pipeline, pipeline->blocks.items[i]);
    ts_jaxpr_inline(jaxpr, jaxpr->pallas->root, 0, pipeline->arguments);
    ts_place_label(builder, done);
}

// Where the share of core `own + later` begins.
static TsReg share_of(TsJaxpr *jaxpr, TsReg size, int later) {
    TsBuilder *builder = jaxpr->builder;
    int cores = jaxpr->pallas->plan->cores;
    TsReg core = ts_with_integer(builder, TS_OP_ADD, program_id(jaxpr, CORE_AXIS), later);
    TsReg scaled = ts_binary(builder, TS_OP_MUL, ts_convert(builder, TS_OP_SEXT, size, TS_I64),
                             ts_convert(builder, TS_OP_SEXT, core, TS_I64));
    TsReg rounded = ts_with_integer(builder, TS_OP_ADD, scaled, cores - 1);
    return ts_convert(builder, TS_OP_TRUNC, ts_with_integer(builder, TS_OP_SDIV, rounded, cores),
                      TS_I32);
}

static void run_axis(TsJaxpr *jaxpr, const TsPipeline *pipeline, int number) {
    TsBuilder *builder = jaxpr->builder;
    const TsChipPlan *plan = jaxpr->pallas->plan;
    if (number == plan->grid_rank) {
        run_step(jaxpr, pipeline);
        return;
    }
    TsGridAxis *axis = &jaxpr->pallas->grid[number];
    bool is_split =
        plan->cores > 1 && plan->parallel_axes && number == __builtin_ctz(plan->parallel_axes);
    TsReg end = is_split ? share_of(jaxpr, axis->size, 1) : axis->size;
    TsReg next = ts_variable(builder, ts_scalar_type(builder, TS_I32));
    ts_assign(builder, next, is_split ? share_of(jaxpr, axis->size, 0) : ts_int32(jaxpr, 0));
    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, false);
    axis->index = ts_take(builder, next);
    ts_jump_unless(builder, ts_binary(builder, TS_OP_SLT, axis->index, end), done);
    run_axis(jaxpr, pipeline, number + 1);
    ts_assign(builder, next, ts_with_integer(builder, TS_OP_ADD, axis->index, 1));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
}

void ts_run_grid(TsJaxpr *jaxpr, const TsPipeline *pipeline) {
    for (size_t i = 0; i < pipeline->blocks.count; i++)
        if (is_fetched_once(pipeline->blocks.items[i].area))
            fetch(jaxpr, pipeline, pipeline->blocks.items[i]);
    run_axis(jaxpr, pipeline, 0);
    for (size_t i = 0; i < pipeline->blocks.count; i++)
        if (pipeline->blocks.items[i].area->role == TS_OUTPUT_BLOCK)
            ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = TS_OP_FLUSH},
                            (TsRefOperands){.ref.area = pipeline->blocks.items[i].area});
}

int ts_find_grid_axis(const TsPallas *pallas, const char *name) {
    for (int axis = pallas->plan->grid_rank; axis--;)
        if (pallas->grid[axis].name && strcmp(pallas->grid[axis].name, name) == 0)
            return axis;
    return -1;
}

enum { INDEX, SIZE };

// A kernel does not count the axes that vmap adds. Over a mesh of cores, those are its grid.
static void translate_grid_query(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    const TsPallas *pallas = jaxpr->pallas;
    int64_t wanted = ts_as_integer(jaxpr, ts_required(jaxpr, &op->attributes, "axis"));
    if (pallas->plan->core_axis && !wanted) {
        ts_jaxpr_give(jaxpr, op,
                      variant == SIZE ? ts_int32(jaxpr, pallas->plan->cores)
                                      : program_id(jaxpr, CORE_AXIS));
        return;
    }
    for (int axis = 0; wanted >= 0 && axis < pallas->plan->grid_rank; axis++) {
        if (!(pallas->plan->vmapped_axes >> axis & 1) && !wanted--) {
            ts_jaxpr_give(jaxpr, op,
                          variant == SIZE ? pallas->grid[axis].size : pallas->grid[axis].index);
            return;
        }
    }
    ts_raise(jaxpr->arena->trap, "`%s` asks for an axis that the grid does not have", op->name);
}

static TsGridAxis axis_named(TsJaxpr *jaxpr, const char *name) {
    const TsChipPlan *plan = jaxpr->pallas->plan;
    int of_grid = ts_find_grid_axis(jaxpr->pallas, name), of_mesh = ts_find_axis(&plan->mesh, name);
    if (of_grid >= 0)
        return jaxpr->pallas->grid[of_grid];
    if (plan->core_axis && strcmp(name, plan->core_axis) == 0)
        return (TsGridAxis){.index = program_id(jaxpr, CORE_AXIS),
                            .size = ts_int32(jaxpr, plan->cores)};
    if (of_mesh < 0) {
        ts_add_flaw(jaxpr, (TsFlaw){TS_NO_SUCH_AXIS, .text = name});
        return (TsGridAxis){.index = ts_int32(jaxpr, 0), .size = ts_int32(jaxpr, 1)};
    }
    TsReg index = program_id(jaxpr, plan->gpu.dialect ? GPU_DEVICE_AXIS : DEVICE_AXIS);
    TsReg size = ts_int32(jaxpr, plan->mesh.sizes[of_mesh]);
    for (int inner = of_mesh + 1; inner < plan->mesh.rank; inner++)
        index = ts_with_integer(jaxpr->builder, TS_OP_SDIV, index, plan->mesh.sizes[inner]);
    return (TsGridAxis){.index = ts_binary(jaxpr->builder, TS_OP_SREM, index, size), .size = size};
}

void ts_give_axis_index(TsJaxpr *jaxpr, const TsMlirOp *op, TsAxisFinder *find) {
    const TsMlirAttribute *names = ts_required(jaxpr, &op->attributes, "axis_name");
    bool is_joint = names->kind == TS_MLIR_LIST;
    TsReg position = ts_int32(jaxpr, 0);
    for (size_t i = 0; i < (is_joint ? names->items.count : 1); i++) {
        TsGridAxis axis =
            find(jaxpr, ts_as_string(jaxpr, is_joint ? ts_item(jaxpr, names, i) : names));
        position = ts_binary(jaxpr->builder, TS_OP_MUL, position, axis.size);
        position = ts_binary(jaxpr->builder, TS_OP_ADD, position, axis.index);
    }
    ts_jaxpr_give(jaxpr, op, position);
}

static void translate_axis_index(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_axis_index(jaxpr, op, axis_named);
}

const TsJaxprRule ts_grid_rules[] = {
    {"program_id", translate_grid_query, INDEX},
    {"num_programs", translate_grid_query, SIZE},
    {"axis_index", translate_axis_index, 0},
    {0},
};
