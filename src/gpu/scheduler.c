// A round gives each thread that can move a turn, in which it runs until it waits. After a round in
// which none got further, another cluster starts, as they may be waiting for it; if none can, that
// is a deadlock.
#include "gpu/tracing.h"
#include "vm/spins.h"

#include <stdlib.h>

static void *create(const TsJob *job, TsLog *log) {
    TsGpu *gpu = calloc(1, sizeof *gpu);
    if (gpu) {
        ts_engine_start(&gpu->chips.engine, job);
        gpu->chips.engine.log = log;
        gpu->chips.engine.run_on_refs = job->tracer ? ts_run_traced_on_gpu : ts_run_on_gpu;
        gpu->chips.engine.touch_runs = job->chip.spaces ? ts_touch_through_pointers : NULL;
        gpu->chips.plan = job->kernel->chip;
        gpu->link = &gpu->live;
    }
    return gpu;
}

static void destroy(void *state) {
    TsGpu *gpu = state;
    ts_free_areas(&gpu->chips);
    ts_engine_free(&gpu->chips.engine);
    free(gpu);
}

static bool can_move(TsThread *thread) {
    TsCore *core = &thread->core;
    if (thread->life != TS_ALIVE)
        return thread->life == TS_JOINING && ts_try_to_join(thread);
    if (thread->wait)
        return ts_try_to_pass(thread);
    if (core->wait.instruction)
        return ts_try_to_end_wait(core);
    return core->state != TS_TASK_STUCK || core->stuck_at != core->task.engine->memory_state;
}

static void run_thread(TsGpu *gpu, TsThread *thread) {
    TsCore *core = &thread->core;
    TsTask *task = &core->task;
    TsCluster *cluster = thread->cluster;
    uint64_t before = task->engine->memory_state;
    task->undefined_reads = cluster->undefined_reads;
    task->footprint = cluster->footprint;
    task->actor = cluster->actor;
    task->spins.disturbances += core->stuck_at != before;
    core->state = ts_task_run(task);
    cluster->undefined_reads = task->undefined_reads;
    cluster->footprint = task->footprint;
    cluster->actor = task->actor;
    core->stuck_at = task->engine->memory_state;
    bool was_polling = core->state == TS_TASK_STUCK || task->patience <= 0;
    gpu->has_moved = true;
    gpu->has_progressed |= !was_polling && core->state != TS_TASK_TIRED;
    if (was_polling)
        task->patience = TS_LATER_PATIENCE + TS_SPARE_PATIENCE;
    if (core->state == TS_TASK_FINISHED)
        thread->life = thread->slot ? TS_JOINED : TS_IDLE;
    gpu->turn += core->state != TS_TASK_TIRED;
}

static bool has_finished(const TsCluster *cluster) {
    for (size_t i = 0; i < cluster->thread_count; i++)
        if (cluster->threads[i].life == TS_ALIVE || cluster->threads[i].life == TS_JOINING)
            return false;
    return true;
}

static void leave_cluster(TsGpu *gpu) {
    TsCluster *cluster = *gpu->link;
    gpu->turn = 0;
    if (!has_finished(cluster)) {
        gpu->link = &cluster->next;
        return;
    }
    *gpu->link = cluster->next;
    ts_end_cluster(gpu, cluster);
    const TsLog *log = gpu->chips.engine.log;
    bool is_last = gpu->finished_programs == gpu->chips.engine.job->programs &&
                   log->ending == TS_GOES_ON && !log->suspect;
    for (size_t i = 0; is_last && i < gpu->chips.core_count; i++)
        ts_settle_results(&gpu->chips.cores[i]);
}

// Only global memory can carry news from one cluster to another.
static bool may_be_helped(const TsGpu *gpu) {
    for (const TsCluster *cluster = gpu->live; cluster; cluster = cluster->next)
        for (size_t i = 0; i < cluster->thread_count; i++)
            if (cluster->threads[i].life == TS_ALIVE && !cluster->threads[i].wait)
                return true;
    return !gpu->live;
}

static void end_round(TsGpu *gpu) {
    const TsEngine *engine = &gpu->chips.engine;
    bool has_room =
        !gpu->live || (gpu->live_count + 1) * gpu->chips.plan->cores <= engine->job->resident;
    bool is_stalled = gpu->live && !gpu->has_moved;
    if ((!gpu->live || !gpu->has_progressed) && has_room && gpu->started < gpu->cluster_count &&
        may_be_helped(gpu)) {
        *gpu->link = ts_start_cluster(gpu);
        gpu->has_moved = gpu->has_progressed = false;
        return;
    }
    if (is_stalled || (gpu->live && engine->idle_polls >= TS_MOST_IDLE_POLLS)) {
        if (!engine->log->suspect)
            ts_report_stalled(gpu, is_stalled);
        gpu->finished_programs = engine->job->programs;
    }
    gpu->link = &gpu->live;
    gpu->has_moved = gpu->has_progressed = false;
}

// NULL if it did something else.
static TsThread *find_mover(TsGpu *gpu) {
    TsCluster *cluster = *gpu->link;
    bool is_reversed = gpu->chips.engine.job->schedule == TS_REVERSE;
    for (; cluster && gpu->turn < cluster->thread_count; gpu->turn++) {
        TsThread *thread =
            &cluster->threads[is_reversed ? cluster->thread_count - 1 - gpu->turn : gpu->turn];
        if (can_move(thread))
            return thread;
    }
    gpu->chips.engine.fuel--;
    if (!gpu->chips.cores)
        ts_make_devices(gpu);
    else if (cluster)
        leave_cluster(gpu);
    else
        end_round(gpu);
    return NULL;
}

static TsThread *find_mover_guarded(TsGpu *gpu) {
    TsEngine *engine = &gpu->chips.engine;
    if (setjmp(engine->trap.jump) == 0)
        return find_mover(gpu);
    ts_log_failure(engine->log, NULL, engine->trap.message);
    return NULL;
}

static void run(void *state, int64_t deadline) {
    TsGpu *gpu = state;
    TsEngine *engine = &gpu->chips.engine;
    ts_refuel(engine);
    while (engine->log->ending == TS_GOES_ON && gpu->finished_programs < engine->job->programs) {
        if (engine->fuel <= 0) {
            if (ts_nanoseconds() >= deadline || engine->log->output.length > TS_MOST_OUTPUT_BYTES)
                return;
            ts_refuel(engine);
        }
        TsThread *thread = find_mover_guarded(gpu);
        if (thread)
            run_thread(gpu, thread);
        engine->log->finished = engine->log->steps = gpu->finished_programs;
    }
}

const TsScheduler ts_gpu = {create, run, destroy};
