// The folds, dots and copies of every level against plain loops.
#include "test_simd.h"

static double random_fraction(void) {
    return (double)(random_bits() >> 11) * 0x1p-52 - 1;
}

// Float sums and products are exact in any order, and any one lane can change the result.
static uint64_t lane_to_fold(TsOpcode op, TsScalar type, size_t column) {
    switch (op) {
    case TS_OP_FADD: return lane_of(type, random_below(2001) - 1000);
    case TS_OP_FMUL:
        return lane_of(type, (column % 3 ? 1 : column % 2 ? 2 : 0.5) * (random_below(2) ? 1 : -1));
    case TS_OP_MUL: return random_lane(type) | 1;
    default: return ts_is_float(type) ? lane_of(type, random_fraction()) : random_lane(type);
    }
}

static void check_fold(TsOpcode op, TsScalar type, TsMatrix in, size_t rows, size_t columns) {
    char *expected = malloc(rows * bytes_of(type));
    for (size_t row = 0; row < rows; row++) {
        uint64_t total = get_lane(type, lane_at(in, row, 0), 0);
        for (size_t i = 1; i < columns; i++)
            total = model(op, type, total, get_lane(type, lane_at(in, row, i), 0), 0);
        set_lane(type, expected, row, total);
    }
    FOR_EACH_LEVEL(simd) {
        char *out = new_guarded(rows * bytes_of(type));
        simd->fold(op, type)(out, in.data, in.row_stride, rows, columns);
        for (size_t row = 0; row < rows; row++)
            if (!same_lane(type, get_lane(type, out, row), get_lane(type, expected, row)))
                fail_msg("%s: %s %s, row %zu of %zux%zu gave %" PRIx64 ", not %" PRIx64, simd->name,
                         ts_ops[op].name, ts_scalars[type].name, row, rows, columns,
                         get_lane(type, out, row), get_lane(type, expected, row));
        free_guarded(out, rows * bytes_of(type));
    }
    free(expected);
}

static const size_t fold_lengths[] = {1, 2, 7, 15, 16, 17, 32, 63, 64, 65, 128, 223};

static void check_random_fold(TsOpcode op, TsScalar type, size_t columns) {
    size_t rows = 1 + random_below(40);
    ptrdiff_t strides[] = {(ptrdiff_t)columns, (ptrdiff_t)columns + 3, -(ptrdiff_t)columns, 0};
    int bytes = bytes_of(type);
    for (size_t s = 0; s < COUNT(strides); s++) {
        Matrix in = new_matrix(rows, columns, strides[s] * bytes, bytes, bytes);
        for (size_t i = 0; i < rows * columns; i++)
            set_lane(type, lane_at(in.view, i / columns, i % columns), 0,
                     lane_to_fold(op, type, i % columns));
        check_fold(op, type, in.view, rows, columns);
        free(in.block);
    }
}

// Each row has `odd` in another place, and `usual` in the rest.
static void check_odd_one_out(TsOpcode op, TsScalar type, size_t columns, double usual,
                              double odd) {
    int bytes = bytes_of(type);
    Matrix in = new_matrix(columns, columns, -bytes, bytes, bytes);
    for (size_t i = 0; i < in.bytes / bytes; i++)
        set_lane(type, in.block, i, lane_of(type, i == columns - 1 ? odd : usual));
    check_fold(op, type, in.view, columns, columns);
    free(in.block);
}

static void test_folds(void **state) {
    (void)state;
    static const double pairs[][2] = {{0, 1},
                                      {1, 0},
                                      {-1, 1},
                                      {1, -1},
                                      {-0.0, -0.0},
                                      {-0.0, 0},
                                      {0, -0.0},
                                      {1, NAN},
                                      {NAN, -1},
                                      {NAN, NAN},
                                      {NAN, INFINITY},
                                      {NAN, -INFINITY},
                                      {-INFINITY, INFINITY}};
    enum { INTEGER_PAIRS = 4 };
    for (TsOpcode op = 0; op < TS_OP_COUNT; op++) {
        for (TsScalar type = 0; type < TS_SCALAR_COUNT; type++) {
            bool folds = ts_is_foldable(op) && computes_on(op, type);
            FOR_EACH_LEVEL(simd) {
                assert_int_equal(simd->fold(op, type) != NULL, folds);
            }
            for (size_t i = 0; folds && i < COUNT(fold_lengths); i++) {
                check_random_fold(op, type, fold_lengths[i]);
                for (size_t p = 0; p < (ts_is_float(type) ? COUNT(pairs) : INTEGER_PAIRS); p++)
                    check_odd_one_out(op, type, fold_lengths[i], pairs[p][0], pairs[p][1]);
            }
        }
    }
}

