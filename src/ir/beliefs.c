#include "ir/beliefs.h"

enum { ANY_MULTIPLE = 40 }; // as of zero

static uint8_t least(int a, int b) {
    return (uint8_t)(a < b ? a : b);
}

static uint8_t twos_in(int64_t number) {
    return number ? least(__builtin_ctzll((uint64_t)number), ANY_MULTIPLE) : ANY_MULTIPLE;
}

static int axes_of(const TsType *type) {
    return type->rank > TS_BELIEVED_AXES ? 0 : type->rank ? type->rank : 1;
}

static uint8_t length_of(const TsType *type, int axis) {
    return type->rank ? twos_in(type->dims[axis]) : 0;
}

// The same lanes, seen as runs of another length.
static TsAxisBelief regrouped(TsAxisBelief axis, int run) {
    if (run < axis.run)
        axis.multiple = least(axis.multiple, run + axis.step);
    axis.run = (uint8_t)run;
    if (!axis.run && !axis.multiple)
        axis.premises = 0;
    return axis;
}

static TsAxisBelief combined(TsAxisBelief a, TsAxisBelief b, int run, int step) {
    a = regrouped(a, run);
    b = regrouped(b, run);
    return regrouped((TsAxisBelief){(uint8_t)run, (uint8_t)(run ? step : 0),
                                    least(a.multiple, b.multiple), least(a.constant, b.constant),
                                    a.premises | b.premises},
                     run);
}

TsAxisBelief ts_belief_of_sum(TsAxisBelief a, TsAxisBelief b) {
    int of_a = least(a.run, b.constant), of_b = least(b.run, a.constant);
    return of_a >= of_b ? combined(a, b, of_a, a.step) : combined(a, b, of_b, b.step);
}

// Of a value that is one or the other, the same one throughout groups of `choice` lanes.
static TsAxisBelief either(TsAxisBelief a, TsAxisBelief b, int choice) {
    TsAxisBelief axis =
        combined(a, b, a.step == b.step ? least(least(a.run, b.run), choice) : 0, a.step);
    axis.constant = least(axis.constant, choice);
    return axis;
}

TsBelief ts_common_belief(const TsBelief *a, const TsBelief *b) {
    TsBelief common = {.grain = least(a->grain, b->grain)};
    for (int axis = 0; axis < TS_BELIEVED_AXES; axis++)
        common.axes[axis] = either(a->axes[axis], b->axes[axis], ANY_MULTIPLE);
    return common;
}

static TsAxisBelief scaled(TsAxisBelief axis, int twos) {
    axis.step = axis.run ? least(axis.step + twos, ANY_MULTIPLE) : 0;
    axis.multiple = least(axis.multiple + twos, ANY_MULTIPLE);
    return axis;
}

static TsAxisBelief product(TsAxisBelief a, TsAxisBelief b) {
    a = regrouped(a, 0);
    b = regrouped(b, 0);
    return (TsAxisBelief){.multiple = least(a.multiple + b.multiple, ANY_MULTIPLE),
                          .constant = least(a.constant, b.constant),
                          .premises = a.premises | b.premises};
}

// The groups in which `counter` reaches no new multiple of `bound`, which must be the same all
// along the axis.
static uint8_t clear_of(TsAxisBelief counter, TsAxisBelief bound, int length) {
    if (bound.constant < length || counter.step)
        return 0;
    return least(counter.run, least(counter.multiple, bound.multiple));
}

static TsAxisBelief constant_for(TsAxisBelief a, TsAxisBelief b, int at_least) {
    int both = least(a.constant, b.constant);
    return (TsAxisBelief){.constant = (uint8_t)(both > at_least ? both : at_least)};
}

static TsAxisBelief quotient(TsAxisBelief a, TsAxisBelief b, int twos, int length) {
    TsAxisBelief axis = constant_for(a, b, a.run == length ? clear_of(a, b, length) : 0);
    if (twos >= 0 && !a.run && a.multiple > twos) {
        axis.multiple = (uint8_t)(a.multiple - twos);
        axis.premises = a.premises;
    }
    return axis;
}

