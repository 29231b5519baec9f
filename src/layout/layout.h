// How Mosaic GPU spreads a value over a warpgroup's registers, as far as slicing can tell.
#ifndef TILESAN_LAYOUT_LAYOUT_H
#define TILESAN_LAYOUT_LAYOUT_H

#include "tilesan_layout.h"

typedef tilesan_layout TsLayout;
typedef tilesan_cut TsCut;
typedef tilesan_slice TsRegisterSlice;
typedef tilesan_slice_verdict TsSliceVerdict;

enum { TS_MOST_NEAREST = 2 };

// table.c

const char *ts_layout_name(size_t index);
bool ts_layout_named(const char *name, int64_t columns, TsLayout *layout);
bool ts_is_valid_layout(const TsLayout *layout);
// `axis` is of the tile.
bool ts_reduce_layout(TsLayout *layout, int axis);

// slices.c

// The tile's size along that axis of the value: 1 for a leading one.
int64_t ts_tile_along(const TsRegisterSlice *slice, int axis);
bool ts_is_tiled_axis(const TsRegisterSlice *slice, int axis);
TsSliceVerdict ts_judge_slice(const TsRegisterSlice *slice);
// These two take a valid slice.
int ts_nearest_slices(const TsRegisterSlice *slice, TsRegisterSlice nearest[TS_MOST_NEAREST]);
TsLayout ts_layout_allowing(const TsRegisterSlice *slice);

#endif
