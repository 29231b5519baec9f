// A result is often fresh memory, whose pages take longer to fault in than to fill. So they are
// asked to be huge, and a spare thread faults them in ahead of the kernel. Neither changes a byte.
#ifndef TILESAN_MEMORY_PAGES_H
#define TILESAN_MEMORY_PAGES_H

#include "base/arena.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *start;
    size_t bytes;
} TsPageRun;

// Start from all zeros.
typedef struct {
    TS_LIST(TsPageRun) runs;
    pthread_t thread;
    bool has_started, has_thread;
    atomic_bool must_stop;
} TsPages;

// Only before the start.
void ts_note_fresh(TsArena *arena, TsPages *pages, TsPageRun run);
void ts_start_paging(TsPages *pages);
// Before the memory, or the arena, is given up.
void ts_stop_paging(TsPages *pages);

#endif