static TsAxisBelief remainder_of(TsAxisBelief a, TsAxisBelief b, int length) {
    if (!b.constant)
        return (TsAxisBelief){0};
    return combined(a, b, a.run == length ? clear_of(a, b, length) : 0, 0);
}

typedef struct {
    const TsInstruction *instruction;
    const TsType *type;
    const TsBelief *a, *b, *c;
} Operation;

static TsAxisBelief lanewise_axis(Operation operation, int axis) {
    TsAxisBelief a = operation.a->axes[axis], b = operation.b->axes[axis];
    int length = length_of(operation.type, axis);
    int64_t right = operation.b->is_known ? operation.b->value : -1;
    int shift = right >= 0 && right < ANY_MULTIPLE ? (int)right : -1;
    int divisor = right > 0 && !(right & (right - 1)) ? __builtin_ctzll((uint64_t)right) : -1;
    switch (operation.instruction->op) {
    case TS_OP_ADD: return ts_belief_of_sum(a, b);
    case TS_OP_OFFSET: return ts_belief_of_sum(a, scaled(b, twos_in(operation.instruction->value)));
    case TS_OP_SUB: return combined(a, b, least(a.run, b.constant), a.step);
    case TS_OP_MUL: return product(a, b);
    case TS_OP_SDIV:
    case TS_OP_UDIV: return quotient(a, b, divisor, length);
    case TS_OP_SREM:
    case TS_OP_UREM: return remainder_of(a, b, length);
    case TS_OP_SHL: return shift < 0 ? constant_for(a, b, 0) : scaled(regrouped(a, 0), shift);
    case TS_OP_LSHR:
    case TS_OP_ASHR: return a.run ? (TsAxisBelief){0} : quotient(a, b, shift, length);
    case TS_OP_SMIN:
    case TS_OP_SMAX:
    case TS_OP_UMIN:
    case TS_OP_UMAX: return either(a, b, ANY_MULTIPLE);
    case TS_OP_SLT:
    case TS_OP_ULT: return constant_for(a, b, clear_of(a, b, length));
    case TS_OP_SLE:
    case TS_OP_ULE: return constant_for(a, b, clear_of(b, a, length));
    case TS_OP_EQ:
    case TS_OP_NE:
    case TS_OP_AND:
    case TS_OP_OR:
    case TS_OP_XOR: return constant_for(a, b, 0);
    case TS_OP_SELECT: return either(b, operation.c->axes[axis], a.constant);
    case TS_OP_LOAD: return constant_for(constant_for(a, b, 0), operation.c->axes[axis], 0);
    default: return (TsAxisBelief){0};
    }
}

static TsBelief known(const TsType *type, int64_t value) {
    value = ts_lane_extend(type->bytes, (uint64_t)value);
    TsBelief belief = {.grain = twos_in(value), .is_known = true, .value = value};
    for (int axis = 0; axis < axes_of(type); axis++)
        belief.axes[axis] =
            (TsAxisBelief){.multiple = belief.grain, .constant = length_of(type, axis)};
    return belief;
}

static TsBelief folded(TsBelief belief) {
    belief.is_folded = true;
    return belief;
}

static bool is(const TsBelief *belief, int64_t value) {
    return belief->is_known && belief->value == value;
}

