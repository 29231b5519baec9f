// Constants, and what works lane by lane on numbers.

#include "import/importer.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

static double parse_float(TsImporter *importer, const char *text) {
    // The host program's locale may have a decimal comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        ts_raise(importer->arena->trap, "out of memory");
    char *end;
    double value = strtod_l(text, &end, plain);
    freelocale(plain);
    if (*end)
        ts_malformed(importer, "has a value that is not a number");
    return value;
}

static void constant(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsType *type = ts_result_type(importer, op, 0).tile;
    const TsMlirAttribute *value = ts_mlir_attribute(op, "value");
    while (value && value->kind == TS_MLIR_LIST && value->items.count == 1)
        value = &value->items.items[0];
    if (!value || value->kind != TS_MLIR_NUMBER)
        ts_raise(importer->arena->trap, "an `arith.constant` whose lanes differ is not supported");
    bool is_decimal = ts_is_float(type->scalar) && !strchr(value->text, 'x');
    int64_t bits = is_decimal
                       ? (int64_t)ts_float_bits(type->scalar, parse_float(importer, value->text),
                                                TS_ROUND_NEAREST)
                       : ts_parse_integer(importer, value);
    ts_give(importer, op, ts_constant(importer->builder, type, bits));
}

static void poison(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_result_type(importer, op, 0);
    ts_give_all(importer, op, ts_zero_value(importer, op->results.items[0].type));
}

static void compute(TsImporter *importer, const TsMlirOp *op, int opcode) {
    TsReg operands[3] = {0};
    for (int i = 0; i < ts_ops[opcode].operand_count; i++)
        operands[i] = ts_number(importer, op, (size_t)i);
    ts_give(importer, op, ts_compute(importer->builder, (TsOpcode)opcode, operands));
}

static void convert(TsImporter *importer, const TsMlirOp *op, int opcode) {
    TsScalar to = ts_result_type(importer, op, 0).tile->scalar;
    TsRole outer = importer->builder->role;
    importer->builder->role = TS_ROLE_CAST;
    ts_give(importer, op,
            ts_convert(importer->builder, (TsOpcode)opcode, ts_number(importer, op, 0), to));
    importer->builder->role = outer;
}

// An E5M2 is the high byte of an f16. Triton cuts one out, so an infinity stays one.
static TsReg truncate_to_e5m2(TsBuilder *builder, TsReg value) {
    TsReg half = ts_emit(
        builder, ts_type_like(builder, TS_F16, ts_typeof(builder, value)),
        (TsInstruction){.op = TS_OP_FCONVERT, .rounding = TS_ROUND_TO_ZERO, TS_OPERANDS(value)});
    TsReg high = ts_with_integer(builder, TS_OP_ASHR, ts_bits_of(builder, half), 8);
    return ts_bitcast(builder, ts_convert(builder, TS_OP_TRUNC, high, TS_I8), TS_F8E5M2);
}

// Moves the fields into place, and corrects the bias.
TsReg ts_e5m2_to_bf16(TsBuilder *builder, TsReg value) {
    enum { SIGN_AND_FIELDS = 0x8fe0 };
    TsReg bits = ts_convert(builder, TS_OP_SEXT, ts_bits_of(builder, value), TS_I16);
    bits = ts_with_integer(builder, TS_OP_AND, ts_with_integer(builder, TS_OP_SHL, bits, 5),
                           SIGN_AND_FIELDS);
    TsReg small = ts_bitcast(builder, bits, TS_BF16);
    return ts_binary(builder, TS_OP_FMUL, small, ts_float_like(builder, small, 0x1p112));
}

static void convert_float(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { TOWARDS_ZERO, TO_NEAREST };
    bool truncates = ts_integer_attribute_or(importer, op, "rounding", TO_NEAREST) == TOWARDS_ZERO;
    TsBuilder *builder = importer->builder;
    TsReg value = ts_number(importer, op, 0);
    const TsType *to = ts_result_type(importer, op, 0).tile;
    TsInstruction conversion = {.op = TS_OP_FCONVERT,
                                .rounding = truncates ? TS_ROUND_TO_ZERO : TS_ROUND_NEAREST,
                                TS_OPERANDS(value)};
    TsRole outer = builder->role;
    builder->role = TS_ROLE_CAST;
    if (truncates && to->scalar == TS_F8E5M2)
        ts_give(importer, op, truncate_to_e5m2(builder, value));
    else if (ts_typeof(builder, value)->scalar == TS_F8E5M2 && to->scalar == TS_BF16)
        ts_give(importer, op, ts_e5m2_to_bf16(builder, value));
    else
        ts_give(importer, op, ts_emit(builder, to, conversion));
    builder->role = outer;
}

