// Random strided views, against a map of the bytes that they cover.
#include "kernels.h"
#include "memory/view.h"

enum { REACH = 1024, RANK = 3, ROUNDS = 3000 };

typedef struct {
    int32_t counts[RANK];
    int64_t strides[RANK];
} Axes;

static Axes draw_axes(uint64_t *seed, int64_t unit, uint32_t most_count) {
    Axes axes;
    for (int i = 0; i < RANK; i++) {
        axes.counts[i] = 1 + (int32_t)draw(seed, most_count);
        axes.strides[i] = unit * ((int64_t)draw(seed, i ? 16 : 4) - 2);
    }
    return axes;
}

// Marks each byte of the lattice, and returns whether all were marked before.
static bool cover(const TsLattice *lattice, bool *bytes, bool marks) {
    bool was_covered = true;
    for (int32_t lane = 0; lane < lattice->counts[0] * lattice->counts[1] * lattice->counts[2];
         lane++) {
        int64_t offset = lattice->first;
        for (int32_t i = 0, rest = lane; i < RANK; rest /= lattice->counts[i++])
            offset += rest % lattice->counts[i] * lattice->strides[i];
        for (int64_t byte = offset; byte < offset + lattice->bytes; byte++) {
            was_covered &= bytes[byte];
            bytes[byte] |= marks;
        }
    }
    return was_covered;
}

static void views_hold_just_their_bytes(void **state) {
    (void)state;
    TsTrap trap;
    TsArena arena = {.trap = &trap};
    int sure_count = 0;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        int element_bytes = 1 << draw(&seed, 3);
        Axes tensor = draw_axes(&seed, element_bytes, 5);
        bool map[2 * REACH] = {0}, *bytes = map + REACH;
        cover(&(TsLattice){0, element_bytes, RANK, tensor.counts, tensor.strides}, bytes, true);
        int64_t shape[RANK], strides[RANK];
        for (int i = 0; i < RANK; i++) {
            shape[i] = tensor.counts[i];
            strides[i] = tensor.strides[i] / element_bytes;
        }
        TsView view = ts_view_of(&arena, element_bytes, RANK, shape, strides);
        for (int64_t byte = -REACH / 8; byte < REACH / 2; byte++)
            assert_int_equal(ts_view_holds(&view, (TsSpan){byte, byte + 2}),
                             bytes[byte] && bytes[byte + 1]);
        for (int trial = 0; trial < 50; trial++) {
            Axes tile = draw_axes(&seed, element_bytes, 2);
            TsLattice lattice = {(int64_t)draw(&seed, 12) * element_bytes, 1 << draw(&seed, 3),
                                 RANK, tile.counts, tile.strides};
            bool is_sure = ts_view_surely_holds(&view, &lattice);
            assert_true(!is_sure || cover(&lattice, bytes, false));
            sure_count += is_sure && view.rank > 0;
        }
    }
    assert_true(sure_count > 1000);
    ts_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(views_hold_just_their_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
