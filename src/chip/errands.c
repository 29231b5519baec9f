#include "chip/errands.h"

enum { LEAST_BYTES = 4 << 10, BATCH_BYTES = 256 << 10, MOST_ERRANDS = BATCH_BYTES / LEAST_BYTES };

// Of packed rows. A single row may overlap its source.
typedef struct {
    TsMatrix to, from;
    size_t rows, row_bytes;
    TsTile *keeper;
} Errand;

typedef struct {
    Errand items[MOST_ERRANDS];
    size_t count, bytes;
} Batch;

// One batch is being filled while the partner may have the other.
struct TsErrands {
    Batch batches[2];
    int filled;
};

static void run_batch(const void *work) {
    const Batch *batch = work;
    for (const Errand *each = batch->items; each < batch->items + batch->count; each++)
        for (ptrdiff_t row = 0; row < (ptrdiff_t)each->rows; row++)
            memmove(each->to.data + row * each->to.row_stride,
                    each->from.data + row * each->from.row_stride, each->row_bytes);
}

static void empty(TsChips *chips, Batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        ts_release(&chips->engine.pool, batch->items[i].keeper);
    batch->count = batch->bytes = 0;
}

static void add(TsChips *chips, Errand errand) {
    TsPool *pool = &chips->engine.pool;
    if (!chips->errands)
        chips->errands = TS_NEW(&pool->arena, TsErrands, 1);
    TsErrands *errands = chips->errands;
    Batch *batch = &errands->batches[errands->filled], *out = &errands->batches[!errands->filled];
    ts_retain(errand.keeper);
    batch->items[batch->count++] = errand;
    batch->bytes += errand.rows * errand.row_bytes;
    if (batch->bytes < BATCH_BYTES)
        return;
    ts_offer(pool->partner, run_batch, batch);
    empty(chips, out);
    errands->filled ^= 1;
}

static bool may_wait(const TsCore *core, const TsWindow *to) {
    return !ts_is_on_gpu(core) && ts_pool_of(core)->partner && to->area->plan->role == TS_ARRAY &&
           !to->places && ts_lane_count(to) * (size_t)ts_lane_bytes(to) >= LEAST_BYTES;
}

// 0 unless the window is one run of an array.
static size_t bytes_in_one_run(const TsWindow *window) {
    TsRunWalk walk = {.window = window};
    if (window->area->plan->role != TS_ARRAY || window->places || !ts_next_run(&walk))
        return 0;
    return walk.outer_rank ? 0 : (size_t)walk.run.bytes;
}

bool ts_copy_later(const TsCore *core, const TsWindow *to, const TsWindow *from) {
    size_t bytes = may_wait(core, to) ? bytes_in_one_run(to) : 0;
    if (!bytes || bytes != bytes_in_one_run(from))
        return false;
    add(core->chips, (Errand){{to->area->memory + to->first, 0, 1},
                              {from->area->memory + from->first, 0, 1},
                              1,
                              bytes,
                              NULL});
    return true;
}

bool ts_copy_lanes_later(const TsCore *core, const TsWindow *to, TsStrided lanes, TsTile *keeper) {
    if (!may_wait(core, to))
        return false;
    TsWalk walk;
    TsStrided sides[] = {{to->area->memory + to->first, to->strides}, lanes};
    ts_walk_start(&walk, to->rank + 1, to->dims, sides, 2);
    if (walk.rank > 2 || walk.matrices[0].lane_stride != to->piece_bytes ||
        walk.matrices[1].lane_stride != to->piece_bytes)
        return false;
    add(core->chips, (Errand){walk.matrices[0], walk.matrices[1], walk.rows,
                              walk.columns * (size_t)to->piece_bytes, keeper});
    return true;
}

void ts_finish_errands(TsChips *chips) {
    TsErrands *errands = chips->errands;
    if (!errands)
        return;
    Batch *batch = &errands->batches[errands->filled], *out = &errands->batches[!errands->filled];
    if (out->count)
        ts_collect(&chips->partner);
    run_batch(batch);
    empty(chips, out);
    empty(chips, batch);
}
