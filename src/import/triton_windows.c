// Block pointers and descriptors, as index arithmetic and masked accesses.
#include "import/importer.h"

enum { PAD_WITH_NAN = 2, EVERY_AXIS = (1 << TS_MAX_RANK) - 1 };

typedef struct {
    TsPointer base;
    TsReg flags;
    const TsReg *sizes, *strides;
    const TsType *block;
    TsReg indices[TS_MAX_RANK]; // for each axis of the block, an i64 vector
} Window;

static TsReg as_i64(TsBuilder *builder, TsReg value) {
    return ts_convert(builder, TS_OP_SEXT, value, TS_I64);
}

TsValue ts_make_window(TsImporter *importer, const TsReg *parts, int rank) {
    TsBuilder *builder = importer->builder;
    size_t given = TS_PART_AXES + 2 * (size_t)rank;
    TsValue window = ts_new_value(importer, given + (size_t)rank);
    for (size_t i = 0; i < window.count; i++)
        window.regs[i] = i < TS_PART_AXES ? parts[i]
                         : i < given      ? as_i64(builder, parts[i])
                                     : ts_constant(builder, ts_scalar_type(builder, TS_I64), 0);
    return window;
}

static TsValue window_operand(TsImporter *importer, const TsMlirOp *op) {
    if (ts_operand_type(importer, op, 0).holds != TS_HOLDS_WINDOW)
        ts_malformed(importer, "needs a block pointer or a descriptor");
    return ts_operand(importer, op, 0);
}

// Adds the operands from `first` on to the window's position.
static TsValue moved(TsImporter *importer, TsValue window, const TsMlirOp *op, size_t first) {
    size_t rank = (window.count - TS_PART_AXES) / 3, position = window.count - rank;
    TsValue result = ts_new_value(importer, window.count);
    for (size_t i = 0; i < window.count; i++)
        result.regs[i] = i < position ? window.regs[i]
                                      : ts_offset(importer->builder, window.regs[i],
                                                  ts_number(importer, op, first + i - position), 1);
    return result;
}

// Whether it is aligned is judged where it is used, and blamed on where it was made.
static void promise_alignment(TsImporter *importer, TsPromiseKind kind, TsValue window,
                              const TsMlirType *element, TsReg column) {
    size_t rank = (window.count - TS_PART_AXES) / 3;
    TsReg operands[TS_OUTER_AXES + 2 * TS_MAX_RANK] = {window.regs[TS_PART_ORIGIN],
                                                       window.regs[TS_PART_OFFSET], column};
    uint8_t count = TS_OUTER_AXES;
    for (size_t axis = 0; axis + 1 < rank; axis++) {
        operands[count++] = window.regs[TS_PART_AXES + axis];
        operands[count++] = window.regs[TS_PART_AXES + rank + axis];
    }
    TsPromise *promise = TS_NEW(importer->arena, TsPromise, 1);
    *promise = (TsPromise){.kind = kind,
                           .element_bytes = ts_element_bytes(importer, element),
                           .is_quiet = kind == TS_DESCRIPTOR_MADE};
    ts_emit(
        importer->builder, NULL,
        (TsInstruction){
            .op = TS_OP_PROMISE, .promise = promise, .operands = operands, .operand_count = count});
}

static void make(TsImporter *importer, const TsMlirOp *op, int has_position) {
    TsBuilder *builder = importer->builder;
    int rank = ts_result_type(importer, op, 0).tile->rank;
    TsPointer base = ts_pointer(importer, op, 0);
    bool pads_nan = ts_integer_attribute_or(importer, op, "padding", 0) == PAD_WITH_NAN;
    TsReg parts[TS_PART_AXES + 2 * TS_MAX_RANK] = {
        base.origin, base.offset,
        ts_constant(builder, ts_scalar_type(builder, TS_I32),
                    pads_nan ? TS_DESCRIPTOR_PADS_NAN : 0)};
    size_t fields = 2 * (size_t)rank;
    for (size_t i = 0; i < fields; i++)
        parts[TS_PART_AXES + i] = ts_number(importer, op, 1 + i);
    TsValue window = ts_make_window(importer, parts, rank);
    ts_give_all(importer, op, has_position ? moved(importer, window, op, 1 + fields) : window);
    if (!has_position)
        promise_alignment(importer, TS_DESCRIPTOR_MADE, window, base.element,
                          ts_constant(builder, ts_scalar_type(builder, TS_I32), 0));
}

