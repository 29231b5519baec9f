// Hands each operation of a jaxpr to its rule, and keeps track of the user's line.
#include "import/jaxpr_rules.h"

static void **slot(TsJaxpr *jaxpr, TsTable *table, const char *name) {
    return ts_table_slot(jaxpr->arena, table, name, strlen(name));
}

void ts_jaxpr_start(TsJaxpr *jaxpr, TsBuilder *builder, const TsMlirModule *module) {
    *jaxpr = (TsJaxpr){.builder = builder,
                       .arena = builder->arena,
                       .pallas = jaxpr->pallas,
                       .atoms = TS_NEW(builder->arena, TsAtom, module->value_count),
                       .op = module->root};
    const TsJaxprRule *const lists[] = {ts_jaxpr_control_rules,
                                        ts_jaxpr_arithmetic_rules,
                                        ts_jaxpr_math_rules,
                                        ts_jaxpr_shape_rules,
                                        ts_jaxpr_reduction_rules,
                                        ts_jaxpr_product_rules,
                                        ts_jaxpr_gather_rules,
                                        ts_jaxpr_bit_rules,
                                        ts_jaxpr_random_rules,
                                        ts_jaxpr_debug_rules,
                                        ts_ref_rules,
                                        ts_semaphore_rules,
                                        ts_grid_rules,
                                        ts_probe_rules};
    for (size_t i = 0; i < TS_COUNT(lists); i++)
        for (const TsJaxprRule *rule = lists[i]; rule->name; rule++)
            *slot(jaxpr, &jaxpr->rules, rule->name) = (void *)rule;
    jaxpr->generator = ts_variable(builder, ts_scalar_type(builder, TS_I64));
    ts_assign(builder, jaxpr->generator, ts_integer_like(builder, jaxpr->generator, 0));
}

static const TsSource *source_at(TsJaxpr *jaxpr, const char *path) {
    void **known = slot(jaxpr, &jaxpr->sources, path);
    if (!*known) {
        TsSource *source = TS_NEW(jaxpr->arena, TsSource, 1);
        source->name = source->path = ts_arena_string(jaxpr->arena, path, strlen(path));
        TS_PUSH(jaxpr->arena, jaxpr->builder->kernel->sources, source);
        *known = source;
    }
    return *known;
}

const TsLocation *ts_jaxpr_location(TsJaxpr *jaxpr, const TsMlirAttribute *frames) {
    if (!frames || !frames->items.count)
        return NULL;
    TsLocation *locations = TS_NEW(jaxpr->arena, TsLocation, frames->items.count);
    for (size_t i = 0; i < frames->items.count; i++) {
        const TsMlirAttribute *frame = ts_item(jaxpr, frames, i), *path = ts_item(jaxpr, frame, 0);
        if (path->kind != TS_MLIR_STRING)
            ts_jaxpr_malformed(jaxpr, "has a frame with no file");
        int32_t line = ts_integer_item(jaxpr, frame, 1), column = ts_integer_item(jaxpr, frame, 2);
        locations[i] =
            (TsLocation){.source = source_at(jaxpr, path->text),
                         .line = line < 0 ? 0 : (uint32_t)line,
                         .column = column < 0 ? 0 : (uint32_t)column,
                         .caller = i + 1 < frames->items.count ? &locations[i + 1] : NULL};
    }
    return locations;
}

void ts_jaxpr_enter(TsJaxpr *jaxpr, const TsMlirOp *op) {
    jaxpr->op = op;
    const TsLocation *own = ts_jaxpr_location(jaxpr, ts_optional(&op->attributes, "at"));
    jaxpr->builder->location = own ? own : jaxpr->enclosing;
}

const TsMlirBlock *ts_jaxpr_body(TsJaxpr *jaxpr, const TsMlirOp *op, size_t region) {
    if (region >= op->regions.count || op->regions.items[region].blocks.count != 1)
        ts_jaxpr_malformed(jaxpr, "lacks a body");
    const TsMlirBlock *block = &op->regions.items[region].blocks.items[0];
    if (!block->ops.count || strcmp(block->ops.items[block->ops.count - 1]->name, "return") != 0)
        ts_jaxpr_malformed(jaxpr, "has a body that does not end in `return`");
    return block;
}

static void translate(TsJaxpr *jaxpr, const TsMlirOp *op) {
    ts_jaxpr_enter(jaxpr, op);
    const TsJaxprRule *rule = *slot(jaxpr, &jaxpr->rules, op->name);
    if (!rule)
        ts_raise(jaxpr->arena->trap, "the operation `%s` is not supported", op->name);
    rule->translate(jaxpr, op, rule->variant);
}

TsAtoms ts_jaxpr_inline(TsJaxpr *jaxpr, const TsMlirOp *op, size_t region, TsAtoms arguments) {
    const TsMlirBlock *block = ts_jaxpr_body(jaxpr, op, region);
    const TsLocation *outer = jaxpr->enclosing, *own = jaxpr->builder->location;
    ts_jaxpr_bind(jaxpr, block->arguments.items, block->arguments.count, arguments);
    jaxpr->enclosing = own;
    for (size_t i = 0; i + 1 < block->ops.count; i++)
        translate(jaxpr, block->ops.items[i]);
    const TsMlirOp *last = jaxpr->op = block->ops.items[block->ops.count - 1];
    TsAtoms results = ts_atoms(jaxpr, last, 0, last->operands.count);
    jaxpr->op = op;
    jaxpr->enclosing = outer;
    jaxpr->builder->location = own;
    return results;
}
