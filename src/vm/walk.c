#include "vm/walk.h"

static bool continues_last_axis(const TsWalk *walk, const TsStrided *walkers, int axis) {
    bool continues = walk->rank > 0;
    for (int i = 0; continues && i < walk->count; i++)
        continues = walkers[i].strides[axis] == walk->axes[walk->rank - 1].strides[i] *
                                                    (int64_t)walk->axes[walk->rank - 1].size;
    return continues;
}

void ts_walk_start(TsWalk *walk, int rank, const int32_t *dims, const TsStrided *walkers,
                   int count) {
    walk->count = count;
    walk->rank = 0;
    for (int axis = rank; axis--;) {
        if (dims[axis] == 1)
            continue;
        if (continues_last_axis(walk, walkers, axis)) {
            walk->axes[walk->rank - 1].size *= (size_t)dims[axis];
            continue;
        }
        walk->axes[walk->rank].size = (size_t)dims[axis];
        walk->axes[walk->rank].index = 0;
        for (int i = 0; i < count; i++)
            walk->axes[walk->rank].strides[i] = walkers[i].strides[axis];
        walk->rank++;
    }
    walk->columns = walk->rank > 0 ? walk->axes[0].size : 1;
    walk->rows = walk->rank > 1 ? walk->axes[1].size : 1;
    for (int i = 0; i < count; i++)
        walk->matrices[i] =
            (TsMatrix){walkers[i].data, walk->rank > 1 ? walk->axes[1].strides[i] : 0,
                       walk->rank > 0 ? walk->axes[0].strides[i] : 0};
}

bool ts_walk_next(TsWalk *walk) {
    for (int axis = 2; axis < walk->rank; axis++) {
        bool goes_on = ++walk->axes[axis].index < walk->axes[axis].size;
        int64_t steps = goes_on ? 1 : 1 - (int64_t)walk->axes[axis].size;
        for (int i = 0; i < walk->count; i++)
            walk->matrices[i].data += steps * walk->axes[axis].strides[i];
        if (goes_on)
            return true;
        walk->axes[axis].index = 0;
    }
    return false;
}

void ts_copy(const TsPool *pool, TsStrided to, TsStrided from, int rank, const int32_t *dims,
             int lane_bytes) {
    TsWalk walk;
    ts_walk_start(&walk, rank, dims, (TsStrided[]){to, from}, 2);
    do
        pool->simd->copy(walk.matrices[0], walk.matrices[1], walk.rows, walk.columns, lane_bytes);
    while (ts_walk_next(&walk));
}
