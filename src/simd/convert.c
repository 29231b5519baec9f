// Conversions. One to or from a narrow float is two loops, with f32 between them.
#include "simd/formats.h"
#include "simd/walk.h"

#define CONVERSION(name, effort, To, From, value) \
    LOOP(name, effort, NULL, 1, To, From, From, From, value)

// Every lane of `first` becomes an f32, and then a lane of `second`.
NOINLINE void through_f32(void *out, const TsRows *operand, size_t rows, size_t columns,
                          TsLoop *first, size_t from_bytes, TsLoop *second, size_t to_bytes) {
    enum { CHUNK = 1024 };
    _Alignas(VECTOR_BYTES) float between[CHUNK];
    const TsRows middle = {.data = (const char *)between};
    size_t chunk_rows = columns < CHUNK ? CHUNK / columns : 1;
    size_t step = operand->repeats ? 0 : from_bytes;
    for (size_t row = 0; row < rows; row += chunk_rows) {
        for (size_t column = 0; column < columns; column += CHUNK) {
            size_t height = smaller(chunk_rows, rows - row),
                   width = smaller(CHUNK, columns - column);
            TsRows part = *operand;
            part.data += (ptrdiff_t)row * part.row_stride + (ptrdiff_t)(column * step);
            first(between, &part, height, width);
            second((char *)out + (row * columns + column) * to_bytes, &middle, 1, height * width);
        }
    }
}

#define CHAIN(name, first, from_bits, second, to_bits)                                            \
    static void name(void *out, const TsRows *operands, size_t rows, size_t columns) {            \
        through_f32(out, operands, rows, columns, first, (from_bits) / 8, second, (to_bits) / 8); \
    }

// Between integers.

#define WIDTH_PAIRS(X) X(8, 16) X(8, 32) X(8, 64) X(16, 32) X(16, 64) X(32, 64)

