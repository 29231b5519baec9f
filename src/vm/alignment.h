// What a program remembers of the promises that it has broken.
#ifndef TILESAN_VM_ALIGNMENT_H
#define TILESAN_VM_ALIGNMENT_H

#include "check/misalignment.h"

// Beyond these, the oldest is reported at once, as a warning.
enum { TS_MOST_BROKEN_PROMISES = 4 };

// It becomes an error if an access suffers from it, and otherwise a warning when the program ends.
typedef struct {
    const TsInstruction *instruction;
    TsPremises premise;
    TsBreach first, latest;
    bool is_blamed;
} TsBrokenPromise;

// All zero when a program starts.
typedef struct {
    int count;
    TsPremises premises; // of all the items
    TsBrokenPromise items[TS_MOST_BROKEN_PROMISES];
} TsBrokenPromises;

// How many lanes of such an access a thread moves at once.
int ts_vector_lanes(const TsVectors *believed, const TsType *type, int warps);

#endif
