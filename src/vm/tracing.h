// Tells the recorder what a task does. Nothing here is called unless the job has a tracer.
#ifndef TILESAN_VM_TRACING_H
#define TILESAN_VM_TRACING_H

#include "vm/reach.h"

// When a program begins: decides whether it is traced.
void ts_begin_trace(TsTask *task);

// Gives the event its task and its time, and records it if the task is traced. Returns its index,
// or TS_NO_EVENT. Its moment passes either way, so that a later pass which traces more agrees.
int64_t ts_trace(TsTask *task, TsEvent *event);

// `step` has the operands that the kernel gave, and `reach` what the checks made of them.
void ts_trace_access(TsReach *reach, TsStep step);
// Before it runs. Only dots, barriers and fences are events.
void ts_trace_step(TsTask *task, TsStep step);
// Of an assertion or a promise that is false. `holds` is a mask; if it is NULL, only that lane is
// known to be false.
void ts_trace_check(TsTask *task, const TsInstruction *check, const TsType *type, TsTile *holds,
                    size_t lane);

// A gang keeps the events of each sampled member apart, until it is known to have finished.
enum { TS_MOST_TRACED_MEMBERS = 16 };

typedef struct {
    int count;
    int32_t members[TS_MOST_TRACED_MEMBERS];
    TsEvents events[TS_MOST_TRACED_MEMBERS];
} TsGangTrace;

// False if too many of the programs from `first` on are sampled, or a finding names one.
bool ts_begin_gang_trace(TsGangTrace **kept, const TsJob *job, int64_t first);
void ts_end_gang_trace(TsGangTrace *trace, const TsJob *job, TsLog *log);
// It may be NULL.
void ts_free_gang_trace(TsGangTrace *trace);

#endif
