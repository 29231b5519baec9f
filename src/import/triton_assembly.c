// The loads and stores of inline PTX, which become accesses like any other, and its fences.
#include "import/importer.h"

typedef struct {
    TsImporter *importer;
    const TsMlirOp *op;
    const TsPtx *ptx;
    const TsType *shape;
    TsValue operands;            // the operation's own, and then one for each load
    bool needs[TS_MAX_OPERANDS]; // which of them the last part depends on
} Snippet;

static TsReg zero(const Snippet *snippet, TsScalar scalar) {
    TsBuilder *builder = snippet->importer->builder;
    return ts_constant(builder, ts_type_like(builder, scalar, snippet->shape), 0);
}

// It gets only the operands that it needs, as an undefined one makes the result undefined.
static TsReg compute(Snippet *snippet, size_t access, TsPtxPart part, TsScalar scalar) {
    TsImporter *importer = snippet->importer;
    TsBuilder *builder = importer->builder;
    const TsPtx *ptx = ts_ptx_part(importer->arena, snippet->ptx, access, part, snippet->needs);
    TsValue given = ts_new_value(importer, snippet->operands.count);
    for (size_t i = 0; i < given.count; i++) {
        TsReg operand = snippet->operands.regs[i];
        given.regs[i] =
            snippet->needs[i] ? operand : zero(snippet, ts_typeof(builder, operand)->scalar);
    }
    TsReg result = ts_variable(builder, ts_type_like(builder, scalar, snippet->shape));
    ts_emit_in_place(builder, (TsInstruction){.op = TS_OP_PTX,
                                              .ptx = ptx,
                                              .operands = given.regs,
                                              .operand_count = (uint8_t)given.count,
                                              .result = result,
                                              .result_count = 1});
    return result;
}

// An address that comes from one pointer is held to that pointer's storage.
static TsPointer pointer_of(Snippet *snippet, size_t index, const TsPtxAccess *access) {
    TsImporter *importer = snippet->importer;
    TsBuilder *builder = importer->builder;
    TsReg address = compute(snippet, index, TS_PTX_ADDRESS, TS_I64);
    size_t pointers = 0, source = 0;
    bool may_be_loaded = false;
    for (size_t i = 0; i < snippet->operands.count; i++) {
        if (!snippet->needs[i])
            continue;
        if (i >= snippet->op->operands.count) {
            may_be_loaded |= ts_typeof(builder, snippet->operands.regs[i])->scalar == TS_I64;
        } else if (ts_operand_type(importer, snippet->op, i).holds == TS_HOLDS_POINTERS) {
            pointers++;
            source = i;
        }
    }
    TsValue base;
    TsReg distance = ts_integer_like(builder, address, access->displacement);
    if (pointers == 1 && !may_be_loaded) {
        base = ts_operand(importer, snippet->op, source);
        TsReg moved = ts_binary(builder, TS_OP_SUB, address, snippet->operands.regs[source]);
        distance = ts_binary(builder, TS_OP_ADD, moved, distance);
    } else {
        base = ts_pointer_at(importer, address);
    }
    TsMlirType *element = TS_NEW(importer->arena, TsMlirType, 1);
    element->name = ts_scalars[access->scalar].name;
    return (TsPointer){base.regs[TS_PART_ORIGIN],
                       ts_offset(builder, base.regs[TS_PART_OFFSET], distance, 1), element};
}

// Gives what is loaded, or 0 for a store.
static TsReg emit(Snippet *snippet, size_t index, const TsPtxAccess *access) {
    TsImporter *importer = snippet->importer;
    TsReg mask = access->is_guarded ? compute(snippet, index, TS_PTX_GUARD, TS_I1) : 0;
    if (mask && !access->runs_when)
        mask = ts_not(importer->builder, mask);
    TsPointer pointer = pointer_of(snippet, index, access);
    TsAccess how = {.is_volatile = access->is_strong && !access->stores,
                    .acquires = access->acquires,
                    .releases = access->releases,
                    .is_local = access->is_local,
                    .vectors = {.lanes = 1}};
    if (!access->stores) {
        TsValue other = ts_one_register(importer, zero(snippet, access->scalar));
        return ts_load(importer, pointer, mask, other, how).regs[0];
    }
    TsReg value = compute(snippet, index, TS_PTX_STORED, access->scalar);
    if (access->is_strong) {
        how.atomic = TS_ATOMIC_EXCHANGE;
        ts_atomic(importer, pointer, mask, value, how);
    } else {
        ts_store(importer, pointer, mask, ts_one_register(importer, value), how);
    }
    return 0;
}

static void emit_order(TsBuilder *builder, TsPtxOrder order) {
    TsAccess how = {.acquires = order.acquires, .releases = order.releases};
    if (how.acquires || how.releases)
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_ORDER, .access = how});
    if (order.is_barrier)
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_BARRIER});
}

void ts_access_for_assembly(TsImporter *importer, const TsMlirOp *op, TsInstruction *run) {
    emit_order(importer->builder, ts_ptx_order(run->ptx));
    if (!ts_ptx_access(run->ptx, 0))
        return;
    Snippet snippet = {.importer = importer,
                       .op = op,
                       .ptx = run->ptx,
                       .shape = ts_result_type(importer, op, 0).tile,
                       .operands = ts_new_value(importer, TS_MAX_OPERANDS)};
    TsReg *regs = snippet.operands.regs;
    size_t count = 0, next_load = run->operand_count;
    for (; count < run->operand_count; count++)
        regs[count] = run->operands[count];
    const TsPtxAccess *access;
    for (size_t i = 0; (access = ts_ptx_access(run->ptx, i)); i++) {
        if (access->stores)
            continue;
        if (count == TS_MAX_OPERANDS)
            ts_raise(importer->arena->trap,
                     "PTX with more than %d operands and loads is not supported", TS_MAX_OPERANDS);
        regs[count++] = zero(&snippet, access->scalar);
    }
    snippet.operands.count = count;
    for (size_t i = 0; (access = ts_ptx_access(run->ptx, i)); i++) {
        TsReg loaded = emit(&snippet, i, access);
        if (loaded)
            regs[next_load++] = loaded;
    }
    run->operands = regs;
    run->operand_count = (uint8_t)count;
}
