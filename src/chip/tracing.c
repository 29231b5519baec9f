#include "chip/tracing.h"

#include "chip/blocks.h"
#include "chip/owners.h"
#include "chip/shadows.h"
#include "chip/trail.h"
#include "trace/witnesses.h"
#include "vm/taints.h"

enum { MOST_LISTED_UNWRITTEN = 1 << 22 };

static TsTracedTask task_at(const TsCore *core, TsWhere where) {
    const int32_t *program = core->task.program;
    return (TsTracedTask){{program[0], program[1], program[2]}, where};
}

static int64_t note_at(TsCore *core, TsEvent *event, TsWhere where) {
    const TsInstruction *instruction = event->instruction;
    bool is_pipelined = !instruction->refs || instruction->refs->is_pipelined;
    event->flags |= is_pipelined ? TS_EVENT_PIPELINED : 0;
    event->task = task_at(core, where);
    event->time = core->task.time++;
    int64_t index = ts_record(ts_job_of(core)->tracer, ts_events_of(core), event);
    core->trace.last = (TsEventMark){index, core->task.time};
    return index;
}

int64_t ts_note_event(TsCore *core, TsEvent *event) {
    return note_at(core, event, core->task.where);
}

void ts_end_event(const TsCore *core, int64_t event) {
    TsKeptEvent *kept = event == TS_NO_EVENT ? NULL : ts_event_at(ts_events_of(core), event);
    if (!kept || !(kept->flags & TS_EVENT_UNFINISHED))
        return;
    kept->flags &= (uint8_t)~TS_EVENT_UNFINISHED;
    kept->end = core->task.time > kept->time ? core->task.time : kept->time;
}

static int64_t count_findings(const TsCore *core) {
    const TsFindings *findings = &core->task.engine->log->findings;
    int64_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].count;
    return count;
}

// A false hint has its value; the ref is known if it is of where a slice starts.
static void trace_check(TsCore *core, TsStep step) {
    static const int64_t nowhere = TS_NOWHERE;
    const TsRefOperands *refs = step.instruction->refs;
    bool is_hint = step.instruction->op == TS_OP_MULTIPLE_OF;
    TsSpread lane = {.inside = TS_LANE_STRAY, .offsets = &nowhere};
    if (refs->ref.area)
        lane.tensor = ts_tensor_of(core, ts_area_of(core, refs->ref.area));
    ts_note_event(core,
                  &(TsEvent){.kind = TS_EVENT_CHECK,
                             .instruction = step.instruction,
                             .operation = is_hint ? "hint" : ts_ops[step.instruction->op].name,
                             .lanes = &lane,
                             .amount = is_hint ? step.operands[0]->base : 0});
}

// A GPU's asynchronous operation is known by its ISSUE, and a load by its arrival too. Those have
// no events of their own, so they share the moment of an access. So does the read of an atomic.
static bool shares_moment(const TsCore *core, const TsInstruction *instruction) {
    const TsRefOperands *refs = instruction->refs;
    switch (instruction->op) {
    case TS_OP_ISSUE:
    case TS_OP_VIEW:
    case TS_OP_FORGET: return true;
    case TS_OP_READ: return refs->is_atomic;
    case TS_OP_WRITE: return refs->is_async && core->issued && core->issued->queue == TS_BULK_LOADS;
    default: return false;
    }
}

TsTile *ts_run_traced(TsTask *task, TsStep step, TsTile *(*run)(TsTask *, TsStep)) {
    TsCore *core = (TsCore *)task;
    bool is_traced = task->is_traced;
    int64_t findings = is_traced ? count_findings(core) : 0, time = task->time;
    core->trace.last = (TsEventMark){TS_NO_EVENT, time};
    TsTile *result = run(task, step);
    if (is_traced && task->time == time && count_findings(core) != findings)
        trace_check(core, step);
    task->where.moment += !shares_moment(core, step.instruction);
    return result;
}

// Steps

static bool is_named(const TsCore *core, TsWhere where) {
    TsTracedTask task = task_at(core, where);
    return ts_is_named(ts_job_of(core)->tracer, &task);
}

