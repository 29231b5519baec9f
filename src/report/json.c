// The report as programs read it. A field, once released, keeps its name and its meaning.
#include "report/json.h"

#include <inttypes.h>

enum { FORMAT_VERSION = 1 };

void ts_json_string(TsText *text, const char *before, const char *name, const char *value) {
    ts_text_add(text, "%s\"%s\": ", before, name);
    if (value)
        ts_text_add_json(text, value);
    else
        ts_text_add(text, "null");
}

void ts_json_place(TsText *text, const char *before, TsPlace place) {
    ts_json_string(text, before, "file", place.file);
    ts_text_add(text, ", \"line\": %u", place.line);
}

void ts_json_list(TsText *text, const char *before, const char *name, const int32_t *numbers,
                  int count) {
    ts_text_add(text, "%s\"%s\": [", before, name);
    for (int i = 0; i < count; i++)
        ts_text_add(text, "%s%d", i ? ", " : "", numbers[i]);
    ts_text_add(text, "]");
}

static void add_fields(TsText *text, const TsFields *fields) {
    for (size_t at = 0; at < fields->count; at++) {
        const TsField *field = &fields->items[at];
        bool is_list = field->count >= 0;
        ts_text_add(text, ", \"%s\": %s", field->name, is_list ? "[" : "");
        for (int i = 0; i < (is_list ? field->count : 1); i++)
            ts_text_add(text, "%s%" PRId64, i ? ", " : "", field->numbers[i]);
        ts_text_add(text, "%s", is_list ? "]" : "");
    }
}

void ts_json_runner(TsText *text, const char *before, const TsRunner *runner) {
    ts_json_list(text, before, "program", runner->ids, runner->rank ? runner->rank : 3);
    add_fields(text, &runner->fields);
}

static void add_common_fields(TsText *text, const TsEntry *entry) {
    ts_json_string(text, ",\n   ", "kernel", entry->kernel);
    ts_json_place(text, ", ", entry->place);
    ts_text_add(text, ", \"column\": %u", entry->place.column);
    ts_json_string(text, ", ", "config", entry->config);
    ts_text_add(text, ", \"count\": %" PRId64 ",\n   \"related\": [", entry->count);
    for (size_t i = 0; i < entry->related.count; i++) {
        ts_json_place(text, i ? ",\n               {" : "{", entry->related.items[i].place);
        ts_json_string(text, ", ", "message", entry->related.items[i].message);
        if (entry->related.items[i].runner.rank)
            ts_json_runner(text, ", ", &entry->related.items[i].runner);
        ts_text_add(text, "}");
    }
    ts_text_add(text, "]");
}

static void add_finding(TsText *text, const TsEntry *entry) {
    ts_json_string(text, "", "kind", ts_kind_names[entry->kind]);
    ts_json_string(text, ", ", "severity", ts_severity_names[entry->severity]);
    ts_json_string(text, ",\n   ", "message", entry->message);
    ts_json_string(text, ",\n   ", "detail", entry->detail);
    ts_json_string(text, ", ", "note", entry->note);
    ts_json_string(text, ", ", "advice", entry->advice);
    ts_json_runner(text, ",\n   ", &entry->runner);
    ts_json_string(text, ", ", "argument", entry->argument);
    ts_json_list(text, ", ", "lane", entry->lane, entry->rank);
    ts_text_add(text, ", \"lanes\": %zu, \"bytes\": ", entry->lanes);
    if (entry->has_bytes)
        ts_text_add(text, "[%" PRId64 ", %" PRId64 "]", entry->first_byte, entry->last_byte);
    else
        ts_text_add(text, "null");
    if (entry->rival.file) {
        ts_json_place(text, ", \"rival\": {", entry->rival);
        ts_text_add(text, "}");
    }
    add_fields(text, &entry->fields);
}

void ts_json_finding(TsText *text, const TsEntry *entry) {
    add_finding(text, entry);
    add_common_fields(text, entry);
}

static void add_entries(TsText *text, const TsEntries *entries, const char *name, bool unchecked) {
    const char *before = "\n  {";
    ts_text_add(text, ",\n \"%s\": [", name);
    for (size_t i = 0; i < entries->count; i++) {
        const TsEntry *entry = entries->items[i];
        if ((entry->severity == TS_UNCHECKED) != unchecked)
            continue;
        ts_text_add(text, "%s", before);
        if (unchecked)
            ts_json_string(text, "", "reason", entry->message);
        else
            add_finding(text, entry);
        add_common_fields(text, entry);
        ts_text_add(text, "}");
        before = ",\n  {";
    }
    ts_text_add(text, "]");
}

static void add_kernels(TsText *text, const TsReport *report) {
    ts_text_add(text, ",\n \"kernels\": [");
    for (size_t i = 0; i < report->kernels.count; i++) {
        ts_json_string(text, i ? ",\n  {" : "\n  {", "kernel", report->kernels.items[i]->name);
        ts_text_add(text, ", \"launches\": %" PRId64 "}", report->kernels.items[i]->launches);
    }
    ts_text_add(text, "]");
}

static const char *truth(bool holds) {
    return holds ? "true" : "false";
}

static void add_accesses(TsText *text, const TsReport *report) {
    ts_text_add(text, ",\n \"accesses\": [");
    for (size_t i = 0; i < report->accesses.count; i++) {
        const TsAccessRecord *access = report->accesses.items[i];
        ts_json_place(text, i ? ",\n  {" : "\n  {", access->place);
        ts_text_add(text, ", \"column\": %u, \"operation\": \"%s\", \"ran\": %s, \"masked\": %s}",
                    access->place.column, access->operation, truth(access->ran),
                    access->has_mask ? truth(access->masked) : "null");
    }
    ts_text_add(text, "]");
}

static void add_omissions(TsText *text, const TsReport *report) {
    ts_text_add(text, ",\n \"addresses_only\": %" PRId64 ", \"omitted\": [",
                report->sliced_launches);
    for (size_t i = 0; i < report->omissions.count; i++) {
        const TsOmission *omission = &report->omissions.items[i];
        ts_json_string(text, i ? ",\n  {" : "\n  {", "kind", ts_kind_names[omission->kind]);
        ts_json_string(text, ", ", "reason", omission->reason);
        ts_json_string(text, ",\n   ", "kernel", omission->kernel);
        ts_json_place(text, ", ", omission->place);
        ts_text_add(text, ", \"count\": %" PRId64 "}", omission->count);
    }
    ts_text_add(text, "]");
}

void ts_write_json(TsText *text, const TsReport *report) {
    ts_text_add(text, "{\"version\": %d, \"launches\": %" PRId64, FORMAT_VERSION, report->launches);
    ts_text_add(text, ", \"silenced\": %" PRId64, report->silenced);
    add_entries(text, &report->entries, "findings", false);
    add_entries(text, &report->entries, "unchecked", true);
    add_entries(text, &report->baselined, "baselined", false);
    add_omissions(text, report);
    add_kernels(text, report);
    add_accesses(text, report);
    ts_text_add(text, "}\n");
}
