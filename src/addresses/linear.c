#include "addresses/linear.h"

#include <stdlib.h>

enum { MOST_EFFORT = 1 << 19, MOST_FACTS_APPLIED = 6 };

// With these limits, no bound of a sum overflows a TsWide.
static const int64_t most_factor = INT64_C(1) << 58;
static const TsBounds any_word = {INT64_MIN, INT64_MAX};

void ts_give_up(TsAlgebra *algebra) {
    ts_raise(algebra->arena->trap, "unproved");
}

void ts_spend(TsAlgebra *algebra, int64_t effort) {
    algebra->effort += effort;
    if (algebra->effort > MOST_EFFORT)
        ts_give_up(algebra);
}

int64_t ts_common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

// a * p + b * q; false if that is too large.
static bool mix(TsLinear *out, TsSum a, int64_t p, TsSum b, int64_t q) {
    TsWide constant = (TsWide)a->constant * p + (TsWide)b->constant * q;
    out->constant = (int64_t)constant;
    out->count = 0;
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        uint32_t left = i < a->count ? a->terms[i].atom : UINT32_MAX;
        uint32_t right = j < b->count ? b->terms[j].atom : UINT32_MAX;
        TsWide factor = left <= right ? (TsWide)a->terms[i++].factor * p : 0;
        factor += right <= left ? (TsWide)b->terms[j++].factor * q : 0;
        if (!factor)
            continue;
        if (out->count == TS_MOST_TERMS || factor > most_factor || factor < -most_factor)
            return false;
        out->terms[out->count++] = (TsTerm){left < right ? left : right, (int64_t)factor};
    }
    return out->constant == constant;
}

TsSum ts_number_sum(TsAlgebra *algebra, int64_t value) {
    TsLinear *sum = TS_NEW(algebra->arena, TsLinear, 1);
    sum->constant = value;
    return sum;
}

TsSum ts_combine(TsAlgebra *algebra, TsSum a, int64_t factor, TsSum b, int64_t constant) {
    static const TsLinear zero;
    TsLinear *sum = TS_NEW(algebra->arena, TsLinear, 1);
    ts_spend(algebra, 4);
    if (!mix(sum, a ? a : &zero, 1, b, factor) ||
        __builtin_add_overflow(sum->constant, constant, &sum->constant))
        ts_give_up(algebra);
    return sum;
}

bool ts_same_sum(TsSum a, TsSum b) {
    if (a == b || !a || !b)
        return a == b;
    bool is_same = a->constant == b->constant && a->count == b->count;
    for (int i = 0; is_same && i < a->count; i++)
        is_same = a->terms[i].atom == b->terms[i].atom && a->terms[i].factor == b->terms[i].factor;
    return is_same;
}

static bool divides_atom(TsAlgebra *algebra, int64_t number, uint32_t atom) {
    const TsSum *of = algebra->atoms.items[atom].arguments;
    ts_spend(algebra, 2);
    switch (algebra->atoms.items[atom].rule) {
    case TS_RULE_REMAINDER:
    case TS_RULE_LEAST:
    case TS_RULE_GREATEST:
        return ts_divides_sum(algebra, number, of[0]) && ts_divides_sum(algebra, number, of[1]);
    case TS_RULE_PRODUCT:
        return ts_divides_sum(algebra, number, of[0]) || ts_divides_sum(algebra, number, of[1]);
    case TS_RULE_CHOICE:
        return ts_divides_sum(algebra, number, of[1]) && ts_divides_sum(algebra, number, of[2]);
    default: return false;
    }
}

bool ts_divides_sum(TsAlgebra *algebra, int64_t number, TsSum sum) {
    for (int i = 0; i < sum->count; i++) {
        int64_t rest = number / ts_common_divisor(number, sum->terms[i].factor);
        if (rest > 1 && !divides_atom(algebra, rest, sum->terms[i].atom))
            return false;
    }
    return sum->constant % number == 0;
}

static int64_t factor_of(TsSum sum, uint32_t atom) {
    for (int i = 0; i < sum->count; i++)
        if (sum->terms[i].atom == atom)
            return sum->terms[i].factor;
    return 0;
}

int64_t ts_factor_of(TsSum sum, TsSum atom) {
    return atom->count ? factor_of(sum, atom->terms[0].atom) : 0;
}

bool ts_hides_atom(TsAlgebra *algebra, TsSum sum, TsSum atom) {
    for (int i = 0; i < sum->count; i++) {
        const TsSum *arguments = algebra->atoms.items[sum->terms[i].atom].arguments;
        ts_spend(algebra, 1);
        for (int j = 0; j < TS_MOST_ARGUMENTS && arguments[j]; j++)
            if (ts_factor_of(arguments[j], atom) || ts_hides_atom(algebra, arguments[j], atom))
                return true;
    }
    return false;
}

