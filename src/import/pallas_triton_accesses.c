// Loads, stores and atomics.
#include "import/pallas_triton.h"

static TsReg load(TsJaxpr *jaxpr, TsRefLanes lanes, TsRefOperands how) {
    how.ref = lanes.path;
    how.blank = ts_blank_of(lanes.dtype);
    return ts_emit_read(jaxpr->builder, lanes.type, lanes.mask, how);
}

static void store(TsJaxpr *jaxpr, TsRefLanes lanes, TsReg value, TsRefOperands how) {
    how.ref = lanes.path;
    ts_note_uses(jaxpr, &how.ref, TS_WRITTEN);
    ts_emit_write(jaxpr->builder, value, lanes.mask, how);
}

// In the shape and the type of the lanes, to which JAX casts it.
static TsReg operand_for(TsJaxpr *jaxpr, TsRefLanes lanes, size_t operand) {
    TsReg value = ts_cast(jaxpr->builder, ts_array(jaxpr, jaxpr->op, operand),
                          ts_operand_dtype(jaxpr, jaxpr->op, operand), lanes.dtype);
    return ts_spread_over(jaxpr->builder, value, lanes.type);
}

// Of a masked access: the ref, its transforms, then a mask and a value, in either order.
static const TsMlirAttribute *argument(TsJaxpr *jaxpr, size_t place) {
    const TsMlirAttribute *given = ts_item(jaxpr, ts_param(jaxpr, "args"), place);
    return given->kind == TS_MLIR_UNIT ? NULL : given;
}

static TsReg argument_for(TsJaxpr *jaxpr, TsRefLanes lanes, size_t place) {
    const TsMlirAttribute *given = ts_item(jaxpr, ts_param(jaxpr, "args"), place);
    return operand_for(jaxpr, lanes,
                       (size_t)ts_as_integer(jaxpr, ts_required(jaxpr, &given->items, "operand")));
}

static TsRefLanes masked_lanes(TsJaxpr *jaxpr, size_t mask_place) {
    const TsMlirAttribute *mask = argument(jaxpr, mask_place);
    return ts_lanes_of_ref(jaxpr, ts_operand_ref(jaxpr, 0), argument(jaxpr, 1),
                           mask ? ts_array_from(jaxpr, mask) : 0);
}

static TsRefLanes plain_lanes(TsJaxpr *jaxpr) {
    return ts_lanes_of_ref(jaxpr, ts_operand_ref(jaxpr, 0), ts_param(jaxpr, "args"), 0);
}

static TsReg or_else(TsBuilder *builder, TsRefLanes lanes, TsReg loaded, TsReg other) {
    return lanes.mask && other ? ts_select(builder, lanes.mask, loaded, other) : loaded;
}

static void translate_load(TsJaxpr *jaxpr, const TsMlirOp *op, int is_masked) {
    TsRefLanes lanes = is_masked ? masked_lanes(jaxpr, 2) : plain_lanes(jaxpr);
    TsReg other = is_masked && argument(jaxpr, 3) ? argument_for(jaxpr, lanes, 3) : 0;
    bool is_volatile = ts_flag_param(jaxpr, "is_volatile");
    TsReg loaded = load(
        jaxpr, lanes,
        (TsRefOperands){.lacks_other = !other, .is_volatile = is_volatile, .orders = is_volatile});
    ts_jaxpr_give(jaxpr, op, or_else(jaxpr->builder, lanes, loaded, other));
}

static void translate_swap(TsJaxpr *jaxpr, const TsMlirOp *op, int is_masked) {
    TsRefLanes lanes = is_masked ? masked_lanes(jaxpr, 3) : plain_lanes(jaxpr);
    TsReg value = is_masked ? argument_for(jaxpr, lanes, 2) : operand_for(jaxpr, lanes, 1);
    TsReg old = load(jaxpr, lanes, (TsRefOperands){.is_incidental = true});
    store(jaxpr, lanes, value, (TsRefOperands){0});
    ts_jaxpr_give(jaxpr, op, or_else(jaxpr->builder, lanes, old, value));
}

typedef bool Test(TsJaxpr *jaxpr, const TsMlirOp *op, const TsMlirOp *subject);

static bool holds_of_any(TsJaxpr *jaxpr, const TsMlirOp *op, Test *test, const TsMlirOp *subject) {
    bool holds = test(jaxpr, op, subject);
    for (size_t region = 0; !holds && region < op->regions.count; region++) {
        const TsMlirBlock *body = ts_jaxpr_body(jaxpr, op, region);
        for (size_t i = 0; !holds && i < body->ops.count; i++)
            holds = holds_of_any(jaxpr, body->ops.items[i], test, subject);
    }
    return holds;
}

static bool uses(TsJaxpr *jaxpr, const TsMlirOp *op, const TsMlirOp *maker) {
    (void)jaxpr;
    for (size_t i = 0; maker->results.count && i < op->operands.count; i++)
        if (op->operands.items[i].value == maker->results.items)
            return true;
    return false;
}

// Whether it may learn what another program has done.
static bool observes(TsJaxpr *jaxpr, const TsMlirOp *op, const TsMlirOp *unused) {
    (void)unused;
    const TsMlirAttribute *is_volatile = ts_optional(&op->attributes, "is_volatile");
    if (strcmp(op->name, "atomic_rmw") == 0 || strcmp(op->name, "atomic_cas") == 0)
        return holds_of_any(jaxpr, jaxpr->pallas->root, uses, op);
    return is_volatile && ts_as_integer(jaxpr, is_volatile);
}

