// Constants, and what works lane by lane on numbers.
#include "import/importer.h"

#include <locale.h>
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
    ts_give(importer, op,
            ts_convert(importer->builder, (TsOpcode)opcode, ts_number(importer, op, 0), to));
}

static void convert_float(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { TOWARDS_ZERO, TO_NEAREST };
    bool truncates = ts_integer_attribute_or(importer, op, "rounding", TO_NEAREST) == TOWARDS_ZERO;
    TsInstruction conversion = {.op = TS_OP_FCONVERT,
                                .rounding = truncates ? TS_ROUND_TO_ZERO : TS_ROUND_NEAREST,
                                TS_OPERANDS(ts_number(importer, op, 0))};
    ts_give(importer, op,
            ts_emit(importer->builder, ts_result_type(importer, op, 0).tile, conversion));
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

static void clamp(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    bool keeps_nan = ts_integer_attribute(importer, op, "propagateNan");
    TsReg raised = ts_binary(builder, keeps_nan ? TS_OP_FMAX : TS_OP_FMAXNUM,
                             ts_number(importer, op, 0), ts_number(importer, op, 1));
    ts_give(importer, op,
            ts_binary(builder, keeps_nan ? TS_OP_FMIN : TS_OP_FMINNUM, raised,
                      ts_number(importer, op, 2)));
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
    ts_give(importer, op,
            ts_binary(importer->builder, predicates[predicate].test, ts_number(importer, op, swaps),
                      ts_number(importer, op, !swaps)));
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
    TsReg holds =
        test_ordered(importer->builder, denies ? denied[predicate - ORDERED_COUNT] : (int)predicate,
                     ts_number(importer, op, 0), ts_number(importer, op, 1));
    ts_give(importer, op, denies ? ts_not(importer->builder, holds) : holds);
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
    {"math.sqrt", compute, TS_OP_SQRT},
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