static void narrow(TsAlgebra *algebra, uint32_t atom, TsBounds to) {
    TsBounds old = algebra->known.bounds.items[atom];
    if (to.lowest <= old.lowest && to.highest >= old.highest)
        return;
    TS_PUSH(algebra->arena, algebra->narrowings, ((TsNarrowing){atom, old}));
    // Bounds that cross come of facts that contradict each other, under which anything holds.
    TsWide lowest = ts_least(ts_greatest(old.lowest, to.lowest), old.highest);
    algebra->known.bounds.items[atom] =
        (TsBounds){lowest, ts_greatest(ts_least(old.highest, to.highest), lowest)};
}

static TsSum find_atom(TsAlgebra *algebra, TsUnknown atom, TsBounds lasting) {
    uint32_t at = 0;
    for (; at < algebra->atoms.count; at++) {
        const TsUnknown *other = &algebra->atoms.items[at];
        bool is_same = other->rule == atom.rule;
        for (int i = 0; is_same && i < TS_MOST_ARGUMENTS; i++)
            is_same = ts_same_sum(other->arguments[i], atom.arguments[i]);
        if (is_same)
            break;
    }
    ts_spend(algebra, 4 + at / 8);
    if (at == algebra->atoms.count) {
        TS_PUSH(algebra->arena, algebra->atoms, atom);
        TS_PUSH(algebra->arena, algebra->known.bounds, lasting);
    }
    TsLinear *sum = TS_NEW(algebra->arena, TsLinear, 1);
    sum->terms[sum->count++] = (TsTerm){at, 1};
    return sum;
}

TsSum ts_unknown(TsAlgebra *algebra, TsUnknown atom, TsBounds bounds) {
    return bounds.lowest == bounds.highest ? ts_number_sum(algebra, (int64_t)bounds.lowest)
                                           : find_atom(algebra, atom, bounds);
}

TsSum ts_derived(TsAlgebra *algebra, TsUnknown atom, TsBounds bounds) {
    if (bounds.lowest < any_word.lowest || bounds.highest > any_word.highest)
        ts_give_up(algebra);
    if (bounds.lowest == bounds.highest)
        return ts_number_sum(algebra, (int64_t)bounds.lowest);
    TsSum sum = find_atom(algebra, atom, any_word);
    narrow(algebra, sum->terms[0].atom, bounds);
    return sum;
}

TsBounds ts_rough_bounds(const TsKnowledge *known, TsSum sum) {
    TsBounds all = {sum->constant, sum->constant};
    for (int i = 0; i < sum->count; i++) {
        TsTerm term = sum->terms[i];
        TsBounds own = term.atom < known->bounds.count ? known->bounds.items[term.atom] : any_word;
        all.lowest += term.factor * (term.factor > 0 ? own.lowest : own.highest);
        all.highest += term.factor * (term.factor > 0 ? own.highest : own.lowest);
    }
    return all;
}

// Some sum is at most `sum / scale`, and so at most `bound`.
typedef struct {
    TsLinear sum;
    int64_t scale;
    TsWide bound;
} Estimate;

// Adding a fact cannot make a sum smaller. Tries each multiple of it that cancels an atom.
static void apply_fact(TsAlgebra *algebra, const TsKnowledge *known, const Estimate *from,
                       TsSum fact, Estimate *best) {
    for (int i = 0; i < fact->count; i++) {
        int64_t own = factor_of(&from->sum, fact->terms[i].atom), other = fact->terms[i].factor;
        if (!own || (own > 0) == (other > 0))
            continue;
        int64_t common = ts_common_divisor(own, other), times = llabs(other) / common;
        Estimate next;
        ts_spend(algebra, 4);
        if (!mix(&next.sum, &from->sum, times, fact, llabs(own) / common) ||
            __builtin_mul_overflow(from->scale, times, &next.scale))
            continue;
        next.bound = ts_floor_quotient(ts_rough_bounds(known, &next.sum).highest, next.scale);
        if (next.bound < best->bound)
            *best = next;
    }
}

// An upper bound of `sign * sum`. It stops looking once that is no more than `enough`.
static TsWide highest_of(TsAlgebra *algebra, const TsKnowledge *known, TsSum sum, int sign,
                         TsWide enough) {
    TsBounds rough = ts_rough_bounds(known, sum);
    Estimate best;
    best.scale = 1;
    best.bound = sign > 0 ? rough.highest : -rough.lowest;
    if (best.bound <= enough || !sum->count || !mix(&best.sum, sum, sign, sum, 0))
        return best.bound;
    for (int round = 0; round < MOST_FACTS_APPLIED && best.bound > enough; round++) {
        Estimate from = best;
        for (size_t i = 0; i < known->facts.count; i++)
            apply_fact(algebra, known, &from, known->facts.items[i], &best);
        if (best.bound == from.bound)
            break;
    }
    return best.bound;
}

