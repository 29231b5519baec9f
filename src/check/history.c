// Cells that have met the same accesses share one past, so an access to a tile costs a few checks
// and a pointer for each cell.
//
// A store that leaves the bytes as an earlier store left them disturbs nobody who came after that
// one. So a past is divided at the last store that changed its cell.
#include "check/history.h"

enum { PAGE_CELLS = 2048 };

typedef enum { STORES, LOADS, ATOMIC_WRITES, ATOMIC_READS, SORT_COUNT } Sort;

// An access, in a list that runs back in time and shares its tail.
struct TsVisit {
    size_t references;
    TsVisit *earlier;
    const TsInstruction *instruction;
    TsActor *actor;
    uint32_t time;
    bool is_tile;
};

// What the access now being judged makes of a past.
typedef struct {
    TsPast *past; // NULL until that is worked out
    const TsVisit *rival;
    bool is_unfenced; // the rival is ordered, but only as far as the lane that released
} Outcome;

struct TsPast {
    size_t references;
    TsVisit *since[SORT_COUNT], *before[SORT_COUNT];
    uint64_t touch;      // whose outcomes these are
    Outcome outcomes[2]; // by whether the lane changes the cell
    TsPast *next;        // among the spare or the new ones
};

typedef struct {
    TsHistory *history;
    TsActor *actor;
    const TsTouch *touch;
    bool only_looks;
    uint32_t time;
} Judge;

void ts_history_start(TsHistory *history, TsArena *arena, const TsBuffers *buffers,
                      const bool *watched, int64_t programs) {
    *history = (TsHistory){.watched = watched,
                           .cells = {.page_count = (size_t)buffers->cell_count / PAGE_CELLS + 1,
                                     .page_bytes = PAGE_CELLS * sizeof(TsPast *)}};
    ts_ordering_start(&history->ordering, arena, buffers, programs);
}

void ts_history_free(TsHistory *history) {
    ts_sparse_clear(&history->cells);
    ts_ordering_free(&history->ordering);
}

static TsVisit *retain(TsVisit *visit) {
    if (visit)
        visit->references++;
    return visit;
}

static void release_visits(TsHistory *history, TsVisit *visit) {
    while (visit && --visit->references == 0) {
        TsVisit *earlier = visit->earlier;
        ts_release_actor(&history->ordering, visit->actor);
        visit->earlier = history->spare_visits;
        history->spare_visits = visit;
        visit = earlier;
    }
}

static void release_past(TsHistory *history, TsPast *past) {
    if (!past || --past->references)
        return;
    for (Sort sort = 0; sort < SORT_COUNT; sort++) {
        release_visits(history, past->since[sort]);
        release_visits(history, past->before[sort]);
    }
    past->next = history->spare_pasts;
    history->spare_pasts = past;
}

static TsPast *take_past(TsHistory *history) {
    TsPast *past = history->spare_pasts;
    if (!past)
        past = TS_NEW(history->ordering.arena, TsPast, 1);
    history->spare_pasts = past->next;
    *past = (TsPast){.references = 1};
    return past;
}

static TsOrder order_of(const Judge *judge, const TsVisit *visit) {
    return ts_order(&judge->history->ordering, visit->actor, visit->time, judge->actor);
}

static bool is_settled(const Outcome *outcome) {
    return outcome->rival && !outcome->is_unfenced;
}

static void note_order(Outcome *outcome, const TsVisit *visit, TsOrder order) {
    bool is_unfenced =
        order == TS_ORDERED_FOR_ONE_LANE && visit->is_tile && visit->instruction->op != TS_OP_LOAD;
    if (!is_settled(outcome) && (order == TS_UNORDERED || (is_unfenced && !outcome->rival))) {
        outcome->rival = visit;
        outcome->is_unfenced = is_unfenced;
    }
}

static void follow_all(const Judge *judge, const TsVisit *visit, Outcome *outcome) {
    for (; visit && !is_settled(outcome); visit = visit->earlier)
        note_order(outcome, visit, order_of(judge, visit));
}

