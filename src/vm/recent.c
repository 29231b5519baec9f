// Races between the lanes of one program. On a GPU its lanes are spread over threads, which only a
// barrier orders. Two accesses of as many lanes are taken to be spread alike, so a lane does not
// race with its counterpart.
#include "base/mix.h"
#include "vm/gang.h"
#include "vm/races.h"

#include <stdlib.h>

// How far back an access looks: in accesses, and in the lanes of those that it cannot rule out.
enum { MOST_RECENT = 256, LEAST_LANES_TRIED = 4096, LANES_TRIED_FOR_EACH = 8 };

typedef struct {
    int64_t cell; // counted from 1
    size_t lane;
} Slot;

// The lanes of the access that meet those of another, or each other.
typedef struct {
    const TsSpace *space;
    size_t lane, lanes;
    const char *lowest, *highest;
} Meeting;

typedef struct {
    TsReach *reach;
    TsRecentAccess own;
    Slot *slots; // the access's cells; NULL until they are needed
    size_t slot_mask;
    int64_t lanes_left;
    Meeting repeats; // the lanes of a store that change a cell just as an earlier lane does
} Comparison;

static TsHull hull_of(const TsRuns *runs) {
    uintptr_t start = (uintptr_t)runs->first;
    return (TsHull){start, start + (uintptr_t)((runs->count - 1) * runs->stride + runs->bytes)};
}

