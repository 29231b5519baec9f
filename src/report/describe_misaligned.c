#include "report/describe.h"

void ts_describe_misaligned(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                            TsEntry *entry) {
    (void)report;
    (void)launch;
    (void)finding;
    entry->message = "misaligned";
}
