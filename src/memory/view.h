// The bytes that a strided tensor covers, counted from its first element.
#ifndef TILESAN_MEMORY_VIEW_H
#define TILESAN_MEMORY_VIEW_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum { TS_MAX_VIEW_RANK = 64 };

// No sum of a few numbers below this overflows.
#define TS_MAX_EXTENT (INT64_C(1) << 56)

typedef struct {
    int64_t start, end;
} TsSpan;

typedef struct {
    int64_t size, stride;
    int64_t inner_extent; // of all that lies under one index
} TsViewAxis;

// Runs of adjacent bytes, repeated along axes whose strides are positive and fall from the first.
typedef struct {
    TsSpan hull;
    int64_t run;
    int rank;
    TsViewAxis *axes;
} TsView;

// The lanes of `bytes` at first + i * strides[0] + j * strides[1] + ..., all within TS_MAX_EXTENT.
typedef struct {
    int64_t first;
    int bytes, rank;
    const int32_t *counts;
    const int64_t *strides;
} TsLattice;

// Strides count elements. Raises if the tensor spans more than TS_MAX_EXTENT.
TsView ts_view_of(TsArena *arena, int64_t element_bytes, size_t rank, const int64_t *shape,
                  const int64_t *strides);

// A run that holds that byte; empty if none does.
TsSpan ts_view_run_at(const TsView *view, int64_t byte);

bool ts_view_holds(const TsView *view, TsSpan span);

TsSpan ts_lattice_hull(const TsLattice *lattice);

// False means only that the lanes must be tried one by one.
bool ts_view_surely_holds(const TsView *view, const TsLattice *lattice);

static inline bool ts_span_holds(TsSpan outer, TsSpan inner) {
    return outer.start <= inner.start && inner.end <= outer.end;
}

#endif
