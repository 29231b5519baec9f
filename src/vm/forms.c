#include "vm/forms.h"

void ts_dims_along(const TsType *type, uint32_t axes, int32_t *dims) {
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = axes >> axis & 1 ? type->dims[axis] : 1;
}

#define WRITE_ROW(type)                                      \
    if (items)                                               \
        for (int32_t i = 0; i < count; i++)                  \
            ((type *)out)[i] = (type)(first + items[i]);     \
    else                                                     \
        for (int32_t i = 0; i < count; i++, first += stride) \
            ((type *)out)[i] = (type)first;                  \
    break

static void write_row(char *out, const TsTile *sum, int axis, int64_t first) {
    const int64_t *items = sum->vectors[axis] ? ts_items(sum->vectors[axis]) : NULL;
    int64_t stride = sum->strides[axis];
    int32_t count = sum->type->dims[axis];
    switch (sum->type->bytes) {
    case 1: WRITE_ROW(int8_t);
    case 2: WRITE_ROW(int16_t);
    case 4: WRITE_ROW(int32_t);
    default: WRITE_ROW(int64_t);
    }
}

static void write_sum(TsStrided out, const TsTile *sum, uint32_t axes, int64_t first) {
    int axis = __builtin_ctz(axes);
    uint32_t inner = axes & (axes - 1);
    if (!inner) {
        write_row(out.data, sum, axis, first);
        return;
    }
    for (int32_t i = 0; i < sum->type->dims[axis]; i++)
        write_sum((TsStrided){out.data + i * out.strides[axis], out.strides}, sum, inner,
                  first + ts_sum_term(sum, axis, i));
}

static void write_box(const TsPool *pool, TsTile *out, const TsTile *box, int32_t *dims) {
    static const int64_t still[TS_MAX_RANK];
    char truth = 0;
    TsStrided to = ts_lanes_of(out), from = {&truth, still};
    ts_copy(pool, to, from, box->rank, dims, 1);
    for (int axis = 0; axis < box->rank; axis++) {
        if (dims[axis] > 1) {
            to.data += box->intervals[axis].start * to.strides[axis];
            dims[axis] = box->intervals[axis].end - box->intervals[axis].start;
        }
    }
    truth = 1;
    ts_copy(pool, to, from, box->rank, dims, 1);
}

TsTile *ts_strided(TsPool *pool, TsTile *tile) {
    if (tile->form <= TS_STRIDED)
        return tile;
    if (!tile->strided) {
        int32_t dims[TS_MAX_RANK] = {0};
        uint32_t axes = ts_varying_axes(tile);
        ts_dims_along(tile->type, axes, dims);
        tile->strided = ts_retain(ts_new_lanes(pool, tile->type, dims));
        if (tile->form == TS_SUM)
            write_sum(ts_lanes_of(tile->strided), tile, axes, tile->base);
        else
            write_box(pool, tile->strided, tile, dims);
    }
    return tile->strided;
}

static TsTile *copied_as(TsPool *pool, const TsTile *tile, const int32_t *dims) {
    TsTile *copy = ts_new_lanes(pool, tile->type, dims);
    ts_copy(pool, ts_lanes_of(copy), ts_lanes_of(tile), tile->rank, dims, tile->type->bytes);
    return copy;
}

static TsTile *packed_as(TsPool *pool, TsTile *tile, const int32_t *dims) {
    bool is_packed = true;
    int64_t bytes = tile->type->bytes;
    for (int axis = tile->rank; axis--; bytes *= dims[axis])
        is_packed &= dims[axis] == 1 || tile->strides[axis] == bytes;
    return is_packed ? tile : copied_as(pool, tile, dims);
}

TsTile *ts_copied(TsPool *pool, TsTile *tile) {
    return copied_as(pool, ts_strided(pool, tile), tile->type->dims);
}

