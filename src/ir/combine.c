#include "ir/combine.h"

// The body, emitted once on made-up scalars to see what it holds.
typedef struct {
    const TsBody *body;
    TsCode code;
    TsReg first, end; // the registers that it made
    TsReg arguments[TS_MAX_BODY_VALUES], results[TS_MAX_BODY_VALUES];
    bool is_arithmetic;
} Sample;

static const TsType *lane_type(TsBuilder *builder, TsReg tile) {
    return ts_scalar_type(builder, ts_typeof(builder, tile)->scalar);
}

static const Sample *sample_body(TsBuilder *builder, const TsBody *body, const TsReg *tiles,
                                 size_t tile_count) {
    for (size_t i = 1; i < tile_count; i++)
        if (!ts_same_shape(ts_typeof(builder, tiles[i]), ts_typeof(builder, tiles[0])))
            ts_raise(builder->arena->trap, "malformed IR: a body's tiles differ in shape");
    Sample *sample = TS_NEW(builder->arena, Sample, 1);
    sample->body = body;
    sample->first = (TsReg)builder->facts.count;
    ts_begin_trial(builder);
    for (size_t i = 0; i < body->argument_count; i++)
        sample->arguments[i] = ts_variable(builder, lane_type(builder, tiles[i % tile_count]));
    body->emit(body->context, sample->arguments, sample->results);
    sample->code = ts_end_trial(builder);
    sample->end = (TsReg)builder->facts.count;
    sample->is_arithmetic = true;
    for (size_t i = 0; i < sample->code.count; i++) {
        const TsInstruction *instruction = &sample->code.items[i];
        sample->is_arithmetic &= ts_is_lanewise(instruction->op) && instruction->op != TS_OP_PTX &&
                                 ts_typeof(builder, instruction->result)->rank == 0;
    }
    return sample;
}

static TsReg tile_for(TsBuilder *builder, const Sample *sample, const TsReg *tiles, TsReg scalar,
                      const TsType *shape) {
    if (scalar >= sample->first && tiles[scalar - sample->first])
        return tiles[scalar - sample->first];
    return ts_broadcast(builder, scalar, shape);
}

static void emit_on_tiles(TsBuilder *builder, const Sample *sample, const TsReg *arguments,
                          TsReg *results) {
    const TsLocation *location = builder->location;
    const TsType *shape = ts_typeof(builder, arguments[0]);
    TsReg *tiles = TS_NEW(builder->arena, TsReg, sample->end - sample->first);
    for (size_t i = 0; i < sample->body->argument_count; i++)
        tiles[sample->arguments[i] - sample->first] = arguments[i];
    for (size_t at = 0; at < sample->code.count; at++) {
        TsInstruction copy = sample->code.items[at];
        TsReg operands[TS_MAX_OPERANDS];
        for (int i = 0; i < copy.operand_count; i++)
            operands[i] = tile_for(builder, sample, tiles, copy.operands[i], shape);
        copy.operands = operands;
        copy.role = TS_ROLE_BODY;
        builder->location = copy.location;
        const TsType *type = ts_type_like(builder, ts_typeof(builder, copy.result)->scalar, shape);
        tiles[copy.result - sample->first] = ts_emit(builder, type, copy);
    }
    builder->location = location;
    for (size_t i = 0; i < sample->body->result_count; i++)
        results[i] = tile_for(builder, sample, tiles, sample->results[i], shape);
}

static void emit_on_scalars(TsBuilder *builder, const TsBody *body, const TsReg *arguments,
                            TsReg *results) {
    TsRole outer = builder->role;
    builder->role = TS_ROLE_BODY;
    body->emit(body->context, arguments, results);
    builder->role = outer;
}

// A loop over the lanes of a shape, which fills one tile for each of the body's results.
typedef struct {
    TsReg counter, lane;
    uint32_t start, done;
    size_t count;
    TsReg outputs[TS_MAX_BODY_VALUES];
} LaneLoop;

