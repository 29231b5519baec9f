// An NVIDIA GPU, as ir/gpu.h tells of it. Its memory and its races are src/chip's; here are its
// clusters, their threads, and what orders those: barriers, queues and fences.
#ifndef TILESAN_GPU_GPU_H
#define TILESAN_GPU_GPU_H

#include "chip/semaphores.h"
#include "ir/gpu.h"

// A thread has a run of places in the clocks, from its core's `id`: its own time, the time up to
// which its writes are fenced, and for each queue how many operations are over. TS_BULK_LOADS go by
// their barriers, so their place counts the TS_BULK_STORES whose sources have been read.
enum { TS_FIRST_QUEUE_ID = TS_FENCED_ID + 1, TS_IDS_A_THREAD = TS_FIRST_QUEUE_ID + TS_QUEUE_COUNT };

enum { TS_KEPT_GROUPS = 64, TS_MOST_NESTED_FORKS = 4 };

typedef struct TsFlight TsFlight;

// Traced operations that a wait is yet to be linked to (tracing.c).
typedef struct {
    TsFlight *first, *last;
    int64_t after; // the time at which that can end
} TsFlights;

typedef struct {
    const TsInstruction *issue; // NULL once an event has come that is not its own
    TsFlight *flight;           // NULL until it has one
    int64_t seen;               // events
} TsThreadTrace;

typedef struct {
    uint64_t issued, groups;
    uint64_t group_ends[TS_KEPT_GROUPS]; // a ring
    TsDeed last;
    TsFlights flights;
} TsQueueState;

typedef struct TsDelivery TsDelivery;

struct TsBarrier {
    int64_t id;      // in the clocks, where its time is `phases`; 0 until it is first prepared
    uint64_t phases; // that have ended
    bool is_ready;
    bool parity; // of the phase that is under way
    int64_t arrivals, pending, bytes;
    uint32_t next_parities;       // a bit for each slot that leaves the counting to us
    TsClock *gathered, *released; // by the phase that is under way, and by those before
    TsDelivery *first, *last;     // on their way
    TsFlights arrived, landed;    // in the phase that is under way, and in the one before
};

typedef struct {
    TsArea *area; // NULL if there is none, which has been reported
    int64_t index;
} TsBarrierAt;

typedef enum { TS_IDLE, TS_ALIVE, TS_JOINING, TS_JOINED } TsLife;

typedef struct TsCluster TsCluster;

typedef struct {
    TsCore core; // comes first, so that a task's address is its thread's
    TsCluster *cluster;
    TsLife life;
    int slot, span;
    struct {
        int count, stride, span;
    } forks[TS_MOST_NESTED_FORKS]; // that it has not yet joined
    int fork_count;
    TsQueueState queues[TS_QUEUE_COUNT];
    const TsInstruction *wait; // NULL unless it waits on this barrier, for this parity to end
    TsBarrierAt barrier;
    bool parity;
    TsThreadTrace trace;
} TsThread;

struct TsCluster {
    TsCluster *next;
    TsThread *threads; // by block, then by slot
    size_t thread_count;
    TS_LIST(TsArea *) areas; // its own
    TsArea *spaces;          // for pointers.c
    int steals;
    // Each thread's task holds these while it runs.
    TsUndefinedReads undefined_reads;
    TsFootprint *footprint;
    TsActor *actor;
};

typedef struct {
    TsChips chips; // its cores stand for the devices, and hold their global memory
    TsCluster *live, *spare;
    int64_t cluster_count, started, live_count, finished_programs;
    int64_t next_id;
    TsDelivery *spare_deliveries;
    TS_LIST(int) view_depths;
    TsTable view_numbers;
    // Of the round, in which each thread that can move has a turn.
    TsCluster **link;
    size_t turn;
    bool has_moved, has_progressed;
} TsGpu;

extern const TsScheduler ts_gpu;

static inline TsGpu *ts_gpu_of(const TsThread *thread) {
    return (TsGpu *)thread->core.chips;
}

static inline TsClocks *ts_clocks_of(const TsThread *thread) {
    return &thread->core.chips->clocks;
}

// clusters.c

void ts_make_devices(TsGpu *gpu);
// The first of that many new places in the clocks.
int64_t ts_new_ids(TsGpu *gpu, int count);
// Takes the next in the schedule, and gives its number.
int64_t ts_take_cluster(TsGpu *gpu);
TsCluster *ts_start_cluster(TsGpu *gpu);
// Once none of its threads is left.
void ts_end_cluster(TsGpu *gpu, TsCluster *cluster);
int64_t ts_steal(TsThread *thread);

// threads.c

void ts_wake(TsThread *thread, int span);
// Adds all that the thread has done and seen to the clock.
void ts_tell(TsThread *thread, TsClock **clock);
void ts_fork(TsThread *thread, const TsInstruction *fork);
void ts_join(TsThread *thread);
// False if some of those that it forked are still running.
bool ts_try_to_join(TsThread *thread);

// queues.c

void ts_issue(TsThread *thread, const TsInstruction *issue);
void ts_commit_group(TsThread *thread, TsQueue queue);
void ts_await_groups(TsThread *thread, const TsRefOperands *refs);
void ts_fence_proxies(TsThread *thread);
// Adds to the clock that all which the thread has issued to that queue is over.
void ts_add_queue(TsThread *thread, TsQueue queue, TsClock **clock);
// Of a thread whose block has finished. False if that ends the launch.
bool ts_check_queues(TsThread *thread);

// barriers.c

static inline TsBarrier *ts_barrier(TsBarrierAt at) {
    return &at.area->barriers[at.index];
}

void ts_prepare_barrier(TsThread *thread, const TsInstruction *prepare);
void ts_arrive_on_barrier(TsThread *thread, const TsInstruction *arrive);
// May stop the task, with the thread's `wait` set.
void ts_wait_for_phase(TsThread *thread, const TsInstruction *wait);
bool ts_test_phase(TsThread *thread, const TsInstruction *test);
bool ts_try_to_pass(TsThread *thread);
// Reports the loads that nothing has awaited, and leaves the area's barriers as in a new program.
// False if that ends the launch.
bool ts_retire_barriers(TsThread *thread, TsArea *area);

// pointers.c

// For the job's `chip.spaces`, once its buffers are sealed.
TsAreaPlan *ts_plan_spaces(TsArena *arena, const TsJob *job);
// False if that ends the launch.
bool ts_touch_through_pointers(struct TsReach *reach, const TsRuns *runs);

// views.c

int64_t ts_make_view(TsThread *thread, TsStep step);

// instructions.c

TsTile *ts_run_on_gpu(TsTask *task, TsStep step);

// stalls.c

// When no thread can go on, or the limit on polls is reached.
void ts_report_stalled(TsGpu *gpu, bool is_certain);

#endif
