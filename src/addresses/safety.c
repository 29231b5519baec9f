// What must be proved of each access and promise. Every test here is at least as strict as the
// machine's, in check/bounds.c and in vm/alignment.c, hints.c and promises.c.
#include "addresses/prover.h"
#include "vm/alignment.h"

static void require(TsProver *prover, bool holds) {
    if (!holds)
        ts_give_up(&prover->algebra);
}

// The hints on one value count as one.
static bool is_same_place(const TsInstruction *a, const TsInstruction *b) {
    return a == b || (a->op == TS_OP_PROMISE && b->op == TS_OP_PROMISE && ts_is_hint(a->promise) &&
                      ts_is_hint(b->promise) && a->operands[TS_OFFSET] == b->operands[TS_OFFSET]);
}

static const TsFinding *excuse_for(const TsProver *prover, const TsInstruction *access,
                                   TsKind kind) {
    const TsFindings *excused = prover->problem->excused;
    for (size_t i = 0; excused && i < excused->count; i++)
        if (excused->items[i].kind == kind && is_same_place(excused->items[i].instruction, access))
            return &excused->items[i];
    return NULL;
}

static void prove_in_view(TsProver *prover, const TsView *view, TsSum offset, int bytes) {
    TsAlgebra *algebra = &prover->algebra;
    TsSum rest = ts_combine(algebra, NULL, 1, offset, -view->hull.start);
    for (int axis = 0; axis < view->rank; axis++) {
        TsDivision digit =
            ts_divide(algebra, rest, ts_number_sum(algebra, view->axes[axis].stride));
        require(prover, ts_is_within(algebra, digit.quotient, 0, view->axes[axis].size - 1));
        rest = digit.remainder;
    }
    require(prover, ts_is_within(algebra, rest, 0, view->run - bytes));
}

static void prove_in_bounds(TsProver *prover, const TsInstruction *access, const TsBuffer *buffer,
                            TsLane offset, int bytes) {
    const TsFinding *wrap = excuse_for(prover, access, TS_OVERFLOW);
    require(prover, wrap || !offset.may_be_wrapped);
    if ((wrap && !wrap->is_silenced) || excuse_for(prover, access, TS_OUT_OF_BOUNDS))
        return;
    TsSpan storage = ts_storage_span(buffer);
    require(prover, ts_is_within(&prover->algebra, offset.sum, storage.start, storage.end - bytes));
    if (ts_checks(prover->problem->job, TS_OUT_OF_VIEW) &&
        !excuse_for(prover, access, TS_OUT_OF_VIEW))
        prove_in_view(prover, &buffer->view, offset.sum, bytes);
}

static TsSum address_bits(TsProver *prover, const TsBuffer *buffer, TsSum offset) {
    return ts_combine(&prover->algebra, NULL, 1, offset, ts_address_bits(buffer, 0));
}

static bool divides(TsProver *prover, int64_t number, TsSum sum) {
    return ts_divides_sum(&prover->algebra, number, sum);
}

// Any lane whose index along the axis is `member` more than a multiple of `size`.
static TsPoint lane_in_group(TsProver *prover, const TsType *type, int axis, int32_t size,
                             TsSum member) {
    TsAlgebra *algebra = &prover->algebra;
    TsSum *index = ts_any_lane(prover, type);
    TsSum group = ts_unknown(algebra, (TsUnknown){.rule = (uintptr_t)index},
                             (TsBounds){0, (type->dims[axis] - 1) / size});
    index[axis] = ts_combine(algebra, member, size, group, 0);
    return index;
}

// Where the compiler may have been misled, the lanes that start its vectors are aligned.
static void prove_vectors(TsProver *prover, const TsNode *node) {
    const TsVectors *vectors = &node->instruction->access.vectors;
    const TsType *type = node->operands[TS_VALUE]->type;
    if (vectors->lanes <= 1 || !(vectors->premises & (vectors->suspects | prover->doubted)))
        return;
    int lanes = ts_vector_lanes(vectors, type, prover->problem->job->warps);
    TsPoint index = lane_in_group(prover, type, vectors->axis, lanes, NULL);
    const TsBuffer *buffer = ts_buffer_at_lane(prover, node->operands[TS_ORIGIN], index);
    TsSum offset = ts_value_at(prover, node->operands[TS_OFFSET], index).sum;
    require(prover,
            divides(prover, (int64_t)lanes * type->bytes, address_bits(prover, buffer, offset)));
}

static void prove_access(TsProver *prover, const TsNode *node) {
    const TsInstruction *access = node->instruction;
    const TsType *type = node->operands[TS_VALUE]->type;
    TsPoint index = ts_any_lane(prover, type);
    if (!ts_assume(prover, node->operands[TS_MASK], index, true))
        return;
    const TsBuffer *buffer = ts_buffer_at_lane(prover, node->operands[TS_ORIGIN], index);
    require(prover, access->access.is_hollow || !buffer->lack);
    TsLane offset = ts_value_at(prover, node->operands[TS_OFFSET], index);
    prove_in_bounds(prover, access, buffer, offset, type->bytes);
    if (!ts_checks(prover->problem->job, TS_MISALIGNED) ||
        access->access.via == TS_VIA_DESCRIPTOR || excuse_for(prover, access, TS_MISALIGNED))
        return;
    require(prover, divides(prover, type->bytes, address_bits(prover, buffer, offset.sum)));
    prove_vectors(prover, node);
}

