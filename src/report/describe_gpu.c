// The words for the faults of a GPU's asynchronous operations, fences and barriers.
#include "report/describe_refs.h"

#include <inttypes.h>

static const struct {
    const char *name;
    const char *in_gluon, *in_pallas; // how it is awaited
} queues[TS_QUEUE_COUNT] = {
    [TS_BULK_LOADS] = {"TMA load", "`mbarrier.wait` on its barrier, with this phase's parity",
                       "`plgpu.barrier_wait` on its barrier"},
    [TS_BULK_STORES] = {"TMA store", "`tma.store_wait`", "`plgpu.wait_smem_to_gmem`"},
    [TS_COPIES] = {"cp.async", "`commit_group` and then `wait_group`", "`plgpu.wait_gmem_to_smem`"},
    [TS_WGMMAS] = {"wgmma", "`warpgroup_mma_wait`", "`plgpu.wgmma_wait`"},
    [TS_TCGEN] = {"tcgen05 operation", "`tcgen05_commit` and then `mbarrier.wait`",
                  "`plgpu.barrier_wait` on a barrier that it arrives on"},
    [TS_TENSOR_LOADS] = {"load from tensor memory", "a wait", "`plgpu.wait_load_tmem`"},
    [TS_TENSOR_STORES] = {"store to tensor memory", "a wait", "`plgpu.commit_tmem`"},
};

static const char *wait_for(const TsChipPlan *chip, TsQueue queue) {
    return chip->gpu.dialect == TS_GLUON ? queues[queue].in_gluon : queues[queue].in_pallas;
}

static void add_action(TsText *text, const TsInstruction *access, TsQueue queue, bool writes) {
    if (ts_is_async_on_gpu(access))
        ts_text_add(text, "%s's ", queues[queue].name);
    ts_text_add(text, ts_is_atomic(access) ? "update" : writes ? "write" : "read");
}

static void advise_on_race(TsReport *report, const TsChipPlan *chip, const TsFinding *finding,
                           TsEntry *entry) {
    const TsConflict *conflict = &finding->conflict;
    TsText *text = &report->draft;
    bool is_other_thread =
        conflict->rival.slot != finding->where.slot || conflict->rival.core != finding->where.core;
    if (conflict->cause == TS_NOT_FENCED) {
        entry->note =
            finding->is_error
                ? "an asynchronous operation sees a plain write only once that has been fenced"
                : "this version of Triton adds the fence itself, but 3.6 does not";
        ts_text_add(text, "call %s between the two",
                    chip->gpu.dialect == TS_GLUON ? "`fence_async_shared()`"
                                                  : "`plgpu.commit_smem()`");
    } else if (conflict->cause == TS_NOT_AWAITED) {
        bool needs_write = conflict->rival_writes && conflict->rival_queue == TS_BULK_STORES;
        ts_text_add(text, "wait for that %s first, with %s%s", queues[conflict->rival_queue].name,
                    wait_for(chip, conflict->rival_queue),
                    needs_write ? ", and not only for its read" : "");
        if (is_other_thread && conflict->rival_queue != TS_BULK_LOADS)
            ts_text_add(text, ", and only then arrive on a barrier that this thread waits for");
    } else if (finding->area->memory == TS_HBM &&
               memcmp(conflict->rival.step, finding->where.step, sizeof finding->where.step) != 0) {
        entry->note = "programs may run in any order, or at once";
        ts_text_add(text, "give each program its own part, or use an atomic%s",
                    chip->gpu.dialect == TS_PALLAS_TRITON ? "" : " or a semaphore");
    } else {
        entry->note = "no barrier orders the two";
        ts_text_add(
            text,
            "let the first arrive on a barrier once it is done, and the second wait for that");
    }
    entry->advice = ts_keep_draft(report);
}

static void describe_race(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    TsText *text = &report->draft;
    const TsConflict *conflict = &finding->conflict;
    ts_set_box(report, entry, &finding->box, &finding->area->shape);
    ts_text_add(text, "this ");
    add_action(text, finding->instruction, conflict->queue, conflict->writes);
    ts_text_add(text, " of ");
    ts_add_part(text, entry->argument, &finding->box);
    ts_text_add(text, " races with an earlier ");
    add_action(text, finding->other, conflict->rival_queue, conflict->rival_writes);
    if (conflict->cause == TS_NOT_FENCED)
        ts_text_add(text, ", as no fence is between them");
    else if (conflict->cause == TS_NOT_AWAITED)
        ts_text_add(text, ", which may still be in flight");
    else
        ts_add_where_after(text, " by ", launch->chip, conflict->rival);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "%s here", conflict->writes ? "written" : "read");
    ts_add_where_after(text, " by ", launch->chip, finding->where);
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "%s here",
                ts_is_async_on_gpu(finding->other) ? "issued"
                : conflict->rival_writes           ? "written"
                                                   : "read");
    ts_add_where_after(text, " by ", launch->chip, conflict->rival);
    ts_relate_deed(report, entry, launch->chip, (TsDeed){finding->other, conflict->rival});
    advise_on_race(report, launch->chip, finding, entry);
}

