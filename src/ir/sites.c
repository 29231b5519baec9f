// Finds the places in the source that access memory, so that launches can note what each has done.
#include "base/table.h"
#include "ir/refs.h"

// NULL unless it is an access that the user wrote.
static const char *operation_of(const TsInstruction *instruction) {
    if (!instruction->location || instruction->location->source->is_library ||
        (ts_ops[instruction->op].form == TS_FORM_REF && instruction->refs->is_pipelined))
        return NULL;
    switch (instruction->op) {
    case TS_OP_LOAD: return "load";
    case TS_OP_STORE: return "store";
    case TS_OP_ATOMIC: return "atomic";
    case TS_OP_READ: return instruction->refs->is_incidental ? NULL : "load";
    case TS_OP_WRITE: return instruction->refs->is_atomic ? "atomic" : "store";
    case TS_OP_COPY: return "copy";
    default: return NULL;
    }
}

// The masks of descriptors and of asynchronous operations are not the user's.
static bool has_mask(const TsInstruction *access, const bool *is_always_true) {
    if (access->op == TS_OP_COPY || ts_is_async_on_gpu(access))
        return false;
    if (ts_ops[access->op].form == TS_FORM_REF)
        return !is_always_true[access->operands[TS_REF_MASK]];
    return access->access.via == TS_VIA_POINTERS ? access->access.has_mask
                                                 : !is_always_true[access->operands[TS_MASK]];
}

static uint32_t number_site(TsArena *arena, TsKernel *kernel, TsTable *known, TsSite site) {
    const TsLocation *at = site.location;
    uintptr_t key[] = {(uintptr_t)at->source, at->line, at->column, (uintptr_t)site.operation[0]};
    uint32_t **number = (uint32_t **)ts_table_slot(arena, known, key, sizeof key);
    if (!*number) {
        TS_PUSH(arena, kernel->sites, site);
        *number = TS_NEW(arena, uint32_t, 1);
        **number = (uint32_t)kernel->sites.count;
    }
    kernel->sites.items[**number - 1].has_mask |= site.has_mask;
    return **number;
}

void ts_find_sites(TsArena *arena, TsKernel *kernel) {
    bool *is_always_true = TS_NEW(arena, bool, kernel->registers.count);
    TsTable known = {0};
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction *instruction = &kernel->code.items[at];
        if (instruction->op == TS_OP_CONSTANT)
            is_always_true[instruction->result] = instruction->value != 0;
        const char *operation = operation_of(instruction);
        if (operation)
            instruction->site = number_site(
                arena, kernel, &known,
                (TsSite){instruction->location, operation, has_mask(instruction, is_always_true)});
    }
}
