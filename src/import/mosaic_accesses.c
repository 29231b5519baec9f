// Reads, writes and atomic updates of refs.
#include "import/mosaic.h"

const TsType *ts_mosaic_type(TsJaxpr *jaxpr, const TsRef *ref) {
    int32_t dims[TS_MAX_REF_RANK];
    if (!ref->dtype)
        ts_raise(jaxpr->arena->trap, "a barrier or a semaphore is used as an array");
    for (int axis = 0; axis < ref->shape.rank; axis++) {
        if (ref->shape.dims[axis] == TS_DYNAMIC_SIZE)
            ts_raise(jaxpr->arena->trap, "a slice of a dynamic size is not supported on a GPU");
        dims[axis] = (int32_t)ref->shape.dims[axis];
    }
    return ts_type(jaxpr->builder, ref->dtype->scalar, ref->shape.rank, dims);
}

TsReg ts_mosaic_read(TsJaxpr *jaxpr, TsMosaicRef from, TsRefOperands how) {
    const TsType *type = ts_mosaic_type(jaxpr, &from.ref);
    TsReg all = ts_constant(jaxpr->builder, type->as_i1, 1);
    how.ref = from.ref.path;
    how.peer = from.peer;
    how.blank = ts_blank_of(from.ref.dtype);
    return ts_emit_on_refs(jaxpr, type, (TsInstruction){.op = TS_OP_READ, TS_OPERANDS(all)}, how);
}

void ts_mosaic_write(TsJaxpr *jaxpr, TsMosaicRef to, TsReg value, TsReg mask, TsRefOperands how) {
    const TsType *type = ts_mosaic_type(jaxpr, &to.ref);
    if (ts_typeof(jaxpr->builder, value)->scalar != type->scalar)
        ts_raise(jaxpr->arena->trap, "`%s` writes a value that is not of its ref's type",
                 jaxpr->op->name);
    value = ts_broadcast(jaxpr->builder, value, type);
    mask = mask ? mask : ts_constant(jaxpr->builder, type->as_i1, 1);
    ts_take_over_bytes(jaxpr, &to.ref.path, how);
    how.ref = to.ref.path;
    how.peer = to.peer;
    ts_note_uses(jaxpr, &how.ref, TS_WRITTEN | (to.peer.move_count ? TS_REMOTE : 0));
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = TS_OP_WRITE, TS_OPERANDS(mask, value)}, how);
}

// These count up from 0 to `limit`, or down, and start again.
static TsReg counted(TsBuilder *builder, TsReg old, TsReg limit, bool is_up) {
    if (is_up)
        return ts_select(builder, ts_binary(builder, TS_OP_ULT, old, limit),
                         ts_with_integer(builder, TS_OP_ADD, old, 1),
                         ts_integer_like(builder, old, 0));
    TsReg lower = ts_with_integer(builder, TS_OP_SUB, old, 1);
    return ts_select(builder, ts_binary(builder, TS_OP_ULT, lower, limit), lower, limit);
}

