// Where a TMA's windows and the slices of a tiled buffer may start.
#include "import/mosaic.h"

enum { BULK_ALIGNMENT = 16, TENSOR_ALIGNMENT = 128 };

static void demand(TsJaxpr *jaxpr, TsReg value, int64_t multiple, const TsPath *of,
                   TsAlignmentRule rule) {
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = TS_OP_MULTIPLE_OF, TS_OPERANDS(value)},
                    (TsRefOperands){.ref = {.area = of->area, .name = of->name},
                                    .amount.value = multiple,
                                    .rule = rule});
}

// JAX refuses a constant that is off the tile, but rounds a variable up to the next.
void ts_check_tile_starts(TsJaxpr *jaxpr, const TsPath *path, TsShape *tile) {
    const TsTransform *last = &path->transforms[path->transform_count - 1];
    TsShape before = *tile;
    tile->rank = 0;
    for (int axis = 0; axis < before.rank; axis++) {
        if (last->kind == TS_TRANSPOSE)
            tile->dims[tile->rank++] = before.dims[last->shape.dims[axis]];
        if (last->kind != TS_INDEX || last->indices[axis].is_dropped)
            continue;
        tile->dims[tile->rank++] = before.dims[axis];
        if (last->indices[axis].start.reg && before.dims[axis] > 1)
            demand(jaxpr, last->indices[axis].start.reg, before.dims[axis], path, TS_ON_TILE);
    }
}

// In bytes, of the window's start along the axes from `first` to `end`.
static TsReg offset_of(TsJaxpr *jaxpr, const TsRef *window, int first, int end) {
    TsBuilder *builder = jaxpr->builder;
    const TsTransform *only = window->path.transforms;
    TsReg bits = ts_number_as_i64(jaxpr, (TsNumber){0});
    for (int axis = first; axis < only->shape.rank; axis++) {
        bits = ts_with_integer(builder, TS_OP_MUL, bits, only->shape.dims[axis]);
        if (axis < end)
            bits = ts_binary(builder, TS_OP_ADD, bits,
                             ts_number_as_i64(jaxpr, only->indices[axis].start));
    }
    bits = ts_with_integer(builder, TS_OP_MUL, bits, window->dtype->bits);
    return ts_with_integer(builder, TS_OP_SDIV, bits, 8);
}

static bool is_box(const TsRef *window) {
    const TsPath *path = &window->path;
    return path->transform_count == 1 && path->transforms->kind == TS_INDEX &&
           path->transforms->shape.rank && window->dtype && window->dtype->bits > 1;
}

static bool is_contiguous(const TsTransform *box) {
    bool is_wide = false;
    for (int axis = 0; axis < box->shape.rank; axis++) {
        if (is_wide && box->indices[axis].size.value != box->shape.dims[axis])
            return false;
        is_wide |= box->indices[axis].size.value != 1;
    }
    return true;
}

void ts_check_copy_starts(TsJaxpr *jaxpr, TsRef global, TsRef shared, bool fills) {
    if (!is_box(&global))
        return;
    const TsTransform *box = global.path.transforms;
    int rank = box->shape.rank;
    if (!box->indices[rank - 1].is_dropped)
        demand(jaxpr, offset_of(jaxpr, &global, rank - 1, rank), BULK_ALIGNMENT, &global.path,
               TS_GLOBAL_START);
    shared.path = ts_as_one_index(jaxpr, shared.path);
    if (!is_box(&shared) || ts_mosaic_area(jaxpr, shared.path.area)->is_transformed)
        return;
    // JAX may choose tiles for the buffer, and then a row's columns do not lie side by side.
    rank = shared.path.transforms->shape.rank;
    demand(jaxpr, offset_of(jaxpr, &shared, 0, rank > 1 ? rank - 1 : rank),
           fills || !is_contiguous(box) ? TENSOR_ALIGNMENT : BULK_ALIGNMENT, &shared.path,
           TS_SHARED_START);
}
