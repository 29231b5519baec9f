#include "chip/originals.h"

enum { PAGE = 1 << 12 };

static int64_t bytes_in(const TsArea *area) {
    return area->elements * area->plan->lane_bytes;
}

static size_t length_of(const TsArea *area, size_t page) {
    size_t left = (size_t)bytes_in(area) - page * PAGE;
    return left < PAGE ? left : PAGE;
}

static bool has_witnesses(const TsChips *chips) {
    return chips->engine.job->tracer->witness_count > 0;
}

// The pass that has witnesses is the last.
void ts_watch_original(const TsCore *core, TsArea *array) {
    if (ts_job_of(core)->tracer && !has_witnesses(core->chips))
        array->original = (TsSparse){(size_t)(bytes_in(array) + PAGE - 1) / PAGE, PAGE, NULL};
}

void ts_keep_pages(const TsCore *core, const TsWindow *window) {
    TsArea *area = window->area;
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        size_t last = (size_t)(walk.run.offset + walk.run.bytes - 1) / PAGE;
        for (size_t page = (size_t)walk.run.offset / PAGE; page <= last; page++) {
            if (ts_sparse_page(&area->original, page))
                continue;
            void *kept = ts_sparse_make_page(&area->original, page);
            if (kept)
                memcpy(kept, area->memory + page * PAGE, length_of(area, page));
            else
                ts_job_of(core)->tracer->can_run_again = false;
        }
    }
}

void ts_drop_original(const TsChips *chips, TsArea *area) {
    for (size_t page = 0; page < area->original.page_count && has_witnesses(chips); page++) {
        const void *kept = ts_sparse_page(&area->original, page);
        if (kept)
            memcpy(area->memory + page * PAGE, kept, length_of(area, page));
    }
    ts_sparse_clear(&area->original);
}