static void bitcast(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsValueType to = ts_result_type(importer, op, 0);
    if (to.holds == TS_HOLDS_NUMBERS)
        ts_give(importer, op,
                ts_bitcast(importer->builder, ts_number(importer, op, 0), to.tile->scalar));
    else
        ts_give_all(importer, op, ts_operand(importer, op, 0));
}

// XOR negates, and AND takes the magnitude.
static void change_sign(TsImporter *importer, const TsMlirOp *op, int opcode) {
    TsBuilder *builder = importer->builder;
    TsReg value = ts_number(importer, op, 0);
    TsScalar scalar = ts_typeof(builder, value)->scalar;
    uint64_t sign = UINT64_C(1) << (ts_scalars[scalar].bits - 1);
    TsReg bits = ts_with_integer(builder, (TsOpcode)opcode, ts_bits_of(builder, value),
                                 (int64_t)(opcode == TS_OP_XOR ? sign : ~sign));
    ts_give(importer, op, ts_bitcast(builder, bits, scalar));
}

// Unlike the precise root, this one reads a subnormal f32 as zero.
static void fast_sqrt(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { EXPONENT = 0x7f800000 };
    TsBuilder *builder = importer->builder;
    TsReg value = ts_number(importer, op, 0);
    if (ts_typeof(builder, value)->scalar == TS_F32) {
        TsReg bits = ts_bits_of(builder, value);
        TsReg exponent = ts_with_integer(builder, TS_OP_AND, bits, EXPONENT);
        bits = ts_select(builder, ts_with_integer(builder, TS_OP_EQ, exponent, 0),
                         ts_with_integer(builder, TS_OP_AND, bits, INT32_MIN), bits);
        value = ts_bitcast(builder, bits, TS_F32);
    }
    ts_give(importer, op, ts_compute(builder, TS_OP_SQRT, (TsReg[]){value, 0, 0}));
}

static bool is_made_by(TsImporter *importer, const TsMlirValue *value, const char *name) {
    const TsMlirOp *producer = importer->producers[value->id];
    return producer && strcmp(producer->name, name) == 0;
}

// An operand as it was before it was repeated or converted.
static const TsMlirValue *source_of(TsImporter *importer, const TsMlirOp *op, size_t index) {
    const TsMlirValue *value = op->operands.items[index].value;
    while (is_made_by(importer, value, "tt.splat") || is_made_by(importer, value, "tt.broadcast") ||
           is_made_by(importer, value, "arith.extf") || is_made_by(importer, value, "arith.truncf"))
        value = importer->producers[value->id]->operands.items[0].value;
    return value;
}

// NaN unless the value is a constant float.
static double constant_value(TsImporter *importer, const TsMlirValue *value) {
    TsReg reg = importer->values[value->id].regs[0];
    const TsType *type = ts_typeof(importer->builder, reg);
    int64_t bits;
    if (!ts_is_float(type->scalar) || !ts_is_constant(importer->builder, reg, &bits))
        return NAN;
    return ts_float_value(type->scalar, ts_lane_unsigned(type->bytes, bits));
}

static bool is_negation(TsImporter *importer, const TsMlirValue *value, const TsMlirValue *of) {
    const TsMlirOp *producer = importer->producers[value->id];
    if (is_made_by(importer, value, "arith.negf"))
        return source_of(importer, producer, 0) == of;
    if (is_made_by(importer, value, "arith.subf"))
        return constant_value(importer, source_of(importer, producer, 0)) == 0 &&
               source_of(importer, producer, 1) == of;
    return constant_value(importer, value) == -constant_value(importer, of);
}

