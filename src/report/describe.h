// Puts a finding into words. Each kind has a file; what they share is here and in words.c.
#ifndef TILESAN_REPORT_DESCRIBE_H
#define TILESAN_REPORT_DESCRIBE_H

#include "report/report.h"

// Gives the entry its message, detail, note and advice, its bytes, and its other places.
typedef void TsDescriber(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                         TsEntry *entry);

TsDescriber ts_describe_bounds, ts_describe_assertion, ts_describe_race, ts_describe_undefined,
    ts_describe_deadlock, ts_describe_misaligned, ts_describe_nan;
void ts_describe_read(TsReport *report, const TsOutsideRead *read, TsEntry *entry);

// Moves the report's draft into its arena; NULL if it is empty.
const char *ts_keep_draft(TsReport *report);

// Each adds a place to the entry, unless it is unknown. The first only names it, after `lead`; the
// second quotes its line, with the draft under it.
void ts_relate(TsReport *report, TsEntry *entry, TsPlace place, const char *message,
               const char *lead);
void ts_relate_quoted(TsReport *report, TsEntry *entry, const TsLocation *location);
// Says which program was at the place just quoted, which is that instruction's.
void ts_relate_program(TsEntry *entry, const TsInstruction *instruction, const int32_t *program);
TsPlace ts_place_of(const TsLocation *location);

// What became of an undefined value, as in "decides a branch", and the line at which it did.
const char *ts_outcome_of(TsUndefinedUse use);
void ts_relate_use(TsReport *report, const TsFinding *finding, TsEntry *entry);

// These go by the finding's buffer and tile, and the offsets from its `lowest` to its `highest`.
void ts_set_bytes(TsEntry *entry, const TsFinding *finding);
// As in "elements 4..7 (bytes 16..31) of float32[8]".
void ts_add_lanes(TsText *text, const TsFinding *finding);
int64_t ts_element_at(const TsFinding *finding, int64_t byte);

const char *ts_verb_of(const TsInstruction *access);
void ts_add_range(TsText *text, const char *unit, int64_t first, int64_t last);
// As in "float32[4, 8]".
void ts_add_tensor_type(TsText *text, const TsTensor *tensor);
void ts_add_name(TsText *text, const TsBuffer *buffer);
void ts_add_program(TsText *text, const int32_t *program);
// As in "line 12", with the file too if that is not the entry's.
void ts_add_line(TsText *text, const TsEntry *entry, const TsInstruction *instruction);
void ts_add_value(TsText *text, TsScalar type, int64_t lane);

#endif
