// Turns a ref, its indexer and a mask into the lanes of an access.
#include "import/pallas_triton.h"

// What indexes one axis of the ref.
typedef struct {
    TsIndex index;
    TsReg array;  // of i64; if there is one, `index` tells only that it is no slice
    int position; // among the value's axes, of the slice's, or of the first of the array's
} Axis;

typedef struct {
    int rank;
    Axis axes[TS_MAX_REF_RANK];
    const TsType *arrays; // their common shape; NULL if there are none
} Indexer;

TsReg ts_spread_over(TsBuilder *builder, TsReg value, const TsType *shape) {
    for (int rank = ts_typeof(builder, value)->rank; rank && rank < shape->rank; rank++)
        value = ts_insert_axis(builder, value, 0);
    return ts_broadcast(builder, value, shape);
}

static bool is_of_type(const TsMlirAttribute *attribute, const char *name) {
    const TsMlirAttribute *type = ts_optional(&attribute->items, "type");
    return type && type->kind == TS_MLIR_STRING && strcmp(type->text, name) == 0;
}

// 0 if the index is a slice or a scalar.
static TsReg array_in(TsJaxpr *jaxpr, const TsMlirAttribute *index) {
    const TsMlirAttribute *place = ts_optional(&index->items, "operand");
    size_t operand = place ? (size_t)ts_as_integer(jaxpr, place) : 0;
    TsReg array = place ? ts_array(jaxpr, jaxpr->op, operand) : 0;
    if (!array || !ts_typeof(jaxpr->builder, array)->rank)
        return 0;
    bool is_unsigned = ts_operand_dtype(jaxpr, jaxpr->op, operand)->is_unsigned;
    return ts_convert(jaxpr->builder, is_unsigned ? TS_OP_ZEXT : TS_OP_SEXT, array, TS_I64);
}

static Indexer read_indexer(TsJaxpr *jaxpr, TsShape shape, const TsMlirAttribute *transforms) {
    const TsMlirAttribute *given = NULL;
    for (size_t i = 0; transforms && i < transforms->items.count; i++) {
        if (given || !is_of_type(ts_item(jaxpr, transforms, i), "NDIndexer"))
            ts_raise(jaxpr->arena->trap, "the Triton back end takes one indexer of a ref, and no "
                                         "other transform");
        given = ts_required(jaxpr, &ts_item(jaxpr, transforms, i)->items, "indices");
    }
    Indexer indexer = {.rank = shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        Axis *axis = &indexer.axes[i];
        const TsMlirAttribute *index =
            given && (size_t)i < given->items.count ? ts_item(jaxpr, given, (size_t)i) : NULL;
        axis->array = index ? array_in(jaxpr, index) : 0;
        axis->index = !index        ? (TsIndex){.size.value = shape.dims[i], .stride = 1}
                      : axis->array ? (TsIndex){.is_dropped = true}
                                    : ts_index_from(jaxpr, index);
        indexer.arrays = axis->array ? ts_typeof(jaxpr->builder, axis->array) : indexer.arrays;
    }
    return indexer;
}

// As in NumPy, the arrays' axes stand where the arrays do, or first if a slice parts those.
static int slices_before_arrays(const Indexer *indexer) {
    int first = 0, runs = 0;
    for (int i = indexer->rank; i--;) {
        if (indexer->axes[i].index.is_dropped && !(i && indexer->axes[i - 1].index.is_dropped)) {
            first = i;
            runs++;
        }
    }
    return runs == 1 ? first : 0;
}

static const TsType *lay_out(TsJaxpr *jaxpr, Indexer *indexer, TsScalar scalar) {
    int32_t dims[TS_MAX_REF_RANK + TS_MAX_RANK];
    int rank = 0, first = slices_before_arrays(indexer);
    for (int i = 0; i < indexer->rank; i++) {
        for (int k = 0; i == first && indexer->arrays && k < indexer->arrays->rank; k++)
            dims[rank++] = indexer->arrays->dims[k];
        Axis *axis = &indexer->axes[i];
        TsNumber size = axis->index.size;
        if (size.reg || size.value < 0 || size.value > INT32_MAX)
            ts_raise(jaxpr->arena->trap, "the Triton back end takes no slice of a dynamic size");
        axis->position = axis->index.is_dropped ? first : rank;
        if (!axis->index.is_dropped)
            dims[rank++] = (int32_t)size.value;
    }
    return ts_type(jaxpr->builder, scalar, rank, dims);
}

static TsReg number_in(TsBuilder *builder, TsNumber number) {
    return number.reg ? ts_convert(builder, TS_OP_SEXT, number.reg, TS_I64)
                      : ts_constant(builder, ts_scalar_type(builder, TS_I64), number.value);
}

// Each lane's index along that axis of the ref.
static TsReg coordinates(TsBuilder *builder, const Axis *axis, const TsType *shape) {
    TsReg array = axis->array;
    while (array && axis->position + ts_typeof(builder, array)->rank < shape->rank)
        array = ts_insert_axis(builder, array, ts_typeof(builder, array)->rank);
    if (array)
        return ts_spread_over(builder, array, shape);
    TsReg starts = ts_broadcast(builder, number_in(builder, axis->index.start), shape);
    if (axis->index.is_dropped)
        return starts;
    TsReg steps =
        ts_convert(builder, TS_OP_SEXT, ts_indices_along(builder, shape, axis->position), TS_I64);
    return ts_binary(builder, TS_OP_ADD, starts,
                     ts_with_integer(builder, TS_OP_MUL, steps, axis->index.stride));
}

