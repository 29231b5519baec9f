// Hands each instruction on refs to its code, once what it depends on is known to be defined.
#include "chip/crew.h"
#include "chip/paths.h"
#include "chip/semaphores.h"
#include "chip/shadows.h"
#include "chip/tracing.h"
#include "vm/coverage.h"
#include "vm/probes.h"
#include "vm/undefined.h"

static void report_no_peer(TsCore *core, const TsInstruction *instruction, const TsMove *move,
                           int64_t size) {
    int64_t position = ts_number_of(core, move->position);
    TsFinding finding = {.kind = TS_OUT_OF_BOUNDS,
                         .is_error = true,
                         .instruction = instruction,
                         .box = {1, {position}, {0}},
                         .overrun = {TS_NO_SUCH_PEER, {1, {size}}, .move = move}};
    ts_found(&core->task, &finding);
}

TsCore *ts_find_peer(TsCore *core, const TsInstruction *instruction) {
    const TsPeer *peer = &instruction->refs->peer;
    const TsChipPlan *plan = core->chips->plan;
    int64_t device = core->task.where.device, own = core->task.where.core;
    for (size_t i = 0; i < peer->move_count; i++) {
        const TsMove *move = &peer->moves[i];
        int64_t position = ts_number_of(core, move->position);
        int64_t size = move->is_of_cores ? plan->cores
                                         : ts_size_along(&plan->mesh, move->axes, move->axis_count);
        if (position < 0 || position >= size) {
            report_no_peer(core, instruction, move, size);
            return NULL;
        }
        if (move->is_of_cores)
            own = position;
        else
            device = ts_moved_along(&plan->mesh, (int32_t)device, move->axes, move->axis_count,
                                    position);
    }
    if (core->cluster && device != core->task.where.device)
        ts_raise(&core->task.engine->trap, "the memory of another GPU is not supported");
    if (core->cluster)
        return peer->is_unbound ? NULL : core->cluster[own];
    TsCore *found = peer->is_unbound ? NULL : &core->chips->cores[device * plan->cores + own];
    if (found && !found->areas)
        ts_raise(&core->task.engine->trap, "it reaches a device that does not run this call");
    return found;
}

static void signal_peer(TsCore *core, const TsInstruction *instruction) {
    const TsRefOperands *refs = instruction->refs;
    TsCore *peer = ts_find_peer(core, instruction);
    if (peer)
        ts_signal(core, ts_find_semaphore(core, peer, instruction, &refs->semaphore), instruction,
                  (int32_t)ts_number_of(core, refs->amount), NULL, 0);
}

static void wait_for(TsCore *core, const TsInstruction *instruction) {
    const TsRefOperands *refs = instruction->refs;
    ts_wait(core, ts_find_semaphore(core, core, instruction, &refs->semaphore), instruction,
            ts_is_ref(&refs->ref) ? ts_bytes_of(core, &refs->ref)
                                  : (int32_t)ts_number_of(core, refs->amount));
}

// A core may be polling, so the others get a turn; and what it has seen, it follows.
static int64_t peek(TsCore *core, const TsInstruction *instruction) {
    TsSemaphoreAt at = ts_find_semaphore(core, core, instruction, &instruction->refs->semaphore);
    int64_t count = at.area ? ts_semaphore(at.area, at.index)->count : 0;
    ts_wait(core, at, instruction, count);
    if (core->task.stop == TS_TASK_RUNS && at.area && at.area->plan->is_remote)
        core->task.stop = TS_TASK_WAITING;
    return (int32_t)count;
}