void ts_trace_core(TsCore *core) {
    const TsChipPlan *plan = core->chips->plan;
    const TsJob *job = ts_job_of(core);
    TsTask *task = &core->task;
    TsGridPoint point = {.count = 1};
    if (plan->gpu.dialect == TS_GLUON)
        point = (TsGridPoint){3, task->program, job->grid, task->number, job->programs};
    bool has_steps = plan->grid_rank && plan->gpu.dialect != TS_GLUON;
    task->is_traced =
        is_named(core, task->where) || (!has_steps && ts_is_sampled(&job->tracer->sample, point));
    task->time = 0;
    core->trace = (TsCoreTrace){.wait = TS_NO_EVENT};
}

bool ts_is_step_sampled(const TsCore *core, TsStep step, int64_t number) {
    int rank = core->chips->plan->grid_rank;
    int32_t ids[TS_MAX_GRID_RANK], sizes[TS_MAX_GRID_RANK];
    TsGridPoint point = {rank, ids, sizes, number, 1};
    for (int axis = rank; axis--; number /= sizes[axis]) {
        sizes[axis] = (int32_t)ts_clamped(step.operands[rank + axis]->base, 1, INT32_MAX);
        ids[axis] = (int32_t)(number % sizes[axis]);
        if (__builtin_mul_overflow(point.count, sizes[axis], &point.count))
            point.count = INT64_MAX;
    }
    return ts_is_sampled(&ts_job_of(core)->tracer->sample, point);
}

// An input that is all of its array was fetched before the core knew its first step.
static void trace_early_fetches(TsCore *core) {
    for (size_t i = 0; i < core->chips->plan->areas.count; i++)
        if (core->areas[i]->block.is_placed)
            ts_trace_fetch(core, core->areas[i]);
}

void ts_trace_grid_step(TsCore *core, TsStep step, TsWhere last) {
    int rank = core->chips->plan->grid_rank;
    TsCoreTrace *trace = &core->trace;
    TsLog *log = core->task.engine->log;
    uint64_t number = 0;
    for (int axis = 0; axis < rank; axis++) {
        log->grid[axis] = (int32_t)step.operands[rank + axis]->base;
        number = number * (uint64_t)log->grid[axis] + (uint64_t)step.operands[axis]->base;
    }
    trace->last_step = last;
    trace->was_traced = core->task.is_traced;
    core->task.is_traced = ts_is_step_sampled(core, step, (int64_t)(number & INT64_MAX)) ||
                           is_named(core, core->task.where);
    if (!core->task.is_traced && core->task.where.untraced_steps < INT32_MAX)
        core->task.where.untraced_steps++;
    if (!trace->has_stepped && !trace->was_traced && core->task.is_traced)
        trace_early_fetches(core);
    trace->has_stepped = true;
}

// Memory

static const uint32_t *marks_to_read(const TsCore *core, const TsWindow *window) {
    return ts_mark_stale(core, window, ts_marks_in(core, window));
}

static TsLaneState state_outside(const TsReached *reached, bool may_overhang) {
    return reached->is_overrun && !may_overhang ? TS_LANE_STRAY : TS_LANE_PADDING;
}

void ts_trace_ref(TsCore *core, TsStep step, const TsReached *reached, bool may_overhang) {
    const TsInstruction *access = step.instruction;
    const TsRefOperands *refs = access->refs;
    bool writes = access->op == TS_OP_WRITE;
    TsLaneFacts facts = {.outside = state_outside(reached, may_overhang)};
    // The write that follows stands for both, unless the read is refused.
    if (!writes && facts.outside != TS_LANE_STRAY &&
        (refs->is_atomic || (refs->is_incidental && access->is_unused)))
        return;
    if (ts_lane_count(&reached->window) == step.type->lanes) {
        TsTile *taints =
            writes ? ts_taints_of(ts_pool_of(core), step.operands[TS_REF_VALUE]) : NULL;
        facts.mask = reached->mask;
        facts.marks = taints   ? ts_marks(taints)
                      : writes ? NULL
                               : marks_to_read(core, &reached->window);
    }
    TsChart chart;
    ts_chart_path(&chart, core, &refs->ref, reached, facts);
    ts_note_event(core, &(TsEvent){.kind = refs->is_atomic ? TS_EVENT_ATOMIC
                                           : writes        ? TS_EVENT_STORE
                                                           : TS_EVENT_LOAD,
                                   .flags = refs->is_async ? TS_EVENT_ASYNC : 0,
                                   .instruction = access,
                                   .lanes = &chart.spread});
}

