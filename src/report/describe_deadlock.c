#include "report/describe.h"

#include <inttypes.h>

static void add_wait(TsText *text, const TsWait *wait) {
    ts_add_program(text, wait->program);
    if (wait->count > 1)
        ts_text_add(text, " and %" PRId64 " more", wait->count - 1);
    const char *ending = wait->count > 1 ? "" : "s";
    if (!wait->buffer) {
        ts_text_add(text, " repeat%s this loop", ending);
        return;
    }
    ts_text_add(text, " wait%s on ", ending);
    TsFinding cell = {.tile = wait->tile, .buffer = wait->buffer};
    ts_text_add(text, "element %" PRId64 " of ", ts_element_at(&cell, wait->offset));
    ts_add_name(text, wait->buffer);
    ts_text_add(text, ", which holds ");
    ts_add_value(text, wait->tile->scalar, wait->value);
    if (wait->lanes > 1)
        ts_text_add(text, ", and on %zu more", wait->lanes - 1);
}

static void write_message(TsText *text, const TsDeadlock *deadlock) {
    if (!deadlock->is_certain)
        ts_text_add(text, "a loop has reached the limit on steps, and may never end");
    else if (deadlock->has_zero_step)
        ts_text_add(text, "a loop never ends: its step is zero");
    else if (!deadlock->waits[0].buffer)
        ts_text_add(text, "a loop never ends: it keeps coming back to the same values");
    else if (deadlock->waiting == 1)
        ts_text_add(text, "a program waits for ever");
    else
        ts_text_add(text, "%" PRId64 " programs wait for ever", deadlock->waiting);
}

// Returns the advice.
static const char *write_note(TsText *text, const TsDeadlock *deadlock) {
    const TsBuffer *buffer = deadlock->waits[0].buffer;
    if (deadlock->has_zero_step)
        return "check the arguments that the step comes from: a quotient may have rounded down";
    if (!buffer)
        return "check that the loop updates what its condition reads, and cannot step past its end";
    if (!buffer->space && !deadlock->waits[0].is_written) {
        ts_text_add(text, "nothing in this launch writes to ");
        ts_add_name(text, buffer);
        return "launches run one after another here, so only an earlier one can end this wait";
    }
    if (deadlock->is_alone)
        return NULL;
    int64_t unshown = deadlock->waiting;
    for (size_t i = 0; i < deadlock->wait_count; i++)
        unshown -= deadlock->waits[i].count;
    if (unshown)
        ts_text_add(text, "%" PRId64 " more wait%s elsewhere; ", unshown, unshown == 1 ? "s" : "");
    ts_text_add(text, "%" PRId64 " ha%s finished", deadlock->finished,
                deadlock->finished == 1 ? "s" : "ve");
    if (!deadlock->unstarted) {
        ts_text_add(text, ", and none is left to start");
        return "check that every path signals or unlocks, and that no waiter erases the signal";
    }
    ts_text_add(text, ", and %" PRId64 " cannot start while at most %d %s resident",
                deadlock->unstarted, deadlock->resident, deadlock->resident == 1 ? "is" : "are");
    return "launch no more programs than are resident at once, or wait only for those that have "
           "started";
}

void ts_describe_deadlock(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    (void)launch;
    TsText *text = &report->draft;
    const TsDeadlock *deadlock = &finding->deadlock;
    if (finding->buffer)
        ts_set_bytes(entry, finding);
    write_message(text, deadlock);
    entry->message = ts_keep_draft(report);
    add_wait(text, &deadlock->waits[0]);
    entry->detail = ts_keep_draft(report);
    for (const TsWait *wait = deadlock->waits + 1; wait < deadlock->waits + deadlock->wait_count;
         wait++) {
        add_wait(text, wait);
        ts_relate_quoted(report, entry, wait->instruction->location);
        ts_relate_program(entry, wait->instruction, wait->program);
    }
    entry->advice = write_note(text, deadlock);
    entry->note = ts_keep_draft(report);
}
