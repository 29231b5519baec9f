// mbarriers. What an asynchronous operation brings to one is delivered only when a wait could not
// end without it, which is an order that the hardware may give, and the one that shows most faults.
#include "gpu/tracing.h"
#include "vm/races.h"

enum { BARRIER_BYTES = 8 };

struct TsDelivery {
    TsDelivery *next;
    int64_t arrivals, bytes;
    TsClock *clock;
    TsTransfer *load; // may be NULL
    TsDeed deed;
    TsFlights flights;
};

static size_t barriers_in(const TsArea *area) {
    return (size_t)(area->elements * area->plan->lane_bytes / BARRIER_BYTES) + 1;
}

static void make_ready(TsThread *thread, TsBarrier *barrier, int64_t arrivals) {
    barrier->id = barrier->id ? barrier->id : ts_new_ids(ts_gpu_of(thread), 1);
    barrier->is_ready = arrivals > 0;
    barrier->arrivals = barrier->pending = arrivals;
    barrier->bytes = 0;
    barrier->parity = false;
    barrier->next_parities = 0;
    barrier->arrived = barrier->landed = (TsFlights){0};
}

static TsBarrierAt locate(TsThread *thread, const TsCore *owner, const TsInstruction *instruction) {
    TsCore *core = &thread->core;
    TsReached reached;
    reached.mask = NULL;
    ts_follow(core, owner, &instruction->refs->semaphore, &reached);
    int64_t place = ts_lane_count(&reached.window) ? ts_place_of_piece(&reached.window, 0) : -1;
    if (place < 0 && reached.is_overrun && core->task.is_traced)
        ts_trace_stray(core, instruction, &instruction->refs->semaphore, &reached);
    if (place < 0 && reached.is_overrun)
        ts_check_overrun(core, instruction, &reached, NULL, true);
    if (place < 0)
        return (TsBarrierAt){0};
    TsArea *area = reached.window.area;
    if (area->plan->memory != TS_SHARED)
        ts_raise(&core->task.engine->trap, "the barrier `%s` is not in shared memory",
                 area->plan->name);
    if (!area->barriers)
        area->barriers = TS_NEW(&ts_pool_of(core)->arena, TsBarrier, barriers_in(area));
    TsBarrierAt at = {area, place / BARRIER_BYTES};
    if (!ts_barrier(at)->id && area->plan->arrivals)
        make_ready(thread, ts_barrier(at), area->plan->arrivals);
    return at;
}

static TsBarrierAt find_ready(TsThread *thread, const TsCore *owner,
                              const TsInstruction *instruction) {
    TsBarrierAt at = owner ? locate(thread, owner, instruction) : (TsBarrierAt){0};
    if (!at.area || ts_barrier(at)->is_ready)
        return at;
    TsFinding finding = ts_fault_in(at.area, TS_UNINITIALIZED, instruction);
    finding.blank = TS_UNPREPARED;
    finding.leak.semaphore = (TsSemaphoreFacts){at.area->plan, at.index, 0};
    ts_found(&thread->core.task, &finding);
    return (TsBarrierAt){0};
}

static void end_phase_if_due(TsThread *thread, TsBarrier *barrier) {
    thread->core.task.engine->memory_state++;
    if (barrier->pending || barrier->bytes)
        return;
    barrier->pending = barrier->arrivals;
    barrier->parity = !barrier->parity;
    barrier->landed = barrier->arrived;
    barrier->arrived = (TsFlights){.after = barrier->landed.after};
    ts_clock_set(ts_clocks_of(thread), &barrier->gathered, barrier->id, ++barrier->phases);
    ts_clock_clear(ts_clocks_of(thread), &barrier->released);
    ts_clock_join(ts_clocks_of(thread), &barrier->released, barrier->gathered);
}

