// What moves lanes between registers and shared or tensor memory.
#include "import/gluon.h"

const TsType *ts_memdesc_tile(TsImporter *importer, TsMemdesc memdesc) {
    int32_t dims[TS_MAX_REF_RANK];
    for (int axis = 0; axis < memdesc.shape.rank; axis++)
        dims[axis] = (int32_t)memdesc.shape.dims[axis];
    return ts_type(importer->builder, memdesc.scalar, memdesc.shape.rank, dims);
}

TsReg ts_read_memdesc(TsImporter *importer, TsMemdesc memdesc, bool is_async) {
    return ts_emit_read(importer->builder, ts_memdesc_tile(importer, memdesc), 0,
                        (TsRefOperands){.ref = memdesc.path, .is_async = is_async});
}

void ts_write_memdesc(TsImporter *importer, TsMemdesc memdesc, TsReg value, bool is_async) {
    TsBuilder *builder = importer->builder;
    const TsType *tile = ts_memdesc_tile(importer, memdesc), *given = ts_typeof(builder, value);
    if (tile->lanes != given->lanes || tile->bytes != given->bytes)
        ts_raise(importer->arena->trap, "`%s` between tiles of different sizes is not supported",
                 importer->op->name);
    value = ts_reshape(builder, ts_bitcast(builder, value, tile->scalar), tile->rank, tile->dims);
    ts_emit_write(builder, value, 0, (TsRefOperands){.ref = memdesc.path, .is_async = is_async});
}

// Memory holds a pointer as its address.
static TsReg stored_operand(TsImporter *importer, const TsMlirOp *op, size_t index) {
    return ts_as_number(importer, ts_operand(importer, op, index));
}

static void give_loaded(TsImporter *importer, const TsMlirOp *op, TsReg loaded) {
    if (ts_result_type(importer, op, 0).holds == TS_HOLDS_POINTERS)
        ts_give_all(importer, op, ts_pointer_at(importer, loaded));
    else
        ts_give(importer, op, loaded);
}

static void allocate(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc made = ts_allocate(importer, op);
    if (op->operands.count)
        ts_write_memdesc(importer, made, stored_operand(importer, op, 0), false);
    ts_give(importer, op, made.path.handle);
}

// The compiler puts a barrier between a store to shared memory and a load from it.
static void load(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_sync_lanes(importer);
    give_loaded(importer, op, ts_read_memdesc(importer, ts_memdesc(importer, op, 0), false));
}

static void store(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_write_memdesc(importer, ts_memdesc(importer, op, 1), stored_operand(importer, op, 0), false);
    ts_give_tokens(importer, op);
}

static TsReg reduce_rows(TsImporter *importer, const TsMlirOp *op, TsReg tile) {
    enum { MIN = 1 };
    TsBuilder *builder = importer->builder;
    const TsType *type = ts_typeof(builder, tile);
    if (type->scalar != TS_F32)
        ts_raise(importer->arena->trap, "a reducing load of `%s` is not supported",
                 ts_scalars[type->scalar].name);
    if (ts_integer_attribute_or(importer, op, "abs", 0))
        tile = ts_bitcast(builder,
                          ts_with_integer(builder, TS_OP_AND, ts_bits_of(builder, tile), INT32_MAX),
                          TS_F32);
    bool is_least = ts_integer_attribute(importer, op, "redOp") == MIN;
    if (ts_integer_attribute_or(importer, op, "NaN", 0))
        return ts_reduce(builder, is_least ? TS_OP_FMIN : TS_OP_FMAX, tile, type->rank - 1);
    return ts_reduce(builder, is_least ? TS_OP_FMINNUM : TS_OP_FMAXNUM, tile, type->rank - 1);
}

static void load_tensor(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg results[2] = {ts_read_memdesc(importer, ts_memdesc(importer, op, 0), false)};
    bool reduces = ts_mlir_attribute(op, "redOp");
    results[1] = reduces ? reduce_rows(importer, op, results[0]) : 0;
    ts_give_all(importer, op, (TsValue){1 + (size_t)reduces, results});
}

static void store_tensor(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    size_t last = op->operands.count - 1;
    uint32_t done = ts_predicated(importer, ts_number(importer, op, last));
    ts_write_memdesc(importer, ts_memdesc(importer, op, 0), ts_number(importer, op, last - 1),
                     false);
    ts_place_label(importer->builder, done);
    ts_give_tokens(importer, op);
}

