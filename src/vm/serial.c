// Programs start in order, and each runs until it finishes or seems to wait for another. A round
// gives every waiting program a turn, then starts as many new ones, so that a barrier across the
// whole grid is passed in a few rounds.
//
// A program that is stuck sleeps until the cell that it polls changes. As it may depend on more
// than that, some rounds are sweeps, which wake it if any memory has. A sweep that wakes nobody,
// and starts nobody, has found a deadlock.
#include "vm/schedule.h"
#include "vm/spins.h"

#include <stdlib.h>

enum {
    ROUNDS_A_SWEEP = 64,
};

typedef struct Member {
    TsTask task;
    struct Member *next;
    uint64_t memory_state; // when it last stopped
    bool is_asleep;
    const char *cell; // may be NULL
    int cell_bytes;
    int64_t cell_value;
} Member;

typedef struct {
    TsEngine engine;
    Member *live, *spare;
    Member **turn; // the link to the one that runs next; at the list's end, a new one does
    int64_t started, live_count, rounds;
    // Of this round.
    int64_t starts_left;
    bool is_sweep, has_moved;
} Serial;

static void *create(const TsJob *job, TsLog *log) {
    Serial *serial = calloc(1, sizeof *serial);
    if (serial) {
        ts_engine_start(&serial->engine, job);
        serial->engine.log = log;
        serial->turn = &serial->live;
        serial->starts_left = 1;
    }
    return serial;
}

static void free_members(Member *member) {
    while (member) {
        Member *next = member->next;
        free(member);
        member = next;
    }
}

static void destroy(void *state) {
    Serial *serial = state;
    free_members(serial->live);
    free_members(serial->spare);
    ts_engine_free(&serial->engine);
    free(serial);
}

static void start_program(Serial *serial) {
    Member *member = serial->spare ? serial->spare : calloc(1, sizeof *member);
    if (!member) {
        ts_log_failure(serial->engine.log, NULL, "out of memory");
        return;
    }
    serial->spare = member->next;
    member->next = NULL;
    member->is_asleep = false;
    member->task.engine = &serial->engine;
    ts_task_begin(&member->task, serial->started++);
    member->task.patience = TS_FULL_PATIENCE + TS_SPARE_PATIENCE;
    *serial->turn = member;
    serial->live_count++;
    serial->starts_left--;
}

// Runs what allocates outside any task.
static void guarded(Serial *serial, void (*action)(Serial *)) {
    if (setjmp(serial->engine.trap.jump) == 0)
        action(serial);
    else
        ts_log_failure(serial->engine.log, NULL, serial->engine.trap.message);
}

static void fall_asleep(Serial *serial) {
    Member *member = *serial->turn;
    TsWait wait = ts_wait_of(&member->task, &member->cell);
    member->is_asleep = true;
    member->cell_bytes = member->cell ? wait.tile->bytes : 0;
    member->cell_value = wait.value;
}

static bool sleeps_on(const Serial *serial, const Member *member) {
    if (!member->is_asleep || member->task.stop != TS_TASK_RUNS)
        return false;
    if (member->memory_state == serial->engine.memory_state)
        return true;
    return !serial->is_sweep &&
           (!member->cell || ts_lane_read(member->cell, member->cell_bytes) == member->cell_value);
}

static void take_turn(Serial *serial) {
    Member *member = *serial->turn;
    if (sleeps_on(serial, member)) {
        serial->engine.fuel--;
        serial->turn = &member->next;
        return;
    }
    serial->has_moved = true;
    member->is_asleep = false;
    member->task.spins.disturbances += member->memory_state != serial->engine.memory_state;
    TsTaskState state = ts_task_run(&member->task);
    member->memory_state = serial->engine.memory_state;
    if (state == TS_TASK_STUCK)
        guarded(serial, fall_asleep);
    if (state == TS_TASK_WAITING || state == TS_TASK_STUCK) {
        member->task.patience = TS_LATER_PATIENCE + TS_SPARE_PATIENCE;
        serial->turn = &member->next;
    } else if (state == TS_TASK_FINISHED) {
        *serial->turn = member->next;
        member->next = serial->spare;
        serial->spare = member;
        serial->live_count--;
    }
}

static void give_up(Serial *serial) {
    TsEngine *engine = &serial->engine;
    TsTask **tasks = TS_NEW(&engine->pool.arena, TsTask *, (size_t)serial->live_count);
    size_t count = 0;
    for (Member *member = serial->live; member; member = member->next)
        tasks[count++] = &member->task;
    ts_report_deadlock(tasks, count,
                       (TsDeadlock){.is_certain = !serial->has_moved,
                                    .finished = engine->log->finished,
                                    .unstarted = engine->job->programs - serial->started,
                                    .resident = engine->job->resident});
}

static void end_round(Serial *serial) {
    if (serial->live && ((serial->is_sweep && !serial->has_moved) ||
                         (serial->has_moved && serial->engine.idle_polls >= TS_MOST_IDLE_POLLS)))
        guarded(serial, give_up);
    serial->is_sweep = !serial->has_moved || ++serial->rounds % ROUNDS_A_SWEEP == 0;
    serial->has_moved = false;
    serial->turn = &serial->live;
    serial->starts_left = serial->live_count ? serial->live_count : 1;
}

static void advance(Serial *serial) {
    const TsJob *job = serial->engine.job;
    if (*serial->turn)
        take_turn(serial);
    else if (serial->starts_left && serial->started < job->programs &&
             serial->live_count < job->resident)
        start_program(serial);
    else
        end_round(serial);
}

static void run(void *state, int64_t deadline) {
    Serial *serial = state;
    TsEngine *engine = &serial->engine;
    ts_refuel(engine);
    while (engine->log->ending == TS_GOES_ON && engine->log->finished < engine->job->programs) {
        if (engine->fuel <= 0) {
            if (ts_nanoseconds() >= deadline || engine->log->output.length > TS_MOST_OUTPUT_BYTES)
                return;
            ts_refuel(engine);
        }
        advance(serial);
    }
}

const TsScheduler ts_serial = {create, run, destroy};
