#include "report/describe.h"

static const char *deed_of(const TsInstruction *access) {
    return access->op == TS_OP_LOAD ? "loads" : access->op == TS_OP_STORE ? "stores to" : "updates";
}

static const char *weakness_of(const TsInstruction *access, bool orders) {
    if (access->op == TS_OP_LOAD && !orders)
        return "acquires nothing";
    return orders                    ? "has the scope `cta`"
           : access->access.releases ? "only releases"
                                     : "is relaxed";
}

static void add_evidence(TsText *text, const TsEntry *entry, const char *what,
                         const TsFinding *finding) {
    ts_text_add(text, "%s at ", what);
    ts_add_line(text, entry, finding->race.evidence);
}

// A race on the very cell through which programs wait. Returns the advice; NULL for any other.
static const char *explain_flag(TsText *text, const TsFinding *finding, const TsInstruction *poll,
                                const TsInstruction *write) {
    bool is_plain = poll->op == TS_OP_LOAD && !poll->access.is_volatile;
    if (!poll->polls ||
        (is_plain ? finding->race.cause != TS_NO_WAITING : write->op != TS_OP_STORE))
        return NULL;
    if (is_plain) {
        ts_text_add(text, "a plain load is no way to wait, as the compiler may make it only once");
        return "read it with an atomic that acquires, and set it with one that releases";
    }
    ts_text_add(text, "programs signal through this cell, and a plain store releases nothing");
    return "set it with an atomic, such as `tl.atomic_xchg`";
}

// Returns the advice.
static const char *explain(TsText *text, const TsFinding *finding, const TsEntry *entry) {
    const TsInstruction *evidence = finding->race.evidence;
    const char *earlier = ts_verb_of(finding->other);
    bool is_rival = finding->race.cause < TS_WEAK_ACQUIRE;
    ts_text_add(text, "nothing orders them: ");
    const char *advice = explain_flag(text, finding, finding->instruction, finding->other);
    if (advice || (advice = explain_flag(text, finding, finding->other, finding->instruction)))
        return advice;
    if (finding->race.cause != TS_NO_WAITING)
        ts_add_program(text, is_rival ? finding->race.rival : finding->program);
    switch (finding->race.cause) {
    case TS_NO_WAITING:
        ts_text_add(text, "programs run in any order, and none here waits for another");
        if (finding->instruction->op == TS_OP_STORE && finding->other->op == TS_OP_STORE)
            return "give each program its own elements, or combine the values with an atomic";
        return "use atomics on both sides, or finish the writes in an earlier launch";
    case TS_NO_RELEASE:
        ts_text_add(text, " has released nothing since its %s", earlier);
        return "release after the access that should come first, and acquire before the other";
    case TS_EARLY_RELEASE:
        ts_text_add(text, " makes its %s after ", earlier);
        add_evidence(text, entry, "its release", finding);
        return "move that access before the release";
    case TS_WEAK_RELEASE:
        ts_text_add(text, " follows its %s with ", earlier);
        add_evidence(text, entry, "the atomic", finding);
        ts_text_add(text, ", which %s", weakness_of(evidence, evidence->access.releases));
        return "make its `sem` \"release\" or \"acq_rel\", and its `scope` \"gpu\"";
    case TS_STALE_FLAG:
        add_evidence(text, entry, " passed its wait", finding);
        ts_text_add(text, " on a value that no program had released");
        return "reset the flag before each launch, and set it with a release";
    case TS_NO_ACQUIRE:
        add_evidence(text, entry, " releases", finding);
        ts_text_add(text, ", but the other acquires nothing first");
        return "wait for that release with an atomic that acquires";
    case TS_WEAK_ACQUIRE:
        add_evidence(text, entry, " looks at the flag", finding);
        ts_text_add(text, ", but that %s %s", ts_verb_of(evidence),
                    weakness_of(evidence, evidence->access.acquires));
        return "use an atomic whose `sem` is \"acquire\" or \"acq_rel\", and whose `scope` is "
               "\"gpu\"";
    default:
        add_evidence(text, entry, " last acquired", finding);
        ts_text_add(text, ", but not what the other released after its %s", earlier);
        return "wait for that release, or take the same lock, before this access";
    }
}

static void describe_between_programs(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_text_add(text, "%s of %zu lane%s in ", ts_verb_of(finding->instruction), finding->lanes,
                ts_plural((int64_t)finding->lanes));
    ts_add_name(text, finding->buffer);
    ts_text_add(text, " races with another program's %s", ts_verb_of(finding->other));
    entry->message = ts_keep_draft(report);
    ts_add_program(text, finding->race.rival);
    bool are_stores = finding->instruction->op == TS_OP_STORE && finding->other->op == TS_OP_STORE;
    ts_text_add(text, " %s the same bytes",
                are_stores ? "stores other values to" : deed_of(finding->other));
    ts_relate_quoted(report, entry, finding->other->location);
    ts_relate_program(entry, finding->other, finding->race.rival);
    entry->advice = explain(text, finding, entry);
}

static void describe_unfenced(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    const char *verb = ts_verb_of(finding->other);
    ts_text_add(text, "a release may overtake its program's %s to ", verb);
    ts_add_name(text, finding->buffer);
    entry->message = ts_keep_draft(report);
    entry->detail = "one thread releases, and does not wait for the others";
    ts_text_add(text, "many threads make this %s", verb);
    ts_relate_quoted(report, entry, finding->other->location);
    ts_add_program(text, finding->program);
    ts_text_add(text, " relies on it, and %s ", deed_of(finding->race.evidence));
    ts_add_lanes(text, finding);
    ts_relate_quoted(report, entry, finding->race.evidence->location);
    ts_relate_program(entry, finding->race.evidence, finding->program);
    memcpy(entry->runner.ids, finding->race.rival, sizeof finding->race.rival);
    entry->advice =
        "put `tl.debug_barrier()` before the release, as Triton does itself from 3.9 on";
}

static void describe_between_lanes(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_text_add(text, "%s of %zu lane%s in ", ts_verb_of(finding->instruction), finding->lanes,
                ts_plural((int64_t)finding->lanes));
    ts_add_name(text, finding->buffer);
    if (finding->race.cause == TS_SAME_STORE) {
        ts_text_add(text, " races with its other lanes");
        entry->message = ts_keep_draft(report);
        ts_text_add(text, "lanes store different values at one address, and any of them may win");
        entry->advice = "mask all but one, or combine the values with an atomic";
        return;
    }
    ts_text_add(text, " races with the program's own %s", ts_verb_of(finding->other));
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "this %s the same bytes first, from other lanes", deed_of(finding->other));
    ts_relate_quoted(report, entry, finding->other->location);
    ts_text_add(text,
                "a program's lanes are spread over threads, which do not wait for each other");
    entry->advice = "put `tl.debug_barrier()` between the two";
}

void ts_describe_race(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                      TsEntry *entry) {
    (void)launch;
    ts_set_bytes(entry, finding);
    if (finding->race.cause == TS_UNFENCED_RELEASE) {
        describe_unfenced(report, finding, entry);
        return;
    }
    ts_add_lanes(&report->draft, finding);
    entry->detail = ts_keep_draft(report);
    (finding->is_error ? describe_between_programs : describe_between_lanes)(report, finding,
                                                                             entry);
    entry->note = ts_keep_draft(report);
}
