// Reads BlockSpecs, and holds their shapes to the TPU's rule.
#include "import/pallas.h"

enum { USUAL_BUFFERS = 2, MOST_BUFFERS = 1 << 10, WORD_BITS = 32 };

static bool is_text(const TsMlirAttribute *attribute, const char *text) {
    return attribute && attribute->kind == TS_MLIR_STRING && strcmp(attribute->text, text) == 0;
}

static TsBlockAxis read_axis(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    const TsMlirAttribute *kind = ts_required(jaxpr, &described->items, "type");
    if (is_text(kind, "Squeezed"))
        return (TsBlockAxis){.size = 1, .scale = 1, .is_squeezed = true};
    if (!is_text(kind, "Blocked") && !is_text(kind, "Element"))
        ts_raise(jaxpr->arena->trap, "a `%s` block outside `emit_pipeline` is not supported",
                 ts_as_string(jaxpr, kind));
    int64_t size = ts_as_integer(jaxpr, ts_required(jaxpr, &described->items, "block_size"));
    TsBlockAxis axis = {.size = size, .scale = is_text(kind, "Blocked") ? size : 1};
    const TsMlirAttribute *padding = ts_optional(&described->items, "padding");
    if (padding)
        memcpy(axis.padding, ts_shape_from(jaxpr, padding).dims, sizeof axis.padding);
    return axis;
}

static void read_axes(TsJaxpr *jaxpr, TsAreaPlan *block, const TsMlirAttribute *axes) {
    const TsShape *whole = &block->array->shape;
    int own = 0;
    bool agrees = block->lane_bits == block->array->lane_bits;
    for (int i = 0; i < whole->rank; i++) {
        TsBlockAxis *axis = &block->axes[i];
        *axis = axes ? read_axis(jaxpr, ts_item(jaxpr, axes, (size_t)i))
                     : (TsBlockAxis){.size = whole->dims[i], .scale = whole->dims[i]};
        agrees &= axis->is_squeezed ||
                  (own < block->shape.rank && block->shape.dims[own++] == axis->size);
        block->array->has_overlaps |= axis->scale != axis->size;
    }
    if (!agrees || own != block->shape.rank)
        ts_jaxpr_malformed(jaxpr, "a block is not of its ref's type");
}

static int bits_in_memory(const TsAreaPlan *block) {
    return block->scalar == TS_I1 ? WORD_BITS : block->lane_bits;
}

// 0 if the size is allowed; else what it should be a multiple of.
static int64_t broken_multiple(const TsAreaPlan *block, int axis) {
    const TsShape *whole = &block->array->shape;
    int64_t size = block->axes[axis].size;
    int64_t multiple = whole->rank == 1          ? TS_SUBLANES * TS_LANES
                       : axis == whole->rank - 1 ? TS_LANES
                                                 : TS_SUBLANES;
    int bits = bits_in_memory(block);
    bool is_short_row =
        whole->rank == 1 && !(size & (size - 1)) && size * bits >= (int64_t)TS_LANES * WORD_BITS;
    return size == whole->dims[axis] || size % multiple == 0 || is_short_row ? 0 : multiple;
}

// A size that several blocks share is one fault.
static bool is_known_to_break(const TsChipPlan *plan, int64_t size, int64_t multiple) {
    for (size_t i = 0; i < plan->flaws.count; i++) {
        const TsFlaw *flaw = &plan->flaws.items[i];
        if (flaw->kind == TS_BAD_BLOCK_SHAPE && flaw->allowed == multiple &&
            flaw->area->axes[flaw->axis].size == size)
            return true;
    }
    return false;
}

// Newer versions of JAX retile a block in VMEM that has 1, 2 or 4 rows, if they fill a sublane.
static bool is_retiled(const TsJaxpr *jaxpr, const TsAreaPlan *block, int axis) {
    int64_t rows = block->axes[axis].size;
    return ts_optional(&jaxpr->pallas->root->attributes, "retiles_few_rows") &&
           axis == block->array->shape.rank - 2 && block->memory == TS_VMEM &&
           (rows == 1 || rows == 2 || rows == 4) && rows * bits_in_memory(block) >= WORD_BITS;
}

static void check_shape(TsJaxpr *jaxpr, const TsAreaPlan *block) {
    int rank = block->array->shape.rank;
    for (int axis = rank - 1; axis >= 0 && axis >= rank - 2; axis--) {
        int64_t multiple = broken_multiple(block, axis);
        if (!multiple || is_retiled(jaxpr, block, axis))
            continue;
        if (!is_known_to_break(jaxpr->pallas->plan, block->axes[axis].size, multiple))
            ts_add_flaw(jaxpr, (TsFlaw){TS_BAD_BLOCK_SHAPE, .area = block, .axis = axis,
                                        .allowed = multiple});
        return;
    }
}

static int count_buffers(TsJaxpr *jaxpr, const TsAreaPlan *block, const TsMlirAttribute *given) {
    int64_t count = given ? ts_as_integer(jaxpr, given) : USUAL_BUFFERS;
    if (count < 1 || count > MOST_BUFFERS)
        ts_raise(jaxpr->arena->trap, "the number of buffers must be from 1 to %d", MOST_BUFFERS);
    bool is_as_large = ts_element_count(&block->shape) >= ts_element_count(&block->array->shape);
    return is_as_large ? 1 : (int)count;
}

TsAreaPlan *ts_read_block(TsJaxpr *jaxpr, TsAreaPlan *array, const TsMlirAttribute *described,
                          const TsMlirType *ref, TsAreaRole role, const char *name) {
    const TsMlirAttributes *facts = described ? &described->items : &(TsMlirAttributes){0};
    const TsMlirAttribute *origin = ts_optional(facts, "origin"),
                          *frames = ts_optional(facts, "at");
    TsAreaPlan *block = ts_new_area(jaxpr, ref, role, name);
    block->array = array;
    block->origin = origin ? ts_as_string(jaxpr, origin) : NULL;
    array->name = name;
    read_axes(jaxpr, block, described ? ts_required(jaxpr, facts, "shape") : NULL);
    block->is_whole = !described || ts_as_integer(jaxpr, ts_required(jaxpr, facts, "trivial"));
    block->index_map = block->declaration;
    const TsLocation *index_map = frames ? ts_jaxpr_location(jaxpr, frames) : NULL;
    block->index_map.location = index_map ? index_map : block->declaration.location;
    return block;
}

TsAreaPlan *ts_new_block(TsJaxpr *jaxpr, TsAreaPlan *array, const TsMlirAttribute *described,
                         bool may_move, const TsMlirType *ref, TsAreaRole role, const char *name) {
    const TsMlirAttributes *facts = described ? &described->items : &(TsMlirAttributes){0};
    TsAreaPlan *block = ts_read_block(jaxpr, array, described, ref, role, name);
    bool is_output = role == TS_OUTPUT_BLOCK;
    bool is_in_place = is_output && block->is_whole && array->operand >= 0;
    block->is_written = is_output;
    block->is_preloaded =
        is_in_place || (is_output && is_text(ts_optional(facts, "revisit"), "any"));
    block->buffer_count =
        may_move ? count_buffers(jaxpr, block, ts_optional(facts, "buffer_count")) : 1;
    ts_occupy(jaxpr, block, is_in_place ? 0 : block->buffer_count);
    check_shape(jaxpr, block);
    return block;
}