static TsHull joined(TsHull a, TsHull b) {
    return (TsHull){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

static bool overlap(TsHull a, TsHull b) {
    return a.start < b.end && b.start < a.end;
}

// As blocks of columns in one matrix do.
static bool interleave(const TsRuns *a, const TsRuns *b) {
    int64_t stride = a->count > 1 ? a->stride : b->stride;
    if (!a->count || !b->count || !stride || (b->count > 1 && b->stride != stride))
        return false;
    int64_t phase = (int64_t)((uintptr_t)b->first - (uintptr_t)a->first) % stride;
    phase += phase < 0 ? stride : 0;
    return phase >= a->bytes && phase + b->bytes <= stride;
}

static int by_first(const void *a, const void *b) {
    uintptr_t first = hull_of(a).start, second = hull_of(b).start;
    return (first > second) - (first < second);
}

static bool are_in_order(TsOutline outline) {
    for (size_t i = 1; i < outline.count; i++)
        if (hull_of(&outline.runs[i]).start < hull_of(&outline.runs[i - 1]).end)
            return false;
    return true;
}

static bool may_meet_itself(TsOutline outline, size_t lanes) {
    enum { LANES_WORTH_A_SORT = 16 };
    if (outline.has_overlap || are_in_order(outline))
        return outline.has_overlap;
    if (outline.count * LANES_WORTH_A_SORT > lanes)
        return true;
    qsort(outline.runs, outline.count, sizeof *outline.runs, by_first);
    return !are_in_order(outline);
}

static Slot *slot_for(const Comparison *comparison, int64_t cell) {
    size_t at = ts_mix((uint64_t)cell) & comparison->slot_mask;
    while (comparison->slots[at].cell && comparison->slots[at].cell != cell + 1)
        at = (at + 1) & comparison->slot_mask;
    return &comparison->slots[at];
}

static void meet(Meeting *meeting, const TsSpace *space, size_t lane, const char *cell,
                 bool is_new_lane) {
    if (!meeting->lanes)
        *meeting = (Meeting){space, lane, 0, cell, cell};
    if (meeting->space != space)
        return;
    const char *last = cell + (1 << space->cell_shift) - 1;
    meeting->lanes += is_new_lane;
    meeting->lane = lane < meeting->lane ? lane : meeting->lane;
    meeting->lowest = cell < meeting->lowest ? cell : meeting->lowest;
    meeting->highest = last > meeting->highest ? last : meeting->highest;
}

static void warn(const Comparison *comparison, const Meeting *meeting, const TsInstruction *earlier,
                 TsRaceCause cause) {
    TsFinding finding = ts_race_at(comparison->reach, meeting->lane, meeting->lanes,
                                   meeting->lowest, meeting->highest);
    finding.other = earlier;
    finding.race.cause = cause;
    ts_found(comparison->reach->task, &finding);
}

static const char *stored_values(const TsReach *reach) {
    return reach->step.instruction->op == TS_OP_STORE
               ? ts_packed(&reach->task->engine->pool, reach->step.operands[TS_VALUE])->data
               : NULL;
}

// Whether that lane of a store changes that one of its cells.
static bool changes(const TsReach *reach, const char *values, size_t lane, const TsSpace *space,
                    const char *cell) {
    const char *value = values + lane * (size_t)reach->lanes.bytes + (cell - reach->places[lane]);
    return reach->step.instruction->access.is_hollow ||
           memcmp(cell, value, (size_t)1 << space->cell_shift) != 0;
}

// Returns the lanes of a store that would write other bytes than an earlier lane does there.
static Meeting list_cells(Comparison *comparison) {
    TsReach *reach = comparison->reach;
    const TsBuffers *buffers = &reach->task->engine->job->buffers;
    char *const *places = ts_places(reach);
    const char *values = stored_values(reach);
    size_t lanes = reach->step.type->lanes, bytes = (size_t)reach->step.type->bytes, cells = 1;
    const TsSpace *space = NULL;
    for (size_t lane = 0; lane < lanes; lane++)
        if (places[lane] && (space = ts_space_at(buffers, places[lane], space)))
            cells += bytes >> space->cell_shift;
    size_t capacity = (size_t)2 << (64 - __builtin_clzll(cells));
    comparison->slots =
        memset(ts_scratch(&reach->task->engine->pool, capacity * sizeof(Slot))->data, 0,
               capacity * sizeof(Slot));
    comparison->slot_mask = capacity - 1;

    Meeting meeting = {0};
    for (size_t lane = 0, last_met = SIZE_MAX; lane < lanes; lane++) {
        space = places[lane] ? ts_space_at(buffers, places[lane], space) : NULL;
        for (size_t at = 0; space && at < bytes; at += (size_t)1 << space->cell_shift) {
            int64_t cell = ts_cell_at(space, places[lane] + at);
            Slot *slot = slot_for(comparison, cell);
            if (!slot->cell) {
                *slot = (Slot){cell + 1, lane};
            } else if (values) {
                bool differs =
                    reach->step.instruction->access.is_hollow ||
                    memcmp(values + lane * bytes, values + slot->lane * bytes, bytes) != 0;
                if (!differs && !changes(reach, values, lane, space, places[lane] + at))
                    continue;
                meet(differs ? &meeting : &comparison->repeats, space, lane, places[lane] + at,
                     last_met != lane);
                last_met = lane;
            }
        }
    }
    return meeting;
}

static bool have_same_addresses(TsTask *task, const TsKeptAccess *a, TsStep b) {
    TsPool *pool = &task->engine->pool;
    const TsType *type = ts_type_of(task->engine->job->kernel, a->instruction->operands[TS_VALUE]);
    return type->lanes == b.type->lanes && type->bytes == b.type->bytes &&
           ts_same_lanes(pool, a->operands[TS_ORIGIN], b.operands[TS_ORIGIN]) &&
           ts_same_lanes(pool, a->operands[TS_OFFSET], b.operands[TS_OFFSET]);
}

static Meeting try_lanes(Comparison *comparison, const TsKeptAccess *kept) {
    TsReach *reach = comparison->reach, earlier;
    TsEngine *engine = reach->task->engine;
    if (!comparison->slots)
        list_cells(comparison);
    ts_reach_again(reach->task, kept, &earlier);
    size_t lanes = reach->lanes.count;
    const char *values = kept->instruction->op == TS_OP_STORE ? stored_values(reach) : NULL;
    bool *has_met = memset(ts_scratch(&engine->pool, lanes)->data, 0, lanes);
    Meeting meeting = {0};
    const TsSpace *space = NULL;
    for (size_t lane = 0; lane < earlier.lanes.count; lane++) {
        const char *place = earlier.places[lane];
        if (!place || (earlier.lanes.count == lanes && reach->places[lane] == place))
            continue;
        space = ts_space_at(&engine->job->buffers, place, space);
        for (int at = 0; space && at < earlier.lanes.bytes; at += 1 << space->cell_shift) {
            const Slot *slot = slot_for(comparison, ts_cell_at(space, place + at));
            if (slot->cell && (!values || changes(reach, values, slot->lane, space, place + at))) {
                meet(&meeting, space, slot->lane, place + at, !has_met[slot->lane]);
                has_met[slot->lane] = true;
            }
        }
    }
    comparison->lanes_left -= (int64_t)earlier.lanes.count;
    return meeting;
}

static void compare_with(Comparison *comparison, TsRecentList *list) {
    TsTask *task = comparison->reach->task;
    TsStep step = comparison->reach->step;
    if (!list->added || !overlap(list->hull, comparison->own.hull))
        return;
    for (size_t back = 1; back <= list->ring.count && comparison->lanes_left > 0; back++) {
        TsRecentAccess *recent = &list->ring.items[(list->added - back) % MOST_RECENT];
        const TsInstruction *earlier = recent->access.instruction;
        if (!overlap(recent->hull, comparison->own.hull) || !earlier ||
            (ts_counts_as_atomic(earlier) && ts_counts_as_atomic(step.instruction)) ||
            interleave(&recent->runs, &comparison->own.runs))
            continue;
        Meeting meeting = {0};
        if (!have_same_addresses(task, &recent->access, step))
            meeting = try_lanes(comparison, &recent->access);
        else if (earlier->op == TS_OP_LOAD)
            meeting = comparison->repeats; // as when counts are added through repeated indices
        if (meeting.lanes) {
            warn(comparison, &meeting, earlier, TS_NO_BARRIER);
            ts_drop_access(&task->engine->pool, &recent->access);
        }
    }
}

static void remember(TsTask *task, TsRecentList *list, TsRecentAccess access, TsStep step) {
    TsPool *pool = &task->engine->pool;
    if (list->ring.count < MOST_RECENT)
        TS_PUSH(&pool->arena, list->ring, (TsRecentAccess){0});
    TsRecentAccess *slot = &list->ring.items[list->added % MOST_RECENT];
    ts_keep_access(pool, &slot->access, step);
    slot->hull = access.hull;
    slot->runs = access.runs;
    list->hull = list->added++ ? joined(list->hull, access.hull) : access.hull;
}

void ts_compare_with_recent(TsReach *reach, TsOutline outline) {
    TsTask *task = reach->task;
    const TsInstruction *access = reach->step.instruction;
    size_t lanes = reach->step.type->lanes;
    Comparison comparison = {.reach = reach,
                             .own.hull = hull_of(outline.runs),
                             .lanes_left =
                                 LEAST_LANES_TRIED + LANES_TRIED_FOR_EACH * (int64_t)lanes};
    if (outline.count == 1)
        comparison.own.runs = outline.runs[0];
    for (size_t i = 1; i < outline.count; i++)
        comparison.own.hull = joined(comparison.own.hull, hull_of(&outline.runs[i]));
    if (access->op == TS_OP_STORE && may_meet_itself(outline, lanes)) {
        Meeting meeting = list_cells(&comparison);
        if (meeting.lanes) {
            warn(&comparison, &meeting, access, TS_SAME_STORE);
            comparison.repeats.lanes = 0;
        }
    }
    compare_with(&comparison, &task->recent.writes);
    if (access->op != TS_OP_LOAD)
        compare_with(&comparison, &task->recent.reads);
    // Alone, a member could have looked further back, or found just its own addresses in a load.
    if (task->gang && (comparison.lanes_left <= 0 || comparison.repeats.lanes))
        ts_disband(task);
    remember(task, access->op == TS_OP_LOAD ? &task->recent.reads : &task->recent.writes,
             comparison.own, reach->step);
}

void ts_forget_recent(TsTask *task, TsRecentList *list) {
    for (size_t i = 0; i < list->ring.count; i++)
        ts_drop_access(&task->engine->pool, &list->ring.items[i].access);
    list->ring.count = list->added = 0;
}
