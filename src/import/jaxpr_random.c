// Random numbers: JAX's own exactly, and a stand-in for the generator in a TPU's core.
#include "import/jaxpr_rules.h"
#include "ir/refs.h"

// The core's generator is SplitMix64. Its state steps by this for each number.
static const uint64_t gamma_step = UINT64_C(0x9e3779b97f4a7c15);

static TsReg with_shifted(TsBuilder *builder, TsReg value, int distance) {
    return ts_binary(builder, TS_OP_XOR, value,
                     ts_with_integer(builder, TS_OP_LSHR, value, distance));
}

static TsReg scramble(TsBuilder *builder, TsReg state) {
    state = ts_with_integer(builder, TS_OP_MUL, with_shifted(builder, state, 30),
                            (int64_t)UINT64_C(0xbf58476d1ce4e5b9));
    state = ts_with_integer(builder, TS_OP_MUL, with_shifted(builder, state, 27),
                            (int64_t)UINT64_C(0x94d049bb133111eb));
    return with_shifted(builder, state, 31);
}

static TsReg lane_numbers(TsBuilder *builder, const TsType *shape) {
    const TsType *flat = ts_type(builder, TS_I32, 1, (int32_t[]){(int32_t)shape->lanes});
    return ts_reshape_like(builder, ts_indices_along(builder, flat, 0), shape);
}

static TsReg word_of(TsBuilder *builder, TsReg key, size_t index) {
    TsReg words = ts_reshape(builder, key, 1, (int32_t[]){(int32_t)ts_typeof(builder, key)->lanes});
    return ts_drop_axis(builder, ts_slice(builder, words, 0, (int32_t)index, 1, 1), 0);
}

// Each operand is an integer, or a key.
static void seed(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg state = ts_integer_like(builder, jaxpr->generator, 0);
    for (size_t i = 0; i < op->operands.count; i++) {
        TsReg key = ts_array(jaxpr, op, i);
        for (size_t lane = 0; lane < ts_typeof(builder, key)->lanes; lane++) {
            TsReg word = ts_convert(builder, TS_OP_ZEXT, word_of(builder, key, lane), TS_I64);
            state = ts_with_integer(builder, TS_OP_ADD, state, (int64_t)gamma_step);
            state = scramble(builder, ts_binary(builder, TS_OP_XOR, state, word));
        }
    }
    ts_assign(builder, jaxpr->generator, state);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void draw(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsType *shape = ts_result_tile(jaxpr, op, 0);
    builder->kernel->chip->draws_numbers = true;
    TsReg state = ts_with_integer(builder, TS_OP_ADD, ts_take(builder, jaxpr->generator),
                                  (int64_t)gamma_step);
    ts_assign(
        builder, jaxpr->generator,
        ts_with_integer(builder, TS_OP_ADD, state, (int64_t)(gamma_step * (shape->lanes - 1))));
    TsReg steps = ts_convert(builder, TS_OP_ZEXT, lane_numbers(builder, shape), TS_I64);
    steps = ts_with_integer(builder, TS_OP_MUL, steps, (int64_t)gamma_step);
    TsReg bits = scramble(
        builder, ts_binary(builder, TS_OP_ADD, ts_broadcast(builder, state, shape), steps));
    ts_jaxpr_give(jaxpr, op, ts_convert(builder, TS_OP_TRUNC, bits, TS_I32));
}

static void split_key(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsAtoms words = ts_new_atoms(jaxpr, op->results.count);
    for (size_t i = 0; i < words.count; i++)
        words.items[i].reg = word_of(jaxpr->builder, ts_array(jaxpr, op, 0), i);
    ts_jaxpr_give_all(jaxpr, op, words);
}

static void join_key(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg key = ts_insert_axis(builder, ts_array(jaxpr, op, 0), 0);
    for (size_t i = 1; i < op->operands.count; i++)
        key = ts_concat(builder, key, ts_insert_axis(builder, ts_array(jaxpr, op, i), 0), 0);
    ts_jaxpr_give(jaxpr, op, ts_reshape_like(builder, key, ts_result_tile(jaxpr, op, 0)));
}

// The high and the low word of each lane's number.
static void count_lanes(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsType *shape = ts_result_tile(jaxpr, op, 0);
    TsAtom words[] = {{.reg = ts_constant(jaxpr->builder, shape, 0)},
                      {.reg = lane_numbers(jaxpr->builder, shape)}};
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){TS_COUNT(words), words});
}

// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), of a key and a counter.
static void threefry(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    enum { ROUNDS = 20, ROUNDS_FOR_KEY = 4, PARITY = 0x1bd11bda };
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    TsBuilder *builder = jaxpr->builder;
    TsReg keys[3] = {ts_wide_operand(jaxpr, op, 0), ts_wide_operand(jaxpr, op, 1)};
    keys[2] = ts_with_integer(builder, TS_OP_XOR, ts_binary(builder, TS_OP_XOR, keys[0], keys[1]),
                              PARITY);
    TsReg a = ts_wide_operand(jaxpr, op, 2), b = ts_wide_operand(jaxpr, op, 3);
    for (int round = 0;; round++) {
        if (round % ROUNDS_FOR_KEY == 0) {
            int turn = round / ROUNDS_FOR_KEY;
            a = ts_binary(builder, TS_OP_ADD, a, keys[turn % 3]);
            b = ts_binary(builder, TS_OP_ADD, b,
                          ts_with_integer(builder, TS_OP_ADD, keys[(turn + 1) % 3], turn));
        }
        if (round == ROUNDS)
            break;
        int distance = rotations[(size_t)round % TS_COUNT(rotations)];
        a = ts_binary(builder, TS_OP_ADD, a, b);
        TsReg high = ts_with_integer(builder, TS_OP_SHL, b, distance);
        b = ts_binary(builder, TS_OP_OR, high,
                      ts_with_integer(builder, TS_OP_LSHR, b, 32 - distance));
        b = ts_binary(builder, TS_OP_XOR, a, b);
    }
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){2, (TsAtom[]){{.reg = a}, {.reg = b}}});
}

// The distance between the numbers of that type that lie on either side of each f32.
static TsReg spacing_at(TsBuilder *builder, TsReg size, const TsDtype *dtype) {
    enum { MANTISSA = 23, BIAS = 127 };
    if (!ts_is_floating(dtype))
        return ts_float_like(builder, size, 1);
    TsReg exponent = ts_with_integer(builder, TS_OP_LSHR, ts_bits_of(builder, size), MANTISSA);
    exponent = ts_with_integer(builder, TS_OP_SMAX, exponent, BIAS + 1 - dtype->bias);
    exponent = ts_with_integer(builder, TS_OP_SUB, exponent, dtype->mantissa_bits);
    exponent = ts_with_integer(builder, TS_OP_SMAX, exponent, 1);
    return ts_bitcast(builder, ts_with_integer(builder, TS_OP_SHL, exponent, MANTISSA), TS_F32);
}

// Each neighbour is chosen in proportion to how near it is.
static void round_by_chance(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *to = ts_result_dtype(jaxpr, op, 0), *wide = ts_dtype_named(jaxpr, "float32");
    TsRole outer = ts_begin_cast(builder);
    TsReg value = ts_cast(builder, ts_array(jaxpr, op, 0), ts_operand_dtype(jaxpr, op, 0), wide);
    TsReg size = ts_magnitude(builder, value), spacing = spacing_at(builder, size, to);
    TsReg steps = ts_binary(builder, TS_OP_FDIV, size, spacing),
          whole = ts_unary(builder, TS_OP_FLOOR, steps);
    TsReg chance = ts_with_integer(builder, TS_OP_AND, ts_array(jaxpr, op, 1), UINT16_MAX);
    chance = ts_with_float(builder, TS_OP_FMUL, ts_convert(builder, TS_OP_SITOF, chance, TS_F32),
                           0x1p-16);
    TsReg rises =
        ts_binary(builder, TS_OP_FLT, chance, ts_binary(builder, TS_OP_FSUB, steps, whole));
    whole = ts_select(builder, rises, ts_with_float(builder, TS_OP_FADD, whole, 1), whole);
    value = ts_with_sign_of(builder, ts_binary(builder, TS_OP_FMUL, whole, spacing), value);
    ts_jaxpr_give(jaxpr, op, ts_end_cast(builder, outer, ts_cast(builder, value, wide, to)));
}

const TsJaxprRule ts_jaxpr_random_rules[] = {
    {"prng_seed", seed, 0},
    {"prng_random_bits", draw, 0},
    {"prng_split", split_key, 0},
    {"prng_join", join_key, 0},
    {"iota_2x32_shape", count_lanes, 0},
    {"threefry2x32", threefry, 0},
    {"stochastic_round", round_by_chance, 0},
    {0},
};
