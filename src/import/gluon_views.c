// Allocations of shared and tensor memory, and the views of them.
#include "import/gluon.h"

static const int64_t most_elements = INT64_C(1) << 32;

static TsMemdesc described(TsImporter *importer, const TsMlirType *type) {
    if (strcmp(type->name, "!ttg.memdesc") != 0 || !type->element || !type->dims.count)
        ts_malformed(importer, "needs a memory descriptor");
    if (type->dims.count > TS_MAX_REF_RANK)
        ts_raise(importer->arena->trap, "a buffer has more axes than the limit of %d",
                 TS_MAX_REF_RANK);
    TsMemdesc memdesc = {.type = type, .scalar = ts_scalar_named(importer, type->element)};
    for (size_t axis = 0; axis < type->dims.count; axis++) {
        int64_t size = type->dims.items[axis];
        if (size < 1 || size > most_elements / ts_element_count(&memdesc.shape))
            ts_raise(importer->arena->trap,
                     "a buffer is empty, or has more elements than the limit of %lld",
                     (long long)most_elements);
        memdesc.shape.dims[memdesc.shape.rank++] = size;
    }
    return memdesc;
}

static TsMemdesc viewed(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsReg handle = ts_number(importer, op, index);
    TsMemdesc memdesc = described(importer, op->operands.items[index].value->type);
    memdesc.path.handle = handle;
    ts_use_hardware(importer);
    return memdesc;
}

static TsMemdesc result_of(TsImporter *importer, const TsMlirOp *op) {
    ts_result_type(importer, op, 0);
    return described(importer, op->results.items[0].type);
}

TsMemdesc ts_memdesc(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsMemdesc memdesc = viewed(importer, op, index);
    TsAllocation *allocation = ts_note_of(importer, memdesc.path.handle)->allocation;
    if (allocation)
        allocation->last_use = importer->gluon->time;
    return memdesc;
}

// What a function of Triton's own allocates is named by its caller.
static const char *name_of(TsImporter *importer, const TsMlirOp *op, TsMemory memory) {
    const char *name = op->location.name;
    if (!name || importer->builder->location == importer->call_site)
        name = importer->call_name ? importer->call_name : name;
    if (!name)
        return memory == TS_TENSOR ? "allocate_tensor_memory(...)" : "allocate_shared_memory(...)";
    return ts_arena_string(importer->arena, name, strlen(name));
}

TsMemdesc ts_allocate(TsImporter *importer, const TsMlirOp *op) {
    static const char *const dtypes[TS_SCALAR_COUNT] = {
        [TS_I1] = "int1",         [TS_I8] = "int8",     [TS_I16] = "int16",
        [TS_I32] = "int32",       [TS_I64] = "int64",   [TS_F8E4M3] = "float8e4nv",
        [TS_F8E5M2] = "float8e5", [TS_F16] = "float16", [TS_BF16] = "bfloat16",
        [TS_F32] = "float32",     [TS_F64] = "float64"};
    TsBuilder *builder = importer->builder;
    TsMemdesc made = result_of(importer, op);
    TsMemory memory = ts_space_of(importer, made.type);
    ts_use_hardware(importer);
    TsAreaPlan *area = ts_declare_on_gpu(builder, name_of(importer, op, memory), memory,
                                         made.scalar, dtypes[made.scalar], made.shape);
    TsPath whole = {.area = area, .name = area->name};
    ts_emit_effect(builder, TS_OP_FORGET, (TsRefOperands){.ref = whole});
    made.path.handle = ts_emit_view(builder, whole);

    TsAllocation *allocation = TS_NEW(importer->arena, TsAllocation, 1);
    *allocation = (TsAllocation){area, ts_element_count(&made.shape) * area->lane_bytes,
                                 importer->gluon->time, 0};
    TS_PUSH(importer->arena, importer->gluon->allocations, allocation);
    ts_note_of(importer, made.path.handle)->allocation = allocation;
    return made;
}

static void give_view(TsImporter *importer, const TsMlirOp *op, TsMemdesc source,
                      TsTransform transform) {
    TsBuilder *builder = importer->builder;
    if (transform.kind != TS_REINTERPRET && source.scalar != result_of(importer, op).scalar)
        ts_malformed(importer, "has values of different types");
    TsReg handle = ts_emit_view(builder, ts_extended(builder, source.path, transform));
    TsAllocation *allocation = ts_note_of(importer, source.path.handle)->allocation;
    ts_note_of(importer, handle)->allocation = allocation;
    ts_give(importer, op, handle);
}