// Barriers are counted by 8 bytes, which need not be their area's elements.
static void add_barrier(TsText *text, TsSemaphoreFacts barrier) {
    if (barrier.area->lane_bytes == sizeof(int64_t))
        ts_add_semaphore(text, barrier);
    else
        ts_text_add(text, "barrier %" PRId64 " in `%s`", barrier.index, barrier.area->name);
}

static void add_stall(TsText *text, const TsChipPlan *chip, const TsStall *stall) {
    size_t before = text->length;
    ts_add_where(text, chip, stall->deed.where);
    ts_text_add(text, "%s waits on ", text->length == before ? "the kernel" : "");
    if (stall->deed.instruction->op != TS_OP_WAIT_PHASE) {
        ts_add_semaphore(text, stall->semaphore);
        return;
    }
    add_barrier(text, stall->semaphore);
    ts_text_add(text,
                ", whose phase %" PRIu64 " (parity %d) has %" PRId64 " of %" PRId64 " arrival%s",
                stall->phases, stall->parity, stall->semaphore.count, stall->wanted,
                ts_plural(stall->wanted));
    if (stall->bytes)
        ts_text_add(text, " and %" PRId64 " bytes %s than it expects",
                    stall->bytes < 0 ? -stall->bytes : stall->bytes,
                    stall->bytes < 0 ? "more" : "fewer");
}

static const char *advice_for(const TsStall *stall) {
    if (stall->bytes)
        return "expect just the bytes that the copies of one phase bring";
    if (stall->semaphore.count)
        return "give the barrier as many arrivals as each phase really gets";
    return stall->deed.instruction->refs->knows_parity
               ? "check that something arrives on this barrier for each wait, and that the parity "
                 "flips just once for each phase"
               : "check that something arrives on this barrier, and no other, for each wait";
}

static void describe_stalls(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                            TsEntry *entry) {
    TsText *text = &report->draft;
    const TsStalls *stalls = &finding->stalls;
    ts_text_add(text, "nothing can end the wait on ");
    add_barrier(text, stalls->items[0].semaphore);
    if (stalls->waiting > 1)
        ts_text_add(text, ": %" PRId64 " threads wait for ever", stalls->waiting);
    entry->message = ts_keep_draft(report);
    add_stall(text, launch->chip, &stalls->items[0]);
    entry->detail = ts_keep_draft(report);
    for (size_t i = 1; i < stalls->count; i++) {
        add_stall(text, launch->chip, &stalls->items[i]);
        ts_relate_deed(report, entry, launch->chip, stalls->items[i].deed);
    }
    entry->advice = advice_for(&stalls->items[0]);
}

static void describe_leak(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    TsText *text = &report->draft;
    TsQueue queue = finding->area ? TS_BULK_LOADS : finding->instruction->refs->queue;
    ts_text_add(text, "a %s is never awaited", queues[queue].name);
    if (finding->area) {
        ts_text_add(text, ": %" PRId64 " bytes are still due on ", finding->leak.semaphore.count);
        add_barrier(text, finding->leak.semaphore);
    }
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "%" PRId64 " may still be in flight when the %s", finding->leak.signals,
                finding->area ? "barrier is given up" : "program ends");
    entry->detail = ts_keep_draft(report);
    if (finding->is_error)
        entry->note = "by then its shared memory may belong to something else";
    ts_text_add(text, "wait for the last one too, with %s", wait_for(launch->chip, queue));
    entry->advice = ts_keep_draft(report);
}

static void describe_unprepared(TsReport *report, const TsLaunchFacts *launch,
                                const TsFinding *finding, TsEntry *entry) {
    (void)launch;
    ts_text_add(&report->draft, "the barrier ");
    add_barrier(&report->draft, finding->leak.semaphore);
    ts_text_add(&report->draft, " is used, but has not been initialised, or has been invalidated");
    entry->message = ts_keep_draft(report);
    entry->advice = "call `mbarrier.init` on each barrier before its first use";
}

TsDescriber *ts_gpu_describer(const TsFinding *finding) {
    switch (finding->kind) {
    case TS_RACE: return describe_race;
    case TS_SEMAPHORE_LEAK: return describe_leak;
    case TS_DEADLOCK: return finding->instruction->op == TS_OP_WAIT_PHASE ? describe_stalls : NULL;
    case TS_UNINITIALIZED: return finding->blank == TS_UNPREPARED ? describe_unprepared : NULL;
    default: return NULL;
    }
}
