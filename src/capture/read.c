// Trusts nothing in the file. What the public functions check when they are called is left to them.
#include "capture/file.h"
#include "capture/layout.h"
#include "memory/view.h"

#include <inttypes.h>
#include <string.h>

// Regions are named by addresses that no memory has.
#define FIRST_NAME (UINT64_C(1) << 61)
#define LAST_NAME (UINT64_C(3) << 61)

typedef struct {
    const char *file;
    size_t at, length;
    TsRecord *record;
} Reader;

static _Noreturn void refuse(const Reader *reader, const char *what) {
    ts_raise(&reader->record->trap, "the capture is malformed: %s, before byte %zu", what,
             reader->at);
}

static const char *take(Reader *reader, uint64_t bytes) {
    if (bytes > reader->length - reader->at)
        refuse(reader, "something runs past the end of the file");
    reader->at += bytes;
    return reader->file + reader->at - bytes;
}

static uint64_t number(Reader *reader) {
    return ts_word_at(take(reader, TS_WORD));
}

static uint64_t number_up_to(Reader *reader, uint64_t most, const char *otherwise) {
    uint64_t value = number(reader);
    if (value > most)
        refuse(reader, otherwise);
    return value;
}

static bool flag(Reader *reader) {
    return number_up_to(reader, 1, "a flag is neither 0 nor 1");
}

static uint32_t small_number(Reader *reader) {
    return (uint32_t)number_up_to(reader, UINT32_MAX, "a number needs more than 32 bits");
}

// Of items that each take a word or more.
static size_t count(Reader *reader) {
    return number_up_to(reader, (reader->length - reader->at) / TS_WORD,
                        "a list is longer than the file");
}

static const char *optional_string(Reader *reader) {
    uint64_t length = number(reader);
    if (length == TS_ABSENT)
        return NULL;
    const char *bytes = take(reader, length);
    if (memchr(bytes, 0, length))
        refuse(reader, "a string holds a zero byte");
    return ts_arena_string(&reader->record->arena, bytes, length);
}

static const char *string(Reader *reader) {
    const char *text = optional_string(reader);
    if (!text)
        refuse(reader, "a string is missing");
    return text;
}

static void read_header(Reader *reader) {
    TsTrap *trap = &reader->record->trap;
    const char *file = reader->file;
    size_t length = reader->length;
    if (!length || memcmp(file, TILESAN_CAPTURE_MAGIC, length < TS_WORD ? length : TS_WORD) != 0)
        ts_raise(trap, "this is not a capture%s", length ? "" : ": it is empty");
    uint64_t version =
        length < TS_LENGTH_AT ? TS_CAPTURE_VERSION : ts_word_at(file + TS_VERSION_AT);
    if (version != TS_CAPTURE_VERSION)
        ts_raise(trap, "the capture is of version %" PRIu64 ", and this tilesan reads version %d%s",
                 version, TS_CAPTURE_VERSION, version ? "; use a later one" : "");
    if (length < TS_BODY_AT)
        ts_raise(trap, "the capture is truncated: it ends in its header");
    uint64_t whole = ts_word_at(file + TS_LENGTH_AT);
    if (whole > TILESAN_MOST_CAPTURE_BYTES)
        ts_raise(trap, "the capture claims to be larger than the limit of 2 GiB");
    if (length < whole)
        ts_raise(trap, "the capture is truncated: it has %zu of its %" PRIu64 " bytes", length,
                 whole);
    if (length > whole)
        ts_raise(trap, "the capture is corrupt: it goes on after its %" PRIu64 " bytes", whole);
    if (ts_word_at(file + TS_CHECKSUM_AT) != ts_checksum(file + TS_BODY_AT, length - TS_BODY_AT))
        ts_raise(trap, "the capture is corrupt: its checksum is wrong");
    reader->at = TS_BODY_AT;
}

