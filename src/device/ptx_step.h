// What a PTX instruction compiles to, and the forms that say which instructions there are.
#ifndef TILESAN_DEVICE_PTX_STEP_H
#define TILESAN_DEVICE_PTX_STEP_H

#include "base/scalar.h"

#include <stddef.h>

// Name, spelling, kind, bits of an element, elements, and the lane type of a float element.
#define TS_PTX_TYPES(X)                         \
    X(PRED, "pred", PREDICATE, 1, 1, TS_I1)     \
    X(B8, "b8", BITS, 8, 1, TS_I1)              \
    X(B16, "b16", BITS, 16, 1, TS_I1)           \
    X(B32, "b32", BITS, 32, 1, TS_I1)           \
    X(B64, "b64", BITS, 64, 1, TS_I1)           \
    X(U2, "u2", UNSIGNED, 2, 1, TS_I1)          \
    X(U4, "u4", UNSIGNED, 4, 1, TS_I1)          \
    X(U8, "u8", UNSIGNED, 8, 1, TS_I1)          \
    X(U16, "u16", UNSIGNED, 16, 1, TS_I1)       \
    X(U32, "u32", UNSIGNED, 32, 1, TS_I1)       \
    X(U64, "u64", UNSIGNED, 64, 1, TS_I1)       \
    X(U16X2, "u16x2", UNSIGNED, 16, 2, TS_I1)   \
    X(S2, "s2", SIGNED, 2, 1, TS_I1)            \
    X(S4, "s4", SIGNED, 4, 1, TS_I1)            \
    X(S8, "s8", SIGNED, 8, 1, TS_I1)            \
    X(S16, "s16", SIGNED, 16, 1, TS_I1)         \
    X(S32, "s32", SIGNED, 32, 1, TS_I1)         \
    X(S64, "s64", SIGNED, 64, 1, TS_I1)         \
    X(S16X2, "s16x2", SIGNED, 16, 2, TS_I1)     \
    X(F16, "f16", FLOAT, 16, 1, TS_F16)         \
    X(BF16, "bf16", FLOAT, 16, 1, TS_BF16)      \
    X(TF32, "tf32", FLOAT, 32, 1, TS_F32)       \
    X(F32, "f32", FLOAT, 32, 1, TS_F32)         \
    X(F64, "f64", FLOAT, 64, 1, TS_F64)         \
    X(F16X2, "f16x2", FLOAT, 16, 2, TS_F16)     \
    X(BF16X2, "bf16x2", FLOAT, 16, 2, TS_BF16)  \
    X(F32X2, "f32x2", FLOAT, 32, 2, TS_F32)     \
    X(E4M3X2, "e4m3x2", FLOAT, 8, 2, TS_F8E4M3) \
    X(E5M2X2, "e5m2x2", FLOAT, 8, 2, TS_F8E5M2) \
    X(E2M1X2, "e2m1x2", E2M1, 4, 2, TS_I1)      \
    X(UE8M0X2, "ue8m0x2", UE8M0, 8, 2, TS_I1)

typedef enum {
    PTX_KIND_PREDICATE,
    PTX_KIND_BITS,
    PTX_KIND_UNSIGNED,
    PTX_KIND_SIGNED,
    PTX_KIND_FLOAT,
    PTX_KIND_E2M1,
    PTX_KIND_UE8M0,
} TsPtxKind;

#define X(name, ...) PTX_INDEX_##name,
enum { TS_PTX_TYPES(X) };
#undef X

// A bit for each type, so that a form can name a set of them.
#define X(name, ...) PTX_##name = 1 << PTX_INDEX_##name,
enum { TS_PTX_TYPES(X) };
#undef X

enum {
    PTX_BITS = PTX_B16 | PTX_B32 | PTX_B64,
    PTX_SIGNED = PTX_S16 | PTX_S32 | PTX_S64,
    PTX_INTEGERS = PTX_SIGNED | PTX_U16 | PTX_U32 | PTX_U64,
    PTX_HALVES = PTX_F16 | PTX_F16X2,
    PTX_BFLOATS = PTX_BF16 | PTX_BF16X2,
    PTX_FLOATS = PTX_HALVES | PTX_BFLOATS | PTX_F32 | PTX_F64,
};

typedef struct {
    const char *name;
    TsPtxKind kind;
    int bits, elements;
    TsScalar scalar;
} TsPtxType;

