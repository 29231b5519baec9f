// Runs one program at a time. All its state is here, so it can stop between any two instructions.
#ifndef TILESAN_VM_TASK_H
#define TILESAN_VM_TASK_H

#include "vm/alignment.h"
#include "vm/evaluate.h"
#include "vm/log.h"

enum { TS_FORWARD = -1, TS_REVERSE = -2 };

// A launch, as all its tasks see it.
typedef struct {
    const TsKernel *kernel;
    TsBuffers buffers;
    int64_t *arguments; // a lane or an origin for each parameter
    int32_t grid[3];
    int64_t programs;
    int threads;
    bool keeps_going, is_dense;
    TsKinds checks;
    int64_t schedule; // TS_FORWARD, TS_REVERSE or a seed
    int resident, warps;
    bool fences_atomics;
} TsJob;

static inline bool ts_checks(const TsJob *job, TsKind kind) {
    return job->checks & ts_kind_bit(kind);
}

// What the tasks of one thread share.
typedef struct {
    const TsJob *job;
    TsTrap trap;
    TsPool pool;
    TsLog *log;
    int64_t fuel;
    int64_t idle_polls; // since memory was stored to, or a loop got anywhere
} TsEngine;

// Hashes of what a poll last met.
typedef struct {
    uint64_t sight;    // where it looked, and what it saw
    uint64_t steering; // the variables that had been assigned since the poll before
} TsPoll;

// A task runs out of this after 256 polls that see nothing new.
enum { TS_FULL_PATIENCE = 1 << 22 };

typedef struct {
    TsEngine *engine;
    TsTile **registers;
    TsPoll *polls; // by their registers; NULL until there has been one
    uint64_t steering;
    uint32_t at;
    bool has_run; // so the code before the kernel's entry has too
    int32_t program[3];
    uint64_t clock;
    int64_t patience; // spent by polls
    TsBrokenPromises promises;
} TsTask;

typedef enum {
    TS_TASK_FINISHED,
    TS_TASK_TIRED,   // the engine's fuel is spent
    TS_TASK_WAITING, // its patience is
    TS_TASK_ENDED,   // and so has the launch: see the log
} TsTaskState;

void ts_engine_start(TsEngine *engine, const TsJob *job);
void ts_engine_free(TsEngine *engine);

// Some tens of microseconds' worth: the time between looks at the clock.
static inline void ts_refuel(TsEngine *engine) {
    engine->fuel = 1 << 15;
}

// Programs are numbered with x fastest. Start from `(TsTask){.engine = engine}`.
void ts_task_begin(TsTask *task, int64_t number);
TsTaskState ts_task_run(TsTask *task);

// The instructions that meet the world outside the task: in access.c, effects.c and polls.c.

// Returns NULL for a store.
TsTile *ts_access(TsTask *task, TsStep step);
TsTile *ts_convert_address(TsTask *task, TsStep step);
void ts_print(TsTask *task, TsStep step);
void ts_assert(TsTask *task, TsStep step);
void ts_note_poll(TsTask *task, TsStep step, TsTile *seen);
void ts_note_steering(TsTask *task, TsTile *value);
// Logs it, unless its kind is not wanted. Returns false if it ends the launch.
bool ts_found(TsTask *task, TsFinding *finding);

// In alignment.c, for a job that checks TS_MISALIGNED.

void ts_check_promise(TsTask *task, TsStep step);
// Of an access with an active lane, once its bounds are judged. False if it ends the launch.
bool ts_check_alignment(TsTask *task, TsStep step);
// When a program finishes.
void ts_settle_promises(TsTask *task);

#endif
