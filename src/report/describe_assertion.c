#include "report/describe.h"

void ts_describe_assertion(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                           TsEntry *entry) {
    (void)launch;
    TsText *text = &report->draft;
    const char *message = finding->instruction->message.text;
    ts_text_add(text, message ? "device assertion failed" : "an assumption is false");
    if (message && *message)
        ts_text_add(text, ": %s", message);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "false");
    if (entry->rank)
        ts_text_add(text, " in %zu of %zu lanes, first at [", finding->lanes, finding->tile->lanes);
    for (int axis = 0; axis < entry->rank; axis++)
        ts_text_add(text, "%d%s", entry->lane[axis], axis + 1 < entry->rank ? ", " : "]");
    entry->detail = ts_keep_draft(report);
}
