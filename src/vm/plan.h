// Decides how a pass is run: the cheapest way that still finds what the job asks for.
#ifndef TILESAN_VM_PLAN_H
#define TILESAN_VM_PLAN_H

#include "vm/job.h"

// These return false if memory ran out.
bool ts_plan_first_pass(TsJob *job);
// Undoes the last pass. The next is serial, and exact wherever programs were seen to meet, or
// could.
bool ts_plan_next_pass(TsJob *job, bool traces_nans);
// Undoes the last pass. The next is like it.
bool ts_plan_same_pass(TsJob *job);
// Likewise, but the next has no gangs.
bool ts_plan_without_gangs(TsJob *job);

void ts_free_plan(TsPlan *plan);

#endif
