// The public header: kernels, arguments and reports, with good input and bad.
#include "kernels.h"

static void a_copy_gives_its_result(void **state) {
    (void)state;
    int32_t from[16], to[16] = {0};
    for (int i = 0; i < 16; i++)
        from[i] = i * i;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    tilesan_launch *launch = tilesan_launch_create(kernel, 2, 1, 1);
    add_words(launch, "from", from, 16);
    add_words(launch, "to", to, 16);
    assert_false(tilesan_launch_may_write(launch, from));
    assert_true(tilesan_launch_may_write(launch, to));
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FINISHED);
    assert_int_equal(tilesan_launch_progress(launch), 2);
    assert_memory_equal(to, from, sizeof to);
    assert_reports(launch, 0, "\"launches\": 1");
    tilesan_kernel_destroy(kernel);
}

static tilesan_launch *overrun(const tilesan_kernel *kernel, int32_t *to, bool keeps_going) {
    static int32_t from[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    tilesan_launch *launch = tilesan_launch_create(kernel, 2, 1, 1);
    tilesan_launch_set(launch, TILESAN_KEEP_GOING, keeps_going);
    add_words(launch, "from", from, 16);
    add_words(launch, "to", to, 10);
    assert_int_equal(tilesan_launch_run(launch, -1),
                     keeps_going ? TILESAN_FINISHED : TILESAN_FAULT);
    return launch;
}

static void a_refused_store_changes_no_byte(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    int32_t to[16] = {0};
    assert_reports(overrun(kernel, to, false), 86, "\"lanes\": 6, \"bytes\": [40, 63]");
    assert_memory_equal(to, ((int32_t[16]){1, 2, 3, 4, 5, 6, 7, 8}), sizeof to);
    assert_reports(overrun(kernel, to, true), 86, "\"program\": [1, 0, 0]");
    assert_memory_equal(to, ((int32_t[16]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10}), sizeof to);
    tilesan_kernel_destroy(kernel);
}

static void a_report_counts_one_fault_once_and_outlives_its_kernel(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    assert_string_equal(tilesan_kernel_file(kernel, 0), "sample.py");
    assert_null(tilesan_kernel_file(kernel, 1));
    tilesan_kernel_set_source(kernel, 0, "a\"\x1b.py", "one\r\ntwo\r\n\tthree \x1b[2J\xff\r\n");
    tilesan_report *report = tilesan_report_create();
    for (int i = 0; i < 3; i++) {
        int32_t to[16];
        tilesan_launch *launch = overrun(kernel, to, false);
        assert_true(tilesan_report_add(report, launch));
        tilesan_launch_destroy(launch);
    }
    tilesan_kernel_destroy(kernel);
    assert_int_equal(tilesan_report_count(report, TILESAN_LAUNCHES), 3);
    assert_int_equal(tilesan_report_count(report, TILESAN_ERRORS), 1);
    char *texts[] = {tilesan_report_entry(report, 0, false), tilesan_report_json(report),
                     tilesan_report_entry(report, 1, false)};
    assert_string_equal(texts[0], "error[out-of-bounds]: store of 6 lanes past the end of `to`\n"
                                  "  --> a\"\\x1b.py:3:5, kernel `sample`, program (1, 0, 0)\n"
                                  " 3 | \tthree \\x1b[2J\\xff\n"
                                  "   | \t   ^ elements 10..15 (bytes 40..63) of int32[10]\n"
                                  "  this store has no mask\n"
                                  "  met 3 times\n");
    assert_contains(texts[1], "\"file\": \"a\\\"\\u001b.py\"");
    assert_string_equal(texts[2], "");
    for (size_t i = 0; i < 3; i++)
        tilesan_free(texts[i]);
    tilesan_report_destroy(report);
}

static void assert_unchecked(tilesan_launch *launch, const char *reason) {
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_UNCHECKED);
    assert_reports(launch, 87, reason);
}

static void a_bad_launch_is_unchecked_with_its_cause(void **state) {
    (void)state;
    int32_t words[8] = {0};
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    assert_unchecked(tilesan_launch_create(kernel, 1, 1, 1), "takes 2 arguments, but got 0");
    assert_unchecked(tilesan_launch_create(kernel, -1, 1, 1), "the grid (-1, 1, 1)");
    assert_unchecked(tilesan_launch_create(kernel, INT32_MAX, INT32_MAX, INT32_MAX), "too large");

    tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
    for (int i = 0; i < 3; i++)
        add_words(launch, "x", words, 8);
    assert_unchecked(launch, "takes 2 arguments, but got more");
    launch = tilesan_launch_create(kernel, 1, 1, 1);
    tilesan_launch_add_float(launch, "from", 1.5);
    assert_unchecked(launch, "`from` does not take a float");
    launch = tilesan_launch_create(kernel, 1, 1, 1);
    tilesan_launch_set(launch, TILESAN_THREADS, 0);
    assert_unchecked(launch, "threads must be from 1 to 1024");
    launch = tilesan_launch_create(kernel, 1, 1, 1);
    add_words(launch, "from", NULL, 8);
    assert_unchecked(launch, "has no memory");
    launch = tilesan_launch_create(kernel, 1, 1, 1);
    tilesan_launch_add_tensor(launch, "from", words, sizeof words, 0, 0, "int32", 4, 1,
                              &(int64_t){INT64_MAX}, &(int64_t){INT64_MIN});
    assert_unchecked(launch, "spans more than the limit");
    tilesan_kernel_destroy(kernel);
}

