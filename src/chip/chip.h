// The devices of a mesh, as a kernel that works on refs sees them: cores, the areas of memory that
// they own or share, and semaphores. All run on one thread, a core at a time.
#ifndef TILESAN_CHIP_CHIP_H
#define TILESAN_CHIP_CHIP_H

#include "base/sparse.h"
#include "base/table.h"
#include "check/clocks.h"
#include "memory/pages.h"
#include "vm/partner.h"
#include "vm/schedule.h"

typedef struct TsTouched TsTouched;
typedef struct TsSignal TsSignal;
typedef struct TsTransfer TsTransfer;
typedef struct TsBarrier TsBarrier;
typedef struct TsErrands TsErrands;
typedef struct TsLoan TsLoan;
typedef struct TsMember TsMember;

// Which of an area's elements are undefined, and why (shadows.c).
typedef struct {
    int64_t count;
    uint64_t *bits; // only of use while some are, and not all
    TsSparse marks;
} TsShadow;

// For each element of scratch memory, the group that wrote it, or 0 (owners.c).
typedef struct {
    uint32_t all; // unless `differ`
    bool differ;
    uint32_t *each;
    uint32_t latest_group;
    TsDeed earlier; // the last write by a group before the latest
} TsOwners;

enum { TS_TOUCH_LEVELS = 16 };

// The accesses that a later one may race with (touches.c).
typedef struct {
    TsTouched **levels[TS_TOUCH_LEVELS];
    size_t count, sweep_at;
} TsTouches;

// Where a block stands in its array (blocks.c).
typedef struct {
    bool is_placed;
    bool is_dropped; // it is out of bounds, and goes nowhere
    int64_t indices[TS_MAX_REF_RANK];
    uint32_t group;
    TsWhere since;
} TsBlockState;

typedef struct {
    int64_t count;
    int64_t credit; // taken by waits, but not yet known to be any one signal's
    TsSignal *first, *last;
    TsDeed last_signal;
} TsSemaphore;

typedef struct {
    const TsAreaPlan *plan;
    const TsBuffer *buffer;
    int32_t device, core;
    int64_t elements;
    char *memory; // packed, unless it is borrowed; or else semaphores
    int64_t strides[TS_MAX_REF_RANK];
    char *own_memory;
    bool is_stable; // what `memory` points to stays as it is, so tiles may point there too
    uint64_t lives; // how often it has been made afresh
    TsLoan *loans;  // windows whose lanes are not in `memory` (loans.h)
    int loan_count;
    TsShadow shadow;
    TsSparse original; // originals.h
    TsOwners owners;
    TsTouches touches;
    TsBlockState block;
    TsBarrier *barriers; // of a GPU's shared memory, once it holds any
    TsDeed last_write, last_tainted_write;
    TsDeed skipped; // of a result: the first block that was written out with unwritten lanes
} TsArea;

// An event, which may be TS_NO_EVENT, and the time at which what waits for it can go on.
typedef struct {
    int64_t event, after;
} TsEventMark;

// For tracing.c.
typedef struct {
    TsEventMark last; // of the instruction at hand
    int64_t wait;     // that is under way
    TsWhere last_step;
    bool has_stepped, was_traced;
} TsCoreTrace;

typedef struct TsChips TsChips;

typedef struct TsCore {
    TsTask task; // comes first, so that a task's address is its core's
    TsChips *chips;
    TsArea **areas; // by their plans' indices; NULL if its device does not run the kernel
    // Steps that agree along every "parallel" axis are a group. Groups count from 1.
    uint32_t group;
    int64_t id; // its place in the clocks
    TsClock *clock;
    uint64_t time;
    // On a GPU, a core is a thread. These are its last ISSUE, and its like in each block of its
    // cluster.
    TsTransfer *issued;
    struct TsCore **cluster;
    TsTaskState state;
    uint64_t stuck_at; // the engine's `memory_state`
    struct {
        const TsInstruction *instruction; // NULL unless it waits
        TsArea *area;
        int64_t index, amount;
    } wait;
    TsCoreTrace trace;
} TsCore;

