// What combines many lanes: reductions, scans, maps, histograms and matrix products.
#include "import/importer.h"
#include "ir/combine.h"

typedef struct {
    TsImporter *importer;
    const TsMlirOp *op;
    TsBody body;
} Combiner;

static void emit_body(void *context, const TsReg *arguments, TsReg *results) {
    const Combiner *combiner = context;
    TsImporter *importer = combiner->importer;
    importer->combiner_depth++;
    TsValue given = ts_inline_region(importer, ts_region(importer, combiner->op, 0),
                                     (TsValue){combiner->body.argument_count, (TsReg *)arguments});
    importer->combiner_depth--;
    ts_enter_op(importer, combiner->op);
    if (given.count != combiner->body.result_count)
        ts_malformed(importer, "has a body with the wrong number of results");
    memcpy(results, given.regs, given.count * sizeof *results);
}

static void prepare(Combiner *combiner, size_t argument_count, size_t result_count) {
    if (!argument_count || !result_count)
        ts_malformed(combiner->importer, "has no operands or no results");
    if (argument_count > TS_MAX_BODY_VALUES || result_count > TS_MAX_BODY_VALUES)
        ts_raise(combiner->importer->arena->trap,
                 "the body of `%s` has more values than the limit of %d", combiner->op->name,
                 TS_MAX_BODY_VALUES);
    combiner->body = (TsBody){emit_body, combiner, argument_count, result_count};
}

static void flip(TsBuilder *builder, TsValue tiles, int axis) {
    for (size_t i = 0; i < tiles.count; i++) {
        int32_t size = ts_axis_size(builder, tiles.regs[i], axis);
        tiles.regs[i] = ts_slice(builder, tiles.regs[i], axis, size - 1, -1, size);
    }
}

static void combine(TsImporter *importer, const TsMlirOp *op, int is_scan) {
    TsBuilder *builder = importer->builder;
    TsValue tiles = ts_operands(importer, op, 0, op->operands.count);
    Combiner combiner = {.importer = importer, .op = op};
    prepare(&combiner, 2 * tiles.count, tiles.count);
    int axis = (int)ts_integer_attribute(importer, op, "axis");
    bool is_reversed = is_scan && ts_integer_attribute_or(importer, op, "reverse", 0);
    if (is_reversed)
        flip(builder, tiles, axis);
    (is_scan ? ts_scan_with : ts_reduce_with)(builder, &combiner.body, tiles.regs, axis);
    if (is_reversed)
        flip(builder, tiles, axis);
    ts_give_all(importer, op, tiles);
}

// The body takes `pack` neighbouring lanes of each operand, and gives as many of each result.
static void map(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    const TsType *shape = ts_result_type(importer, op, 0).tile;
    size_t pack = (size_t)ts_integer_attribute(importer, op, "pack");
    if (!pack || shape->lanes % pack)
        ts_malformed(importer, "has a pack that does not divide its tiles");
    Combiner combiner = {.importer = importer, .op = op};
    prepare(&combiner, op->operands.count * pack, op->results.count * pack);
    int32_t packs[] = {(int32_t)(shape->lanes / pack), (int32_t)pack};
    TsReg columns[TS_MAX_BODY_VALUES], mapped[TS_MAX_BODY_VALUES];
    for (size_t i = 0; i < combiner.body.argument_count; i++) {
        TsReg rows = ts_reshape(builder, ts_number(importer, op, i / pack), 2, packs);
        columns[i] = ts_slice(builder, rows, 1, (int32_t)(i % pack), 1, 1);
    }
    ts_map_with(builder, &combiner.body, columns, mapped);
    TsValue results = ts_new_value(importer, op->results.count);
    for (size_t i = 0; i < results.count; i++) {
        TsReg rows = mapped[i * pack];
        for (size_t column = 1; column < pack; column++)
            rows = ts_concat(builder, rows, mapped[i * pack + column], 1);
        results.regs[i] = ts_reshape(builder, rows, shape->rank, shape->dims);
    }
    ts_give_all(importer, op, results);
}

