// Runs one program at a time. All its state is here, so it can stop between any two instructions.
#ifndef TILESAN_VM_TASK_H
#define TILESAN_VM_TASK_H

#include "check/history.h"
#include "vm/alignment.h"
#include "vm/job.h"
#include "vm/log.h"
#include "vm/memories.h"

typedef struct TsTask TsTask;
struct TsReach;

// What the tasks of one thread share.
typedef struct {
    const TsJob *job;
    TsTile *(*run_on_refs)(TsTask *task, TsStep step); // the instructions of the form REF
    // NULL unless a program has several threads, or copies in flight. False ends the program.
    bool (*touch_runs)(struct TsReach *reach, const TsRuns *runs);
    TsTrap trap;
    TsPool pool;
    TsLog *log;
    TsHistory history;
    TsSearches *searches; // by origin; NULL until they are needed
    int64_t fuel;
    int64_t idle_polls;    // since one saw or made a change, or a program finished
    uint64_t memory_state; // equal at two times only if memory is the same
} TsEngine;

// A task runs out of this after 256 polls that see nothing new.
enum { TS_FULL_PATIENCE = 1 << 22 };

typedef enum {
    TS_TASK_RUNS,
    TS_TASK_FINISHED,
    TS_TASK_TIRED,     // the engine's fuel is spent
    TS_TASK_WAITING,   // its patience is
    TS_TASK_STUCK,     // it goes round and round until another changes memory
    TS_TASK_ENDED,     // and so has the pass: see the log
    TS_TASK_DISBANDED, // the members of its gang must run one by one
} TsTaskState;

struct TsTask {
    TsEngine *engine;
    struct TsGang *gang; // NULL if it runs a single program
    TsTile **registers;
    uint32_t at;
    bool has_run;     // so the code before the kernel's entry has too
    TsTaskState stop; // set by an instruction after which it must
    int64_t number;
    int32_t program[3];
    TsWhere where; // only if it works on refs
    uint64_t clock;
    int64_t patience; // spent by polls
    bool is_traced;   // these two are for vm/tracing.h
    int64_t time;

    TsFootprint *footprint; // these two are NULL until they are needed
    TsActor *actor;
    TsRecent recent;
    TsSpins spins;
    TsUndefinedReads undefined_reads;
    TS_LIST(TsNanSource) nan_sources;
    size_t lasting_nan_sources; // those before the kernel's entry
    TsBrokenPromises promises;
    struct TsKept *kept; // by slot; NULL until a probe has run
};

void ts_engine_start(TsEngine *engine, const TsJob *job);
void ts_engine_free(TsEngine *engine);

// Some tens of microseconds' worth: the time between looks at the clock.
static inline void ts_refuel(TsEngine *engine) {
    engine->fuel = 1 << 15;
}

// Of the program that starts after `earlier` others. Start from `(TsTask){.engine = engine}`.
void ts_task_begin(TsTask *task, int64_t earlier);
void ts_task_begin_at(TsTask *task, int64_t number);
TsTaskState ts_task_run(TsTask *task);

// Makes `copy` go on from where the task is, in the same program, but with `value` in that
// register.
void ts_task_copy(TsTask *copy, const TsTask *task, TsReg reg, int64_t value);
void ts_task_drop_copy(TsTask *copy);

// The instructions that meet the world outside the task: in access.c and effects.c.

// Returns NULL for a store.
TsTile *ts_access(TsTask *task, TsStep step);
TsTile *ts_convert_address(TsTask *task, TsStep step);
void ts_print(TsTask *task, TsStep step);
void ts_print_line(TsTask *task, TsStep step);
void ts_assert(TsTask *task, TsStep step);
// Logs it, unless its kind is not wanted. Returns false if it ends the program.
bool ts_found(TsTask *task, TsFinding *finding);
// Ends the pass.
void ts_end_pass(TsTask *task, TsEnding ending);

// In alignment.c, for a job that checks TS_MISALIGNED.

void ts_check_promise(TsTask *task, TsStep step);
// Of an access with an active lane, once its bounds are judged. False if it ends the launch.
bool ts_check_alignment(TsTask *task, TsStep step);
// When a program finishes.
void ts_settle_promises(TsTask *task);

#endif
