#include "layout/layout.h"

const char *tilesan_layout_name(size_t index) {
    return ts_layout_name(index);
}

bool tilesan_layout_named(const char *name, int64_t columns, tilesan_layout *layout) {
    return name && layout && ts_layout_named(name, columns, layout);
}

bool tilesan_layout_reduce(tilesan_layout *layout, int axis) {
    return layout && ts_is_valid_layout(layout) && ts_reduce_layout(layout, axis);
}

tilesan_slice_verdict tilesan_slice_judge(const tilesan_slice *slice) {
    return slice ? ts_judge_slice(slice) : TILESAN_INVALID_SLICE;
}

int tilesan_slice_nearest(const tilesan_slice *slice, tilesan_slice nearest[2]) {
    if (!nearest || tilesan_slice_judge(slice) == TILESAN_INVALID_SLICE)
        return 0;
    return ts_nearest_slices(slice, nearest);
}

bool tilesan_slice_alternative(const tilesan_slice *slice, tilesan_layout *layout) {
    if (!layout || tilesan_slice_judge(slice) == TILESAN_INVALID_SLICE)
        return false;
    *layout = ts_layout_allowing(slice);
    return true;
}
