// The steps that see the same bytes in another shape or type.
#include "chip/trail.h"

// From the innermost axis out, deals each run of evenly spaced lanes to the new axes.
static bool find_strides(const TsWindow *window, const TsShape *shape, int64_t *strides) {
    int64_t left = 1, stride = 0;
    for (int axis = shape->rank, next = window->rank; axis--;) {
        while (left % shape->dims[axis]) {
            next--;
            if (left == 1)
                stride = window->strides[next];
            else if (window->dims[next] > 1 && window->strides[next] != stride * left)
                return false;
            left *= window->dims[next];
        }
        strides[axis] = stride;
        stride *= shape->dims[axis];
        left /= shape->dims[axis];
    }
    return true;
}

void ts_reshape_trail(TsTrail *trail, const TsShape *shape) {
    TsWindow *window = trail->window;
    int64_t strides[TS_MAX_REF_RANK] = {0};
    if (ts_element_count(shape) != (int64_t)ts_lane_count(window))
        ts_raise(&trail->core->task.engine->trap, "a reshape changes the size of a view of `%s`",
                 window->area->plan->name);
    if (ts_lane_count(window) && !find_strides(window, shape, strides)) {
        ts_list_trail(trail, NULL, window->piece_bytes);
        if (trail->reached->is_void)
            return;
        find_strides(window, shape, strides);
    }
    window->dims[shape->rank] = window->dims[window->rank];
    window->strides[shape->rank] = window->strides[window->rank];
    window->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        window->dims[axis] = (int32_t)shape->dims[axis];
        window->strides[axis] = strides[axis];
    }
}

// Rows become the pieces of a wider lane.
static void widen(TsTrail *trail, int ratio) {
    TsWindow *window = trail->window;
    int rows = window->rank - 2;
    window->dims[window->rank] = ratio;
    window->strides[window->rank] = window->strides[rows];
    window->dims[rows] /= ratio;
    window->strides[rows] *= ratio;
}

// The parts of a lane become rows.
static void narrow(TsTrail *trail, int ratio) {
    TsWindow *window = trail->window;
    int columns = window->rank - 1;
    TsShape shape = {.rank = window->rank};
    for (int axis = 0; axis < window->rank; axis++)
        shape.dims[axis] = (int64_t)window->dims[axis] * (axis == columns - 1 ? ratio : 1);
    window->piece_bytes /= ratio;
    window->dims[++window->rank] = 1;
    window->dims[columns + 1] = window->dims[columns];
    window->strides[columns + 1] = window->strides[columns];
    window->dims[columns] = ratio;
    window->strides[columns] = window->piece_bytes;
    ts_reshape_trail(trail, &shape);
}

void ts_cast_trail(TsTrail *trail, int to) {
    TsWindow *window = trail->window;
    int from = ts_lane_bytes(window);
    if (from != to && window->dims[window->rank] > 1)
        ts_list_trail(trail, NULL, to);
    if (trail->reached->is_void)
        return;
    if (to > from)
        widen(trail, to / from);
    else if (to < from)
        narrow(trail, from / to);
}

void ts_transpose_window(TsWindow *window, const TsShape *order) {
    TsWindow old = *window;
    for (int axis = 0; axis < window->rank; axis++) {
        window->dims[axis] = old.dims[order->dims[axis]];
        window->strides[axis] = old.strides[order->dims[axis]];
    }
}

static bool is_packed_from(const TsWindow *window, int first_axis) {
    int64_t stride = window->piece_bytes;
    for (int axis = window->rank; axis >= first_axis; stride *= window->dims[axis--])
        if (window->dims[axis] > 1 && window->strides[axis] != stride)
            return false;
    return true;
}

void ts_cast_rows(TsTrail *trail, int to) {
    TsWindow *window = trail->window;
    int last = window->rank - 1;
    if (last < 0 || (int64_t)window->dims[last] * ts_lane_bytes(window) % to)
        ts_misfit(trail);
    if (!is_packed_from(window, last))
        ts_list_trail(trail, NULL, to);
    if (trail->reached->is_void)
        return;
    window->dims[last] = (int32_t)((int64_t)window->dims[last] * ts_lane_bytes(window) / to);
    window->dims[window->rank] = 1;
    window->strides[last] = window->piece_bytes = to;
}

static void shuffle(TsTrail *trail, const TsTransform *transform, int64_t old_bytes,
                    int64_t bytes) {
    int64_t each = transform->granule / trail->granule, count = bytes / trail->granule;
    int64_t *places = ts_room(trail->core, (size_t)count, sizeof *places);
    for (int64_t i = 0; i < count; i++) {
        int64_t source = transform->sources[i / each] * each + i % each;
        if (source < 0 || source >= old_bytes / trail->granule)
            ts_misfit(trail);
        places[i] = trail->window->places[source];
    }
    trail->window->places = places;
}

void ts_reinterpret_trail(TsTrail *trail, const TsTransform *transform) {
    TsWindow *window = trail->window;
    int64_t old_bytes = (int64_t)ts_lane_count(window) * ts_lane_bytes(window);
    int64_t bytes = ts_element_count(&transform->shape) * transform->lane_bytes;
    if (bytes > old_bytes)
        ts_misfit(trail);
    if (transform->sources || !is_packed_from(window, 0))
        ts_list_trail(trail, NULL,
                      transform->sources ? ts_smaller(transform->granule, transform->lane_bytes)
                                         : transform->lane_bytes);
    if (trail->reached->is_void)
        return;
    if (transform->sources)
        shuffle(trail, transform, old_bytes, bytes);
    int64_t first = window->first;
    window->rank = transform->shape.rank;
    for (int axis = 0; axis < window->rank; axis++)
        window->dims[axis] = (int32_t)transform->shape.dims[axis];
    ts_pack_window(window, transform->lane_bytes);
    window->first = first;
}
