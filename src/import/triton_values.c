// Reads operands, types and attributes, and keeps each MLIR value's registers.
#include "import/importer.h"

#include <stdlib.h>

void ts_malformed(TsImporter *importer, const char *what) {
    ts_raise(importer->arena->trap, "malformed IR: `%s` %s", importer->op->name, what);
}

static bool is_named(const TsMlirType *type, const char *name) {
    return strcmp(type->name, name) == 0;
}

TsScalar ts_scalar_named(TsImporter *importer, const TsMlirType *type) {
    if (is_named(type, "!tt.ptr"))
        return TS_I64;
    // Only a descriptor's elements have a sign: "si32" or "ui32".
    const char *name = type->name + (type->name[0] == 's' || type->name[0] == 'u');
    for (int scalar = 0; scalar < TS_SCALAR_COUNT; scalar++)
        if (strcmp(name, ts_scalars[scalar].name) == 0)
            return (TsScalar)scalar;
    ts_raise(importer->arena->trap, "the type `%s` is not supported", type->name);
}

static const TsMlirType *element_of(TsImporter *importer, const TsMlirType *type) {
    if (!type->element)
        ts_malformed(importer, "has a type with no element");
    return type->element;
}

static const TsType *tile_type(TsImporter *importer, const TsMlirType *shape,
                               const TsMlirType *element) {
    int32_t dims[TS_MAX_RANK + 1];
    int rank = 0;
    for (; rank <= TS_MAX_RANK && (size_t)rank < shape->dims.count; rank++)
        dims[rank] = (int32_t)shape->dims.items[rank];
    return ts_type(importer->builder, ts_scalar_named(importer, element), rank, dims);
}

TsValueType ts_value_type(TsImporter *importer, const TsMlirType *type) {
    // Gluon's handles: a view, a token, and the response of cluster launch control.
    if (is_named(type, "!ttg.memdesc") || is_named(type, "!ttg.async.token"))
        return (TsValueType){TS_HOLDS_NUMBERS, ts_scalar_type(importer->builder, TS_I32), NULL};
    if (is_named(type, "i128"))
        return (TsValueType){TS_HOLDS_NUMBERS, ts_scalar_type(importer->builder, TS_I64), NULL};
    bool has_pixels = is_named(type, "!ttng.tensordesc_im2col");
    bool is_descriptor = has_pixels || is_named(type, "!tt.tensordesc");
    bool wraps_tensor = (is_descriptor || is_named(type, "!tt.ptr")) &&
                        is_named(element_of(importer, type), "tensor");
    if (is_descriptor || wraps_tensor) {
        const TsMlirType *block = wraps_tensor ? type->element : type;
        const TsMlirType *element = element_of(importer, block);
        return (TsValueType){has_pixels ? TS_HOLDS_PIXELS : TS_HOLDS_WINDOW,
                             tile_type(importer, block, element), element};
    }
    const TsMlirType *lane = is_named(type, "tensor") ? element_of(importer, type) : type;
    const TsType *tile = tile_type(importer, type, lane);
    if (is_named(lane, "!tt.ptr"))
        return (TsValueType){TS_HOLDS_POINTERS, tile, element_of(importer, lane)};
    return (TsValueType){TS_HOLDS_NUMBERS, tile, NULL};
}

static const TsMlirValue *operand_value(TsImporter *importer, const TsMlirOp *op, size_t index) {
    if (index >= op->operands.count)
        ts_malformed(importer, "has too few operands");
    return op->operands.items[index].value;
}

TsValueType ts_operand_type(TsImporter *importer, const TsMlirOp *op, size_t index) {
    return ts_value_type(importer, operand_value(importer, op, index)->type);
}

TsValueType ts_result_type(TsImporter *importer, const TsMlirOp *op, size_t index) {
    if (index >= op->results.count)
        ts_malformed(importer, "has too few results");
    return ts_value_type(importer, op->results.items[index].type);
}

static size_t part_count(TsValueType type) {
    if (type.holds == TS_HOLDS_PIXELS)
        return TS_PIXEL_PARTS;
    if (type.holds == TS_HOLDS_WINDOW)
        return TS_PART_AXES + 3 * (size_t)type.tile->rank;
    return type.holds == TS_HOLDS_POINTERS ? 2 : 1;
}

static const TsType *part_type(TsImporter *importer, TsValueType type, size_t part) {
    if (type.holds == TS_HOLDS_NUMBERS)
        return type.tile;
    TsScalar scalar = part == TS_PART_ORIGIN || part == TS_PART_FLAGS ? TS_I32 : TS_I64;
    return type.holds != TS_HOLDS_POINTERS ? ts_scalar_type(importer->builder, scalar)
                                           : ts_type_like(importer->builder, scalar, type.tile);
}

TsValue ts_new_value(TsImporter *importer, size_t count) {
    return (TsValue){count, TS_NEW(importer->arena, TsReg, count)};
}

TsValue ts_one_register(TsImporter *importer, TsReg reg) {
    TsValue value = ts_new_value(importer, 1);
    value.regs[0] = reg;
    return value;
}

TsValue ts_zero_value(TsImporter *importer, const TsMlirType *type) {
    TsValueType parts = ts_value_type(importer, type);
    TsValue value = ts_new_value(importer, part_count(parts));
    for (size_t i = 0; i < value.count; i++)
        value.regs[i] = ts_constant(importer->builder, part_type(importer, parts, i), 0);
    return value;
}

TsValue ts_operand(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsValue value = importer->values[operand_value(importer, op, index)->id];
    if (!value.count)
        ts_malformed(importer, "uses a value before it is defined");
    return value;
}

