// What a program tells the user: findings, failed assertions and printed lanes.
#include "vm/gang.h"
#include "vm/probes.h"
#include "vm/undefined.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void ts_end_pass(TsTask *task, TsEnding ending) {
    task->engine->log->ending = ending;
    task->stop = TS_TASK_ENDED;
}

// The value may be undefined only because nothing made the program wait for its writer.
static bool may_follow_from_race(const TsJob *job, const TsFinding *finding) {
    return finding->kind == TS_UNINITIALIZED && ts_checks(job, TS_RACE) &&
           (job->programs > 1 || (finding->area && job->kernel->chip->gpu.slots > 1)) &&
           (finding->area ? finding->area->is_remote || finding->area->is_copied_to
                          : finding->buffer->space && ts_passes_values(finding->buffer->uses));
}

static void stop_for(TsTask *task, const TsFinding *finding) {
    const TsJob *job = task->engine->job;
    if (!may_follow_from_race(job, finding)) {
        ts_end_pass(task, TS_FAULTED);
    } else if (!finding->area && !job->plan.is_exact[finding->buffer->space->index]) {
        ts_end_pass(task, TS_MET_RIVAL);
    } else {
        task->engine->log->suspect = finding->instruction;
        task->stop = TS_TASK_FINISHED;
    }
}

bool ts_found(TsTask *task, TsFinding *finding) {
    TsEngine *engine = task->engine;
    bool is_wanted = ts_checks(engine->job, finding->kind);
    finding->is_silenced |= !is_wanted;
    ts_excuse(engine->job->waivers, finding);
    // Lanes out of bounds are dropped all the same, which the summary must not hide.
    if (!is_wanted && finding->kind != TS_OUT_OF_BOUNDS)
        return true;
    if (task->gang)
        return ts_disband(task);
    finding->count = 1;
    const TsInstruction *code = engine->job->kernel->code.items;
    finding->met = (TsDeed){task->at ? &code[task->at - 1] : NULL, task->where};
    memcpy(finding->program, task->program, sizeof finding->program);
    if (!finding->where.is_known)
        finding->where = task->where;
    bool stops = ts_is_new_error(finding) && !engine->job->keeps_going;
    const TsInstruction *suspect = engine->log->suspect;
    if (suspect && !(stops && ts_may_explain(finding, suspect))) {
        task->stop = stops && finding->kind != TS_RACE ? TS_TASK_FINISHED : task->stop;
        return task->stop == TS_TASK_RUNS;
    }
    size_t known = engine->log->findings.count;
    if (!ts_findings_add(&engine->log->findings, finding))
        ts_raise(&engine->trap, "out of memory");
    if (engine->job->debugger && engine->log->findings.count > known)
        ts_stop_at_error(task, finding);
    if (stops)
        stop_for(task, finding);
    return !stops;
}

void ts_assert(TsTask *task, TsStep step) {
    TsTile *holds = step.operands[0];
    if (holds->shadow)
        holds = ts_check_assertion(task, step);
    if (!holds || (holds->form == TS_UNIFORM && holds->base))
        return;
    const char *lanes = ts_packed(&task->engine->pool, holds)->data;
    TsFinding finding = {.kind = TS_ASSERTION,
                         .is_error = true,
                         .instruction = step.instruction,
                         .tile = holds->type};
    for (size_t lane = 0; lane < holds->type->lanes; lane++)
        if (!lanes[lane] && finding.lanes++ == 0)
            finding.lane = lane;
    const TsJob *job = task->engine->job;
    if (finding.lanes && job->tracer && ts_checks(job, TS_ASSERTION))
        ts_trace_check(task, step.instruction, holds->type, holds, finding.lane);
    if (finding.lanes)
        ts_found(task, &finding);
}

static void print_index(TsText *text, const TsType *type, size_t lane) {
    size_t inner = type->lanes;
    ts_text_add(text, " idx (");
    for (int axis = 0; axis < type->rank; axis++) {
        inner /= (size_t)type->dims[axis];
        int width = snprintf(NULL, 0, "%d", type->dims[axis] - 1);
        ts_text_add(text, "%s%*zu", axis ? ", " : "", width,
                    lane / inner % (size_t)type->dims[axis]);
    }
    ts_text_add(text, ")");
}

static void print_lane(TsText *text, TsMessage message, const TsType *type, int64_t lane) {
    uint64_t bits = ts_lane_unsigned(type->bytes, lane);
    if (message.as_hex)
        ts_text_add(text, "0x%0*" PRIx64, ts_scalars[type->scalar].bits / 4, bits);
    else if (ts_is_float(type->scalar))
        ts_text_add(text, "%f", ts_float_value(type->scalar, bits));
    else if (message.as_signed)
        ts_text_add(text, "%" PRId64, lane);
    else
        ts_text_add(text, "%" PRIu64, bits);
}

