// Threads, slices of time and programs that wait: none of them may show in a result.
#include "check/clocks.h"
#include "kernels.h"

#include <pthread.h>

enum { PROGRAMS = 20000 };

static const int thread_counts[] = {1, 2, 7};
#define FOR_EACH_THREAD_COUNT(threads) \
    for (const int *threads = thread_counts; threads < thread_counts + 3; threads++)

static tilesan_launch *launch_on(const tilesan_kernel *kernel, int64_t programs, int threads) {
    tilesan_launch *launch = tilesan_launch_create(kernel, programs, 1, 1);
    tilesan_launch_set(launch, TILESAN_THREADS, threads);
    return launch;
}

// The shortest slices give the most stops and starts.
static tilesan_status run_in_slices(tilesan_launch *launch) {
    tilesan_status status;
    for (int slice = 0; (status = tilesan_launch_run(launch, slice % 2)) == TILESAN_RUNNING;)
        slice++;
    return status;
}

static void the_lowest_faulty_program_is_named(void **state) {
    (void)state;
    static int32_t from[8 * PROGRAMS], to[8 * PROGRAMS];
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    for (int keeps_going = 0; keeps_going < 2; keeps_going++) {
        FOR_EACH_THREAD_COUNT(threads) {
            tilesan_launch *launch = launch_on(kernel, PROGRAMS, *threads);
            tilesan_launch_set(launch, TILESAN_KEEP_GOING, keeps_going);
            add_words(launch, "from", from, INT64_C(8) * PROGRAMS);
            add_words(launch, "to", to, 8 * 12345 + 1);
            assert_int_equal(run_in_slices(launch), keeps_going ? TILESAN_FINISHED : TILESAN_FAULT);
            assert_int_equal(tilesan_launch_progress(launch), keeps_going ? PROGRAMS : 12345);
            tilesan_report *report = tilesan_report_create();
            assert_true(tilesan_report_add(report, launch));
            char *json = tilesan_report_json(report);
            assert_contains(json, keeps_going ? "\"count\": 7655," : "\"count\": 1,");
            tilesan_free(json);
            tilesan_report_destroy(report);
            assert_reports(launch, 86, "\"program\": [12345, 0, 0]");
        }
    }
    tilesan_kernel_destroy(kernel);
}

static void float_atomics_add_in_the_order_of_programs(void **state) {
    (void)state;
    tilesan_kernel *kernel =
        kernel_of("%sum: !tt.ptr<f32>",
                  PROGRAM_ID "%x = 'arith.sitofp'(%pid) : (i32) -> f32\n"
                             "%old = 'tt.atomic_rmw'(%sum, %x) <{atomic_rmw_op = 5 : i32}> : "
                             "(!tt.ptr<f32>, f32) -> f32");
    float expected = 0;
    for (int program = 0; program < PROGRAMS; program++)
        expected += (float)program;
    FOR_EACH_THREAD_COUNT(threads) {
        float sum = 0;
        tilesan_launch *launch = launch_on(kernel, PROGRAMS, *threads);
        add_words(launch, "sum", &sum, 1);
        assert_int_equal(run_in_slices(launch), TILESAN_FINISHED);
        assert_true(sum == expected);
        tilesan_launch_destroy(launch);
    }
    tilesan_kernel_destroy(kernel);
}

