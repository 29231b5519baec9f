// Calls, branches and loops. A ref passes into a body as it is; only arrays come out of one.
#include "import/jaxpr_rules.h"

static TsAtoms operands_from(TsJaxpr *jaxpr, const TsMlirOp *op, size_t first) {
    return ts_atoms(jaxpr, op, first, op->operands.count);
}

static TsAtoms joined(TsJaxpr *jaxpr, TsAtoms a, TsAtoms b) {
    TsAtoms both = ts_new_atoms(jaxpr, a.count + b.count);
    for (size_t i = 0; i < both.count; i++)
        both.items[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    return both;
}

static size_t count_param(TsJaxpr *jaxpr, const char *name) {
    int32_t count = ts_integer_param(jaxpr, name);
    if (count < 0)
        ts_jaxpr_malformed(jaxpr, "has a negative count");
    return (size_t)count;
}

// The first assignment makes the variables.
static void assign(TsJaxpr *jaxpr, TsAtoms *variables, TsAtoms values) {
    TsBuilder *builder = jaxpr->builder;
    if (!variables->items)
        *variables = ts_new_atoms(jaxpr, values.count);
    if (variables->count != values.count)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of values");
    for (size_t i = 0; i < values.count; i++) {
        TsReg value = values.items[i].reg, *variable = &variables->items[i].reg;
        if (values.items[i].ref)
            ts_jaxpr_unsupported(jaxpr, "that gives a ref");
        if (!*variable)
            *variable = ts_variable(builder, ts_typeof(builder, value));
        ts_assign(builder, *variable, value);
    }
}

static TsAtoms take(TsJaxpr *jaxpr, TsAtoms variables) {
    TsAtoms values = ts_new_atoms(jaxpr, variables.count);
    for (size_t i = 0; i < values.count; i++)
        values.items[i].reg = ts_take(jaxpr->builder, variables.items[i].reg);
    return values;
}

static void call(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give_all(jaxpr, op, ts_jaxpr_inline(jaxpr, op, 0, operands_from(jaxpr, op, 0)));
}

// It may have a second body, for Pallas. The constants of both come before the arguments.
static void call_fused(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    size_t middle = count_param(jaxpr, "num_consts");
    size_t first = middle + count_param(jaxpr, "pallas_num_consts");
    bool has_own = ts_optional(&op->attributes, "pallas_jaxpr");
    TsAtoms constants = ts_atoms(jaxpr, op, has_own ? middle : 0, has_own ? first : middle);
    size_t body = count_param(jaxpr, has_own ? "pallas_jaxpr" : "jaxpr");
    ts_jaxpr_give_all(jaxpr, op,
                      ts_jaxpr_inline(jaxpr, op, body,
                                      joined(jaxpr, constants, operands_from(jaxpr, op, first))));
}

static void identity(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give_all(jaxpr, op, ts_atoms(jaxpr, op, 0, op->results.count));
}

// An index that is out of range takes the last branch.
static void choose(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsReg index = ts_array(jaxpr, op, 0);
    TsAtoms arguments = operands_from(jaxpr, op, 1), results = {0};
    size_t last = op->regions.count ? op->regions.count - 1 : 0;
    int64_t known;
    if (ts_is_constant(builder, index, &known)) {
        size_t branch = (uint64_t)known < last ? (size_t)known : last;
        ts_jaxpr_give_all(jaxpr, op, ts_jaxpr_inline(jaxpr, op, branch, arguments));
        return;
    }
    uint32_t done = ts_new_label(builder);
    for (size_t branch = 0; branch < last; branch++) {
        uint32_t next = ts_new_label(builder);
        ts_jump_unless(builder, ts_with_integer(builder, TS_OP_EQ, index, (int64_t)branch), next);
        assign(jaxpr, &results, ts_jaxpr_inline(jaxpr, op, branch, arguments));
        ts_jump(builder, done);
        ts_place_label(builder, next);
    }
    assign(jaxpr, &results, ts_jaxpr_inline(jaxpr, op, last, arguments));
    ts_place_label(builder, done);
    ts_jaxpr_give_all(jaxpr, op, take(jaxpr, results));
}

static bool lists_platform(const TsMlirAttribute *platforms, const char *name) {
    for (size_t i = 0; i < platforms->items.count; i++) {
        const TsMlirAttribute *platform = &platforms->items.items[i];
        if (platform->kind == TS_MLIR_STRING && strcmp(platform->text, name) == 0)
            return true;
    }
    return false;
}

// The default branch is the last.
static void platform_index(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *branches = ts_param(jaxpr, "platforms");
    size_t index = 0;
    while (index + 1 < branches->items.count &&
           !lists_platform(ts_item(jaxpr, branches, index), "mosaic"))
        index++;
    ts_jaxpr_give(jaxpr, op,
                  ts_constant(jaxpr->builder, ts_result_tile(jaxpr, op, 0), (int64_t)index));
}

static TsReg row_of(TsBuilder *builder, TsReg rows, TsReg index) {
    TsType shape = *ts_typeof(builder, rows);
    shape.dims[0] = 1;
    return ts_drop_axis(builder, ts_gather(builder, rows, ts_broadcast(builder, index, &shape), 0),
                        0);
}

static TsReg with_row(TsBuilder *builder, TsReg rows, TsReg index, TsReg row) {
    const TsType *shape = ts_typeof(builder, rows);
    TsReg is_there = ts_binary(builder, TS_OP_EQ, ts_indices_along(builder, shape, 0),
                               ts_broadcast(builder, index, shape));
    return ts_select(builder, is_there,
                     ts_broadcast(builder, ts_insert_axis(builder, row, 0), shape), rows);
}

// The operands are constants, what is carried, and arrays that give a row to each turn. The results
// are what is carried, and arrays that take a row from each.
static void scan(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    size_t first = count_param(jaxpr, "num_consts"), count = count_param(jaxpr, "num_carry");
    TsAtoms initial = ts_atoms(jaxpr, op, first, first + count), carried = {0}, stacked = {0};
    if (op->results.count < count)
        ts_jaxpr_malformed(jaxpr, "has too few results");
    TsAtoms stacks = ts_new_atoms(jaxpr, op->results.count - count);
    for (size_t i = 0; i < stacks.count; i++)
        stacks.items[i].reg = ts_constant(builder, ts_result_tile(jaxpr, op, count + i), 0);
    assign(jaxpr, &carried, initial);
    assign(jaxpr, &stacked, stacks);
    const TsType *i32 = ts_scalar_type(builder, TS_I32);
    int64_t length = (int64_t)count_param(jaxpr, "length");
    TsReg counter = ts_variable(builder, i32);
    ts_assign(builder, counter, ts_constant(builder, i32, 0));

    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, false);
    TsReg turn = ts_take(builder, counter), index = turn;
    ts_jump_unless(builder, ts_with_integer(builder, TS_OP_SLT, turn, length), done);
    if (ts_flag_param(jaxpr, "reverse"))
        index = ts_binary(builder, TS_OP_SUB, ts_constant(builder, i32, length - 1), turn);
    TsAtoms arguments = operands_from(jaxpr, op, 0), values = take(jaxpr, carried);
    for (size_t i = first; i < arguments.count; i++) {
        if (arguments.items[i].ref)
            ts_jaxpr_unsupported(jaxpr, "over a ref");
        arguments.items[i].reg = i - first < count ? values.items[i - first].reg
                                                   : row_of(builder, arguments.items[i].reg, index);
    }
    TsAtoms results = ts_jaxpr_inline(jaxpr, op, 0, arguments);
    if (results.count != op->results.count)
        ts_jaxpr_malformed(jaxpr, "has the wrong number of values");
    assign(jaxpr, &carried, (TsAtoms){count, results.items});
    stacks = take(jaxpr, stacked);
    for (size_t i = 0; i < stacks.count; i++) {
        if (results.items[count + i].ref)
            ts_jaxpr_unsupported(jaxpr, "that gives a ref");
        stacks.items[i].reg =
            with_row(builder, stacks.items[i].reg, index, results.items[count + i].reg);
    }
    assign(jaxpr, &stacked, stacks);
    ts_assign(builder, counter, ts_with_integer(builder, TS_OP_ADD, turn, 1));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    values = take(jaxpr, carried);
    ts_jaxpr_give_all(jaxpr, op, joined(jaxpr, values, take(jaxpr, stacked)));
}

