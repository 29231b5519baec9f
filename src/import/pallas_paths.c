// Turns JAX's transformed refs into paths, and emits the instructions that follow them.
#include "import/pallas.h"

enum { MOST_TRANSFORMS = 256 };

static bool is_of_type(const TsMlirAttribute *attribute, const char *name) {
    const TsMlirAttribute *type = ts_optional(&attribute->items, "type");
    return type && type->kind == TS_MLIR_STRING && strcmp(type->text, name) == 0;
}

static const TsMlirAttribute *field(TsJaxpr *jaxpr, const TsMlirAttribute *object,
                                    const char *name) {
    return ts_required(jaxpr, &object->items, name);
}

static size_t operand_in(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    return (size_t)ts_as_integer(jaxpr, field(jaxpr, attribute, "operand"));
}

TsReg ts_array_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    return ts_array(jaxpr, jaxpr->op, operand_in(jaxpr, attribute));
}

TsNumber ts_number_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    if (attribute->kind != TS_MLIR_DICTIONARY)
        return (TsNumber){.value = ts_as_integer(jaxpr, attribute)};
    size_t operand = operand_in(jaxpr, attribute);
    TsReg reg = ts_array(jaxpr, jaxpr->op, operand);
    const TsType *type = ts_typeof(jaxpr->builder, reg);
    if (type->rank)
        ts_raise(jaxpr->arena->trap, "indexing a ref with an array is not supported");
    if (ts_is_float(type->scalar))
        ts_jaxpr_malformed(jaxpr, "an index is a float");
    bool is_unsigned =
        type->scalar == TS_I1 ||
        ts_dtype_of(jaxpr, jaxpr->op->operands.items[operand].value->type)->is_unsigned;
    int64_t value;
    if (ts_is_constant(jaxpr->builder, reg, &value))
        return (TsNumber){.value =
                              is_unsigned ? (int64_t)ts_lane_unsigned(type->bytes, value) : value};
    return (TsNumber){.reg =
                          is_unsigned ? ts_convert(jaxpr->builder, TS_OP_ZEXT, reg, TS_I64) : reg};
}

TsRef ts_operand_ref(TsJaxpr *jaxpr, size_t operand) {
    const TsRef *ref = ts_atom(jaxpr, jaxpr->op, operand).ref;
    if (!ref)
        ts_jaxpr_malformed(jaxpr, "an operand is not a ref");
    return *ref;
}

void ts_note_uses(TsJaxpr *jaxpr, const TsPath *path, unsigned uses) {
    for (size_t i = 0; i < path->option_count; i++)
        ts_note_uses(jaxpr, &path->options[i], uses);
    for (size_t i = 0; i < path->transform_count; i++)
        if (path->transforms[i].is_padding && uses & TS_WRITTEN)
            ts_raise(jaxpr->arena->trap, "a write to a padded ref is not supported");
    if (!path->area)
        return;
    // The pipeline may write the next block over one that a copy still reads.
    if (uses & TS_COPIED_FROM && path->area->role == TS_INPUT_BLOCK && !path->area->is_whole)
        uses |= TS_WRITTEN;
    path->area->is_written |= (uses & TS_WRITTEN) != 0;
    path->area->is_copied_to |= (uses & TS_COPIED_TO) != 0;
    path->area->is_remote |= (uses & TS_REMOTE) != 0;
    path->area->is_reinterpreted |= (uses & TS_REINTERPRETED) != 0;
}

TsIndex ts_index_from(TsJaxpr *jaxpr, const TsMlirAttribute *index) {
    if (!is_of_type(index, "Slice"))
        return (TsIndex){ts_number_from(jaxpr, index), {.value = 1}, 1, .is_dropped = true};
    TsIndex slice = {ts_number_from(jaxpr, field(jaxpr, index, "start")),
                     ts_number_from(jaxpr, field(jaxpr, index, "size")),
                     .stride = ts_as_integer(jaxpr, field(jaxpr, index, "stride"))};
    if (slice.stride < 0 || slice.stride > INT32_MAX)
        ts_raise(jaxpr->arena->trap, "the stride of a slice must be from 0 to %d", INT32_MAX);
    return slice;
}