static void an_empty_grid_runs_nothing(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    tilesan_launch *launch = tilesan_launch_create(kernel, 4, 0, 1);
    add_words(launch, "from", NULL, 0);
    add_words(launch, "to", NULL, 0);
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FINISHED);
    assert_reports(launch, 0, "\"findings\": []");
    tilesan_kernel_destroy(kernel);
}

static void what_cannot_be_imported_is_unchecked_by_name_and_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'tt.teleport'() : () -> () loc('sample.py':7:3)", "`tt.teleport` is not supported"},
        {"'tt.teleport'() : () -> () loc('sample.py':7:3)", "\"line\": 7"},
        {"%y = 'arith.addi'(%n, %nobody) : (i32, i32) -> i32", "nobody"},
        {"%y = 'arith.addf'(%n, %n) : (i32, i32) -> i32", "malformed IR"},
        {"%y = 'tt.splat'(%n) : (i32) -> tensor<65536x65536xi32>", "limit"},
        {"'tt.store'(", "line "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tilesan_kernel *kernel = kernel_of("%n: i32", cases[i][0]);
        tilesan_launch *launch = tilesan_launch_create(kernel, 1, 1, 1);
        tilesan_launch_add_integer(launch, "n", 1);
        assert_unchecked(launch, cases[i][1]);
        tilesan_kernel_destroy(kernel);
    }
}

static void the_printer_hoists_what_every_program_shares(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    char *text = tilesan_kernel_text(kernel);
    const char *entry = strstr(text, "each program:"), *iota = strstr(text, "i32[8] = iota 0");
    assert_contains(text, "kernel sample(%1: buffer, %3: buffer)");
    assert_true(entry && iota && iota < entry);
    assert_contains(entry, "i32[8] = load ");
    tilesan_free(text);
    tilesan_kernel_destroy(kernel);
}

// Whatever becomes of its text, a kernel stays inside its buffers.
static void damaged_text_never_reaches_past_a_buffer(void **state) {
    (void)state;
    static const char symbols[] = "0123456789%\"<>(){}:,=-xifab ";
    char *whole = module_text(COPY_PARAMETERS, COPY_BODY);
    size_t length = strlen(whole);
    int endings[TILESAN_UNCHECKED + 1] = {0};
    for (uint64_t round = 0, seed = 1; round < 4000; round++) {
        char *text = strdup(whole);
        text[draw(&seed, (uint32_t)length)] = symbols[draw(&seed, sizeof symbols - 1)];
        size_t kept = round % 8 ? length : draw(&seed, (uint32_t)length);
        tilesan_kernel *kernel = tilesan_kernel_from_triton(text, kept, NULL, 0);
        int32_t from[16], canvas[48] = {0};
        memset(from, 1, sizeof from);
        tilesan_launch *launch = tilesan_launch_create(kernel, 2, 1, 1);
        add_words(launch, "from", from, 16);
        add_words(launch, "to", canvas + 16, 16);
        endings[tilesan_launch_run(launch, -1)]++;
        assert_memory_equal(canvas, (int32_t[16]){0}, sizeof from);
        assert_memory_equal(canvas + 32, (int32_t[16]){0}, sizeof from);
        tilesan_launch_destroy(launch);
        tilesan_kernel_destroy(kernel);
        free(text);
    }
    assert_true(endings[TILESAN_FINISHED] && endings[TILESAN_FAULT] && endings[TILESAN_UNCHECKED]);
    free(whole);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_gives_its_result),
        cmocka_unit_test(a_refused_store_changes_no_byte),
        cmocka_unit_test(a_report_counts_one_fault_once_and_outlives_its_kernel),
        cmocka_unit_test(a_bad_launch_is_unchecked_with_its_cause),
        cmocka_unit_test(an_empty_grid_runs_nothing),
        cmocka_unit_test(what_cannot_be_imported_is_unchecked_by_name_and_line),
        cmocka_unit_test(the_printer_hoists_what_every_program_shares),
        cmocka_unit_test(damaged_text_never_reaches_past_a_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
