// Waits take signals in the order of their arrival. That is one of the orders that hardware may
// give, so a race that shows in it is real.
#include "chip/semaphores.h"

#include "chip/tracing.h"

struct TsSignal {
    TsSignal *next;
    int64_t amount;
    TsDeed deed;
    TsStamp stamp;
    TsClock *clock;
    TsTransfer *transfer;
    unsigned sides;
    TsEventMark mark;
    bool is_heard; // a wait has taken part of it, and with that its clock
};

bool ts_follows(const TsCore *core, TsStamp stamp) {
    return stamp.time &&
           (stamp.core == ts_now(core).core ||
            ts_clock_time(&core->chips->clocks, core->clock, stamp.core) >= stamp.time);
}

TsTransfer *ts_new_transfer(TsCore *core, bool is_remote) {
    TsChips *chips = core->chips;
    TsTransfer *transfer = chips->spare_transfers;
    transfer = transfer ? transfer : TS_NEW(&ts_pool_of(core)->arena, TsTransfer, 1);
    chips->spare_transfers = transfer->next;
    *transfer = (TsTransfer){.references = 1, .started = ts_now(core), .is_remote = is_remote};
    return transfer;
}

void ts_release_transfer(TsChips *chips, TsTransfer *transfer) {
    if (transfer && !--transfer->references) {
        transfer->next = chips->spare_transfers;
        chips->spare_transfers = transfer;
    }
}

TsSemaphoreAt ts_find_semaphore(TsCore *core, const TsCore *owner, const TsInstruction *instruction,
                                const TsPath *path) {
    TsReached reached;
    reached.mask = NULL;
    ts_follow(core, owner, path, &reached);
    int64_t index = ts_lane_count(&reached.window) ? ts_place_of_piece(&reached.window, 0) : -1;
    if (index >= 0)
        return (TsSemaphoreAt){reached.window.area, index};
    if (reached.is_overrun && core->task.is_traced)
        ts_trace_stray(core, instruction, path, &reached);
    if (reached.is_overrun)
        ts_check_overrun(core, instruction, &reached, NULL, true);
    return (TsSemaphoreAt){0};
}

static void hear(TsCore *core, TsSignal *signal) {
    TsClocks *clocks = &core->chips->clocks;
    if (!signal->is_heard && !ts_follows(core, signal->stamp)) {
        ts_clock_join(clocks, &core->clock, signal->clock);
        ts_clock_set(clocks, &core->clock, signal->stamp.core, signal->stamp.time);
    }
    // On a GPU, the next to wait there may be another block.
    signal->is_heard = !ts_is_on_gpu(core);
}

// Two copies between the same cores take one route, so the second cannot overtake the first if it
// starts once that has been sent. JAX's own all-gather relies on this.
static bool may_overtake(const TsSignal *later, const TsSignal *first) {
    const TsTransfer *copy = first->transfer;
    return !(copy->is_remote && copy->read.time && copy->read.core == later->stamp.core &&
             copy->read.time <= later->stamp.time);
}

// Copies in flight count their bytes up together, so one is surely over only if the waits have
// taken more than the others could have given.
static bool is_surely_taken(const TsSemaphore *semaphore, const TsSignal *first) {
    int64_t needed = first->amount;
    bool has_rivals = first->transfer && semaphore->count > 0;
    for (const TsSignal *later = first->next; has_rivals && later && needed <= semaphore->credit;
         later = later->next)
        needed += may_overtake(later, first) ? later->amount : 0;
    return needed <= semaphore->credit;
}

static void retire_first(TsCore *core, TsSemaphore *semaphore) {
    TsChips *chips = core->chips;
    TsSignal *signal = semaphore->first;
    hear(core, signal);
    if (signal->sides & TS_SOURCE_READ)
        signal->transfer->read = ts_now(core);
    if (signal->sides & TS_TARGET_WRITTEN)
        signal->transfer->written = ts_now(core);
    if (ts_job_of(core)->tracer) {
        const TsTransfer *copy = signal->transfer;
        ts_await_event(core, signal->mark);
        if (!copy || (copy->read.time && copy->written.time))
            ts_end_event(core, signal->mark.event);
    }
    semaphore->credit -= signal->amount;
    semaphore->first = signal->next;
    ts_release_transfer(chips, signal->transfer);
    ts_clock_clear(&chips->clocks, &signal->clock);
    signal->next = chips->spare_signals;
    chips->spare_signals = signal;
}

static void take(TsCore *core, TsSemaphore *semaphore, const TsInstruction *wait, int64_t amount) {
    semaphore->count -= amount;
    semaphore->credit += amount;
    while (semaphore->first && is_surely_taken(semaphore, semaphore->first))
        retire_first(core, semaphore);
    int64_t left = semaphore->credit;
    for (TsSignal *signal = semaphore->first; signal && left > 0; signal = signal->next) {
        hear(core, signal);
        left -= signal->amount;
        // Earlier waits took those before, as far as the count can tell.
        if (ts_job_of(core)->tracer && left < amount)
            ts_await_event(core, signal->mark);
        if (signal->sides & TS_SOURCE_READ)
            signal->transfer->partial_waits[0] = wait;
        if (signal->sides & TS_TARGET_WRITTEN)
            signal->transfer->partial_waits[1] = wait;
    }
}

