// Loads, stores and atomics. Every lane of one is judged before any of them touches memory.
#include "vm/coverage.h"
#include "vm/gang.h"
#include "vm/nans.h"
#include "vm/races.h"
#include "vm/spins.h"
#include "vm/undefined.h"

static inline void move_lanes_of(size_t bytes, char *const *places, char *lanes, size_t count,
                                 bool is_store) {
    for (size_t lane = 0; lane < count; lane++)
        if (places[lane] && is_store)
            memcpy(places[lane], lanes + lane * bytes, bytes);
        else if (places[lane])
            memcpy(lanes + lane * bytes, places[lane], bytes);
}

static inline void move_lanes(char *const *places, const TsTile *packed, bool is_store) {
    size_t count = packed->type->lanes;
    switch (packed->type->bytes) {
    case 1: move_lanes_of(1, places, packed->data, count, is_store); break;
    case 2: move_lanes_of(2, places, packed->data, count, is_store); break;
    case 4: move_lanes_of(4, places, packed->data, count, is_store); break;
    default: move_lanes_of(8, places, packed->data, count, is_store); break;
    }
}

static TsTile *load(TsPool *pool, TsStep step, char *const *places) {
    TsTile *tile = ts_copied(pool, step.operands[TS_VALUE]);
    move_lanes(places, tile, false);
    return tile;
}

// How many lanes at a time lie side by side, and are all active or all masked off.
static size_t run_of(const TsReach *reach) {
    enum { SHORTEST_RUN = 8 };
    const TsType *type = reach->step.type;
    int last = type->rank - 1;
    if (reach->places || last < 0 || reach->region.offsets->strides[last] != type->bytes)
        return 1;
    // The greatest power of two that divides the row's length and the ends of its active lanes.
    TsInterval active = ts_active_along(&reach->region, last);
    int32_t ends = type->dims[last] | active.start | active.end;
    return (ends & -ends) < SHORTEST_RUN ? 1 : (size_t)(ends & -ends);
}

static char *const *places_of_runs(TsReach *reach, size_t run) {
    if (run == 1)
        return ts_places(reach);
    size_t count = reach->step.type->lanes / run;
    char **places = (char **)ts_scratch(&reach->task->engine->pool, count * sizeof *places)->data;
    for (size_t i = 0; i < count; i++)
        places[i] = ts_place_of_lane(reach, i * run);
    return places;
}

static TsTile *update(TsReach *reach) {
    TsEngine *engine = reach->task->engine;
    TsPool *pool = &engine->pool;
    TsStep step = reach->step;
    size_t run = run_of(reach);
    TsUpdate update = {step.instruction,
                       step.type,
                       run,
                       places_of_runs(reach, run),
                       ts_packed(pool, step.operands[TS_VALUE])->data,
                       NULL};
    if (step.instruction->access.atomic == TS_ATOMIC_CAS)
        update.expected = ts_packed(pool, step.operands[TS_EXPECTED])->data;
    TsTile *olds = NULL;
    if (engine->job->kernel->needs_order) {
        olds = ts_new_lanes(pool, step.type, step.type->dims);
        memset(olds->data, 0, step.type->lanes * (size_t)step.type->bytes);
    }
    if (!ts_log_update(engine->log, &update, olds ? olds->data : NULL))
        ts_raise(&engine->trap, "out of memory");
    return olds;
}

static TsTile *transfer(TsReach *reach) {
    TsEngine *engine = reach->task->engine;
    TsPool *pool = &engine->pool;
    TsStep step = reach->step;
    switch (step.instruction->op) {
    case TS_OP_LOAD:
        return reach->places ? load(pool, step, reach->places)
                             : ts_load_region(pool, &reach->region, step);
    case TS_OP_ATOMIC: return update(reach);
    default:
        if (reach->places)
            move_lanes(reach->places, ts_packed(pool, step.operands[TS_VALUE]), true);
        else
            ts_store_region(pool, &reach->region, step.operands[TS_VALUE]);
        engine->fuel -= (int64_t)step.type->lanes / 16;
        return NULL;
    }
}

