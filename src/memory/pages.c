#include "memory/pages.h"

#include "base/aside.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 // since Linux 5.14; an older one refuses it
#endif

enum { HUGE_PAGE = 2 << 20, LEAST_BYTES = 1 << 20, STEP = 512 << 10 };

// The whole pages of that size that lie inside.
static TsPageRun inside(TsPageRun run, size_t page) {
    size_t skipped = -(uintptr_t)run.start % page;
    return skipped < run.bytes
               ? (TsPageRun){run.start + skipped, (run.bytes - skipped) / page * page}
               : (TsPageRun){0};
}

void ts_note_fresh(TsArena *arena, TsPages *pages, TsPageRun run) {
    if (run.bytes < LEAST_BYTES)
        return;
    TsPageRun huge = inside(run, HUGE_PAGE);
    if (huge.bytes)
        madvise(huge.start, huge.bytes, MADV_HUGEPAGE);
    TS_PUSH(arena, pages->runs, inside(run, (size_t)sysconf(_SC_PAGESIZE)));
}

// A kernel writes its results side by side, and most often from the front, where it is already.
static void *fault_in(void *state) {
    TsPages *pages = state;
    bool has_more = true;
    for (size_t at = STEP; has_more && !pages->must_stop; at += STEP) {
        has_more = false;
        for (size_t i = 0; i < pages->runs.count; i++) {
            TsPageRun run = pages->runs.items[i];
            if (at < run.bytes)
                has_more |= madvise(run.start + at, run.bytes - at < STEP ? run.bytes - at : STEP,
                                    MADV_POPULATE_WRITE) == 0;
        }
    }
    return NULL;
}

void ts_start_paging(TsPages *pages) {
    if (!pages->has_started)
        pages->has_thread = pages->runs.count && ts_start_aside(&pages->thread, fault_in, pages);
    pages->has_started = true;
}

void ts_stop_paging(TsPages *pages) {
    pages->must_stop = true;
    if (pages->has_thread)
        pthread_join(pages->thread, NULL);
    pages->has_thread = false;
}