TsTile *ts_packed(TsPool *pool, TsTile *tile) {
    return packed_as(pool, ts_strided(pool, tile), tile->type->dims);
}

TsTile *ts_compact(TsPool *pool, TsTile *tile) {
    int32_t dims[TS_MAX_RANK];
    tile = ts_strided(pool, tile);
    ts_dims_along(tile->type, ts_varying_axes(tile), dims);
    return packed_as(pool, tile, dims);
}

TsTile *ts_settled(TsPool *pool, TsTile *tile) {
    if (tile->form == TS_STRIDED && !ts_varying_axes(tile))
        tile = ts_uniform(pool, tile->type, ts_lane_read(tile->data, tile->type->bytes));
    return pool->is_dense ? ts_packed(pool, tile) : tile;
}

int64_t ts_lane_of(const TsTile *tile, size_t lane) {
    int64_t sum = 0;
    bool is_inside = true;
    for (int axis = tile->rank; axis--; lane /= (size_t)tile->type->dims[axis]) {
        int64_t index = (int64_t)(lane % (size_t)tile->type->dims[axis]);
        if (tile->form == TS_BOX)
            is_inside &= index >= tile->intervals[axis].start && index < tile->intervals[axis].end;
        else
            sum += ts_sum_term(tile, axis, index);
    }
    return tile->form == TS_BOX   ? is_inside
           : tile->form == TS_SUM ? tile->base + sum
                                  : ts_lane_read(tile->data + sum, tile->type->bytes);
}

static bool have_same_terms(const TsTile *a, const TsTile *b) {
    bool same = a->form == b->form && a->form != TS_STRIDED && a->type == b->type &&
                (a->form == TS_BOX || a->base == b->base);
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->form == TS_BOX
                   ? memcmp(&a->intervals[axis], &b->intervals[axis], sizeof(TsInterval)) == 0
                   : a->strides[axis] == b->strides[axis] && a->vectors[axis] == b->vectors[axis];
    return same;
}

bool ts_same_lanes(TsPool *pool, TsTile *a, TsTile *b) {
    if (a == b || have_same_terms(a, b))
        return true;
    size_t last = a->type->lanes - 1;
    if (ts_lane_of(a, 0) != ts_lane_of(b, 0) || ts_lane_of(a, last) != ts_lane_of(b, last))
        return false;
    return memcmp(ts_packed(pool, a)->data, ts_packed(pool, b)->data,
                  a->type->lanes * (size_t)a->type->bytes) == 0;
}

bool ts_has_lane(TsPool *pool, TsTile *tile, TsPattern pattern) {
    tile = ts_strided(pool, tile);
    int32_t dims[TS_MAX_RANK];
    ts_dims_along(tile->type, ts_varying_axes(tile), dims);
    TsWalk walk;
    ts_walk_start(&walk, tile->rank, dims, (TsStrided[]){ts_lanes_of(tile)}, 1);
    do
        if (pool->simd->search(walk.matrices[0], walk.rows, walk.columns, tile->type->bytes,
                               pattern))
            return true;
    while (ts_walk_next(&walk));
    return false;
}

static int64_t fold_all(const TsPool *pool, TsOpcode op, const TsTile *compact, size_t lanes) {
    int64_t lane = 0;
    pool->simd->fold(op, compact->type->scalar)(&lane, compact->data, 0, 1, lanes);
    return ts_lane_read(&lane, compact->type->bytes);
}

TsRange ts_range_of(TsPool *pool, TsTile *tile) {
    if (!tile->has_range) {
        const TsTile *compact = ts_compact(pool, tile);
        size_t lanes = ts_distinct_lanes(compact);
        tile->range = (TsRange){fold_all(pool, TS_OP_SMIN, compact, lanes),
                                fold_all(pool, TS_OP_SMAX, compact, lanes)};
        tile->has_range = true;
    }
    return tile->range;
}

