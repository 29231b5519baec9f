#include "vm/tile.h"

#include "base/redzone.h"

enum { ALIGNMENT = 64 };

// Its bytes start ALIGNMENT further on.
struct TsBlock {
    uint32_t references;
    int size_class;
    TsBlock *next;
};

static TsBlock *take_block(TsPool *pool, size_t bytes) {
    int size_class = 64 - __builtin_clzll((bytes > ALIGNMENT ? bytes : ALIGNMENT) - 1);
    if (size_class >= TS_BLOCK_CLASSES)
        ts_raise(pool->arena.trap, "out of memory");
    TsBlock *block = pool->free_blocks[size_class];
    if (block) {
        pool->free_blocks[size_class] = block->next;
    } else {
        char *room = TS_NEW(&pool->arena, char, ((size_t)1 << size_class) + 2 * (size_t)ALIGNMENT);
        block = (TsBlock *)(room + -(uintptr_t)room % ALIGNMENT);
        block->size_class = size_class;
    }
    block->references = 1;
    TS_FORBID((char *)block + ALIGNMENT, (size_t)1 << size_class);
    TS_ALLOW((char *)block + ALIGNMENT, bytes);
    return block;
}

__attribute__((noinline)) static TsTile *allocate_tile(TsArena *arena, int rank) {
    TsTile *tile = TS_NEW(arena, TsTile, 1);
    tile->rank = rank;
    tile->strides = TS_NEW(arena, int64_t, (size_t)rank);
    tile->vectors = TS_NEW(arena, TsTile *, (size_t)rank);
    tile->intervals = TS_NEW(arena, TsInterval, (size_t)rank);
    return tile;
}

// A free tile holds no references, and has no strides.
static inline TsTile *take_tile(TsPool *pool, TsTileForm form, const TsType *type, int rank) {
    TsTile *tile = pool->free_tiles[rank];
    if (tile)
        pool->free_tiles[rank] = tile->next;
    else
        tile = allocate_tile(&pool->arena, rank);
    tile->references = 1;
    tile->form = form;
    tile->type = type;
    tile->has_range = false;
    tile->next = pool->temporaries;
    pool->temporaries = tile;
    return tile;
}

TsTile *ts_new_tile(TsPool *pool, TsTileForm form, const TsType *type) {
    return take_tile(pool, form, type, type->rank);
}

TsTile *ts_uniform(TsPool *pool, const TsType *type, int64_t value) {
    TsTile *tile = take_tile(pool, TS_UNIFORM, type, type->rank);
    tile->base = value;
    tile->data = (char *)&tile->base;
    tile->has_range = true;
    tile->range = (TsRange){value, value};
    return tile;
}

static TsTile *with_block(TsPool *pool, TsTile *tile, size_t bytes) {
    tile->block = take_block(pool, bytes);
    tile->data = (char *)tile->block + ALIGNMENT;
    return tile;
}

TsTile *ts_lanes_over(TsPool *pool, const TsTile *spent, const TsType *type, const int32_t *dims) {
    TsTile *tile = ts_new_tile(pool, TS_STRIDED, type);
    bool is_alike = spent && spent->type == type && ts_is_private(spent);
    int64_t bytes = type->bytes;
    for (int axis = type->rank; axis--; bytes *= dims[axis]) {
        tile->strides[axis] = dims[axis] == 1 ? 0 : bytes;
        is_alike = is_alike && spent->strides[axis] == tile->strides[axis];
    }
    if (!is_alike)
        return with_block(pool, tile, (size_t)bytes);
    tile->block = spent->block;
    tile->block->references++;
    tile->data = spent->data;
    return tile;
}

TsTile *ts_new_lanes(TsPool *pool, const TsType *type, const int32_t *dims) {
    return ts_lanes_over(pool, NULL, type, dims);
}

TsTile *ts_scratch(TsPool *pool, size_t bytes) {
    return with_block(pool, take_tile(pool, TS_STRIDED, NULL, 0), bytes);
}

TsTile *ts_rearranged(TsPool *pool, const TsTile *tile, const TsType *type, const int *axes) {
    if (tile->form == TS_UNIFORM)
        return ts_uniform(pool, type, tile->base);
    TsTile *result = ts_new_tile(pool, tile->form, type);
    result->has_range = tile->has_range;
    result->range = tile->range;
    result->base = tile->base;
    result->data = tile->data;
    result->block = tile->block;
    if (tile->block)
        tile->block->references++;
    for (int axis = 0; axis < type->rank; axis++) {
        int from = axes ? axes[axis] : axis;
        if (from < 0) {
            result->intervals[axis] = (TsInterval){0, type->dims[axis]};
            continue;
        }
        result->strides[axis] = tile->strides[from];
        result->vectors[axis] = ts_retain(tile->vectors[from]);
        result->intervals[axis] = tile->intervals[from];
    }
    return result;
}

bool ts_is_private(const TsTile *tile) {
    return tile->references == 1 && tile->block && tile->block->references == 1;
}

static void let_go(TsPool *pool, TsTile **held) {
    ts_release(pool, *held);
    *held = NULL;
}

__attribute__((noinline)) static void let_all_go(TsPool *pool, TsTile *tile) {
    for (int axis = 0; axis < tile->rank; axis++)
        let_go(pool, &tile->vectors[axis]);
    let_go(pool, &tile->strided);
    let_go(pool, &tile->excess);
    let_go(pool, &tile->shadow);
    let_go(pool, &tile->nans);
}

void ts_free_tile(TsPool *pool, TsTile *tile) {
    TsBlock *block = tile->block;
    if (block && --block->references == 0) {
        TS_FORBID((char *)block + ALIGNMENT, (size_t)1 << block->size_class);
        block->next = pool->free_blocks[block->size_class];
        pool->free_blocks[block->size_class] = block;
    }
    tile->block = NULL;
    uintptr_t held = (uintptr_t)tile->strided | (uintptr_t)tile->excess | (uintptr_t)tile->shadow |
                     (uintptr_t)tile->nans;
    for (int axis = 0; tile->form != TS_UNIFORM && axis < tile->rank; axis++) {
        tile->strides[axis] = 0;
        held |= (uintptr_t)tile->vectors[axis];
    }
    tile->next = pool->free_tiles[tile->rank];
    pool->free_tiles[tile->rank] = tile;
    if (held)
        let_all_go(pool, tile);
}

void ts_drop_temporaries(TsPool *pool) {
    while (pool->temporaries) {
        TsTile *tile = pool->temporaries;
        pool->temporaries = tile->next;
        ts_release(pool, tile);
    }
}
