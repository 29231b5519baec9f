// Evaluates a node at one lane, by following that lane back through the shapes.
#include "addresses/extremes.h"
#include "addresses/prover.h"
#include "memory/poison.h"

enum { MOST_DEPTH = 400, MOST_LANES_SEARCHED = 1 << 28 };

void ts_descend(TsProver *prover) {
    ts_spend(&prover->algebra, 2);
    if (++prover->depth > MOST_DEPTH)
        ts_give_up(&prover->algebra);
}

TsSum *ts_any_lane(TsProver *prover, const TsType *type) {
    TsAlgebra *algebra = &prover->algebra;
    TsSum *index = TS_NEW(algebra->arena, TsSum, (size_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++) {
        TsUnknown lane = {
            .rule = TS_RULE_LANE,
            .arguments = {ts_number_sum(algebra, axis), ts_number_sum(algebra, type->dims[axis])}};
        index[axis] = ts_unknown(algebra, lane, (TsBounds){0, type->dims[axis] - 1});
    }
    return index;
}

static const TsLinear zero;

static TsSum lane_number(TsAlgebra *algebra, const TsType *type, TsPoint index) {
    TsSum number = &zero;
    for (int axis = 0; axis < type->rank; axis++)
        number = ts_combine(algebra, index[axis], type->dims[axis], number, 0);
    return number;
}

// False if it does more than add and drop axes of size 1.
static bool match_axes(const TsType *to, TsPoint index, const TsType *from, TsSum *source) {
    for (int axis = 0, own = 0; axis < from->rank; axis++) {
        source[axis] = &zero;
        if (from->dims[axis] == 1)
            continue;
        while (own < to->rank && to->dims[own] == 1)
            own++;
        if (own == to->rank || to->dims[own] != from->dims[axis])
            return false;
        source[axis] = index[own++];
    }
    return true;
}

static void undo_reshape(TsAlgebra *algebra, const TsNode *node, TsPoint index, TsSum *source) {
    const TsType *from = node->operands[0]->type;
    if (match_axes(node->type, index, from, source))
        return;
    TsSum rest = lane_number(algebra, node->type, index);
    for (int axis = from->rank; axis--;) {
        TsDivision digit = ts_divide(algebra, rest, ts_number_sum(algebra, from->dims[axis]));
        source[axis] = digit.remainder;
        rest = digit.quotient;
    }
}

static bool rearranges(const TsNode *node) {
    TsOpcode op = node->instruction ? node->instruction->op : TS_OP_COUNT;
    return op == TS_OP_BROADCAST || op == TS_OP_RESHAPE || op == TS_OP_TRANSPOSE ||
           op == TS_OP_SLICE;
}

// The lane of the operand that is moved to this one.
static TsPoint source_index(TsAlgebra *algebra, const TsNode *node, TsPoint index) {
    const TsInstruction *instruction = node->instruction;
    const TsType *from = node->operands[0]->type;
    TsSum *source = TS_NEW(algebra->arena, TsSum, (size_t)from->rank);
    ts_spend(algebra, 2);
    if (instruction->op == TS_OP_RESHAPE) {
        undo_reshape(algebra, node, index, source);
        return source;
    }
    for (int axis = 0; axis < from->rank; axis++)
        if (instruction->op == TS_OP_TRANSPOSE)
            source[instruction->order[axis]] = index[axis];
        else if (instruction->op == TS_OP_SLICE && axis == instruction->axis)
            source[axis] =
                ts_combine(algebra, NULL, instruction->step, index[axis], instruction->start);
        else
            source[axis] = from->dims[axis] == 1 ? &zero : index[axis];
    return source;
}

static TsNode *source_of(TsAlgebra *algebra, TsNode *node, TsPoint *index) {
    for (; rearranges(node); node = node->operands[0])
        *index = source_index(algebra, node, *index);
    return node;
}

const TsBuffer *ts_buffer_at_lane(TsProver *prover, TsNode *origin, TsPoint index) {
    TsSum number = ts_value_at(prover, origin, index).sum;
    const TsBuffer *buffer = ts_buffer(&prover->problem->job->buffers, number->constant);
    if (number->count || buffer->is_stray)
        ts_give_up(&prover->algebra);
    return buffer;
}

static void search_values(TsProver *prover, TsNode *load, const char *first, const char *last) {
    const TsJob *job = prover->problem->job;
    int bytes = load->type->bytes;
    size_t count = (size_t)((last - first) / bytes) + 1;
    prover->lanes_searched += (int64_t)count;
    if (prover->lanes_searched > MOST_LANES_SEARCHED)
        ts_give_up(&prover->algebra);
    TsRange range = ts_find_extremes(first, count, bytes, job->threads);
    // A lane of one byte may hold either of poison's two bytes.
    for (int shift = 0; ts_checks(job, TS_UNINITIALIZED) && shift < (bytes == 1 ? 2 : 1); shift++) {
        int64_t poison = ts_lane_extend(bytes, (uint64_t)TS_POISON >> 8 * shift);
        if (poison >= range.lowest && poison <= range.highest &&
            ts_holds_value(first, count, bytes, poison))
            ts_give_up(&prover->algebra);
    }
    load->searched = first;
    load->searched_end = last;
    load->found = (TsBounds){range.lowest, range.highest};
}

// It lies between the least and the greatest of all that the lane may read.
static TsLane loaded(TsProver *prover, TsNode *load, TsPoint index) {
    TsAlgebra *algebra = &prover->algebra;
    const TsBuffer *buffer = ts_buffer_at_lane(prover, load->operands[TS_ORIGIN], index);
    TsLane offset = ts_value_at(prover, load->operands[TS_OFFSET], index);
    TsBounds reach = ts_bounds(algebra, offset.sum);
    TsSpan storage = ts_storage_span(buffer);
    int bytes = load->type->bytes;
    reach = (TsBounds){(reach.lowest + bytes - 1) & -bytes, reach.highest & -bytes};
    if (buffer->lack || buffer->space || offset.may_be_wrapped ||
        !ts_divides_sum(algebra, bytes, offset.sum) || reach.lowest < storage.start ||
        reach.lowest > reach.highest || reach.highest > storage.end - bytes)
        ts_give_up(algebra);
    const char *first = ts_buffer_at(buffer, (int64_t)reach.lowest);
    const char *last = ts_buffer_at(buffer, (int64_t)reach.highest);
    if (first != load->searched || last != load->searched_end)
        search_values(prover, load, first, last);
    TsUnknown atom = {(uintptr_t)buffer, {offset.sum, ts_number_sum(algebra, bytes)}, true};
    return (TsLane){ts_derived(algebra, atom, load->found), false};
}

// Of a select or a load, where its condition or its mask is as given.
static TsLane arm_of(TsProver *prover, TsNode *node, TsPoint index, bool holds) {
    if (node->instruction->op == TS_OP_SELECT)
        return ts_value_at(prover, node->operands[holds ? 1 : 2], index);
    if (holds)
        return loaded(prover, node, index);
    if (node->instruction->access.lacks_other)
        ts_give_up(&prover->algebra);
    return ts_value_at(prover, node->operands[TS_VALUE], index);
}

static TsLane chosen(TsProver *prover, TsNode *node, TsNode *condition, TsPoint index) {
    TsAlgebra *algebra = &prover->algebra;
    TsSum choice = ts_value_at(prover, condition, index).sum;
    if (!choice->count)
        return arm_of(prover, node, index, choice->constant);
    TsUnknown atom = {TS_RULE_CHOICE, {choice, &zero, &zero}, true};
    TsBounds limits = ts_bounds_of_type(node->type), all = {limits.highest, limits.lowest};
    bool may_be_wrapped = false;
    for (int holds = 0; holds < 2; holds++) {
        TsCheckpoint before = ts_checkpoint(algebra);
        if (!ts_assume(prover, condition, index, holds)) {
            ts_go_back(algebra, before);
            return arm_of(prover, node, index, !holds);
        }
        TsLane arm = arm_of(prover, node, index, holds);
        TsBounds own = ts_bounds(algebra, arm.sum);
        ts_go_back(algebra, before);
        all = (TsBounds){ts_least(all.lowest, own.lowest), ts_greatest(all.highest, own.highest)};
        atom.arguments[1 + holds] = arm.sum;
        may_be_wrapped |= arm.may_be_wrapped;
    }
    return (TsLane){ts_derived(algebra, atom, all), may_be_wrapped};
}

// What went into it is not followed, so it could hide an undefined lane if anything is read.
static TsLane unfollowed(TsProver *prover, const TsNode *node, TsPoint index) {
    TsAlgebra *algebra = &prover->algebra;
    if (prover->reads)
        ts_give_up(algebra);
    TsUnknown atom = {.rule = (uintptr_t)node,
                      .arguments = {lane_number(algebra, node->type, index)}};
    return (TsLane){ts_unknown(algebra, atom, ts_bounds_of_type(node->type)), true};
}

static TsLane evaluate(TsProver *prover, TsNode *node, TsPoint index) {
    TsAlgebra *algebra = &prover->algebra;
    const TsInstruction *instruction = node->instruction;
    if (node->value)
        return (TsLane){node->value, false};
    if (!instruction)
        return unfollowed(prover, node, index);
    switch (instruction->op) {
    case TS_OP_IOTA:
        return (TsLane){ts_combine(algebra, NULL, 1, index[0], instruction->value), false};
    case TS_OP_SELECT: return chosen(prover, node, node->operands[0], index);
    case TS_OP_LOAD: return chosen(prover, node, node->operands[TS_MASK], index);
    case TS_OP_PTX: return unfollowed(prover, node, index);
    default: break;
    }
    bool is_lanewise =
        ts_is_lanewise(instruction->op) || ts_ops[instruction->op].form == TS_FORM_ADDRESS;
    if (!is_lanewise || !instruction->operand_count ||
        instruction->operand_count > TS_MOST_ARGUMENTS ||
        !ts_same_shape(node->type, node->operands[0]->type))
        return unfollowed(prover, node, index);
    TsLane operands[TS_MOST_ARGUMENTS] = {{0}};
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = ts_value_at(prover, node->operands[i], index);
    return node->turns ? ts_carry(prover, node, operands[0], operands[1])
                       : ts_operate(prover, node, operands);
}

static bool is_remembered(const TsAlgebra *algebra, const TsNode *node, TsPoint index) {
    bool is_same = node->epoch == algebra->epoch;
    for (int axis = 0; is_same && axis < node->type->rank; axis++)
        is_same = ts_same_sum(node->index[axis], index[axis]);
    return is_same;
}

TsLane ts_value_at(TsProver *prover, TsNode *node, TsPoint index) {
    node = source_of(&prover->algebra, node, &index);
    if (is_remembered(&prover->algebra, node, index))
        return node->lane;
    ts_descend(prover);
    node->lane = evaluate(prover, node, index);
    prover->depth--;
    node->index = index;
    node->epoch = prover->algebra.epoch;
    return node->lane;
}

static bool suppose_zero(TsAlgebra *algebra, TsSum sum) {
    return ts_suppose(algebra, sum) && ts_suppose(algebra, ts_combine(algebra, NULL, -1, sum, 0));
}

static bool assume_test(TsProver *prover, TsNode *test, TsPoint index, bool holds) {
    TsAlgebra *algebra = &prover->algebra;
    TsOpcode op = test->instruction->op;
    TsSum a = ts_value_at(prover, test->operands[0], index).sum;
    TsSum b = ts_value_at(prover, test->operands[1], index).sum;
    if (op != TS_OP_EQ && op != TS_OP_NE) {
        TsSum margin = ts_margin(algebra, op, a, b);
        return !margin ||
               ts_suppose(algebra, holds ? margin : ts_combine(algebra, NULL, -1, margin, -1));
    }
    TsSum gap = ts_combine(algebra, a, -1, b, 0);
    if (holds == (op == TS_OP_EQ))
        return suppose_zero(algebra, gap);
    TsBounds bounds = ts_bounds(algebra, gap);
    if (bounds.lowest && bounds.highest)
        return true;
    return ts_suppose(algebra, ts_combine(algebra, NULL, bounds.lowest ? -1 : 1, gap, -1));
}

static bool assume(TsProver *prover, TsNode *node, TsPoint index, bool holds) {
    TsAlgebra *algebra = &prover->algebra;
    TsOpcode op = node->instruction ? node->instruction->op : TS_OP_COUNT;
    if (op == (holds ? TS_OP_AND : TS_OP_OR))
        return ts_assume(prover, node->operands[0], index, holds) &&
               ts_assume(prover, node->operands[1], index, holds);
    if (op == TS_OP_AND || op == TS_OP_OR || op == TS_OP_XOR) {
        for (int i = 0; i < 2; i++) {
            TsSum side = ts_value_at(prover, node->operands[i], index).sum;
            if (side->count)
                continue;
            if (op != TS_OP_XOR && side->constant == holds)
                return true;
            return ts_assume(prover, node->operands[!i], index,
                             op == TS_OP_XOR ? holds != side->constant : holds);
        }
    }
    TsSum value = ts_value_at(prover, node, index).sum;
    if (!value->count)
        return value->constant == holds;
    if (op != TS_OP_COUNT && ts_ops[op].form == TS_FORM_INTEGER_TEST &&
        !assume_test(prover, node, index, holds))
        return false;
    return suppose_zero(algebra, ts_combine(algebra, NULL, 1, value, -holds));
}

bool ts_assume(TsProver *prover, TsNode *node, TsPoint index, bool holds) {
    node = source_of(&prover->algebra, node, &index);
    ts_descend(prover);
    bool is_possible = assume(prover, node, index, holds);
    prover->depth--;
    return is_possible;
}
