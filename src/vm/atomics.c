#include "vm/atomics.h"

#include <float.h>
#include <math.h>

static float flushed(float value) {
    return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

// As on an H100, `atom.add.f32` flushes subnormals, and no other sum does.
static bool flushes(const TsUpdate *update) {
    const TsAccess *how = &update->instruction->access;
    return how->atomic == TS_ATOMIC_ADD && update->type->scalar == TS_F32 &&
           how->via != TS_VIA_DESCRIPTOR;
}

static int64_t add_f32(int64_t old, int64_t value) {
    float a = ts_f32_from_bits((uint32_t)old), b = ts_f32_from_bits((uint32_t)value), sum = a + b;
    // Beside this much, a subnormal is lost in the rounding anyway.
    return ts_f32_to_bits(fabsf(sum) > 0x1p-90F ? sum : flushed(flushed(a) + flushed(b)));
}

static int64_t on_floats(TsAccess how, const TsType *type, int64_t old, int64_t value) {
    double a = ts_float_value(type->scalar, ts_lane_unsigned(type->bytes, old));
    double b = ts_float_value(type->scalar, ts_lane_unsigned(type->bytes, value));
    if (how.atomic == TS_ATOMIC_ADD)
        return (int64_t)ts_float_bits(type->scalar, a + b, TS_ROUND_NEAREST);
    if (isnan(a) || isnan(b))
        return isnan(a) ? value : old;
    bool is_less = b < a || (b == a && value < 0);
    return is_less == (how.atomic == TS_ATOMIC_MIN) ? value : old;
}

// Lanes are sign-extended, which keeps their unsigned order too.
static int64_t updated(TsAccess how, const TsType *type, int64_t old, int64_t value) {
    bool is_above = value > old, is_above_unsigned = (uint64_t)value > (uint64_t)old;
    bool is_arithmetic =
        how.atomic == TS_ATOMIC_ADD || how.atomic == TS_ATOMIC_MIN || how.atomic == TS_ATOMIC_MAX;
    if (is_arithmetic && ts_is_float(type->scalar))
        return on_floats(how, type, old, value);
    switch (how.atomic) {
    case TS_ATOMIC_ADD: return (int64_t)((uint64_t)old + (uint64_t)value);
    case TS_ATOMIC_AND: return old & value;
    case TS_ATOMIC_OR: return old | value;
    case TS_ATOMIC_XOR: return old ^ value;
    case TS_ATOMIC_MIN: return is_above ? old : value;
    case TS_ATOMIC_MAX: return is_above ? value : old;
    case TS_ATOMIC_UMIN: return is_above_unsigned ? old : value;
    case TS_ATOMIC_UMAX: return is_above_unsigned ? value : old;
    case TS_ATOMIC_MIN_BY_SIGN: return (value < 0 ? is_above_unsigned : !is_above) ? value : old;
    case TS_ATOMIC_MAX_BY_SIGN: return (value < 0 ? !is_above_unsigned : is_above) ? value : old;
    default: return value;
    }
}

static int64_t add_i32(int64_t old, int64_t value) {
    return old + value;
}

// With no branch, so that it vectorises.
static void add_run_f32(char *restrict place, const float *restrict values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float old;
        memcpy(&old, place + i * sizeof old, sizeof old);
        float sum = flushed(flushed(old) + flushed(values[i]));
        memcpy(place + i * sizeof sum, &sum, sizeof sum);
    }
}

// The commonest atomics get loops of their own.
static inline void add_lanes(const TsUpdate *update, int64_t (*add)(int64_t, int64_t)) {
    char *const *places = update->places;
    const char *values = update->values;
    for (size_t lane = 0, count = update->type->lanes; lane < count; lane++)
        if (places[lane])
            ts_lane_write(places[lane], 4,
                          add(ts_lane_read(places[lane], 4), ts_lane_read(values + 4 * lane, 4)));
}

static void update_run(const TsUpdate *update, char *place, size_t first, char *olds) {
    TsAccess how = update->instruction->access;
    const TsType *type = update->type;
    int bytes = type->bytes;
    for (size_t lane = first; lane < first + update->run; lane++, place += bytes) {
        size_t at = lane * (size_t)bytes;
        int64_t old = ts_lane_read(place, bytes), value = ts_lane_read(update->values + at, bytes);
        if (!update->expected || old == ts_lane_read(update->expected + at, bytes))
            ts_lane_write(place, bytes,
                          flushes(update) ? add_f32(old, value) : updated(how, type, old, value));
        if (olds)
            ts_lane_write(olds + at, bytes, old);
    }
}

void ts_apply_update(const TsUpdate *update, char *olds) {
    bool adds_lanes =
        !olds && update->run == 1 && update->instruction->access.atomic == TS_ATOMIC_ADD;
    if (adds_lanes && flushes(update)) {
        add_lanes(update, add_f32);
        return;
    }
    if (adds_lanes && update->type->scalar == TS_I32) {
        add_lanes(update, add_i32);
        return;
    }
    char *const *place = update->places;
    for (size_t first = 0; first < update->type->lanes; first += update->run, place++)
        if (*place && !olds && flushes(update))
            add_run_f32(*place, (const float *)update->values + first, update->run);
        else if (*place)
            update_run(update, *place, first, olds);
}
