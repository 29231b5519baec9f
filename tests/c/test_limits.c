// The limits of docs/limits.md: just past each, a launch is unchecked, and says which it is.
#include "base/arena.h"
#include "base/text.h"
#include "kernels.h"

#include <inttypes.h>

// In `text`, ~ is the number, and what stands between backticks comes that many times, with ? for
// the turn.
typedef struct {
    const char *text;
    int64_t most;
    const char *refusal;
    bool is_costly; // at the limit, so it is only tried past it
} Limit;

static const char *expand_part(TsText *text, const char *at, int64_t number, int64_t turn) {
    for (size_t plain; *at && *at != '`'; at += plain ? plain : 1) {
        plain = strcspn(at, "`~?'");
        if (plain)
            ts_text_append(text, at, plain);
        else if (*at == '\'')
            ts_text_append(text, "\"", 1);
        else
            ts_text_add(text, "%" PRId64, *at == '~' ? number : turn);
    }
    return at + (*at == '`');
}

static char *expand(const char *at, int64_t number) {
    TsText text = {0};
    for (bool repeats = false; *at; repeats = !repeats) {
        const char *part = at;
        for (int64_t turn = 0; turn < (repeats ? number : 1); turn++)
            at = expand_part(&text, part, number, turn);
    }
    return ts_text_take(&text);
}

// Destroys the launch.
static bool is_refused(tilesan_launch *launch, const char *refusal) {
    tilesan_launch_run(launch, 0); // a large constant uses up the first slice
    tilesan_status status = tilesan_launch_run(launch, 0);
    tilesan_report *report = tilesan_report_create();
    assert_true(tilesan_report_add(report, launch));
    char *json = tilesan_report_json(report);
    bool says_so = status == TILESAN_UNCHECKED && strstr(json, refusal);
    tilesan_free(json);
    tilesan_report_destroy(report);
    tilesan_launch_destroy(launch);
    return says_so;
}

static bool refuses(Limit limit, int64_t number) {
    char *text = expand(limit.text, number);
    tilesan_kernel *kernel = strncmp(text, "\"kernel\"", strlen("\"kernel\"")) == 0
                                 ? tilesan_kernel_from_pallas(text, strlen(text))
                                 : tilesan_kernel_from_triton(text, strlen(text), NULL, 0);
    bool result = is_refused(tilesan_launch_create(kernel, 1, 1, 1), limit.refusal);
    tilesan_kernel_destroy(kernel);
    free(text);
    return result;
}

static void check_limits(const Limit *limits, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!limits[i].is_costly && refuses(limits[i], limits[i].most))
            fail_msg("refused too soon: %s", limits[i].refusal);
        if (!refuses(limits[i], limits[i].most + 1))
            fail_msg("not refused: %s", limits[i].refusal);
    }
}

#define MODULE(parameters, body, facts)                                                       \
    "'builtin.module'() ({'tt.func'() <{sym_name = 'f'}> ({^bb0(" parameters "):\n" body "\n" \
    "'tt.return'() : () -> ()}) : () -> ()}) " facts " : () -> ()"
#define TRITON(body) MODULE("", body, "")
#define GLUON(body) MODULE("", body, "{'ttg.num-warps' = 4 : i32, ttg.target = 'cuda:90'}")
#define ZEROS(type) "%z = 'arith.constant'() <{value = dense<0>}> : () -> " type "\n"
#define RECURSE(facts) "'tt.call'() <{callee = @f" facts "}> : () -> ()\n"
#define PTX(text)                                                                              \
    TRITON("%x = 'tt.elementwise_inline_asm'() <{asm_string = '" text "', constraints = '=r'," \
           "packed_element = 1 : i32, pure = true}> : () -> i32")
#define SHARED(shape) \
    "%m = 'ttg.local_alloc'() : () -> !ttg.memdesc<" shape "i8, #s, #smem, mutable>"

