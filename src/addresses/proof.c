#include "addresses/prover.h"

enum { FUEL_FOR_EFFORT = 8, FUEL_FOR_PROOF = 2048 };

typedef struct {
    TsTrap trap;
    TsArena arena;
    TsProver prover;
    const TsInstruction *rival;
} Attempt;

static bool succeeds(Attempt *attempt) {
    TsProver *prover = &attempt->prover;
    attempt->arena.trap = &attempt->trap;
    prover->algebra = (TsAlgebra){.arena = &attempt->arena, .epoch = 1};
    if (setjmp(attempt->trap.jump))
        return false;
    const TsPrograms *box = &prover->problem->programs;
    for (int axis = 0; axis < 3; axis++)
        prover->program[axis] =
            ts_unknown(&prover->algebra,
                       (TsUnknown){.rule = TS_RULE_PROGRAM,
                                   .arguments = {ts_number_sum(&prover->algebra, axis)}},
                       (TsBounds){box->start[axis], box->end[axis] - 1});
    prover->executions = (double)ts_count_programs(box);
    ts_walk_paths(prover);
    attempt->rival = ts_find_rival(prover);
    return !attempt->rival;
}

bool ts_prove_safe(const TsProblem *problem, int64_t *effort) {
    Attempt attempt = {.prover = {.problem = problem, .visit = ts_prove_effect}};
    bool is_proved = succeeds(&attempt);
    *effort += FUEL_FOR_PROOF + FUEL_FOR_EFFORT * attempt.prover.algebra.effort +
               attempt.prover.lanes_searched;
    ts_arena_free(&attempt.arena);
    return is_proved;
}

TsRaceProof ts_prove_race_free(const TsJob *job) {
    TsProblem problem = {.job = job, .programs = ts_all_programs(job)};
    Attempt attempt = {.prover = {.problem = &problem, .visit = ts_sight_effect}};
    bool is_proved = succeeds(&attempt);
    ts_arena_free(&attempt.arena);
    return (TsRaceProof){is_proved, attempt.rival, attempt.prover.work + (double)job->programs};
}
