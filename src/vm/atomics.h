// Applies an atomic's lanes, one after another. Only one thread at a time may call it.
#ifndef TILESAN_VM_ATOMICS_H
#define TILESAN_VM_ATOMICS_H

#include "ir/ir.h"

// Packed arrays, with an item for each lane of the type.
typedef struct {
    const TsInstruction *instruction;
    const TsType *type;
    size_t run;          // of lanes that lie side by side; 1 unless the old values are unwanted
    char *const *places; // but this has one for each run, which is NULL if that is skipped
    const char *values;
    const char *expected; // NULL unless it compares and swaps
} TsUpdate;

// `olds` may be NULL; skipped lanes of it stay as they are.
void ts_apply_update(const TsUpdate *update, char *olds);

#endif