static void read_kernel(Reader *reader, TsCapture *capture) {
    TsArena *arena = &reader->record->arena;
    TsKernelText *kernel = &capture->kernel;
    kernel->is_pallas = number_up_to(reader, 1, "the kernel's language is unknown");
    kernel->length = number(reader);
    kernel->text = take(reader, kernel->length);
    kernel->library_path_count = count(reader);
    const char **paths = TS_NEW(arena, const char *, kernel->library_path_count);
    for (size_t i = 0; i < kernel->library_path_count; i++)
        paths[i] = string(reader);
    kernel->library_paths = paths;
    for (size_t left = count(reader); left; left--) {
        TsCapturedSource source = {.path = string(reader)};
        source.name = optional_string(reader);
        source.text = optional_string(reader);
        TS_PUSH(arena, capture->sources, source);
    }
}

static void read_launch(Reader *reader, TsCapture *capture) {
    TsSettings *settings = &capture->settings;
    for (int axis = 0; axis < 3; axis++)
        settings->grid[axis] = (int64_t)number(reader);
    capture->config = optional_string(reader);
    capture->file = optional_string(reader);
    capture->line = small_number(reader);
    capture->is_strict = flag(reader);
    for (size_t left = count(reader); left; left--) {
        uint64_t option = number(reader);
        if (option == TILESAN_THREADS || option >= TS_RECORDED_OPTIONS)
            refuse(reader, "an option is unknown");
        settings->given |= 1U << option;
        settings->options[option] = (int64_t)number(reader);
    }
}

static tilesan_place read_place(Reader *reader) {
    tilesan_place place = {.file = optional_string(reader)};
    place.first_line = small_number(reader);
    place.last_line = small_number(reader);
    return place;
}

static tilesan_waiver read_waiver(Reader *reader) {
    tilesan_waiver waiver = {.errors = small_number(reader)};
    waiver.warnings = small_number(reader);
    waiver.place = read_place(reader);
    waiver.rival = read_place(reader);
    waiver.argument = optional_string(reader);
    waiver.is_known = flag(reader);
    return waiver;
}

static void skip_runs(Reader *reader, uint64_t left) {
    while (left) {
        uint64_t kind = number_up_to(reader, TS_REPEATED_RUN, "a kind of run is unknown");
        uint64_t bytes = number_up_to(reader, left, "a run is longer than its buffer");
        if (!bytes)
            refuse(reader, "a run is empty");
        take(reader, kind == TS_PLAIN_RUN ? bytes : TS_WORD);
        left -= bytes;
    }
}

static void repeat_word(char *to, const char *word, size_t bytes) {
    size_t done = bytes < TS_WORD ? bytes : TS_WORD;
    memcpy(to, word, done);
    for (; done < bytes; done *= 2)
        memcpy(to + done, to, done < bytes - done ? done : bytes - done);
}

void ts_unpack_region(const TsRegion *region, char *to) {
    const char *run = region->packed;
    for (size_t at = 0, bytes; at < region->bytes; at += bytes) {
        bool is_plain = ts_word_at(run) == TS_PLAIN_RUN;
        const char *data = run + TS_WORD + TS_WORD;
        bytes = ts_word_at(run + TS_WORD);
        if (is_plain)
            memcpy(to + at, data, bytes);
        else if (ts_word_at(data))
            repeat_word(to + at, data, bytes);
        run = data + (is_plain ? bytes : TS_WORD);
    }
}

// Returns the memory that they need.
static uint64_t read_regions(Reader *reader) {
    TsRecord *record = reader->record;
    uint64_t name = FIRST_NAME, memory = 0;
    for (size_t left = count(reader); left; left--) {
        TsRegion region = {.bytes = number_up_to(reader, TS_MAX_EXTENT, "a buffer is too large")};
        region.start = name + number_up_to(reader, TS_REGION_ALIGNMENT - 1,
                                           "a buffer's misalignment is too large");
        region.has_memory = flag(reader);
        region.packed = reader->file + reader->at;
        name += (region.bytes / TS_REGION_ALIGNMENT + 2) * TS_REGION_ALIGNMENT;
        memory += region.has_memory ? region.bytes : 0;
        if (name > LAST_NAME || memory > TS_MOST_CAPTURED_MEMORY)
            refuse(reader, "the buffers are too large");
        skip_runs(reader, region.has_memory ? region.bytes : 0);
        TS_PUSH(&record->arena, record->regions, region);
    }
    return memory;
}