static void drop_first(TsThread *thread, TsBarrier *barrier) {
    TsDelivery *delivery = barrier->first;
    barrier->first = delivery->next;
    ts_clock_clear(ts_clocks_of(thread), &delivery->clock);
    ts_release_transfer(thread->core.chips, delivery->load);
    delivery->next = ts_gpu_of(thread)->spare_deliveries;
    ts_gpu_of(thread)->spare_deliveries = delivery;
}

static void deliver_first(TsThread *thread, TsBarrier *barrier) {
    TsDelivery *delivery = barrier->first;
    ts_move_flights(&barrier->arrived, &delivery->flights);
    barrier->pending -= delivery->arrivals;
    barrier->bytes -= delivery->bytes;
    ts_clock_join(ts_clocks_of(thread), &barrier->gathered, delivery->clock);
    if (delivery->load)
        delivery->load->written = (TsStamp){barrier->id, barrier->phases + 1};
    drop_first(thread, barrier);
    end_phase_if_due(thread, barrier);
}

// False if that ends the launch.
static bool drop_deliveries(TsThread *thread, TsBarrierAt at, bool is_at_exit) {
    TsBarrier *barrier = ts_barrier(at);
    TsFinding finding = ts_fault_in(at.area, TS_SEMAPHORE_LEAK, NULL);
    finding.leak = (TsLeak){{at.area->plan, at.index, 0}, thread->core.task.where, 0};
    // Gluon's own tutorials end so, with a pipeline that has fetched a step too far.
    finding.is_error =
        !(is_at_exit && barrier->phases && thread->core.chips->plan->gpu.dialect == TS_GLUON);
    for (; barrier->first; drop_first(thread, barrier)) {
        if (barrier->first->load && !finding.leak.signals++) {
            finding.instruction = barrier->first->deed.instruction;
            finding.where = barrier->first->deed.where;
        }
        finding.leak.semaphore.count += barrier->first->bytes;
    }
    finding.is_silenced = thread->core.chips->plan->gpu.is_shipped;
    return !finding.instruction || ts_found(&thread->core.task, &finding);
}

void ts_prepare_barrier(TsThread *thread, const TsInstruction *prepare) {
    TsBarrierAt at = locate(thread, &thread->core, prepare);
    if (at.area && thread->core.task.is_traced)
        ts_trace_prepare(thread, prepare, at);
    if (at.area && drop_deliveries(thread, at, false))
        make_ready(thread, ts_barrier(at),
                   (int32_t)ts_number_of(&thread->core, prepare->refs->amount));
}

static TsDelivery *send(TsThread *thread, TsBarrierAt at, const TsInstruction *arrive) {
    TsBarrier *barrier = ts_barrier(at);
    TsGpu *gpu = ts_gpu_of(thread);
    TsDelivery *delivery = gpu->spare_deliveries;
    delivery = delivery ? delivery : TS_NEW(&gpu->chips.engine.pool.arena, TsDelivery, 1);
    gpu->spare_deliveries = delivery->next;
    *delivery = (TsDelivery){.deed = {arrive, thread->core.task.where}};
    *(barrier->first ? &barrier->last->next : &barrier->first) = delivery;
    barrier->last = delivery;
    ts_tell(thread, &delivery->clock);
    if (gpu->chips.engine.job->tracer)
        ts_trace_arrival(thread, arrive, at, &delivery->flights);
    gpu->chips.engine.memory_state++;
    return delivery;
}

// What the thread writes next, as for another block, goes by that block's barrier.
static void send_load(TsThread *thread, TsDelivery *delivery) {
    TsCore *core = &thread->core;
    if (!core->issued || core->issued->queue != TS_BULK_LOADS)
        ts_raise(&core->task.engine->trap, "malformed IR: no load was issued");
    TsTransfer *next = ts_new_transfer(core, false);
    delivery->load = core->issued;
    core->issued = next;
}

