// Capture files: what they keep, and what the reader refuses.
#include "capture/file.h"
#include "capture/layout.h"
#include "kernels.h"

typedef struct {
    char *bytes;
    size_t length;
} File;

static File read_stored(const char *name) {
    char *path;
    assert_true(asprintf(&path, STORED "/%s.v1.tscap", name) > 0);
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    enum { MOST_BYTES = 1 << 16 };
    File file = {calloc(1, MOST_BYTES), 0};
    file.length = fread(file.bytes, 1, MOST_BYTES - 1, stream);
    assert_true(feof(stream));
    fclose(stream);
    free(path);
    return file;
}

static File capture_of(const tilesan_launch *launch) {
    File file;
    const char *refusal;
    file.bytes = tilesan_launch_capture(launch, true, &file.length, &refusal);
    assert_null(refusal);
    return file;
}

static char *replayed(File file) {
    tilesan_capture *capture = tilesan_capture_open(file.bytes, file.length, SIZE_MAX);
    assert_null(tilesan_capture_refusal(capture));
    tilesan_launch *launch = tilesan_capture_launch(capture);
    assert_int_not_equal(tilesan_launch_run(launch, -1), TILESAN_RUNNING);
    char *json = report_of(launch);
    tilesan_launch_destroy(launch);
    tilesan_capture_destroy(capture);
    return json;
}

// Destroys the launch.
static void assert_replays(tilesan_launch *launch, const char *part) {
    tilesan_launch_run(launch, -1);
    File file = capture_of(launch);
    char *first = report_of(launch), *second = replayed(file);
    assert_contains(first, part);
    assert_string_equal(first, second);
    tilesan_free(first);
    tilesan_free(second);
    tilesan_free(file.bytes);
    tilesan_launch_destroy(launch);
}

static tilesan_launch *recorded(const tilesan_kernel *kernel, int64_t programs) {
    tilesan_launch *launch = tilesan_launch_create(kernel, programs, 1, 1);
    tilesan_launch_set(launch, TILESAN_RECORD, true);
    return launch;
}

// These files are never made again: each must replay for as long as there are releases.
static void the_stored_captures_replay(void **state) {
    (void)state;
    static const struct {
        const char *name, *kind, *where, *place;
    } samples[] = {
        {"triton", "uninitialized", "[3, 0, 0], \"argument\": \"ids_ptr\"",
         "ids.py\", \"line\": 37, \"message\": \"allocated here\""},
        {"gluon", "out-of-bounds", "[1, 0, 0], \"argument\": \"x_ptr\", \"lane\": [72]",
         "gluon_async_copy.py\", \"line\": 23"},
        {"pallas_tpu_grid", "output-revisit", "\"program\": [1, 0, 0]", "axis.py\", \"line\": 35"},
        {"pallas_tpu_mesh", "race", "\"argument\": \"inbox\"", "barrier.py\", \"line\": 36"},
        {"mosaic_gpu", "deadlock", "\"argument\": \"loaded\"", "barrier.py\", \"line\": 29"},
    };
    for (size_t i = 0; i < TS_COUNT(samples); i++) {
        File file = read_stored(samples[i].name);
        char *json = replayed(file), kind[64];
        snprintf(kind, sizeof kind, "\"kind\": \"%s\", \"severity\": \"error\"", samples[i].kind);
        assert_contains(json, kind);
        assert_contains(json, samples[i].where);
        assert_contains(json, samples[i].place);
        assert_contains(json, "\"unchecked\": []");
        tilesan_free(json);
        free(file.bytes);
    }
}

static void overlaps_waivers_and_sources_are_kept(void **state) {
    (void)state;
    int32_t words[24] = {[20] = 1};
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    tilesan_kernel_set_source(kernel, 0, "named.py", "one\ntwo\nthree\n");
    for (int is_known = 0; is_known <= 1; is_known++) {
        tilesan_launch *launch = recorded(kernel, 2);
        tilesan_waiver all = {UINT32_MAX, .place = {"named.py", 1, 9}, .is_known = true};
        tilesan_launch_waive(launch, &all, (size_t)is_known);
        tilesan_launch_describe(launch, "BLOCK=8", "host.py", 7);
        add_words(launch, "from", words, 16);
        add_words(launch, "to", words + 8, 16);
        assert_replays(launch, is_known ? "\"findings\": []" : "\"kind\": \"race\"");
    }
    tilesan_kernel_destroy(kernel);
}

