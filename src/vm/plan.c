#include "vm/plan.h"

#include "ir/gang.h"
#include "memory/poison.h"
#include "simd/simd.h"

#include <stdlib.h>

enum {
    MOST_SMALL_BYTES = 1 << 20,
    MOST_BYTES_SEARCHED_ON_CHANCE = 16 << 20,
    PROGRAMS_WORTH_GANGS = 16, // fewer are over before a gang's kernel is made
};

static bool can_race(const TsSpace *space) {
    return space->uses & (TS_USE_LOADED | TS_USE_STORED);
}

static bool was_poisoned(const TsBuffers *buffers, const TsSpace *space) {
    for (size_t i = 0; i < buffers->allocations.count; i++)
        if (ts_space_at(buffers, buffers->allocations.items[i].memory, space) == space)
            return true;
    return false;
}

// With threads, an atomic is put off, so it cannot look at the memory when it is made. Nor can a
// narrow lane look at the bytes beside it, which another program may be writing.
static bool needs_close_look(const TsJob *job, const TsSpace *space) {
    if (space->is_hollow)
        return false;
    if (space->uses & TS_USE_UPDATED)
        return space->bytes <= MOST_BYTES_SEARCHED_ON_CHANCE || was_poisoned(&job->buffers, space);
    return space->uses & TS_USE_LOADED && space->cell_shift < 2 && space->bytes <= MOST_SMALL_BYTES;
}

static bool holds_poison(const TsSpace *space) {
    int bytes = space->cell_shift < 2 ? 2 : 4;
    return ts_simd()->search((TsMatrix){space->memory, 0, bytes}, 1, (size_t)(space->bytes / bytes),
                             bytes, (TsPattern){UINT64_MAX, (uint64_t)TS_POISON, 0});
}

// Even if races are not wanted, threads must not let them change the results.
static unsigned duties_for_races(const TsJob *job, const TsSpace *space) {
    const TsPlan *plan = &job->plan;
    bool is_wanted = ts_checks(job, TS_RACE);
    unsigned duties = is_wanted && can_race(space) ? TS_COMPARES_LANES : 0;
    if (plan->is_exact[space->index] || (plan->has_history && space->uses & TS_USE_OBSERVED))
        duties |= TS_RECALLS;
    if (!plan->is_exact[space->index] && can_race(space) && job->programs > 1 &&
        (is_wanted || !plan->is_serial))
        duties |= TS_SCREENS;
    return duties;
}

// A space that is only stored to is written afresh by the next pass, unless a racy load has led
// this one astray.
static bool plan_saves(TsJob *job, bool may_stray) {
    TsPlan *plan = &job->plan;
    for (size_t i = 0; i < job->buffers.space_count; i++) {
        const TsSpace *space = &job->buffers.spaces[i];
        if (space->is_hollow || (!may_stray && !(space->uses & (TS_USE_LOADED | TS_USE_UPDATED))))
            continue;
        if (!plan->snapshot && !(plan->snapshot = ts_snapshot_create(&job->buffers)))
            return false;
        if (can_race(space) || space->bytes > MOST_SMALL_BYTES)
            plan->duties[i] |= TS_SAVES;
        else if (!ts_snapshot_save(plan->snapshot,
                                   &(TsRuns){space, space->memory, space->bytes, 1, 0}))
            return false;
    }
    return true;
}

static bool assign_duties(TsJob *job, bool expects_meetings) {
    TsPlan *plan = &job->plan;
    const TsBuffers *buffers = &job->buffers;
    for (size_t i = 0; i < buffers->space_count; i++) {
        plan->is_exact[i] |= expects_meetings && ts_passes_values(buffers->spaces[i].uses);
        plan->is_exact[i] &= ts_checks(job, TS_RACE) && job->programs > 1;
        plan->has_history |= plan->is_exact[i];
    }
    bool screens = false, may_stray = false;
    for (size_t i = 0; i < buffers->space_count; i++) {
        const TsSpace *space = &buffers->spaces[i];
        plan->duties[i] =
            (uint8_t)((plan->duties[i] & TS_MAY_MEET_POISON) | duties_for_races(job, space));
        screens |= (plan->duties[i] & TS_SCREENS) != 0;
        may_stray |= !plan->is_serial && ts_passes_values(space->uses);
    }
    ts_screen_destroy(plan->screen);
    plan->screen = screens ? ts_screen_create(buffers) : NULL;
    bool may_be_undone = screens || plan->gang || (ts_checks(job, TS_NAN) && !plan->traces_nans);
    bool saves = may_be_undone || job->keeps_originals || job->tracer;
    bool has_room = (plan->screen || !screens) &&
                    (!saves || plan_saves(job, may_stray || job->keeps_originals));
    for (size_t i = 0; i < buffers->space_count; i++)
        plan->any_duties |= plan->duties[i];
    return has_room;
}

