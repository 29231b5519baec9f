// What a GPU's compiler believes of the integers in a register. These rules claim no more than
// Triton's do, so an access that is vectorised here is vectorised there.
#ifndef TILESAN_IR_BELIEFS_H
#define TILESAN_IR_BELIEFS_H

#include "ir/ir.h"

// Nothing is believed of a tile with more axes. A scalar counts as having one.
enum { TS_BELIEVED_AXES = 5 };

// Each number is the exponent of a power of two. Groups of lanes start at multiples of their size.
typedef struct {
    uint8_t run, step; // groups of `run` lanes count up by `step`
    uint8_t multiple;  // divides the first lane of each such group
    uint8_t constant;  // groups of so many lanes are equal
    TsPremises premises;
} TsAxisBelief;

// All zero if nothing is believed.
typedef struct {
    TsAxisBelief axes[TS_BELIEVED_AXES];
    uint8_t grain; // an exponent too: it divides every lane, even if all hints are false
    bool is_known; // every lane is `value`
    int64_t value;
    bool adds_known, multiplies_known; // it is some other value, plus or times a known one
    bool is_folded;                    // the compiler replaces its operation, and loses any hint
} TsBelief;

// `beliefs` are those of all registers.
TsBelief ts_belief_after(const TsKernel *kernel, const TsInstruction *instruction,
                         const TsBelief *beliefs);
// What holds of both.
TsBelief ts_common_belief(const TsBelief *a, const TsBelief *b);
TsAxisBelief ts_belief_of_sum(TsAxisBelief a, TsAxisBelief b);

// `operand` says which of the promise's operands the belief is of.
void ts_believe(TsBelief *belief, const TsType *type, const TsInstruction *promise, int operand);

#endif
