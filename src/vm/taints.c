#include "vm/taints.h"

static bool is_mask(const TsTile *tile) {
    return tile->shadow && tile->taint;
}

TsTile *ts_taints_of(TsPool *pool, const TsTile *tile) {
    if (!is_mask(tile))
        return tile->shadow ? ts_copied(pool, tile->shadow) : NULL;
    TsTile *taints = ts_new_lanes(pool, tile->type->as_i32, tile->type->dims);
    const char *defined = ts_packed(pool, tile->shadow)->data;
    uint32_t *to = ts_marks(taints), taint = tile->taint;
    for (size_t lane = 0, count = tile->type->lanes; lane < count; lane++)
        to[lane] = defined[lane] ? 0 : taint;
    return taints;
}

TsTile *ts_defined_lanes(TsPool *pool, const TsTile *tile) {
    if (!tile->shadow || is_mask(tile))
        return tile->shadow ? tile->shadow : ts_uniform(pool, tile->type->as_i1, 1);
    return ts_evaluate_binary(pool, TS_OP_EQ, tile->type->as_i1, tile->shadow,
                              ts_uniform(pool, tile->type->as_i32, 0));
}

bool ts_surely_implies(const TsTile *mask, const TsTile *other) {
    if (mask == other || (mask->form == TS_UNIFORM && !mask->base))
        return true;
    bool implies = mask->form == TS_BOX && other->form == TS_BOX;
    for (int axis = 0; implies && axis < mask->rank; axis++)
        implies = mask->intervals[axis].start >= other->intervals[axis].start &&
                  mask->intervals[axis].end <= other->intervals[axis].end;
    return implies;
}

static TsTile *with_shadow(TsPool *pool, TsTile *tile, TsTile *shadow, uint32_t taint) {
    if (tile->shadow == shadow && (!shadow || tile->taint == taint))
        return tile;
    tile = ts_twin(pool, tile);
    ts_set_marks(pool, &tile->shadow, shadow);
    tile->taint = taint;
    return tile;
}

TsTile *ts_with_taints(TsPool *pool, TsTile *tile, TsTile *taints) {
    return with_shadow(pool, tile, taints ? ts_unless_blank(pool, taints) : NULL, 0);
}

TsTile *ts_with_padding(TsPool *pool, TsTile *tile, TsTile *defined, uint32_t taint) {
    bool has_any = defined->form == TS_BOX || ts_has_lane(pool, defined, (TsPattern){1, 0, 0});
    return with_shadow(pool, tile, has_any ? defined : NULL, taint);
}

// How far the step takes the lanes of that operand.
static TsStage stage_for(const TsInstruction *instruction, int operand) {
    TsForm form = ts_ops[instruction->op].form;
    if (instruction->role == TS_ROLE_CAST)
        return TS_COPIED;
    if (form == TS_FORM_SHAPE || form == TS_FORM_SELECT)
        return ts_carries_lanes(instruction->op, operand) ? TS_COPIED : TS_COMPUTED;
    return form == TS_FORM_CONVERT || form == TS_FORM_ADDRESS ? TS_COPIED : TS_COMPUTED;
}

// Where one operand alone settles the result: a zero in an integer product, say. NULL if none can.
static TsTile *settled_lanes(TsPool *pool, TsStep step) {
    TsOpcode op = step.instruction->op;
    if (op != TS_OP_AND && op != TS_OP_OR && op != TS_OP_MUL)
        return NULL;
    const TsType *truths = step.type->as_i1;
    TsTile *settled = ts_uniform(pool, truths, 0);
    for (int i = 0; i < 2; i++) {
        TsTile *settles = step.operands[i];
        if (!step.operands[!i]->shadow)
            continue;
        if (step.type != truths)
            settles = ts_evaluate_binary(pool, TS_OP_EQ, truths, settles,
                                         ts_uniform(pool, step.type, op == TS_OP_OR ? -1 : 0));
        else if (op == TS_OP_AND)
            settles =
                ts_evaluate_binary(pool, TS_OP_XOR, truths, settles, ts_uniform(pool, truths, 1));
        settles = ts_evaluate_binary(pool, TS_OP_AND, truths, settles,
                                     ts_defined_lanes(pool, step.operands[i]));
        settled = ts_evaluate_binary(pool, TS_OP_OR, truths, settled, settles);
    }
    return settled;
}

