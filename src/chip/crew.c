// Each member is a whole chip of its own, which runs through the grid and skips the others' steps.
// They share only the arrays. That is as good as one chip if no step reads scratch memory that its
// group has not written, and each block of the results is written out once, all defined. At
// anything else, and at any finding, the crew breaks up and one chip starts again.
#include "chip/crew.h"

#include "base/aside.h"
#include "chip/tracing.h"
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
    int64_t merged; // of its events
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
               ts_can_start_again(plan) && !(job->tracer && job->tracer->witness_count);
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
// together. None starts at a step that is traced, as what that fetches depends on the step before.
static void take_units(TsCore *core, TsStep step, int64_t units, int64_t steps_in_unit) {
    TsMember *member = core->chips->member;
    Crew *crew = member->crew;
    crew->units = units;
    int64_t first = crew->dealt, end;
    do {
        end = first + (units > first ? (units - first) / 2 / crew->member_count + 1 : 1);
        while (crew->job->tracer && end < units &&
               ts_is_step_sampled(core, step, end * steps_in_unit))
            end++;
    } while (!atomic_compare_exchange_weak(&crew->dealt, &first, end));
    member->first_unit = first;
    member->end_unit = end;
}

bool ts_takes_step(TsCore *core, TsStep step) {
    const TsChipPlan *plan = core->chips->plan;
    TsMember *member = core->chips->member;
    int64_t unit = 0, units = 1, steps_in_unit = 1;
    int axis = 0;
    for (; axis < plan->grid_rank && units <= INT32_MAX; axis++) {
        int64_t size = step.operands[plan->grid_rank + axis]->base;
        if (!(plan->parallel_axes >> axis & 1) && size != 1)
            break;
        unit = unit * size + step.operands[axis]->base;
        units *= size;
    }
    for (; axis < plan->grid_rank && steps_in_unit <= INT32_MAX; axis++)
        steps_in_unit *= step.operands[plan->grid_rank + axis]->base;
    if (units == 1 || units > INT32_MAX || steps_in_unit > INT32_MAX) {
        ts_break_up(core);
        return false;
    }
    if (unit >= member->end_unit)
        take_units(core, step, units, steps_in_unit);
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
            log->output.length || log->events.dropped)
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

static const int32_t *next_traced_step(const TsMember *member) {
    const TsEvents *events = &member->log.events;
    return member->merged < events->count ? ts_event_at(events, member->merged)->task.where.step
                                          : NULL;
}

static bool comes_before(const int32_t *step, const int32_t *other) {
    int axis = 0;
    while (axis + 1 < TS_MAX_GRID_RANK && step[axis] == other[axis])
        axis++;
    return step[axis] < other[axis];
}

// Puts them in the order, and gives them the times, that one chip would have.
static void merge_events(Crew *crew) {
    for (int i = 0; i < crew->member_count; i++)
        if (crew->members[i].log.steps)
            memcpy(crew->log->grid, crew->members[i].log.grid, sizeof crew->log->grid);
    for (int64_t time = 0;; time++) {
        TsMember *first = NULL;
        for (TsMember *each = crew->members; each < crew->members + crew->member_count; each++)
            if (next_traced_step(each) &&
                (!first || comes_before(next_traced_step(each), next_traced_step(first))))
                first = each;
        if (!first)
            return;
        TsKeptEvent *event = ts_event_at(&first->log.events, first->merged++);
        event->time = event->end = time;
        ts_copy_events(crew->job->tracer, &crew->log->events, &first->log.events, first->merged - 1,
                       first->merged);
    }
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
        if (crew->job->tracer)
            merge_events(crew);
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
