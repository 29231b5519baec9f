// Fails each allocation in turn, over the import, the launch and the report of each seed.
#include "samples.h"

// The findings, by kind: with less memory, a report may say less about each.
static void outline(const char *json, char *lines, size_t bytes) {
    lines[0] = '\0';
    for (const char *at = json; (at = strstr(at, "\"kind\": ")); at++)
        snprintf(lines + strlen(lines), bytes - strlen(lines), "%.*s\n", (int)strcspn(at, ","), at);
}

typedef struct {
    Input input;
    const tilesan_kernel *kernel; // NULL to import it each time
    uint64_t choices;
    Failure failure;
} Trial;

static char *json_of_trial(const Trial *trial) {
    if (trial->kernel)
        return json_of(trial->kernel, trial->input, trial->choices);
    tilesan_kernel *kernel = sample_kernel(trial->input.text, trial->input.size);
    char *json = kernel ? json_of(kernel, trial->input, trial->choices) : NULL;
    tilesan_kernel_destroy(kernel);
    return json;
}

// The verdict is the true one, or the report says that memory ran out, or there is no report.
static void fail_each(Trial trial) {
    char *truth = json_of_trial(&trial), expected[256], found[256];
    assert_non_null(truth);
    outline(truth, expected, sizeof expected);
    tilesan_free(truth);
    for (bool has_failed = true; has_failed;) {
        int64_t blocks = live_blocks();
        trial.failure.number++;
        plan_failure(trial.failure);
        char *json = json_of_trial(&trial);
        has_failed = end_failure();
        outline(json ? json : "", found, sizeof found);
        bool is_true = json && strcmp(found, expected) == 0 && strstr(json, "\"launches\": 1");
        bool says_why = !json || (strstr(json, "out of memory") && strstr(expected, found));
        // JAX's refusal of a faulty kernel is reported when we have not found its cause.
        bool is_refused = expected[0] && strstr(found, "lowering");
        if (!is_true && !(has_failed && (says_why || is_refused)))
            fail_msg("%s, at allocation %d:\n%s", trial.input.name, (int)trial.failure.number,
                     json ? json : "no report");
        tilesan_free(json);
        if (live_blocks() != blocks)
            fail_msg("%s leaks at allocation %d", trial.input.name, (int)trial.failure.number);
    }
    assert_true(trial.failure.number > 4);
}

static void fail_once(Input input) {
    fail_each((Trial){.input = input});
}

static void one_allocation_fails(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", fail_once);
}

static void fail_in_launch(Input input, uint64_t choices, Failure failure) {
    tilesan_kernel *kernel = sample_kernel(input.text, input.size);
    fail_each((Trial){input, kernel, choices, failure});
    tilesan_kernel_destroy(kernel);
}

static void fail_for_good(Input input) {
    fail_in_launch(input, CHECKS_NANS, (Failure){.is_lasting = true});
}

static void all_further_allocations_fail(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", fail_for_good);
}

static void fail_in_arenas(Input input) {
    fail_in_launch(input, KEEPS_GOING, (Failure){.is_in_arenas = true});
}

static void any_request_to_an_arena_fails(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", fail_in_arenas);
}

static void fail_on_threads(Input input) {
    fail_in_launch(input, HAS_THREADS, (Failure){0});
}

static void threads_fail_to_start_or_to_allocate(void **state) {
    (void)state;
    for_each_input("seeds/*_wide.*.mlir", fail_on_threads);
}

static void fail_on_addresses(Input input) {
    fail_in_launch(input, RUNS_ADDRESSES_ONLY, (Failure){.is_in_arenas = true});
}

static void a_proof_runs_out_of_memory(void **state) {
    (void)state;
    for_each_input("seeds/triton_store*.mlir", fail_on_addresses);
}

static void fail_in_trace(Input input) {
    fail_in_launch(input, IS_TRACED | IS_RECORDED, (Failure){0});
}

static void a_trace_or_a_record_runs_out_of_memory(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", fail_in_trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_allocation_fails),
                                       cmocka_unit_test(all_further_allocations_fail),
                                       cmocka_unit_test(any_request_to_an_arena_fails),
                                       cmocka_unit_test(threads_fail_to_start_or_to_allocate),
                                       cmocka_unit_test(a_proof_runs_out_of_memory),
                                       cmocka_unit_test(a_trace_or_a_record_runs_out_of_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
