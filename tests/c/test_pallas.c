// Pallas kernels through the public header, with good input and bad.
#include "kernels.h"

#include <ctype.h>

#define SLICE(start, size) "{start = " start ", size = " size ", stride = 1, type = 'Slice'}"
#define INDICES(indices) "{indices = [" indices "], type = 'NDIndexer'}"
#define AT(operand, transforms) \
    "{ref = {operand = " operand "}, transforms = [" transforms "], type = 'TransformedRef'}"
#define BLOCK(rows)                 \
    "{shape = [{block_size = " rows \
    ", type = 'Blocked'}, {block_size = 4, type = 'Blocked'}], trivial = false}"

// Two devices. Each step adds, to its block of `x`, 8 rows of the other device's `far`. `table` has
// the first of those rows, and that device. To spare escapes, the text has ' for ".
// clang-format off
static const char *const lines[] = {
    "'kernel'() ({ ^body(%table: !smem<2xint32>, %x: !vmem<8x4xint32>, %far: !hbm<16x4xint32>,",
    "%out: !vmem<8x4xint32>, %slots: !vmem<4x8x4xint32>, %sems: !semaphore<2xdma>):",
    "%step = 'program_id'() {axis = 0} : () -> !array<int32>",
    "%row = 'get'(%table) {args = [" INDICES("0") "]} : (!smem<2xint32>) -> !array<int32>",
    "%peer = 'get'(%table) {args = [" INDICES("1") "]} : (!smem<2xint32>) -> !array<int32>",
    "'dma_start'(%far, %row, %slots, %step, %sems, %peer) {args = [",
        AT("0", INDICES(SLICE("{operand = 1}", "8"))) ",",
        AT("2", INDICES("{operand = 3}")) ",",
        AT("4", INDICES("1")) ",",
        AT("4", INDICES("0")) ",",
        "{type = 'dict', items = [['x', {operand = 5}]]}], device_id_type = 'mesh',",
        "at = [['sample.py', 2, 5]]} : (!hbm<16x4xint32>, !array<int32>, !vmem<4x8x4xint32>,",
        "!array<int32>, !semaphore<2xdma>, !array<int32>) -> ()",
    "'dma_wait'(%x, %sems) {args = [{operand = 0}, {operand = 0},",
        AT("1", INDICES("0")) "]} : (!vmem<8x4xint32>, !semaphore<2xdma>) -> ()",
    "'dma_wait'(%x, %sems) {args = [{operand = 0}, {operand = 0},",
        AT("1", INDICES("1")) "]} : (!vmem<8x4xint32>, !semaphore<2xdma>) -> ()",
    "'run_scoped'(%peer) ({ ^body(%to: !array<int32>, %done: !semaphore<regular>):",
        "'semaphore_signal'(%done, %to) {args = [{operand = 0}, [], 1, [{operand = 1}], unit],",
            "device_id_type = 'mesh'} : (!semaphore<regular>, !array<int32>) -> ()",
        "'semaphore_wait'(%done) {args = [{operand = 0}, [], 1, 1]} : (!semaphore<regular>) -> ()",
        "'return'() : () -> () }) {names = ['to', 'done']} : (!array<int32>) -> ()",
    "%own = 'get'(%x) {args = []} : (!vmem<8x4xint32>) -> !array<8x4xint32>",
    "%got = 'get'(%slots, %step) {args = [",
        "{dtype = 'int16', type = 'BitcastTransform'},",
        "{dtype = 'int32', type = 'BitcastTransform'},",
        "{permutation = [1, 0, 2], type = 'TransposeTransform'},",
        "{shape = [8, 4, 8], type = 'PadTransform'},",
        INDICES(SLICE("0", "8") ", {operand = 1}, " SLICE("0", "4")) ",",
        "{shape = [8, 4], type = 'ReshapeTransform'}]}",
        ": (!vmem<4x8x4xint32>, !array<int32>) -> !array<8x4xint32>",
    "%sum = 'add'(%own, %got) : (!array<8x4xint32>, !array<8x4xint32>) -> !array<8x4xint32>",
    "%old = 'swap'(%out, %sum) {args = []}",
        ": (!vmem<8x4xint32>, !array<8x4xint32>) -> !array<8x4xint32>",
    "'return'() : () -> () },",
    "{ ^body(%i: !array<int32>, %t: !smem<2xint32>):",
        "%zero = 'constant'() {lanes = [0]} : () -> !array<int32>",
        "'return'(%i, %zero) : (!array<int32>, !array<int32>) -> () },",
    "{ ^body(): 'return'() : () -> () },",
    "{ ^body(%j: !array<int32>, %u: !smem<2xint32>):",
        "%first = 'constant'() {lanes = [0]} : () -> !array<int32>",
        "'return'(%j, %first) : (!array<int32>, !array<int32>) -> () })",
    "{name = 'sample', names = ['table', 'x', 'far', 'out', 'slots', 'sems'],",
        "operands = [{dtype = 'int32', shape = [2]}, {dtype = 'int32', shape = [16, 4]},",
        "{dtype = 'int32', shape = [16, 4]}], results = [{dtype = 'int32', shape = [16, 4]}],",
        "aliases = [], grid = [2], grid_names = [unit], vmapped_dims = [],",
        "semantics = ['arbitrary'], prefetch = 1, blocks = [",
        BLOCK("8") ", unit,",
        BLOCK("8") "],",
        "at = [['sample.py', 9, 1]], mesh = [['x', 2]],",
        "target = {name = 'v5e', cores = 1, vmem_bytes = 65536, smem_bytes = 1024}} : () -> ()",
};
// clang-format on

