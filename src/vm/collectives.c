// Combines many lanes into one. The order of a float sum depends on the tile's shape alone, never
// on its form.
#include "vm/evaluate.h"
#include "vm/partner.h"

enum { LEAST_SHARED_ROWS = 32, LEAST_SHARED_TERMS = 1 << 19 };

// Halves the middle axis of [outer][size][inner] until one row of it is left, in `out`.
static void reduce_by_halves(TsPool *pool, TsLoop *loop, char *out, const char *rows, size_t outer,
                             size_t size, size_t inner, size_t lane_bytes) {
    size_t row_bytes = inner * lane_bytes;
    char *halves[] = {ts_scratch(pool, outer * (size / 2) * row_bytes)->data,
                      ts_scratch(pool, outer * (size / 2) * row_bytes)->data};
    for (int turn = 0; size > 1; size /= 2, turn ^= 1) {
        size_t half = size / 2;
        ptrdiff_t slab = (ptrdiff_t)(size * row_bytes);
        char *to = half == 1 ? out : halves[turn];
        loop(to, (TsRows[]){{rows, slab, false}, {rows + half * row_bytes, slab, false}}, outer,
             half * inner);
        for (size_t i = 0; size % 2 && i < outer; i++) {
            char *first = to + i * half * row_bytes;
            const char *odd = rows + ((i + 1) * size - 1) * row_bytes;
            loop(first, (TsRows[]){{first, 0, false}, {odd, 0, false}}, 1, inner);
        }
        rows = to;
    }
}

static TsTile *reduce(TsPool *pool, TsStep step) {
    const TsTile *tile = ts_packed(pool, step.operands[0]);
    const TsType *type = step.type;
    TsOpcode combine = step.instruction->combine;
    size_t size = (size_t)tile->type->dims[step.instruction->axis], inner = 1;
    for (int axis = step.instruction->axis; axis < type->rank; axis++)
        inner *= (size_t)type->dims[axis];
    TsTile *result = ts_new_lanes(pool, type, type->dims);
    if (size == 1)
        memcpy(result->data, tile->data, type->lanes * (size_t)type->bytes);
    else if (inner == 1)
        pool->simd->fold(combine, type->scalar)(result->data, tile->data,
                                                (ptrdiff_t)size * type->bytes, type->lanes, size);
    else
        reduce_by_halves(pool, pool->simd->lanewise(combine, type->scalar), result->data,
                         tile->data, type->lanes / inner, size, inner, (size_t)type->bytes);
    return result;
}

static TsMatrix matrix_of(const TsTile *tile, size_t batch) {
    TsMatrix matrix = {tile->data, tile->strides[tile->rank - 2], tile->strides[tile->rank - 1]};
    for (int axis = tile->rank - 2; axis--; batch /= (size_t)tile->type->dims[axis])
        matrix.data += (int64_t)(batch % (size_t)tile->type->dims[axis]) * tile->strides[axis];
    return matrix;
}

typedef struct {
    TsDot *multiply;
    TsMatrix out, a, b, c;
    size_t m, n, k;
    void *scratch;
} Product;

static void multiply(const void *work) {
    const Product *p = work;
    p->multiply(p->out.data, p->a, p->b, p->c, p->m, p->n, p->k, p->scratch);
}

// Each sum is taken in the same order, however the rows are shared out.
static void multiply_with(TsPartner *partner, Product upper, void *scratch) {
    Product lower = upper;
    upper.m /= 2;
    lower.m -= upper.m;
    lower.scratch = scratch;
    TsMatrix *cut[] = {&lower.out, &lower.a, &lower.c};
    for (size_t i = 0; i < TS_COUNT(cut); i++)
        cut[i]->data += (ptrdiff_t)upper.m * cut[i]->row_stride;
    ts_share(partner, multiply, &upper, &lower);
}

static TsTile *dot(TsPool *pool, TsStep step) {
    const TsType *type = step.type;
    const TsTile *a = ts_strided(pool, step.operands[0]), *b = ts_strided(pool, step.operands[1]);
    const TsTile *c = ts_strided(pool, step.operands[2]);
    size_t m = (size_t)type->dims[type->rank - 2], n = (size_t)type->dims[type->rank - 1];
    size_t k = (size_t)a->type->dims[type->rank - 1];
    TsTile *result = ts_lanes_over(pool, c == a || c == b ? NULL : pool->spent, type, type->dims);
    size_t scratch_bytes = ts_dot_scratch_bytes(n, k, type->bytes);
    bool is_shared = pool->partner && m >= LEAST_SHARED_ROWS && m * n * k >= LEAST_SHARED_TERMS;
    void *scratch = ts_scratch(pool, scratch_bytes)->data;
    void *other_scratch = is_shared ? ts_scratch(pool, scratch_bytes)->data : NULL;
    for (size_t batch = 0; batch < type->lanes / (m * n); batch++) {
        Product product = {pool->simd->dot(type->scalar),
                           matrix_of(result, batch),
                           matrix_of(a, batch),
                           matrix_of(b, batch),
                           matrix_of(c, batch),
                           m,
                           n,
                           k,
                           scratch};
        if (is_shared)
            multiply_with(pool->partner, product, other_scratch);
        else
            multiply(&product);
    }
    return result;
}

static TsTile *histogram(TsPool *pool, TsStep step) {
    const TsTile *values = ts_packed(pool, step.operands[0]);
    const char *mask = ts_packed(pool, step.operands[1])->data;
    TsTile *result = ts_new_lanes(pool, step.type, step.type->dims);
    int32_t *bins = memset(result->data, 0, step.type->lanes * sizeof *bins);
    int bytes = values->type->bytes;
    for (size_t lane = 0; lane < values->type->lanes; lane++) {
        uint64_t bin =
            ts_lane_unsigned(bytes, ts_lane_read(values->data + lane * (size_t)bytes, bytes));
        if (mask[lane] && bin < step.type->lanes)
            bins[bin]++;
    }
    return result;
}

TsTile *ts_evaluate_collective(TsPool *pool, TsStep step) {
    switch (step.instruction->op) {
    case TS_OP_REDUCE: return reduce(pool, step);
    case TS_OP_SCAN: return ts_evaluate_scan(pool, step);
    case TS_OP_DOT: return dot(pool, step);
    default: return histogram(pool, step);
    }
}
