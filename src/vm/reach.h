// Where the lanes of an access go: a region, or else a place for each.
#ifndef TILESAN_VM_REACH_H
#define TILESAN_VM_REACH_H

#include "check/bounds.h"
#include "vm/bulk.h"
#include "vm/task.h"

typedef struct TsReach {
    TsTask *task;
    TsStep step; // its type is that of the lanes, even for a store
    TsRegion region;
    TsLanes lanes;
    char **places; // NULL while the region serves; then `lanes` is not set either
    // These two are for the tracer.
    bool has_bad_lanes;
    TsTile *undefined; // the taints of the lanes whose memory holds poison; may be NULL
} TsReach;

// The bytes that an access covers in the spaces.
typedef struct {
    TsRuns *runs;
    size_t count;
    bool has_overlap; // within one of the runs, or some lanes have the same place
} TsOutline;

// Judges the bounds. False if that ends the program.
bool ts_judge_reach(TsReach *reach, bool may_be_region);

// A lane that is masked off, or refused, has no place.
char *const *ts_places(TsReach *reach);
char *ts_place_of_lane(const TsReach *reach, size_t lane);
const TsBuffer *ts_buffer_of_lane(const TsReach *reach, size_t lane, int64_t *offset);

TsOutline ts_outline(const TsReach *reach);

void ts_keep_access(TsPool *pool, TsKeptAccess *kept, TsStep step);
void ts_drop_access(TsPool *pool, TsKeptAccess *kept);
// Gives its places.
void ts_reach_again(TsTask *task, const TsKeptAccess *kept, TsReach *reach);

#endif
