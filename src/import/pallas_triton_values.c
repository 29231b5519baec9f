// The operations on values that are this back end's own, or that it does in its own way.
#include "device/ptx.h"
#include "import/pallas_triton.h"

static bool is_named(TsJaxpr *jaxpr, const TsMlirAttribute *attribute, const char *name) {
    return strcmp(ts_as_string(jaxpr, attribute), name) == 0;
}

// A precision is None, a preset, or one for each side.
static bool uses_tf32(TsJaxpr *jaxpr, const TsMlirAttribute *precision) {
    if (precision && precision->kind == TS_MLIR_LIST)
        return !is_named(jaxpr, ts_item(jaxpr, precision, 0), "HIGHEST") ||
               !is_named(jaxpr, ts_item(jaxpr, precision, 1), "HIGHEST");
    return !precision || is_named(jaxpr, precision, "DEFAULT") ||
           is_named(jaxpr, precision, "TF32_TF32_F32");
}

// The side as the tensor cores see it, in its own type. Several passes are as good as float32.
static TsReg multiplied_side(TsJaxpr *jaxpr, const TsMlirOp *op, size_t side) {
    static const char *const presets[][2] = {{"F16_F16_F16", "float16"},
                                             {"F16_F16_F32", "float16"},
                                             {"BF16_BF16_BF16", "bfloat16"},
                                             {"BF16_BF16_F32", "bfloat16"}};
    TsBuilder *builder = jaxpr->builder;
    const TsMlirAttribute *precision = ts_optional(&op->attributes, "precision");
    TsReg value = ts_array(jaxpr, op, side);
    if (uses_tf32(jaxpr, precision))
        return ts_as_tf32(builder, value);
    for (size_t i = 0; precision->kind != TS_MLIR_LIST && i < TS_COUNT(presets); i++) {
        if (!is_named(jaxpr, precision, presets[i][0]))
            continue;
        const TsDtype *own = ts_operand_dtype(jaxpr, op, side);
        const TsDtype *narrow = ts_dtype_named(jaxpr, presets[i][1]);
        return ts_cast(builder, ts_cast(builder, value, own, narrow), narrow, own);
    }
    return value;
}

static void translate_dot(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg left = multiplied_side(jaxpr, op, 0), right = multiplied_side(jaxpr, op, 1);
    ts_give_product(jaxpr, op, left, right);
}

static void translate_assembly(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    if (op->operands.count > TS_MAX_OPERANDS || op->results.count > TS_MAX_OPERANDS)
        ts_raise(jaxpr->arena->trap, "`%s` has more operands or results than the limit of %d",
                 op->name, TS_MAX_OPERANDS);
    TsReg operands[TS_MAX_OPERANDS];
    TsScalar given[TS_MAX_OPERANDS], made[TS_MAX_OPERANDS];
    TsAtoms results = ts_new_atoms(jaxpr, op->results.count);
    for (size_t i = 0; i < op->operands.count; i++) {
        operands[i] = ts_array(jaxpr, op, i);
        given[i] = ts_typeof(builder, operands[i])->scalar;
    }
    for (size_t i = 0; i < results.count; i++) {
        results.items[i].reg = ts_variable(builder, ts_result_tile(jaxpr, op, i));
        made[i] = ts_result_tile(jaxpr, op, i)->scalar;
    }
    TsPtxSource source = {.text = ts_as_string(jaxpr, ts_param(jaxpr, "asm")),
                          .constraints = ts_as_string(jaxpr, ts_param(jaxpr, "constraints")),
                          .pack = ts_integer_param(jaxpr, "pack"),
                          .operand_count = (int)op->operands.count,
                          .result_count = (int)results.count,
                          .operands = given,
                          .results = made};
    // Its programs are numbered otherwise than the model's.
    if (strstr(source.text, "ctaid"))
        ts_jaxpr_unsupported(jaxpr, "with `%ctaid` or `%nctaid`");
    ts_emit_in_place(builder, (TsInstruction){.op = TS_OP_PTX,
                                              .ptx = ts_ptx_compile(jaxpr->arena, &source),
                                              .operands = operands,
                                              .operand_count = (uint8_t)op->operands.count,
                                              .result = results.count ? results.items[0].reg : 0,
                                              .result_count = (uint8_t)results.count});
    ts_jaxpr_give_all(jaxpr, op, results);
}

static void promise_of_lanes(TsJaxpr *jaxpr, TsPromiseKind kind, TsReg value) {
    TsBuilder *builder = jaxpr->builder;
    const TsType *type = ts_typeof(builder, value);
    int32_t *numbers = TS_NEW(jaxpr->arena, int32_t, (size_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++) {
        int32_t number = ts_integer_item(jaxpr, ts_param(jaxpr, "values"), (size_t)axis);
        numbers[axis] = number < 1 ? 1 : number;
    }
    TsPromise *promise = TS_NEW(jaxpr->arena, TsPromise, 1);
    *promise = (TsPromise){.kind = kind, .numbers = numbers};
    TsReg origin = ts_constant(builder, type->as_i32, TS_NO_ORIGIN);
    ts_emit(builder, NULL,
            (TsInstruction){.op = TS_OP_PROMISE,
                            .promise = promise,
                            TS_OPERANDS(origin, value, ts_constant(builder, type->as_i1, 1))});
}

static void translate_hint(TsJaxpr *jaxpr, const TsMlirOp *op, int kind) {
    TsReg value = ts_array(jaxpr, op, 0);
    const TsType *type = ts_typeof(jaxpr->builder, value);
    int32_t first = ts_integer_item(jaxpr, ts_param(jaxpr, "values"), 0);
    bool is_of_integers = !ts_is_floating(ts_operand_dtype(jaxpr, op, 0));
    if (is_of_integers && type->rank)
        promise_of_lanes(jaxpr, (TsPromiseKind)kind, value);
    else if (is_of_integers && kind == TS_MULTIPLE_OF && first > 1)
        ts_emit_ref_op(jaxpr->builder, NULL,
                       (TsInstruction){.op = TS_OP_MULTIPLE_OF, TS_OPERANDS(value)},
                       (TsRefOperands){.amount.value = first});
    ts_jaxpr_give(jaxpr, op, value);
}

// The lanes of a program move as one.
static void translate_barrier(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_pallas_triton_value_rules[] = {
    {"dot_general", translate_dot, 0},
    {"elementwise_inline_asm", translate_assembly, 0},
    {"elementwise_inline_asm_p", translate_assembly, 0},
    {"multiple_of", translate_hint, TS_MULTIPLE_OF},
    {"max_contiguous", translate_hint, TS_MAX_CONTIGUOUS},
    {"debug_barrier", translate_barrier, 0},
    {"debug_barrier_p", translate_barrier, 0},
    {0},
};
