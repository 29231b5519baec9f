#include "chip/windows.h"

#include "chip/errands.h"
#include "chip/loans.h"

TsWindow ts_whole_window(TsArea *area) {
    const TsShape *shape = &area->plan->shape;
    TsWindow window = {.area = area, .rank = shape->rank, .piece_bytes = area->plan->lane_bytes};
    for (int axis = 0; axis < shape->rank; axis++) {
        window.dims[axis] = (int32_t)shape->dims[axis];
        window.strides[axis] = area->strides[axis];
    }
    window.dims[shape->rank] = 1;
    return window;
}

int64_t ts_place_of_piece(const TsWindow *window, size_t piece) {
    if (window->places)
        return window->places[piece];
    int64_t place = window->first;
    for (int axis = window->rank; axis >= 0; piece /= (size_t)window->dims[axis--])
        place += (int64_t)(piece % (size_t)window->dims[axis]) * window->strides[axis];
    return place;
}

void ts_list_places(const TsCore *core, TsWindow *window, const char *mask) {
    size_t count = ts_piece_count(window), pieces = (size_t)window->dims[window->rank];
    if (!window->places) {
        int64_t *places = ts_room(core, count, sizeof *places), *next = places;
        for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
            for (int64_t at = 0; at < walk.run.bytes; at += window->piece_bytes)
                *next++ = walk.run.offset + at;
        window->places = places;
    }
    for (size_t lane = 0; mask && lane * pieces < count; lane++)
        for (size_t i = 0; !mask[lane] && i < pieces; i++)
            window->places[lane * pieces + i] = TS_NO_PLACE;
}

static bool next_listed_run(TsRunWalk *walk) {
    const TsWindow *window = walk->window;
    if (!walk->next)
        walk->count = ts_piece_count(window);
    while (walk->next < walk->count && window->places[walk->next] == TS_NO_PLACE)
        walk->next++;
    if (walk->next == walk->count)
        return false;
    TsRun run = {window->places[walk->next], 0, (int64_t)walk->next * window->piece_bytes};
    for (; walk->next < walk->count && window->places[walk->next] == run.offset + run.bytes;
         walk->next++)
        run.bytes += window->piece_bytes;
    walk->run = run;
    return true;
}

static bool first_run(TsRunWalk *walk) {
    const TsWindow *window = walk->window;
    walk->run = (TsRun){window->first, window->piece_bytes, 0};
    int axis = window->rank;
    for (; axis >= 0 && (window->dims[axis] == 1 || window->strides[axis] == walk->run.bytes);
         axis--)
        walk->run.bytes *= window->dims[axis];
    walk->outer_rank = axis + 1;
    return ts_lane_count(window) > 0;
}

bool ts_next_run(TsRunWalk *walk) {
    const TsWindow *window = walk->window;
    if (window->places)
        return next_listed_run(walk);
    if (!walk->next++)
        return first_run(walk);
    walk->run.position += walk->run.bytes;
    for (int axis = walk->outer_rank; axis--;) {
        walk->run.offset += window->strides[axis];
        if (++walk->indices[axis] < window->dims[axis])
            return true;
        walk->run.offset -= window->strides[axis] * window->dims[axis];
        walk->indices[axis] = 0;
    }
    return false;
}

static TsStrided lanes_of(const TsWindow *window) {
    return (TsStrided){window->area->memory + window->first, window->strides};
}

static void move(const TsCore *core, const TsWindow *window, char *packed, bool is_store) {
    if (!ts_lane_count(window))
        return;
    if (window->places || is_store)
        ts_call_in_loans(core, window);
    if (window->places) {
        for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
            char *in_area = window->area->memory + walk.run.offset;
            char *in_lanes = packed + walk.run.position;
            memcpy(is_store ? in_area : in_lanes, is_store ? in_lanes : in_area,
                   (size_t)walk.run.bytes);
        }
        return;
    }
    int64_t strides[TS_MAX_REF_RANK + 2], stride = window->piece_bytes;
    for (int axis = window->rank; axis >= 0; stride *= window->dims[axis--])
        strides[axis] = stride;
    TsStrided lanes = {packed, strides};
    int64_t lent[TS_MAX_REF_RANK + 2];
    ts_copy(ts_pool_of(core), is_store ? lanes_of(window) : lanes,
            is_store ? lanes : ts_lanes_to_read(core, window, lent), window->rank + 1, window->dims,
            window->piece_bytes);
}

void ts_read_window(const TsCore *core, const TsWindow *window, char *packed) {
    move(core, window, packed, false);
}

void ts_write_window(const TsCore *core, const TsWindow *window, const char *packed) {
    move(core, window, (char *)packed, true);
}

void ts_copy_window(const TsCore *core, const TsWindow *to, const TsWindow *from) {
    size_t bytes = ts_lane_count(to) * (size_t)ts_lane_bytes(to);
    core->task.engine->fuel -= (int64_t)bytes / 64;
    if (ts_copy_later(core, to, from))
        return;
    if (bytes && !to->places && !from->places && to->area != from->area && to->rank == from->rank &&
        memcmp(to->dims, from->dims, (size_t)(to->rank + 1) * sizeof *to->dims) == 0) {
        if (ts_copy_loan_later(core, to, from))
            return;
        int64_t lent[TS_MAX_REF_RANK + 2];
        TsStrided lanes = ts_lanes_to_read(core, from, lent);
        if (!from->area->is_stable)
            ts_call_in_loans(core, to);
        if (!from->area->is_stable || !ts_lend(core, to, lanes, NULL))
            ts_copy(ts_pool_of(core), lanes_of(to), lanes, to->rank + 1, to->dims, to->piece_bytes);
        return;
    }
    char *packed = ts_room(core, bytes, 1);
    if (from->places)
        memset(packed, 0, bytes);
    ts_read_window(core, from, packed);
    ts_write_window(core, to, packed);
}

void ts_add_to_box(TsBox *box, const TsArea *area, int64_t offset) {
    const TsShape *shape = &area->plan->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t index = offset / area->strides[axis];
        offset %= area->strides[axis];
        if (box->rank < 0 || index < box->starts[axis])
            box->starts[axis] = index;
        if (box->rank < 0 || index >= box->ends[axis])
            box->ends[axis] = index + 1;
    }
    box->rank = shape->rank;
}

TsBox ts_box_round(const TsWindow *window) {
    TsBox box = {.rank = -1};
    size_t count = ts_piece_count(window);
    // A lattice is bounded by its corners.
    size_t step = window->places || count < 2 ? 1 : count - 1;
    for (size_t piece = 0; piece < count; piece += step)
        if (ts_place_of_piece(window, piece) != TS_NO_PLACE)
            ts_add_to_box(&box, window->area, ts_place_of_piece(window, piece));
    return box;
}
