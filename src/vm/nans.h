// Finds where a stored NaN came from. A first pass only looks at what is stored; if that holds one,
// the next marks each NaN with its source.
#ifndef TILESAN_VM_NANS_H
#define TILESAN_VM_NANS_H

#include "vm/reach.h"

// Of a store or an atomic. False if it ends the program.
bool ts_check_for_nans(TsReach *reach);

// These give the result with its marks.
TsTile *ts_trace_nans(TsTask *task, TsStep step, TsTile *result);
TsTile *ts_trace_loaded_nans(TsReach *reach, TsTile *loaded);

#endif