// Returns whether it is to run.
static bool begin_step(TsCore *core, TsStep step) {
    if (core->chips->member && !ts_takes_step(core, step))
        return false;
    const TsChipPlan *plan = core->chips->plan;
    uint64_t group = 0;
    TsWhere last = core->task.where;
    for (int axis = 0; axis < plan->grid_rank; axis++) {
        core->task.where.step[axis] = (int32_t)step.operands[axis]->base;
        if (plan->parallel_axes >> axis & 1)
            group = group * (uint64_t)step.operands[plan->grid_rank + axis]->base +
                    (uint64_t)step.operands[axis]->base;
    }
    core->group = (uint32_t)(group % UINT32_MAX) + 1;
    core->task.engine->log->steps++;
    if (ts_job_of(core)->debugger)
        ts_keep_grid(&core->task, step.operands + plan->grid_rank);
    if (ts_job_of(core)->tracer)
        ts_trace_grid_step(core, step, last);
    return true;
}

static void check_multiple(TsCore *core, TsStep step) {
    int64_t value = step.operands[0]->base, multiple = step.instruction->refs->amount.value;
    if (step.operands[0]->shadow || value % multiple == 0)
        return;
    const TsRefOperands *refs = step.instruction->refs;
    TsKind kind = refs->rule > TS_ON_TILE ? TS_MISALIGNED : TS_TILE_ALIGNMENT;
    TsFinding finding = {.kind = kind, .is_error = true, .instruction = step.instruction};
    if (refs->ref.area)
        finding = ts_fault_in(ts_area_of(core, refs->ref.area), kind, step.instruction);
    finding.off_tile = (TsOffTile){.value = value, .multiple = multiple};
    ts_found(&core->task, &finding);
}

static void forget(TsArea *area) {
    ts_forget(area);
    area->owners.all = 0;
    area->owners.differ = false;
}

bool ts_is_decided(TsTask *task, TsStep step) {
    TsOpcode op = step.instruction->op;
    for (int i = 0; op != TS_OP_MULTIPLE_OF && i < step.instruction->operand_count; i++) {
        bool is_mask = i == TS_REF_MASK && (op == TS_OP_READ || op == TS_OP_WRITE);
        if (!step.operands[i]->shadow || (op == TS_OP_WRITE && i == TS_REF_VALUE))
            continue;
        if (ts_is_dead_load(step.instruction) ||
            !ts_may_use(task, step.instruction, step.operands[i],
                        is_mask ? TS_DECIDES_MASK : TS_DECIDES_ADDRESS))
            return false;
    }
    return true;
}

TsTile *ts_run_on_refs(TsTask *task, TsStep step) {
    TsCore *core = (TsCore *)task;
    TsPool *pool = &task->engine->pool;
    const TsInstruction *instruction = step.instruction;
    if (instruction->site)
        ts_note_access(task, instruction,
                       instruction->op == TS_OP_COPY ? NULL : step.operands[TS_REF_MASK]);
    // A block must stand somewhere, so its fetch is never dropped.
    if (task->undefined_reads.count && !ts_is_decided(task, step) &&
        (instruction->op != TS_OP_FETCH || task->stop != TS_TASK_RUNS))
        return step.type ? ts_settled(pool, ts_uniform(pool, step.type, 0)) : NULL;
    switch (instruction->op) {
    case TS_OP_READ: return ts_read(core, step);
    case TS_OP_PEEK: return ts_uniform(pool, step.type, peek(core, instruction));
    case TS_OP_WRITE: ts_write(core, step); break;
    case TS_OP_FORGET: forget(ts_area_of(core, instruction->refs->ref.area)); break;
    case TS_OP_COPY: ts_start_copy(core, instruction); break;
    case TS_OP_SIGNAL: signal_peer(core, instruction); break;
    case TS_OP_WAIT: wait_for(core, instruction); break;
    case TS_OP_STEP: {
        bool runs = begin_step(core, step);
        return step.type ? ts_uniform(pool, step.type, runs) : NULL;
    }
    case TS_OP_FETCH: ts_fetch(core, step); break;
    case TS_OP_FLUSH: ts_flush(core, ts_area_of(core, instruction->refs->ref.area), true); break;
    case TS_OP_MULTIPLE_OF: check_multiple(core, step); break;
    default:
        ts_raise(&task->engine->trap, "malformed IR: only a GPU has `%s`",
                 ts_ops[instruction->op].name);
    }
    return NULL;
}
