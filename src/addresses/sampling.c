#include "addresses/sampling.h"

#include "trace/witnesses.h"

bool ts_is_left_to_search(const TsTask *task) {
    const int32_t *program = task->program;
    return ts_is_named(task->engine->job->tracer,
                       &(TsTracedTask){.program = {program[0], program[1], program[2]}});
}

static void begin_next(TsSampling *sampling) {
    const TsJob *job = sampling->engine.job;
    int64_t number = ts_next_sampled(&job->tracer->sample, job->grid, sampling->next);
    // Programs with no events never fill the room.
    sampling->is_over = number == job->programs ||
                        sampling->programs_run++ > job->tracer->sample.room / TS_EVENT_BYTES;
    if (sampling->is_over)
        return;
    sampling->next = number + 1;
    sampling->log.ending = TS_GOES_ON;
    sampling->log.findings.count = sampling->log.output.length = 0;
    ts_task_begin_at(&sampling->task, number);
    sampling->is_in_program = !ts_is_left_to_search(&sampling->task);
}

bool ts_run_sample(TsSampling *sampling, const TsJob *job, TsLog *log, int64_t deadline) {
    TsEngine *engine = &sampling->engine;
    if (!engine->job) {
        ts_engine_start(engine, job);
        engine->log = &sampling->log;
        sampling->task.engine = engine;
    }
    for (bool is_late = false; !sampling->is_over; is_late = ts_nanoseconds() >= deadline) {
        if (is_late)
            return false;
        if (!sampling->is_in_program) {
            begin_next(sampling);
            continue;
        }
        ts_refuel(engine);
        sampling->is_in_program = ts_task_run(&sampling->task) == TS_TASK_TIRED;
        ts_move_events(job->tracer, &log->events, &sampling->log.events);
        // The launch may be too large for its events even to be counted.
        sampling->is_over = log->events.dropped || sampling->log.ending == TS_FAILED;
    }
    return true;
}

void ts_free_sampling(TsSampling *sampling) {
    ts_engine_free(&sampling->engine);
    ts_free_log(&sampling->log);
}
