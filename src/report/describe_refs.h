// Words for the findings of kernels that work on refs. What they share is in ref_words.c.
#ifndef TILESAN_REPORT_DESCRIBE_REFS_H
#define TILESAN_REPORT_DESCRIBE_REFS_H

#include "report/describe.h"

TsDescriber ts_describe_overrun, ts_describe_conflict, ts_describe_revisit, ts_describe_blank,
    ts_describe_stalls, ts_describe_leak, ts_describe_off_tile, ts_describe_missing_axis,
    ts_describe_capacity, ts_describe_refusal, ts_describe_start;

// NULL if the words for a TPU serve.
TsDescriber *ts_gpu_describer(const TsFinding *finding);

TsRunner ts_runner_at(TsReport *report, const TsChipPlan *chip, TsWhere where);
// As in "grid step (1, 2), core 1, device (x=0)", less what there is only one of.
void ts_add_where(TsText *text, const TsChipPlan *chip, TsWhere where);
// The same, after `lead`, unless that leaves nothing.
void ts_add_where_after(TsText *text, const char *lead, const TsChipPlan *chip, TsWhere where);
// Quotes the deed's line, with the draft under it.
void ts_relate_deed(TsReport *report, TsEntry *entry, const TsChipPlan *chip, TsDeed deed);
// Unless that is the entry's own line.
void ts_relate_index_map(TsReport *report, TsEntry *entry, const TsAreaPlan *block,
                         const char *remark);

// `count` is -1 for one number alone.
void ts_add_field(TsReport *report, TsFields *fields, const char *name, const int64_t *numbers,
                  int count);
// Gives the entry `start`, `stop` and `shape`.
void ts_set_box(TsReport *report, TsEntry *entry, const TsBox *box, const TsShape *shape);

// As in "(8, 128)" and "(8,)".
void ts_add_tuple(TsText *text, const int64_t *numbers, int count);
// As in "[0:8, 128:256]".
void ts_add_box(TsText *text, const TsBox *box);
// As in "`x_ref[0:8, 128:256]`"; only the name if the box is empty.
void ts_add_part(TsText *text, const char *name, const TsBox *box);
// As in "`sems[1]`".
void ts_add_semaphore(TsText *text, TsSemaphoreFacts semaphore);
// As in "an input block of float32[8, 128] in VMEM".
void ts_add_area(TsText *text, const TsAreaPlan *area);
const char *ts_memory_name(TsMemory memory);

#endif
