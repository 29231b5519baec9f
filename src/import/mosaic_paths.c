// Turns Mosaic GPU's transformed refs into paths.
//
// Older JAX gives a tiled buffer the shape that it is stored in, and undoes the tiling at each use.
// We keep such a buffer in the shape that it is used in, so that its accesses stay strided. A
// swizzle moves bytes only within a buffer, and is undone at each use, so it is left out.
#include "import/mosaic.h"

enum { MOST_TRANSFORMS = 256, TENSOR_ROWS = 128, COLUMN_BITS = 32 };

typedef struct {
    TsJaxpr *jaxpr;
    TsRef ref;
    TsPeer peer;
    TsShape tile;  // if it has a rank, `ref` is yet to be cut into such tiles
    TsShape grain; // if it has a rank, the size along each axis of the tiles that it is stored in
    bool is_fresh; // the last step, which may be the area, has a shape that can still be changed
} Walk;

TsMosaicArea *ts_mosaic_area(TsJaxpr *jaxpr, const TsAreaPlan *area) {
    TsMosaic *mosaic = jaxpr->pallas->mosaic;
    while (mosaic->areas.count <= area->index)
        TS_PUSH(jaxpr->arena, mosaic->areas, (TsMosaicArea){0});
    return &mosaic->areas.items[area->index];
}

static const TsMlirAttribute *field(TsJaxpr *jaxpr, const TsMlirAttribute *object,
                                    const char *name) {
    return ts_required(jaxpr, &object->items, name);
}

static size_t operand_in(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    return (size_t)ts_as_integer(jaxpr, field(jaxpr, attribute, "operand"));
}

static bool is_of_type(const TsMlirAttribute *attribute, const char *name) {
    const TsMlirAttribute *type = ts_optional(&attribute->items, "type");
    return type && type->kind == TS_MLIR_STRING && strcmp(type->text, name) == 0;
}

static void extend(Walk *walk, TsTransform transform) {
    if (walk->ref.path.transform_count >= MOST_TRANSFORMS)
        ts_raise(walk->jaxpr->arena->trap, "a ref has more transforms than the limit of %d",
                 MOST_TRANSFORMS);
    if (transform.kind != TS_INDEX && transform.kind != TS_PICK)
        ts_note_uses(walk->jaxpr, &walk->ref.path, TS_REINTERPRETED);
    walk->ref.path = ts_extended(walk->jaxpr->builder, walk->ref.path, transform);
}

static void reshape(Walk *walk, TsShape shape) {
    extend(walk, (TsTransform){TS_RESHAPE, .shape = shape});
    walk->ref.shape = shape;
}

static void transpose(Walk *walk, TsShape order) {
    TsShape before = walk->ref.shape;
    extend(walk, (TsTransform){TS_TRANSPOSE, .shape = order});
    for (int axis = 0; axis < order.rank; axis++)
        walk->ref.shape.dims[axis] = before.dims[order.dims[axis]];
}

static void cut_into_tiles(Walk *walk) {
    TsShape whole = walk->ref.shape, tile = walk->tile, split = whole, order = {0};
    int leading = whole.rank - tile.rank;
    if (!tile.rank)
        return;
    if (leading < 0 || whole.rank + tile.rank > TS_MAX_REF_RANK)
        ts_jaxpr_malformed(walk->jaxpr, "has a tiling that does not fit its ref");
    split.rank = order.rank = whole.rank + tile.rank;
    for (int axis = 0; axis < leading; axis++)
        order.dims[axis] = axis;
    for (int i = 0; i < tile.rank; i++) {
        if (!tile.dims[i] || whole.dims[leading + i] % tile.dims[i])
            ts_jaxpr_malformed(walk->jaxpr, "has a tiling that does not fit its ref");
        order.dims[leading + i] = leading + 2 * i;
        order.dims[whole.rank + i] = leading + 2 * i + 1;
        split.dims[leading + 2 * i] = whole.dims[leading + i] / tile.dims[i];
        split.dims[leading + 2 * i + 1] = tile.dims[i];
    }
    walk->tile.rank = 0;
    reshape(walk, split);
    transpose(walk, order);
}

