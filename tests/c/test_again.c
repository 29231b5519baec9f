// Making a launch again, from what it recorded.
#include "api/again.h"
#include "kernels.h"

// Large enough for its pages to be saved one by one.
enum { WORDS = 1 << 19, BLOCK = 8 };

static int32_t *counting(void) {
    int32_t *words = malloc(WORDS * sizeof *words);
    assert_non_null(words);
    for (int32_t i = 0; i < WORDS; i++)
        words[i] = i;
    return words;
}

static const int32_t *argument_of(const tilesan_launch *launch, size_t index) {
    return (const int32_t *)launch->job.buffers.all.items[index + 1].storage.memory;
}

// Moves the words up by a block, and so off their end.
static tilesan_launch *shift(const tilesan_kernel *kernel, int32_t *words, bool is_recorded) {
    tilesan_launch *launch = tilesan_launch_create(kernel, WORDS / BLOCK, 1, 1);
    tilesan_launch_set(launch, TILESAN_KEEP_GOING, true);
    tilesan_launch_set(launch, TILESAN_CHECKS, ts_kind_bit(TS_OUT_OF_BOUNDS));
    tilesan_launch_set(launch, TILESAN_RECORD, is_recorded);
    tilesan_launch_describe(launch, "BLOCK=8", "sample.py", 9);
    add_words(launch, "from", words, WORDS);
    add_words(launch, "to", words + BLOCK, WORDS - BLOCK);
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FINISHED);
    return launch;
}

static void assert_repeats(const tilesan_launch *launch, const int32_t *before,
                           const int32_t *after) {
    tilesan_launch *again = tilesan_launch_again(launch, NULL);
    assert_non_null(again);
    assert_ptr_equal(argument_of(again, 0) + BLOCK, argument_of(again, 1));
    assert_int_equal(memcmp(argument_of(again, 0), before, WORDS * sizeof *before), 0);
    assert_int_equal(tilesan_launch_run(again, -1), TILESAN_FINISHED);
    assert_int_equal(memcmp(argument_of(again, 0), after, WORDS * sizeof *after), 0);
    char *first = report_of(launch), *second = report_of(again);
    assert_contains(first, "out-of-bounds");
    assert_string_equal(first, second);
    tilesan_free(first);
    tilesan_free(second);
    tilesan_launch_destroy(again);
}

static void a_launch_runs_again_on_copies_of_what_it_first_had(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    int32_t *words = counting(), *before = counting(), *after = counting();
    tilesan_launch *launch = shift(kernel, words, true);
    assert_int_equal(words[WORDS - 1], BLOCK - 1);
    memcpy(after, words, WORDS * sizeof *words);
    assert_repeats(launch, before, after);
    assert_repeats(launch, before, after);
    assert_int_equal(memcmp(words, after, WORDS * sizeof *words), 0);
    tilesan_launch_destroy(launch);
    tilesan_kernel_destroy(kernel);
    free(words);
    free(before);
    free(after);
}

static void only_a_recorded_launch_runs_again(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    int32_t *words = counting();
    tilesan_launch *launch = shift(kernel, words, false);
    assert_null(tilesan_launch_again(launch, NULL));
    tilesan_launch_destroy(launch);

    launch = tilesan_launch_create(kernel, 1, 1, 1);
    add_words(launch, "from", words, BLOCK);
    tilesan_launch_set(launch, TILESAN_RECORD, true);
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_UNCHECKED);
    assert_null(tilesan_launch_again(launch, NULL));
    assert_reports(launch, 87, "before its arguments");
    tilesan_kernel_destroy(kernel);
    free(words);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_runs_again_on_copies_of_what_it_first_had),
        cmocka_unit_test(only_a_recorded_launch_runs_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
