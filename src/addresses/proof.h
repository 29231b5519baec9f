// What can be proved of a sliced launch without running it. Failing to prove says nothing.
#ifndef TILESAN_ADDRESSES_PROOF_H
#define TILESAN_ADDRESSES_PROOF_H

#include "addresses/slice.h"
#include "check/finding.h"
#include "vm/job.h"

typedef struct {
    int32_t start[3], end[3];
} TsPrograms;

typedef struct {
    const TsJob *job;
    TsPrograms programs;
    const TsFindings *excused; // faults that need not be found again; may be NULL
} TsProblem;

static inline TsPrograms ts_all_programs(const TsJob *job) {
    return (TsPrograms){.end = {job->grid[0], job->grid[1], job->grid[2]}};
}

static inline int64_t ts_count_programs(const TsPrograms *box) {
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++)
        count *= box->end[axis] - box->start[axis];
    return count;
}

// That the machine would find nothing in those programs, races aside. Adds to the effort, which
// counts as the machine's fuel does.
bool ts_prove_safe(const TsProblem *problem, int64_t *effort);

typedef struct {
    bool is_proved;
    const TsInstruction *rival; // an access that may race, if one is known
    double work;                // about how many accesses and rows a run would have to screen
} TsRaceProof;

// That no access races with another program's, or with another lane's.
TsRaceProof ts_prove_race_free(const TsJob *job);

#endif
