#include "capture/file.h"
#include "capture/layout.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 4096 };

// It is first only measured, so that one which is too large takes no memory.
typedef struct {
    char *bytes; // NULL while it is measured
    size_t length, room;
} File;

static bool has_room(const File *file) {
    return file->length <= file->room;
}

static void append(File *file, const char *bytes, size_t length) {
    file->length += length;
    if (file->bytes && has_room(file))
        memcpy(file->bytes + file->length - length, bytes, length);
}

static void put(File *file, uint64_t number) {
    char word[TS_WORD];
    ts_set_word(word, number);
    append(file, word, sizeof word);
}

static void put_bytes(File *file, const char *bytes, size_t length) {
    put(file, bytes ? length : TS_ABSENT);
    if (bytes)
        append(file, bytes, length);
}

static void put_string(File *file, const char *string) {
    put_bytes(file, string, string ? strlen(string) : 0);
}

static void put_kernel(File *file, const TsCapture *capture) {
    const TsKernelText *kernel = &capture->kernel;
    put(file, kernel->is_pallas);
    put_bytes(file, kernel->text, kernel->length);
    put(file, kernel->library_path_count);
    for (size_t i = 0; i < kernel->library_path_count; i++)
        put_string(file, kernel->library_paths[i]);
    put(file, capture->sources.count);
    for (size_t i = 0; i < capture->sources.count; i++) {
        put_string(file, capture->sources.items[i].path);
        put_string(file, capture->sources.items[i].name);
        put_string(file, capture->sources.items[i].text);
    }
}

static void put_launch(File *file, const TsCapture *capture) {
    const TsSettings *settings = &capture->settings;
    for (int axis = 0; axis < 3; axis++)
        put(file, (uint64_t)settings->grid[axis]);
    put_string(file, capture->config);
    put_string(file, capture->file);
    put(file, capture->line);
    put(file, capture->is_strict);
    // The number of threads changes no report, and suits only the machine that it was chosen for.
    uint32_t given = settings->given & ~(1U << TILESAN_THREADS);
    put(file, (uint64_t)__builtin_popcount(given));
    for (unsigned option = 0; option < TS_RECORDED_OPTIONS; option++) {
        if (given >> option & 1) {
            put(file, option);
            put(file, (uint64_t)settings->options[option]);
        }
    }
}

static void put_place(File *file, tilesan_place place) {
    put_string(file, place.file);
    put(file, place.first_line);
    put(file, place.last_line);
}

static void put_waiver(File *file, const tilesan_waiver *waiver) {
    put(file, waiver->errors);
    put(file, waiver->warnings);
    put_place(file, waiver->place);
    put_place(file, waiver->rival);
    put_string(file, waiver->argument);
    put(file, waiver->is_known);
}

typedef struct {
    uint64_t kind, bytes;
    char word[TS_WORD]; // that it repeats
    size_t length_at;   // in the file
} Run;

// Adds a piece to the run if it fits there, and else starts another.
static void put_piece(File *file, Run *run, const char *piece, size_t bytes) {
    bool repeats = bytes > TS_WORD && memcmp(piece, piece + TS_WORD, bytes - TS_WORD) == 0;
    uint64_t kind = repeats ? TS_REPEATED_RUN : TS_PLAIN_RUN;
    if (!run->bytes || kind != run->kind || (repeats && memcmp(piece, run->word, TS_WORD) != 0)) {
        put(file, kind);
        *run = (Run){.kind = kind, .length_at = file->length};
        put(file, 0);
        if (repeats)
            append(file, memcpy(run->word, piece, TS_WORD), TS_WORD);
    }
    if (!repeats)
        append(file, piece, bytes);
    run->bytes += bytes;
    if (file->bytes && has_room(file))
        ts_set_word(file->bytes + run->length_at, run->bytes);
}

static void put_region(File *file, const TsRegion *region, TsContents contents) {
    put(file, region->bytes);
    put(file, region->start % TS_REGION_ALIGNMENT);
    put(file, region->has_memory);
    Run run = {0};
    char piece[PIECE_BYTES];
    for (size_t at = 0; region->has_memory && at < region->bytes && has_room(file);
         at += PIECE_BYTES) {
        size_t bytes = region->bytes - at < PIECE_BYTES ? region->bytes - at : PIECE_BYTES;
        contents.copy(contents.owner, region, at, bytes, piece);
        put_piece(file, &run, piece, bytes);
    }
}

