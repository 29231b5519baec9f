// The primitives that read, write and make refs.
#include "import/pallas.h"

static const TsType *value_type(TsJaxpr *jaxpr, const TsRef *ref) {
    int32_t dims[TS_MAX_REF_RANK];
    if (!ref->dtype)
        ts_jaxpr_malformed(jaxpr, "a semaphore is used as an array");
    for (int axis = 0; axis < ref->shape.rank; axis++) {
        if (ref->shape.dims[axis] == TS_DYNAMIC_SIZE)
            ts_raise(jaxpr->arena->trap, "a value of a dynamic size is not supported");
        dims[axis] = (int32_t)ref->shape.dims[axis];
    }
    return ts_type(jaxpr->builder, ref->dtype->scalar, ref->shape.rank, dims);
}

static TsReg mask_for(TsJaxpr *jaxpr, const TsType *type, TsReg mask) {
    return mask ? ts_broadcast(jaxpr->builder, mask, type)
                : ts_constant(jaxpr->builder, type->as_i1, 1);
}

// The lanes that a mask leaves out are undefined, until a select drops them.
static TsReg read(TsJaxpr *jaxpr, const TsRef *ref, TsReg mask, bool is_incidental) {
    const TsType *type = value_type(jaxpr, ref);
    return ts_emit_on_refs(
        jaxpr, type, (TsInstruction){.op = TS_OP_READ, TS_OPERANDS(mask_for(jaxpr, type, mask))},
        (TsRefOperands){ref->path, .blank = ts_blank_of(ref->dtype), .is_incidental = is_incidental,
                        .lacks_other = true});
}

static void write(TsJaxpr *jaxpr, const TsRef *ref, TsReg mask, TsReg value) {
    const TsType *type = value_type(jaxpr, ref);
    if (ts_typeof(jaxpr->builder, value)->scalar != type->scalar)
        ts_jaxpr_malformed(jaxpr, "a value is not of its ref's type");
    mask = mask_for(jaxpr, type, mask);
    value = ts_broadcast(jaxpr->builder, value, type);
    ts_note_uses(jaxpr, &ref->path, TS_WRITTEN);
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = TS_OP_WRITE, TS_OPERANDS(mask, value)},
                    (TsRefOperands){.ref = ref->path});
}

TsReg ts_read_ref(TsJaxpr *jaxpr, const TsRef *ref) {
    return read(jaxpr, ref, 0, false);
}

TsReg ts_read_array(TsJaxpr *jaxpr, TsAreaPlan *array, const char *name) {
    array->name = name;
    TsRef ref = {{.area = array, .name = name}, array->shape, ts_dtype_named(jaxpr, array->dtype)};
    return ts_read_ref(jaxpr, &ref);
}

void ts_write_ref(TsJaxpr *jaxpr, const TsRef *ref, TsReg value) {
    write(jaxpr, ref, 0, value);
}

static const TsMlirAttribute *arguments_of(TsJaxpr *jaxpr, const TsMlirOp *op) {
    return ts_required(jaxpr, &op->attributes, "args");
}

enum { GET, SWAP, ADD_UPDATE };

static void translate_access(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    TsRef ref = ts_transformed(jaxpr, ts_operand_ref(jaxpr, 0), arguments_of(jaxpr, op));
    TsReg old = read(jaxpr, &ref, 0, variant == SWAP);
    if (variant == SWAP)
        write(jaxpr, &ref, 0, ts_array(jaxpr, op, 1));
    if (variant != ADD_UPDATE) {
        ts_jaxpr_give(jaxpr, op, old);
        return;
    }
    TsOpcode add = ts_is_float(ref.dtype->scalar) ? TS_OP_FADD : TS_OP_ADD;
    write(jaxpr, &ref, 0, ts_binary(jaxpr->builder, add, old, ts_array(jaxpr, op, 1)));
}

static TsReg optional_array(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    return attribute->kind == TS_MLIR_UNIT ? 0 : ts_array_from(jaxpr, attribute);
}