static void finish_printing(TsEngine *engine, size_t length_before) {
    const TsText *text = &engine->log->output;
    if (text->failed)
        ts_raise(&engine->trap, "out of memory");
    engine->fuel -= (int64_t)(text->length - length_before);
}

// One print cannot be interrupted, so its size is judged first, by a rough width for each lane.
static void check_print(TsEngine *engine, size_t lanes, size_t prefix_bytes) {
    enum { MOST_MEBIBYTES = 256, LANE_BYTES = 64 };
    if (lanes * (prefix_bytes + LANE_BYTES) > (size_t)MOST_MEBIBYTES << 20)
        ts_raise(&engine->trap, "one operation would print more than the limit of %d MiB",
                 MOST_MEBIBYTES);
}

// A line for each lane, as a GPU prints them.
void ts_print(TsTask *task, TsStep step) {
    TsEngine *engine = task->engine;
    TsText *text = &engine->log->output;
    TsMessage message = step.instruction->message;
    if (step.instruction->operand_count)
        check_print(engine, step.operands[0]->type->lanes, strlen(message.text));
    const TsTile *tile =
        step.instruction->operand_count ? ts_packed(&engine->pool, step.operands[0]) : NULL;
    size_t before = text->length;
    for (size_t lane = 0; lane < (tile ? tile->type->lanes : 1); lane++) {
        ts_text_add(text, "pid (%d, %d, %d)", task->program[0], task->program[1], task->program[2]);
        if (tile)
            print_index(text, tile->type, lane);
        ts_text_add(text, "%s", message.text);
        if (tile)
            print_lane(
                text, message, tile->type,
                ts_lane_read(tile->data + lane * (size_t)tile->type->bytes, tile->type->bytes));
        ts_text_add(text, "\n");
    }
    finish_printing(engine, before);
}

// As Python does: with no more digits than tell it from its neighbours.
static void print_float(TsText *text, TsScalar type, uint64_t bits) {
    enum { FEWEST_DIGITS = 6, MOST_DIGITS = 17 };
    double value = ts_float_value(type, bits);
    char digits[32] = "nan";
    for (int count = FEWEST_DIGITS; value == value && count <= MOST_DIGITS; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (ts_float_bits(type, strtod(digits, NULL), TS_ROUND_NEAREST) == bits)
            break;
    }
    ts_text_add(text, "%s%s", digits, digits[strspn(digits, "-0123456789")] ? "" : ".0");
}

static void print_number(TsText *text, const TsType *type, int64_t lane, bool is_unsigned) {
    if (type->scalar == TS_I1)
        ts_text_add(text, lane ? "True" : "False");
    else if (ts_is_float(type->scalar))
        print_float(text, type->scalar, ts_lane_unsigned(type->bytes, lane));
    else
        print_lane(text, (TsMessage){.as_signed = !is_unsigned}, type, lane);
}

// In nested brackets, a row to a line. Returns the end of the lanes that it has printed.
static const char *print_array(TsText *text, const TsType *type, int axis, const char *lanes,
                               bool is_unsigned) {
    if (axis == type->rank) {
        print_number(text, type, ts_lane_read(lanes, type->bytes), is_unsigned);
        return lanes + type->bytes;
    }
    ts_text_add(text, "[");
    for (int32_t i = 0; i < type->dims[axis]; i++) {
        if (i && axis + 1 < type->rank)
            ts_text_add(text, "\n%*s", axis + 1, "");
        else if (i)
            ts_text_add(text, " ");
        lanes = print_array(text, type, axis + 1, lanes, is_unsigned);
    }
    ts_text_add(text, "]");
    return lanes;
}

void ts_print_line(TsTask *task, TsStep step) {
    TsEngine *engine = task->engine;
    TsText *text = &engine->log->output;
    size_t before = text->length;
    size_t lanes = 0;
    for (int i = 0; i < step.instruction->operand_count; i++)
        lanes += step.operands[i]->type->lanes;
    check_print(engine, lanes, 0);
    TsTile *const *operand = step.operands;
    for (size_t i = 0; i < step.instruction->line.count; i++) {
        TsPiece piece = step.instruction->line.pieces[i];
        const TsTile *tile = piece.text ? NULL : ts_packed(&engine->pool, *operand++);
        if (tile)
            print_array(text, tile->type, 0, tile->data, piece.is_unsigned);
        else
            ts_text_add(text, "%s", piece.text);
    }
    ts_text_add(text, "\n");
    finish_printing(engine, before);
}
