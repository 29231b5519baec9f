// The pipeline of a pallas_call. A block stays for as long as its indices do; then an input's next
// is fetched, and an output is written out and starts again undefined.
#include "chip/blocks.h"

#include "chip/blanks.h"
#include "chip/crew.h"
#include "chip/loans.h"
#include "chip/originals.h"
#include "chip/owners.h"
#include "chip/touches.h"
#include "chip/tracing.h"

// A block of an output that has been written out.
typedef struct {
    TsDeed deed;
    uint32_t group;
    bool was_written;
} Visit;

// The part of a block that is in its array, on both sides.
typedef struct {
    TsWindow in_array, in_block;
    bool is_partial;
} Overlap;

static int64_t start_along(const TsArea *block, int axis) {
    const TsBlockAxis *plan = &block->plan->axes[axis];
    int64_t index = block->block.indices[axis], far = INT64_C(1) << 31;
    return (index < -far ? -far : index > far ? far : index) * plan->scale - plan->padding[0];
}

TsBox ts_box_of_block(const TsArea *block) {
    TsBox box = {.rank = block->plan->array->shape.rank};
    for (int axis = 0; axis < box.rank; axis++) {
        box.starts[axis] = start_along(block, axis);
        box.ends[axis] = box.starts[axis] + block->plan->axes[axis].size;
    }
    return box;
}

// -1 unless the block lies wholly outside along some axis.
static int outside_axis(const TsArea *block) {
    const TsAreaPlan *plan = block->plan;
    for (int axis = 0; axis < plan->array->shape.rank; axis++)
        if (plan->axes[axis].size && (block->block.indices[axis] < 0 ||
                                      start_along(block, axis) >= plan->array->shape.dims[axis] +
                                                                      plan->axes[axis].padding[1]))
            return axis;
    return -1;
}

static void find_overlap(const TsCore *core, TsArea *block, Overlap *overlap) {
    const TsAreaPlan *plan = block->plan;
    TsWindow *in_array = &overlap->in_array, *in_block = &overlap->in_block;
    *in_array = ts_whole_window(ts_area_of(core, plan->array));
    *in_block = *in_array;
    in_block->area = block;
    overlap->is_partial = false;
    for (int axis = 0, own = 0; axis < in_array->rank; axis++) {
        int64_t start = start_along(block, axis), end = start + plan->axes[axis].size;
        int64_t first = start < 0 ? 0 : start, dim = in_array->dims[axis];
        int64_t count = (end < dim ? end : dim) - first;
        overlap->is_partial |= count < plan->axes[axis].size;
        in_array->dims[axis] = in_block->dims[axis] = (int32_t)(count < 0 ? 0 : count);
        in_block->strides[axis] = plan->axes[axis].is_squeezed ? 0 : block->strides[own++];
        if (count > 0) {
            in_array->first += first * in_array->strides[axis];
            in_block->first += (first - start) * in_block->strides[axis];
        }
    }
}

TsWindow ts_window_in_array(const TsCore *core, TsArea *block) {
    Overlap overlap;
    find_overlap(core, block, &overlap);
    return overlap.in_array;
}

// Blocks that are not one another's copies, and never overlap, are told apart by their visits.
static bool touch_array(TsCore *core, const TsWindow *window, TsToucher toucher) {
    return !window->area->plan->has_overlaps || ts_touch(core, window, toucher);
}

static void borrow(TsArea *block, const TsWindow *in_array) {
    block->memory = in_array->area->memory + in_array->first;
    block->is_stable = true;
    for (int axis = 0, own = 0; axis < in_array->rank; axis++)
        if (!block->plan->axes[axis].is_squeezed)
            block->strides[own++] = in_array->strides[axis];
    ts_define_all(block);
}

static void bring_in(TsCore *core, TsArea *block) {
    const TsAreaPlan *plan = block->plan;
    const TsInstruction *fetch = &plan->declaration;
    if (core->task.is_traced)
        ts_trace_fetch(core, block);
    Overlap overlap;
    find_overlap(core, block, &overlap);
    uint32_t *marks = ts_marks_in(core, &overlap.in_array);
    if (overlap.in_array.area->is_stable && !overlap.is_partial && !marks && !plan->is_written &&
        !plan->is_reinterpreted) {
        borrow(block, &overlap.in_array);
        return;
    }
    ts_own_memory(core->chips, block);
    find_overlap(core, block, &overlap);
    TsWindow whole = ts_whole_window(block);
    if (!touch_array(core, &overlap.in_array, (TsToucher){fetch, .writes = false}) ||
        (plan->role == TS_INPUT_BLOCK &&
         !ts_touch(core, &whole, (TsToucher){fetch, .writes = true})))
        return;
    for (size_t lane = 0;
         marks && plan->role == TS_INPUT_BLOCK && lane < ts_lane_count(&overlap.in_array); lane++)
        marks[lane] = marks[lane] ? TS_MARK_LEFT : 0;
    ts_forget(block);
    ts_copy_window(core, &overlap.in_block, &overlap.in_array);
    ts_set_window_marks(core, &overlap.in_block, marks);
    ts_take_ownership(core, &whole, NULL, false);
}

