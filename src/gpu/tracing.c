#include "gpu/tracing.h"

#include "check/superseded.h"

// The events of one operation, which are adjacent; or one arrival.
struct TsFlight {
    TsFlight *next;
    int64_t first, end;
    int64_t main; // which waits are linked to
    int64_t after;
    TsFlights
        *covers;     // of an arrival that comes once a queue is done: that queue's, up to `number`
    uint64_t number; // in its queue
    bool is_read;    // a wait has freed its source
};

static const struct {
    const char *operation, *wait;
} words[TS_QUEUE_COUNT] = {
    [TS_BULK_LOADS] = {"tma_load", "wait_tma_load"},
    [TS_BULK_STORES] = {"tma_store", "wait_tma_store"},
    [TS_COPIES] = {"cp_async", "wait_cp_async"},
    [TS_WGMMAS] = {"wgmma", "wait_wgmma"},
    [TS_TCGEN] = {"tcgen05", "wait_tcgen05"},
    [TS_TENSOR_LOADS] = {"tmem_load", "wait_tmem_load"},
    [TS_TENSOR_STORES] = {"tmem_store", "wait_tmem_store"},
};

void ts_forget_flights(TsThread *thread) {
    thread->core.trace = (TsCoreTrace){.wait = TS_NO_EVENT};
    thread->trace = (TsThreadTrace){0};
    for (int queue = 0; queue < TS_QUEUE_COUNT; queue++)
        thread->queues[queue].flights = (TsFlights){0};
}

void ts_move_flights(TsFlights *to, TsFlights *from) {
    if (from->first) {
        *(to->first ? &to->last->next : &to->first) = from->first;
        to->last = from->last;
    }
    to->after = from->after > to->after ? from->after : to->after;
    *from = (TsFlights){0};
}

static TsFlight *add_flight(TsThread *thread, TsFlights *flights, int64_t event) {
    TsFlight *flight = TS_NEW(&ts_pool_of(&thread->core)->arena, TsFlight, 1);
    *flight = (TsFlight){.first = event, .end = event + 1, .main = event};
    flight->after = thread->core.task.time;
    ts_move_flights(flights, &(TsFlights){flight, flight, flight->after});
    return flight;
}

// Dots, and accesses through pointers, do not say that they are asynchronous; their line does.
static bool belongs(const TsThread *thread, const TsKeptEvent *event) {
    const TsTask *task = &thread->core.task;
    TsTracedTask own = {.where = task->where};
    if (event->kind == TS_EVENT_CHECK || !ts_same_task(&event->task, &own))
        return false;
    TsOpcode op = event->instruction->op;
    return op == TS_OP_DOT || ts_ops[op].form == TS_FORM_ACCESS
               ? ts_same_location(event->location, thread->trace.issue->location)
               : (op == TS_OP_READ || op == TS_OP_WRITE) && event->instruction->refs->is_async;
}

// Takes what has been recorded since the last look into the last ISSUE, for as long as it belongs.
static void gather(TsThread *thread) {
    TsThreadTrace *trace = &thread->trace;
    TsEvents *events = ts_events_of(&thread->core);
    for (; trace->issue && trace->seen < events->count; trace->seen++) {
        TsKeptEvent *event = ts_event_at(events, trace->seen);
        TsQueue queue = trace->issue->refs->queue;
        if (!belongs(thread, event)) {
            trace->issue = NULL;
            return;
        }
        event->flags |= TS_EVENT_ASYNC | TS_EVENT_UNFINISHED;
        event->operation = words[queue].operation;
        if (!trace->flight) {
            trace->flight = add_flight(thread, &thread->queues[queue].flights, trace->seen);
            trace->flight->number = thread->queues[queue].issued;
        } else if (trace->seen == events->count - 1 && ts_fuse_copy(events)) {
            trace->seen--;
        }
        TsFlight *flight = trace->flight;
        flight->end = trace->seen + 1;
        flight->after = thread->core.task.time;
        if (ts_event_at(events, flight->main)->kind != TS_EVENT_DOT)
            flight->main = trace->seen;
    }
}

static void note_fence(TsThread *thread, const TsInstruction *instruction) {
    if (thread->core.task.is_traced)
        ts_note_event(&thread->core, &(TsEvent){.kind = TS_EVENT_FENCE,
                                                .instruction = instruction,
                                                .operation = ts_ops[instruction->op].name});
}

// The first of the threads waits for the others, which signal.
static void trace_join(TsThread *thread, const TsInstruction *join) {
    TsCore *core = &thread->core;
    if (thread->fork_count)
        ts_trace_wait(core, (TsSemaphoreAt){0}, join, "join",
                      thread->forks[thread->fork_count - 1].count - 1);
    else if (core->task.is_traced)
        ts_note_event(core, &(TsEvent){.kind = TS_EVENT_SIGNAL,
                                       .instruction = join,
                                       .operation = "join",
                                       .amount = 1});
}

