// Integer arithmetic and tests, addresses, and selection.
#include "simd/walk.h"

// Vectors divide only floats, and a double holds a quotient of 32-bit integers closely enough for
// truncation to be exact. Dividing by 1 in place of 0 and -1 keeps it in range.
INLINE uint32_t sdiv_narrow(int32_t a, int32_t b) {
    int32_t divisor = (uint32_t)b + 1 > 1 ? b : 1;
    uint32_t quotient = (uint32_t)(int32_t)((double)a / divisor);
    return b == 0 ? UINT32_MAX : b == -1 ? -quotient : quotient;
}

INLINE uint32_t udiv_narrow(uint32_t a, uint32_t b) {
    // Only some levels convert to unsigned lanes; past a divisor of 1, a signed one will do.
    uint32_t quotient = (uint32_t)(int32_t)((double)a / (b > 1 ? b : 2));
    return b == 0 ? UINT32_MAX : b == 1 ? a : quotient;
}

INLINE uint64_t sdiv_wide(int64_t a, int64_t b) {
    return b == 0 ? UINT64_MAX : b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

INLINE uint64_t udiv_wide(uint64_t a, uint64_t b) {
    return b == 0 ? UINT64_MAX : a / b;
}

// X(width, operation, effort, operand count, result type, operand type, value). `1U *` keeps narrow
// lanes from being promoted to a signed int, which could overflow.
#define OPERATIONS(X, bits, U, S, Double, usual, dividing, sdiv, udiv) \
    X(bits, ADD, usual, 2, U, U, a + b)                                \
    X(bits, SUB, usual, 2, U, U, a - b)                                \
    X(bits, MUL, usual, 2, U, U, 1U * a * b)                           \
    X(bits, MULHI, dividing, 2, U, U, ((Double)a * b) >> bits)         \
    X(bits, SDIV, dividing, 2, U, S, sdiv(a, b))                       \
    X(bits, UDIV, dividing, 2, U, U, udiv(a, b))                       \
    X(bits, SREM, dividing, 2, U, S, (U)a - sdiv(a, b) * (U)b)         \
    X(bits, UREM, dividing, 2, U, U, a - udiv(a, b) * b)               \
    X(bits, AND, VECTOR, 2, U, U, (a & b))                             \
    X(bits, OR, VECTOR, 2, U, U, a | b)                                \
    X(bits, XOR, VECTOR, 2, U, U, a ^ b)                               \
    X(bits, SHL, VECTOR, 2, U, U, b < bits ? (1U * a) << b : 0)        \
    X(bits, LSHR, VECTOR, 2, U, U, b < bits ? a >> b : 0)              \
    X(bits, ASHR, VECTOR, 2, U, S, a >> ((U)b < bits ? b : bits - 1))  \
    X(bits, SMIN, VECTOR, 2, S, S, a < b ? a : b)                      \
    X(bits, SMAX, VECTOR, 2, S, S, a > b ? a : b)                      \
    X(bits, UMIN, VECTOR, 2, U, U, a < b ? a : b)                      \
    X(bits, UMAX, VECTOR, 2, U, U, a > b ? a : b)                      \
    X(bits, ABS, VECTOR, 1, U, S, a < 0 ? -(1U * (U)a) : (U)a)         \
    X(bits, EQ, usual, 2, uint8_t, U, a == b)                          \
    X(bits, NE, VECTOR, 2, uint8_t, U, a != b)                         \
    X(bits, SLT, usual, 2, uint8_t, S, a < b)                          \
    X(bits, SLE, usual, 2, uint8_t, S, a <= b)                         \
    X(bits, ULT, VECTOR, 2, uint8_t, U, a < b)                         \
    X(bits, ULE, VECTOR, 2, uint8_t, U, a <= b)

#define EVERY_WIDTH(X)                                                                       \
    OPERATIONS(X, 8, uint8_t, int8_t, uint32_t, VECTOR, SCALAR, sdiv_narrow, udiv_narrow)    \
    OPERATIONS(X, 16, uint16_t, int16_t, uint32_t, VECTOR, SCALAR, sdiv_narrow, udiv_narrow) \
    OPERATIONS(X, 32, uint32_t, int32_t, uint64_t, HOT, VECTOR, sdiv_narrow, udiv_narrow)    \
    OPERATIONS(X, 64, uint64_t, int64_t, __uint128_t, VECTOR, SCALAR, sdiv_wide, udiv_wide)

#define DEFINE(bits, op, effort, count, Out, In, value) \
    LOOP(op##_##bits, effort, NULL, count, Out, In, In, In, value)
EVERY_WIDTH(DEFINE)

#define DEFINE_MIXED(bits, U, S, usual)                                                        \
    LOOP(OFFSET_##bits, VECTOR, NULL, 3, uint64_t, uint64_t, S, uint64_t, a + (uint64_t)b * c) \
    LOOP(SELECT_##bits, usual, NULL, 3, U, uint8_t, U, U, a ? b : c)
DEFINE_MIXED(8, uint8_t, int8_t, VECTOR)
DEFINE_MIXED(16, uint16_t, int16_t, VECTOR)
DEFINE_MIXED(32, uint32_t, int32_t, HOT)
DEFINE_MIXED(64, uint64_t, int64_t, VECTOR)

#define ENTRY(bits, op, ...) [TS_OP_##op][TS_I##bits] = op##_##bits,
static TsLoop *const loops[TS_OP_COUNT][TS_I64 + 1] = {
    [TS_OP_AND][TS_I1] = AND_8,
    [TS_OP_OR][TS_I1] = OR_8,
    [TS_OP_XOR][TS_I1] = XOR_8,
    [TS_OP_OFFSET] = {[TS_I8] = OFFSET_8, OFFSET_16, OFFSET_32, OFFSET_64},
    [TS_OP_SELECT] = {[TS_I8] = SELECT_8, SELECT_16, SELECT_32, SELECT_64},
    EVERY_WIDTH(ENTRY)};

TsLoop *LEVEL(integer_loop)(TsOpcode op, TsScalar type) {
    return loops[op][type];
}