static void output_comes_in_the_order_of_programs(void **state) {
    (void)state;
    enum { LINES = 50000 }; // more than a launch holds back
    tilesan_kernel *kernel =
        kernel_of("", PROGRAM_ID
                  "'tt.print'(%pid) <{hex = false, isSigned = array<i32: 1>, prefix = ' p: '}> "
                  ": (i32) -> ()");
    FOR_EACH_THREAD_COUNT(threads) {
        tilesan_launch *launch = launch_on(kernel, LINES, *threads);
        int program = 0, runs = 0;
        for (tilesan_status status = TILESAN_RUNNING; status == TILESAN_RUNNING; runs++) {
            status = tilesan_launch_run(launch, -1);
            char *output = tilesan_launch_take_output(launch);
            for (const char *line = output; line && *line; program++) {
                char expected[64];
                int length = snprintf(expected, sizeof expected, "pid (%d, 0, 0) idx () p: %d\n",
                                      program, program);
                assert_int_equal(strncmp(line, expected, (size_t)length), 0);
                line += length;
            }
            tilesan_free(output);
        }
        assert_int_equal(program, LINES);
        assert_true(runs > 1 || *threads > 1);
        tilesan_launch_destroy(launch);
    }
    tilesan_kernel_destroy(kernel);
}

// Each program signs in, then waits until `quorum` have.
static tilesan_kernel *barrier(void) {
    return kernel_of(
        "%arrived: !tt.ptr<i32>, %quorum: i32",
        CONSTANT("%one", "1") "%old = 'tt.atomic_rmw'(%arrived, %one) <{atomic_rmw_op = 4 : i32}> "
                              ": (!tt.ptr<i32>, i32) -> i32\n"
                              "'scf.while'() ({\n"
                              "%seen = 'tt.load'(%arrived) <{isVolatile = true}> "
                              ": (!tt.ptr<i32>) -> i32 loc('sample.py':5:1)\n"
                              "%waits = 'arith.cmpi'(%seen, %quorum) <{predicate = 2 : i64}> "
                              ": (i32, i32) -> i1\n"
                              "'scf.condition'(%waits) : (i1) -> ()\n"
                              "}, { 'scf.yield'() : () -> () }) : () -> ()");
}

static void a_barrier_across_the_grid_is_passed(void **state) {
    (void)state;
    tilesan_kernel *kernel = barrier();
    int32_t arrived = 0;
    tilesan_launch *launch = launch_on(kernel, 300, 2);
    add_words(launch, "arrived", &arrived, 1);
    tilesan_launch_add_integer(launch, "quorum", 300);
    assert_int_equal(run_in_slices(launch), TILESAN_FINISHED);
    assert_int_equal(arrived, 300);
    tilesan_launch_destroy(launch);
    tilesan_kernel_destroy(kernel);
}

static void a_barrier_for_more_than_are_resident_is_a_deadlock(void **state) {
    (void)state;
    tilesan_kernel *kernel = barrier();
    int32_t arrived = 0;
    tilesan_launch *launch = launch_on(kernel, 300, 2);
    tilesan_launch_set(launch, TILESAN_RESIDENT, 299);
    add_words(launch, "arrived", &arrived, 1);
    tilesan_launch_add_integer(launch, "quorum", 300);
    assert_int_equal(run_in_slices(launch), TILESAN_FAULT);
    assert_reports(launch, 86, "299 programs wait for ever");
    tilesan_kernel_destroy(kernel);
}

static void a_loop_that_changes_nothing_is_a_deadlock(void **state) {
    (void)state;
    tilesan_kernel *kernel =
        kernel_of("%always: i1", "'scf.while'() ({ 'scf.condition'(%always) : (i1) -> () }, "
                                 "{ 'scf.yield'() : () -> () }) : () -> ()");
    FOR_EACH_THREAD_COUNT(threads) {
        tilesan_launch *launch = launch_on(kernel, 100, *threads);
        tilesan_launch_add_integer(launch, "always", 1);
        assert_int_equal(run_in_slices(launch), TILESAN_FAULT);
        assert_reports(launch, 86, "a loop never ends");
    }
    tilesan_kernel_destroy(kernel);
}

