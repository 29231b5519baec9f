// Steps through strided lanes of any rank, a matrix at a time, in row-major order.
#ifndef TILESAN_VM_WALK_H
#define TILESAN_VM_WALK_H

#include "vm/tile.h"

enum { TS_MAX_WALKED = 4 };

typedef struct {
    char *data;
    const int64_t *strides;
} TsStrided;

typedef struct {
    size_t rows, columns;
    TsMatrix matrices[TS_MAX_WALKED];

    int count, rank;
    struct {
        size_t size, index;
        int64_t strides[TS_MAX_WALKED];
    } axes[TS_MAX_RANK]; // from the innermost, with neighbours merged where every walker allows
} TsWalk;

// Stands at the first matrix. No size is 0.
void ts_walk_start(TsWalk *walk, int rank, const int32_t *dims, const TsStrided *walkers,
                   int count);
bool ts_walk_next(TsWalk *walk);

void ts_copy(const TsPool *pool, TsStrided to, TsStrided from, int rank, const int32_t *dims,
             int lane_bytes);

// Of a uniform or a strided tile.
static inline TsStrided ts_lanes_of(const TsTile *tile) {
    return (TsStrided){tile->data, tile->strides};
}

#endif