static Visit **find_visit(TsCore *core, const TsArea *block) {
    int rank = block->plan->array->shape.rank;
    int64_t key[TS_MAX_REF_RANK + 1] = {(int64_t)(intptr_t)ts_area_of(core, block->plan->array)};
    memcpy(key + 1, block->block.indices, (size_t)rank * sizeof *key);
    return (Visit **)ts_table_slot(&ts_pool_of(core)->arena, &core->chips->visits, key,
                                   (size_t)(rank + 1) * sizeof *key);
}

static bool report_return(TsCore *core, const TsArea *block, const Visit *earlier,
                          TsConflictCause cause) {
    bool is_race = cause != TS_REVISITED;
    const TsInstruction *writer = is_race ? block->last_write.instruction : NULL;
    TsFinding finding = ts_fault_in(block, is_race ? TS_RACE : TS_OUTPUT_REVISIT,
                                    writer ? writer : &block->plan->declaration);
    finding.other = earlier->deed.instruction;
    finding.where = writer ? block->last_write.where : core->task.where;
    finding.box = ts_box_of_block(block);
    finding.conflict = (TsConflict){cause, earlier->deed.where, block->device, .writes = true,
                                    .rival_writes = true};
    return ts_found(&core->task, &finding);
}

static bool holds_the_same(const TsCore *core, const Overlap *overlap) {
    size_t bytes = ts_lane_count(&overlap->in_block) * (size_t)overlap->in_block.piece_bytes;
    char *lanes = ts_room(core, 2, bytes);
    ts_read_window(core, &overlap->in_block, lanes);
    ts_read_window(core, &overlap->in_array, lanes + bytes);
    const uint32_t *own = ts_marks_in(core, &overlap->in_block);
    const uint32_t *theirs = ts_marks_in(core, &overlap->in_array);
    int size = overlap->in_block.piece_bytes;
    for (size_t lane = 0, at = 0; (own || theirs) && at < bytes; lane++, at += (size_t)size) {
        if (!(own && own[lane]) != !(theirs && theirs[lane]))
            return false;
        if (own && own[lane])
            memcpy(lanes + at, lanes + bytes + at, (size_t)size);
    }
    return memcmp(lanes, lanes + bytes, bytes) == 0;
}

// Each group of steps writes the block out for itself, even one that never wrote to it.
static bool record_visit(TsCore *core, const TsArea *block, const Overlap *overlap) {
    Visit **slot = find_visit(core, block), *earlier = *slot;
    bool was_written = block->last_write.instruction;
    if (earlier && earlier->group != block->block.group &&
        (was_written != earlier->was_written || (was_written && !holds_the_same(core, overlap))) &&
        !report_return(core, block, earlier, TS_PARALLEL_BLOCKS))
        return false;
    *slot = earlier ? earlier : TS_NEW(&ts_pool_of(core)->arena, Visit, 1);
    TsDeed unwritten = {&block->plan->declaration, core->task.where};
    **slot = (Visit){was_written ? block->last_write : unwritten, block->block.group, was_written};
    return true;
}

static void note_unwritten(const TsCore *core, const TsArea *block, const Overlap *overlap,
                           const uint32_t *marks) {
    TsArea *array = overlap->in_array.area;
    for (size_t lane = 0, count = ts_lane_count(&overlap->in_block); lane < count; lane++)
        if (marks[lane] == TS_MARK_UNWRITTEN && !array->skipped.instruction)
            array->skipped = (TsDeed){&block->plan->declaration, core->task.where};
}