static void clamp(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    bool keeps_nan = ts_integer_attribute(importer, op, "propagateNan");
    TsOpcode min = keeps_nan ? TS_OP_FMIN : TS_OP_FMINNUM,
             max = keeps_nan ? TS_OP_FMAX : TS_OP_FMAXNUM;
    TsReg value = ts_number(importer, op, 0), low = ts_number(importer, op, 1),
          high = ts_number(importer, op, 2);
    // Between -high and high, the GPU limits the magnitude, and the NaNs that it makes are
    // positive.
    if (is_negation(importer, source_of(importer, op, 1), source_of(importer, op, 2)))
        value = ts_binary(builder, max, ts_binary(builder, min, value, high), low);
    else
        value = ts_binary(builder, min, ts_binary(builder, max, value, low), high);
    ts_give(importer, op, value);
}

// A cast to a truth value, as in every load of one, comes as `!= 0`.
static TsRole role_of_test(TsImporter *importer, const TsMlirOp *op, bool is_unequal) {
    int64_t value;
    bool casts = is_unequal &&
                 ts_is_constant(importer->builder, ts_number(importer, op, 1), &value) && !value;
    return casts ? TS_ROLE_CAST : importer->builder->role;
}

static void compare_integers(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    static const struct {
        TsOpcode test;
        bool swaps;
    } predicates[] = {{TS_OP_EQ, false}, {TS_OP_NE, false}, {TS_OP_SLT, false}, {TS_OP_SLE, false},
                      {TS_OP_SLT, true}, {TS_OP_SLE, true}, {TS_OP_ULT, false}, {TS_OP_ULE, false},
                      {TS_OP_ULT, true}, {TS_OP_ULE, true}};
    uint64_t predicate = (uint64_t)ts_integer_attribute(importer, op, "predicate");
    if (predicate >= TS_COUNT(predicates))
        ts_malformed(importer, "has an unknown predicate");
    bool swaps = predicates[predicate].swaps;
    TsRole outer = importer->builder->role;
    importer->builder->role = role_of_test(importer, op, predicates[predicate].test == TS_OP_NE);
    ts_give(importer, op,
            ts_binary(importer->builder, predicates[predicate].test, ts_number(importer, op, swaps),
                      ts_number(importer, op, !swaps)));
    importer->builder->role = outer;
}

// MLIR's predicates 0 to 7, which are false for a NaN.
enum { NEVER, EQUAL, GREATER, AT_LEAST, LESS, AT_MOST, UNEQUAL, ORDERED, ORDERED_COUNT };

static TsReg test_ordered(TsBuilder *builder, int predicate, TsReg a, TsReg b) {
    switch (predicate) {
    case NEVER: return ts_constant(builder, ts_type_like(builder, TS_I1, ts_typeof(builder, a)), 0);
    case EQUAL: return ts_binary(builder, TS_OP_FEQ, a, b);
    case GREATER: return ts_binary(builder, TS_OP_FLT, b, a);
    case AT_LEAST: return ts_binary(builder, TS_OP_FLE, b, a);
    case LESS: return ts_binary(builder, TS_OP_FLT, a, b);
    case AT_MOST: return ts_binary(builder, TS_OP_FLE, a, b);
    default: {
        TsReg below = ts_binary(builder, predicate == UNEQUAL ? TS_OP_FLT : TS_OP_FLE, a, b);
        return ts_binary(builder, TS_OP_OR, below, ts_binary(builder, TS_OP_FLT, b, a));
    }
    }
}

static void compare_floats(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    // Predicates 8 to 15 are true for a NaN, and so deny these.
    static const int denied[] = {UNEQUAL, AT_MOST, LESS, AT_LEAST, GREATER, EQUAL, ORDERED, NEVER};
    uint64_t predicate = (uint64_t)ts_integer_attribute(importer, op, "predicate");
    if (predicate >= ORDERED_COUNT + TS_COUNT(denied))
        ts_malformed(importer, "has an unknown predicate");
    bool denies = predicate >= ORDERED_COUNT;
    TsRole outer = importer->builder->role;
    importer->builder->role =
        role_of_test(importer, op, denies && denied[predicate - ORDERED_COUNT] == EQUAL);
    TsReg holds =
        test_ordered(importer->builder, denies ? denied[predicate - ORDERED_COUNT] : (int)predicate,
                     ts_number(importer, op, 0), ts_number(importer, op, 1));
    ts_give(importer, op, denies ? ts_not(importer->builder, holds) : holds);
    importer->builder->role = outer;
}

