// Works out which accesses a GPU's compiler would vectorise, and on the strength of which promises.
#include "ir/beliefs.h"

// A promise that speaks of a register, as that operand.
typedef struct Mention {
    const TsInstruction *promise;
    int operand;
    struct Mention *next;
} Mention;

typedef struct {
    TsArena *arena;
    TsKernel *kernel;
    Mention **mentions; // by register, as are the next two
    TsBelief *beliefs;
    bool *is_assigned;
    TsPremises sure, unsure; // the `multiple_of` hints on tiles, by whether their runs are known
} Analysis;

static bool is_live(const TsInstruction *instruction, const bool *live) {
    bool has_effect = instruction->op == TS_OP_LOAD
                          ? instruction->access.is_volatile
                          : ts_ops[instruction->op].form >= TS_FORM_ACCESS &&
                                instruction->op != TS_OP_PROMISE && instruction->op != TS_OP_PROBE;
    for (TsReg i = 0; i < instruction->result_count; i++)
        has_effect |= live[instruction->result + i];
    return has_effect || instruction->op == TS_OP_CONSTANT;
}

// The registers that matter to something other than a promise, and the constants.
static const bool *find_live(TsArena *arena, const TsKernel *kernel) {
    bool *live = TS_NEW(arena, bool, kernel->registers.count);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t at = kernel->code.count; at--;) {
            const TsInstruction *instruction = &kernel->code.items[at];
            if (!is_live(instruction, live))
                continue;
            live[instruction->result] |= instruction->op == TS_OP_CONSTANT;
            for (int i = 0; i < instruction->operand_count; i++) {
                changed |= !live[instruction->operands[i]];
                live[instruction->operands[i]] = true;
            }
        }
    }
    return live;
}

static bool matters(const TsKernel *kernel, size_t at, const bool *live) {
    const TsInstruction *instruction = &kernel->code.items[at];
    const TsPromise *promise = instruction->promise;
    if (promise->kind == TS_DESCRIPTOR_USED) {
        while (at + 1 < kernel->code.count &&
               ts_ops[kernel->code.items[at].op].form != TS_FORM_ACCESS)
            at++;
        return is_live(&kernel->code.items[at], live);
    }
    int live_count = 0;
    for (int i = 0; i < instruction->operand_count; i++) {
        live_count += live[instruction->operands[i]];
        if (promise->kind == TS_SPECIALISED && !live[instruction->operands[i]])
            promise->parameters[i].multiple = 1;
    }
    return promise->kind == TS_SPECIALISED ? live_count : live_count == instruction->operand_count;
}

// A promise must not keep alive what the compiler would drop.
static void drop_idle_promises(TsArena *arena, TsKernel *kernel) {
    const bool *live = find_live(arena, kernel);
    size_t kept = kernel->entry;
    for (size_t at = kernel->entry; at < kernel->code.count; at++)
        if (kernel->code.items[at].op != TS_OP_PROMISE || matters(kernel, at, live))
            kernel->code.items[kept++] = kernel->code.items[at];
    kernel->code.count = kept;
}

static void mention(Analysis *analysis, const TsInstruction *promise, int operand) {
    Mention **first = &analysis->mentions[promise->operands[operand]];
    Mention *mention = TS_NEW(analysis->arena, Mention, 1);
    *mention = (Mention){promise, operand, *first};
    *first = mention;
}

// A register may be used before its promise, since only the uses move out of loops.
static void gather_promises(Analysis *analysis) {
    const TsKernel *kernel = analysis->kernel;
    for (size_t at = kernel->code.count; at--;) {
        const TsInstruction *instruction = &kernel->code.items[at];
        if (instruction->op != TS_OP_PROMISE || !instruction->promise->is_believed)
            continue;
        const TsPromise *promise = instruction->promise;
        if (promise->kind == TS_SPECIALISED) {
            for (int i = 0; i < instruction->operand_count; i++) {
                TsReg reg = instruction->operands[i];
                ts_believe(&analysis->beliefs[reg], ts_type_of(kernel, reg), instruction, i);
            }
            continue;
        }
        mention(analysis, instruction, TS_OFFSET);
        if (promise->element_bytes)
            mention(analysis, instruction, TS_ORIGIN);
        if (promise->kind == TS_MULTIPLE_OF &&
            ts_type_of(kernel, instruction->operands[TS_OFFSET])->rank)
            *(promise->has_known_runs ? &analysis->sure : &analysis->unsure) |= promise->premise;
    }
}