static void triton_kernels(void **state) {
    (void)state;
    static const Limit limits[] = {
        {TRITON(ZEROS("tensor<~xi8>")), 1 << 24, "more lanes than the limit of 16777216", false},
        {TRITON(ZEROS("tensor<`1x`i8>")), 24, "more axes than the limit of 24", false},
        {"'op'() {a = `[``]`} : () -> ()", 100, "nests deeper than the limit of 100", false},
        {"`'op'() ({``}) : () -> ()`", 100, "nests deeper than the limit of 100", false},
        {TRITON(RECURSE("")), 0, "calls and branches nest deeper than the limit of 100", true},
        {TRITON(RECURSE("") "`'x'():()->()`"), 21000, "more operations than the limit of 2097152",
         true},
        {TRITON(
             RECURSE(", a = '`..............................................................`'")),
         45000, "with calls inlined, the kernel's MLIR is larger than the limit of 256 MiB", true},
        {"'op'() ({^bb0(`%a?:i1,`%z:i1):}) : () -> ()", 8191,
         "more arguments than the limit of 8192", false},
        {TRITON(
             CONSTANT("%c", "1") "%x = 'tt.extern_elementwise'(`%c, `%c) <{symbol = '__nv_abs'}> "
                                 ": (`i32, `i32) -> i32"),
         63, "more operands or results than the limit of 64", false},
        {TRITON(
             ZEROS("tensor<2xi8>") "`%x?, `%x = 'tt.reduce'(`%z, `%z) <{axis = 0 : i32}> ({^bb0:})"
                                   ": (`tensor<2xi8>, `tensor<2xi8>) -> (`i8, `i8)"),
         127, "more values than the limit of 256", false},
        {TRITON(ZEROS("tensor<~xi8>") "'tt.print'(%z) <{hex = false, isSigned = array<i32: 1>, "
                                      "prefix = ''}> : (tensor<~xi8>) -> ()"),
         1 << 22, "would print more than the limit of 256 MiB", true},
        {PTX("` `"), 64 << 10, "PTX of more than 65536 bytes", false},
        {PTX("`{``}`"), 64, "braces are nested too deeply", false},
        {PTX("mov.b32 $0, `(`1`)`;"), 32, "constant is nested too deeply", false},
        {PTX("`mov.b32 $0, ?;`"), 2048, "more than 2048 registers and constants", true},
        {GLUON(SHARED("`1x`")), 12, "more axes than the limit of 12", false},
        {GLUON(SHARED("65536x~x")), 65536, "more elements than the limit of 4294967296", true},
    };
    check_limits(limits, TS_COUNT(limits));
}

#define JAXPR(parameters, body, facts)                                               \
    "'kernel'() ({^body(" parameters "):\n" body "\n'return'() : () -> ()}) {" facts \
    ", name = 'f', "                                                                 \
    "operands = [], results = [], names = ['x'], target = {name = 'v5e'}} : () -> ()"
#define NO_GRID "grid = [], semantics = [], vmapped_dims = []"
#define TPU(parameters, body) JAXPR(parameters, body, NO_GRID)
#define MOSAIC(grid, cluster, threads)                                           \
    JAXPR("", "",                                                                \
          "is_shipped = false, grid_axes = [" grid "], cluster_axes = [" cluster \
          "], thread_axes = [" threads "]")

static void pallas_kernels(void **state) {
    (void)state;
    static const Limit limits[] = {
        {TPU("%x: !vmem<`1x`int8>", ""), 12, "a ref has more axes than the limit of 12", false},
        {TPU("%x: !hbm<1048576x~xint8>", ""), 1 << 20, "and 1099511627776 in all", true},
        {TPU("%x: !vmem<int8>",
             "%y = 'get'(%x) {args = [`{}, `{}]} : (!vmem<int8>) -> !array<int8>"),
         255, "more transforms than the limit of 256", false},
        {JAXPR("", "", "grid = [`1, `1], semantics = [], vmapped_dims = []"), 11,
         "the grid has more axes than the limit of 12", false},
        {JAXPR("", "", "mesh = [`['a?', 1], `['z', 1]], " NO_GRID), 15,
         "the mesh has more axes than the limit of 16", false},
        {JAXPR("", "", "mesh = [['x', ~]], " NO_GRID), 4096, "more cores than the limit of 4096",
         true},
        {MOSAIC("['x', 65536], ['y', ~]", "", ""), 32767,
         "more blocks than the limit of 2147483647", false},
        {MOSAIC("`['a?', 1], `['z', 1]", "", ""), 8, "more axes than the limit of 9", false},
        {MOSAIC("", "`['a?', 1], `['z', 1]", ""), 2, "more axes than the limit of 3", false},
        {MOSAIC("", "['x', ~]", ""), 16, "a cluster has more blocks than the limit of 16", false},
        {MOSAIC("", "", "['x', ~]"), 8, "more threads than the limit of 32 warps", false},
    };
    check_limits(limits, TS_COUNT(limits));
}

