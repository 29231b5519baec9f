// One kernel serves many launches, one after another and at once.
#include "samples.h"

#include <pthread.h>

enum { LAUNCHES = 100000, THREADS = 3, THREAD_LAUNCHES = 3, WORDS = 8 };

// Every hundredth overruns its source.
static void launch_copies(const tilesan_kernel *kernel, tilesan_report *report, int count) {
    int32_t from[WORDS] = {1, 2, 3}, to[WORDS];
    for (int i = 0; i < count; i++) {
        bool is_faulty = i % 100 == 0;
        tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
        tilesan_launch_set(launch, TILESAN_THREADS, 1);
        add_words(launch, "from", from, WORDS - is_faulty);
        add_words(launch, "to", to, WORDS);
        assert_int_equal(tilesan_launch_run(launch, -1),
                         is_faulty ? TILESAN_FAULT : TILESAN_FINISHED);
        assert_true(tilesan_report_add(report, launch));
        tilesan_launch_destroy(launch);
    }
}

// Neither the kernel nor the report may grow.
static void a_hundred_thousand_launches_leak_nothing(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    tilesan_report *report = tilesan_report_create();
    launch_copies(kernel, report, 2);
    int64_t blocks = live_blocks();
    launch_copies(kernel, report, LAUNCHES);
    assert_int_equal(live_blocks(), blocks);
    assert_int_equal(tilesan_report_count(report, TILESAN_LAUNCHES), LAUNCHES + 2);
    assert_int_equal(tilesan_report_count(report, TILESAN_ENTRIES), 1);
    tilesan_report_destroy(report);
    tilesan_kernel_destroy(kernel);
}

typedef struct {
    Input input;
    const tilesan_kernel *kernel;
    const char *expected;
    int matches;
} Launcher;

static void *launch_again_and_again(void *state) {
    Launcher *launcher = state;
    for (int i = 0; i < THREAD_LAUNCHES; i++) {
        char *json = json_of(launcher->kernel, launcher->input, i % 2 ? HAS_THREADS : 0);
        launcher->matches += json && strcmp(json, launcher->expected) == 0;
        tilesan_free(json);
    }
    return NULL;
}

// The expected report comes from another import, so that the threads are the first to use theirs.
static void launch_at_once(Input input) {
    tilesan_kernel *kernel = sample_kernel(input.text, input.size);
    char *expected = json_of(kernel, input, 0);
    tilesan_kernel_destroy(kernel);
    kernel = sample_kernel(input.text, input.size);
    Launcher launchers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        launchers[i] = (Launcher){input, kernel, expected, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, launch_again_and_again, &launchers[i]),
                         0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(launchers[i].matches, THREAD_LAUNCHES);
    tilesan_free(expected);
    tilesan_kernel_destroy(kernel);
}

static void threads_launch_one_kernel_at_once(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", launch_at_once);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_hundred_thousand_launches_leak_nothing),
                                       cmocka_unit_test(threads_launch_one_kernel_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
