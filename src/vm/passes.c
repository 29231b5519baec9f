#include "vm/passes.h"

#include "trace/witnesses.h"
#include "vm/coverage.h"
#include "vm/plan.h"

static void drop_schedule(TsPasses *passes) {
    if (passes->schedule)
        passes->scheduler->destroy(passes->schedule);
    passes->schedule = NULL;
}

static void begin_pass(TsPasses *passes, const TsJob *job, TsLog *log, bool is_planned) {
    const TsScheduler *planned = job->plan.is_serial ? &ts_serial : &ts_parallel;
    passes->scheduler = passes->own_scheduler ? passes->own_scheduler : planned;
    passes->schedule = is_planned ? passes->scheduler->create(job, log) : NULL;
    passes->printed = 0;
    ts_clear_coverage(job);
    if (!passes->schedule)
        ts_log_failure(log, NULL, "out of memory");
}

// What an earlier pass has shown is not shown again.
static void trim_output(TsPasses *passes, TsText *output, size_t start) {
    size_t fresh = output->length - start, repeated = passes->shown - passes->printed;
    repeated = repeated < fresh ? repeated : fresh;
    if (repeated)
        memmove(output->bytes + start, output->bytes + start + repeated, fresh - repeated);
    ts_text_cut(output, output->length - repeated);
    passes->printed += fresh;
    passes->shown = passes->printed > passes->shown ? passes->printed : passes->shown;
}

void ts_run_passes(TsPasses *passes, TsJob *job, TsLog *log, int64_t deadline) {
    if (!passes->schedule) {
        passes->flaws = log->findings.count;
        begin_pass(passes, job, log, ts_plan_first_pass(job));
    }
    while (passes->schedule) {
        size_t start = log->output.length;
        passes->scheduler->run(passes->schedule, deadline);
        bool is_over = log->ending != TS_GOES_ON || log->finished == job->programs;
        bool is_clear = !job->plan.screen || ts_settle_screen(job->plan.screen, is_over);
        bool stands = is_clear && log->ending < TS_MET_RIVAL;
        if (stands && !(is_over && job->tracer &&
                        ts_summon_witnesses(job->tracer, &log->events, &log->findings))) {
            trim_output(passes, &log->output, start);
            if (is_over && log->suspect)
                log->ending = TS_FAULTED;
            return;
        }
        drop_schedule(passes);
        bool is_planned = stands ? ts_plan_same_pass(job)
                          : is_clear && log->ending == TS_DISBANDED
                              ? ts_plan_without_gangs(job)
                              : ts_plan_next_pass(job, log->ending == TS_MET_NAN);
        ts_text_cut(&log->output, start);
        if (job->tracer)
            ts_forget_pass(job->tracer, &log->events);
        log->findings.count = passes->flaws;
        log->finished = log->steps = 0;
        log->ending = TS_GOES_ON;
        log->suspect = NULL;
        begin_pass(passes, job, log, is_planned);
    }
}

void ts_free_passes(TsPasses *passes, TsJob *job) {
    drop_schedule(passes);
    if (job->keeps_originals && job->plan.snapshot) {
        ts_snapshot_destroy(job->originals);
        job->originals = job->plan.snapshot;
        job->plan.snapshot = NULL;
    }
    ts_free_plan(&job->plan);
}
