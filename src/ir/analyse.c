#include "ir/refs.h"

// What is known of a register's consumers. The low bits are TsUse: it is the origin of such
// accesses.
enum {
    USES = 2 * TS_USE_8_BYTES - 1,
    NEEDED = 1 << 16,          // by an instruction that stays
    USED = 1 << 17,            // by one that a compiler would keep too
    REACHES_ADDRESS = 1 << 18, // with any wrap in it
    AS_SIGNED = 1 << 19,       // and with no zero extension on the way
    STEERS_BRANCH = 1 << 20,
    STEERS_WAIT = 1 << 21, // it decides a branch in an open loop
    STEERS_LOOP = 1 << 22, // or anything else that such a loop does
};

typedef uint32_t Marks;

static Marks marks_of_results(const TsInstruction *instruction, const Marks *marks) {
    Marks all = 0;
    for (int i = 0; i < instruction->result_count; i++)
        all |= marks[instruction->result + (TsReg)i];
    return all;
}

static bool is_effect(const TsInstruction *instruction) {
    if (instruction->op == TS_OP_LOAD)
        return instruction->access.is_volatile;
    TsForm form = ts_ops[instruction->op].form;
    return (form >= TS_FORM_ACCESS && form <= TS_FORM_EFFECT && instruction->op != TS_OP_READ) ||
           instruction->op == TS_OP_RETURN;
}

static bool observes(const TsInstruction *access, Marks result) {
    return access->access.is_volatile || (access->op == TS_OP_ATOMIC && (result & USED));
}

// A counted loop can wait too, but only through what is meant for that.
static bool polls(const TsInstruction *instruction, Marks result) {
    if (ts_ops[instruction->op].form != TS_FORM_ACCESS)
        return false;
    return instruction->in_open_loop ? result & STEERS_WAIT
                                     : observes(instruction, result) && (result & STEERS_BRANCH);
}

// Whether the result's lanes are copies of that operand's.
static bool copies(const TsInstruction *instruction, int operand) {
    if (instruction->op == TS_OP_SELECT)
        return operand > 0;
    return ts_ops[instruction->op].form == TS_FORM_SHAPE &&
           (operand == 0 || instruction->op == TS_OP_CONCAT);
}

static TsWraps wraps_of(const TsInstruction *instruction) {
    return instruction->is_modular ? TS_WRAPS_DROPS : ts_ops[instruction->op].wraps;
}

static bool passes_wraps(const TsInstruction *instruction, int operand) {
    TsWraps wraps = wraps_of(instruction);
    if (wraps == TS_WRAPS_MOVES || instruction->op == TS_OP_SELECT)
        return copies(instruction, operand);
    return wraps == TS_WRAPS_KEEPS || wraps == TS_WRAPS_MAKES;
}

static Marks marks_for_operand(const TsKernel *kernel, const TsInstruction *instruction,
                               Marks result, int operand) {
    TsOpcode op = instruction->op;
    Marks marks = result & (NEEDED | USED | STEERS_BRANCH | STEERS_WAIT | STEERS_LOOP);
    if (is_effect(instruction))
        marks |= NEEDED | USED | (instruction->in_open_loop ? STEERS_LOOP : 0);
    if (copies(instruction, operand))
        marks |= result & USES;
    if (passes_wraps(instruction, operand))
        marks |= result & (op == TS_OP_ZEXT ? REACHES_ADDRESS : REACHES_ADDRESS | AS_SIGNED);
    if (op == TS_OP_JUMP_UNLESS)
        marks |=
            NEEDED | STEERS_BRANCH | (instruction->in_open_loop ? STEERS_WAIT | STEERS_LOOP : 0);
    if (ts_ops[op].form != TS_FORM_ACCESS)
        return marks | (op == TS_OP_READ || op == TS_OP_PROBE ? NEEDED : 0);
    if (operand == TS_ORIGIN) {
        marks |= op == TS_OP_LOAD    ? TS_USE_LOADED
                 : op == TS_OP_STORE ? TS_USE_STORED
                                     : TS_USE_UPDATED;
        marks |= polls(instruction, result) ? TS_USE_POLLED : 0;
        marks |= observes(instruction, result) ? TS_USE_OBSERVED : 0;
        marks |=
            (Marks)(TS_USE_1_BYTE * ts_type_of(kernel, instruction->operands[TS_VALUE])->bytes);
    }
    return marks | NEEDED | (operand == TS_OFFSET ? REACHES_ADDRESS | AS_SIGNED : 0);
}

static const uint32_t *find_labels(TsArena *arena, const TsKernel *kernel, uint32_t count) {
    uint32_t *places = TS_NEW(arena, uint32_t, count);
    for (size_t at = 0; at < kernel->code.count; at++)
        if (kernel->code.items[at].op == TS_OP_LABEL)
            places[kernel->code.items[at].target] = (uint32_t)at;
    return places;
}