// The rest of this group keeps padding as a mask, at no cost for each lane. Each gives NULL if the
// lanes of the result would differ in their taints.

static TsTile *pad_lanewise(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *defined = NULL;
    uint32_t taint = 0;
    bool has_one_mask = true;
    for (int i = 0; i < step.instruction->operand_count; i++) {
        const TsTile *operand = step.operands[i];
        if (!operand->shadow)
            continue;
        uint32_t own = ts_advanced(operand->taint, stage_for(step.instruction, i));
        if (defined && !ts_same_lanes(pool, defined, operand->shadow)) {
            has_one_mask = false;
            defined = ts_evaluate_binary(pool, TS_OP_AND, defined->type, defined, operand->shadow);
        }
        if (defined && !has_one_mask && own != taint)
            return NULL;
        defined = defined ? defined : operand->shadow;
        taint = own > taint ? own : taint;
    }
    TsTile *settled = settled_lanes(pool, step);
    if (settled)
        defined = ts_evaluate_binary(pool, TS_OP_OR, settled->type, defined, settled);
    return ts_with_padding(pool, result, defined, taint);
}

static TsTile *pad_moved(TsPool *pool, TsStep step, TsTile *result) {
    TsOpcode op = step.instruction->op;
    if (op == TS_OP_SELECT && !step.operands[0]->shadow && !step.operands[2]->shadow &&
        ts_surely_implies(step.operands[0], step.operands[1]->shadow))
        return with_shadow(pool, result, NULL, 0);
    TsTile *operands[TS_MAX_WALKED - 1];
    uint32_t taint = 0;
    for (int i = 0; i < step.instruction->operand_count; i++) {
        TsTile *operand = step.operands[i];
        bool carries = ts_carries_lanes(op, i);
        if (operand->shadow && (!carries || (taint && operand->taint != taint)))
            return NULL;
        taint = operand->shadow ? operand->taint : taint;
        operands[i] = carries ? ts_defined_lanes(pool, operand) : operand;
    }
    TsTile *defined =
        op == TS_OP_BITCAST
            ? operands[0]
            : ts_evaluate(pool, (TsStep){step.instruction, step.type->as_i1, operands});
    return ts_with_padding(pool, result, defined, taint);
}

// A box that leaves out only whole lines along that axis, which a sum along it does not mix.
static bool spares_lines(const TsTile *defined, int axis) {
    return defined->form == TS_BOX && !ts_varies(defined, axis);
}

static TsTile *pad_reduced(TsPool *pool, TsStep step, TsTile *result) {
    const TsTile *operand = step.operands[0];
    int reduced = step.instruction->axis, axes[TS_MAX_RANK];
    if (!operand->shadow || !spares_lines(operand->shadow, reduced))
        return NULL;
    for (int axis = 0; axis < step.type->rank; axis++)
        axes[axis] = axis + (axis >= reduced);
    return ts_with_padding(pool, result,
                           ts_rearranged(pool, operand->shadow, step.type->as_i1, axes),
                           ts_advanced(operand->taint, TS_COMPUTED));
}

// Where only one factor is padded, and the sum so far is not, or is padded alike.
static TsTile *pad_product(TsPool *pool, TsStep step, TsTile *result) {
    int padded = step.operands[1]->shadow != NULL, summed = step.type->rank - 1 - padded;
    const TsTile *factor = step.operands[padded], *sum = step.operands[2];
    if (step.operands[!padded]->shadow || !factor->shadow || !spares_lines(factor->shadow, summed))
        return NULL;
    int axes[TS_MAX_RANK];
    for (int axis = 0; axis < step.type->rank; axis++)
        axes[axis] = axis == summed ? -1 : axis;
    TsTile *defined = ts_rearranged(pool, factor->shadow, step.type->as_i1, axes);
    if (sum->shadow && !ts_same_lanes(pool, defined, sum->shadow))
        return NULL;
    uint32_t taint = ts_advanced(factor->taint, TS_COMPUTED);
    uint32_t earlier = sum->shadow ? ts_advanced(sum->taint, TS_COMPUTED) : 0;
    return ts_with_padding(pool, result, defined, earlier > taint ? earlier : taint);
}

