#include "addresses/slice.h"

#include "ir/refs.h"

// A bit for each space, of which several may share one, and the last for all other memory.
typedef uint64_t Spaces;

enum { SPACE_BITS = 63 };

typedef struct {
    TsArena *arena;
    const TsKernel *whole;
    const TsStretch *stretches;
    Spaces *reached; // by register, for origins
    Spaces steering; // whose contents are needed
    bool *is_needed; // by register
    bool *is_kept;   // these two are by place
    uint32_t *next_kept;
    bool reads_on_chip; // so all that is written there is needed
    bool has_changed;
} Slicer;

const TsStretch *ts_find_stretches(TsArena *arena, const TsKernel *kernel) {
    TsStretch *stretches = TS_NEW(arena, TsStretch, kernel->code.count);
    for (uint32_t at = (uint32_t)kernel->code.count; at--;) {
        const TsInstruction *jump = &kernel->code.items[at];
        if (!ts_is_jump(jump))
            continue;
        TsStretch own = {jump->target < at ? jump->target : at,
                         jump->target > at ? jump->target : at + 1};
        for (uint32_t i = at + 1; i < own.end; i = stretches[i].end ? stretches[i].end : i + 1) {
            if (!stretches[i].end)
                continue;
            own.start = stretches[i].start < own.start ? stretches[i].start : own.start;
            own.end = stretches[i].end > own.end ? stretches[i].end : own.end;
        }
        stretches[at] = own;
    }
    return stretches;
}

static Spaces bit_of(const TsSpace *space) {
    return UINT64_C(1) << (space ? space->index % SPACE_BITS : SPACE_BITS);
}

static void follow_origins(Slicer *slicer, const TsBuffers *buffers, const int64_t *arguments) {
    const TsKernel *kernel = slicer->whole;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const TsBuffer *buffer = ts_buffer(buffers, arguments[i]);
        if (kernel->parameters.items[i].is_buffer)
            slicer->reached[kernel->parameters.items[i].reg] =
                buffer->is_stray ? UINT64_MAX : bit_of(buffer->space);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t at = 0; at < kernel->code.count; at++) {
            const TsInstruction *instruction = &kernel->code.items[at];
            TsForm form = ts_ops[instruction->op].form;
            Spaces reached = instruction->op == TS_OP_ORIGIN_OF ? UINT64_MAX : 0;
            if (form == TS_FORM_SHAPE || form == TS_FORM_SELECT)
                for (int i = 0; i < instruction->operand_count; i++)
                    reached |= slicer->reached[instruction->operands[i]];
            has_changed |= (reached & ~slicer->reached[instruction->result]) != 0;
            slicer->reached[instruction->result] |= reached;
        }
    }
}

static Spaces reach_of(const Slicer *slicer, const TsInstruction *access) {
    Spaces reached = slicer->reached[access->operands[TS_ORIGIN]];
    return reached ? reached : UINT64_MAX;
}

static bool result_is_needed(const Slicer *slicer, const TsInstruction *instruction) {
    for (TsReg i = 0; i < instruction->result_count; i++)
        if (slicer->is_needed[instruction->result + i])
            return true;
    return false;
}

static bool moves_data(const Slicer *slicer, const TsInstruction *access) {
    return result_is_needed(slicer, access) ||
           (access->op != TS_OP_LOAD &&
            reach_of(slicer, access) & slicer->steering & ~bit_of(NULL));
}

static bool decides_something(const Slicer *slicer, size_t branch) {
    return slicer->next_kept[slicer->stretches[branch].start] < slicer->stretches[branch].end;
}

static bool must_keep(const Slicer *slicer, size_t at) {
    const TsInstruction *instruction = &slicer->whole->code.items[at];
    switch (instruction->op) {
    case TS_OP_LOAD:
    case TS_OP_STORE:
    case TS_OP_ATOMIC:
    case TS_OP_BARRIER:
    case TS_OP_ORDER:
    case TS_OP_RETURN: return true;
    case TS_OP_JUMP_UNLESS: return decides_something(slicer, at);
    case TS_OP_PROMISE:
        return !ts_is_hint(instruction->promise) ||
               slicer->is_needed[instruction->operands[TS_OFFSET]];
    default:
        return ts_ops[instruction->op].form == TS_FORM_REF || result_is_needed(slicer, instruction);
    }
}

