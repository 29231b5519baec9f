// Threads take runs of programs, called chunks, each with a log of its own. Only the earliest
// unfinished chunk, the head, commits; so all happens as if the programs had run in order.
#include "base/aside.h"
#include "base/lent.h"
#include "vm/gang.h"
#include "vm/schedule.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    ALONE_NANOSECONDS = 100000, // a launch that is over sooner is not worth a thread
    CHUNK_NANOSECONDS = 100000,
    MOST_LOG_BYTES = 16 << 20,
    CACHE_LINE = 128,
};

typedef struct Chunk {
    int64_t next, end; // programs
    int64_t started_at;
    TsLog log;
    bool is_done;
    struct Chunk *later;
} Chunk;

typedef struct Team Team;

typedef struct {
    _Alignas(CACHE_LINE) TsEngine engine;
    TsTask task;
    TsGang gang;
    Team *team;
    Chunk *chunk;
    TsTask *running;    // NULL between programs
    int64_t chunk_size; // in gangs, if there are any
    pthread_t thread;
    bool has_thread;
} Worker;

struct Team {
    const TsJob *job;
    TsJob gang_job;
    TsLog *log; // belongs to whoever commits the head
    int64_t deadline;
    Worker *workers;
    int worker_count;
    bool has_run;

    _Atomic(Chunk *) head;
    _Atomic int64_t last_needed; // no program after one that ends the launch is
    atomic_bool must_pause;

    pthread_mutex_t lock; // for the rest
    pthread_cond_t head_moved;
    Chunk *tail, *spare;
    int64_t dealt;
    size_t waiting_bytes; // in the logs of chunks that are done
};

static void free_chunks(Chunk *chunk) {
    while (chunk) {
        Chunk *later = chunk->later;
        ts_free_log(&chunk->log);
        free(chunk);
        chunk = later;
    }
}

static void destroy(void *state) {
    Team *team = state;
    for (int i = 0; i < team->worker_count; i++) {
        ts_engine_free(&team->workers[i].engine);
        ts_gang_free(&team->workers[i].gang);
    }
    free_chunks(team->head);
    free_chunks(team->spare);
    pthread_cond_destroy(&team->head_moved);
    pthread_mutex_destroy(&team->lock);
    free(team->workers);
    free(team);
}

static void *create(const TsJob *job, TsLog *log) {
    int count = job->threads < job->programs ? job->threads : (int)job->programs;
    Team *team = malloc(sizeof *team);
    Worker *workers = aligned_alloc(CACHE_LINE, (size_t)count * sizeof *workers);
    if (!team || !workers) {
        free(team);
        free(workers);
        return NULL;
    }
    *team = (Team){.job = job,
                   .gang_job = *job,
                   .log = log,
                   .workers = workers,
                   .worker_count = count,
                   .last_needed = job->programs - 1,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .head_moved = PTHREAD_COND_INITIALIZER};
    team->gang_job.kernel = job->plan.gang;
    for (int i = 0; i < count; i++) {
        workers[i] = (Worker){.task.engine = &workers[i].engine, .team = team, .chunk_size = 1};
        ts_engine_start(&workers[i].engine, job);
        if (job->plan.gang)
            ts_gang_start(&workers[i].gang, &team->gang_job);
    }
    return team;
}

static void commit(Team *team, Chunk *chunk) {
    if (team->log->ending == TS_GOES_ON)
        ts_commit_log(team->log, &chunk->log, team->job->tracer);
    chunk->log.defers_updates = false;
    if (team->log->output.length > TS_MOST_OUTPUT_BYTES)
        team->must_pause = true;
}

// These three are called under the lock.

// A chunk ends where a gang does, or with its row of the grid.
static int64_t end_of_chunk(const TsJob *job, int64_t first, int64_t size, int64_t most) {
    int64_t members = job->plan.gang ? job->plan.gang_size : 1, row = job->grid[0];
    int64_t end = first + (size * members < most ? size * members : most);
    int64_t column = end % row, rounded = (column + members - 1) / members * members;
    return end - column + (rounded < row ? rounded : row);
}

static void deal_chunk(Team *team, Worker *worker) {
    int64_t left = team->last_needed + 1 - team->dealt;
    Chunk *chunk = left <= 0 ? NULL : team->spare ? team->spare : calloc(1, sizeof *chunk);
    worker->chunk = chunk;
    if (!chunk)
        return;
    team->spare = chunk->later;
    int64_t share = left / 2 / team->worker_count + 1;
    chunk->next = team->dealt;
    chunk->end = team->dealt = end_of_chunk(team->job, team->dealt, worker->chunk_size, share);
    chunk->started_at = ts_nanoseconds();
    chunk->is_done = false;
    chunk->later = NULL;
    chunk->log.defers_updates = true;
    if (team->head)
        team->tail->later = chunk;
    else
        team->head = chunk;
    team->tail = chunk;
    worker->engine.log = worker->gang.engine.log = &chunk->log;
}

static void stop_after(Team *team, int64_t program) {
    team->last_needed = program < team->last_needed ? program : team->last_needed;
}

