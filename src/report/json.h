// Fields of JSON objects that the report and traces share. Each comes after the text `before`.
#ifndef TILESAN_REPORT_JSON_H
#define TILESAN_REPORT_JSON_H

#include "report/report.h"

// `value` may be NULL.
void ts_json_string(TsText *text, const char *before, const char *name, const char *value);
void ts_json_list(TsText *text, const char *before, const char *name, const int32_t *numbers,
                  int count);
// `file` and `line`.
void ts_json_place(TsText *text, const char *before, TsPlace place);
// `program`, and any `device`, `core` and `thread`.
void ts_json_runner(TsText *text, const char *before, const TsRunner *runner);
// All its fields, without the braces.
void ts_json_finding(TsText *text, const TsEntry *entry);

#endif
