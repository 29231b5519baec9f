#include "memory/pages.h"

#include <signal.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 // since Linux 5.14; an older one refuses it
#endif

enum { HUGE_PAGE = 2 << 20 };

void ts_note_fresh(TsArena *arena, TsPages *pages, char *memory, int64_t bytes) {
    int64_t skipped = (int64_t)(-(uintptr_t)memory % HUGE_PAGE);
    if (bytes - skipped < HUGE_PAGE)
        return;
    char *start = memory + skipped;
    TsPageRun run = {start, (size_t)((bytes - skipped) / HUGE_PAGE * HUGE_PAGE)};
    madvise(run.start, run.bytes, MADV_HUGEPAGE);
    TS_PUSH(arena, pages->runs, run);
}

// A kernel writes its results side by side, and most often from the front.
static void *fault_in(void *state) {
    TsPages *pages = state;
    bool has_more = true;
    for (size_t at = 0; has_more && !pages->must_stop; at += HUGE_PAGE) {
        has_more = false;
        for (size_t i = 0; i < pages->runs.count; i++)
            if (at < pages->runs.items[i].bytes)
                has_more |=
                    madvise(pages->runs.items[i].start + at, HUGE_PAGE, MADV_POPULATE_WRITE) == 0;
    }
    return NULL;
}

void ts_start_paging(TsPages *pages) {
    if (!pages->runs.count)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pages->has_thread = pthread_create(&pages->thread, NULL, fault_in, pages) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void ts_stop_paging(TsPages *pages) {
    pages->must_stop = true;
    if (pages->has_thread)
        pthread_join(pages->thread, NULL);
    pages->has_thread = false;
}
