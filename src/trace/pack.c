#include "trace/rows.h"

enum { HAS_OFFSETS = 1, HAS_STATES = 2, HAS_ORIGINS = 4, HAS_OVERRUN = 8, HAS_PLACEMENT = 16 };
enum { RANK, PARTS, LANE_BYTES, BASE, INSIDE, OUTSIDE, HEAD_WORDS };
enum { SIZE, START, END, STRIDE, HAS_TERMS, AXIS_WORDS };
enum { WORD = sizeof(int64_t) };

static size_t padded(size_t bytes) {
    return (bytes + WORD - 1) / WORD * WORD;
}

static void add_array(TsText *words, const void *items, size_t bytes) {
    static const char padding[WORD];
    ts_text_append(words, items, bytes);
    ts_text_append(words, padding, padded(bytes) - bytes);
}

static void add_word(TsText *words, int64_t word) {
    ts_text_append(words, (const char *)&word, sizeof word);
}

// Whether each offset is the sum of a term for each axis, as it is unless the tile gathers.
static bool is_sum(const TsSpread *spread) {
    const int64_t *offsets = spread->offsets;
    TsRows rows;
    ts_start_rows(&rows, spread, NULL);
    while (ts_next_row(&rows)) {
        uint64_t shift = 0, differs = 0;
        for (int axis = 0; axis + 1 < spread->rank; axis++)
            shift += (uint64_t)offsets[(size_t)rows.indices[axis] * rows.steps[axis]] -
                     (uint64_t)offsets[0];
        const int64_t *row = offsets + rows.lane;
        for (int32_t i = 0; i < rows.along.size; i++)
            differs |= ((uint64_t)row[i] ^ ((uint64_t)offsets[i] + shift)) |
                       ((uint64_t)row[i] + (uint64_t)TS_MAX_EXTENT) / (2 * (uint64_t)TS_MAX_EXTENT);
        if (differs)
            return false;
    }
    return true;
}

// The terms of an axis are items that are `step` apart, less the first.
typedef struct {
    const int64_t *items;
    size_t step;
} Terms;

static uint64_t term_at(Terms terms, int32_t index) {
    return (uint64_t)terms.items[(size_t)index * terms.step] - (uint64_t)terms.items[0];
}

// Gives the axis a stride if that will do, and then no terms.
static Terms simplify_axis(TsSpreadAxis *axis, Terms terms) {
    if (axis->size < 2) {
        axis->stride = 0;
        return (Terms){0};
    }
    if (!terms.items)
        return terms;
    uint64_t stride = term_at(terms, 1), differs = 0;
    for (int32_t i = 2; i < axis->size; i++)
        differs |= term_at(terms, i) ^ stride * (uint64_t)i;
    axis->stride = differs ? 0 : (int64_t)stride;
    return differs ? terms : (Terms){0};
}

static void simplify_offsets(TsSpread *spread, size_t lanes, Terms *terms) {
    const int64_t *offsets = lanes ? spread->offsets : NULL;
    bool stays_dense = offsets && !is_sum(spread);
    spread->base = stays_dense || !lanes ? 0 : offsets ? offsets[0] : spread->base;
    spread->offsets = stays_dense ? offsets : NULL;
    size_t step = 1;
    for (int number = spread->rank; number--; step *= (size_t)spread->axes[number].size) {
        TsSpreadAxis *axis = &spread->axes[number];
        Terms given = offsets ? (Terms){offsets, step} : (Terms){axis->terms, 1};
        if (stays_dense || !lanes) {
            axis->stride = 0;
            given.items = NULL;
        } else if (!offsets && axis->terms) {
            spread->base = (int64_t)((uint64_t)spread->base + (uint64_t)axis->terms[0]);
        }
        terms[number] = simplify_axis(axis, given);
    }
}

static void fill_axes(TsSpread *spread) {
    for (int axis = 0; axis < spread->rank; axis++) {
        spread->axes[axis].start = 0;
        spread->axes[axis].end = spread->axes[axis].size;
    }
}

// If the states are a box, it starts at the first active lane.
static void guess_box(TsSpread *spread, size_t lanes) {
    const uint8_t *states = spread->states;
    size_t first = 0, step = 1;
    while (first < lanes && !ts_is_active(states[first]))
        first++;
    first = first < lanes ? first : 0;
    spread->inside = states[first];
    spread->outside = states[first ? 0 : lanes - 1];
    for (int number = spread->rank; number--; step *= (size_t)spread->axes[number].size) {
        TsSpreadAxis *axis = &spread->axes[number];
        axis->start = axis->end = (int32_t)(first / step % (size_t)axis->size);
        for (size_t at = first; axis->end < axis->size && states[at] == states[first]; at += step)
            axis->end++;
    }
}

static bool is_box(const TsSpread *box, const uint8_t *states) {
    TsRows rows;
    ts_start_rows(&rows, box, NULL);
    while (ts_next_row(&rows)) {
        const uint8_t *row = states + rows.lane, inside = box->inside, outside = box->outside;
        int32_t start = rows.along.start, end = rows.is_inside ? rows.along.end : start;
        uint8_t differs = 0;
        for (int32_t i = 0; i < rows.along.size; i++)
            differs |= row[i] ^ (start <= i && i < end ? inside : outside);
        if (differs)
            return false;
    }
    return true;
}

