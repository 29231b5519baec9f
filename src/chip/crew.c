// Each member is a whole chip of its own, which runs through the grid and skips the others' steps.
// They share only the arrays. That is as good as one chip if no step reads scratch memory that its
// group has not written, and each block of the results is written out once, all defined. At
// anything else, and at any finding, the crew breaks up and one chip starts again.
#include "chip/crew.h"

#include "base/aside.h"
#include "vm/coverage.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    ALONE_NANOSECONDS = 100000, // a launch that is over sooner is not worth a thread
    MOST_BLOCKS = 1 << 24,
    CACHE_LINE = 128,
};

typedef struct Crew Crew;

// A unit is the steps that agree along the leading "parallel" axes.
struct TsMember {
    _Alignas(CACHE_LINE) Crew *crew;
    TsChips *chips;
    TsLog log;
    int64_t first_unit, end_unit;
    int64_t blocks; // that it has written out
    pthread_t thread;
    bool has_thread;
};

struct Crew {
    const TsJob *job;
    TsLog *log;
    void *alone; // the one chip, if there are no members
    TsMember *members;
    int member_count;
    int64_t deadline;
    size_t *first_flags; // for each area
    atomic_bool *is_written_out;
    int64_t blocks;
    _Atomic int64_t units, dealt;
    atomic_bool must_break_up;
};

static int64_t blocks_along(const TsAreaPlan *block, int axis) {
    int64_t size = block->axes[axis].size;
    return (block->array->shape.dims[axis] + size - 1) / size;
}

// 0 unless they tile a fresh array.
static int64_t count_blocks(const TsAreaPlan *block) {
    int64_t count = !block->is_preloaded && !block->array->has_overlaps;
    for (int axis = 0; count && axis < block->array->shape.rank; axis++) {
        const TsBlockAxis *along = &block->axes[axis];
        count *=
            along->size && !along->padding[0] && !along->padding[1] ? blocks_along(block, axis) : 0;
        count = count > MOST_BLOCKS ? 0 : count;
    }
    return count;
}

static bool may_share(const TsJob *job) {
    const TsChipPlan *plan = job->kernel->chip;
    // Without the check for races, nobody knows which group wrote scratch memory.
    bool may = job->chip.threads > 1 && job->programs == 1 && plan->parallel_axes &&
               !plan->draws_numbers && !job->plan.traces_nans && ts_checks(job, TS_RACE) &&
               ts_can_start_again(plan);
    size_t outputs = 0;
    for (size_t i = 0; may && i < plan->areas.count; i++) {
        const TsAreaPlan *area = plan->areas.items[i];
        outputs += area->role == TS_OUTPUT_BLOCK;
        may = area->memory != TS_SEMAPHORES &&
              (area->role == TS_OUTPUT_BLOCK ? count_blocks(area) > 0
               : area->role == TS_SCRATCH    ? !ts_is_shared(area)
                                             : !area->is_written || area->result >= 0);
    }
    return may && outputs == plan->result_count;
}

void ts_break_up(TsCore *core) {
    core->chips->member->crew->must_break_up = true;
    ts_end_pass(&core->task, TS_DISBANDED);
}

// Early runs are long, so that members work far apart, and the last are short, so that they end
// together.
static void take_units(TsMember *member, int64_t units) {
    Crew *crew = member->crew;
    int64_t left = units - crew->dealt, count = left > 0 ? left / 2 / crew->member_count + 1 : 1;
    crew->units = units;
    member->first_unit = atomic_fetch_add(&crew->dealt, count);
    member->end_unit = member->first_unit + count;
}

bool ts_takes_step(TsCore *core, TsStep step) {
    const TsChipPlan *plan = core->chips->plan;
    TsMember *member = core->chips->member;
    int64_t unit = 0, units = 1;
    for (int axis = 0; axis < plan->grid_rank && units <= INT32_MAX; axis++) {
        int64_t size = step.operands[plan->grid_rank + axis]->base;
        if (!(plan->parallel_axes >> axis & 1) && size != 1)
            break;
        unit = unit * size + step.operands[axis]->base;
        units *= size;
    }
    if (units == 1 || units > INT32_MAX) {
        ts_break_up(core);
        return false;
    }
    if (unit >= member->end_unit)
        take_units(member, units);
    return unit >= member->first_unit;
}

bool ts_takes_block(TsCore *core, const TsArea *block) {
    TsMember *member = core->chips->member;
    int64_t number = 0;
    for (int axis = 0; axis < block->plan->array->shape.rank; axis++)
        number = number * blocks_along(block->plan, axis) + block->block.indices[axis];
    size_t flag = member->crew->first_flags[block->plan->index] + (size_t)number;
    bool is_first =
        !atomic_exchange_explicit(&member->crew->is_written_out[flag], true, memory_order_relaxed);
    if (!is_first)
        ts_break_up(core);
    member->blocks++;
    return is_first;
}

