#include "check/ordering.h"

enum { PAGE_CELLS = 1024 };

// A clock's time is the program's own, over that of its last barrier.
enum { TIME_SHIFT = 32 };

void ts_ordering_start(TsOrdering *ordering, TsArena *arena, const TsBuffers *buffers,
                       int64_t programs) {
    *ordering =
        (TsOrdering){.arena = arena,
                     .buffers = buffers,
                     .clocks = ts_clocks_for(arena, programs),
                     .published = {.page_count = (size_t)buffers->cell_count / PAGE_CELLS + 1,
                                   .page_bytes = PAGE_CELLS * sizeof(TsClock *)}};
}

void ts_ordering_free(TsOrdering *ordering) {
    ts_sparse_clear(&ordering->published);
}

TsActor *ts_new_actor(TsOrdering *ordering, int64_t number, const int32_t *program) {
    TsActor *actor = ordering->spare ? ordering->spare : TS_NEW(ordering->arena, TsActor, 1);
    ordering->spare = actor->next_spare;
    *actor = (TsActor){.references = 1, .number = number, .time = 1};
    memcpy(actor->program, program, sizeof actor->program);
    return actor;
}

void ts_finish_actor(TsOrdering *ordering, TsActor *actor) {
    actor->has_finished = true;
    ts_clock_clear(&ordering->clocks, &actor->seen);
    ts_clock_clear(&ordering->clocks, &actor->glimpsed);
    ts_clock_clear(&ordering->clocks, &actor->offered);
    ts_release_actor(ordering, actor);
}

void ts_release_actor(TsOrdering *ordering, TsActor *actor) {
    if (--actor->references)
        return;
    actor->next_spare = ordering->spare;
    ordering->spare = actor;
}

typedef struct {
    size_t next, end;
} Cells;

// Atomics that nobody looks at, such as those of a sum, would order programs only by luck. So just
// the cells of an observed space have clocks.
static inline Cells clocked_cells(TsOrdering *ordering, const TsTouch *touch, size_t lane) {
    const char *place = touch->places[lane];
    const TsSpace *space = place ? ts_space_at(ordering->buffers, place, ordering->near) : NULL;
    ordering->near = space;
    if (!space || !(space->uses & TS_USE_OBSERVED))
        return (Cells){0};
    return (Cells){(size_t)ts_cell_at(space, place),
                   (size_t)ts_cell_at(space, place + touch->type->bytes - 1) + 1};
}

// NULL if that cell has none, unless it `makes` one.
static TsClock **published_at(TsOrdering *ordering, size_t cell, bool makes) {
    TsClock **page =
        (TsClock **)(makes ? ts_sparse_make_page(&ordering->published, cell / PAGE_CELLS)
                           : ts_sparse_page(&ordering->published, cell / PAGE_CELLS));
    if (!page && makes)
        ts_raise(ordering->arena->trap, "out of memory");
    return page ? &page[cell % PAGE_CELLS] : NULL;
}

static bool acquires(const TsInstruction *access) {
    return access->access.acquires && !access->access.is_local;
}

bool ts_only_looks(const TsTouch *touch) {
    const TsInstruction *access = touch->instruction;
    TsAtomic atomic = access->access.atomic;
    if (access->op != TS_OP_ATOMIC || touch->type->lanes > 1)
        return access->op == TS_OP_LOAD;
    int64_t value = ts_lane_read(touch->values, touch->type->bytes);
    if (touch->expected)
        return value == ts_lane_read(touch->expected, touch->type->bytes);
    return !value && (atomic == TS_ATOMIC_ADD || atomic == TS_ATOMIC_OR || atomic == TS_ATOMIC_XOR);
}

// Returns whether anything was published there.
static bool take_in(TsOrdering *ordering, TsClock **own, const TsTouch *touch) {
    bool has_any = false;
    for (size_t lane = 0; ordering->published.pages && lane < touch->type->lanes; lane++) {
        for (Cells cells = clocked_cells(ordering, touch, lane); cells.next < cells.end;) {
            TsClock **clock = published_at(ordering, cells.next++, false);
            if (clock && *clock) {
                ts_clock_join(&ordering->clocks, own, *clock);
                has_any = true;
            }
        }
    }
    return has_any;
}

void ts_acquire(TsOrdering *ordering, TsActor *actor, const TsTouch *touch) {
    const TsInstruction *access = touch->instruction;
    bool looks = access->access.is_volatile || (access->op == TS_OP_ATOMIC && !access->is_unused);
    if (looks)
        actor->look = access;
    if (acquires(access))
        actor->has_acquired |= take_in(ordering, &actor->seen, touch);
    else if (looks && !access->access.is_local)
        take_in(ordering, &actor->glimpsed, touch);
    if (actor->has_acquired) {
        actor->empty_wait = NULL;
    } else if (!actor->empty_wait && acquires(access) && access->polls && ts_only_looks(touch)) {
        actor->empty_wait = access;
        actor->waited_at = actor->time;
    }
}

static void erase(TsOrdering *ordering, const TsTouch *touch) {
    for (size_t lane = 0; ordering->published.pages && lane < touch->type->lanes; lane++) {
        for (Cells cells = clocked_cells(ordering, touch, lane); cells.next < cells.end;) {
            TsClock **clock = published_at(ordering, cells.next++, false);
            if (clock)
                ts_clock_clear(&ordering->clocks, clock);
        }
    }
}

