// Opens the input as a capture, and replays it for a bounded number of steps.
#include "api/handles.h"
#include "capture/file.h"
#include "sample.h"
#include "targets.h"

enum { MOST_MEMORY = 4 << 20, SLICES = 2 };

static void replay(const char *file, size_t size) {
    tilesan_capture *capture = tilesan_capture_open(file, size, MOST_MEMORY);
    REQUIRE(capture);
    const char *refusal = tilesan_capture_refusal(capture);
    Sample sample = {.launch = tilesan_capture_launch(capture)};
    REQUIRE(refusal ? refusal[0] && !sample.launch : sample.launch != NULL);
    if (sample.launch && sample_is_small(sample.launch->kernel)) {
        tilesan_launch_set(sample.launch, TILESAN_THREADS, 1);
        tilesan_status status = sample_run(&sample, SLICES);
        REQUIRE(sample_report(sample.launch) != 0 || status == TILESAN_FINISHED);
    }
    sample_end(&sample);
    tilesan_capture_destroy(capture);
}

// Hardly any mutant has the right length and checksum, so it is also tried with those mended.
void fuzz_capture(const char *input, size_t size) {
    char *sealed = malloc(size ? size : 1);
    REQUIRE(sealed);
    ts_seal_capture(size ? memcpy(sealed, input, size) : sealed, size);
    if (size && memcmp(sealed, input, size) != 0)
        replay(input, size);
    replay(sealed, size);
    free(sealed);
}