// `other` stands in the lanes that are masked off; of a swap, it is the value that is written.
static void translate_masked(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    const TsMlirAttribute *arguments = arguments_of(jaxpr, op);
    TsRef ref = ts_transformed(jaxpr, ts_ref_from(jaxpr, ts_item(jaxpr, arguments, 0)),
                               ts_item(jaxpr, arguments, 1));
    TsReg mask = optional_array(jaxpr, ts_item(jaxpr, arguments, variant == SWAP ? 3 : 2));
    TsReg other = variant == SWAP ? ts_array_from(jaxpr, ts_item(jaxpr, arguments, 2))
                                  : optional_array(jaxpr, ts_item(jaxpr, arguments, 3));
    TsReg old = read(jaxpr, &ref, mask, variant == SWAP);
    if (variant == SWAP)
        write(jaxpr, &ref, mask, other);
    const TsType *type = ts_typeof(jaxpr->builder, old);
    if (mask && other)
        old = ts_select(jaxpr->builder, mask_for(jaxpr, type, mask), old,
                        ts_broadcast(jaxpr->builder, other, type));
    ts_jaxpr_give(jaxpr, op, old);
}

static const TsRef *allocate(TsJaxpr *jaxpr, const TsMlirType *type, const char *name) {
    TsAreaPlan *area = ts_new_area(jaxpr, type, TS_SCRATCH, name);
    ts_occupy(jaxpr, area, 1);
    return ts_ref_to(jaxpr, area, type, name);
}

static void release(TsJaxpr *jaxpr, const TsRef *ref) {
    ts_occupy(jaxpr, ref->path.area, -1);
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = TS_OP_FORGET},
                    (TsRefOperands){.ref = ref->path});
}

// Memory is forgotten on the way out, as another core may write there before this one comes in.
static void translate_scope(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirBlock *body = ts_jaxpr_body(jaxpr, op, 0);
    const TsMlirAttribute *names = ts_required(jaxpr, &op->attributes, "names");
    TsAtoms arguments = ts_new_atoms(jaxpr, body->arguments.count);
    for (size_t i = 0; i < arguments.count; i++) {
        if (i < op->operands.count)
            arguments.items[i] = ts_atom(jaxpr, op, i);
        else
            arguments.items[i].ref = allocate(jaxpr, body->arguments.items[i].type,
                                              ts_as_string(jaxpr, ts_item(jaxpr, names, i)));
    }
    ts_jaxpr_give_all(jaxpr, op, ts_jaxpr_inline(jaxpr, op, 0, arguments));
    for (size_t i = op->operands.count; i < arguments.count; i++)
        release(jaxpr, arguments.items[i].ref);
}

// How long it lives is not known, so it counts towards the capacity only as it is made.
static void translate_empty_ref(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    if (op->results.count != 1)
        ts_jaxpr_malformed(jaxpr, "it should have one result");
    TsAtom made = {.ref = allocate(jaxpr, op->results.items[0].type, "empty_ref")};
    release(jaxpr, made.ref);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){1, &made});
}

// What may be in any memory is in HBM.
static void translate_has_memory_space(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const char *space = ts_as_string(jaxpr, ts_required(jaxpr, &op->attributes, "memory_space"));
    ts_jaxpr_give(jaxpr, op,
                  ts_constant(jaxpr->builder, ts_scalar_type(jaxpr->builder, TS_I1),
                              strcmp(space, "hbm") == 0));
}

// JAX's pipelines promise this of sizes that they have rounded themselves.
static void translate_multiple_of(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *multiples = ts_required(jaxpr, &op->attributes, "values");
    TsReg value = ts_array(jaxpr, op, 0);
    bool is_scalar = !ts_typeof(jaxpr->builder, value)->rank;
    for (size_t i = 0; is_scalar && i < multiples->items.count; i++) {
        int64_t multiple = ts_as_integer(jaxpr, ts_item(jaxpr, multiples, i));
        if (multiple > 1 && !ts_optional(&op->attributes, "pipelined"))
            ts_emit_on_refs(jaxpr, NULL,
                            (TsInstruction){.op = TS_OP_MULTIPLE_OF, TS_OPERANDS(value)},
                            (TsRefOperands){.amount.value = multiple});
    }
    ts_jaxpr_give(jaxpr, op, value);
}

const TsJaxprRule ts_ref_rules[] = {
    {"get", translate_access, GET},
    {"swap", translate_access, SWAP},
    {"addupdate", translate_access, ADD_UPDATE},
    {"masked_load", translate_masked, GET},
    {"masked_swap", translate_masked, SWAP},
    {"run_scoped", translate_scope, 0},
    {"empty_ref", translate_empty_ref, 0},
    {"has_memory_space", translate_has_memory_space, 0},
    {"multiple_of", translate_multiple_of, 0},
    {0},
};