// False unless the result is known, or is one of the operands.
static bool fold(Operation operation, TsBelief *result) {
    const TsBelief *a = operation.a, *b = operation.b;
    TsOpcode op = operation.instruction->op;
    bool adds = op == TS_OP_ADD || op == TS_OP_SUB || op == TS_OP_OFFSET;
    uint64_t scale = op == TS_OP_OFFSET ? (uint64_t)operation.instruction->value
                     : op == TS_OP_SUB  ? UINT64_MAX
                                        : 1;
    uint64_t left = (uint64_t)a->value, right = (uint64_t)b->value;
    if (adds && a->is_known && b->is_known && op != TS_OP_OFFSET)
        *result = known(operation.type, (int64_t)(left + right * scale));
    else if (op == TS_OP_MUL && ((a->is_known && b->is_known) || is(a, 0) || is(b, 0)))
        *result = known(operation.type, (int64_t)(left * right));
    else if (((op == TS_OP_SREM || op == TS_OP_UREM) && is(b, 1)) || (op == TS_OP_SUB && a == b))
        *result = known(operation.type, 0);
    else if (a == b && op >= TS_OP_SMIN && op <= TS_OP_UMAX)
        *result = *a;
    else if (is(b, 0) && (adds || (op >= TS_OP_OR && op <= TS_OP_ASHR)))
        *result = *a;
    else if (is(b, 1) && (op == TS_OP_MUL || op == TS_OP_SDIV || op == TS_OP_UDIV))
        *result = *a;
    else if ((op == TS_OP_ADD && is(a, 0)) || (op == TS_OP_MUL && is(a, 1)))
        *result = *b;
    else
        return false;
    return true;
}

static TsBelief lanewise(Operation operation) {
    const TsBelief *a = operation.a, *b = operation.b;
    TsOpcode op = operation.instruction->op;
    TsBelief belief = {0};
    if (fold(operation, &belief))
        return folded(belief);
    for (int axis = 0; axis < axes_of(operation.type); axis++)
        belief.axes[axis] = lanewise_axis(operation, axis);
    if (op == TS_OP_OFFSET)
        belief.grain = least(a->grain, twos_in(operation.instruction->value));
    if (op == TS_OP_SELECT)
        belief.grain = least(b->grain, operation.c->grain);
    // The offset of a pointer is known when the pointer is not.
    bool has_known = b->is_known || (a->is_known && op != TS_OP_OFFSET);
    belief.adds_known = has_known && (op == TS_OP_ADD || op == TS_OP_SUB || op == TS_OP_OFFSET);
    belief.multiplies_known = has_known && op == TS_OP_MUL;
    belief.is_folded = (belief.adds_known && (a->adds_known || b->adds_known)) ||
                       (belief.multiplies_known && (a->multiplies_known || b->multiplies_known));
    return belief;
}

// What holds along an axis of size 1 that is added to the tile.
static TsAxisBelief of_every_lane(const TsBelief *belief, const TsType *type) {
    TsAxisBelief all = regrouped(belief->axes[0], 0);
    for (int axis = 1; axis < axes_of(type); axis++)
        all = combined(all, belief->axes[axis], 0, 0);
    return (TsAxisBelief){.multiple = all.multiple, .premises = all.premises};
}

static TsBelief broadcast(const TsBelief *belief, const TsType *from, const TsType *to) {
    TsBelief result = {.grain = belief->grain, .is_folded = true};
    for (int axis = 0; axis < axes_of(to); axis++) {
        result.axes[axis] = belief->axes[from->rank ? axis : 0];
        if (!from->rank || from->dims[axis] == 1)
            result.axes[axis].constant = length_of(to, axis);
    }
    return result;
}

// The compiler sees through a reshape only if it adds an axis.
static TsBelief reshape(const TsBelief *belief, const TsType *from, const TsType *to) {
    TsBelief result = {.grain = belief->grain, .is_folded = belief->is_folded};
    if (!from->rank || to->rank != from->rank + 1 || !axes_of(to))
        return result;
    int added = 0;
    while (added < from->rank && from->dims[added] == to->dims[added])
        added++;
    for (int axis = added; axis < from->rank; axis++)
        if (from->dims[axis] != to->dims[axis + 1])
            return result;
    for (int axis = 0; axis < to->rank; axis++)
        result.axes[axis] =
            axis == added ? of_every_lane(belief, from) : belief->axes[axis - (axis > added)];
    return result;
}

