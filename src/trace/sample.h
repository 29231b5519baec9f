// Which programs of a launch are traced, and how much room their events may take.
#ifndef TILESAN_TRACE_SAMPLE_H
#define TILESAN_TRACE_SAMPLE_H

#include "ir/refs.h"

// Programs from `first` to `last` on each axis. With a `rank` of 0, the first of each is a number
// in the grid's own order. A negative one counts from the end.
typedef struct {
    int64_t rank;
    int64_t first[TS_MAX_GRID_RANK], last[TS_MAX_GRID_RANK];
} TsChoice;

// python/tilesan/_trace/core.py mirrors these two.
typedef struct {
    int64_t room;   // in bytes
    int64_t spread; // so many programs, evenly spaced from the first to the last
    const TsChoice *choices;
    int64_t choice_count;
} TsSample;

// A program, or a step, in its grid.
typedef struct {
    int rank;
    const int32_t *ids, *sizes;
    int64_t number, count;
} TsGridPoint;

bool ts_is_sampled(const TsSample *sample, TsGridPoint point);

#endif