// Returns its region, or NULL if there is none.
static const TsRegion *read_memory(Reader *reader, TsCall *call) {
    uint64_t index = number(reader), offset = number(reader);
    if (index == TS_ABSENT)
        return NULL;
    if (index >= reader->record->regions.count)
        refuse(reader, "there is no such buffer");
    const TsRegion *region = &reader->record->regions.items[index];
    if (offset && offset >= region->bytes)
        refuse(reader, "a storage starts outside its buffer");
    call->memory = region->start + offset;
    return region;
}

static void read_storage(Reader *reader, TsCall *call) {
    const TsRegion *region = read_memory(reader, call);
    call->bytes = number(reader);
    call->address = number(reader);
    if (region && call->bytes > region->bytes - (call->memory - region->start))
        refuse(reader, "a storage ends outside its buffer");
    if (region && !region->has_memory && call->kind == TS_ADD_ARRAY)
        refuse(reader, "an array has no memory");
}

static const int64_t *read_axes(Reader *reader, size_t rank) {
    uint64_t length = number(reader);
    if (length == TS_ABSENT)
        return NULL;
    if (length != rank || rank > TS_MAX_VIEW_RANK)
        refuse(reader, "a tensor has the wrong number of axes");
    int64_t *numbers = TS_NEW(&reader->record->arena, int64_t, rank);
    for (size_t axis = 0; axis < rank; axis++)
        numbers[axis] = (int64_t)number(reader);
    return numbers;
}

static void read_tensor(Reader *reader, TsCall *call) {
    read_storage(reader, call);
    call->name = optional_string(reader);
    call->offset = number(reader);
    call->dtype = optional_string(reader);
    call->element_bytes = number(reader);
    call->rank = number(reader);
    call->shape = read_axes(reader, call->rank);
    call->strides = read_axes(reader, call->rank);
}

static TsCall read_call(Reader *reader) {
    TsCall call = {(TsCallKind)number_up_to(reader, TS_WITHHOLD, "a kind of argument is unknown"),
                   .integer = true};
    switch (call.kind) {
    case TS_ADD_INTEGER:
    case TS_ADD_FLOAT:
        call.name = optional_string(reader);
        call.integer = (int64_t)number(reader);
        memcpy(&call.real, &call.integer, sizeof call.real);
        break;
    case TS_ADD_TENSOR: read_tensor(reader, &call); break;
    case TS_ADD_STORAGE:
    case TS_ADD_ARRAY: read_storage(reader, &call); break;
    case TS_ADD_ALLOCATION:
        read_memory(reader, &call);
        call.name = optional_string(reader);
        call.integer = small_number(reader);
        break;
    case TS_WITHHOLD: read_memory(reader, &call); break;
    }
    return call;
}

// These come last, so that nothing in the file can make a launch take a name for memory.
static void withhold_names(TsRecord *record) {
    for (size_t i = 0, calls = record->calls.count; i < calls; i++) {
        TsCall call = record->calls.items[i];
        if (ts_gives_storage(&call) && !ts_region_at(record, call.memory)->has_memory)
            TS_PUSH(&record->arena, record->calls, ((TsCall){TS_WITHHOLD, .memory = call.memory}));
    }
}

void ts_read_capture(TsCapture *capture, const char *file, size_t length, size_t most_memory) {
    TsRecord *record = capture->record;
    Reader reader = {.file = file, .length = length, .record = record};
    read_header(&reader);
    read_kernel(&reader, capture);
    read_launch(&reader, capture);
    for (size_t left = count(&reader); left; left--)
        TS_PUSH(&record->arena, record->waivers, read_waiver(&reader));
    uint64_t memory = read_regions(&reader);
    for (size_t left = count(&reader); left; left--)
        TS_PUSH(&record->arena, record->calls, read_call(&reader));
    if (reader.at != length)
        refuse(&reader, "the launch ends early");
    if (memory > most_memory)
        ts_raise(&record->trap,
                 "the capture's buffers need %" PRIu64 " bytes of memory, and there are only %zu",
                 memory, most_memory);
    withhold_names(record);
}
