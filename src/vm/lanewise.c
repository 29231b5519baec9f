// Computes lanes, but only along the axes where some operand varies.
#include "vm/evaluate.h"

static TsLoop *loop_for(const TsSimd *simd, TsStep step) {
    TsOpcode op = step.instruction->op;
    TsScalar first = step.operands[0]->type->scalar;
    if (ts_ops[op].form == TS_FORM_CONVERT)
        return simd->convert(op, first, step.type->scalar, step.instruction->rounding);
    bool goes_by_second = op == TS_OP_SELECT || op == TS_OP_OFFSET;
    return simd->lanewise(op, goes_by_second ? step.operands[1]->type->scalar : first);
}

static TsTile *call_libdevice(TsPool *pool, TsStep step) {
    const TsLibdeviceFunction *function = step.instruction->function;
    const TsTile *operands[TS_LIBDEVICE_MAX_OPERANDS];
    for (int i = 0; i < function->operand_count; i++)
        operands[i] = ts_packed(pool, step.operands[i]);
    TsTile *result = ts_new_lanes(pool, step.type, step.type->dims);
    for (size_t lane = 0; lane < step.type->lanes; lane++) {
        uint64_t words[TS_LIBDEVICE_MAX_OPERANDS] = {0};
        for (int i = 0; i < function->operand_count; i++) {
            int bytes = operands[i]->type->bytes;
            words[i] = (uint64_t)ts_lane_read(operands[i]->data + lane * (size_t)bytes, bytes);
        }
        ts_lane_write(result->data + lane * (size_t)step.type->bytes, step.type->bytes,
                      (int64_t)function->call(words));
    }
    return result;
}

TsTile *ts_evaluate_lanewise(TsPool *pool, TsStep step) {
    if (step.instruction->op == TS_OP_LIBDEVICE)
        return call_libdevice(pool, step);
    int count = step.instruction->operand_count;
    TsLoop *loop = loop_for(pool->simd, step);
    TsRows rows[TS_MAX_WALKED - 1] = {[2] = {(const char *)&step.instruction->value, 0, true}};
    TsTile *operands[TS_MAX_WALKED - 1];
    uint32_t axes = 0;
    for (int i = 0; i < count; i++) {
        operands[i] = ts_strided(pool, step.operands[i]);
        rows[i] = (TsRows){operands[i]->data, 0, true};
        axes |= ts_varying_axes(operands[i]);
    }
    if (!axes) {
        int64_t lane = 0;
        loop(&lane, rows, 1, 1);
        return ts_uniform(pool, step.type, ts_lane_read(&lane, step.type->bytes));
    }

    int32_t dims[TS_MAX_RANK];
    ts_dims_along(step.type, axes, dims);
    TsTile *result = ts_lanes_over(pool, pool->spent, step.type, dims);
    TsStrided walkers[TS_MAX_WALKED] = {ts_lanes_of(result)};
    int innermost = 31 - __builtin_clz(axes);
    for (int i = 0; i < count; i++) {
        int64_t stride = operands[i]->strides[innermost];
        bool is_usable = stride == 0 || stride == operands[i]->type->bytes;
        walkers[i + 1] = ts_lanes_of(is_usable ? operands[i] : ts_compact(pool, operands[i]));
    }
    TsWalk walk;
    ts_walk_start(&walk, step.type->rank, dims, walkers, count + 1);
    do {
        for (int i = 0; i < count; i++) {
            TsMatrix matrix = walk.matrices[i + 1];
            rows[i] = (TsRows){matrix.data, matrix.row_stride, matrix.lane_stride == 0};
        }
        loop(walk.matrices[0].data, rows, walk.rows, walk.columns);
    } while (ts_walk_next(&walk));
    return result;
}
