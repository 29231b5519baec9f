#include "vm/gang.h"
#include "vm/spins.h"

// The turn of the innermost open loop that the task is in, or has just gone round.
static const TsInstruction *turn_of(const TsTask *task) {
    const TsKernel *kernel = task->engine->job->kernel;
    const TsInstruction *last = &kernel->code.items[task->at - 1];
    if (last->op == TS_OP_LOOP_STEP)
        return last;
    for (const TsInstruction *turn = last; turn < kernel->code.items + kernel->code.count; turn++)
        if (turn->op == TS_OP_TURN && turn[1].target <= task->at)
            return turn;
    return last;
}

static bool is_in_loop(const TsKernel *kernel, const TsInstruction *poll,
                       const TsInstruction *turn) {
    return poll && turn->op == TS_OP_TURN && poll <= turn &&
           poll >= &kernel->code.items[turn[1].target];
}

TsWait ts_wait_of(TsTask *task, const char **place) {
    const TsKernel *kernel = task->engine->job->kernel;
    const TsInstruction *turn = turn_of(task), *poll = task->spins.last_poll.instruction;
    TsWait wait = task->spins.last_acquire;
    if (!is_in_loop(kernel, wait.instruction, turn))
        wait = (TsWait){.instruction = turn};
    wait.count = 1;
    bool has_steps = kernel->chip && kernel->chip->gpu.dialect;
    memcpy(wait.program, has_steps ? task->where.step : task->program, sizeof wait.program);
    memcpy(wait.last_program, wait.program, sizeof wait.program);
    *place = NULL;
    if (!is_in_loop(kernel, poll, turn))
        return wait;
    TsReach reach;
    ts_reach_again(task, &task->spins.last_poll, &reach);
    for (size_t lane = 0; lane < reach.lanes.count; lane++) {
        if (!reach.places[lane] || wait.lanes++)
            continue;
        *place = reach.places[lane];
        wait.instruction = poll;
        wait.tile = reach.step.type;
        wait.buffer = ts_buffer_of_lane(&reach, lane, &wait.offset);
        wait.value = ts_lane_read(*place, wait.tile->bytes);
    }
    ts_drop_temporaries(&task->engine->pool);
    return wait;
}

static TsWait *find_like(TsDeadlock *deadlock, const TsWait *wait, bool minds_cell) {
    for (TsWait *each = deadlock->waits; each < deadlock->waits + deadlock->wait_count; each++)
        if (each->instruction == wait->instruction &&
            (!minds_cell || (each->buffer == wait->buffer && each->offset == wait->offset)))
            return each;
    return NULL;
}

// Every line is shown before a second cell of any is.
static void group_waits(TsDeadlock *deadlock, TsTask *const *tasks, size_t count) {
    for (int minds_cell = 0; minds_cell < 2; minds_cell++) {
        for (size_t i = 0; i < count; i++) {
            const char *place;
            TsWait wait = ts_wait_of(tasks[i], &place),
                   *like = find_like(deadlock, &wait, minds_cell);
            wait.count = minds_cell;
            if (like)
                like->count += minds_cell;
            else if (deadlock->wait_count < TS_MOST_SHOWN_WAITS)
                *(like = &deadlock->waits[deadlock->wait_count++]) = wait;
            if (like && minds_cell)
                memcpy(like->last_program, wait.program, sizeof wait.program);
        }
    }
}

void ts_report_deadlock(TsTask *const *tasks, size_t count, TsDeadlock facts) {
    TsTask *first = tasks[0];
    TsEngine *engine = first->engine;
    facts.waiting = (int64_t)count;
    group_waits(&facts, tasks, count);
    const TsWait *wait = &facts.waits[0];
    TsFinding finding = {.kind = TS_DEADLOCK,
                         .is_error = facts.is_certain,
                         .instruction = wait->instruction,
                         .tile = wait->tile,
                         .lanes = wait->lanes,
                         .buffer = wait->buffer,
                         .lowest = wait->offset,
                         .highest = wait->offset,
                         .deadlock = facts};
    ts_found(first, &finding);
    if (finding.is_silenced || !facts.is_certain) {
        ts_log_failure(engine->log, finding.instruction->location,
                       facts.is_certain ? "every running program waits for ever"
                                        : "a loop has reached the limit on steps");
        first->stop = TS_TASK_ENDED;
    }
    for (size_t i = 0; engine->log->ending == TS_GOES_ON && i < count; i++)
        tasks[i]->stop = TS_TASK_FINISHED;
}

void ts_check_step(TsTask *task, TsStep check) {
    TsTile *step = check.operands[0];
    if (step->form == TS_UNIFORM && step->base)
        return;
    // In a gang, each member has a lane.
    const char *lanes = ts_packed(&task->engine->pool, step)->data;
    int bytes = step->type->bytes;
    bool is_zero = false;
    for (size_t lane = 0; lane < step->type->lanes; lane++)
        is_zero |= !ts_lane_read(lanes + lane * (size_t)bytes, bytes);
    if (is_zero && task->gang)
        ts_disband(task);
    else if (is_zero)
        ts_report_deadlock(
            &task, 1, (TsDeadlock){.is_certain = true, .is_alone = true, .has_zero_step = true});
}
