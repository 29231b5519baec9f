#include "vm/bulk.h"

#include "check/bounds.h"

#include <stdlib.h>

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
    TsSpan all = {region->offsets->range.lowest, region->offsets->range.highest + lattice.bytes};
    const TsView *view = &region->buffer->view;
    if (!view->rank && ts_span_holds(view->hull, all) &&
        ts_span_holds(ts_storage_span(region->buffer), all))
        return true;
    for (int32_t i = region->listed.start; i < region->listed.end; i++) {
        lattice.first = ts_region_offset(region, i);
        if (!ts_lattice_is_clean(region->buffer, &lattice))
            return false;
    }
    return true;
}

// How many indices of the listed axis, from that one on, are evenly spaced.
static int32_t even_stretch(const TsRegion *region, int32_t first, int64_t *stride) {
    const int64_t *items = ts_items(region->offsets->vectors[region->listed_axis]);
    int32_t end = first + 1;
    *stride = end < region->listed.end ? items[end] - items[first] : 0;
    while (end < region->listed.end && items[end] - items[end - 1] == *stride)
        end++;
    return end - first;
}

// Short rows that lie apart come sooner if all are asked for at once. GCC would drop a call to a
// function that only prefetches.
__attribute__((always_inline)) static inline void ask_for_rows(const TsRegion *region) {
    enum { LINE_BYTES = 64, MOST_ROW_BYTES = 512, MOST_ROWS = 128 };
    const TsTile *offsets = region->offsets;
    if (offsets->rank != 2)
        return;
    int along = offsets->strides[1] == region->lattice.bytes, across = !along;
    TsInterval rows = ts_active_along(region, across), columns = ts_active_along(region, along);
    int64_t bytes = (int64_t)(columns.end - columns.start) * region->lattice.bytes;
    if (offsets->strides[along] != region->lattice.bytes || bytes > MOST_ROW_BYTES ||
        rows.end - rows.start > MOST_ROWS ||
        (!offsets->vectors[across] && llabs(offsets->strides[across]) <= bytes))
        return;
    int64_t first = offsets->base + ts_sum_term(offsets, along, columns.start);
    for (int32_t i = rows.start; i < rows.end; i++) {
        const char *row = ts_buffer_at(region->buffer, first + ts_sum_term(offsets, across, i));
        for (int64_t at = 0; at < bytes; at += LINE_BYTES)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + bytes - 1);
    }
}

static void transfer(const TsPool *pool, const TsRegion *region, const TsTile *tile,
                     bool is_store) {
    char *corner = tile->data;
    for (int axis = 0; axis < tile->rank; axis++)
        corner += region->starts[axis] * tile->strides[axis];
    int listed = region->listed_axis;
    int32_t counts[TS_MAX_RANK];
    int64_t strides[TS_MAX_RANK];
    for (int axis = 0; axis < tile->rank; axis++) {
        counts[axis] = region->counts[axis];
        strides[axis] = region->offsets->strides[axis];
    }
    for (int32_t i = region->listed.start, count = 1; i < region->listed.end; i += count) {
        if (listed >= 0)
            count = counts[listed] = even_stretch(region, i, &strides[listed]);
        TsStrided memory = {ts_buffer_at(region->buffer, ts_region_offset(region, i)), strides};
        TsStrided lanes = {corner + (listed < 0 ? 0 : i * tile->strides[listed]), tile->strides};
        ts_copy(pool, is_store ? memory : lanes, is_store ? lanes : memory, tile->rank, counts,
                tile->type->bytes);
    }
}

// Copies `other` to the lanes outside the region: along each axis in turn, the slabs at both ends.
static void fill_margins(const TsPool *pool, const TsRegion *region, TsTile *tile,
                         const TsTile *other) {
    TsStrided to = ts_lanes_of(tile), from = ts_lanes_of(other);
    int32_t counts[TS_MAX_RANK];
    memcpy(counts, tile->type->dims, (size_t)tile->rank * sizeof *counts);
    for (int axis = 0; axis < tile->rank; axis++) {
        TsInterval active = ts_active_along(region, axis);
        TsInterval margins[] = {{0, active.start}, {active.end, counts[axis]}};
        for (size_t i = 0; i < TS_COUNT(margins); i++) {
            int32_t start = margins[i].start;
            counts[axis] = margins[i].end - start;
            if (counts[axis])
                ts_copy(pool, (TsStrided){to.data + start * to.strides[axis], to.strides},
                        (TsStrided){from.data + start * from.strides[axis], from.strides},
                        tile->rank, counts, tile->type->bytes);
        }
        counts[axis] = active.end - active.start;
        to.data += active.start * to.strides[axis];
        from.data += active.start * from.strides[axis];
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
    ask_for_rows(region);
    TsTile *tile = borrow(pool, region, step);
    if (tile)
        return tile;
    tile = ts_new_lanes(pool, step.type, step.type->dims);
    if (!region->fills_tile)
        fill_margins(pool, region, tile, ts_strided(pool, step.operands[TS_VALUE]));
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
