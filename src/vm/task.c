#include "vm/task.h"

#include "vm/gang.h"
#include "vm/nans.h"
#include "vm/probes.h"
#include "vm/races.h"
#include "vm/scalars.h"
#include "vm/spins.h"
#include "vm/taints.h"
#include "vm/undefined.h"

enum {
    INSTRUCTION_FUEL = 16,
    LANES_FOR_FUEL = 16,
    NANOSECONDS_A_CALL = 1000,
};

void ts_engine_start(TsEngine *engine, const TsJob *job) {
    *engine = (TsEngine){
        .job = job,
        .pool = {.arena.trap = &engine->trap, .simd = ts_simd(), .is_dense = job->is_dense}};
    ts_history_start(&engine->history, &engine->pool.arena, &job->buffers, job->plan.is_exact,
                     job->programs);
}

void ts_engine_free(TsEngine *engine) {
    ts_history_free(&engine->history);
    ts_arena_free(&engine->pool.arena);
}

void ts_task_begin(TsTask *task, int64_t earlier) {
    ts_task_begin_at(task, ts_program_after(task->engine->job, earlier));
}

void ts_task_begin_at(TsTask *task, int64_t number) {
    const TsJob *job = task->engine->job;
    task->number = number;
    for (int axis = 0; axis < 3; number /= job->grid[axis++])
        task->program[axis] = (int32_t)(number % job->grid[axis]);
    task->at = task->has_run ? job->kernel->entry : 0;
    task->has_run = true;
    task->clock = 0;
    task->undefined_reads.count = 0;
    task->nan_sources.count = task->lasting_nan_sources;
    task->promises = (TsBrokenPromises){0};
    task->patience = INT64_MAX;
    if (task->kept)
        ts_clear_probes(task);
    if (job->tracer)
        ts_begin_trace(task);
}

// The register takes over a reference.
static inline void hand_to_register(TsTask *task, TsReg reg, TsTile *tile) {
    TsTile *old = task->registers[reg];
    task->registers[reg] = tile;
    ts_release(&task->engine->pool, old);
}

static void set_register(TsTask *task, TsReg reg, TsTile *tile) {
    hand_to_register(task, reg, ts_retain(tile));
}

static void set_parameters(TsTask *task) {
    TsPool *pool = &task->engine->pool;
    const TsJob *job = task->engine->job;
    task->registers = TS_NEW(&pool->arena, TsTile *, job->kernel->registers.count);
    for (size_t i = 0; i < job->kernel->parameters.count; i++) {
        TsReg reg = job->kernel->parameters.items[i].reg;
        set_register(task, reg, ts_uniform(pool, ts_type_of(job->kernel, reg), job->arguments[i]));
    }
}

void ts_task_copy(TsTask *copy, const TsTask *task, TsReg reg, int64_t value) {
    TsPool *pool = &task->engine->pool;
    const TsKernel *kernel = task->engine->job->kernel;
    if (!copy->registers)
        copy->registers = TS_NEW(&pool->arena, TsTile *, kernel->registers.count);
    for (TsReg each = 0; each < kernel->registers.count; each++)
        if (copy->registers[each] != task->registers[each])
            set_register(copy, each, task->registers[each]);
    set_register(copy, reg, ts_uniform(pool, ts_type_of(kernel, reg), value));
    copy->at = task->at;
    copy->stop = TS_TASK_RUNS;
    copy->number = task->number;
    memcpy(copy->program, task->program, sizeof copy->program);
    copy->where = task->where;
    copy->clock = task->clock;
    copy->is_traced = task->is_traced;
    copy->time = task->time;
    copy->promises = (TsBrokenPromises){0};
    if (task->kept)
        ts_copy_probes(copy, task);
    copy->nan_sources.count = 0;
    for (size_t i = 0; i < task->nan_sources.count; i++)
        TS_PUSH(&pool->arena, copy->nan_sources, task->nan_sources.items[i]);
}

void ts_task_drop_copy(TsTask *copy) {
    const TsJob *job = copy->engine->job;
    if (ts_checks(job, TS_MISALIGNED))
        ts_settle_promises(copy);
    ts_leave_loops(copy);
    for (TsReg each = 0; each < job->kernel->registers.count; each++)
        if (copy->registers[each])
            set_register(copy, each, NULL);
}

static TsTile *read_register(TsTask *task, TsReg reg) {
    if (!task->registers[reg])
        ts_raise(&task->engine->trap, "malformed IR: a value is used before it is set");
    return task->registers[reg];
}

