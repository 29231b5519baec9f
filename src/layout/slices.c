// The rule for slicing a register value, and the ways out for a slice that breaks it.
#include "layout/layout.h"

#include "base/arena.h"

bool ts_is_tiled_axis(const TsRegisterSlice *slice, int axis) {
    return axis >= slice->rank - slice->layout.rank;
}

int64_t ts_tile_along(const TsRegisterSlice *slice, int axis) {
    return ts_is_tiled_axis(slice, axis)
               ? slice->layout.tile[axis - (slice->rank - slice->layout.rank)]
               : 1;
}

static bool is_valid(const TsRegisterSlice *slice) {
    if (!ts_is_valid_layout(&slice->layout) || slice->rank < slice->layout.rank ||
        slice->rank > TILESAN_MAX_SLICE_RANK)
        return false;
    for (int axis = 0; axis < slice->rank; axis++) {
        const TsCut *cut = &slice->cuts[axis];
        int64_t start = cut->is_dynamic ? 0 : cut->start;
        if (cut->size < 0 || cut->size % ts_tile_along(slice, axis) || start < 0 ||
            cut->length < 0 || cut->length > cut->size - start ||
            (cut->is_integer && cut->length != 1))
            return false;
    }
    return true;
}

TsSliceVerdict ts_judge_slice(const TsRegisterSlice *slice) {
    if (!is_valid(slice))
        return TILESAN_INVALID_SLICE;
    if (slice->layout.kind != TILESAN_TILED)
        return slice->layout.kind == TILESAN_SPLAT ? TILESAN_LEGAL_SLICE : TILESAN_NO_TILES;
    bool is_dynamic = false, drops_tiles = false, is_off_tile = false;
    for (int axis = 0; axis < slice->rank; axis++) {
        const TsCut *cut = &slice->cuts[axis];
        int64_t tile = ts_tile_along(slice, axis);
        is_dynamic |= cut->is_dynamic;
        drops_tiles |= cut->is_integer && ts_is_tiled_axis(slice, axis);
        is_off_tile |= cut->start % tile || cut->length % tile;
    }
    return is_dynamic    ? TILESAN_DYNAMIC_INDEX
           : drops_tiles ? TILESAN_INTEGER_INDEX
           : is_off_tile ? TILESAN_OFF_TILE
                         : TILESAN_LEGAL_SLICE;
}

// A whole number of tiles is moved back or on. Any other length is cut down to the tiles inside it,
// if there are some, or widened to those that it touches.
static TsCut rounded(TsCut cut, int64_t tile, bool upwards) {
    int64_t stop = cut.start + cut.length;
    int64_t first_down = cut.start - cut.start % tile, stop_down = stop - stop % tile;
    int64_t first_up = first_down + (first_down < cut.start ? tile : 0);
    int64_t stop_up = stop_down + (stop_down < stop ? tile : 0);
    if (cut.length % tile == 0)
        return (TsCut){cut.size, upwards ? first_up : first_down, .length = cut.length};
    if (!upwards && first_up < stop_down)
        return (TsCut){cut.size, first_up, .length = stop_down - first_up};
    return (TsCut){cut.size, first_down, .length = stop_up - first_down};
}

int ts_nearest_slices(const TsRegisterSlice *slice, TsRegisterSlice nearest[TS_MOST_NEAREST]) {
    TsSliceVerdict verdict = ts_judge_slice(slice);
    if (verdict == TILESAN_NO_TILES || verdict == TILESAN_DYNAMIC_INDEX)
        return 0;
    bool differ = false;
    nearest[0] = nearest[1] = *slice;
    for (int axis = 0; axis < slice->rank; axis++) {
        if (!ts_is_tiled_axis(slice, axis))
            continue;
        TsCut cut = nearest[0].cuts[axis];
        TsCut lower = nearest[0].cuts[axis] = rounded(cut, ts_tile_along(nearest, axis), false);
        TsCut upper = nearest[1].cuts[axis] = rounded(cut, ts_tile_along(nearest, axis), true);
        differ |= lower.start != upper.start || lower.length != upper.length;
    }
    return differ ? 2 : 1;
}

// In order of how little they cost. Those of one axis leave the rows untiled, and so keep copies of
// each element in several threads.
static const struct {
    const char *name;
    int64_t columns;
    int reduced; // an axis, or -1
} alternatives[] = {
    {"WGMMA", 0, -1},
    {"TCGEN05_TMEM_NATIVE", 4, -1},
    {"TCGEN05_TMEM_NATIVE", 2, -1},
    {"TCGEN05_TMEM_NATIVE", 1, -1},
    {"WGMMA", 0, 0},
    {"TMA_INDICES_4", 0, -1},
    {"TCGEN05_TMEM_NATIVE", 2, 0},
    {"TCGEN05_TMEM_NATIVE", 1, 0},
};

TsLayout ts_layout_allowing(const TsRegisterSlice *slice) {
    TsRegisterSlice trial = *slice;
    for (size_t i = 0; i < TS_COUNT(alternatives); i++) {
        ts_layout_named(alternatives[i].name, alternatives[i].columns, &trial.layout);
        ts_reduce_layout(&trial.layout, alternatives[i].reduced);
        if (ts_judge_slice(&trial) == TILESAN_LEGAL_SLICE)
            return trial.layout;
    }
    ts_layout_named("WG_SPLAT", 0, &trial.layout);
    return trial.layout;
}