static bool uses(const TsMlirOp *op, const char *name, size_t operand, const TsMlirValue *value) {
    return strcmp(op->name, name) == 0 && operand < op->operands.count &&
           op->operands.items[operand].value == value;
}

static const TsMlirOp *producer_in(const TsMlirBlock *block, const TsMlirValue *value) {
    for (size_t i = 0; i < block->ops.count; i++)
        if (block->ops.items[i]->results.items == value)
            return block->ops.items[i];
    return NULL;
}

static bool is_one(TsJaxpr *jaxpr, const TsMlirOp *op) {
    return op && strcmp(op->name, "constant") == 0 &&
           ts_as_integer(jaxpr, ts_item(jaxpr, ts_optional(&op->attributes, "lanes"), 0)) == 1;
}

// A `fori_loop` whose bounds are not constants: it carries its index and its end first.
static bool is_counted(TsJaxpr *jaxpr, const TsMlirBlock *test, const TsMlirBlock *body,
                       size_t carried) {
    const TsMlirOp *last = body->ops.items[body->ops.count - 1];
    if (carried < 2 || test->arguments.count < carried || body->arguments.count < carried ||
        test->ops.count != 2 || !last->operands.count)
        return false;
    const TsMlirValue *tested = &test->arguments.items[test->arguments.count - carried];
    const TsMlirValue *given = &body->arguments.items[body->arguments.count - carried];
    const TsMlirOp *below = test->ops.items[0],
                   *step = producer_in(body, last->operands.items[0].value);
    return uses(below, "lt", 0, tested) && uses(below, "lt", 1, tested + 1) &&
           uses(test->ops.items[1], "return", 0, below->results.items) &&
           uses(last, "return", 1, given + 1) && step && uses(step, "add", 0, given) &&
           step->operands.count == 2 &&
           is_one(jaxpr, producer_in(body, step->operands.items[1].value));
}

