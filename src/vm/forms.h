// Takes a tile from one form to another. Each may return the tile itself.
#ifndef TILESAN_VM_FORMS_H
#define TILESAN_VM_FORMS_H

#include "memory/view.h"
#include "vm/walk.h"

// Uniform or strided.
TsTile *ts_strided(TsPool *pool, TsTile *tile);
// Every lane, in row-major order.
TsTile *ts_packed(TsPool *pool, TsTile *tile);
// Packed, but for the axes along which it repeats.
TsTile *ts_compact(TsPool *pool, TsTile *tile);
// Packed too, but never the tile itself, so its lanes may be overwritten.
TsTile *ts_copied(TsPool *pool, TsTile *tile);

// As a register holds it: uniform if it is a scalar, and packed if the pool is dense.
TsTile *ts_settled(TsPool *pool, TsTile *tile);

// The type's sizes along those axes, and 1 along the others.
void ts_dims_along(const TsType *type, uint32_t axes, int32_t *dims);

// A sum or a uniform tile within TS_MAX_EXTENT; NULL unless it is one or varies along one axis.
TsTile *ts_as_sum(TsPool *pool, TsTile *tile);
// A box or a uniform tile; NULL unless it is one or is true in one run along one axis.
TsTile *ts_as_box(TsPool *pool, TsTile *tile);

// Gives a new sum that axis's items, in a vector or, if they are evenly spaced, as a stride.
void ts_set_items(TsTile *sum, int axis, TsTile *vector);
// Works out a new sum's range. NULL if a lane does not fit its type.
TsTile *ts_finish_sum(TsPool *pool, TsTile *sum);
// A new box may be empty or full.
TsTile *ts_finish_box(TsPool *pool, TsTile *box);

// Of any form; lanes count in row-major order.
int64_t ts_lane_of(const TsTile *tile, size_t lane);
// Of tiles with as many lanes, of one size.
bool ts_same_lanes(TsPool *pool, TsTile *a, TsTile *b);
// Whether some lane fits the pattern.
bool ts_has_lane(TsPool *pool, TsTile *tile, TsPattern pattern);

// Of signed integers.
TsRange ts_range_of(TsPool *pool, TsTile *tile);

static inline bool ts_fits(const TsType *type, TsWide lowest, TsWide highest) {
    TsWide limit = (TsWide)1 << (8 * type->bytes - 1);
    return lowest >= -limit && highest < limit;
}

static inline bool ts_is_within_extent(TsRange range) {
    return range.lowest >= -TS_MAX_EXTENT && range.highest <= TS_MAX_EXTENT;
}

// What that index adds to a lane of a sum.
static inline int64_t ts_sum_term(const TsTile *sum, int axis, int64_t index) {
    return sum->vectors[axis] ? ts_items(sum->vectors[axis])[index] : sum->strides[axis] * index;
}

#endif
