#include "vm/bulk.h"

#include "check/bounds.h"

static bool find_region(TsRegion *region, const TsTile *mask, bool must_keep_order) {
    const TsTile *offsets = region->offsets;
    size_t lanes = 1;
    for (int axis = 0; axis < offsets->rank; axis++) {
        TsInterval active = mask->form == TS_BOX ? mask->intervals[axis]
                                                 : (TsInterval){0, offsets->type->dims[axis]};
        if (offsets->vectors[axis]) {
            if (region->listed_axis >= 0 || (must_keep_order && lanes > 1))
                return false;
            region->listed_axis = axis;
            region->listed = active;
            active = (TsInterval){0, 1};
        }
        region->starts[axis] = active.start;
        region->counts[axis] = active.end - active.start;
        region->lattice.first += active.start * offsets->strides[axis];
        lanes *= (size_t)region->counts[axis];
    }
    region->is_whole = lanes == offsets->type->lanes;
    return region->listed_axis < 0 || lanes > 1;
}

static bool is_clean(const TsRegion *region) {
    TsLattice lattice = region->lattice;
    for (int32_t i = region->listed.start; i < region->listed.end; i++) {
        lattice.first = ts_region_offset(region, i);
        if (!ts_lattice_is_clean(region->buffer, &lattice))
            return false;
    }
    return true;
}

static void transfer(const TsPool *pool, const TsRegion *region, const TsTile *tile,
                     bool is_store) {
    char *corner = tile->data;
    for (int axis = 0; axis < tile->rank; axis++)
        corner += region->starts[axis] * tile->strides[axis];
    int64_t step = region->listed_axis < 0 ? 0 : tile->strides[region->listed_axis];
    for (int32_t i = region->listed.start; i < region->listed.end; i++) {
        TsStrided memory = {ts_buffer_at(region->buffer, ts_region_offset(region, i)),
                            region->offsets->strides};
        TsStrided lanes = {corner + i * step, tile->strides};
        ts_copy(pool, is_store ? memory : lanes, is_store ? lanes : memory, tile->rank,
                region->counts, tile->type->bytes);
    }
}

// Aligned lanes that nothing in the launch writes are read where they lie.
static TsTile *borrow(TsPool *pool, const TsRegion *region, TsStep step) {
    if (!region->is_whole || region->buffer->uses & TS_USE_WRITTEN ||
        step.instruction->access.is_volatile)
        return NULL;
    char *data = ts_buffer_at(region->buffer, region->lattice.first);
    uint64_t bits = (uintptr_t)data;
    for (int axis = 0; axis < step.type->rank; axis++)
        bits |= (uint64_t)region->offsets->strides[axis];
    if (bits & (uint64_t)(step.type->bytes - 1))
        return NULL;
    TsTile *tile = ts_new_tile(pool, TS_STRIDED, step.type);
    tile->data = data;
    memcpy(tile->strides, region->offsets->strides, (size_t)tile->rank * sizeof *tile->strides);
    return tile;
}

TsTile *ts_load_region(TsPool *pool, const TsRegion *region, TsStep step) {
    TsTile *tile = borrow(pool, region, step);
    if (tile)
        return tile;
    tile = region->fills_tile ? ts_new_lanes(pool, step.type, step.type->dims)
                              : ts_copied(pool, step.operands[TS_VALUE]);
    transfer(pool, region, tile, false);
    return tile;
}

void ts_store_region(TsPool *pool, const TsRegion *region, TsTile *value) {
    transfer(pool, region, ts_strided(pool, value), true);
}

bool ts_find_region(TsPool *pool, const TsBuffers *buffers, TsStep step, TsRegion *region) {
    TsTile *origin = step.operands[TS_ORIGIN], *offsets = step.operands[TS_OFFSET];
    TsTile *value = step.operands[TS_VALUE];
    if (origin->form != TS_UNIFORM || offsets->form == TS_STRIDED || offsets->excess ||
        !ts_is_within_extent(offsets->range))
        return false;
    const TsTile *mask = ts_as_box(pool, step.operands[TS_MASK]);
    if (!mask || (mask->form == TS_UNIFORM && !mask->base))
        return false;
    region->buffer = ts_buffer(buffers, origin->base);
    region->offsets = offsets;
    region->lattice = (TsLattice){offsets->base, value->type->bytes, offsets->rank, region->counts,
                                  offsets->strides};
    region->listed_axis = -1;
    region->listed = (TsInterval){0, 1};
    region->fills_tile = mask->form == TS_UNIFORM;
    return find_region(region, mask, step.instruction->op == TS_OP_STORE) && is_clean(region);
}
