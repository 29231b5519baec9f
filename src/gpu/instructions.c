// Hands each of a GPU's own instructions to its code, and the rest to src/chip.
#include "gpu/gpu.h"

static int64_t perform(TsThread *thread, TsStep step) {
    const TsInstruction *instruction = step.instruction;
    switch (instruction->op) {
    case TS_OP_VIEW: return ts_make_view(thread, step);
    case TS_OP_TEST_PHASE: return ts_test_phase(thread, instruction);
    case TS_OP_STEAL: return ts_steal(thread);
    case TS_OP_ISSUE: ts_issue(thread, instruction); break;
    case TS_OP_COMMIT: ts_commit_group(thread, instruction->refs->queue); break;
    case TS_OP_AWAIT: ts_await_groups(thread, instruction->refs); break;
    case TS_OP_FENCE: ts_fence_proxies(thread); break;
    case TS_OP_PREPARE: ts_prepare_barrier(thread, instruction); break;
    case TS_OP_ARRIVE: ts_arrive_on_barrier(thread, instruction); break;
    case TS_OP_WAIT_PHASE: ts_wait_for_phase(thread, instruction); break;
    case TS_OP_FORK: ts_fork(thread, instruction); break;
    default: ts_join(thread); break;
    }
    return 0;
}

TsTile *ts_run_on_gpu(TsTask *task, TsStep step) {
    TsOpcode op = step.instruction->op;
    if (op < TS_OP_VIEW || op > TS_OP_STEAL)
        return ts_run_on_refs(task, step);
    // A view must be of something, so it is made even so.
    bool is_dropped = task->undefined_reads.count && !ts_is_decided(task, step) && op != TS_OP_VIEW;
    int64_t result = is_dropped ? 0 : perform((TsThread *)task, step);
    return step.type ? ts_uniform(&task->engine->pool, step.type, result) : NULL;
}
