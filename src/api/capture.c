#include "api/again.h"
#include "capture/file.h"

#include <stdlib.h>

struct tilesan_capture {
    TsCapture contents;
    tilesan_kernel *kernel; // NULL if it was refused
};

static void copy_original(const void *launch, const TsRegion *region, size_t offset, size_t bytes,
                          char *to) {
    ts_copy_original(launch, region, offset, bytes, to);
}

static const char *write_launch(const tilesan_launch *launch, bool strict, char **file,
                                size_t *length) {
    const tilesan_kernel *kernel = launch->kernel;
    if (!launch->job.keeps_originals)
        return "the launch has not been run under TILESAN_RECORD";
    size_t count = kernel->ir.sources.count;
    TsCapturedSource *sources = calloc(count + 1, sizeof *sources);
    const char *refusal = "out of memory";
    if (sources && ts_has_whole_record(launch) && kernel->given.text) {
        for (size_t i = 0; i < count; i++) {
            const TsSource *source = kernel->ir.sources.items[i];
            sources[i] = (TsCapturedSource){source->path, source->name, source->text};
        }
        TsCapture capture = {.is_strict = strict,
                             .kernel = kernel->given,
                             .sources = {sources, count, count},
                             .settings = launch->settings,
                             .config = launch->facts.config,
                             .file = launch->facts.site.file,
                             .line = launch->facts.site.line,
                             .record = launch->record};
        refusal = ts_write_capture(&capture, (TsContents){copy_original, launch}, file, length);
    }
    free(sources);
    return refusal;
}

char *tilesan_launch_capture(const tilesan_launch *launch, bool strict, size_t *length,
                             const char **refusal) {
    char *file = NULL;
    *length = 0;
    *refusal = write_launch(launch, strict, &file, length);
    return file;
}

// Sources go by their paths, as another release may number them differently.
static void set_sources(tilesan_kernel *kernel, const TsCapture *contents) {
    const char *path;
    for (size_t index = 0; (path = tilesan_kernel_file(kernel, index)); index++) {
        for (size_t i = 0; i < contents->sources.count; i++) {
            const TsCapturedSource *source = &contents->sources.items[i];
            if (strcmp(source->path, path) == 0) {
                tilesan_kernel_set_source(kernel, index, source->name, source->text);
                break;
            }
        }
    }
}

static void open_capture(tilesan_capture *capture, const char *file, size_t length,
                         size_t most_memory) {
    TsCapture *contents = &capture->contents;
    if (setjmp(contents->record->trap.jump))
        return;
    ts_read_capture(contents, file, length, most_memory);
    const TsKernelText *given = &contents->kernel;
    capture->kernel = given->is_pallas ? tilesan_kernel_from_pallas(given->text, given->length)
                                       : tilesan_kernel_from_triton(given->text, given->length,
                                                                    given->library_paths,
                                                                    given->library_path_count);
    if (!capture->kernel)
        ts_raise(&contents->record->trap, "out of memory");
    set_sources(capture->kernel, contents);
}

tilesan_capture *tilesan_capture_open(const void *file, size_t length, size_t most_memory) {
    tilesan_capture *capture = calloc(1, sizeof *capture);
    if (!capture || !(capture->contents.record = ts_record_create())) {
        free(capture);
        return NULL;
    }
    open_capture(capture, file, file ? length : 0, most_memory);
    return capture;
}

void tilesan_capture_destroy(tilesan_capture *capture) {
    if (!capture)
        return;
    tilesan_kernel_destroy(capture->kernel);
    ts_record_destroy(capture->contents.record);
    free(capture);
}

const char *tilesan_capture_refusal(const tilesan_capture *capture) {
    return capture->kernel ? NULL : capture->contents.record->trap.message;
}

bool tilesan_capture_is_strict(const tilesan_capture *capture) {
    return capture->contents.is_strict;
}

static char *unpack(tilesan_launch *launch, const void *capture, const TsRegion *region) {
    (void)capture;
    char *memory = ts_room_for(launch, region);
    if (memory)
        ts_unpack_region(region, memory);
    return memory;
}

tilesan_launch *tilesan_capture_launch(const tilesan_capture *capture) {
    const TsCapture *contents = &capture->contents;
    if (!capture->kernel)
        return NULL;
    TsLaunchFacts facts = {.config = contents->config, .site = {contents->file, contents->line, 0}};
    return ts_launch_from(capture->kernel, &contents->settings, &facts, contents->record, unpack,
                          NULL);
}
