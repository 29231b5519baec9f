#include "chip/paths.h"

#include "chip/block_views.h"

// Beyond this, a window that needs a place for each piece is refused.
enum { MOST_LISTED_PIECES = 1 << 26 };

// Until the path ends, a window with `places` is a lattice over them: the byte at offset i of the
// lattice is in the piece of `granule` bytes that has place number i / granule.
typedef struct {
    const TsCore *core;
    TsReached *reached;
    TsWindow *window;
    int granule;
    bool is_view, widens;
} Trail;

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static void pack(TsWindow *window, int lane_bytes) {
    window->first = 0;
    window->piece_bytes = lane_bytes;
    window->dims[window->rank] = 1;
    int64_t stride = lane_bytes;
    for (int axis = window->rank; axis >= 0; stride *= window->dims[axis--])
        window->strides[axis] = stride;
}

static int64_t real_place(const Trail *trail, int64_t offset) {
    const int64_t *places = trail->window->places;
    if (!places)
        return offset;
    int64_t place = places[offset / trail->granule];
    return place == TS_NO_PLACE ? place : place + offset % trail->granule;
}

static int64_t *place_pieces(const Trail *trail, int64_t *next, int axis, int64_t offset,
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
        next = place_pieces(trail, next, axis + 1,
                            is_placed ? offset + (i - kept.start) * window->strides[axis]
                                      : TS_NO_PLACE,
                            inside, granule);
    }
    return next;
}

static void make_void(Trail *trail) {
    trail->reached->is_void = true;
    *trail->window = (TsWindow){trail->window->area, .rank = 1, .dims = {0, 1}, .piece_bytes = 1};
}

// With `inside`, only those indices of each axis have places, and `first` is that of their corner.
static void list(Trail *trail, const TsInterval *inside, int granule) {
    TsWindow *window = trail->window;
    granule = smaller(smaller(granule, window->piece_bytes),
                      window->places ? trail->granule : window->piece_bytes);
    int lane_bytes = ts_lane_bytes(window);
    double count = (double)lane_bytes / granule;
    for (int axis = 0; axis < window->rank; axis++)
        count *= window->dims[axis];
    if (count > MOST_LISTED_PIECES && trail->reached->is_overrun) {
        make_void(trail);
        return;
    }
    if (count > MOST_LISTED_PIECES)
        ts_raise(&trail->core->task.engine->trap,
                 "a reshaped or cast view of `%s` has more scattered parts than the limit of %d",
                 window->area->plan->name, MOST_LISTED_PIECES);
    int64_t *places = ts_room(trail->core, (size_t)count, sizeof *places);
    if (count > 0)
        place_pieces(trail, places, 0, window->first, inside, granule);
    window->places = places;
    trail->granule = granule;
    pack(window, lane_bytes);
}

typedef struct {
    int64_t start, size, stride;
} Span;