static TsSum subject_of(TsProver *prover, const TsNode *hint, TsPoint index) {
    TsSum value = ts_value_at(prover, hint->operands[TS_OFFSET], index).sum;
    if (!hint->instruction->promise->element_bytes)
        return value;
    return address_bits(prover, ts_buffer_at_lane(prover, hint->operands[TS_ORIGIN], index), value);
}

// In each group of `size` lanes along the axis, neighbours are `step` apart.
static void prove_grouped(TsProver *prover, const TsNode *hint, int axis, int32_t size,
                          int64_t step) {
    TsAlgebra *algebra = &prover->algebra;
    const TsType *type = hint->operands[TS_OFFSET]->type;
    size = size < type->dims[axis] ? size : type->dims[axis];
    if (size == 1)
        return;
    TsUnknown part = {.rule = (uintptr_t)hint, .arguments = {ts_number_sum(algebra, axis)}};
    TsSum member = ts_unknown(algebra, part, (TsBounds){0, size - 1});
    TsSum value = subject_of(prover, hint, lane_in_group(prover, type, axis, size, member));
    require(prover, ts_factor_of(value, member) == step && !ts_hides_atom(algebra, value, member));
}

// The lanes that start a run are multiples.
static void prove_multiple(TsProver *prover, const TsNode *hint, int64_t number, int64_t step) {
    const TsType *type = hint->operands[TS_OFFSET]->type;
    TsPoint index = ts_any_lane(prover, type);
    TsSum value = subject_of(prover, hint, index);
    for (int axis = 0; axis < type->rank; axis++)
        if (ts_factor_of(value, index[axis]) == step &&
            !ts_hides_atom(&prover->algebra, value, index[axis]))
            value = ts_combine(&prover->algebra, value, -step, index[axis], 0);
    require(prover, divides(prover, number, value));
}

static void prove_hint(TsProver *prover, const TsNode *node) {
    const TsPromise *hint = node->instruction->promise;
    int rank = node->operands[TS_OFFSET]->type->rank;
    int64_t step = hint->element_bytes ? hint->element_bytes : 1;
    for (int axis = 0; axis < (rank ? rank : 1); axis++) {
        int32_t number = hint->numbers[axis];
        if (hint->kind == TS_MULTIPLE_OF && hint->element_bytes)
            number = (int32_t)ts_least(number & -number, TS_STORAGE_ALIGNMENT);
        if (hint->kind == TS_MULTIPLE_OF && number > 1)
            prove_multiple(prover, node, number, step);
        else if (hint->kind != TS_MULTIPLE_OF && rank)
            prove_grouped(prover, node, axis, number, hint->kind == TS_MAX_CONSTANCY ? 0 : step);
    }
}

static TsSum scalar(TsProver *prover, const TsNode *node, int operand) {
    return ts_value_at(prover, node->operands[operand], NULL).sum;
}

static void prove_specialisations(TsProver *prover, const TsNode *node) {
    for (int i = 0; i < node->instruction->operand_count; i++) {
        TsSpecialisation promised = node->instruction->promise->parameters[i];
        int64_t value = scalar(prover, node, i)->constant;
        if (promised.is_pointer)
            value = ts_address_bits(ts_buffer(&prover->problem->job->buffers, value), 0);
        require(prover, !(value & (promised.multiple - 1)));
    }
}

static void prove_descriptor(TsProver *prover, const TsNode *node) {
    int64_t elements = TS_DESCRIPTOR_ALIGNMENT / node->instruction->promise->element_bytes;
    TsSum base = address_bits(prover, ts_buffer_at_lane(prover, node->operands[TS_ORIGIN], NULL),
                              scalar(prover, node, TS_OFFSET));
    require(prover, divides(prover, TS_DESCRIPTOR_ALIGNMENT, base) &&
                        divides(prover, elements, scalar(prover, node, TS_COLUMN)));
    for (int i = TS_OUTER_AXES; i < node->instruction->operand_count; i += 2)
        require(prover, divides(prover, elements, scalar(prover, node, i + 1)) ||
                            ts_is_within(&prover->algebra, scalar(prover, node, i), INT64_MIN, 1));
}

static void prove_promise(TsProver *prover, const TsNode *node) {
    const TsPromise *promise = node->instruction->promise;
    const TsFinding *excuse = excuse_for(prover, node->instruction, TS_MISALIGNED);
    // So far it has only been false, but it may yet misalign an access.
    if (excuse && !excuse->is_error)
        prover->doubted |= ts_is_hint(promise) ? promise->premise : UINT64_MAX;
    if (!ts_checks(prover->problem->job, TS_MISALIGNED) || excuse)
        return;
    if (ts_is_hint(promise))
        prove_hint(prover, node);
    else if (promise->kind == TS_SPECIALISED)
        prove_specialisations(prover, node);
    else
        prove_descriptor(prover, node);
}

void ts_prove_effect(TsProver *prover, const TsNode *effect) {
    TsCheckpoint before = ts_checkpoint(&prover->algebra);
    (effect->instruction->op == TS_OP_PROMISE ? prove_promise : prove_access)(prover, effect);
    ts_go_back(&prover->algebra, before);
}
