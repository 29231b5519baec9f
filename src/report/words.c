// The phrases that findings of every kind share.
#include "report/describe.h"

#include <inttypes.h>
#include <math.h>

const char *ts_verb_of(const TsInstruction *access) {
    return access->op == TS_OP_LOAD ? "load" : access->op == TS_OP_STORE ? "store" : "atomic";
}

static int64_t saturating_sum(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static int64_t element_bytes_of(const TsFinding *finding) {
    const TsTensor *tensor = finding->buffer->tensor;
    return tensor ? tensor->element_bytes : finding->tile->bytes;
}

int64_t ts_element_at(const TsFinding *finding, int64_t byte) {
    int64_t bytes = element_bytes_of(finding);
    return byte / bytes - (byte % bytes < 0);
}

void ts_add_range(TsText *text, const char *unit, int64_t first, int64_t last) {
    if (first == last)
        ts_text_add(text, "%s %" PRId64, unit, first);
    else
        ts_text_add(text, "%ss %" PRId64 "..%" PRId64, unit, first, last);
}

static void add_numbers(TsText *text, const int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        ts_text_add(text, "%s%" PRId64, i ? ", " : "", numbers[i]);
}

static bool is_row_major(const TsTensor *tensor) {
    TsWide stride = 1;
    for (size_t i = tensor->rank; i--; stride *= tensor->shape[i]) {
        if (tensor->shape[i] == 0)
            return true;
        if (tensor->shape[i] > 1 && tensor->strides[i] != stride)
            return false;
    }
    return true;
}

void ts_add_tensor_type(TsText *text, const TsTensor *tensor) {
    ts_text_add(text, "%s[", tensor->dtype);
    add_numbers(text, tensor->shape, tensor->rank);
    ts_text_add(text, "]");
    if (!is_row_major(tensor)) {
        ts_text_add(text, " with strides (");
        add_numbers(text, tensor->strides, tensor->rank);
        ts_text_add(text, ")");
    }
}

static void add_tensor(TsText *text, const TsBuffer *buffer) {
    if (buffer->tensor)
        ts_add_tensor_type(text, buffer->tensor);
    else
        ts_text_add(text, "a storage of %" PRId64 " byte%s", buffer->storage.bytes,
                    ts_plural(buffer->storage.bytes));
}

void ts_add_name(TsText *text, const TsBuffer *buffer) {
    if (buffer->name)
        ts_text_add(text, "`%s`", buffer->name);
    else
        ts_text_add(text, "a pointer cast from an integer");
}

static int64_t last_byte_of(const TsFinding *finding) {
    return saturating_sum(finding->highest, finding->tile->bytes - 1);
}

void ts_set_bytes(TsEntry *entry, const TsFinding *finding) {
    entry->has_bytes = true;
    entry->first_byte = finding->lowest;
    entry->last_byte = last_byte_of(finding);
}

void ts_add_lanes(TsText *text, const TsFinding *finding) {
    int64_t first = finding->lowest, last = last_byte_of(finding);
    if (finding->buffer->is_stray) {
        uint64_t start = ts_buffer_address(finding->buffer);
        ts_text_add(text, "addresses 0x%" PRIx64 "..0x%" PRIx64, start + (uint64_t)first,
                    start + (uint64_t)last);
        return;
    }
    ts_add_range(text, "element", ts_element_at(finding, first), ts_element_at(finding, last));
    ts_text_add(text, " (");
    ts_add_range(text, "byte", first, last);
    ts_text_add(text, ") of ");
    add_tensor(text, finding->buffer);
}

void ts_add_program(TsText *text, const int32_t *program) {
    ts_text_add(text, "program (%d, %d, %d)", program[0], program[1], program[2]);
}

void ts_add_line(TsText *text, const TsEntry *entry, const TsInstruction *instruction) {
    TsPlace place = ts_place_of(instruction->location);
    if (!place.file)
        ts_text_add(text, "an unknown line");
    else if (entry->place.file && strcmp(place.file, entry->place.file) == 0)
        ts_text_add(text, "line %u", place.line);
    else
        ts_text_add(text, "%s:%u", place.file, place.line);
}

void ts_add_value(TsText *text, TsScalar type, int64_t lane) {
    if (!ts_is_float(type)) {
        ts_text_add(text, "%" PRId64, lane);
        return;
    }
    double value = ts_float_value(type, ts_lane_unsigned(ts_scalars[type].bytes, lane));
    if (isnan(value))
        ts_text_add(text, "NaN");
    else
        ts_text_add(text, "%g", value);
}