static void set_grain(Walk *walk, TsShape tile) {
    int leading = walk->ref.shape.rank - tile.rank;
    walk->grain.rank = tile.rank && leading >= 0 ? walk->ref.shape.rank : 0;
    for (int axis = 0; axis < walk->grain.rank; axis++)
        walk->grain.dims[axis] = axis < leading ? 1 : tile.dims[axis - leading];
}

static void untile(Walk *walk, TsShape tile) {
    if (walk->tile.rank && walk->tile.rank == tile.rank) {
        walk->tile.rank = 0;
        return;
    }
    cut_into_tiles(walk);
    TsShape tiled = walk->ref.shape, whole = {.rank = tiled.rank - tile.rank},
            order = {.rank = tiled.rank};
    int leading = whole.rank - tile.rank;
    if (leading < 0)
        ts_jaxpr_malformed(walk->jaxpr, "has a tiling that does not fit its ref");
    for (int axis = 0; axis < leading; axis++) {
        order.dims[axis] = axis;
        whole.dims[axis] = tiled.dims[axis];
    }
    for (int i = 0; i < tile.rank; i++) {
        order.dims[leading + 2 * i] = leading + i;
        order.dims[leading + 2 * i + 1] = whole.rank + i;
        whole.dims[leading + i] = tiled.dims[leading + i] * tiled.dims[whole.rank + i];
    }
    TsPath *path = &walk->ref.path;
    if (!walk->is_fresh) {
        transpose(walk, order);
        reshape(walk, whole);
    } else if (path->transform_count) {
        TsTransform last = path->transforms[--path->transform_count];
        last.shape = whole;
        extend(walk, last);
    } else {
        path->area->shape = whole;
    }
    walk->ref.shape = whole;
}

// Tensor memory has two axes, and the leading ones of a ref lie side by side.
static void expand_batch(Walk *walk, TsShape batch) {
    TsShape flat = walk->ref.shape, split = {batch.rank + 2, {flat.dims[0]}},
            order = {.rank = split.rank};
    int64_t count = ts_element_count(&batch);
    if (flat.rank != 2 || split.rank > TS_MAX_REF_RANK || !count || flat.dims[1] % count)
        ts_jaxpr_malformed(walk->jaxpr, "has leading axes that do not fit its ref");
    for (int axis = 0; axis < batch.rank; axis++) {
        split.dims[axis + 1] = batch.dims[axis];
        order.dims[axis] = axis + 1;
    }
    split.dims[batch.rank + 1] = flat.dims[1] / count;
    order.dims[batch.rank + 1] = batch.rank + 1;
    reshape(walk, split);
    transpose(walk, order);
}

