// The short way for single integers must give what the general one does, or decline.
#include "kernels.h"
#include "vm/scalars.h"

static const int64_t edges[] = {0,          1,          -1,        2,        -7,        127,
                                -128,       32767,      46341,     65536,    INT32_MAX, INT32_MIN,
                                UINT32_MAX, 3037000500, INT64_MAX, INT64_MIN};

static TsType type_of(TsScalar scalar) {
    return (TsType){.scalar = scalar, .bytes = ts_scalars[scalar].bytes, .lanes = 1};
}

static TsTile *edge(TsPool *pool, const TsType *type, size_t index) {
    return ts_uniform(pool, type, ts_lane_extend(type->bytes, (uint64_t)edges[index]));
}

// Returns how many pairs took the short way.
static int compare_ways(TsPool *pool, TsOpcode op, TsScalar scalar) {
    TsType type = type_of(scalar), flag = type_of(TS_I1);
    TsInstruction instruction = {.op = op, .operand_count = op == TS_OP_SELECT ? 3 : 2};
    int taken = 0;
    for (size_t i = 0; i < TS_COUNT(edges) * TS_COUNT(edges); i++) {
        TsTile *operands[] = {ts_uniform(pool, &flag, i % 3 == 0),
                              edge(pool, &type, i / TS_COUNT(edges)),
                              edge(pool, &type, i % TS_COUNT(edges))};
        TsStep step = {&instruction, ts_ops[op].form == TS_FORM_INTEGER_TEST ? &flag : &type,
                       operands + (op != TS_OP_SELECT)};
        const TsTile *quick = ts_quick_scalar(pool, step);
        if (quick)
            assert_int_equal(quick->base, ts_evaluate(pool, step)->base);
        taken += quick != NULL;
        ts_drop_temporaries(pool);
    }
    return taken;
}

static void both_ways_agree(void **state) {
    static const TsOpcode ops[] = {TS_OP_ADD, TS_OP_SUB, TS_OP_MUL,   TS_OP_SDIV, TS_OP_SREM,
                                   TS_OP_SLT, TS_OP_SLE, TS_OP_EQ,    TS_OP_NE,   TS_OP_AND,
                                   TS_OP_OR,  TS_OP_XOR, TS_OP_SELECT};
    for (size_t i = 0; i < TS_COUNT(ops); i++) {
        compare_ways(*state, ops[i], TS_I8);
        compare_ways(*state, ops[i], TS_I16);
        assert_true(compare_ways(*state, ops[i], TS_I32) > 0);
        assert_true(compare_ways(*state, ops[i], TS_I64) > 0);
    }
}

static void a_wrap_or_a_mark_is_declined(void **state) {
    TsPool *pool = *state;
    TsType type = type_of(TS_I32);
    TsTile *one = ts_uniform(pool, &type, 1);
    TsTile *operands[] = {one, ts_uniform(pool, &type, INT32_MAX)};
    TsStep step = {&(TsInstruction){.op = TS_OP_ADD, .operand_count = 2}, &type, operands};
    assert_null(ts_quick_scalar(pool, step));
    TsTile *other = operands[1] = ts_uniform(pool, &type, 2);
    assert_non_null(ts_quick_scalar(pool, step));
    TsTile **marks[] = {&other->excess, &other->shadow, &other->nans};
    for (size_t i = 0; i < TS_COUNT(marks); i++) {
        *marks[i] = one;
        assert_null(ts_quick_scalar(pool, step));
        *marks[i] = NULL;
    }
    ts_drop_temporaries(pool);
}

int main(void) {
    TsTrap trap;
    TsPool pool = {.arena.trap = &trap, .simd = ts_simd()};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(both_ways_agree, &pool),
        cmocka_unit_test_prestate(a_wrap_or_a_mark_is_declined, &pool)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ts_arena_free(&pool.arena);
    return failures;
}
