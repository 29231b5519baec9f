// Whole kernels, as Triton prints those of kernels/sources.py, on every level of SIMD.
#include "kernels.h"

#include "base/scalar.h"
#include "simd/simd.h"

#include <math.h>

typedef struct {
    tilesan_kernel *kernel;
    tilesan_launch *launch;
} Run;

static Run start(const char *name, int programs) {
    char path[4096], text[16384];
    snprintf(path, sizeof path, "%s/%s.mlir", KERNELS, name);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    size_t length = fread(text, 1, sizeof text, file);
    fclose(file);
    assert_in_range(length, 1, sizeof text - 1);
    tilesan_kernel *kernel = tilesan_kernel_from_triton(text, length, NULL, 0);
    Run run = {kernel, tilesan_launch_create(kernel, programs, 1, 1)};
    tilesan_launch_set(run.launch, TILESAN_THREADS, 3);
    return run;
}

#define ADD(run, array, count, dtype)                                                              \
    tilesan_launch_add_tensor((run).launch, #array, array, (count) * sizeof *(array),              \
                              (uintptr_t)(array), 0, dtype, sizeof *(array), 1, &(int64_t){count}, \
                              &(int64_t){1})

static void finish(Run run, int exit_status, const char *part) {
    tilesan_launch_run(run.launch, -1);
    assert_reports(run.launch, exit_status, part);
    tilesan_kernel_destroy(run.kernel);
}

static const char clean[] = "\"findings\": []";

enum { ROWS = 64, COLUMNS = 101, CELLS = ROWS * COLUMNS };

static Run start_softmax(float *x, int64_t x_count, float *out) {
    Run run = start("softmax", ROWS);
    ADD(run, x, x_count, "float32");
    ADD(run, out, CELLS, "float32");
    tilesan_launch_add_integer(run.launch, "columns", COLUMNS);
    return run;
}

static void softmax_matches_doubles(void **state) {
    (void)state;
    static float x[CELLS], out[CELLS];
    uint64_t seed = 1;
    for (int i = 0; i < CELLS; i++)
        x[i] = (float)draw(&seed, 2000) / 128 - 8;
    tilesan_poison(out, sizeof out);
    finish(start_softmax(x, CELLS, out), 0, clean);
    for (int first = 0; first < CELLS; first += COLUMNS) {
        double total = 0;
        for (int i = first; i < first + COLUMNS; i++)
            total += exp((double)x[i]);
        for (int i = first; i < first + COLUMNS; i++)
            assert_true(fabs(out[i] * total / exp((double)x[i]) - 1) < 2e-6);
    }
}

static void softmax_finds_a_short_or_unwritten_input(void **state) {
    (void)state;
    static float x[CELLS], out[CELLS];
    memset(x, 0, sizeof x);
    finish(start_softmax(x, CELLS - 1, out), 86, "\"program\": [63, 0, 0]");
    tilesan_poison(x + CELLS / 2, sizeof *x);
    finish(start_softmax(x, CELLS, out), 86, "\"kind\": \"uninitialized\"");
}

// The products of small integers add up exactly, in any order.
static void matmul_of_halves_is_exact(void **state) {
    (void)state;
    enum { DEPTH = 75, WIDTH = 32, AS = ROWS * DEPTH, BS = DEPTH * WIDTH, OUTS = ROWS * WIDTH };
    static uint16_t a[AS], b[BS];
    static float out[OUTS];
    uint64_t seed = 2;
    for (int i = 0; i < AS + BS; i++)
        *(i < AS ? &a[i] : &b[i - AS]) =
            (uint16_t)ts_float_bits(TS_F16, (double)draw(&seed, 201) - 100, TS_ROUND_NEAREST);
    tilesan_poison(out, sizeof out);
    Run run = start("matmul", ROWS / 32);
    ADD(run, a, AS, "float16");
    ADD(run, b, BS, "float16");
    ADD(run, out, OUTS, "float32");
    tilesan_launch_add_integer(run.launch, "depth", DEPTH);
    finish(run, 0, clean);
    for (int i = 0; i < OUTS; i++) {
        double total = 0;
        for (int k = 0; k < DEPTH; k++)
            total += ts_float_value(TS_F16, a[i / WIDTH * DEPTH + k]) *
                     ts_float_value(TS_F16, b[k * WIDTH + i % WIDTH]);
        assert_true(out[i] == total);
    }
}

// Processors differ in what such casts give, and in whether a `char` has a sign.
static void casts_saturate_and_bytes_are_signed(void **state) {
    (void)state;
    float x[16] = {NAN, -NAN, INFINITY, -INFINITY, 3e9F, -3e9F, -1.9F, 200.5F, -129};
    const int32_t expected[16] = {0, 0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, -1, 200, -129};
    const int8_t halved[16] = {0, 0, -1, 0, -1, 0, -1, -28, 63};
    int32_t integers[16], sums[16];
    int8_t bytes[16];
    Run run = start("quantise", 1);
    ADD(run, x, 16, "float32");
    ADD(run, integers, 16, "int32");
    ADD(run, bytes, 16, "int8");
    ADD(run, sums, 16, "int32");
    finish(run, 0, clean);
    assert_memory_equal(integers, expected, sizeof expected);
    assert_memory_equal(bytes, halved, sizeof halved);
    assert_memory_equal(sums, ((int32_t[]){0, 0, -1, -1, -2, -2, -3, -59, 68}), 9 * sizeof *sums);
}

// (1 + e)^2 - 1 is 2e + e^2, whose last term a rounded product loses.
static void only_fma_is_fused(void **state) {
    (void)state;
    float x[64], plain[64], fused[64];
    for (int i = 0; i < 64; i++)
        x[i] = 1 + 0x1p-15F;
    Run run = start("multiply_add", 1);
    ADD(run, x, 64, "float32");
    ADD(run, plain, 64, "float32");
    ADD(run, fused, 64, "float32");
    finish(run, 0, clean);
    for (int i = 0; i < 64; i++)
        assert_true(plain[i] == 0x1p-14F && fused[i] == 0x1p-14F + 0x1p-30F);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(softmax_matches_doubles),
        cmocka_unit_test(softmax_finds_a_short_or_unwritten_input),
        cmocka_unit_test(matmul_of_halves_is_exact),
        cmocka_unit_test(casts_saturate_and_bytes_are_signed),
        cmocka_unit_test(only_fma_is_fused),
    };
    int failures = 0;
    for (size_t level = 0; ts_simd_level(level); level++) {
        setenv("TILESAN_SIMD", ts_simd_level(level)->name, true);
        print_message("SIMD: %s\n", tilesan_simd());
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
