// Reads operands, types and parameters, and keeps what each value of a jaxpr stands for.
#include "import/jaxpr_rules.h"

#include <errno.h>
#include <stdlib.h>

void ts_jaxpr_malformed(TsJaxpr *jaxpr, const char *what) {
    ts_raise(jaxpr->arena->trap, "malformed IR: `%s` %s", jaxpr->op->name, what);
}

void ts_jaxpr_unsupported(TsJaxpr *jaxpr, const char *how) {
    ts_raise(jaxpr->arena->trap, "`%s` %s is not supported", jaxpr->op->name, how);
}

const TsDtype *ts_dtype_of(TsJaxpr *jaxpr, const TsMlirType *type) {
    if (!type->element)
        ts_raise(jaxpr->arena->trap, "the type `%s` is not supported", type->name);
    return ts_dtype_named(jaxpr, type->element->name);
}

const TsType *ts_tile_of(TsJaxpr *jaxpr, const TsMlirType *type) {
    int32_t dims[TS_MAX_RANK + 1];
    int rank = 0;
    for (; rank <= TS_MAX_RANK && (size_t)rank < type->dims.count; rank++) {
        int64_t size = type->dims.items[rank];
        if (!size)
            ts_jaxpr_unsupported(jaxpr, "with an empty array");
        dims[rank] = size > TS_MAX_LANES ? TS_MAX_LANES + 1 : (int32_t)size;
    }
    return ts_type(jaxpr->builder, ts_dtype_of(jaxpr, type)->scalar, rank, dims);
}

TsAtoms ts_new_atoms(TsJaxpr *jaxpr, size_t count) {
    return (TsAtoms){count, TS_NEW(jaxpr->arena, TsAtom, count)};
}

static const TsMlirValue *operand_at(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    if (operand >= op->operands.count)
        ts_jaxpr_malformed(jaxpr, "has too few operands");
    return op->operands.items[operand].value;
}

static const TsMlirValue *result_at(TsJaxpr *jaxpr, const TsMlirOp *op, size_t result) {
    if (result >= op->results.count)
        ts_jaxpr_malformed(jaxpr, "has too few results");
    return &op->results.items[result];
}

TsAtom ts_atom(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsAtom atom = jaxpr->atoms[operand_at(jaxpr, op, operand)->id];
    if (!atom.reg && !atom.ref)
        ts_jaxpr_malformed(jaxpr, "uses a value before it is made");
    return atom;
}

TsAtoms ts_atoms(TsJaxpr *jaxpr, const TsMlirOp *op, size_t first, size_t end) {
    if (first > end || end > op->operands.count)
        ts_jaxpr_malformed(jaxpr, "has too few operands");
    TsAtoms atoms = ts_new_atoms(jaxpr, end - first);
    for (size_t i = 0; i < atoms.count; i++)
        atoms.items[i] = ts_atom(jaxpr, op, first + i);
    return atoms;
}

TsReg ts_array(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    TsAtom atom = ts_atom(jaxpr, op, operand);
    if (atom.ref)
        ts_jaxpr_malformed(jaxpr, "has a ref where it needs an array");
    return atom.reg;
}

const TsDtype *ts_operand_dtype(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand) {
    return ts_dtype_of(jaxpr, operand_at(jaxpr, op, operand)->type);
}

const TsDtype *ts_result_dtype(TsJaxpr *jaxpr, const TsMlirOp *op, size_t result) {
    return ts_dtype_of(jaxpr, result_at(jaxpr, op, result)->type);
}

const TsType *ts_result_tile(TsJaxpr *jaxpr, const TsMlirOp *op, size_t result) {
    return ts_tile_of(jaxpr, result_at(jaxpr, op, result)->type);
}

static bool has_type(TsJaxpr *jaxpr, TsAtom atom, const TsMlirType *type) {
    if (strcmp(type->name, "!array") != 0)
        return atom.ref;
    return !atom.ref && ts_typeof(jaxpr->builder, atom.reg) == ts_tile_of(jaxpr, type);
}

