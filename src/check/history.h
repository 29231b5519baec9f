// The second stage of the search for races: for each cell, the accesses that a later one may have
// to be ordered after. Programs must run one at a time.
#ifndef TILESAN_CHECK_HISTORY_H
#define TILESAN_CHECK_HISTORY_H

#include "check/ordering.h"

typedef struct TsPast TsPast;
typedef struct TsVisit TsVisit;

typedef struct {
    TsOrdering ordering;
    const bool *watched; // by space
    TsSparse cells;      // a past for each
    TsPast *blank, *spare_pasts, *new_pasts;
    TsVisit *spare_visits;
    uint64_t touches;
} TsHistory;

// The lanes of an access that meet one earlier access of another program, in one space.
typedef struct {
    const TsInstruction *earlier;
    const TsActor *rival;
    TsRace race;
    const TsSpace *space;
    size_t lane, last_lane, lanes;
    const char *lowest, *highest; // bytes
} TsClash;

enum { TS_MOST_CLASHES = 4 };

typedef struct {
    size_t count;
    TsClash items[TS_MOST_CLASHES];
} TsClashes;

// It allocates from the arena, and raises its trap.
void ts_history_start(TsHistory *history, TsArena *arena, const TsBuffers *buffers,
                      const bool *watched, int64_t programs);
void ts_history_free(TsHistory *history);

// Judges an access that is about to happen, and remembers it.
void ts_history_add(TsHistory *history, TsActor *actor, const TsTouch *touch, TsClashes *clashes);

#endif