// The length is refused before any of the text is read.
static void text_size(void **state) {
    (void)state;
    size_t length = ((size_t)256 << 20) + 1;
    char *text = calloc(length, 1);
    assert_non_null(text);
    tilesan_kernel *kernel = tilesan_kernel_from_triton(text, length, NULL, 0);
    assert_true(is_refused(tilesan_launch_create(kernel, 1, 1, 1), "the limit of 256 MiB"));
    tilesan_kernel_destroy(kernel);
    free(text);
}

static tilesan_launch *with_option(const tilesan_kernel *kernel, tilesan_option option,
                                   int64_t value) {
    tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
    tilesan_launch_set(launch, option, value);
    return launch;
}

static void grids_and_options(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of("", "");
    for (int64_t past = 0; past <= 1; past++) {
        assert_int_equal(
            is_refused(tilesan_launch_create(kernel, INT32_MAX + past, 1, 1), "too large"), past);
        assert_int_equal(
            is_refused(tilesan_launch_create(kernel, INT32_MAX, INT32_MAX, 2 + past), "too large"),
            past);
        assert_int_equal(
            is_refused(with_option(kernel, TILESAN_RESIDENT, 16384 + past), "to 16384"), past);
        assert_int_equal(is_refused(with_option(kernel, TILESAN_THREADS, 1024 + past), "to 1024"),
                         past);
        assert_int_equal(is_refused(with_option(kernel, TILESAN_WARPS, 1024 + past), "to 1024"),
                         past);
    }
    tilesan_kernel_destroy(kernel);
}

// An empty grid touches none of the memory.
static tilesan_launch *with_tensor(const tilesan_kernel *kernel, size_t bytes, size_t rank) {
    static char memory[1];
    int64_t ones[65];
    for (size_t i = 0; i < TS_COUNT(ones); i++)
        ones[i] = 1;
    tilesan_launch *launch = tilesan_launch_create(kernel, 0, 1, 1);
    tilesan_launch_add_tensor(launch, "x", memory, bytes, 0, 0, "int8", 1, rank, ones, ones);
    return launch;
}

// Each axis but the two finest doubles the ways to reach a byte.
static tilesan_launch *with_interleaved(const tilesan_kernel *kernel, size_t rank) {
    int64_t shape[32], strides[32];
    for (size_t i = 0; i < rank; i++) {
        shape[i] = 2;
        strides[i] = 1000 + 2 * (int64_t)i;
    }
    tilesan_launch *launch = tilesan_launch_create(kernel, 0, 1, 1);
    tilesan_launch_add_tensor(launch, "x", NULL, 0, 0, 0, "int8", 1, rank, shape, strides);
    return launch;
}

static void tensors(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of("%x: !tt.ptr<i8>", "");
    for (size_t past = 0; past <= 1; past++) {
        assert_int_equal(is_refused(with_tensor(kernel, 1, 64 + past), "limit of 64"), past);
        assert_int_equal(is_refused(with_interleaved(kernel, 22 + past), "interleave"), past);
        assert_int_equal(
            is_refused(with_tensor(kernel, ((size_t)1 << 56) + past, 1), "limit of 2^56"), past);
    }
    tilesan_kernel_destroy(kernel);
}

// A kernel would have to fill all that memory to show it, so the arena is asked directly.
static void working_memory(void **state) {
    (void)state;
    static TsTrap trap;
    static TsArena arena = {.trap = &trap};
    if (setjmp(trap.jump) == 0) {
        ts_arena_alloc(&arena, 1, 1);
        ts_arena_alloc(&arena, ((size_t)16 << 30) - 1024, 1);
    }
    assert_contains(trap.message, "more working memory than the limit of 16 GiB");
    ts_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(triton_kernels), cmocka_unit_test(pallas_kernels),
        cmocka_unit_test(text_size),      cmocka_unit_test(grids_and_options),
        cmocka_unit_test(tensors),        cmocka_unit_test(working_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
