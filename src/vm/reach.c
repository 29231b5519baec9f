#include "vm/reach.h"

#include <stdlib.h>

static const void *packed_unless_uniform(TsPool *pool, TsTile *tile) {
    return tile->form == TS_UNIFORM ? NULL : ts_packed(pool, tile)->data;
}

static void place_lanes(TsReach *reach, TsKind gravest, TsFinding *finding) {
    TsEngine *engine = reach->task->engine;
    TsPool *pool = &engine->pool;
    TsTile *const *operands = reach->step.operands, *offsets = operands[TS_OFFSET];
    const TsType *type = reach->step.type;
    reach->lanes = (TsLanes){
        .count = type->lanes,
        .bytes = type->bytes,
        .origin = (int32_t)operands[TS_ORIGIN]->base,
        .origins = packed_unless_uniform(pool, operands[TS_ORIGIN]),
        .offsets = ts_items(ts_packed(pool, offsets)),
        .mask = packed_unless_uniform(pool, operands[TS_MASK]),
    };
    *finding = (TsFinding){.instruction = reach->step.instruction, .tile = type};
    if (gravest == TS_OVERFLOW && offsets->excess) {
        reach->lanes.excess = ts_items(ts_packed(pool, offsets->excess));
        reach->lanes.was_narrowed = offsets->wrapped_at->op == TS_OP_TRUNC;
    }
    reach->places = (char **)ts_scratch(pool, type->lanes * sizeof *reach->places)->data;
    ts_place_lanes(&engine->job->buffers, &reach->lanes, reach->places, gravest, finding);
    finding->other = finding->kind == TS_OVERFLOW ? offsets->wrapped_at : NULL;
    engine->fuel -= (int64_t)type->lanes / 4;
}

static bool judge_lanes(TsReach *reach, TsKind gravest) {
    TsFinding finding;
    place_lanes(reach, gravest, &finding);
    if (finding.kind == TS_CLEAN)
        return true;
    reach->has_bad_lanes = true;
    finding.is_error = finding.kind != TS_OUT_OF_VIEW && !ts_is_dead_load(reach->step.instruction);
    if (!ts_found(reach->task, &finding))
        return false;
    // What is silenced hides nothing: a wrap that is meant is still held to the bounds.
    return !finding.is_silenced || judge_lanes(reach, finding.kind - 1);
}

bool ts_judge_reach(TsReach *reach, bool may_be_region) {
    TsEngine *engine = reach->task->engine;
    reach->places = NULL;
    return (may_be_region &&
            ts_find_region(&engine->pool, &engine->job->buffers, reach->step, &reach->region)) ||
           judge_lanes(reach, TS_OVERFLOW);
}

char *const *ts_places(TsReach *reach) {
    TsFinding known;
    if (!reach->places)
        place_lanes(reach, TS_CLEAN, &known);
    return reach->places;
}

char *ts_place_of_lane(const TsReach *reach, size_t lane) {
    if (reach->places)
        return reach->places[lane];
    return ts_lane_of(reach->step.operands[TS_MASK], lane)
               ? ts_buffer_at(reach->region.buffer, ts_lane_of(reach->region.offsets, lane))
               : NULL;
}

const TsBuffer *ts_buffer_of_lane(const TsReach *reach, size_t lane, int64_t *offset) {
    if (reach->places)
        return ts_locate_lane(&reach->task->engine->job->buffers, &reach->lanes, lane, offset);
    *offset = ts_lane_of(reach->region.offsets, lane);
    return reach->region.buffer;
}

static TsOutline outline_with_room(const TsReach *reach, size_t count) {
    return (TsOutline){
        .runs = (TsRuns *)ts_scratch(&reach->task->engine->pool, count * sizeof(TsRuns))->data};
}