static void simplify_states(TsSpread *spread, size_t lanes) {
    if (spread->states && lanes) {
        guess_box(spread, lanes);
        if (!is_box(spread, spread->states)) {
            fill_axes(spread);
            spread->inside = spread->outside = TS_LANE_ACTIVE;
            return;
        }
    }
    spread->states = NULL;
    bool is_empty = false, is_full = true;
    for (const TsSpreadAxis *axis = spread->axes; axis < spread->axes + spread->rank; axis++) {
        is_empty |= axis->start >= axis->end;
        is_full &= axis->start == 0 && axis->end == axis->size;
    }
    if (is_empty || is_full) {
        fill_axes(spread);
        spread->inside = spread->outside = is_empty ? spread->outside : spread->inside;
    }
}

static void add_axes(TsText *words, const TsSpread *spread, const Terms *terms) {
    int64_t head[HEAD_WORDS + TS_MAX_RANK * AXIS_WORDS], *next = head + HEAD_WORDS;
    head[RANK] = spread->rank;
    head[PARTS] = (spread->offsets ? HAS_OFFSETS : 0) | (spread->states ? HAS_STATES : 0) |
                  (spread->origins ? HAS_ORIGINS : 0) | (spread->asked ? HAS_OVERRUN : 0) |
                  (spread->placement ? HAS_PLACEMENT : 0);
    head[LANE_BYTES] = spread->lane_bytes;
    head[BASE] = spread->base;
    head[INSIDE] = spread->inside;
    head[OUTSIDE] = spread->outside;
    for (int number = 0; number < spread->rank; number++, next += AXIS_WORDS) {
        const TsSpreadAxis *axis = &spread->axes[number];
        int64_t own[] = {axis->size, axis->start, axis->end, axis->stride, !!terms[number].items};
        memcpy(next, own, sizeof own);
    }
    ts_text_append(words, (const char *)head, (size_t)(next - head) * WORD);
    for (int number = 0; number < spread->rank; number++) {
        int32_t size = terms[number].items ? spread->axes[number].size : 0;
        uint64_t *items = size ? ts_text_extend(words, (size_t)size * WORD) : NULL;
        for (int32_t i = 0; items && i < size; i++)
            items[i] = term_at(terms[number], i);
    }
}

static void add_indices(TsText *words, const TsSpread *spread) {
    if (spread->asked) {
        add_word(words, spread->asked->rank);
        for (int axis = 0; axis < spread->asked->rank; axis++) {
            add_word(words, spread->asked->starts[axis]);
            add_word(words, spread->asked->ends[axis]);
            add_word(words, spread->bounds->dims[axis]);
        }
    }
    if (spread->placement) {
        add_word(words, spread->placement->rank);
        add_array(words, spread->placement->dims, (size_t)spread->placement->rank * WORD);
    }
}

void ts_pack_lanes(TsText *words, const TsSpread *given) {
    TsSpread spread = *given;
    Terms terms[TS_MAX_RANK] = {0};
    size_t lanes = ts_lanes_in(given);
    simplify_offsets(&spread, lanes, terms);
    simplify_states(&spread, lanes);
    add_axes(words, &spread, terms);
    if (spread.offsets)
        add_array(words, spread.offsets, lanes * sizeof *spread.offsets);
    if (spread.states)
        add_array(words, spread.states, lanes);
    if (spread.origins)
        add_array(words, spread.origins, lanes * sizeof *spread.origins);
    add_indices(words, &spread);
}

static const void *take(const char **at, bool is_there, size_t bytes) {
    const char *items = is_there ? *at : NULL;
    *at += is_there ? padded(bytes) : 0;
    return items;
}

void ts_unpack_lanes(const char *words, TsSpread *spread) {
    const int64_t *head = take(&words, true, (size_t)HEAD_WORDS * WORD);
    const int64_t *axis = take(&words, true, (size_t)head[RANK] * AXIS_WORDS * WORD);
    spread->rank = (int)head[RANK];
    spread->lane_bytes = (int)head[LANE_BYTES];
    spread->base = head[BASE];
    spread->inside = (TsLaneState)head[INSIDE];
    spread->outside = (TsLaneState)head[OUTSIDE];
    for (int number = 0; number < spread->rank; number++, axis += AXIS_WORDS)
        spread->axes[number] =
            (TsSpreadAxis){(int32_t)axis[SIZE], (int32_t)axis[START], (int32_t)axis[END],
                           axis[STRIDE], take(&words, axis[HAS_TERMS], (size_t)axis[SIZE] * WORD)};
    size_t lanes = ts_lanes_in(spread);
    spread->offsets = take(&words, head[PARTS] & HAS_OFFSETS, lanes * sizeof *spread->offsets);
    spread->states = take(&words, head[PARTS] & HAS_STATES, lanes);
    spread->origins = take(&words, head[PARTS] & HAS_ORIGINS, lanes * sizeof *spread->origins);
}

bool ts_has_origins(const char *words) {
    return ((const int64_t *)words)[PARTS] & HAS_ORIGINS;
}
