// Which programs of a launch are traced, and how much room their events may take.
#ifndef TILESAN_TRACE_SAMPLE_H
#define TILESAN_TRACE_SAMPLE_H

#include "ir/refs.h"

// The programs from `first` to `last` on each axis; past its `rank`, the ids are 0. With a rank of
// 0, the first of each is a number in the grid's own order. A negative one counts from the end.
typedef struct {
    int64_t rank;
    int64_t first[TS_MAX_GRID_RANK], last[TS_MAX_GRID_RANK];
} TsChoice;

// python/tilesan/_trace/core.py mirrors these two.
typedef struct {
    int64_t room, named_room; // in bytes, for the sampled programs and for those that findings name
    int64_t spread;           // so many programs, evenly spaced from the first to the last
    const TsChoice *choices;
    int64_t choice_count;
    const uint64_t *shown; // the keys of faults that earlier launches show (witnesses.h)
    int64_t shown_count;
} TsSample;

// A program, or a step, in its grid.
typedef struct {
    int rank;
    const int32_t *ids, *sizes;
    int64_t number, count;
} TsGridPoint;

bool ts_is_sampled(const TsSample *sample, TsGridPoint point);

// The least number from `from` on that is sampled, in a grid of three axes whose numbers count with
// x fastest; else the number of its programs.
int64_t ts_next_sampled(const TsSample *sample, const int32_t *sizes, int64_t from);

#endif
