// Finds the kernel in a module, declares its parameters, and hands each operation to its rule.
#include "import/importer.h"

static void **slot(TsImporter *importer, TsTable *table, const char *name) {
    return ts_table_slot(importer->arena, table, name, strlen(name));
}

static void index_rules(TsImporter *importer) {
    const TsRule *const lists[] = {
        ts_arithmetic_rules, ts_shape_rules,        ts_control_rules,    ts_memory_rules,
        ts_window_rules,     ts_collective_rules,   ts_device_rules,     ts_gluon_rules,
        ts_gluon_view_rules, ts_gluon_access_rules, ts_gluon_copy_rules, ts_gluon_product_rules};
    for (size_t i = 0; i < TS_COUNT(lists); i++)
        for (const TsRule *rule = lists[i]; rule->name; rule++)
            *slot(importer, &importer->rules, rule->name) = (void *)rule;
}

static const TsSource *source_at(TsImporter *importer, const char *path) {
    void **known = slot(importer, &importer->sources, path);
    if (!*known) {
        TsSource *source = TS_NEW(importer->arena, TsSource, 1);
        source->name = source->path = ts_arena_string(importer->arena, path, strlen(path));
        for (size_t i = 0; i < importer->libraries.count; i++) {
            const char *library = importer->libraries.paths[i];
            source->is_library |= strncmp(path, library, strlen(library)) == 0;
        }
        if (!source->is_library)
            TS_PUSH(importer->arena, importer->builder->kernel->sources, source);
        *known = source;
    }
    return *known;
}

void ts_enter_op(TsImporter *importer, const TsMlirOp *op) {
    importer->op = op;
    if (!op->location.file)
        return;
    const TsLocation *caller = importer->call_site;
    const TsSource *source = source_at(importer, op->location.file);
    if (source->is_library && caller && !caller->source->is_library) {
        importer->builder->location = caller;
        return;
    }
    TsLocation *location = TS_NEW(importer->arena, TsLocation, 1);
    *location = (TsLocation){.source = source,
                             .line = op->location.line,
                             .column = op->location.column,
                             .caller = caller};
    const TsMlirLocation *origin = op->location.origin;
    if (origin) {
        const TsLocation *generated = location;
        location = TS_NEW(importer->arena, TsLocation, 1);
        *location = (TsLocation){.source = source_at(importer, origin->file),
                                 .line = origin->line,
                                 .caller = caller,
                                 .generated = generated,
                                 .is_sealed = op->location.is_sealed};
    }
    importer->builder->location = location;
}

// A short text can stand for a huge kernel, if each function calls the next twice.
static void count_block(TsImporter *importer, const TsMlirBlock *block) {
    TsTrap *trap = importer->arena->trap;
    importer->op_count += block->ops.count;
    if (importer->op_count > TS_MAX_INSTRUCTIONS)
        ts_raise(trap, "the kernel has more operations than the limit of %d", TS_MAX_INSTRUCTIONS);
    for (size_t i = 0; i < block->ops.count; i++)
        importer->text_bytes += block->ops.items[i]->text_bytes;
    if (importer->text_bytes > TS_MLIR_MAX_BYTES)
        ts_raise(trap, "with calls inlined, the kernel's MLIR is larger than the limit of %d MiB",
                 TS_MLIR_MAX_BYTES >> 20);
}

const TsMlirOp *ts_import_block(TsImporter *importer, const TsMlirBlock *block) {
    TsTrap *trap = importer->arena->trap;
    if (!block->ops.count)
        ts_malformed(importer, "has an empty block");
    if (++importer->depth > TS_MLIR_MAX_NESTING)
        ts_raise(trap, "calls and branches nest deeper than the limit of %d", TS_MLIR_MAX_NESTING);
    count_block(importer, block);
    size_t last = block->ops.count - 1;
    for (size_t i = 0; i < last; i++) {
        const TsMlirOp *op = block->ops.items[i];
        ts_enter_op(importer, op);
        if (ts_import_probe(importer, op))
            continue;
        const TsRule *rule = *slot(importer, &importer->rules, op->name);
        if (!rule)
            ts_raise(trap, "the operation `%s` is not supported", op->name);
        importer->following = &block->ops.items[i + 1];
        importer->following_count = last - i;
        ts_before_gluon_op(importer, op);
        TsReg first_new = (TsReg)importer->builder->kernel->registers.count;
        rule->translate(importer, op, rule->variant);
        ts_import_hints(importer, op, block, first_new);
    }
    importer->depth--;
    ts_enter_op(importer, block->ops.items[last]);
    return block->ops.items[last];
}