enum { DEVICES = 2, ARRAYS = 4, ELEMENTS = 64, MOST_TEXT = 1 << 13 };
enum { TABLE, X, FAR, OUT };

// Each array has an allocation of its own, for the sanitizers to guard.
typedef struct {
    char text[MOST_TEXT];
    int32_t *arrays[DEVICES * ARRAYS];
    size_t bytes[DEVICES * ARRAYS];
} Sample;

static int open_sample(void **state) {
    Sample *sample = *state = calloc(1, sizeof *sample);
    for (size_t i = 0, length = 0; i < sizeof lines / sizeof *lines; i++)
        length += (size_t)snprintf(sample->text + length, MOST_TEXT - length, "%s%s", i ? "\n" : "",
                                   lines[i]);
    for (char *quote = sample->text; (quote = strchr(quote, '\''));)
        *quote = '"';
    for (int i = 0; i < DEVICES * ARRAYS; i++) {
        int count = i % ARRAYS == TABLE ? 2 : ELEMENTS;
        sample->bytes[i] = (size_t)count * sizeof(int32_t);
        sample->arrays[i] = malloc(sample->bytes[i]);
        for (int k = 0; k < count; k++)
            sample->arrays[i][k] = i % ARRAYS != TABLE ? 100 * i + k : k ? !i : 8;
    }
    return 0;
}

static int close_sample(void **state) {
    Sample *sample = *state;
    for (int i = 0; i < DEVICES * ARRAYS; i++)
        free(sample->arrays[i]);
    free(sample);
    return 0;
}

static tilesan_kernel *import(const char *text, size_t length) {
    char *exact = memcpy(malloc(length + !length), text, length);
    tilesan_kernel *kernel = tilesan_kernel_from_pallas(exact, length);
    free(exact);
    assert_non_null(kernel);
    return kernel;
}

static tilesan_launch *launch_of(const tilesan_kernel *kernel, const Sample *sample, int count) {
    tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
    for (int i = 0; i < count; i++)
        tilesan_launch_add_array(launch, sample->arrays[i % (DEVICES * ARRAYS)],
                                 sample->bytes[i % (DEVICES * ARRAYS)]);
    return launch;
}

static void assert_ends(const Sample *sample, size_t length, int count, int status,
                        const char *part) {
    tilesan_kernel *kernel = import(sample->text, length);
    tilesan_launch *launch = launch_of(kernel, sample, count);
    tilesan_launch_run(launch, -1);
    assert_reports(launch, status, part);
    tilesan_kernel_destroy(kernel);
}

static void assert_whole_ends(const Sample *sample, int status, const char *part) {
    assert_ends(sample, strlen(sample->text), DEVICES * ARRAYS, status, part);
}

static void the_sample_gives_its_result(void **state) {
    const Sample *sample = *state;
    assert_whole_ends(sample, 0, "\"launches\": 1");
    for (int own = 0, other = ARRAYS; other >= 0; own += ARRAYS, other -= ARRAYS)
        for (int k = 0; k < ELEMENTS; k++)
            assert_int_equal(sample->arrays[own + OUT][k],
                             sample->arrays[own + X][k] + sample->arrays[other + FAR][32 + k % 32]);
}

static void wild_indices_are_out_of_bounds(void **state) {
    Sample *sample = *state;
    const int32_t wild[] = {INT32_MIN, -1, 9, INT32_MAX};
    for (int entry = 0; entry < 2; entry++) {
        int32_t *number = &sample->arrays[TABLE][entry], good = *number;
        for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
            *number = wild[i];
            assert_whole_ends(sample, 86, "out-of-bounds");
        }
        *number = good;
    }
}