// A modifier, or a family of which an instruction has at most one member.
enum {
    PTX_NEAREST = 1 << 0,           // .rn
    PTX_DOWN = 1 << 1,              // .rm
    PTX_TO_ZERO = 1 << 2,           // .rz
    PTX_UP = 1 << 3,                // .rp
    PTX_TIES_AWAY = 1 << 4,         // .rna
    PTX_INTEGRAL = 1 << 5,          // .rni .rzi .rmi .rpi
    PTX_ORDERING = 1 << 6,          // .eq .ne .lt .le .gt .ge
    PTX_UNSIGNED_ORDERING = 1 << 7, // .lo .ls .hi .hs
    PTX_FLOAT_ORDERING = 1 << 8,    // .equ and its kin, .num .nan
    PTX_LOGIC = 1 << 9,             // .and .or .xor
    PTX_FLOAT_CLASS = 1 << 10,      // of testp
    PTX_PERMUTATION = 1 << 11,      // of prmt
    PTX_FTZ = 1 << 12,
    PTX_SAT = 1 << 13,
    PTX_SATFINITE = 1 << 14,
    PTX_RELU = 1 << 15,
    PTX_NAN = 1 << 16,
    PTX_XORSIGN = 1 << 17,
    PTX_ABS = 1 << 18,
    PTX_APPROX = 1 << 19,
    PTX_FULL = 1 << 20,
    PTX_LO = 1 << 21,
    PTX_HI = 1 << 22,
    PTX_WIDE = 1 << 23,
    PTX_WRAP = 1 << 24,
    PTX_CLAMP = 1 << 25,
    PTX_SHIFTAMT = 1 << 26,
    PTX_ROUNDING = PTX_NEAREST | PTX_DOWN | PTX_TO_ZERO | PTX_UP,
};

// A comparison is the set of outcomes that make it true, and a class the set of numbers in it.
enum { PTX_LESS = 1, PTX_EQUAL = 2, PTX_GREATER = 4, PTX_UNORDERED = 8 };
enum { PTX_IS_NORMAL = 1, PTX_IS_SUBNORMAL = 2, PTX_IS_INFINITE = 4, PTX_IS_NAN = 8 };

enum { PTX_MAX_SOURCES = 4, PTX_MAX_DESTINATIONS = 4 };

typedef struct TsPtxStep TsPtxStep;

// Sources that the instruction lacks are zero. A source may hold anything above the bits of its
// type, and so may the result, except that of a conversion, whose register can be the wider.
typedef uint64_t TsPtxCompute(const TsPtxStep *step, const uint64_t *sources);

struct TsPtxStep {
    TsPtxCompute *compute;
    const TsPtxType *type, *source_type; // the same, unless the instruction names two
    uint32_t modifiers;
    TsRounding rounding;
    uint64_t choice; // what the comparison, class or permutation stands for
    unsigned logic;  // a truth table, indexed by 2 * a + b
    bool by_element; // `compute` runs once for each element of a pair
    bool runs_when;  // the guard's value
    uint16_t guard, sources[PTX_MAX_SOURCES], destinations[PTX_MAX_DESTINATIONS];
    int destination_count, field_bits; // several destinations take a field of the result each
};

// `operands` has a letter for each, the destination first:
//   t  the instruction's type     s  its second type     w  twice its type    u  32 bits
//   T, S  as t and s, in a register that may be wider    v  as t, or a vector that fills it
//   p  a predicate                q  a predicate, or two as `p|q`
typedef struct {
    const char *name, *operands;
    TsPtxCompute *compute;
    uint32_t types, source_types; // no source types if the instruction names one type
    uint32_t one_of, optional;    // modifiers
    bool takes_pairs_whole;
    const char *suffix; // a third type, which is always the same
} TsPtxForm;

// Each ends with a form that has no name.
extern const TsPtxForm ts_ptx_integer_forms[], ts_ptx_float_forms[], ts_ptx_convert_forms[],
    ts_ptx_compare_forms[];

// NULL if there is none of that name.
const TsPtxType *ts_ptx_find_type(const char *name, size_t length);

// Fills in all of the step but its registers. NULL if no form fits, say, "add.rn.ftz.f32".
const TsPtxForm *ts_ptx_find_form(const char *opcode, TsPtxStep *step);

// Whether it only orders, delays or prefetches, and so leaves every register as it is.
bool ts_ptx_is_inert(const char *opcode);

static inline TsWide ts_ptx_integer(const TsPtxType *type, uint64_t word) {
    int unused = 64 - type->bits;
    if (type->kind == PTX_KIND_SIGNED)
        return (int64_t)(word << unused) >> unused;
    return word << unused >> unused;
}

// One element, after `.ftz` if the step has it.
double ts_ptx_float(const TsPtxStep *step, const TsPtxType *type, uint64_t word);

#endif
