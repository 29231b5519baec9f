// Finds where a stored NaN came from. A first pass only looks at what is stored; if that holds one,
// the next marks each NaN with its source.
#ifndef TILESAN_VM_NANS_H
#define TILESAN_VM_NANS_H

#include "vm/reach.h"

// An access, through pointers or a ref.
typedef struct {
    TsTask *task;
    TsStep step;   // its type is that of the lanes
    TsTile *value; // what it stores, or a load's `other`; may be NULL for a load
    TsTile *mask;
    // NULL for a lane that has no place.
    const TsBuffer *(*locate)(const void *places, size_t lane, int64_t *offset);
    const void *places;
} TsNanAccess;

TsNanAccess ts_nan_access(const TsReach *reach);

// Of a store or an atomic. False if it ends the program.
bool ts_check_for_nans(const TsNanAccess *store);

// These give the result with its marks.
TsTile *ts_trace_nans(TsTask *task, TsStep step, TsTile *result);
TsTile *ts_trace_loaded_nans(const TsNanAccess *access, TsTile *loaded);

#endif
