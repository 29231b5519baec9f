// Checks what a kernel promises, and remembers what is false until it is known to do harm or none.
#include "vm/promises.h"

#include "check/superseded.h"
#include "vm/gang.h"

static TsFinding finding_of(const TsJob *job, const TsInstruction *promise, TsBreach breach) {
    TsReg subject = promise->operands[ts_is_hint(promise->promise) ? TS_OFFSET : 0];
    return (TsFinding){.kind = TS_MISALIGNED,
                       .instruction = promise,
                       .tile = ts_type_of(job->kernel, subject),
                       .lane = breach.lane,
                       .lanes = breach.lanes,
                       .misalignment.breach = breach};
}

static void warn(TsTask *task, const TsBrokenPromise *broken) {
    if (broken->is_blamed || broken->instruction->promise->is_quiet)
        return;
    TsFinding finding = finding_of(task->engine->job, broken->instruction, broken->first);
    if (broken->first.kind == TS_BAD_PARAMETER && broken->first.origin != TS_NO_ORIGIN)
        finding.buffer = ts_buffer(&task->engine->job->buffers, broken->first.origin);
    ts_found(task, &finding);
}

void ts_settle_promises(TsTask *task) {
    for (int i = 0; i < task->promises.count; i++)
        warn(task, &task->promises.items[i]);
}

static void trace_breach(TsTask *task, const TsInstruction *promise, TsBreach breach) {
    const TsJob *job = task->engine->job;
    if (job->tracer && !promise->promise->is_quiet)
        ts_trace_check(task, promise, finding_of(job, promise, breach).tile, NULL, breach.lane);
}

// The items stay in the order in which they were last broken.
static void remember(TsTask *task, const TsInstruction *promise, TsPremises premise,
                     TsBreach breach) {
    TsBrokenPromises *all = &task->promises;
    TsBrokenPromise broken = {promise, premise, breach, breach, false};
    trace_breach(task, promise, breach);
    int at = 0;
    while (at < all->count &&
           (all->items[at].instruction != promise || all->items[at].premise != premise))
        at++;
    if (at < all->count) {
        broken.first = all->items[at].first;
        broken.is_blamed = all->items[at].is_blamed;
    } else if (all->count < TS_MOST_BROKEN_PROMISES) {
        all->count++;
    } else {
        at = 0;
        warn(task, &all->items[0]);
    }
    memmove(&all->items[at], &all->items[at + 1], (size_t)(all->count - 1 - at) * sizeof broken);
    all->items[all->count - 1] = broken;
    all->premises |= premise;
}

// PyTorch gives null as the address of a tensor with no elements, wherever it starts.
static bool is_empty(const TsBuffer *buffer) {
    return buffer->tensor && buffer->view.hull.end <= buffer->view.hull.start;
}

static void check_parameters(TsTask *task, TsStep step) {
    for (int i = 0; i < step.instruction->operand_count; i++) {
        TsSpecialisation promised = step.instruction->promise->parameters[i];
        int64_t value = step.operands[i]->base;
        const TsBuffer *buffer =
            promised.is_pointer ? ts_buffer(&task->engine->job->buffers, value) : NULL;
        if (!((buffer ? ts_address_bits(buffer, 0) : value) & (promised.multiple - 1)) ||
            (buffer && is_empty(buffer)))
            continue;
        remember(task, step.instruction, ts_parameter_premise(step.instruction->operands[i]),
                 (TsBreach){.kind = TS_BAD_PARAMETER,
                            .lanes = 1,
                            .origin = buffer ? (int32_t)value : TS_NO_ORIGIN,
                            .multiple = promised.multiple,
                            .found = buffer ? 0 : value});
    }
}

