// Products on the tensor cores: Hopper's wgmma, and Blackwell's tcgen05.
//
// A wgmma's accumulator is a tile like any other. So that a use of it before its wait is a race,
// each wgmma also writes a byte of `accumulators`, which its ticket picks, and each use reads that.
#include "import/gluon.h"

enum { TICKETS = 64 };

static void emit(TsImporter *importer, TsOpcode op, TsQueue queue, int64_t amount) {
    ts_use_hardware(importer);
    ts_emit_effect(importer->builder, op, (TsRefOperands){.queue = queue, .amount.value = amount});
}

static TsReg read_operand(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsReg value = ts_number(importer, op, index);
    if (!ts_typeof(importer->builder, value)->rank)
        value = ts_read_memdesc(importer, ts_memdesc(importer, op, index), true);
    return value;
}

static TsReg factor(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsBuilder *builder = importer->builder;
    TsReg value = read_operand(importer, op, index);
    if (ts_integer_attribute_or(importer, op, "is_unsigned", 0))
        return ts_convert(builder, TS_OP_ZEXT, value, TS_I32);
    return ts_as_tf32(builder, value);
}

static TsPath byte_of_ticket(TsImporter *importer, TsReg ticket) {
    TsBuilder *builder = importer->builder;
    TsAreaPlan *area = importer->gluon->accumulators;
    TsIndex *index = TS_NEW(importer->arena, TsIndex, 1);
    *index =
        (TsIndex){{ts_with_integer(builder, TS_OP_AND, ticket, TICKETS - 1), 0}, {0, 1}, 1, true};
    return ts_extended(builder, (TsPath){.area = area, .name = area->name},
                       (TsTransform){TS_INDEX, .indices = index, .shape = area->shape});
}

static void declare_accumulators(TsImporter *importer) {
    ts_use_hardware(importer);
    if (!importer->gluon->accumulators)
        importer->gluon->accumulators = ts_declare_on_gpu(
            importer->builder, "accumulator", TS_REGISTERS, TS_I8, "int8", (TsShape){1, {TICKETS}});
}

static TsReg advance_tickets(TsImporter *importer, int step) {
    TsBuilder *builder = importer->builder;
    TsReg variable = importer->gluon->last_ticket, ticket = ts_take(builder, variable);
    ticket = step ? ts_with_integer(builder, TS_OP_ADD, ticket, step) : ticket;
    ts_assign(builder, variable, ticket);
    return ticket;
}

static void check_ticket(TsImporter *importer, TsReg ticket) {
    TsBuilder *builder = importer->builder;
    declare_accumulators(importer);
    TsReg age = ts_binary(builder, TS_OP_SUB, advance_tickets(importer, 0), ticket);
    uint32_t done = ts_predicated(
        importer, ts_binary(builder, TS_OP_AND, ts_with_integer(builder, TS_OP_NE, ticket, 0),
                            ts_with_integer(builder, TS_OP_ULT, age, TICKETS)));
    TsReg mark = ts_emit_read(builder, ts_scalar_type(builder, TS_I8), 0,
                              (TsRefOperands){.ref = byte_of_ticket(importer, ticket)});
    // It holds, and keeps the read from being dropped.
    ts_emit(builder, NULL,
            (TsInstruction){.op = TS_OP_ASSERT,
                            .message.text = "the accumulator has been written",
                            TS_OPERANDS(ts_with_integer(builder, TS_OP_NE, mark, 0))});
    ts_place_label(builder, done);
}

void ts_check_accumulators(TsImporter *importer, const TsMlirOp *op) {
    enum { ACCUMULATOR = 2 };
    static const char *const carriers[] = {"tt.call", "scf.for", "scf.while",
                                           "ttng.warp_group_dot_wait"};
    for (size_t i = 0; i < TS_COUNT(carriers); i++)
        if (strcmp(op->name, carriers[i]) == 0)
            return;
    for (size_t i = 0; i < op->operands.count; i++) {
        TsReg ticket = ts_note_of(importer, ts_operand(importer, op, i).regs[0])->ticket;
        if (ticket && (i != ACCUMULATOR || strcmp(op->name, "ttng.warp_group_dot") != 0))
            check_ticket(importer, ticket);
    }
}

// Each is a group of its own.
static void wgmma(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg c = ts_number(importer, op, 2), uses_c = ts_optional_number(importer, op, 3);
    int64_t holds;
    if (uses_c && !(ts_is_constant(builder, uses_c, &holds) && holds))
        c = ts_select(builder, uses_c, c, ts_constant(builder, ts_typeof(builder, c), 0));
    emit(importer, TS_OP_ISSUE, TS_WGMMAS, 0);
    TsReg a = factor(importer, op, 0), b = factor(importer, op, 1);
    TsReg sum = ts_multiply_add(builder, a, b, c);
    bool is_async = ts_integer_attribute_or(importer, op, "isAsync", 0);
    if (is_async && importer->gluon->last_ticket) {
        declare_accumulators(importer);
        TsReg ticket = advance_tickets(importer, 1);
        ts_note_of(importer, sum)->ticket = ticket;
        ts_emit_write(builder, ts_constant(builder, ts_scalar_type(builder, TS_I8), 1), 0,
                      (TsRefOperands){.ref = byte_of_ticket(importer, ticket), .is_async = true});
    }
    emit(importer, TS_OP_COMMIT, TS_WGMMAS, 0);
    if (!is_async)
        emit(importer, TS_OP_AWAIT, TS_WGMMAS, 0);
    ts_give(importer, op, sum);
}

