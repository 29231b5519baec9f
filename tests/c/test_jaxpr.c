// Jaxprs that JAX would never make: each is refused with its cause, or runs within its buffers.
#include "kernels.h"

#include <stdio.h>

#define TILE "!array<2x4xfloat32>"
#define WORD "!array<int32>"

// The operations have `%x`, a tile, and `%n`, an integer. They are written with single quotes.
static tilesan_kernel *kernel_around(const char *operations) {
    static char text[8192];
    int length = snprintf(
        text, sizeof text,
        "'kernel'() ({ ^body(%%out: !vmem<2x4xfloat32>):\n"
        "%%x = 'iota'() {dimension = 1} : () -> " TILE "\n"
        "%%n = 'constant'() {lanes = [1]} : () -> " WORD "\n"
        "%s\n"
        "%%old = 'swap'(%%out, %%y) {args = []} : (!vmem<2x4xfloat32>, " TILE ") -> " TILE "\n"
        "'return'() : () -> () }) {operands = [], results = [{dtype = 'float32', shape = [2, 4]}],"
        " name = 'k', names = ['out'], aliases = [], core_axis = 'core', cores = 1,"
        " target = {name = 'v5e', cores = 1, vmem_bytes = 4096, smem_bytes = 4096}} : () -> ()",
        operations);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return tilesan_kernel_from_pallas(text, (size_t)length);
}

static tilesan_launch *launch_into(const tilesan_kernel *kernel, float *out) {
    tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
    tilesan_launch_add_array(launch, out, 8 * sizeof *out);
    return launch;
}

#define OF_TILE(name, parameters) "%y = '" name "'(%x) {" parameters "} : (" TILE ") -> " TILE

static void a_malformed_operation_is_unchecked_with_its_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {OF_TILE("sort", ""), "the operation `sort` is not supported"},
        {OF_TILE("add", ""), "`add` has too few operands"},
        {OF_TILE("jit", ""), "`jit` lacks a body"},
        {OF_TILE("transpose", ""), "`transpose` lacks `permutation`"},
        {OF_TILE("transpose", "permutation = [0, 0]"), "names an axis twice"},
        {OF_TILE("transpose", "permutation = [1, 0]"), "has values of the wrong types"},
        {OF_TILE("reduce_sum", "axes = [2]"), "names an axis that its array lacks"},
        {OF_TILE("reduce_or", "axes = []"), "has floats where it needs integers"},
        {OF_TILE("integer_pow", "y = 'two'"), "is not an integer"},
        {OF_TILE("integer_pow", "y = 4294967296"), "is out of range"},
        {OF_TILE("tile", "reps = [1, 99999999]"), "more lanes than the limit"},
        {OF_TILE("slice", "start_indices = [0, 1]"), "`slice` cannot take these"},
        {OF_TILE("constant", "lanes = [1, 2]"), "has the wrong number of lanes"},
        {OF_TILE("debug_print", "pieces = [[0]]"), "lacks `operand`"},
        {"%y = 'neg'(%y) : (" TILE ") -> " TILE, "uses a value before it is made"},
        {"%y = 'neg'(%out) : (" TILE ") -> " TILE, "has a ref where it needs an array"},
        {"%y = 'neg'(%x) : (" TILE ") -> !array<2x4xcomplex64>", "`complex64` is not supported"},
        {"%y = 'neg'(%x) : (" TILE ") -> !array<0x4xfloat32>", "with an empty array"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        float out[8];
        tilesan_kernel *kernel = kernel_around(cases[i][0]);
        tilesan_launch *launch = launch_into(kernel, out);
        assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_UNCHECKED);
        assert_reports(launch, 87, cases[i][1]);
        tilesan_kernel_destroy(kernel);
    }
}

static const char sound[] =
    "%z = 'constant'() {lanes = [0]} : () -> !array<float32>\n"
    "%a = 'pad'(%x, %z) {padding_config = [[1, 0, 1], [0, 0, 0]]} : (" TILE ", !array<float32>)"
    " -> !array<4x4xfloat32>\n"
    "%b = 'dot_general'(%x, %a) {dimension_numbers = [[[1], [1]], [[], []]]}"
    " : (" TILE ", !array<4x4xfloat32>) -> " TILE "\n"
    "%c = 'roll'(%b, %n) {axis = 1, stride = 1, stride_axis = 0} : (" TILE ", " WORD ") -> " TILE
    "\n"
    "%d = 'bitcast'(%c) {dim = 0} : (" TILE ") -> !array<8x4xint8>\n"
    "%e = 'bitcast'(%d) {dim = 0} : (!array<8x4xint8>) -> " TILE "\n"
    "%y = 'scan'(%e) ({ ^body(%f: " TILE "):\n"
    "  %g = 'cumsum'(%f) {axis = 0} : (" TILE ") -> " TILE "\n"
    "  'return'(%g) : (" TILE ") -> () }) {length = 2, num_consts = 0, num_carry = 1}"
    " : (" TILE ") -> " TILE;

static void any_number_may_be_wrong(void **state) {
    (void)state;
    static const char *const numbers[] = {"0", "1", "3", "-1", "25", "2147483647", "-2147483647"};
    size_t endings[TILESAN_UNCHECKED + 1] = {0};
    for (int at = 0; sound[at]; at++) {
        for (size_t i = 0; strchr("01248", sound[at]) && i < sizeof numbers / sizeof *numbers;
             i++) {
            char text[2 * sizeof sound + 16];
            snprintf(text, sizeof text, "%.*s%s%s", at, sound, numbers[i], sound + at + 1);
            float canvas[24] = {0};
            tilesan_kernel *kernel = kernel_around(text);
            tilesan_launch *launch = launch_into(kernel, canvas + 8);
            endings[tilesan_launch_run(launch, 10)]++;
            assert_memory_equal(canvas, (float[8]){0}, sizeof(float[8]));
            assert_memory_equal(canvas + 16, (float[8]){0}, sizeof(float[8]));
            tilesan_launch_destroy(launch);
            tilesan_kernel_destroy(kernel);
        }
    }
    assert_true(endings[TILESAN_FINISHED] && endings[TILESAN_UNCHECKED]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_malformed_operation_is_unchecked_with_its_cause),
        cmocka_unit_test(any_number_may_be_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