#define DEFINE_RESIZES(few, many)                                             \
    CONVERSION(sext_##few##_##many, VECTOR, int##many##_t, int##few##_t, a)   \
    CONVERSION(zext_##few##_##many, VECTOR, uint##many##_t, uint##few##_t, a) \
    CONVERSION(trunc_##many##_##few, VECTOR, uint##few##_t, uint##many##_t, a)
WIDTH_PAIRS(DEFINE_RESIZES)

// Between integers and wide floats. The GPU turns a NaN into the top bit if either has 64 bits.

#define TOP_BIT(bits) (UINT64_C(1) << ((bits)-1))
#define FROM_NAN(bits) (sizeof a == 8 || (bits) == 64 ? TOP_BIT(bits) : 0)
#define SATURATED(T, bits, low, high, beyond) \
    (a >= (beyond) ? (T)(high) : a > (low) ? (T)a : a == a ? (T)(low) : (T)FROM_NAN(bits))

// It has no cast to 8 bits, so those saturate at `range` = 16 bits and then wrap.
#define DEFINE_CASTS(bits, range, f, F, effort)                                                  \
    CONVERSION(sitof_##bits##_##f, effort, F, int##bits##_t, a)                                  \
    CONVERSION(uitof_##bits##_##f, effort, F, uint##bits##_t, a)                                 \
    CONVERSION(                                                                                  \
        ftosi_##f##_##bits, effort, int##bits##_t, F,                                            \
        SATURATED(int##range##_t, range, INT##range##_MIN, INT##range##_MAX, (F)TOP_BIT(range))) \
    CONVERSION(ftoui_##f##_##bits, effort, uint##bits##_t, F,                                    \
               SATURATED(uint##range##_t, range, 0, UINT##range##_MAX, 2 * (F)TOP_BIT(range)))
DEFINE_CASTS(8, 16, F32, float, VECTOR)
DEFINE_CASTS(16, 16, F32, float, VECTOR)
DEFINE_CASTS(32, 32, F32, float, VECTOR)
DEFINE_CASTS(64, 64, F32, float, VECTOR)
DEFINE_CASTS(8, 16, F64, double, SCALAR)
DEFINE_CASTS(16, 16, F64, double, SCALAR)
DEFINE_CASTS(32, 32, F64, double, VECTOR)
DEFINE_CASTS(64, 64, F64, double, VECTOR)

// Between wide floats, and to an f32 that is going to be rounded again.

CONVERSION(copy_F32, VECTOR, uint32_t, uint32_t, a)
CONVERSION(copy_F64, VECTOR, uint64_t, uint64_t, a)
CONVERSION(F32_to_F64, VECTOR, double, float, a)
CONVERSION(nearest_F64_F32, VECTOR, float, double, a)
CONVERSION(to_zero_F64_F32, VECTOR, float, double, f32_toward_zero(a))
CONVERSION(odd_F64, VECTOR, float, double, f32_to_odd(a))
CONVERSION(odd_signed_32, VECTOR, float, int32_t, f32_to_odd(a))
CONVERSION(odd_unsigned_32, VECTOR, float, uint32_t, f32_to_odd(a))
CONVERSION(odd_signed_64, SCALAR, float, int64_t, signed_to_odd(a))
CONVERSION(odd_unsigned_64, SCALAR, float, uint64_t, unsigned_to_odd(a))

// Between f32 and narrow floats.

#ifdef __F16C__
#include "simd/f16c.h"
#define F16_BLOCK(name) name
#else
#define F16_BLOCK(name) NULL
#endif
#define NO_BLOCK(name) NULL

#define DEFINE_NARROW(f, T, block)                                                      \
    LOOP(widen_##f, VECTOR, block(f16c_widen), 1, float, T, T, T, widen(FORMAT_##f, a)) \
    LOOP(nearest_##f, VECTOR, block(f16c_nearest), 1, T, float, float, float,           \
         narrow(FORMAT_##f, a, true))                                                   \
    LOOP(to_zero_##f, VECTOR, block(f16c_to_zero), 1, T, float, float, float,           \
         narrow(FORMAT_##f, a, false))
// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): it loses track of a chain's first loop.
DEFINE_NARROW(F8E4M3, uint8_t, NO_BLOCK)
DEFINE_NARROW(F8E5M2, uint8_t, NO_BLOCK)
DEFINE_NARROW(F16, uint16_t, F16_BLOCK)
DEFINE_NARROW(BF16, uint16_t, NO_BLOCK)
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)

// Between narrow floats and the rest. Each list gives, for the narrow float `f`, the other types
// and the loops that take them to f32 with at most a rounding to odd.

#define INTEGERS(X, f)                       \
    X(f, 8, sitof_8_F32, uitof_8_F32)        \
    X(f, 16, sitof_16_F32, uitof_16_F32)     \
    X(f, 32, odd_signed_32, odd_unsigned_32) \
    X(f, 64, odd_signed_64, odd_unsigned_64)

#define FLOATS(X, f)              \
    X(f, F8E4M3, 8, widen_F8E4M3) \
    X(f, F8E5M2, 8, widen_F8E5M2) \
    X(f, F16, 16, widen_F16)      \
    X(f, BF16, 16, widen_BF16)    \
    X(f, F64, 64, odd_F64)

#define NARROW_FLOATS(X) X(F8E4M3) X(F8E5M2) X(F16) X(BF16)

#define CHAIN_INTEGER(f, width, from_signed, from_unsigned)                          \
    CHAIN(sitof_##width##_##f, from_signed, width, nearest_##f, FORMAT_##f.bits)     \
    CHAIN(uitof_##width##_##f, from_unsigned, width, nearest_##f, FORMAT_##f.bits)   \
    CHAIN(ftosi_##f##_##width, widen_##f, FORMAT_##f.bits, ftosi_F32_##width, width) \
    CHAIN(ftoui_##f##_##width, widen_##f, FORMAT_##f.bits, ftoui_F32_##width, width)

#define CHAIN_FLOAT(f, from, width, to_f32)                                  \
    CHAIN(nearest_##from##_##f, to_f32, width, nearest_##f, FORMAT_##f.bits) \
    CHAIN(to_zero_##from##_##f, to_f32, width, to_zero_##f, FORMAT_##f.bits)

#define DEFINE_CHAINS(f)       \
    INTEGERS(CHAIN_INTEGER, f) \
    FLOATS(CHAIN_FLOAT, f)     \
    CHAIN(f##_to_F64, widen_##f, FORMAT_##f.bits, F32_to_F64, 64)
NARROW_FLOATS(DEFINE_CHAINS)

// No pair of types has more than two conversions: the second is unsigned, or rounds toward zero.

#define RESIZE_ENTRIES(few, many)                                         \
    [TS_I##few][TS_I##many] = {sext_##few##_##many, zext_##few##_##many}, \
    [TS_I##many][TS_I##few] = {trunc_##many##_##few},

#define INTEGER_ENTRIES(f, width, ...)                                  \
    [TS_I##width][TS_##f] = {sitof_##width##_##f, uitof_##width##_##f}, \
    [TS_##f][TS_I##width] = {ftosi_##f##_##width, ftoui_##f##_##width},

#define FLOAT_ENTRY(f, from, ...) \
    [TS_##from][TS_##f] = {nearest_##from##_##f, to_zero_##from##_##f},

#define NARROW_ENTRIES(f)                                                                     \
    [TS_F32][TS_##f] = {nearest_##f, to_zero_##f}, [TS_##f][TS_F32] = {widen_##f, widen_##f}, \
    [TS_##f][TS_F64] = {f##_to_F64, f##_to_F64},                                              \
    INTEGERS(INTEGER_ENTRIES, f) FLOATS(FLOAT_ENTRY, f)

static TsLoop *const loops[TS_SCALAR_COUNT][TS_SCALAR_COUNT][2] = {
    [TS_F32][TS_F32] = {copy_F32, copy_F32},
    [TS_F32][TS_F64] = {F32_to_F64, F32_to_F64},
    [TS_F64][TS_F32] = {nearest_F64_F32, to_zero_F64_F32},
    [TS_F64][TS_F64] = {copy_F64, copy_F64},
    // clang-format off
    WIDTH_PAIRS(RESIZE_ENTRIES)
    INTEGERS(INTEGER_ENTRIES, F32)
    INTEGERS(INTEGER_ENTRIES, F64)
    NARROW_FLOATS(NARROW_ENTRIES)
    // clang-format on
};

TsLoop *LEVEL(convert)(TsOpcode op, TsScalar from, TsScalar to, TsRounding rounding) {
    bool is_unsigned = op == TS_OP_ZEXT || op == TS_OP_UITOF || op == TS_OP_FTOUI;
    return loops[from][to][op == TS_OP_FCONVERT ? rounding == TS_ROUND_TO_ZERO : is_unsigned];
}
