// Tells the recorder what a core does. Nothing here is called unless the job has a tracer.
//
// Each instruction on refs takes one of the core's moments, whether or not it is traced, and a
// finding names its events by those. Logical time passes only with the events that are traced.
#ifndef TILESAN_CHIP_TRACING_H
#define TILESAN_CHIP_TRACING_H

#include "chip/charts.h"
#include "chip/semaphores.h"

static inline TsEvents *ts_events_of(const TsCore *core) {
    return &core->task.engine->log->events;
}

// Gives the event its task and its time, and makes it the core's `trace.last`.
int64_t ts_note_event(TsCore *core, TsEvent *event);
// The event, which may be TS_NO_EVENT, is over at the core's present.
void ts_end_event(const TsCore *core, int64_t event);

// Runs an instruction on refs. If it has a finding and no event, it is a check that failed.
TsTile *ts_run_traced(TsTask *task, TsStep step, TsTile *(*run)(TsTask *, TsStep));

// Steps

// Once the core knows where it is, before any step.
void ts_trace_core(TsCore *core);
// Once it has moved on from `last`.
void ts_trace_grid_step(TsCore *core, TsStep step, TsWhere last);
// Of the step with that number, in row-major order, in the grid of a STEP.
bool ts_is_step_sampled(const TsCore *core, TsStep step, int64_t number);

// Memory. These come before anything moves, and only if the task `is_traced`.

void ts_trace_ref(TsCore *core, TsStep step, const TsReached *reached, bool may_overhang);
// `overhangs` has the sides that may.
void ts_trace_copy(TsCore *core, const TsInstruction *copy, const TsReached *from,
                   const TsReached *to, unsigned overhangs);
void ts_trace_fetch(TsCore *core, TsArea *block);
void ts_trace_outside_block(TsCore *core, TsArea *block, bool is_allowed);
// Of an output block that comes back.
void ts_trace_revisit(TsCore *core, TsArea *block);
// Where a semaphore or a barrier is not in its array.
void ts_trace_stray(TsCore *core, const TsInstruction *instruction, const TsPath *path,
                    const TsReached *reached);

// Of a block that is written out, while the core stands at the first step that had it. `now` is
// where the core really is. The event belongs to the last step that had it.
void ts_trace_flush(TsCore *core, TsArea *block, TsWhere now, bool is_last);
// Of a finding that elements of the result were never visited.
void ts_trace_unwritten(TsCore *core, TsArea *array, const TsFinding *finding);

// Semaphores

// With a transfer, it is the copy that was just traced.
void ts_trace_signal(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction,
                     int64_t amount, const TsTransfer *transfer);
// `at.area` may be NULL. The wait is unfinished until ts_end_traced_wait().
void ts_trace_wait(TsCore *core, TsSemaphoreAt at, const TsInstruction *wait, const char *operation,
                   int64_t amount);
// The wait that is under way had to wait for that.
void ts_await_event(TsCore *core, TsEventMark mark);
void ts_end_traced_wait(TsCore *core);

#endif
