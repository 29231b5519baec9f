// The root of a Pallas kernel: its chip, its mesh, and the refs that its body is given.
#include "import/pallas.h"
#include "import/mosaic.h"
#include "import/pallas_triton.h"

#include "import/layout_flow.h"

void ts_add_flaw(TsJaxpr *jaxpr, TsFlaw flaw) {
    flaw.place = (TsInstruction){.op = TS_OP_RETURN, .location = jaxpr->builder->location};
    TS_PUSH(jaxpr->arena, jaxpr->pallas->plan->flaws, flaw);
}

static const TsMlirAttribute *fact(TsJaxpr *jaxpr, const char *name) {
    return ts_optional(&jaxpr->pallas->root->attributes, name);
}

static const TsMlirAttribute *needed_fact(TsJaxpr *jaxpr, const char *name) {
    return ts_required(jaxpr, &jaxpr->pallas->root->attributes, name);
}

static size_t index_below(TsJaxpr *jaxpr, const TsMlirAttribute *attribute, size_t count) {
    int64_t index = ts_as_integer(jaxpr, attribute);
    if (index < 0 || (size_t)index >= count)
        ts_jaxpr_malformed(jaxpr, "an index names no operand or result");
    return (size_t)index;
}

static void read_refusal(TsJaxpr *jaxpr) {
    const TsMlirAttribute *refusal = fact(jaxpr, "refusal");
    if (!refusal)
        return;
    const TsMlirAttribute *frames = ts_optional(&refusal->items, "at");
    const TsLocation *call = jaxpr->builder->location;
    const TsLocation *own = frames ? ts_jaxpr_location(jaxpr, frames) : NULL;
    const char *reason = ts_as_string(jaxpr, ts_required(jaxpr, &refusal->items, "message"));
    jaxpr->builder->location = own ? own : call;
    ts_add_flaw(jaxpr, (TsFlaw){TS_REFUSED, .text = reason});
    jaxpr->builder->location = call;
}

static int times_within_limit(TsJaxpr *jaxpr, int64_t cores, int64_t factor) {
    if (factor < 1)
        ts_jaxpr_malformed(jaxpr, "there are no devices, or no cores");
    if (factor > TS_MAX_CORES / cores)
        ts_raise(jaxpr->arena->trap, "the mesh has more cores than the limit of %d", TS_MAX_CORES);
    return (int)(cores * factor);
}

static void read_machine(TsJaxpr *jaxpr) {
    TsChipPlan *plan = jaxpr->pallas->plan;
    const TsMlirAttribute *axes = fact(jaxpr, "mesh"), *cores = fact(jaxpr, "cores");
    if (axes && axes->items.count > TS_MAX_MESH_AXES)
        ts_raise(jaxpr->arena->trap, "the mesh has more axes than the limit of %d",
                 TS_MAX_MESH_AXES);
    for (size_t i = 0; axes && i < axes->items.count; i++) {
        const TsMlirAttribute *axis = ts_item(jaxpr, axes, i);
        int64_t size = ts_as_integer(jaxpr, ts_item(jaxpr, axis, 1));
        times_within_limit(jaxpr, ts_device_count(&plan->mesh), size);
        plan->mesh.names[i] = ts_as_string(jaxpr, ts_item(jaxpr, axis, 0));
        plan->mesh.sizes[plan->mesh.rank++] = (int32_t)size;
    }
    if (cores) {
        plan->cores = times_within_limit(jaxpr, 1, ts_as_integer(jaxpr, cores));
        plan->core_axis = ts_as_string(jaxpr, needed_fact(jaxpr, "core_axis"));
    }
}

// Those of the operands, then those of the results. An alias is one array in both places.
static TsAreaPlan **declare_arrays(TsJaxpr *jaxpr) {
    TsChipPlan *plan = jaxpr->pallas->plan;
    const TsMlirAttribute *operands = needed_fact(jaxpr, "operands");
    const TsMlirAttribute *results = needed_fact(jaxpr, "results"),
                          *aliases = fact(jaxpr, "aliases");
    plan->operand_count = operands->items.count;
    plan->result_count = results->items.count;
    TsAreaPlan **arrays =
        TS_NEW(jaxpr->arena, TsAreaPlan *, plan->operand_count + plan->result_count);
    TsAreaPlan **outputs = arrays + plan->operand_count;
    for (size_t i = 0; i < plan->operand_count; i++) {
        arrays[i] = ts_new_array(jaxpr, ts_item(jaxpr, operands, i));
        arrays[i]->operand = (int)i;
    }
    for (size_t i = 0; aliases && i < aliases->items.count; i++) {
        const TsMlirAttribute *pair = ts_item(jaxpr, aliases, i);
        TsAreaPlan *array =
            arrays[index_below(jaxpr, ts_item(jaxpr, pair, 0), plan->operand_count)];
        if (array->has_overlaps)
            ts_jaxpr_malformed(jaxpr, "two results alias one operand");
        array->has_overlaps = true;
        outputs[index_below(jaxpr, ts_item(jaxpr, pair, 1), plan->result_count)] = array;
    }
    for (size_t i = 0; i < plan->result_count; i++) {
        outputs[i] = outputs[i] ? outputs[i] : ts_new_array(jaxpr, ts_item(jaxpr, results, i));
        outputs[i]->result = (int)i;
        outputs[i]->is_written = true;
    }
    return arrays;
}

typedef struct {
    size_t place; // among the body's arguments
    const TsMlirType *type;
    const char *name;
} Argument;

// A pallas_call pipelines all that is not left in HBM.
static TsAreaPlan *area_for(TsJaxpr *jaxpr, TsPipeline *pipeline, Argument argument,
                            TsAreaPlan *array, bool is_output) {
    const TsMlirAttribute *blocks = fact(jaxpr, "blocks"), *described = NULL;
    size_t number = argument.place - pipeline->prefetched;
    TsMemory memory = ts_memory_of(jaxpr, argument.type);
    if (memory == TS_SEMAPHORES)
        ts_jaxpr_malformed(jaxpr, "a semaphore stands for an array");
    if (!blocks || memory == TS_HBM) {
        array->name = argument.name;
        array->memory = memory;
        ts_occupy(jaxpr, array, is_output && array->operand >= 0 ? 0 : 1);
        return array;
    }
    if (argument.place >= pipeline->prefetched)
        described = ts_item(jaxpr, blocks, number);
    TsAreaPlan *block =
        ts_new_block(jaxpr, array, described, described && ts_may_move(jaxpr, 1 + number),
                     argument.type, is_output ? TS_OUTPUT_BLOCK : TS_INPUT_BLOCK, argument.name);
    TS_PUSH(jaxpr->arena, pipeline->blocks, ((TsPipelined){block, 1 + number}));
    return block;
}

static TsPipeline bind_arguments(TsJaxpr *jaxpr, TsAreaPlan *const *arrays, size_t count) {
    const TsMlirBlock *body = ts_jaxpr_body(jaxpr, jaxpr->pallas->root, 0);
    const TsMlirAttribute *prefetch = fact(jaxpr, "prefetch"), *names = needed_fact(jaxpr, "names");
    size_t inputs = count - jaxpr->pallas->plan->result_count;
    if (body->arguments.count < count)
        ts_jaxpr_malformed(jaxpr, "the kernel has fewer refs than arrays");
    TsPipeline pipeline = {ts_new_atoms(jaxpr, body->arguments.count),
                           .prefetched = prefetch ? index_below(jaxpr, prefetch, inputs + 1) : 0};
    for (size_t i = 0; i < body->arguments.count; i++) {
        Argument argument = {i, body->arguments.items[i].type,
                             ts_as_string(jaxpr, ts_item(jaxpr, names, i))};
        // A scalar that the kernel closes over.
        if (i < inputs &&
            strcmp(argument.type->name + (argument.type->name[0] == '!'), "array") == 0) {
            pipeline.arguments.items[i].reg = ts_read_array(jaxpr, arrays[i], argument.name);
            continue;
        }
        TsAreaPlan *area = i < count ? area_for(jaxpr, &pipeline, argument, arrays[i], i >= inputs)
                                     : ts_new_area(jaxpr, argument.type, TS_SCRATCH, argument.name);
        if (i >= count)
            ts_occupy(jaxpr, area, 1);
        pipeline.arguments.items[i].ref = ts_ref_to(jaxpr, area, argument.type, argument.name);
    }
    return pipeline;
}

void ts_import_pallas(TsBuilder *builder, const TsMlirModule *module) {
    TsChipPlan *plan = builder->kernel->chip = TS_NEW(builder->arena, TsChipPlan, 1);
    *plan = (TsChipPlan){.target = "?", .cores = 1};
    TsPallas pallas = {.root = module->root, .plan = plan};
    TsJaxpr jaxpr;
    ts_jaxpr_start(&jaxpr, builder, module);
    jaxpr.pallas = &pallas;
    ts_jaxpr_enter(&jaxpr, module->root);
    builder->kernel->name = ts_as_string(&jaxpr, needed_fact(&jaxpr, "name"));
    builder->kernel->location = builder->location;
    plan->target =
        ts_as_string(&jaxpr, ts_required(&jaxpr, &needed_fact(&jaxpr, "target")->items, "name"));
    read_refusal(&jaxpr);
    ts_check_slices(&jaxpr, module);
    read_machine(&jaxpr);
    TsAreaPlan **arrays = declare_arrays(&jaxpr);
    if (fact(&jaxpr, "thread_axes")) {
        ts_import_mosaic(&jaxpr, arrays);
        return;
    }
    if (fact(&jaxpr, "back_end")) {
        ts_import_pallas_triton(&jaxpr, arrays);
        return;
    }
    size_t bounds = ts_read_grid(&jaxpr, arrays, plan->operand_count);
    times_within_limit(&jaxpr, ts_device_count(&plan->mesh), plan->cores);
    TsPipeline pipeline =
        bind_arguments(&jaxpr, arrays + bounds, plan->operand_count + plan->result_count - bounds);
    ts_run_grid(&jaxpr, &pipeline);
}
