// Loads, stores and atomics. Every lane of one is judged before any of them touches memory.
#include "check/bounds.h"
#include "vm/bulk.h"
#include "vm/task.h"

static const void *packed_unless_uniform(TsPool *pool, TsTile *tile) {
    return tile->form == TS_UNIFORM ? NULL : ts_packed(pool, tile)->data;
}

// NULL if the access ends the launch.
static char **find_places(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    TsTile *offsets = step.operands[TS_OFFSET];
    const TsType *type = step.operands[TS_VALUE]->type;
    TsLanes lanes = {
        .count = type->lanes,
        .bytes = type->bytes,
        .origin = (int32_t)step.operands[TS_ORIGIN]->base,
        .origins = packed_unless_uniform(pool, step.operands[TS_ORIGIN]),
        .offsets = ts_items(ts_packed(pool, offsets)),
        .mask = packed_unless_uniform(pool, step.operands[TS_MASK]),
    };
    TsFinding finding = {.instruction = step.instruction, .tile = type};
    if (offsets->excess) {
        lanes.excess = ts_items(ts_packed(pool, offsets->excess));
        lanes.was_narrowed = offsets->wrapped_at->op == TS_OP_TRUNC;
        finding.other = offsets->wrapped_at;
    }
    char **places = (char **)ts_scratch(pool, type->lanes * sizeof *places)->data;
    ts_place_lanes(&task->engine->job->buffers, &lanes, places, &finding);
    bool is_dead = step.instruction->op == TS_OP_LOAD && step.instruction->is_unused &&
                   !step.instruction->access.is_volatile;
    finding.is_error = finding.kind != TS_OUT_OF_VIEW && !is_dead;
    task->engine->fuel -= (int64_t)type->lanes / 4;
    return finding.kind == TS_CLEAN || ts_found(task, &finding) ? places : NULL;
}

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

static TsTile *update(TsEngine *engine, TsStep step, char *const *places) {
    TsPool *pool = &engine->pool;
    TsUpdate update = {step.instruction, step.type, places,
                       ts_packed(pool, step.operands[TS_VALUE])->data, NULL};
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

static TsTile *access_lanes(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    char *const *places = find_places(task, step);
    if (!places)
        return NULL;
    switch (step.instruction->op) {
    case TS_OP_LOAD: return load(pool, step, places);
    case TS_OP_ATOMIC: return update(task->engine, step, places);
    default: move_lanes(places, ts_packed(pool, step.operands[TS_VALUE]), true); return NULL;
    }
}

TsTile *ts_access(TsTask *task, TsStep step) {
    TsEngine *engine = task->engine;
    TsPool *pool = &engine->pool;
    TsOpcode op = step.instruction->op;
    const TsTile *mask = step.operands[TS_MASK];
    TsTile *result = NULL;
    if (mask->form == TS_UNIFORM && !mask->base) {
        if (op == TS_OP_LOAD)
            return ts_rearranged(pool, step.operands[TS_VALUE], step.type, NULL);
        return op == TS_OP_ATOMIC ? ts_settled(pool, ts_uniform(pool, step.type, 0)) : NULL;
    }
    if (ts_checks(engine->job, TS_MISALIGNED) && !ts_check_alignment(task, step))
        return NULL;
    if (op == TS_OP_ATOMIC || pool->is_dense ||
        !ts_access_in_bulk(pool, &engine->job->buffers, step, &result))
        result = access_lanes(task, step);
    if (op == TS_OP_STORE) {
        engine->idle_polls = 0;
        engine->fuel -= (int64_t)mask->type->lanes / 16;
    }
    return result ? ts_settled(pool, result) : NULL;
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