// For each jump, where all the paths from it have met again; UINT32_MAX if one goes backwards.
static const uint32_t *find_joins(TsArena *arena, const TsKernel *kernel, const uint32_t *labels) {
    uint32_t *joins = TS_NEW(arena, uint32_t, kernel->code.count);
    for (size_t at = kernel->code.count; at--;) {
        if (!ts_is_jump(&kernel->code.items[at]))
            continue;
        uint32_t join = labels[kernel->code.items[at].target];
        join = join <= at ? UINT32_MAX : join;
        for (size_t i = at + 1; i < join && join != UINT32_MAX; i = joins[i] ? joins[i] : i + 1)
            join = joins[i] > join ? joins[i] : join;
        joins[at] = join;
    }
    return joins;
}

// Ignores the order of the code, so a mark may be set in vain but is never missing.
static const Marks *mark_registers(TsArena *arena, const TsKernel *kernel, const uint32_t *joins) {
    Marks *marks = TS_NEW(arena, Marks, kernel->registers.count);
    for (bool changed = true; changed;) {
        changed = false;
        size_t next_used = kernel->code.count;
        for (size_t at = kernel->code.count; at--;) {
            const TsInstruction *instruction = &kernel->code.items[at];
            Marks result = marks_of_results(instruction, marks);
            // A compiler keeps a branch only for the sake of something that it skips.
            result |= next_used < joins[at] ? USED : 0;
            next_used = (result & USED) || is_effect(instruction) ? at : next_used;
            for (int i = 0; i < instruction->operand_count; i++) {
                Marks *operand = &marks[instruction->operands[i]];
                Marks more = marks_for_operand(kernel, instruction, result, i) & ~*operand;
                *operand |= more;
                changed |= more != 0;
            }
        }
    }
    return marks;
}

static void annotate(TsKernel *kernel, TsInstruction *instruction, Marks result) {
    // A wait keeps the asynchronous operations before it from being dropped.
    bool is_async = instruction->op == TS_OP_READ && instruction->refs->is_async;
    instruction->is_unused = instruction->result && !(result & USED) && !is_async;
    instruction->polls = polls(instruction, result);
    instruction->steers = instruction->in_open_loop && (result & STEERS_LOOP);
    instruction->tracks_wraps =
        (result & REACHES_ADDRESS) && wraps_of(instruction) != TS_WRAPS_DROPS;
    instruction->is_unsigned = instruction->tracks_wraps && !(result & AS_SIGNED);
    if (instruction->op == TS_OP_ORIGIN_OF) {
        kernel->casts_addresses = true;
        kernel->cast_uses |= result & USES;
    }
    kernel->needs_order |= instruction->op == TS_OP_ATOMIC && (result & NEEDED);
    kernel->needs_order |= instruction->polls && instruction->access.is_volatile;
    kernel->needs_order |= instruction->op == TS_OP_READ && instruction->refs->orders;
}

static bool always_runs(const TsInstruction *instruction) {
    return ts_ops[instruction->op].form >= TS_FORM_ACCESS &&
           !(instruction->op == TS_OP_READ && instruction->refs->is_incidental);
}

static void drop_and_link(TsArena *arena, TsKernel *kernel, const Marks *marks,
                          uint32_t label_count) {
    uint32_t *places = TS_NEW(arena, uint32_t, label_count), kept = 0, entry = 0;
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction instruction = kernel->code.items[at];
        Marks result = marks_of_results(&instruction, marks);
        entry = at == kernel->entry ? kept : entry;
        if (instruction.op == TS_OP_LABEL) {
            places[instruction.target] = kept;
        } else if ((result & NEEDED) || always_runs(&instruction)) {
            annotate(kernel, &instruction, result);
            kernel->code.items[kept++] = instruction;
        }
    }
    kernel->entry = entry;
    kernel->code.count = kept;
    for (size_t at = 0; at < kept; at++)
        if (ts_is_jump(&kernel->code.items[at]))
            kernel->code.items[at].target = places[kernel->code.items[at].target];
}

// The last read in the text is the last in time, unless a loop comes round to it again without
// passing the register's first write. The program itself is such a loop.
static void find_last_uses(TsArena *arena, TsKernel *kernel) {
    uint32_t *written_before = TS_NEW(arena, uint32_t, kernel->registers.count);
    for (size_t at = kernel->code.count; at--;)
        for (TsReg i = 0; i < kernel->code.items[at].result_count; i++)
            written_before[kernel->code.items[at].result + i] = (uint32_t)at + 1;

    bool *is_read_later = TS_NEW(arena, bool, kernel->registers.count);
    TS_LIST(uint32_t) loop_starts = {0};
    TS_PUSH(arena, loop_starts, kernel->entry);
    for (size_t at = kernel->code.count; at--;) {
        TsInstruction *instruction = &kernel->code.items[at];
        while (loop_starts.count && loop_starts.items[loop_starts.count - 1] > at)
            loop_starts.count--;
        if (ts_is_jump(instruction) && instruction->target <= at)
            TS_PUSH(arena, loop_starts, instruction->target);
        for (int i = 0; i < instruction->operand_count; i++) {
            TsReg reg = instruction->operands[i];
            bool comes_round = loop_starts.count &&
                               written_before[reg] <= loop_starts.items[loop_starts.count - 1];
            if (!is_read_later[reg] && !comes_round)
                instruction->last_uses |= UINT64_C(1) << i;
            is_read_later[reg] = true;
        }
    }
}

