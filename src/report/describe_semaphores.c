// The words for `deadlock` on semaphores, and for `semaphore-leak`.
#include "report/describe_refs.h"

#include <inttypes.h>

void ts_add_semaphore(TsText *text, TsSemaphoreFacts semaphore) {
    const TsShape *shape = &semaphore.area->shape;
    int64_t inner = ts_element_count(shape);
    ts_text_add(text, "`%s", semaphore.area->name);
    for (int axis = 0; axis < shape->rank; axis++) {
        inner /= shape->dims[axis];
        ts_text_add(text, "%s%" PRId64, axis ? ", " : "[",
                    semaphore.index / inner % shape->dims[axis]);
    }
    ts_text_add(text, shape->rank ? "]`" : "`");
}

static void add_count(TsText *text, TsSemaphoreFacts semaphore, int64_t count) {
    ts_text_add(text, "%" PRId64 "%s", count, semaphore.area->counts_bytes ? " bytes" : "");
}

static void add_stall(TsText *text, const TsChipPlan *chip, const TsStall *stall) {
    size_t before = text->length;
    ts_add_where(text, chip, stall->deed.where);
    if (text->length == before)
        ts_text_add(text, "the kernel");
    ts_text_add(text, " waits for ");
    add_count(text, stall->semaphore, stall->wanted);
    ts_text_add(text, " on ");
    ts_add_semaphore(text, stall->semaphore);
    ts_text_add(text, ", which holds %" PRId64, stall->semaphore.count);
    if (stall->cores > 1)
        ts_text_add(text, "; %" PRId64 " more wait%s here", stall->cores - 1,
                    stall->cores == 2 ? "s" : "");
}

static const char *advice_for(const TsStall *stall) {
    if (stall->semaphore.area->is_global)
        return "check that each wait has its signal, from whichever block is to give it";
    if (!stall->semaphore.area->counts_bytes)
        return "check that each wait has its signal, and that every `device_id` is the one meant";
    return stall->semaphore.count
               ? "a wait takes the size of its own ref, so give it a ref as large as the copy's"
               : "check that a copy is started for each wait, with this semaphore and towards this "
                 "device";
}

void ts_describe_stalls(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                        TsEntry *entry) {
    if (!finding->area) {
        ts_describe_deadlock(report, launch, finding, entry);
        return;
    }
    TsText *text = &report->draft;
    const TsStalls *stalls = &finding->stalls;
    const char *unit = launch->chip->gpu.dialect ? "thread"
                       : launch->chip->cores > 1 ? "core"
                                                 : "device";
    ts_text_add(text, "nothing can end the wait on ");
    ts_add_semaphore(text, stalls->items[0].semaphore);
    if (stalls->waiting > 1)
        ts_text_add(text, ": %" PRId64 " %ss wait for ever", stalls->waiting, unit);
    entry->message = ts_keep_draft(report);
    add_stall(text, launch->chip, &stalls->items[0]);
    entry->detail = ts_keep_draft(report);
    for (size_t i = 1; i < stalls->count; i++) {
        add_stall(text, launch->chip, &stalls->items[i]);
        ts_relate_deed(report, entry, launch->chip, stalls->items[i].deed);
    }
    if (stalls->finished)
        ts_text_add(text, "%" PRId64 " %s%s finished", stalls->finished, unit,
                    stalls->finished == 1 ? " has" : "s have");
    entry->note = ts_keep_draft(report);
    entry->advice = advice_for(&stalls->items[0]);
}

void ts_describe_leak(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                      TsEntry *entry) {
    TsText *text = &report->draft;
    TsLeak leak = finding->leak;
    bool is_copy = finding->instruction->op == TS_OP_COPY;
    leak.owner.is_after_grid = true;
    ts_text_add(text, "a %s is never awaited: ", is_copy ? "copy" : "signal");
    ts_add_semaphore(text, leak.semaphore);
    ts_add_where_after(text, " of ", launch->chip, leak.owner);
    ts_text_add(text, " still holds ");
    add_count(text, leak.semaphore, leak.semaphore.count);
    ts_text_add(text, " when the kernel ends");
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "no wait takes all that this %s", is_copy ? "copy signals" : "adds");
    if (leak.signals > 1)
        ts_text_add(text, ", nor %" PRId64 " more after it", leak.signals - 1);
    entry->detail = ts_keep_draft(report);
    entry->note = "every semaphore must be back at zero when a kernel ends";
    entry->advice = !is_copy ? "match each signal with a wait, the last one too"
                    : finding->instruction->refs->peer.move_count
                        ? "a remote copy needs both `wait_send` and, on the receiver, `wait_recv`"
                        : "wait for each copy that is started, the last one too";
}