static void select_value(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsValue if_true = ts_operand(importer, op, 1), if_false = ts_operand(importer, op, 2);
    if (if_true.count != if_false.count)
        ts_malformed(importer, "has values of different types");
    TsValue chosen = ts_new_value(importer, if_true.count);
    for (size_t i = 0; i < chosen.count; i++)
        chosen.regs[i] = ts_select(importer->builder, ts_number(importer, op, 0), if_true.regs[i],
                                   if_false.regs[i]);
    ts_give_all(importer, op, chosen);
}

const TsRule ts_arithmetic_rules[] = {
    {"arith.constant", constant, 0},
    {"ub.poison", poison, 0},
    {"arith.addi", compute, TS_OP_ADD},
    {"arith.subi", compute, TS_OP_SUB},
    {"arith.muli", compute, TS_OP_MUL},
    {"tt.mulhiui", compute, TS_OP_MULHI},
    {"arith.divsi", compute, TS_OP_SDIV},
    {"arith.divui", compute, TS_OP_UDIV},
    {"arith.remsi", compute, TS_OP_SREM},
    {"arith.remui", compute, TS_OP_UREM},
    {"arith.andi", compute, TS_OP_AND},
    {"arith.ori", compute, TS_OP_OR},
    {"arith.xori", compute, TS_OP_XOR},
    {"arith.shli", compute, TS_OP_SHL},
    {"arith.shrui", compute, TS_OP_LSHR},
    {"arith.shrsi", compute, TS_OP_ASHR},
    {"arith.minsi", compute, TS_OP_SMIN},
    {"arith.maxsi", compute, TS_OP_SMAX},
    {"arith.minui", compute, TS_OP_UMIN},
    {"arith.maxui", compute, TS_OP_UMAX},
    {"math.absi", compute, TS_OP_ABS},
    {"arith.addf", compute, TS_OP_FADD},
    {"arith.subf", compute, TS_OP_FSUB},
    {"arith.mulf", compute, TS_OP_FMUL},
    {"arith.divf", compute, TS_OP_FDIV},
    {"tt.precise_divf", compute, TS_OP_FDIV},
    {"tt.approx_divf", compute, TS_OP_FDIV},
    {"arith.remf", compute, TS_OP_FREM},
    {"arith.minimumf", compute, TS_OP_FMIN},
    {"arith.maximumf", compute, TS_OP_FMAX},
    {"arith.minnumf", compute, TS_OP_FMINNUM},
    {"arith.maxnumf", compute, TS_OP_FMAXNUM},
    {"math.fma", compute, TS_OP_FMA},
    {"math.sqrt", fast_sqrt, 0},
    {"tt.precise_sqrt", compute, TS_OP_SQRT},
    {"math.rsqrt", compute, TS_OP_RSQRT},
    {"math.exp", compute, TS_OP_EXP},
    {"math.exp2", compute, TS_OP_EXP2},
    {"math.log", compute, TS_OP_LOG},
    {"math.log2", compute, TS_OP_LOG2},
    {"math.sin", compute, TS_OP_SIN},
    {"math.cos", compute, TS_OP_COS},
    {"math.erf", compute, TS_OP_ERF},
    {"math.floor", compute, TS_OP_FLOOR},
    {"math.ceil", compute, TS_OP_CEIL},
    {"arith.negf", change_sign, TS_OP_XOR},
    {"math.absf", change_sign, TS_OP_AND},
    {"tt.clampf", clamp, 0},
    {"arith.extsi", convert, TS_OP_SEXT},
    {"arith.extui", convert, TS_OP_ZEXT},
    {"arith.trunci", convert, TS_OP_TRUNC},
    {"arith.sitofp", convert, TS_OP_SITOF},
    {"arith.uitofp", convert, TS_OP_UITOF},
    {"arith.fptosi", convert, TS_OP_FTOSI},
    {"arith.fptoui", convert, TS_OP_FTOUI},
    {"arith.extf", convert, TS_OP_FCONVERT},
    {"arith.truncf", convert, TS_OP_FCONVERT},
    {"tt.fp_to_fp", convert_float, 0},
    {"arith.bitcast", bitcast, 0},
    {"tt.bitcast", bitcast, 0},
    {"arith.cmpi", compare_integers, 0},
    {"arith.cmpf", compare_floats, 0},
    {"arith.select", select_value, 0},
    {0},
};
