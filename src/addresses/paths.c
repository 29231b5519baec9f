// Walks the code: each way of a branch under its own facts, and a loop once, at an unknown turn.
#include "addresses/prover.h"

#include <stdlib.h>

typedef struct {
    TsReg reg;
    TsNode *node;
} Binding;

typedef struct {
    TsProver *prover;
    TsAlgebra *algebra;
    const TsKernel *kernel;
    const TsStretch *stretches;
    uint32_t *first_writes; // by register: its place counted from 1, or 0 for a parameter
    uint32_t *last_writes, *last_reads;
    uint32_t *write_counts;
    uint32_t *loop_ends; // by the place of a loop's start: that of its jump back, counted from 1
    TS_LIST(Binding) replaced;
} Walk;

typedef struct {
    uint32_t start, exit, back; // places
} Loop;

static void walk_from(Walk *walk, uint32_t at, uint32_t end, bool may_start_loop);

static const TsInstruction *code_at(const Walk *walk, uint32_t at) {
    return &walk->kernel->code.items[at];
}

static void bind(Walk *walk, TsReg reg, TsNode *node) {
    TS_PUSH(walk->algebra->arena, walk->replaced, ((Binding){reg, walk->prover->registers[reg]}));
    walk->prover->registers[reg] = node;
}

static TsNode *new_node(Walk *walk, TsReg reg, const TsInstruction *instruction) {
    TsNode *node = TS_NEW(walk->algebra->arena, TsNode, 1);
    ts_spend(walk->algebra, 4);
    node->type = ts_type_of(walk->kernel, reg);
    node->instruction = instruction;
    if (instruction)
        node->operands = TS_NEW(walk->algebra->arena, TsNode *, instruction->operand_count);
    return node;
}

static TsNode *node_in(Walk *walk, TsReg reg) {
    if (!walk->prover->registers[reg])
        ts_give_up(walk->algebra);
    return walk->prover->registers[reg];
}

// What a path changes, and its siblings must not see.
typedef struct {
    TsCheckpoint facts;
    size_t replaced;
    bool is_certain;
    double executions;
} Fork;

static Fork fork_path(Walk *walk) {
    Fork fork = {ts_checkpoint(walk->algebra), walk->replaced.count, walk->prover->is_certain,
                 walk->prover->executions};
    walk->prover->is_certain = false;
    return fork;
}

static void end_path(Walk *walk, Fork fork) {
    ts_go_back(walk->algebra, fork.facts);
    while (walk->replaced.count > fork.replaced) {
        Binding old = walk->replaced.items[--walk->replaced.count];
        walk->prover->registers[old.reg] = old.node;
    }
    walk->prover->is_certain = fork.is_certain;
    walk->prover->executions = fork.executions;
}

static void perform(Walk *walk, const TsInstruction *instruction) {
    TsProver *prover = walk->prover;
    TsOpcode op = instruction->op;
    prover->barriers += prover->is_certain && op == TS_OP_BARRIER;
    prover->poolings += prover->is_certain && ts_is_pooling(instruction);
    if (op == TS_OP_MOVE) {
        bind(walk, instruction->result, node_in(walk, instruction->operands[0]));
        return;
    }
    TsNode *node = new_node(walk, instruction->result, instruction);
    for (int i = 0; i < instruction->operand_count; i++)
        node->operands[i] = node_in(walk, instruction->operands[i]);
    if (op == TS_OP_CONSTANT)
        node->value = ts_number_sum(walk->algebra, instruction->value);
    else if (op == TS_OP_PROGRAM_ID)
        node->value = prover->program[instruction->axis];
    else if (op == TS_OP_NUM_PROGRAMS)
        node->value = ts_number_sum(walk->algebra, prover->problem->job->grid[instruction->axis]);
    else if (ts_ops[op].form == TS_FORM_ACCESS || op == TS_OP_PROMISE)
        prover->visit(prover, node);
    for (TsReg i = 0; i < instruction->result_count; i++)
        bind(walk, instruction->result + i,
             i ? new_node(walk, instruction->result + i, NULL) : node);
}

