#include "vm/task.h"

enum {
    INSTRUCTION_FUEL = 16,
    LANES_FOR_FUEL = 16,
    NANOSECONDS_A_CALL = 1000,
};

void ts_engine_start(TsEngine *engine, const TsJob *job) {
    *engine = (TsEngine){
        .job = job,
        .pool = {.arena.trap = &engine->trap, .simd = ts_simd(), .is_dense = job->is_dense}};
}

void ts_engine_free(TsEngine *engine) {
    ts_arena_free(&engine->pool.arena);
}

void ts_task_begin(TsTask *task, int64_t number) {
    const TsJob *job = task->engine->job;
    for (int axis = 0; axis < 3; number /= job->grid[axis++])
        task->program[axis] = (int32_t)(number % job->grid[axis]);
    task->at = task->has_run ? job->kernel->entry : 0;
    task->has_run = true;
    task->clock = 0;
    task->promises = (TsBrokenPromises){0};
    task->patience = INT64_MAX;
}

static void set_register(TsTask *task, TsReg reg, TsTile *tile) {
    TsTile *old = task->registers[reg];
    task->registers[reg] = ts_retain(tile);
    ts_release(&task->engine->pool, old);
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

static TsTile *read_register(TsTask *task, TsReg reg) {
    if (!task->registers[reg])
        ts_raise(&task->engine->trap, "malformed IR: a value is used before it is set");
    return task->registers[reg];
}

static void run_ptx(TsTask *task, TsStep step) {
    TsPool *pool = &task->engine->pool;
    const TsJob *job = task->engine->job;
    const TsInstruction *instruction = step.instruction;
    const void *operands[TS_MAX_OPERANDS];
    void *lanes[TS_MAX_OPERANDS];
    TsTile *results[TS_MAX_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = ts_packed(pool, step.operands[i])->data;
    for (TsReg i = 0; i < instruction->result_count; i++) {
        results[i] =
            ts_new_lanes(pool, ts_type_of(job->kernel, instruction->result + i), step.type->dims);
        lanes[i] = results[i]->data;
    }
    TsPtxContext context = {.clock = task->clock += NANOSECONDS_A_CALL};
    memcpy(context.program, task->program, sizeof context.program);
    memcpy(context.grid, job->grid, sizeof context.grid);
    ts_ptx_run(instruction->ptx, &context, operands, lanes, step.type->lanes);
    for (TsReg i = 0; i < instruction->result_count; i++)
        set_register(task, instruction->result + i, ts_settled(pool, results[i]));
}

// Returns the result, unless there is none or it is already in its register.
static TsTile *perform(TsTask *task, const TsInstruction *instruction, TsTile **operands) {
    TsEngine *engine = task->engine;
    TsStep step = {instruction, ts_type_of(engine->job->kernel, instruction->result), operands};
    switch (instruction->op) {
    case TS_OP_PROGRAM_ID:
        return ts_uniform(&engine->pool, step.type, task->program[instruction->axis]);
    case TS_OP_NUM_PROGRAMS:
        return ts_uniform(&engine->pool, step.type, engine->job->grid[instruction->axis]);
    case TS_OP_ADDRESS_OF:
    case TS_OP_ORIGIN_OF: return ts_convert_address(task, step);
    case TS_OP_LOAD:
    case TS_OP_STORE:
    case TS_OP_ATOMIC: {
        TsTile *result = ts_access(task, step);
        if (result && instruction->polls)
            ts_note_poll(task, step, result);
        return result;
    }
    case TS_OP_PTX: run_ptx(task, step); return NULL;
    case TS_OP_PRINT: ts_print(task, step); return NULL;
    case TS_OP_ASSERT: ts_assert(task, step); return NULL;
    case TS_OP_PROMISE:
        if (ts_checks(engine->job, TS_MISALIGNED))
            ts_check_promise(task, step);
        return NULL;
    case TS_OP_JUMP: task->at = instruction->target; return NULL;
    case TS_OP_JUMP_UNLESS:
        if (!read_register(task, instruction->operands[0])->base)
            task->at = instruction->target;
        return NULL;
    case TS_OP_MOVE:
        if (instruction->steers)
            ts_note_steering(task, read_register(task, instruction->operands[0]));
        break;
    case TS_OP_SET_LANE: operands[2] = read_register(task, instruction->result); break;
    default: break;
    }
    TsTile *result = ts_evaluate(&engine->pool, step);
    return instruction->tracks_wraps || result->excess ? ts_track_wraps(&engine->pool, step, result)
                                                       : result;
}

static void execute(TsTask *task, const TsInstruction *instruction) {
    TsEngine *engine = task->engine;
    TsTile *operands[TS_MAX_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = read_register(task, instruction->operands[i]);
    TsTile *result = perform(task, instruction, operands);
    if (result) {
        engine->fuel -= (int64_t)result->type->lanes / LANES_FOR_FUEL;
        set_register(task, instruction->result, result);
    }
    engine->fuel -= INSTRUCTION_FUEL;
    for (uint64_t dying = instruction->last_uses; dying; dying &= dying - 1)
        set_register(task, instruction->operands[__builtin_ctzll(dying)], NULL);
    ts_drop_temporaries(&engine->pool);
}

static TsTaskState run(TsTask *task) {
    TsEngine *engine = task->engine;
    const TsKernel *kernel = engine->job->kernel;
    if (!task->registers)
        set_parameters(task);
    while (task->at < kernel->code.count && kernel->code.items[task->at].op != TS_OP_RETURN) {
        if (engine->fuel <= 0)
            return TS_TASK_TIRED;
        if (task->patience <= 0)
            return TS_TASK_WAITING;
        execute(task, &kernel->code.items[task->at++]);
        if (engine->log->ending != TS_GOES_ON)
            return TS_TASK_ENDED;
    }
    if (ts_checks(engine->job, TS_MISALIGNED))
        ts_settle_promises(task);
    engine->fuel -= INSTRUCTION_FUEL;
    engine->log->finished++;
    engine->idle_polls = 0;
    return TS_TASK_FINISHED;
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