// Gives a result the taints and the NaNs' sources that are due to it.
static inline TsTile *marked(TsTask *task, TsStep step, TsTile *result) {
    if (task->undefined_reads.count)
        result = ts_spread_taints(&task->engine->pool, step, result);
    return task->engine->job->plan.traces_nans ? ts_trace_nans(task, step, result) : result;
}

static void run_ptx(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    const TsJob *job = task->engine->job;
    const TsInstruction *instruction = step.instruction;
    const void *operands[TS_MAX_OPERANDS];
    void *lanes[TS_MAX_OPERANDS];
    TsTile *results[TS_MAX_OPERANDS];
    TsReg count = instruction->result_count;
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = ts_packed(pool, step.operands[i])->data;
    for (TsReg i = 0; i < count; i++) {
        results[i] =
            ts_new_lanes(pool, ts_type_of(job->kernel, instruction->result + i), step.type->dims);
        lanes[i] = results[i]->data;
    }
    TsPtxContext context = {.clock = task->clock += NANOSECONDS_A_CALL};
    memcpy(context.program, task->program, sizeof context.program);
    memcpy(context.grid, job->grid, sizeof context.grid);
    ts_ptx_run(instruction->ptx, &context, operands, lanes, step.type->lanes);
    for (TsReg i = 0; i < count; i++) {
        step.type = results[i]->type;
        set_register(task, instruction->result + i,
                     marked(task, step, ts_settled(pool, results[i])));
    }
    // It may have read the clock, so the loop may end though nothing else changes.
    task->spins.disturbances += instruction->steers;
}

static void branch(TsTask *task, const TsInstruction *instruction) {
    TsTile *condition = read_register(task, instruction->operands[0]);
    const TsTile *common = ts_as_box(&task->engine->pool, condition);
    if (!common || common->form != TS_UNIFORM)
        ts_disband(task);
    else if ((condition->shadow && !ts_may_branch(task, instruction, condition)) || !common->base)
        task->at = instruction->target;
}

// Only floats are overwritten: the checks read integers again, and floats only to trace a NaN.
static inline const TsTile *spent_operand(const TsJob *job, TsStep step) {
    const TsInstruction *instruction = step.instruction;
    uint64_t dying = instruction->op == TS_OP_DOT ? instruction->last_uses & 1 << 2
                     : ts_ops[instruction->op].form == TS_FORM_FLOAT ? instruction->last_uses
                                                                     : 0;
    for (; dying && !job->plan.traces_nans; dying &= dying - 1)
        if (ts_is_private(step.operands[__builtin_ctzll(dying)]))
            return step.operands[__builtin_ctzll(dying)];
    return NULL;
}

static inline TsTile *compute(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    if (step.instruction->role == TS_ROLE_BODY)
        ts_forget_reads(task);
    TsTile *result = ts_quick_scalar(pool, step);
    if (result)
        return result;
    pool->spent = spent_operand(task->engine->job, step);
    result = ts_evaluate(pool, step);
    pool->spent = NULL;
    if (result->excess || (step.instruction->tracks_wraps && !ts_cannot_have_wrapped(step, result)))
        result = ts_track_wraps(pool, step, result);
    return marked(task, step, result);
}

// Most instructions do, and are kept clear of the code for the rest.
static bool only_computes(TsOpcode op) {
    return ts_ops[op].form > TS_FORM_SOURCE && ts_ops[op].form < TS_FORM_FOREIGN &&
           op != TS_OP_SET_LANE;
}

