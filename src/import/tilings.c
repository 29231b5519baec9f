#include "import/tilings.h"

enum { MOST_BYTES = 1 << 22, CHUNK_BYTES = 16, BANK_ROW_BYTES = 128 };

TsTiling ts_new_tiling(TsArena *arena, TsShape shape, int lane_bytes) {
    TsTiling tiling = {.shape = shape, .lane_bytes = lane_bytes, .bytes = lane_bytes};
    int64_t bytes = lane_bytes;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 1 || shape.dims[axis] > MOST_BYTES / bytes)
            ts_raise(arena->trap, "a reinterpreted buffer is larger than the limit of %d bytes",
                     MOST_BYTES);
        bytes *= shape.dims[axis];
        tiling.steps[axis] = TS_NEW(arena, int64_t, (size_t)shape.dims[axis]);
        tiling.flips[axis] = TS_NEW(arena, int64_t, (size_t)shape.dims[axis]);
        tiling.laid[axis] = 1;
    }
    return tiling;
}

void ts_lay_out(TsTiling *tiling, int axis, int64_t size) {
    int64_t laid = tiling->laid[axis], repeats = size / laid + (size % laid > 0);
    if (repeats <= 1 || repeats > MOST_BYTES || tiling->bytes > MOST_BYTES)
        return;
    for (int64_t i = 0; i < tiling->shape.dims[axis]; i++)
        tiling->steps[axis][i] += i / laid % repeats * tiling->bytes;
    tiling->laid[axis] *= repeats;
    tiling->bytes *= repeats;
}

void ts_swizzle(TsTiling *tiling, int64_t row_bytes) {
    int64_t chunks = row_bytes / CHUNK_BYTES;
    for (int axis = 0; chunks > 1 && axis < tiling->shape.rank; axis++)
        for (int64_t i = 0; i < tiling->shape.dims[axis]; i++)
            tiling->flips[axis][i] = tiling->steps[axis][i] / BANK_ROW_BYTES % chunks * CHUNK_BYTES;
}

// Lanes are counted in row-major order.
static int64_t place_of(const TsTiling *tiling, int64_t lane) {
    int64_t sum = 0, flips = 0;
    for (int axis = tiling->shape.rank; axis--; lane /= tiling->shape.dims[axis]) {
        sum += tiling->steps[axis][lane % tiling->shape.dims[axis]];
        flips ^= tiling->flips[axis][lane % tiling->shape.dims[axis]];
    }
    return sum ^ flips;
}

static int64_t granule_place(const TsTiling *tiling, int64_t number, int granule) {
    int64_t byte = number * granule;
    return (place_of(tiling, byte / tiling->lane_bytes) + byte % tiling->lane_bytes) / granule;
}

static int64_t granule_count(const TsTiling *tiling, int granule) {
    return ts_element_count(&tiling->shape) * tiling->lane_bytes / granule;
}

static bool go_in_pairs(const int32_t *sources, int64_t count) {
    bool holds = count % 2 == 0;
    for (int64_t i = 0; holds && i < count; i += 2)
        holds = sources[i] % 2 == 0 && sources[i + 1] == sources[i] + 1;
    return holds;
}

TsTransform ts_retiling(TsArena *arena, const TsTiling *from, const TsTiling *to) {
    TsTransform view = {TS_REINTERPRET, .shape = to->shape, .lane_bytes = to->lane_bytes};
    int granule = from->lane_bytes < to->lane_bytes ? from->lane_bytes : to->lane_bytes;
    int64_t count = granule_count(to, granule);
    int64_t places = (from->bytes < MOST_BYTES ? from->bytes : MOST_BYTES) / granule;
    int32_t *owners = TS_NEW(arena, int32_t, (size_t)places); // counted from 1
    for (int64_t i = granule_count(from, granule); i--;) {
        uint64_t place = (uint64_t)granule_place(from, i, granule);
        if (place < (uint64_t)places)
            owners[place] = (int32_t)i + 1;
    }
    int32_t *sources = TS_NEW(arena, int32_t, (size_t)count);
    bool is_in_order = true;
    for (int64_t i = 0; i < count; i++) {
        uint64_t place = (uint64_t)granule_place(to, i, granule);
        if (place >= (uint64_t)places || !owners[place])
            ts_raise(arena->trap, "a reinterpreted view reaches bytes that are no part of the view "
                                  "that it is made from, which is not supported");
        sources[i] = owners[place] - 1;
        is_in_order &= sources[i] == i;
    }
    if (is_in_order)
        return view;
    for (; go_in_pairs(sources, count); granule *= 2) {
        count /= 2;
        for (int64_t i = 0; i < count; i++)
            sources[i] = sources[2 * i] / 2;
    }
    view.sources = sources;
    view.granule = granule;
    return view;
}
