// Index arithmetic on sums, and masks as boxes, with no lane written out.
#include "vm/evaluate.h"

static TsWide magnitude(TsRange range, int64_t factor) {
    TsWide largest = -range.lowest > range.highest ? -range.lowest : range.highest;
    return largest * (factor < 0 ? -(TsWide)factor : factor);
}

// a * a_factor + b * b_factor, of sums; NULL if a lane would wrap.
static TsTile *combine(TsPool *pool, const TsType *type, const TsTile *a, int64_t a_factor,
                       const TsTile *b, int64_t b_factor) {
    if (magnitude(a->range, a_factor) + magnitude(b->range, b_factor) > TS_MAX_EXTENT)
        return NULL;
    int64_t base = a->base * a_factor + b->base * b_factor;
    if (a->form == TS_UNIFORM && b->form == TS_UNIFORM)
        return ts_fits(type, base, base) ? ts_uniform(pool, type, base) : NULL;
    TsTile *sum = ts_new_tile(pool, TS_SUM, type);
    sum->base = base;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!a->vectors[axis] && !b->vectors[axis]) {
            sum->strides[axis] = a->strides[axis] * a_factor + b->strides[axis] * b_factor;
        } else if (a_factor == 1 && !ts_varies(b, axis)) {
            sum->vectors[axis] = ts_retain(a->vectors[axis]);
        } else {
            TsTile *vector = ts_scratch(pool, (size_t)type->dims[axis] * sizeof(int64_t));
            for (int32_t i = 0; i < type->dims[axis]; i++)
                ((int64_t *)vector->data)[i] =
                    ts_sum_term(a, axis, i) * a_factor + ts_sum_term(b, axis, i) * b_factor;
            ts_set_items(sum, axis, vector);
        }
    }
    return ts_finish_sum(pool, sum);
}

// A vector of loaded indices is worth making a sum only when it meets a second axis.
static TsTile *add(TsPool *pool, const TsType *type, TsTile *a, TsTile *b, int64_t b_factor) {
    if ((a->form == TS_STRIDED || b->form == TS_STRIDED) &&
        __builtin_popcount(ts_varying_axes(a) | ts_varying_axes(b)) < 2)
        return NULL;
    a = ts_as_sum(pool, a);
    b = a ? ts_as_sum(pool, b) : NULL;
    return b ? combine(pool, type, a, 1, b, b_factor) : NULL;
}

static bool is_lazy(const TsTile *integers) {
    return integers->form != TS_STRIDED && ts_is_within_extent(integers->range);
}

static TsTile *multiply(TsPool *pool, TsOpcode op, const TsType *type, const TsTile *a,
                        const TsTile *b) {
    if (op == TS_OP_MUL && a->form == TS_UNIFORM)
        return combine(pool, type, b, a->base, a, 0);
    if (b->form != TS_UNIFORM || (op == TS_OP_SHL && (uint64_t)b->base >= 8U * type->bytes - 1))
        return NULL;
    return combine(pool, type, a, op == TS_OP_SHL ? INT64_C(1) << b->base : b->base, b, 0);
}

// Lazy when every lane has the same quotient, as in most tiles of `offsets % size`.
static TsTile *divide(TsPool *pool, bool wants_rest, const TsTile *a, const TsTile *b) {
    if (b->form != TS_UNIFORM || b->base <= 0 || a->range.lowest < 0)
        return NULL;
    int64_t quotient = a->range.lowest / b->base;
    if (a->range.highest / b->base != quotient)
        return NULL;
    return wants_rest ? combine(pool, a->type, a, 1, b, -quotient)
                      : ts_uniform(pool, a->type, quotient);
}

static int64_t floor_quotient(int64_t a, int64_t positive) {
    return a / positive - (a % positive < 0);
}

// Where the sum is at least `least`, if it has one stride and no vector.
static TsTile *at_least(TsPool *pool, const TsType *type, const TsTile *sum, int64_t least) {
    if (sum->range.lowest >= least || sum->range.highest < least)
        return ts_uniform(pool, type, sum->range.lowest >= least);
    uint32_t axes = ts_varying_axes(sum);
    int only = __builtin_ctz(axes);
    if (axes != 1U << only || sum->vectors[only])
        return NULL;
    TsTile *box = ts_new_tile(pool, TS_BOX, type);
    for (int axis = 0; axis < type->rank; axis++)
        box->intervals[axis] = (TsInterval){0, type->dims[axis]};
    int64_t stride = sum->strides[only], spare = sum->base - least;
    if (stride > 0)
        box->intervals[only].start = (int32_t)-floor_quotient(spare, stride);
    else
        box->intervals[only].end = (int32_t)floor_quotient(spare, -stride) + 1;
    return box;
}

