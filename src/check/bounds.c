#include "check/bounds.h"

typedef struct {
    const TsBuffers *buffers;
    const TsLanes *lanes;
    // The lane last judged.
    const TsBuffer *buffer;
    int64_t offset;
    // Neighbouring lanes mostly share a run of the view, which takes divisions to find.
    const TsBuffer *run_owner;
    TsSpan run;
} Judge;

bool ts_lattice_is_clean(const TsBuffer *buffer, const TsLattice *lattice) {
    return ts_span_holds(ts_storage_span(buffer), ts_lattice_hull(lattice)) &&
           ts_view_surely_holds(&buffer->view, lattice);
}

static bool holds_lane(TsSpan span, int64_t offset, int bytes) {
    return offset >= span.start && offset <= span.end - bytes;
}

static int64_t wrapping_sum(int64_t a, uint64_t b) {
    return (int64_t)((uint64_t)a + b);
}

static void locate(Judge *judge, size_t lane) {
    const TsLanes *lanes = judge->lanes;
    judge->buffer =
        ts_buffer(judge->buffers, lanes->origins ? lanes->origins[lane] : lanes->origin);
    judge->offset = lanes->offsets[lane];
    if (!judge->buffer->is_stray)
        return;
    uint64_t address = ts_buffer_address(judge->buffer) + (uint64_t)judge->offset;
    const TsBuffer *found = ts_buffer(judge->buffers, ts_origin_of(judge->buffers, address));
    if (!found->is_stray) {
        judge->buffer = found;
        judge->offset = (int64_t)(address - ts_buffer_address(found));
    }
}

const TsBuffer *ts_locate_lane(const TsBuffers *buffers, const TsLanes *lanes, size_t lane,
                               int64_t *offset) {
    Judge judge = {.buffers = buffers, .lanes = lanes};
    locate(&judge, lane);
    *offset = judge.offset;
    return judge.buffer;
}

static bool is_in_view(Judge *judge) {
    int bytes = judge->lanes->bytes;
    if (judge->run_owner == judge->buffer && holds_lane(judge->run, judge->offset, bytes))
        return true;
    judge->run_owner = judge->buffer;
    judge->run = ts_view_run_at(&judge->buffer->view, judge->offset);
    return holds_lane(judge->run, judge->offset, bytes) ||
           ts_view_holds(&judge->buffer->view, (TsSpan){judge->offset, judge->offset + bytes});
}

static TsKind judge_lane(Judge *judge, size_t lane) {
    const TsLanes *lanes = judge->lanes;
    locate(judge, lane);
    TsSpan storage = ts_storage_span(judge->buffer);
    if (lanes->excess && lanes->excess[lane]) {
        int64_t meant = wrapping_sum(judge->offset, (uint64_t)lanes->excess[lane]);
        if (!lanes->was_narrowed || holds_lane(storage, meant, lanes->bytes))
            return TS_OVERFLOW;
    }
    if (!holds_lane(storage, judge->offset, lanes->bytes))
        return TS_OUT_OF_BOUNDS;
    return is_in_view(judge) ? TS_CLEAN : TS_OUT_OF_VIEW;
}

// The common case: one buffer, no wrap, no gaps in the view, and no bad lane.
static bool place_plain_lanes(const TsBuffer *buffer, const TsLanes *lanes, char **places) {
    TsSpan hull = buffer->view.hull;
    if (lanes->origins || lanes->excess || buffer->view.rank ||
        hull.end - hull.start < lanes->bytes || !ts_span_holds(ts_storage_span(buffer), hull))
        return false;
    char *first = ts_buffer_at(buffer, hull.start);
    uint64_t last = (uint64_t)(hull.end - hull.start - lanes->bytes);
    const int64_t *offsets = lanes->offsets;
    const uint8_t *mask = lanes->mask;
    // With no branch, so that it vectorises: a lane beyond either end sets the top bit.
    uint64_t beyond = 0;
    for (size_t lane = 0, count = lanes->count; lane < count; lane++) {
        uint64_t distance = (uint64_t)offsets[lane] - (uint64_t)hull.start;
        uint64_t active = mask ? -(uint64_t)mask[lane] : UINT64_MAX;
        beyond |= (distance | (last - distance)) & active;
        places[lane] = (char *)(((uintptr_t)first + distance) & active); // NOLINT(*-int-to-ptr)
    }
    return !(beyond >> 63);
}

// Lanes on the other side of the pointer, or in another buffer, would blur the range.
static void gather_like_lanes(Judge *judge, TsFinding *finding) {
    const TsLanes *lanes = judge->lanes;
    locate(judge, finding->lane);
    finding->buffer = judge->buffer;
    finding->offset = finding->lowest = finding->highest = judge->offset;
    finding->excess = lanes->excess ? lanes->excess[finding->lane] : 0;
    for (size_t lane = finding->lane; lane < lanes->count; lane++) {
        if ((lanes->mask && !lanes->mask[lane]) || judge_lane(judge, lane) != finding->kind ||
            judge->buffer != finding->buffer || (judge->offset < 0) != (finding->offset < 0))
            continue;
        finding->lanes++;
        finding->lowest = judge->offset < finding->lowest ? judge->offset : finding->lowest;
        finding->highest = judge->offset > finding->highest ? judge->offset : finding->highest;
    }
}

void ts_place_lanes(const TsBuffers *buffers, const TsLanes *lanes, char **places, TsKind gravest,
                    TsFinding *finding) {
    if (place_plain_lanes(ts_buffer(buffers, lanes->origin), lanes, places))
        return;
    Judge judge = {.buffers = buffers, .lanes = lanes};
    for (size_t lane = 0; lane < lanes->count; lane++) {
        places[lane] = NULL;
        if (lanes->mask && !lanes->mask[lane])
            continue;
        TsKind kind = judge_lane(&judge, lane);
        if (kind <= TS_OUT_OF_VIEW)
            places[lane] = ts_buffer_at(judge.buffer, judge.offset);
        if (kind > finding->kind && kind <= gravest) {
            finding->kind = kind;
            finding->lane = lane;
        }
    }
    if (finding->kind != TS_CLEAN)
        gather_like_lanes(&judge, finding);
}
