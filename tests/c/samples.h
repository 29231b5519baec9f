// The fuzzers' seeds and finds, in tests/fuzz, each of which is a whole launch (sample.h).
#ifndef TILESAN_TESTS_SAMPLES_H
#define TILESAN_TESTS_SAMPLES_H

#include "api/trace.h"
#include "failures.h"
#include "kernels.h"
#include "sample.h"

#include <glob.h>

enum { ENOUGH_SLICES = 1 << 16 };

typedef struct {
    const char *name;
    const char *text; // with no terminator, so that the sanitizer sees a read past the end
    size_t size;
} Input;

static inline char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    *size = (size_t)ftell(file);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    char *text = malloc(*size);
    assert_int_equal(fread(text, 1, *size, file), *size);
    assert_int_equal(fclose(file), 0);
    return text;
}

// Fails if no file matches, or if a visit leaks.
static inline void for_each_input(const char *pattern, void (*visit)(Input)) {
    char whole[4096];
    snprintf(whole, sizeof whole, "%s/%s", SAMPLES, pattern);
    glob_t found;
    assert_int_equal(glob(whole, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int64_t blocks = live_blocks();
        size_t size;
        char *text = read_file(found.gl_pathv[i], &size);
        visit((Input){strrchr(found.gl_pathv[i], '/') + 1, text, size});
        free(text);
        if (live_blocks() != blocks)
            fail_msg("%s leaks", found.gl_pathv[i]);
    }
    globfree(&found);
}

// Runs it to its end. Returns the JSON of its report; NULL if memory ran out.
static inline char *json_of(const tilesan_kernel *kernel, Input input, uint64_t choices) {
    Sample sample;
    sample_start(&sample, kernel, input.text, input.size, choices);
    char *json = NULL;
    if (sample.launch && sample_run(&sample, ENOUGH_SLICES) != TILESAN_RUNNING) {
        tilesan_launch_view_trace(sample.launch, false);
        json = sample_json(sample.launch);
    }
    sample_end(&sample);
    return json;
}

#endif