TsReg ts_number(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsValue value = ts_operand(importer, op, index);
    if (value.count != 1)
        ts_malformed(importer, "has a pointer where it needs a number");
    return value.regs[0];
}

TsReg ts_optional_number(TsImporter *importer, const TsMlirOp *op, size_t index) {
    return index < op->operands.count ? ts_number(importer, op, index) : 0;
}

TsPointer ts_pointer(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsValueType type = ts_operand_type(importer, op, index);
    if (type.holds != TS_HOLDS_POINTERS)
        ts_malformed(importer, "needs a pointer");
    TsValue value = ts_operand(importer, op, index);
    return (TsPointer){value.regs[TS_PART_ORIGIN], value.regs[TS_PART_OFFSET], type.element};
}

TsValue ts_operands(TsImporter *importer, const TsMlirOp *op, size_t first, size_t end) {
    TS_LIST(TsReg) all = {0};
    for (size_t i = first; i < end; i++) {
        TsValue value = ts_operand(importer, op, i);
        for (size_t part = 0; part < value.count; part++)
            TS_PUSH(importer->arena, all, value.regs[part]);
    }
    return (TsValue){all.count, all.items};
}

void ts_bind(TsImporter *importer, const TsMlirValue *values, size_t count, TsValue registers) {
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        TsValueType type = ts_value_type(importer, values[i].type);
        TsValue value = ts_new_value(importer, part_count(type));
        for (size_t part = 0; part < value.count; part++, used++) {
            if (used == registers.count || ts_typeof(importer->builder, registers.regs[used]) !=
                                               part_type(importer, type, part))
                ts_malformed(importer, "has values of the wrong types");
            value.regs[part] = registers.regs[used];
        }
        importer->values[values[i].id] = value;
    }
    if (used != registers.count)
        ts_malformed(importer, "has the wrong number of values");
}

void ts_give_all(TsImporter *importer, const TsMlirOp *op, TsValue registers) {
    ts_bind(importer, op->results.items, op->results.count, registers);
    for (size_t i = 0; i < op->results.count; i++)
        importer->producers[op->results.items[i].id] = op;
}

void ts_give(TsImporter *importer, const TsMlirOp *op, TsReg reg) {
    ts_give_all(importer, op, (TsValue){1, &reg});
}

static TsReg start_address(TsBuilder *builder, TsReg origin) {
    return ts_emit(builder, ts_typeof(builder, origin)->as_i64,
                   (TsInstruction){.op = TS_OP_ADDRESS_OF, TS_OPERANDS(origin)});
}

TsReg ts_address_of(TsImporter *importer, TsValue pointer) {
    if (pointer.count != 2)
        ts_malformed(importer, "needs a pointer");
    return ts_binary(importer->builder, TS_OP_ADD,
                     start_address(importer->builder, pointer.regs[TS_PART_ORIGIN]),
                     pointer.regs[TS_PART_OFFSET]);
}

TsValue ts_pointer_at(TsImporter *importer, TsReg address) {
    TsBuilder *builder = importer->builder;
    TsValue pointer = ts_new_value(importer, 2);
    TsReg origin = ts_emit(builder, ts_type_like(builder, TS_I32, ts_typeof(builder, address)),
                           (TsInstruction){.op = TS_OP_ORIGIN_OF, TS_OPERANDS(address)});
    pointer.regs[TS_PART_ORIGIN] = origin;
    pointer.regs[TS_PART_OFFSET] =
        ts_binary(builder, TS_OP_SUB, address, start_address(builder, origin));
    return pointer;
}

TsReg ts_as_number(TsImporter *importer, TsValue value) {
    return value.count == 1 ? value.regs[0] : ts_address_of(importer, value);
}

int64_t ts_parse_integer(TsImporter *importer, const TsMlirAttribute *attribute) {
    if (!attribute || attribute->kind != TS_MLIR_NUMBER)
        ts_malformed(importer, "lacks a numeric attribute");
    char *end;
    // This negates modulo 2^64, so it reads both signed and unsigned values.
    uint64_t value = strtoull(attribute->text, &end, strchr(attribute->text, 'x') ? 16 : 10);
    if (*end)
        ts_malformed(importer, "has an attribute that is not an integer");
    return (int64_t)value;
}

int64_t ts_integer_attribute(TsImporter *importer, const TsMlirOp *op, const char *name) {
    return ts_parse_integer(importer, ts_mlir_attribute(op, name));
}

int64_t ts_integer_attribute_or(TsImporter *importer, const TsMlirOp *op, const char *name,
                                int64_t absent) {
    const TsMlirAttribute *attribute = ts_mlir_attribute(op, name);
    if (!attribute)
        return absent;
    return attribute->kind == TS_MLIR_UNIT ? 1 : ts_parse_integer(importer, attribute);
}

int64_t ts_item_attribute(TsImporter *importer, const TsMlirOp *op, const char *name,
                          size_t index) {
    const TsMlirAttribute *list = ts_mlir_attribute(op, name);
    return ts_parse_integer(importer,
                            list && index < list->items.count ? &list->items.items[index] : NULL);
}

const char *ts_string_attribute(TsImporter *importer, const TsMlirOp *op, const char *name) {
    const TsMlirAttribute *attribute = ts_mlir_attribute(op, name);
    if (!attribute || attribute->kind != TS_MLIR_STRING)
        ts_malformed(importer, "lacks a string attribute");
    // The MLIR tree does not live as long as the kernel.
    return ts_arena_string(importer->arena, attribute->text, strlen(attribute->text));
}

const TsMlirRegion *ts_region(TsImporter *importer, const TsMlirOp *op, size_t index) {
    if (index >= op->regions.count || !op->regions.items[index].blocks.count)
        ts_malformed(importer, "lacks a body");
    return &op->regions.items[index];
}