static TsBreach judge_descriptor(const TsBuffers *buffers, TsStep step) {
    TsTile *const *operands = step.operands;
    int32_t elements = TS_DESCRIPTOR_ALIGNMENT / step.instruction->promise->element_bytes;
    TsBreach breach = {.kind = TS_BAD_BASE,
                       .lanes = 1,
                       .origin = (int32_t)operands[TS_ORIGIN]->base,
                       .multiple = TS_DESCRIPTOR_ALIGNMENT,
                       .found = operands[TS_OFFSET]->base};
    if (ts_address_bits(ts_buffer(buffers, breach.origin), breach.found) % TS_DESCRIPTOR_ALIGNMENT)
        return breach;
    breach.kind = TS_BAD_STRIDE;
    breach.multiple = elements;
    for (int i = TS_OUTER_AXES; i < step.instruction->operand_count; i += 2, breach.axis++) {
        breach.found = operands[i + 1]->base;
        // The hardware drops a stride's low bits, which is harmless if it is never taken.
        if (operands[i]->base > 1 && breach.found & (elements - 1))
            return breach;
    }
    breach.kind = TS_BAD_COLUMN;
    breach.found = operands[TS_COLUMN]->base;
    return breach.found & (elements - 1) ? breach : (TsBreach){0};
}

static void report_descriptor(TsTask *task, const TsInstruction *use, TsBreach breach) {
    trace_breach(task, use, breach);
    TsFinding finding = finding_of(task->engine->job, use, breach);
    finding.is_error = true;
    finding.buffer = ts_buffer(&task->engine->job->buffers, breach.origin);
    for (int i = task->promises.count; i-- && !finding.other;) {
        const TsBrokenPromise *made = &task->promises.items[i];
        if (made->latest.kind == breach.kind && made->latest.origin == breach.origin &&
            made->latest.found == breach.found) {
            finding.instruction = made->instruction;
            finding.other = use;
        }
    }
    ts_found(task, &finding);
}

static bool are_defined(TsStep step) {
    for (int i = 0; i < step.instruction->operand_count; i++)
        if (step.operands[i]->shadow)
            return false;
    return true;
}

void ts_check_promise(TsTask *task, TsStep step) {
    if (!are_defined(step)) {
        // Some members' lanes may all be defined.
        if (step.instruction->has_members)
            ts_disband(task);
        return;
    }
    const TsBuffers *buffers = &task->engine->job->buffers;
    const TsPromise *promise = step.instruction->promise;
    if (promise->kind == TS_SPECIALISED) {
        check_parameters(task, step);
        return;
    }
    TsBreach breach = ts_is_hint(promise) ? ts_judge_hint(&task->engine->pool, buffers, step)
                                          : judge_descriptor(buffers, step);
    if (breach.lanes && promise->kind == TS_DESCRIPTOR_USED)
        report_descriptor(task, step.instruction, breach);
    else if (breach.lanes)
        remember(task, step.instruction, promise->premise, breach);
}

static const TsBrokenPromise *latest_among(const TsBrokenPromises *all, TsPremises premises) {
    for (int i = all->count; i--;)
        if (all->items[i].premise & premises)
            return &all->items[i];
    return NULL;
}

static const TsInstruction *suspect_of(const TsKernel *kernel, const TsInstruction *access) {
    for (const TsInstruction *at = access; at-- != kernel->code.items;)
        if (at->op == TS_OP_PROMISE && at->promise->premise & access->access.vectors.suspects)
            return at;
    return NULL;
}

bool ts_blame_promise(TsTask *task, const TsInstruction *access, TsMisalignment harm) {
    const TsJob *job = task->engine->job;
    TsBrokenPromises *all = &task->promises;
    const TsBrokenPromise *broken = latest_among(all, access->access.vectors.premises);
    const TsInstruction *promise = broken ? broken->instruction : suspect_of(job->kernel, access);
    if (!promise)
        return true;
    harm.breach = broken ? broken->latest : (TsBreach){.kind = TS_MISREAD_HINT, .lanes = 1};
    for (int i = 0; i < all->count; i++)
        all->items[i].is_blamed |=
            ts_same_location(all->items[i].instruction->location, promise->location);
    TsFinding finding = finding_of(job, promise, harm.breach);
    finding.is_error = true;
    finding.misalignment = harm;
    // A parameter's promise has no line of its own.
    bool is_hint = ts_is_hint(promise->promise);
    finding.instruction = is_hint ? promise : access;
    finding.other = is_hint ? access : promise;
    return ts_found(task, &finding);
}
