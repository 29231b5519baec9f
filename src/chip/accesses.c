// Reads and writes of refs.
#include "chip/blanks.h"
#include "chip/loans.h"
#include "chip/originals.h"
#include "chip/owners.h"
#include "chip/paths.h"
#include "chip/touches.h"
#include "chip/tracing.h"
#include "vm/nans.h"
#include "vm/spins.h"
#include "vm/taints.h"

typedef struct {
    TsCore *core;
    TsStep step; // its type is that of the lanes
    TsReached reached;
    bool overhangs;
} Access;

// The hardware knows only the array's bounds, so an overhang of a narrower view is no such thing.
static bool merely_overhangs(const Access *access) {
    const TsReached *reached = &access->reached;
    const TsShape *whole = &reached->window.area->plan->shape;
    if (!access->step.instruction->refs->may_overhang || reached->is_void)
        return false;
    bool is_at_edge = !reached->overrun.is_of_view || reached->window.area->plan->is_reinterpreted;
    for (int axis = 0; axis < whole->rank; axis++)
        is_at_edge |= whole->dims[axis] == reached->overrun.shape.dims[reached->overrun.axis];
    return is_at_edge && ts_next_run(&(TsRunWalk){.window = &reached->window});
}

static void note_poll(const Access *access) {
    const TsWindow *window = &access->reached.window;
    TsWait seen = {.instruction = access->step.instruction,
                   .tile = access->step.type,
                   .is_written = window->area->plan->is_written};
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        if (!seen.lanes) {
            seen.buffer = window->area->buffer;
            seen.offset = walk.run.offset;
            seen.value = ts_lane_read(window->area->memory + seen.offset, window->piece_bytes);
        }
        seen.lanes += (size_t)(walk.run.bytes / window->piece_bytes);
    }
    ts_note_acquire(&access->core->task, seen);
}

// False if nothing is to be touched.
static bool reach(Access *access, bool writes) {
    TsCore *core = access->core;
    const TsInstruction *instruction = access->step.instruction;
    const TsRefOperands *refs = instruction->refs;
    TsWindow *window = &access->reached.window;
    TsTile *mask = access->step.operands[TS_REF_MASK];
    if (mask->form != TS_UNIFORM || !mask->base)
        access->reached.mask = ts_packed(ts_pool_of(core), mask)->data;
    const TsCore *owner = refs->peer.move_count ? ts_find_peer(core, instruction) : core;
    if (!owner)
        return false;
    ts_follow(core, owner, &refs->ref, &access->reached);
    access->overhangs = access->reached.is_overrun && merely_overhangs(access);
    bool is_allowed = access->overhangs || refs->is_incidental ||
                      (!writes && ts_job_of(core)->chip.reads_outside);
    if (core->task.is_traced)
        ts_trace_ref(core, access->step, &access->reached, is_allowed);
    if (access->reached.is_overrun && !is_allowed &&
        !ts_check_overrun(core, instruction, &access->reached, access->reached.mask, writes))
        return false;
    if (access->reached.is_void)
        return false;
    if (ts_lane_count(window) != access->step.type->lanes ||
        ts_lane_bytes(window) != access->step.type->bytes)
        ts_raise(&core->task.engine->trap, "a view of `%s` is not as large as its value",
                 window->area->plan->name);
    if (access->reached.mask)
        ts_list_places(core, window, access->reached.mask);
    if (refs->is_async && !core->issued)
        ts_raise(&core->task.engine->trap, "malformed IR: no operation was issued");
    if (refs->orders)
        ts_order_at(core, window, writes);
    if (refs->orders && !writes && instruction->in_open_loop)
        note_poll(access);
    // An atomic is judged by its write, and a compiler drops a read that nothing uses.
    if (!writes && (refs->is_atomic || ts_is_dead_load(instruction)))
        return true;
    return ts_touch(core, window,
                    (TsToucher){instruction, refs->is_async ? core->issued : NULL, writes,
                                .value = writes ? access->step.operands[TS_REF_VALUE] : NULL});
}

static bool is_plain(const TsWindow *window, const TsType *type) {
    return !window->places && window->dims[window->rank] == 1 && window->rank == type->rank &&
           memcmp(window->dims, type->dims, (size_t)type->rank * sizeof *type->dims) == 0;
}

