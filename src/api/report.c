#include "api/handles.h"
#include "api/mesh.h"
#include "api/reads.h"
#include "check/silence.h"
#include "check/superseded.h"

#include <stdlib.h>

enum { FOUND_ERROR = 86, LEFT_UNCHECKED = 87 };

struct tilesan_report {
    TsTrap trap;
    TsReport contents;
    TsArena scratch; // lasts for one call
};

tilesan_report *tilesan_report_create(void) {
    tilesan_report *report = calloc(1, sizeof *report);
    if (report)
        report->contents.arena.trap = report->scratch.trap = &report->trap;
    return report;
}

void tilesan_report_destroy(tilesan_report *report) {
    if (!report)
        return;
    ts_text_free(&report->contents.draft);
    ts_arena_free(&report->contents.arena);
    free(report);
}

static void add_coverage(TsReport *report, const TsJob *job) {
    for (size_t i = 0; i < job->kernel->sites.count; i++)
        ts_report_access(report, &job->kernel->sites.items[i], job->coverage[i + 1]);
}

static void add_launch(TsReport *report, const tilesan_launch *launch) {
    const TsLog *log = &launch->log;
    for (size_t i = 0; i < log->findings.count; i++)
        if (!ts_is_superseded(&log->findings, &log->findings.items[i]))
            ts_report_finding(report, &launch->facts, &log->findings.items[i]);
    switch (ts_launch_status(launch)) {
    case TILESAN_RUNNING:
        ts_report_unchecked(report, &launch->facts, NULL, "the launch was interrupted");
        return;
    case TILESAN_UNCHECKED:
        ts_report_unchecked(report, &launch->facts, log->failed_at, log->reason);
        return;
    // What a launch that was stopped has covered depends on how far its threads had come.
    case TILESAN_FAULT: ts_report_launch(report, launch->facts.kernel); break;
    default:
        ts_report_launch(report, launch->facts.kernel);
        if (!launch->job.is_sliced)
            add_coverage(report, &launch->job);
        if (launch->addresses.omission)
            ts_report_omission(report, &launch->facts, TS_RACE, launch->addresses.omitted_at,
                               launch->addresses.omission);
    }
    report->sliced_launches += launch->job.is_sliced;
}

static bool recover(tilesan_report *report) {
    ts_text_free(&report->contents.draft);
    ts_arena_free(&report->scratch);
    return false;
}

bool tilesan_report_add(tilesan_report *report, const tilesan_launch *launch) {
    if (setjmp(report->trap.jump))
        return recover(report);
    add_launch(&report->contents, launch);
    return true;
}

bool tilesan_report_add_unchecked(tilesan_report *report, const char *kernel, const char *file,
                                  uint32_t line, const char *reason) {
    TsLaunchFacts launch = {.kernel = kernel ? kernel : "?", .site = {file, line, 0}};
    if (setjmp(report->trap.jump))
        return recover(report);
    ts_report_unchecked(&report->contents, &launch, NULL, reason ? reason : "?");
    return true;
}

static bool is_silent_at(tilesan_report *report, tilesan_site site, TsKind kind) {
    TsSource source = {.path = site.file, .name = site.file, .text = site.text};
    ts_find_silences(&report->scratch, &source);
    bool is_silent = ts_is_silent_at(&(TsLocation){.source = &source, .line = site.line}, kind);
    ts_arena_free(&report->scratch);
    return is_silent;
}

static void add_unbound_axis(tilesan_report *report, const tilesan_mesh *mesh, const char *name,
                             tilesan_site site, bool wanted) {
    TsMesh ours;
    ts_read_mesh(mesh, &ours);
    TsSource source = {.path = site.file, .name = site.file, .text = site.text};
    TsLocation location = {.source = &source, .line = site.line, .column = site.column};
    ts_report_unbound_axis(&report->contents, &ours, name, site.kernel, &location,
                           !wanted || is_silent_at(report, site, TS_UNBOUND_AXIS));
}

