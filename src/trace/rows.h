// Walks the lanes of a spread, a row at a time. A scalar is one row of one lane.
#ifndef TILESAN_TRACE_ROWS_H
#define TILESAN_TRACE_ROWS_H

#include "trace/lanes.h"

typedef struct {
    const TsSpread *spread;
    const int *order; // of the axes, outermost first; NULL for their own
    int32_t indices[TS_MAX_RANK];
    size_t steps[TS_MAX_RANK]; // in lanes
    size_t left;
    TsSpreadAxis along;
    size_t step;
    // Of the row at hand.
    size_t lane;
    uint64_t offset;
    bool is_inside;
} TsRows;

// Offsets wrap, as addresses do.
static inline uint64_t ts_term(const TsSpreadAxis *axis, int32_t index) {
    return axis->terms ? (uint64_t)axis->terms[index] : (uint64_t)axis->stride * (uint64_t)index;
}

static inline int ts_axis_at(const TsRows *rows, int place) {
    return rows->order ? rows->order[place] : place;
}

static inline void ts_start_rows(TsRows *rows, const TsSpread *spread, const int *order) {
    rows->spread = spread;
    rows->order = order;
    size_t lanes = 1;
    for (int axis = spread->rank; axis--; lanes *= (size_t)spread->axes[axis].size) {
        rows->steps[axis] = lanes;
        rows->indices[axis] = 0;
    }
    int last = spread->rank ? ts_axis_at(rows, spread->rank - 1) : -1;
    rows->along = last < 0 ? (TsSpreadAxis){.size = 1, .end = 1} : spread->axes[last];
    rows->step = last < 0 ? 1 : rows->steps[last];
    rows->left = lanes ? lanes / (size_t)rows->along.size : 0;
    if (spread->rank > 1)
        rows->indices[ts_axis_at(rows, spread->rank - 2)] = -1;
}

static inline bool ts_next_row(TsRows *rows) {
    const TsSpread *spread = rows->spread;
    if (!rows->left)
        return false;
    rows->left--;
    rows->lane = 0;
    rows->offset = (uint64_t)spread->base;
    rows->is_inside = true;
    bool carries = true;
    for (int place = spread->rank - 1; place-- > 0;) {
        int number = ts_axis_at(rows, place);
        const TsSpreadAxis *axis = &spread->axes[number];
        int32_t index = rows->indices[number] + carries;
        carries = index == axis->size;
        rows->indices[number] = index = carries ? 0 : index;
        rows->lane += (size_t)index * rows->steps[number];
        rows->offset += ts_term(axis, index);
        rows->is_inside &= axis->start <= index && index < axis->end;
    }
    return true;
}

static inline size_t ts_lane_in_row(const TsRows *rows, int32_t index) {
    return rows->lane + (size_t)index * rows->step;
}

static inline uint64_t ts_offset_in_row(const TsRows *rows, int32_t index) {
    const int64_t *offsets = rows->spread->offsets;
    return offsets ? (uint64_t)offsets[ts_lane_in_row(rows, index)]
                   : rows->offset + ts_term(&rows->along, index);
}

static inline TsLaneState ts_state_in_row(const TsRows *rows, int32_t index) {
    const TsSpread *spread = rows->spread;
    if (spread->states)
        return (TsLaneState)spread->states[ts_lane_in_row(rows, index)];
    return rows->is_inside && rows->along.start <= index && index < rows->along.end
               ? spread->inside
               : spread->outside;
}

#endif
