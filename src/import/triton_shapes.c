// Indices, and what moves lanes about. A tile of pointers moves as its two parts do.
#include "import/importer.h"

static int axis_attribute(TsImporter *importer, const TsMlirOp *op) {
    return (int)ts_integer_attribute(importer, op, "axis");
}

static void grid_index(TsImporter *importer, const TsMlirOp *op, int opcode) {
    TsInstruction instruction = {.op = (TsOpcode)opcode, .axis = axis_attribute(importer, op)};
    ts_give(importer, op,
            ts_emit(importer->builder, ts_result_type(importer, op, 0).tile, instruction));
}

static void range(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsInstruction iota = {.op = TS_OP_IOTA, .value = ts_integer_attribute(importer, op, "start")};
    ts_give(importer, op, ts_emit(importer->builder, ts_result_type(importer, op, 0).tile, iota));
}

typedef enum { BROADCAST, RESHAPE, TRANSPOSE, GATHER, CAT, JOIN } Movement;

static const uint8_t *order_attribute(TsImporter *importer, const TsMlirOp *op, int rank) {
    uint8_t *order = TS_NEW(importer->arena, uint8_t, (size_t)rank);
    for (int i = 0; i < rank; i++)
        order[i] = (uint8_t)ts_item_attribute(importer, op, "order", (size_t)i);
    return order;
}

static TsReg second_operand(TsImporter *importer, const TsMlirOp *op, size_t part) {
    TsValue value = ts_operand(importer, op, 1);
    if (part >= value.count)
        ts_malformed(importer, "has values of different types");
    return value.regs[part];
}

static TsReg move_part(TsImporter *importer, const TsMlirOp *op, Movement movement, size_t part) {
    TsBuilder *builder = importer->builder;
    TsReg a = ts_operand(importer, op, 0).regs[part];
    const TsType *type =
        ts_type_like(builder, ts_typeof(builder, a)->scalar, ts_result_type(importer, op, 0).tile);
    int last = type->rank - 1;
    switch (movement) {
    case BROADCAST: return ts_broadcast(builder, a, type);
    case RESHAPE: return ts_reshape(builder, a, type->rank, type->dims);
    case TRANSPOSE:
        return ts_emit(builder, type,
                       (TsInstruction){.op = TS_OP_TRANSPOSE,
                                       .order = order_attribute(importer, op, type->rank),
                                       TS_OPERANDS(a)});
    case GATHER:
        return ts_emit(builder, type,
                       (TsInstruction){.op = TS_OP_GATHER,
                                       .axis = axis_attribute(importer, op),
                                       TS_OPERANDS(a, ts_number(importer, op, 1))});
    case CAT: return ts_concat(builder, a, second_operand(importer, op, part), 0);
    default: {
        TsReg b = second_operand(importer, op, part);
        a = ts_insert_axis(builder, a, ts_typeof(builder, a)->rank);
        return ts_concat(builder, a, ts_insert_axis(builder, b, ts_typeof(builder, b)->rank), last);
    }
    }
}

static void move(TsImporter *importer, const TsMlirOp *op, int movement) {
    TsValue moved = ts_new_value(importer, ts_operand(importer, op, 0).count);
    for (size_t part = 0; part < moved.count; part++)
        moved.regs[part] = move_part(importer, op, (Movement)movement, part);
    ts_give_all(importer, op, moved);
}

static void split(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsValue whole = ts_operand(importer, op, 0), halves = ts_new_value(importer, 2 * whole.count);
    int last = ts_typeof(builder, whole.regs[0])->rank - 1;
    for (size_t i = 0; i < halves.count; i++) {
        TsReg half = ts_slice(builder, whole.regs[i % whole.count], last, i >= whole.count, 1, 1);
        halves.regs[i] = ts_drop_axis(builder, half, last);
    }
    ts_give_all(importer, op, halves);
}

const TsRule ts_shape_rules[] = {
    {"tt.get_program_id", grid_index, TS_OP_PROGRAM_ID},
    {"tt.get_num_programs", grid_index, TS_OP_NUM_PROGRAMS},
    {"tt.make_range", range, 0},
    {"tt.splat", move, BROADCAST},
    {"tt.broadcast", move, BROADCAST},
    {"tt.unsplat", move, RESHAPE},
    {"tt.expand_dims", move, RESHAPE},
    {"tt.reshape", move, RESHAPE},
    {"tt.trans", move, TRANSPOSE},
    {"tt.gather", move, GATHER},
    {"tt.cat", move, CAT},
    {"tt.join", move, JOIN},
    {"tt.split", split, 0},
    {0},
};
