// Starts clusters, and keeps their memory and their tasks for the next.
#include "chip/shadows.h"
#include "chip/touches.h"
#include "gpu/tracing.h"

// Enough to go round a persistent kernel's loop, and few enough to leave several clusters to race.
enum { MOST_STEALS = 2 };

static const int64_t most_ids = INT64_C(1) << 32;

void ts_make_devices(TsGpu *gpu) {
    TsChips *chips = &gpu->chips;
    TsArena *arena = &chips->engine.pool.arena;
    size_t count = (size_t)ts_device_count(&chips->plan->mesh);
    chips->clocks = ts_clocks_for(arena, most_ids);
    chips->cores = TS_NEW(arena, TsCore, count);
    chips->core_count = count;
    for (size_t i = 0; i < count; i++)
        chips->cores[i] =
            (TsCore){.task = {.engine = &chips->engine, .where = {true, .device = (int32_t)i}},
                     .chips = chips};
    ts_make_areas(chips);
    if (chips->engine.log->finished)
        ts_raise(&chips->engine.trap, "some devices of the mesh do not run this call");
    gpu->cluster_count = chips->engine.job->programs / chips->plan->cores;
    gpu->next_id = TS_IDS_A_THREAD;
}

int64_t ts_new_ids(TsGpu *gpu, int count) {
    if (gpu->next_id > most_ids - count)
        ts_raise(&gpu->chips.engine.trap,
                 "the launch has more threads and barriers than can be counted");
    gpu->next_id += count;
    return gpu->next_id - count;
}

static TsArea *area_for(TsThread *thread, const TsAreaPlan *plan) {
    int sharers = plan->memory == TS_REGISTERS ? thread->core.chips->plan->gpu.span : TS_MAX_SLOTS;
    if (thread->slot % sharers)
        return thread[-1].core.areas[plan->index];
    TsArea *area = ts_make_area(&thread->core, plan);
    TS_PUSH(&ts_pool_of(&thread->core)->arena, thread->cluster->areas, area);
    return area;
}

static TsCluster *make_cluster(TsGpu *gpu) {
    TsChips *chips = &gpu->chips;
    const TsChipPlan *plan = chips->plan;
    TsArena *arena = &chips->engine.pool.arena;
    size_t slots = (size_t)plan->gpu.slots, blocks = (size_t)plan->cores;
    TsCluster *cluster = TS_NEW(arena, TsCluster, 1);
    cluster->thread_count = blocks * slots;
    cluster->threads = TS_NEW(arena, TsThread, cluster->thread_count);
    TsCore **peers = TS_NEW(arena, TsCore *, cluster->thread_count);
    for (size_t i = 0; i < cluster->thread_count; i++) {
        TsThread *thread = &cluster->threads[i];
        thread->cluster = cluster;
        thread->slot = (int)(i % slots);
        thread->core =
            (TsCore){.task = {.engine = &chips->engine, .where.core = (int32_t)(i / slots)},
                     .chips = chips,
                     .areas = TS_NEW(arena, TsArea *, plan->areas.count),
                     .group = 1,
                     .cluster = peers + i % slots * blocks};
        thread->core.cluster[i / slots] = &thread->core;
        for (size_t k = 0; k < plan->areas.count; k++)
            if (!ts_is_shared(plan->areas.items[k]))
                thread->core.areas[k] = area_for(thread, plan->areas.items[k]);
    }
    return cluster;
}

static int64_t cluster_after(const TsGpu *gpu, int64_t earlier) {
    TsJob of_clusters = {.programs = gpu->cluster_count,
                         .schedule = gpu->chips.engine.job->schedule};
    return ts_program_after(&of_clusters, earlier);
}

int64_t ts_take_cluster(TsGpu *gpu) {
    return cluster_after(gpu, gpu->started++);
}