static void commit_done_chunks(Team *team) {
    for (Chunk *chunk = team->head; chunk && chunk->is_done; chunk = team->head) {
        team->waiting_bytes -= ts_log_bytes(&chunk->log);
        commit(team, chunk);
        if (team->log->ending != TS_GOES_ON) {
            stop_after(team, -1);
            chunk->is_done = false; // it stays the head, so no other commits
            break;
        }
        team->head = chunk->later;
        chunk->later = team->spare;
        team->spare = chunk;
    }
    pthread_cond_broadcast(&team->head_moved);
}

static void finish_chunk(Team *team, Worker *worker) {
    Chunk *chunk = worker->chunk;
    bool was_quick = ts_nanoseconds() - chunk->started_at < CHUNK_NANOSECONDS;
    if (!was_quick)
        worker->chunk_size = (worker->chunk_size + 1) / 2;
    else if (worker->chunk_size < INT32_MAX)
        worker->chunk_size *= 2;
    pthread_mutex_lock(&team->lock);
    if (chunk->log.ending != TS_GOES_ON)
        stop_after(team, chunk->next);
    chunk->is_done = true;
    team->waiting_bytes += ts_log_bytes(&chunk->log);
    commit_done_chunks(team);
    deal_chunk(team, worker);
    pthread_mutex_unlock(&team->lock);
}

// Holds a worker back while logs are piling up behind the head, but never for long, as the slice
// may end meanwhile. Returns whether it may go on.
static bool has_room(Team *team, const Chunk *chunk) {
    enum { NAP_NANOSECONDS = 1000000, SECOND = 1000000000 };
    pthread_mutex_lock(&team->lock);
    bool may_go_on =
        team->head == chunk || team->waiting_bytes + ts_log_bytes(&chunk->log) <= MOST_LOG_BYTES;
    if (!may_go_on) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + NAP_NANOSECONDS) / SECOND;
        until.tv_nsec = (until.tv_nsec + NAP_NANOSECONDS) % SECOND;
        pthread_cond_timedwait(&team->head_moved, &team->lock, &until);
    }
    pthread_mutex_unlock(&team->lock);
    return may_go_on;
}

static TsTask *begin(const Team *team, Worker *worker) {
    const Chunk *chunk = worker->chunk;
    if (team->job->plan.gang && ts_gang_begin(&worker->gang, chunk->next, chunk->end))
        return &worker->gang.task;
    ts_task_begin(&worker->task, chunk->next);
    return &worker->task;
}

static void spend_fuel(Team *team, Worker *worker) {
    ts_refuel(&worker->engine);
    ts_refuel(&worker->gang.engine);
    while (worker->chunk && worker->engine.fuel > 0 && worker->gang.engine.fuel > 0 &&
           worker->chunk->next <= team->last_needed) {
        Chunk *chunk = worker->chunk;
        if (team->head == chunk && (chunk->log.defers_updates || ts_log_bytes(&chunk->log)))
            commit(team, chunk);
        TsTask *task = worker->running ? worker->running : begin(team, worker);
        TsTaskState state = task->gang ? ts_gang_run(task->gang) : ts_task_run(task);
        worker->running = state == TS_TASK_TIRED ? task : NULL;
        if (state == TS_TASK_FINISHED)
            chunk->next += task->gang ? team->job->plan.gang_size : 1;
        if (state == TS_TASK_ENDED || chunk->next == chunk->end)
            finish_chunk(team, worker);
    }
}

static void *work(void *context) {
    Worker *worker = context;
    Team *team = worker->team;
    pthread_mutex_lock(&team->lock);
    if (!worker->chunk)
        deal_chunk(team, worker);
    pthread_mutex_unlock(&team->lock);
    while (worker->chunk && worker->chunk->next <= team->last_needed) {
        if (has_room(team, worker->chunk))
            spend_fuel(team, worker);
        if (team->must_pause || ts_nanoseconds() >= team->deadline)
            break;
    }
    return NULL;
}

// A worker whose thread cannot start takes a short turn on the caller's, since it may hold the
// head.
static void work_together(Team *team) {
    bool is_whole = true;
    for (int i = 1; i < team->worker_count; i++) {
        Worker *worker = &team->workers[i];
        worker->has_thread = ts_start_aside(&worker->thread, work, worker);
        is_whole &= worker->has_thread || !worker->chunk;
    }
    if (!is_whole)
        team->must_pause = true;
    work(&team->workers[0]);
    for (int i = 1; i < team->worker_count; i++)
        if (team->workers[i].has_thread)
            pthread_join(team->workers[i].thread, NULL);
        else if (team->workers[i].chunk)
            work(&team->workers[i]);
}

static bool is_over(const Team *team) {
    return team->log->ending != TS_GOES_ON || team->log->finished == team->job->programs;
}

static void run(void *state, int64_t deadline) {
    Team *team = state;
    team->must_pause = false;
    if (!team->has_run) {
        team->has_run = true;
        team->deadline = ts_nanoseconds() + ALONE_NANOSECONDS;
        work(&team->workers[0]);
    }
    team->deadline = deadline;
    TsShares shares = {work, team->workers, sizeof *team->workers, (size_t)team->worker_count};
    if (!is_over(team) && !ts_run_on_lent_threads(shares, team->job->threads))
        work_together(team);
    if (team->head)
        commit(team, team->head);
    else if (!is_over(team))
        ts_log_failure(team->log, NULL, "out of memory");
}

const TsScheduler ts_parallel = {create, run, destroy};
