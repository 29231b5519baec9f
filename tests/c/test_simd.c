// Every lanewise loop and conversion of every level against the one-lane model, and the dispatcher.
#include "test_simd.h"

typedef struct {
    TsOpcode op;
    TsScalar type, result, operands[3];
    int operand_count;
    TsRounding rounding;
} Case;

static bool is_conversion(TsOpcode op) {
    return ts_ops[op].form == TS_FORM_CONVERT;
}

static Case lanewise_case(TsOpcode op, TsScalar type) {
    TsForm form = ts_ops[op].form;
    if (op == TS_OP_OFFSET)
        return (Case){op, type, TS_I64, {TS_I64, type, TS_I64}, 3, TS_ROUND_NEAREST};
    TsScalar result = form == TS_FORM_INTEGER_TEST || form == TS_FORM_FLOAT_TEST ? TS_I1 : type;
    TsScalar first = op == TS_OP_SELECT ? TS_I1 : type;
    return (Case){
        op, type, result, {first, type, type}, ts_ops[op].operand_count, TS_ROUND_NEAREST};
}

static bool converts(TsOpcode op, TsScalar from, TsScalar to) {
    bool integers = !ts_is_float(from) && !ts_is_float(to);
    switch (op) {
    case TS_OP_SEXT:
    case TS_OP_ZEXT: return integers && from < to;
    case TS_OP_TRUNC: return integers && from > to;
    case TS_OP_SITOF:
    case TS_OP_UITOF: return !ts_is_float(from) && ts_is_float(to);
    case TS_OP_FTOSI:
    case TS_OP_FTOUI: return ts_is_float(from) && !ts_is_float(to);
    default: return ts_is_float(from) && ts_is_float(to);
    }
}

// Rounds with integers alone, so that the double is exact.
static uint64_t model_from_integer(TsScalar to, TsWide value) {
    TsWide size = value < 0 ? -value : value, unit = 1;
    while (size / unit >> (ts_scalars[to].mantissa_bits + 1))
        unit *= 2;
    TsWide units = size / unit, twice_rest = size % unit * 2;
    units += twice_rest > unit || (twice_rest == unit && units % 2);
    return lane_of(to, (double)((value < 0 ? -units : units) * unit));
}

static uint64_t model_to_integer(const Case *c, double value) {
    TsScalar range = c->result == TS_I8 ? TS_I16 : c->result;
    TsWide count = (TsWide)all_ones(range) + 1, low = c->op == TS_OP_FTOSI ? -count / 2 : 0;
    if (isnan(value))
        return c->type == TS_F64 || c->result == TS_I64
                   ? (uint64_t)(count / 2) & all_ones(c->result)
                   : 0;
    TsWide whole = (TsWide)fmax(-0x1p70, fmin(value, 0x1p70));
    whole = whole < low ? low : whole >= low + count ? low + count - 1 : whole;
    return (uint64_t)whole & all_ones(c->result);
}

static uint64_t expected_lane(const Case *c, const uint64_t *in) {
    int64_t extended = ts_lane_extend(bytes_of(c->type), in[c->op == TS_OP_OFFSET]);
    switch (c->op) {
    case TS_OP_OFFSET: return in[0] + (uint64_t)extended * in[2];
    case TS_OP_SELECT: return in[0] ? in[1] : in[2];
    case TS_OP_SEXT: return (uint64_t)extended & all_ones(c->result);
    case TS_OP_ZEXT:
    case TS_OP_TRUNC: return in[0] & all_ones(c->result);
    case TS_OP_SITOF: return model_from_integer(c->result, extended);
    case TS_OP_UITOF: return model_from_integer(c->result, in[0]);
    case TS_OP_FTOSI:
    case TS_OP_FTOUI: return model_to_integer(c, ts_float_value(c->type, in[0]));
    case TS_OP_FCONVERT:
        return ts_float_bits(c->result, ts_float_value(c->type, in[0]), c->rounding);
    default: return model(c->op, c->type, in[0], in[1], in[2]);
    }
}

