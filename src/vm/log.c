#include "vm/log.h"

#include <stdio.h>

void ts_log_failure(TsLog *log, const TsLocation *location, const char *reason) {
    log->ending = TS_FAILED;
    log->failed_at = location;
    snprintf(log->reason, sizeof log->reason, "%s", reason);
}

// Rounded up, so that what follows is aligned.
static size_t bytes_of_values(const TsType *type) {
    return (type->lanes * (size_t)type->bytes + 7) / 8 * 8;
}

// A record is the update, then its arrays.
bool ts_log_update(TsLog *log, const TsUpdate *update, char *olds) {
    if (!log->defers_updates) {
        ts_apply_update(update, olds);
        return true;
    }
    static const char padding[8];
    size_t lanes = update->type->lanes, bytes = lanes * (size_t)update->type->bytes;
    ts_text_append(&log->updates, (const char *)update, sizeof *update);
    ts_text_append(&log->updates, (const char *)update->places,
                   lanes / update->run * sizeof *update->places);
    for (int i = 0; i < (update->expected ? 2 : 1); i++) {
        ts_text_append(&log->updates, i ? update->expected : update->values, bytes);
        ts_text_append(&log->updates, padding, bytes_of_values(update->type) - bytes);
    }
    return !log->updates.failed;
}

static void apply_updates(TsText *updates) {
    for (size_t at = 0; !updates->failed && at < updates->length;) {
        TsUpdate update;
        memcpy(&update, updates->bytes + at, sizeof update);
        size_t value_bytes = bytes_of_values(update.type);
        update.places = (char *const *)(updates->bytes + at + sizeof update);
        update.values = (const char *)(update.places + update.type->lanes / update.run);
        update.expected = update.expected ? update.values + value_bytes : NULL;
        ts_apply_update(&update, NULL);
        at = (size_t)(update.values - updates->bytes) + (update.expected ? 2 : 1) * value_bytes;
    }
    updates->length = 0;
}

void ts_commit_log(TsLog *whole, TsLog *log, const TsTracer *tracer) {
    apply_updates(&log->updates);
    if (tracer)
        ts_move_events(tracer, &whole->events, &log->events);
    if (log->output.length)
        ts_text_append(&whole->output, log->output.bytes, log->output.length);
    bool is_kept = !whole->output.failed;
    for (size_t i = 0; i < log->findings.count; i++)
        is_kept &= ts_findings_add(&whole->findings, &log->findings.items[i]);
    whole->finished += log->finished;
    whole->ending = log->ending;
    if (!is_kept)
        ts_log_failure(whole, NULL, "out of memory");
    else if (log->ending == TS_FAILED)
        ts_log_failure(whole, log->failed_at, log->reason);
    log->output.length = log->findings.count = 0;
    log->finished = 0;
}

void ts_free_log(TsLog *log) {
    ts_findings_free(&log->findings);
    ts_free_events(&log->events);
    ts_text_free(&log->output);
    ts_text_free(&log->updates);
}