static void put_memory(File *file, const TsRecord *record, const TsCall *call) {
    const TsRegion *region = ts_names_storage(call) || ts_gives_storage(call)
                                 ? ts_region_at(record, call->memory)
                                 : NULL;
    put(file, region ? (uint64_t)(region - record->regions.items) : TS_ABSENT);
    put(file, region ? call->memory - region->start : 0);
}

static void put_axes(File *file, const int64_t *numbers, size_t rank) {
    put(file, numbers ? rank : TS_ABSENT);
    for (size_t axis = 0; numbers && axis < rank; axis++)
        put(file, (uint64_t)numbers[axis]);
}

static void put_call(File *file, const TsRecord *record, const TsCall *call) {
    uint64_t bits = (uint64_t)call->integer;
    put(file, call->kind);
    switch (call->kind) {
    case TS_ADD_FLOAT: memcpy(&bits, &call->real, sizeof bits); // fall through
    case TS_ADD_INTEGER:
        put_string(file, call->name);
        put(file, bits);
        break;
    case TS_ADD_TENSOR:
    case TS_ADD_STORAGE:
    case TS_ADD_ARRAY:
        put_memory(file, record, call);
        put(file, call->bytes);
        put(file, call->address);
        break;
    case TS_ADD_ALLOCATION:
        put_memory(file, record, call);
        put_string(file, call->name);
        put(file, bits);
        break;
    case TS_WITHHOLD: put_memory(file, record, call); break;
    }
    if (call->kind != TS_ADD_TENSOR)
        return;
    put_string(file, call->name);
    put(file, call->offset);
    put_string(file, call->dtype);
    put(file, call->element_bytes);
    put(file, call->rank);
    put_axes(file, call->shape, call->rank);
    put_axes(file, call->strides, call->rank);
}

// A region says itself that it has no memory.
static bool is_written(const TsRecord *record, const TsCall *call) {
    return !ts_names_storage(call) ||
           (ts_region_at(record, call->memory) && (call->kind != TS_WITHHOLD || call->integer));
}

static void put_calls(File *file, const TsRecord *record) {
    uint64_t count = 0;
    for (size_t i = 0; i < record->calls.count; i++)
        count += is_written(record, &record->calls.items[i]);
    put(file, count);
    for (size_t i = 0; i < record->calls.count; i++)
        if (is_written(record, &record->calls.items[i]))
            put_call(file, record, &record->calls.items[i]);
}

static bool has_too_much_memory(const TsRecord *record) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < record->regions.count && bytes <= TS_MOST_CAPTURED_MEMORY; i++)
        bytes += record->regions.items[i].has_memory ? record->regions.items[i].bytes : 0;
    return bytes > TS_MOST_CAPTURED_MEMORY;
}

void ts_seal_capture(char *file, size_t length) {
    if (length < TS_BODY_AT)
        return;
    ts_set_word(file + TS_LENGTH_AT, length);
    ts_set_word(file + TS_CHECKSUM_AT, ts_checksum(file + TS_BODY_AT, length - TS_BODY_AT));
}

static void put_all(File *file, const TsCapture *capture, TsContents contents) {
    const TsRecord *record = capture->record;
    char header[TS_BODY_AT] = TILESAN_CAPTURE_MAGIC;
    ts_set_word(header + TS_VERSION_AT, TS_CAPTURE_VERSION);
    append(file, header, sizeof header);
    put_kernel(file, capture);
    put_launch(file, capture);
    put(file, record->waivers.count);
    for (size_t i = 0; i < record->waivers.count; i++)
        put_waiver(file, &record->waivers.items[i]);
    put(file, record->regions.count);
    for (size_t i = 0; i < record->regions.count; i++)
        put_region(file, &record->regions.items[i], contents);
    put_calls(file, record);
}

const char *ts_write_capture(const TsCapture *capture, TsContents contents, char **bytes,
                             size_t *length) {
    if (has_too_much_memory(capture->record))
        return "its buffers are larger than the limit of 64 GiB";
    File measure = {.room = TILESAN_MOST_CAPTURE_BYTES};
    put_all(&measure, capture, contents);
    if (!has_room(&measure))
        return "the file would be larger than the limit of 2 GiB";
    File file = {malloc(measure.length), 0, measure.length};
    if (!file.bytes)
        return "out of memory";
    put_all(&file, capture, contents);
    if (!has_room(&file)) {
        free(file.bytes);
        return "its buffers changed while they were being saved";
    }
    ts_seal_capture(file.bytes, file.length);
    *bytes = file.bytes;
    *length = file.length;
    return NULL;
}