static TsReg any_of(TsBuilder *builder, TsReg mask) {
    TsReg flags = ts_convert(builder, TS_OP_ZEXT, mask, TS_I32);
    while (ts_typeof(builder, flags)->rank)
        flags = ts_reduce(builder, TS_OP_SMAX, flags, 0);
    return ts_with_integer(builder, TS_OP_NE, flags, 0);
}

// An index that is masked off may be undefined.
static TsReg zero_unless(TsBuilder *builder, TsReg mask, TsReg index) {
    return mask ? ts_select(builder, mask, index, ts_integer_like(builder, index, 0)) : index;
}

static TsTransform slicing(TsJaxpr *jaxpr, Indexer *indexer, TsShape shape, TsReg mask) {
    TsIndex *indices = TS_NEW(jaxpr->arena, TsIndex, (size_t)shape.rank);
    TsReg any = 0;
    for (int i = 0; i < shape.rank; i++) {
        TsReg *start = &indexer->axes[i].index.start.reg;
        any = any || !mask || !*start ? any : any_of(jaxpr->builder, mask);
        *start = *start ? zero_unless(jaxpr->builder, any, *start) : 0;
        indices[i] = indexer->axes[i].index;
    }
    return (TsTransform){TS_INDEX, indices, .shape = shape};
}

// Newer versions of JAX mask what a partial block has outside its array.
static TsReg without_overhang(TsJaxpr *jaxpr, const TsRefLanes *lanes, const Indexer *indexer,
                              const TsReg *picks) {
    TsBuilder *builder = jaxpr->builder;
    const TsTransform *view = lanes->path.transform_count ? lanes->path.transforms : NULL;
    TsReg mask = lanes->mask;
    if (!view || !view->block || !ts_optional(&jaxpr->pallas->root->attributes, "masks_overhang"))
        return mask;
    for (int i = 0, own = -1; i < view->shape.rank; i++) {
        TsBlockAxis axis = view->block->axes[i];
        own += !axis.is_squeezed;
        if (!axis.size || (axis.scale == axis.size && view->shape.dims[i] % axis.size == 0))
            continue;
        TsReg at = picks ? picks[own] : coordinates(builder, &indexer->axes[own], lanes->type);
        TsReg end = ts_broadcast(builder, view->indices[i].size.reg, lanes->type);
        TsReg is_past_block = ts_not(builder, ts_with_integer(builder, TS_OP_SLT, at, axis.size));
        TsReg kept =
            ts_binary(builder, TS_OP_OR, ts_binary(builder, TS_OP_SLT, at, end), is_past_block);
        mask = mask ? ts_binary(builder, TS_OP_AND, mask, kept) : kept;
    }
    return mask;
}

TsRefLanes ts_lanes_of_ref(TsJaxpr *jaxpr, TsRef ref, const TsMlirAttribute *transforms,
                           TsReg mask) {
    TsBuilder *builder = jaxpr->builder;
    if (!ref.dtype)
        ts_jaxpr_malformed(jaxpr, "a semaphore is used as an array");
    Indexer indexer = read_indexer(jaxpr, ref.shape, transforms);
    TsRefLanes lanes = {ref.path, ref.dtype, lay_out(jaxpr, &indexer, ref.dtype->scalar),
                        .is_picked = indexer.arrays};
    lanes.mask = mask ? ts_spread_over(builder, mask, lanes.type) : 0;
    TsReg *picks = lanes.is_picked ? TS_NEW(jaxpr->arena, TsReg, (size_t)ref.shape.rank) : NULL;
    for (int i = 0; picks && i < ref.shape.rank; i++)
        picks[i] =
            zero_unless(builder, lanes.mask, coordinates(builder, &indexer.axes[i], lanes.type));
    TsTransform last = picks ? (TsTransform){TS_PICK, .shape = ref.shape, .picks = picks}
                             : slicing(jaxpr, &indexer, ref.shape, mask);
    lanes.mask = without_overhang(jaxpr, &lanes, &indexer, picks);
    lanes.path = ts_extended(builder, lanes.path, last);
    return lanes;
}

TsReg ts_lane_at(TsBuilder *builder, TsReg tile, TsReg number) {
    return ts_emit(builder, ts_scalar_type(builder, ts_typeof(builder, tile)->scalar),
                   (TsInstruction){.op = TS_OP_GET_LANE, TS_OPERANDS(tile, number)});
}

TsRefLanes ts_one_lane(TsJaxpr *jaxpr, TsRefLanes all, TsReg number) {
    TsBuilder *builder = jaxpr->builder;
    const TsTransform *pick = &all.path.transforms[--all.path.transform_count];
    TsIndex *indices = TS_NEW(jaxpr->arena, TsIndex, (size_t)pick->shape.rank);
    for (int i = 0; i < pick->shape.rank; i++)
        indices[i] = (TsIndex){
            {ts_lane_at(builder, pick->picks[i], number), 0}, {.value = 1}, 1, .is_dropped = true};
    return (TsRefLanes){
        ts_extended(builder, all.path, (TsTransform){TS_INDEX, indices, .shape = pick->shape}),
        all.dtype, ts_scalar_type(builder, all.type->scalar),
        .mask = all.mask ? ts_lane_at(builder, all.mask, number) : 0};
}