void ts_arrive_on_barrier(TsThread *thread, const TsInstruction *arrive) {
    TsCore *core = &thread->core;
    const TsRefOperands *refs = arrive->refs;
    TsBarrierAt at = find_ready(thread, ts_find_peer(core, arrive), arrive);
    if (!at.area)
        return;
    TsBarrier *barrier = ts_barrier(at);
    int64_t count = (int32_t)ts_number_of(core, refs->amount);
    int64_t bytes = (int32_t)ts_number_of(core, refs->bytes);
    if (refs->when == TS_WHEN_LOADED) {
        send(thread, at, arrive)->bytes = bytes;
        send_load(thread, barrier->last);
        return;
    }
    // An arrival that the phase has no room for must be meant for the next.
    while (!barrier->pending && barrier->first)
        deliver_first(thread, barrier);
    if (refs->when == TS_WHEN_DONE) {
        barrier->pending += refs->keeps_count ? count : 0;
        send(thread, at, arrive)->arrivals = count;
        ts_add_queue(thread, refs->queue, &barrier->last->clock);
        return;
    }
    ts_pass_barrier(&core->task);
    ts_tell(thread, &barrier->gathered);
    if (ts_job_of(core)->tracer)
        ts_trace_arrival(thread, arrive, at, &barrier->arrived);
    barrier->pending -= count;
    barrier->bytes += bytes;
    end_phase_if_due(thread, barrier);
}

bool ts_try_to_pass(TsThread *thread) {
    TsBarrier *barrier = ts_barrier(thread->barrier);
    while (barrier->parity == thread->parity && barrier->first)
        deliver_first(thread, barrier);
    if (barrier->parity == thread->parity)
        return false;
    ts_clock_join(ts_clocks_of(thread), &thread->core.clock, barrier->released);
    if (ts_job_of(&thread->core)->tracer)
        ts_await_phase(thread, &barrier->landed);
    if (!thread->wait->refs->knows_parity) {
        uint32_t own = (uint32_t)((UINT64_C(1) << thread->span) - 1) << thread->slot;
        barrier->next_parities = (barrier->next_parities & ~own) | (thread->parity ? 0 : own);
    }
    thread->wait = NULL;
    return true;
}

static bool begin_wait(TsThread *thread, const TsInstruction *wait) {
    thread->barrier = find_ready(thread, &thread->core, wait);
    if (!thread->barrier.area)
        return false;
    thread->wait = wait;
    if (ts_job_of(&thread->core)->tracer)
        ts_trace_wait(&thread->core, (TsSemaphoreAt){thread->barrier.area, thread->barrier.index},
                      wait, wait->op == TS_OP_TEST_PHASE ? "test" : NULL,
                      ts_barrier(thread->barrier)->arrivals);
    thread->parity = wait->refs->knows_parity
                         ? ts_number_of(&thread->core, wait->refs->amount) & 1
                         : ts_barrier(thread->barrier)->next_parities >> thread->slot & 1;
    ts_pass_barrier(&thread->core.task);
    return true;
}

void ts_wait_for_phase(TsThread *thread, const TsInstruction *wait) {
    if (begin_wait(thread, wait) && !ts_try_to_pass(thread) &&
        thread->core.task.stop == TS_TASK_RUNS)
        thread->core.task.stop = TS_TASK_WAITING;
}

bool ts_test_phase(TsThread *thread, const TsInstruction *test) {
    bool passes = !begin_wait(thread, test) || ts_try_to_pass(thread);
    thread->wait = NULL;
    // It may be polling, so the others get a turn.
    if (!passes && thread->core.task.stop == TS_TASK_RUNS)
        thread->core.task.stop = TS_TASK_WAITING;
    return passes;
}

bool ts_retire_barriers(TsThread *thread, TsArea *area) {
    bool goes_on = true;
    for (size_t i = 0; area->barriers && i < barriers_in(area); i++) {
        TsBarrier *barrier = &area->barriers[i];
        goes_on &= drop_deliveries(thread, (TsBarrierAt){area, (int64_t)i}, true);
        ts_clock_clear(ts_clocks_of(thread), &barrier->gathered);
        ts_clock_clear(ts_clocks_of(thread), &barrier->released);
        *barrier = (TsBarrier){0};
    }
    return goes_on;
}
