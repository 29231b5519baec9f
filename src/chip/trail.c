#include "chip/trail.h"

// Beyond this, a window that needs a place for each piece is refused.
enum { MOST_LISTED_PIECES = 1 << 26 };

void ts_pack_window(TsWindow *window, int lane_bytes) {
    window->first = 0;
    window->piece_bytes = lane_bytes;
    window->dims[window->rank] = 1;
    int64_t stride = lane_bytes;
    for (int axis = window->rank; axis >= 0; stride *= window->dims[axis--])
        window->strides[axis] = stride;
}

static int64_t real_place(const TsTrail *trail, int64_t offset) {
    const int64_t *places = trail->window->places;
    if (!places)
        return offset;
    int64_t place = places[offset / trail->granule];
    return place == TS_NO_PLACE ? place : place + offset % trail->granule;
}

int64_t *ts_place_pieces(const TsTrail *trail, int64_t *next, int axis, int64_t offset,
                         const TsInterval *inside, int granule) {
    const TsWindow *window = trail->window;
    if (axis > window->rank) {
        for (int at = 0; at < window->piece_bytes; at += granule)
            *next++ = offset == TS_NO_PLACE ? offset : real_place(trail, offset + at);
        return next;
    }
    TsInterval kept = inside && axis < window->rank ? inside[axis] : (TsInterval){0, INT32_MAX};
    for (int32_t i = 0; i < window->dims[axis]; i++) {
        bool is_placed = offset != TS_NO_PLACE && i >= kept.start && i < kept.end;
        next = ts_place_pieces(trail, next, axis + 1,
                               is_placed ? offset + (i - kept.start) * window->strides[axis]
                                         : TS_NO_PLACE,
                               inside, granule);
    }
    return next;
}

void ts_make_void(TsTrail *trail) {
    trail->reached->is_void = true;
    *trail->window = (TsWindow){trail->window->area, .rank = 1, .dims = {0, 1}, .piece_bytes = 1};
}

void ts_list_trail(TsTrail *trail, const TsInterval *inside, int granule) {
    TsWindow *window = trail->window;
    granule = ts_smaller(ts_smaller(granule, window->piece_bytes),
                         window->places ? trail->granule : window->piece_bytes);
    int lane_bytes = ts_lane_bytes(window);
    double count = (double)lane_bytes / granule;
    for (int axis = 0; axis < window->rank; axis++)
        count *= window->dims[axis];
    if (count > MOST_LISTED_PIECES && trail->reached->is_overrun) {
        ts_make_void(trail);
        return;
    }
    if (count > MOST_LISTED_PIECES)
        ts_raise(&trail->core->task.engine->trap,
                 "a reshaped or cast view of `%s` has more scattered parts than the limit of %d",
                 window->area->plan->name, MOST_LISTED_PIECES);
    int64_t *places = ts_room(trail->core, (size_t)count, sizeof *places);
    if (count > 0)
        ts_place_pieces(trail, places, 0, window->first, inside, granule);
    window->places = places;
    trail->granule = granule;
    ts_pack_window(window, lane_bytes);
}

_Noreturn void ts_misfit(const TsTrail *trail) {
    ts_raise(&trail->core->task.engine->trap, "a view of `%s` does not fit what it is a view of",
             trail->window->area->plan->name);
}