static TsTile *compare(TsPool *pool, TsOpcode op, const TsType *type, const TsTile *a,
                       const TsTile *b) {
    if ((op == TS_OP_ULT || op == TS_OP_ULE) && (a->range.lowest < 0 || b->range.lowest < 0))
        return NULL;
    const TsTile *gap = combine(pool, type->as_i64, b, 1, a, -1);
    if (!gap)
        return NULL;
    if (op != TS_OP_EQ && op != TS_OP_NE)
        return at_least(pool, type, gap, op == TS_OP_SLT || op == TS_OP_ULT);
    if (gap->form != TS_UNIFORM && gap->range.lowest <= 0 && gap->range.highest >= 0)
        return NULL;
    return ts_uniform(pool, type, (gap->base == 0) == (op == TS_OP_EQ));
}

static TsTile *choose(bool wants_larger, TsTile *a, TsTile *b) {
    if (a->range.highest <= b->range.lowest)
        return wants_larger ? b : a;
    if (b->range.highest <= a->range.lowest)
        return wants_larger ? a : b;
    return NULL;
}

static TsTile *on_sums(TsPool *pool, TsOpcode op, const TsType *type, TsTile *a, TsTile *b) {
    if (!is_lazy(a) || !is_lazy(b))
        return NULL;
    switch (op) {
    case TS_OP_MUL:
    case TS_OP_SHL: return multiply(pool, op, type, a, b);
    case TS_OP_SDIV:
    case TS_OP_UDIV: return divide(pool, false, a, b);
    case TS_OP_SREM:
    case TS_OP_UREM: return divide(pool, true, a, b);
    case TS_OP_SMIN:
    case TS_OP_SMAX: return choose(op == TS_OP_SMAX, a, b);
    default: return ts_ops[op].form == TS_FORM_INTEGER_TEST ? compare(pool, op, type, a, b) : NULL;
    }
}

static TsTile *on_masks(TsPool *pool, TsOpcode op, TsTile *a, TsTile *b) {
    if (op == TS_OP_XOR)
        return NULL;
    if (a->form == TS_UNIFORM)
        return a->base == (op == TS_OP_AND) ? b : a;
    if (b->form == TS_UNIFORM)
        return b->base == (op == TS_OP_AND) ? a : b;
    a = op == TS_OP_AND ? ts_as_box(pool, a) : NULL;
    b = a ? ts_as_box(pool, b) : NULL;
    if (!b)
        return NULL;
    if (a->form == TS_UNIFORM || b->form == TS_UNIFORM)
        return on_masks(pool, op, a, b);
    TsTile *box = ts_new_tile(pool, TS_BOX, a->type);
    for (int axis = 0; axis < box->rank; axis++) {
        TsInterval first = a->intervals[axis], second = b->intervals[axis];
        box->intervals[axis] = (TsInterval){first.start > second.start ? first.start : second.start,
                                            first.end < second.end ? first.end : second.end};
    }
    return ts_finish_box(pool, box);
}

static TsTile *resize(TsPool *pool, TsOpcode op, const TsType *type, const TsTile *a) {
    bool keeps_values = a->form != TS_STRIDED && (op != TS_OP_ZEXT || a->range.lowest >= 0) &&
                        ts_fits(type, a->range.lowest, a->range.highest);
    return keeps_values ? ts_rearranged(pool, a, type, NULL) : NULL;
}

TsTile *ts_evaluate_lazily(TsPool *pool, TsStep step) {
    TsOpcode op = step.instruction->op;
    TsTile *const *operands = step.operands;
    switch (op) {
    case TS_OP_ADD: return add(pool, step.type, operands[0], operands[1], 1);
    case TS_OP_SUB: return add(pool, step.type, operands[0], operands[1], -1);
    case TS_OP_OFFSET:
        return add(pool, step.type, operands[0], operands[1], step.instruction->value);
    case TS_OP_SEXT:
    case TS_OP_ZEXT:
    case TS_OP_TRUNC: return resize(pool, op, step.type, operands[0]);
    case TS_OP_SELECT:
        return operands[0]->form == TS_UNIFORM ? operands[operands[0]->base ? 1 : 2] : NULL;
    case TS_OP_ABS: return NULL;
    default: break;
    }
    if (ts_ops[op].form != TS_FORM_INTEGER && ts_ops[op].form != TS_FORM_INTEGER_TEST)
        return NULL;
    if (operands[0]->type->scalar == TS_I1)
        return on_masks(pool, op, operands[0], operands[1]);
    return on_sums(pool, op, step.type, operands[0], operands[1]);
}