static void advance(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_all(importer, op, moved(importer, window_operand(importer, op), op, 1));
}

static TsReg count_from(TsBuilder *builder, TsReg start, int32_t count) {
    const TsType *type = ts_type(builder, TS_I32, 1, &count);
    TsReg steps = ts_emit(builder, type, (TsInstruction){.op = TS_OP_IOTA});
    return ts_offset(builder, ts_broadcast(builder, as_i64(builder, start), type), steps, 1);
}

static Window open_window(TsImporter *importer, const TsMlirOp *op, TsValue parts,
                          int32_t columns) {
    TsValueType type = ts_operand_type(importer, op, 0);
    int rank = type.tile->rank;
    if (columns && rank) {
        TsType block = *type.tile;
        block.dims[rank - 1] = columns;
        type.tile = ts_type(importer->builder, block.scalar, rank, block.dims);
    }
    Window window = {.base = {parts.regs[TS_PART_ORIGIN], parts.regs[TS_PART_OFFSET], type.element},
                     .flags = parts.regs[TS_PART_FLAGS],
                     .sizes = parts.regs + TS_PART_AXES,
                     .strides = parts.regs + TS_PART_AXES + rank,
                     .block = type.tile};
    for (int axis = 0; axis < rank; axis++)
        window.indices[axis] =
            count_from(importer->builder, window.strides[rank + axis], type.tile->dims[axis]);
    return window;
}

TsReg ts_along_axis(TsBuilder *builder, TsReg vector, int axis, const TsType *block) {
    int32_t dims[TS_MAX_RANK];
    for (int i = 0; i < block->rank; i++)
        dims[i] = i == axis ? block->dims[i] : 1;
    return ts_broadcast(builder, ts_reshape(builder, vector, block->rank, dims), block);
}

static TsPointer pointers_of(TsImporter *importer, const Window *window) {
    TsBuilder *builder = importer->builder;
    TsPointer pointer = window->base;
    pointer.origin = ts_broadcast(builder, pointer.origin, window->block);
    pointer.offset = ts_broadcast(builder, pointer.offset, window->block);
    for (int axis = 0; axis < window->block->rank; axis++) {
        TsReg index = window->indices[axis];
        TsReg stride = ts_broadcast(builder, window->strides[axis], ts_typeof(builder, index));
        TsReg elements = ts_binary(builder, TS_OP_MUL, index, stride);
        pointer.offset = ts_offset(builder, pointer.offset,
                                   ts_along_axis(builder, elements, axis, window->block),
                                   ts_element_bytes(importer, pointer.element));
    }
    return pointer;
}

// 0 if no axis is guarded.
static TsReg mask_of(TsBuilder *builder, const Window *window, uint32_t guarded_axes) {
    TsReg mask = 0;
    for (int axis = 0; axis < window->block->rank; axis++) {
        if (!(guarded_axes >> axis & 1))
            continue;
        TsReg index = window->indices[axis];
        TsReg size = ts_broadcast(builder, window->sizes[axis], ts_typeof(builder, index));
        TsReg started = ts_binary(builder, TS_OP_SLE, ts_integer_like(builder, index, 0), index);
        TsReg inside =
            ts_binary(builder, TS_OP_AND, started, ts_binary(builder, TS_OP_SLT, index, size));
        inside = ts_along_axis(builder, inside, axis, window->block);
        mask = mask ? ts_binary(builder, TS_OP_AND, mask, inside) : inside;
    }
    return mask;
}

static uint32_t checked_axes(TsImporter *importer, const TsMlirOp *op) {
    const TsMlirAttribute *list = ts_mlir_attribute(op, "boundaryCheck");
    uint32_t axes = 0;
    for (size_t i = 0; list && i < list->items.count; i++)
        axes |= 1U << ((uint64_t)ts_parse_integer(importer, &list->items.items[i]) % TS_MAX_RANK);
    return axes;
}

static TsAccess block_access(const Window *window, uint32_t guarded_axes) {
    return (TsAccess){.via = TS_VIA_BLOCK_POINTER,
                      .has_mask = __builtin_popcount(guarded_axes) == window->block->rank};
}

