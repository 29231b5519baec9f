// Reductions of rows. A row is dealt out to running totals, which are then joined pairwise. Their
// number is the same on every level, so sums and products are too.
#include "simd/level.h"

enum { MANY_TOTALS = 64, FEW_TOTALS = 16 };

// A total is as wide as a lane, but need not be of its type.
typedef struct {
    size_t bytes;
    void (*start)(void *totals, const void *lanes, size_t i);
    void (*add)(void *totals, const void *lanes, size_t i);
    void (*join)(void *totals, size_t i, size_t other);
    void (*finish)(void *out, const void *total);
} Folder;

INLINE void start(Folder folder, void *totals, const char *lanes, size_t count) {
    EACH_TOTAL
    for (size_t i = 0; i < count; i++)
        folder.start(totals, lanes, i);
}

// Adds `count` lanes at a time while there are as many, and returns where it stopped.
INLINE const char *add(Folder folder, void *totals, const char *lanes, const char *end,
                       size_t count) {
    ONE_BY_ONE
    for (; (size_t)(end - lanes) >= count * folder.bytes; lanes += count * folder.bytes) {
        EACH_TOTAL
        for (size_t i = 0; i < count; i++)
            folder.add(totals, lanes, i);
    }
    return lanes;
}

INLINE void halve(Folder folder, void *totals, size_t half) {
    EACH_TOTAL
    for (size_t i = 0; i < half; i++)
        folder.join(totals, i, half + i);
}

INLINE void fold_rows(Folder folder, void *totals, char *out, const char *data,
                      ptrdiff_t row_stride, size_t rows, size_t columns) {
    ONE_BY_ONE
    for (size_t row = 0; row < rows; row++) {
        const char *lanes = data + (ptrdiff_t)row * row_stride,
                   *end = lanes + columns * folder.bytes;
        if (columns < FEW_TOTALS) {
            folder.start(totals, lanes, 0);
            lanes += folder.bytes;
        } else {
            if (columns < MANY_TOTALS) {
                start(folder, totals, lanes, FEW_TOTALS);
                lanes += FEW_TOTALS * folder.bytes;
            } else {
                start(folder, totals, lanes, MANY_TOTALS);
                lanes = add(folder, totals, lanes + MANY_TOTALS * folder.bytes, end, MANY_TOTALS);
                halve(folder, totals, 32);
                halve(folder, totals, 16);
            }
            lanes = add(folder, totals, lanes, end, FEW_TOTALS);
            halve(folder, totals, 8);
            halve(folder, totals, 4);
            halve(folder, totals, 2);
            folder.join(totals, 0, 1);
        }
        ONE_BY_ONE
        for (; lanes < end; lanes += folder.bytes)
            folder.add(totals, lanes, 0);
        folder.finish(out + row * folder.bytes, totals);
    }
}

// Defines the TsFold `name`. `enter` makes a total of the lane x, `value` joins the totals a and b,
// and `leave` makes a lane of the total x.
#define FOLD(name, T, enter, value, leave)                                                      \
    INLINE T name##_enter(T x) {                                                                \
        return (T)(enter);                                                                      \
    }                                                                                           \
    INLINE T name##_value(T a, T b) {                                                           \
        return (T)(value);                                                                      \
    }                                                                                           \
    INLINE void name##_start(void *totals, const void *lanes, size_t i) {                       \
        ((T *)totals)[i] = name##_enter(((const T *)lanes)[i]);                                 \
    }                                                                                           \
    INLINE void name##_add(void *totals, const void *lanes, size_t i) {                         \
        ((T *)totals)[i] = name##_value(((T *)totals)[i], name##_enter(((const T *)lanes)[i])); \
    }                                                                                           \
    INLINE void name##_join(void *totals, size_t i, size_t other) {                             \
        ((T *)totals)[i] = name##_value(((T *)totals)[i], ((T *)totals)[other]);                \
    }                                                                                           \
    INLINE void name##_finish(void *out, const void *total) {                                   \
        T x = *(const T *)total;                                                                \
        *(T *)out = (T)(leave);                                                                 \
    }                                                                                           \
    static void name(void *out, const char *data, ptrdiff_t row_stride, size_t rows,            \
                     size_t columns) {                                                          \
        _Alignas(VECTOR_BYTES) T totals[MANY_TOTALS];                                           \
        Folder folder = {sizeof(T), name##_start, name##_add, name##_join, name##_finish};      \
        fold_rows(folder, totals, out, data, row_stride, rows, columns);                        \
    }

// X(type, operation, type of a total, enter, value, leave).
#define INTEGER_FOLDS(X, type, U, S)      \
    X(type, ADD, U, x, a + b, x)          \
    X(type, MUL, U, x, 1U * a * b, x)     \
    X(type, AND, U, x, (a & b), x)        \
    X(type, OR, U, x, a | b, x)           \
    X(type, XOR, U, x, a ^ b, x)          \
    X(type, SMIN, S, x, a < b ? a : b, x) \
    X(type, SMAX, S, x, a > b ? a : b, x) \
    X(type, UMIN, U, x, a < b ? a : b, x) \
    X(type, UMAX, U, x, a > b ? a : b, x)

// Floats are compared as integers, which puts -0 below +0 and is quicker. Flipping the magnitude of
// a negative number makes the orders agree; a NaN is given the end at which it wins, or loses.
#define FLIPPED(bits) (x ^ (x >> (bits - 1) & INT##bits##_MAX))
#define RANK(bits, of_nan) \
    (__builtin_isnan(ts_f##bits##_from_bits(x)) ? INT##bits##_##of_nan : FLIPPED(bits))

#define FLOAT_FOLDS(X, type, bits, F, S)                               \
    X(type, FADD, F, x, a + b, x)                                      \
    X(type, FMUL, F, x, (a * b), x)                                    \
    X(type, FMIN, S, RANK(bits, MIN), a < b ? a : b, FLIPPED(bits))    \
    X(type, FMAX, S, RANK(bits, MAX), a > b ? a : b, FLIPPED(bits))    \
    X(type, FMINNUM, S, RANK(bits, MAX), a < b ? a : b, FLIPPED(bits)) \
    X(type, FMAXNUM, S, RANK(bits, MIN), a > b ? a : b, FLIPPED(bits))

#define EVERY_TYPE(X)                        \
    INTEGER_FOLDS(X, I8, uint8_t, int8_t)    \
    INTEGER_FOLDS(X, I16, uint16_t, int16_t) \
    INTEGER_FOLDS(X, I32, uint32_t, int32_t) \
    INTEGER_FOLDS(X, I64, uint64_t, int64_t) \
    FLOAT_FOLDS(X, F32, 32, float, int32_t)  \
    FLOAT_FOLDS(X, F64, 64, double, int64_t)

#define DEFINE(type, op, ...) FOLD(op##_##type, __VA_ARGS__)
EVERY_TYPE(DEFINE)

#define ENTRY(type, op, ...) [TS_OP_##op][TS_##type] = op##_##type,
static TsFold *const folds[TS_OP_COUNT][TS_SCALAR_COUNT] = {[TS_OP_AND][TS_I1] = AND_I8,
                                                            [TS_OP_OR][TS_I1] = OR_I8,
                                                            [TS_OP_XOR][TS_I1] = XOR_I8,
                                                            EVERY_TYPE(ENTRY)};

TsFold *LEVEL(fold)(TsOpcode op, TsScalar type) {
    return folds[op][type];
}