static int64_t clamped(int64_t value, int64_t lowest, int64_t highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static Span span_of(const Trail *trail, const TsIndex *index, int32_t dim) {
    const int64_t far = INT64_C(1) << 60;
    Span span = {clamped(ts_number_of(trail->core, index->start), -far, far),
                 clamped(ts_number_of(trail->core, index->size), -INT32_MAX, INT32_MAX),
                 index->stride};
    if (trail->widens && !index->is_dropped && !span.start && span.stride == 1)
        span.size = dim;
    return span;
}

static int64_t end_of(Span span) {
    return span.start + (span.size > 0 ? (span.size - 1) * span.stride + 1 : span.size);
}

static bool fits(Span span, int32_t dim) {
    return span.size == 0 || (span.size > 0 && span.start >= 0 && end_of(span) <= dim);
}

static void note_overrun(Trail *trail, const TsIndex *indices, int first_axis) {
    TsReached *reached = trail->reached;
    const TsWindow *window = trail->window;
    if (reached->is_overrun)
        return;
    reached->is_overrun = true;
    reached->overrun = (TsOverrun){.axis = first_axis, .is_of_view = trail->is_view};
    reached->box.rank = reached->overrun.shape.rank = window->rank;
    for (int axis = 0; axis < window->rank; axis++) {
        Span span = span_of(trail, &indices[axis], window->dims[axis]);
        reached->box.starts[axis] = span.start;
        reached->box.ends[axis] = end_of(span);
        reached->overrun.strides[axis] = span.stride;
        reached->overrun.shape.dims[axis] = window->dims[axis];
        reached->overrun.dropped |= (uint32_t)indices[axis].is_dropped << axis;
    }
}

// How many of the span's indices are below the limit.
static int32_t count_below(Span span, int64_t limit) {
    if (!span.stride)
        return span.start < limit ? (int32_t)span.size : 0;
    return (int32_t)clamped((limit - span.start + span.stride - 1) / span.stride, 0, span.size);
}

static void apply_indices(Trail *trail, const TsTransform *transform) {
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
        Span span = span_of(trail, &indices[axis], dim);
        if (span.size < 0) {
            make_void(trail);
            return;
        }
        inside[rank] = is_inside ? (TsInterval){0, (int32_t)span.size}
                                 : (TsInterval){count_below(span, 0), count_below(span, dim)};
        has_place &= inside[rank].start < inside[rank].end;
        if (has_place)
            window->first +=
                (span.start + inside[rank].start * span.stride) * window->strides[axis];
        repeats |= !span.stride;
        changes |= span.size != dim || indices[axis].is_dropped;
        if (!indices[axis].is_dropped) {
            window->dims[rank] = (int32_t)span.size;
            window->strides[rank++] = window->strides[axis] * clamped(span.stride, 0, dim);
        }
    }
    window->dims[rank] = window->dims[window->rank];
    window->strides[rank] = window->strides[window->rank];
    window->rank = rank;
    trail->is_view |= changes;
    if (!is_inside || repeats) {
        window->first = has_place ? window->first : TS_NO_PLACE;
        list(trail, inside, window->piece_bytes);
    }
}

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

