// Signs and roundings of floats, made of other operations.
#ifndef TILESAN_IR_FLOATS_H
#define TILESAN_IR_FLOATS_H

#include "ir/compose.h"

static inline TsReg ts_unary(TsBuilder *builder, TsOpcode op, TsReg value) {
    return ts_compute(builder, op, (TsReg[]){value, 0, 0});
}

static inline TsReg ts_with_float(TsBuilder *builder, TsOpcode op, TsReg a, double b) {
    return ts_binary(builder, op, a, ts_float_like(builder, a, b));
}

// Of an f32 or an f64.
TsReg ts_magnitude(TsBuilder *builder, TsReg value);
TsReg ts_negated(TsBuilder *builder, TsReg value);
TsReg ts_with_sign_of(TsBuilder *builder, TsReg magnitude, TsReg value);
// To a whole number; other ties go away from zero.
TsReg ts_rounded(TsBuilder *builder, TsReg value, bool ties_to_even);

// An f32, with a zero of the same sign in place of a subnormal.
TsReg ts_flushed(TsBuilder *builder, TsReg value);

#endif
