// The blocks of a pipeline inside a kernel are slots of scratch memory. Only its copies tell where
// those lie in their arrays, so each access to a slot is paired with a copy.
#ifndef TILESAN_TRACE_SLOTS_H
#define TILESAN_TRACE_SLOTS_H

#include "base/arena.h"
#include "trace/recorder.h"

// For each event, the copy that brought its block in or that took it out, or else TS_NO_EVENT. NULL
// if no pipeline has slots.
int64_t *ts_pair_with_copies(TsArena *arena, const TsEvents *events);

#endif
