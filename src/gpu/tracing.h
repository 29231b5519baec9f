// What a GPU adds to chip/tracing.h: it gathers the accesses of each asynchronous operation, and
// follows them to the wait that covers them. Nothing here is called unless the job has a tracer.
#ifndef TILESAN_GPU_TRACING_H
#define TILESAN_GPU_TRACING_H

#include "chip/tracing.h"
#include "gpu/gpu.h"

// In place of ts_run_on_gpu().
TsTile *ts_run_traced_on_gpu(TsTask *task, TsStep step);

// When its program starts.
void ts_forget_flights(TsThread *thread);
// Moves them all to the end of `to`.
void ts_move_flights(TsFlights *to, TsFlights *from);

// Adds the arrival, with what it stands for, to the flights of a delivery or of a phase.
void ts_trace_arrival(TsThread *thread, const TsInstruction *arrive, TsBarrierAt at,
                      TsFlights *flights);
void ts_trace_prepare(TsThread *thread, const TsInstruction *prepare, TsBarrierAt at);

// For the wait that is under way: it has seen that phase end.
void ts_await_phase(TsThread *thread, const TsFlights *flights);
// Likewise, the operations of the queue up to that number.
void ts_await_flights(TsThread *thread, TsFlights *flights, uint64_t over, bool only_reads);

#endif
