#include "report/describe.h"

#include <inttypes.h>

void ts_describe_read(TsReport *report, const TsOutsideRead *read, TsEntry *entry) {
    TsText *text = &report->draft;
    TsUnwritten unwritten = read->unwritten;
    ts_text_add(text, "`%s` reads %" PRId64 " element%s that the kernel left unwritten",
                read->operation, unwritten.count, ts_plural(unwritten.count));
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "never written: %s element %" PRId64 " of ",
                unwritten.count == 1 ? "at" : "first at",
                unwritten.first / read->tensor.element_bytes);
    ts_add_tensor_type(text, &read->tensor);
    entry->detail = ts_keep_draft(report);
    ts_relate(report, entry, read->launched, "launched here", "launched at");
    ts_relate(report, entry, read->allocated, "allocated here", "allocated at");
    entry->advice = "write every element, or allocate with `torch.zeros`";
}