// The words of a PRNG key are axes that JAX does not index.
static TsTransform index_with(TsJaxpr *jaxpr, TsRef *ref, const TsMlirAttribute *given) {
    TsShape before = ref->shape;
    TsIndex *indices = TS_NEW(jaxpr->arena, TsIndex, (size_t)before.rank);
    if (given->items.count > (size_t)before.rank)
        ts_jaxpr_malformed(jaxpr, "a ref has more indices than axes");
    ref->shape = (TsShape){0};
    for (int axis = 0; axis < before.rank; axis++) {
        TsIndex *index = &indices[axis];
        *index = (size_t)axis < given->items.count
                     ? ts_index_from(jaxpr, ts_item(jaxpr, given, (size_t)axis))
                     : (TsIndex){.size.value = before.dims[axis], .stride = 1};
        bool is_known =
            !index->size.reg && index->size.value >= 0 && index->size.value <= INT32_MAX;
        if (!index->is_dropped)
            ref->shape.dims[ref->shape.rank++] = is_known ? index->size.value : TS_DYNAMIC_SIZE;
    }
    return (TsTransform){TS_INDEX, indices, .shape = before};
}

static TsTransform pad_to(TsJaxpr *jaxpr, TsRef *ref, TsShape padded) {
    TsShape before = ref->shape;
    if (padded.rank != before.rank || !ref->dtype)
        ts_jaxpr_malformed(jaxpr, "a padding does not fit its ref");
    TsIndex *indices = TS_NEW(jaxpr->arena, TsIndex, (size_t)before.rank);
    for (int axis = 0; axis < before.rank; axis++)
        indices[axis] = (TsIndex){.size.value = padded.dims[axis], .stride = 1};
    ref->shape = padded;
    return (TsTransform){TS_INDEX, indices, .shape = before, .is_padding = true};
}

static TsTransform cast_to(TsJaxpr *jaxpr, TsRef *ref, const TsDtype *to) {
    const TsDtype *from = ref->dtype;
    if (!from || (from->bits != to->bits && (from->bits < 8 || to->bits < 8)))
        ts_raise(jaxpr->arena->trap, "a cast between refs of `%s` and `%s` is not supported",
                 from ? from->name : "semaphore", to->name);
    if (from->bits != to->bits) {
        int64_t *rows = ref->shape.rank < 2 ? NULL : &ref->shape.dims[ref->shape.rank - 2];
        if (!rows || (*rows != TS_DYNAMIC_SIZE && *rows * from->bits % to->bits))
            ts_jaxpr_malformed(jaxpr, "a cast does not fit its ref's rows");
        *rows = *rows == TS_DYNAMIC_SIZE ? *rows : *rows * from->bits / to->bits;
    }
    ref->dtype = to;
    return (TsTransform){TS_BITCAST, .lane_bytes = ts_scalars[to->scalar].bytes};
}

static TsTransform permute(TsJaxpr *jaxpr, TsRef *ref, TsShape order) {
    TsShape before = ref->shape;
    unsigned seen = 0;
    for (int axis = 0; axis < order.rank && order.dims[axis] < before.rank; axis++) {
        seen |= 1U << order.dims[axis];
        ref->shape.dims[axis] = before.dims[order.dims[axis]];
    }
    if (order.rank != before.rank || seen != (1U << before.rank) - 1)
        ts_jaxpr_malformed(jaxpr, "a transpose does not name each axis once");
    return (TsTransform){TS_TRANSPOSE, .shape = order};
}