void ts_trace_copy(TsCore *core, const TsInstruction *copy, const TsReached *from,
                   const TsReached *to, unsigned overhangs) {
    TsLaneFacts read = {state_outside(from, overhangs & TS_SOURCE_READ),
                        .marks = marks_to_read(core, &from->window)};
    TsLaneFacts written = {.outside = state_outside(to, overhangs & TS_TARGET_WRITTEN)};
    if (ts_lane_count(&from->window) == ts_lane_count(&to->window))
        written.marks = read.marks;
    TsChart source, target;
    ts_chart_path(&source, core, &copy->refs->source, from, read);
    ts_chart_path(&target, core, &copy->refs->ref, to, written);
    ts_note_event(core, &(TsEvent){.kind = TS_EVENT_COPY,
                                   .flags = TS_EVENT_ASYNC | TS_EVENT_UNFINISHED,
                                   .instruction = copy,
                                   .operation = copy->refs->peer.move_count ? "remote_copy" : NULL,
                                   .lanes = &target.spread,
                                   .source = &source.spread});
}

void ts_trace_stray(TsCore *core, const TsInstruction *instruction, const TsPath *path,
                    const TsReached *reached) {
    TsChart chart;
    ts_chart_path(&chart, core, path, reached, (TsLaneFacts){.outside = TS_LANE_STRAY});
    TsEventMark copy = core->trace.last;
    ts_note_event(core, &(TsEvent){.kind = TS_EVENT_CHECK,
                                   .instruction = instruction,
                                   .operation = "semaphore",
                                   .lanes = &chart.spread});
    core->trace.last = copy;
}

static void chart_in_array(TsChart *chart, const TsCore *core, const TsArea *block,
                           TsLaneFacts facts) {
    TsBox box = ts_box_of_block(block);
    uint32_t squeezed = 0;
    for (int axis = 0; axis < box.rank; axis++)
        squeezed |= (uint32_t)block->plan->axes[axis].is_squeezed << axis;
    ts_chart_box(chart, core, ts_area_of(core, block->plan->array), &box, squeezed, facts);
}

// Lane for lane, the block is as its part of the array is.
static void chart_both(TsChart *in_array, TsChart *in_block, const TsCore *core,
                       const TsArea *block, TsLaneFacts facts) {
    chart_in_array(in_array, core, block, facts);
    TsBox whole = {.rank = block->plan->shape.rank};
    memcpy(whole.ends, block->plan->shape.dims, sizeof whole.ends);
    ts_chart_box(in_block, core, block, &whole, 0, (TsLaneFacts){.outside = TS_LANE_PADDING});
    const TsSpread *like = &in_array->spread;
    TsSpread *own = &in_block->spread;
    for (int axis = 0; axis < like->rank; axis++) {
        own->axes[axis].start = like->axes[axis].start;
        own->axes[axis].end = like->axes[axis].end;
    }
    own->inside = like->inside == TS_LANE_ACTIVE ? TS_LANE_ACTIVE : TS_LANE_PADDING;
    own->states = like->states;
}

static void trace_fetch(TsCore *core, TsArea *block, TsLaneState outside) {
    TsLaneFacts facts = {outside, .marks_inside = true};
    if (!block->block.is_dropped) {
        TsWindow part = ts_window_in_array(core, block);
        facts.marks = ts_marks_in(core, &part);
    }
    TsChart in_array, in_block;
    chart_both(&in_array, &in_block, core, block, facts);
    ts_note_event(core, &(TsEvent){.kind = TS_EVENT_COPY,
                                   .instruction = &block->plan->index_map,
                                   .operation = "fetch",
                                   .lanes = &in_block.spread,
                                   .source = &in_array.spread});
}

void ts_trace_fetch(TsCore *core, TsArea *block) {
    trace_fetch(core, block, TS_LANE_PADDING);
}

static void trace_place(TsCore *core, TsArea *block, const TsInstruction *instruction,
                        const char *operation, TsLaneState outside) {
    TsChart chart;
    chart_in_array(&chart, core, block, (TsLaneFacts){.outside = outside});
    ts_note_event(core, &(TsEvent){.kind = TS_EVENT_CHECK,
                                   .instruction = instruction,
                                   .operation = operation,
                                   .lanes = &chart.spread});
}

