// What a lanewise operation makes of sums. A result that is no sum is an atom, with bounds.
#include "addresses/prover.h"

typedef struct {
    TsAlgebra *algebra;
    const TsInstruction *instruction;
    const TsType *type;
    TsSum a, b, c;
    bool may_wrap;
} Operation;

TsBounds ts_bounds_of_type(const TsType *type) {
    TsWide half = (TsWide)1 << (8 * type->bytes - 1);
    return type->scalar == TS_I1 ? (TsBounds){0, 1} : (TsBounds){-half, half - 1};
}

static TsSum bounded(const Operation *operation, TsBounds bounds) {
    TsUnknown atom = {
        (uintptr_t)operation->instruction, {operation->a, operation->b, operation->c}, true};
    return ts_derived(operation->algebra, atom, bounds);
}

static TsSum anything(const Operation *operation) {
    return bounded(operation, ts_bounds_of_type(operation->type));
}

// The sum, which may be NULL, is what the result would be with no wrap.
static TsSum fitted(Operation *operation, TsSum sum) {
    TsBounds limits = ts_bounds_of_type(operation->type);
    if (sum && ts_is_within(operation->algebra, sum, limits.lowest, limits.highest))
        return sum;
    operation->may_wrap = true;
    return anything(operation);
}

static bool is_at_least(TsAlgebra *algebra, TsSum sum, int64_t least) {
    return ts_is_within(algebra, sum, least, ts_rough_bounds(&algebra->known, sum).highest);
}

// NULL if it may not fit in 64 bits.
static TsSum product(TsAlgebra *algebra, TsSum a, TsSum b) {
    TsBounds p = ts_bounds(algebra, a), q = ts_bounds(algebra, b);
    if (ts_least(p.lowest, q.lowest) < INT64_MIN || ts_greatest(p.highest, q.highest) > INT64_MAX)
        return NULL;
    TsWide corners[] = {p.lowest * q.lowest, p.lowest * q.highest, p.highest * q.lowest,
                        p.highest * q.highest};
    TsBounds all = {corners[0], corners[0]};
    for (size_t i = 1; i < TS_COUNT(corners); i++)
        all = (TsBounds){ts_least(all.lowest, corners[i]), ts_greatest(all.highest, corners[i])};
    if (all.lowest < INT64_MIN || all.highest > INT64_MAX)
        return NULL;
    if (p.lowest == p.highest)
        return ts_combine(algebra, NULL, (int64_t)p.lowest, b, 0);
    if (q.lowest == q.highest)
        return ts_combine(algebra, NULL, (int64_t)q.lowest, a, 0);
    return ts_derived(algebra, (TsUnknown){TS_RULE_PRODUCT, {a, b}, true}, all);
}

static TsSum multiply(Operation *operation) {
    TsAlgebra *algebra = operation->algebra;
    // The machine takes the operands of a narrow product as unsigned, if its result is.
    operation->may_wrap = operation->type->bytes < 4 && !(is_at_least(algebra, operation->a, 0) &&
                                                          is_at_least(algebra, operation->b, 0));
    return fitted(operation, product(algebra, operation->a, operation->b));
}

// `x - x // n * n` is a remainder.
static TsSum subtract(Operation *operation) {
    TsAlgebra *algebra = operation->algebra;
    for (size_t i = 0; operation->instruction->is_modular && i < algebra->divisions.count; i++) {
        TsDivision known = algebra->divisions.items[i];
        if (!known.divisor->count && ts_same_sum(known.dividend, operation->a) &&
            ts_same_sum(operation->b,
                        ts_combine(algebra, NULL, known.divisor->constant, known.quotient, 0)))
            return fitted(operation, ts_divide(algebra, known.dividend, known.divisor).remainder);
    }
    return fitted(operation, ts_combine(algebra, operation->a, -1, operation->b, 0));
}

static TsSum divide(const Operation *operation, bool wants_remainder, bool is_signed) {
    TsAlgebra *algebra = operation->algebra;
    if (!is_at_least(algebra, operation->b, 1))
        return anything(operation);
    if (is_at_least(algebra, operation->a, 0)) {
        TsDivision division = ts_divide(algebra, operation->a, operation->b);
        return wants_remainder ? division.remainder : division.quotient;
    }
    TsBounds a = ts_bounds(algebra, operation->a), b = ts_bounds(algebra, operation->b);
    if (wants_remainder)
        return bounded(operation, (TsBounds){is_signed ? 1 - b.highest : 0, b.highest - 1});
    if (!is_signed)
        return anything(operation);
    return bounded(operation, (TsBounds){a.lowest / b.lowest,
                                         a.highest / (a.highest < 0 ? b.highest : b.lowest)});
}

