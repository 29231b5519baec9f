// What a program remembers of the promises that it has broken.
#ifndef TILESAN_VM_ALIGNMENT_H
#define TILESAN_VM_ALIGNMENT_H

#include "ir/ir.h"

// All zero when a program starts.
typedef struct {
    const TsInstruction *first;
} TsBrokenPromises;

#endif
