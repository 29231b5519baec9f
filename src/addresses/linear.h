// Sums of multiples of unknown integers, called atoms, and what is known of them. Whatever grows
// too large or takes too long raises the arena's trap, which only means that nothing is proved.
#ifndef TILESAN_ADDRESSES_LINEAR_H
#define TILESAN_ADDRESSES_LINEAR_H

#include "base/arena.h"
#include "base/scalar.h"

enum { TS_MOST_TERMS = 14, TS_MOST_ARGUMENTS = 3 };

typedef struct {
    TsWide lowest, highest;
} TsBounds;

typedef struct {
    uint32_t atom;
    int64_t factor;
} TsTerm;

// Terms go by rising atom, and no factor is 0.
typedef struct {
    int64_t constant;
    int count;
    TsTerm terms[TS_MOST_TERMS];
} TsLinear;

typedef const TsLinear *TsSum;

// Rules beyond these are the addresses of what an atom stands for.
enum {
    TS_RULE_PROGRAM,
    TS_RULE_LANE,
    TS_RULE_QUOTIENT,
    TS_RULE_REMAINDER,
    TS_RULE_LEAST,
    TS_RULE_GREATEST,
    TS_RULE_PRODUCT,
    TS_RULE_CHOICE, // by its first argument, of one of the others

};

// Atoms of equal rules and arguments are one. Arguments hold only earlier atoms.
typedef struct {
    uintptr_t rule;
    TsSum arguments[TS_MOST_ARGUMENTS]; // NULL past the last
    bool is_function;                   // of its arguments alone
} TsUnknown;

// dividend = quotient * divisor + remainder
typedef struct {
    TsSum dividend, divisor, quotient, remainder;
} TsDivision;

// What holds at one point of a proof.
typedef struct {
    TS_LIST(TsBounds) bounds; // by atom
    TS_LIST(TsSum) facts;     // none is negative
} TsKnowledge;

typedef struct {
    uint32_t atom;
    TsBounds bounds;
} TsNarrowing;

typedef struct {
    TsArena *arena;
    TS_LIST(TsUnknown) atoms;
    TS_LIST(TsDivision) divisions;
    TsKnowledge known;
    TS_LIST(TsNarrowing) narrowings; // with the bounds from before
    uint64_t epoch;                  // changes with the facts
    int64_t effort;
} TsAlgebra;

typedef struct {
    size_t facts, narrowings;
} TsCheckpoint;

_Noreturn void ts_give_up(TsAlgebra *algebra);
void ts_spend(TsAlgebra *algebra, int64_t effort);

TsSum ts_number_sum(TsAlgebra *algebra, int64_t value);
// a + factor * b + constant; `a` may be NULL.
TsSum ts_combine(TsAlgebra *algebra, TsSum a, int64_t factor, TsSum b, int64_t constant);
bool ts_same_sum(TsSum a, TsSum b);
// Whether `number`, which is positive, surely divides it.
bool ts_divides_sum(TsAlgebra *algebra, int64_t number, TsSum sum);
// Of a lone atom; 0 if it is a number.
int64_t ts_factor_of(TsSum sum, TsSum atom);
// Whether the sum changes with a lone atom other than through its own term.
bool ts_hides_atom(TsAlgebra *algebra, TsSum sum, TsSum atom);

// The bounds hold for as long as the present facts do. If they leave one value, it is that number.
TsSum ts_derived(TsAlgebra *algebra, TsUnknown atom, TsBounds bounds);
// The same, for bounds that always hold.
TsSum ts_unknown(TsAlgebra *algebra, TsUnknown atom, TsBounds bounds);

// By the atoms' own bounds alone.
TsBounds ts_rough_bounds(const TsKnowledge *known, TsSum sum);
TsBounds ts_bounds_given(TsAlgebra *algebra, const TsKnowledge *known, TsSum sum);
bool ts_is_within(TsAlgebra *algebra, TsSum sum, TsWide lowest, TsWide highest);

static inline TsBounds ts_bounds(TsAlgebra *algebra, TsSum sum) {
    return ts_bounds_given(algebra, &algebra->known, sum);
}

// Takes it as a fact that the sum is not negative. False if it surely is.
bool ts_suppose(TsAlgebra *algebra, TsSum sum);
TsCheckpoint ts_checkpoint(const TsAlgebra *algebra);
void ts_go_back(TsAlgebra *algebra, TsCheckpoint checkpoint);
TsKnowledge ts_copy_knowledge(TsAlgebra *algebra);

// In division.c. It rounds down. The divisor is positive, and a number unless the dividend is never
// negative.
TsDivision ts_divide(TsAlgebra *algebra, TsSum dividend, TsSum divisor);

static inline TsWide ts_floor_quotient(TsWide a, TsWide positive) {
    return a / positive - (a % positive < 0);
}

static inline TsWide ts_least(TsWide a, TsWide b) {
    return a < b ? a : b;
}

static inline TsWide ts_greatest(TsWide a, TsWide b) {
    return a > b ? a : b;
}

int64_t ts_common_divisor(int64_t a, int64_t b);

#endif