static TsTile *fetch_lanes(const Access *access, bool may_borrow) {
    const TsWindow *window = &access->reached.window;
    const TsType *type = access->step.type;
    TsPool *pool = ts_pool_of(access->core);
    may_borrow &= is_plain(window, type);
    TsTile *lent = may_borrow ? ts_lent_tile(access->core, window, type) : NULL;
    if (lent)
        return lent;
    if (may_borrow && window->area->is_stable) {
        TsTile *tile = ts_new_tile(pool, TS_STRIDED, type);
        tile->data = window->area->memory + window->first;
        for (int axis = 0; axis < type->rank; axis++)
            tile->strides[axis] = type->dims[axis] == 1 ? 0 : window->strides[axis];
        return tile;
    }
    TsTile *tile = ts_new_lanes(pool, type, type->dims);
    ts_read_window(access->core, window, tile->data);
    return tile;
}

// Returns whether any lane is still marked.
static bool fill_blanks(const Access *access, TsTile *tile, uint32_t *marks) {
    const TsChipJob *options = &ts_job_of(access->core)->chip;
    const TsRefOperands *refs = access->step.instruction->refs;
    int bytes = tile->type->bytes;
    uint32_t any = 0;
    for (size_t lane = 0; lane < tile->type->lanes; lane++) {
        uint32_t mark = marks[lane];
        if (!mark)
            continue;
        bool is_outside = mark == TS_MARK_OUTSIDE && access->reached.is_overrun &&
                          !(access->overhangs && refs->leaves_overhang);
        bool is_zero =
            options->fills_with_zero || mark == TS_MARK_MASKED || (is_outside && access->overhangs);
        if (mark < TS_MARK_STALE)
            ts_lane_write(tile->data + lane * (size_t)bytes, bytes, is_zero ? 0 : refs->blank);
        // A read outside that is not allowed has been reported, and one fault is one finding.
        if ((mark == TS_MARK_MASKED && !refs->lacks_other) ||
            (is_outside && (access->overhangs || !options->reads_outside)))
            marks[lane] = 0;
        any |= marks[lane];
    }
    return any;
}

static const TsBuffer *locate(const void *places, size_t lane, int64_t *offset) {
    const TsWindow *window = places;
    *offset = ts_place_of_piece(window, lane * (size_t)window->dims[window->rank]);
    if (*offset == TS_NO_PLACE)
        return NULL;
    // A borrowed block has its array's strides.
    TsBox box = {.rank = -1};
    ts_add_to_box(&box, window->area, *offset);
    const TsTensor *tensor = window->area->buffer->tensor;
    *offset = 0;
    for (int axis = 0; axis < box.rank; axis++)
        *offset += box.starts[axis] * tensor->strides[axis] * tensor->element_bytes;
    return window->area->buffer;
}

static TsNanAccess nan_access(const Access *access, TsTile *value) {
    return (TsNanAccess){
        &access->core->task,    access->step, value, access->step.operands[TS_REF_MASK], locate,
        &access->reached.window};
}

TsTile *ts_read(TsCore *core, TsStep step) {
    TsPool *pool = ts_pool_of(core);
    Access access = {.core = core, .step = step};
    if (!reach(&access, false))
        return ts_settled(pool, ts_uniform(pool, step.type, 0));
    const TsWindow *window = &access.reached.window;
    uint32_t *marks = ts_blanks_in(core, window, access.reached.mask);
    TsTile *tile = fetch_lanes(&access, !marks);
    if (marks && fill_blanks(&access, tile, marks)) {
        ts_taint_blanks(core, step.instruction, window, marks, ~0U);
        TsTile *taints = ts_new_lanes(pool, step.type->as_i32, step.type->dims);
        memcpy(taints->data, marks, step.type->lanes * sizeof *marks);
        tile = ts_with_taints(pool, ts_settled(pool, tile), taints);
    } else {
        tile = ts_settled(pool, tile);
    }
    TsNanAccess load = nan_access(&access, NULL);
    return ts_job_of(core)->plan.traces_nans ? ts_trace_loaded_nans(&load, tile) : tile;
}