static void begin_lanes(TsBuilder *builder, LaneLoop *loop, const Sample *sample,
                        const TsType *shape) {
    loop->count = sample->body->result_count;
    for (size_t i = 0; i < loop->count; i++) {
        TsScalar scalar = ts_typeof(builder, sample->results[i])->scalar;
        loop->outputs[i] = ts_variable(builder, ts_type_like(builder, scalar, shape));
        ts_assign(builder, loop->outputs[i], ts_integer_like(builder, loop->outputs[i], 0));
    }
    loop->counter = ts_variable(builder, ts_scalar_type(builder, TS_I32));
    ts_assign(builder, loop->counter, ts_integer_like(builder, loop->counter, 0));
    loop->done = ts_new_label(builder);
    loop->start = ts_begin_loop(builder, false);
    loop->lane = ts_take(builder, loop->counter);
    ts_jump_unless(builder, ts_with_integer(builder, TS_OP_SLT, loop->lane, (int64_t)shape->lanes),
                   loop->done);
}

static TsReg get_lane(TsBuilder *builder, TsReg tile, TsReg lane) {
    return ts_emit(builder, lane_type(builder, tile),
                   (TsInstruction){.op = TS_OP_GET_LANE, TS_OPERANDS(tile, lane)});
}

static void end_lanes(TsBuilder *builder, const LaneLoop *loop, const TsReg *scalars,
                      TsReg *results) {
    for (size_t i = 0; i < loop->count; i++)
        ts_emit_in_place(builder, (TsInstruction){.op = TS_OP_SET_LANE,
                                                  .result = loop->outputs[i],
                                                  .result_count = 1,
                                                  TS_OPERANDS(scalars[i], loop->lane)});
    ts_assign(builder, loop->counter, ts_with_integer(builder, TS_OP_ADD, loop->lane, 1));
    ts_end_loop(builder, loop->start);
    ts_place_label(builder, loop->done);
    for (size_t i = 0; i < loop->count; i++)
        results[i] = ts_take(builder, loop->outputs[i]);
}

static void scan_lane_by_lane(TsBuilder *builder, const Sample *sample, TsReg *tiles, int axis) {
    size_t count = sample->body->result_count;
    int last = ts_typeof(builder, tiles[0])->rank - 1;
    TsReg totals[TS_MAX_BODY_VALUES], arguments[TS_MAX_BODY_VALUES], scalars[TS_MAX_BODY_VALUES];
    for (size_t i = 0; i < count; i++) {
        tiles[i] = ts_swap_axes(builder, tiles[i], axis, last);
        totals[i] = ts_variable(builder, lane_type(builder, tiles[i]));
        ts_assign(builder, totals[i], ts_integer_like(builder, totals[i], 0));
    }
    const TsType *shape = ts_typeof(builder, tiles[0]);
    LaneLoop loop;
    begin_lanes(builder, &loop, sample, shape);
    for (size_t i = 0; i < count; i++) {
        arguments[i] = ts_take(builder, totals[i]);
        arguments[count + i] = get_lane(builder, tiles[i], loop.lane);
        ts_assign(builder, totals[i], arguments[count + i]);
    }
    uint32_t combined = ts_new_label(builder);
    TsReg column = ts_with_integer(builder, TS_OP_UREM, loop.lane, shape->dims[last]);
    ts_jump_unless(builder, ts_with_integer(builder, TS_OP_NE, column, 0), combined);
    emit_on_scalars(builder, sample->body, arguments, scalars);
    for (size_t i = 0; i < count; i++)
        ts_assign(builder, totals[i], scalars[i]);
    ts_place_label(builder, combined);
    for (size_t i = 0; i < count; i++) {
        scalars[i] = ts_take(builder, totals[i]);
        ts_assign(builder, totals[i], scalars[i]);
    }
    end_lanes(builder, &loop, scalars, tiles);
    for (size_t i = 0; i < count; i++)
        tiles[i] = ts_swap_axes(builder, tiles[i], axis, last);
}

