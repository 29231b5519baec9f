// Programs start in order, and each runs until it finishes or seems to wait for another. A round
// gives every waiting program a turn, then starts as many new ones, so that a barrier across the
// whole grid is passed in a few rounds.
#include "vm/schedule.h"

#include <stdlib.h>

enum {
    LATER_PATIENCE = TS_FULL_PATIENCE / 64,
    MOST_WAITING = 1 << 14, // about four times what a GPU holds at once
    MOST_IDLE_POLLS = 1 << 23,
};

typedef struct Member {
    TsTask task;
    struct Member *next;
} Member;

typedef struct {
    TsEngine engine;
    Member *live, *spare;
    Member **turn; // the link to the one that runs next; at the list's end, a new one does
    int64_t started, live_count;
    int64_t starts_left; // in this round
} Serial;

static void *create(const TsJob *job, TsLog *log) {
    Serial *serial = calloc(1, sizeof *serial);
    if (serial) {
        ts_engine_start(&serial->engine, job);
        serial->engine.log = log;
        serial->turn = &serial->live;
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
    member->task.engine = &serial->engine;
    ts_task_begin(&member->task, serial->started++);
    member->task.patience = TS_FULL_PATIENCE;
    *serial->turn = member;
    serial->live_count++;
    serial->starts_left--;
}

static void give_up_if_stuck(Serial *serial) {
    if (serial->engine.idle_polls < MOST_IDLE_POLLS || !serial->live)
        return;
    const TsKernel *kernel = serial->engine.job->kernel;
    ts_log_failure(serial->engine.log, kernel->code.items[serial->live->task.at - 1].location,
                   "every running program waits, and nothing that they wait for changes");
}

static void take_turn(Serial *serial) {
    Member *member = *serial->turn;
    TsTaskState state = ts_task_run(&member->task);
    if (state == TS_TASK_WAITING) {
        member->task.patience = LATER_PATIENCE;
        serial->turn = &member->next;
    } else if (state == TS_TASK_FINISHED) {
        *serial->turn = member->next;
        member->next = serial->spare;
        serial->spare = member;
        serial->live_count--;
    }
}

static void advance(Serial *serial) {
    if (*serial->turn) {
        take_turn(serial);
    } else if (serial->starts_left && serial->started < serial->engine.job->programs &&
               serial->live_count < MOST_WAITING) {
        start_program(serial);
    } else {
        give_up_if_stuck(serial);
        serial->turn = &serial->live;
        serial->starts_left = serial->live_count ? serial->live_count : 1;
    }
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
