// Tells a program that waits for another from one that merely loops, and says who waits for ever.
#ifndef TILESAN_VM_SPINS_H
#define TILESAN_VM_SPINS_H

#include "vm/reach.h"

// Spent only to reach the turn of an open loop: before that, a task may hold a lock.
enum { TS_SPARE_PATIENCE = TS_FULL_PATIENCE };

// The patience of a task that has waited once, and the polls after which a wait is given up.
enum { TS_LATER_PATIENCE = TS_FULL_PATIENCE / 64, TS_MOST_IDLE_POLLS = 1 << 23 };

void ts_enter_loop(TsTask *task, const TsInstruction *enter);
// Stops the task if this turn has left everything as an earlier one did.
void ts_turn_loop(TsTask *task, const TsInstruction *turn);
// When a program finishes.
void ts_leave_loops(TsTask *task);

// A poll is an access that bears on when a loop ends.
void ts_note_poll(TsTask *task, TsStep step, TsTile *seen);
// Of a read of a ref. A spin that counts its tries is never stuck, but must give way.
void ts_note_acquire(TsTask *task, TsWait seen);

// These two stand round a store or an atomic, and keep the engine's `memory_state`.
uint64_t ts_begin_write(TsReach *reach);
void ts_end_write(TsReach *reach, uint64_t begun);

// In deadlocks.c. These allocate, so they must run under the engine's trap.

// What the task last polled in its loop. The place is that of the first lane; it may be NULL.
TsWait ts_wait_of(TsTask *task, const char **place);

// A counted loop whose step is zero never ends.
void ts_check_step(TsTask *task, TsStep check);

// Of tasks that all wait, in the order in which they started. Unless `is_certain`, or if the
// finding is silenced, the launch fails. If it keeps going, they finish as soon as they run again.
void ts_report_deadlock(TsTask *const *tasks, size_t count, TsDeadlock facts);

#endif
