// The steps that take part of a window, and so may leave it.
#include "chip/trail.h"

TsIndexSpan ts_span_of_index(const TsCore *core, const TsIndex *index) {
    const int64_t far = INT64_C(1) << 60;
    return (TsIndexSpan){ts_clamped(ts_number_of(core, index->start), -far, far),
                         ts_clamped(ts_number_of(core, index->size), -INT32_MAX, INT32_MAX),
                         index->stride};
}

static TsIndexSpan span_of(const TsTrail *trail, const TsIndex *index, int32_t dim) {
    TsIndexSpan span = ts_span_of_index(trail->core, index);
    if (trail->widens && !index->is_dropped && !span.start && span.stride == 1)
        span.size = dim;
    return span;
}

static int64_t end_of(TsIndexSpan span) {
    return span.start + (span.size > 0 ? (span.size - 1) * span.stride + 1 : span.size);
}

static bool fits(TsIndexSpan span, int32_t dim) {
    return span.size == 0 || (span.size > 0 && span.start >= 0 && end_of(span) <= dim);
}

static void note_overrun(TsTrail *trail, const TsIndex *indices, int first_axis) {
    TsReached *reached = trail->reached;
    const TsWindow *window = trail->window;
    if (reached->is_overrun)
        return;
    reached->is_overrun = true;
    reached->overrun = (TsOverrun){.axis = first_axis, .is_of_view = trail->is_view};
    reached->box.rank = reached->overrun.shape.rank = window->rank;
    for (int axis = 0; axis < window->rank; axis++) {
        TsIndexSpan span = span_of(trail, &indices[axis], window->dims[axis]);
        reached->box.starts[axis] = span.start;
        reached->box.ends[axis] = end_of(span);
        reached->overrun.strides[axis] = span.stride;
        reached->overrun.shape.dims[axis] = window->dims[axis];
        reached->overrun.dropped |= (uint32_t)indices[axis].is_dropped << axis;
    }
}

int32_t ts_count_below(TsIndexSpan span, int64_t limit) {
    if (!span.stride)
        return span.start < limit ? (int32_t)span.size : 0;
    return (int32_t)ts_clamped((limit - span.start + span.stride - 1) / span.stride, 0, span.size);
}

void ts_index_trail(TsTrail *trail, const TsTransform *transform) {
    const TsIndex *indices = transform->indices;
    TsWindow *window = trail->window;
    bool is_inside = true, has_place = true, changes = false, repeats = false;
    for (int axis = 0; axis < window->rank && is_inside; axis++) {
        is_inside = fits(span_of(trail, &indices[axis], window->dims[axis]), window->dims[axis]);
        if (!is_inside && !transform->is_padding)
            note_overrun(trail, indices, axis);
    }
    TsInterval inside[TS_MAX_REF_RANK];
    int rank = 0;
    for (int axis = 0; axis < window->rank; axis++) {
        int32_t dim = window->dims[axis];
        TsIndexSpan span = span_of(trail, &indices[axis], dim);
        if (span.size < 0) {
            ts_make_void(trail);
            return;
        }
        inside[rank] = is_inside ? (TsInterval){0, (int32_t)span.size}
                                 : (TsInterval){ts_count_below(span, 0), ts_count_below(span, dim)};
        has_place &= inside[rank].start < inside[rank].end;
        if (has_place)
            window->first +=
                (span.start + inside[rank].start * span.stride) * window->strides[axis];
        repeats |= !span.stride;
        changes |= span.size != dim || indices[axis].is_dropped;
        if (!indices[axis].is_dropped) {
            window->dims[rank] = (int32_t)span.size;
            window->strides[rank++] = window->strides[axis] * ts_clamped(span.stride, 0, dim);
        }
    }
    window->dims[rank] = window->dims[window->rank];
    window->strides[rank] = window->strides[window->rank];
    window->rank = rank;
    trail->is_view |= changes;
    if (!is_inside || repeats) {
        window->first = has_place ? window->first : TS_NO_PLACE;
        ts_list_trail(trail, inside, window->piece_bytes);
    }
}

// The box grows to hold each active lane that is outside, unless an earlier index has overrun.
static void note_stray(TsTrail *trail, const int64_t *indices, int first_axis, bool *is_first) {
    TsReached *reached = trail->reached;
    const TsWindow *window = trail->window;
    if (*is_first && reached->is_overrun)
        return;
    if (*is_first)
        reached->overrun = (TsOverrun){.axis = first_axis, .is_of_view = trail->is_view};
    reached->is_overrun = true;
    reached->box.rank = reached->overrun.shape.rank = window->rank;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t index = ts_clamped(indices[axis], -INT64_MAX, INT64_MAX - 1);
        if (*is_first || index < reached->box.starts[axis])
            reached->box.starts[axis] = index;
        if (*is_first || index >= reached->box.ends[axis])
            reached->box.ends[axis] = index + 1;
        reached->overrun.shape.dims[axis] = window->dims[axis];
    }
    *is_first = false;
}

void ts_pick_lanes(TsTrail *trail, const TsReg *picks) {
    TsWindow *window = trail->window;
    const TsTile *tiles[TS_MAX_REF_RANK];
    int rank = window->rank;
    const TsType *type = rank > 0 ? trail->core->task.registers[picks[0]]->type : NULL;
    for (int axis = 0; axis < rank; axis++) {
        tiles[axis] = ts_packed(ts_pool_of(trail->core), trail->core->task.registers[picks[axis]]);
        type = type && ts_same_shape(type, tiles[axis]->type) ? type : NULL;
    }
    if (!type || type->rank > TS_MAX_REF_RANK)
        ts_misfit(trail);
    int lane_bytes = ts_lane_bytes(window);
    int granule =
        ts_smaller(window->piece_bytes, window->places ? trail->granule : window->piece_bytes);
    int64_t *places =
        ts_room(trail->core, type->lanes, (size_t)(lane_bytes / granule) * sizeof *places);
    int64_t *next = places;
    bool is_first = true;
    for (size_t lane = 0; lane < type->lanes; lane++) {
        int64_t indices[TS_MAX_REF_RANK], offset = window->first;
        int outside = -1;
        for (int axis = rank; axis--;) {
            int bytes = tiles[axis]->type->bytes;
            indices[axis] = ts_lane_read(tiles[axis]->data + lane * (size_t)bytes, bytes);
            outside = indices[axis] < 0 || indices[axis] >= window->dims[axis] ? axis : outside;
            offset += outside < 0 ? indices[axis] * window->strides[axis] : 0;
        }
        if (outside >= 0 && (!trail->reached->mask || trail->reached->mask[lane]))
            note_stray(trail, indices, outside, &is_first);
        next = ts_place_pieces(trail, next, window->rank, outside < 0 ? offset : TS_NO_PLACE, NULL,
                               granule);
    }
    window->places = places;
    trail->granule = granule;
    window->rank = type->rank;
    memcpy(window->dims, type->dims, (size_t)type->rank * sizeof *type->dims);
    ts_pack_window(window, lane_bytes);
}