// Publishes `known`, with all that the program itself had done by `time`.
static void release(TsOrdering *ordering, TsActor *actor, const TsTouch *touch, TsClock **known,
                    uint32_t time) {
    // Where every lane releases, each is taken to speak for its own stores.
    if (touch->type->lanes > 1 && actor->fenced_at < time)
        actor->fenced_at = time;
    uint64_t own =
        (uint64_t)time << TIME_SHIFT | (actor->fenced_at < time ? actor->fenced_at : time);
    for (size_t lane = 0; lane < touch->type->lanes; lane++) {
        Cells cells = clocked_cells(ordering, touch, lane);
        if (cells.next == cells.end || !ts_lane_writes(touch, lane))
            continue;
        if (ts_clock_time(&ordering->clocks, *known, actor->number) < own)
            ts_clock_set(&ordering->clocks, known, actor->number, own);
        while (cells.next < cells.end)
            ts_clock_join(&ordering->clocks, published_at(ordering, cells.next++, true), *known);
        actor->release = touch->instruction;
        actor->released_at = actor->released_at < time ? time : actor->released_at;
    }
}

static void tick(TsOrdering *ordering, TsActor *actor) {
    if (++actor->time > INT32_MAX)
        ts_raise(ordering->arena->trap, "a program has passed the limit of 2^31 atomics");
}

void ts_fence_memory(TsOrdering *ordering, TsActor *actor, TsAccess how) {
    if (how.acquires && actor->glimpsed) {
        ts_clock_join(&ordering->clocks, &actor->seen, actor->glimpsed);
        ts_clock_clear(&ordering->clocks, &actor->glimpsed);
        actor->has_acquired = true;
        actor->empty_wait = NULL;
    }
    if (how.releases) {
        ts_clock_clear(&ordering->clocks, &actor->offered);
        ts_clock_join(&ordering->clocks, &actor->offered, actor->seen);
        actor->offered_at = actor->time;
        tick(ordering, actor);
    }
}

static bool carries_fence(const TsActor *actor, const TsInstruction *access) {
    return actor->offered_at && !access->access.releases && !access->access.is_local &&
           (access->op == TS_OP_ATOMIC || access->access.passes_cache);
}

uint32_t ts_time_of(const TsActor *actor, const TsTouch *touch, const TsSpace *space) {
    return space->uses & TS_USE_OBSERVED && carries_fence(actor, touch->instruction)
               ? actor->offered_at
               : actor->time;
}

void ts_publish(TsOrdering *ordering, TsActor *actor, const TsTouch *touch) {
    const TsInstruction *access = touch->instruction;
    if (access->op == TS_OP_STORE)
        erase(ordering, touch);
    if (carries_fence(actor, access))
        release(ordering, actor, touch, &actor->offered, actor->offered_at);
    if (access->op != TS_OP_ATOMIC && !acquires(access))
        return;
    if (access->access.releases && !access->access.is_local) {
        release(ordering, actor, touch, &actor->seen, actor->time);
    } else if (!acquires(access) && !ts_only_looks(touch)) {
        const TsSpace *space = ts_find_space(ordering->buffers, touch->places[0]);
        if (space && space->uses & TS_USE_OBSERVED) {
            actor->weak_write = access;
            actor->wrote_weakly_at = actor->time;
        }
    }
    tick(ordering, actor);
}

TsOrder ts_order(const TsOrdering *ordering, const TsActor *earlier, uint32_t time,
                 const TsActor *actor) {
    if (earlier == actor)
        return TS_ORDERED;
    uint64_t known = ts_clock_time(&ordering->clocks, actor->seen, earlier->number);
    return time > known >> TIME_SHIFT ? TS_UNORDERED
           : time > (uint32_t)known   ? TS_ORDERED_FOR_ONE_LANE
                                      : TS_ORDERED;
}

static bool observes_any(const TsBuffers *buffers) {
    for (size_t i = 0; i < buffers->space_count; i++)
        if (buffers->spaces[i].uses & TS_USE_OBSERVED)
            return true;
    return false;
}

static TsRace because(TsRaceCause cause, const TsActor *rival, const TsInstruction *evidence) {
    return (TsRace){cause, {rival->program[0], rival->program[1], rival->program[2]}, evidence};
}

TsRace ts_explain_race(const TsOrdering *ordering, const TsActor *earlier, uint32_t time,
                       const TsInstruction *access, const TsActor *actor) {
    if (!observes_any(ordering->buffers))
        return because(TS_NO_WAITING, earlier, NULL);
    if (access->op == TS_OP_LOAD && !access->access.is_volatile && earlier->empty_wait &&
        earlier->waited_at < time)
        return because(TS_STALE_FLAG, earlier, earlier->empty_wait);
    if (earlier->released_at >= time)
        return !actor->look ? because(TS_NO_ACQUIRE, earlier, earlier->release)
                            : because(acquires(actor->look) ? TS_WRONG_ACQUIRE : TS_WEAK_ACQUIRE,
                                      earlier, actor->look);
    if (earlier->wrote_weakly_at >= time)
        return because(TS_WEAK_RELEASE, earlier, earlier->weak_write);
    // A wait releases too, by default, but nobody meant it to.
    const TsInstruction *release = earlier->release;
    bool is_meant = release && !(release->polls && release->in_open_loop);
    return because(is_meant ? TS_EARLY_RELEASE : TS_NO_RELEASE, earlier, release);
}
