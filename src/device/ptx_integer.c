// PTX's moves, integer arithmetic and bit operations.
#include "device/bits.h"
#include "device/ptx_step.h"
#include "device/rounding.h"

static TsWide value(const TsPtxStep *step, uint64_t word) {
    return ts_ptx_integer(step->type, word);
}

static uint64_t saturated(const TsPtxStep *step, TsWide exact) {
    return (uint64_t)(step->modifiers & PTX_SAT ? ts_clamp_integer(exact, 32, true) : exact);
}

static uint64_t rectified(const TsPtxStep *step, TsWide exact) {
    return step->modifiers & PTX_RELU && exact < 0 ? 0 : (uint64_t)exact;
}

static uint64_t move(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return in[0];
}

static uint64_t add(const TsPtxStep *step, const uint64_t *in) {
    return saturated(step, value(step, in[0]) + value(step, in[1]));
}

static uint64_t subtract(const TsPtxStep *step, const uint64_t *in) {
    return saturated(step, value(step, in[0]) - value(step, in[1]));
}

static uint64_t multiply_add(const TsPtxStep *step, const uint64_t *in) {
    __uint128_t product = (__uint128_t)value(step, in[0]) * (__uint128_t)value(step, in[1]);
    if (!(step->modifiers & PTX_HI))
        return (uint64_t)product + in[2];
    return saturated(step,
                     value(step, (uint64_t)(product >> step->type->bits)) + value(step, in[2]));
}

static uint64_t multiply_add_24(const TsPtxStep *step, const uint64_t *in) {
    TsPtxType narrow = {.kind = step->type->kind, .bits = 24};
    TsWide product = ts_ptx_integer(&narrow, in[0]) * ts_ptx_integer(&narrow, in[1]);
    return (uint64_t)(step->modifiers & PTX_HI ? product >> 16 : product) + in[2];
}

// PTX leaves a division by zero to the machine, which gives all ones.
static uint64_t divide(const TsPtxStep *step, const uint64_t *in) {
    TsWide divisor = value(step, in[1]);
    return divisor ? (uint64_t)(value(step, in[0]) / divisor) : UINT64_MAX;
}

static uint64_t remainder_of(const TsPtxStep *step, const uint64_t *in) {
    TsWide divisor = value(step, in[1]);
    return divisor ? (uint64_t)(value(step, in[0]) % divisor) : UINT64_MAX;
}

static uint64_t negate(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return -in[0];
}

// Also `abs`, whose missing sources are zero.
static uint64_t distance_add(const TsPtxStep *step, const uint64_t *in) {
    TsWide difference = value(step, in[0]) - value(step, in[1]);
    return (uint64_t)(difference < 0 ? -difference : difference) + in[2];
}

static uint64_t minimum(const TsPtxStep *step, const uint64_t *in) {
    TsWide a = value(step, in[0]), b = value(step, in[1]);
    return rectified(step, a < b ? a : b);
}

static uint64_t maximum(const TsPtxStep *step, const uint64_t *in) {
    TsWide a = value(step, in[0]), b = value(step, in[1]);
    return rectified(step, a > b ? a : b);
}

// `count` parts of the first source, times as many bytes of the second.
static uint64_t dot_product(const TsPtxStep *step, const uint64_t *in, int count) {
    TsPtxType part = {.kind = step->type->kind, .bits = 32 / count};
    TsPtxType byte = {.kind = step->source_type->kind, .bits = 8};
    uint64_t bytes = step->modifiers & PTX_HI ? in[1] >> 16 : in[1], sum = in[2];
    for (int i = 0; i < count; i++)
        sum += (uint64_t)(ts_ptx_integer(&part, in[0] >> part.bits * i) *
                          ts_ptx_integer(&byte, bytes >> 8 * i));
    return sum;
}

static uint64_t dot_product_4(const TsPtxStep *step, const uint64_t *in) {
    return dot_product(step, in, 4);
}

static uint64_t dot_product_2(const TsPtxStep *step, const uint64_t *in) {
    return dot_product(step, in, 2);
}

static uint64_t bitwise_and(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return in[0] & in[1];
}

static uint64_t bitwise_or(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return in[0] | in[1];
}

static uint64_t bitwise_xor(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return in[0] ^ in[1];
}

static uint64_t bitwise_not(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return ~in[0];
}