static int64_t device_of(const TsGpu *gpu, int64_t cluster) {
    return cluster / (gpu->cluster_count / (int64_t)gpu->chips.core_count);
}

static void start_thread(TsGpu *gpu, TsThread *thread, int64_t cluster, int block) {
    const TsChipPlan *plan = gpu->chips.plan;
    const TsCore *device = &gpu->chips.cores[device_of(gpu, cluster)];
    TsTask *task = &thread->core.task;
    for (size_t i = 0; i < plan->areas.count; i++)
        if (ts_is_shared(plan->areas.items[i]))
            thread->core.areas[i] = device->areas[i];
    thread->core.id = ts_new_ids(gpu, TS_IDS_A_THREAD);
    thread->core.time = 1;
    for (int queue = 0; queue < TS_QUEUE_COUNT; queue++)
        thread->queues[queue].issued = thread->queues[queue].groups = 0;
    if (ts_job_of(&thread->core)->tracer)
        ts_forget_flights(thread);
    if (thread->slot)
        return;
    ts_task_begin_at(task, cluster * plan->cores + block);
    task->where = (TsWhere){true, .device = device->task.where.device, .core = block};
    if (plan->gpu.dialect == TS_GLUON)
        memcpy(task->where.step, task->program, sizeof task->program);
    if (ts_job_of(&thread->core)->tracer)
        ts_trace_core(&thread->core);
    ts_wake(thread, plan->gpu.span);
}

TsCluster *ts_start_cluster(TsGpu *gpu) {
    TsCluster *cluster = gpu->spare ? gpu->spare : make_cluster(gpu);
    gpu->spare = cluster->next;
    cluster->next = NULL;
    cluster->steals = 0;
    cluster->undefined_reads.count = 0;
    int64_t number = ts_take_cluster(gpu);
    for (size_t i = 0; i < cluster->thread_count; i++)
        start_thread(gpu, &cluster->threads[i], number, (int)i / gpu->chips.plan->gpu.slots);
    gpu->live_count++;
    return cluster;
}

static bool check_for_leaks(TsCluster *cluster) {
    for (TsThread *thread = cluster->threads; thread < cluster->threads + cluster->thread_count;
         thread++) {
        if (!ts_check_queues(thread))
            return false;
        const TsChipPlan *plan = thread->core.chips->plan;
        for (size_t i = 0; !thread->slot && i < plan->areas.count; i++)
            if (!ts_retire_barriers(thread, thread->core.areas[i]))
                return false;
    }
    return true;
}

void ts_end_cluster(TsGpu *gpu, TsCluster *cluster) {
    if (!check_for_leaks(cluster) && gpu->chips.engine.log->ending != TS_GOES_ON)
        return;
    for (size_t i = 0; i < cluster->areas.count; i++) {
        ts_forget(cluster->areas.items[i]);
        ts_clear_touches(&gpu->chips, cluster->areas.items[i]);
    }
    for (size_t i = 0; i < cluster->thread_count; i++) {
        cluster->threads[i].life = TS_IDLE;
        cluster->threads[i].core.task.stop = TS_TASK_RUNS;
        ts_clock_clear(&gpu->chips.clocks, &cluster->threads[i].core.clock);
    }
    cluster->next = gpu->spare;
    gpu->spare = cluster;
    gpu->live_count--;
    gpu->finished_programs += gpu->chips.plan->cores;
}

int64_t ts_steal(TsThread *thread) {
    TsGpu *gpu = ts_gpu_of(thread);
    if (thread->cluster->steals == MOST_STEALS || gpu->started == gpu->cluster_count ||
        device_of(gpu, cluster_after(gpu, gpu->started)) != thread->core.task.where.device)
        return -1;
    thread->cluster->steals++;
    gpu->finished_programs += gpu->chips.plan->cores;
    gpu->chips.engine.memory_state++;
    return ts_take_cluster(gpu) % (gpu->cluster_count / (int64_t)gpu->chips.core_count);
}
