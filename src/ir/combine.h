// Reductions, scans and maps whose body is the user's own code on scalars. A body of plain
// arithmetic is rebuilt to work on whole tiles; any other runs in a loop over the lanes.
#ifndef TILESAN_IR_COMBINE_H
#define TILESAN_IR_COMBINE_H

#include "ir/compose.h"

enum { TS_MAX_BODY_VALUES = 256 };

typedef struct {
    // Emits the body once more, on these scalars.
    void (*emit)(void *context, const TsReg *arguments, TsReg *results);
    void *context;
    size_t argument_count, result_count; // at most TS_MAX_BODY_VALUES
} TsBody;

// For these two, the body takes the earlier lane of each tile and then the later one. `tiles`, one
// for each of its results, are replaced by the outcome.
void ts_reduce_with(TsBuilder *builder, const TsBody *body, TsReg *tiles, int axis);
void ts_scan_with(TsBuilder *builder, const TsBody *body, TsReg *tiles, int axis);

// One tile, all of a shape, for each of the body's arguments and results.
void ts_map_with(TsBuilder *builder, const TsBody *body, const TsReg *tiles, TsReg *results);

#endif