static void reshape(Trail *trail, const TsShape *shape) {
    TsWindow *window = trail->window;
    int64_t strides[TS_MAX_REF_RANK] = {0};
    if (ts_element_count(shape) != (int64_t)ts_lane_count(window))
        ts_raise(&trail->core->task.engine->trap, "a reshape changes the size of a view of `%s`",
                 window->area->plan->name);
    if (ts_lane_count(window) && !find_strides(window, shape, strides)) {
        list(trail, NULL, window->piece_bytes);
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
static void widen(Trail *trail, int ratio) {
    TsWindow *window = trail->window;
    int rows = window->rank - 2;
    window->dims[window->rank] = ratio;
    window->strides[window->rank] = window->strides[rows];
    window->dims[rows] /= ratio;
    window->strides[rows] *= ratio;
}

// The parts of a lane become rows.
static void narrow(Trail *trail, int ratio) {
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
    reshape(trail, &shape);
}

static void cast(Trail *trail, int to) {
    TsWindow *window = trail->window;
    int from = ts_lane_bytes(window);
    if (from != to && window->dims[window->rank] > 1)
        list(trail, NULL, to);
    if (trail->reached->is_void)
        return;
    if (to > from)
        widen(trail, to / from);
    else if (to < from)
        narrow(trail, from / to);
}

static void transpose(TsWindow *window, const TsShape *order) {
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

static _Noreturn void misfit(const Trail *trail) {
    ts_raise(&trail->core->task.engine->trap, "a view of `%s` does not fit what it is a view of",
             trail->window->area->plan->name);
}

static void cast_rows(Trail *trail, int to) {
    TsWindow *window = trail->window;
    int last = window->rank - 1;
    if (last < 0 || (int64_t)window->dims[last] * ts_lane_bytes(window) % to)
        misfit(trail);
    if (!is_packed_from(window, last))
        list(trail, NULL, to);
    if (trail->reached->is_void)
        return;
    window->dims[last] = (int32_t)((int64_t)window->dims[last] * ts_lane_bytes(window) / to);
    window->dims[window->rank] = 1;
    window->strides[last] = window->piece_bytes = to;
}

static void shuffle(Trail *trail, const TsTransform *transform, int64_t old_bytes, int64_t bytes) {
    int64_t each = transform->granule / trail->granule, count = bytes / trail->granule;
    int64_t *places = ts_room(trail->core, (size_t)count, sizeof *places);
    for (int64_t i = 0; i < count; i++) {
        int64_t source = transform->sources[i / each] * each + i % each;
        if (source < 0 || source >= old_bytes / trail->granule)
            misfit(trail);
        places[i] = trail->window->places[source];
    }
    trail->window->places = places;
}

static void reinterpret(Trail *trail, const TsTransform *transform) {
    TsWindow *window = trail->window;
    int64_t old_bytes = (int64_t)ts_lane_count(window) * ts_lane_bytes(window);
    int64_t bytes = ts_element_count(&transform->shape) * transform->lane_bytes;
    if (bytes > old_bytes)
        misfit(trail);
    if (transform->sources || !is_packed_from(window, 0))
        list(trail, NULL,
             transform->sources ? smaller(transform->granule, transform->lane_bytes)
                                : transform->lane_bytes);
    if (trail->reached->is_void)
        return;
    if (transform->sources)
        shuffle(trail, transform, old_bytes, bytes);
    int64_t first = window->first;
    window->rank = transform->shape.rank;
    for (int axis = 0; axis < window->rank; axis++)
        window->dims[axis] = (int32_t)transform->shape.dims[axis];
    pack(window, transform->lane_bytes);
    window->first = first;
}

// The box grows to hold each active lane that is outside, unless an earlier index has overrun.
static void note_stray(Trail *trail, const int64_t *indices, int first_axis, bool *is_first) {
    TsReached *reached = trail->reached;
    const TsWindow *window = trail->window;
    if (*is_first && reached->is_overrun)
        return;
    if (*is_first)
        reached->overrun = (TsOverrun){.axis = first_axis, .is_of_view = trail->is_view};
    reached->is_overrun = true;
    reached->box.rank = reached->overrun.shape.rank = window->rank;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t index = clamped(indices[axis], -INT64_MAX, INT64_MAX - 1);
        if (*is_first || index < reached->box.starts[axis])
            reached->box.starts[axis] = index;
        if (*is_first || index >= reached->box.ends[axis])
            reached->box.ends[axis] = index + 1;
        reached->overrun.shape.dims[axis] = window->dims[axis];
    }
    *is_first = false;
}

static void pick(Trail *trail, const TsReg *picks) {
    TsWindow *window = trail->window;
    const TsTile *tiles[TS_MAX_REF_RANK];
    const TsType *type = window->rank ? trail->core->task.registers[picks[0]]->type : NULL;
    for (int axis = 0; axis < window->rank; axis++) {
        tiles[axis] = ts_packed(ts_pool_of(trail->core), trail->core->task.registers[picks[axis]]);
        type = type && ts_same_shape(type, tiles[axis]->type) ? type : NULL;
    }
    if (!type || type->rank > TS_MAX_REF_RANK)
        misfit(trail);
    int lane_bytes = ts_lane_bytes(window);
    int granule =
        smaller(window->piece_bytes, window->places ? trail->granule : window->piece_bytes);
    int64_t *places =
        ts_room(trail->core, type->lanes, (size_t)(lane_bytes / granule) * sizeof *places);
    int64_t *next = places;
    bool is_first = true;
    for (size_t lane = 0; lane < type->lanes; lane++) {
        int64_t indices[TS_MAX_REF_RANK], offset = window->first;
        int outside = -1;
        for (int axis = window->rank; axis--;) {
            int bytes = tiles[axis]->type->bytes;
            indices[axis] = ts_lane_read(tiles[axis]->data + lane * (size_t)bytes, bytes);
            outside = indices[axis] < 0 || indices[axis] >= window->dims[axis] ? axis : outside;
            offset += outside < 0 ? indices[axis] * window->strides[axis] : 0;
        }
        if (outside >= 0 && (!trail->reached->mask || trail->reached->mask[lane]))
            note_stray(trail, indices, outside, &is_first);
        next = place_pieces(trail, next, window->rank, outside < 0 ? offset : TS_NO_PLACE, NULL,
                            granule);
    }
    window->places = places;
    trail->granule = granule;
    window->rank = type->rank;
    memcpy(window->dims, type->dims, (size_t)type->rank * sizeof *type->dims);
    pack(window, lane_bytes);
}

const TsPath *ts_root_of(const TsCore *core, const TsPath *path) {
    if (!path->handle)
        return &path->options[clamped(ts_number_of(core, path->choice), 0,
                                      (int64_t)path->option_count - 1)];
    uint64_t handle = (uint64_t)core->task.registers[path->handle]->base;
    if (handle >= core->chips->views.count)
        ts_raise(&core->task.engine->trap, "malformed IR: a view is used before it is made");
    return core->chips->views.items[handle];
}

static void apply(Trail *trail, const TsTransform *transform) {
    TsTransformKind kind = transform->kind;
    if ((kind == TS_INDEX || kind == TS_TRANSPOSE || kind == TS_PICK) &&
        transform->shape.rank != trail->window->rank)
        misfit(trail);
    switch (kind) {
    case TS_INDEX: apply_indices(trail, transform); break;
    case TS_RESHAPE: reshape(trail, &transform->shape); break;
    case TS_BITCAST: cast(trail, transform->lane_bytes); break;
    case TS_CAST_ROWS: cast_rows(trail, transform->lane_bytes); break;
    case TS_REINTERPRET: reinterpret(trail, transform); break;
    case TS_PICK: pick(trail, transform->picks); break;
    default: transpose(trail->window, &transform->shape); break;
    }
    trail->is_view |= kind != TS_INDEX;
}

static void follow(Trail *trail, const TsCore *owner, const TsPath *path) {
    if (path->area)
        *trail->window = ts_whole_window(ts_area_of(owner, path->area));
    else
        follow(trail, owner, ts_root_of(trail->core, path));
    for (size_t i = 0; i < path->transform_count && !trail->reached->is_void; i++)
        apply(trail, &path->transforms[i]);
}

static void follow_whole(Trail trail, const TsCore *owner, const TsPath *path) {
    TsWindow *window = trail.window;
    trail.reached->is_overrun = trail.reached->is_void = false;
    follow(&trail, owner, path);
    if (window->places)
        list(&trail, NULL, window->piece_bytes);
    if (window->places) {
        window->dims[window->rank] = window->piece_bytes / trail.granule;
        window->piece_bytes = trail.granule;
    }
}

void ts_follow(const TsCore *core, const TsCore *owner, const TsPath *path, TsReached *reached) {
    follow_whole((Trail){.core = core, .reached = reached, .window = &reached->window}, owner,
                 path);
}

TsWindow ts_follow_to_slot(const TsCore *core, const TsPath *path) {
    TsReached reached;
    reached.mask = NULL;
    follow_whole((Trail){core, &reached, &reached.window, .widens = true}, core, path);
    return reached.window;
}

static int64_t measure(const TsCore *core, const TsPath *path, int *lane_bytes) {
    int64_t bytes = 0;
    if (path->area) {
        *lane_bytes = path->area->lane_bytes;
        bytes = ts_element_count(&path->area->shape) * *lane_bytes;
    } else {
        bytes = measure(core, ts_root_of(core, path), lane_bytes);
    }
    for (size_t i = 0; i < path->transform_count; i++) {
        const TsTransform *transform = &path->transforms[i];
        *lane_bytes = transform->kind == TS_BITCAST ? transform->lane_bytes : *lane_bytes;
        bytes = transform->kind == TS_INDEX ? *lane_bytes : bytes;
        for (int axis = 0; transform->kind == TS_INDEX && axis < transform->shape.rank; axis++) {
            int64_t size = clamped(ts_number_of(core, transform->indices[axis].size), 0, INT32_MAX);
            bytes = (TsWide)bytes * size > TS_MAX_EXTENT ? TS_MAX_EXTENT : bytes * size;
        }
    }
    return bytes;
}

int64_t ts_bytes_of(const TsCore *core, const TsPath *path) {
    int lane_bytes;
    return measure(core, path, &lane_bytes);
}

bool ts_check_overrun(TsCore *core, const TsInstruction *instruction, const TsReached *reached,
                      const char *mask, bool writes) {
    const TsWindow *window = &reached->window;
    TsFinding finding = ts_fault_in(window->area, TS_OUT_OF_BOUNDS, instruction);
    size_t pieces = (size_t)window->dims[window->rank], count = ts_lane_count(window);
    for (size_t lane = 0; window->places && lane < count; lane++) {
        bool is_outside = false;
        for (size_t i = 0; i < pieces; i++)
            is_outside |= window->places[lane * pieces + i] == TS_NO_PLACE;
        finding.lanes += is_outside && (!mask || mask[lane]);
    }
    if (!finding.lanes && !reached->is_void)
        return true;
    finding.is_error = !ts_is_dead_load(instruction);
    finding.box = reached->box;
    finding.overrun = reached->overrun;
    finding.overrun.writes = writes;
    if (core->chips->plan->gpu.dialect == TS_PALLAS_TRITON &&
        !ts_explain_overrun(core, reached, &finding))
        return true;
    return ts_found(&core->task, &finding);
}
