// Vector clocks, with a time for each program. They are trees that share what they have in common,
// so a chain of a million programs through one counter costs a few nodes for each.
#ifndef TILESAN_CHECK_CLOCKS_H
#define TILESAN_CHECK_CLOCKS_H

#include "base/arena.h"

#include <stdint.h>

// Counted by reference, and never changed. NULL is the clock whose times are all 0.
typedef struct TsClock TsClock;

typedef struct {
    TsArena *arena;
    int height;
    TsClock *spare;
    uint64_t names;
} TsClocks;

TsClocks ts_clocks_for(TsArena *arena, int64_t programs);

uint64_t ts_clock_time(const TsClocks *clocks, const TsClock *clock, int64_t program);

// Each of these replaces `*clock`. The first raises its times to those of `other`.
void ts_clock_join(TsClocks *clocks, TsClock **clock, TsClock *other);
void ts_clock_set(TsClocks *clocks, TsClock **clock, int64_t program, uint64_t time);
void ts_clock_clear(TsClocks *clocks, TsClock **clock);

#endif
