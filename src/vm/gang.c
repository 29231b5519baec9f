#include "vm/gang.h"

#include "vm/races.h"

#include <stdlib.h>

void ts_gang_start(TsGang *gang, const TsJob *job) {
    *gang = (TsGang){.task = {.engine = &gang->engine, .gang = gang}};
    ts_engine_start(&gang->engine, job);
}

void ts_gang_free(TsGang *gang) {
    ts_free_gang_trace(gang->trace);
    ts_engine_free(&gang->engine);
}

bool ts_gang_begin(TsGang *gang, int64_t first, int64_t end) {
    const TsJob *job = gang->engine.job;
    int32_t members = job->plan.gang_size;
    if (first < gang->rests_until || first + members > end ||
        first % job->grid[0] + members > job->grid[0] ||
        (job->tracer && !ts_begin_gang_trace(&gang->trace, job, first)))
        return false;
    for (size_t i = 0; gang->territories && i < job->buffers.space_count; i++)
        gang->territories[i] = (TsTerritory){.hulls = gang->territories[i].hulls};
    gang->has_written = false;
    ts_task_begin_at(&gang->task, first);
    return true;
}

TsTaskState ts_gang_run(TsGang *gang) {
    TsTask *task = &gang->task;
    TsTaskState state = ts_task_run(task);
    if (state == TS_TASK_FINISHED)
        gang->rest = 0;
    if (state == TS_TASK_FINISHED && gang->trace)
        ts_end_gang_trace(gang->trace, gang->engine.job, gang->engine.log);
    if (state != TS_TASK_DISBANDED)
        return state;
    if (gang->has_written) {
        gang->engine.log->ending = TS_DISBANDED;
        return TS_TASK_ENDED;
    }
    ts_pass_barrier(task);
    if (task->footprint)
        ts_discard_footprint(task->footprint);
    gang->rest = gang->rest ? 2 * gang->rest : gang->engine.job->plan.gang_size;
    gang->rests_until = task->number + gang->rest;
    return state;
}

bool ts_disband(TsTask *task) {
    task->stop = TS_TASK_DISBANDED;
    return false;
}

static TsTerritory *enter(TsGang *gang, const TsSpace *space) {
    TsArena *arena = &gang->engine.pool.arena;
    const TsJob *job = gang->engine.job;
    if (!gang->territories)
        gang->territories = TS_NEW(arena, TsTerritory, job->buffers.space_count);
    TsTerritory *territory = &gang->territories[space->index];
    if (!territory->hulls)
        territory->hulls = TS_NEW(arena, TsHull, (size_t)job->plan.gang_size);
    for (int32_t i = 0; !territory->is_touched && i < job->plan.gang_size; i++)
        territory->hulls[i] = (TsHull){UINTPTR_MAX, 0};
    territory->is_touched = true;
    return territory;
}

static void stretch(TsHull *hull, uintptr_t start, uintptr_t end) {
    hull->start = start < hull->start ? start : hull->start;
    hull->end = end > hull->end ? end : hull->end;
}

static void note_region(TsGang *gang, const TsRegion *region, bool is_store) {
    const TsTile *offsets = region->offsets;
    TsLattice own = region->lattice;
    own.first -= region->starts[0] * offsets->strides[0];
    own.rank--;
    own.counts++;
    own.strides++;
    TsSpan span = ts_lattice_hull(&own);
    if (region->listed_axis > 0) {
        span.start += offsets->vectors[region->listed_axis]->range.lowest;
        span.end += offsets->vectors[region->listed_axis]->range.highest;
    }
    TsInterval members = ts_active_along(region, 0);
    TsTerritory *territory = enter(gang, region->buffer->space);
    territory->is_stored |= is_store;
    uintptr_t zero = (uintptr_t)region->buffer->storage.memory + (uintptr_t)region->buffer->start;
    for (int32_t i = members.start; i < members.end; i++) {
        uintptr_t first = zero + (uintptr_t)ts_sum_term(offsets, 0, i);
        stretch(&territory->hulls[i], first + (uintptr_t)span.start, first + (uintptr_t)span.end);
    }
}