static void dismiss(Crew *crew) {
    for (int i = 0; i < crew->member_count; i++) {
        if (crew->members[i].chips)
            ts_chips.destroy(crew->members[i].chips);
        ts_free_log(&crew->members[i].log);
    }
    free(crew->members);
    free(crew->first_flags);
    free(crew->is_written_out);
    crew->members = NULL;
    crew->first_flags = NULL;
    crew->is_written_out = NULL;
    crew->member_count = 0;
}

static bool enlist(Crew *crew) {
    const TsChipPlan *plan = crew->job->kernel->chip;
    crew->first_flags = calloc(plan->areas.count + 1, sizeof *crew->first_flags);
    for (size_t i = 0; crew->first_flags && i < plan->areas.count; i++) {
        crew->first_flags[i] = (size_t)crew->blocks;
        if (plan->areas.items[i]->role == TS_OUTPUT_BLOCK)
            crew->blocks += count_blocks(plan->areas.items[i]);
    }
    int count = crew->job->chip.threads;
    crew->is_written_out = calloc((size_t)crew->blocks + 1, sizeof *crew->is_written_out);
    crew->members = aligned_alloc(CACHE_LINE, (size_t)count * sizeof *crew->members);
    if (!crew->first_flags || !crew->is_written_out || !crew->members)
        return false;
    while (crew->member_count < count)
        crew->members[crew->member_count++] = (TsMember){.crew = crew};
    return true;
}

static void destroy(void *state) {
    Crew *crew = state;
    dismiss(crew);
    if (crew->alone)
        ts_chips.destroy(crew->alone);
    free(crew);
}

static void *create(const TsJob *job, TsLog *log) {
    Crew *crew = calloc(1, sizeof *crew);
    if (!crew)
        return NULL;
    crew->job = job;
    crew->log = log;
    if (!may_share(job) || !enlist(crew))
        dismiss(crew);
    return crew;
}

static bool has_work(const TsMember *member) {
    const Crew *crew = member->crew;
    bool is_needed = member->chips || !crew->units || crew->dealt < crew->units;
    return is_needed && !member->log.finished && !crew->must_break_up;
}

static void *work(void *state) {
    TsMember *member = state;
    Crew *crew = member->crew;
    const TsLog *log = &member->log;
    for (bool is_late = false; !is_late && has_work(member);) {
        if (!member->chips && (member->chips = ts_chips.create(crew->job, &member->log))) {
            member->chips->member = member;
            member->chips->joins_late = member != crew->members;
        }
        if (member->chips)
            ts_chips.run(member->chips, 0);
        if (!member->chips || log->ending != TS_GOES_ON || log->findings.count ||
            log->output.length)
            crew->must_break_up = true;
        is_late = ts_nanoseconds() >= crew->deadline;
    }
    return NULL;
}

// A member whose thread cannot start takes a turn on the caller's, since it may hold units.
static void work_together(Crew *crew) {
    for (int i = 1; i < crew->member_count; i++) {
        TsMember *member = &crew->members[i];
        member->has_thread = has_work(member) && ts_start_aside(&member->thread, work, member);
    }
    work(&crew->members[0]);
    for (int i = 1; i < crew->member_count; i++)
        if (crew->members[i].has_thread)
            pthread_join(crew->members[i].thread, NULL);
    for (int i = 1; i < crew->member_count; i++)
        if (!crew->members[i].has_thread)
            work(&crew->members[i]);
}

static void run_members(Crew *crew, int64_t deadline) {
    if (!crew->members[0].chips) {
        crew->deadline = ts_nanoseconds() + ALONE_NANOSECONDS;
        work(&crew->members[0]);
    }
    crew->deadline = deadline;
    work_together(crew);
    bool is_over = true;
    int64_t blocks = 0;
    crew->log->steps = 0;
    for (const TsMember *each = crew->members; each < crew->members + crew->member_count; each++) {
        is_over &= each->log.finished || !each->chips;
        blocks += each->blocks;
        crew->log->steps += each->log.steps;
    }
    if (crew->must_break_up || (is_over && blocks != crew->blocks)) {
        dismiss(crew);
        ts_clear_coverage(crew->job);
        crew->log->steps = 0;
    } else if (is_over) {
        crew->log->finished = crew->job->programs;
    }
}

static void run(void *state, int64_t deadline) {
    Crew *crew = state;
    if (crew->members)
        run_members(crew, deadline);
    if (crew->members)
        return;
    crew->alone = crew->alone ? crew->alone : ts_chips.create(crew->job, crew->log);
    if (crew->alone)
        ts_chips.run(crew->alone, deadline);
    else
        ts_log_failure(crew->log, NULL, "out of memory");
}

const TsScheduler ts_crew = {create, run, destroy};