static void an_unchecked_launch_is_unchecked_again(void **state) {
    (void)state;
    int32_t words[8] = {0};
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    assert_replays(recorded(kernel, -1), "the grid (-1, 1, 1)");
    tilesan_launch *launch = recorded(kernel, 1);
    add_words(launch, "from", NULL, 8);
    assert_replays(launch, "has no memory");
    launch = recorded(kernel, 1);
    tilesan_launch_add_tensor(launch, "from", words, 32, 0, 0, "int32", 4, 65, NULL, NULL);
    assert_replays(launch, "more axes than the limit");
    tilesan_kernel_destroy(kernel);

    kernel = kernel_of("", "'tt.unheard_of'() : () -> ()");
    assert_replays(recorded(kernel, 1), "unheard_of");
    tilesan_kernel_destroy(kernel);
}

// Storages that are only names, or else that nothing may read.
static tilesan_launch *weightless(const tilesan_kernel *kernel, bool has_memory) {
    const int64_t count = INT64_C(1) << 40;
    tilesan_launch *launch = recorded(kernel, 2);
    tilesan_launch_set(launch, TILESAN_ADDRESSES_ONLY, true);
    for (uintptr_t i = 1; i <= 2; i++) {
        void *name = (void *)(i << 60); // NOLINT(performance-no-int-to-ptr)
        add_words(launch, i == 1 ? "from" : "to", name, i == 1 ? count : 10);
        tilesan_launch_withhold(launch, name, has_memory);
    }
    return launch;
}

static void only_storages_with_memory_count_towards_the_limit(void **state) {
    (void)state;
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    assert_replays(weightless(kernel, false), "past the end of `to`");

    tilesan_launch *launch = weightless(kernel, true);
    size_t length;
    const char *refusal;
    assert_null(tilesan_launch_capture(launch, false, &length, &refusal));
    assert_contains(refusal, "has not been run");
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FAULT);
    assert_null(tilesan_launch_capture(launch, false, &length, &refusal));
    assert_contains(refusal, "limit of 64 GiB");
    tilesan_launch_destroy(launch);
    tilesan_kernel_destroy(kernel);
}

enum { MIXED_BYTES = 100003 };

// Zeros, poison and noise, in runs that end anywhere.
static File capture_of_mixture(const tilesan_kernel *kernel, char *bytes) {
    uint64_t seed = 1;
    memset(bytes, 0, MIXED_BYTES);
    tilesan_poison(bytes + 30001, MIXED_BYTES - 30001);
    for (size_t i = 50000; i < 50100; i++)
        bytes[i] = (char)draw(&seed, 256);
    tilesan_launch *launch = recorded(kernel, 1);
    tilesan_launch_add_storage(launch, bytes, MIXED_BYTES, 4096);
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FINISHED);
    File file = capture_of(launch);
    tilesan_launch_destroy(launch);
    return file;
}

static void contents_come_back_exactly_and_repeats_take_no_room(void **state) {
    (void)state;
    static char bytes[MIXED_BYTES], unpacked[MIXED_BYTES];
    tilesan_kernel *kernel = kernel_of("", "");
    File file = capture_of_mixture(kernel, bytes);
    assert_in_range(file.length, 8192, 10000);
    TsCapture capture = {.record = ts_record_create()};
    assert_int_equal(setjmp(capture.record->trap.jump), 0);
    ts_read_capture(&capture, file.bytes, file.length, MIXED_BYTES);
    assert_true(capture.is_strict);
    assert_int_equal(capture.record->regions.items[0].bytes, MIXED_BYTES);
    ts_unpack_region(&capture.record->regions.items[0], unpacked);
    assert_int_equal(memcmp(bytes, unpacked, MIXED_BYTES), 0);
    ts_record_destroy(capture.record);
    tilesan_free(file.bytes);
    tilesan_kernel_destroy(kernel);
}

