#include "chip/blanks.h"

#include "chip/crew.h"
#include "chip/owners.h"
#include "vm/taints.h"
#include "vm/undefined.h"

static bool has_place(const TsWindow *window, size_t lane) {
    size_t pieces = (size_t)window->dims[window->rank];
    for (size_t i = 0; window->places && i < pieces; i++)
        if (window->places[lane * pieces + i] == TS_NO_PLACE)
            return false;
    return true;
}

uint32_t *ts_blanks_in(TsCore *core, const TsWindow *window, const char *mask) {
    uint32_t *marks = ts_mark_stale(core, window, ts_marks_in(core, window));
    if (marks && core->chips->member && window->area->plan->role == TS_SCRATCH)
        ts_break_up(core);
    for (size_t lane = 0, count = ts_lane_count(window); window->places && lane < count; lane++) {
        if (!has_place(window, lane)) {
            marks = ts_some_marks(core, window, marks);
            marks[lane] = mask && !mask[lane] ? TS_MARK_MASKED : TS_MARK_OUTSIDE;
        }
    }
    return marks;
}

static TsBlankCause cause_of(const TsArea *area, uint32_t mark) {
    bool is_padding = mark == TS_MARK_UNWRITTEN && area->plan->role == TS_INPUT_BLOCK;
    return is_padding ? TS_BLOCK_PADDING : (TsBlankCause)(mark - 1);
}

// A core whose share of a "parallel" axis starts with nothing in scratch memory has the fault that,
// on one core, shows as a stale value. The first core has the write that was counted on.
static void blame_the_split(const TsCore *core, TsBlank *blank) {
    if (!core->chips->plan->parallel_axes)
        return;
    const TsArea *first = ts_area_of(core - core->task.where.core, blank->area);
    if (blank->cause == TS_NEVER_WRITTEN && first != ts_area_of(core, blank->area) &&
        blank->area->role == TS_SCRATCH && first->shadow.count < first->elements &&
        ts_checks(ts_job_of(core), TS_RACE)) {
        blank->cause = TS_STALE;
        blank->writer = first->last_write;
    }
}

// The box is that of the first and the last such lane.
static uint32_t taint_for(TsCore *core, const TsInstruction *reader, const TsWindow *window,
                          const uint32_t *marks, size_t first) {
    const TsArea *area = window->area;
    size_t count = ts_lane_count(window), pieces = (size_t)window->dims[window->rank];
    size_t lanes = 0, last = first;
    for (size_t lane = first; lane < count; lane++) {
        lanes += marks[lane] == marks[first];
        last = marks[lane] == marks[first] ? lane : last;
    }
    TsBlank blank = {.cause = cause_of(area, marks[first]),
                     .area = area->plan,
                     .where = core->task.where,
                     .box.rank = -1,
                     .is_whole = lanes == count,
                     .writer = ts_stale_writer(core, area)};
    blame_the_split(core, &blank);
    if (has_place(window, first) && has_place(window, last)) {
        ts_add_to_box(&blank.box, area, ts_place_of_piece(window, first * pieces));
        ts_add_to_box(&blank.box, area, ts_place_of_piece(window, last * pieces + pieces - 1));
    }
    TsUndefinedRead read = {
        .instruction = reader, .buffer = area->buffer, .lanes = lanes, .blank = &blank};
    return ts_taint_for(&core->task, read, blank.cause != TS_MASKED_OFF);
}

void ts_taint_blanks(TsCore *core, const TsInstruction *reader, const TsWindow *window,
                     uint32_t *marks, unsigned wanted) {
    uint32_t taints[TS_MARK_STALE + 1] = {0};
    for (size_t lane = 0, count = ts_lane_count(window); lane < count; lane++) {
        uint32_t mark = marks[lane];
        if (!mark || ts_is_taint(mark) || !(wanted >> mark & 1))
            continue;
        if (!taints[mark])
            taints[mark] = taint_for(core, reader, window, marks, lane);
        marks[lane] = taints[mark];
    }
}

static bool is_harmless(const TsCore *core, uint32_t taint) {
    if (ts_stage_of(taint) > TS_COPIED)
        return false;
    const TsBlank *blank = core->task.undefined_reads.items[ts_read_of(taint)].blank;
    return blank->cause != TS_STALE || !blank->is_whole;
}

bool ts_judge_blanks(TsCore *core, TsDeed writer, const TsWindow *to, uint32_t *marks) {
    size_t count = ts_lane_count(to), lanes = 0;
    uint32_t worst = 0;
    for (size_t lane = 0; lane < count; lane++)
        if (marks[lane] > worst && ts_is_taint(marks[lane]) && has_place(to, lane) &&
            !is_harmless(core, marks[lane]))
            worst = marks[lane];
    for (size_t lane = 0; lane < count; lane++) {
        uint32_t taint = marks[lane];
        if (!ts_is_taint(taint))
            continue;
        lanes += ts_read_of(taint) == ts_read_of(worst) && has_place(to, lane);
        // What was computed is reported once, and what is stale has a value all the same.
        bool is_stale =
            core->task.undefined_reads.items[ts_read_of(taint)].blank->cause == TS_STALE;
        bool has_value = is_stale || !(taint & TS_UNWRITTEN);
        marks[lane] = ts_stage_of(taint) == TS_COPIED && !has_value ? TS_MARK_LEFT : 0;
    }
    if (!worst)
        return true;
    // The write may have been at an earlier step.
    TsWhere now = core->task.where;
    core->task.where = writer.where;
    bool goes_on = ts_check_result(&core->task, writer.instruction, worst, lanes);
    core->task.where = now;
    return goes_on;
}