static TsReg padding(TsBuilder *builder, const TsType *block, TsReg pads_nan) {
    TsReg zero = ts_constant(builder, block, 0);
    if (!ts_is_float(block->scalar))
        return zero;
    return ts_select(builder, pads_nan, ts_float_like(builder, zero, __builtin_nan("")), zero);
}

void ts_load_block(TsImporter *importer, const TsMlirOp *op) {
    TsBuilder *builder = importer->builder;
    Window window = open_window(importer, op, window_operand(importer, op), 0);
    uint32_t guarded = checked_axes(importer, op);
    TsReg pads_nan =
        ts_constant(builder, ts_scalar_type(builder, TS_I1),
                    ts_integer_attribute_or(importer, op, "padding", 0) == PAD_WITH_NAN);
    TsAccess how = block_access(&window, guarded);
    how.is_volatile = ts_integer_attribute_or(importer, op, "isVolatile", 0);
    how.lacks_other = guarded && !ts_integer_attribute_or(importer, op, "padding", 0);
    ts_give_all(importer, op,
                ts_load(importer, pointers_of(importer, &window),
                        mask_of(builder, &window, guarded),
                        ts_one_register(importer, padding(builder, window.block, pads_nan)), how));
}

void ts_store_block(TsImporter *importer, const TsMlirOp *op) {
    Window window = open_window(importer, op, window_operand(importer, op), 0);
    uint32_t guarded = checked_axes(importer, op);
    ts_store(importer, pointers_of(importer, &window), mask_of(importer->builder, &window, guarded),
             ts_operand(importer, op, 1), block_access(&window, guarded));
}

static Window open_descriptor(TsImporter *importer, const TsMlirOp *op, TsAddressing addressing,
                              size_t first, int32_t columns) {
    TsBuilder *builder = importer->builder;
    TsValue parts = window_operand(importer, op);
    TsValueType type = ts_operand_type(importer, op, 0);
    size_t column = addressing == TS_BY_BLOCK ? first + (size_t)type.tile->rank - 1 : 2;
    promise_alignment(importer, TS_DESCRIPTOR_USED, parts, type.element,
                      ts_number(importer, op, column));
    if (addressing == TS_BY_BLOCK)
        return open_window(importer, op, moved(importer, parts, op, first), columns);
    Window window = open_window(importer, op, parts, columns);
    if (window.block->rank != 2)
        ts_malformed(importer, "needs a descriptor of two axes");
    TsReg rows = ts_number(importer, op, 1);
    int32_t dims[] = {ts_axis_size(builder, rows, 0), window.block->dims[1]};
    window.block = ts_type(builder, window.block->scalar, 2, dims);
    window.indices[0] = as_i64(builder, rows);
    window.indices[1] = count_from(builder, ts_number(importer, op, 2), dims[1]);
    return window;
}

static TsReg has_flag(TsBuilder *builder, TsReg flags, int flag) {
    return ts_with_integer(builder, TS_OP_NE, ts_with_integer(builder, TS_OP_AND, flags, flag), 0);
}

// To nearest even, on ten bits of mantissa; infinities and NaNs stay.
static TsReg round_to_tf32(TsBuilder *builder, TsReg value) {
    enum { DROPPED_BITS = 13, EXPONENT = 0x7F800000 };
    TsReg bits = ts_bits_of(builder, value);
    TsReg is_odd = ts_with_integer(builder, TS_OP_AND,
                                   ts_with_integer(builder, TS_OP_LSHR, bits, DROPPED_BITS), 1);
    TsReg bias = ts_with_integer(builder, TS_OP_ADD, is_odd, (1 << (DROPPED_BITS - 1)) - 1);
    TsReg rounded = ts_with_integer(builder, TS_OP_AND, ts_binary(builder, TS_OP_ADD, bits, bias),
                                    -(1 << DROPPED_BITS));
    TsReg is_special = ts_with_integer(
        builder, TS_OP_EQ, ts_with_integer(builder, TS_OP_AND, bits, EXPONENT), EXPONENT);
    return ts_select(builder, is_special, value, ts_bitcast(builder, rounded, TS_F32));
}

static TsReg round_if_asked(TsBuilder *builder, TsReg flags, TsReg loaded) {
    TsReg result = ts_variable(builder, ts_typeof(builder, loaded));
    uint32_t done = ts_new_label(builder);
    ts_assign(builder, result, loaded);
    ts_jump_unless(builder, has_flag(builder, flags, TS_DESCRIPTOR_ROUNDS_TO_TF32), done);
    ts_assign(builder, result, round_to_tf32(builder, loaded));
    ts_place_label(builder, done);
    return ts_take(builder, result);
}