static bool are_alike(const TsBelief *a, const TsBelief *b) {
    bool alike = a->grain == b->grain;
    for (int i = 0; i < TS_BELIEVED_AXES; i++) {
        TsAxisBelief x = a->axes[i], y = b->axes[i];
        alike &= x.run == y.run && x.step == y.step && x.multiple == y.multiple &&
                 x.constant == y.constant && x.premises == y.premises;
    }
    return alike;
}

// Returns whether less is now believed of a variable.
static bool update(Analysis *analysis, const TsInstruction *instruction) {
    TsReg reg = instruction->result;
    TsBelief belief = ts_belief_after(analysis->kernel, instruction, analysis->beliefs);
    for (const Mention *at = analysis->mentions[reg]; at; at = at->next) {
        TsReg offset = at->promise->operands[TS_OFFSET];
        if (!(offset == reg ? belief : analysis->beliefs[offset]).is_folded)
            ts_believe(&belief, ts_type_of(analysis->kernel, reg), at->promise, at->operand);
    }
    bool is_variable = instruction->op == TS_OP_MOVE || instruction->op == TS_OP_SET_LANE;
    bool has_changed = false;
    if (is_variable && analysis->is_assigned[reg]) {
        belief = ts_common_belief(&analysis->beliefs[reg], &belief);
        has_changed = !are_alike(&analysis->beliefs[reg], &belief);
    }
    analysis->beliefs[reg] = belief;
    analysis->is_assigned[reg] = true;
    return has_changed;
}

static bool can_be_vectorised(const TsInstruction *access, const TsType *type) {
    if (access->access.via == TS_VIA_DESCRIPTOR || access->access.is_volatile)
        return false;
    return access->op != TS_OP_ATOMIC ||
           (access->access.atomic == TS_ATOMIC_ADD && ts_is_float(type->scalar) && type->bytes < 8);
}

static int least(int a, int b) {
    return a < b ? a : b;
}

static TsVectors vectors_of(const Analysis *analysis, const TsInstruction *access) {
    const TsType *type = ts_type_of(analysis->kernel, access->operands[TS_VALUE]);
    const TsBelief *origin = &analysis->beliefs[access->operands[TS_ORIGIN]];
    const TsBelief *offset = &analysis->beliefs[access->operands[TS_OFFSET]];
    const TsBelief *mask = &analysis->beliefs[access->operands[TS_MASK]];
    int size = __builtin_ctz((unsigned)type->bytes);
    TsVectors none = {.has_whole_offsets = offset->grain >= size}, vectors = none;
    if (!can_be_vectorised(access, type) || type->rank > TS_BELIEVED_AXES)
        return none;
    for (int axis = 0; axis < type->rank; axis++) {
        TsAxisBelief address = ts_belief_of_sum(offset->axes[axis], origin->axes[axis]);
        if (!address.run)
            continue;
        // With runs along two axes, we cannot tell which the compiler takes.
        if (vectors.lanes || address.step != size)
            return none;
        int twos = least(least(address.run, mask->axes[axis].constant), address.multiple - size);
        vectors.axis = (uint8_t)axis;
        vectors.lanes = (uint8_t)least(1 << (twos < 0 ? 0 : twos), TS_WIDEST_VECTOR / type->bytes);
        // The importer may know from a layout how many lanes a thread holds.
        TsVectors widest = access->access.vectors;
        if (widest.lanes)
            vectors.lanes = (uint8_t)least(vectors.lanes, widest.axis == axis ? widest.lanes : 1);
        vectors.premises = address.premises;
        vectors.suspects =
            address.premises & analysis->unsure ? 0 : address.premises & analysis->sure;
    }
    return vectors.lanes > 1 ? vectors : none;
}

void ts_find_vectors(TsArena *arena, TsKernel *kernel) {
    drop_idle_promises(arena, kernel);
    size_t registers = kernel->registers.count;
    Analysis analysis = {.arena = arena,
                         .kernel = kernel,
                         .mentions = TS_NEW(arena, Mention *, registers),
                         .beliefs = TS_NEW(arena, TsBelief, registers),
                         .is_assigned = TS_NEW(arena, bool, registers)};
    gather_promises(&analysis);
    // Each pass can only take beliefs away. The first may meet an origin before its offset.
    for (bool changed = true, is_first = true; changed; is_first = false) {
        changed = is_first;
        for (size_t at = 0; at < kernel->code.count; at++)
            if (kernel->code.items[at].result_count == 1)
                changed |= update(&analysis, &kernel->code.items[at]);
    }
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction *instruction = &kernel->code.items[at];
        if (ts_ops[instruction->op].form == TS_FORM_ACCESS)
            instruction->access.vectors = vectors_of(&analysis, instruction);
    }
}