static void slice_last_axis(Walk *walk, int64_t start, int64_t size, int64_t stride) {
    TsShape *shape = &walk->ref.shape;
    TsIndex *indices = TS_NEW(walk->jaxpr->arena, TsIndex, (size_t)shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        indices[axis] = (TsIndex){.size.value = shape->dims[axis], .stride = 1};
    indices[shape->rank - 1] = (TsIndex){{.value = start}, {.value = size}, .stride = stride};
    extend(walk, (TsTransform){TS_INDEX, indices, .shape = *shape});
    shape->dims[shape->rank - 1] = size;
}

// A member with a row for each of tensor memory's, and its lanes packed or one to a column.
static bool take_rows(Walk *walk, const TsDtype *dtype, TsShape shape) {
    int64_t lanes = walk->ref.shape.dims[1] * COLUMN_BITS / dtype->bits;
    int64_t used = ts_element_count(&shape) / TENSOR_ROWS;
    if (shape.rank < 2 || shape.dims[shape.rank - 2] != TENSOR_ROWS || !used || lanes % used)
        return false;
    if (dtype->bits != COLUMN_BITS)
        extend(walk, (TsTransform){TS_CAST_ROWS, .lane_bytes = dtype->bits / 8});
    walk->ref.shape.dims[1] = lanes;
    if (lanes != used)
        slice_last_axis(walk, 0, used, lanes / used);
    shape.rank -= 2;
    if (shape.rank)
        expand_batch(walk, shape);
    return true;
}

static void take_member(Walk *walk, const TsMlirAttribute *member) {
    TsJaxpr *jaxpr = walk->jaxpr;
    const TsDtype *dtype =
        ts_dtype_named(jaxpr, ts_as_string(jaxpr, field(jaxpr, member, "dtype")));
    const TsMlirAttribute *columns = ts_optional(&member->items, "columns");
    TsShape shape = ts_shape_from(jaxpr, field(jaxpr, member, "shape"));
    if (dtype->bits < 8)
        ts_raise(jaxpr->arena->trap, "a member of a `RefUnion` of `%s` is not supported",
                 dtype->name);
    int64_t bytes = ts_element_count(&shape) * (dtype->bits / 8);
    int64_t size = columns ? ts_as_integer(jaxpr, columns) : bytes;
    if (walk->ref.shape.rank != (columns ? 2 : 1) || size < 0 || size > INT32_MAX ||
        bytes > size * (columns ? TENSOR_ROWS * COLUMN_BITS / 8 : 1))
        ts_jaxpr_malformed(jaxpr, "has a member that does not fit its union");
    slice_last_axis(walk, ts_as_integer(jaxpr, field(jaxpr, member, "offset")), size, 1);
    walk->ref.dtype = dtype;
    if (columns && take_rows(walk, dtype, shape))
        return;
    extend(walk, (TsTransform){TS_REINTERPRET, .shape = shape, .lane_bytes = dtype->bits / 8});
    walk->ref.shape = shape;
    walk->is_fresh = true;
}

static TsReg array_index(TsJaxpr *jaxpr, const TsMlirAttribute *index) {
    TsReg reg = ts_optional(&index->items, "operand") ? ts_array_from(jaxpr, index) : 0;
    return reg && ts_typeof(jaxpr->builder, reg)->rank ? reg : 0;
}

static TsReg as_i32(TsJaxpr *jaxpr, TsReg reg) {
    bool is_narrow = ts_typeof(jaxpr->builder, reg)->bytes < (int)sizeof(int32_t);
    return ts_convert(jaxpr->builder, is_narrow ? TS_OP_SEXT : TS_OP_TRUNC, reg, TS_I32);
}

// A TMA can gather or scatter rows: the first index is then a vector, and the second a slice.
static void pick_rows(Walk *walk, TsReg rows, const TsMlirAttribute *indices) {
    TsJaxpr *jaxpr = walk->jaxpr;
    TsBuilder *builder = jaxpr->builder;
    if (walk->ref.shape.rank != 2 || ts_typeof(builder, rows)->rank != 1 ||
        !is_of_type(ts_item(jaxpr, indices, 1), "Slice"))
        ts_raise(jaxpr->arena->trap, "an array may index only the rows of a ref with two axes");
    const TsMlirAttribute *slice = ts_item(jaxpr, indices, 1);
    TsNumber start = ts_number_from(jaxpr, field(jaxpr, slice, "start"));
    int64_t size = ts_as_integer(jaxpr, field(jaxpr, slice, "size"));
    if (size < 0 || size > INT32_MAX || ts_as_integer(jaxpr, field(jaxpr, slice, "stride")) != 1)
        ts_jaxpr_unsupported(jaxpr, "with such a slice of the rows that it picks");
    int32_t dims[] = {ts_axis_size(builder, rows, 0), (int32_t)size};
    const TsType *type = ts_type(builder, TS_I32, 2, dims);
    TsReg first = start.reg ? as_i32(jaxpr, start.reg) : ts_int32(jaxpr, start.value);
    TsReg *picks = TS_NEW(jaxpr->arena, TsReg, 2);
    picks[0] = ts_broadcast(builder, ts_insert_axis(builder, as_i32(jaxpr, rows), 1), type);
    picks[1] = ts_binary(builder, TS_OP_ADD, ts_indices_along(builder, type, 1),
                         ts_broadcast(builder, first, type));
    extend(walk, (TsTransform){TS_PICK, .shape = walk->ref.shape, .picks = picks});
    walk->ref.shape = (TsShape){2, {dims[0], dims[1]}};
}

static void retype(Walk *walk, const TsDtype *to) {
    const TsDtype *from = walk->ref.dtype;
    if (!from || from->bits != to->bits)
        ts_raise(walk->jaxpr->arena->trap,
                 "a cast between refs of `%s` and `%s` is not supported on a GPU",
                 from ? from->name : "barrier", to->name);
    walk->ref.dtype = to;
}

static void apply_plain(Walk *walk, const TsMlirAttribute *given) {
    TsJaxpr *jaxpr = walk->jaxpr;
    const TsMlirAttribute *indices = ts_optional(&given->items, "indices");
    TsReg rows =
        indices && indices->items.count ? array_index(jaxpr, ts_item(jaxpr, indices, 0)) : 0;
    if (is_of_type(given, "ExtractAliasedRef"))
        take_member(walk, given);
    else if (is_of_type(given, "ExpandLeadingBatchDimensionsTransform"))
        expand_batch(walk, ts_shape_from(jaxpr, field(jaxpr, given, "batch_shape")));
    else if (is_of_type(given, "TilingTransform"))
        walk->tile = ts_shape_from(jaxpr, field(jaxpr, given, "tiling"));
    else if (is_of_type(given, "BitcastTransform"))
        retype(walk, ts_dtype_named(jaxpr, ts_as_string(jaxpr, field(jaxpr, given, "dtype"))));
    else if (rows)
        pick_rows(walk, rows, indices);
    else
        walk->ref = ts_transformed(
            jaxpr, walk->ref,
            &(TsMlirAttribute){.kind = TS_MLIR_LIST,
                               .items = {.items = (TsMlirAttribute *)given, .count = 1}});
}

static void apply(Walk *walk, const TsMlirAttribute *given) {
    TsJaxpr *jaxpr = walk->jaxpr;
    const TsPath *path = &walk->ref.path;
    if (is_of_type(given, "UnswizzleRef") || is_of_type(given, "SwizzleTransform") ||
        is_of_type(given, "IdentityTransform"))
        return;
    if (is_of_type(given, "PeerMemRef") || is_of_type(given, "MulticastRef"))
        ts_raise(jaxpr->arena->trap, "the memory of another GPU (`%s`) is not supported",
                 is_of_type(given, "PeerMemRef") ? "remote_ref" : "multicast_ref");
    if (is_of_type(given, "ClusterRefTransform")) {
        walk->peer =
            ts_block_at(jaxpr, field(jaxpr, given, "axes"), field(jaxpr, given, "indices"));
        ts_note_uses(jaxpr, path, TS_REMOTE);
        return;
    }
    if (path->transform_count && path->transforms[path->transform_count - 1].kind == TS_PICK)
        ts_raise(jaxpr->arena->trap, "a view of a ref that an array indexes is not supported");
    if (is_of_type(given, "UntilingTransform")) {
        TsShape tile = ts_shape_from(jaxpr, field(jaxpr, given, "tiling"));
        untile(walk, tile);
        set_grain(walk, tile);
        ts_mosaic_area(jaxpr, path->area)->is_transformed = true;
        walk->is_fresh = false;
        return;
    }
    walk->is_fresh = false;
    cut_into_tiles(walk);
    size_t count = path->transform_count;
    bool keeps_grain = walk->grain.rank == walk->ref.shape.rank;
    apply_plain(walk, given);
    if (keeps_grain && path->transform_count == count + 1)
        ts_check_tile_starts(jaxpr, path, &walk->grain);
    else
        walk->grain.rank = 0;
}

// The operand's type has more axes than its ref if the ref is kept without its tiles.
static Walk start_at(TsJaxpr *jaxpr, const TsMlirAttribute *base) {
    size_t operand = operand_in(jaxpr, base);
    Walk walk = {jaxpr, .ref = ts_operand_ref(jaxpr, operand)};
    const TsMlirType *type = jaxpr->op->operands.items[operand].value->type;
    TsAreaPlan *area = walk.ref.path.area;
    TsMosaicArea *facts = ts_mosaic_area(jaxpr, area);
    walk.is_fresh = !facts->is_used && area->role != TS_ARRAY && !walk.ref.path.transform_count;
    facts->is_used = true;
    if (!walk.ref.path.transform_count) {
        walk.ref.shape = area->shape;
        set_grain(&walk, facts->tile);
    }
    for (size_t axis = (size_t)walk.ref.shape.rank; axis < type->dims.count; axis++) {
        if (axis >= TS_MAX_REF_RANK)
            ts_jaxpr_malformed(jaxpr, "has a ref with too many axes");
        walk.tile.dims[walk.tile.rank++] = type->dims.items[axis];
    }
    return walk;
}

static Walk follow(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    const TsMlirAttribute *transforms = field(jaxpr, described, "transforms");
    Walk walk = start_at(jaxpr, field(jaxpr, described, "ref"));
    for (size_t i = 0; i < transforms->items.count; i++)
        apply(&walk, ts_item(jaxpr, transforms, i));
    return walk;
}

TsRef ts_passed_ref(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    const TsMlirAttribute *base = field(jaxpr, described, "ref");
    if (!field(jaxpr, described, "transforms")->items.count)
        return ts_operand_ref(jaxpr, operand_in(jaxpr, base));
    return follow(jaxpr, described).ref;
}

TsMosaicRef ts_mosaic_ref_from(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    Walk walk = follow(jaxpr, described);
    cut_into_tiles(&walk);
    return (TsMosaicRef){walk.ref, walk.peer};
}

TsMosaicRef ts_ref_param(TsJaxpr *jaxpr, const char *name) {
    return ts_mosaic_ref_from(jaxpr, ts_param(jaxpr, name));
}

TsReg ts_number_as_i64(TsJaxpr *jaxpr, TsNumber number) {
    TsBuilder *builder = jaxpr->builder;
    return number.reg ? ts_convert(builder, TS_OP_SEXT, number.reg, TS_I64)
                      : ts_constant(builder, ts_scalar_type(builder, TS_I64), number.value);
}

static TsNumber sum(TsJaxpr *jaxpr, TsNumber a, TsNumber b) {
    if (!a.reg && !b.reg)
        return (TsNumber){.value = (int64_t)((uint64_t)a.value + (uint64_t)b.value)};
    if ((!a.reg && !a.value) || (!b.reg && !b.value))
        return a.reg ? a : b;
    return (TsNumber){.reg = ts_binary(jaxpr->builder, TS_OP_ADD, ts_number_as_i64(jaxpr, a),
                                       ts_number_as_i64(jaxpr, b))};
}

// A TMA knows only the array's bounds: what lies outside a view of it is copied all the same.
TsPath ts_as_one_index(TsJaxpr *jaxpr, TsPath path) {
    const TsShape *whole = &path.area->shape;
    TsIndex *merged = TS_NEW(jaxpr->arena, TsIndex, (size_t)whole->rank);
    for (int axis = 0; axis < whole->rank; axis++)
        merged[axis] = (TsIndex){.size.value = whole->dims[axis], .stride = 1};
    for (size_t i = 0; i < path.transform_count; i++) {
        const TsIndex *next = path.transforms[i].indices;
        if (path.transforms[i].kind != TS_INDEX)
            return path;
        for (int axis = 0; axis < whole->rank; axis++) {
            if (merged[axis].is_dropped)
                continue;
            if (merged[axis].stride != 1)
                return path;
            TsNumber start = sum(jaxpr, merged[axis].start, next->start);
            merged[axis] = *next++;
            merged[axis].start = start;
        }
    }
    path.transform_count = 0;
    return ts_extended(jaxpr->builder, path, (TsTransform){TS_INDEX, merged, .shape = *whole});
}
