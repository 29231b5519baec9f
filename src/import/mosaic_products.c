// The tensor cores: Hopper's wgmma, and Blackwell's tcgen05 with its copies to tensor memory.
#include "import/mosaic.h"

enum { TF32_LOST_BITS = 13 };

static const TsRefOperands in_flight = {.is_async = true};

static const TsDtype *sum_dtype(TsJaxpr *jaxpr, const TsDtype *accumulator) {
    const char *name = accumulator->bits == 64 ? "float64" : "float32";
    return ts_dtype_named(jaxpr, ts_is_floating(accumulator) ? name : "int32");
}

static TsReg as_factor(TsJaxpr *jaxpr, TsReg value, const TsDtype *dtype, const TsDtype *of_sum) {
    TsBuilder *builder = jaxpr->builder;
    if (dtype->scalar != TS_F32)
        return ts_cast(builder, value, dtype, of_sum);
    TsRole outer = ts_begin_cast(builder);
    TsReg bits =
        ts_with_integer(builder, TS_OP_AND, ts_bits_of(builder, value), -(1 << TF32_LOST_BITS));
    return ts_end_cast(builder, outer, ts_bitcast(builder, bits, TS_F32));
}

static TsReg read_factor(TsJaxpr *jaxpr, TsMosaicRef ref, const TsDtype *of_sum) {
    TsReg value = ts_mosaic_read(jaxpr, ref, in_flight);
    return as_factor(jaxpr, value, ref.ref.dtype, of_sum);
}

static TsReg multiply_add(TsJaxpr *jaxpr, TsReg a, TsReg b, TsReg old, const TsDtype *dtype) {
    TsBuilder *builder = jaxpr->builder;
    const TsDtype *wide = sum_dtype(jaxpr, dtype);
    old = ts_cast(builder, old, dtype, wide);
    TsReg sum = ts_emit(builder, ts_typeof(builder, old),
                        (TsInstruction){.op = TS_OP_DOT, TS_OPERANDS(a, b, old)});
    return ts_cast(builder, sum, wide, dtype);
}

static TsMosaicRef accumulator_param(TsJaxpr *jaxpr) {
    TsMosaicRef accumulator = ts_ref_param(jaxpr, "acc");
    ts_mosaic_type(jaxpr, &accumulator.ref);
    return accumulator;
}

static TsReg operand_factor(TsJaxpr *jaxpr, size_t operand, const TsDtype *of_sum) {
    return as_factor(jaxpr, ts_array(jaxpr, jaxpr->op, operand),
                     ts_operand_dtype(jaxpr, jaxpr->op, operand), of_sum);
}

// `a` may be in registers.
static void translate_wgmma(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMosaicRef accumulator = accumulator_param(jaxpr);
    const TsDtype *dtype = accumulator.ref.dtype, *wide = sum_dtype(jaxpr, dtype);
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_WGMMAS});
    TsReg a = ts_atom(jaxpr, op, 1).ref ? read_factor(jaxpr, ts_ref_param(jaxpr, "a"), wide)
                                        : operand_factor(jaxpr, 1, wide);
    TsReg b = read_factor(jaxpr, ts_ref_param(jaxpr, "b"), wide);
    TsReg old = ts_mosaic_read(jaxpr, accumulator, in_flight);
    ts_mosaic_write(jaxpr, accumulator, multiply_add(jaxpr, a, b, old, dtype), 0, in_flight);
    ts_mosaic_emit(jaxpr, TS_OP_COMMIT, (TsRefOperands){.queue = TS_WGMMAS});
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_mma(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsDtype *dtype = ts_operand_dtype(jaxpr, op, 0), *wide = sum_dtype(jaxpr, dtype);
    TsReg a = operand_factor(jaxpr, 1, wide), b = operand_factor(jaxpr, 2, wide);
    ts_jaxpr_give(jaxpr, op, multiply_add(jaxpr, a, b, ts_array(jaxpr, op, 0), dtype));
}

static void translate_accumulator_read(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *allowed = ts_optional_param(jaxpr, "wait_n");
    if (allowed)
        ts_mosaic_emit(
            jaxpr, TS_OP_AWAIT,
            (TsRefOperands){.queue = TS_WGMMAS, .amount = ts_number_from(jaxpr, allowed)});
    ts_jaxpr_give(jaxpr, op, ts_read_ref(jaxpr, (TsRef[]){ts_operand_ref(jaxpr, 0)}));
}