// For each axis of the memory, the index of each lane.
static TsReg *picks_of(TsImporter *importer, const TsMlirOp *op, TsMemdesc memdesc, TsReg indices) {
    TsBuilder *builder = importer->builder;
    const TsType *type = ts_typeof(builder, indices);
    int64_t picked = ts_integer_attribute(importer, op, "axis");
    if (type->rank != memdesc.shape.rank || picked < 0 || picked >= type->rank)
        ts_malformed(importer, "has indices of the wrong rank");
    TsReg *picks = TS_NEW(importer->arena, TsReg, (size_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++) {
        TsReg steps = ts_emit(builder, ts_type(builder, TS_I32, 1, &type->dims[axis]),
                              (TsInstruction){.op = TS_OP_IOTA});
        picks[axis] = axis == picked ? indices : ts_along_axis(builder, steps, axis, type);
    }
    return picks;
}

static TsRefOperands picked(TsImporter *importer, TsMemdesc memdesc, const TsReg *picks) {
    TsTransform pick = {TS_PICK, .shape = memdesc.shape, .picks = picks};
    return (TsRefOperands){.ref = ts_extended(importer->builder, memdesc.path, pick)};
}

static void gather(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsMemdesc source = ts_memdesc(importer, op, 0);
    TsReg indices = ts_number(importer, op, 1);
    ts_sync_lanes(importer);
    give_loaded(importer, op,
                ts_emit_read(builder,
                             ts_type_like(builder, source.scalar, ts_typeof(builder, indices)), 0,
                             picked(importer, source, picks_of(importer, op, source, indices))));
}

static TsReg scattered_values(TsImporter *importer, const TsMlirOp *op, TsMemdesc target) {
    TsBuilder *builder = importer->builder;
    TsReg values = stored_operand(importer, op, 1);
    const TsType *indices = ts_typeof(builder, ts_number(importer, op, 2));
    if (ts_typeof(builder, values) != ts_type_like(builder, target.scalar, indices))
        ts_malformed(importer, "has values of the wrong types");
    return values;
}

static void scatter(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc target = ts_memdesc(importer, op, 0);
    ts_emit_write(
        importer->builder, scattered_values(importer, op, target), 0,
        picked(importer, target, picks_of(importer, op, target, ts_number(importer, op, 2))));
    ts_give_tokens(importer, op);
}

static TsReg updated(TsImporter *importer, const TsMlirOp *op, TsReg old, TsReg value) {
    static const TsOpcode kinds[] = {TS_OP_AND,  TS_OP_OR,   TS_OP_XOR,  TS_OP_ADD, TS_OP_FADD,
                                     TS_OP_SMAX, TS_OP_SMIN, TS_OP_UMAX, TS_OP_UMIN};
    uint64_t kind = (uint64_t)ts_integer_attribute(importer, op, "atomic_rmw_op") - 1;
    if (kind > TS_COUNT(kinds))
        ts_malformed(importer, "is of an unknown kind");
    return kind == TS_COUNT(kinds) ? value : ts_binary(importer->builder, kinds[kind], old, value);
}

static TsReg lane_of(TsBuilder *builder, TsReg tile, TsReg lane) {
    return ts_emit(builder, ts_scalar_type(builder, ts_typeof(builder, tile)->scalar),
                   (TsInstruction){.op = TS_OP_GET_LANE, TS_OPERANDS(tile, lane)});
}

// A lane at a time, since several may meet in one element.
static void update(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsMemdesc target = ts_memdesc(importer, op, 0);
    TsReg values = scattered_values(importer, op, target);
    TsReg mask = ts_optional_number(importer, op, 3);
    TsReg *picks = picks_of(importer, op, target, ts_number(importer, op, 2));
    const TsType *type = ts_typeof(builder, values);
    TsReg olds = ts_variable(builder, type);
    TsReg counter = ts_variable(builder, ts_scalar_type(builder, TS_I32));
    ts_assign(builder, olds, ts_constant(builder, type, 0));
    ts_assign(builder, counter, ts_integer_like(builder, counter, 0));

    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, false);
    TsReg lane = ts_take(builder, counter);
    ts_jump_unless(builder, ts_with_integer(builder, TS_OP_SLT, lane, (int64_t)type->lanes), done);
    uint32_t next = ts_predicated(importer, mask ? lane_of(builder, mask, lane) : 0);
    TsIndex *indices = TS_NEW(importer->arena, TsIndex, (size_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        indices[axis] = (TsIndex){{lane_of(builder, picks[axis], lane), 0}, {0, 1}, 1, true};
    TsTransform element = {TS_INDEX, .indices = indices, .shape = target.shape};
    TsRefOperands refs = {.ref = ts_extended(builder, target.path, element), .is_atomic = true};
    TsReg old = ts_emit_read(builder, ts_scalar_type(builder, target.scalar), 0, refs);
    ts_emit_write(builder, updated(importer, op, old, lane_of(builder, values, lane)), 0, refs);
    ts_emit_in_place(builder, (TsInstruction){.op = TS_OP_SET_LANE,
                                              .result = olds,
                                              .result_count = 1,
                                              TS_OPERANDS(old, lane)});
    ts_place_label(builder, next);
    ts_assign(builder, counter, ts_with_integer(builder, TS_OP_ADD, lane, 1));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    ts_give(importer, op, ts_take(builder, olds));
}

const TsRule ts_gluon_access_rules[] = {
    {"ttg.local_alloc", allocate, 0},
    {"ttng.tmem_alloc", allocate, 0},
    {"ttg.local_load", load, 0},
    {"ttg.local_store", store, 0},
    {"ttng.tmem_load", load_tensor, 0},
    {"ttng.tmem_store", store_tensor, 0},
    {"ttg.local_gather", gather, 0},
    {"ttg.local_scatter", scatter, 0},
    {"ttg.local_atomic_scatter_rmw", update, 0},
    {0},
};
