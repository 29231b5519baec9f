// What importers compute with. The IR has arithmetic only for i8 to i64, f32 and f64; these take
// any type, going through a wider one where they must.
#ifndef TILESAN_IR_COMPOSE_H
#define TILESAN_IR_COMPOSE_H

#include "ir/builder.h"

// A constant of the type of `like`.
TsReg ts_integer_like(TsBuilder *builder, TsReg like, int64_t value);
TsReg ts_float_like(TsBuilder *builder, TsReg like, double value);

// Any INTEGER, INTEGER_TEST, FLOAT or FLOAT_TEST operation.
TsReg ts_compute(TsBuilder *builder, TsOpcode op, const TsReg *operands);

static inline TsReg ts_binary(TsBuilder *builder, TsOpcode op, TsReg a, TsReg b) {
    return ts_compute(builder, op, (TsReg[]){a, b, 0});
}

static inline TsReg ts_with_integer(TsBuilder *builder, TsOpcode op, TsReg a, int64_t b) {
    return ts_binary(builder, op, a, ts_integer_like(builder, a, b));
}

static inline TsReg ts_not(TsBuilder *builder, TsReg mask) {
    return ts_with_integer(builder, TS_OP_XOR, mask, 1);
}

// The condition may be a scalar.
TsReg ts_select(TsBuilder *builder, TsReg condition, TsReg if_true, TsReg if_false);

// These give back their operand if it has the type already. ts_convert() rounds to nearest.
TsReg ts_convert(TsBuilder *builder, TsOpcode op, TsReg value, TsScalar to);
TsReg ts_bitcast(TsBuilder *builder, TsReg value, TsScalar to);
TsReg ts_broadcast(TsBuilder *builder, TsReg value, const TsType *shape);
TsReg ts_reshape(TsBuilder *builder, TsReg value, int rank, const int32_t *dims);

// Whether each integer is nonzero, as a cast.
TsReg ts_truth_of(TsBuilder *builder, TsReg value);

// The same bits, as integers.
TsReg ts_bits_of(TsBuilder *builder, TsReg value);

// Tensor cores ignore the low 13 bits of an f32. Other types stay as they are.
TsReg ts_as_tf32(TsBuilder *builder, TsReg value);

// `offset + index * scale`, where `offset` is an i64.
TsReg ts_offset(TsBuilder *builder, TsReg offset, TsReg index, int64_t scale);

TsReg ts_insert_axis(TsBuilder *builder, TsReg value, int axis);
TsReg ts_drop_axis(TsBuilder *builder, TsReg value, int axis);
// Merges `axis` with the one after it.
TsReg ts_merge_axes(TsBuilder *builder, TsReg value, int axis);
TsReg ts_swap_axes(TsBuilder *builder, TsReg value, int first, int second);
TsReg ts_slice(TsBuilder *builder, TsReg value, int axis, int32_t start, int32_t step,
               int32_t count);
TsReg ts_concat(TsBuilder *builder, TsReg a, TsReg b, int axis);
// `combine` is one that the SIMD loops can fold.
TsReg ts_reduce(TsBuilder *builder, TsOpcode combine, TsReg value, int axis);

// Raises unless `value` has that axis; gives its size.
int32_t ts_axis_size(TsBuilder *builder, TsReg value, int64_t axis);

#endif
