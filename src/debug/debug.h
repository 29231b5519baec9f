// What the debugger of the Python package can see of a task that has stopped (vm/probes.h). These
// functions and structures are private to it: python/tilesan/_debug/core.py mirrors them.
#ifndef TILESAN_DEBUG_DEBUG_H
#define TILESAN_DEBUG_DEBUG_H

#include "tilesan.h"
#include "vm/probes.h"

// The launch, which has not begun, will run in one pass on the caller's thread. The debugger must
// outlive it.
TILESAN_API void tilesan_debug_attach(tilesan_launch *launch, TsDebugger *debugger);

typedef struct {
    int32_t rank, ids[TS_MAX_GRID_RANK];
    int32_t mesh_rank, device[TS_MAX_MESH_AXES];
    int32_t core, thread; // each is -1 if there is only one
} TsPosition;

TILESAN_API void tilesan_debug_position(const TsTask *task, TsPosition *position);

TILESAN_API bool tilesan_debug_is_watched(const TsTask *task, const TsWatch *watch);

// Of each of the first `count` slots. The time is 0 if it is empty.
TILESAN_API void tilesan_debug_slots(const TsTask *task, size_t count, int64_t *tags,
                                     int64_t *times);

// Packed, and valid until the task goes on.
typedef struct {
    int32_t rank, dims[TS_MAX_RANK];
    int32_t lane_bytes;
    const void *data;
    const bool *is_defined; // NULL if every lane is
} TsShownLanes;

// One operand of the slot's probe, or what its ref now holds: of semaphores, their counts. Returns
// NULL, or else why it cannot.
TILESAN_API const char *tilesan_debug_read(TsTask *task, size_t slot, size_t operand,
                                           TsShownLanes *lanes);

typedef struct {
    const char *name; // may be NULL
    const char *memory;
    int64_t bytes, start;
    uint64_t address;
    const TsTensor *tensor; // may be NULL
} TsShownBuffer;

TILESAN_API void tilesan_debug_buffer(const TsTask *task, int64_t origin, TsShownBuffer *shown);

// From the float type that MLIR calls `name`. False if there is none.
TILESAN_API bool tilesan_debug_widen(const char *name, const char *lanes, size_t count, float *to);

#endif