static void wrong_arrays_are_refused(void **state) {
    Sample *sample = *state;
    for (int count = 0; count < 2 * DEVICES * ARRAYS; count++)
        if (count != DEVICES * ARRAYS)
            assert_ends(sample, strlen(sample->text), count, 87, "takes 8 arrays, but got");
    for (int i = 0; i < DEVICES * ARRAYS; i++) {
        size_t bytes = sample->bytes[i];
        const size_t wrong[] = {0, bytes - 1, bytes + 4};
        for (size_t k = 0; k < sizeof wrong / sizeof *wrong; k++) {
            sample->bytes[i] = wrong[k];
            assert_whole_ends(sample, 87, "bytes, but got");
        }
        sample->bytes[i] = bytes;
        int32_t *memory = sample->arrays[i];
        sample->arrays[i] = NULL;
        assert_whole_ends(sample, 87, "missing");
        sample->arrays[i] = memory;
    }
}

static void truncated_text_is_unchecked(void **state) {
    const Sample *sample = *state;
    for (size_t length = 0, whole = strlen(sample->text); length < whole; length++)
        assert_ends(sample, length, DEVICES * ARRAYS, 87, "\"reason\"");
}

// Replaces a number, a word or a bracketed group, mostly with another that parses.
static void mutate(char *text, uint64_t *seed) {
    static const char *const numbers[] = {"0",
                                          "1",
                                          "2",
                                          "3",
                                          "4",
                                          "7",
                                          "8",
                                          "16",
                                          "-1",
                                          "2147483647",
                                          "-2147483648",
                                          "9223372036854775807",
                                          "-9223372036854775808"};
    static const char *const words[] = {"unit",          "true",    "int8",      "bool",
                                        "float32",       "Element", "Squeezed",  "parallel",
                                        "core_parallel", "logical", "hbm",       "smem",
                                        "semaphore",     "array",   "addupdate", "ReshapeTransform",
                                        "Slice"};
    static const char *const groups[] = {"[]",       "unit",          "{}",
                                         "[0]",      "[[0, 0]]",      "[[1, 0]]",
                                         "[[2, 0]]", "{operand = 0}", "{operand = 1}"};
    size_t length = strlen(text), start, end;
    const char *with = NULL;
    while (!with) {
        end = start = draw(seed, (uint32_t)length);
        if (isdigit(text[start])) {
            end += strspn(text + start, "0123456789");
            with = numbers[draw(seed, sizeof numbers / sizeof *numbers)];
            // A type's size stays small, as the memory would really be taken.
            with = text[end] == 'x' && strlen(with) > 2 ? NULL : with;
        } else if (strchr("\"!", text[start]) && isalpha(text[start + 1]) && !draw(seed, 2)) {
            for (end = ++start; isalnum(text[end]) || text[end] == '_';)
                end++;
            with = words[draw(seed, sizeof words / sizeof *words)];
        } else if (strchr("[{", text[start])) {
            for (int depth = 0; end < length && (depth || end == start); end++)
                depth += !!strchr("[{", text[end]) - !!strchr("]}", text[end]);
            with = groups[draw(seed, sizeof groups / sizeof *groups)];
        }
    }
    char old[MOST_TEXT];
    memcpy(old, text, length + 1);
    assert_true(snprintf(text + start, MOST_TEXT - start, "%s%s", with, old + end) > 0);
}

static void mutated_text_ends_in_a_verdict(void **state) {
    const Sample *sample = *state;
    enum { MUTANTS = 4000 };
    int verdicts[TILESAN_UNCHECKED + 1] = {0};
    for (uint64_t number = 0; number < MUTANTS; number++) {
        uint64_t seed = number;
        char text[MOST_TEXT];
        memcpy(text, sample->text, MOST_TEXT);
        for (uint32_t left = 1 + draw(&seed, 3); left--;)
            mutate(text, &seed);
        tilesan_kernel *kernel = import(text, strlen(text));
        tilesan_launch *launch = launch_of(kernel, sample, DEVICES * ARRAYS);
        for (int option = 0; option < 2; option++)
            tilesan_launch_set(launch, option ? TILESAN_KEEP_GOING : TILESAN_READS_OUTSIDE,
                               draw(&seed, 2));
        verdicts[tilesan_launch_run(launch, 20)]++;
        tilesan_report *report = tilesan_report_create();
        assert_true(tilesan_report_add(report, launch));
        tilesan_free(tilesan_report_json(report));
        tilesan_free(tilesan_report_entry(report, 0, false));
        tilesan_report_destroy(report);
        tilesan_launch_destroy(launch);
        tilesan_kernel_destroy(kernel);
    }
    assert_true(verdicts[TILESAN_FINISHED] && verdicts[TILESAN_FAULT] &&
                verdicts[TILESAN_UNCHECKED]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_sample, close_sample)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_sample_gives_its_result),    TEST(wild_indices_are_out_of_bounds),
        TEST(wrong_arrays_are_refused),       TEST(truncated_text_is_unchecked),
        TEST(mutated_text_ends_in_a_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
