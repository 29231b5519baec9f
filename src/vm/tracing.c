#include "vm/tracing.h"

#include "trace/witnesses.h"
#include "vm/gang.h"
#include "vm/taints.h"

#include <stdlib.h>

static TsTracedTask identity_of(const TsTask *task) {
    return (TsTracedTask){{task->program[0], task->program[1], task->program[2]}, task->where};
}

void ts_begin_trace(TsTask *task) {
    const TsJob *job = task->engine->job;
    TsTracedTask identity = identity_of(task);
    task->time = task->where.moment = 0;
    task->is_traced =
        task->gang
            ? task->gang->trace->count > 0
            : ts_is_traced(job->tracer, &identity,
                           (TsGridPoint){3, task->program, job->grid, task->number, job->programs});
}

// How many programs an instruction of the task has events in.
static int traced_programs(const TsTask *task) {
    return !task->is_traced ? 0 : task->gang ? task->gang->trace->count : 1;
}

static int64_t record(TsTask *task, int program, TsEvent *event) {
    const TsTracer *tracer = task->engine->job->tracer;
    event->task = identity_of(task);
    event->time = task->time;
    if (!task->gang)
        return ts_record(tracer, &task->engine->log->events, event);
    TsEvents *events = &task->gang->trace->events[program];
    event->task.program[0] += task->gang->trace->members[program];
    int64_t index = ts_record(tracer, events, event);
    if (index != TS_NO_EVENT)
        ts_event_at(events, index)->instruction = NULL;
    return TS_NO_EVENT;
}

static void pass_time(TsTask *task) {
    task->where.moment++;
    task->time += task->is_traced;
}

int64_t ts_trace(TsTask *task, TsEvent *event) {
    int64_t index = TS_NO_EVENT;
    for (int program = 0; program < traced_programs(task); program++)
        index = record(task, program, event);
    pass_time(task);
    return index;
}

// The lanes of one program among those of a tile: all, or else one index of its first axis.
typedef struct {
    int first_axis;
    int32_t member;
    size_t first, count;
} Share;

// Every lane is active, and at offset 0. Out of its axes, a spread is left as it is: it is large.
static void start_spread(TsSpread *spread, const TsType *type, int first_axis) {
    spread->tensor = (TsTracedTensor){0};
    spread->rank = type->rank - first_axis;
    spread->lane_bytes = 0;
    for (int axis = 0; axis < spread->rank; axis++) {
        int32_t size = type->dims[axis + first_axis];
        spread->axes[axis] = (TsSpreadAxis){.size = size, .end = size};
    }
    spread->base = 0;
    spread->inside = TS_LANE_ACTIVE;
    spread->outside = TS_LANE_MASKED;
    spread->offsets = NULL;
    spread->states = NULL;
    spread->origins = NULL;
    spread->placement = spread->bounds = NULL;
    spread->asked = NULL;
}

static void set_offsets(TsPool *pool, TsSpread *spread, TsTile *offsets, Share share) {
    bool is_row = offsets->form == TS_STRIDED && offsets->rank == 1;
    const TsTile *sum = is_row ? NULL : ts_as_sum(pool, offsets);
    if (!sum) {
        spread->offsets = ts_items(ts_packed(pool, offsets)) + share.first;
        return;
    }
    spread->base = sum->base;
    if (sum->form == TS_UNIFORM)
        return;
    spread->base += share.first_axis ? ts_sum_term(sum, 0, share.member) : 0;
    for (int axis = 0; axis < spread->rank; axis++) {
        const TsTile *vector = sum->vectors[axis + share.first_axis];
        spread->axes[axis].stride = sum->strides[axis + share.first_axis];
        spread->axes[axis].terms = vector ? ts_items(vector) : NULL;
    }
}

static void set_box(TsSpread *spread, const TsTile *box, Share share) {
    bool is_on = box->form == TS_BOX || box->base;
    if (box->form == TS_BOX && share.first_axis)
        is_on = box->intervals[0].start <= share.member && share.member < box->intervals[0].end;
    spread->inside = is_on ? TS_LANE_ACTIVE : TS_LANE_MASKED;
    for (int axis = 0; is_on && box->form == TS_BOX && axis < spread->rank; axis++) {
        spread->axes[axis].start = box->intervals[axis + share.first_axis].start;
        spread->axes[axis].end = box->intervals[axis + share.first_axis].end;
    }
}

