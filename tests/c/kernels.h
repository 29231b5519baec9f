// Small Triton modules, and launches of them through the public header.
#ifndef TILESAN_TESTS_KERNELS_H
#define TILESAN_TESTS_KERNELS_H

#include "tilesan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// To spare escapes, the text has ' for ".
static inline char *module_text(const char *parameters, const char *body) {
    char *text;
    assert_true(asprintf(&text,
                         "'builtin.module'() ({\n"
                         "'tt.func'() <{sym_name = 'sample'}> ({\n^bb0(%s):\n%s\n"
                         "'tt.return'() : () -> ()\n}) : () -> () loc('sample.py':1:1)\n"
                         "}) : () -> ()\n",
                         parameters, body) > 0);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

static inline tilesan_kernel *kernel_of(const char *parameters, const char *body) {
    char *text = module_text(parameters, body);
    tilesan_kernel *kernel = tilesan_kernel_from_triton(text, strlen(text), NULL, 0);
    free(text);
    assert_non_null(kernel);
    return kernel;
}

#define PROGRAM_ID "%pid = 'tt.get_program_id'() <{axis = 0 : i32}> : () -> i32\n"
#define CONSTANT(name, value) name " = 'arith.constant'() <{value = " value " : i32}> : () -> i32\n"

// to[8 * pid + i] = from[8 * pid + i], with no mask.
#define COPY_PARAMETERS "%from: !tt.ptr<i32>, %to: !tt.ptr<i32>"
#define COPY_BODY                                                                                \
    PROGRAM_ID CONSTANT(                                                                         \
        "%block", "8") "%first = 'arith.muli'(%pid, %block) : (i32, i32) -> i32\n"               \
                       "%firsts = 'tt.splat'(%first) : (i32) -> tensor<8xi32>\n"                 \
                       "%steps = 'tt.make_range'() <{end = 8 : i32, start = 0 : i32}> : () -> "  \
                       "tensor<8xi32>\n"                                                         \
                       "%i = 'arith.addi'(%firsts, %steps) : (tensor<8xi32>, tensor<8xi32>) -> " \
                       "tensor<8xi32>\n"                                                         \
                       "%a = 'tt.splat'(%from) : (!tt.ptr<i32>) -> tensor<8x!tt.ptr<i32>>\n"     \
                       "%b = 'tt.addptr'(%a, %i) : (tensor<8x!tt.ptr<i32>>, tensor<8xi32>) -> "  \
                       "tensor<8x!tt.ptr<i32>>\n"                                                \
                       "%x = 'tt.load'(%b) : (tensor<8x!tt.ptr<i32>>) -> tensor<8xi32> "         \
                       "loc('sample.py':2:9)\n"                                                  \
                       "%c = 'tt.splat'(%to) : (!tt.ptr<i32>) -> tensor<8x!tt.ptr<i32>>\n"       \
                       "%d = 'tt.addptr'(%c, %i) : (tensor<8x!tt.ptr<i32>>, tensor<8xi32>) -> "  \
                       "tensor<8x!tt.ptr<i32>>\n"                                                \
                       "'tt.store'(%d, %x) : (tensor<8x!tt.ptr<i32>>, tensor<8xi32>) -> () "     \
                       "loc('sample.py':3:5)"

static inline void add_words(tilesan_launch *launch, const char *name, void *words, int64_t count) {
    tilesan_launch_add_tensor(launch, name, words, 4 * (size_t)count, (uintptr_t)words, 0, "int32",
                              4, 1, &count, &(int64_t){1});
}

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}

// As JSON.
static inline char *report_of(const tilesan_launch *launch) {
    tilesan_report *report = tilesan_report_create();
    assert_true(tilesan_report_add(report, launch));
    char *json = tilesan_report_json(report);
    tilesan_report_destroy(report);
    return json;
}

// Destroys the launch.
static inline void assert_reports(tilesan_launch *launch, int exit_status, const char *part) {
    tilesan_report *report = tilesan_report_create();
    assert_true(tilesan_report_add(report, launch));
    tilesan_launch_destroy(launch);
    char *json = tilesan_report_json(report);
    assert_contains(json, part);
    assert_int_equal(tilesan_report_exit_status(report, false), exit_status);
    tilesan_free(json);
    tilesan_report_destroy(report);
}

// A seeded stream of numbers below `bound`.
static inline uint32_t draw(uint64_t *seed, uint32_t bound) {
    *seed = *seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (uint32_t)(*seed >> 33) % bound;
}

#endif
