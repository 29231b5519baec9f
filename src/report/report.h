// Findings and unchecked launches, put into words. A report owns its text, so it outlives the
// launches and kernels that it tells of.
#ifndef TILESAN_REPORT_REPORT_H
#define TILESAN_REPORT_REPORT_H

#include "base/table.h"
#include "check/finding.h"
#include "layout/layout.h"
#include "memory/poison.h"
#include "mesh/mesh.h"

typedef struct {
    const char *file; // may be NULL
    uint32_t line, column;
} TsPlace;

// Numbers for JSON that only some findings have.
typedef struct {
    const char *name;
    int count; // -1 for one number that is in no list
    const int64_t *numbers;
} TsField;

typedef TS_LIST(TsField) TsFields;

// The program, or the step of a grid with its core and device.
typedef struct {
    int rank; // 0 if it is not known; else at least 3
    int32_t ids[TS_MAX_GRID_RANK];
    TsFields fields;
} TsRunner;

typedef struct {
    TsPlace place;
    const char *message; // in JSON
    const char *lead;    // in text, before the place; if NULL, the line is quoted over the message
    const char *source_line;
    TsRunner runner;
} TsRelated;

typedef enum { TS_ERROR, TS_WARNING, TS_UNCHECKED, TS_SEVERITY_COUNT } TsSeverity;

typedef struct {
    TsSeverity severity;
    TsKind kind;
    const char *message, *kernel; // `kernel` is NULL outside any
    TsPlace place, rival;         // only a race has a rival
    int64_t count;
    // Each of these may be NULL.
    const char *config, *argument;
    const char *source_line, *detail; // the detail goes under the line
    const char *note, *advice;
    TS_LIST(TsRelated) related; // the launch comes first

    TsRunner runner;
    const char *runner_text; // NULL if there is nothing to tell
    TsFields fields;
    int rank;
    int32_t lane[TS_MAX_RANK];
    size_t lanes;
    bool has_bytes;
    int64_t first_byte, last_byte;
} TsEntry;

typedef struct {
    TsPlace place;
    const char *operation;
    bool ran; // with a lane that was on
    bool has_mask, masked;
} TsAccessRecord;

typedef struct {
    const char *name;
    int64_t launches;
} TsKernelRecord;

typedef struct {
    TsKind kind;
    const char *kernel, *reason;
    TsPlace place;
    int64_t count;
} TsOmission;

typedef TS_LIST(TsEntry *) TsEntries;

typedef struct {
    TsArena arena;
    TsText draft;
    TsEntries entries, baselined;
    TS_LIST(TsAccessRecord *) accesses;
    TS_LIST(TsKernelRecord *) kernels;
    TsTable known, known_sites, known_kernels;
    int64_t launches, unchecked_launches, silenced;
    TS_LIST(TsOmission) omissions;
    int64_t sliced_launches; // those that were checked for addresses only
    int64_t counts[TS_SEVERITY_COUNT];
} TsReport;

// What a report needs of a launch.
typedef struct {
    const char *kernel, *config;
    TsPlace site;
    const TsBuffers *buffers;
    const TsChipPlan *chip; // NULL unless it works on refs
} TsLaunchFacts;

// One that is made outside any kernel, of elements that a kernel has left unwritten.
typedef struct {
    const char *operation;
    TsTensor tensor;
    TsUnwritten unwritten;
    TsPlace launched, allocated;
} TsOutsideRead;

extern const char *const ts_severity_names[TS_SEVERITY_COUNT];

// These raise the arena's trap if memory runs out. With no `location`, the launch is blamed.
void ts_report_finding(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding);
void ts_report_unchecked(TsReport *report, const TsLaunchFacts *launch, const TsLocation *location,
                         const char *reason);
void ts_report_omission(TsReport *report, const TsLaunchFacts *launch, TsKind kind,
                        const TsLocation *location, const char *reason);
// Counts one that was checked.
void ts_report_launch(TsReport *report, const char *kernel);
// `seen` is TS_SAW bits.
void ts_report_access(TsReport *report, const TsSite *site, unsigned seen);
// For a name that was met while tracing. `kernel` may be NULL.
void ts_report_unbound_axis(TsReport *report, const TsMesh *mesh, const char *name,
                            const char *kernel, const TsLocation *location, bool is_silenced);
// Likewise, for a valid slice that is not legal.
void ts_report_slice(TsReport *report, const TsRegisterSlice *slice, const char *kernel,
                     const TsLocation *location, bool is_silenced);
void ts_report_read(TsReport *report, const TsOutsideRead *read, const char *kernel,
                    const TsLocation *location, bool is_silenced);

void ts_write_entry(TsText *text, const TsEntry *entry, bool colour);
void ts_write_summary(TsText *text, const TsReport *report, bool colour);
void ts_write_json(TsText *text, const TsReport *report);

static inline const char *ts_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

#endif