static void assert_refused(const char *bytes, size_t length, size_t most_memory, const char *part) {
    tilesan_capture *capture = tilesan_capture_open(bytes, length, most_memory);
    assert_non_null(tilesan_capture_refusal(capture));
    assert_contains(tilesan_capture_refusal(capture), part);
    assert_null(tilesan_capture_launch(capture));
    tilesan_capture_destroy(capture);
}

static void a_damaged_file_is_refused_with_its_cause(void **state) {
    (void)state;
    File file = read_stored("triton");
    assert_refused(NULL, 0, SIZE_MAX, "it is empty");
    assert_refused("{\"version\": 1}", 14, SIZE_MAX, "not a capture");
    assert_refused(file.bytes, file.length + 1, SIZE_MAX, "goes on after");
    assert_refused(file.bytes, file.length, 10, "bytes of memory");
    for (size_t length = 1; length < file.length; length++)
        assert_refused(file.bytes, length, SIZE_MAX, "truncated");
    for (size_t at = TS_CHECKSUM_AT; at < file.length; at += 7) {
        file.bytes[at] ^= 1;
        assert_refused(file.bytes, file.length, SIZE_MAX, "checksum");
        file.bytes[at] ^= 1;
    }
    file.bytes[TS_VERSION_AT]++;
    assert_refused(file.bytes, TS_LENGTH_AT, SIZE_MAX,
                   "version 2, and this tilesan reads version 1");
    free(file.bytes);
}

// Each number in turn is made to lie, under a true checksum. A sanitizer sees the rest.
static void a_file_that_lies_reaches_no_memory_but_its_own(void **state) {
    (void)state;
    static const uint64_t lies[] = {0, 1, 41, UINT64_C(1) << 55, TS_ABSENT};
    int32_t words[24] = {0};
    tilesan_kernel *kernel = kernel_of(COPY_PARAMETERS, COPY_BODY);
    tilesan_launch *launch = recorded(kernel, 2);
    add_words(launch, "from", words, 16);
    add_words(launch, "to", words + 14, 10);
    tilesan_launch_add_allocation(launch, words, "host.py", 3);
    assert_int_equal(tilesan_launch_run(launch, -1), TILESAN_FAULT);
    File file = capture_of(launch);
    char *copy = malloc(file.length);
    size_t text_at = TS_BODY_AT + 2 * TS_WORD, refusals = 0, faults = 0;
    size_t text_end = text_at + ts_word_at(file.bytes + text_at - TS_WORD);
    for (size_t at = TS_BODY_AT; at + TS_WORD <= file.length;
         at = at == text_at ? text_end : at + 1) {
        for (size_t i = 0; i < TS_COUNT(lies); i++) {
            ts_set_word((char *)memcpy(copy, file.bytes, file.length) + at, lies[i]);
            ts_seal_capture(copy, file.length);
            tilesan_capture *capture = tilesan_capture_open(copy, file.length, SIZE_MAX);
            tilesan_launch *again = tilesan_capture_launch(capture);
            if (again) {
                tilesan_launch_set(again, TILESAN_THREADS, 1);
                faults += tilesan_launch_run(again, 1) == TILESAN_FAULT;
            } else {
                assert_contains(tilesan_capture_refusal(capture), "malformed");
                refusals++;
            }
            tilesan_launch_destroy(again);
            tilesan_capture_destroy(capture);
        }
    }
    assert_true(refusals > 100 && faults > 100);
    free(copy);
    tilesan_free(file.bytes);
    tilesan_launch_destroy(launch);
    tilesan_kernel_destroy(kernel);
}

static void the_checksum_is_that_of_zlib(void **state) {
    (void)state;
    assert_int_equal(ts_checksum("123456789", 9), 0xCBF43926);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_captures_replay),
        cmocka_unit_test(overlaps_waivers_and_sources_are_kept),
        cmocka_unit_test(an_unchecked_launch_is_unchecked_again),
        cmocka_unit_test(only_storages_with_memory_count_towards_the_limit),
        cmocka_unit_test(contents_come_back_exactly_and_repeats_take_no_room),
        cmocka_unit_test(a_damaged_file_is_refused_with_its_cause),
        cmocka_unit_test(a_file_that_lies_reaches_no_memory_but_its_own),
        cmocka_unit_test(the_checksum_is_that_of_zlib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
