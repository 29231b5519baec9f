#include "report/describe_axis.h"
#include "report/describe_layout.h"
#include "report/describe_refs.h"

enum { LONGEST_QUOTED_LINE = 400 };

const char *const ts_severity_names[TS_SEVERITY_COUNT] = {"error", "warning", "unchecked"};

static TsDescriber *const describers[TS_KIND_COUNT] = {
    [TS_OUT_OF_VIEW] = ts_describe_bounds,
    [TS_OUT_OF_BOUNDS] = ts_describe_bounds,
    [TS_OVERFLOW] = ts_describe_bounds,
    [TS_ASSERTION] = ts_describe_assertion,
    [TS_RACE] = ts_describe_race,
    [TS_UNINITIALIZED] = ts_describe_undefined,
    [TS_DEADLOCK] = ts_describe_deadlock,
    [TS_NAN] = ts_describe_nan,
    [TS_MISALIGNED] = ts_describe_misaligned,
};

// For kernels that work on refs, where they differ.
static TsDescriber *const ref_describers[TS_KIND_COUNT] = {
    [TS_OUT_OF_BOUNDS] = ts_describe_overrun,   [TS_RACE] = ts_describe_conflict,
    [TS_OUTPUT_REVISIT] = ts_describe_revisit,  [TS_UNINITIALIZED] = ts_describe_blank,
    [TS_DEADLOCK] = ts_describe_stalls,         [TS_SEMAPHORE_LEAK] = ts_describe_leak,
    [TS_TILE_ALIGNMENT] = ts_describe_off_tile, [TS_UNBOUND_AXIS] = ts_describe_missing_axis,
    [TS_CAPACITY] = ts_describe_capacity,       [TS_LOWERING] = ts_describe_refusal,
};

const char *ts_keep_draft(TsReport *report) {
    TsText *draft = &report->draft;
    if (draft->failed)
        ts_raise(report->arena.trap, "out of memory");
    size_t length = draft->length;
    draft->length = 0;
    return length ? ts_arena_string(&report->arena, draft->bytes, length) : NULL;
}

static const char *keep(TsReport *report, const char *text) {
    return text ? ts_arena_string(&report->arena, text, strlen(text)) : NULL;
}

TsPlace ts_place_of(const TsLocation *location) {
    return location ? (TsPlace){location->source->name, location->line, location->column}
                    : (TsPlace){0};
}

static const char *quote_line(TsReport *report, const TsLocation *location) {
    const char *text = location->line ? location->source->text : NULL;
    for (uint32_t line = 1; text && line < location->line; line++) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    size_t length = text ? strcspn(text, "\r\n") : 0;
    return length && length <= LONGEST_QUOTED_LINE ? ts_arena_string(&report->arena, text, length)
                                                   : NULL;
}

static void add_related(TsReport *report, TsEntry *entry, TsRelated related) {
    related.place.file = keep(report, related.place.file);
    if (related.place.file)
        TS_PUSH(&report->arena, entry->related, related);
}

void ts_relate(TsReport *report, TsEntry *entry, TsPlace place, const char *message,
               const char *lead) {
    add_related(report, entry, (TsRelated){.place = place, .message = message, .lead = lead});
}

void ts_relate_quoted(TsReport *report, TsEntry *entry, const TsLocation *location) {
    const char *message = ts_keep_draft(report);
    if (location)
        add_related(report, entry,
                    (TsRelated){.place = ts_place_of(location),
                                .message = message,
                                .source_line = quote_line(report, location)});
}

void ts_relate_program(TsEntry *entry, const TsInstruction *instruction, const int32_t *program) {
    if (instruction->location)
        entry->related.items[entry->related.count - 1].runner =
            (TsRunner){3, {program[0], program[1], program[2]}, {0}};
}

static TsEntry start_entry(const TsLaunchFacts *launch, const TsLocation *location) {
    return (TsEntry){.kernel = launch->kernel,
                     .config = launch->config,
                     .place = location ? ts_place_of(location) : launch->site};
}