// One running total would be out by 6 parts in 10,000.
static void test_a_long_sum_stays_accurate(void **state) {
    (void)state;
    static float lanes[1 << 16];
    size_t count = COUNT(lanes);
    for (size_t i = 0; i < count; i++)
        lanes[i] = 0.1F;
    FOR_EACH_LEVEL(simd) {
        float sum;
        simd->fold(TS_OP_FADD, TS_F32)(&sum, (const char *)lanes, 0, 1, count);
        assert_true(fabs(sum / (0.1 * (double)count) - 1) < 2e-5);
    }
}

static void test_a_sum_does_not_depend_on_the_other_rows(void **state) {
    (void)state;
    enum { ROWS = 37, WIDTH = 223 };
    static float lanes[ROWS][WIDTH];
    for (size_t i = 0; i < (size_t)ROWS * WIDTH; i++)
        lanes[i / WIDTH][i % WIDTH] = (float)random_fraction();
    FOR_EACH_LEVEL(simd) {
        TsFold *sum = simd->fold(TS_OP_FADD, TS_F32);
        for (size_t i = 0; i < COUNT(fold_lengths); i++) {
            float together[ROWS], alone[ROWS];
            sum(together, (const char *)lanes, sizeof *lanes, ROWS, fold_lengths[i]);
            for (size_t row = 0; row < ROWS; row++)
                sum(&alone[row], (const char *)lanes[row], 0, 1, fold_lengths[i]);
            assert_memory_equal(together, alone, sizeof alone);
        }
    }
}

typedef enum {
    PACKED,
    PADDED,
    TRANSPOSED,
    ONE_ROW,
    ONE_COLUMN,
    ONE_LANE,
    BACKWARDS,
    SPARSE,
    OVERLAPPING,
    OVERLAPPING_TRANSPOSED,
    LAYOUTS
} Layout;

// `skew` is added to the longer stride, in bytes.
static Matrix lay_out(Layout layout, size_t rows, size_t columns, int bytes, int skew) {
    ptrdiff_t height = (ptrdiff_t)rows, width = (ptrdiff_t)columns;
    ptrdiff_t strides[LAYOUTS][2] = {{width, 1}, {width + 5, 1}, {1, height + 1}, {0, 1}, {1, 0},
                                     {0, 0},     {-width, -1},   {3 * width, 2},  {2, 1}, {1, 2}};
    ptrdiff_t down = strides[layout][0] * bytes, across = strides[layout][1] * bytes;
    return new_matrix(rows, columns, down + (down > across ? skew : 0),
                      across + (down < across ? skew : 0), bytes);
}

// The floats are small integers, whose products add up exactly in any order.
static Matrix dot_operand(TsScalar type, Layout layout, size_t rows, size_t columns) {
    Matrix matrix = lay_out(layout, rows, columns, bytes_of(type), 0);
    for (size_t i = 0; i < matrix.bytes / bytes_of(type); i++)
        set_lane(type, matrix.block, i,
                 type == TS_I32 ? random_lane(type) : lane_of(type, random_below(201) - 100));
    return matrix;
}

static uint64_t model_dot(TsScalar type, TsMatrix a, TsMatrix b, TsMatrix c, size_t row,
                          size_t column, size_t k) {
    uint64_t whole = get_lane(type, lane_at(c, row, column), 0);
    double real = type == TS_I32 ? 0 : ts_float_value(type, whole);
    for (size_t i = 0; i < k; i++) {
        uint64_t x = get_lane(type, lane_at(a, row, i), 0),
                 y = get_lane(type, lane_at(b, i, column), 0);
        if (type == TS_I32)
            whole += x * y;
        else
            real += ts_float_value(type, x) * ts_float_value(type, y);
    }
    return type == TS_I32 ? (uint32_t)whole : lane_of(type, real);
}

static void check_dot(TsScalar type, size_t m, size_t n, size_t k, const Layout layouts[3],
                      bool in_place) {
    Matrix a = dot_operand(type, layouts[0], m, k), b = dot_operand(type, layouts[1], k, n);
    Matrix c = dot_operand(type, layouts[2], m, n);
    size_t bytes = m * n * bytes_of(type),
           scratch_bytes = ts_dot_scratch_bytes(n, k, bytes_of(type));
    char *expected = malloc(bytes);
    for (size_t i = 0; i < m * n; i++)
        set_lane(type, expected, i, model_dot(type, a.view, b.view, c.view, i / n, i % n, k));
    FOR_EACH_LEVEL(simd) {
        char *out = new_guarded(bytes), *scratch = new_guarded(scratch_bytes);
        TsMatrix start = c.view;
        if (in_place)
            start.data = memcpy(out, c.block, bytes);
        simd->dot(type)(out, a.view, b.view, start, m, n, k, scratch);
        if (memcmp(out, expected, bytes) != 0)
            fail_msg("%s: %s dot of %zux%zux%zu, layouts %d, %d and %d", simd->name,
                     ts_scalars[type].name, m, n, k, layouts[0], layouts[1], layouts[2]);
        free_guarded(out, bytes);
        free_guarded(scratch, scratch_bytes);
    }
    free(a.block);
    free(b.block);
    free(c.block);
    free(expected);
}