typedef enum { BY_INDEX, BY_OFFSETS, ALONG_AXIS } Slicing;

static TsNumber start_of(TsImporter *importer, const TsMlirOp *op, Slicing slicing, int axis,
                         int rank) {
    if (slicing == BY_INDEX)
        return (TsNumber){.reg = axis ? 0 : ts_number(importer, op, 1)};
    if (slicing == BY_OFFSETS)
        return (TsNumber){.value = ts_item_attribute(importer, op, "offsets", (size_t)axis)};
    // Triton 3.6 slices only columns, from `N`.
    if (ts_mlir_attribute(op, "N"))
        return (TsNumber){.value = axis == rank - 1 ? ts_integer_attribute(importer, op, "N") : 0};
    bool is_sliced = axis == ts_integer_attribute_or(importer, op, "dim", 1);
    return (TsNumber){.value = is_sliced ? ts_integer_attribute(importer, op, "offset") : 0};
}

static void slice(TsImporter *importer, const TsMlirOp *op, int slicing) {
    TsMemdesc source = viewed(importer, op, 0);
    TsShape kept = result_of(importer, op).shape;
    int rank = source.shape.rank, dropped = rank - kept.rank;
    // Triton 3.6 keeps an axis of one element when it indexes a row of barriers.
    if (dropped != (slicing == BY_INDEX) && !(slicing == BY_INDEX && rank == 1 && kept.rank == 1))
        ts_malformed(importer, "gives a view of the wrong rank");
    TsIndex *indices = TS_NEW(importer->arena, TsIndex, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
        indices[axis] = (TsIndex){start_of(importer, op, (Slicing)slicing, axis, rank),
                                  {.value = axis < dropped ? 1 : kept.dims[axis - dropped]},
                                  .stride = 1,
                                  .is_dropped = axis < dropped};
    give_view(importer, op, source,
              (TsTransform){TS_INDEX, .indices = indices, .shape = source.shape});
}

static void permute(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc source = viewed(importer, op, 0);
    TsShape order = {.rank = source.shape.rank}, result = result_of(importer, op).shape;
    uint32_t seen = 0;
    for (int axis = 0; axis < order.rank; axis++) {
        int64_t from = order.dims[axis] = ts_item_attribute(importer, op, "order", (size_t)axis);
        if (from < 0 || from >= order.rank || seen >> from & 1 || result.rank != order.rank ||
            result.dims[axis] != source.shape.dims[from])
            ts_malformed(importer, "has a wrong order");
        seen |= 1U << from;
    }
    give_view(importer, op, source, (TsTransform){TS_TRANSPOSE, .shape = order});
}

static void reshape(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc source = viewed(importer, op, 0);
    TsShape shape = result_of(importer, op).shape;
    if (ts_element_count(&shape) != ts_element_count(&source.shape))
        ts_malformed(importer, "changes the size of a view");
    give_view(importer, op, source, (TsTransform){TS_RESHAPE, .shape = shape});
}

static void reinterpret(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsMemdesc source = viewed(importer, op, 0);
    TsTiling from = ts_tiling_of(importer, source);
    TsTiling to = ts_tiling_of(importer, result_of(importer, op));
    give_view(importer, op, source, ts_retiling(importer->arena, &from, &to));
}

// It only keeps the compiler from giving the memory to another allocation before here.
static void keep_alive(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_memdesc(importer, op, 0);
    ts_give_tokens(importer, op);
}

const TsRule ts_gluon_view_rules[] = {
    {"ttg.memdesc_index", slice, BY_INDEX},    {"ttg.memdesc_subslice", slice, BY_OFFSETS},
    {"ttng.tmem_subslice", slice, ALONG_AXIS}, {"ttg.memdesc_trans", permute, 0},
    {"ttg.memdesc_reshape", reshape, 0},       {"ttg.memdesc_reinterpret", reinterpret, 0},
    {"ttg.local_dealloc", keep_alive, 0},      {0},
};