static TsTransform read_transform(TsJaxpr *jaxpr, TsRef *ref, const TsMlirAttribute *given) {
    if (is_of_type(given, "NDIndexer"))
        return index_with(jaxpr, ref, field(jaxpr, given, "indices"));
    if (is_of_type(given, "PadTransform"))
        return pad_to(jaxpr, ref, ts_shape_from(jaxpr, field(jaxpr, given, "shape")));
    ts_note_uses(jaxpr, &ref->path, TS_REINTERPRETED);
    if (is_of_type(given, "BitcastTransform"))
        return cast_to(jaxpr, ref,
                       ts_dtype_named(jaxpr, ts_as_string(jaxpr, field(jaxpr, given, "dtype"))));
    if (is_of_type(given, "TransposeTransform"))
        return permute(jaxpr, ref, ts_shape_from(jaxpr, field(jaxpr, given, "permutation")));
    if (!is_of_type(given, "ReshapeTransform"))
        ts_raise(jaxpr->arena->trap, "a ref's `%s` is not supported",
                 ts_as_string(jaxpr, field(jaxpr, given, "type")));
    ref->shape = ts_shape_from(jaxpr, field(jaxpr, given, "shape"));
    return (TsTransform){TS_RESHAPE, .shape = ref->shape};
}

TsRef ts_transformed(TsJaxpr *jaxpr, TsRef ref, const TsMlirAttribute *transforms) {
    size_t count = ref.path.transform_count, most = count + transforms->items.count;
    if (most > MOST_TRANSFORMS)
        ts_raise(jaxpr->arena->trap, "a ref has more transforms than the limit of %d",
                 MOST_TRANSFORMS);
    if (!ts_is_ref(&ref.path))
        ts_jaxpr_malformed(jaxpr, "a ref is missing");
    TsTransform *all = TS_NEW(jaxpr->arena, TsTransform, most);
    for (size_t i = 0; i < count; i++)
        all[i] = ref.path.transforms[i];
    for (size_t i = 0; i < transforms->items.count; i++) {
        const TsMlirAttribute *given = ts_item(jaxpr, transforms, i);
        if (!is_of_type(given, "SelectTransform") && !is_of_type(given, "MemorySpaceCastTransform"))
            all[count++] = read_transform(jaxpr, &ref, given);
    }
    ref.path.transforms = all;
    ref.path.transform_count = count;
    return ref;
}

static TsRef choose(TsJaxpr *jaxpr, const TsMlirAttribute *refs, const TsMlirAttribute *choice) {
    TsPath *options = TS_NEW(jaxpr->arena, TsPath, refs->items.count);
    TsRef chosen = ts_ref_from(jaxpr, ts_item(jaxpr, refs, 0));
    for (size_t i = 0; i < refs->items.count; i++) {
        TsRef option = ts_ref_from(jaxpr, ts_item(jaxpr, refs, i));
        if (!ts_is_ref(&option.path) || option.dtype != chosen.dtype ||
            option.shape.rank != chosen.shape.rank)
            ts_jaxpr_malformed(jaxpr, "the refs to choose from differ in type");
        options[i] = option.path;
    }
    chosen.path = (TsPath){.options = options,
                           .option_count = refs->items.count,
                           .choice = ts_number_from(jaxpr, choice)};
    return chosen;
}

TsRef ts_ref_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    if (attribute->kind == TS_MLIR_UNIT)
        return (TsRef){0};
    if (!is_of_type(attribute, "TransformedRef"))
        return ts_operand_ref(jaxpr, operand_in(jaxpr, attribute));
    const TsMlirAttribute *inner = field(jaxpr, attribute, "ref");
    const TsMlirAttribute *transforms = field(jaxpr, attribute, "transforms");
    TsRef base = inner->kind == TS_MLIR_LIST
                     ? choose(jaxpr, inner, field(jaxpr, ts_item(jaxpr, transforms, 0), "idx"))
                     : ts_ref_from(jaxpr, inner);
    return ts_transformed(jaxpr, base, transforms);
}

TsReg ts_emit_on_refs(TsJaxpr *jaxpr, const TsType *type, TsInstruction instruction,
                      TsRefOperands refs) {
    refs.is_pipelined = ts_optional(&jaxpr->op->attributes, "pipelined");
    return ts_emit_ref_op(jaxpr->builder, type, instruction, refs);
}