static const TsMlirOp *find_kernel(TsImporter *importer, const TsMlirOp *module) {
    const TsMlirBlock *body = &ts_region(importer, module, 0)->blocks.items[0];
    const TsMlirOp *kernel = NULL;
    for (size_t i = 0; i < body->ops.count; i++) {
        TsMlirOp *op = body->ops.items[i];
        if (strcmp(op->name, "tt.func") != 0)
            continue;
        *slot(importer, &importer->functions, ts_string_attribute(importer, op, "sym_name")) = op;
        bool is_public = !ts_mlir_attribute(op, "sym_visibility") ||
                         strcmp(ts_string_attribute(importer, op, "sym_visibility"), "public") == 0;
        if (is_public && !kernel)
            kernel = op;
    }
    if (!kernel)
        ts_malformed(importer, "has no public function");
    return kernel;
}

static TsValue declare_parameters(TsImporter *importer, const TsMlirBlock *entry) {
    TsBuilder *builder = importer->builder;
    TS_LIST(TsReg) all = {0};
    for (size_t i = 0; i < entry->arguments.count; i++) {
        TsValueType type = ts_value_type(importer, entry->arguments.items[i].type);
        if (type.holds == TS_HOLDS_NUMBERS) {
            TS_PUSH(importer->arena, all, ts_parameter(builder, type.tile->scalar, false));
            continue;
        }
        if (type.holds == TS_HOLDS_PIXELS) {
            TsValue value = ts_declare_pixels(importer, entry, &i);
            for (size_t part = 0; part < value.count; part++)
                TS_PUSH(importer->arena, all, value.regs[part]);
            continue;
        }
        TsReg parts[TS_PART_AXES + 2 * TS_MAX_RANK] = {ts_parameter(builder, TS_I32, true)};
        parts[TS_PART_OFFSET] = ts_constant(builder, ts_scalar_type(builder, TS_I64), 0);
        TsValue value = {2, parts};
        size_t fields = 0;
        if (type.holds == TS_HOLDS_WINDOW) {
            // A host descriptor's sizes and strides are the function's next arguments too.
            fields = 2 * (size_t)type.tile->rank;
            parts[TS_PART_FLAGS] = ts_parameter(builder, TS_I32, false);
            for (size_t field = 0; field < fields; field++)
                parts[TS_PART_AXES + field] =
                    ts_parameter(builder, field < fields / 2 ? TS_I32 : TS_I64, false);
            value = ts_make_window(importer, parts, type.tile->rank);
        }
        for (size_t part = 0; part < value.count; part++)
            TS_PUSH(importer->arena, all, value.regs[part]);
        for (size_t field = 0; field < fields; field++, i++)
            TS_PUSH(importer->arena, all, parts[TS_PART_AXES + field]);
    }
    return (TsValue){all.count, all.items};
}

void ts_import_triton(TsBuilder *builder, const TsMlirModule *module, TsLibraryPaths libraries) {
    TsArena *arena = builder->arena;
    TsImporter importer = {.builder = builder,
                           .arena = arena,
                           .module = *module,
                           .libraries = libraries,
                           .values = TS_NEW(arena, TsValue, module->value_count),
                           .producers = TS_NEW(arena, const TsMlirOp *, module->value_count),
                           .hints = TS_NEW(arena, TsValueHints *, module->value_count),
                           .op = module->root};
    index_rules(&importer);
    const TsMlirOp *function = find_kernel(&importer, module->root);
    ts_enter_op(&importer, function);
    builder->kernel->name = ts_string_attribute(&importer, function, "sym_name");
    builder->kernel->location = builder->location;
    const TsMlirRegion *body = ts_region(&importer, function, 0);
    TsValue arguments = declare_parameters(&importer, &body->blocks.items[0]);
    ts_import_specialisations(&importer, function, arguments);
    ts_begin_gluon(&importer);
    ts_inline_region(&importer, body, arguments);
    ts_end_gluon(&importer);
}