static void loop(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    size_t test = count_param(jaxpr, "cond_jaxpr"), body = count_param(jaxpr, "body_jaxpr");
    size_t middle = count_param(jaxpr, "cond_nconsts");
    size_t first = middle + count_param(jaxpr, "body_nconsts");
    TsAtoms carried = {0}, passed = {0};
    assign(jaxpr, &carried, operands_from(jaxpr, op, first));
    bool is_open = !is_counted(jaxpr, ts_jaxpr_body(jaxpr, op, test),
                               ts_jaxpr_body(jaxpr, op, body), carried.count);

    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, is_open);
    TsAtoms values = take(jaxpr, carried);
    TsAtoms goes_on =
        ts_jaxpr_inline(jaxpr, op, test, joined(jaxpr, ts_atoms(jaxpr, op, 0, middle), values));
    if (goes_on.count != 1 || goes_on.items[0].ref)
        ts_jaxpr_malformed(jaxpr, "has no condition");
    assign(jaxpr, &passed, values);
    ts_jump_unless(builder, goes_on.items[0].reg, done);
    values = joined(jaxpr, ts_atoms(jaxpr, op, middle, first), take(jaxpr, passed));
    assign(jaxpr, &carried, ts_jaxpr_inline(jaxpr, op, body, values));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    ts_jaxpr_give_all(jaxpr, op, take(jaxpr, passed));
}

const TsJaxprRule ts_jaxpr_control_rules[] = {
    {"jit", call, 0},
    {"closed_call", call, 0},
    {"eval_jaxpr", call, 0},
    {"custom_jvp_call", call, 0},
    {"custom_vjp_call", call, 0},
    {"custom_fusion", call_fused, 0},
    {"remat2", call, 0},
    // The printer gives each of these the body that JAX defines it by.
    {"random_seed", call, 0},
    {"random_split", call, 0},
    {"random_fold_in", call, 0},
    {"random_bits", call, 0},
    {"einshape_lo", call, 0},
    {"polynomial", call, 0},
    {"erf_inv", call, 0},
    {"stop_gradient", identity, 0},
    {"copy", identity, 0},
    {"name", identity, 0},
    {"stage", identity, 0},
    {"reshard", identity, 0},
    {"pvary", identity, 0},
    {"add_dependency", identity, 0},
    {"optimization_barrier", identity, 0},
    {"random_wrap", identity, 0},
    {"random_unwrap", identity, 0},
    {"cond", choose, 0},
    {"platform_index", platform_index, 0},
    {"scan", scan, 0},
    {"while", loop, 0},
    {0},
};
