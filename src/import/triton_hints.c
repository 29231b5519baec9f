// What a kernel promises the compiler: its hints, and the specialisation of its parameters.
//
// Triton keeps a hint as an attribute of the operation that made the value, and drops one that is
// given for an argument. Our capture adds a marker where the hint is written: a cast of the value
// with an attribute of our own.
#include "import/importer.h"

enum { HINT_KINDS = TS_MULTIPLE_OF + 1 };

static const struct {
    const char *attribute, *marker;
} names[HINT_KINDS] = {
    [TS_MAX_CONSTANCY] = {"tt.constancy", "tilesan.max_constancy"},
    [TS_MAX_CONTIGUOUS] = {"tt.contiguity", "tilesan.max_contiguous"},
    [TS_MULTIPLE_OF] = {"tt.divisibility", "tilesan.multiple_of"},
};

typedef struct {
    TsPromise *promise; // may be NULL
    TsLocation *location;
    bool is_marked_in_block;
} Hint;

struct TsValueHints {
    const TsMlirBlock *block; // where the value is made
    Hint by_kind[HINT_KINDS];
};

static bool is(const TsMlirOp *op, const char *name) {
    return op && strcmp(op->name, name) == 0;
}

static bool can_be_hinted(TsValueType type) {
    return type.holds < TS_HOLDS_WINDOW && !ts_is_float(type.tile->scalar);
}

// A number that promises nothing becomes 1.
static int32_t promised_number(TsImporter *importer, const TsMlirAttribute *attribute) {
    int64_t number = ts_parse_integer(importer, attribute);
    return number >= 1 && number <= INT32_MAX ? (int32_t)number : 1;
}

static const int32_t *numbers_of(TsImporter *importer, const TsMlirAttribute *attribute, int rank) {
    // `dense<16>` stands for all axes; `dense<[1, 16]>` is a list in a list.
    if (attribute->items.count == 1 && attribute->items.items[0].kind == TS_MLIR_LIST)
        attribute = &attribute->items.items[0];
    size_t count = rank ? (size_t)rank : 1, given = attribute->items.count;
    if (attribute->kind == TS_MLIR_LIST && given != 1 && given != count)
        ts_malformed(importer, "has a hint of the wrong length");
    int32_t *numbers = TS_NEW(importer->arena, int32_t, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] =
            promised_number(importer, given ? &attribute->items.items[i % given] : attribute);
    return numbers;
}

// The lanes that a load masks off hold no data of which to promise anything.
static TsReg judged_lanes(TsImporter *importer, const TsMlirValue *value, const TsType *shape) {
    const TsMlirOp *maker = importer->producers[value->id];
    if (is(maker, "tt.load") && maker->operands.count > 1)
        return ts_number(importer, maker, 1);
    return ts_constant(importer->builder, ts_type_like(importer->builder, TS_I1, shape), 1);
}

static TsPromise *emit_hint(TsImporter *importer, const TsMlirValue *value, TsPromiseKind kind,
                            const TsMlirAttribute *numbers) {
    TsBuilder *builder = importer->builder;
    TsValueType type = ts_value_type(importer, value->type);
    TsValue parts = importer->values[value->id];
    bool is_pointer = type.holds == TS_HOLDS_POINTERS;
    TsPromise *promise = TS_NEW(importer->arena, TsPromise, 1);
    *promise =
        (TsPromise){.kind = kind,
                    .element_bytes = is_pointer ? ts_element_bytes(importer, type.element) : 0,
                    .numbers = numbers_of(importer, numbers, type.tile->rank)};
    TsReg origin =
        is_pointer ? parts.regs[TS_PART_ORIGIN]
                   : ts_constant(builder, ts_type_like(builder, TS_I32, type.tile), TS_NO_ORIGIN);
    TsReg lanes = judged_lanes(importer, value, type.tile);
    ts_emit(builder, NULL,
            (TsInstruction){.op = TS_OP_PROMISE,
                            .promise = promise,
                            TS_OPERANDS(origin, parts.regs[parts.count - 1], lanes)});
    return promise;
}

// The compiler loses a hint along with an operation that it inlines or folds.
static bool keeps_hints(TsImporter *importer, const TsMlirOp *op, TsReg first_new) {
    TsValue value = importer->values[op->results.items[0].id];
    TsReg reg = value.regs[value.count - 1];
    int64_t constant;
    return !op->regions.count && !is(op, "tt.call") && reg >= first_new &&
           !ts_is_constant(importer->builder, reg, &constant);
}

// Other pointers share that part, and the hints are not about them.
static void separate(TsImporter *importer, TsValue pointer, size_t part) {
    TsReg *reg = &pointer.regs[part];
    *reg = ts_emit(importer->builder, ts_typeof(importer->builder, *reg),
                   (TsInstruction){.op = TS_OP_RESHAPE, TS_OPERANDS(*reg)});
}

static bool casts_pointer(TsImporter *importer, const TsMlirOp *op, TsValueType to) {
    if (!is(op, "tt.bitcast") || to.holds != TS_HOLDS_POINTERS)
        return false;
    const TsMlirType *from = ts_operand_type(importer, op, 0).element;
    return from && strcmp(from->name, to.element->name) != 0;
}

