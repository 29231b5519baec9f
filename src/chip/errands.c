#include "chip/errands.h"

enum { LEAST_BYTES = 4 << 10, BATCH_BYTES = 256 << 10, MOST_ERRANDS = BATCH_BYTES / LEAST_BYTES };

typedef struct {
    struct {
        char *to;
        const char *from;
        size_t bytes;
    } items[MOST_ERRANDS];
    size_t count, bytes;
} Batch;

// One batch is being filled while the partner may have the other.
struct TsErrands {
    Batch batches[2];
    int filled;
    bool is_out;
};

static void run_batch(const void *work) {
    const Batch *batch = work;
    for (size_t i = 0; i < batch->count; i++)
        memmove(batch->items[i].to, batch->items[i].from, batch->items[i].bytes);
}

// 0 unless the window is one run of an array.
static size_t bytes_in_one_run(const TsWindow *window) {
    TsRunWalk walk = {.window = window};
    if (window->area->plan->role != TS_ARRAY || window->places || !ts_next_run(&walk))
        return 0;
    return walk.outer_rank ? 0 : (size_t)walk.run.bytes;
}

bool ts_copy_later(const TsCore *core, const TsWindow *to, const TsWindow *from) {
    TsChips *chips = core->chips;
    TsPartner *partner = ts_is_on_gpu(core) ? NULL : ts_pool_of(core)->partner;
    size_t bytes = partner ? bytes_in_one_run(to) : 0;
    if (bytes < LEAST_BYTES || bytes != bytes_in_one_run(from))
        return false;
    if (!chips->errands)
        chips->errands = TS_NEW(&ts_pool_of(core)->arena, TsErrands, 1);
    TsErrands *errands = chips->errands;
    Batch *batch = &errands->batches[errands->filled];
    batch->items[batch->count].to = to->area->memory + to->first;
    batch->items[batch->count].from = from->area->memory + from->first;
    batch->items[batch->count++].bytes = bytes;
    batch->bytes += bytes;
    if (batch->bytes >= BATCH_BYTES) {
        ts_offer(partner, run_batch, batch);
        errands->is_out = true;
        batch = &errands->batches[errands->filled ^= 1];
        batch->count = batch->bytes = 0;
    }
    return true;
}

void ts_finish_errands(TsChips *chips) {
    TsErrands *errands = chips->errands;
    if (!errands)
        return;
    if (errands->is_out)
        ts_collect(&chips->partner);
    errands->is_out = false;
    Batch *batch = &errands->batches[errands->filled];
    run_batch(batch);
    batch->count = batch->bytes = 0;
}
