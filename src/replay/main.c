// tilesan-replay: runs a capture, and reports as `tilesan run` did. It uses only the public header.
#include "files.h"
#include "options.h"
#include "terminal.h"

#include <tilesan.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLICE_MILLISECONDS = 50 };

static const char no_memory[] = "out of memory";

static size_t physical_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_bytes > 0 ? (size_t)pages * (size_t)page_bytes : SIZE_MAX;
}

// Frees the text. Returns whether there was any.
static bool show(char *text) {
    if (!text)
        return false;
    fputs(text, stderr);
    tilesan_free(text);
    return true;
}

static void run(tilesan_launch *launch, const Options *options) {
    if (options->threads)
        tilesan_launch_set(launch, TILESAN_THREADS, options->threads);
    if (options->keep_going != AS_CAPTURED)
        tilesan_launch_set(launch, TILESAN_KEEP_GOING, options->keep_going == ON);
    FILE *prints = options->json && strcmp(options->json, "-") == 0 ? stderr : stdout;
    tilesan_status status;
    do {
        status = tilesan_launch_run(launch, SLICE_MILLISECONDS);
        char *output = tilesan_launch_take_output(launch);
        if (output)
            write_visibly(prints, output);
        tilesan_free(output);
    } while (status == TILESAN_RUNNING);
}

static bool show_report(const tilesan_report *report) {
    bool colour = wants_colour(), is_whole = true;
    for (int64_t i = 0; i < tilesan_report_count(report, TILESAN_ENTRIES); i++)
        is_whole &= show(tilesan_report_entry(report, (size_t)i, colour));
    return show(tilesan_report_summary(report, colour)) && is_whole;
}

static int write_json(const tilesan_report *report, const char *path) {
    char *json = tilesan_report_json(report);
    int status = json && write_whole(path, json) ? 0 : complain(path, strerror(errno));
    tilesan_free(json);
    return status;
}

// A finding's status outranks that of a failure to tell of it.
static int publish(const tilesan_report *report, const Options *options, bool strict) {
    int failure = show_report(report) ? 0 : complain(options->capture, no_memory);
    if (options->json && write_json(report, options->json))
        failure = REFUSED;
    int status = tilesan_report_exit_status(report, strict);
    return status ? status : failure;
}

static int replay(const tilesan_capture *capture, const Options *options) {
    bool strict =
        options->strict == AS_CAPTURED ? tilesan_capture_is_strict(capture) : options->strict == ON;
    tilesan_launch *launch = tilesan_capture_launch(capture);
    tilesan_report *report = tilesan_report_create();
    if (launch)
        run(launch, options);
    int status = launch && report && tilesan_report_add(report, launch)
                     ? publish(report, options, strict)
                     : complain(options->capture, no_memory);
    tilesan_report_destroy(report);
    tilesan_launch_destroy(launch);
    return status;
}

int main(int count, char **words) {
    Options options = {0};
    int status = 0;
    if (!read_options(words + (count > 0), &options, &status))
        return status;
    if (options.json && is_capture(options.json))
        return complain(options.json, "the JSON report would overwrite a capture");
    // A write that fails must not cost the rest of the report, or the exit status.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    size_t length;
    char *file = read_capture(options.capture, &length);
    if (!file)
        return complain(options.capture, strerror(errno));
    tilesan_capture *capture = tilesan_capture_open(file, length, physical_memory());
    const char *refusal = capture ? tilesan_capture_refusal(capture) : no_memory;
    status = refusal ? complain(options.capture, refusal) : replay(capture, &options);
    tilesan_capture_destroy(capture);
    free(file);
    return status;
}