static void translate_accumulator_write(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_write_ref(jaxpr, (TsRef[]){ts_operand_ref(jaxpr, 0)}, ts_array(jaxpr, op, 1));
    ts_jaxpr_give_all(jaxpr, op, ts_atoms(jaxpr, op, 1, 1 + op->results.count));
}

// The first block of a pair works for both, and the other skips to the label.
static uint32_t only_in_leader(TsJaxpr *jaxpr, TsTeam *pair) {
    *pair = ts_team_of(jaxpr, ts_optional_param(jaxpr, "collective_axis"));
    return ts_only_if(jaxpr,
                      ts_with_integer(jaxpr->builder, TS_OP_EQ, ts_place_in(jaxpr, *pair), 0));
}

static TsMosaicRef param_in(TsJaxpr *jaxpr, const char *name, TsPeer peer) {
    return (TsMosaicRef){ts_ref_param(jaxpr, name).ref, peer};
}

// A row of scales is for a row of `a` or a column of `b`, and each for a run of the summed axis.
static TsReg scaled(TsJaxpr *jaxpr, TsReg factor, const char *name, TsPeer peer, int summed) {
    TsBuilder *builder = jaxpr->builder;
    if (!ts_optional_param(jaxpr, name))
        return factor;
    TsReg scales =
        read_factor(jaxpr, param_in(jaxpr, name, peer), ts_dtype_named(jaxpr, "float32"));
    int32_t rows = ts_axis_size(builder, factor, !summed), runs = ts_axis_size(builder, scales, 1);
    int32_t depth = ts_axis_size(builder, factor, summed);
    if (ts_axis_size(builder, scales, 0) < rows || !runs || depth % runs)
        ts_jaxpr_unsupported(jaxpr, "with scales of such a shape");
    scales = ts_insert_axis(builder, ts_slice(builder, scales, 0, 0, 1, rows), 2);
    scales = ts_broadcast(builder, scales,
                          ts_type(builder, TS_F32, 3, (int32_t[]){rows, runs, depth / runs}));
    scales = ts_reshape(builder, scales, 2, (int32_t[]){rows, depth});
    return ts_binary(builder, TS_OP_FMUL, factor,
                     summed ? scales : ts_swap_axes(builder, scales, 0, 1));
}

static TsReg old_or_zeros(TsJaxpr *jaxpr, TsMosaicRef accumulator) {
    TsBuilder *builder = jaxpr->builder;
    const TsType *type = ts_mosaic_type(jaxpr, &accumulator.ref);
    TsReg old = ts_variable(builder, type);
    ts_assign(builder, old, ts_constant(builder, type, 0));
    uint32_t after = ts_only_if(jaxpr, ts_condition_param(jaxpr, "accumulate"));
    ts_assign(builder, old, ts_mosaic_read(jaxpr, accumulator, in_flight));
    ts_place_label(builder, after);
    return ts_take(builder, old);
}

static void arrive_when_done(TsJaxpr *jaxpr, TsTeam pair) {
    TsPath barrier = ts_barrier_param(jaxpr);
    ts_note_uses(jaxpr, &barrier, pair.size > 1 ? TS_REMOTE : 0);
    for (int32_t place = 0; place < pair.size; place++)
        ts_mosaic_emit(jaxpr, TS_OP_ARRIVE,
                       (TsRefOperands){.semaphore = barrier,
                                       .peer = ts_member_of(jaxpr, pair, place),
                                       .amount.value = 1,
                                       .queue = TS_TCGEN,
                                       .when = TS_WHEN_DONE});
}