void ts_trace_outside_block(TsCore *core, TsArea *block, bool is_allowed) {
    if (block->plan->role == TS_INPUT_BLOCK && !ts_is_on_gpu(core))
        trace_fetch(core, block, is_allowed ? TS_LANE_PADDING : TS_LANE_STRAY);
    else if (!is_allowed)
        trace_place(core, block, &block->plan->index_map, "block", TS_LANE_STRAY);
}

void ts_trace_revisit(TsCore *core, TsArea *block) {
    trace_place(core, block, &block->plan->declaration, "revisit", TS_LANE_PADDING);
}

void ts_trace_flush(TsCore *core, TsArea *block, TsWhere now, bool is_last) {
    TsWhere first = core->task.where, last = is_last ? now : core->trace.last_step;
    if (!(is_last ? core->task.is_traced : core->trace.was_traced) && !is_named(core, first))
        return;
    TsWindow whole = ts_whole_window(block);
    TsChart in_array, in_block;
    chart_both(&in_array, &in_block, core, block,
               (TsLaneFacts){TS_LANE_PADDING, .marks = ts_marks_in(core, &whole)});
    last.moment = first.moment;
    note_at(core,
            &(TsEvent){.kind = TS_EVENT_COPY,
                       .instruction = &block->plan->index_map,
                       .operation = "write_back",
                       .alias = {&block->plan->declaration, first},
                       .lanes = &in_array.spread,
                       .source = &in_block.spread},
            last);
}

// The lanes are those of the finding's box. In a very large one with holes, they are left out.
void ts_trace_unwritten(TsCore *core, TsArea *array, const TsFinding *finding) {
    const TsBox *box = &finding->box;
    TsWindow window = ts_whole_window(array);
    for (int axis = 0; axis < box->rank; axis++) {
        window.first += box->starts[axis] * window.strides[axis];
        window.dims[axis] = (int32_t)(box->ends[axis] - box->starts[axis]);
    }
    size_t lanes = ts_lane_count(&window);
    bool has_holes = lanes != finding->lanes,
         is_shown = !has_holes || lanes <= MOST_LISTED_UNWRITTEN;
    TsLaneFacts facts = {TS_LANE_PADDING,
                         .marks = has_holes && is_shown ? ts_marks_in(core, &window) : NULL};
    TsChart chart;
    ts_chart_box(&chart, core, array, box, 0, facts);
    chart.spread.inside = TS_LANE_UNDEFINED;
    note_at(core,
            &(TsEvent){.kind = TS_EVENT_CHECK,
                       .instruction = finding->instruction,
                       .operation = "unwritten",
                       .lanes = is_shown ? &chart.spread : NULL},
            finding->where);
}

// Semaphores

void ts_trace_signal(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction,
                     int64_t amount, const TsTransfer *transfer) {
    if (!transfer) {
        ts_note_event(core, &(TsEvent){.kind = TS_EVENT_SIGNAL,
                                       .flags = amount > 0 ? TS_EVENT_UNFINISHED : 0,
                                       .instruction = instruction});
    }
    if (core->trace.last.event == TS_NO_EVENT)
        return;
    TsKeptEvent *kept = ts_event_at(ts_events_of(core), core->trace.last.event);
    kept->tensors[TS_SEMAPHORE] = ts_tensor_of(core, at.area);
    kept->slot = at.index;
    kept->amount = amount;
    if (!amount)
        kept->flags &= (uint8_t)~TS_EVENT_UNFINISHED;
}

void ts_trace_wait(TsCore *core, TsSemaphoreAt at, const TsInstruction *wait, const char *operation,
                   int64_t amount) {
    TsEvent event = {.kind = TS_EVENT_WAIT,
                     .flags = TS_EVENT_UNFINISHED,
                     .instruction = wait,
                     .operation = operation,
                     .semaphore = at.area ? ts_tensor_of(core, at.area) : (TsTracedTensor){0},
                     .slot = at.index,
                     .amount = amount};
    core->trace.wait = core->task.is_traced ? ts_note_event(core, &event) : TS_NO_EVENT;
}

void ts_await_event(TsCore *core, TsEventMark mark) {
    ts_link_events(ts_events_of(core), core->trace.wait, mark.event);
    core->task.time = mark.after > core->task.time ? mark.after : core->task.time;
}

void ts_end_traced_wait(TsCore *core) {
    ts_end_event(core, core->trace.wait);
    core->trace.wait = TS_NO_EVENT;
}