// Each program adds 1 to every `stride`th word below `count`, from its own on, and to `total`. One
// in every `period` stores its number times `spread` in `last`.
static tilesan_kernel *increment(void) {
    return kernel_of(
        "%words: !tt.ptr<i32>, %total: !tt.ptr<i32>, %last: !tt.ptr<i32>, %count: i32, "
        "%stride: i32, %period: i32, %spread: i32",
        PROGRAM_ID
        "%one = 'arith.constant'() <{value = 1 : i32}> : () -> i32\n"
        "'scf.for'(%pid, %count, %stride) ({ ^bb0(%i: i32):\n"
        "%word = 'tt.addptr'(%words, %i) : (!tt.ptr<i32>, i32) -> !tt.ptr<i32>\n"
        "%old = 'tt.load'(%word) : (!tt.ptr<i32>) -> i32\n"
        "%new = 'arith.addi'(%old, %one) : (i32, i32) -> i32\n"
        "'tt.store'(%word, %new) : (!tt.ptr<i32>, i32) -> ()\n"
        "'scf.yield'() : () -> () }) : (i32, i32, i32) -> ()\n"
        "%sum = 'tt.atomic_rmw'(%total, %one) <{atomic_rmw_op = 4 : i32}> "
        ": (!tt.ptr<i32>, i32) -> i32\n"
        "%phase = 'arith.remsi'(%pid, %period) : (i32, i32) -> i32\n"
        "%stores = 'arith.cmpi'(%phase, %one) <{predicate = 2 : i64}> : (i32, i32) -> i1\n"
        "%value = 'arith.muli'(%pid, %spread) : (i32, i32) -> i32\n"
        "'tt.store'(%last, %value, %stores) : (!tt.ptr<i32>, i32, i1) -> () loc('sample.py':4:1)");
}

typedef struct {
    int programs, count, period, spread;
} Increment;

static void check_increment(Increment how, tilesan_status expected) {
    tilesan_kernel *kernel = increment();
    int32_t *words = malloc((size_t)how.count * sizeof *words);
    assert_non_null(words);
    FOR_EACH_THREAD_COUNT(threads) {
        // A page of the snapshot is kept in one way if it repeats a word, and in another if not.
        for (int i = 0; i < how.count; i++)
            words[i] = i < how.count / 2 ? 0 : i;
        int32_t total = 0, last = -1;
        tilesan_launch *launch = launch_on(kernel, how.programs, *threads);
        add_words(launch, "words", words, how.count);
        add_words(launch, "total", &total, 1);
        add_words(launch, "last", &last, 1);
        tilesan_launch_add_integer(launch, "count", how.count);
        tilesan_launch_add_integer(launch, "stride", how.programs);
        tilesan_launch_add_integer(launch, "period", how.period);
        tilesan_launch_add_integer(launch, "spread", how.spread);
        assert_int_equal(run_in_slices(launch), expected);
        assert_int_equal(total, how.programs);
        for (int i = 0; i < how.count; i++)
            assert_int_equal(words[i], (i < how.count / 2 ? 0 : i) + 1);
        if (expected == TILESAN_FAULT)
            assert_reports(launch, 86, "races with another program's store");
        else
            assert_reports(launch, 0, "\"findings\": []");
    }
    free(words);
    tilesan_kernel_destroy(kernel);
}

// Only the first program and the last meet, and the first is over before a second thread starts. So
// a data race here is the library's own.
static void a_pass_that_is_undone_leaves_no_trace(void **state) {
    (void)state;
    check_increment((Increment){5000, 5000, 4999, 0}, TILESAN_FINISHED);
    check_increment((Increment){5000, 5000, 4999, 1}, TILESAN_FAULT);
}

static void programs_may_touch_more_places_than_the_screen_lists(void **state) {
    (void)state;
    check_increment((Increment){2, 70000, 2, 1}, TILESAN_FINISHED);
}