// Loops

static bool is_in(Loop loop, uint32_t place_from_1) {
    return place_from_1 > loop.start && place_from_1 <= loop.back;
}

static bool is_carried(const Walk *walk, Loop loop, TsReg reg) {
    return walk->first_writes[reg] <= loop.start && walk->last_writes[reg] > loop.start;
}

// The register that the loop only copies into this one.
static TsReg original_of(const Walk *walk, Loop loop, TsReg reg) {
    while (is_in(loop, walk->first_writes[reg]) && walk->write_counts[reg] == 1) {
        const TsInstruction *maker = code_at(walk, walk->first_writes[reg] - 1);
        if (maker->op != TS_OP_MOVE)
            break;
        ts_spend(walk->algebra, 1);
        reg = maker->operands[0];
    }
    return reg;
}

static bool is_invariant(const Walk *walk, Loop loop, TsReg reg) {
    return walk->last_writes[reg] <= loop.start;
}

// The variable after so many turns, in each of which it becomes `next`. NULL unless that only adds
// what is the same in every turn.
static TsNode *advanced(Walk *walk, Loop loop, TsReg variable, TsReg next, TsSum turns) {
    next = original_of(walk, loop, next);
    if (next == variable)
        return node_in(walk, variable);
    if (!is_in(loop, walk->first_writes[next]) || walk->write_counts[next] != 1)
        return NULL;
    const TsInstruction *sum = code_at(walk, walk->first_writes[next] - 1);
    if (sum->op != TS_OP_ADD && sum->op != TS_OP_SUB && sum->op != TS_OP_OFFSET)
        return NULL;
    int step = sum->op == TS_OP_ADD && is_invariant(walk, loop, sum->operands[0]) ? 0 : 1;
    TsReg rest = sum->operands[!step];
    // A narrow sum of several steps could wrap on the way.
    if (!is_invariant(walk, loop, sum->operands[step]) ||
        (original_of(walk, loop, rest) != variable &&
         ts_type_of(walk->kernel, next)->scalar != TS_I64))
        return NULL;
    ts_descend(walk->prover);
    TsNode *first = advanced(walk, loop, variable, rest, turns), *node = new_node(walk, next, sum);
    walk->prover->depth--;
    node->operands[0] = first;
    node->operands[1] = node_in(walk, sum->operands[step]);
    node->turns = turns;
    return first ? node : NULL;
}

static TsNode *after_turns(Walk *walk, Loop loop, TsReg variable, TsSum turns) {
    const TsInstruction *last = code_at(walk, walk->last_writes[variable] - 1);
    if (walk->write_counts[variable] != 2 || !is_in(loop, walk->last_writes[variable]) ||
        last->op != TS_OP_MOVE)
        return NULL;
    return advanced(walk, loop, variable, last->operands[0], turns);
}

static void bind_carried(Walk *walk, Loop loop, TsSum turns) {
    ts_spend(walk->algebra, (loop.back - loop.start) / 4);
    for (uint32_t at = loop.start; at < loop.back; at++) {
        TsReg reg = code_at(walk, at)->result;
        if (!reg || !is_carried(walk, loop, reg))
            continue;
        TsNode *node = after_turns(walk, loop, reg, turns);
        bind(walk, reg, node ? node : new_node(walk, reg, NULL));
    }
}

// The loop goes on while `margin - pace * turns` is not negative.
typedef struct {
    TsSum margin;
    int64_t pace;
} Count;