static void histogram(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg values = ts_number(importer, op, 0), mask = ts_optional_number(importer, op, 1);
    if (!mask)
        mask = ts_constant(builder, ts_type_like(builder, TS_I1, ts_typeof(builder, values)), 1);
    ts_give(importer, op,
            ts_emit(builder, ts_result_type(importer, op, 0).tile,
                    (TsInstruction){.op = TS_OP_HISTOGRAM, TS_OPERANDS(values, mask)}));
}

// Narrow types are multiplied and summed in 32 bits.
TsReg ts_multiply_add(TsBuilder *builder, TsReg a, TsReg b, TsReg c) {
    TsScalar scalar = ts_typeof(builder, c)->scalar;
    TsScalar wide = scalar == TS_F64 ? TS_F64 : ts_is_float(scalar) ? TS_F32 : TS_I32;
    TsReg operands[] = {a, b, c};
    for (size_t i = 0; i < TS_COUNT(operands); i++)
        operands[i] =
            ts_convert(builder, wide == TS_I32 ? TS_OP_SEXT : TS_OP_FCONVERT, operands[i], wide);
    TsReg sum = ts_emit(builder, ts_typeof(builder, operands[2]),
                        (TsInstruction){.op = TS_OP_DOT, .operands = operands, .operand_count = 3});
    return ts_convert(builder, TS_OP_FCONVERT, sum, scalar);
}

static void dot(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { TF32, IEEE = 2 };
    TsBuilder *builder = importer->builder;
    TsReg a = ts_number(importer, op, 0), b = ts_number(importer, op, 1);
    if (ts_integer_attribute_or(importer, op, "inputPrecision", IEEE) == TF32) {
        a = ts_as_tf32(builder, a);
        b = ts_as_tf32(builder, b);
    }
    ts_give(importer, op, ts_multiply_add(builder, a, b, ts_number(importer, op, 2)));
}

// Two E2M1 numbers a byte, the low one first. Set at the bottom of an f16's exponent, the bits of
// one mean its value over 2^14.
TsReg ts_unpack_fp4(TsBuilder *builder, TsReg packed, int axis) {
    TsReg bytes =
        ts_insert_axis(builder, ts_convert(builder, TS_OP_ZEXT, packed, TS_I16), axis + 1);
    TsReg pairs =
        ts_concat(builder, bytes, ts_with_integer(builder, TS_OP_LSHR, bytes, 4), axis + 1);
    TsReg codes = ts_merge_axes(builder, pairs, axis);
    TsReg sign =
        ts_with_integer(builder, TS_OP_SHL, ts_with_integer(builder, TS_OP_AND, codes, 8), 12);
    TsReg rest =
        ts_with_integer(builder, TS_OP_SHL, ts_with_integer(builder, TS_OP_AND, codes, 7), 9);
    TsReg small = ts_bitcast(builder, ts_binary(builder, TS_OP_OR, sign, rest), TS_F16);
    small = ts_convert(builder, TS_OP_FCONVERT, small, TS_F32);
    return ts_binary(builder, TS_OP_FMUL, small, ts_float_like(builder, small, 1 << 14));
}

enum { E4M3, E5M2, E2M1 = 4, BF16, FP16 };

static TsReg decode(TsImporter *importer, TsReg value, int64_t format, int packed_axis,
                    TsScalar narrow) {
    TsBuilder *builder = importer->builder;
    ts_axis_size(builder, value, packed_axis);
    if (format == E2M1)
        return ts_unpack_fp4(builder, value, packed_axis);
    if (format != E4M3 && format != E5M2 && format != BF16 && format != FP16)
        ts_raise(importer->arena->trap, "`tt.dot_scaled` of format %lld is not supported",
                 (long long)format);
    TsScalar scalar = format == E4M3   ? TS_F8E4M3
                      : format == E5M2 ? TS_F8E5M2
                      : format == BF16 ? TS_BF16
                                       : TS_F16;
    value = ts_bitcast(builder, value, scalar);
    if (scalar == TS_F8E5M2 && narrow == TS_BF16)
        value = ts_e5m2_to_bf16(builder, value);
    return ts_convert(builder, TS_OP_FCONVERT, value, TS_F32);
}

