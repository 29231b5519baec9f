// Proves boxes of programs safe, and halves those that it cannot. What is left runs on the machine,
// lowest first, so the findings are those of running every program in order.
#include "addresses/search.h"

#include "addresses/proof.h"
#include "addresses/sampling.h"

#include <stdlib.h>

enum {
    PROOFS_SHARE = 8,  // they may cost this part of what running every program would
    LONGEST_RUN = 256, // of programs, before proofs are considered again
    FUEL_BEFORE_EXCUSES = 1 << 24,
};

typedef struct {
    TsPrograms programs;
    int64_t first; // the number of its lowest program
    bool has_failed;
} Box;

typedef struct {
    TsEngine engine;
    TsTask task;
    TS_LIST(Box) heap;
    bool has_begun, is_in_program;
    int64_t next, end; // the programs to run now
    int64_t programs_run, fuel_spent;
    int64_t proofs, effort;
    TsSampling sampling;
} Search;

static void push(Search *search, TsPrograms programs, bool has_failed) {
    const int32_t *grid = search->engine.job->grid, *start = programs.start;
    Box box = {programs, start[0] + grid[0] * (start[1] + (int64_t)grid[1] * start[2]), has_failed};
    if (!ts_count_programs(&programs))
        return;
    TS_PUSH(&search->engine.pool.arena, search->heap, box);
    Box *heap = search->heap.items;
    size_t at = search->heap.count - 1;
    for (; at && heap[(at - 1) / 2].first > box.first; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = box;
}

static Box pop(Search *search) {
    Box *heap = search->heap.items, lowest = heap[0], last = heap[--search->heap.count];
    size_t at = 0;
    for (size_t child = 1; child < search->heap.count; at = child, child = 2 * at + 1) {
        child += child + 1 < search->heap.count && heap[child + 1].first < heap[child].first;
        if (last.first < heap[child].first)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return lowest;
}

// A fault that every program meets, and that does not end the launch, is not counted for ever.
static bool prove(Search *search, TsPrograms programs) {
    TsEngine *engine = &search->engine;
    TsProblem problem = {engine->job, programs,
                         search->fuel_spent > FUEL_BEFORE_EXCUSES ? &engine->log->findings : NULL};
    int64_t before = search->effort;
    bool is_proved = ts_prove_safe(&problem, &search->effort);
    engine->fuel -= search->effort - before;
    search->proofs++;
    return is_proved;
}

static bool is_worth_proving(const Search *search, const Box *box) {
    if (!search->programs_run)
        return false;
    double each = (double)search->fuel_spent / (double)search->programs_run;
    return (double)search->effort * PROOFS_SHARE < each * (double)search->engine.job->programs &&
           (double)search->effort / (double)search->proofs <
               each * (double)ts_count_programs(&box->programs);
}

static void cut(TsPrograms whole, int axis, int32_t size, TsPrograms *parts) {
    parts[0] = parts[1] = whole;
    parts[0].end[axis] = parts[1].start[axis] = whole.start[axis] + size;
}

static int32_t extent(const TsPrograms *programs, int axis) {
    return programs->end[axis] - programs->start[axis];
}

// Along the slowest axis, unless halving along another lets more be proved.
static void halve(Search *search, TsPrograms whole) {
    TsPrograms best[2] = {whole, whole};
    bool best_proved[2] = {false, false};
    for (int axis = 3, most = -1; axis-- && most < 1;) {
        if (extent(&whole, axis) == 1)
            continue;
        TsPrograms halves[2];
        cut(whole, axis, extent(&whole, axis) / 2, halves);
        bool proved[] = {prove(search, halves[0]), prove(search, halves[1])};
        if (proved[0] + proved[1] > most) {
            most = proved[0] + proved[1];
            memcpy(best, halves, sizeof best);
            memcpy(best_proved, proved, sizeof best_proved);
        }
    }
    for (int i = 0; i < 2; i++)
        if (best_proved[i])
            search->engine.log->finished += ts_count_programs(&best[i]);
        else
            push(search, best[i], true);
}

// Takes some programs from the start of its first row.
static void begin_run(Search *search, Box box) {
    int64_t length = search->programs_run < LONGEST_RUN ? search->programs_run + 1 : LONGEST_RUN;
    length = length < extent(&box.programs, 0) ? length : extent(&box.programs, 0);
    for (int axis = 3; axis--;) {
        TsPrograms parts[2];
        cut(box.programs, axis, axis ? 1 : (int32_t)length, parts);
        push(search, parts[1], false);
        box.programs = parts[0];
    }
    search->next = box.first;
    search->end = box.first + length;
}

// Out of line, so that its variables are not live across a setjmp().
__attribute__((noinline)) static void take_box(Search *search) {
    Box box = pop(search);
    int64_t count = ts_count_programs(&box.programs);
    bool is_worth_it = !search->proofs || is_worth_proving(search, &box);
    if (is_worth_it && !box.has_failed && prove(search, box.programs))
        search->engine.log->finished += count;
    else if (count > 1 && is_worth_proving(search, &box))
        halve(search, box.programs);
    else
        begin_run(search, box);
}

static void choose(Search *search) {
    if (setjmp(search->engine.trap.jump)) {
        ts_log_failure(search->engine.log, NULL, search->engine.trap.message);
        return;
    }
    if (!search->has_begun)
        push(search, ts_all_programs(search->engine.job), false);
    search->has_begun = true;
    take_box(search);
}

static void run_program(Search *search) {
    if (!search->is_in_program)
        ts_task_begin_at(&search->task, search->next);
    search->task.is_traced = search->task.is_traced && ts_is_left_to_search(&search->task);
    int64_t fuel = search->engine.fuel;
    TsTaskState state = ts_task_run(&search->task);
    search->fuel_spent += fuel - search->engine.fuel;
    search->is_in_program = state == TS_TASK_TIRED;
    search->next += state == TS_TASK_FINISHED;
    search->programs_run += state == TS_TASK_FINISHED;
}

static void run(void *state, int64_t deadline) {
    Search *search = state;
    TsEngine *engine = &search->engine;
    if (engine->job->tracer &&
        !ts_run_sample(&search->sampling, engine->job, engine->log, deadline))
        return;
    ts_refuel(engine);
    while (engine->log->ending == TS_GOES_ON && engine->log->finished < engine->job->programs) {
        if (engine->fuel <= 0) {
            if (ts_nanoseconds() >= deadline)
                return;
            ts_refuel(engine);
        }
        (search->next < search->end ? run_program : choose)(search);
    }
}

static void *create(const TsJob *job, TsLog *log) {
    Search *search = calloc(1, sizeof *search);
    if (search) {
        ts_engine_start(&search->engine, job);
        search->engine.log = log;
        search->task.engine = &search->engine;
    }
    return search;
}

static void destroy(void *state) {
    Search *search = state;
    ts_engine_free(&search->engine);
    ts_free_sampling(&search->sampling);
    free(search);
}

const TsScheduler ts_search = {create, run, destroy};