struct TsChips {
    TsEngine engine;
    const TsChipPlan *plan;
    TsCore *cores; // by device, then by core
    size_t core_count;
    TS_LIST(TsArea *) areas;
    TsPages pages;
    TsPartner partner;
    TsErrands *errands;
    TsMember *member; // NULL unless it runs only some of the steps (crew.h)
    bool joins_late;  // another member has seen to the pages of the results
    TsClocks clocks;
    TsTable visits;
    TsTable releases;              // a clock for each place that an atomic has released
    TS_LIST(const TsPath *) views; // by their handles
    TsTouched *spare_touches;
    TsSignal *spare_signals;
    TsTransfer *spare_transfers;
    size_t turn;
};

extern const TsScheduler ts_chips;

static inline TsPool *ts_pool_of(const TsCore *core) {
    return &core->task.engine->pool;
}

static inline const TsJob *ts_job_of(const TsCore *core) {
    return core->task.engine->job;
}

static inline bool ts_is_on_gpu(const TsCore *core) {
    return core->chips->plan->gpu.dialect != TS_NO_GPU;
}

static inline TsArea *ts_area_of(const TsCore *core, const TsAreaPlan *plan) {
    return core->areas[plan->index];
}

static inline int64_t ts_number_of(const TsCore *core, TsNumber number) {
    return number.reg ? core->task.registers[number.reg]->base : number.value;
}

// What the transforms of a path that names no area are applied to.
const TsPath *ts_root_of(const TsCore *core, const TsPath *path);

// Lasts until the instruction at hand ends.
static inline void *ts_room(const TsCore *core, size_t count, size_t size) {
    return ts_scratch(ts_pool_of(core), count * size)->data;
}

static inline TsFinding ts_fault_in(const TsArea *area, TsKind kind,
                                    const TsInstruction *instruction) {
    return (TsFinding){.kind = kind,
                       .is_error = true,
                       .instruction = instruction,
                       .buffer = area->buffer,
                       .area = area->plan};
}

// areas.c

// What findings call the areas, for the job's `areas`.
TsBuffer *ts_name_areas(TsArena *arena, const TsChipPlan *plan);
// Whether a pass leaves the operands as they were.
bool ts_can_start_again(const TsChipPlan *plan);
void ts_make_areas(TsChips *chips);
TsArea *ts_make_area(TsCore *core, const TsAreaPlan *plan);
void ts_free_areas(TsChips *chips);
// Makes its memory its own again, and packed.
void ts_own_memory(TsChips *chips, TsArea *area);
// Zeroed, and the caller's to free.
void *ts_reserve(TsChips *chips, size_t count, size_t size);

// The instructions, in accesses.c, copies.c and blocks.c.

TsTile *ts_read(TsCore *core, TsStep step);
void ts_write(TsCore *core, TsStep step);
void ts_start_copy(TsCore *core, const TsInstruction *instruction);
void ts_fetch(TsCore *core, TsStep step);
void ts_flush(TsCore *core, TsArea *block, bool is_last);

// instructions.c

TsTile *ts_run_on_refs(TsTask *task, TsStep step);
// False, and a finding, if an index or a mask is undefined.
bool ts_is_decided(TsTask *task, TsStep step);
// The core that the instruction names. NULL, and a finding, if there is none.
TsCore *ts_find_peer(TsCore *core, const TsInstruction *instruction);

// scheduler.c

// Of a core that waits on a semaphore.
TsStall ts_stall_of(const TsCore *core);
void ts_add_stall(TsStalls *stalls, TsStall stall);

// results.c

// Marks what earlier launches left undefined.
void ts_find_poison(TsCore *core, TsArea *array);
// Once every core has finished: warns of what is unwritten, and fills what is undefined.
void ts_settle_results(TsCore *core);

// flaws.c

// These two stand round a launch. The first ends it if the kernel cannot run.
void ts_report_flaws(const TsJob *job, TsLog *log);
void ts_conclude_flaws(const TsJob *job, TsLog *log);

#endif