void ts_jaxpr_bind(TsJaxpr *jaxpr, const TsMlirValue *values, size_t count, TsAtoms atoms) {
    if (count != atoms.count)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of values");
    for (size_t i = 0; i < count; i++) {
        if (!has_type(jaxpr, atoms.items[i], values[i].type))
            ts_jaxpr_malformed(jaxpr, "has values of the wrong types");
        jaxpr->atoms[values[i].id] = atoms.items[i];
    }
}

void ts_jaxpr_give_all(TsJaxpr *jaxpr, const TsMlirOp *op, TsAtoms results) {
    ts_jaxpr_bind(jaxpr, op->results.items, op->results.count, results);
}

void ts_jaxpr_give(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg reg) {
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){1, &(TsAtom){.reg = reg}});
}

const TsMlirAttribute *ts_optional(const TsMlirAttributes *dictionary, const char *name) {
    // The items of a list have no names.
    if (!dictionary->count || !dictionary->items[0].name)
        return NULL;
    const TsMlirAttribute *entry = ts_mlir_entry(dictionary, name);
    return entry && entry->kind != TS_MLIR_UNIT ? entry : NULL;
}

const TsMlirAttribute *ts_required(TsJaxpr *jaxpr, const TsMlirAttributes *dictionary,
                                   const char *name) {
    const TsMlirAttribute *attribute = ts_optional(dictionary, name);
    if (!attribute)
        ts_raise(jaxpr->arena->trap, "malformed IR: `%s` lacks `%s`", jaxpr->op->name, name);
    return attribute;
}

const TsMlirAttribute *ts_item(TsJaxpr *jaxpr, const TsMlirAttribute *list, size_t index) {
    if (!list || list->kind != TS_MLIR_LIST || index >= list->items.count)
        ts_jaxpr_malformed(jaxpr, "lacks an item of a list");
    return &list->items.items[index];
}

int64_t ts_as_integer(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    if (!attribute || attribute->kind != TS_MLIR_NUMBER)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is not an integer");
    char *end;
    errno = 0;
    // This negates modulo 2^64, so it reads both signed and unsigned values.
    uint64_t value = strtoull(attribute->text, &end, 10);
    if (*end || errno)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is not an integer of 64 bits");
    return (int64_t)value;
}

const char *ts_as_string(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    if (!attribute || attribute->kind != TS_MLIR_STRING)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is not a string");
    return ts_arena_string(jaxpr->arena, attribute->text, strlen(attribute->text));
}

static int32_t as_small_integer(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    int64_t value = ts_as_integer(jaxpr, attribute);
    if (value < -INT32_MAX || value > INT32_MAX)
        ts_jaxpr_malformed(jaxpr, "has a parameter that is out of range");
    return (int32_t)value;
}

static int as_axis(TsJaxpr *jaxpr, const TsMlirAttribute *attribute, int rank) {
    int32_t axis = as_small_integer(jaxpr, attribute);
    if (axis < 0 || axis >= rank)
        ts_jaxpr_malformed(jaxpr, "names an axis that its array lacks");
    return axis;
}

const TsMlirAttribute *ts_param(TsJaxpr *jaxpr, const char *name) {
    return ts_required(jaxpr, &jaxpr->op->attributes, name);
}

int32_t ts_integer_param(TsJaxpr *jaxpr, const char *name) {
    return as_small_integer(jaxpr, ts_param(jaxpr, name));
}

bool ts_flag_param(TsJaxpr *jaxpr, const char *name) {
    return ts_optional(&jaxpr->op->attributes, name) && ts_integer_param(jaxpr, name);
}

int ts_axis_param(TsJaxpr *jaxpr, const char *name, int rank) {
    return as_axis(jaxpr, ts_param(jaxpr, name), rank);
}

int32_t ts_integer_item(TsJaxpr *jaxpr, const TsMlirAttribute *list, size_t index) {
    return as_small_integer(jaxpr, ts_item(jaxpr, list, index));
}

TsAxes ts_as_axes(TsJaxpr *jaxpr, const TsMlirAttribute *list, int rank) {
    TsAxes axes = {0};
    for (size_t i = 0; i < list->items.count; i++) {
        int axis = as_axis(jaxpr, ts_item(jaxpr, list, i), rank);
        if (axes.set >> axis & 1)
            ts_jaxpr_malformed(jaxpr, "names an axis twice");
        axes.items[axes.count++] = axis;
        axes.set |= 1U << axis;
    }
    return axes;
}
