// What happens before what. A release publishes in a cell all that its program has done and seen,
// an atomic passes that on, a plain store erases it, and an acquire takes it in. A fence lends its
// release to the later atomics of its program, and its acquire to the earlier ones.
#ifndef TILESAN_CHECK_ORDERING_H
#define TILESAN_CHECK_ORDERING_H

#include "base/sparse.h"
#include "check/clocks.h"
#include "check/details.h"

// A program, for as long as it runs or an access of its is remembered.
typedef struct TsActor {
    size_t references;
    int64_t number;
    int32_t program[3];
    bool has_finished;
    uint32_t time;      // moves on at each barrier and each atomic
    uint32_t fenced_at; // all its lanes have done what came up to then
    TsClock *seen;
    TsClock *glimpsed; // what it has read without acquiring, which a fence would take in
    TsClock *offered;  // what it had seen at its last releasing fence
    uint32_t offered_at;

    // The last of each sort, to explain a race.
    const TsInstruction *release, *weak_write, *look;
    uint32_t released_at, wrote_weakly_at, waited_at;
    const TsInstruction *empty_wait; // if it has waited, and so far acquired nothing
    bool has_acquired;
    struct TsActor *next_spare;
} TsActor;

typedef struct {
    TsArena *arena;
    const TsBuffers *buffers;
    TsClocks clocks;
    TsSparse published; // a clock for each cell
    TsActor *spare;
    const TsSpace *near; // that of the last lane
} TsOrdering;

// One access. Each array has an item for each lane; a lane that is skipped has no place.
typedef struct {
    const TsInstruction *instruction;
    const TsType *type;
    char *const *places;
    const char *values, *expected; // as in TsUpdate
} TsTouch;

typedef enum {
    TS_UNORDERED,
    TS_ORDERED,
    TS_ORDERED_FOR_ONE_LANE, // no barrier came between the access and the release
} TsOrder;

void ts_ordering_start(TsOrdering *ordering, TsArena *arena, const TsBuffers *buffers,
                       int64_t programs);
void ts_ordering_free(TsOrdering *ordering);

TsActor *ts_new_actor(TsOrdering *ordering, int64_t number, const int32_t *program);
void ts_finish_actor(TsOrdering *ordering, TsActor *actor);
void ts_release_actor(TsOrdering *ordering, TsActor *actor);

// The halves of an access: the first comes before it is judged, and the second after.
void ts_acquire(TsOrdering *ordering, TsActor *actor, const TsTouch *touch);
void ts_publish(TsOrdering *ordering, TsActor *actor, const TsTouch *touch);

void ts_fence_memory(TsOrdering *ordering, TsActor *actor, TsAccess how);

// When an access counts as made. One that carries a fence's release is over for whoever acquires
// that, so it has the fence's time.
uint32_t ts_time_of(const TsActor *actor, const TsTouch *touch, const TsSpace *space);

static inline void ts_fence(TsActor *actor) {
    actor->fenced_at = actor->time++;
}

// Of what `earlier` did at that time, and what `actor` does now.
TsOrder ts_order(const TsOrdering *ordering, const TsActor *earlier, uint32_t time,
                 const TsActor *actor);
TsRace ts_explain_race(const TsOrdering *ordering, const TsActor *earlier, uint32_t time,
                       const TsInstruction *access, const TsActor *actor);

// Nothing will ever be ordered after what it did then.
static inline bool ts_is_final(const TsActor *actor, uint32_t time) {
    return actor->has_finished && actor->released_at < time;
}

// A load, or a scalar atomic that stands in for one, as `atomic_add(flag, 0)` does.
bool ts_only_looks(const TsTouch *touch);

// A failed compare-and-swap only reads.
static inline bool ts_lane_writes(const TsTouch *touch, size_t lane) {
    size_t bytes = (size_t)touch->type->bytes;
    return touch->instruction->op != TS_OP_LOAD &&
           (!touch->expected ||
            memcmp(touch->places[lane], touch->expected + lane * bytes, bytes) == 0);
}

#endif
