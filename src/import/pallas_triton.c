// The root of a kernel for Pallas's Triton back end. Each point of its grid is a program, and each
// of its blocks a view into an array.
#include "import/pallas_triton.h"

enum { PROGRAM_AXIS = 1 }; // the model's number of a cluster

static const TsMlirAttribute *fact(TsJaxpr *jaxpr, const char *name) {
    return ts_required(jaxpr, &jaxpr->pallas->root->attributes, name);
}

static void install_rules(TsJaxpr *jaxpr) {
    const TsJaxprRule *const lists[] = {ts_pallas_triton_access_rules,
                                        ts_pallas_triton_value_rules};
    for (const TsJaxprRule *rule = ts_semaphore_rules; rule->name; rule++)
        *ts_table_slot(jaxpr->arena, &jaxpr->rules, rule->name, strlen(rule->name)) = NULL;
    for (size_t i = 0; i < TS_COUNT(lists); i++)
        for (const TsJaxprRule *rule = lists[i]; rule->name; rule++)
            *ts_table_slot(jaxpr->arena, &jaxpr->rules, rule->name, strlen(rule->name)) =
                (void *)rule;
}

static void place_in_grid(TsJaxpr *jaxpr) {
    TsBuilder *builder = jaxpr->builder;
    TsChipPlan *plan = jaxpr->pallas->plan;
    TsReg number = ts_emit(builder, ts_scalar_type(builder, TS_I32),
                           (TsInstruction){.op = TS_OP_PROGRAM_ID, .axis = PROGRAM_AXIS});
    for (int i = plan->grid_rank; i--;) {
        TsGridAxis *axis = &jaxpr->pallas->grid[i];
        int64_t size;
        if (!ts_is_constant(builder, axis->size, &size))
            ts_raise(jaxpr->arena->trap, "the Triton back end takes no grid of a dynamic size");
        axis->index = ts_binary(builder, TS_OP_SREM, number, axis->size);
        number = ts_binary(builder, TS_OP_SDIV, number, axis->size);
        plan->gpu.clusters *= size;
        if (plan->gpu.clusters > INT32_MAX)
            ts_raise(jaxpr->arena->trap, "the grid has more programs than the limit of %d",
                     INT32_MAX);
    }
    ts_begin_step(jaxpr, NULL);
}

// As much of the block as is in its array.
static TsIndex part_inside(TsBuilder *builder, TsBlockAxis axis, TsReg index, int64_t dim) {
    TsReg start = ts_with_integer(builder, TS_OP_MUL,
                                  ts_convert(builder, TS_OP_SEXT, index, TS_I64), axis.scale);
    if (axis.is_squeezed)
        return (TsIndex){{start, 0}, {.value = 1}, 1, .is_dropped = true};
    TsReg left = ts_binary(builder, TS_OP_SUB, ts_integer_like(builder, start, dim), start);
    TsReg size = ts_select(builder, ts_with_integer(builder, TS_OP_ULT, start, dim),
                           ts_with_integer(builder, TS_OP_SMIN, left, axis.size),
                           ts_integer_like(builder, start, 0));
    return (TsIndex){{start, 0}, {size, 0}, 1, .is_dropped = false};
}

static void narrow_to_block(TsJaxpr *jaxpr, TsRef *ref, const TsPipeline *pipeline,
                            TsPipelined pipelined) {
    const TsAreaPlan *block = pipelined.area;
    TsShape whole = block->array->shape;
    TsReg numbers[TS_MAX_REF_RANK];
    ts_fetch_block(jaxpr, pipeline, pipelined, numbers);
    TsIndex *indices = TS_NEW(jaxpr->arena, TsIndex, (size_t)whole.rank);
    for (int i = 0; i < whole.rank; i++) {
        if (block->axes[i].padding[0] || block->axes[i].padding[1])
            ts_raise(jaxpr->arena->trap, "the Triton back end takes no block with padding");
        indices[i] = part_inside(jaxpr->builder, block->axes[i], numbers[i], whole.dims[i]);
    }
    ref->shape = block->shape;
    ref->path = ts_extended(jaxpr->builder, ref->path,
                            (TsTransform){TS_INDEX, indices, .shape = whole, .block = block});
}

static TsAtom bind_argument(TsJaxpr *jaxpr, const TsPipeline *pipeline, size_t place,
                            TsAreaPlan *array, bool is_output) {
    const TsMlirType *type =
        ts_jaxpr_body(jaxpr, jaxpr->pallas->root, 0)->arguments.items[place].type;
    const char *name = ts_as_string(jaxpr, ts_item(jaxpr, fact(jaxpr, "names"), place));
    // A scalar that the kernel closes over.
    if (strcmp(type->name + (type->name[0] == '!'), "array") == 0)
        return (TsAtom){.reg = ts_read_array(jaxpr, array, name)};
    array->name = name;
    TsRef *ref = TS_NEW(jaxpr->arena, TsRef, 1);
    *ref =
        (TsRef){{.area = array, .name = name}, array->shape, ts_dtype_named(jaxpr, array->dtype)};
    if (place < pipeline->prefetched)
        return (TsAtom){.ref = ref};
    size_t number = place - pipeline->prefetched;
    const TsMlirAttribute *described = ts_item(jaxpr, fact(jaxpr, "blocks"), number);
    if (ts_as_integer(jaxpr, ts_required(jaxpr, &described->items, "trivial")))
        return (TsAtom){.ref = ref};
    TsAreaPlan *block = ts_read_block(jaxpr, array, described, type,
                                      is_output ? TS_OUTPUT_BLOCK : TS_INPUT_BLOCK, name);
    block->memory = TS_HBM;
    narrow_to_block(jaxpr, ref, pipeline, (TsPipelined){block, 1 + number});
    return (TsAtom){.ref = ref};
}

void ts_import_pallas_triton(TsJaxpr *jaxpr, TsAreaPlan *const *arrays) {
    TsChipPlan *plan = ts_use_gpu(jaxpr->builder, TS_PALLAS_TRITON);
    install_rules(jaxpr);
    ts_read_grid(jaxpr, arrays, plan->operand_count);
    place_in_grid(jaxpr);
    size_t count = plan->operand_count + plan->result_count;
    if (ts_jaxpr_body(jaxpr, jaxpr->pallas->root, 0)->arguments.count != count)
        ts_raise(jaxpr->arena->trap, "the Triton back end takes no scratch memory");
    // An empty grid has results all the same, so one program stands in, and does nothing.
    bool is_empty = !plan->gpu.clusters;
    uint32_t end = ts_new_label(jaxpr->builder);
    plan->gpu.clusters += is_empty;
    if (is_empty)
        ts_jump(jaxpr->builder, end);
    TsPipeline pipeline = {ts_new_atoms(jaxpr, count),
                           .prefetched = (size_t)ts_as_integer(jaxpr, fact(jaxpr, "prefetch"))};
    for (size_t i = 0; i < count; i++)
        pipeline.arguments.items[i] =
            bind_argument(jaxpr, &pipeline, i, arrays[i], i >= plan->operand_count);
    ts_jaxpr_inline(jaxpr, jaxpr->pallas->root, 0, pipeline.arguments);
    ts_place_label(jaxpr->builder, end);
}
