#include "ir/ir.h"

const TsOpInfo ts_ops[TS_OP_COUNT] = {
#define TS_OP(name, text, form, operands, wraps) {text, TS_FORM_##form, operands, TS_WRAPS_##wraps},
#include "ir/ops.def"
#undef TS_OP
};

bool ts_same_shape(const TsType *a, const TsType *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}