// The operand that holds a value which nothing needs; -1 if there is none.
static int idle_operand(const Slicer *slicer, const TsInstruction *instruction) {
    if (instruction->op == TS_OP_WRITE)
        return slicer->reads_on_chip ? -1 : TS_REF_VALUE;
    return ts_ops[instruction->op].form == TS_FORM_ACCESS && !moves_data(slicer, instruction)
               ? TS_VALUE
               : -1;
}

static void set(Slicer *slicer, bool *flag) {
    slicer->has_changed |= !*flag;
    *flag = true;
}

static void keep(Slicer *slicer, size_t at) {
    const TsInstruction *instruction = &slicer->whole->code.items[at];
    set(slicer, &slicer->is_kept[at]);
    if (instruction->op == TS_OP_READ && result_is_needed(slicer, instruction))
        set(slicer, &slicer->reads_on_chip);
    if (ts_ops[instruction->op].form == TS_FORM_ACCESS && result_is_needed(slicer, instruction)) {
        slicer->has_changed |= (reach_of(slicer, instruction) & ~slicer->steering) != 0;
        slicer->steering |= reach_of(slicer, instruction);
    }
    int idle = idle_operand(slicer, instruction);
    for (int i = 0; i < (idle == TS_VALUE ? TS_VALUE : instruction->operand_count); i++)
        if (i != idle)
            set(slicer, &slicer->is_needed[instruction->operands[i]]);
}

static void mark(Slicer *slicer) {
    uint32_t count = (uint32_t)slicer->whole->code.count;
    for (uint32_t at = 0; at <= count; at++)
        slicer->next_kept[at] = count;
    do {
        slicer->has_changed = false;
        for (uint32_t at = count; at--;) {
            slicer->next_kept[at] = slicer->is_kept[at] ? at : slicer->next_kept[at + 1];
            if (must_keep(slicer, at))
                keep(slicer, at);
            slicer->next_kept[at] = slicer->is_kept[at] ? at : slicer->next_kept[at];
        }
    } while (slicer->has_changed);
}

// Jumps and the marks of open loops stay, unless they lie under a branch that has gone.
static void keep_control(Slicer *slicer, bool *is_target) {
    const TsKernel *kernel = slicer->whole;
    for (size_t at = 0; at < kernel->code.count; at++) {
        const TsInstruction *instruction = &kernel->code.items[at];
        if (instruction->op == TS_OP_JUMP_UNLESS && !slicer->is_kept[at]) {
            at = slicer->stretches[at].end - 1;
        } else if (ts_ops[instruction->op].form == TS_FORM_CONTROL) {
            slicer->is_kept[at] = true;
            if (ts_is_jump(instruction))
                is_target[instruction->target] = true;
        }
    }
}

static TsReg add_constant(TsArena *arena, TsKernel *kernel, const TsType *type, TsRole role) {
    TS_PUSH(arena, kernel->registers, type);
    TsInstruction one = {.op = TS_OP_CONSTANT,
                         .role = role,
                         .result = (TsReg)kernel->registers.count - 1,
                         .result_count = 1,
                         .value = 1};
    TS_PUSH(arena, kernel->code, one);
    return one.result;
}

static TsInstruction hollowed(TsArena *arena, TsInstruction instruction, TsReg stand_in) {
    int idle = instruction.op == TS_OP_WRITE ? (int)TS_REF_VALUE : (int)TS_VALUE;
    TsReg *operands = TS_NEW(arena, TsReg, instruction.operand_count);
    memcpy(operands, instruction.operands, instruction.operand_count * sizeof *operands);
    operands[idle] = stand_in;
    instruction.operands = operands;
    instruction.last_uses &= ~(UINT64_C(1) << idle);
    if (instruction.op == TS_OP_WRITE)
        return instruction;
    instruction.operand_count = TS_VALUE + 1;
    instruction.last_uses &= (1U << TS_VALUE) - 1;
    instruction.access.is_hollow = true;
    if (instruction.access.atomic == TS_ATOMIC_CAS)
        instruction.access.atomic = TS_ATOMIC_EXCHANGE;
    return instruction;
}