static uint64_t logical_not(const TsPtxStep *step, const uint64_t *in) {
    return value(step, in[0]) == 0;
}

static uint64_t truth_table(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (in[3] >> row & 1)
            result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) &
                      (row & 1 ? in[2] : ~in[2]);
    return result;
}

static uint64_t permute(const TsPtxStep *step, const uint64_t *in) {
    uint64_t selector =
        step->modifiers & PTX_PERMUTATION ? step->choice >> 16 * (in[2] & 3) : in[2];
    return ts_permute_bytes((uint32_t)in[0], (uint32_t)in[1], (uint32_t)selector);
}

static int shift_amount(const TsPtxStep *step, uint64_t word) {
    uint32_t amount = step->modifiers & PTX_WRAP ? word & 31 : (uint32_t)word;
    return amount < (uint32_t)step->type->bits ? (int)amount : step->type->bits;
}

static uint64_t shift_left(const TsPtxStep *step, const uint64_t *in) {
    return (uint64_t)((__uint128_t)in[0] << shift_amount(step, in[1]));
}

static uint64_t shift_right(const TsPtxStep *step, const uint64_t *in) {
    return (uint64_t)(value(step, in[0]) >> shift_amount(step, in[1]));
}

static uint64_t funnel_left(const TsPtxStep *step, const uint64_t *in) {
    return (in[1] << 32 | (uint32_t)in[0]) << shift_amount(step, in[2]) >> 32;
}

static uint64_t funnel_right(const TsPtxStep *step, const uint64_t *in) {
    return (in[1] << 32 | (uint32_t)in[0]) >> shift_amount(step, in[2]);
}

static uint64_t extend_field(const TsPtxStep *step, uint64_t field, int length) {
    TsPtxType narrow = {.kind = step->type->kind, .bits = length};
    return length ? (uint64_t)ts_ptx_integer(&narrow, field) : 0;
}

// The position or the length of a field. Only the 32-bit forms ignore all but its low byte.
static int field_bound(const TsPtxStep *step, uint64_t word) {
    return shift_amount(step, step->type->bits == 32 ? word & 0xff : word);
}

static uint64_t extract_field(const TsPtxStep *step, const uint64_t *in) {
    uint64_t field = (uint64_t)(value(step, in[0]) >> field_bound(step, in[1]));
    return extend_field(step, field, field_bound(step, in[2]));
}

static uint64_t insert_field(const TsPtxStep *step, const uint64_t *in) {
    int position = field_bound(step, in[2]);
    if (position == step->type->bits)
        return in[1];
    uint64_t mask = ts_low_bits(field_bound(step, in[3])) << position;
    return (in[1] & ~mask) | (in[0] << position & mask);
}

static uint64_t extend(const TsPtxStep *step, const uint64_t *in) {
    return extend_field(step, in[0], shift_amount(step, in[1]));
}

static uint64_t field_mask(const TsPtxStep *step, const uint64_t *in) {
    return ts_low_bits(shift_amount(step, in[1])) << shift_amount(step, in[0]);
}

static uint64_t count_ones(const TsPtxStep *step, const uint64_t *in) {
    return (uint64_t)__builtin_popcountll((uint64_t)value(step, in[0]));
}

static uint64_t count_leading_zeros(const TsPtxStep *step, const uint64_t *in) {
    return (uint64_t)(step->type->bits - ts_bit_length((uint64_t)value(step, in[0])));
}

static uint64_t reverse(const TsPtxStep *step, const uint64_t *in) {
    return ts_reverse_bits(in[0], step->type->bits);
}

// The highest bit that differs from the sign.
static uint64_t find_bit(const TsPtxStep *step, const uint64_t *in) {
    TsWide number = value(step, in[0]);
    int length = ts_bit_length((uint64_t)(number < 0 ? ~number : number));
    if (length && step->modifiers & PTX_SHIFTAMT)
        return (uint64_t)(step->type->bits - length);
    return (uint64_t)length - 1;
}

enum {
    INTEGERS_32 = PTX_U32 | PTX_S32,
    INTEGERS_32_64 = INTEGERS_32 | PTX_U64 | PTX_S64,
    WIDENABLE = INTEGERS_32 | PTX_U16 | PTX_S16,
    PAIRS = PTX_U16X2 | PTX_S16X2,
    BITS_32_64 = PTX_B32 | PTX_B64,
    LOGICAL = PTX_PRED | PTX_BITS,
    PLAIN = PTX_PRED | PTX_INTEGERS | PTX_F32 | PTX_F64,
    HALF = PTX_LO | PTX_HI,
    OVERSHIFT = PTX_WRAP | PTX_CLAMP,
};