static void look(TsCore *core, const TsSemaphore *semaphore, int64_t amount) {
    int64_t left = semaphore->credit + amount;
    for (TsSignal *signal = semaphore->first; signal && left > 0; signal = signal->next) {
        hear(core, signal);
        left -= signal->amount;
        if (ts_job_of(core)->tracer)
            ts_await_event(core, signal->mark);
        // A GPU's semaphores may be left with a count.
        if (ts_job_of(core)->tracer && ts_is_on_gpu(core))
            ts_end_event(core, signal->mark.event);
    }
}

void ts_signal(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction, int64_t amount,
               TsTransfer *transfer, unsigned sides) {
    TsChips *chips = core->chips;
    if (at.area && core->task.is_traced)
        ts_trace_signal(core, at, instruction, amount, transfer);
    if (!at.area || !amount)
        return;
    TsSemaphore *semaphore = ts_semaphore(at.area, at.index);
    semaphore->count += amount;
    semaphore->last_signal = (TsDeed){instruction, core->task.where};
    chips->engine.memory_state++;
    if (amount < 0) {
        semaphore->credit -= amount;
        return;
    }
    TsSignal *signal = chips->spare_signals;
    signal = signal ? signal : TS_NEW(&ts_pool_of(core)->arena, TsSignal, 1);
    chips->spare_signals = signal->next;
    *signal = (TsSignal){.amount = amount,
                         .deed = semaphore->last_signal,
                         .stamp = ts_now(core),
                         .transfer = transfer,
                         .sides = sides,
                         .mark = core->trace.last};
    ts_retain_transfer(transfer);
    ts_clock_join(&chips->clocks, &signal->clock, core->clock);
    *(semaphore->first ? &semaphore->last->next : &semaphore->first) = signal;
    semaphore->last = signal;
    core->time++;
}

void ts_wait(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction, int64_t amount) {
    if (at.area && ts_job_of(core)->tracer) {
        ts_trace_wait(core, at, instruction, instruction->op == TS_OP_PEEK ? "peek" : NULL, amount);
        if (amount <= 0)
            ts_end_traced_wait(core);
    }
    if (!at.area || amount <= 0)
        return;
    core->wait.instruction = instruction;
    core->wait.area = at.area;
    core->wait.index = at.index;
    core->wait.amount = amount;
    // The others go first, so that all that could end this wait has been sent.
    if (at.area->plan->is_remote || !ts_try_to_end_wait(core))
        core->task.stop = TS_TASK_WAITING;
}

bool ts_try_to_end_wait(TsCore *core) {
    TsSemaphore *semaphore = ts_semaphore(core->wait.area, core->wait.index);
    const TsInstruction *wait = core->wait.instruction;
    if (semaphore->count < core->wait.amount)
        return false;
    core->wait.instruction = NULL;
    if (wait->refs->keeps_count) {
        look(core, semaphore, core->wait.amount);
    } else {
        take(core, semaphore, wait, core->wait.amount);
        core->chips->engine.memory_state++;
    }
    if (ts_job_of(core)->tracer)
        ts_end_traced_wait(core);
    return true;
}

void ts_order_at(TsCore *core, const TsWindow *window, bool releases) {
    TsChips *chips = core->chips;
    if (releases)
        ts_clock_set(&chips->clocks, &core->clock, core->id, core->time);
    for (size_t piece = 0, count = ts_piece_count(window); piece < count; piece++) {
        int64_t key[] = {(int64_t)(intptr_t)window->area, ts_place_of_piece(window, piece)};
        if (key[1] == TS_NO_PLACE)
            continue;
        TsClock **released =
            (TsClock **)ts_table_slot(&ts_pool_of(core)->arena, &chips->releases, key, sizeof key);
        ts_clock_join(&chips->clocks, releases ? released : &core->clock,
                      releases ? core->clock : *released);
    }
    core->time += releases;
}

// The signal to blame is the first that the waits fall short of.
static bool report_leak(TsCore *core, const TsArea *area, int64_t index) {
    const TsSemaphore *semaphore = ts_semaphore(area, index);
    TsDeed blamed = semaphore->last_signal;
    int64_t left = semaphore->credit, signals = 0;
    for (const TsSignal *signal = semaphore->first; signal; signal = signal->next) {
        left -= signal->amount;
        if (left < 0 && !signals++)
            blamed = signal->deed;
    }
    TsFinding finding = ts_fault_in(area, TS_SEMAPHORE_LEAK, blamed.instruction);
    finding.where = blamed.where;
    finding.leak = (TsLeak){{area->plan, index, semaphore->count}, core->task.where, signals};
    return ts_found(&core->task, &finding);
}

bool ts_report_leaks(TsCore *core) {
    const TsChipPlan *plan = core->chips->plan;
    for (size_t i = 0; i < plan->areas.count; i++) {
        const TsArea *area = core->areas[i];
        for (int64_t index = 0; area->plan->memory == TS_SEMAPHORES && index < area->elements;
             index++)
            if (ts_semaphore(area, index)->count && !report_leak(core, area, index))
                return false;
    }
    return true;
}