static TsTile *pad(TsPool *pool, TsStep step, TsTile *result) {
    TsOpcode op = step.instruction->op;
    if (op == TS_OP_REDUCE || op == TS_OP_DOT)
        return (op == TS_OP_DOT ? pad_product : pad_reduced)(pool, step, result);
    if (ts_ops[op].form == TS_FORM_COLLECTIVE || op == TS_OP_SET_LANE)
        return NULL;
    return ts_ops[op].form == TS_FORM_SHAPE || op == TS_OP_SELECT
               ? pad_moved(pool, step, result)
               : pad_lanewise(pool, step, result);
}

static void advance_all(TsTile *taints, TsStage stage) {
    uint32_t *lanes = ts_marks(taints);
    for (size_t lane = 0, count = taints->type->lanes; lane < count; lane++)
        lanes[lane] = ts_advanced(lanes[lane], stage);
}

// For each line, 1 if it has a defined lane, and else 0.
static const uint32_t *find_defined_lines(TsPool *pool, const TsType *type, TsTile *taints,
                                          int axis) {
    TsTile *defined = ts_new_marks(pool, type);
    uint32_t *to = ts_marks(defined);
    const uint32_t *from = taints ? ts_marks(taints) : to;
    for (size_t lane = 0, count = type->lanes; lane < count; lane++)
        to[lane] = !from[lane];
    return ts_highest_marks(pool, defined, ts_lines_along(type, axis));
}

// A line that is undefined from end to end is padding, and spoils nothing else.
static void mix_along(TsPool *pool, TsTile *taints, int axis) {
    TsLines lines = ts_lines_along(taints->type, axis);
    const uint32_t *has_defined = find_defined_lines(pool, taints->type, taints, axis);
    const uint32_t *highest = ts_highest_marks(pool, taints, lines);
    for (size_t line = 0; line < lines.outer * lines.inner; line++) {
        if (!has_defined[line] || !highest[line])
            continue;
        uint32_t *lane =
            ts_marks(taints) + line / lines.inner * lines.size * lines.inner + line % lines.inner;
        for (size_t i = 0; i < lines.size; i++)
            lane[i * lines.inner] = ts_advanced(lane[i * lines.inner], TS_MIXED);
    }
}

static bool has_defined_lane(TsPool *pool, TsTile *taints) {
    return !taints || ts_has_lane(pool, taints, (TsPattern){UINT32_MAX, 0, 0});
}

// `addends` are the taints of what is added to the sum; they may be NULL.
static void add_to(TsTile *sum, const TsTile *addends, bool is_accumulator) {
    uint32_t *lanes = ts_marks(sum);
    for (size_t lane = 0; lane < sum->type->lanes; lane++) {
        bool counts = lanes[lane] & TS_UNWRITTEN && !(addends && ts_marks(addends)[lane]);
        if (counts && (is_accumulator || ts_stage_of(lanes[lane]) == TS_COPIED))
            lanes[lane] = ts_advanced(lanes[lane], is_accumulator ? TS_ACCUMULATED : TS_ADDED);
    }
}

static void mix_products(TsPool *pool, TsStep step, TsTile *const *taints) {
    for (int i = 0; i < 2; i++) {
        if (!taints[i])
            continue;
        if (!has_defined_lane(pool, taints[i]) && has_defined_lane(pool, taints[!i]))
            advance_all(taints[i], TS_MIXED);
        else
            mix_along(pool, taints[i], step.type->rank - 1 - i);
    }
    if (taints[2])
        add_to(taints[2], ts_spread_marks(pool, step, (TsTile *[]){taints[0], taints[1], NULL}),
               true);
}