// Lanes that the mask leaves out are in the state `off`.
static uint8_t *states_from(TsPool *pool, TsTile *mask, Share share, TsLaneState off) {
    const char *is_on = ts_packed(pool, mask)->data + share.first;
    uint8_t *states = (uint8_t *)ts_scratch(pool, share.count)->data;
    for (size_t lane = 0; lane < share.count; lane++)
        states[lane] = is_on[lane] ? TS_LANE_ACTIVE : (uint8_t)off;
    return states;
}

// `taints` may be NULL.
static void mark_tainted(uint8_t *states, const TsTile *taints, Share share, TsLaneState state) {
    const uint32_t *marks = taints ? (const uint32_t *)taints->data + share.first : NULL;
    for (size_t lane = 0; marks && lane < share.count; lane++)
        states[lane] =
            marks[lane] && states[lane] == TS_LANE_ACTIVE ? (uint8_t)state : states[lane];
}

static void mark_refused(const TsReach *reach, uint8_t *states, Share share) {
    for (size_t lane = 0; lane < share.count; lane++) {
        if (states[lane] == TS_LANE_MASKED)
            continue;
        int64_t offset;
        const TsBuffer *buffer = ts_buffer_of_lane(reach, share.first + lane, &offset);
        if (!reach->places[share.first + lane])
            states[lane] = TS_LANE_STRAY;
        else if (!ts_view_holds(&buffer->view, (TsSpan){offset, offset + reach->lanes.bytes}))
            states[lane] = TS_LANE_OUT_OF_VIEW;
    }
}

// Of the lanes that it moves; NULL if it is plain that all are defined.
static TsTile *taints_of_moved(const TsReach *reach, TsStep step) {
    TsTile *value = step.operands[TS_VALUE];
    if (reach->undefined || step.instruction->op == TS_OP_LOAD || !value->shadow)
        return reach->undefined;
    return value->taint && ts_surely_implies(step.operands[TS_MASK], value->shadow)
               ? NULL
               : ts_taints_of(&reach->task->engine->pool, value);
}

static void set_states(TsReach *reach, TsStep step, TsSpread *spread, Share share) {
    TsPool *pool = &reach->task->engine->pool;
    TsTile *mask = step.operands[TS_MASK], *taints = taints_of_moved(reach, step);
    const TsTile *box = ts_as_box(pool, mask);
    bool is_off = box && box->form == TS_UNIFORM && !box->base;
    bool is_astray = step.operands[TS_OFFSET]->shadow || step.operands[TS_ORIGIN]->shadow ||
                     reach->has_bad_lanes;
    if (box && (is_off || !(taints || is_astray))) {
        set_box(spread, box, share);
        return;
    }
    uint8_t *states = states_from(pool, mask, share, TS_LANE_MASKED);
    if (reach->has_bad_lanes)
        mark_refused(reach, states, share);
    mark_tainted(states, ts_taints_of(pool, step.operands[TS_OFFSET]), share, TS_LANE_UNDEFINED);
    mark_tainted(states, ts_taints_of(pool, step.operands[TS_ORIGIN]), share, TS_LANE_UNDEFINED);
    mark_tainted(states, taints, share, TS_LANE_UNDEFINED);
    spread->states = states;
}

// For pointers that were made from integers, or selected. The tensor is the first active lane's.
static void locate_lanes(TsTask *task, TsStep step, TsSpread *spread, Share share) {
    TsPool *pool = &task->engine->pool;
    const TsBuffers *buffers = &task->engine->job->buffers;
    TsLanes lanes = {.origins = (const int32_t *)ts_packed(pool, step.operands[TS_ORIGIN])->data,
                     .offsets = ts_items(ts_packed(pool, step.operands[TS_OFFSET]))};
    const char *is_on = ts_packed(pool, step.operands[TS_MASK])->data + share.first;
    int64_t *offsets = (int64_t *)ts_scratch(pool, share.count * sizeof *offsets)->data;
    int32_t *origins = (int32_t *)ts_scratch(pool, share.count * sizeof *origins)->data;
    size_t first = 0;
    bool differ = false;
    for (size_t lane = 0; lane < share.count; lane++) {
        const TsBuffer *buffer =
            ts_locate_lane(buffers, &lanes, share.first + lane, offsets + lane);
        origins[lane] = (int32_t)(buffer - buffers->all.items);
        differ |= origins[lane] != origins[0];
        first = is_on[first] || !is_on[lane] ? first : lane;
    }
    spread->tensor.buffer = ts_buffer(buffers, origins[first]);
    spread->offsets = offsets;
    spread->origins = differ ? origins : NULL;
}

