// Tells a program that waits for another from one that merely loops. A poll is an access that
// bears on when an open loop ends.
#include "vm/task.h"

// A plain load in a loop that is getting somewhere is hardly ever a wait.
enum { IDLE_COST = TS_FULL_PATIENCE / 256, SYNCHRONISING_COST = 64, PLAIN_COST = 1 };

static uint64_t hash_lanes(TsPool *pool, TsTile *tile, uint64_t hash) {
    const char *bytes = ts_packed(pool, tile)->data;
    for (size_t i = 0; i < tile->type->lanes * (size_t)tile->type->bytes; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * UINT64_C(0x100000001B3);
    return hash;
}

void ts_note_steering(TsTask *task, TsTile *value) {
    if (task->polls)
        task->steering = hash_lanes(&task->engine->pool, value, task->steering + 1);
}

static bool may_change(const TsBuffers *buffers, const TsTile *origin) {
    if (origin->form != TS_UNIFORM)
        return true;
    const TsBuffer *buffer = ts_buffer(buffers, origin->base);
    return buffer->is_stray || buffer->uses & TS_USE_WRITTEN;
}

void ts_note_poll(TsTask *task, TsStep step, TsTile *seen) {
    TsEngine *engine = task->engine;
    bool synchronises =
        step.instruction->op == TS_OP_ATOMIC || step.instruction->access.is_volatile;
    if (!synchronises && !may_change(&engine->job->buffers, step.operands[TS_ORIGIN]))
        return;
    if (!task->polls)
        task->polls = TS_NEW(&engine->pool.arena, TsPoll, engine->job->kernel->registers.count);
    uint64_t place = hash_lanes(&engine->pool, step.operands[TS_OFFSET], 1);
    TsPoll now = {hash_lanes(&engine->pool, seen, place), task->steering};
    TsPoll *last = &task->polls[step.instruction->result];
    bool sees_the_same = now.sight == last->sight;
    bool is_idle = sees_the_same && now.steering == last->steering;
    *last = now;
    task->steering = 0;

    // A spin that counts its tries must give way too, but it is not stuck.
    if (is_idle || (synchronises && sees_the_same))
        task->patience -= IDLE_COST;
    else
        task->patience -= synchronises ? SYNCHRONISING_COST : PLAIN_COST;
    engine->idle_polls = is_idle ? engine->idle_polls + 1 : 0;
}
