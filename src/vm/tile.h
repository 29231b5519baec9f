// The values in registers. A tile never changes once it is shared, and is counted by reference.
#ifndef TILESAN_VM_TILE_H
#define TILESAN_VM_TILE_H

#include "ir/ir.h"
#include "simd/simd.h"

typedef enum {
    TS_UNIFORM, // `base` in every lane; `data` points to it, so it reads as a strided tile too
    TS_STRIDED, // lanes in memory: at `data`, by `strides`, which count bytes
    TS_SUM,     // integers: `base`, plus for each axis its vector's item or its stride times index
    TS_BOX,     // truth values: true within `intervals`, of which none is empty
} TsTileForm;

typedef struct {
    int32_t start, end;
} TsInterval;

typedef struct {
    int64_t lowest, highest;
} TsRange;

typedef struct TsBlock TsBlock;

// In every form, the stride of an axis of size 1 is 0.
typedef struct TsTile {
    uint32_t references;
    TsTileForm form;
    int rank;
    bool has_range; // a uniform tile and a sum always do
    TsRange range;
    const TsType *type;
    int64_t base;
    char *data;
    TsBlock *block; // holds `data`, unless that is in a buffer which the launch never writes
    int64_t *strides;
    struct TsTile **vectors; // each is NULL, or holds i64 items that start from 0
    TsInterval *intervals;
    struct TsTile *strided; // a sum or a box once it is written out, or lanes without their gaps

    // How far each lane is from what 64-bit arithmetic would have made it; NULL if none is.
    struct TsTile *excess;
    const TsInstruction *wrapped_at;

    // NULL if every lane is defined. Else it has a taint for each lane (vm/taints.h), unless
    // `taint` is set: then it is a mask of the defined lanes, and that is the taint of the others.
    struct TsTile *shadow;
    uint32_t taint;
    struct TsTile *nans; // where each NaN was made (vm/nans.c); NULL if that is not known

    struct TsTile *next; // among the pool's free or temporary tiles
} TsTile;

enum { TS_BLOCK_CLASSES = 48 };

// Serves one thread. What was freed last is used first, so a program's tiles stay in the cache.
typedef struct {
    TsArena arena;
    const TsSimd *simd;
    bool is_dense;             // make no sums or boxes
    struct TsPartner *partner; // may be NULL
    const TsTile *spent;       // an operand of this step that nothing will read again; may be NULL
    TsTile *temporaries;
    TsTile *free_tiles[TS_MAX_RANK + 1];
    TsBlock *free_blocks[TS_BLOCK_CLASSES];
} TsPool;

// Every new tile is a temporary: unless it is retained, it lasts until ts_drop_temporaries().
TsTile *ts_new_tile(TsPool *pool, TsTileForm form, const TsType *type);
TsTile *ts_uniform(TsPool *pool, const TsType *type, int64_t value);
// With room for packed lanes of `dims`. Where that is 1 and the type's is not, the lanes repeat.
TsTile *ts_new_lanes(TsPool *pool, const TsType *type, const int32_t *dims);
// The same, but in the memory of `spent`, which may be NULL, if that is laid out alike and private.
TsTile *ts_lanes_over(TsPool *pool, const TsTile *spent, const TsType *type, const int32_t *dims);
// Has no type; only its data, which is aligned to 64, and its range are of use.
TsTile *ts_scratch(TsPool *pool, size_t bytes);

// The same lanes under another type. Its axis i is the tile's axis `axes[i]`, or repeats if that is
// -1; NULL keeps the axes. The excess and the marks stay behind.
TsTile *ts_rearranged(TsPool *pool, const TsTile *tile, const TsType *type, const int *axes);

// Whether its lanes may be changed in place by the holder of its one reference.
bool ts_is_private(const TsTile *tile);

void ts_free_tile(TsPool *pool, TsTile *tile);
void ts_drop_temporaries(TsPool *pool);

static inline TsTile *ts_retain(TsTile *tile) {
    if (tile)
        tile->references++;
    return tile;
}

// The same, but the newest temporary hands over the reference that it has.
static inline TsTile *ts_keep(TsPool *pool, TsTile *tile) {
    if (tile != pool->temporaries)
        return ts_retain(tile);
    pool->temporaries = tile->next;
    return tile;
}

static inline void ts_release(TsPool *pool, TsTile *tile) {
    if (tile && --tile->references == 0)
        ts_free_tile(pool, tile);
}

// Whether lanes may differ along that axis.
static inline bool ts_varies(const TsTile *tile, int axis) {
    if (tile->form == TS_BOX)
        return tile->intervals[axis].end - tile->intervals[axis].start < tile->type->dims[axis];
    return tile->strides[axis] || (tile->form == TS_SUM && tile->vectors[axis]);
}

// A bit for each axis along which it varies.
static inline uint32_t ts_varying_axes(const TsTile *tile) {
    uint32_t axes = 0;
    for (int axis = 0; axis < tile->rank; axis++)
        axes |= (uint32_t)ts_varies(tile, axis) << axis;
    return axes;
}

// How many lanes are left once the axes along which it repeats are left out.
static inline size_t ts_distinct_lanes(const TsTile *tile) {
    size_t lanes = 1;
    for (int axis = 0; axis < tile->rank; axis++)
        lanes *= ts_varies(tile, axis) ? (size_t)tile->type->dims[axis] : 1;
    return lanes;
}

static inline const int64_t *ts_items(const TsTile *vector) {
    return (const int64_t *)vector->data;
}

#endif