// Combines `size` lanes from the start of the axis with as many from `distance` further on.
static void combine_slices(TsBuilder *builder, const Sample *sample, const TsReg *tiles, int axis,
                           int32_t distance, int32_t step, int32_t size, TsReg *results) {
    size_t count = sample->body->result_count;
    TsReg arguments[TS_MAX_BODY_VALUES] = {0};
    for (size_t i = 0; i < count; i++) {
        arguments[i] = ts_slice(builder, tiles[i], axis, 0, step, size);
        arguments[count + i] = ts_slice(builder, tiles[i], axis, distance, step, size);
    }
    emit_on_tiles(builder, sample, arguments, results);
}

static bool is_one_fold(const Sample *sample) {
    if (sample->code.count != 1 || sample->body->result_count != 1)
        return false;
    const TsInstruction *only = &sample->code.items[0];
    if (!ts_is_foldable(only->op) || only->result != sample->results[0])
        return false;
    TsReg a = sample->arguments[0], b = sample->arguments[1];
    return (only->operands[0] == a && only->operands[1] == b) ||
           (only->operands[0] == b && only->operands[1] == a);
}

void ts_reduce_with(TsBuilder *builder, const TsBody *body, TsReg *tiles, int axis) {
    int32_t size = ts_axis_size(builder, tiles[0], axis);
    const Sample *sample = sample_body(builder, body, tiles, body->result_count);
    if (is_one_fold(sample)) {
        tiles[0] = ts_reduce(builder, sample->code.items[0].op, tiles[0], axis);
        return;
    }
    TsReg first = tiles[0];
    // Neighbours are paired, so the body need not be commutative.
    for (; sample->is_arithmetic && size % 2 == 0; size /= 2)
        combine_slices(builder, sample, tiles, axis, 1, 2, size / 2, tiles);
    if (size > 1)
        scan_lane_by_lane(builder, sample, tiles, axis);
    for (size_t i = 0; i < body->result_count; i++) {
        TsReg last = ts_drop_axis(builder, ts_slice(builder, tiles[i], axis, size - 1, 1, 1), axis);
        tiles[i] =
            ts_emit(builder, ts_typeof(builder, last),
                    (TsInstruction){.op = TS_OP_REDUCED, .axis = axis, TS_OPERANDS(last, first)});
    }
}

void ts_scan_with(TsBuilder *builder, const TsBody *body, TsReg *tiles, int axis) {
    int32_t size = ts_axis_size(builder, tiles[0], axis);
    const Sample *sample = sample_body(builder, body, tiles, body->result_count);
    if (!sample->is_arithmetic) {
        scan_lane_by_lane(builder, sample, tiles, axis);
        return;
    }
    TsOpcode combine = is_one_fold(sample) ? sample->code.items[0].op : TS_OP_COUNT;
    if (combine == TS_OP_ADD || combine == TS_OP_FADD) {
        tiles[0] = ts_emit(builder, ts_typeof(builder, tiles[0]),
                           (TsInstruction){.op = TS_OP_SCAN,
                                           .role = TS_ROLE_BODY,
                                           .axis = axis,
                                           .combine = combine,
                                           TS_OPERANDS(tiles[0])});
        return;
    }
    for (int32_t done = 1; done < size; done *= 2) {
        TsReg rest[TS_MAX_BODY_VALUES];
        combine_slices(builder, sample, tiles, axis, done, 1, size - done, rest);
        for (size_t i = 0; i < body->result_count; i++)
            tiles[i] =
                ts_concat(builder, ts_slice(builder, tiles[i], axis, 0, 1, done), rest[i], axis);
    }
}

void ts_map_with(TsBuilder *builder, const TsBody *body, const TsReg *tiles, TsReg *results) {
    const Sample *sample = sample_body(builder, body, tiles, body->argument_count);
    if (sample->is_arithmetic) {
        emit_on_tiles(builder, sample, tiles, results);
        return;
    }
    LaneLoop loop;
    TsReg arguments[TS_MAX_BODY_VALUES], scalars[TS_MAX_BODY_VALUES];
    begin_lanes(builder, &loop, sample, ts_typeof(builder, tiles[0]));
    for (size_t i = 0; i < body->argument_count; i++)
        arguments[i] = get_lane(builder, tiles[i], loop.lane);
    emit_on_scalars(builder, body, arguments, scalars);
    end_lanes(builder, &loop, scalars, results);
}
