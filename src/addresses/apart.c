// Proves that two accesses touch one byte only from one lane of one program.
//
// Supposing that they do touch, it deduces which atoms are equal on the two sides. An address is
// read like a number in a mixed radix: if the terms with small factors cannot make up one step of
// the large ones, both parts are equal. Equal quotients and remainders give equal dividends, which
// leads back from a tile's position to its program.
#include "addresses/prover.h"

#include <stdlib.h>

enum { LANES_IN_ROW = 64 };

typedef struct {
    TsAlgebra *algebra;
    const TsKnowledge *known[2];
    bool *is_equal; // by atom
    bool has_learnt, is_impossible;
} Meeting;

// The bytes from each sum on, as many as its width, overlap.
typedef struct {
    TsLinear sums[2];
    int widths[2];
} Overlap;

void ts_sight_effect(TsProver *prover, const TsNode *effect) {
    TsAlgebra *algebra = &prover->algebra;
    const TsInstruction *access = effect->instruction;
    if (access->op == TS_OP_PROMISE || ts_is_dead_load(access))
        return;
    const TsType *type = effect->operands[TS_VALUE]->type;
    TsPoint index = ts_any_lane(prover, type);
    const TsBuffer *buffer = ts_buffer_at_lane(prover, effect->operands[TS_ORIGIN], index);
    prover->work += prover->executions;
    if (!buffer->space || !(buffer->uses & (TS_USE_LOADED | TS_USE_STORED)))
        return;
    prover->work += prover->executions * (double)type->lanes / LANES_IN_ROW;
    TsCheckpoint before = ts_checkpoint(algebra);
    if (ts_assume(prover, effect->operands[TS_MASK], index, true)) {
        TsSum offset = ts_value_at(prover, effect->operands[TS_OFFSET], index).sum;
        int64_t start = buffer->storage.memory - buffer->space->memory + buffer->start;
        TsSighting sighting = {.access = access,
                               .type = type,
                               .space = buffer->space,
                               .place = ts_combine(algebra, NULL, 1, offset, start),
                               .index = index,
                               .known = ts_copy_knowledge(algebra),
                               .barriers = prover->barriers,
                               .poolings = prover->poolings};
        TS_PUSH(algebra->arena, prover->sightings, sighting);
    }
    ts_go_back(algebra, before);
}

static void learn(Meeting *meeting, uint32_t atom) {
    meeting->has_learnt |= !meeting->is_equal[atom];
    meeting->is_equal[atom] = true;
}

static bool is_equal(const Meeting *meeting, TsSum sum) {
    for (int i = 0; sum && i < sum->count; i++)
        if (!meeting->is_equal[sum->terms[i].atom])
            return false;
    return true;
}

static TsLinear lone(uint32_t atom) {
    return (TsLinear){.count = 1, .terms = {{atom, 1}}};
}

// Leaves out the terms that cancel, and makes numbers of those that have one value.
static TsLinear simplified(const Meeting *meeting, const Overlap *overlap, int side) {
    TsSum own = &overlap->sums[side];
    TsLinear rest = {.constant = own->constant};
    for (int i = 0; i < own->count; i++) {
        TsTerm term = own->terms[i];
        TsLinear atom = lone(term.atom);
        if (meeting->is_equal[term.atom] &&
            ts_factor_of(&overlap->sums[!side], &atom) == term.factor)
            continue;
        TsBounds bounds = ts_rough_bounds(meeting->known[side], &atom);
        TsWide constant = rest.constant + bounds.lowest * term.factor;
        if (bounds.lowest == bounds.highest && constant == (int64_t)constant)
            rest.constant = (int64_t)constant;
        else
            rest.terms[rest.count++] = term;
    }
    return rest;
}

// `least` is the size of some factor. Moves the terms with such or larger ones to `high`, and
// returns their common divisor.
static int64_t split(const Overlap *whole, int64_t least, Overlap *low, Overlap *high) {
    int64_t common = least;
    *low = *whole;
    *high = (Overlap){.widths = {1, 1}};
    for (int side = 0; side < 2; side++) {
        low->sums[side].count = 0;
        for (int i = 0; i < whole->sums[side].count; i++) {
            TsTerm term = whole->sums[side].terms[i];
            bool is_high = llabs(term.factor) >= least;
            TsLinear *part = &(is_high ? high : low)->sums[side];
            part->terms[part->count++] = term;
            common = is_high ? ts_common_divisor(common, term.factor) : common;
        }
    }
    return common;
}

// What must be added to the first sum for the two to overlap.
static TsBounds shortfall(Meeting *meeting, const Overlap *overlap) {
    TsBounds a = ts_bounds_given(meeting->algebra, meeting->known[0], &overlap->sums[0]);
    TsBounds b = ts_bounds_given(meeting->algebra, meeting->known[1], &overlap->sums[1]);
    return (TsBounds){b.lowest - a.highest - (overlap->widths[0] - 1),
                      b.highest - a.lowest + (overlap->widths[1] - 1)};
}

// 0 if there is none.
static int64_t largest_factor_below(const Overlap *overlap, int64_t limit) {
    int64_t largest = 0;
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < overlap->sums[side].count; i++) {
            int64_t size = llabs(overlap->sums[side].terms[i].factor);
            largest = size < limit && size > largest ? size : largest;
        }
    return largest;
}