static void await_wgmmas(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    for (size_t i = 0; i < op->operands.count; i++)
        if (strcmp(op->operands.items[i].value->type->name, "!ttg.memdesc") == 0)
            ts_memdesc(importer, op, i);
    emit(importer, TS_OP_AWAIT, TS_WGMMAS, ts_integer_attribute(importer, op, "pendings"));
    ts_give_all(importer, op, ts_operands(importer, op, 0, op->operands.count));
}

static void arrive_when_done(TsImporter *importer, const TsMlirOp *op, size_t barrier,
                             TsReg predicate) {
    uint32_t done = ts_predicated(importer, predicate);
    ts_emit_effect(importer->builder, TS_OP_ARRIVE,
                   (TsRefOperands){.semaphore = ts_barrier_operand(importer, op, barrier),
                                   .amount.value = 1,
                                   .queue = TS_TCGEN,
                                   .when = TS_WHEN_DONE});
    ts_place_label(importer->builder, done);
}

// A 4-bit operand is packed along the depth, unless its other axis is short of the accumulator's.
static TsReg scaled_factor(TsImporter *importer, const TsMlirOp *op, int side, TsShape sums) {
    enum { SCALES = 4 };
    TsBuilder *builder = importer->builder;
    TsReg value = read_operand(importer, op, (size_t)side);
    TsReg scales = read_operand(importer, op, ts_group_start(importer, op, SCALES) + (size_t)side);
    int depth = !side, packed = ts_axis_size(builder, value, side) < sums.dims[side] ? side : depth;
    return ts_scale_exactly(importer, value,
                            ts_integer_attribute(importer, op, side ? "b_type" : "a_type"), packed,
                            ts_swap_axes(builder, scales, depth, 1), depth);
}

static TsReg old_sums(TsImporter *importer, TsMemdesc sums, TsReg is_used) {
    TsBuilder *builder = importer->builder;
    const TsType *type = ts_memdesc_tile(importer, sums);
    TsReg old = ts_variable(builder, type);
    ts_assign(builder, old, ts_constant(builder, type, 0));
    uint32_t done = ts_predicated(importer, is_used);
    ts_assign(builder, old, ts_read_memdesc(importer, sums, true));
    ts_place_label(builder, done);
    return ts_take(builder, old);
}

static void tcgen05(TsImporter *importer, const TsMlirOp *op, int is_scaled) {
    TsBuilder *builder = importer->builder;
    // Whether the accumulator is used and a predicate come before the barriers and theirs.
    size_t group = is_scaled ? 8 : 6;
    size_t first = ts_group_start(importer, op, group), count = ts_group_size(importer, op, group);
    TsMemdesc sums = ts_memdesc(importer, op, 2);
    if (sums.shape.rank != 2)
        ts_malformed(importer, "needs an accumulator of two axes");
    uint32_t done = ts_predicated(importer, ts_number(importer, op, first - 1));
    emit(importer, TS_OP_ISSUE, TS_TCGEN, 0);
    TsReg a = is_scaled ? scaled_factor(importer, op, 0, sums.shape) : factor(importer, op, 0);
    TsReg b = is_scaled ? scaled_factor(importer, op, 1, sums.shape) : factor(importer, op, 1);
    TsReg c = old_sums(importer, sums, ts_number(importer, op, first - 2));
    ts_write_memdesc(importer, sums, ts_multiply_add(builder, a, b, c), true);
    for (size_t i = first; i < first + count; i++)
        arrive_when_done(importer, op, i, ts_number(importer, op, i + count));
    ts_place_label(builder, done);
    ts_give_tokens(importer, op);
}

static void commit(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    bool has_predicate =
        op->operands.count > 1 && ts_operand_type(importer, op, 1).tile->scalar == TS_I1;
    arrive_when_done(importer, op, 0, has_predicate ? ts_number(importer, op, 1) : 0);
    ts_give_tokens(importer, op);
}

static void copy_to_tensor_memory(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc source = ts_memdesc(importer, op, 0), target = ts_memdesc(importer, op, 1);
    if (!ts_same_shape(ts_memdesc_tile(importer, source), ts_memdesc_tile(importer, target)))
        ts_raise(importer->arena->trap, "`%s` between different shapes is not supported", op->name);
    emit(importer, TS_OP_ISSUE, TS_TCGEN, 0);
    ts_write_memdesc(importer, target, ts_read_memdesc(importer, source, true), true);
    ts_give_tokens(importer, op);
}

const TsRule ts_gluon_product_rules[] = {
    {"ttng.warp_group_dot", wgmma, 0},
    {"ttng.warp_group_dot_wait", await_wgmmas, 0},
    {"ttng.tc_gen5_mma", tcgen05, false},
    {"ttng.tc_gen5_mma_scaled", tcgen05, true},
    {"ttng.tc_gen5_commit", commit, 0},
    {"ttng.tmem_copy", copy_to_tensor_memory, 0},
    {0},
};
