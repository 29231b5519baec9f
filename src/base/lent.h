// Threads of the host's OpenMP runtime. They spin for milliseconds after each of its jobs, so any
// that we started would have to share processors with them.
#ifndef TILESAN_BASE_LENT_H
#define TILESAN_BASE_LENT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void (*parallel)(void (*run)(void *), void *state, unsigned threads, unsigned flags);
    int (*size)(void);
} TsLender;

// It holds for this process alone: a fork has none of the runtime's threads, and would wait for
// them.
void ts_lend_threads(TsLender lender);

typedef struct {
    void *(*run)(void *);
    void *states;
    size_t state_bytes, count; // at most `threads`
} TsShares;

// Runs every share, each on a thread of its own if the runtime keeps its word. Runs none and
// returns false unless it has exactly that many threads, as it would end or start the difference.
bool ts_run_on_lent_threads(TsShares shares, int threads);

#endif
