// Expands the rows of libdevice.def twice: into a function each, then into the table of them.
#include "device/libdevice.h"

#include "base/trap.h"
#include "device/bits.h"
#include "device/rounding.h"
#include "device/special.h"

#include <float.h>
#include <math.h>

// The kinds of operand and result that a row can name: the lane's type, the value that a word gives
// to the row's expression, and the word that the expression's value gives back. FTZ is an f32 whose
// subnormals count as zero, and RAW is the bits of an f32.
#define LANE_F64 TS_F64
#define LANE_F32 TS_F32
#define LANE_FTZ TS_F32
#define LANE_RAW TS_F32
#define LANE_I32 TS_I32
#define LANE_U32 TS_I32
#define LANE_I64 TS_I64
#define LANE_U64 TS_I64

#define READ_F64(word) ts_f64_from_bits(word)
#define READ_F32(word) ((double)ts_f32_from_bits((uint32_t)(word)))
#define READ_FTZ(word) READ_F32(ts_flush_subnormal(TS_F32, word))
#define READ_RAW(word) ((uint32_t)(word))
#define READ_I32(word) ((int32_t)(word))
#define READ_U32(word) ((uint32_t)(word))
#define READ_I64(word) ((int64_t)(word))
#define READ_U64(word) (word)

#define WRITE_F64(value, rounding) ts_f64_to_bits(value)
#define WRITE_F32(value, rounding) ts_round_to_bits(TS_F32, value, rounding)
#define WRITE_FTZ(value, rounding) ts_round_and_flush(TS_F32, value, rounding)
#define WRITE_RAW(value, rounding) ((uint32_t)(value))
#define WRITE_I32(value, rounding) ((uint32_t)(value))
#define WRITE_U32(value, rounding) ((uint32_t)(value))
#define WRITE_I64(value, rounding) ((uint64_t)(value))
#define WRITE_U64(value, rounding) (value)

// A row gives a name, the result's kind, the number of operands, the kind of the first and of the
// rest, and an expression over the operands x, y, z and w.
#define FUNCTION(name, result, count, first, rest, expression) \
    ROW(name, result, count, first, rest, TS_ROUND_NEAREST, expression)

// `name` on f64 and `namef` on f32.
#define BOTH_WIDTHS(name, narrow_result, count, narrow_operand, expression) \
    FUNCTION(name, F64, count, F64, F64, expression)                        \
    FUNCTION(name##f, narrow_result, count, narrow_operand, narrow_operand, expression)

// Four functions, whose expression may also use `rounding`.
#define EACH_ROUNDING(name, result, count, operand, expression)                   \
    ROW(name##_rn, result, count, operand, operand, TS_ROUND_NEAREST, expression) \
    ROW(name##_rz, result, count, operand, operand, TS_ROUND_TO_ZERO, expression) \
    ROW(name##_rd, result, count, operand, operand, TS_ROUND_DOWN, expression)    \
    ROW(name##_ru, result, count, operand, operand, TS_ROUND_UP, expression)

static long double norm(double x, double y, double z, double w) {
    return hypotl(hypotl(x, y), hypotl(z, w));
}

// libm gives NaN for a signalling NaN even where the other operand decides the result.
static double quiet_power(double x, double y) {
    return x == 1 || y == 0 ? 1 : y == 2 ? x * x : pow(x, y);
}

static double next_normal_float(double from, double toward) {
    if (from == 0 && fabs(toward) > 0)
        return copysign(FLT_MIN, toward);
    return nextafterf((float)from, (float)toward);
}

static double round_product(TsScalar type, double product) {
    return type == TS_F64 ? product : READ_F32(WRITE_FTZ(product, TS_ROUND_NEAREST));
}

// By repeated squaring, which gathers the rounding errors that the GPU's answer has.
static double integer_power(TsScalar type, double base, int32_t exponent) {
    double power = 1;
    for (uint32_t left = exponent < 0 ? -(uint32_t)exponent : (uint32_t)exponent; left; left /= 2) {
        if (left & 1)
            power = round_product(type, power * base);
        base = round_product(type, base * base);
    }
    return exponent < 0 ? 1 / power : power;
}

// What `ilogb` gives for a zero or a NaN differs from one libm to the next.
static int32_t binary_exponent(double x) {
    return x == 0 || isnan(x) ? INT32_MIN : isinf(x) ? INT32_MAX : ilogb(x);
}

static uint64_t to_long_long(double integral) {
    return ts_float_to_integer(TS_F64, integral, 64, true, TS_ROUND_TO_ZERO);
}

static uint64_t distance(int64_t x, int64_t y) {
    return x < y ? (uint64_t)y - (uint64_t)x : (uint64_t)x - (uint64_t)y;
}

#define ROW(name, result, count, first, rest, mode, expression)     \
    static uint64_t call_##name(const uint64_t *operands) {         \
        const TsRounding rounding = mode;                           \
        __auto_type x = READ_##first(operands[0]);                  \
        __auto_type y = READ_##rest((count) > 1 ? operands[1] : 0); \
        __auto_type z = READ_##rest((count) > 2 ? operands[2] : 0); \
        __auto_type w = READ_##rest((count) > 3 ? operands[3] : 0); \
        (void)rounding, (void)y, (void)z, (void)w;                  \
        return WRITE_##result(expression, rounding);                \
    }
#include "device/libdevice.def"
#undef ROW

#define ROW(name, result, count, first, rest, mode, expression) \
    {"__nv_" #name,                                             \
     LANE_##result,                                             \
     count,                                                     \
     {LANE_##first, LANE_##rest, LANE_##rest, LANE_##rest},     \
     call_##name},
static const TsLibdeviceFunction functions[] = {
#include "device/libdevice.def"
};
#undef ROW

const TsLibdeviceFunction *ts_libdevice_find(const char *symbol) {
    for (size_t i = 0; i < TS_COUNT(functions); i++)
        if (strcmp(functions[i].symbol, symbol) == 0)
            return &functions[i];
    return NULL;
}
