// Words for a slice of a register value that its layout does not allow.
#ifndef TILESAN_REPORT_DESCRIBE_LAYOUT_H
#define TILESAN_REPORT_DESCRIBE_LAYOUT_H

#include "layout/layout.h"
#include "report/report.h"

// `origin` is where the value got its layout, and may be NULL.
void ts_describe_slice(TsReport *report, const TsRegisterSlice *slice, const TsLocation *origin,
                       TsEntry *entry);

#endif