static void write_out(TsCore *core, TsArea *block) {
    const TsInstruction *flush = &block->plan->declaration;
    Overlap overlap;
    find_overlap(core, block, &overlap);
    TsWindow whole = ts_whole_window(block);
    if ((core->chips->member && !ts_takes_block(core, block)) ||
        !ts_touch(core, &whole, (TsToucher){flush, .writes = false}) ||
        !record_visit(core, block, &overlap) ||
        !touch_array(core, &overlap.in_array,
                     (TsToucher){flush, .writes = true, .source = &overlap.in_block}))
        return;
    uint32_t *marks = ts_marks_in(core, &overlap.in_block);
    if (marks && core->chips->member) {
        ts_break_up(core);
        return;
    }
    TsDeed writer = block->last_tainted_write;
    if (!writer.instruction)
        writer = (TsDeed){flush, core->task.where};
    if (marks && !ts_judge_blanks(core, writer, &overlap.in_array, marks))
        return;
    if (marks)
        note_unwritten(core, block, &overlap, marks);
    ts_keep_original(core, &overlap.in_array);
    ts_copy_window(core, &overlap.in_array, &overlap.in_block);
    ts_set_window_marks(core, &overlap.in_array, marks);
}

// The step that it belongs to is over by now, but is the one to name.
void ts_flush(TsCore *core, TsArea *block, bool is_last) {
    if (!block->block.is_placed || block->block.is_dropped)
        return;
    TsWhere where = core->task.where;
    uint32_t group = core->group;
    core->task.where = block->block.since;
    core->task.where.moment = where.moment++;
    core->group = block->block.group;
    if (ts_job_of(core)->tracer)
        ts_trace_flush(core, block, where, is_last);
    write_out(core, block);
    core->task.where = where;
    core->group = group;
}

static bool check_bounds(TsCore *core, TsArea *block) {
    int axis = outside_axis(block);
    bool writes = block->plan->role == TS_OUTPUT_BLOCK;
    block->block.is_dropped = axis >= 0;
    bool is_allowed = axis < 0 || (!writes && ts_job_of(core)->chip.reads_outside);
    if (axis >= 0 && core->task.is_traced)
        ts_trace_outside_block(core, block, is_allowed);
    if (is_allowed)
        return true;
    TsFinding finding = ts_fault_in(block, TS_OUT_OF_BOUNDS, &block->plan->index_map);
    finding.box = ts_box_of_block(block);
    finding.lanes = (size_t)block->elements;
    finding.overrun =
        (TsOverrun){TS_BLOCK_OUTSIDE, block->plan->array->shape, axis, .writes = writes};
    memcpy(finding.overrun.indices, block->block.indices, sizeof block->block.indices);
    return ts_found(&core->task, &finding);
}

// A read that was reported is dropped and gives zeros; one that is allowed gives undefined lanes.
static void leave_empty(TsCore *core, TsArea *block) {
    ts_own_memory(core->chips, block);
    TsWindow whole = ts_whole_window(block);
    ts_call_in_loans(core, &whole);
    memset(block->memory, 0, (size_t)(block->elements * block->plan->lane_bytes));
    ts_define_all(block);
    if (ts_job_of(core)->chip.reads_outside)
        ts_mark_window(core, &whole, TS_MARK_OUTSIDE);
}

static void start_output(TsCore *core, TsArea *block, bool is_first) {
    const Visit *earlier = *find_visit(core, block);
    if (block->plan->is_preloaded) {
        bring_in(core, block);
        return;
    }
    // Another core may have written to the first already.
    if (!is_first)
        ts_forget(block);
    if (!earlier || earlier->group != core->group)
        return;
    if (core->task.is_traced)
        ts_trace_revisit(core, block);
    if (report_return(core, block, earlier, TS_REVISITED))
        bring_in(core, block); // so that the one fault is one finding
}

void ts_fetch(TsCore *core, TsStep step) {
    TsArea *block = ts_area_of(core, step.instruction->refs->ref.area);
    TsBlockState *state = &block->block;
    // There a block is only a view, so nothing moves.
    if (ts_is_on_gpu(core)) {
        for (int axis = 0; axis < step.instruction->operand_count; axis++)
            state->indices[axis] = step.operands[axis]->base;
        check_bounds(core, block);
        return;
    }
    bool is_output = block->plan->role == TS_OUTPUT_BLOCK, is_first = !state->is_placed;
    bool stays = !is_first;
    for (int axis = 0; axis < step.instruction->operand_count; axis++)
        stays &= state->indices[axis] == step.operands[axis]->base;
    if (stays && (!is_output || state->group == core->group))
        return;
    if (is_output)
        ts_flush(core, block, false);
    if (core->task.stop != TS_TASK_RUNS)
        return;
    for (int axis = 0; axis < step.instruction->operand_count; axis++)
        state->indices[axis] = step.operands[axis]->base;
    state->is_placed = true;
    state->group = core->group;
    state->since = core->task.where;
    block->last_write.instruction = is_first ? block->last_write.instruction : NULL;
    if (stays || !check_bounds(core, block))
        return;
    if (state->is_dropped)
        leave_empty(core, block);
    else if (is_output)
        start_output(core, block, is_first);
    else
        bring_in(core, block);
}
