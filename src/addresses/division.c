// Quotients and remainders: as sums where they are such, and else as atoms.
#include "addresses/linear.h"

// If the rest, once the whole multiples are set aside, stays between two multiples.
static bool divide_exactly(TsAlgebra *algebra, TsDivision *division, bool sets_terms_aside) {
    int64_t divisor = division->divisor->constant;
    TsLinear whole = {0};
    for (int i = 0; sets_terms_aside && i < division->dividend->count; i++) {
        TsTerm term = division->dividend->terms[i];
        if (term.factor / divisor)
            whole.terms[whole.count++] = (TsTerm){term.atom, term.factor / divisor};
    }
    TsBounds rest =
        ts_bounds(algebra, ts_combine(algebra, division->dividend, -divisor, &whole, 0));
    TsWide more = ts_floor_quotient(rest.lowest, divisor);
    if (more != ts_floor_quotient(rest.highest, divisor) || more != (int64_t)more)
        return false;
    division->quotient = ts_combine(algebra, NULL, 1, &whole, (int64_t)more);
    division->remainder = ts_combine(algebra, division->dividend, -divisor, division->quotient, 0);
    return true;
}

// `x // a // b` is `x // (a * b)`, and `x % (a * b) % b` is `x % b`: each gets one name.
static TsUnknown named(TsAlgebra *algebra, uintptr_t rule, TsSum dividend, TsSum divisor) {
    TsUnknown plain = {rule, {dividend, divisor}, true};
    if (divisor->count || dividend->count != 1 || dividend->constant ||
        dividend->terms[0].factor != 1)
        return plain;
    TsUnknown inner = algebra->atoms.items[dividend->terms[0].atom];
    if (inner.rule != rule || inner.arguments[1]->count)
        return plain;
    if (rule == TS_RULE_QUOTIENT)
        inner.arguments[1] = ts_combine(algebra, NULL, divisor->constant, inner.arguments[1], 0);
    else if (inner.arguments[1]->constant % divisor->constant == 0)
        inner.arguments[1] = divisor;
    else
        return plain;
    return inner;
}

static void remember(TsAlgebra *algebra, TsDivision division) {
    ts_spend(algebra, (int64_t)algebra->divisions.count);
    for (size_t i = 0; i < algebra->divisions.count; i++)
        if (ts_same_sum(algebra->divisions.items[i].dividend, division.dividend) &&
            ts_same_sum(algebra->divisions.items[i].divisor, division.divisor))
            return;
    TS_PUSH(algebra->arena, algebra->divisions, division);
}

TsDivision ts_divide(TsAlgebra *algebra, TsSum dividend, TsSum divisor) {
    TsDivision division = {.dividend = dividend, .divisor = divisor};
    if (!divisor->count &&
        (divide_exactly(algebra, &division, false) || divide_exactly(algebra, &division, true)))
        return division;
    TsBounds a = ts_bounds(algebra, dividend), b = ts_bounds(algebra, divisor);
    if (b.lowest < 1)
        ts_give_up(algebra);
    TsBounds quotient = {ts_floor_quotient(a.lowest, b.highest),
                         ts_floor_quotient(a.highest, b.lowest)};
    TsBounds remainder = {0, a.lowest < 0 ? b.highest - 1 : ts_least(b.highest - 1, a.highest)};
    division.quotient =
        ts_derived(algebra, named(algebra, TS_RULE_QUOTIENT, dividend, divisor), quotient);
    division.remainder =
        ts_derived(algebra, named(algebra, TS_RULE_REMAINDER, dividend, divisor), remainder);
    // A number in an atom's place would hold only under the present facts.
    if (division.quotient->count && division.remainder->count)
        remember(algebra, division);
    return division;
}
