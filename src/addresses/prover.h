// Proves things of a whole box of programs at once, with every turn of their loops and every lane.
//
// It walks the sliced code once, and gives each register a node. A node is evaluated only on
// demand, at one lane whose indices are unknowns, and under the facts that hold there: those of the
// branches and loops round an access, and of its mask.
#ifndef TILESAN_ADDRESSES_PROVER_H
#define TILESAN_ADDRESSES_PROVER_H

#include "addresses/linear.h"
#include "addresses/proof.h"

typedef struct {
    TsSum sum;
    bool may_be_wrapped;
} TsLane;

typedef const TsSum *TsPoint; // a sum for each axis

typedef struct TsNode {
    const TsType *type;
    const TsInstruction *instruction; // NULL for a parameter, or for what nothing is known of
    struct TsNode **operands;
    TsSum value; // of a parameter
    TsSum turns; // if a loop carries it: how often the instruction has added its second operand

    // The last evaluation.
    uint64_t epoch;
    TsPoint index;
    TsLane lane;
    // Of a load: the bytes that were last searched, and their values.
    const char *searched, *searched_end;
    TsBounds found;
} TsNode;

// An access to a space.
typedef struct {
    const TsInstruction *access;
    const TsType *type;
    const TsSpace *space;
    TsSum place; // in that space
    TsPoint index;
    TsKnowledge known;
    int barriers, poolings; // that every program has passed before it
} TsSighting;

typedef struct TsProver {
    TsAlgebra algebra;
    const TsProblem *problem;
    TsSum program[3];
    void (*visit)(struct TsProver *prover, const TsNode *effect); // each access and promise
    TsNode **registers;
    bool reads; // some load gives a value
    int64_t lanes_searched;
    int depth;         // of the calls that nest
    bool is_certain;   // every program comes here, once
    double executions; // how often programs may come here
    int barriers, poolings;
    TsPremises doubted; // of the promises that are excused
    TS_LIST(TsSighting) sightings;
    double work;
} TsProver;

// In paths.c.
void ts_walk_paths(TsProver *prover);

// In lanes.c.

void ts_descend(TsProver *prover);
TsSum *ts_any_lane(TsProver *prover, const TsType *type);
TsLane ts_value_at(TsProver *prover, TsNode *node, TsPoint index);
// Takes it as a fact that the lane is true, or false. Returns false if it surely is not.
bool ts_assume(TsProver *prover, TsNode *node, TsPoint index, bool holds);
// Gives up unless all the lanes are in one known buffer.
const TsBuffer *ts_buffer_at_lane(TsProver *prover, TsNode *origin, TsPoint index);

// In operations.c.

TsBounds ts_bounds_of_type(const TsType *type);
// For a lanewise instruction other than a select.
TsLane ts_operate(TsProver *prover, const TsNode *node, const TsLane *operands);
TsLane ts_carry(TsProver *prover, const TsNode *node, TsLane first, TsLane step);
// A sum that is not negative just if the ordering holds; NULL if there is none.
TsSum ts_margin(TsAlgebra *algebra, TsOpcode test, TsSum a, TsSum b);

// In safety.c: gives up unless the machine would find nothing there.
void ts_prove_effect(TsProver *prover, const TsNode *effect);

// In apart.c.

void ts_sight_effect(TsProver *prover, const TsNode *effect);
// An access of a pair that may race, or NULL.
const TsInstruction *ts_find_rival(TsProver *prover);

#endif