static void test_dots(void **state) {
    (void)state;
    static const TsScalar types[] = {TS_F32, TS_F64, TS_I32};
    static const size_t sides[] = {1, 2, 3, 4, 7, 8, 13, 16, 17, 32, 37, 64, 119, 128};
    static const size_t depths[] = {1, 2, 5, 16, 32, 33};
    for (size_t t = 0; t < COUNT(types); t++) {
        for (size_t i = 0; i < COUNT(sides) * COUNT(sides); i++) {
            size_t m = sides[i / COUNT(sides)], n = sides[i % COUNT(sides)];
            for (Layout b = 0; b < LAYOUTS; b++) {
                bool in_place = random_below(3) == 0;
                Layout layouts[] = {random_below(LAYOUTS), b,
                                    in_place ? PACKED : random_below(LAYOUTS)};
                check_dot(types[t], m, n, depths[random_below(COUNT(depths))], layouts, in_place);
            }
        }
    }
}

static void check_copy(size_t rows, size_t columns, int bytes, Layout to_layout, Layout from_layout,
                       int skew) {
    Matrix from = lay_out(from_layout, rows, columns, bytes, skew);
    Matrix expected = lay_out(to_layout, rows, columns, bytes, skew);
    for (size_t i = 0; i < from.bytes; i++)
        from.block[i] = (char)random_bits();
    memset(expected.block, GUARD, expected.bytes);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < columns; i++)
            memcpy(lane_at(expected.view, row, i), lane_at(from.view, row, i), bytes);
    FOR_EACH_LEVEL(simd) {
        char *out = new_guarded(skew + expected.bytes);
        TsMatrix to = expected.view;
        to.data = out + skew + (expected.view.data - expected.block);
        simd->copy(to, from.view, rows, columns, bytes);
        if (memcmp(out + skew, expected.block, expected.bytes) != 0)
            fail_msg("%s: copy of %zux%zu lanes of %d bytes, layout %d to %d, skew %d", simd->name,
                     rows, columns, bytes, from_layout, to_layout, skew);
        free_guarded(out, skew + expected.bytes);
    }
    free(from.block);
    free(expected.block);
}

static void test_copies(void **state) {
    (void)state;
    static const size_t shapes[][2] = {{1, 1},    {1, 37},   {37, 1},  {2, 2},   {3, 5},
                                       {4, 4},    {16, 16},  {17, 35}, {64, 64}, {70, 19},
                                       {19, 131}, {3, 1031}, {2, 2083}};
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (int bytes = 1; bytes <= 8; bytes *= 2)
            for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++)
                for (int skew = 0; skew < 2; skew++)
                    check_copy(shapes[i][0], shapes[i][1], bytes, pair / LAYOUTS, pair % LAYOUTS,
                               skew);
}

// Long rows are walked in parts, so every lane takes its turn as the only one that fits.
static void test_searches(void **state) {
    (void)state;
    static const size_t lengths[] = {1, 7, 100, 2083};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        for (int bytes = 1; bytes <= 8; bytes *= 2) {
            char *row = calloc(lengths[i] + 1, bytes);
            TsMatrix lanes = {row, 0, bytes};
            for (size_t lane = 0; lane <= lengths[i]; lane++) {
                ts_lane_write(row + lane * bytes, bytes, 0x45);
                FOR_EACH_LEVEL(simd) {
                    assert_int_equal(
                        simd->search(lanes, 1, lengths[i], bytes, (TsPattern){15, 4, 2}),
                        lane < lengths[i]);
                }
                ts_lane_write(row + lane * bytes, bytes, 0x47);
            }
            free(row);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folds),
        cmocka_unit_test(test_a_long_sum_stays_accurate),
        cmocka_unit_test(test_a_sum_does_not_depend_on_the_other_rows),
        cmocka_unit_test(test_dots),
        cmocka_unit_test(test_copies),
        cmocka_unit_test(test_searches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