// Lanes that may go to several spaces have the duties of any.
static unsigned duties_of(const TsJob *job, const TsTile *origin) {
    const TsBuffer *buffer =
        origin->form == TS_UNIFORM ? ts_buffer(&job->buffers, origin->base) : NULL;
    if (buffer && !buffer->is_stray)
        return buffer->space ? job->plan.duties[buffer->space->index] : 0;
    return job->plan.any_duties;
}

static TsTile *read_lanes(TsReach *reach) {
    const TsJob *job = reach->task->engine->job;
    TsTile *loaded = ts_settled(&reach->task->engine->pool, transfer(reach));
    if (ts_checks(job, TS_UNINITIALIZED))
        loaded =
            ts_taint_loaded(reach->task, reach->step, loaded, ts_find_undefined(reach, loaded));
    TsNanAccess load = ts_nan_access(reach);
    return job->plan.traces_nans ? ts_trace_loaded_nans(&load, loaded) : loaded;
}

// A lane that was refused stores nothing, so its value is not judged.
static TsTile *mask_of_placed_lanes(const TsReach *reach) {
    const TsType *type = reach->step.type;
    TsTile *mask = ts_new_lanes(&reach->task->engine->pool, type->as_i1, type->dims);
    for (size_t lane = 0; lane < type->lanes; lane++)
        mask->data[lane] = (char)(reach->places[lane] != NULL);
    return mask;
}

static bool passes_nan_check(const TsReach *reach) {
    TsNanAccess store = ts_nan_access(reach);
    return !ts_checks(reach->task->engine->job, TS_NAN) || ts_check_for_nans(&store);
}

static TsTile *write_lanes(TsReach *reach, TsTile **operands, unsigned duties) {
    TsTask *task = reach->task;
    if (reach->places && task->undefined_reads.count)
        operands[TS_MASK] = mask_of_placed_lanes(reach);
    TsTile *old_taints = NULL;
    if ((duties & TS_MAY_MEET_POISON && !ts_check_updated(reach, &old_taints)) ||
        (task->undefined_reads.count && !ts_check_stored(reach, &operands[TS_VALUE])) ||
        !passes_nan_check(reach))
        return NULL;
    uint64_t before = ts_begin_write(reach);
    TsTile *olds = transfer(reach);
    ts_end_write(reach, before);
    return olds ? ts_taint_loaded(task, reach->step, ts_settled(&task->engine->pool, olds),
                                  old_taints)
                : NULL;
}

static TsTile *load_no_lane(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    TsTile *other = ts_rearranged(pool, step.operands[TS_VALUE], step.type, NULL);
    other->nans = ts_retain(step.operands[TS_VALUE]->nans);
    return ts_checks(task->engine->job, TS_UNINITIALIZED) ? ts_taint_loaded(task, step, other, NULL)
                                                          : other;
}

// Raises if a lane would touch data that is not there.
static void require_data(TsReach *reach) {
    for (size_t lane = 0; lane < (reach->places ? reach->step.type->lanes : 1); lane++) {
        int64_t offset;
        const TsBuffer *buffer = ts_buffer_of_lane(reach, lane, &offset);
        bool only_stores = reach->step.instruction->op == TS_OP_STORE;
        if ((buffer->lack == TS_NO_MEMORY || (buffer->lack && !only_stores)) &&
            (!reach->places || reach->places[lane])) {
            if (reach->task->engine->job->tracer)
                ts_trace_access(reach, reach->step);
            ts_raise_lack(&reach->task->engine->trap, "an address, a mask or a branch", buffer);
        }
    }
}