// Narrow floats are added in 32 bits.
static TsInstruction *maker_before_casts(TsInstruction *const *makers, TsReg reg) {
    while (makers[reg] && makers[reg]->op == TS_OP_FCONVERT)
        reg = makers[reg]->operands[0];
    return makers[reg];
}

static bool is_summand(TsOpcode op, int operand) {
    return op == TS_OP_ADD || op == TS_OP_FADD || (op == TS_OP_FMA && operand == 2) ||
           ((op == TS_OP_SUB || op == TS_OP_FSUB) && operand == 0);
}

// Of a sum in the form `variable = take(variable) + x`.
static void find_accumulators(TsInstruction *const *makers, const TsInstruction *move) {
    TsInstruction *sum = maker_before_casts(makers, move->operands[0]);
    for (int i = 0; sum && i < sum->operand_count; i++) {
        const TsInstruction *taken =
            is_summand(sum->op, i) ? maker_before_casts(makers, sum->operands[i]) : NULL;
        if (taken && taken->op == TS_OP_MOVE && taken->operands[0] == move->result)
            sum->accumulators |= (uint8_t)(1 << i);
    }
}

static bool puts_back(TsInstruction *const *makers, const TsInstruction *store) {
    const TsInstruction *load = makers[store->operands[TS_VALUE]];
    return load && load->op == TS_OP_LOAD &&
           load->operands[TS_ORIGIN] == store->operands[TS_ORIGIN] &&
           load->operands[TS_OFFSET] == store->operands[TS_OFFSET];
}

// Whether the two are one expression, as far as that many steps show.
static bool are_alike(TsInstruction *const *makers, TsReg a, TsReg b, int steps) {
    if (a == b)
        return true;
    const TsInstruction *first = makers[a], *second = makers[b];
    if (!steps || !first || !second || first->op != second->op || first->op == TS_OP_MOVE ||
        ts_ops[first->op].form >= TS_FORM_ACCESS || first->operand_count != second->operand_count)
        return false;
    for (int i = 0; i < first->operand_count; i++)
        if (!are_alike(makers, first->operands[i], second->operands[i], steps - 1))
            return false;
    return first->value == second->value;
}

// If another program gets in between, the swap fails, so a stale guess does no harm.
static void find_guess(TsInstruction *const *makers, const TsInstruction *swap) {
    enum { STEPS = 6 };
    TsInstruction *load = makers[swap->operands[swap->operand_count - 1]];
    if (load && load->op == TS_OP_BITCAST)
        load = makers[load->operands[0]];
    if (load && load->op == TS_OP_LOAD && !swap->is_unused &&
        are_alike(makers, load->operands[TS_ORIGIN], swap->operands[TS_ORIGIN], STEPS) &&
        are_alike(makers, load->operands[TS_OFFSET], swap->operands[TS_OFFSET], STEPS))
        load->access.is_guess = true;
}

static void find_round_trips(TsArena *arena, TsKernel *kernel) {
    TsInstruction **makers = TS_NEW(arena, TsInstruction *, kernel->registers.count);
    for (size_t at = 0; at < kernel->code.count; at++) {
        TsInstruction *instruction = &kernel->code.items[at];
        if (instruction->op == TS_OP_MOVE)
            find_accumulators(makers, instruction);
        if (instruction->op == TS_OP_STORE)
            instruction->access.puts_back = puts_back(makers, instruction);
        if (instruction->op == TS_OP_ATOMIC && instruction->access.atomic == TS_ATOMIC_CAS)
            find_guess(makers, instruction);
        makers[instruction->result] = instruction;
    }
}

void ts_analyse(TsArena *arena, TsKernel *kernel, uint32_t label_count) {
    ts_find_swaps(arena, kernel);
    ts_find_modular(arena, kernel);
    if (!kernel->chip)
        ts_find_vectors(arena, kernel);
    const uint32_t *joins = find_joins(arena, kernel, find_labels(arena, kernel, label_count));
    const Marks *marks = mark_registers(arena, kernel, joins);
    for (size_t i = 0; i < kernel->parameters.count; i++)
        kernel->parameters.items[i].uses = marks[kernel->parameters.items[i].reg] & USES;
    drop_and_link(arena, kernel, marks, label_count);
    find_last_uses(arena, kernel);
    find_round_trips(arena, kernel);
}
