// The types that a lane can have, and the plain, one-lane definition of each float format.
#ifndef TILESAN_BASE_SCALAR_H
#define TILESAN_BASE_SCALAR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "lanes are read as the low bytes of words");

// Holds any sum or product of two lanes exactly.
__extension__ typedef __int128 TsWide;

// Integers carry no sign. An i1 lane is a byte that holds 0 or 1.
typedef enum {
    TS_I1,
    TS_I8,
    TS_I16,
    TS_I32,
    TS_I64,
    TS_F8E4M3,
    TS_F8E5M2,
    TS_F16,
    TS_BF16,
    TS_F32,
    TS_F64,
    TS_SCALAR_COUNT
} TsScalar;

typedef struct {
    const char *name; // as MLIR spells it
    int bytes, bits;
    int mantissa_bits;
} TsScalarInfo;

extern const TsScalarInfo ts_scalars[TS_SCALAR_COUNT];

typedef enum { TS_ROUND_NEAREST, TS_ROUND_TO_ZERO, TS_ROUND_DOWN, TS_ROUND_UP } TsRounding;

static inline bool ts_is_float(TsScalar type) {
    return type > TS_I64;
}

// The number that the bits of a float lane stand for.
double ts_float_value(TsScalar type, uint64_t bits);

// Rounds once. As on NVIDIA GPUs, the 8-bit formats saturate to their largest finite value, and a
// NaN narrower than f64 has every bit but the sign set.
uint64_t ts_float_bits(TsScalar type, double value, TsRounding rounding);

// A lane as a word: sign-extended, except that an i1 stays 0 or 1.
static inline int64_t ts_lane_extend(int bytes, uint64_t bits) {
    int unused = 64 - 8 * bytes;
    return (int64_t)(bits << unused) >> unused;
}

static inline uint64_t ts_lane_unsigned(int bytes, int64_t lane) {
    return (uint64_t)lane & (UINT64_MAX >> (64 - 8 * bytes));
}

// Lanes in a user's buffer may have any alignment, so these two copy bytes.
static inline int64_t ts_lane_read(const void *at, int bytes) {
    uint64_t bits = 0;
    switch (bytes) {
    case 1: memcpy(&bits, at, 1); break;
    case 2: memcpy(&bits, at, 2); break;
    case 4: memcpy(&bits, at, 4); break;
    default: memcpy(&bits, at, 8); break;
    }
    return ts_lane_extend(bytes, bits);
}

static inline void ts_lane_write(void *at, int bytes, int64_t lane) {
    switch (bytes) {
    case 1: memcpy(at, &lane, 1); break;
    case 2: memcpy(at, &lane, 2); break;
    case 4: memcpy(at, &lane, 4); break;
    default: memcpy(at, &lane, 8); break;
    }
}

static inline float ts_f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t ts_f32_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double ts_f64_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t ts_f64_to_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
