// PTX's comparisons and selections.
#include "device/bits.h"
#include "device/ptx_step.h"
#include "device/rounding.h"

#include <math.h>

static bool holds(const TsPtxStep *step, const uint64_t *in, int element) {
    const TsPtxType *type = step->source_type;
    uint64_t first = in[0] >> type->bits * element, second = in[1] >> type->bits * element;
    if (type->kind == PTX_KIND_FLOAT) {
        double a = ts_ptx_float(step, type, first), b = ts_ptx_float(step, type, second);
        return step->choice & (a < b    ? PTX_LESS
                               : a > b  ? PTX_GREATER
                               : a == b ? PTX_EQUAL
                                        : PTX_UNORDERED);
    }
    TsWide a = ts_ptx_integer(type, first), b = ts_ptx_integer(type, second);
    return step->choice & (a < b ? PTX_LESS : a > b ? PTX_GREATER : PTX_EQUAL);
}

static unsigned combine(const TsPtxStep *step, bool truth, uint64_t predicate) {
    return step->modifiers & PTX_LOGIC ? step->logic >> ((truth ? 2 : 0) + (predicate & 1)) & 1
                                       : truth;
}

// The second predicate is for the second element of a pair, or else for the opposite comparison.
static uint64_t set_predicates(const TsPtxStep *step, const uint64_t *in) {
    bool first = holds(step, in, 0);
    bool second = step->type->elements == 2 ? holds(step, in, 1) : !first;
    return combine(step, first, in[2]) | combine(step, second, in[2]) << 1;
}

static uint64_t set(const TsPtxStep *step, const uint64_t *in) {
    const TsPtxType *type = step->type;
    int elements = step->source_type->elements, bits = type->bits * type->elements / elements;
    uint64_t truth = type->kind == PTX_KIND_FLOAT
                         ? ts_round_to_bits(type->scalar, 1, TS_ROUND_NEAREST)
                         : ts_low_bits(bits);
    uint64_t result = 0;
    for (int i = 0; i < elements; i++)
        result |= truth * combine(step, holds(step, in, i), in[2]) << bits * i;
    return result;
}

static uint64_t select_by_predicate(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return in[2] & 1 ? in[0] : in[1];
}

static uint64_t select_by_sign(const TsPtxStep *step, const uint64_t *in) {
    const TsPtxType *type = step->source_type;
    bool first = type->kind == PTX_KIND_FLOAT ? ts_ptx_float(step, type, in[2]) >= 0
                                              : ts_ptx_integer(type, in[2]) >= 0;
    return first ? in[0] : in[1];
}

// PTX counts a zero as normal.
static uint64_t test_class(const TsPtxStep *step, const uint64_t *in) {
    double value = ts_ptx_float(step, step->type, in[0]);
    bool subnormal = ts_flush_subnormal(step->type->scalar, in[0]) != in[0] && value != 0;
    uint64_t class = isnan(value)   ? PTX_IS_NAN
                     : isinf(value) ? PTX_IS_INFINITE
                     : subnormal    ? PTX_IS_SUBNORMAL
                                    : PTX_IS_NORMAL;
    return (step->choice & class) != 0;
}

enum {
    SIGNLESS = PTX_BITS | PTX_U16 | PTX_U32 | PTX_U64,
    SELECTABLE = PTX_BITS | PTX_INTEGERS | PTX_F32 | PTX_F64,
    FLOAT_PAIRS = PTX_F16X2 | PTX_BF16X2,
    WORDS = PTX_U32 | PTX_S32,
    TRUTHS = WORDS | PTX_U16 | PTX_S16 | PTX_F16 | PTX_BF16 | PTX_F32,
    UNSIGNED_ORDERINGS = PTX_ORDERING | PTX_UNSIGNED_ORDERING,
    FLOAT_ORDERINGS = PTX_ORDERING | PTX_FLOAT_ORDERING,
};

// A comparison comes alone, or combined with a predicate that is one more operand.
// clang-format off
#define COMPARISON(name, operands, compute, types, sources, orderings, optional) \
    {name, operands, compute, types, sources, orderings, optional, true, NULL},  \
    {name, operands "p", compute, types, sources, orderings, (optional) | PTX_LOGIC, true, NULL}
// clang-format on

const TsPtxForm ts_ptx_compare_forms[] = {
    COMPARISON("setp", "qtt", set_predicates, PTX_SIGNED, 0, PTX_ORDERING, 0),
    COMPARISON("setp", "qtt", set_predicates, SIGNLESS, 0, UNSIGNED_ORDERINGS, 0),
    COMPARISON("setp", "qtt", set_predicates, PTX_FLOATS, 0, FLOAT_ORDERINGS, PTX_FTZ),
    COMPARISON("set", "tss", set, TRUTHS, PTX_SIGNED, PTX_ORDERING, 0),
    COMPARISON("set", "tss", set, TRUTHS, SIGNLESS, UNSIGNED_ORDERINGS, 0),
    COMPARISON("set", "tss", set, TRUTHS, PTX_FLOATS & ~FLOAT_PAIRS, FLOAT_ORDERINGS, PTX_FTZ),
    COMPARISON("set", "tss", set, WORDS | FLOAT_PAIRS, FLOAT_PAIRS, FLOAT_ORDERINGS, PTX_FTZ),
    {"selp", "tttp", select_by_predicate, .types = SELECTABLE},
    {"slct", "ttts", select_by_sign, .types = SELECTABLE, .source_types = PTX_S32 | PTX_F32,
     .optional = PTX_FTZ},
    {"testp", "pt", test_class, .types = PTX_F32 | PTX_F64, .one_of = PTX_FLOAT_CLASS},
    {0},
};
