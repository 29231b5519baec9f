// What the lanes of a tile add up to. For strides and a box, that costs the sum of the sides.
#include "trace/rows.h"

size_t ts_lanes_in(const TsSpread *spread) {
    size_t lanes = 1;
    for (int axis = 0; axis < spread->rank; axis++)
        lanes *= (size_t)spread->axes[axis].size;
    return lanes;
}

static bool moves(TsLaneState state) {
    return ~(1U << TS_LANE_MASKED | 1U << TS_LANE_STRAY | 1U << TS_LANE_PADDING) >> state & 1;
}

static void add_lanes(TsLaneCounts *counts, TsLaneState state, int64_t lanes, int lane_bytes) {
    counts->active += ts_is_active(state) ? lanes : 0;
    counts->stray += state == TS_LANE_STRAY || state == TS_LANE_OUT_OF_VIEW ? lanes : 0;
    counts->undefined += state == TS_LANE_UNDEFINED ? lanes : 0;
    counts->bytes += moves(state) ? lanes * lane_bytes : 0;
}

// By their first steps in memory, the longest first. One that does not move counts as the longest.
static void order_axes(const TsSpread *spread, int *order) {
    uint64_t lengths[TS_MAX_RANK];
    size_t inner = 1;
    for (int number = spread->rank; number--; inner *= (size_t)spread->axes[number].size) {
        const TsSpreadAxis *axis = &spread->axes[number];
        uint64_t step = axis->size < 2 ? 0
                        : spread->offsets
                            ? (uint64_t)spread->offsets[inner] - (uint64_t)spread->offsets[0]
                            : ts_term(axis, 1) - ts_term(axis, 0);
        lengths[number] = !step ? UINT64_MAX : step >> 63 ? -step : step;
    }
    for (int number = 0; number < spread->rank; number++) {
        int at = number;
        for (; at && lengths[order[at - 1]] < lengths[number]; at--)
            order[at] = order[at - 1];
        order[at] = number;
    }
}

static int64_t runs_in_box(const TsSpread *spread, const int *order) {
    int64_t runs = 1;
    uint64_t reach = (uint64_t)spread->lane_bytes; // from the first lane to the end of the last
    for (int place = spread->rank; place--;) {
        const TsSpreadAxis *axis = &spread->axes[order[place]];
        int64_t count = axis->end - axis->start, joins = 0;
        if (!axis->terms)
            joins = (uint64_t)axis->stride == reach ? count - 1 : 0;
        for (int32_t i = axis->start + 1; axis->terms && i < axis->end; i++)
            joins += ts_term(axis, i) - ts_term(axis, i - 1) == reach;
        runs = runs * count - joins;
        reach += ts_term(axis, axis->end - 1) - ts_term(axis, axis->start);
    }
    return runs;
}

// With no branch on a lane's state, which a gather's mask would make hard to predict.
static int64_t runs_of_each(const TsSpread *spread, const int *order) {
    int64_t runs = 0;
    uint64_t end = (uint64_t)TS_NOWHERE;
    int32_t origin = TS_NO_ORIGIN;
    TsRows rows;
    ts_start_rows(&rows, spread, order);
    while (ts_next_row(&rows)) {
        for (int32_t i = 0; i < rows.along.size; i++) {
            bool counts = moves(ts_state_in_row(&rows, i));
            uint64_t offset = ts_offset_in_row(&rows, i);
            int32_t own = spread->origins ? spread->origins[ts_lane_in_row(&rows, i)] : origin;
            runs += counts & ((offset != end) | (own != origin));
            end = counts ? offset + (uint64_t)spread->lane_bytes : end;
            origin = counts ? own : origin;
        }
    }
    return runs;
}

// In stretches whose counts fit a byte, so that it vectorises well.
static int64_t lanes_in_state(const uint8_t *states, size_t count, uint8_t state) {
    enum { STRETCH = 240 };
    int64_t lanes = 0;
    for (size_t first = 0; first < count; first += STRETCH) {
        uint8_t some = 0;
        for (size_t i = first, end = count - first < STRETCH ? count : first + STRETCH; i < end;
             i++)
            some += states[i] == state;
        lanes += some;
    }
    return lanes;
}

static void count_states(const TsSpread *spread, TsLaneCounts *counts) {
    int64_t left = counts->lanes;
    for (int state = TS_LANE_ACTIVE; spread->states && left && state <= TS_LANE_PADDING; state++) {
        int64_t lanes = lanes_in_state(spread->states, (size_t)counts->lanes, (uint8_t)state);
        add_lanes(counts, (TsLaneState)state, lanes, spread->lane_bytes);
        left -= lanes;
    }
    if (spread->states)
        return;
    int64_t inside = 1;
    for (int axis = 0; axis < spread->rank; axis++)
        inside *= spread->axes[axis].end - spread->axes[axis].start;
    add_lanes(counts, spread->inside, inside, spread->lane_bytes);
    add_lanes(counts, spread->outside, counts->lanes - inside, spread->lane_bytes);
}

TsLaneCounts ts_count_lanes(const TsSpread *spread) {
    TsLaneCounts counts = {.lanes = (int64_t)ts_lanes_in(spread)};
    count_states(spread, &counts);
    if (!counts.bytes)
        return counts;
    int order[TS_MAX_RANK];
    order_axes(spread, order);
    bool is_lazy = !spread->offsets && !spread->states && !spread->origins &&
                   (spread->inside == spread->outside || !moves(spread->outside));
    counts.runs = (is_lazy ? runs_in_box : runs_of_each)(spread, order);
    return counts;
}

bool ts_has_lane_at(const TsSpread *spread, const TsBuffers *buffers, unsigned states,
                    const uint64_t *address) {
    TsRows rows;
    ts_start_rows(&rows, spread, NULL);
    while (ts_next_row(&rows)) {
        for (int32_t i = 0; i < rows.along.size; i++) {
            if (!(states & ts_state_bit(ts_state_in_row(&rows, i))))
                continue;
            const TsBuffer *buffer =
                spread->origins ? ts_buffer(buffers, spread->origins[ts_lane_in_row(&rows, i)])
                                : spread->tensor.buffer;
            uint64_t first = (buffer ? ts_buffer_address(buffer) : 0) + ts_offset_in_row(&rows, i);
            if (!address || *address - first < (uint64_t)spread->lane_bytes)
                return true;
        }
    }
    return false;
}
