// What a thread has in flight, and the fence that lets that see its plain writes. Operations in a
// queue end in order, so a count in the clocks says which are over.
#include "gpu/tracing.h"
#include "vm/races.h"

static int64_t id_of(const TsThread *thread, TsQueue queue) {
    return thread->core.id + TS_FIRST_QUEUE_ID + queue;
}

static TsQueue queue_for_sources(TsQueue queue) {
    return queue == TS_BULK_STORES ? TS_BULK_LOADS : queue;
}

void ts_issue(TsThread *thread, const TsInstruction *issue) {
    TsCore *core = &thread->core;
    TsQueue queue = issue->refs->queue;
    ts_release_transfer(core->chips, core->issued);
    core->issued = NULL;
    TsTransfer *transfer = core->issued = ts_new_transfer(core, false);
    transfer->queue = queue;
    if (queue == TS_BULK_LOADS)
        return;
    TsQueueState *state = &thread->queues[queue];
    state->last = (TsDeed){issue, core->task.where};
    transfer->written = (TsStamp){id_of(thread, queue), ++state->issued};
    transfer->read = (TsStamp){id_of(thread, queue_for_sources(queue)), state->issued};
}

// A warpgroup commits and waits for each of its warps, which may have issued copies of their own.
static int parts_of(const TsThread *thread) {
    return thread->core.chips->plan->gpu.dialect == TS_MOSAIC_GPU ? thread->span : 1;
}

void ts_commit_group(TsThread *thread, TsQueue queue) {
    for (int part = 0; part < parts_of(thread); part++) {
        TsQueueState *state = &thread[part].queues[queue];
        state->group_ends[state->groups++ % TS_KEPT_GROUPS] = state->issued;
    }
}

static void raise_time(TsThread *thread, TsClock **clock, int64_t id, uint64_t time) {
    if (ts_clock_time(ts_clocks_of(thread), *clock, id) < time)
        ts_clock_set(ts_clocks_of(thread), clock, id, time);
}

static void await_part(TsThread *thread, TsThread *part, const TsRefOperands *refs) {
    TsQueueState *state = &part->queues[refs->queue];
    uint64_t left = (uint64_t)ts_number_of(&thread->core, refs->amount);
    if (left >= state->groups)
        return;
    left = left < TS_KEPT_GROUPS ? left : TS_KEPT_GROUPS - 1;
    uint64_t over = state->group_ends[(state->groups - 1 - left) % TS_KEPT_GROUPS];
    raise_time(thread, &thread->core.clock, id_of(part, queue_for_sources(refs->queue)), over);
    if (!refs->only_reads)
        raise_time(thread, &thread->core.clock, id_of(part, refs->queue), over);
    if (state->flights.first)
        ts_await_flights(thread, &state->flights, over, refs->only_reads);
}

void ts_await_groups(TsThread *thread, const TsRefOperands *refs) {
    ts_pass_barrier(&thread->core.task);
    for (int part = 0; part < parts_of(thread); part++)
        await_part(thread, &thread[part], refs);
}

void ts_add_queue(TsThread *thread, TsQueue queue, TsClock **clock) {
    raise_time(thread, clock, id_of(thread, queue), thread->queues[queue].issued);
}

// It covers the writes of other threads too, if this one has waited for them.
void ts_fence_proxies(TsThread *thread) {
    TsCore *core = &thread->core;
    const TsCluster *cluster = thread->cluster;
    ts_clock_set(ts_clocks_of(thread), &core->clock, core->id, core->time++);
    for (size_t i = 0; i < cluster->thread_count; i++) {
        int64_t id = cluster->threads[i].core.id;
        raise_time(thread, &core->clock, id + TS_FENCED_ID,
                   ts_clock_time(ts_clocks_of(thread), core->clock, id));
    }
}

// The hardware finishes a cp.async before it frees the block's memory, so that is only a warning.
bool ts_check_queues(TsThread *thread) {
    static const TsQueue copies[] = {TS_BULK_STORES, TS_COPIES};
    TsThread *first = thread - thread->slot;
    for (size_t i = 0; i < TS_COUNT(copies); i++) {
        const TsQueueState *state = &thread->queues[copies[i]];
        uint64_t over = ts_clock_time(ts_clocks_of(thread), first->core.clock,
                                      id_of(thread, queue_for_sources(copies[i])));
        if (over >= state->issued)
            continue;
        TsFinding finding = {.kind = TS_SEMAPHORE_LEAK,
                             .is_error = copies[i] == TS_BULK_STORES,
                             .is_silenced = thread->core.chips->plan->gpu.is_shipped,
                             .instruction = state->last.instruction,
                             .where = state->last.where,
                             .leak.signals = (int64_t)(state->issued - over)};
        if (!ts_found(&first->core.task, &finding))
            return false;
    }
    return true;
}