typedef struct {
    const char *name; // as JAX has it
    bool acquires, releases;
} Update;

// Each acquires and releases on a GPU, but one whose result is not used cannot rely on that.
static Update update_named(TsJaxpr *jaxpr, const char *name) {
    return (Update){name, observes(jaxpr, jaxpr->op, NULL),
                    holds_of_any(jaxpr, jaxpr->pallas->root, observes, NULL)};
}

static TsReg updated(TsJaxpr *jaxpr, const char *name, const TsDtype *dtype, TsReg old,
                     TsReg value) {
    static const char *const names[] = {[TS_SUM] = "add", [TS_LEAST] = "min", [TS_GREATEST] = "max",
                                        [TS_ALL] = "and", [TS_ANY] = "or",    [TS_PARITY] = "xor"};
    TsBuilder *builder = jaxpr->builder;
    if (strcmp(name, "xchg") == 0)
        return value;
    for (size_t i = 0; i < TS_COUNT(names); i++)
        if (names[i] && strcmp(name, names[i]) == 0)
            return ts_narrow(builder,
                             ts_binary(builder, ts_opcode_for(jaxpr, (TsOperator)i, dtype),
                                       ts_widen(builder, old, dtype),
                                       ts_widen(builder, value, dtype)),
                             dtype);
    ts_raise(jaxpr->arena->trap, "the atomic operation `%s` is not supported", name);
}

static TsReg update_at_once(TsJaxpr *jaxpr, TsRefLanes lanes, TsReg value, Update update) {
    TsReg old =
        load(jaxpr, lanes,
             (TsRefOperands){.is_incidental = true, .is_atomic = true, .orders = update.acquires});
    store(jaxpr, lanes, updated(jaxpr, update.name, lanes.dtype, old, value),
          (TsRefOperands){.is_atomic = true, .orders = update.releases});
    return old;
}

// Lanes that are one element must each see what the last has left there.
static TsReg update_in_turn(TsJaxpr *jaxpr, TsRefLanes lanes, TsReg value, Update update) {
    TsBuilder *builder = jaxpr->builder;
    const TsType *counter = ts_scalar_type(builder, TS_I32);
    TsReg olds = ts_variable(builder, lanes.type), next = ts_variable(builder, counter);
    ts_assign(builder, olds, ts_constant(builder, lanes.type, 0));
    ts_assign(builder, next, ts_constant(builder, counter, 0));
    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, false);
    TsReg lane = ts_take(builder, next);
    ts_jump_unless(builder, ts_with_integer(builder, TS_OP_SLT, lane, (int64_t)lanes.type->lanes),
                   done);
    TsReg old = update_at_once(jaxpr, ts_one_lane(jaxpr, lanes, lane),
                               ts_lane_at(builder, value, lane), update);
    if (update.acquires)
        ts_emit_in_place(builder, (TsInstruction){.op = TS_OP_SET_LANE,
                                                  .result = olds,
                                                  .result_count = 1,
                                                  TS_OPERANDS(old, lane)});
    ts_assign(builder, next, ts_with_integer(builder, TS_OP_ADD, lane, 1));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    return ts_take(builder, olds);
}

static void translate_atomic(TsJaxpr *jaxpr, const TsMlirOp *op, int is_masked) {
    TsRefLanes lanes = is_masked ? masked_lanes(jaxpr, 3) : plain_lanes(jaxpr);
    TsReg value = is_masked ? argument_for(jaxpr, lanes, 2) : operand_for(jaxpr, lanes, 1);
    Update update = update_named(
        jaxpr, is_masked ? ts_as_string(jaxpr, ts_param(jaxpr, "atomic_type")) : "add");
    TsAtom old = {.reg = lanes.is_picked ? update_in_turn(jaxpr, lanes, value, update)
                                         : update_at_once(jaxpr, lanes, value, update)};
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){(size_t)is_masked, &old});
}

// One that fails writes nothing, and so releases nothing.
static void translate_cas(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = jaxpr->builder;
    TsRefLanes lanes = ts_lanes_of_ref(jaxpr, ts_operand_ref(jaxpr, 0), NULL, 0);
    Update update = update_named(jaxpr, "cas");
    TsReg old = load(jaxpr, lanes, (TsRefOperands){.is_atomic = true, .orders = update.acquires});
    lanes.mask = ts_binary(builder, TS_OP_EQ, ts_bits_of(builder, old),
                           ts_bits_of(builder, operand_for(jaxpr, lanes, 1)));
    store(jaxpr, lanes, operand_for(jaxpr, lanes, 2),
          (TsRefOperands){.is_atomic = true, .orders = update.releases});
    ts_jaxpr_give(jaxpr, op, old);
}

const TsJaxprRule ts_pallas_triton_access_rules[] = {
    {"get", translate_load, false},         {"masked_load", translate_load, true},
    {"swap", translate_swap, false},        {"masked_swap", translate_swap, true},
    {"addupdate", translate_atomic, false}, {"atomic_rmw", translate_atomic, true},
    {"atomic_cas", translate_cas, 0},       {0},
};
