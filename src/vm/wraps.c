// Follows integers that have wrapped. A lane's ideal is what 64-bit arithmetic would have made it,
// and its excess is the ideal less the lane. An access with an excess in its offset overflows.
#include "vm/evaluate.h"

static TsTile *widened(TsPool *pool, TsTile *tile) {
    if (tile->type->scalar == TS_I64)
        return tile;
    TsInstruction extend = {.op = TS_OP_SEXT, .operand_count = 1};
    return ts_evaluate(pool, (TsStep){&extend, tile->type->as_i64, &tile});
}

static TsTile *ideal_of(TsPool *pool, TsTile *tile) {
    TsTile *wide = widened(pool, tile);
    return tile->excess ? ts_evaluate_binary(pool, TS_OP_ADD, wide->type, wide, tile->excess)
                        : wide;
}

static TsTile *excess_or_zero(TsPool *pool, TsTile *tile) {
    return tile->excess ? tile->excess : ts_uniform(pool, tile->type->as_i64, 0);
}

static TsTile *shortfall(TsPool *pool, TsTile *ideal, TsTile *result) {
    return ts_evaluate_binary(pool, TS_OP_SUB, ideal->type, ideal, widened(pool, result));
}

// Lane by lane, `then` where the test of a and b holds, and else `otherwise`.
static TsTile *where(TsPool *pool, TsOpcode test, TsTile *a, TsTile *b, TsTile *then,
                     TsTile *otherwise) {
    TsTile *operands[] = {ts_evaluate_binary(pool, test, a->type->as_i1, a, b), then, otherwise};
    TsInstruction select = {.op = TS_OP_SELECT, .operand_count = 3};
    return ts_evaluate(pool, (TsStep){&select, then->type, operands});
}

static bool product_fits(const TsType *type, TsRange a, TsRange b) {
    TsWide corners[] = {(TsWide)a.lowest * b.lowest, (TsWide)a.lowest * b.highest,
                        (TsWide)a.highest * b.lowest, (TsWide)a.highest * b.highest};
    bool fits = true;
    for (size_t i = 0; i < TS_COUNT(corners); i++)
        fits &= ts_fits(type, corners[i], corners[i]);
    return fits;
}

// As `2 * code` is, for a code of 8 or 16 bits. A wider one may be meant as `stride * index`, with
// a negative stride that Triton has promoted to unsigned.
static bool is_narrow_unsigned_product(TsStep step) {
    return step.instruction->op == TS_OP_MUL && step.instruction->is_unsigned &&
           step.type->bytes < 4;
}

// Judges by the operands' ranges, which cost nothing for a sum.
static bool may_wrap(TsPool *pool, TsStep step) {
    const TsInstruction *instruction = step.instruction;
    const TsType *type = step.type;
    TsOpcode op = instruction->op == TS_OP_REDUCE ? instruction->combine : instruction->op;
    if (ts_ops[op].wraps < TS_WRAPS_MAKES || type->scalar == TS_I64 || type->scalar == TS_I1 ||
        ts_is_float(type->scalar))
        return false;
    TsRange a = ts_range_of(pool, step.operands[0]);
    if (instruction->op == TS_OP_TRUNC)
        return !ts_fits(type, a.lowest, a.highest);
    if (instruction->op == TS_OP_REDUCE || instruction->op == TS_OP_SCAN) {
        int64_t size = step.operands[0]->type->dims[instruction->axis];
        return instruction->combine == TS_OP_MUL || !product_fits(type, a, (TsRange){size, size});
    }
    TsRange b = ts_range_of(pool, step.operands[1]);
    switch (instruction->op) {
    case TS_OP_ADD: return !ts_fits(type, a.lowest + b.lowest, a.highest + b.highest);
    case TS_OP_SUB: return !ts_fits(type, a.lowest - b.highest, a.highest - b.lowest);
    case TS_OP_MUL: return is_narrow_unsigned_product(step) || !product_fits(type, a, b);
    default:
        return b.lowest < 0 || b.highest > 32 ||
               !product_fits(type, a, (TsRange){1, INT64_C(1) << b.highest});
    }
}

// The same step, on other operands in place of those that carry the lanes.
static TsTile *redone(TsPool *pool, TsStep step, TsTile *(*replace)(TsPool *, TsTile *)) {
    TsOpcode op = step.instruction->op;
    TsTile *operands[TS_MAX_WALKED - 1];
    for (int i = 0; i < step.instruction->operand_count; i++) {
        bool only_picks =
            op == TS_OP_SELECT
                ? i == 0
                : i == 1 && (op == TS_OP_GATHER || op == TS_OP_GET_LANE || op == TS_OP_REDUCED);
        operands[i] = only_picks ? step.operands[i] : replace(pool, step.operands[i]);
    }
    return ts_evaluate(pool, (TsStep){step.instruction, step.type->as_i64, operands});
}

static TsTile *unsigned_limit(TsPool *pool, const TsType *type) {
    return ts_uniform(pool, type->as_i64, INT64_C(1) << 8 * type->bytes);
}

