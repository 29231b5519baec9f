#include "vm/evaluate.h"

static TsTile *iota(TsPool *pool, TsStep step) {
    TsTile *sum = ts_new_tile(pool, TS_SUM, step.type);
    sum->base = step.instruction->value;
    sum->strides[0] = step.type->lanes > 1;
    return ts_finish_sum(pool, sum);
}

static TsTile *dispatch(TsPool *pool, TsStep step) {
    TsOpcode op = step.instruction->op;
    switch (ts_ops[op].form) {
    case TS_FORM_SOURCE:
        return op == TS_OP_IOTA ? iota(pool, step)
                                : ts_uniform(pool, step.type, step.instruction->value);
    case TS_FORM_SHAPE: return ts_evaluate_shape(pool, step);
    case TS_FORM_COLLECTIVE: return ts_evaluate_collective(pool, step);
    default: {
        if (!step.type->rank && op != TS_OP_LIBDEVICE)
            return ts_evaluate_scalar(pool, step);
        TsTile *result = pool->is_dense ? NULL : ts_evaluate_lazily(pool, step);
        return result ? result : ts_evaluate_lanewise(pool, step);
    }
    }
}

TsTile *ts_evaluate(TsPool *pool, TsStep step) {
    TsTile *result = dispatch(pool, step);
    return result->form == TS_STRIDED || pool->is_dense ? ts_settled(pool, result) : result;
}

TsTile *ts_evaluate_binary(TsPool *pool, TsOpcode op, const TsType *type, TsTile *a, TsTile *b) {
    TsInstruction instruction = {.op = op, .operand_count = 2};
    return ts_evaluate(pool, (TsStep){&instruction, type, (TsTile *[]){a, b}});
}
