// Running sums along one axis.
#include "vm/marks.h"

typedef float Four __attribute__((vector_size(4 * sizeof(float))));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t Picks __attribute__((vector_size(sizeof(Four))));
#define PICK(a, b, ...) __builtin_shuffle(a, b, (Picks){__VA_ARGS__})
#endif

// Short stretches are summed by themselves, so that the error does not grow with the row.
static void scan_row_of_f32(float *out, const float *lanes, size_t size) {
    enum { STRETCH = 32 };
    const Four none = {-0.0F, -0.0F, -0.0F, -0.0F};
    double total = -0.0;
    size_t at = 0;
    while (size - at >= 4) {
        Four carried = none, before = none + (float)total;
        for (size_t end = at + STRETCH; at < end && size - at >= 4; at += 4) {
            Four sums;
            memcpy(&sums, lanes + at, sizeof sums);
            sums += PICK(none, sums, 0, 4, 5, 6);
            sums += PICK(none, sums, 0, 1, 4, 5);
            Four whole = before + (carried + sums);
            memcpy(out + at, &whole, sizeof whole);
            carried += PICK(sums, sums, 3, 3, 3, 3);
        }
        total += carried[0];
    }
    for (; at < size; at++) {
        total += lanes[at];
        out[at] = (float)total;
    }
}

static void scan_row(const TsType *type, char *out, const char *lanes, size_t size) {
    if (type->scalar == TS_F32) {
        scan_row_of_f32((float *)out, (const float *)lanes, size);
    } else if (type->scalar == TS_F64) {
        double total = -0.0;
        for (size_t i = 0; i < size; i++)
            ((double *)out)[i] = total += ((const double *)lanes)[i];
    } else {
        uint64_t total = 0;
        for (size_t at = 0, bytes = (size_t)type->bytes; at < size * bytes; at += bytes) {
            total += (uint64_t)ts_lane_read(lanes + at, type->bytes);
            ts_lane_write(out + at, type->bytes, (int64_t)total);
        }
    }
}

// Each row of a slab is added to the sum of those before it.
static void scan_rows(TsLoop *add, char *out, const char *lanes, TsLines lines, size_t lane_bytes) {
    size_t row_bytes = lines.inner * lane_bytes;
    memcpy(out, lanes, row_bytes);
    for (size_t at = row_bytes; at < lines.size * row_bytes; at += row_bytes)
        add(out + at, (TsRows[]){{out + at - row_bytes, 0, false}, {lanes + at, 0, false}}, 1,
            lines.inner);
}

TsTile *ts_evaluate_scan(TsPool *pool, TsStep step) {
    const TsType *type = step.type;
    const char *lanes = ts_packed(pool, step.operands[0])->data;
    TsTile *result = ts_new_lanes(pool, type, type->dims);
    TsLines lines = ts_lines_along(type, step.instruction->axis);
    size_t bytes = (size_t)type->bytes, slab_bytes = lines.size * lines.inner * bytes;
    for (size_t at = 0; at < type->lanes * bytes; at += slab_bytes)
        if (lines.inner == 1)
            scan_row(type, result->data + at, lanes + at, lines.size);
        else
            scan_rows(pool->simd->lanewise(step.instruction->combine, type->scalar),
                      result->data + at, lanes + at, lines, bytes);
    return result;
}
