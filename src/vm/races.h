// Shows each access to the checks for races that its spaces call for, and to the snapshot.
#ifndef TILESAN_VM_RACES_H
#define TILESAN_VM_RACES_H

#include "vm/reach.h"

// Comes before the access touches memory. False if it ends the program.
bool ts_check_for_races(TsReach *reach, unsigned duties);
void ts_pass_barrier(TsTask *task);
void ts_pass_fence(TsTask *task, TsAccess how);
// When a program finishes.
void ts_leave_races(TsTask *task);

// Between the lanes of one program, in recent.c.

void ts_compare_with_recent(TsReach *reach, TsOutline outline);
void ts_forget_recent(TsTask *task, TsRecentList *list);

// What lanes have pooled, they have finished loading.
static inline void ts_forget_reads(TsTask *task) {
    if (task->recent.reads.added)
        ts_forget_recent(task, &task->recent.reads);
}

// A race in those lanes of the access, which cover the bytes from `lowest` to `highest`.
TsFinding ts_race_at(const TsReach *reach, size_t lane, size_t lanes, const char *lowest,
                     const char *highest);

// Whether it is a store of just what is there already.
bool ts_stores_the_same(TsReach *reach);

#endif