static TsTile *unsigned_ideal_of(TsPool *pool, TsTile *tile) {
    TsTile *ideal = ideal_of(pool, tile);
    TsTile *raised =
        ts_evaluate_binary(pool, TS_OP_ADD, ideal->type, ideal, unsigned_limit(pool, tile->type));
    return where(pool, TS_OP_SLT, ideal, ts_uniform(pool, ideal->type, 0), raised, ideal);
}

// The IR has no signs. A negative number whose difference from another is not negative may well be
// a large unsigned one, with nothing amiss, unless either operand has wrapped as an unsigned too.
static TsTile *excess_of_difference(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *excess = shortfall(pool, redone(pool, step, ideal_of), result);
    if (step.type->scalar == TS_I64)
        return excess;
    TsTile *zero = ts_uniform(pool, excess->type, 0), *kept = zero;
    for (int i = 0; i < 2; i++) {
        TsTile *operand = step.operands[i];
        if (!operand->excess)
            continue;
        TsTile *if_wrapped = where(pool, TS_OP_ULT, ideal_of(pool, operand),
                                   unsigned_limit(pool, step.type), kept, excess);
        kept = where(pool, TS_OP_EQ, operand->excess, zero, kept, if_wrapped);
    }
    kept = where(pool, TS_OP_SLT, widened(pool, step.operands[0]), zero, kept, excess);
    return where(pool, TS_OP_SLT, widened(pool, result), zero, excess, kept);
}

// An unsigned number has wrapped only if it has passed its own limit.
static TsTile *excess_of_unsigned(TsPool *pool, TsTile *operand, TsTile *result) {
    TsTile *ideal = ideal_of(pool, operand);
    TsTile *limit = unsigned_limit(pool, operand->type);
    return where(pool, TS_OP_SLE, limit, ideal, shortfall(pool, ideal, result),
                 ts_uniform(pool, ideal->type, 0));
}

// That of the lane which the reduction picked. Of equal lanes, one that has not wrapped wins.
static TsTile *excess_of_extreme(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *a = step.operands[0];
    int reduced = step.instruction->axis, axes[TS_MAX_RANK];
    for (int axis = 0; axis < a->rank; axis++)
        axes[axis] = axis == reduced ? -1 : axis - (axis > reduced);
    TsTile *picked = where(pool, TS_OP_EQ, a, ts_rearranged(pool, result, a->type, axes), a->excess,
                           ts_uniform(pool, a->type->as_i64, -1));
    TsInstruction least = *step.instruction;
    least.combine = TS_OP_UMIN;
    return ts_evaluate(pool, (TsStep){&least, step.type->as_i64, &picked});
}

static bool picks_extreme(TsOpcode op) {
    return op == TS_OP_SMIN || op == TS_OP_SMAX || op == TS_OP_UMIN || op == TS_OP_UMAX;
}

static TsTile *excess_of(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *a = step.operands[0];
    TsOpcode op = step.instruction->op;
    if (ts_ops[op].wraps == TS_WRAPS_MOVES || op == TS_OP_SELECT)
        return redone(pool, step, excess_or_zero);
    if (op == TS_OP_REDUCE && picks_extreme(step.instruction->combine))
        return excess_of_extreme(pool, step, result);
    if (picks_extreme(op))
        return where(pool, TS_OP_EQ, result, a, excess_or_zero(pool, a),
                     excess_or_zero(pool, step.operands[1]));
    if (is_narrow_unsigned_product(step))
        return shortfall(pool, redone(pool, step, unsigned_ideal_of), result);
    switch (op) {
    case TS_OP_SEXT: return a->excess;
    case TS_OP_ZEXT: return excess_of_unsigned(pool, a, result);
    case TS_OP_TRUNC: return shortfall(pool, ideal_of(pool, a), result);
    case TS_OP_SUB: return excess_of_difference(pool, step, result);
    case TS_OP_SHL: return shortfall(pool, redone(pool, step, widened), result);
    default: return shortfall(pool, redone(pool, step, ideal_of), result);
    }
}

// The first wrap is the cause. A narrowing comes before it, since that is judged more mildly.
static const TsInstruction *cause_of(TsPool *pool, TsStep step) {
    const TsInstruction *instruction = step.instruction, *cause = NULL;
    for (int i = 0; instruction->op != TS_OP_SHL && i < instruction->operand_count; i++) {
        const TsTile *operand = step.operands[i];
        if (operand->excess && (!cause || operand->wrapped_at->op == TS_OP_TRUNC))
            cause = operand->wrapped_at;
    }
    return (!cause || instruction->op == TS_OP_TRUNC) && may_wrap(pool, step) ? instruction : cause;
}

TsTile *ts_track_wraps(TsPool *pool, TsStep step, TsTile *result) {
    const TsInstruction *cause = step.instruction->tracks_wraps ? cause_of(pool, step) : NULL;
    TsTile *excess = cause ? excess_of(pool, step, result) : NULL;
    if (excess) {
        TsRange range = ts_range_of(pool, excess);
        excess = range.lowest || range.highest ? excess : NULL;
    }
    if (!excess && !result->excess)
        return result;
    result = ts_rearranged(pool, result, result->type, NULL);
    result->excess = ts_retain(excess);
    result->wrapped_at = cause;
    return result;
}
