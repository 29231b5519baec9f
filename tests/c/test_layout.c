// Layouts through the public header, with input that the Python package never passes.
#include "kernels.h"
#include "tilesan_layout.h"

static tilesan_slice of_wgmma(tilesan_cut rows, tilesan_cut columns) {
    tilesan_slice slice = {.rank = 2, .cuts = {rows, columns}};
    assert_true(tilesan_layout_named("WGMMA", 0, &slice.layout));
    return slice;
}

static void every_way_out_is_legal(void **state) {
    (void)state;
    for (int64_t start = 0; start < 32; start++) {
        for (int64_t length = 1; start + length <= 32; length++) {
            tilesan_slice nearest[2], slice = of_wgmma((tilesan_cut){128, start * 2, .length = 64},
                                                       (tilesan_cut){32, start, .length = length});
            int count = tilesan_slice_nearest(&slice, nearest);
            assert_in_range(count, 1, 2);
            for (int i = 0; i < count; i++) {
                assert_int_equal(tilesan_slice_judge(&nearest[i]), TILESAN_LEGAL_SLICE);
                assert_true(nearest[i].cuts[1].length > 0);
            }
            assert_true(tilesan_slice_alternative(&slice, &slice.layout));
            assert_int_equal(slice.layout.kind, TILESAN_TILED);
            assert_int_equal(tilesan_slice_judge(&slice), TILESAN_LEGAL_SLICE);
        }
    }
}

static void invalid_input_is_refused(void **state) {
    (void)state;
    const tilesan_cut rows = {64, .length = 64};
    const tilesan_cut cuts[] = {
        {12, .length = 8},           {8, -1, .length = 1}, {8, 1, .length = INT64_MAX},
        {INT64_MIN, 1, .length = 1}, {8, .length = -1},    {8, .length = 8, .is_integer = true},
    };
    tilesan_slice slices[sizeof cuts / sizeof *cuts + 5], nearest[2];
    size_t count = sizeof slices / sizeof *slices;
    for (size_t i = 0; i < count; i++)
        slices[i] = of_wgmma(rows, i < 5 ? (tilesan_cut){8, .length = 4} : cuts[i - 5]);
    slices[0].rank = 13;
    slices[1].layout.rank = 13;
    slices[2].layout.tile[1] = 0;
    slices[3].layout.kind = TILESAN_SPLAT;
    memset(slices[4].layout.name, 'x', sizeof slices[4].layout.name);
    tilesan_report *report = tilesan_report_create();
    tilesan_layout layout;
    for (size_t i = 0; i <= count; i++) {
        const tilesan_slice *slice = i < count ? &slices[i] : NULL;
        assert_int_equal(tilesan_slice_judge(slice), TILESAN_INVALID_SLICE);
        assert_int_equal(tilesan_slice_nearest(slice, nearest), 0);
        assert_false(tilesan_slice_alternative(slice, &layout));
        assert_true(tilesan_report_add_slice(report, slice, NULL, true));
    }
    assert_int_equal(tilesan_report_count(report, TILESAN_ENTRIES), 0);
    assert_false(tilesan_layout_named(NULL, 0, &layout));
    assert_false(tilesan_layout_reduce(&slices[1].layout, 12));
    tilesan_report_destroy(report);
}

static void the_largest_numbers_do_not_overflow(void **state) {
    (void)state;
    int64_t size = INT64_MAX - 7;
    tilesan_slice slice = of_wgmma((tilesan_cut){64, INT64_MAX, 64, .is_dynamic = true},
                                   (tilesan_cut){size, size - 3, .length = 2});
    tilesan_report *report = tilesan_report_create();
    assert_true(tilesan_report_add_slice(report, &slice, NULL, true));
    slice.cuts[0] = (tilesan_cut){64, .length = 64};
    tilesan_slice nearest[2];
    assert_int_equal(tilesan_slice_nearest(&slice, nearest), 1);
    assert_true(nearest[0].cuts[1].start == size - 8);
    assert_int_equal(tilesan_report_count(report, TILESAN_ERRORS), 1);
    tilesan_report_destroy(report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_out_is_legal),
        cmocka_unit_test(invalid_input_is_refused),
        cmocka_unit_test(the_largest_numbers_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
