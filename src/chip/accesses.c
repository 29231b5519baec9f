// Reads and writes of refs.
#include "chip/blanks.h"
#include "chip/owners.h"
#include "chip/paths.h"
#include "chip/touches.h"
#include "vm/nans.h"
#include "vm/taints.h"

typedef struct {
    TsCore *core;
    TsStep step;      // its type is that of the lanes
    const char *mask; // NULL if every lane is active
    TsReached reached;
} Access;

// False if nothing is to be touched.
static bool reach(Access *access, bool writes) {
    TsCore *core = access->core;
    const TsInstruction *instruction = access->step.instruction;
    TsWindow *window = &access->reached.window;
    TsTile *mask = access->step.operands[TS_REF_MASK];
    if (mask->form != TS_UNIFORM || !mask->base)
        access->mask = ts_packed(ts_pool_of(core), mask)->data;
    ts_follow(core, core, &instruction->refs->ref, &access->reached);
    bool is_allowed =
        instruction->refs->is_incidental || (!writes && ts_job_of(core)->chip.reads_outside);
    if (access->reached.is_overrun && !is_allowed &&
        !ts_check_overrun(core, instruction, &access->reached, access->mask, writes))
        return false;
    if (access->reached.is_void)
        return false;
    if (ts_lane_count(window) != access->step.type->lanes ||
        ts_lane_bytes(window) != access->step.type->bytes)
        ts_raise(&core->task.engine->trap, "a view of `%s` is not as large as its value",
                 window->area->plan->name);
    if (access->mask)
        ts_list_places(core, window, access->mask);
    TsTile *value = writes ? access->step.operands[TS_REF_VALUE] : NULL;
    return ts_touch(core, window, (TsToucher){instruction, .writes = writes, .value = value});
}

static bool is_plain(const TsWindow *window, const TsType *type) {
    return !window->places && window->dims[window->rank] == 1 && window->rank == type->rank &&
           memcmp(window->dims, type->dims, (size_t)type->rank * sizeof *type->dims) == 0;
}

static TsTile *fetch_lanes(const Access *access, bool may_borrow) {
    const TsWindow *window = &access->reached.window;
    const TsType *type = access->step.type;
    TsPool *pool = ts_pool_of(access->core);
    if (may_borrow && window->area->is_stable && is_plain(window, type)) {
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

static void fill_blanks(const Access *access, TsTile *tile, const uint32_t *marks) {
    int64_t blank =
        ts_job_of(access->core)->chip.fills_with_zero ? 0 : access->step.instruction->refs->blank;
    int bytes = tile->type->bytes;
    for (size_t lane = 0; lane < tile->type->lanes; lane++)
        if (marks[lane] && marks[lane] < TS_MARK_STALE)
            ts_lane_write(tile->data + lane * (size_t)bytes, bytes, blank);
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
    uint32_t *marks = ts_blanks_in(core, window, access.mask);
    TsTile *tile = fetch_lanes(&access, !marks);
    if (marks) {
        fill_blanks(&access, tile, marks);
        // One fault is one finding.
        for (size_t lane = 0; access.reached.is_overrun && lane < step.type->lanes; lane++)
            marks[lane] *= marks[lane] != TS_MARK_OUTSIDE || ts_job_of(core)->chip.reads_outside;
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
    for (size_t lane = 0; marks && lane < value->type->lanes; lane++)
        if (ts_stage_of(marks[lane]) == TS_ADDED &&
            task->undefined_reads.items[ts_read_of(marks[lane])].buffer ==
                access->reached.window.area->buffer)
            marks[lane] = ts_advanced(marks[lane], TS_ACCUMULATED);
    return marks;
}

void ts_write(TsCore *core, TsStep step) {
    TsPool *pool = ts_pool_of(core);
    TsTile *value = step.operands[TS_REF_VALUE];
    step.type = value->type;
    Access access = {.core = core, .step = step};
    if (!reach(&access, true))
        return;
    const TsWindow *window = &access.reached.window;
    TsArea *area = window->area;
    uint32_t *marks = taints_to_write(&access, value);
    TsNanAccess store = nan_access(&access, value);
    if ((marks && ts_is_shared(area->plan) &&
         !ts_judge_blanks(core, step.instruction, window, marks)) ||
        (ts_checks(ts_job_of(core), TS_NAN) && !ts_check_for_nans(&store)))
        return;
    if (is_plain(window, step.type))
        ts_copy(pool, (TsStrided){area->memory + window->first, window->strides},
                ts_lanes_of(ts_strided(pool, value)), window->rank, window->dims, step.type->bytes);
    else
        ts_write_window(core, window, ts_packed(pool, value)->data);
    ts_set_window_marks(core, window, marks);
    ts_take_ownership(core, window, step.instruction, true);
    area->last_tainted_write = marks ? step.instruction : area->last_tainted_write;
    core->task.engine->memory_state++;
    core->task.engine->fuel -= (int64_t)step.type->lanes / 16;
}