// A row's last program is often the only one with lanes masked off, which would break a gang up.
// Gangs leave little else over, and are small enough for every thread to get some.
static void form_gangs(TsJob *job) {
    TsPlan *plan = &job->plan;
    if (job->programs < PROGRAMS_WORTH_GANGS || job->schedule != TS_FORWARD || job->is_dense ||
        job->is_sliced)
        return;
    TsTrap trap;
    plan->arena.trap = &trap;
    if (setjmp(trap.jump) == 0) {
        int64_t most = ts_best_gang_size(&plan->arena, job->kernel), row = job->grid[0] - 1;
        most = most < row ? most : row;
        most = most < job->programs / job->threads ? most : job->programs / job->threads;
        plan->gang_size =
            (int32_t)(most < 2 || row / most >= most ? most : row / ((row + most - 1) / most));
        if (plan->gang_size > 1)
            plan->gang = ts_gang_kernel(&plan->arena, job->kernel, plan->gang_size);
    }
    plan->arena.trap = NULL;
}

// A debugger must not meet a statement twice, so its pass looks as closely as any later one would.
static void plan_last_pass(TsJob *job) {
    job->plan.is_serial = true;
    job->plan.traces_nans = ts_checks(job, TS_NAN);
    for (size_t i = 0; i < job->buffers.space_count; i++)
        job->plan.is_exact[i] = can_race(&job->buffers.spaces[i]);
}

bool ts_plan_first_pass(TsJob *job) {
    TsPlan *plan = &job->plan;
    size_t count = job->buffers.space_count;
    plan->duties = calloc(count + 1, sizeof *plan->duties);
    plan->is_exact = calloc(count + 1, sizeof *plan->is_exact);
    if (!plan->duties || !plan->is_exact)
        return false;
    plan->is_ordered = job->kernel->needs_order;
    if (job->debugger)
        plan_last_pass(job);
    for (size_t i = 0; i < count; i++) {
        const TsSpace *space = &job->buffers.spaces[i];
        if (ts_checks(job, TS_UNINITIALIZED) && needs_close_look(job, space) && holds_poison(space))
            plan->duties[i] = TS_MAY_MEET_POISON;
        plan->is_ordered |= (space->uses & TS_USE_POLLED) != 0;
        // Nothing else may touch what the atomics that threads put off will update.
        plan->is_serial |= plan->duties[i] || (space->uses & TS_USE_UPDATED && can_race(space));
    }
    plan->is_serial |= plan->is_ordered || job->programs == 1;
    // Threads would need the screen, for which such a launch may be too large.
    plan->is_serial |= job->is_sliced && !ts_checks(job, TS_RACE);
    if (!plan->is_serial)
        form_gangs(job);
    plan->is_serial |= job->threads == 1 && !plan->gang;
    return assign_duties(job, plan->is_ordered);
}

bool ts_plan_next_pass(TsJob *job, bool traces_nans) {
    TsPlan *plan = &job->plan;
    if (plan->snapshot)
        ts_snapshot_restore(plan->snapshot);
    for (size_t i = 0; plan->screen && i < job->buffers.space_count; i++)
        plan->is_exact[i] |= ts_is_contested(plan->screen, &job->buffers.spaces[i]);
    plan->is_serial = true;
    plan->gang = NULL;
    plan->traces_nans |= traces_nans;
    return assign_duties(job, true);
}

bool ts_plan_without_gangs(TsJob *job) {
    job->plan.gang = NULL;
    job->plan.is_serial = job->threads == 1;
    return ts_plan_same_pass(job);
}

bool ts_plan_same_pass(TsJob *job) {
    if (job->plan.snapshot)
        ts_snapshot_restore(job->plan.snapshot);
    return assign_duties(job, false);
}

void ts_free_plan(TsPlan *plan) {
    ts_arena_free(&plan->arena);
    ts_screen_destroy(plan->screen);
    ts_snapshot_destroy(plan->snapshot);
    free(plan->duties);
    free(plan->is_exact);
    *plan = (TsPlan){0};
}
