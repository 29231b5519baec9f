#include "chip/extents.h"

static bool as_one_extent(const TsWindow *window, TsExtent *extent) {
    *extent = (TsExtent){.first = window->first, .spans = {window->piece_bytes}};
    int order[TS_MAX_REF_RANK + 1], count = 0;
    for (int axis = 0; axis <= window->rank; axis++) {
        if (window->dims[axis] == 1)
            continue;
        int at = count++;
        for (; at && window->strides[order[at - 1]] > window->strides[axis]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    for (int i = 0; i < count; i++) {
        int64_t size = window->dims[order[i]], stride = window->strides[order[i]];
        int rank = extent->rank;
        if (!rank && stride == extent->spans[0]) {
            extent->spans[0] *= size;
        } else if (rank && stride == extent->strides[rank - 1] * extent->counts[rank - 1]) {
            extent->counts[rank - 1] *= size;
            extent->spans[rank] += (size - 1) * stride;
        } else if (rank < TS_EXTENT_AXES) {
            extent->counts[rank] = size;
            extent->strides[rank] = stride;
            extent->spans[++extent->rank] = extent->spans[rank] + (size - 1) * stride;
        } else {
            return false;
        }
    }
    return true;
}

const TsExtent *ts_extents_of(const TsCore *core, const TsWindow *window, size_t *count) {
    TsExtent *extents = ts_room(core, 1, sizeof *extents);
    *count = ts_lane_count(window) > 0;
    if (!*count || (!window->places && as_one_extent(window, extents)))
        return extents;
    *count = 0;
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
        ++*count;
    TsExtent *next = extents = ts_room(core, *count, sizeof *extents);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
        *next++ = (TsExtent){.first = walk.run.offset, .spans = {walk.run.bytes}};
    return extents;
}

// The first `rank` axes of an extent, moved to start at `first`.
typedef struct {
    const TsExtent *extent;
    int rank;
    int64_t first;
} Part;

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int64_t outer_stride(Part part) {
    return part.rank ? part.extent->strides[part.rank - 1] : 0;
}

// Splits the part with the longer stride. If the two are equal, only the difference between their
// indices matters, so both are split at once.
static bool parts_overlap(Part a, Part b) {
    if (a.first + a.extent->spans[a.rank] <= b.first ||
        b.first + b.extent->spans[b.rank] <= a.first)
        return false;
    int64_t stride = outer_stride(a), lowest = 0;
    if (stride < outer_stride(b))
        return parts_overlap(b, a);
    if (!stride)
        return true;
    if (stride == outer_stride(b))
        lowest = 1 - b.extent->counts[--b.rank];
    int64_t highest = a.extent->counts[--a.rank] - 1;
    int64_t from = floor_divide(b.first - a.first - a.extent->spans[a.rank], stride) + 1;
    int64_t to = floor_divide(b.first + b.extent->spans[b.rank] - 1 - a.first, stride);
    for (int64_t i = from > lowest ? from : lowest; i <= to && i <= highest; i++)
        if (parts_overlap((Part){a.extent, a.rank, a.first + i * stride}, b))
            return true;
    return false;
}

bool ts_extents_overlap(const TsExtent *a, const TsExtent *b) {
    return parts_overlap((Part){a, a->rank, a->first}, (Part){b, b->rank, b->first});
}

bool ts_extent_holds(const TsExtent *extent, int64_t offset, int64_t bytes) {
    return ts_extents_overlap(extent, &(TsExtent){.first = offset, .spans = {bytes}});
}

bool ts_extent_covers(const TsExtent *outer, const TsExtent *inner) {
    if (!outer->rank)
        return outer->first <= inner->first &&
               inner->first + ts_span_of(inner) <= outer->first + outer->spans[0];
    bool same = outer->first == inner->first && outer->rank == inner->rank &&
                outer->spans[0] == inner->spans[0];
    for (int i = 0; same && i < outer->rank; i++)
        same = outer->counts[i] == inner->counts[i] && outer->strides[i] == inner->strides[i];
    return same;
}
