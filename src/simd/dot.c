// Matrix products. `b` is cut into panels a few vectors wide, and a patch of the result, a few rows
// of a panel, stays in registers for the whole of k. Only this file lets the compiler fuse a
// multiply and an add.
#include "simd/level.h"

// A patch, a row of the panel and a lane of `a` must fit in the registers.
#if VECTOR_BYTES == 64 || defined(__aarch64__)
enum { PATCH_ROWS = 6, PANEL_VECTORS = 4 };
#else
enum { PATCH_ROWS = 6, PANEL_VECTORS = 2 };
#endif

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Integers __attribute__((vector_size(VECTOR_BYTES)));

// The lanes of `out` and `b` are packed, and those of `c` are packed or repeat.
typedef struct {
    TsMatrix out, a, b, c;
    size_t m, k;
    TsMatrix next; // the panel of `b` that will be packed after this one; its data may be NULL
} Panel;

typedef void PanelLoop(const Panel *panel, size_t vectors);

// Defines the PanelLoop `name`. It is a macro because a compiler keeps the patch in registers only
// if its type is that of the arithmetic.
#define DEFINE_PANEL_LOOP(name, Lane, Vector)                                                   \
    INLINE void name##_patch(const Panel *panel, size_t row, size_t rows, size_t vectors) {     \
        TsMatrix out = from_lane(panel->out, row, 0), a = from_lane(panel->a, row, 0);          \
        TsMatrix b = panel->b, c = from_lane(panel->c, row, 0);                                 \
        Vector sums[PATCH_ROWS][PANEL_VECTORS];                                                 \
        EACH_VECTOR(i, j) sums[i][j] = (Vector)load_start(c, i, j, sizeof(Lane));               \
        const char *lanes = a.data;                                                             \
        ptrdiff_t down[PATCH_ROWS];                                                             \
        UNROLLED for (size_t i = 0; i < rows; i++) down[i] = held((ptrdiff_t)i * a.row_stride); \
        TWO_BY_TWO for (size_t left = panel->k; left; left--) {                                 \
            EACH_VECTOR(i, j)                                                                   \
            sums[i][j] += *(const Lane *)(lanes + down[i]) * (Vector)load(vector_at(b, 0, j));  \
            lanes += a.lane_stride;                                                             \
            b.data += b.row_stride;                                                             \
        }                                                                                       \
        EACH_VECTOR(i, j) store(vector_at(out, i, j), (Bytes)sums[i][j]);                       \
    }                                                                                           \
    static void name(const Panel *panel, size_t vectors) {                                      \
        cover_panel(name##_patch, panel, vectors);                                              \
    }

#define EACH_VECTOR(i, j) \
    UNROLLED for (size_t i = 0; i < rows; i++) UNROLLED for (size_t j = 0; j < vectors; j++)

INLINE char *vector_at(TsMatrix matrix, size_t row, size_t vector) {
    return from_lane(matrix, row, 0).data + vector * VECTOR_BYTES;
}

INLINE Bytes load_start(TsMatrix c, size_t row, size_t vector, size_t bytes) {
    return c.lane_stride ? load(vector_at(c, row, vector)) : splat(vector_at(c, row, 0), bytes);
}

// Keeps the compiler from working the number out afresh in every turn of a loop.
INLINE ptrdiff_t held(ptrdiff_t number) {
    __asm__("" : "+r"(number));
    return number;
}

typedef void Patch(const Panel *panel, size_t row, size_t rows, size_t vectors);

// Rows that lie far apart come slowly, so a few are asked for during each patch.
INLINE void ask_for_next(const Panel *panel, size_t first, size_t count) {
    enum { CACHE_LINE = 64, TO_SECOND_LEVEL = 2 };
    for (size_t step = first; step < smaller(first + count, panel->k); step++)
        for (size_t at = 0; at < (size_t)PANEL_VECTORS * VECTOR_BYTES; at += CACHE_LINE)
            __builtin_prefetch(from_lane(panel->next, step, 0).data + at, 0, TO_SECOND_LEVEL);
}

INLINE void cover_rows(Patch *patch, const Panel *panel, size_t vectors) {
    size_t row = 0, m = panel->m, asked = panel->next.data ? (panel->k + m - 1) / m : 0;
    // Four rows still keep the multipliers busy, so 8 is better cut as 4 + 4 than as 6 + 2.
    for (; m - row >= PATCH_ROWS && m - row != 8; row += PATCH_ROWS) {
        ask_for_next(panel, row * asked, PATCH_ROWS * asked);
        patch(panel, row, PATCH_ROWS, vectors);
    }
    for (; m - row >= 4; row += 4)
        patch(panel, row, 4, vectors);
    for (; row < m; row++)
        patch(panel, row, 1, vectors);
}

INLINE void cover_panel(Patch *patch, const Panel *panel, size_t vectors) {
    if (vectors == 1)
        cover_rows(patch, panel, 1);
    else if (vectors == 2 || PANEL_VECTORS == 2)
        cover_rows(patch, panel, 2);
    else
        cover_rows(patch, panel, PANEL_VECTORS);
}

DEFINE_PANEL_LOOP(panel_f32, float, Floats)
DEFINE_PANEL_LOOP(panel_f64, double, Doubles)
DEFINE_PANEL_LOOP(panel_i32, uint32_t, Integers)

// A panel is read once for each patch. If that is often, rows that straddle cache lines, or that
// lie far apart and may evict each other, cost more than a copy does.
static bool is_worth_packing(TsMatrix b, size_t m) {
    bool is_aligned = ((uintptr_t)b.data | (size_t)b.row_stride) % VECTOR_BYTES == 0;
    return m > (size_t)2 * PATCH_ROWS && !(is_aligned && (size_t)b.row_stride <= 256);
}

// The last columns, too few for a vector, are padded with zeros and computed aside.
static void multiply_edge(PanelLoop *loop, Panel panel, size_t columns, int bytes, void *scratch) {
    enum { ROWS = 4 * PATCH_ROWS };
    Bytes padded[ROWS] = {0};
    TsMatrix aside = {(char *)padded, VECTOR_BYTES, bytes}, b = {scratch, VECTOR_BYTES, bytes};
    memset(scratch, 0, panel.k * VECTOR_BYTES);
    LEVEL(copy)(b, panel.b, panel.k, columns, bytes);
    for (size_t row = 0; row < panel.m; row += ROWS) {
        size_t rows = smaller(ROWS, panel.m - row);
        LEVEL(copy)(aside, from_lane(panel.c, row, 0), rows, columns, bytes);
        loop(&(Panel){aside, from_lane(panel.a, row, 0), b, aside, rows, panel.k, {0}}, 1);
        LEVEL(copy)(from_lane(panel.out, row, 0), aside, rows, columns, bytes);
    }
}

static void multiply(PanelLoop *loop, Panel whole, size_t n, int bytes, void *scratch) {
    if (whole.c.lane_stride != bytes && whole.c.lane_stride != 0 && n > 1) {
        LEVEL(copy)(whole.out, whole.c, whole.m, n, bytes);
        whole.c = whole.out;
    }
    bool packs = whole.b.lane_stride != bytes || is_worth_packing(whole.b, whole.m);
    size_t lanes = VECTOR_BYTES / (size_t)bytes, vectors = PANEL_VECTORS;
    for (size_t column = 0; column < n; column += vectors * lanes) {
        Panel panel = whole;
        panel.out = from_lane(whole.out, 0, column);
        panel.b = from_lane(whole.b, 0, column);
        panel.c = from_lane(whole.c, 0, column);
        while (vectors * lanes > n - column)
            vectors /= 2;
        if (!vectors) {
            multiply_edge(loop, panel, n - column, bytes, scratch);
            return;
        }
        if (packs) {
            TsMatrix packed = {scratch, (ptrdiff_t)(vectors * VECTOR_BYTES), bytes};
            LEVEL(copy)(packed, panel.b, panel.k, vectors * lanes, bytes);
            panel.b = packed;
            if (whole.b.lane_stride == bytes && column + 2 * vectors * lanes <= n)
                panel.next = from_lane(whole.b, 0, column + vectors * lanes);
        }
        loop(&panel, vectors);
    }
}

#define DEFINE_DOT(name, loop, bytes)                                                             \
    static void name(void *out, TsMatrix a, TsMatrix b, TsMatrix c, size_t m, size_t n, size_t k, \
                     void *scratch) {                                                             \
        TsMatrix result = {out, (ptrdiff_t)n * (bytes), bytes};                                   \
        multiply(loop, (Panel){result, a, b, c, m, k, {0}}, n, bytes, scratch);                   \
    }
DEFINE_DOT(dot_f32, panel_f32, 4)
DEFINE_DOT(dot_f64, panel_f64, 8)
DEFINE_DOT(dot_i32, panel_i32, 4)

TsDot *LEVEL(dot)(TsScalar type) {
    return type == TS_F32 ? dot_f32 : type == TS_F64 ? dot_f64 : type == TS_I32 ? dot_i32 : NULL;
}
