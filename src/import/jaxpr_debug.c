// Printing, assertions, and what only a profiler or a clock would notice.
#include "import/jaxpr_rules.h"

// Of `{operand = n}`.
static size_t operand_named(TsJaxpr *jaxpr, const TsMlirAttribute *attribute) {
    return (size_t)ts_as_integer(jaxpr, ts_required(jaxpr, &attribute->items, "operand"));
}

static void print(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *given = ts_param(jaxpr, "pieces");
    TsPiece *pieces = TS_NEW(jaxpr->arena, TsPiece, given->items.count);
    TsReg operands[TS_MAX_OPERANDS];
    TsInstruction line = {
        .op = TS_OP_PRINT_LINE, .operands = operands, .line = {pieces, given->items.count}};
    for (size_t i = 0; i < given->items.count; i++) {
        const TsMlirAttribute *piece = ts_item(jaxpr, given, i);
        if (piece->kind == TS_MLIR_STRING) {
            pieces[i].text = ts_as_string(jaxpr, piece);
            continue;
        }
        size_t operand = operand_named(jaxpr, piece);
        if (ts_atom(jaxpr, op, operand).ref)
            ts_jaxpr_unsupported(jaxpr, "of a ref");
        if (line.operand_count == TS_MAX_OPERANDS)
            ts_raise(jaxpr->arena->trap, "`%s` has more operands than the limit of %d", op->name,
                     TS_MAX_OPERANDS);
        const TsDtype *dtype = ts_operand_dtype(jaxpr, op, operand);
        pieces[i].is_unsigned = dtype->is_unsigned;
        operands[line.operand_count++] =
            ts_widen(jaxpr->builder, ts_array(jaxpr, op, operand), dtype);
    }
    ts_emit(jaxpr->builder, NULL, line);
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void check(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *failures = ts_param(jaxpr, "failed");
    const char *message = ts_as_string(jaxpr, ts_param(jaxpr, "message"));
    for (size_t i = 0; i < failures->items.count; i++) {
        const TsMlirAttribute *failed = ts_item(jaxpr, failures, i);
        TsReg holds = ts_not(jaxpr->builder, ts_array(jaxpr, op, operand_named(jaxpr, failed)));
        ts_emit(jaxpr->builder, NULL,
                (TsInstruction){.op = TS_OP_ASSERT, .message.text = message, TS_OPERANDS(holds)});
    }
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

static void nothing(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_jaxpr_give_all(jaxpr, op, (TsAtoms){0});
}

const TsJaxprRule ts_jaxpr_debug_rules[] =
    {
        {"debug_print", print, 0},       {"check", check, 0},
        {"debug_callback", nothing, 0}, // a TPU does not call it either
        {"delay", nothing, 0},           {"trace_value", nothing, 0},
        {"request_p_state", nothing, 0}, {0},
};
