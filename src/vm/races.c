#include "vm/races.h"

TsFinding ts_race_at(const TsReach *reach, size_t lane, size_t lanes, const char *lowest,
                     const char *highest) {
    TsFinding race = {.kind = TS_RACE,
                      .instruction = reach->step.instruction,
                      .tile = reach->step.type,
                      .lane = lane,
                      .lanes = lanes};
    race.buffer = ts_buffer_of_lane(reach, lane, &race.offset);
    race.lowest = race.offset + (lowest - reach->places[lane]);
    race.highest = race.offset + (highest - reach->places[lane]) - (race.tile->bytes - 1);
    return race;
}

static bool report_clash(TsReach *reach, const TsClash *clash) {
    TsFinding finding = ts_race_at(reach, clash->lane, clash->lanes, clash->lowest, clash->highest);
    finding.race = clash->race;
    finding.other = clash->earlier;
    finding.is_error = clash->race.cause != TS_UNFENCED_RELEASE;
    if (!finding.is_error) {
        // The fault is between the earlier write and the release; this access only shows it.
        finding.instruction = clash->race.evidence;
        finding.race.evidence = reach->step.instruction;
    }
    return ts_found(reach->task, &finding);
}

static bool changes_nothing(const TsTouch *store) {
    size_t bytes = (size_t)store->type->bytes;
    if (store->instruction->access.is_hollow)
        return false;
    for (size_t lane = 0; lane < store->type->lanes; lane++)
        if (store->places[lane] &&
            memcmp(store->places[lane], store->values + lane * bytes, bytes) != 0)
            return false;
    return true;
}

bool ts_stores_the_same(TsReach *reach) {
    TsStep step = reach->step;
    const char *values = ts_packed(&reach->task->engine->pool, step.operands[TS_VALUE])->data;
    return step.instruction->op == TS_OP_STORE &&
           changes_nothing(&(TsTouch){step.instruction, step.type, ts_places(reach), values, NULL});
}

static bool recall(TsReach *reach) {
    TsTask *task = reach->task;
    TsPool *pool = &task->engine->pool;
    TsHistory *history = &task->engine->history;
    TsStep step = reach->step;
    TsTouch touch = {step.instruction, step.type, ts_places(reach), NULL, NULL};
    if (step.instruction->op != TS_OP_LOAD)
        touch.values = ts_packed(pool, step.operands[TS_VALUE])->data;
    if (step.instruction->operand_count > TS_EXPECTED)
        touch.expected = ts_packed(pool, step.operands[TS_EXPECTED])->data;
    // Its load has been judged, and races with any write that this could undo.
    if (touch.values && step.instruction->access.puts_back && changes_nothing(&touch))
        return true;
    if (!task->actor)
        task->actor = ts_new_actor(&history->ordering, task->number, task->program);
    TsClashes clashes;
    ts_history_add(history, task->actor, &touch, &clashes);
    task->engine->fuel -= (int64_t)step.type->lanes;
    for (size_t i = 0; i < clashes.count; i++)
        if (!report_clash(reach, &clashes.items[i]))
            return false;
    return true;
}

static void screen_and_save(TsTask *task, TsOpcode access, TsOutline outline) {
    const TsPlan *plan = &task->engine->job->plan;
    if (plan->screen && !task->footprint)
        task->footprint = ts_new_footprint(plan->screen);
    bool has_room = task->footprint || !plan->screen;
    for (const TsRuns *runs = outline.runs; has_room && runs < outline.runs + outline.count;
         runs++) {
        unsigned duties = plan->duties[runs->space->index];
        if (duties & TS_SCREENS)
            has_room &= ts_add_to_footprint(task->footprint, access, runs);
        if (duties & TS_SAVES && access != TS_OP_LOAD)
            has_room &= ts_snapshot_save(plan->snapshot, runs);
    }
    if (!has_room)
        ts_raise(&task->engine->trap, "out of memory");
}

// A scalar's old value reaches all the lanes through shared memory, behind a barrier.
static bool ends_in_barrier(const TsJob *job, TsStep step) {
    const TsInstruction *access = step.instruction;
    return (access->access.acquires && job->fences_atomics) ||
           (access->op == TS_OP_ATOMIC && !access->is_unused && step.type->rank == 0);
}

bool ts_check_for_races(TsReach *reach, unsigned duties) {
    TsTask *task = reach->task;
    const TsJob *job = task->engine->job;
    const TsInstruction *access = reach->step.instruction;
    if (ts_is_dead_load(access))
        return true;
    if (access->access.releases && job->fences_atomics)
        ts_pass_barrier(task);
    if (duties & TS_RECALLS && !recall(reach))
        return false;
    if (duties & (TS_SCREENS | TS_SAVES | TS_COMPARES_LANES)) {
        TsOutline outline = ts_outline(reach);
        for (size_t i = 0;
             task->engine->touch_runs && duties & TS_COMPARES_LANES && i < outline.count; i++)
            if (!task->engine->touch_runs(reach, &outline.runs[i]))
                return false;
        screen_and_save(task, access->op, outline);
        if (duties & TS_COMPARES_LANES && outline.count)
            ts_compare_with_recent(reach, outline);
    }
    if (ends_in_barrier(job, reach->step))
        ts_pass_barrier(task);
    return true;
}

void ts_pass_barrier(TsTask *task) {
    ts_forget_recent(task, &task->recent.reads);
    ts_forget_recent(task, &task->recent.writes);
    if (task->actor)
        ts_fence(task->actor);
}

void ts_pass_fence(TsTask *task, TsAccess how) {
    if (task->actor)
        ts_fence_memory(&task->engine->history.ordering, task->actor, how);
}

void ts_leave_races(TsTask *task) {
    ts_pass_barrier(task);
    if (task->actor)
        ts_finish_actor(&task->engine->history.ordering, task->actor);
    task->actor = NULL;
    if (task->footprint && !ts_close_footprint(task->footprint))
        ts_end_pass(task, TS_MET_RIVAL);
}