static TsTile *run(TsTask *task, TsStep step) {
    TsThread *thread = (TsThread *)task;
    const TsInstruction *instruction = step.instruction;
    const TsRefOperands *refs = instruction->refs;
    switch (instruction->op) {
    case TS_OP_ISSUE:
        thread->trace = (TsThreadTrace){instruction, .seen = ts_events_of(&thread->core)->count};
        break;
    case TS_OP_COMMIT:
    case TS_OP_FENCE:
    case TS_OP_FORK: note_fence(thread, instruction); break;
    case TS_OP_JOIN: trace_join(thread, instruction); break;
    case TS_OP_AWAIT:
        ts_trace_wait(&thread->core, (TsSemaphoreAt){0}, instruction, words[refs->queue].wait,
                      ts_number_of(&thread->core, refs->amount));
        break;
    default: break;
    }
    TsTile *result = ts_run_on_gpu(task, step);
    if (instruction->op == TS_OP_AWAIT || instruction->op == TS_OP_TEST_PHASE)
        ts_end_traced_wait(&thread->core);
    return result;
}

TsTile *ts_run_traced_on_gpu(TsTask *task, TsStep step) {
    gather((TsThread *)task);
    TsTile *result = ts_run_traced(task, step, run);
    gather((TsThread *)task);
    return result;
}

// A load has no event for its arrival: the copy itself names the barrier.
static void trace_load(TsThread *thread, TsBarrierAt at, int64_t bytes, TsFlights *flights) {
    TsFlights *loads = &thread->queues[TS_BULK_LOADS].flights;
    if (loads->first) {
        TsKeptEvent *copy = ts_event_at(ts_events_of(&thread->core), loads->last->main);
        copy->tensors[TS_SEMAPHORE] = ts_tensor_of(&thread->core, at.area);
        copy->slot = at.index;
        copy->amount = bytes;
    }
    ts_move_flights(flights, loads);
}

void ts_trace_arrival(TsThread *thread, const TsInstruction *arrive, TsBarrierAt at,
                      TsFlights *flights) {
    TsCore *core = &thread->core;
    const TsRefOperands *refs = arrive->refs;
    int64_t bytes = (int32_t)ts_number_of(core, refs->bytes);
    if (refs->when == TS_WHEN_LOADED)
        trace_load(thread, at, bytes, flights);
    else if (core->task.is_traced)
        ts_note_event(
            core, &(TsEvent){.kind = TS_EVENT_SIGNAL,
                             .instruction = arrive,
                             .operation = bytes ? "expect" : "arrive",
                             .semaphore = ts_tensor_of(core, at.area),
                             .slot = at.index,
                             .amount = bytes ? bytes : (int32_t)ts_number_of(core, refs->amount)});
    TsQueueState *queue = &thread->queues[refs->queue];
    bool covers = refs->when == TS_WHEN_DONE && queue->flights.first;
    if (covers || core->trace.last.event != TS_NO_EVENT) {
        TsFlight *arrival = add_flight(thread, flights, core->trace.last.event);
        arrival->covers = covers ? &queue->flights : NULL;
        arrival->number = queue->issued;
    }
    ts_move_flights(flights, &(TsFlights){.after = core->task.time});
    thread->trace.flight = NULL;
}

void ts_trace_prepare(TsThread *thread, const TsInstruction *prepare, TsBarrierAt at) {
    TsCore *core = &thread->core;
    int64_t arrivals = (int32_t)ts_number_of(core, prepare->refs->amount);
    ts_note_event(core, &(TsEvent){.kind = TS_EVENT_FENCE,
                                   .instruction = prepare,
                                   .operation = arrivals ? "init" : "invalidate",
                                   .semaphore = ts_tensor_of(core, at.area),
                                   .slot = at.index,
                                   .amount = arrivals});
}

static void land(TsThread *thread, const TsFlight *flight) {
    ts_await_event(&thread->core, (TsEventMark){flight->main, flight->after});
    for (int64_t event = flight->first; event < flight->end; event++)
        ts_end_event(&thread->core, event);
}

void ts_await_phase(TsThread *thread, const TsFlights *flights) {
    ts_await_event(&thread->core, (TsEventMark){TS_NO_EVENT, flights->after});
    for (const TsFlight *flight = flights->first; flight; flight = flight->next) {
        if (flight->covers)
            ts_await_flights(thread, flight->covers, flight->number, false);
        land(thread, flight);
    }
    ts_end_traced_wait(&thread->core);
}

// A later wait, for the writes too, is linked to the same stores.
void ts_await_flights(TsThread *thread, TsFlights *flights, uint64_t over, bool only_reads) {
    for (TsFlight *flight = flights->first; flight && flight->number <= over;
         flight = flight->next) {
        if (!only_reads || !flight->is_read)
            land(thread, flight);
        flight->is_read = true;
        flights->first = only_reads ? flights->first : flight->next;
    }
}