// What is read, added to and written back is an accumulator.
static uint32_t *taints_to_write(const Access *access, const TsTile *value) {
    const TsTask *task = &access->core->task;
    TsTile *taints = ts_taints_of(&task->engine->pool, value);
    uint32_t *marks = taints ? ts_marks(taints) : NULL;
    TsStage least = access->step.instruction->refs->is_atomic ? TS_COMPUTED : TS_ADDED;
    for (size_t lane = 0; marks && lane < value->type->lanes; lane++)
        if (ts_stage_of(marks[lane]) >= least && ts_stage_of(marks[lane]) <= TS_ADDED &&
            task->undefined_reads.items[ts_read_of(marks[lane])].buffer ==
                access->reached.window.area->buffer)
            marks[lane] = ts_advanced(marks[lane], TS_ACCUMULATED);
    return marks;
}

// The lanes of a pipeline's buffer that nothing wrote stay unwritten in its array. NULL if the
// access is no pipeline's.
static uint32_t *skipped_lanes(const Access *access, const uint32_t *marks) {
    const TsTask *task = &access->core->task;
    if (!marks || !access->step.instruction->refs->is_pipelined ||
        !ts_is_shared(access->reached.window.area->plan))
        return NULL;
    uint32_t *skipped = ts_some_marks(access->core, &access->reached.window, NULL);
    for (size_t lane = 0; lane < access->step.type->lanes; lane++)
        if (marks[lane] & TS_UNWRITTEN && ts_stage_of(marks[lane]) == TS_COPIED &&
            task->undefined_reads.items[ts_read_of(marks[lane])].instruction->refs->is_pipelined)
            skipped[lane] = TS_MARK_UNWRITTEN;
    return skipped;
}

// So that a loop of atomics which change nothing is seen to be stuck.
static bool changes_memory(const Access *access, TsTile *value) {
    if (!access->step.instruction->refs->is_atomic)
        return true;
    const TsWindow *window = &access->reached.window;
    const char *lanes = ts_packed(ts_pool_of(access->core), value)->data;
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
        if (memcmp(window->area->memory + walk.run.offset, lanes + walk.run.position,
                   (size_t)walk.run.bytes) != 0)
            return true;
    return false;
}

static void put_lanes(const TsCore *core, const TsWindow *window, TsTile *value) {
    TsPool *pool = ts_pool_of(core);
    if (!is_plain(window, value->type)) {
        ts_write_window(core, window, ts_packed(pool, value)->data);
        return;
    }
    TsTile *lanes = ts_strided(pool, value);
    if (!ts_lend(core, window, ts_lanes_of(lanes), lanes))
        ts_copy(pool, (TsStrided){window->area->memory + window->first, window->strides},
                ts_lanes_of(lanes), window->rank, window->dims, value->type->bytes);
}

void ts_write(TsCore *core, TsStep step) {
    TsTile *value = step.operands[TS_REF_VALUE];
    step.type = value->type;
    Access access = {.core = core, .step = step};
    if (!reach(&access, true))
        return;
    const TsWindow *window = &access.reached.window;
    TsArea *area = window->area;
    uint32_t *marks = taints_to_write(&access, value);
    const uint32_t *skipped = skipped_lanes(&access, marks);
    TsDeed write = {step.instruction, core->task.where};
    TsNanAccess store = nan_access(&access, value);
    if ((marks && ts_is_shared(area->plan) && !ts_judge_blanks(core, write, window, marks)) ||
        (ts_checks(ts_job_of(core), TS_NAN) && !ts_check_for_nans(&store)))
        return;
    core->task.engine->memory_state += changes_memory(&access, value);
    ts_keep_original(core, window);
    put_lanes(core, window, value);
    for (size_t lane = 0; skipped && lane < step.type->lanes; lane++)
        marks[lane] = skipped[lane] ? skipped[lane] : marks[lane];
    ts_set_window_marks(core, window, marks);
    ts_take_ownership(core, window, step.instruction, true);
    if (marks)
        area->last_tainted_write = write;
    core->task.engine->fuel -= (int64_t)step.type->lanes / 16;
}
