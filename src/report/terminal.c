// The report as people read it.
#include "report/report.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const colours[TS_SEVERITY_COUNT] = {"1;31", "1;33", "1;35"};
static const char bold[] = "1", margin_colour[] = "1;34", plain[] = "0";

typedef struct {
    TsText *text;
    bool has_colour;
} Page;

static void paint(Page page, const char *colour) {
    if (page.has_colour)
        ts_text_add(page.text, colour == plain ? "\x1b[%sm" : "\x1b[0;%sm", colour);
}

static void show(Page page, const char *raw) {
    ts_text_add_visible(page.text, raw, strlen(raw));
}

static void show_place(Page page, TsPlace place, bool with_column) {
    show(page, place.file);
    ts_text_add(page.text, ":%u", place.line);
    if (with_column && place.column)
        ts_text_add(page.text, ":%u", place.column);
}

static void write_heading(Page page, const TsEntry *entry) {
    paint(page, colours[entry->severity]);
    ts_text_add(page.text, "%s", ts_severity_names[entry->severity]);
    if (entry->severity != TS_UNCHECKED)
        ts_text_add(page.text, "[%s]", ts_kind_names[entry->kind]);
    paint(page, bold);
    ts_text_add(page.text, ": ");
    show(page, entry->message);
    paint(page, margin_colour);
    ts_text_add(page.text, "\n  --> ");
    paint(page, plain);
    if (entry->place.file) {
        show_place(page, entry->place, true);
        ts_text_add(page.text, ", ");
    }
    if (entry->kernel) {
        ts_text_add(page.text, "kernel `");
        show(page, entry->kernel);
        ts_text_add(page.text, "`");
    } else {
        ts_text_add(page.text, "outside any kernel");
    }
    if (entry->runner_text) {
        ts_text_add(page.text, ", ");
        show(page, entry->runner_text);
    }
    if (entry->config) {
        ts_text_add(page.text, ", ");
        show(page, entry->config);
    }
    ts_text_add(page.text, "\n");
}

// Columns count bytes from 1.
static void pad_to_column(Page page, const char *line, uint32_t column) {
    size_t before = column && column <= strlen(line) ? column - 1 : strspn(line, " \t");
    ts_text_add_blanks(page.text, line, before);
}

typedef struct {
    TsPlace place;
    const char *line, *detail; // each may be NULL
    const char *colour;
    char pointer;
} Quote;

static void write_line(Page page, Quote quote, int width) {
    if (!quote.line)
        return;
    paint(page, margin_colour);
    ts_text_add(page.text, "%*u | ", width, quote.place.line);
    paint(page, plain);
    show(page, quote.line);
    ts_text_add(page.text, "\n");
}

static void write_detail(Page page, Quote quote, int width) {
    if (!quote.detail)
        return;
    paint(page, margin_colour);
    ts_text_add(page.text, "%*s | ", width, "");
    paint(page, quote.colour);
    if (quote.line) {
        pad_to_column(page, quote.line, quote.place.column);
        ts_text_add(page.text, "%c ", quote.pointer);
    }
    show(page, quote.detail);
    paint(page, plain);
    ts_text_add(page.text, "\n");
}

// A second remark on the line just quoted goes under the first.
static void write_quotes(Page page, const TsEntry *entry) {
    uint32_t last_line = entry->place.line;
    for (size_t i = 0; i < entry->related.count; i++)
        if (!entry->related.items[i].lead && entry->related.items[i].place.line > last_line)
            last_line = entry->related.items[i].place.line;
    int width = snprintf(NULL, 0, "%2u", last_line);
    Quote quote = {entry->place, entry->source_line, entry->detail, colours[entry->severity], '^'};
    write_line(page, quote, width);
    write_detail(page, quote, width);
    for (size_t i = 0; i < entry->related.count; i++) {
        const TsRelated *related = &entry->related.items[i];
        if (related->lead)
            continue;
        bool is_shown = quote.line && quote.place.line == related->place.line &&
                        strcmp(quote.place.file, related->place.file) == 0;
        quote = (Quote){related->place, related->source_line, related->message, margin_colour, '-'};
        if (!is_shown) {
            paint(page, margin_colour);
            ts_text_add(page.text, "  ::: ");
            paint(page, plain);
            show_place(page, related->place, true);
            ts_text_add(page.text, "\n");
            write_line(page, quote, width);
        }
        write_detail(page, quote, width);
    }
}

