// Moves lanes about; mostly by changing strides alone.
#include "vm/evaluate.h"

static TsTile *broadcast(TsPool *pool, const TsTile *tile, const TsType *type) {
    int axes[TS_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        axes[axis] = tile->rank && tile->type->dims[axis] > 1 ? axis : -1;
    return ts_rearranged(pool, tile, type, axes);
}

static TsTile *transpose(TsPool *pool, const TsTile *tile, const TsType *type,
                         const uint8_t *order) {
    int axes[TS_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        axes[axis] = order[axis];
    return ts_rearranged(pool, tile, type, axes);
}

// Whether the shapes differ only in axes of size 1; if not, every one of `axes` is -1.
static bool match_axes(const TsType *from, const TsType *to, int *axes) {
    bool matches = true;
    for (int axis = 0, next = 0; axis < to->rank && matches; axis++) {
        while (next < from->rank && from->dims[next] == 1)
            next++;
        axes[axis] = to->dims[axis] == 1 ? -1 : next++;
        matches = axes[axis] < 0 || from->dims[axes[axis]] == to->dims[axis];
    }
    for (int axis = 0; axis < to->rank && !matches; axis++)
        axes[axis] = -1;
    return matches;
}

// From the innermost axis out, deals each run of evenly spaced lanes to the new axes.
static bool find_strides(const TsTile *tile, const TsType *to, int64_t *strides) {
    int64_t left = 1, stride = 0;
    for (int axis = to->rank, next = tile->rank; axis--;) {
        int32_t size = to->dims[axis];
        while (left % size) {
            next--;
            if (left == 1)
                stride = tile->strides[next];
            else if (tile->type->dims[next] > 1 && tile->strides[next] != stride * left)
                return false;
            left *= tile->type->dims[next];
        }
        strides[axis] = size == 1 ? 0 : stride;
        stride *= size;
        left /= size;
    }
    return true;
}

static bool has_only_strides(const TsTile *tile) {
    for (int axis = 0; axis < tile->rank; axis++)
        if (tile->vectors[axis])
            return false;
    return tile->form != TS_BOX;
}

static TsTile *reshape(TsPool *pool, TsTile *tile, const TsType *type) {
    int axes[TS_MAX_RANK];
    if (match_axes(tile->type, type, axes))
        return ts_rearranged(pool, tile, type, axes);
    int64_t strides[TS_MAX_RANK];
    if (!has_only_strides(tile) || !find_strides(tile, type, strides)) {
        tile = ts_packed(pool, tile);
        find_strides(tile, type, strides);
    }
    TsTile *result = ts_rearranged(pool, tile, type, axes);
    memcpy(result->strides, strides, (size_t)type->rank * sizeof *strides);
    return result;
}

// The same memory, read as other numbers.
static TsTile *reinterpreted(TsPool *pool, TsTile *tile, const TsType *type) {
    TsTile *result = ts_rearranged(pool, ts_strided(pool, tile), type, NULL);
    result->has_range = result->form == TS_UNIFORM;
    return result;
}

static TsTile *slice(TsPool *pool, TsStep step) {
    int axis = step.instruction->axis;
    TsTile *result = reinterpreted(pool, step.operands[0], step.type);
    result->data += step.instruction->start * result->strides[axis];
    result->strides[axis] *= step.type->dims[axis] == 1 ? 0 : step.instruction->step;
    return result;
}

static TsTile *concat(TsPool *pool, TsStep step) {
    int axis = step.instruction->axis;
    TsTile *result = ts_new_lanes(pool, step.type, step.type->dims);
    for (int64_t i = 0, start = 0; i < 2; i++) {
        const TsTile *part = ts_strided(pool, step.operands[i]);
        TsStrided to = {result->data + start * result->strides[axis], result->strides};
        ts_copy(pool, to, ts_lanes_of(part), part->rank, part->type->dims, step.type->bytes);
        start += part->type->dims[axis];
    }
    return result;
}

// Of [size][inner] lanes, into [count][inner]. A GPU gives some lane for an index that is out of
// range; so does this.
static inline void gather_slab(char *to, const char *from, const char *indices, size_t size,
                               size_t count, size_t inner, int bytes, int index_bytes) {
    for (size_t lane = 0, column = 0; lane < count * inner; lane++) {
        int64_t index = ts_lane_read(indices + lane * (size_t)index_bytes, index_bytes);
        size_t row = ts_lane_unsigned(index_bytes, index);
        row = row < size ? row : row % size;
        ts_lane_write(to + lane * (size_t)bytes, bytes,
                      ts_lane_read(from + (row * inner + column) * (size_t)bytes, bytes));
        column = column + 1 < inner ? column + 1 : 0;
    }
}

static TsTile *gather(TsPool *pool, TsStep step) {
    const TsType *type = step.type;
    const TsTile *source = ts_packed(pool, step.operands[0]);
    const TsTile *indices = ts_packed(pool, step.operands[1]);
    TsTile *result = ts_new_lanes(pool, type, type->dims);
    int axis = step.instruction->axis, index_bytes = indices->type->bytes;
    size_t inner = 1, bytes = (size_t)type->bytes;
    size_t size = (size_t)source->type->dims[axis], count = (size_t)type->dims[axis];
    for (int i = axis + 1; i < type->rank; i++)
        inner *= (size_t)type->dims[i];
    const char *from = source->data;
    for (size_t lane = 0; lane < type->lanes; lane += count * inner, from += size * inner * bytes) {
        char *to = result->data + lane * bytes;
        const char *picks = indices->data + lane * (size_t)index_bytes;
        // The usual case gets code of its own.
        if (bytes == 4 && index_bytes == 4 && inner == 1)
            gather_slab(to, from, picks, size, count, 1, 4, 4);
        else
            gather_slab(to, from, picks, size, count, inner, type->bytes, index_bytes);
    }
    return result;
}

static TsTile *get_lane(TsPool *pool, TsStep step) {
    return ts_uniform(pool, step.type,
                      ts_lane_of(step.operands[0], (uint32_t)step.operands[1]->base));
}

// The tile to change follows the instruction's own operands.
static TsTile *set_lane(TsPool *pool, TsStep step) {
    const TsType *type = step.type;
    TsTile *tile = ts_packed(pool, step.operands[2]);
    if (!ts_is_private(tile))
        tile = ts_copied(pool, tile);
    size_t lane = (uint32_t)step.operands[1]->base % type->lanes;
    ts_lane_write(tile->data + lane * (size_t)type->bytes, type->bytes, step.operands[0]->base);
    tile->has_range = false;
    return tile;
}

TsTile *ts_evaluate_shape(TsPool *pool, TsStep step) {
    TsTile *tile = step.operands[0];
    switch (step.instruction->op) {
    case TS_OP_BROADCAST: return broadcast(pool, tile, step.type);
    case TS_OP_RESHAPE: return reshape(pool, tile, step.type);
    case TS_OP_TRANSPOSE: return transpose(pool, tile, step.type, step.instruction->order);
    case TS_OP_SLICE: return slice(pool, step);
    case TS_OP_CONCAT: return concat(pool, step);
    case TS_OP_GATHER: return gather(pool, step);
    case TS_OP_GET_LANE: return get_lane(pool, step);
    case TS_OP_SET_LANE: return set_lane(pool, step);
    case TS_OP_BITCAST: return reinterpreted(pool, tile, step.type);
    default: return tile;
    }
}