// The stores since the last change all wrote the same bytes, so a read may follow any one.
static void follow_any(const Judge *judge, const TsVisit *stores, Outcome *outcome) {
    const TsVisit *best = stores;
    TsOrder best_order = TS_UNORDERED;
    for (const TsVisit *visit = stores; visit && best_order != TS_ORDERED; visit = visit->earlier) {
        TsOrder order = order_of(judge, visit);
        if (order != TS_UNORDERED) {
            best = visit;
            best_order = order;
        }
    }
    if (best)
        note_order(outcome, best, best_order);
}

// Whether a list can do without its first visit, once the present one is added.
static bool is_redundant(const Judge *judge, const TsVisit *visit, Sort sort) {
    const TsVisit *second = visit->earlier;
    if (second && ts_is_final(visit->actor, visit->time) &&
        ts_is_final(second->actor, second->time))
        return true;
    if (sort == STORES)
        return visit->actor == judge->actor && visit->time == judge->actor->time;
    return order_of(judge, visit) != TS_UNORDERED;
}

static void add_visit(const Judge *judge, TsVisit **list, Sort sort) {
    TsHistory *history = judge->history;
    TsVisit *visit = history->spare_visits, *earlier = *list;
    if (!visit)
        visit = TS_NEW(history->ordering.arena, TsVisit, 1);
    history->spare_visits = visit->earlier;
    while (earlier && is_redundant(judge, earlier, sort))
        earlier = earlier->earlier;
    judge->actor->references++;
    *visit = (TsVisit){1,
                       retain(earlier),
                       judge->touch->instruction,
                       judge->actor,
                       judge->time,
                       judge->touch->type->lanes > 1};
    release_visits(history, *list);
    *list = visit;
}

static Sort sort_of(const TsInstruction *access, bool changes) {
    if (access->op == TS_OP_STORE)
        return STORES;
    if (access->op == TS_OP_LOAD)
        return access->access.is_volatile || access->access.is_guess ? ATOMIC_READS : LOADS;
    return changes ? ATOMIC_WRITES : ATOMIC_READS;
}

// A word that is its own flag, as in a look-back scan, is stored so and polled by volatile loads.
static bool may_be_polled(const TsInstruction *store) {
    return store->access.passes_cache;
}

static Outcome work_out(const Judge *judge, const TsPast *past, bool changes) {
    TsHistory *history = judge->history;
    Sort sort = sort_of(judge->touch->instruction, changes);
    bool divides =
        sort == STORES && (changes || !past->since[STORES] || past->since[ATOMIC_WRITES]);
    Outcome outcome = {.past = take_past(history)};
    if (sort == STORES) {
        TsVisit *const *visits = divides ? past->since : past->before;
        Sort last = may_be_polled(judge->touch->instruction) ? ATOMIC_WRITES : ATOMIC_READS;
        // Atomics have followed the stores, which may have written the very bytes that this does.
        for (Sort each = visits[ATOMIC_WRITES] ? LOADS : STORES; each <= last; each++)
            follow_all(judge, visits[each], &outcome);
    } else if (sort == ATOMIC_WRITES) {
        follow_all(judge, past->since[STORES], &outcome);
        follow_all(judge, past->since[LOADS], &outcome);
    } else {
        const TsVisit *stores = past->since[STORES];
        if (sort == LOADS || !stores || !may_be_polled(stores->instruction))
            follow_any(judge, stores, &outcome);
        follow_all(judge, sort == LOADS ? past->since[ATOMIC_WRITES] : NULL, &outcome);
    }

    TsPast *next = outcome.past;
    for (Sort each = 0; each < SORT_COUNT; each++) {
        next->before[each] = retain(divides ? past->since[each] : past->before[each]);
        next->since[each] = divides ? NULL : retain(past->since[each]);
    }
    add_visit(judge, &next->since[sort], sort);
    // A second lane on the same cell adds nothing, but for its rivals, which the first has met.
    next->touch = history->touches;
    next->outcomes[changes].past = next;
    next->next = history->new_pasts;
    history->new_pasts = next;
    return outcome;
}