void ts_set_items(TsTile *sum, int axis, TsTile *vector) {
    const int64_t *items = ts_items(vector);
    TsRange range = {0, 0};
    bool is_even = true;
    for (int32_t i = 1; i < sum->type->dims[axis]; i++) {
        is_even &= items[i] - items[i - 1] == items[1];
        range.lowest = items[i] < range.lowest ? items[i] : range.lowest;
        range.highest = items[i] > range.highest ? items[i] : range.highest;
    }
    vector->range = range;
    if (is_even)
        sum->strides[axis] = items[1];
    else
        sum->vectors[axis] = ts_retain(vector);
}

TsTile *ts_finish_sum(TsPool *pool, TsTile *sum) {
    TsRange range = {sum->base, sum->base};
    for (int axis = 0; axis < sum->rank; axis++) {
        int64_t reach = sum->strides[axis] * (sum->type->dims[axis] - 1);
        *(reach < 0 ? &range.lowest : &range.highest) += reach;
        if (sum->vectors[axis]) {
            range.lowest += sum->vectors[axis]->range.lowest;
            range.highest += sum->vectors[axis]->range.highest;
        }
    }
    if (!ts_fits(sum->type, range.lowest, range.highest))
        return NULL;
    sum->has_range = true;
    sum->range = range;
    return range.lowest == range.highest ? ts_uniform(pool, sum->type, sum->base) : sum;
}

TsTile *ts_finish_box(TsPool *pool, TsTile *box) {
    for (int axis = 0; axis < box->rank; axis++)
        if (box->intervals[axis].start >= box->intervals[axis].end)
            return ts_uniform(pool, box->type, 0);
    return ts_varying_axes(box) ? box : ts_uniform(pool, box->type, 1);
}

// -1 unless it varies along just one.
static int only_axis(const TsTile *tile) {
    uint32_t axes = ts_varying_axes(tile);
    return __builtin_popcount(axes) == 1 ? __builtin_ctz(axes) : -1;
}

TsTile *ts_as_sum(TsPool *pool, TsTile *tile) {
    if (tile->form != TS_STRIDED)
        return ts_is_within_extent(tile->range) ? tile : NULL;
    int axis = only_axis(tile), bytes = tile->type->bytes;
    if (axis < 0 || (bytes == 8 && !ts_is_within_extent(ts_range_of(pool, tile))))
        return NULL;
    int32_t count = tile->type->dims[axis];
    TsTile *sum = ts_new_tile(pool, TS_SUM, tile->type);
    TsTile *vector = ts_scratch(pool, (size_t)count * sizeof(int64_t));
    sum->base = ts_lane_read(tile->data, bytes);
    for (int32_t i = 0; i < count; i++)
        ((int64_t *)vector->data)[i] =
            ts_lane_read(tile->data + i * tile->strides[axis], bytes) - sum->base;
    ts_set_items(sum, axis, vector);
    return ts_finish_sum(pool, sum);
}

static int32_t find_truth(const char *lanes, int32_t from, int32_t count, bool truth) {
    const char *found = memchr(lanes + from, truth, (size_t)(count - from));
    return found ? (int32_t)(found - lanes) : count;
}

TsTile *ts_as_box(TsPool *pool, TsTile *tile) {
    if (tile->form != TS_STRIDED)
        return tile;
    int only = only_axis(tile);
    if (only < 0 || tile->strides[only] != 1)
        return NULL;
    int32_t count = tile->type->dims[only], start = find_truth(tile->data, 0, count, true);
    int32_t end = find_truth(tile->data, start, count, false);
    if (find_truth(tile->data, end, count, true) < count)
        return NULL;
    TsTile *box = ts_new_tile(pool, TS_BOX, tile->type);
    for (int axis = 0; axis < tile->rank; axis++)
        box->intervals[axis] =
            axis == only ? (TsInterval){start, end} : (TsInterval){0, tile->type->dims[axis]};
    return ts_finish_box(pool, box);
}
