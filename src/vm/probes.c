#include "vm/probes.h"

static size_t slot_count(const TsTask *task) {
    return task->engine->job->kernel->probe_slots;
}

static void empty(TsPool *pool, TsKept *kept) {
    for (int i = 0; kept->probe && i < kept->probe->operand_count; i++)
        ts_release(pool, kept->operands[i]);
    kept->probe = NULL;
}

static void keep(TsTask *task, const TsInstruction *probe, TsTile *const *operands, int64_t time) {
    TsPool *pool = &task->engine->pool;
    if (!task->kept)
        task->kept = TS_NEW(&pool->arena, TsKept, slot_count(task));
    TsKept *kept = &task->kept[ts_probe_slot(probe)];
    empty(pool, kept);
    if (kept->capacity < probe->operand_count) {
        kept->operands = TS_NEW(&pool->arena, TsTile *, probe->operand_count);
        kept->capacity = probe->operand_count;
    }
    for (int i = 0; i < probe->operand_count; i++)
        kept->operands[i] = ts_retain(operands[i]);
    kept->probe = probe;
    kept->time = time;
}

void ts_ids_of(const TsTask *task, int32_t ids[TS_MAX_GRID_RANK]) {
    memset(ids, 0, TS_MAX_GRID_RANK * sizeof *ids);
    if (task->where.is_known)
        memcpy(ids, task->where.step, sizeof task->where.step);
    else
        memcpy(ids, task->program, sizeof task->program);
}

void ts_keep_grid(const TsTask *task, TsTile *const *sizes) {
    const TsJob *job = task->engine->job;
    for (int axis = 0; axis < job->kernel->chip->grid_rank; axis++)
        job->debugger->steps[axis] = (int32_t)sizes[axis]->base;
}

static TsGridPoint point_of(const TsTask *task) {
    const TsJob *job = task->engine->job;
    const TsChipPlan *chip = job->kernel->chip;
    if (!chip || chip->gpu.dialect == TS_GLUON)
        return (TsGridPoint){3, task->program, job->grid, task->number, job->programs};
    TsGridPoint point = {chip->grid_rank, task->where.step, job->debugger->steps, .count = 1};
    for (int axis = 0; axis < point.rank; axis++) {
        if (__builtin_mul_overflow(point.count, point.sizes[axis], &point.count))
            return (TsGridPoint){point.rank, point.ids, point.sizes, point.number, INT64_MAX};
        point.number = point.number * point.sizes[axis] + point.ids[axis];
    }
    return point;
}

bool ts_is_watched(const TsTask *task, const TsWatch *watch) {
    int32_t ids[TS_MAX_GRID_RANK];
    ts_ids_of(task, ids);
    for (int axis = 0; axis < TS_MAX_GRID_RANK; axis++)
        if (ids[axis] < watch->first[axis] || ids[axis] > watch->last[axis])
            return false;
    return !watch->sample || ts_is_sampled(watch->sample, point_of(task));
}

void ts_run_probe(TsTask *task, TsStep step) {
    TsDebugger *debugger = task->engine->job->debugger;
    if (!debugger)
        return;
    keep(task, step.instruction, step.operands, ++debugger->time);
    int64_t tag = ts_probe_tag(step.instruction);
    bool stops = debugger->followed == task;
    for (int64_t i = 0; !stops && i < debugger->watch_count; i++)
        stops = debugger->watches[i].tag == tag && ts_is_watched(task, &debugger->watches[i]);
    if (stops)
        debugger->stop(task, tag, NULL);
}

void ts_stop_at_error(TsTask *task, const TsFinding *finding) {
    const TsDebugger *debugger = task->engine->job->debugger;
    if (debugger->stops_at_errors && ts_is_new_error(finding))
        debugger->stop(task, -1, ts_kind_names[finding->kind]);
}

void ts_clear_probes(TsTask *task) {
    for (size_t slot = 0; task->kept && slot < slot_count(task); slot++)
        empty(&task->engine->pool, &task->kept[slot]);
}

void ts_copy_probes(TsTask *copy, const TsTask *task) {
    ts_clear_probes(copy);
    for (const TsKept *kept = task->kept; kept < task->kept + slot_count(task); kept++)
        if (kept->probe)
            keep(copy, kept->probe, kept->operands, kept->time);
}