static void add_clash(const Judge *judge, TsClashes *clashes, const Outcome *outcome,
                      const TsSpace *space, size_t lane, const char *cell) {
    const TsVisit *rival = outcome->rival;
    TsClash *clash = clashes->items, *end = clash + clashes->count;
    while (clash < end && (clash->earlier != rival->instruction || clash->space != space ||
                           (clash->race.cause == TS_UNFENCED_RELEASE) != outcome->is_unfenced))
        clash++;
    if (clash == end) {
        if (clashes->count == TS_MOST_CLASHES)
            return;
        clashes->count++;
        *clash = (TsClash){rival->instruction, rival->actor, {0}, space, lane, lane, 1, cell, cell};
        clash->race = ts_explain_race(&judge->history->ordering, rival->actor, rival->time,
                                      rival->instruction, judge->actor);
        if (outcome->is_unfenced) {
            clash->race.cause = TS_UNFENCED_RELEASE;
            clash->race.evidence = rival->actor->release;
        }
    }
    if (clash->rival != rival->actor)
        return;
    const char *last = cell + (1 << space->cell_shift) - 1;
    clash->lanes += clash->last_lane != lane;
    clash->last_lane = lane;
    clash->lowest = cell < clash->lowest ? cell : clash->lowest;
    clash->highest = last > clash->highest ? last : clash->highest;
}

static TsPast **cell_at(TsHistory *history, const TsSpace *space, const char *place) {
    size_t cell = (size_t)ts_cell_at(space, place);
    TsPast **page = (TsPast **)ts_sparse_page(&history->cells, cell / PAGE_CELLS);
    if (!page && !(page = (TsPast **)ts_sparse_make_page(&history->cells, cell / PAGE_CELLS)))
        ts_raise(history->ordering.arena->trap, "out of memory");
    return &page[cell % PAGE_CELLS];
}

static void add_lane(const Judge *judge, const TsSpace *space, size_t lane, TsClashes *clashes) {
    TsHistory *history = judge->history;
    const TsTouch *touch = judge->touch;
    int bytes = touch->type->bytes, step = 1 << space->cell_shift;
    for (int at = 0; at < bytes; at += step) {
        const char *place = touch->places[lane] + at;
        bool changes = touch->instruction->op == TS_OP_STORE
                           ? touch->instruction->access.is_hollow ||
                                 ts_lane_read(place, step) !=
                                     ts_lane_read(touch->values + lane * (size_t)bytes + at, step)
                           : !judge->only_looks && ts_lane_writes(touch, lane);
        TsPast **cell = cell_at(history, space, place), *past = *cell ? *cell : history->blank;
        if (past->touch != history->touches) {
            past->touch = history->touches;
            past->outcomes[false].past = past->outcomes[true].past = NULL;
        }
        Outcome *outcome = &past->outcomes[changes];
        if (!outcome->past)
            *outcome = work_out(judge, past, changes);
        if (outcome->rival)
            add_clash(judge, clashes, outcome, space, lane, place);
        TsPast *old = *cell;
        *cell = outcome->past;
        (*cell)->references++;
        release_past(history, old);
    }
}

void ts_history_add(TsHistory *history, TsActor *actor, const TsTouch *touch, TsClashes *clashes) {
    Judge judge = {history, actor, touch, ts_only_looks(touch), actor->time};
    history->blank = history->blank ? history->blank : take_past(history);
    history->touches++;
    clashes->count = 0;
    ts_acquire(&history->ordering, actor, touch);
    const TsSpace *space = NULL;
    for (size_t lane = 0; lane < touch->type->lanes; lane++) {
        if (!touch->places[lane])
            continue;
        space = ts_space_at(history->ordering.buffers, touch->places[lane], space);
        if (space && history->watched[space->index]) {
            judge.time = ts_time_of(actor, touch, space);
            add_lane(&judge, space, lane, clashes);
        }
    }
    ts_publish(&history->ordering, actor, touch);
    while (history->new_pasts) {
        TsPast *past = history->new_pasts;
        history->new_pasts = past->next;
        release_past(history, past);
    }
}
