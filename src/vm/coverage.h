// Notes whether the accesses at each site have had a lane that was on, and one that was off.
#ifndef TILESAN_VM_COVERAGE_H
#define TILESAN_VM_COVERAGE_H

#include "vm/task.h"

// Forgets what an earlier pass saw.
void ts_clear_coverage(const TsJob *job);

void ts_note_lanes(TsPool *pool, _Atomic uint8_t *seen, TsTile *mask);

// `mask` is NULL for an access that cannot have one. Threads write only what is news, so they share
// the bytes cheaply.
static inline void ts_note_access(TsTask *task, const TsInstruction *access, TsTile *mask) {
    _Atomic uint8_t *seen = &task->engine->job->coverage[access->site];
    if (atomic_load_explicit(seen, memory_order_relaxed) != (TS_SAW_LANE_ON | TS_SAW_LANE_OFF))
        ts_note_lanes(&task->engine->pool, seen, mask);
}

#endif
