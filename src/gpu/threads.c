// A thread that forks goes on as the first of several, and lends the others its registers.
#include "gpu/tracing.h"
#include "vm/races.h"
#include "vm/spins.h"

void ts_wake(TsThread *thread, int span) {
    thread->life = TS_ALIVE;
    thread->span = span;
    thread->fork_count = 0;
    thread->wait = thread->core.wait.instruction = NULL;
    thread->core.state = TS_TASK_RUNS;
    thread->core.task.patience = TS_FULL_PATIENCE + TS_SPARE_PATIENCE;
}

void ts_tell(TsThread *thread, TsClock **clock) {
    TsCore *core = &thread->core;
    ts_clock_set(ts_clocks_of(thread), &core->clock, core->id, core->time++);
    ts_clock_join(ts_clocks_of(thread), clock, core->clock);
}

static void set_span(TsThread *thread, int span) {
    thread->span = span;
    thread->core.task.where.slot = (uint8_t)thread->slot;
    thread->core.task.where.span = (uint8_t)span;
}

void ts_fork(TsThread *thread, const TsInstruction *fork) {
    TsTask *task = &thread->core.task;
    int count = (int)fork->refs->amount.value, stride = (int)fork->refs->bytes.value;
    int room = task->where.span ? thread->span : thread->core.chips->plan->gpu.slots;
    if (thread->fork_count == TS_MOST_NESTED_FORKS || count * stride > room)
        ts_raise(&task->engine->trap, "a thread is split into more parts than it has");
    thread->forks[thread->fork_count].count = count;
    thread->forks[thread->fork_count].stride = stride;
    thread->forks[thread->fork_count++].span = task->where.span;
    ts_pass_barrier(task);
    set_span(thread, stride);
    for (int i = 1; i < count; i++) {
        TsThread *part = thread + (ptrdiff_t)i * stride;
        ts_task_copy(&part->core.task, task, fork->result, i);
        ts_wake(part, stride);
        set_span(part, stride);
        ts_tell(thread, &part->core.clock);
    }
}

bool ts_try_to_join(TsThread *thread) {
    int count = thread->forks[thread->fork_count - 1].count;
    ptrdiff_t stride = thread->forks[thread->fork_count - 1].stride;
    for (int i = 1; i < count; i++)
        if (thread[i * stride].life != TS_JOINED)
            return false;
    bool is_in_trace = ts_job_of(&thread->core)->tracer;
    for (int i = 1; i < count; i++) {
        thread[i * stride].life = TS_IDLE;
        ts_tell(&thread[i * stride], &thread->core.clock);
        if (is_in_trace)
            ts_await_event(&thread->core, thread[i * stride].core.trace.last);
    }
    if (is_in_trace)
        ts_end_traced_wait(&thread->core);
    int span = thread->forks[--thread->fork_count].span;
    set_span(thread, span);
    thread->span = span ? span : thread->core.chips->plan->gpu.span;
    thread->life = TS_ALIVE;
    return true;
}

void ts_join(TsThread *thread) {
    TsTask *task = &thread->core.task;
    if (!thread->fork_count && !thread->slot)
        ts_raise(&task->engine->trap, "malformed IR: a thread joins none");
    ts_pass_barrier(task);
    thread->life = thread->fork_count ? TS_JOINING : TS_JOINED;
    if (thread->life == TS_JOINED)
        ts_task_drop_copy(task);
    if (task->stop == TS_TASK_RUNS)
        task->stop = TS_TASK_WAITING;
}
