#include "addresses/addresses.h"

#include "addresses/proof.h"
#include "addresses/search.h"
#include "trace/witnesses.h"

// Screening takes about a second at either limit.
enum { MOST_SCREENED_CELLS = 1 << 28, MOST_SCREENED_WORK = 1 << 23 };

static void withhold(const TsAddresses *addresses, TsBuffers *buffers) {
    for (size_t i = 0; i < buffers->all.count; i++)
        for (size_t j = 0; j < addresses->withheld.count; j++)
            if (buffers->all.items[i].storage.memory == addresses->withheld.items[j].memory)
                buffers->all.items[i].lack = addresses->withheld.items[j].lack;
}

// One that keeps the whole kernel from running; NULL if there is none.
static const TsBuffer *find_lacking(const TsBuffers *buffers) {
    for (size_t i = 0; i < buffers->all.count; i++) {
        const TsBuffer *buffer = &buffers->all.items[i];
        if (buffer->lack == TS_NO_MEMORY ||
            (buffer->lack && buffer->uses & (TS_USE_LOADED | TS_USE_UPDATED)))
            return buffer;
    }
    return NULL;
}

static void use_slice(TsAddresses *addresses, TsJob *job) {
    job->kernel = &addresses->slice.kernel;
    job->is_sliced = true;
    for (size_t i = 0; i < job->buffers.all.count; i++) {
        const TsBuffer *buffer = &job->buffers.all.items[i];
        if (buffer->space && buffer->lack == TS_NO_MEMORY)
            job->buffers.spaces[buffer->space->index].is_hollow = true;
    }
}

static void use_whole(const TsAddresses *addresses, TsJob *job) {
    job->kernel = addresses->whole;
    job->is_sliced = false;
    for (size_t i = 0; i < job->buffers.space_count; i++)
        job->buffers.spaces[i].is_hollow = false;
}

static void use_search(TsJob *job, TsPasses *passes) {
    job->checks &= ~ts_kind_bit(TS_RACE);
    passes->own_scheduler = &ts_search;
}

static void omit_races(TsAddresses *addresses, TsJob *job, const TsInstruction *access,
                       const char *reason) {
    addresses->omission = ts_checks(job, TS_RACE) ? reason : NULL;
    job->checks &= ~ts_kind_bit(TS_RACE);
    addresses->omitted_at = access ? access->location : NULL;
}

// No proof speaks of a slice that writes, as what it reads may change.
static bool must_screen(TsAddresses *addresses, TsJob *job) {
    if (!ts_checks(job, TS_RACE) || !job->buffers.space_count)
        return false;
    TsRaceProof proof = addresses->slice.has_writes ? (TsRaceProof){0} : ts_prove_race_free(job);
    if (proof.is_proved)
        return false;
    if (job->buffers.cell_count <= MOST_SCREENED_CELLS && proof.work <= MOST_SCREENED_WORK)
        return true;
    omit_races(
        addresses, job, proof.rival,
        "races were not checked: no proof rules them out, and the launch is too large to screen");
    return false;
}

void ts_plan_addresses(TsArena *arena, TsAddresses *addresses, TsJob *job, TsPasses *passes) {
    withhold(addresses, &job->buffers);
    const TsBuffer *lacking = find_lacking(&job->buffers);
    addresses->whole = job->kernel;
    addresses->can_run_whole = !lacking;
    if (lacking && !addresses->is_wanted)
        ts_raise_lack(arena->trap, "the kernel", lacking);
    // Nothing is proved of on-chip memory, so its slice would save little.
    if (!addresses->is_wanted || !job->programs || (job->kernel->chip && !lacking))
        return;
    addresses->slice = ts_slice_kernel(arena, job->kernel, &job->buffers, job->arguments);
    if (addresses->slice.has_writes && addresses->can_run_whole) {
        use_whole(addresses, job);
        return;
    }
    use_slice(addresses, job);
    if (job->kernel->chip)
        omit_races(addresses, job, NULL,
                   "races were not checked: the kernel uses on-chip memory, and some of its data "
                   "is not there");
    else if (!must_screen(addresses, job) && !addresses->slice.has_writes)
        use_search(job, passes);
}

// A hollow write is taken to change all that it covers, which these may not.
static bool may_change_nothing(const TsKernel *kernel, const TsInstruction *access) {
    if (!access->access.is_hollow || access->op == TS_OP_LOAD)
        return false;
    if (access->op == TS_OP_STORE)
        return access->access.puts_back;
    return access->access.atomic == TS_ATOMIC_EXCHANGE ||
           ts_type_of(kernel, access->operands[TS_VALUE])->lanes == 1;
}

// An access whose race would be none with the right values; NULL if there is no such finding.
static const TsInstruction *find_doubt(const TsKernel *kernel, const TsFindings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        const TsInstruction *a = findings->items[i].instruction, *b = findings->items[i].other;
        if (findings->items[i].kind != TS_RACE)
            continue;
        if (may_change_nothing(kernel, a) || may_change_nothing(kernel, b) ||
            (a->op == TS_OP_STORE && b->op == TS_OP_STORE &&
             (a->access.is_hollow || b->access.is_hollow)))
            return a;
    }
    return NULL;
}

static void start_again(TsPasses *passes, TsJob *job, TsLog *log) {
    ts_free_passes(passes, job);
    ts_free_log(log);
    if (job->tracer)
        ts_dismiss_witnesses(job->tracer);
    *passes = (TsPasses){0};
    *log = (TsLog){0};
}

void ts_run_addresses(TsAddresses *addresses, TsPasses *passes, TsJob *job, TsLog *log,
                      int64_t deadline) {
    static const char doubt[] = "races were not checked: writes meet here, which is a race only if "
                                "their values differ, and those need data that is not there";
    ts_run_passes(passes, job, log, deadline);
    const TsInstruction *access = job->is_sliced ? find_doubt(job->kernel, &log->findings) : NULL;
    if (!access)
        return;
    start_again(passes, job, log);
    if (addresses->slice.has_writes) {
        ts_log_failure(log, access->location, doubt);
        return;
    }
    if (addresses->can_run_whole) {
        use_whole(addresses, job);
    } else {
        omit_races(addresses, job, access, doubt);
        use_search(job, passes);
    }
    ts_run_passes(passes, job, log, deadline);
}

bool ts_skips_writes(const TsJob *job, const char *memory) {
    for (size_t i = 0; i < job->buffers.all.count; i++) {
        const TsBuffer *buffer = &job->buffers.all.items[i];
        if (buffer->storage.memory == memory && buffer->space && buffer->space->is_hollow)
            return true;
    }
    return false;
}
