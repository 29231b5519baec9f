// Tracing, for the Python package. This is not part of the public interface, and may change.
#ifndef TILESAN_API_TRACE_H
#define TILESAN_API_TRACE_H

#include "tilesan.h"
#include "trace/sample.h"

// Before the launch first runs. The sample is copied.
TILESAN_API void tilesan_launch_trace(tilesan_launch *launch, const TsSample *sample);

// python/tilesan/_trace/core.py mirrors it.
typedef struct {
    const char *fields, *events, *lanes; // as report/trace.h has them
    int64_t field_bytes, event_bytes, lane_bytes;
    int64_t dropped;
    const uint64_t *faults; // the key of each of its findings
    int64_t fault_count;
} TsTraceView;

// Of a launch that will run no more. It lasts as long as the launch, or until the next call. If
// `is_lean`, it has only the events that show the findings. NULL if memory ran out, or the launch
// is not traced.
TILESAN_API const TsTraceView *tilesan_launch_view_trace(tilesan_launch *launch, bool is_lean);

// When the launch is sealed, and when it is destroyed.
void ts_seal_tracing(tilesan_launch *launch);
void ts_free_tracing(tilesan_launch *launch);

#endif
