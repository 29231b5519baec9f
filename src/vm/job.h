// A launch, as all its tasks see it.
#ifndef TILESAN_VM_JOB_H
#define TILESAN_VM_JOB_H

#include "check/kind.h"
#include "check/screen.h"
#include "check/waivers.h"
#include "ir/refs.h"
#include "memory/snapshot.h"
#include "trace/recorder.h"

#include <stdatomic.h>

enum { TS_FORWARD = -1, TS_REVERSE = -2 };

// What an access to a space must do besides.
typedef enum {
    TS_SCREENS = 1,
    TS_RECALLS = 2,          // it goes into the history
    TS_COMPARES_LANES = 4,   // with its program's recent accesses
    TS_SAVES = 8,            // before it writes
    TS_MAY_MEET_POISON = 16, // so programs run one at a time, and may look closely
} TsDuty;

// How one pass over the programs is run. A pass that meets what it cannot explain is undone, and
// the next looks more closely.
typedef struct {
    bool is_ordered; // programs can wait for each other
    bool is_serial;
    bool has_history, traces_nans;
    uint8_t *duties; // these two are by space
    bool *is_exact;
    unsigned any_duties;
    TsScreen *screen;
    TsSnapshot *snapshot;
    const TsKernel *gang; // NULL unless programs may run in gangs
    int32_t gang_size;
    TsArena arena;
} TsPlan;

// Of a kernel that works on refs.
typedef struct {
    TS_LIST(TsStorage) arrays; // for each device, its operands and then its results
    TsBuffer *areas;           // what findings call them
    TsAreaPlan *spaces;        // for a race within a program; NULL if there can be none
    int threads;               // that it may use
    bool reads_outside, fills_with_zero, may_get_undefined, fences_writes;
} TsChipJob;

typedef struct {
    const TsKernel *kernel;
    TsBuffers buffers;
    int64_t *arguments; // a lane or an origin for each parameter
    int32_t grid[3];
    int64_t programs;
    int threads;
    bool keeps_going, is_dense;
    bool is_sliced; // the kernel has hollow accesses, and buffers may lack data
    TsKinds checks;
    TsWaivers waivers;
    _Atomic uint8_t *coverage; // TS_SAW bits, by the `site` of an instruction
    int64_t schedule;          // TS_FORWARD, TS_REVERSE or a seed
    int resident, warps;
    bool fences_atomics;
    TsTracer *tracer;            // NULL unless the launch is traced
    struct TsDebugger *debugger; // may be NULL (probes.h)
    TsPlan plan;
    // If it keeps them, every write is saved, and the last plan leaves its snapshot here.
    bool keeps_originals;
    TsSnapshot *originals;
    TsChipJob chip;
} TsJob;

static inline bool ts_checks(const TsJob *job, TsKind kind) {
    return job->checks & ts_kind_bit(kind);
}

// Whether one program may read there what another writes.
static inline bool ts_passes_values(unsigned uses) {
    return (uses & TS_USE_LOADED && uses & TS_USE_WRITTEN) ||
           (uses & TS_USE_UPDATED && uses & TS_USE_STORED);
}

// The number of the program that starts after `earlier` others. Numbers count with x fastest.
int64_t ts_program_after(const TsJob *job, int64_t earlier);

#endif
