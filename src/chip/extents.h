// The bytes that a window covers, in a form in which two are quick to compare.
#ifndef TILESAN_CHIP_EXTENTS_H
#define TILESAN_CHIP_EXTENTS_H

#include "chip/windows.h"

enum { TS_EXTENT_AXES = 3 };

// A run of `spans[0]` bytes, repeated along each axis, from the innermost. `spans[i]` is how far
// the first i axes reach.
typedef struct {
    int64_t first;
    int rank;
    int64_t spans[TS_EXTENT_AXES + 1], counts[TS_EXTENT_AXES], strides[TS_EXTENT_AXES];
} TsExtent;

// Nearly always one. They last until the instruction ends.
const TsExtent *ts_extents_of(const TsCore *core, const TsWindow *window, size_t *count);

static inline int64_t ts_span_of(const TsExtent *extent) {
    return extent->spans[extent->rank];
}

// Exact to the byte.
bool ts_extents_overlap(const TsExtent *a, const TsExtent *b);
bool ts_extent_holds(const TsExtent *extent, int64_t offset, int64_t bytes);
// False may only mean that it is not plain to see.
bool ts_extent_covers(const TsExtent *outer, const TsExtent *inner);

#endif
