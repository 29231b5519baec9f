// The cores take turns in a fixed order, each running until it waits. A round in which none can
// move is a deadlock.
#include "chip/errands.h"
#include "chip/tracing.h"
#include "vm/spins.h"

#include <stdlib.h>

static TsTile *run_traced(TsTask *task, TsStep step) {
    return ts_run_traced(task, step, ts_run_on_refs);
}

static void *create(const TsJob *job, TsLog *log) {
    TsChips *chips = calloc(1, sizeof *chips);
    if (chips) {
        ts_engine_start(&chips->engine, job);
        chips->engine.log = log;
        chips->engine.run_on_refs = job->tracer ? run_traced : ts_run_on_refs;
        chips->plan = job->kernel->chip;
    }
    return chips;
}

static void destroy(void *state) {
    TsChips *chips = state;
    ts_free_areas(chips);
    ts_engine_free(&chips->engine);
    free(chips);
}

// The job's grid is (cores, devices).
static void start(TsChips *chips) {
    TsArena *arena = &chips->engine.pool.arena;
    const TsJob *job = chips->engine.job;
    chips->cores = TS_NEW(arena, TsCore, (size_t)job->programs);
    chips->core_count = (size_t)job->programs;
    chips->clocks = ts_clocks_for(arena, job->programs);
    for (int64_t earlier = 0; earlier < job->programs; earlier++) {
        TsCore *core = &chips->cores[ts_program_after(job, earlier)];
        *core = (TsCore){.task.engine = &chips->engine, .chips = chips, .group = 1, .time = 1};
        core->id = core - chips->cores;
        ts_task_begin(&core->task, earlier);
        core->task.where =
            (TsWhere){true, .device = core->task.program[1], .core = core->task.program[0]};
        if (job->tracer)
            ts_trace_core(core);
    }
    ts_make_areas(chips);
}

static bool can_move(TsCore *core) {
    if (core->state == TS_TASK_STUCK)
        return core->stuck_at != core->task.engine->memory_state;
    return core->state != TS_TASK_FINISHED && (!core->wait.instruction || ts_try_to_end_wait(core));
}

TsStall ts_stall_of(const TsCore *core) {
    const TsArea *area = core->wait.area;
    return (TsStall){
        .deed = {core->wait.instruction, core->task.where},
        .semaphore = {area->plan, core->wait.index, ts_semaphore(area, core->wait.index)->count},
        .wanted = core->wait.amount};
}

void ts_add_stall(TsStalls *stalls, TsStall stall) {
    size_t at = 0;
    while (at < stalls->count && stalls->items[at].deed.instruction != stall.deed.instruction)
        at++;
    stalls->waiting++;
    if (at == stalls->count && at < TS_COUNT(stalls->items))
        stalls->items[stalls->count++] = stall;
    if (at < stalls->count)
        stalls->items[at].cores++;
}

// The cause is the wait that comes first in the kernel, as the cores past it wait for those there.
static TsCore *furthest_behind(const TsChips *chips) {
    TsCore *first = NULL;
    for (TsCore *core = chips->cores; core < chips->cores + chips->core_count; core++)
        if (core->wait.instruction && (!first || core->wait.instruction < first->wait.instruction))
            first = core;
    return first;
}

static void report_stalls(TsChips *chips, TsCore *first) {
    TsFinding finding = ts_fault_in(first->wait.area, TS_DEADLOCK, first->wait.instruction);
    finding.stalls.finished = chips->engine.log->finished;
    ts_add_stall(&finding.stalls, ts_stall_of(first));
    for (TsCore *core = chips->cores; core < chips->cores + chips->core_count; core++)
        if (core->wait.instruction && core != first)
            ts_add_stall(&finding.stalls, ts_stall_of(core));
    if (ts_found(&first->task, &finding) && finding.is_silenced)
        ts_log_failure(chips->engine.log, first->wait.instruction->location,
                       "the kernel waits for ever on a semaphore");
}

static void give_up(TsChips *chips) {
    TsLog *log = chips->engine.log;
    TsCore *core = furthest_behind(chips);
    if (core && !log->suspect) {
        report_stalls(chips, core);
    } else if (!log->suspect) {
        for (core = chips->cores; core->state != TS_TASK_STUCK;)
            core++;
        ts_report_deadlock((TsTask *[]){&core->task}, 1,
                           (TsDeadlock){.is_certain = true, .is_alone = true});
    }
    log->finished = chips->engine.job->programs;
}

static void finish(TsChips *chips) {
    ts_finish_errands(chips);
    bool goes_on = !chips->engine.log->suspect;
    for (size_t i = 0; goes_on && i < chips->core_count; i++)
        goes_on = !chips->cores[i].areas || ts_report_leaks(&chips->cores[i]);
    for (size_t i = 0; goes_on && i < chips->core_count; i += (size_t)chips->plan->cores)
        if (chips->cores[i].areas)
            ts_settle_results(&chips->cores[i]);
}

// Runs what allocates outside any task.
static void guarded(TsChips *chips, void (*action)(TsChips *)) {
    if (setjmp(chips->engine.trap.jump) == 0)
        action(chips);
    else
        ts_log_failure(chips->engine.log, NULL, chips->engine.trap.message);
}

static TsCore *core_in_turn(const TsChips *chips) {
    return &chips->cores[ts_program_after(chips->engine.job, (int64_t)chips->turn)];
}

static void find_mover(TsChips *chips) {
    for (size_t idle = 0; idle < chips->core_count; idle++) {
        if (can_move(core_in_turn(chips)))
            return;
        chips->turn = (chips->turn + 1) % chips->core_count;
    }
    give_up(chips);
}

static bool is_over(const TsChips *chips) {
    const TsLog *log = chips->engine.log;
    return log->ending != TS_GOES_ON || log->finished == chips->engine.job->programs;
}

static void take_turn(TsChips *chips) {
    guarded(chips, find_mover);
    if (is_over(chips))
        return;
    TsCore *core = core_in_turn(chips);
    core->state = ts_task_run(&core->task);
    core->stuck_at = chips->engine.memory_state;
    if (core->state != TS_TASK_TIRED)
        chips->turn = (chips->turn + 1) % chips->core_count;
    if (core->state == TS_TASK_FINISHED && is_over(chips))
        guarded(chips, finish);
}

static void run(void *state, int64_t deadline) {
    TsChips *chips = state;
    TsEngine *engine = &chips->engine;
    if (!chips->cores)
        guarded(chips, start);
    ts_refuel(engine);
    while (!is_over(chips)) {
        if (engine->fuel <= 0) {
            // Not at the start, when the heap grows: that would have to wait for each page.
            if (engine->pool.partner)
                ts_start_paging(&chips->pages);
            if (ts_nanoseconds() >= deadline || engine->log->output.length > TS_MOST_OUTPUT_BYTES)
                break;
            ts_refuel(engine);
        }
        take_turn(chips);
    }
    ts_finish_errands(chips);
}

const TsScheduler ts_chips = {create, run, destroy};