// Its test must set one variable, which moves by a fixed step, against a bound that stays.
static Count count_of(Walk *walk, Loop loop) {
    TsAlgebra *algebra = walk->algebra;
    TsReg condition = original_of(walk, loop, code_at(walk, loop.exit)->operands[0]);
    if (!is_in(loop, walk->first_writes[condition]))
        ts_give_up(algebra);
    const TsInstruction *test = code_at(walk, walk->first_writes[condition] - 1);
    if (test->op != TS_OP_SLT && test->op != TS_OP_SLE)
        ts_give_up(algebra);
    TsReg sides[] = {original_of(walk, loop, test->operands[0]),
                     original_of(walk, loop, test->operands[1])};
    bool falls = is_invariant(walk, loop, sides[0]);
    TsReg counter = sides[falls], bound = sides[!falls];
    TsNode *second = is_carried(walk, loop, counter) && is_invariant(walk, loop, bound)
                         ? after_turns(walk, loop, counter, ts_number_sum(algebra, 1))
                         : NULL;
    if (!second)
        ts_give_up(algebra);
    TsSum first = ts_value_at(walk->prover, node_in(walk, counter), NULL).sum;
    TsSum limit = ts_value_at(walk->prover, node_in(walk, bound), NULL).sum;
    TsSum step = ts_combine(algebra, ts_value_at(walk->prover, second, NULL).sum, -1, first, 0);
    TsBounds fits = ts_bounds_of_type(second->type);
    TsSum beyond = ts_combine(algebra, limit, 1, step, 0);
    if (step->count || step->constant == INT64_MIN || !step->constant ||
        (step->constant < 0) != falls || !ts_is_within(algebra, beyond, fits.lowest, fits.highest))
        ts_give_up(algebra);
    return (Count){ts_margin(algebra, test->op, falls ? limit : first, falls ? first : limit),
                   llabs(step->constant)};
}

static TsSum turns_in_all(Walk *walk, Count count) {
    TsAlgebra *algebra = walk->algebra;
    TsSum turns = ts_divide(algebra, ts_combine(algebra, NULL, 1, count.margin, count.pace),
                            ts_number_sum(algebra, count.pace))
                      .quotient;
    TsBounds bounds = ts_bounds(algebra, turns);
    if (bounds.lowest >= 0)
        return turns;
    return ts_derived(algebra,
                      (TsUnknown){TS_RULE_GREATEST, {turns, ts_number_sum(algebra, 0)}, true},
                      (TsBounds){0, ts_greatest(bounds.highest, 0)});
}

static void walk_turn(Walk *walk, Loop loop, Count count) {
    TsAlgebra *algebra = walk->algebra;
    TsWide last = ts_floor_quotient(ts_bounds(algebra, count.margin).highest, count.pace);
    if (last < 0)
        return;
    Fork fork = fork_path(walk);
    TsSum turn = ts_derived(algebra, (TsUnknown){.rule = (uintptr_t)code_at(walk, loop.back)},
                            (TsBounds){0, last});
    if (ts_suppose(algebra, ts_combine(algebra, count.margin, -count.pace, turn, 0))) {
        walk->prover->executions *= (double)(last + 1);
        bind_carried(walk, loop, turn);
        walk_from(walk, loop.start, loop.exit, false);
        walk_from(walk, loop.exit + 1, loop.back, true);
    }
    end_path(walk, fork);
}

// Returns where the walk goes on.
static uint32_t walk_loop(Walk *walk, uint32_t start) {
    Loop loop = {start, start, walk->loop_ends[start] - 1};
    while (loop.exit < loop.back && !walk->stretches[loop.exit].end)
        loop.exit++;
    if (code_at(walk, loop.exit)->op != TS_OP_JUMP_UNLESS ||
        code_at(walk, loop.exit)->target <= loop.back)
        ts_give_up(walk->algebra);
    Count count = count_of(walk, loop);
    walk_turn(walk, loop, count);
    bind_carried(walk, loop, turns_in_all(walk, count));
    walk_from(walk, loop.start, loop.exit, false);
    return code_at(walk, loop.exit)->target;
}

// Branches

// Whether the code after it can tell which way was taken.
static bool leaves_a_trace(const Walk *walk, TsStretch stretch) {
    for (uint32_t at = stretch.start; at < stretch.end; at++)
        if (code_at(walk, at)->op == TS_OP_MOVE || code_at(walk, at)->op == TS_OP_SET_LANE) {
            TsReg reg = code_at(walk, at)->result;
            if (walk->first_writes[reg] <= stretch.start || walk->last_reads[reg] > stretch.end)
                return true;
        }
    return false;
}

