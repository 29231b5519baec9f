// Flat loops over lanes, built once for each instruction set and picked at start-up. They allocate
// nothing, and every level gives the same bits, but for sums and for the last place of `dot` and of
// the transcendental functions. Pointers are aligned to their lanes; strides count bytes.
#ifndef TILESAN_SIMD_SIMD_H
#define TILESAN_SIMD_SIMD_H

#include "ir/ir.h"

// Lanes are packed within a row, or else each row is its first lane over and over.
typedef struct {
    const char *data;
    ptrdiff_t row_stride;
    bool repeats;
} TsRows;

// Writes `rows * columns` packed lanes, neither count being 0. `out` overlaps no operand, unless it
// is that very operand, packed and with lanes as wide.
typedef void TsLoop(void *out, const TsRows *operands, size_t rows, size_t columns);

// Combines each packed row into one lane of `out`, in an order that depends only on `columns`.
typedef void TsFold(void *out, const char *data, ptrdiff_t row_stride, size_t rows, size_t columns);

typedef struct {
    char *data;
    ptrdiff_t row_stride, lane_stride; // any multiple of the lane's size: zero or negative too
} TsMatrix;

// out[m][n] = a[m][k] @ b[k][n] + c[m][n]. `out` is packed, and overlaps no operand unless it is
// `c`. `scratch` holds ts_dot_scratch_bytes(), aligned to 64.
typedef void TsDot(void *out, TsMatrix a, TsMatrix b, TsMatrix c, size_t m, size_t n, size_t k,
                   void *scratch);

static inline size_t ts_dot_scratch_bytes(size_t n, size_t k, int lane_bytes) {
    return (n + 128) * (k + 1) * (size_t)lane_bytes;
}

// A lane fits if `(lane & mask) - lowest` is at most `span`, all unsigned and as wide as the lane.
typedef struct {
    uint64_t mask, lowest, span;
} TsPattern;

typedef struct {
    const char *name;
    // For each INTEGER, INTEGER_TEST, FLOAT and FLOAT_TEST operation, by its operands' type, where
    // ts_verify() allows that type. SELECT goes by the type of its values. OFFSET goes by b's type
    // and takes the scale as a third, i64 operand, which always repeats.
    TsLoop *(*lanewise)(TsOpcode op, TsScalar type);
    // For every conversion that ts_verify() allows. Only FCONVERT reads `rounding`, which is
    // TS_ROUND_NEAREST or TS_ROUND_TO_ZERO.
    TsLoop *(*convert)(TsOpcode op, TsScalar from, TsScalar to, TsRounding rounding);
    // For ADD, MUL, AND, OR, XOR, FADD, FMUL and every minimum and maximum; else NULL.
    TsFold *(*fold)(TsOpcode op, TsScalar type);
    // For TS_F32, TS_F64 and TS_I32.
    TsDot *(*dot)(TsScalar type);
    // Any lane size of 1, 2, 4 or 8 bytes, and, unlike the rest, any alignment and any strides.
    // The two do not overlap. Where lanes of `to` coincide, the last in row-major order is kept.
    void (*copy)(TsMatrix to, TsMatrix from, size_t rows, size_t columns, int lane_bytes);
    // Whether some lane fits. Sizes, alignments and strides are as for `copy`.
    bool (*search)(TsMatrix lanes, size_t rows, size_t columns, int lane_bytes, TsPattern pattern);
} TsSimd;

// The best level that the processor has, or the lower one that TILESAN_SIMD names.
const TsSimd *ts_simd(void);

// Every level that the processor has, from the baseline up; NULL past the last.
const TsSimd *ts_simd_level(size_t index);

#endif