TsReg ts_load_padded(TsImporter *importer, TsPointer pointer, TsReg mask, TsReg flags,
                     const TsType *block) {
    TsBuilder *builder = importer->builder;
    TsReg fill = padding(builder, block, has_flag(builder, flags, TS_DESCRIPTOR_PADS_NAN));
    TsReg loaded =
        ts_as_number(importer, ts_load(importer, pointer, mask, ts_one_register(importer, fill),
                                       (TsAccess){.via = TS_VIA_DESCRIPTOR}));
    int64_t known;
    if (block->scalar == TS_F32 && !ts_is_constant(builder, flags, &known))
        return round_if_asked(builder, flags, loaded);
    return loaded;
}

TsReg ts_load_described(TsImporter *importer, const TsMlirOp *op, TsAddressing addressing,
                        int32_t columns) {
    Window window = open_descriptor(importer, op, addressing, 1, columns);
    return ts_load_padded(importer, pointers_of(importer, &window),
                          mask_of(importer->builder, &window, EVERY_AXIS), window.flags,
                          window.block);
}

static void descriptor_load(TsImporter *importer, const TsMlirOp *op, int addressing) {
    ts_give(importer, op, ts_load_described(importer, op, (TsAddressing)addressing, 0));
}

static TsAtomic reduction_kind(TsImporter *importer, const TsMlirOp *op, bool is_unsigned) {
    enum { ADD = 1, MIN, MAX, AND = 6, OR, XOR };
    int64_t kind = ts_integer_attribute(importer, op, "kind");
    switch (kind) {
    case ADD: return TS_ATOMIC_ADD;
    case MIN: return is_unsigned ? TS_ATOMIC_UMIN : TS_ATOMIC_MIN;
    case MAX: return is_unsigned ? TS_ATOMIC_UMAX : TS_ATOMIC_MAX;
    case AND: return TS_ATOMIC_AND;
    case OR: return TS_ATOMIC_OR;
    case XOR: return TS_ATOMIC_XOR;
    default:
        ts_raise(importer->arena->trap, "`%s` of kind %lld is not supported", op->name,
                 (long long)kind);
    }
}

void ts_store_described(TsImporter *importer, const TsMlirOp *op, TsAddressing addressing,
                        size_t first, TsReg value, int32_t columns) {
    TsBuilder *builder = importer->builder;
    Window window = open_descriptor(importer, op, addressing, first, columns);
    TsPointer pointers = pointers_of(importer, &window);
    TsReg mask = mask_of(builder, &window, EVERY_AXIS);
    TsAccess how = {.via = TS_VIA_DESCRIPTOR};
    if (ts_typeof(builder, value)->lanes != window.block->lanes)
        ts_raise(importer->arena->trap, "`%s` between tiles of different sizes is not supported",
                 op->name);
    value = ts_reshape(builder, value, window.block->rank, window.block->dims);
    if (!ts_mlir_attribute(op, "kind")) {
        ts_store(importer, pointers, mask, ts_one_register(importer, value), how);
        return;
    }
    how.atomic = reduction_kind(importer, op, window.base.element->name[0] == 'u');
    ts_atomic(importer, pointers, mask, value, how);
}

static void descriptor_store(TsImporter *importer, const TsMlirOp *op, int addressing) {
    ts_store_described(importer, op, (TsAddressing)addressing, 2,
                       ts_number(importer, op, addressing == TS_BY_BLOCK ? 1 : 3), 0);
}

const TsRule ts_window_rules[] = {
    {"tt.make_tensor_ptr", make, true},
    {"tt.advance", advance, 0},
    {"tt.make_tensor_descriptor", make, false},
    {"tt.descriptor_load", descriptor_load, TS_BY_BLOCK},
    {"tt.descriptor_gather", descriptor_load, TS_BY_ROWS},
    {"tt.descriptor_store", descriptor_store, TS_BY_BLOCK},
    {"tt.descriptor_scatter", descriptor_store, TS_BY_ROWS},
    {"tt.descriptor_reduce", descriptor_store, TS_BY_BLOCK},
    {0},
};
