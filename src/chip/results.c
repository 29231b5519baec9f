// What is undefined in a launch's results, and how that reaches the next launch: as poison, which
// is a NaN.
#include "chip/originals.h"
#include "chip/shadows.h"
#include "chip/tracing.h"
#include "memory/poison.h"

static bool carries_poison(const TsAreaPlan *plan) {
    return ts_is_float(plan->scalar) && plan->lane_bytes > 1;
}

void ts_find_poison(TsCore *core, TsArea *array) {
    const TsAreaPlan *plan = array->plan;
    int bytes = plan->lane_bytes;
    int64_t poison = ts_lane_extend(bytes, TS_POISON);
    if (!carries_poison(plan) || !array->elements ||
        !ts_pool_of(core)->simd->search((TsMatrix){array->memory, 0, bytes}, 1,
                                        (size_t)array->elements, bytes,
                                        (TsPattern){UINT64_MAX, (uint64_t)TS_POISON, 0}))
        return;
    TsWindow whole = ts_whole_window(array);
    uint32_t *marks = ts_some_marks(core, &whole, NULL);
    for (int64_t i = 0; i < array->elements; i++)
        marks[i] = ts_lane_read(array->memory + i * bytes, bytes) == poison ? TS_MARK_LEFT : 0;
    ts_set_window_marks(core, &whole, marks);
}

static const TsAreaPlan *block_of(const TsChipPlan *chip, const TsAreaPlan *array) {
    for (size_t i = 0; i < chip->areas.count; i++)
        if (chip->areas.items[i]->array == array && chip->areas.items[i]->role == TS_OUTPUT_BLOCK)
            return chip->areas.items[i];
    return NULL;
}

// Whether the unwritten elements are just those that no whole block reaches, along some axes.
static int rounded_axis(const TsAreaPlan *block, const TsArea *array, int64_t unwritten) {
    const TsShape *shape = &array->plan->shape;
    for (unsigned axes = 1; axes < 1U << shape->rank; axes++) {
        int64_t covered = 1;
        for (int axis = 0; axis < shape->rank; axis++) {
            int64_t rest =
                shape->dims[axis] % (block->axes[axis].size ? block->axes[axis].size : 1);
            covered *= !(axes >> axis & 1) ? shape->dims[axis]
                       : rest              ? shape->dims[axis] - rest
                                           : -1;
            if (covered < 0)
                break;
        }
        if (covered == array->elements - unwritten)
            return __builtin_ctz(axes);
    }
    return -1;
}

static void warn(TsCore *core, TsArea *array, const TsBox *box, int64_t unwritten) {
    const TsAreaPlan *block = block_of(core->chips->plan, array->plan);
    const TsArea *named = block ? ts_area_of(core, block) : array;
    TsFinding finding = ts_fault_in(named, TS_UNINITIALIZED, &named->plan->declaration);
    finding.is_error = false;
    finding.box = *box;
    finding.lanes = (size_t)unwritten;
    finding.blank = TS_NEVER_VISITED;
    finding.where = (TsWhere){true, .is_after_grid = true, .device = array->device};
    int axis = block && !array->skipped.instruction ? rounded_axis(block, array, unwritten) : -1;
    if (array->skipped.instruction) {
        finding.blank = TS_SKIPPED;
        finding.where = array->skipped.where;
    } else if (axis >= 0) {
        finding.blank = TS_ROUNDED_DOWN;
        finding.off_tile =
            (TsOffTile){axis, array->plan->shape.dims[axis], block->axes[axis].size, true};
    }
    if (ts_job_of(core)->tracer && finding.where.is_after_grid &&
        ts_checks(ts_job_of(core), TS_UNINITIALIZED))
        ts_trace_unwritten(core, array, &finding);
    ts_found(&core->task, &finding);
}

static void settle(TsCore *core, TsArea *array) {
    const TsAreaPlan *plan = array->plan;
    bool fills_with_zero = ts_job_of(core)->chip.fills_with_zero;
    TsBox box = {.rank = -1};
    int64_t unwritten = 0;
    TsWindow whole = ts_whole_window(array);
    ts_keep_original(core, &whole);
    for (int64_t i = 0; (i = ts_next_undefined(array, i)) < array->elements; i++) {
        ts_lane_write(array->memory + i * plan->lane_bytes, plan->lane_bytes,
                      fills_with_zero ? 0 : plan->blank);
        if (ts_mark_of(array, i) == TS_MARK_UNWRITTEN) {
            ts_add_to_box(&box, array, i * plan->lane_bytes);
            unwritten++;
        }
    }
    core->task.engine->log->left_undefined |= !fills_with_zero && carries_poison(plan);
    if (unwritten)
        warn(core, array, &box, unwritten);
}

void ts_settle_results(TsCore *core) {
    const TsChipPlan *plan = core->chips->plan;
    for (size_t i = 0; i < plan->areas.count; i++) {
        TsArea *area = core->areas[i];
        if (area->plan->role == TS_ARRAY && area->plan->result >= 0 && area->shadow.count)
            settle(core, area);
    }
}
