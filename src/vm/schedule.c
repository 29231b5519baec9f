#include "vm/schedule.h"

// Threads put atomics off, so nothing else may touch what those update.
static bool needs_order(unsigned uses) {
    return (uses & TS_USE_POLLED && uses & TS_USE_WRITTEN) ||
           (uses & TS_USE_UPDATED && uses & (TS_USE_LOADED | TS_USE_STORED));
}

const TsScheduler *ts_scheduler_for(const TsJob *job) {
    bool is_serial = job->kernel->needs_order || job->threads == 1 || job->programs == 1;
    for (size_t i = 0; i < job->buffers.all.count; i++)
        is_serial |= needs_order(job->buffers.all.items[i].uses);
    return is_serial ? &ts_serial : &ts_parallel;
}
