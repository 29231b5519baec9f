#include "memory/view.h"

#include "base/scalar.h"

#include <stdlib.h>

static int by_rising_stride(const void *a, const void *b) {
    int64_t first = ((const TsViewAxis *)a)->stride, second = ((const TsViewAxis *)b)->stride;
    return (first > second) - (first < second);
}

// Takes axes from the finest up, and folds each into the run or the axis below where it can.
static void merge_axes(TsView *view, TsViewAxis *axes, size_t count) {
    int64_t extent = view->run;
    for (size_t i = 0; i < count; i++) {
        TsViewAxis axis = axes[i], *below = view->rank ? view->axes : NULL;
        axis.inner_extent = extent;
        extent += axis.stride * (axis.size - 1);
        if (!below && axis.stride <= view->run) {
            view->run = extent;
        } else if (below && axis.stride % below->stride == 0 &&
                   axis.stride / below->stride <= below->size) {
            below->size += axis.stride / below->stride * (axis.size - 1);
        } else {
            *--view->axes = axis;
            view->rank++;
        }
    }
    view->hull.end = view->hull.start + extent;
}

// Where rows interleave, place_in_run() may try every combination of those that reach a byte.
static void check_interleaving(TsTrap *trap, const TsView *view) {
    enum { MOST_TRIES = 1 << 20 };
    TsWide tries = 1;
    for (int i = 0; i < view->rank; i++) {
        const TsViewAxis *axis = &view->axes[i];
        int64_t reaching = (axis->inner_extent - 1) / axis->stride + 1;
        tries *= reaching < axis->size ? reaching : axis->size;
        if (tries > MOST_TRIES)
            ts_raise(trap, "a tensor's rows interleave in more ways than the limit of %d",
                     MOST_TRIES);
    }
}

TsView ts_view_of(TsArena *arena, int64_t element_bytes, size_t rank, const int64_t *shape,
                  const int64_t *strides) {
    TsViewAxis moving[TS_MAX_VIEW_RANK];
    size_t count = 0;
    for (size_t i = 0; i < rank; i++)
        if (shape[i] == 0)
            return (TsView){0};
    TsView view = {.run = element_bytes};
    TsWide elements = 1;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] == 1 || strides[i] == 0)
            continue;
        TsWide step = strides[i] < 0 ? -(TsWide)strides[i] : strides[i];
        elements += step * (shape[i] - 1);
        if (elements > TS_MAX_EXTENT / element_bytes)
            ts_raise(arena->trap, "a tensor spans more than the limit of 2^56 bytes");
        moving[count++] = (TsViewAxis){.size = shape[i], .stride = (int64_t)step * element_bytes};
        if (strides[i] < 0)
            view.hull.start += strides[i] * element_bytes * (shape[i] - 1);
    }
    qsort(moving, count, sizeof *moving, by_rising_stride);
    view.axes = TS_NEW(arena, TsViewAxis, count + 1) + count;
    merge_axes(&view, moving, count);
    check_interleaving(arena->trap, &view);
    return view;
}

// How far into its run the byte is, or -1. Only where rows interleave is there a second try.
static int64_t place_in_run(const TsView *view, int depth, int64_t rest) {
    if (depth == view->rank)
        return rest < view->run ? rest : -1;
    const TsViewAxis *axis = &view->axes[depth];
    int64_t index = rest / axis->stride < axis->size ? rest / axis->stride : axis->size - 1;
    for (; index >= 0 && rest - index * axis->stride < axis->inner_extent; index--) {
        int64_t place = place_in_run(view, depth + 1, rest - index * axis->stride);
        if (place >= 0)
            return place;
    }
    return -1;
}

TsSpan ts_view_run_at(const TsView *view, int64_t byte) {
    bool is_near = byte >= view->hull.start && byte < view->hull.end;
    int64_t place = is_near ? place_in_run(view, 0, byte - view->hull.start) : -1;
    return place < 0 ? (TsSpan){0} : (TsSpan){byte - place, byte - place + view->run};
}

bool ts_view_holds(const TsView *view, TsSpan span) {
    while (span.start < span.end) {
        TsSpan run = ts_view_run_at(view, span.start);
        if (run.start == run.end)
            return false;
        span.start = run.end;
    }
    return true;
}

TsSpan ts_lattice_hull(const TsLattice *lattice) {
    TsSpan hull = {lattice->first, lattice->first + lattice->bytes};
    for (int i = 0; i < lattice->rank; i++) {
        int64_t reach = lattice->strides[i] * (lattice->counts[i] - 1);
        *(reach < 0 ? &hull.start : &hull.end) += reach;
    }
    return hull;
}

// Writes `distance` in the view's strides, and adds each digit `times` over to `indices`.
static void add_digits(const TsView *view, int64_t distance, int64_t times, int64_t *indices) {
    for (int i = 0; i < view->rank; i++) {
        indices[i] += distance / view->axes[i].stride * times;
        distance %= view->axes[i].stride;
    }
    indices[view->rank] += distance * times;
}

// If the highest lane is reached with no carry from digit to digit, every lane is in the view.
bool ts_view_surely_holds(const TsView *view, const TsLattice *lattice) {
    TsSpan hull = ts_lattice_hull(lattice);
    if (!ts_span_holds(view->hull, hull))
        return false;
    if (view->rank == 0)
        return true;
    int64_t highest[TS_MAX_VIEW_RANK + 1];
    memset(highest, 0, (size_t)(view->rank + 1) * sizeof *highest);
    add_digits(view, hull.start - view->hull.start, 1, highest);
    for (int i = 0; i < lattice->rank; i++)
        add_digits(view, llabs(lattice->strides[i]), lattice->counts[i] - 1, highest);
    for (int i = 0; i < view->rank; i++)
        if (highest[i] >= view->axes[i].size)
            return false;
    return highest[view->rank] + lattice->bytes <= view->run;
}