static TsBelief copy_of(const TsBelief *belief) {
    TsBelief copy = {.grain = belief->grain};
    memcpy(copy.axes, belief->axes, sizeof copy.axes);
    return copy;
}

static TsBelief shaped(Operation operation, const TsType *from) {
    const TsBelief *a = operation.a;
    const TsType *to = operation.type;
    TsBelief belief = {.grain = a->grain};
    switch (operation.instruction->op) {
    case TS_OP_MOVE: return copy_of(a);
    case TS_OP_BROADCAST: return a->is_known ? folded(known(to, a->value)) : broadcast(a, from, to);
    case TS_OP_RESHAPE:
        return from == to    ? copy_of(a)
               : a->is_known ? folded(known(to, a->value))
                             : reshape(a, from, to);
    case TS_OP_TRANSPOSE:
        for (int axis = 0; axis < to->rank && axes_of(to); axis++)
            belief.axes[axis] = a->axes[operation.instruction->order[axis]];
        return folded(belief);
    case TS_OP_SLICE:
    case TS_OP_GATHER:
    case TS_OP_GET_LANE: return belief;
    default: return (TsBelief){0};
    }
}

static TsBelief converted(Operation operation) {
    const TsBelief *a = operation.a;
    if (a->is_known && a->value >= 0)
        return folded(known(operation.type, a->value));
    return copy_of(a);
}

TsBelief ts_belief_after(const TsKernel *kernel, const TsInstruction *instruction,
                         const TsBelief *beliefs) {
    const TsBelief *operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = &beliefs[i < instruction->operand_count ? instruction->operands[i] : 0];
    const TsType *type = ts_type_of(kernel, instruction->result);
    Operation operation = {instruction, type, operands[0], operands[1], operands[2]};
    if (ts_is_float(type->scalar))
        return (TsBelief){0};
    switch (instruction->op) {
    case TS_OP_CONSTANT: return known(type, instruction->value);
    case TS_OP_IOTA:
        return (TsBelief){
            .axes[0] = {.run = length_of(type, 0), .multiple = twos_in(instruction->value)}};
    case TS_OP_SEXT:
    case TS_OP_ZEXT:
    case TS_OP_TRUNC: return converted(operation);
    default: break;
    }
    if (ts_ops[instruction->op].form == TS_FORM_SHAPE)
        return shaped(operation, ts_type_of(kernel, instruction->operands[0]));
    return lanewise(operation);
}

static void believe_hint(TsAxisBelief *axis, const TsPromise *hint, int twos, int length) {
    switch (hint->kind) {
    case TS_MAX_CONSTANCY: axis->constant = least(twos, length); break;
    case TS_MAX_CONTIGUOUS:
        *axis = regrouped(*axis, least(twos, length));
        axis->step = axis->run && hint->element_bytes ? twos_in(hint->element_bytes) : 0;
        break;
    default: axis->multiple = (uint8_t)twos; break;
    }
    axis->premises |= hint->premise;
}

void ts_believe(TsBelief *belief, const TsType *type, const TsInstruction *promise, int operand) {
    const TsPromise *hint = promise->promise;
    if (hint->kind == TS_SPECIALISED) {
        belief->axes[0].multiple = twos_in(hint->parameters[operand].multiple);
        belief->axes[0].premises = ts_parameter_premise(promise->operands[operand]);
        return;
    }
    for (int i = 0; i < axes_of(type); i++) {
        TsAxisBelief *axis = &belief->axes[i];
        // What is said of a pointer is kept with its offset, and its origin must not spoil that.
        if (operand == TS_OFFSET)
            believe_hint(axis, hint, twos_in(hint->numbers[i]), length_of(type, i));
        else if (hint->kind == TS_MULTIPLE_OF)
            *axis = (TsAxisBelief){.multiple = ANY_MULTIPLE, .constant = axis->constant};
        else
            axis->constant = length_of(type, i);
    }
}