static TsSum shift(Operation *operation) {
    TsAlgebra *algebra = operation->algebra;
    TsOpcode op = operation->instruction->op;
    TsSum by = operation->b;
    if (by->count || by->constant < 0 || by->constant > 8 * operation->type->bytes - 2)
        return fitted(operation, NULL);
    TsSum power = ts_number_sum(algebra, INT64_C(1) << by->constant);
    if (op == TS_OP_SHL)
        return fitted(operation, product(algebra, operation->a, power));
    if (op == TS_OP_ASHR || is_at_least(algebra, operation->a, 0))
        return ts_divide(algebra, operation->a, power).quotient;
    return anything(operation);
}

static bool is_power_of_two(TsWide number) {
    return number > 0 && number <= INT32_MAX && !(number & (number - 1));
}

static TsSum both_bits(const Operation *operation) {
    TsAlgebra *algebra = operation->algebra;
    TsSum value = operation->b->count ? operation->b : operation->a;
    TsSum mask = operation->b->count ? operation->a : operation->b;
    if (!value->count)
        return ts_number_sum(algebra, value->constant & mask->constant);
    if (!mask->count && is_power_of_two((TsWide)mask->constant + 1))
        return ts_divide(algebra, value, ts_number_sum(algebra, mask->constant + 1)).remainder;
    if (!mask->count && is_power_of_two(-(TsWide)mask->constant)) {
        TsSum runs = ts_divide(algebra, value, ts_number_sum(algebra, -mask->constant)).quotient;
        return ts_combine(algebra, NULL, -mask->constant, runs, 0);
    }
    TsBounds a = ts_bounds(algebra, value), b = ts_bounds(algebra, mask);
    if (a.lowest < 0 && b.lowest < 0)
        return anything(operation);
    TsWide most = a.lowest < 0   ? b.highest
                  : b.lowest < 0 ? a.highest
                                 : ts_least(a.highest, b.highest);
    return bounded(operation, (TsBounds){0, most});
}

static TsSum any_bits(const Operation *operation, bool is_exclusive) {
    TsAlgebra *algebra = operation->algebra;
    TsSum value = operation->b->count ? operation->b : operation->a;
    TsSum other = operation->b->count ? operation->a : operation->b;
    if (!value->count)
        return ts_number_sum(algebra, is_exclusive ? value->constant ^ other->constant
                                                   : value->constant | other->constant);
    if (!other->count && !other->constant)
        return value;
    if (!other->count && operation->type->scalar == TS_I1)
        return is_exclusive ? ts_combine(algebra, other, -1, value, 0) : other;
    TsBounds a = ts_bounds(algebra, value), b = ts_bounds(algebra, other);
    if (a.lowest < 0 || b.lowest < 0)
        return anything(operation);
    TsWide ones = 0;
    while (ones < ts_greatest(a.highest, b.highest))
        ones = 2 * ones + 1;
    return bounded(operation,
                   (TsBounds){0, ts_least(ones, ts_bounds_of_type(operation->type).highest)});
}

static TsSum extreme(TsAlgebra *algebra, uintptr_t rule, TsSum a, TsSum b) {
    bool is_least = rule == TS_RULE_LEAST;
    TsBounds lead = ts_bounds(algebra, ts_combine(algebra, b, -1, a, 0));
    if (lead.lowest >= 0 || lead.highest <= 0)
        return (lead.lowest >= 0) == is_least ? a : b;
    TsBounds p = ts_bounds(algebra, a), q = ts_bounds(algebra, b);
    TsWide (*pick)(TsWide, TsWide) = is_least ? ts_least : ts_greatest;
    return ts_derived(algebra, (TsUnknown){rule, {a, b}, true},
                      (TsBounds){pick(p.lowest, q.lowest), pick(p.highest, q.highest)});
}

static TsSum pick_extreme(const Operation *operation, uintptr_t rule, bool is_signed) {
    TsAlgebra *algebra = operation->algebra;
    if (is_signed ||
        (is_at_least(algebra, operation->a, 0) && is_at_least(algebra, operation->b, 0)))
        return extreme(algebra, rule, operation->a, operation->b);
    return anything(operation);
}

TsSum ts_margin(TsAlgebra *algebra, TsOpcode test, TsSum a, TsSum b) {
    bool is_unsigned = test == TS_OP_ULT || test == TS_OP_ULE;
    if (is_unsigned ? !is_at_least(algebra, a, 0) || !is_at_least(algebra, b, 0)
                    : test != TS_OP_SLT && test != TS_OP_SLE)
        return NULL;
    return ts_combine(algebra, b, -1, a, test == TS_OP_SLT || test == TS_OP_ULT ? -1 : 0);
}

static TsSum compare(const Operation *operation) {
    TsAlgebra *algebra = operation->algebra;
    TsOpcode op = operation->instruction->op;
    if (op == TS_OP_EQ || op == TS_OP_NE) {
        TsBounds gap = ts_bounds(algebra, ts_combine(algebra, operation->a, -1, operation->b, 0));
        if (gap.lowest > 0 || gap.highest < 0 || gap.lowest == gap.highest)
            return ts_number_sum(algebra, (!gap.lowest) == (op == TS_OP_EQ));
        return anything(operation);
    }
    TsSum margin = ts_margin(algebra, op, operation->a, operation->b);
    if (!margin)
        return anything(operation);
    TsBounds bounds = ts_bounds(algebra, margin);
    return bounded(operation, (TsBounds){bounds.lowest >= 0, bounds.highest >= 0});
}