const TsPtxForm ts_ptx_integer_forms[] = {
    {"mov", "vv", move, .types = PTX_BITS},
    {"mov", "tt", move, .types = PLAIN},
    {"add", "ttt", add, .types = PTX_INTEGERS | PAIRS},
    {"add", "ttt", add, .types = PTX_S32, .one_of = PTX_SAT},
    {"sub", "ttt", subtract, .types = PTX_INTEGERS},
    {"sub", "ttt", subtract, .types = PTX_S32, .one_of = PTX_SAT},
    {"mul", "ttt", multiply_add, .types = PTX_INTEGERS, .one_of = HALF},
    {"mul", "wtt", multiply_add, .types = WIDENABLE, .one_of = PTX_WIDE},
    {"mad", "tttt", multiply_add, .types = PTX_INTEGERS, .one_of = HALF},
    {"mad", "tttt", multiply_add, .types = PTX_S32, .one_of = PTX_HI, .optional = PTX_SAT},
    {"mad", "wttw", multiply_add, .types = WIDENABLE, .one_of = PTX_WIDE},
    {"mul24", "ttt", multiply_add_24, .types = INTEGERS_32, .one_of = HALF},
    {"mad24", "tttt", multiply_add_24, .types = INTEGERS_32, .one_of = HALF},
    {"div", "ttt", divide, .types = PTX_INTEGERS},
    {"rem", "ttt", remainder_of, .types = PTX_INTEGERS},
    {"neg", "tt", negate, .types = PTX_SIGNED},
    {"abs", "tt", distance_add, .types = PTX_SIGNED},
    {"sad", "tttt", distance_add, .types = PTX_INTEGERS},
    {"min", "ttt", minimum, .types = PTX_INTEGERS | PAIRS},
    {"min", "ttt", minimum, .types = PTX_S32 | PTX_S16X2, .one_of = PTX_RELU},
    {"max", "ttt", maximum, .types = PTX_INTEGERS | PAIRS},
    {"max", "ttt", maximum, .types = PTX_S32 | PTX_S16X2, .one_of = PTX_RELU},
    {"dp4a", "uuuu", dot_product_4, .types = INTEGERS_32, .source_types = INTEGERS_32},
    {"dp2a", "uuuu", dot_product_2, .types = INTEGERS_32, .source_types = INTEGERS_32,
     .one_of = HALF},
    {"and", "ttt", bitwise_and, .types = LOGICAL},
    {"or", "ttt", bitwise_or, .types = LOGICAL},
    {"xor", "ttt", bitwise_xor, .types = LOGICAL},
    {"not", "tt", bitwise_not, .types = LOGICAL},
    {"cnot", "tt", logical_not, .types = PTX_BITS},
    {"lop3", "ttttu", truth_table, .types = PTX_B32},
    {"prmt", "tttt", permute, .types = PTX_B32, .optional = PTX_PERMUTATION},
    {"shl", "ttu", shift_left, .types = PTX_BITS},
    {"shr", "ttu", shift_right, .types = PTX_BITS | PTX_INTEGERS},
    {"shf.l", "tttu", funnel_left, .types = PTX_B32, .one_of = OVERSHIFT},
    {"shf.r", "tttu", funnel_right, .types = PTX_B32, .one_of = OVERSHIFT},
    {"bfe", "ttuu", extract_field, .types = INTEGERS_32_64},
    {"bfi", "tttuu", insert_field, .types = BITS_32_64},
    {"szext", "ttu", extend, .types = INTEGERS_32, .one_of = OVERSHIFT},
    {"bmsk", "tuu", field_mask, .types = PTX_B32, .one_of = OVERSHIFT},
    {"popc", "ut", count_ones, .types = BITS_32_64},
    {"clz", "ut", count_leading_zeros, .types = BITS_32_64},
    {"brev", "tt", reverse, .types = BITS_32_64},
    {"bfind", "ut", find_bit, .types = INTEGERS_32_64, .optional = PTX_SHIFTAMT},
    {0},
};
