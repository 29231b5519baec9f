// The recorder's arithmetic, held to plain loops on random grids and tiles.
#include "base/mix.h"
#include "trace/recorder.h"
#include "trace/rows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { ROUNDS = 2000, MOST_RANK = 4, MOST_SIZE = 4, MOST_LANES = 256 };

static uint64_t seed;

static int32_t below(int32_t end) {
    return (int32_t)(ts_mix(++seed) % (uint64_t)end);
}

static TsChoice random_choice(void) {
    TsChoice choice = {.rank = below(5)};
    for (int axis = 0; axis < 4; axis++) {
        choice.first[axis] = below(choice.rank ? 4 : 30) - 1;
        choice.last[axis] = choice.first[axis] + below(3);
    }
    return choice;
}

static void the_next_sampled_program_is_the_first_that_a_search_finds(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int32_t sizes[] = {1 + below(6), 1 + below(3), 1 + below(3)};
        TsChoice choices[] = {random_choice(), random_choice()};
        TsSample sample = {.spread = below(12), .choices = choices, .choice_count = below(3)};
        int32_t count = sizes[0] * sizes[1] * sizes[2], next = count, sampled = 0;
        for (int32_t number = count; number--;) {
            int32_t ids[] = {number % sizes[0], number / sizes[0] % sizes[1],
                             number / sizes[0] / sizes[1]};
            next =
                ts_is_sampled(&sample, (TsGridPoint){3, ids, sizes, number, count}) ? number : next;
            sampled += next == number;
            assert_int_equal(ts_next_sampled(&sample, sizes, number), next);
        }
        if (!sample.choice_count)
            assert_int_equal(sampled, sample.spread < count ? sample.spread : count);
    }
}

static void the_largest_grid_is_spread_to_its_end(void **state) {
    (void)state;
    int32_t sizes[] = {INT32_MAX, INT32_MAX, 2};
    int64_t last = (int64_t)INT32_MAX * INT32_MAX * 2 - 1;
    assert_int_equal(ts_next_sampled(&(TsSample){.spread = 3}, sizes, 1), last / 2);
    assert_int_equal(ts_next_sampled(&(TsSample){.spread = 3}, sizes, last / 2 + 1), last);
}

typedef struct {
    TsSpread lazy, dense;
    int64_t terms[MOST_RANK][MOST_SIZE], offsets[MOST_LANES];
    uint8_t states[MOST_LANES];
} Tile;

static void make_random(Tile *tile) {
    TsSpread *lazy = &tile->lazy;
    *lazy = (TsSpread){.rank = below(MOST_RANK + 1),
                       .lane_bytes = 1,
                       .base = below(9) - 4,
                       .inside = (TsLaneState)below(TS_LANE_PADDING),
                       .outside = below(2) ? TS_LANE_MASKED : TS_LANE_PADDING};
    lazy->inside = lazy->inside == TS_LANE_MASKED ? TS_LANE_ACTIVE : lazy->inside;
    for (int axis = 0; axis < lazy->rank; axis++) {
        int32_t size = 1 + below(MOST_SIZE), start = below(2) * below(size);
        for (int32_t i = 0; i < size; i++)
            tile->terms[axis][i] = below(5);
        lazy->axes[axis] = (TsSpreadAxis){size, start, size - below(2) * below(size - start + 1),
                                          below(7) - 2, below(3) ? NULL : tile->terms[axis]};
    }
    for (size_t lane = 0; lane < ts_lanes_in(lazy); lane++) {
        size_t rest = lane;
        tile->offsets[lane] = lazy->base;
        tile->states[lane] = (uint8_t)lazy->inside;
        for (int number = lazy->rank; number--; rest /= (size_t)lazy->axes[number].size) {
            const TsSpreadAxis *axis = &lazy->axes[number];
            int32_t index = (int32_t)(rest % (size_t)axis->size);
            tile->offsets[lane] += axis->terms ? axis->terms[index] : axis->stride * index;
            if (index < axis->start || index >= axis->end)
                tile->states[lane] = (uint8_t)lazy->outside;
        }
    }
    tile->dense = *lazy;
    tile->dense.offsets = tile->offsets;
    tile->dense.states = tile->states;
}

static void assert_holds_the_lanes(const TsText *words, const Tile *tile) {
    TsSpread read;
    TsRows rows;
    size_t lane = 0;
    ts_unpack_lanes(words->bytes, &read);
    for (ts_start_rows(&rows, &read, NULL); ts_next_row(&rows);) {
        for (int32_t i = 0; i < rows.along.size; i++, lane++) {
            assert_int_equal(ts_offset_in_row(&rows, i), tile->offsets[lane]);
            assert_int_equal(ts_state_in_row(&rows, i), tile->states[lane]);
        }
    }
    assert_int_equal(lane, ts_lanes_in(&tile->dense));
    TsLaneCounts of_words = ts_count_lanes(&read), of_each = ts_count_lanes(&tile->dense);
    assert_memory_equal(&of_words, &of_each, sizeof of_each);
}

static void lanes_are_packed_alike_in_whichever_form_they_come(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        Tile tile;
        make_random(&tile);
        TsText lazy = {0}, dense = {0}, odd = {0};
        ts_pack_lanes(&lazy, &tile.lazy);
        ts_pack_lanes(&dense, &tile.dense);
        assert_int_equal(lazy.length, dense.length);
        assert_memory_equal(lazy.bytes, dense.bytes, lazy.length);
        assert_holds_the_lanes(&lazy, &tile);

        int32_t lanes = (int32_t)ts_lanes_in(&tile.dense);
        tile.offsets[below(lanes)] = below(2) ? TS_NOWHERE : below(9);
        tile.states[below(lanes)] = (uint8_t)below(TS_LANE_PADDING + 1);
        ts_pack_lanes(&odd, &tile.dense);
        assert_holds_the_lanes(&odd, &tile);
        ts_text_free(&lazy);
        ts_text_free(&dense);
        ts_text_free(&odd);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_sampled_program_is_the_first_that_a_search_finds),
        cmocka_unit_test(the_largest_grid_is_spread_to_its_end),
        cmocka_unit_test(lanes_are_packed_alike_in_whichever_form_they_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