TsBounds ts_bounds_given(TsAlgebra *algebra, const TsKnowledge *known, TsSum sum) {
    TsBounds rough = ts_rough_bounds(known, sum);
    TsWide lowest = -highest_of(algebra, known, sum, -1, -rough.highest);
    lowest = ts_least(lowest, rough.highest);
    return (TsBounds){lowest, ts_greatest(highest_of(algebra, known, sum, 1, lowest), lowest)};
}

bool ts_is_within(TsAlgebra *algebra, TsSum sum, TsWide lowest, TsWide highest) {
    return highest_of(algebra, &algebra->known, sum, 1, highest) <= highest &&
           highest_of(algebra, &algebra->known, sum, -1, -lowest) <= -lowest;
}

// Atoms are whole numbers, so `64 * x - 1` is not negative only if `x - 1` is not.
static TsSum reduced(TsAlgebra *algebra, TsSum sum) {
    int64_t common = 0;
    for (int i = 0; i < sum->count; i++)
        common = ts_common_divisor(common, sum->terms[i].factor);
    if (common <= 1)
        return sum;
    TsLinear *less = TS_NEW(algebra->arena, TsLinear, 1);
    *less = *sum;
    less->constant = (int64_t)ts_floor_quotient(sum->constant, common);
    for (int i = 0; i < sum->count; i++)
        less->terms[i].factor /= common;
    return less;
}

static void narrow_atoms(TsAlgebra *algebra, TsSum fact) {
    TsWide slack = ts_rough_bounds(&algebra->known, fact).highest;
    for (int i = 0; i < fact->count; i++) {
        TsTerm term = fact->terms[i];
        TsBounds own = algebra->known.bounds.items[term.atom];
        TsWide room = slack / llabs(term.factor);
        narrow(algebra, term.atom,
               term.factor > 0 ? (TsBounds){own.highest - room, own.highest}
                               : (TsBounds){own.lowest, own.lowest + room});
    }
}

// What is below a minimum is below both its arguments.
static bool suppose_of_extremes(TsAlgebra *algebra, TsSum fact) {
    for (int i = fact->count; i--;) {
        TsTerm term = fact->terms[i];
        TsUnknown atom = algebra->atoms.items[term.atom];
        if (atom.rule != (term.factor > 0 ? TS_RULE_LEAST : TS_RULE_GREATEST))
            continue;
        TsSum rest = ts_combine(algebra, fact, -1, &(TsLinear){.count = 1, .terms = {term}}, 0);
        return ts_suppose(algebra, ts_combine(algebra, rest, term.factor, atom.arguments[0], 0)) &&
               ts_suppose(algebra, ts_combine(algebra, rest, term.factor, atom.arguments[1], 0));
    }
    return true;
}

bool ts_suppose(TsAlgebra *algebra, TsSum sum) {
    sum = reduced(algebra, sum);
    if (ts_rough_bounds(&algebra->known, sum).lowest >= 0)
        return true;
    if (highest_of(algebra, &algebra->known, sum, 1, -1) < 0)
        return false;
    algebra->epoch++;
    narrow_atoms(algebra, sum);
    if (sum->count > 1)
        TS_PUSH(algebra->arena, algebra->known.facts, sum);
    return suppose_of_extremes(algebra, sum);
}

TsCheckpoint ts_checkpoint(const TsAlgebra *algebra) {
    return (TsCheckpoint){algebra->known.facts.count, algebra->narrowings.count};
}

void ts_go_back(TsAlgebra *algebra, TsCheckpoint checkpoint) {
    algebra->epoch++;
    algebra->known.facts.count = checkpoint.facts;
    while (algebra->narrowings.count > checkpoint.narrowings) {
        TsNarrowing undone = algebra->narrowings.items[--algebra->narrowings.count];
        algebra->known.bounds.items[undone.atom] = undone.bounds;
    }
}

TsKnowledge ts_copy_knowledge(TsAlgebra *algebra) {
    TsKnowledge copy = {0};
    ts_spend(algebra, (int64_t)algebra->known.bounds.count);
    for (size_t i = 0; i < algebra->known.bounds.count; i++)
        TS_PUSH(algebra->arena, copy.bounds, algebra->known.bounds.items[i]);
    for (size_t i = 0; i < algebra->known.facts.count; i++)
        TS_PUSH(algebra->arena, copy.facts, algebra->known.facts.items[i]);
    return copy;
}
