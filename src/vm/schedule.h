// Runs all the programs of a launch, a slice of time after another.
#ifndef TILESAN_VM_SCHEDULE_H
#define TILESAN_VM_SCHEDULE_H

#include "vm/task.h"

#include <time.h>

// A slice ends early once this much that was printed is waiting to be taken.
enum { TS_MOST_OUTPUT_BYTES = 1 << 20 };

// The job and the log outlive the state. The launch is over when the log has ended, or has seen
// every program finish.
typedef struct {
    void *(*create)(const TsJob *job, TsLog *log); // NULL if memory ran out
    void (*run)(void *state, int64_t deadline);    // always gets somewhere, however late it is
    void (*destroy)(void *state);
} TsScheduler;

// For programs that can tell how far the others have come: one at a time, in a fixed order.
extern const TsScheduler ts_serial;
extern const TsScheduler ts_parallel;

static inline int64_t ts_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif
