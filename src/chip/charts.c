#include "chip/charts.h"

#include "chip/blocks.h"
#include "chip/trail.h"

// Beyond the first, stray lanes are only told as a box. Beyond the second, they are told as one.
static const double most_listed_lanes = 1 << 22, most_lanes = 0x1p40;
static const int64_t nowhere = TS_NOWHERE;

// A view that has only been indexed and transposed, so that each of its axes is one of the area's.
typedef struct {
    const TsArea *area;
    TsIndexSpan spans[TS_MAX_REF_RANK]; // by the area's axes
    int rank;
    struct LatticeAxis {
        int of;
        TsInterval inside; // every view so far
    } axes[TS_MAX_REF_RANK];
    bool misses; // an integer index is outside
    const TsReg *picks;
} Lattice;

TsTracedTensor ts_tensor_of(const TsCore *core, const TsArea *area) {
    return (TsTracedTensor){.area = area->plan,
                            .device = ts_is_on_gpu(core) ? core->task.where.device : area->device,
                            .core = ts_is_shared(area->plan) ? -1 : area->core};
}

static void start_lattice(Lattice *lattice, const TsArea *area) {
    const TsShape *shape = &area->plan->shape;
    *lattice = (Lattice){area, .rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        lattice->spans[axis] = (TsIndexSpan){0, shape->dims[axis], 1};
        lattice->axes[axis] = (struct LatticeAxis){axis, {0, (int32_t)shape->dims[axis]}};
    }
}

static int64_t index_at(TsIndexSpan span, int64_t place) {
    const TsWide far = INT64_C(1) << 60, index = span.start + (TsWide)place * span.stride;
    return (int64_t)(index < -far ? -far : index > far ? far : index);
}

// The axis moves down to `kept`, unless it is dropped. Returns where the next one goes.
static int narrow(Lattice *lattice, int axis, int kept, TsIndexSpan part, bool is_dropped) {
    struct LatticeAxis along = lattice->axes[axis];
    TsIndexSpan *span = &lattice->spans[along.of];
    part.size = part.size < 0 ? 0 : part.size;
    along.inside = (TsInterval){ts_count_below(part, along.inside.start),
                                ts_count_below(part, along.inside.end)};
    *span = (TsIndexSpan){index_at(*span, part.start), part.size,
                          index_at((TsIndexSpan){.stride = span->stride}, part.stride)};
    lattice->misses |= is_dropped && along.inside.start >= along.inside.end;
    lattice->axes[kept] = along;
    return kept + !is_dropped;
}

static bool transform_lattice(Lattice *lattice, const TsCore *core, const TsTransform *transform) {
    Lattice old = *lattice;
    if (transform->shape.rank != old.rank)
        return false;
    switch (transform->kind) {
    case TS_INDEX:
        lattice->rank = 0;
        for (int axis = 0; axis < old.rank; axis++) {
            const TsIndex *index = &transform->indices[axis];
            lattice->rank = narrow(lattice, axis, lattice->rank, ts_span_of_index(core, index),
                                   index->is_dropped);
        }
        return true;
    case TS_TRANSPOSE:
        for (int axis = 0; axis < old.rank; axis++)
            lattice->axes[axis] = old.axes[transform->shape.dims[axis]];
        return true;
    case TS_PICK: lattice->picks = transform->picks; return old.rank > 0;
    default: return false;
    }
}

// False if the path reshapes or casts.
static bool follow(Lattice *lattice, const TsCore *core, const TsPath *path) {
    bool is_lattice = path->area || follow(lattice, core, ts_root_of(core, path));
    for (size_t i = 0; is_lattice && i < path->transform_count; i++)
        is_lattice = transform_lattice(lattice, core, &path->transforms[i]);
    return is_lattice;
}

static void start_chart(TsChart *chart, const TsCore *core, const TsArea *area,
                        TsLaneState outside) {
    chart->spread = (TsSpread){.tensor = ts_tensor_of(core, area),
                               .lane_bytes = area->plan->lane_bytes,
                               .outside = outside};
    chart->bounds = area->plan->shape;
    if (!area->plan->array)
        return;
    TsBox box = ts_box_of_block(area);
    chart->placement.rank = box.rank;
    memcpy(chart->placement.dims, box.starts, sizeof box.starts);
    chart->spread.placement = &chart->placement;
}

static void add_axis(TsSpread *spread, int64_t size, int64_t stride) {
    spread->axes[spread->rank++] = (TsSpreadAxis){(int32_t)size, 0, (int32_t)size, stride, NULL};
}

static double count_lanes(const TsSpread *spread) {
    double lanes = 1;
    for (int axis = 0; axis < spread->rank; axis++)
        lanes *= spread->axes[axis].size;
    return lanes;
}

static bool is_full(const TsSpread *spread) {
    bool is_in = spread->inside != spread->outside;
    for (const TsSpreadAxis *axis = spread->axes; axis < spread->axes + spread->rank; axis++)
        is_in &= axis->start == 0 && axis->end == axis->size;
    return is_in;
}

