// Says who waits for what, when no thread can go on.
#include "gpu/gpu.h"
#include "vm/spins.h"

static bool is_polling(const TsThread *thread) {
    return thread->life == TS_ALIVE && !thread->wait && !thread->core.wait.instruction;
}

static TsStall stall_of(const TsThread *thread) {
    if (!thread->wait)
        return ts_stall_of(&thread->core);
    const TsBarrier *barrier = ts_barrier(thread->barrier);
    return (TsStall){.deed = {thread->wait, thread->core.task.where},
                     .semaphore = {thread->barrier.area->plan, thread->barrier.index,
                                   barrier->arrivals - barrier->pending},
                     .wanted = barrier->arrivals,
                     .bytes = barrier->bytes,
                     .phases = barrier->phases,
                     .parity = thread->parity};
}

// A barrier whose phase has begun, and cannot end, is more likely the cause than one that is idle.
static bool is_under_way(const TsThread *thread) {
    const TsBarrier *barrier = thread->wait ? ts_barrier(thread->barrier) : NULL;
    return barrier && (barrier->bytes || barrier->pending != barrier->arrivals);
}

static void report_waits(TsGpu *gpu, TsThread *const *waiters, size_t count) {
    TsThread *first = waiters[0];
    for (size_t i = 0; i < count; i++)
        first = !is_under_way(first) && is_under_way(waiters[i]) ? waiters[i] : first;
    TsStall blamed = stall_of(first);
    TsFinding finding = ts_fault_in(first->wait ? first->barrier.area : first->core.wait.area,
                                    TS_DEADLOCK, blamed.deed.instruction);
    ts_add_stall(&finding.stalls, blamed);
    // Other clusters most often wait in the same way, and were started only to see if they would
    // help.
    for (size_t i = 0; i < count; i++)
        if (waiters[i] != first && (waiters[i]->cluster == first->cluster || !first->wait))
            ts_add_stall(&finding.stalls, stall_of(waiters[i]));
    if (ts_found(&first->core.task, &finding) && finding.is_silenced)
        ts_log_failure(gpu->chips.engine.log, blamed.deed.instruction->location,
                       "the kernel waits for ever on a barrier");
}

void ts_report_stalled(TsGpu *gpu, bool is_certain) {
    TsEngine *engine = &gpu->chips.engine;
    size_t most = (size_t)gpu->live_count * gpu->live->thread_count, waiting = 0, polling = 0;
    TsThread **waiters = TS_NEW(&engine->pool.arena, TsThread *, most);
    TsTask **pollers = TS_NEW(&engine->pool.arena, TsTask *, most);
    for (TsCluster *cluster = gpu->live; cluster; cluster = cluster->next) {
        for (TsThread *thread = cluster->threads; thread < cluster->threads + cluster->thread_count;
             thread++) {
            if (is_polling(thread))
                pollers[polling++] = &thread->core.task;
            else if (thread->life == TS_ALIVE)
                waiters[waiting++] = thread;
        }
    }
    if (polling)
        ts_report_deadlock(pollers, polling,
                           (TsDeadlock){.is_certain = is_certain,
                                        .finished = gpu->finished_programs,
                                        .unstarted = gpu->cluster_count - gpu->started,
                                        .resident = engine->job->resident});
    else
        report_waits(gpu, waiters, waiting);
}
