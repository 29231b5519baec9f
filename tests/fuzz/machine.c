// Launches the input as a sample, for a bounded number of steps, and writes its report.
#include "failures.h"
#include "sample.h"
#include "targets.h"

#include <string.h>

enum { SLICES = 8 };

// The first storage that the launch says it will not write, which is then held to that.
static char *copy_unwritten(Sample *sample, size_t *index) {
    bool takes_tensors = sample->numbers_taken > 5;
    for (*index = 0; *index < sample->storage_count; ++*index) {
        const char *memory = sample->storages[*index].memory;
        if (takes_tensors && !tilesan_launch_may_write(sample->launch, memory)) {
            char *copy = malloc(sample->storages[*index].bytes + 1);
            REQUIRE(copy);
            return memcpy(copy, memory, sample->storages[*index].bytes);
        }
    }
    return NULL;
}

// A capture of the launch, which is not traced, must give the same report.
static void compare_replay(const tilesan_launch *launch) {
    size_t size;
    const char *refusal;
    char *file = tilesan_launch_capture(launch, false, &size, &refusal);
    REQUIRE(file);
    tilesan_capture *capture = tilesan_capture_open(file, size, SIZE_MAX);
    Sample again = {.launch = tilesan_capture_launch(capture)};
    REQUIRE(again.launch);
    tilesan_launch_set(again.launch, TILESAN_THREADS, 1);
    if (sample_run(&again, SLICES) != TILESAN_RUNNING) {
        char *expected = sample_json(launch), *found = sample_json(again.launch);
        if (strcmp(expected, found) != 0)
            fprintf(stderr, "The launch:\n%s\nIts replay:\n%s\n", expected, found);
        REQUIRE(strcmp(expected, found) == 0);
        tilesan_free(expected);
        tilesan_free(found);
    }
    sample_end(&again);
    tilesan_capture_destroy(capture);
    tilesan_free(file);
}

static void run(Sample *sample) {
    size_t index;
    char *copy = copy_unwritten(sample, &index);
    if (sample->choices & RUNS_OUT_OF_MEMORY)
        plan_failure((Failure){(int64_t)sample->fill, .is_in_arenas = true});
    tilesan_status status = sample_run(sample, SLICES);
    REQUIRE(!copy ||
            memcmp(copy, sample->storages[index].memory, sample->storages[index].bytes) == 0);
    free(copy);
    tilesan_free(tilesan_launch_shapes(sample->launch));
    int exit_status = sample_report(sample->launch);
    if (!end_failure() && (sample->choices & (IS_RECORDED | IS_DEBUGGED)) == IS_RECORDED &&
        status != TILESAN_RUNNING)
        compare_replay(sample->launch);
    REQUIRE(status == TILESAN_FINISHED || exit_status != 0);
}

void fuzz_machine(const char *input, size_t size) {
    tilesan_kernel *kernel = sample_kernel(input, size);
    REQUIRE(kernel);
    Sample sample;
    sample_start(&sample, kernel, input, size, 0);
    if (sample.launch)
        run(&sample);
    sample_end(&sample);
    tilesan_kernel_destroy(kernel);
}