static void note_places(TsGang *gang, const TsReach *reach, bool is_store) {
    const TsJob *job = gang->engine.job;
    size_t own_lanes = reach->lanes.count / (size_t)job->plan.gang_size;
    const TsSpace *space = NULL;
    for (size_t lane = 0; lane < reach->lanes.count; lane++) {
        const char *place = reach->places[lane];
        if (!place || !(space = ts_space_at(&job->buffers, place, space)))
            continue;
        TsTerritory *territory = enter(gang, space);
        territory->is_stored |= is_store;
        stretch(&territory->hulls[lane / own_lanes], (uintptr_t)place,
                (uintptr_t)place + (uintptr_t)reach->lanes.bytes);
    }
}

// The lanes of one atomic are in the order of their programs, but those of two are not.
static bool is_first_update(TsGang *gang, const TsSpace *space) {
    TsTerritory *territory = space ? enter(gang, space) : NULL;
    if (!territory || territory->is_updated)
        return false;
    territory->is_updated = true;
    return true;
}

// Of an access that goes lane by lane. A member alone might have had a region, which makes up for
// the cost of its instructions, unless it only gathers a row that needs no check for races.
static bool is_quicker_alone(const TsReach *reach, bool may_be_written) {
    enum { LANES_WORTH_A_REGION = 64 };
    size_t members = (size_t)reach->task->engine->job->plan.gang_size;
    bool only_gathers = !may_be_written && reach->step.type->rank == 2 &&
                        reach->step.operands[TS_MASK]->form != TS_STRIDED;
    return !only_gathers && reach->lanes.count >= LANES_WORTH_A_REGION * members;
}

bool ts_gang_may_access(TsReach *reach) {
    TsTask *task = reach->task;
    if (task->stop != TS_TASK_RUNS)
        return false;
    // One member's narrowing would excuse another's wrap.
    if (reach->places && reach->lanes.was_narrowed)
        return ts_disband(task);
    const TsJob *job = task->engine->job;
    const TsInstruction *access = reach->step.instruction;
    const TsTile *origin = reach->step.operands[TS_ORIGIN];
    const TsBuffer *buffer = ts_buffer(&job->buffers, origin->base);
    bool is_one_buffer = origin->form == TS_UNIFORM && !buffer->is_stray;
    bool may_be_written = !is_one_buffer || buffer->space;
    if (!access->has_members)
        return !may_be_written || ts_disband(task);
    if (access->op == TS_OP_ATOMIC) {
        if (!is_one_buffer || !is_first_update(task->gang, buffer->space))
            return ts_disband(task);
    } else if (!reach->places) {
        if (may_be_written)
            note_region(task->gang, &reach->region, access->op == TS_OP_STORE);
    } else if (!task->gang->has_written && is_quicker_alone(reach, may_be_written)) {
        return ts_disband(task);
    } else if (may_be_written) {
        note_places(task->gang, reach, access->op == TS_OP_STORE);
    }
    task->gang->has_written |= access->op != TS_OP_LOAD;
    return true;
}

static bool follow_each_other(const TsHull *hulls, int32_t count) {
    uintptr_t end = 0;
    bool follow = true;
    for (int32_t i = 0; i < count; i++) {
        follow &= hulls[i].start >= end;
        end = hulls[i].end > end ? hulls[i].end : end;
    }
    return follow;
}

static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const TsHull *)a)->start, second = ((const TsHull *)b)->start;
    return (first > second) - (first < second);
}

bool ts_members_kept_apart(TsGang *gang) {
    const TsJob *job = gang->engine.job;
    for (size_t i = 0; gang->territories && i < job->buffers.space_count; i++) {
        TsHull *hulls = gang->territories[i].hulls;
        if (!gang->territories[i].is_stored || follow_each_other(hulls, job->plan.gang_size))
            continue;
        qsort(hulls, (size_t)job->plan.gang_size, sizeof *hulls, by_start);
        if (!follow_each_other(hulls, job->plan.gang_size))
            return false;
    }
    return true;
}