static bool is_approximate(const Case *c) {
    return c->type == TS_F32 && c->op >= TS_OP_RSQRT && c->op <= TS_OP_ERF;
}

// Zeros, infinities and NaNs must be exact.
static bool is_within_2_ulp(const Case *c, uint64_t in, uint64_t found) {
    double exact = model_float(c->op, TS_F32, ts_float_value(TS_F32, in), 0, 0);
    if (!isfinite((float)exact) || (float)exact == 0)
        return false;
    double ulp = ldexp(1, ilogb(fmax(fabs(exact), 0x1p-126)) - 23);
    return fabs(ts_float_value(TS_F32, found) - exact) <= 2 * ulp;
}

static bool is_right(const Case *c, const uint64_t *in, uint64_t expected, uint64_t found) {
    if (c->op == TS_OP_SELECT)
        return found == expected;
    return same_lane(c->result, found, expected) ||
           (is_approximate(c) && is_within_2_ulp(c, in[0], found));
}

static TsLoop *loop_of(const TsSimd *simd, const Case *c) {
    TsLoop *loop = is_conversion(c->op) ? simd->convert(c->op, c->type, c->result, c->rounding)
                                        : simd->lanewise(c->op, c->type);
    assert_non_null(loop);
    return loop;
}

typedef struct {
    uint64_t in[3], expected;
} Lane;

// `in_place` names the operand that is also the output, or is -1.
static void check(const Case *c, const TsRows *operands, size_t rows, size_t columns,
                  int in_place) {
    size_t count = rows * columns, bytes = count * bytes_of(c->result);
    Lane *lanes = calloc(count, sizeof *lanes);
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < c->operand_count; k++) {
            const char *row = operands[k].data + (ptrdiff_t)(i / columns) * operands[k].row_stride;
            lanes[i].in[k] = get_lane(c->operands[k], row, operands[k].repeats ? 0 : i % columns);
        }
        lanes[i].expected = expected_lane(c, lanes[i].in);
    }
    FOR_EACH_LEVEL(simd) {
        char *out = new_guarded(bytes);
        TsRows *given = malloc(c->operand_count * sizeof *given);
        memcpy(given, operands, c->operand_count * sizeof *given);
        if (in_place >= 0)
            given[in_place].data = memcpy(out, operands[in_place].data, bytes);
        loop_of(simd, c)(out, given, rows, columns);
        for (size_t i = 0; i < count; i++) {
            const uint64_t *in = lanes[i].in, found = get_lane(c->result, out, i);
            if (!is_right(c, in, lanes[i].expected, found))
                fail_msg("%s: %s %s to %s, lane %zu of %zux%zu: (%" PRIx64 ", %" PRIx64 ", %" PRIx64
                         ") gave %" PRIx64 ", not %" PRIx64,
                         simd->name, ts_ops[c->op].name, ts_scalars[c->type].name,
                         ts_scalars[c->result].name, i, rows, columns, in[0], in[1], in[2], found,
                         lanes[i].expected);
        }
        free(given);
        free_guarded(out, bytes);
    }
    free(lanes);
}

// Bit k of `repeats` is for operand k. Rows adjoin, or else lie apart, run backwards or coincide.
static void check_random(const Case *c, size_t rows, size_t columns, unsigned repeats,
                         bool rows_adjoin, int in_place) {
    Matrix matrices[3];
    TsRows operands[3];
    for (int k = 0; k < c->operand_count; k++) {
        bool repeat = repeats >> k & 1;
        int bytes = bytes_of(c->operands[k]);
        ptrdiff_t width = repeat ? 1 : (ptrdiff_t)columns,
                  strides[] = {width, width + 3, -width, 0};
        ptrdiff_t stride = rows_adjoin || k == in_place ? (repeat ? 0 : width)
                                                        : strides[random_below(COUNT(strides))];
        matrices[k] = new_matrix(rows, (size_t)width, stride * bytes, bytes, bytes);
        for (size_t i = 0; i < matrices[k].bytes / bytes; i++)
            set_lane(c->operands[k], matrices[k].block, i, random_lane(c->operands[k]));
        operands[k] = (TsRows){matrices[k].view.data, stride * bytes, repeat};
    }
    check(c, operands, rows, columns, in_place);
    for (int k = 0; k < c->operand_count; k++)
        free(matrices[k].block);
}

