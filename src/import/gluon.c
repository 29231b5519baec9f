// What Gluon adds to the import of a Triton kernel: its facts, partitions and register operations.
#include "import/gluon.h"

static bool has_async_wgmma(const TsMlirOp *op) {
    bool has = strcmp(op->name, "ttng.warp_group_dot_wait") == 0;
    for (size_t region = 0; region < op->regions.count; region++)
        for (size_t block = 0; block < op->regions.items[region].blocks.count; block++) {
            const TsMlirBlock *inner = &op->regions.items[region].blocks.items[block];
            for (size_t i = 0; i < inner->ops.count && !has; i++)
                has = has_async_wgmma(inner->ops.items[i]);
        }
    return has;
}

void ts_begin_gluon(TsImporter *importer) {
    TsBuilder *builder = importer->builder;
    const TsMlirOp *root = importer->module.root;
    TsGluon *gluon = importer->gluon = TS_NEW(importer->arena, TsGluon, 1);
    gluon->blocks = ts_integer_attribute_or(importer, root, "ttg.num-ctas", 1);
    gluon->warps = ts_integer_attribute_or(importer, root, "ttg.num-warps", TS_WARPS_IN_GROUP);
    if (has_async_wgmma(root)) {
        gluon->last_ticket = ts_variable(builder, ts_scalar_type(builder, TS_I32));
        ts_assign(builder, gluon->last_ticket, ts_integer_like(builder, gluon->last_ticket, 0));
    }
}

void ts_before_gluon_op(TsImporter *importer, const TsMlirOp *op) {
    importer->gluon->time++;
    if (importer->gluon->last_ticket)
        ts_check_accumulators(importer, op);
}

void ts_end_gluon(TsImporter *importer) {
    ts_check_room(importer);
}

void ts_use_hardware(TsImporter *importer) {
    if (importer->gluon->blocks != 1)
        ts_raise(importer->arena->trap, "`%s` is not supported when `num_ctas` is more than 1",
                 importer->op->name);
    ts_use_gpu(importer->builder, TS_GLUON);
}

TsNote *ts_note_of(TsImporter *importer, TsReg reg) {
    void **slot = ts_table_slot(importer->arena, &importer->gluon->notes, &reg, sizeof reg);
    if (!*slot)
        *slot = TS_NEW(importer->arena, TsNote, 1);
    return *slot;
}

void ts_note_assignment(TsImporter *importer, TsReg variable, TsReg value) {
    TsBuilder *builder = importer->builder;
    if (!importer->gluon->allocations.count && !importer->gluon->last_ticket)
        return;
    TsNote *note = ts_note_of(importer, variable), given = *ts_note_of(importer, value);
    note->allocation = note->allocation ? note->allocation : given.allocation;
    if (!importer->gluon->last_ticket || ts_typeof(builder, variable)->rank < 2)
        return;
    const TsType *number = ts_scalar_type(builder, TS_I32);
    note->ticket = note->ticket ? note->ticket : ts_variable(builder, number);
    ts_assign(builder, note->ticket, given.ticket ? given.ticket : ts_constant(builder, number, 0));
}

void ts_note_taking(TsImporter *importer, TsReg value, TsReg variable) {
    if (!importer->gluon->allocations.count && !importer->gluon->last_ticket)
        return;
    TsNote note = *ts_note_of(importer, variable);
    note.ticket = note.ticket ? ts_take(importer->builder, note.ticket) : 0;
    *ts_note_of(importer, value) = note;
}

uint32_t ts_predicated(TsImporter *importer, TsReg predicate) {
    uint32_t done = ts_new_label(importer->builder);
    int64_t holds;
    if (predicate && !(ts_is_constant(importer->builder, predicate, &holds) && holds))
        ts_jump_unless(importer->builder, predicate, done);
    return done;
}

size_t ts_group_size(TsImporter *importer, const TsMlirOp *op, size_t group) {
    uint64_t size = (uint64_t)ts_item_attribute(importer, op, "operandSegmentSizes", group);
    if (size > op->operands.count)
        ts_malformed(importer, "has too few operands");
    return (size_t)size;
}

size_t ts_group_start(TsImporter *importer, const TsMlirOp *op, size_t group) {
    size_t start = 0;
    while (group--)
        start += ts_group_size(importer, op, group);
    return start;
}

void ts_give_tokens(TsImporter *importer, const TsMlirOp *op) {
    TsValue tokens = ts_new_value(importer, op->results.count);
    for (size_t i = 0; i < tokens.count; i++)
        tokens.regs[i] =
            ts_constant(importer->builder, ts_scalar_type(importer->builder, TS_I32), 0);
    ts_give_all(importer, op, tokens);
}

void ts_sync_lanes(TsImporter *importer) {
    ts_emit(importer->builder, NULL, (TsInstruction){.op = TS_OP_BARRIER});
}