static TsOpcode opcode_named(TsJaxpr *jaxpr, const char *name, const TsDtype *dtype) {
    bool is_float = ts_is_floating(dtype), is_unsigned = dtype->is_unsigned;
    const struct {
        const char *name;
        TsOpcode op;
    } known[] = {{"add", is_float ? TS_OP_FADD : TS_OP_ADD},
                 {"min", is_float      ? TS_OP_FMINNUM
                         : is_unsigned ? TS_OP_UMIN
                                       : TS_OP_SMIN},
                 {"max", is_float      ? TS_OP_FMAXNUM
                         : is_unsigned ? TS_OP_UMAX
                                       : TS_OP_SMAX},
                 {"and", TS_OP_AND},
                 {"or", TS_OP_OR},
                 {"xor", TS_OP_XOR},
                 {"smin", TS_OP_SMIN},
                 {"smax", TS_OP_SMAX},
                 {"umin", TS_OP_UMIN},
                 {"umax", TS_OP_UMAX}};
    for (size_t i = 0; i < TS_COUNT(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].op;
    ts_raise(jaxpr->arena->trap, "the reduction `%s` is not supported", name);
}

static TsReg combined(TsJaxpr *jaxpr, const char *name, const TsDtype *dtype, TsReg old,
                      TsReg value) {
    TsBuilder *builder = jaxpr->builder;
    value = ts_widen(builder, ts_broadcast(builder, value, ts_typeof(builder, old)), dtype);
    old = ts_widen(builder, old, dtype);
    if (strcmp(name, "inc") == 0 || strcmp(name, "dec") == 0)
        return counted(builder, old, value, name[0] == 'i');
    return ts_narrow(builder, ts_binary(builder, opcode_named(jaxpr, name, dtype), old, value),
                     dtype);
}

void ts_mosaic_update(TsJaxpr *jaxpr, TsMosaicRef to, TsReg value, const char *name,
                      TsRefOperands how) {
    how.is_atomic = true;
    TsReg old = ts_mosaic_read(jaxpr, to, how);
    ts_mosaic_write(jaxpr, to, combined(jaxpr, name, to.ref.dtype, old, value), 0, how);
}

static TsReg value_param(TsJaxpr *jaxpr) {
    return ts_array_from(jaxpr, ts_param(jaxpr, "value"));
}

enum { GET, SWAP, STORE, ADD_UPDATE };

static void translate_access(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    TsMosaicRef ref = ts_ref_param(jaxpr, "ref");
    TsAtom old = {0};
    if (variant != STORE)
        old.reg = ts_mosaic_read(jaxpr, ref, (TsRefOperands){.is_incidental = variant == SWAP});
    if (variant != GET) {
        TsReg value = value_param(jaxpr);
        if (variant == ADD_UPDATE)
            value = combined(jaxpr, "add", ref.ref.dtype, old.reg, value);
        ts_mosaic_write(jaxpr, ref, value, 0, (TsRefOperands){0});
    }
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){variant == GET || variant == SWAP, &old});
}

static void translate_atomic(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_mosaic_update(jaxpr, ts_ref_param(jaxpr, "ref"), value_param(jaxpr),
                     ts_as_string(jaxpr, ts_param(jaxpr, "op")), (TsRefOperands){0});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

// `name` is "max", "min", "absmax" or "absmin".
static TsReg extremes_of_rows(TsJaxpr *jaxpr, TsReg value, const TsDtype *dtype, const char *name) {
    static const char absolute[] = "abs";
    TsBuilder *builder = jaxpr->builder;
    if (strncmp(name, absolute, strlen(absolute)) == 0) {
        value = ts_magnitude(builder, value);
        name += strlen(absolute);
    }
    TsOpcode op = ts_opcode_for(jaxpr, strcmp(name, "max") == 0 ? TS_GREATEST : TS_LEAST, dtype);
    return ts_reduce(builder, op, value, ts_typeof(builder, value)->rank - 1);
}

static void translate_tensor_load(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaicRef ref = ts_ref_param(jaxpr, "ref");
    const TsMlirAttribute *reduction = ts_optional_param(jaxpr, "reduce");
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_TENSOR_LOADS});
    TsAtom results[2] = {{.reg = ts_mosaic_read(jaxpr, ref, (TsRefOperands){.is_async = true})}};
    if (reduction)
        results[1].reg =
            extremes_of_rows(jaxpr, results[0].reg, ref.ref.dtype, ts_as_string(jaxpr, reduction));
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){reduction ? 2 : 1, results});
}

static void translate_tensor_store(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaicRef ref = ts_ref_param(jaxpr, "ref");
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_TENSOR_STORES});
    ts_mosaic_write(jaxpr, ref, value_param(jaxpr), 0, (TsRefOperands){.is_async = true});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_mosaic_access_rules[] = {
    {"get", translate_access, GET},
    {"load", translate_access, GET},
    {"swap", translate_access, SWAP},
    {"store", translate_access, STORE},
    {"addupdate", translate_access, ADD_UPDATE},
    {"mgpu_atomic_store", translate_atomic, 0},
    {"async_load", translate_tensor_load, 0},
    {"async_store_tmem", translate_tensor_store, 0},
    {0},
};
