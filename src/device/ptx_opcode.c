// Matches an opcode, such as "cvt.rn.satfinite.e4m3x2.f32", against the forms.
#include "base/trap.h"
#include "device/ptx_step.h"

#define X(name, spelling, kind, bits, elements, scalar) \
    {spelling, PTX_KIND_##kind, bits, elements, scalar},
static const TsPtxType types[] = {TS_PTX_TYPES(X)};
#undef X

typedef struct {
    const char *name;
    uint32_t family;
    uint64_t value;
} Modifier;

static const Modifier modifiers[] = {
    {"rn", PTX_NEAREST, TS_ROUND_NEAREST},
    {"rz", PTX_TO_ZERO, TS_ROUND_TO_ZERO},
    {"rm", PTX_DOWN, TS_ROUND_DOWN},
    {"rp", PTX_UP, TS_ROUND_UP},
    {"rna", PTX_TIES_AWAY, 0},
    {"rni", PTX_INTEGRAL, TS_ROUND_NEAREST},
    {"rzi", PTX_INTEGRAL, TS_ROUND_TO_ZERO},
    {"rmi", PTX_INTEGRAL, TS_ROUND_DOWN},
    {"rpi", PTX_INTEGRAL, TS_ROUND_UP},
    {"eq", PTX_ORDERING, PTX_EQUAL},
    {"ne", PTX_ORDERING, PTX_LESS | PTX_GREATER},
    {"lt", PTX_ORDERING, PTX_LESS},
    {"le", PTX_ORDERING, PTX_LESS | PTX_EQUAL},
    {"gt", PTX_ORDERING, PTX_GREATER},
    {"ge", PTX_ORDERING, PTX_GREATER | PTX_EQUAL},
    {"lo", PTX_UNSIGNED_ORDERING, PTX_LESS},
    {"ls", PTX_UNSIGNED_ORDERING, PTX_LESS | PTX_EQUAL},
    {"hi", PTX_UNSIGNED_ORDERING, PTX_GREATER},
    {"hs", PTX_UNSIGNED_ORDERING, PTX_GREATER | PTX_EQUAL},
    {"equ", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_EQUAL},
    {"neu", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_LESS | PTX_GREATER},
    {"ltu", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_LESS},
    {"leu", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_LESS | PTX_EQUAL},
    {"gtu", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_GREATER},
    {"geu", PTX_FLOAT_ORDERING, PTX_UNORDERED | PTX_GREATER | PTX_EQUAL},
    {"num", PTX_FLOAT_ORDERING, PTX_LESS | PTX_EQUAL | PTX_GREATER},
    {"nan", PTX_FLOAT_ORDERING, PTX_UNORDERED},
    {"and", PTX_LOGIC, 0x8},
    {"or", PTX_LOGIC, 0xe},
    {"xor", PTX_LOGIC, 0x6},
    {"normal", PTX_FLOAT_CLASS, PTX_IS_NORMAL},
    {"subnormal", PTX_FLOAT_CLASS, PTX_IS_SUBNORMAL},
    {"finite", PTX_FLOAT_CLASS, PTX_IS_NORMAL | PTX_IS_SUBNORMAL},
    {"infinite", PTX_FLOAT_CLASS, PTX_IS_INFINITE},
    {"number", PTX_FLOAT_CLASS, PTX_IS_NORMAL | PTX_IS_SUBNORMAL | PTX_IS_INFINITE},
    {"notanumber", PTX_FLOAT_CLASS, PTX_IS_NAN},
    // Four plain selectors each, one of which the low two bits of the operand pick.
    {"f4e", PTX_PERMUTATION, 0x6543543243213210},
    {"b4e", PTX_PERMUTATION, 0x0123701267015670},
    {"rc8", PTX_PERMUTATION, 0x3333222211110000},
    {"ecl", PTX_PERMUTATION, 0x3333322232113210},
    {"ecr", PTX_PERMUTATION, 0x3210221011100000},
    {"rc16", PTX_PERMUTATION, 0x3232101032321010},
    {"ftz", PTX_FTZ, 0},
    {"sat", PTX_SAT, 0},
    {"satfinite", PTX_SATFINITE, 0},
    {"relu", PTX_RELU, 0},
    {"NaN", PTX_NAN, 0},
    {"xorsign", PTX_XORSIGN, 0},
    {"abs", PTX_ABS, 0},
    {"approx", PTX_APPROX, 0},
    {"full", PTX_FULL, 0},
    {"lo", PTX_LO, 0},
    {"hi", PTX_HI, 0},
    {"wide", PTX_WIDE, 0},
    {"wrap", PTX_WRAP, 0},
    {"clamp", PTX_CLAMP, 0},
    {"shiftamt", PTX_SHIFTAMT, 0},
};

static bool spells(const char *name, const char *text, size_t length) {
    return strlen(name) == length && memcmp(name, text, length) == 0;
}

const TsPtxType *ts_ptx_find_type(const char *name, size_t length) {
    for (size_t i = 0; i < TS_COUNT(types); i++)
        if (spells(types[i].name, name, length))
            return &types[i];
    return NULL;
}

// What follows `name` in the opcode, or NULL if the opcode does not start with those whole words.
static const char *after_words(const char *opcode, const char *name) {
    size_t length = strlen(name);
    if (strncmp(opcode, name, length) != 0 || (opcode[length] && opcode[length] != '.'))
        return NULL;
    return opcode + length;
}

static bool add_modifier(TsPtxStep *step, uint32_t allowed, const char *name, size_t length) {
    for (const Modifier *modifier = modifiers; modifier < modifiers + TS_COUNT(modifiers);
         modifier++) {
        if (!(modifier->family & allowed & ~step->modifiers) ||
            !spells(modifier->name, name, length))
            continue;
        step->modifiers |= modifier->family;
        if (modifier->family & (PTX_ROUNDING | PTX_INTEGRAL))
            step->rounding = (TsRounding)modifier->value;
        else if (modifier->family == PTX_LOGIC)
            step->logic = (unsigned)modifier->value;
        else
            step->choice |= modifier->value;
        return true;
    }
    return false;
}

static bool add_type(TsPtxStep *step, const TsPtxForm *form, const TsPtxType *type) {
    if (step->source_type)
        return false;
    uint32_t allowed = step->type ? form->source_types : form->types;
    *(step->type ? &step->source_type : &step->type) = type;
    return allowed >> (type - types) & 1;
}

static bool modifiers_agree(uint32_t present, const TsPtxForm *form) {
    if (form->one_of && __builtin_popcount(present & form->one_of) != 1)
        return false;
    // A form that can combine its result with a predicate has an operand for that.
    if (form->optional & ~present & PTX_LOGIC)
        return false;
    return __builtin_popcount(present & PTX_ROUNDING) <= 1 &&
           __builtin_popcount(present & (PTX_SAT | PTX_RELU)) <= 1 &&
           !(present & PTX_XORSIGN) == !(present & PTX_ABS);
}

static bool fits(const TsPtxForm *form, const char *opcode, TsPtxStep *step) {
    const char *rest = after_words(opcode, form->name);
    if (!rest)
        return false;
    *step = (TsPtxStep){.compute = form->compute};
    while (*rest && !(form->suffix && strcmp(rest, form->suffix) == 0)) {
        const char *word = rest + 1;
        size_t length = strcspn(word, ".");
        rest = word + length;
        const TsPtxType *type = ts_ptx_find_type(word, length);
        if (type ? !add_type(step, form, type)
                 : !add_modifier(step, form->one_of | form->optional, word, length))
            return false;
    }
    if (!form->source_types)
        step->source_type = step->type;
    if (!step->type || !step->source_type)
        return false;
    step->by_element =
        step->type->elements == 2 && step->source_type->elements == 2 && !form->takes_pairs_whole;
    return modifiers_agree(step->modifiers, form);
}

const TsPtxForm *ts_ptx_find_form(const char *opcode, TsPtxStep *step) {
    static const TsPtxForm *const tables[] = {ts_ptx_integer_forms, ts_ptx_float_forms,
                                              ts_ptx_convert_forms, ts_ptx_compare_forms};
    for (size_t i = 0; i < TS_COUNT(tables); i++)
        for (const TsPtxForm *form = tables[i]; form->name; form++)
            if (fits(form, opcode, step))
                return form;
    return NULL;
}

bool ts_ptx_is_inert(const char *opcode) {
    static const char *const inert[] = {
        "griddepcontrol",   "nanosleep", "fence",        "membar",        "prefetch",
        "prefetchu",        "bar.sync",  "bar.cta.sync", "bar.warp.sync", "barrier.sync",
        "barrier.cta.sync",
    };
    for (size_t i = 0; i < TS_COUNT(inert); i++)
        if (after_words(opcode, inert[i]))
            return true;
    return false;
}