bool tilesan_report_add_unbound_axis(tilesan_report *report, const tilesan_mesh *mesh,
                                     const char *name, const tilesan_site *site, bool wanted) {
    if (setjmp(report->trap.jump))
        return recover(report);
    add_unbound_axis(report, mesh, name ? name : "?", site ? *site : (tilesan_site){0}, wanted);
    return true;
}

static void add_slice(tilesan_report *report, const tilesan_slice *slice, tilesan_site site,
                      bool wanted) {
    TsSource source = {.path = site.file, .name = site.file, .text = site.text};
    TsLocation location = {.source = &source, .line = site.line, .column = site.column};
    ts_report_slice(&report->contents, slice, site.kernel, &location,
                    !wanted || is_silent_at(report, site, TS_TILE_ALIGNMENT));
}

bool tilesan_report_add_slice(tilesan_report *report, const tilesan_slice *slice,
                              const tilesan_site *site, bool wanted) {
    if (setjmp(report->trap.jump))
        return recover(report);
    if (tilesan_slice_judge(slice) > TILESAN_LEGAL_SLICE)
        add_slice(report, slice, site ? *site : (tilesan_site){0}, wanted);
    return true;
}

static void add_read(tilesan_report *report, const tilesan_read *read, bool wanted) {
    const tilesan_floats *tensor = &read->tensor;
    TsOutsideRead ours = {.operation = read->operation ? read->operation : "?",
                          .tensor = {tensor->dtype ? tensor->dtype : "?",
                                     (int64_t)tensor->element_bytes, tensor->rank, tensor->shape,
                                     tensor->strides},
                          .unwritten = ts_unwritten_in(tensor),
                          .launched = {read->launched.file, read->launched.line, 0},
                          .allocated = {read->allocated.file, read->allocated.line, 0}};
    tilesan_site site = read->site;
    TsSource source = {.path = site.file, .name = site.file, .text = site.text};
    TsLocation location = {.source = &source, .line = site.line, .column = site.column};
    if (ours.unwritten.count > 0)
        ts_report_read(&report->contents, &ours, site.kernel, &location,
                       !wanted || is_silent_at(report, site, TS_UNINITIALIZED));
}

bool tilesan_report_add_read(tilesan_report *report, const tilesan_read *read, bool wanted) {
    if (setjmp(report->trap.jump))
        return recover(report);
    if (read)
        add_read(report, read, wanted);
    return true;
}

int64_t tilesan_report_count(const tilesan_report *report, tilesan_count what) {
    switch (what) {
    case TILESAN_LAUNCHES: return report->contents.launches;
    case TILESAN_ERRORS: return report->contents.counts[TS_ERROR];
    case TILESAN_WARNINGS: return report->contents.counts[TS_WARNING];
    case TILESAN_ENTRIES: return (int64_t)report->contents.entries.count;
    case TILESAN_SILENCED: return report->contents.silenced;
    default: return 0;
    }
}

int tilesan_report_exit_status(const tilesan_report *report, bool strict) {
    const TsReport *contents = &report->contents;
    if (contents->counts[TS_ERROR] || (strict && contents->counts[TS_WARNING]))
        return FOUND_ERROR;
    return contents->unchecked_launches ? LEFT_UNCHECKED : 0;
}

char *tilesan_report_entry(const tilesan_report *report, size_t index, bool colour) {
    TsText text = {0};
    if (index < report->contents.entries.count)
        ts_write_entry(&text, report->contents.entries.items[index], colour);
    return ts_text_take(&text);
}

char *tilesan_report_summary(const tilesan_report *report, bool colour) {
    TsText text = {0};
    ts_write_summary(&text, &report->contents, colour);
    return ts_text_take(&text);
}

char *tilesan_report_json(const tilesan_report *report) {
    TsText text = {0};
    ts_write_json(&text, &report->contents);
    return ts_text_take(&text);
}
