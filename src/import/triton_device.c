// What a kernel asks of the device: libdevice, inline PTX, printing, assertions and barriers.
#include "import/importer.h"
#include "ir/floats.h"

#include <stdio.h>

// The libdevice functions that the SIMD loops have too.
static const struct {
    const char *symbol;
    TsOpcode op;
} vectorised[] = {
    {"__nv_expf", TS_OP_EXP},   {"__nv_exp2f", TS_OP_EXP2},   {"__nv_logf", TS_OP_LOG},
    {"__nv_log2f", TS_OP_LOG2}, {"__nv_erff", TS_OP_ERF},     {"__nv_sinf", TS_OP_SIN},
    {"__nv_cosf", TS_OP_COS},   {"__nv_rsqrtf", TS_OP_RSQRT}, {"__nv_floorf", TS_OP_FLOOR},
    {"__nv_ceilf", TS_OP_CEIL},
};

static size_t count_within_limit(TsImporter *importer, size_t count) {
    if (count > TS_MAX_OPERANDS)
        ts_raise(importer->arena->trap, "`%s` has more operands or results than the limit of %d",
                 importer->op->name, TS_MAX_OPERANDS);
    return count;
}

static TsInstruction with_operands(TsImporter *importer, const TsMlirOp *op, TsOpcode opcode) {
    TsValue numbers = ts_new_value(importer, count_within_limit(importer, op->operands.count));
    for (size_t i = 0; i < numbers.count; i++)
        numbers.regs[i] = ts_as_number(importer, ts_operand(importer, op, i));
    return (TsInstruction){
        .op = opcode, .operands = numbers.regs, .operand_count = (uint8_t)numbers.count};
}

// The same, in the machine's own operations; 0 if there are none for it. The call is valid.
static TsReg composed(TsBuilder *builder, const char *symbol, TsReg value) {
    for (size_t i = 0; i < TS_COUNT(vectorised); i++)
        if (strcmp(symbol, vectorised[i].symbol) == 0)
            return ts_unary(builder, vectorised[i].op, value);
    if (strcmp(symbol, "__nv_tanhf") == 0)
        return ts_unary(builder, TS_OP_TANH, ts_flushed(builder, value));
    bool ties_to_even = strcmp(symbol, "__nv_rintf") == 0 || strcmp(symbol, "__nv_nearbyintf") == 0;
    return ties_to_even || strcmp(symbol, "__nv_roundf") == 0
               ? ts_rounded(builder, value, ties_to_even)
               : 0;
}

static void external(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    const char *symbol = ts_string_attribute(importer, op, "symbol");
    TsInstruction call = with_operands(importer, op, TS_OP_LIBDEVICE);
    call.function = ts_libdevice_find(symbol);
    if (!call.function)
        ts_raise(importer->arena->trap, "the external function `%s` is not supported", symbol);
    // Emitting the call verifies it, and it is dropped if nothing uses it.
    TsReg by_lane = ts_emit(importer->builder, ts_result_type(importer, op, 0).tile, call);
    TsReg quick = composed(importer->builder, symbol, call.operands[0]);
    ts_give(importer, op, quick ? quick : by_lane);
}

static void assembly(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsInstruction run = with_operands(importer, op, TS_OP_PTX);
    run.result_count = (uint8_t)count_within_limit(importer, op->results.count);
    TsScalar operands[TS_MAX_OPERANDS], results[TS_MAX_OPERANDS];
    for (int i = 0; i < run.operand_count; i++)
        operands[i] = ts_typeof(builder, run.operands[i])->scalar;
    for (size_t i = 0; i < run.result_count; i++)
        results[i] = ts_result_type(importer, op, i).tile->scalar;
    run.ptx = ts_ptx_compile(
        importer->arena,
        &(TsPtxSource){.text = ts_string_attribute(importer, op, "asm_string"),
                       .constraints = ts_string_attribute(importer, op, "constraints"),
                       .pack = (int)ts_integer_attribute(importer, op, "packed_element"),
                       .operand_count = run.operand_count,
                       .result_count = run.result_count,
                       .operands = operands,
                       .results = results,
                       .may_access = true});
    ts_access_for_assembly(importer, op, &run);
    for (size_t i = 0; i < run.result_count; i++) {
        TsReg result = ts_variable(builder, ts_result_type(importer, op, i).tile);
        run.result = i ? run.result : result;
    }
    ts_emit_in_place(builder, run);

    TS_LIST(TsReg) all = {0};
    for (TsReg i = 0; i < run.result_count; i++) {
        TsValue value = ts_result_type(importer, op, i).holds == TS_HOLDS_POINTERS
                            ? ts_pointer_at(importer, run.result + i)
                            : ts_one_register(importer, run.result + i);
        for (size_t part = 0; part < value.count; part++)
            TS_PUSH(importer->arena, all, value.regs[part]);
    }
    ts_give_all(importer, op, (TsValue){all.count, all.items});
}

static void print(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    const char *prefix = ts_string_attribute(importer, op, "prefix");
    if (!op->operands.count)
        ts_emit(importer->builder, NULL,
                (TsInstruction){.op = TS_OP_PRINT, .message.text = prefix});
    for (size_t i = 0; i < op->operands.count; i++) {
        TsValue value = ts_operand(importer, op, i);
        TsMessage message = {.text = prefix,
                             .as_hex = value.count > 1 || ts_integer_attribute(importer, op, "hex"),
                             .as_signed = ts_item_attribute(importer, op, "isSigned", i)};
        if (op->operands.count > 1) {
            size_t size = strlen(prefix) + sizeof "(operand 18446744073709551615) ";
            char *text = TS_NEW(importer->arena, char, size);
            snprintf(text, size, "%s(operand %zu) ", prefix, i);
            message.text = text;
        }
        TsReg number = ts_as_number(importer, value);
        ts_emit(importer->builder, NULL,
                (TsInstruction){.op = TS_OP_PRINT, .message = message, TS_OPERANDS(number)});
    }
}

static void assertion(TsImporter *importer, const TsMlirOp *op, int has_message) {
    TsBuilder *builder = importer->builder;
    TsReg holds = ts_number(importer, op, 0);
    if (ts_typeof(builder, holds)->scalar != TS_I1)
        holds = ts_with_integer(builder, TS_OP_NE, ts_bits_of(builder, holds), 0);
    const char *text = has_message ? ts_string_attribute(importer, op, "message") : NULL;
    ts_emit(builder, NULL,
            (TsInstruction){.op = TS_OP_ASSERT, .message.text = text, TS_OPERANDS(holds)});
}

static void barrier(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_emit(importer->builder, NULL, (TsInstruction){.op = TS_OP_BARRIER});
    ts_give_all(importer, op, (TsValue){0});
}

// Launches run one after another.
static void already_ordered(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give_all(importer, op, (TsValue){0});
}

const TsRule ts_device_rules[] = {
    {"tt.extern_elementwise", external, 0},
    {"tt.elementwise_inline_asm", assembly, 0},
    {"tt.print", print, 0},
    {"tt.assert", assertion, true},
    {"llvm.intr.assume", assertion, false},
    {"gpu.barrier", barrier, 0},
    {"ttg.barrier", barrier, 0},
    {"tt.grid_dependency_wait", already_ordered, 0},
    {"tt.grid_dependency_launch_dependents", already_ordered, 0},
    {0},
};