static void step_indices(const TsSpread *spread, int64_t *indices) {
    for (int axis = spread->rank; axis-- && ++indices[axis] == spread->axes[axis].size;)
        indices[axis] = 0;
}

static uint8_t state_of(const TsLaneFacts *facts, size_t lane, size_t mark, bool is_inside) {
    if (facts->mask && !facts->mask[lane])
        return TS_LANE_MASKED;
    if (!is_inside)
        return (uint8_t)facts->outside;
    return facts->marks && facts->marks[mark] ? TS_LANE_UNDEFINED : TS_LANE_ACTIVE;
}

// From the spread's box, a row at a time.
static void list_states(const TsCore *core, TsSpread *spread, TsLaneFacts facts) {
    TsSpread rows = *spread;
    TsSpreadAxis row = rows.rank ? rows.axes[--rows.rank] : (TsSpreadAxis){.size = 1, .end = 1};
    size_t count = (size_t)count_lanes(spread), inside = 0;
    uint8_t *states = ts_room(core, count, 1);
    int64_t indices[TS_MAX_RANK] = {0};
    for (size_t lane = 0; lane < count; step_indices(&rows, indices)) {
        bool has_row = spread->inside != spread->outside;
        for (int axis = 0; axis < rows.rank; axis++)
            has_row &=
                rows.axes[axis].start <= indices[axis] && indices[axis] < rows.axes[axis].end;
        for (int32_t i = 0; i < row.size; i++, lane++) {
            bool is_inside = has_row && row.start <= i && i < row.end;
            states[lane] = state_of(&facts, lane, facts.marks_inside ? inside : lane, is_inside);
            inside += is_inside;
        }
    }
    spread->states = states;
}

// The area's indices of the lane that is at those of the view. TS_NOWHERE if they are not in it.
static int64_t locate(const Lattice *lattice, const int64_t *in_view, int64_t *in_area) {
    const TsTensor *tensor = lattice->area->buffer->tensor;
    for (size_t axis = 0; axis < tensor->rank; axis++)
        in_area[axis] = lattice->spans[axis].start;
    for (int axis = 0; axis < lattice->rank; axis++) {
        int of = lattice->axes[axis].of;
        in_area[of] = index_at(lattice->spans[of], in_view[axis]);
    }
    int64_t offset = 0;
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        if (in_area[axis] < 0 || in_area[axis] >= tensor->shape[axis])
            return TS_NOWHERE;
        offset += in_area[axis] * tensor->strides[axis] * tensor->element_bytes;
    }
    return offset;
}

static void list_offsets(const TsCore *core, const Lattice *lattice, TsSpread *spread) {
    size_t count = (size_t)count_lanes(spread);
    int64_t *offsets = ts_room(core, count, sizeof *offsets);
    int64_t in_view[TS_MAX_RANK] = {0}, in_area[TS_MAX_REF_RANK];
    for (size_t lane = 0; lane < count; lane++, step_indices(spread, in_view))
        offsets[lane] = locate(lattice, in_view, in_area);
    spread->offsets = offsets;
}

static void note_overrun(TsChart *chart) {
    for (int axis = 0; axis < chart->asked.rank; axis++)
        if (chart->asked.starts[axis] < 0 || chart->asked.ends[axis] > chart->bounds.dims[axis])
            chart->spread.asked = &chart->asked;
    chart->spread.bounds = &chart->bounds;
}

static void chart_lattice(TsChart *chart, const TsCore *core, const Lattice *lattice,
                          TsLaneFacts facts) {
    const TsTensor *tensor = lattice->area->buffer->tensor;
    TsSpread *spread = &chart->spread;
    uint64_t bytes = (uint64_t)tensor->element_bytes, base = 0;
    chart->asked.rank = (int)tensor->rank;
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        TsIndexSpan span = lattice->spans[axis];
        chart->asked.starts[axis] = span.start;
        chart->asked.ends[axis] = span.size ? index_at(span, span.size - 1) + 1 : span.start;
        base += (uint64_t)span.start * (uint64_t)tensor->strides[axis] * bytes;
    }
    note_overrun(chart);
    spread->base = (int64_t)base;
    spread->inside = lattice->misses ? facts.outside : TS_LANE_ACTIVE;
    for (int axis = 0; axis < lattice->rank; axis++) {
        struct LatticeAxis along = lattice->axes[axis];
        TsIndexSpan span = lattice->spans[along.of];
        add_axis(spread, span.size,
                 (int64_t)((uint64_t)span.stride * (uint64_t)tensor->strides[along.of] * bytes));
        spread->axes[axis].start = along.inside.start;
        spread->axes[axis].end = along.inside.end;
    }
    double lanes = count_lanes(spread);
    if (lanes > most_lanes && !is_full(spread)) {
        spread->rank = 0;
        spread->inside = facts.outside;
        spread->offsets = &nowhere;
        return;
    }
    if (facts.mask || facts.marks)
        list_states(core, spread, facts);
    bool strays = facts.outside == TS_LANE_STRAY && spread->asked && lanes <= most_listed_lanes;
    if (strays && (!spread->states || memchr(spread->states, TS_LANE_STRAY, (size_t)lanes)))
        list_offsets(core, lattice, spread);
}