// Each block of a pair has its own rows of `a` and of the result, and half the columns of `b`.
static void translate_tcgen(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    if (ts_flag_param(jaxpr, "sparse"))
        ts_jaxpr_unsupported(jaxpr, "with a sparse operand");
    TsTeam pair;
    uint32_t after = only_in_leader(jaxpr, &pair);
    TsMosaicRef accumulator = accumulator_param(jaxpr);
    const TsDtype *dtype = accumulator.ref.dtype, *wide = sum_dtype(jaxpr, dtype);
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_TCGEN});
    TsReg columns[TS_MAX_CLUSTER];
    for (int32_t place = 0; place < pair.size; place++)
        columns[place] =
            read_factor(jaxpr, param_in(jaxpr, "b", ts_member_of(jaxpr, pair, place)), wide);
    TsReg all_columns = ts_concat_all(jaxpr->builder, columns, (size_t)pair.size, 1);
    for (int32_t place = 0; place < pair.size; place++) {
        TsPeer peer = accumulator.peer = ts_member_of(jaxpr, pair, place);
        TsReg a = read_factor(jaxpr, param_in(jaxpr, "a", peer), wide);
        a = scaled(jaxpr, a, "a_scale", peer, 1);
        TsReg b = scaled(jaxpr, all_columns, "b_scale", peer, 0);
        TsReg sum = multiply_add(jaxpr, a, b, old_or_zeros(jaxpr, accumulator), dtype);
        ts_mosaic_write(jaxpr, accumulator, sum, 0, in_flight);
    }
    if (ts_optional_param(jaxpr, "barrier"))
        arrive_when_done(jaxpr, pair);
    ts_place_label(jaxpr->builder, after);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void translate_commit(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    if (ts_flag_param(jaxpr, "commit_a_read_only"))
        ts_jaxpr_unsupported(jaxpr, "with `commit_a_read_only`");
    TsTeam pair;
    uint32_t skipped = ts_only_if(jaxpr, ts_condition_param(jaxpr, "predicate")),
             after = only_in_leader(jaxpr, &pair);
    arrive_when_done(jaxpr, pair);
    ts_place_label(jaxpr->builder, after);
    ts_place_label(jaxpr->builder, skipped);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

// In shared memory, scales lie in tiles of 128 rows and 4 columns, each as 32 rows of 16.
static TsReg untiled_scales(TsJaxpr *jaxpr, TsReg tiles, const TsType *to) {
    enum { TILE_ROWS = 128, LINES = 32, RUN = 4 };
    TsBuilder *builder = jaxpr->builder;
    const TsType *from = ts_typeof(builder, tiles);
    if (from->rank != 4 || to->rank != 2 || from->dims[2] != LINES ||
        from->dims[3] != TILE_ROWS / LINES * RUN || from->dims[0] * TILE_ROWS < to->dims[0] ||
        from->dims[1] * RUN != to->dims[1])
        ts_jaxpr_unsupported(jaxpr, "with scales of such a shape");
    int32_t split[] = {from->dims[0], from->dims[1], LINES, TILE_ROWS / LINES, RUN};
    tiles = ts_swap_axes(builder, ts_reshape(builder, tiles, TS_COUNT(split), split), 1, 3);
    tiles = ts_reshape(builder, tiles, 2, (int32_t[]){from->dims[0] * TILE_ROWS, to->dims[1]});
    return ts_slice(builder, tiles, 0, 0, 1, to->dims[0]);
}

static void translate_copy(TsJaxpr *jaxpr, const TsMlirOp *op, int is_of_scales) {
    TsTeam pair;
    uint32_t after = only_in_leader(jaxpr, &pair);
    ts_mosaic_emit(jaxpr, TS_OP_ISSUE, (TsRefOperands){.queue = TS_TCGEN});
    for (int32_t place = 0; place < pair.size; place++) {
        TsPeer peer = ts_member_of(jaxpr, pair, place);
        TsMosaicRef target = param_in(jaxpr, "target", peer);
        TsReg value = ts_mosaic_read(jaxpr, param_in(jaxpr, "source", peer), in_flight);
        if (is_of_scales)
            value = untiled_scales(jaxpr, value, ts_mosaic_type(jaxpr, &target.ref));
        ts_mosaic_write(jaxpr, target, value, 0, in_flight);
    }
    ts_place_label(jaxpr->builder, after);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_mosaic_product_rules[] = {
    {"wgmma_ref", translate_wgmma, 0},
    {"mma", translate_mma, 0},
    {"wgmma_accumulator_deref", translate_accumulator_read, 0},
    {"wgmma_accumulator_deref_p", translate_accumulator_read, 0},
    {"wgmma_accumulator_store", translate_accumulator_write, 0},
    {"wgmma_accumulator_store_p", translate_accumulator_write, 0},
    {"tcgen05_mma", translate_tcgen, 0},
    {"tcgen05_commit_arrive", translate_commit, 0},
    {"async_copy_smem_to_tmem", translate_copy, false},
    {"async_copy_scales_to_tmem", translate_copy, true},
    {0},
};
