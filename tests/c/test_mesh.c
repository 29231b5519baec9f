// Meshes and padding through the public header, with input that the Python package never passes.
#include "kernels.h"
#include "report/describe_axis.h"
#include "tilesan_mesh.h"

static const char *const names[] = {"x", "y", "z"};
static const int64_t sizes[] = {2, 3, 4};
static const tilesan_mesh box = {3, names, sizes};

static void groups_agree_with_positions_and_moves(void **state) {
    (void)state;
    const int axes[] = {2, 0};
    int32_t devices[24];
    assert_int_equal(tilesan_mesh_groups(&box, axes, 2, devices), 8);
    assert_memory_equal(devices, ((int32_t[]){0, 12, 1, 13, 2, 14, 3, 15, 4}), 9 * sizeof(int32_t));
    for (int i = 0; i < 24; i++) {
        assert_int_equal(tilesan_mesh_position(&box, axes, 2, devices[i]), i % 8);
        for (int to = 0; to < 8; to++)
            assert_int_equal(tilesan_mesh_device(&box, axes, 2, to, devices[i]),
                             devices[i - i % 8 + to]);
    }
}

static void invalid_input_is_refused(void **state) {
    (void)state;
    const tilesan_mesh meshes[] = {
        {1, NULL, sizes},
        {1, names, NULL},
        {1, (const char *[]){NULL}, sizes},
        {2, names, (int64_t[]){2, 0}},
        {3, names, (int64_t[]){INT32_MAX, INT32_MAX, INT32_MAX}},
        {1, names, (int64_t[]){INT64_MAX}},
    };
    int32_t devices[24];
    for (size_t i = 0; i < TS_COUNT(meshes); i++) {
        assert_int_equal(tilesan_mesh_size(&meshes[i]), -1);
        assert_int_equal(tilesan_mesh_groups(&meshes[i], NULL, 0, devices), -1);
    }
    assert_int_equal(tilesan_mesh_size(NULL), -1);
    assert_int_equal(tilesan_mesh_axis(&box, NULL), -1);
    assert_int_equal(tilesan_mesh_groups(&box, (int[]){1, 1}, 2, devices), -1);
    assert_int_equal(tilesan_mesh_groups(&box, (int[]){3}, 1, devices), -1);
    assert_int_equal(tilesan_mesh_groups(&box, (int[]){0}, 1, NULL), -1);
    assert_int_equal(tilesan_mesh_position(&box, (int[]){-1}, 1, 0), -1);
    assert_int_equal(tilesan_mesh_position(&box, NULL, 1, 0), -1);
    assert_int_equal(tilesan_mesh_position(&box, (int[]){0}, 1, 24), -1);
    assert_int_equal(tilesan_mesh_device(&box, (int[]){0}, 1, INT64_C(1) << 32, 0), -1);
    assert_int_equal(tilesan_mesh_device(&box, (int[]){0}, 1, 0, -1), -1);
}

static int64_t walk_tiles(int64_t size, int64_t block, int64_t begin, int64_t end) {
    int64_t reach = size;
    for (int64_t start = begin; start < end; start += block)
        reach = start + block > reach ? start + block : reach;
    return reach - size;
}

static void padding_is_what_the_tiles_reach(void **state) {
    (void)state;
    for (int64_t size = 0; size <= 64; size++) {
        for (int64_t block = 1; block <= 33; block++) {
            for (int64_t end = 0; end <= size; end++) {
                int64_t worst = 0;
                for (int64_t begin = 0; begin <= size + 1; begin++) {
                    int64_t needed = walk_tiles(size, block, begin, end);
                    assert_int_equal(tilesan_padding(size, block, begin, end), needed);
                    worst = needed > worst ? needed : worst;
                }
                assert_int_equal(tilesan_padding(size, block, -1, end), worst);
            }
        }
    }
    assert_int_equal(tilesan_padding(INT64_MAX, INT64_MAX, -1, INT64_MAX), INT64_MAX - 1);
    assert_int_equal(tilesan_padding(8, 4, 0, 9), -1);
    assert_int_equal(tilesan_padding(8, 0, 0, 8), -1);
    assert_int_equal(tilesan_padding(8, 4, -2, 8), -1);
    assert_int_equal(tilesan_padding(INT64_MIN, 4, 0, INT64_MIN), -1);
}

static void devices_are_named_by_coordinate(void **state) {
    (void)state;
    TsText text = {0};
    ts_add_device(&text, &(TsMesh){2, {"x", "y"}, {2, 3}}, 5);
    ts_add_device(&text, &(TsMesh){0}, 0);
    char *words = ts_text_take(&text);
    assert_string_equal(words, "device (x=1, y=2)device 0");
    free(words);
}

static void a_report_takes_any_name_and_site(void **state) {
    (void)state;
    char long_name[500] = {0};
    memset(long_name, 'y', sizeof long_name - 1);
    tilesan_site silent = {
        .file = "a.py", .text = "f()  # tilesan: ignore[unbound-axis]", .line = 1};
    tilesan_site past_the_end = {.file = "a.py", .text = "f()", .line = 9, .column = 99};
    tilesan_report *report = tilesan_report_create();
    assert_true(tilesan_report_add_unbound_axis(report, &box, "w", &silent, true));
    assert_true(tilesan_report_add_unbound_axis(report, &box, long_name, &past_the_end, true));
    assert_true(tilesan_report_add_unbound_axis(report, NULL, NULL, NULL, true));
    assert_int_equal(tilesan_report_count(report, TILESAN_SILENCED), 1);
    const char *parts[] = {"did you mean `y`?", "no mesh is in force"};
    for (size_t i = 0; i < TS_COUNT(parts); i++) {
        char *entry = tilesan_report_entry(report, i, false);
        assert_contains(entry, parts[i]);
        tilesan_free(entry);
    }
    tilesan_report_destroy(report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_agree_with_positions_and_moves),
        cmocka_unit_test(invalid_input_is_refused),
        cmocka_unit_test(padding_is_what_the_tiles_reach),
        cmocka_unit_test(devices_are_named_by_coordinate),
        cmocka_unit_test(a_report_takes_any_name_and_site),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