// By place: a register that stands in for the idle operand, or 0.
static const TsReg *add_stand_ins(const Slicer *slicer, TsSlice *slice) {
    const TsKernel *whole = slicer->whole;
    TsReg *stand_ins = TS_NEW(slicer->arena, TsReg, whole->code.count);
    for (size_t at = 0; at < whole->code.count; at++) {
        const TsInstruction *instruction = &whole->code.items[at];
        int idle = idle_operand(slicer, instruction);
        if (idle >= 0)
            stand_ins[at] =
                add_constant(slicer->arena, &slice->kernel,
                             ts_type_of(whole, instruction->operands[idle]), TS_ROLE_PLAIN);
        else
            slice->has_writes |= instruction->op == TS_OP_STORE || instruction->op == TS_OP_ATOMIC;
    }
    return stand_ins;
}

static bool pools_lanes(const TsInstruction *instruction) {
    return instruction->op == TS_OP_REDUCE || instruction->op == TS_OP_DOT ||
           (instruction->role == TS_ROLE_BODY && instruction->result);
}

static void copy_code(const Slicer *slicer, const bool *is_target, TsSlice *slice) {
    const TsKernel *whole = slicer->whole;
    TsKernel *kernel = &slice->kernel;
    const TsReg *stand_ins = add_stand_ins(slicer, slice);
    uint32_t *places = TS_NEW(slicer->arena, uint32_t, whole->code.count);
    bool has_pooled = false;
    for (size_t at = 0; at < whole->code.count; at++) {
        const TsInstruction *instruction = &whole->code.items[at];
        places[at] = (uint32_t)kernel->code.count;
        has_pooled &= !is_target[at] && !slicer->is_kept[at] && at != whole->entry;
        if (slicer->is_kept[at]) {
            TsInstruction copy =
                stand_ins[at] ? hollowed(slicer->arena, *instruction, stand_ins[at]) : *instruction;
            TS_PUSH(slicer->arena, kernel->code, copy);
        } else if (pools_lanes(instruction) && !has_pooled) {
            add_constant(slicer->arena, kernel, ts_type_of(whole, instruction->result),
                         TS_ROLE_BODY);
            has_pooled = true;
        }
    }
    kernel->entry = places[whole->entry];
    for (size_t at = 0; at < kernel->code.count; at++)
        if (ts_is_jump(&kernel->code.items[at]))
            kernel->code.items[at].target = places[kernel->code.items[at].target];
}

TsSlice ts_slice_kernel(TsArena *arena, const TsKernel *whole, TsBuffers *buffers,
                        const int64_t *arguments) {
    size_t registers = whole->registers.count, count = whole->code.count;
    Slicer slicer = {.arena = arena,
                     .whole = whole,
                     .stretches = ts_find_stretches(arena, whole),
                     .reached = TS_NEW(arena, Spaces, registers),
                     .is_needed = TS_NEW(arena, bool, registers),
                     .is_kept = TS_NEW(arena, bool, count),
                     .next_kept = TS_NEW(arena, uint32_t, count + 1)};
    follow_origins(&slicer, buffers, arguments);
    mark(&slicer);
    bool *is_target = TS_NEW(arena, bool, count);
    keep_control(&slicer, is_target);

    TsSlice slice = {.kernel = *whole};
    slice.kernel.code.items = NULL;
    slice.kernel.code.count = slice.kernel.code.capacity = 0;
    slice.kernel.registers.capacity = registers; // so the first push makes a copy
    copy_code(&slicer, is_target, &slice);
    for (size_t i = 0; i < buffers->space_count; i++)
        buffers->spaces[i].is_hollow = !(bit_of(&buffers->spaces[i]) & slicer.steering);
    return slice;
}