// Returns the result, unless there is none or it is already in its register.
__attribute__((noinline)) static TsTile *perform(TsTask *task, const TsInstruction *instruction,
                                                 TsTile **operands) {
    TsEngine *engine = task->engine;
    TsStep step = {instruction, ts_type_of(engine->job->kernel, instruction->result), operands};
    if (engine->job->tracer)
        ts_trace_step(task, step);
    switch (instruction->op) {
    case TS_OP_PROGRAM_ID:
        return ts_uniform(&engine->pool, step.type, task->program[instruction->axis]);
    case TS_OP_NUM_PROGRAMS:
        return ts_uniform(&engine->pool, step.type, engine->job->grid[instruction->axis]);
    case TS_OP_ADDRESS_OF:
    case TS_OP_ORIGIN_OF: return marked(task, step, ts_convert_address(task, step));
    case TS_OP_LOAD:
    case TS_OP_STORE:
    case TS_OP_ATOMIC: return ts_access(task, step);
    case TS_OP_PTX: run_ptx(task, step); return NULL;
    case TS_OP_PRINT: ts_print(task, step); return NULL;
    case TS_OP_PRINT_LINE: ts_print_line(task, step); return NULL;
    case TS_OP_ASSERT: ts_assert(task, step); return NULL;
    case TS_OP_PROMISE:
        if (ts_checks(engine->job, TS_MISALIGNED))
            ts_check_promise(task, step);
        return NULL;
    case TS_OP_PROBE: ts_run_probe(task, step); return NULL;
    case TS_OP_JUMP: task->at = instruction->target; return NULL;
    case TS_OP_JUMP_UNLESS: branch(task, instruction); return NULL;
    case TS_OP_BARRIER: ts_pass_barrier(task); return NULL;
    case TS_OP_ORDER: ts_pass_fence(task, instruction->access); return NULL;
    case TS_OP_ENTER: ts_enter_loop(task, instruction); return NULL;
    case TS_OP_LOOP_STEP: ts_check_step(task, step); return NULL;
    case TS_OP_TURN: ts_turn_loop(task, instruction); return NULL;
    case TS_OP_REDUCE:
    case TS_OP_DOT: ts_forget_reads(task); break;
    case TS_OP_SET_LANE: operands[2] = read_register(task, instruction->result); break;
    default: break;
    }
    return ts_ops[instruction->op].form == TS_FORM_REF ? engine->run_on_refs(task, step)
                                                       : compute(task, step);
}

static inline void move(TsTask *task, const TsInstruction *instruction) {
    TsTile *tile = read_register(task, instruction->operands[0]);
    if (instruction->last_uses)
        task->registers[instruction->operands[0]] = NULL;
    hand_to_register(task, instruction->result, instruction->last_uses ? tile : ts_retain(tile));
}

static inline void execute(TsTask *task, const TsInstruction *instruction) {
    TsEngine *engine = task->engine;
    TsTile *operands[TS_MAX_OPERANDS];
    for (int i = 0, count = instruction->operand_count; i < count; i++)
        operands[i] = read_register(task, instruction->operands[i]);
    TsTile *result =
        only_computes(instruction->op)
            ? compute(task,
                      (TsStep){instruction, ts_type_of(engine->job->kernel, instruction->result),
                               operands})
            : perform(task, instruction, operands);
    if (result) {
        engine->fuel -= (int64_t)(result->type->lanes / LANES_FOR_FUEL);
        hand_to_register(task, instruction->result, ts_keep(&engine->pool, result));
    }
    for (uint64_t dying = instruction->last_uses; dying; dying &= dying - 1)
        hand_to_register(task, instruction->operands[__builtin_ctzll(dying)], NULL);
    if (engine->pool.temporaries)
        ts_drop_temporaries(&engine->pool);
}

static void finish(TsTask *task) {
    TsEngine *engine = task->engine;
    if (ts_checks(engine->job, TS_MISALIGNED) && task->stop == TS_TASK_RUNS)
        ts_settle_promises(task);
    if (task->gang && (task->stop != TS_TASK_RUNS || !ts_members_kept_apart(task->gang))) {
        ts_disband(task);
        return;
    }
    ts_leave_races(task);
    ts_leave_loops(task);
    engine->fuel -= INSTRUCTION_FUEL;
    engine->log->finished += task->gang ? engine->job->plan.gang_size : 1;
    engine->idle_polls = 0;
}

static TsTaskState run(TsTask *task) {
    TsEngine *engine = task->engine;
    const TsKernel *kernel = engine->job->kernel;
    if (!task->registers)
        set_parameters(task);
    while (task->stop == TS_TASK_RUNS && kernel->code.items[task->at].op != TS_OP_RETURN) {
        if (engine->fuel <= 0)
            return TS_TASK_TIRED;
        if (task->patience <= 0)
            return TS_TASK_WAITING;
        const TsInstruction *instruction = &kernel->code.items[task->at++];
        if (instruction->op == TS_OP_MOVE)
            move(task, instruction);
        else
            execute(task, instruction);
        engine->fuel -= INSTRUCTION_FUEL;
    }
    if (task->stop == TS_TASK_RUNS || task->stop == TS_TASK_FINISHED)
        finish(task);
    TsTaskState stop = task->stop;
    task->stop = TS_TASK_RUNS;
    return stop == TS_TASK_RUNS ? TS_TASK_FINISHED : stop;
}

TsTaskState ts_task_run(TsTask *task) {
    TsEngine *engine = task->engine;
    if (setjmp(engine->trap.jump) == 0)
        return run(task);
    const TsKernel *kernel = engine->job->kernel;
    ts_log_failure(engine->log, task->at ? kernel->code.items[task->at - 1].location : NULL,
                   engine->trap.message);
    return TS_TASK_ENDED;
}
