// Loads and stores whose offsets are a sum and whose mask is a box. Checking one costs the sum of
// its sides, and its rows are copied whole.
#ifndef TILESAN_VM_BULK_H
#define TILESAN_VM_BULK_H

#include "memory/buffers.h"
#include "vm/evaluate.h"

// The active lanes, as lattices: one for each index of the axis that has a vector, if any has.
typedef struct {
    const TsBuffer *buffer;
    const TsTile *offsets;
    TsLattice lattice; // without that axis's term
    int32_t starts[TS_MAX_RANK], counts[TS_MAX_RANK];
    int listed_axis;
    TsInterval listed;
    bool is_whole;
    bool fills_tile;
} TsRegion;

// False unless the access is such a one and is surely clean. The region must then stay where it is.
bool ts_find_region(TsPool *pool, const TsBuffers *buffers, TsStep step, TsRegion *region);

// The offset of the lattice with that index along the listed axis.
static inline int64_t ts_region_offset(const TsRegion *region, int32_t index) {
    int axis = region->listed_axis;
    return region->lattice.first + (axis < 0 ? 0 : ts_sum_term(region->offsets, axis, index));
}

static inline TsInterval ts_active_along(const TsRegion *region, int axis) {
    return axis == region->listed_axis
               ? region->listed
               : (TsInterval){region->starts[axis], region->starts[axis] + region->counts[axis]};
}

TsTile *ts_load_region(TsPool *pool, const TsRegion *region, TsStep step);
void ts_store_region(TsPool *pool, const TsRegion *region, TsTile *value);

#endif