static void write_remark(Page page, const TsRelated *related, const char *remark) {
    ts_text_add(page.text, "  ");
    if (related) {
        ts_text_add(page.text, "%s ", related->lead);
        show_place(page, related->place, false);
    }
    if (remark) {
        ts_text_add(page.text, "%s", related ? "; " : "");
        show(page, remark);
    }
    ts_text_add(page.text, "\n");
}

void ts_write_entry(TsText *text, const TsEntry *entry, bool colour) {
    Page page = {text, colour};
    write_heading(page, entry);
    write_quotes(page, entry);
    if (entry->note)
        write_remark(page, NULL, entry->note);
    const TsRelated *first =
        entry->related.count && entry->related.items[0].lead ? entry->related.items : NULL;
    for (size_t i = 1; i < entry->related.count; i++)
        if (entry->related.items[i].lead)
            write_remark(page, &entry->related.items[i], NULL);
    if (first || entry->advice)
        write_remark(page, first, entry->advice);
    if (entry->count > 1)
        ts_text_add(text, "  met %" PRId64 " times\n", entry->count);
}

static void write_tally(Page page, TsSeverity severity, int64_t count, const char *what) {
    if (!count)
        return;
    ts_text_add(page.text, ", ");
    paint(page, colours[severity]);
    ts_text_add(page.text, "%" PRId64 " %s%s", count, what,
                severity == TS_UNCHECKED ? "" : ts_plural(count));
    paint(page, plain);
}

// Returns the number of launches that they tell of.
static int64_t write_omissions(Page page, const TsReport *report) {
    int64_t launches = 0;
    for (size_t i = 0; i < report->omissions.count; i++) {
        const TsOmission *omission = &report->omissions.items[i];
        ts_text_add(page.text, "note: %s\n  --> ", omission->reason);
        if (omission->place.file) {
            show_place(page, omission->place, true);
            ts_text_add(page.text, ", ");
        }
        ts_text_add(page.text, "kernel `");
        show(page, omission->kernel);
        ts_text_add(page.text, "`\n");
        launches += omission->count;
    }
    return launches;
}

void ts_write_summary(TsText *text, const TsReport *report, bool colour) {
    Page page = {text, colour};
    int64_t without_races = write_omissions(page, report);
    ts_text_add(text, "tilesan: ");
    if (report->launches) {
        ts_text_add(text, "%" PRId64 " launch%s checked", report->launches,
                    report->launches == 1 ? "" : "es");
    } else {
        paint(page, colours[TS_WARNING]);
        ts_text_add(text, "NO KERNEL LAUNCH WAS CHECKED");
        paint(page, plain);
    }
    if (report->sliced_launches)
        ts_text_add(text, ", %" PRId64 " for addresses only", report->sliced_launches);
    if (without_races)
        ts_text_add(text, ", %" PRId64 " not for races", without_races);
    write_tally(page, TS_UNCHECKED, report->unchecked_launches, "unchecked");
    write_tally(page, TS_ERROR, report->counts[TS_ERROR], "error");
    write_tally(page, TS_WARNING, report->counts[TS_WARNING], "warning");
    size_t baselined = report->baselined.count;
    if (report->launches && !report->entries.count)
        ts_text_add(text, ", no %sfindings", baselined ? "new " : "");
    if (baselined)
        ts_text_add(text, ", %zu in the baseline", baselined);
    if (report->silenced)
        ts_text_add(text, ", %" PRId64 " silenced", report->silenced);
    ts_text_add(text, "\n");
}
