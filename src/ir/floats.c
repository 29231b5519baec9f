#include "ir/floats.h"

#include <float.h>
#include <math.h>

static int64_t sign_of(TsBuilder *builder, TsReg value) {
    return ts_typeof(builder, value)->bytes == 8 ? INT64_MIN : INT32_MIN;
}

static TsReg with_bits(TsBuilder *builder, TsOpcode op, TsReg value, int64_t bits) {
    return ts_bitcast(builder, ts_with_integer(builder, op, ts_bits_of(builder, value), bits),
                      ts_typeof(builder, value)->scalar);
}

TsReg ts_magnitude(TsBuilder *builder, TsReg value) {
    return with_bits(builder, TS_OP_AND, value, ~sign_of(builder, value));
}

TsReg ts_negated(TsBuilder *builder, TsReg value) {
    return with_bits(builder, TS_OP_XOR, value, sign_of(builder, value));
}

TsReg ts_with_sign_of(TsBuilder *builder, TsReg magnitude, TsReg value) {
    TsReg sign =
        ts_with_integer(builder, TS_OP_AND, ts_bits_of(builder, value), sign_of(builder, value));
    return ts_bitcast(builder, ts_binary(builder, TS_OP_OR, ts_bits_of(builder, magnitude), sign),
                      ts_typeof(builder, value)->scalar);
}

TsReg ts_rounded(TsBuilder *builder, TsReg value, bool ties_to_even) {
    // From here on, every float is whole.
    double limit = ldexp(1, ts_scalars[ts_typeof(builder, value)->scalar].mantissa_bits);
    double under_half = 0.5 - 0.25 / limit;
    TsReg size = ts_magnitude(builder, value);
    TsReg raised = ts_with_float(builder, TS_OP_FADD, size, ties_to_even ? limit : under_half);
    TsReg whole = ties_to_even ? ts_with_float(builder, TS_OP_FSUB, raised, limit)
                               : ts_unary(builder, TS_OP_FLOOR, raised);
    return ts_select(builder, ts_with_float(builder, TS_OP_FLT, size, limit),
                     ts_with_sign_of(builder, whole, value), value);
}

TsReg ts_flushed(TsBuilder *builder, TsReg value) {
    TsReg is_subnormal = ts_with_float(builder, TS_OP_FLT, ts_magnitude(builder, value), FLT_MIN);
    return ts_select(builder, is_subnormal, with_bits(builder, TS_OP_AND, value, INT32_MIN), value);
}