static void add_to_key(TsText *key, const char *text) {
    ts_text_append(key, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void add_place_to_key(TsText *key, TsPlace place) {
    ts_text_add(key, "%u %u ", place.line, place.column);
    add_to_key(key, place.file);
}

static bool is_before(TsPlace a, TsPlace b) {
    int order = strcmp(a.file ? a.file : "", b.file ? b.file : "");
    return order ? order < 0 : a.line != b.line ? a.line < b.line : a.column < b.column;
}

typedef enum { NEW, SILENCED, BASELINED } Standing;

// The slot of the entry that tells of the same fault, which holds NULL if there is none yet. A race
// is the same whichever of its two places came first.
static TsEntry **find_entry(TsReport *report, const TsEntry *entry, Standing standing) {
    TsText *key = &report->draft;
    TsPlace rival = entry->rival;
    key->length = 0;
    ts_text_add(key, "%d %d %d ", entry->severity, entry->kind, standing);
    bool leads = is_before(entry->place, rival);
    add_place_to_key(key, leads ? entry->place : rival);
    add_place_to_key(key, leads ? rival : entry->place);
    add_to_key(key, entry->kernel);
    add_to_key(key, entry->severity == TS_UNCHECKED ? entry->message : entry->argument);
    if (key->failed)
        ts_raise(report->arena.trap, "out of memory");
    size_t length = key->length;
    key->length = 0;
    return (TsEntry **)ts_table_slot(&report->arena, &report->known, key->bytes, length);
}

static TsEntry *own_entry(TsReport *report, const TsEntry *borrowed, const TsLaunchFacts *launch,
                          const TsLocation *location) {
    TsEntry *entry = TS_NEW(&report->arena, TsEntry, 1);
    *entry = *borrowed;
    const char **strings[] = {&entry->message,  &entry->kernel,     &entry->config,
                              &entry->argument, &entry->place.file, &entry->rival.file};
    for (size_t i = 0; i < TS_COUNT(strings); i++)
        *strings[i] = keep(report, *strings[i]);
    if (!location)
        return entry;
    entry->source_line = quote_line(report, location);
    ts_relate(report, entry, launch->site, "launched here", "launched at");
    for (const TsLocation *caller = location->caller; caller; caller = caller->caller)
        if (!caller->source->is_library && !(caller->generated && caller->line == location->line))
            ts_relate(report, entry, ts_place_of(caller), "called from here", "called from");
    if (location->generated) {
        ts_text_add(&report->draft, "in the code that was generated from that line");
        ts_relate_quoted(report, entry, location->generated);
    }
    return entry;
}

static void list_entry(TsReport *report, TsEntry **slot, TsEntry *entry) {
    TS_PUSH(&report->arena, report->entries, entry);
    report->counts[entry->severity]++;
    *slot = entry;
}

static void list_as_baselined(TsReport *report, TsEntry **slot, TsEntry *entry) {
    TS_PUSH(&report->arena, report->baselined, entry);
    *slot = entry;
}

// A Gluon kernel has pointers too.
static TsDescriber *describer_for(const TsChipPlan *chip, const TsFinding *finding) {
    TsDescriber *of_pointers = describers[finding->kind], *of_refs = ref_describers[finding->kind];
    if (finding->instruction && finding->instruction->op == TS_OP_MULTIPLE_OF && finding->area)
        return ts_describe_start;
    if (!chip || !of_refs || (chip->gpu.dialect == TS_GLUON && !finding->area && of_pointers))
        return of_pointers;
    TsDescriber *of_gpus = chip->gpu.dialect ? ts_gpu_describer(finding) : NULL;
    return of_gpus ? of_gpus : of_refs;
}

static void describe(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                     TsEntry *entry) {
    const int32_t *program = finding->program;
    entry->runner = launch->chip ? ts_runner_at(report, launch->chip, finding->where)
                                 : (TsRunner){3, {program[0], program[1], program[2]}, {0}};
    TsDescriber *describer = describer_for(launch->chip, finding);
    describer(report, launch, finding, entry);
    if (launch->chip && describer != ts_describe_race)
        ts_add_where(&report->draft, launch->chip, finding->where);
    else
        ts_add_program(&report->draft, entry->runner.ids);
    entry->runner_text = ts_keep_draft(report);
}

void ts_report_finding(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding) {
    const TsLocation *location = finding->instruction->location;
    TsEntry borrowed = start_entry(launch, location);
    borrowed.severity = finding->is_error ? TS_ERROR : TS_WARNING;
    borrowed.kind = finding->kind;
    borrowed.argument = ts_argument_of(finding);
    const TsInstruction *rival = ts_rival_of(finding);
    borrowed.rival = ts_place_of(rival ? rival->location : NULL);
    Standing standing = finding->is_silenced ? SILENCED : finding->is_known ? BASELINED : NEW;
    TsEntry **slot = find_entry(report, &borrowed, standing);
    if (!*slot && finding->is_silenced) {
        *slot = TS_NEW(&report->arena, TsEntry, 1);
        report->silenced++;
    } else if (!*slot) {
        TsEntry *entry = own_entry(report, &borrowed, launch, location);
        entry->lanes = finding->lanes;
        entry->rank = finding->tile ? finding->tile->rank : 0;
        size_t rest = finding->lane;
        for (int axis = entry->rank; axis--; rest /= (size_t)finding->tile->dims[axis])
            entry->lane[axis] = (int32_t)(rest % (size_t)finding->tile->dims[axis]);
        describe(report, launch, finding, entry);
        (finding->is_known ? list_as_baselined : list_entry)(report, slot, entry);
    }
    (*slot)->count += finding->count;
}

void ts_report_unchecked(TsReport *report, const TsLaunchFacts *launch, const TsLocation *location,
                         const char *reason) {
    TsEntry borrowed = start_entry(launch, location);
    borrowed.severity = TS_UNCHECKED;
    borrowed.message = reason;
    report->unchecked_launches++;
    TsEntry **slot = find_entry(report, &borrowed, NEW);
    if (!*slot)
        list_entry(report, slot, own_entry(report, &borrowed, launch, location));
    (*slot)->count++;
}

// Counts a finding that is met outside any launch. Returns a new entry for the caller
// to describe, or NULL if it is known or silenced.
static TsEntry *count_outside_launch(TsReport *report, TsSeverity severity, TsKind kind,
                                     const char *argument, const char *kernel,
                                     const TsLocation *location, bool is_silenced) {
    TsLaunchFacts launch = {.kernel = kernel};
    TsEntry borrowed = start_entry(&launch, location), *entry = NULL;
    borrowed.severity = severity;
    borrowed.kind = kind;
    borrowed.argument = argument;
    TsEntry **slot = find_entry(report, &borrowed, is_silenced ? SILENCED : NEW);
    if (!*slot && is_silenced) {
        *slot = TS_NEW(&report->arena, TsEntry, 1);
        report->silenced++;
    } else if (!*slot) {
        entry = own_entry(report, &borrowed, &launch, location);
        // In case memory runs out while it is described.
        entry->message = ts_kind_names[kind];
        list_entry(report, slot, entry);
    }
    (*slot)->count++;
    return entry;
}

void ts_report_unbound_axis(TsReport *report, const TsMesh *mesh, const char *name,
                            const char *kernel, const TsLocation *location, bool is_silenced) {
    TsEntry *entry = count_outside_launch(report, TS_ERROR, TS_UNBOUND_AXIS, name, kernel, location,
                                          is_silenced);
    if (entry)
        ts_describe_unbound_axis(report, mesh, name, entry);
}

void ts_report_slice(TsReport *report, const TsRegisterSlice *slice, const char *kernel,
                     const TsLocation *location, bool is_silenced) {
    TsEntry *entry = count_outside_launch(report, TS_ERROR, TS_TILE_ALIGNMENT, NULL, kernel,
                                          location, is_silenced);
    if (entry)
        ts_describe_slice(report, slice, NULL, entry);
}

void ts_report_read(TsReport *report, const TsOutsideRead *read, const char *kernel,
                    const TsLocation *location, bool is_silenced) {
    TsEntry *entry = count_outside_launch(report, TS_WARNING, TS_UNINITIALIZED, NULL, kernel,
                                          location, is_silenced);
    if (entry)
        ts_describe_read(report, read, entry);
}