static void widen(TsBox *box, const int64_t *indices, int rank) {
    for (int axis = 0; axis < rank; axis++) {
        if (box->rank < 0 || indices[axis] < box->starts[axis])
            box->starts[axis] = indices[axis];
        if (box->rank < 0 || indices[axis] >= box->ends[axis])
            box->ends[axis] = indices[axis] + 1;
    }
    box->rank = rank;
}

// What was asked for is the box round the active lanes that are outside.
static void chart_picks(TsChart *chart, const TsCore *core, const Lattice *lattice,
                        TsLaneFacts facts) {
    const TsTile *picks[TS_MAX_REF_RANK];
    for (int axis = 0; axis < lattice->rank; axis++)
        picks[axis] = ts_packed(ts_pool_of(core), core->task.registers[lattice->picks[axis]]);
    const TsType *type = core->task.registers[lattice->picks[0]]->type;
    for (int axis = 0; axis < type->rank; axis++)
        add_axis(&chart->spread, type->dims[axis], 0);
    int64_t *offsets = ts_room(core, type->lanes, sizeof *offsets);
    uint8_t *states = ts_room(core, type->lanes, 1);
    chart->asked.rank = -1;
    for (size_t lane = 0; lane < type->lanes; lane++) {
        int64_t in_view[TS_MAX_REF_RANK], in_area[TS_MAX_REF_RANK] = {0};
        bool is_inside = !lattice->misses;
        for (int axis = 0; axis < lattice->rank; axis++) {
            int bytes = picks[axis]->type->bytes;
            TsInterval inside = lattice->axes[axis].inside;
            in_view[axis] = ts_lane_read(picks[axis]->data + lane * (size_t)bytes, bytes);
            is_inside &= inside.start <= in_view[axis] && in_view[axis] < inside.end;
        }
        offsets[lane] = locate(lattice, in_view, in_area);
        states[lane] = state_of(&facts, lane, lane, is_inside);
        if (offsets[lane] == TS_NOWHERE && states[lane] != TS_LANE_MASKED)
            widen(&chart->asked, in_area, chart->bounds.rank);
    }
    note_overrun(chart);
    chart->spread.offsets = offsets;
    chart->spread.states = states;
}

// An area that is reshaped or cast is packed. The pieces of a lane get an axis of their own.
static void chart_window(TsChart *chart, const TsCore *core, const TsReached *reached,
                         TsLaneFacts facts) {
    const TsWindow *window = &reached->window;
    TsSpread *spread = &chart->spread;
    size_t pieces = (size_t)window->dims[window->rank], count = ts_piece_count(window);
    spread->lane_bytes = window->piece_bytes;
    spread->base = window->first;
    for (int axis = 0; axis < window->rank + (pieces > 1); axis++)
        add_axis(spread, window->dims[axis], window->strides[axis]);
    if (reached->is_overrun) {
        chart->asked = reached->box;
        chart->bounds = reached->overrun.shape;
        note_overrun(chart);
    }
    if (!window->places && !facts.mask && !facts.marks)
        return;
    int64_t *offsets = window->places ? ts_room(core, count, sizeof *offsets) : NULL;
    uint8_t *states = ts_room(core, count, 1);
    for (size_t piece = 0; piece < count; piece++) {
        bool is_inside = !offsets || window->places[piece] != TS_NO_PLACE;
        states[piece] = state_of(&facts, piece / pieces, piece / pieces, is_inside);
        if (offsets)
            offsets[piece] = is_inside ? window->places[piece] : TS_NOWHERE;
    }
    spread->offsets = offsets;
    spread->states = states;
}

void ts_chart_path(TsChart *chart, const TsCore *core, const TsPath *path, const TsReached *reached,
                   TsLaneFacts facts) {
    const TsArea *area = reached->window.area;
    if (reached->is_void)
        facts = (TsLaneFacts){.outside = facts.outside};
    start_chart(chart, core, area, facts.outside);
    Lattice lattice;
    start_lattice(&lattice, area);
    if (!follow(&lattice, core, path) || (lattice.picks && reached->is_void))
        chart_window(chart, core, reached, facts);
    else
        (lattice.picks ? chart_picks : chart_lattice)(chart, core, &lattice, facts);
}

void ts_chart_box(TsChart *chart, const TsCore *core, const TsArea *area, const TsBox *box,
                  uint32_t dropped, TsLaneFacts facts) {
    start_chart(chart, core, area, facts.outside);
    Lattice lattice;
    start_lattice(&lattice, area);
    lattice.rank = 0;
    for (int axis = 0; axis < box->rank; axis++) {
        TsIndexSpan span = {box->starts[axis], box->ends[axis] - box->starts[axis], 1};
        lattice.rank = narrow(&lattice, axis, lattice.rank, span, dropped >> axis & 1);
    }
    chart_lattice(chart, core, &lattice, facts);
}
