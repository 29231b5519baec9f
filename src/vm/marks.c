#include "vm/marks.h"

TsTile *ts_new_marks(TsPool *pool, const TsType *type) {
    TsTile *marks = ts_new_lanes(pool, type->as_i32, type->dims);
    memset(marks->data, 0, type->lanes * sizeof(uint32_t));
    return marks;
}

TsLines ts_lines_along(const TsType *type, int axis) {
    TsLines lines = {1, (size_t)type->dims[axis], 1};
    for (int i = 0; i < type->rank; i++)
        if (i != axis)
            *(i < axis ? &lines.outer : &lines.inner) *= (size_t)type->dims[i];
    return lines;
}

bool ts_carries_lanes(TsOpcode op, int operand) {
    if (op == TS_OP_SELECT)
        return operand > 0;
    return operand != 1 || op == TS_OP_CONCAT;
}

static uint32_t higher(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static void add_lanewise(TsPool *pool, TsTile *result, TsTile *marks) {
    const uint32_t *from = marks ? ts_marks(ts_packed(pool, marks)) : NULL;
    uint32_t *to = ts_marks(result);
    for (size_t lane = 0, count = result->type->lanes; from && lane < count; lane++)
        to[lane] = higher(to[lane], from[lane]);
}

const uint32_t *ts_highest_marks(TsPool *pool, TsTile *marks, TsLines lines) {
    size_t bytes = lines.outer * lines.inner * sizeof(uint32_t);
    uint32_t *highest = memset(ts_scratch(pool, bytes)->data, 0, bytes);
    const uint32_t *from = marks ? ts_marks(ts_packed(pool, marks)) : NULL;
    if (from && lines.inner == 1) {
        pool->simd->fold(TS_OP_UMAX, TS_I32)(highest, (const char *)from,
                                             (ptrdiff_t)(lines.size * sizeof *from), lines.outer,
                                             lines.size);
        return highest;
    }
    for (size_t i = 0; from && i < lines.outer; i++) {
        uint32_t *row = highest + i * lines.inner;
        for (size_t j = 0; j < lines.size; j++, from += lines.inner)
            for (size_t k = 0; k < lines.inner; k++)
                row[k] = higher(row[k], from[k]);
    }
    return highest;
}

static void carry_forward(uint32_t *marks, TsLines lines) {
    for (size_t slab = 0; slab < lines.outer; slab++, marks += lines.size * lines.inner)
        for (size_t lane = lines.inner; lane < lines.size * lines.inner; lane++)
            marks[lane] = higher(marks[lane], marks[lane - lines.inner]);
}

static void add_products(TsPool *pool, TsStep step, TsTile *result, TsTile *const *marks) {
    int last = step.type->rank - 1;
    const uint32_t *rows =
        ts_highest_marks(pool, marks[0], ts_lines_along(step.operands[0]->type, last));
    const uint32_t *columns =
        ts_highest_marks(pool, marks[1], ts_lines_along(step.operands[1]->type, last - 1));
    TsLines shape = ts_lines_along(step.type, last - 1);
    uint32_t *to = ts_marks(result);
    for (size_t row = 0; row < shape.outer * shape.size; row++)
        for (size_t column = 0; column < shape.inner; column++)
            *to++ = higher(rows[row], columns[row / shape.size * shape.inner + column]);
    add_lanewise(pool, result, marks[2]);
}

static uint32_t highest_counted(TsPool *pool, TsStep step, TsTile *const *marks) {
    TsTile *counted = ts_new_marks(pool, step.operands[0]->type);
    add_lanewise(pool, counted, marks[0]);
    const char *mask = ts_packed(pool, step.operands[1])->data;
    for (size_t lane = 0; lane < counted->type->lanes; lane++)
        ts_marks(counted)[lane] *= (uint32_t)mask[lane];
    add_lanewise(pool, counted, marks[1]);
    return *ts_highest_marks(pool, counted, (TsLines){1, counted->type->lanes, 1});
}

static TsTile *moved(TsPool *pool, TsStep step, TsTile *const *marks) {
    TsOpcode op = step.instruction->op;
    TsTile *operands[TS_MAX_WALKED - 1] = {0};
    for (int i = 0; i < ts_source_count(step); i++)
        operands[i] = !ts_carries_lanes(op, i) ? step.operands[i]
                      : marks[i]               ? marks[i]
                                 : ts_uniform(pool, step.operands[i]->type->as_i32, 0);
    // It takes only a uniform scalar, and the changed tile's own marks must stay as they are.
    if (op == TS_OP_SET_LANE) {
        operands[0] = ts_uniform(pool, step.operands[0]->type->as_i32, ts_lane_of(operands[0], 0));
        operands[2] = ts_copied(pool, operands[2]);
    }
    TsTile *result =
        ts_copied(pool, ts_evaluate(pool, (TsStep){step.instruction, step.type->as_i32, operands}));
    if (op == TS_OP_SELECT || op == TS_OP_GATHER)
        add_lanewise(pool, result, marks[op == TS_OP_GATHER]);
    return result;
}

TsTile *ts_spread_marks(TsPool *pool, TsStep step, TsTile *const *marks) {
    const TsInstruction *instruction = step.instruction;
    if (ts_ops[instruction->op].form == TS_FORM_SHAPE || instruction->op == TS_OP_SELECT)
        return moved(pool, step, marks);
    TsTile *result = ts_new_marks(pool, step.type);
    if (instruction->op == TS_OP_REDUCE) {
        TsLines lines = ts_lines_along(step.operands[0]->type, instruction->axis);
        memcpy(result->data, ts_highest_marks(pool, marks[0], lines),
               step.type->lanes * sizeof(uint32_t));
    } else if (instruction->op == TS_OP_SCAN) {
        add_lanewise(pool, result, marks[0]);
        carry_forward(ts_marks(result), ts_lines_along(step.type, instruction->axis));
    } else if (instruction->op == TS_OP_DOT) {
        add_products(pool, step, result, marks);
    } else if (instruction->op == TS_OP_HISTOGRAM) {
        add_lanewise(pool, result,
                     ts_uniform(pool, result->type, (int32_t)highest_counted(pool, step, marks)));
    } else {
        for (int i = 0; i < instruction->operand_count; i++)
            add_lanewise(pool, result, marks[i]);
    }
    return result;
}

TsTile *ts_unless_blank(TsPool *pool, TsTile *marks) {
    return ts_has_lane(pool, marks, (TsPattern){UINT32_MAX, 1, UINT32_MAX - 1}) ? marks : NULL;
}

TsTile *ts_twin(TsPool *pool, TsTile *tile) {
    TsTile *twin = ts_rearranged(pool, tile, tile->type, NULL);
    twin->excess = ts_retain(tile->excess);
    twin->wrapped_at = tile->wrapped_at;
    twin->shadow = ts_retain(tile->shadow);
    twin->taint = tile->taint;
    twin->nans = ts_retain(tile->nans);
    return twin;
}
