// TMA's im2col mode. A block's rows are pixels, taken in order from a box round each image; its
// columns are channels.
#include "import/gluon.h"

enum { SIZE, STRIDE, STEP, LOWER, UPPER }; // what a descriptor has for each axis, in this order

TsValue ts_declare_pixels(TsImporter *importer, const TsMlirBlock *entry, size_t *index) {
    TsBuilder *builder = importer->builder;
    // The function's next arguments are an i32 size for each axis, then an i64 stride for each.
    size_t rank = 0;
    while (*index + 1 + rank < entry->arguments.count &&
           strcmp(entry->arguments.items[*index + 1 + rank].type->name, "i32") == 0)
        rank++;
    if (rank < 3 || rank > TS_PIXEL_AXES)
        ts_malformed(importer, "has an im2col descriptor of too few or too many axes");
    TsValue value = ts_new_value(importer, TS_PIXEL_PARTS + 2 * rank);
    for (size_t part = 0; part < TS_PIXEL_PARTS; part++)
        value.regs[part] = ts_constant(builder, ts_scalar_type(builder, TS_I64), 0);
    value.regs[TS_PART_ORIGIN] = ts_parameter(builder, TS_I32, true);
    value.regs[TS_PART_FLAGS] = ts_parameter(builder, TS_I32, false);
    for (size_t field = SIZE; field <= UPPER; field++)
        for (size_t axis = 0; axis < rank; axis++) {
            TsReg number = ts_parameter(builder, field == STRIDE ? TS_I64 : TS_I32, false);
            value.regs[TS_PART_AXES + field * TS_PIXEL_AXES + axis] =
                ts_convert(builder, TS_OP_SEXT, number, TS_I64);
            if (field <= STRIDE)
                value.regs[TS_PIXEL_PARTS + field * rank + axis] = number;
        }
    *index += 2 * rank;
    return value;
}

typedef struct {
    TsBuilder *builder;
    const TsReg *parts;
    const TsType *block;
    TsPointer pointer;
    TsReg mask;
} Pixels;

static TsReg spread(const Pixels *pixels, TsReg number, TsReg like) {
    TsBuilder *builder = pixels->builder;
    return ts_broadcast(builder, ts_convert(builder, TS_OP_SEXT, number, TS_I64),
                        ts_typeof(builder, like));
}

static TsReg field_of(const Pixels *pixels, size_t field, size_t axis, TsReg like) {
    return spread(pixels, pixels->parts[TS_PART_AXES + field * TS_PIXEL_AXES + axis], like);
}

static TsReg counting(const Pixels *pixels, int side) {
    TsBuilder *builder = pixels->builder;
    TsReg steps = ts_emit(builder, ts_type(builder, TS_I32, 1, &pixels->block->dims[side]),
                          (TsInstruction){.op = TS_OP_IOTA});
    return ts_convert(builder, TS_OP_SEXT, steps, TS_I64);
}

static TsReg steps_between(TsBuilder *builder, TsReg start, TsReg end, TsReg step) {
    TsReg room = ts_with_integer(builder, TS_OP_SUB, ts_binary(builder, TS_OP_SUB, end, start), 1);
    return ts_binary(builder, TS_OP_SDIV, ts_binary(builder, TS_OP_ADD, room, step), step);
}

// Where each pixel is after its `steps` from `start`; they become its steps along the axis before.
static TsReg walk(const Pixels *pixels, size_t axis, TsReg start, TsReg *steps) {
    TsBuilder *builder = pixels->builder;
    TsReg step = field_of(pixels, STEP, axis, start), lower = field_of(pixels, LOWER, axis, start);
    TsReg end = ts_binary(builder, TS_OP_ADD, field_of(pixels, SIZE, axis, start),
                          field_of(pixels, UPPER, axis, start));
    TsReg width = steps_between(builder, lower, end, step);
    TsReg beyond = ts_binary(builder, TS_OP_SUB, *steps, steps_between(builder, start, end, step));
    TsReg stays = ts_with_integer(builder, TS_OP_SLT, beyond, 0);
    TsReg taken = ts_select(builder, stays, *steps, ts_binary(builder, TS_OP_SREM, beyond, width));
    *steps = ts_select(
        builder, stays, ts_integer_like(builder, beyond, 0),
        ts_with_integer(builder, TS_OP_ADD, ts_binary(builder, TS_OP_SDIV, beyond, width), 1));
    return ts_binary(builder, TS_OP_ADD, ts_select(builder, stays, start, lower),
                     ts_binary(builder, TS_OP_MUL, taken, step));
}

static void add_axis(Pixels *pixels, size_t axis, TsReg index, int side) {
    TsBuilder *builder = pixels->builder;
    TsReg inside = ts_binary(builder, TS_OP_ULT, index, field_of(pixels, SIZE, axis, index));
    TsReg elements = ts_binary(builder, TS_OP_MUL, index, field_of(pixels, STRIDE, axis, index));
    pixels->mask = ts_binary(builder, TS_OP_AND, pixels->mask,
                             ts_along_axis(builder, inside, side, pixels->block));
    pixels->pointer.offset =
        ts_offset(builder, pixels->pointer.offset,
                  ts_along_axis(builder, elements, side, pixels->block), pixels->block->bytes);
}

// The descriptor is followed by a coordinate for each axis, and an offset for each of an image's.
TsReg ts_load_pixels(TsImporter *importer, const TsMlirOp *op) {
    TsBuilder *builder = importer->builder;
    TsValueType type = ts_operand_type(importer, op, 0);
    const TsReg *parts = ts_operand(importer, op, 0).regs;
    size_t rank = ts_group_size(importer, op, 1);
    if (type.tile->rank != 2 || rank < 3 || rank > TS_PIXEL_AXES ||
        ts_group_size(importer, op, 2) != rank - 2)
        ts_malformed(importer, "has the wrong number of coordinates or offsets");
    Pixels pixels = {builder,
                     parts,
                     type.tile,
                     {ts_broadcast(builder, parts[TS_PART_ORIGIN], type.tile),
                      ts_broadcast(builder, parts[TS_PART_OFFSET], type.tile), type.element},
                     ts_constant(builder, type.tile->as_i1, 1)};
    TsReg channels = counting(&pixels, 1), steps = counting(&pixels, 0);
    add_axis(&pixels, rank - 1,
             ts_binary(builder, TS_OP_ADD, channels,
                       spread(&pixels, ts_number(importer, op, rank), channels)),
             1);
    for (size_t axis = rank - 2; axis; axis--) {
        TsReg offset =
            ts_convert(builder, TS_OP_ZEXT, ts_number(importer, op, rank + axis), TS_I64);
        TsReg place =
            walk(&pixels, axis, spread(&pixels, ts_number(importer, op, 1 + axis), steps), &steps);
        add_axis(&pixels, axis,
                 ts_binary(builder, TS_OP_ADD, place, spread(&pixels, offset, place)), 0);
    }
    add_axis(
        &pixels, 0,
        ts_binary(builder, TS_OP_ADD, steps, spread(&pixels, ts_number(importer, op, 1), steps)),
        0);
    return ts_load_padded(importer, pixels.pointer, pixels.mask, parts[TS_PART_FLAGS], type.tile);
}