static uint32_t walk_branch(Walk *walk, uint32_t at, uint32_t end) {
    const TsInstruction *branch = code_at(walk, at);
    TsNode *condition = node_in(walk, branch->operands[0]);
    TsStretch stretch = walk->stretches[at];
    if (stretch.start < at)
        ts_give_up(walk->algebra); // a second way out of a loop
    TsSum value = ts_value_at(walk->prover, condition, NULL).sum;
    if (!value->count)
        return value->constant ? at + 1 : branch->target;
    ts_spend(walk->algebra, (stretch.end - at) / 4);
    uint32_t join = stretch.end < end && !leaves_a_trace(walk, stretch) ? stretch.end : end;
    for (int holds = 2; holds--;) {
        Fork fork = fork_path(walk);
        if (ts_assume(walk->prover, condition, NULL, holds))
            walk_from(walk, holds ? at + 1 : branch->target, join, true);
        end_path(walk, fork);
    }
    return join;
}

static void walk_from(Walk *walk, uint32_t at, uint32_t end, bool may_start_loop) {
    ts_descend(walk->prover);
    for (; at < end; may_start_loop = true) {
        const TsInstruction *instruction = code_at(walk, at);
        if (walk->loop_ends[at] && may_start_loop)
            at = walk_loop(walk, at);
        else if (instruction->op == TS_OP_JUMP_UNLESS)
            at = walk_branch(walk, at, end);
        else if (instruction->op == TS_OP_JUMP)
            at = instruction->target;
        else
            perform(walk, code_at(walk, at++));
        ts_spend(walk->algebra, 1);
    }
    if (at > end)
        ts_give_up(walk->algebra);
    walk->prover->depth--;
}

static void survey(Walk *walk) {
    for (uint32_t at = 0; at < walk->kernel->code.count; at++) {
        const TsInstruction *instruction = code_at(walk, at);
        for (int i = 0; i < instruction->operand_count; i++)
            walk->last_reads[instruction->operands[i]] = at + 1;
        for (TsReg reg = instruction->result; reg < instruction->result + instruction->result_count;
             reg++) {
            walk->first_writes[reg] = walk->write_counts[reg]++ ? walk->first_writes[reg] : at + 1;
            walk->last_writes[reg] = at + 1;
        }
        walk->prover->reads |= instruction->op == TS_OP_LOAD && !instruction->access.is_hollow;
        if (instruction->op == TS_OP_JUMP && instruction->target <= at)
            walk->loop_ends[instruction->target] = at + 1;
    }
}

void ts_walk_paths(TsProver *prover) {
    const TsJob *job = prover->problem->job;
    const TsKernel *kernel = job->kernel;
    TsArena *arena = prover->algebra.arena;
    size_t registers = kernel->registers.count;
    Walk walk = {.prover = prover,
                 .algebra = &prover->algebra,
                 .kernel = kernel,
                 .stretches = ts_find_stretches(arena, kernel),
                 .first_writes = TS_NEW(arena, uint32_t, registers),
                 .last_writes = TS_NEW(arena, uint32_t, registers),
                 .write_counts = TS_NEW(arena, uint32_t, registers),
                 .last_reads = TS_NEW(arena, uint32_t, registers),
                 .loop_ends = TS_NEW(arena, uint32_t, kernel->code.count)};
    survey(&walk);
    prover->registers = TS_NEW(arena, TsNode *, registers);
    prover->is_certain = true;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        TsReg reg = kernel->parameters.items[i].reg;
        prover->registers[reg] = new_node(&walk, reg, NULL);
        prover->registers[reg]->value = ts_number_sum(walk.algebra, job->arguments[i]);
    }
    walk_from(&walk, 0, (uint32_t)kernel->code.count, true);
}