static TsValue run_partition(TsImporter *importer, const TsMlirOp *op, size_t region,
                             TsValue arguments) {
    const TsMlirBlock *block = &ts_region(importer, op, region)->blocks.items[0];
    ts_bind(importer, block->arguments.items, block->arguments.count, arguments);
    const TsMlirOp *last = ts_import_block(importer, block);
    if (strcmp(last->name, "ttg.warp_yield") != 0 && strcmp(last->name, "ttg.warp_return") != 0)
        ts_malformed(importer, "cannot end a partition");
    return ts_operands(importer, last, 0, last->operands.count);
}

static void join(TsImporter *importer, const TsMlirOp *op) {
    ts_enter_op(importer, op);
    ts_sync_lanes(importer);
    ts_emit_effect(importer->builder, TS_OP_JOIN, (TsRefOperands){0});
}

// All that the partitions use is needed for as long as any of them runs.
static void keep_until_now(TsGluon *gluon, size_t since) {
    for (size_t i = 0; i < gluon->allocations.count; i++) {
        TsAllocation *allocation = gluon->allocations.items[i];
        if (allocation->birth < since && allocation->last_use >= since)
            allocation->last_use = gluon->time;
    }
}

static void specialise(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsGluon *gluon = importer->gluon;
    const TsMlirBlock *holder = &ts_region(importer, op, 1)->blocks.items[0];
    if (holder->ops.count != 1 || gluon->is_specialised)
        ts_malformed(importer, "has no partitions, or is in one");
    const TsMlirOp *workers = holder->ops.items[0];
    // Triton 3.6 gives the captures to the outer operation.
    const TsMlirOp *capturer = op->operands.count ? op : workers;
    TsValue captures = ts_operands(importer, capturer, 0, capturer->operands.count);
    int64_t warps = gluon->warps;
    size_t since = gluon->time;
    ts_use_hardware(importer);
    ts_sync_lanes(importer);
    TsReg own = ts_emit_fork(builder, (int)workers->regions.count + 1, 1);
    gluon->is_specialised = true;
    for (size_t i = 0; i < workers->regions.count; i++) {
        uint32_t next =
            ts_predicated(importer, ts_with_integer(builder, TS_OP_EQ, own, (int64_t)i + 1));
        gluon->warps = ts_item_attribute(importer, op, "partitionNumWarps", i);
        run_partition(importer, workers, i, captures);
        join(importer, op);
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_RETURN});
        ts_place_label(builder, next);
    }
    gluon->warps = warps;
    TsValue results = run_partition(importer, op, 0, (TsValue){0});
    join(importer, op);
    gluon->is_specialised = false;
    keep_until_now(gluon, since);
    ts_give_all(importer, op, results);
}

// Which thread holds a lane changes no value.
static void relayout(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_all(importer, op, ts_operand(importer, op, 0));
}

// The blocks of a cluster are one program to Gluon.
static void cluster_barrier(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_sync_lanes(importer);
    ts_give_tokens(importer, op);
}

static void widen_fp4(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg packed = ts_number(importer, op, 0);
    int64_t axis = ts_integer_attribute(importer, op, "axis");
    ts_axis_size(builder, packed, axis);
    ts_give(importer, op,
            ts_convert(builder, TS_OP_FCONVERT, ts_unpack_fp4(builder, packed, (int)axis),
                       ts_result_type(importer, op, 0).tile->scalar));
}

static void compute_in_pairs(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    static const TsOpcode kinds[] = {TS_OP_FADD, TS_OP_FSUB,    TS_OP_FMUL,
                                     TS_OP_FMA,  TS_OP_FMINNUM, TS_OP_FMAXNUM};
    TsBuilder *builder = importer->builder;
    uint64_t kind = (uint64_t)ts_integer_attribute(importer, op, "op_kind");
    if (kind >= TS_COUNT(kinds))
        ts_malformed(importer, "is of an unknown kind");
    TsReg operands[3] = {0};
    for (int i = 0; i < ts_ops[kinds[kind]].operand_count; i++) {
        TsReg operand = ts_number(importer, op, (size_t)i);
        if (!ts_is_float(ts_typeof(builder, operand)->scalar))
            ts_raise(importer->arena->trap, "`%s` on 4-bit numbers is not supported", op->name);
        operands[i] = ts_convert(builder, TS_OP_FCONVERT, operand, TS_F32);
    }
    ts_give(importer, op,
            ts_convert(builder, TS_OP_FCONVERT, ts_compute(builder, kinds[kind], operands),
                       ts_result_type(importer, op, 0).tile->scalar));
}

const TsRule ts_gluon_rules[] = {
    {"ttg.warp_specialize", specialise, 0},
    {"ttg.convert_layout", relayout, 0},
    {"gluon.set_auto_layout", relayout, 0},
    {"ttng.cluster_barrier", cluster_barrier, 0},
    {"ttg.fp4_to_fp", widen_fp4, 0},
    {"ttng.packed_arith", compute_in_pairs, 0},
    {0},
};
