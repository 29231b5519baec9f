// Loads and stores whose offsets are a sum and whose mask is a box. Checking one costs the sum of
// its sides, and its rows are copied whole.
#ifndef TILESAN_VM_BULK_H
#define TILESAN_VM_BULK_H

#include "memory/buffers.h"
#include "vm/evaluate.h"

// Returns false, having touched nothing, unless the access is such a one and is surely clean.
bool ts_access_in_bulk(TsPool *pool, const TsBuffers *buffers, TsStep step, TsTile **loaded);

#endif
