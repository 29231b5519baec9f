// Runs neighbouring programs in step (ir/gang.h). A gang can only accept: it disbands when its
// members part ways, meet in memory, or have anything to report. If it has written nothing by then,
// they run again one by one; else the pass is undone, and the next has no gangs.
#ifndef TILESAN_VM_GANG_H
#define TILESAN_VM_GANG_H

#include "vm/tracing.h"

// What the members have touched of one space.
typedef struct {
    TsHull *hulls; // by member; NULL until they are needed
    bool is_touched, is_stored, is_updated;
} TsTerritory;

typedef struct TsGang {
    TsEngine engine;
    TsTask task;
    TsTerritory *territories; // by space; NULL until they are needed
    bool has_written;
    int64_t rests_until, rest; // in programs: each gang that fails makes the next wait longer
    TsGangTrace *trace;        // NULL until it is needed
} TsGang;

// The job's kernel is the gang's.
void ts_gang_start(TsGang *gang, const TsJob *job);
// Also of one that is all zeros.
void ts_gang_free(TsGang *gang);

// False if the programs from `first` on are to run one by one. None is at `end` or past it.
bool ts_gang_begin(TsGang *gang, int64_t first, int64_t end);
TsTaskState ts_gang_run(TsGang *gang);

// Ends the gang's task. Returns false.
bool ts_disband(TsTask *task);

// Of an access whose bounds are judged, and which has not touched memory. False if it disbands.
bool ts_gang_may_access(TsReach *reach);

// When its task finishes.
bool ts_members_kept_apart(TsGang *gang);

#endif
