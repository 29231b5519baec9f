#include "ir/ir.h"

const TsOpInfo ts_ops[TS_OP_COUNT] = {
#define TS_OP(name, text, form, operands, wraps) {text, TS_FORM_##form, operands, TS_WRAPS_##wraps},
#include "ir/ops.def"
#undef TS_OP
};

bool ts_same_shape(const TsType *a, const TsType *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool ts_is_foldable(TsOpcode op) {
    switch (op) {
    case TS_OP_ADD:
    case TS_OP_MUL:
    case TS_OP_AND:
    case TS_OP_OR:
    case TS_OP_XOR:
    case TS_OP_SMIN:
    case TS_OP_SMAX:
    case TS_OP_UMIN:
    case TS_OP_UMAX:
    case TS_OP_FADD:
    case TS_OP_FMUL:
    case TS_OP_FMIN:
    case TS_OP_FMAX:
    case TS_OP_FMINNUM:
    case TS_OP_FMAXNUM: return true;
    default: return false;
    }
}