static void mix(TsPool *pool, TsStep step, TsTile *const *taints) {
    const TsInstruction *instruction = step.instruction;
    // A cast's or a scan's sums accumulate nothing, and a reduction's are judged when it ends.
    if (instruction->role != TS_ROLE_PLAIN)
        return;
    switch (instruction->op) {
    case TS_OP_REDUCE:
        if (taints[0])
            mix_along(pool, taints[0], instruction->axis);
        break;
    case TS_OP_DOT: mix_products(pool, step, taints); break;
    case TS_OP_HISTOGRAM:
        if (taints[0] && has_defined_lane(pool, taints[0]))
            advance_all(taints[0], TS_MIXED);
        break;
    case TS_OP_ADD:
    case TS_OP_FADD:
    case TS_OP_SUB:
    case TS_OP_FSUB:
        for (int i = 0; i < 2; i++)
            if (taints[i])
                add_to(taints[i], taints[!i], instruction->accumulators >> i & 1);
        break;
    case TS_OP_FMA:
        if (taints[2])
            add_to(taints[2], ts_spread_marks(pool, step, (TsTile *[]){taints[0], taints[1], NULL}),
                   instruction->accumulators >> 2 & 1);
        break;
    default: break;
    }
}

// The body's own steps have spread the taints; only now is it known which lines they mixed.
static TsTile *mix_reduced(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *taints = ts_taints_of(pool, step.operands[0]);
    const uint32_t *has_defined = find_defined_lines(
        pool, step.operands[1]->type, ts_taints_of(pool, step.operands[1]), step.instruction->axis);
    for (size_t lane = 0; taints && lane < step.type->lanes; lane++)
        if (has_defined[lane])
            ts_marks(taints)[lane] = ts_advanced(ts_marks(taints)[lane], TS_MIXED);
    return ts_with_taints(pool, result, taints);
}

// The first lane of each line of a scan is only a copy.
static void keep_first_lanes(TsPool *pool, TsStep step, TsTile *taints) {
    const uint32_t *own = ts_marks(ts_taints_of(pool, step.operands[0]));
    TsLines lines = ts_lines_along(step.type, step.instruction->axis);
    for (size_t first = 0; first < step.type->lanes; first += lines.size * lines.inner)
        memcpy(ts_marks(taints) + first, own + first, lines.inner * sizeof *own);
}

static TsTile *spread_lane_by_lane(TsPool *pool, TsStep step, TsTile *result) {
    TsTile *taints[TS_MAX_OPERANDS] = {0};
    for (int i = 0; i < ts_source_count(step); i++)
        taints[i] = ts_taints_of(pool, step.operands[i]);
    mix(pool, step, taints);
    for (int i = 0; i < ts_source_count(step); i++)
        if (taints[i] && stage_for(step.instruction, i) > TS_COPIED)
            advance_all(taints[i], TS_COMPUTED);
    TsTile *spread = ts_spread_marks(pool, step, taints), *settled = settled_lanes(pool, step);
    if (step.instruction->op == TS_OP_SCAN)
        keep_first_lanes(pool, step, spread);
    const char *is_settled = settled ? ts_packed(pool, settled)->data : NULL;
    for (size_t lane = 0; is_settled && lane < step.type->lanes; lane++)
        ts_marks(spread)[lane] *= !is_settled[lane];
    return ts_with_taints(pool, result, spread);
}

TsTile *ts_spread_taints(TsPool *pool, TsStep step, TsTile *result) {
    bool has_any = false, are_masks = true;
    for (int i = 0; i < ts_source_count(step); i++) {
        has_any |= step.operands[i]->shadow != NULL;
        are_masks &= !step.operands[i]->shadow || is_mask(step.operands[i]);
    }
    if (!has_any)
        return result;
    if (step.instruction->op == TS_OP_REDUCED)
        return mix_reduced(pool, step, result);
    TsTile *padded = are_masks ? pad(pool, step, result) : NULL;
    return padded ? padded : spread_lane_by_lane(pool, step, result);
}