static TsSum extend_unsigned(const Operation *operation, const TsType *from) {
    if (is_at_least(operation->algebra, operation->a, 0))
        return operation->a;
    return bounded(operation, (TsBounds){0, ((TsWide)1 << 8 * from->bytes) - 1});
}

static TsSum convert_address(const Operation *operation, const TsBuffers *buffers) {
    TsBounds a = ts_bounds(operation->algebra, operation->a);
    if (operation->instruction->op == TS_OP_ADDRESS_OF && a.lowest == a.highest)
        return ts_number_sum(operation->algebra,
                             (int64_t)ts_buffer_address(ts_buffer(buffers, (int64_t)a.lowest)));
    int32_t origin = ts_origin_of(buffers, (uint64_t)a.lowest);
    if (operation->instruction->op == TS_OP_ORIGIN_OF && origin != TS_NO_ORIGIN && a.lowest >= 0 &&
        origin == ts_origin_of(buffers, (uint64_t)a.highest))
        return ts_number_sum(operation->algebra, origin);
    return anything(operation);
}

static TsSum result_of(Operation *operation, const TsNode *node, const TsBuffers *buffers) {
    TsAlgebra *algebra = operation->algebra;
    TsOpcode op = operation->instruction->op;
    TsSum a = operation->a, b = operation->b;
    switch (op) {
    case TS_OP_ADD: return fitted(operation, ts_combine(algebra, a, 1, b, 0));
    case TS_OP_SUB: return subtract(operation);
    case TS_OP_MUL: return multiply(operation);
    case TS_OP_OFFSET:
        return fitted(operation, ts_combine(algebra, a, operation->instruction->value, b, 0));
    case TS_OP_SDIV:
    case TS_OP_UDIV: return divide(operation, false, op == TS_OP_SDIV);
    case TS_OP_SREM:
    case TS_OP_UREM: return divide(operation, true, op == TS_OP_SREM);
    case TS_OP_SHL:
    case TS_OP_LSHR:
    case TS_OP_ASHR: return shift(operation);
    case TS_OP_AND: return both_bits(operation);
    case TS_OP_OR:
    case TS_OP_XOR: return any_bits(operation, op == TS_OP_XOR);
    case TS_OP_SMIN:
    case TS_OP_UMIN: return pick_extreme(operation, TS_RULE_LEAST, op == TS_OP_SMIN);
    case TS_OP_SMAX:
    case TS_OP_UMAX: return pick_extreme(operation, TS_RULE_GREATEST, op == TS_OP_SMAX);
    case TS_OP_ABS:
        return fitted(operation,
                      extreme(algebra, TS_RULE_GREATEST, a, ts_combine(algebra, NULL, -1, a, 0)));
    case TS_OP_SEXT: return a;
    case TS_OP_ZEXT: return extend_unsigned(operation, node->operands[0]->type);
    case TS_OP_TRUNC:
    case TS_OP_BITCAST: return fitted(operation, a);
    case TS_OP_ADDRESS_OF:
    case TS_OP_ORIGIN_OF: return convert_address(operation, buffers);
    default:
        return ts_ops[op].form == TS_FORM_INTEGER_TEST ? compare(operation) : anything(operation);
    }
}

static TsLane finish(const Operation *operation, TsSum sum, bool inherits_wrap) {
    bool may_wrap = operation->may_wrap && operation->type->scalar != TS_I64;
    return (TsLane){sum, operation->instruction->tracks_wraps && (may_wrap || inherits_wrap)};
}

TsLane ts_operate(TsProver *prover, const TsNode *node, const TsLane *operands) {
    Operation operation = {&prover->algebra, node->instruction, node->type, operands[0].sum,
                           operands[1].sum,  operands[2].sum,   false};
    TsSum sum = result_of(&operation, node, &prover->problem->job->buffers);
    return finish(&operation, sum, operands[0].may_be_wrapped || operands[1].may_be_wrapped);
}

// The value moves one way, so if it fits at this turn, it did at every earlier one.
TsLane ts_carry(TsProver *prover, const TsNode *node, TsLane first, TsLane step) {
    TsAlgebra *algebra = &prover->algebra;
    const TsInstruction *instruction = node->instruction;
    Operation operation = {algebra,  instruction, node->type, first.sum,
                           step.sum, node->turns, false};
    TsSum moved = product(algebra, node->turns, step.sum);
    int64_t factor = instruction->op == TS_OP_OFFSET ? instruction->value
                     : instruction->op == TS_OP_SUB  ? -1
                                                     : 1;
    TsSum sum = fitted(&operation, moved ? ts_combine(algebra, first.sum, factor, moved, 0) : NULL);
    return finish(&operation, sum, first.may_be_wrapped || step.may_be_wrapped);
}