static void check_layouts(const Case *c) {
    static const size_t shapes[][2] = {{1, 1},  {1, 2},  {7, 1},   {3, 15},  {4, 16},  {3, 17},
                                       {2, 32}, {3, 63}, {19, 64}, {2, 149}, {2, 1031}};
    for (unsigned repeats = 0; repeats < 1U << c->operand_count; repeats++) {
        if (c->op == TS_OP_OFFSET && !(repeats & 4))
            continue;
        for (size_t i = 0; i < COUNT(shapes); i++) {
            check_random(c, shapes[i][0], shapes[i][1], repeats, true, -1);
            check_random(c, shapes[i][0], shapes[i][1], repeats, false, -1);
            for (int k = 0; k < c->operand_count; k++)
                if (!(repeats >> k & 1) && bytes_of(c->operands[k]) == bytes_of(c->result))
                    check_random(c, shapes[i][0], shapes[i][1], repeats, false, k);
        }
    }
}

enum { SWEEP = 1 << 16 };

// Every value, if the operands have 16 bits between them; else as many random ones.
static void check_values(const Case *c) {
    int bits = 0;
    for (int k = 0; k < c->operand_count; k++)
        bits += ts_scalars[c->operands[k]].bits;
    if (bits > 16) {
        check_random(c, 1, SWEEP, c->op == TS_OP_OFFSET ? 4 : 0, true, -1);
        return;
    }
    static uint16_t lanes[3][SWEEP];
    TsRows operands[3];
    for (int k = 0, shift = 0; k < c->operand_count; shift += ts_scalars[c->operands[k++]].bits) {
        for (size_t i = 0; i < SWEEP; i++)
            set_lane(c->operands[k], (char *)lanes[k], i, i >> shift & all_ones(c->operands[k]));
        operands[k] = (TsRows){.data = (const char *)lanes[k]};
    }
    check(c, operands, 1, bits > 8 ? SWEEP : 256, -1);
}

static void for_each_lanewise(void (*visit)(const Case *)) {
    for (TsOpcode op = 0; op < TS_OP_COUNT; op++) {
        for (TsScalar type = 0; type < TS_SCALAR_COUNT; type++) {
            Case c = lanewise_case(op, type);
            if (computes_on(op, type))
                visit(&c);
        }
    }
}

static void for_each_conversion(void (*visit)(const Case *)) {
    for (TsOpcode op = TS_OP_SEXT; op <= TS_OP_FCONVERT; op++) {
        for (TsScalar from = TS_I8; from < TS_SCALAR_COUNT; from++) {
            for (TsScalar to = TS_I8; to < TS_SCALAR_COUNT; to++) {
                if (!converts(op, from, to))
                    continue;
                visit(&(Case){op, from, to, {from}, 1, TS_ROUND_NEAREST});
                visit(&(Case){op, from, to, {from}, 1, TS_ROUND_TO_ZERO});
            }
        }
    }
}

static void test_lanewise_layouts(void **state) {
    (void)state;
    for_each_lanewise(check_layouts);
}

static void test_lanewise_values(void **state) {
    (void)state;
    for_each_lanewise(check_values);
}

static void test_conversion_layouts(void **state) {
    (void)state;
    for_each_conversion(check_layouts);
}

static void test_conversion_values(void **state) {
    (void)state;
    for_each_conversion(check_values);
}

