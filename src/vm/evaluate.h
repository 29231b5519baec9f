// The operations that make a tile from tiles, and do nothing else.
#ifndef TILESAN_VM_EVALUATE_H
#define TILESAN_VM_EVALUATE_H

#include "vm/forms.h"

typedef struct {
    const TsInstruction *instruction; // its registers are not read
    const TsType *type;               // of the result
    TsTile *const *operands;
} TsStep;

// The result may be one of the operands, and the excess that it has means nothing.
TsTile *ts_evaluate(TsPool *pool, TsStep step);
TsTile *ts_evaluate_binary(TsPool *pool, TsOpcode op, const TsType *type, TsTile *a, TsTile *b);

// The parts of ts_evaluate(). The first costs at most the sum of the tile's sides, or gives NULL.
TsTile *ts_evaluate_lazily(TsPool *pool, TsStep step);
TsTile *ts_evaluate_lanewise(TsPool *pool, TsStep step);
TsTile *ts_evaluate_scalar(TsPool *pool, TsStep step); // lanewise, where no operand varies
TsTile *ts_evaluate_shape(TsPool *pool, TsStep step);
TsTile *ts_evaluate_collective(TsPool *pool, TsStep step);
TsTile *ts_evaluate_scan(TsPool *pool, TsStep step);

// A quick test, which spares most index arithmetic the function below: a sum's lanes always fit.
static inline bool ts_cannot_have_wrapped(TsStep step, const TsTile *result) {
    for (int i = 0; i < step.instruction->operand_count; i++)
        if (step.operands[i]->excess)
            return false;
    return ts_ops[step.instruction->op].wraps < TS_WRAPS_MAKES || step.type->bytes == 8 ||
           (result->form == TS_SUM && step.type->bytes == 4);
}

// The step's result, with the excess that is due to it.
TsTile *ts_track_wraps(TsPool *pool, TsStep step, TsTile *result);

#endif