static void trace_share(TsReach *reach, TsStep step, int program) {
    TsTask *task = reach->task;
    const TsInstruction *access = step.instruction;
    Share share = {.count = step.type->lanes};
    if (access->has_members) {
        int32_t member = task->gang->trace->members[program];
        size_t count = step.type->lanes / (size_t)step.type->dims[0];
        share = (Share){1, member, (size_t)member * count, count};
    }
    TsSpread spread;
    start_spread(&spread, step.type, share.first_axis);
    spread.lane_bytes = step.type->bytes;
    const TsTile *origin = step.operands[TS_ORIGIN];
    spread.tensor.buffer = ts_buffer(&task->engine->job->buffers, origin->base);
    if (origin->form == TS_UNIFORM && !spread.tensor.buffer->is_stray)
        set_offsets(&task->engine->pool, &spread, step.operands[TS_OFFSET], share);
    else
        locate_lanes(task, step, &spread, share);
    set_states(reach, step, &spread, share);
    TsEventKind kind = access->op == TS_OP_LOAD    ? TS_EVENT_LOAD
                       : access->op == TS_OP_STORE ? TS_EVENT_STORE
                                                   : TS_EVENT_ATOMIC;
    record(task, program, &(TsEvent){.kind = kind, .instruction = access, .lanes = &spread});
}

void ts_trace_access(TsReach *reach, TsStep step) {
    for (int program = 0; program < traced_programs(reach->task); program++)
        trace_share(reach, step, program);
    pass_time(reach->task);
}

static void trace_dot(TsTask *task, TsStep step) {
    // What is the same in every program is computed once for many.
    if (task->at <= task->engine->job->kernel->entry)
        return;
    const TsType *left = step.operands[0]->type;
    TsSpread spread;
    start_spread(&spread, step.type, 0);
    ts_trace(task, &(TsEvent){.kind = TS_EVENT_DOT,
                              .instruction = step.instruction,
                              .lanes = &spread,
                              .amount = left->dims[left->rank - 1]});
}

void ts_trace_step(TsTask *task, TsStep step) {
    TsOpcode op = step.instruction->op;
    if (op == TS_OP_DOT)
        trace_dot(task, step);
    else if (op == TS_OP_BARRIER || op == TS_OP_ORDER)
        ts_trace(task, &(TsEvent){.kind = TS_EVENT_FENCE,
                                  .instruction = step.instruction,
                                  .operation = op == TS_OP_BARRIER ? "barrier" : NULL});
}

void ts_trace_check(TsTask *task, const TsInstruction *check, const TsType *type, TsTile *holds,
                    size_t lane) {
    TsPool *pool = &task->engine->pool;
    // A gang is about to disband.
    if (task->gang || !task->is_traced) {
        pass_time(task);
        return;
    }
    TsSpread spread;
    start_spread(&spread, type, 0);
    uint8_t *states = states_from(pool, holds ? holds : ts_uniform(pool, type->as_i1, 1),
                                  (Share){.count = type->lanes}, TS_LANE_STRAY);
    states[lane] = TS_LANE_STRAY;
    spread.states = states;
    ts_trace(task, &(TsEvent){.kind = TS_EVENT_CHECK,
                              .instruction = check,
                              .operation = check->op == TS_OP_ASSERT ? "assert" : "hint",
                              .lanes = &spread});
}

bool ts_begin_gang_trace(TsGangTrace **kept, const TsJob *job, int64_t first) {
    TsGangTrace *trace = *kept = *kept ? *kept : calloc(1, sizeof *trace);
    if (!trace)
        return false;
    const TsSample *sample = &job->tracer->sample;
    int64_t end = first + job->plan.gang_size;
    for (size_t i = 0; i < job->tracer->witness_count; i++) {
        const int32_t *ids = job->tracer->witnesses[i].task.program;
        int64_t number = ids[0] + job->grid[0] * (ids[1] + (int64_t)job->grid[1] * ids[2]);
        if (first <= number && number < end)
            return false;
    }
    trace->count = 0;
    for (int64_t next = first; (next = ts_next_sampled(sample, job->grid, next)) < end; next++) {
        if (trace->count == TS_MOST_TRACED_MEMBERS)
            return false;
        ts_clear_events(&trace->events[trace->count]);
        trace->members[trace->count++] = (int32_t)(next - first);
    }
    return true;
}

void ts_end_gang_trace(TsGangTrace *trace, const TsJob *job, TsLog *log) {
    for (int i = 0; i < trace->count; i++)
        ts_move_events(job->tracer, &log->events, &trace->events[i]);
}

void ts_free_gang_trace(TsGangTrace *trace) {
    for (int i = 0; trace && i < TS_MOST_TRACED_MEMBERS; i++)
        ts_free_events(&trace->events[i]);
    free(trace);
}