// An integer scale is a bare exponent, whose largest value stands for NaN.
static TsReg decode_scale(TsBuilder *builder, TsReg scale, bool has_nan) {
    if (ts_is_float(ts_typeof(builder, scale)->scalar))
        return ts_convert(builder, TS_OP_FCONVERT, scale, TS_F32);
    TsReg exponent = ts_convert(builder, TS_OP_ZEXT, scale, TS_I32);
    TsReg power = ts_bitcast(builder, ts_with_integer(builder, TS_OP_SHL, exponent, 23), TS_F32);
    if (!has_nan)
        return power;
    return ts_select(builder, ts_with_integer(builder, TS_OP_EQ, exponent, UINT8_MAX),
                     ts_float_like(builder, power, __builtin_nan("")), power);
}

// Each scale serves a run of lanes along `axis`. It and the products are rounded to `narrow`.
static TsReg apply_scale(TsBuilder *builder, TsReg value, TsReg scale, int axis, TsScalar narrow) {
    scale = ts_convert(builder, TS_OP_FCONVERT, ts_convert(builder, TS_OP_FCONVERT, scale, narrow),
                       TS_F32);
    int32_t run = ts_axis_size(builder, value, axis) / ts_axis_size(builder, scale, axis);
    scale = ts_insert_axis(builder, scale, axis + 1);
    TsType runs = *ts_typeof(builder, scale);
    runs.dims[axis + 1] = run;
    scale = ts_merge_axes(builder, ts_broadcast(builder, scale, &runs), axis);
    return ts_convert(builder, TS_OP_FCONVERT, ts_binary(builder, TS_OP_FMUL, value, scale),
                      narrow);
}

TsReg ts_scale_exactly(TsImporter *importer, TsReg value, int64_t format, int packed_axis,
                       TsReg scales, int depth_axis) {
    TsBuilder *builder = importer->builder;
    return apply_scale(builder, decode(importer, value, format, packed_axis, TS_F32),
                       decode_scale(builder, scales, true), depth_axis, TS_F32);
}

static void dot_scaled(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    static const char *const packings[] = {"lhs_k_pack", "rhs_k_pack"};
    TsBuilder *builder = importer->builder;
    TsReg c = ts_number(importer, op, 2), sides[2];
    int last = ts_typeof(builder, c)->rank - 1;
    bool has_nan = !ts_integer_attribute_or(importer, op, "fastMath", 0);
    int64_t formats[] = {ts_integer_attribute(importer, op, "a_elem_type"),
                         ts_integer_attribute(importer, op, "b_elem_type")};
    // An H100 has no scaled product, so Triton scales the operands first, in 16 bits.
    TsScalar narrow = formats[0] == FP16 || formats[1] == FP16 ? TS_F16 : TS_BF16;
    size_t next_scale = 3;
    for (size_t side = 0; side < 2; side++) {
        int depth_axis = side ? last - 1 : last, other_axis = side ? last : last - 1;
        bool packs_depth = ts_integer_attribute_or(importer, op, packings[side], 1);
        sides[side] = decode(importer, ts_number(importer, op, side), formats[side],
                             packs_depth ? depth_axis : other_axis, narrow);
        if (!ts_item_attribute(importer, op, "operandSegmentSizes", 3 + side))
            continue;
        // Both sides' scales have the depth as their last axis.
        TsReg scale = decode_scale(builder, ts_number(importer, op, next_scale++), has_nan);
        sides[side] =
            apply_scale(builder, sides[side], ts_swap_axes(builder, scale, depth_axis, last),
                        depth_axis, narrow);
    }
    ts_give(importer, op, ts_multiply_add(builder, sides[0], sides[1], c));
}

const TsRule ts_collective_rules[] = {
    {"tt.reduce", combine, false},
    {"tt.scan", combine, true},
    {"tt.map_elementwise", map, 0},
    {"tt.histogram", histogram, 0},
    {"tt.dot", dot, 0},
    {"tt.dot_scaled", dot_scaled, 0},
    {0},
};
