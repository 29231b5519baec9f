// A fault as the machine meets it: numbers, and pointers into its kernel and its launch.
#ifndef TILESAN_CHECK_FINDING_H
#define TILESAN_CHECK_FINDING_H

#include "check/details.h"
#include "check/kind.h"
#include "check/misalignment.h"
#include "check/ref_details.h"

typedef struct {
    TsKind kind;
    bool is_error, is_silenced;
    bool is_known; // it is in the baseline
    const TsInstruction *instruction;
    const TsInstruction *other; // the fault's second place, such as the wrap; may be NULL
    const TsType *tile;
    int32_t program[3];
    int64_t count;      // how often it was met; the rest tells of the first time
    TsDeed met;         // what its task was doing
    size_t lane, lanes; // the first that is bad, and how many are bad in the same way

    // These tell of an access.
    const TsBuffer *buffer;
    int64_t lowest, highest; // offsets of those lanes
    int64_t offset, excess;  // of the first; with no wrap, its offset would be their sum

    // These tell of a kernel that works on refs.
    TsWhere where;
    const TsAreaPlan *area;
    TsBlankCause blank;
    TsBox box; // of the area, or of the view of it that was overrun

    union {
        TsRace race;
        TsUndefined undefined;
        TsDeadlock deadlock;
        TsMisalignment misalignment;
        TsNan nan;
        TsOverrun overrun;
        TsConflict conflict;
        TsStalls stalls;
        TsLeak leak;
        TsOffTile off_tile;
        const TsFlaw *flaw;
    };
} TsFinding;

typedef struct {
    TsFinding *items;
    size_t count, capacity;
} TsFindings;

static inline bool ts_is_new_error(const TsFinding *finding) {
    return finding->is_error && !finding->is_silenced && !finding->is_known;
}

// The other access of a race; else NULL.
static inline const TsInstruction *ts_rival_of(const TsFinding *finding) {
    return finding->kind == TS_RACE ? finding->other : NULL;
}

// The name of the pointer, of the ref as the finding's line has it, or of the axis; may be NULL.
const char *ts_argument_of(const TsFinding *finding);

static inline bool ts_is_race_with(const TsFinding *finding, const TsInstruction *access) {
    return finding->kind == TS_RACE && (finding->instruction == access || finding->other == access);
}

// Whether the race may be why the value that `read` fetched is undefined. On refs, copies may have
// carried the value far from where the race is.
static inline bool ts_may_explain(const TsFinding *race, const TsInstruction *read) {
    return ts_is_race_with(race, read) ||
           (race->kind == TS_RACE && race->area && race->conflict.cause <= TS_NOT_SIGNALLED);
}

// Counts it with the same fault, or lists it. False if memory ran out.
bool ts_findings_add(TsFindings *findings, const TsFinding *finding);
void ts_findings_free(TsFindings *findings);

#endif