static void deduce(Meeting *meeting, const Overlap *given) {
    Overlap whole = {{simplified(meeting, given, 0), simplified(meeting, given, 1)},
                     {given->widths[0], given->widths[1]}};
    ts_spend(meeting->algebra, 16);
    TsBounds gap = shortfall(meeting, &whole);
    meeting->is_impossible |= gap.lowest > 0 || gap.highest < 0;
    for (int64_t least = INT64_MAX;
         !meeting->is_impossible && (least = largest_factor_below(&whole, least));) {
        Overlap low, high;
        int64_t common = split(&whole, least, &low, &high);
        gap = shortfall(meeting, &low);
        TsWide fewest = -ts_floor_quotient(-gap.lowest, common);
        TsWide most = ts_floor_quotient(gap.highest, common);
        meeting->is_impossible |= fewest > most;
        TsWide constant = low.sums[0].constant + most * common;
        if (fewest != most || most * common != (int64_t)(most * common) ||
            constant != (int64_t)constant)
            continue;
        high.sums[1].constant = (int64_t)(most * common);
        low.sums[0].constant = (int64_t)constant;
        if (high.sums[0].count == 1 && ts_same_sum(&high.sums[0], &high.sums[1]))
            learn(meeting, high.sums[0].terms[0].atom);
        if (low.sums[0].count || low.sums[1].count) {
            deduce(meeting, &high);
            deduce(meeting, &low);
        }
        return;
    }
}

static void follow_functions(Meeting *meeting) {
    const TsAlgebra *algebra = meeting->algebra;
    ts_spend(meeting->algebra, (int64_t)algebra->atoms.count);
    for (uint32_t at = 0; at < algebra->atoms.count; at++) {
        const TsUnknown *atom = &algebra->atoms.items[at];
        TsLinear own = lone(at);
        TsBounds a = ts_rough_bounds(meeting->known[0], &own);
        TsBounds b = ts_rough_bounds(meeting->known[1], &own);
        bool follows = atom->is_function;
        for (int i = 0; i < TS_MOST_ARGUMENTS; i++)
            follows &= is_equal(meeting, atom->arguments[i]);
        if (follows || (a.lowest == b.highest && a.highest == b.lowest))
            learn(meeting, at);
    }
}

// Whether `part` is what is left of `whole` once a multiple that is equal on both sides is gone.
static bool is_remainder_of(const Meeting *meeting, TsSum part, TsSum whole) {
    for (size_t i = 0; i < meeting->algebra->divisions.count; i++) {
        TsDivision division = meeting->algebra->divisions.items[i];
        if (ts_same_sum(division.dividend, whole) && ts_same_sum(division.remainder, part))
            return is_equal(meeting, division.quotient) && is_equal(meeting, division.divisor);
    }
    return false;
}

// The remainder may have been taken of a number that differs from the dividend by what is equal.
static bool has_equal_remainder(const Meeting *meeting, TsDivision division) {
    bool is_same = is_equal(meeting, division.remainder);
    for (size_t i = 0; !is_same && i < meeting->algebra->divisions.count; i++) {
        TsDivision other = meeting->algebra->divisions.items[i];
        ts_spend(meeting->algebra, 1);
        is_same = ts_same_sum(other.divisor, division.divisor) &&
                  is_equal(meeting, other.remainder) &&
                  is_remainder_of(meeting, division.dividend, other.dividend);
    }
    return is_same;
}

static void follow_divisions(Meeting *meeting) {
    for (size_t i = 0; i < meeting->algebra->divisions.count; i++) {
        TsDivision division = meeting->algebra->divisions.items[i];
        if (is_equal(meeting, division.quotient) && is_equal(meeting, division.divisor) &&
            !is_equal(meeting, division.dividend) && has_equal_remainder(meeting, division))
            deduce(meeting, &(Overlap){{*division.dividend, *division.dividend}, {1, 1}});
    }
}

static bool lanes_are_ordered(const Meeting *meeting, const TsSighting *a, const TsSighting *b) {
    if (a->barriers < b->barriers || (a->access->op == TS_OP_LOAD && a->poolings < b->poolings))
        return true;
    bool is_same = ts_same_shape(a->type, b->type) && a->type->bytes == b->type->bytes;
    for (int axis = 0; is_same && axis < a->type->rank; axis++)
        is_same = is_equal(meeting, a->index[axis]);
    return is_same;
}

// `a` was met first.
static bool may_race(TsProver *prover, const TsSighting *a, const TsSighting *b) {
    TsAlgebra *algebra = &prover->algebra;
    if (a->space != b->space || (a->access->op == TS_OP_LOAD && b->access->op == TS_OP_LOAD) ||
        (ts_counts_as_atomic(a->access) && ts_counts_as_atomic(b->access)))
        return false;
    Meeting meeting = {.algebra = algebra,
                       .known = {&a->known, &b->known},
                       .is_equal = TS_NEW(algebra->arena, bool, algebra->atoms.count)};
    Overlap overlap = {{*a->place, *b->place}, {a->type->bytes, b->type->bytes}};
    do {
        meeting.has_learnt = false;
        follow_functions(&meeting);
        deduce(&meeting, &overlap);
        follow_divisions(&meeting);
        bool is_one_program = true;
        for (int axis = 0; axis < 3; axis++)
            is_one_program &= is_equal(&meeting, prover->program[axis]);
        if (meeting.is_impossible || (is_one_program && lanes_are_ordered(&meeting, a, b)))
            return false;
    } while (meeting.has_learnt);
    return true;
}

const TsInstruction *ts_find_rival(TsProver *prover) {
    const TsSighting *all = prover->sightings.items;
    for (size_t later = 0; later < prover->sightings.count; later++) {
        ts_spend(&prover->algebra, (int64_t)later);
        for (size_t earlier = 0; earlier <= later; earlier++)
            if (may_race(prover, &all[earlier], &all[later]))
                return all[later].access;
    }
    return NULL;
}