static void import_attributes(TsImporter *importer, const TsMlirOp *op, const TsMlirBlock *block,
                              TsReg first_new) {
    TsBuilder *builder = importer->builder;
    const TsMlirValue *value = &op->results.items[0];
    TsValueType type = ts_value_type(importer, value->type);
    const TsLocation *made_at = builder->location;
    if (!can_be_hinted(type))
        return;
    if (casts_pointer(importer, op, type))
        separate(importer, importer->values[value->id], TS_PART_OFFSET);
    bool is_believed = keeps_hints(importer, op, first_new);
    if (is_believed && type.holds == TS_HOLDS_POINTERS)
        separate(importer, importer->values[value->id], TS_PART_ORIGIN);
    TsValueHints *hints = importer->hints[value->id] = TS_NEW(importer->arena, TsValueHints, 1);
    hints->block = block;
    for (int kind = 0; kind < HINT_KINDS; kind++) {
        const TsMlirAttribute *numbers = ts_mlir_attribute(op, names[kind].attribute);
        if (!numbers)
            continue;
        Hint *hint = &hints->by_kind[kind];
        if (made_at) {
            builder->location = hint->location = TS_NEW(importer->arena, TsLocation, 1);
            *hint->location = *made_at;
        }
        hint->promise = emit_hint(importer, value, (TsPromiseKind)kind, numbers);
        hint->promise->is_believed = is_believed;
        hint->promise->premise = ts_hint_premise(importer->hint_count++);
        hint->promise->has_known_runs =
            is(op, "tt.load") || hints->by_kind[TS_MAX_CONTIGUOUS].promise;
    }
    builder->location = made_at;
}

// A hint under a condition need only hold there, though the compiler believes it everywhere.
static void import_marker(TsImporter *importer, const TsMlirOp *marker, const TsMlirBlock *block,
                          TsPromiseKind kind) {
    const TsMlirValue *value = marker->operands.items[0].value;
    TsValueHints *hints = importer->hints[value->id];
    Hint *hint = hints && hints->by_kind[kind].promise ? &hints->by_kind[kind] : NULL;
    if (hint) {
        if (hint->location && !hint->is_marked_in_block)
            *hint->location = *importer->builder->location;
        hint->is_marked_in_block |= block == hints->block;
        hint->promise->is_quiet = !hint->is_marked_in_block;
    }
    if (hint ? hint->promise->is_quiet : can_be_hinted(ts_operand_type(importer, marker, 0)))
        emit_hint(importer, value, kind, ts_mlir_attribute(marker, names[kind].marker));
}

void ts_import_hints(TsImporter *importer, const TsMlirOp *op, const TsMlirBlock *block,
                     TsReg first_new) {
    bool has_hints = false;
    for (int kind = 0; kind < HINT_KINDS; kind++) {
        has_hints |= ts_mlir_attribute(op, names[kind].attribute) != NULL;
        if (ts_mlir_attribute(op, names[kind].marker) && is(op, "tt.bitcast"))
            import_marker(importer, op, block, (TsPromiseKind)kind);
    }
    // With several results, only a marker tells which is meant.
    if (has_hints && op->results.count == 1 && importer->producers[op->results.items[0].id] == op)
        import_attributes(importer, op, block, first_new);
}

static void emit_specialisations(TsImporter *importer, TsReg *regs, TsSpecialisation *parameters,
                                 size_t count) {
    TsPromise *promise = TS_NEW(importer->arena, TsPromise, 1);
    *promise = (TsPromise){.kind = TS_SPECIALISED, .parameters = parameters, .is_believed = true};
    ts_emit(importer->builder, NULL,
            (TsInstruction){.op = TS_OP_PROMISE,
                            .promise = promise,
                            .operands = regs,
                            .operand_count = (uint8_t)count});
}

void ts_import_specialisations(TsImporter *importer, const TsMlirOp *function, TsValue arguments) {
    const TsMlirBlock *entry = &ts_region(importer, function, 0)->blocks.items[0];
    const TsMlirAttribute *all = ts_mlir_attribute(function, "arg_attrs");
    ts_bind(importer, entry->arguments.items, entry->arguments.count, arguments);
    TS_LIST(TsReg) regs = {0};
    TS_LIST(TsSpecialisation) parameters = {0};
    for (size_t i = 0; all && i < all->items.count && i < entry->arguments.count; i++) {
        const TsMlirAttribute *own = &all->items.items[i];
        const TsMlirAttribute *multiple =
            own->kind == TS_MLIR_DICTIONARY
                ? ts_mlir_entry(&own->items, names[TS_MULTIPLE_OF].attribute)
                : NULL;
        TsValueType type = ts_value_type(importer, entry->arguments.items[i].type);
        if (!multiple || !can_be_hinted(type) || type.tile->scalar == TS_I1)
            continue;
        int32_t number = promised_number(importer, multiple);
        TS_PUSH(importer->arena, regs, importer->values[entry->arguments.items[i].id].regs[0]);
        TS_PUSH(importer->arena, parameters,
                ((TsSpecialisation){number & -number, type.holds == TS_HOLDS_POINTERS}));
    }
    for (size_t done = 0; done < regs.count; done += TS_MAX_OPERANDS)
        emit_specialisations(importer, regs.items + done, parameters.items + done,
                             regs.count - done < TS_MAX_OPERANDS ? regs.count - done
                                                                 : TS_MAX_OPERANDS);
}
