#include "vm/spins.h"

#include "base/mix.h"

// A plain load in a loop that is getting somewhere is hardly ever a wait.
enum { IDLE_COST = TS_FULL_PATIENCE / 256, SYNCHRONISING_COST = 64, PLAIN_COST = 1 };

enum { MOST_TURNS = 1 << 28 };

// Past this a seed stops adding turns, which could keep a deadlock stirring for ever.
enum { MOST_SHUFFLED_IDLE_POLLS = 1 << 12 };

static void drop_values(TsPool *pool, TsSpin *spin) {
    for (size_t i = 0; i < spin->values.count; i++)
        ts_release(pool, spin->values.items[i].tile);
    spin->values.count = 0;
}

void ts_enter_loop(TsTask *task, const TsInstruction *enter) {
    TsEngine *engine = task->engine;
    if (!task->spins.loops)
        task->spins.loops =
            TS_NEW(&engine->pool.arena, TsSpin, engine->job->kernel->open_loop_count);
    task->spins.loops[enter->value].turns = 0;
    if (task->spins.start >= task->at)
        task->spins.start = task->spins.end = 0;
}

void ts_leave_loops(TsTask *task) {
    ts_drop_access(&task->engine->pool, &task->spins.last_poll);
    task->spins.start = task->spins.end = 0;
    task->spins.atomics = 0;
    task->spins.last_acquire.instruction = NULL;
}

// Only what steers the loop: one that counts its tries, and does nothing with the count until it
// ends, is stuck all the same.
static void keep_values(TsTask *task, TsSpin *spin, uint32_t start) {
    TsPool *pool = &task->engine->pool;
    drop_values(pool, spin);
    for (uint32_t at = start; at < task->at; at++) {
        const TsInstruction *move = &task->engine->job->kernel->code.items[at];
        if (move->op == TS_OP_MOVE && move->steers)
            TS_PUSH(&pool->arena, spin->values,
                    ((TsKeptValue){move->result, ts_retain(task->registers[move->result])}));
    }
}

// The scalars come first, as one of them nearly always differs.
static bool has_kept_values(TsTask *task, const TsSpin *spin) {
    for (int are_tiles = 0; are_tiles < 2; are_tiles++) {
        for (size_t i = 0; i < spin->values.count; i++) {
            TsTile *then = spin->values.items[i].tile;
            TsTile *now = task->registers[spin->values.items[i].reg];
            if (!then != !now || (now && (now->rank > 0) == are_tiles &&
                                  !ts_same_lanes(&task->engine->pool, then, now)))
                return false;
        }
    }
    return true;
}

static void give_up(TsTask *task, bool is_certain) {
    ts_report_deadlock(&task, 1, (TsDeadlock){.is_certain = is_certain, .is_alone = true});
}

static void offer_to_give_way(TsTask *task) {
    if (task->patience <= TS_SPARE_PATIENCE)
        task->patience = 0;
}

// Values are kept at turns 2, 4, 8 and so on, which finds a cycle of any length.
void ts_turn_loop(TsTask *task, const TsInstruction *turn) {
    TsSpins *spins = &task->spins;
    TsSpin *spin = &spins->loops[turn->value];
    uint32_t start = turn[1].target;
    uint64_t memory_state = task->engine->memory_state + ts_mix(spins->disturbances);
    if (++spin->turns > 2 && has_kept_values(task, spin)) {
        spins->start = start;
        spins->end = task->at;
        bool is_stuck = spin->memory_state == memory_state;
        spin->memory_state = memory_state;
        if (is_stuck && task->engine->job->plan.is_ordered)
            task->stop = TS_TASK_STUCK;
        else if (is_stuck)
            give_up(task, true);
    } else if (spin->turns > 1 && !(spin->turns & (spin->turns - 1))) {
        keep_values(task, spin, start);
        spin->memory_state = memory_state;
    }
    offer_to_give_way(task);
    if (spin->turns == MOST_TURNS && task->stop == TS_TASK_RUNS)
        give_up(task, false);
}