static void an_interrupted_launch_is_unchecked(void **state) {
    (void)state;
    tilesan_kernel *kernel =
        kernel_of("%one: i64, %end: i64", "'scf.for'(%one, %end, %one) ({ ^bb0(%i: i64):\n"
                                          "'scf.yield'() : () -> () }) : (i64, i64, i64) -> ()");
    FOR_EACH_THREAD_COUNT(threads) {
        tilesan_launch *launch = launch_on(kernel, 100, *threads);
        tilesan_launch_add_integer(launch, "one", 1);
        tilesan_launch_add_integer(launch, "end", INT64_MAX);
        for (int slice = 0; slice < 3; slice++)
            assert_int_equal(tilesan_launch_run(launch, 1), TILESAN_RUNNING);
        assert_reports(launch, 87, "interrupted");
    }
    tilesan_kernel_destroy(kernel);
}

static void clocks_agree_with_plain_arrays(void **state) {
    (void)state;
    enum { CLOCKS = 4, WATCHED = 12 };
    TsTrap trap;
    TsArena arena = {.trap = &trap};
    TsClocks clocks = ts_clocks_for(&arena, INT64_C(1) << 40);
    TsClock *trees[CLOCKS] = {0};
    uint64_t times[CLOCKS][WATCHED] = {0}, seed = 1;
    for (uint64_t step = 1; step < 2000; step++) {
        uint32_t own = draw(&seed, CLOCKS), other = draw(&seed, CLOCKS), action = draw(&seed, 8);
        uint32_t chosen = draw(&seed, WATCHED);
        // The watched programs are the powers of 8, which part ways at every height.
        if (action == 0)
            ts_clock_clear(&clocks, &trees[own]);
        else if (action < 4)
            ts_clock_join(&clocks, &trees[own], trees[other]);
        else
            ts_clock_set(&clocks, &trees[own], INT64_C(1) << 3 * chosen, times[own][chosen] = step);
        for (int i = 0; i < WATCHED; i++) {
            if (action == 0 || (action < 4 && times[other][i] > times[own][i]))
                times[own][i] = action ? times[other][i] : 0;
            for (int each = 0; each < CLOCKS; each++)
                assert_int_equal(ts_clock_time(&clocks, trees[each], INT64_C(1) << 3 * i),
                                 times[each][i]);
        }
    }
    ts_arena_free(&arena);
}

typedef struct {
    const tilesan_kernel *kernel;
    int32_t from[800], to[800];
} Copier;

static void *copy(void *context) {
    Copier *copier = context;
    tilesan_launch *launch = launch_on(copier->kernel, 100, 2);
    add_words(launch, "from", copier->from, 800);
    add_words(launch, "to", copier->to, 800);
    tilesan_launch_run(launch, -1);
    tilesan_launch_destroy(launch);
    return NULL;
}

static void a_kernel_serves_several_threads(void **state) {
    (void)state;
    static Copier copiers[3];
    pthread_t threads[3];
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    for (int i = 0; i < 3; i++) {
        copiers[i].kernel = kernel;
        memset(copiers[i].from, i + 1, sizeof copiers[i].from);
        assert_int_equal(pthread_create(&threads[i], NULL, copy, &copiers[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_memory_equal(copiers[i].to, copiers[i].from, sizeof copiers[i].to);
    }
    tilesan_kernel_destroy(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_faulty_program_is_named),
        cmocka_unit_test(float_atomics_add_in_the_order_of_programs),
        cmocka_unit_test(output_comes_in_the_order_of_programs),
        cmocka_unit_test(a_barrier_across_the_grid_is_passed),
        cmocka_unit_test(a_barrier_for_more_than_are_resident_is_a_deadlock),
        cmocka_unit_test(a_loop_that_changes_nothing_is_a_deadlock),
        cmocka_unit_test(a_pass_that_is_undone_leaves_no_trace),
        cmocka_unit_test(programs_may_touch_more_places_than_the_screen_lists),
        cmocka_unit_test(an_interrupted_launch_is_unchecked),
        cmocka_unit_test(clocks_agree_with_plain_arrays),
        cmocka_unit_test(a_kernel_serves_several_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