// Each narrow value, each point halfway between two, and their neighbours in the wide type.
static void test_narrowing_at_every_tie(void **state) {
    (void)state;
    static uint64_t lanes[6 * SWEEP];
    for (TsScalar from = TS_F32; from <= TS_F64; from++) {
        for (TsScalar to = TS_F8E4M3; to <= TS_BF16; to++) {
            size_t count = 0;
            for (uint64_t code = 1; code <= all_ones(to); code++) {
                double value = ts_float_value(to, code),
                       half = (value - ts_float_value(to, code - 1)) / 2;
                for (uint64_t i = 0; i < 6; i++)
                    set_lane(from, (char *)lanes, count++,
                             lane_of(from, i < 3 ? value : value + half) + i % 3 - 1);
            }
            for (TsRounding rounding = TS_ROUND_NEAREST; rounding <= TS_ROUND_TO_ZERO; rounding++)
                check(&(Case){TS_OP_FCONVERT, from, to, {from}, 1, rounding},
                      &(TsRows){.data = (const char *)lanes}, 1, count, -1);
        }
    }
}

static void test_functions_over_all_of_f32(void **state) {
    (void)state;
    enum { STEP = 1 << 12 };
    static uint32_t lanes[(UINT64_C(1) << 32) / STEP];
    for (uint32_t i = 0; i < COUNT(lanes); i++)
        lanes[i] = i * STEP + (uint32_t)random_below(STEP);
    for (TsOpcode op = TS_OP_RSQRT; op <= TS_OP_ERF; op++) {
        Case c = lanewise_case(op, TS_F32);
        check(&c, &(TsRows){.data = (const char *)lanes}, 1, COUNT(lanes), -1);
    }
}

// Both as a scalar and in a vector.
static void check_exact(TsOpcode op, float in, float expected) {
    float out[65];
    FOR_EACH_LEVEL(simd) {
        simd->lanewise(op, TS_F32)(out, &(TsRows){(const char *)&in, 0, true}, 1, COUNT(out));
        for (size_t i = 0; i < COUNT(out); i++)
            if (ts_f32_to_bits(out[i]) != ts_f32_to_bits(expected))
                fail_msg("%s: %s(%a) gave %a", simd->name, ts_ops[op].name, in, out[i]);
    }
}

static void test_functions_are_exact_where_they_can_be(void **state) {
    (void)state;
    check_exact(TS_OP_EXP, 0, 1);
    check_exact(TS_OP_EXP, -0.0F, 1);
    check_exact(TS_OP_EXP, -INFINITY, 0);
    check_exact(TS_OP_LOG, 1, 0);
    check_exact(TS_OP_ERF, INFINITY, 1);
    check_exact(TS_OP_ERF, -INFINITY, -1);
    for (int power = -160; power <= 140; power++)
        check_exact(TS_OP_EXP2, (float)power, power < -126 ? 0 : ldexpf(1, power));
    check_exact(TS_OP_EXP2, nextafterf(-126, -INFINITY), 0);
    for (int power = -149; power <= 127; power++)
        check_exact(TS_OP_LOG2, ldexpf(1, power), (float)power);
}

static void test_the_environment_picks_the_level(void **state) {
    (void)state;
    const TsSimd *best = NULL;
    assert_string_equal(ts_simd_level(0)->name, "baseline");
    FOR_EACH_LEVEL(simd) {
        setenv("TILESAN_SIMD", simd->name, true);
        assert_ptr_equal(ts_simd(), simd);
        best = simd;
    }
    setenv("TILESAN_SIMD", "a level that this processor lacks", true);
    assert_ptr_equal(ts_simd(), best);
    unsetenv("TILESAN_SIMD");
    assert_ptr_equal(ts_simd(), best);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lanewise_layouts),
        cmocka_unit_test(test_lanewise_values),
        cmocka_unit_test(test_conversion_layouts),
        cmocka_unit_test(test_conversion_values),
        cmocka_unit_test(test_narrowing_at_every_tie),
        cmocka_unit_test(test_functions_over_all_of_f32),
        cmocka_unit_test(test_functions_are_exact_where_they_can_be),
        cmocka_unit_test(test_the_environment_picks_the_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