// The checks may replace the mask and the value among the operands.
static inline TsTile *judge_and_access(TsReach *reach, TsTile **operands) {
    TsTask *task = reach->task;
    TsStep step = reach->step;
    const TsJob *job = task->engine->job;
    const TsInstruction *access = step.instruction;
    ts_note_access(task, access, operands[TS_MASK]);
    if (task->undefined_reads.count && !ts_check_addressing(task, step, &operands[TS_MASK]))
        return NULL;
    if (operands[TS_MASK]->form == TS_UNIFORM && !operands[TS_MASK]->base) {
        // The barriers round an atomic stay, whatever its mask.
        if (access->op != TS_OP_ATOMIC && !access->access.acquires)
            return access->op == TS_OP_LOAD ? load_no_lane(task, step) : NULL;
        operands[TS_MASK] = ts_copied(&task->engine->pool, operands[TS_MASK]);
    }

    unsigned duties = duties_of(job, operands[TS_ORIGIN]);
    bool may_be_region = !job->is_dense && (access->op != TS_OP_ATOMIC || !job->plan.is_ordered);
    if (!ts_judge_reach(reach, may_be_region) ||
        (ts_checks(job, TS_MISALIGNED) && !ts_check_alignment(task, step)))
        return NULL;
    if (job->is_sliced && !access->access.is_hollow)
        require_data(reach);
    if (((duties || access->op == TS_OP_ATOMIC || access->access.acquires) &&
         !ts_check_for_races(reach, duties)) ||
        (task->gang && !ts_gang_may_access(reach)) || access->access.is_hollow)
        return NULL;
    TsTile *result =
        access->op == TS_OP_LOAD ? read_lanes(reach) : write_lanes(reach, operands, duties);
    if (result && access->polls)
        ts_note_poll(task, step, result);
    return result;
}

TsTile *ts_access(TsTask *task, TsStep step) {
    TsTile *operands[TS_EXPECTED + 1];
    memcpy((void *)operands, (const void *)step.operands,
           step.instruction->operand_count * sizeof *operands);
    step.type = operands[TS_VALUE]->type;
    TsReach reach;
    reach.task = task;
    reach.step = (TsStep){step.instruction, step.type, operands};
    reach.has_bad_lanes = false;
    reach.undefined = NULL;
    TsTile *result = judge_and_access(&reach, operands);
    if (task->engine->job->tracer)
        ts_trace_access(&reach, step);
    return result;
}

static int64_t converted(const TsBuffers *buffers, TsOpcode op, int64_t lane) {
    return op == TS_OP_ORIGIN_OF ? ts_origin_of(buffers, (uint64_t)lane)
                                 : (int64_t)ts_buffer_address(ts_buffer(buffers, lane));
}

TsTile *ts_convert_address(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    const TsBuffers *buffers = &task->engine->job->buffers;
    TsOpcode op = step.instruction->op;
    TsRange range = ts_range_of(pool, step.operands[0]);
    int64_t first = converted(buffers, op, range.lowest);
    bool is_one_storage = op == TS_OP_ORIGIN_OF && first != TS_NO_ORIGIN && range.lowest >= 0 &&
                          first == converted(buffers, op, range.highest);
    if (range.lowest == range.highest || is_one_storage)
        return ts_settled(pool, ts_uniform(pool, step.type, first));

    const TsTile *from = ts_compact(pool, step.operands[0]);
    int32_t dims[TS_MAX_RANK];
    ts_dims_along(step.type, ts_varying_axes(from), dims);
    TsTile *to = ts_new_lanes(pool, step.type, dims);
    int from_bytes = from->type->bytes, to_bytes = step.type->bytes;
    for (size_t lane = 0, count = ts_distinct_lanes(from); lane < count; lane++)
        ts_lane_write(to->data + lane * (size_t)to_bytes, to_bytes,
                      converted(buffers, op,
                                ts_lane_read(from->data + lane * (size_t)from_bytes, from_bytes)));
    return ts_settled(pool, to);
}
