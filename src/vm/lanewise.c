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
    int count = function->operand_count, bytes[TS_LIBDEVICE_MAX_OPERANDS];
    const char *lanes[TS_LIBDEVICE_MAX_OPERANDS];
    for (int i = 0; i < count; i++) {
        lanes[i] = ts_packed(pool, step.operands[i])->data;
        bytes[i] = step.operands[i]->type->bytes;
    }
    TsTile *result = ts_new_lanes(pool, step.type, step.type->dims);
    uint64_t words[TS_LIBDEVICE_MAX_OPERANDS] = {0};
    int result_bytes = step.type->bytes;
    for (char *out = result->data, *end = out + step.type->lanes * (size_t)result_bytes; out < end;
         out += result_bytes) {
        for (int i = 0; i < count; lanes[i] += bytes[i], i++)
            words[i] = (uint64_t)ts_lane_read(lanes[i], bytes[i]);
        ts_lane_write(out, result_bytes, (int64_t)function->call(words));
    }
    return result;
}

// A tile with gaps often has several users.
static const TsTile *kept_compact(TsPool *pool, TsTile *strided) {
    if (!strided->strided)
        strided->strided = ts_retain(ts_compact(pool, strided));
    return strided->strided;
}

TsTile *ts_evaluate_scalar(TsPool *pool, TsStep step) {
    TsRows rows[TS_MAX_WALKED - 1] = {[2] = {(const char *)&step.instruction->value, 0, true}};
    for (int i = 0; i < step.instruction->operand_count; i++)
        rows[i] = (TsRows){ts_strided(pool, step.operands[i])->data, 0, true};
    int64_t lane = 0;
    loop_for(pool->simd, step)(&lane, rows, 1, 1);
    return ts_uniform(pool, step.type, ts_lane_read(&lane, step.type->bytes));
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
        axes |= ts_varying_axes(operands[i]);
    }
    if (!axes)
        return ts_evaluate_scalar(pool, step);

    int32_t dims[TS_MAX_RANK];
    ts_dims_along(step.type, axes, dims);
    TsTile *result = ts_lanes_over(pool, pool->spent, step.type, dims);
    TsStrided walkers[TS_MAX_WALKED] = {ts_lanes_of(result)};
    int innermost = 31 - __builtin_clz(axes);
    for (int i = 0; i < count; i++) {
        int64_t stride = operands[i]->strides[innermost];
        bool is_usable = stride == 0 || stride == operands[i]->type->bytes;
        walkers[i + 1] = ts_lanes_of(is_usable ? operands[i] : kept_compact(pool, operands[i]));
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
