// What the tests of the SIMD loops share: seeded lanes, guarded buffers and a one-lane model.
#ifndef TILESAN_TEST_SIMD_H
#define TILESAN_TEST_SIMD_H

#include "simd/simd.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define FOR_EACH_LEVEL(simd)                              \
    for (size_t level = 0; ts_simd_level(level); level++) \
        for (const TsSimd *simd = ts_simd_level(level); simd; simd = NULL)

static inline uint64_t random_bits(void) {
    static uint64_t state = 1;
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline int random_below(size_t limit) {
    return (int)(random_bits() % limit);
}

static inline int bytes_of(TsScalar type) {
    return ts_scalars[type].bytes;
}

static inline uint64_t all_ones(TsScalar type) {
    return UINT64_MAX >> (64 - ts_scalars[type].bits);
}

static inline uint64_t get_lane(TsScalar type, const char *lanes, size_t i) {
    int bytes = bytes_of(type);
    return ts_lane_unsigned(bytes, ts_lane_read(lanes + i * bytes, bytes));
}

static inline void set_lane(TsScalar type, char *lanes, size_t i, uint64_t bits) {
    ts_lane_write(lanes + i * bytes_of(type), bytes_of(type), (int64_t)bits);
}

static inline uint64_t lane_of(TsScalar type, double value) {
    return ts_is_float(type) ? ts_float_bits(type, value, TS_ROUND_NEAREST)
                             : (uint64_t)(int64_t)value & all_ones(type);
}

static inline bool is_nan(TsScalar type, uint64_t bits) {
    return ts_is_float(type) && isnan(ts_float_value(type, bits));
}

// The payload of a NaN is left open in f32 and f64.
static inline bool same_lane(TsScalar type, uint64_t a, uint64_t b) {
    return a == b || (bytes_of(type) >= 4 && is_nan(type, a) && is_nan(type, b));
}

// Favours the ends of each range, and values next to a tie in any narrower format.
static inline uint64_t random_lane(TsScalar type) {
    static const double edges[] = {0,
                                   1,
                                   2,
                                   0.5,
                                   127,
                                   128,
                                   255,
                                   256,
                                   448,
                                   32767,
                                   32768,
                                   57344,
                                   65504,
                                   65520,
                                   65536,
                                   0x1p31,
                                   0x1p32,
                                   0x1p63,
                                   0x1p64,
                                   0x1p-126,
                                   0x1p-149,
                                   0x1p-1022,
                                   0x1.fffffep127,
                                   INFINITY,
                                   NAN};
    uint64_t bits = random_bits(), sign = all_ones(type) / 2 + 1;
    uint64_t nudge = random_below(2) ? 0 : (uint64_t)(random_below(3) - 1);
    uint64_t rounded = UINT64_MAX << random_below(ts_scalars[type].bits);
    int kind = random_below(4);
    if (kind == 0 || type == TS_I1)
        return bits & all_ones(type);
    if (!ts_is_float(type)) {
        bits = kind == 1   ? (bits & 1) * sign
               : kind == 2 ? bits % 70
                           : bits >> random_below(64) & rounded;
        return ((random_below(3) ? bits : -bits) + nudge) & all_ones(type);
    }
    double fraction = 1 + (double)(bits >> 12) * 0x1p-52;
    if (kind == 1)
        bits = lane_of(type, edges[random_below(COUNT(edges))]);
    else
        bits = lane_of(type, ldexp(fraction,
                                   kind == 2 ? random_below(60) - 27 : random_below(290) - 155)) &
               rounded;
    return ((bits + nudge) ^ (random_below(2) ? sign : 0)) & all_ones(type);
}

enum { GUARD_BYTES = 128, GUARD = 0xa5 };

static inline char *new_guarded(size_t bytes) {
    char *block = aligned_alloc(64, (GUARD_BYTES + bytes + GUARD_BYTES + 63) / 64 * 64);
    assert_non_null(block);
    memset(block, GUARD, GUARD_BYTES + bytes + GUARD_BYTES);
    return block + GUARD_BYTES;
}

static inline void free_guarded(char *data, size_t bytes) {
    for (int i = 0; i < GUARD_BYTES; i++)
        if ((uint8_t)data[-1 - i] != GUARD || (uint8_t)data[bytes + i] != GUARD)
            fail_msg("a byte outside the output was written");
    free(data - GUARD_BYTES);
}

// Its block holds no byte beyond the lanes, so that AddressSanitizer sees a stray read.
typedef struct {
    TsMatrix view;
    char *block;
    size_t bytes;
} Matrix;

static inline Matrix new_matrix(size_t rows, size_t columns, ptrdiff_t row_stride,
                                ptrdiff_t lane_stride, int lane_bytes) {
    ptrdiff_t down = (ptrdiff_t)(rows - 1) * row_stride,
              across = (ptrdiff_t)(columns - 1) * lane_stride;
    size_t bytes = (size_t)(labs(down) + labs(across) + lane_bytes);
    char *block = calloc(bytes, 1);
    assert_non_null(block);
    char *first = block - (down < 0 ? down : 0) - (across < 0 ? across : 0);
    return (Matrix){{first, row_stride, lane_stride}, block, bytes};
}

static inline char *lane_at(TsMatrix matrix, size_t row, size_t column) {
    return matrix.data + (ptrdiff_t)row * matrix.row_stride +
           (ptrdiff_t)column * matrix.lane_stride;
}

static inline bool computes_on(TsOpcode op, TsScalar type) {
    switch (ts_ops[op].form) {
    case TS_FORM_INTEGER:
    case TS_FORM_INTEGER_TEST:
    case TS_FORM_OFFSET:
        return type == TS_I1 ? op == TS_OP_AND || op == TS_OP_OR || op == TS_OP_XOR
                             : !ts_is_float(type);
    case TS_FORM_FLOAT:
    case TS_FORM_FLOAT_TEST: return type == TS_F32 || type == TS_F64;
    default: return op == TS_OP_SELECT;
    }
}

static inline TsWide model_integer(TsOpcode op, TsScalar type, uint64_t a, uint64_t b) {
    TsWide x = ts_lane_extend(bytes_of(type), a), y = ts_lane_extend(bytes_of(type), b);
    unsigned bits = ts_scalars[type].bits, shift = b < bits ? b : bits;
    switch (op) {
    case TS_OP_ADD: return x + y;
    case TS_OP_SUB: return x - y;
    case TS_OP_MUL: return x * y;
    case TS_OP_MULHI: return (TsWide)((__uint128_t)a * b >> bits);
    case TS_OP_SDIV: return y ? x / y : -1;
    case TS_OP_UDIV: return b ? a / b : UINT64_MAX;
    case TS_OP_SREM: return y ? x % y : x;
    case TS_OP_UREM: return b ? a % b : a;
    case TS_OP_AND: return a & b;
    case TS_OP_OR: return a | b;
    case TS_OP_XOR: return a ^ b;
    case TS_OP_SHL: return (TsWide)((__uint128_t)a << shift);
    case TS_OP_LSHR: return (TsWide)a >> shift;
    case TS_OP_ASHR: return x >> shift;
    case TS_OP_SMIN: return x < y ? x : y;
    case TS_OP_SMAX: return x > y ? x : y;
    case TS_OP_UMIN: return a < b ? a : b;
    case TS_OP_UMAX: return a > b ? a : b;
    case TS_OP_ABS: return x < 0 ? -x : x;
    case TS_OP_EQ: return a == b;
    case TS_OP_NE: return a != b;
    case TS_OP_SLT: return x < y;
    case TS_OP_SLE: return x <= y;
    case TS_OP_ULT: return a < b;
    case TS_OP_ULE: return a <= b;
    default: fail_msg("no model of %s", ts_ops[op].name); return 0;
    }
}

static inline double model_least(double a, double b) {
    return isnan(a) || isnan(b) ? NAN : a < b || (a == b && signbit(a)) ? a : b;
}

static inline double model_remainder(TsScalar type, double a, double b) {
    if (isinf(b))
        return a;
    return type == TS_F32 ? fmaf(-truncf((float)(a / b)), (float)b, (float)a)
                          : fma(-trunc(a / b), b, a);
}

static inline double model_flush(TsScalar type, double value) {
    return type == TS_F32 && fabs(value) < 0x1p-126 ? copysign(0, value) : value;
}

// A double has bits enough that rounding its result to f32 again does no harm, except in FMA.
static inline double model_float(TsOpcode op, TsScalar type, double a, double b, double c) {
    switch (op) {
    case TS_OP_FADD: return a + b;
    case TS_OP_FSUB: return a - b;
    case TS_OP_FMUL: return a * b;
    case TS_OP_FDIV: return a / b;
    case TS_OP_FREM: return model_remainder(type, a, b);
    case TS_OP_FMIN: return model_least(a, b);
    case TS_OP_FMAX: return -model_least(-a, -b);
    case TS_OP_FMINNUM: return isnan(a) ? b : isnan(b) ? a : model_least(a, b);
    case TS_OP_FMAXNUM: return isnan(a) ? b : isnan(b) ? a : -model_least(-a, -b);
    case TS_OP_FMA: return type == TS_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case TS_OP_SQRT: return sqrt(a);
    case TS_OP_RSQRT: return 1 / sqrt(model_flush(type, a));
    case TS_OP_EXP: return exp(a);
    case TS_OP_EXP2: return model_flush(type, exp2(a));
    case TS_OP_LOG: return log(a);
    case TS_OP_LOG2: return log2(a);
    case TS_OP_SIN: return sin(model_flush(type, a));
    case TS_OP_COS: return cos(a);
    case TS_OP_TANH: return tanh(a);
    case TS_OP_ERF: return erf(model_flush(type, a));
    case TS_OP_FLOOR: return floor(model_flush(type, a));
    case TS_OP_CEIL: return ceil(model_flush(type, a));
    case TS_OP_FEQ: return a == b;
    case TS_OP_FLT: return a < b;
    case TS_OP_FLE: return a <= b;
    default: fail_msg("no model of %s", ts_ops[op].name); return 0;
    }
}

// For the INTEGER and FLOAT forms and their tests.
static inline uint64_t model(TsOpcode op, TsScalar type, uint64_t a, uint64_t b, uint64_t c) {
    if (!ts_is_float(type))
        return (uint64_t)model_integer(op, type, a, b) & all_ones(type);
    double value = model_float(op, type, ts_float_value(type, a), ts_float_value(type, b),
                               ts_float_value(type, c));
    return lane_of(ts_ops[op].form == TS_FORM_FLOAT_TEST ? TS_I1 : type, value);
}

#endif
