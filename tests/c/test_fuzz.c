// The fuzz targets, on their seeds and on all that has ever broken them.
#include "samples.h"
#include "targets.h"

static void run_targets(Input input) {
    fuzz_parser(input.text, input.size);
    fuzz_importers(input.text, input.size);
    fuzz_machine(input.text, input.size);
}

static void run_capture(Input input) {
    fuzz_capture(input.text, input.size);
}

static void seeds_pass(void **state) {
    (void)state;
    for_each_input("../golden/stored/*.tscap", run_capture);
    for_each_input("seeds/*.mlir", run_targets);
}

static void finds_pass(void **state) {
    (void)state;
    for_each_input("finds/*.mlir", run_targets);
}

// A seed is called NAME.KIND.mlir, or NAME.clean.mlir.
static void check_verdict(Input input) {
    char kind[32], expected[64];
    assert_int_equal(sscanf(input.name, "%*[^.].%31[^.]", kind), 1);
    snprintf(expected, sizeof expected, "\"kind\": \"%s\"", kind);
    tilesan_kernel *kernel = sample_kernel(input.text, input.size);
    char *json = json_of(kernel, input, 0);
    assert_non_null(json);
    assert_contains(json, strcmp(kind, "clean") == 0 ? "\"findings\": []" : expected);
    assert_contains(json, "\"unchecked\": []");
    tilesan_free(json);
    tilesan_kernel_destroy(kernel);
}

// One that is refused would take the fuzzers nowhere.
static void seeds_reach_their_verdicts(void **state) {
    (void)state;
    for_each_input("seeds/*.mlir", check_verdict);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeds_pass), cmocka_unit_test(finds_pass),
                                       cmocka_unit_test(seeds_reach_their_verdicts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