static bool is_spinning(const TsTask *task) {
    return task->at > task->spins.start && task->at <= task->spins.end;
}

static uint64_t hash_lanes(TsPool *pool, TsTile *tile, uint64_t hash) {
    const char *lanes = ts_packed(pool, tile)->data;
    int bytes = tile->type->bytes;
    for (size_t lane = 0; lane < tile->type->lanes; lane++)
        hash = ts_mix(hash ^ (uint64_t)ts_lane_read(lanes + lane * (size_t)bytes, bytes));
    return hash;
}

void ts_note_poll(TsTask *task, TsStep step, TsTile *seen) {
    TsEngine *engine = task->engine;
    const TsInstruction *poll = step.instruction;
    ts_keep_access(&engine->pool, &task->spins.last_poll, step);
    if (!engine->job->plan.is_ordered)
        return;
    if (poll->op != TS_OP_ATOMIC && !poll->access.is_volatile) {
        task->patience -= PLAIN_COST;
        return;
    }
    if (!task->spins.sights)
        task->spins.sights =
            TS_NEW(&engine->pool.arena, TsSight, engine->job->kernel->registers.count);
    TsSight sight = {hash_lanes(&engine->pool, step.operands[TS_OFFSET], 1),
                     hash_lanes(&engine->pool, seen, 1)};
    TsSight last = task->spins.sights[poll->result];
    task->spins.sights[poll->result] = sight;
    bool sees_the_same = sight.place == last.place && sight.value == last.value;
    // A spin that counts its tries must give way too, though it is not stuck.
    task->patience -= sees_the_same ? IDLE_COST : poll->in_open_loop ? SYNCHRONISING_COST : 0;
    if (!poll->in_open_loop)
        offer_to_give_way(task);
    engine->idle_polls += poll->in_open_loop;
    if (sight.place == last.place && !sees_the_same && !is_spinning(task))
        engine->idle_polls = 0;
}

void ts_note_acquire(TsTask *task, TsWait seen) {
    task->spins.last_acquire = seen;
    task->patience -= SYNCHRONISING_COST;
}

static uint64_t digest(TsReach *reach) {
    char *const *places = ts_places(reach);
    uint64_t sum = 0;
    for (size_t lane = 0; lane < reach->lanes.count; lane++)
        if (places[lane])
            sum += ts_mix(ts_mix((uintptr_t)places[lane]) ^
                          (uint64_t)ts_lane_read(places[lane], reach->lanes.bytes));
    return sum;
}

// Only polls and spinning tasks look at what they change, and only where no other thread writes.
static bool minds_changes(const TsReach *reach) {
    return reach->task->engine->job->plan.is_ordered &&
           (reach->step.instruction->polls || is_spinning(reach->task));
}

uint64_t ts_begin_write(TsReach *reach) {
    return minds_changes(reach) ? digest(reach) : 0;
}

static bool toss_coin(TsTask *task) {
    uint64_t seed = (uint64_t)task->engine->job->schedule ^ ts_mix((uint64_t)task->number);
    return ts_mix(ts_mix(seed) + task->spins.atomics++) % 2;
}

void ts_end_write(TsReach *reach, uint64_t begun) {
    TsTask *task = reach->task;
    TsEngine *engine = task->engine;
    const TsJob *job = engine->job;
    // Where no program waits, no write can end a loop.
    if (!job->plan.is_ordered)
        return;
    uint64_t change = minds_changes(reach) ? digest(reach) - begun : 1;
    engine->memory_state += change;
    if (change && reach->step.instruction->polls && !is_spinning(task))
        engine->idle_polls = 0;
    if (reach->step.instruction->op == TS_OP_ATOMIC && job->schedule >= 0 &&
        engine->idle_polls < MOST_SHUFFLED_IDLE_POLLS && toss_coin(task))
        task->patience = 0;
}