static TsOutline outline_of_places(const TsReach *reach) {
    const TsBuffers *buffers = &reach->task->engine->job->buffers;
    TsOutline outline = outline_with_room(reach, reach->lanes.count);
    TsRuns *last = NULL;
    for (size_t lane = 0; lane < reach->lanes.count; lane++) {
        char *place = reach->places[lane];
        const TsSpace *space =
            place ? ts_space_at(buffers, place, last ? last->space : NULL) : NULL;
        if (space && last && last->space == space && last->first + last->bytes == place) {
            last->bytes += reach->lanes.bytes;
        } else if (space) {
            last = &outline.runs[outline.count++];
            *last = (TsRuns){space, place, reach->lanes.bytes, 1, 0};
        }
    }
    return outline;
}

typedef struct {
    int64_t count, stride;
} Axis;

// Those that move, by rising stride, each made positive.
static int sort_axes(const TsLattice *lattice, Axis *axes) {
    int count = 0;
    for (int i = 0; i < lattice->rank; i++) {
        if (lattice->counts[i] == 1)
            continue;
        Axis axis = {lattice->counts[i], llabs(lattice->strides[i])};
        int at = count++;
        for (; at && axes[at - 1].stride > axis.stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

static void repeat_runs(TsOutline *outline, TsRuns runs, const Axis *axes, int count) {
    if (!count)
        outline->runs[outline->count++] = runs;
    for (int64_t i = 0; count && i < axes->count; i++) {
        TsRuns moved = runs;
        moved.first += i * axes->stride;
        repeat_runs(outline, moved, axes + 1, count - 1);
    }
}

static TsOutline outline_of_region(const TsReach *reach) {
    const TsRegion *region = &reach->region;
    Axis axes[TS_MAX_RANK];
    int count = sort_axes(&region->lattice, axes), next = 0;
    TsRuns runs = {.space = region->buffer->space, .bytes = region->lattice.bytes, .count = 1};
    bool has_overlap = false;
    for (; next < count && axes[next].stride <= runs.bytes; next++) {
        has_overlap |= axes[next].stride < runs.bytes;
        runs.bytes += axes[next].stride * (axes[next].count - 1);
    }
    if (next < count) {
        runs.count = axes[next].count;
        runs.stride = axes[next++].stride;
    }
    for (; next < count && axes[next].stride == runs.count * runs.stride; next++)
        runs.count *= axes[next].count;
    size_t total = (size_t)(region->listed.end - region->listed.start);
    for (int i = next; i < count; i++)
        total *= (size_t)axes[i].count;
    TsOutline outline = outline_with_room(reach, total);
    outline.has_overlap = has_overlap;
    int64_t back = region->lattice.first - ts_lattice_hull(&region->lattice).start;
    for (int32_t i = region->listed.start; i < region->listed.end; i++) {
        runs.first = ts_buffer_at(region->buffer, ts_region_offset(region, i) - back);
        repeat_runs(&outline, runs, axes + next, count - next);
    }
    return outline;
}

TsOutline ts_outline(const TsReach *reach) {
    return reach->places ? outline_of_places(reach) : outline_of_region(reach);
}

void ts_keep_access(TsPool *pool, TsKeptAccess *kept, TsStep step) {
    ts_drop_access(pool, kept);
    kept->instruction = step.instruction;
    for (int i = 0; i < TS_VALUE; i++)
        kept->operands[i] = ts_retain(step.operands[i]);
}

void ts_drop_access(TsPool *pool, TsKeptAccess *kept) {
    for (int i = 0; kept->instruction && i < TS_VALUE; i++)
        ts_release(pool, kept->operands[i]);
    kept->instruction = NULL;
}

void ts_reach_again(TsTask *task, const TsKeptAccess *kept, TsReach *reach) {
    const TsInstruction *access = kept->instruction;
    reach->task = task;
    reach->step = (TsStep){
        access, ts_type_of(task->engine->job->kernel, access->operands[TS_VALUE]), kept->operands};
    reach->places = NULL;
    ts_places(reach);
}
