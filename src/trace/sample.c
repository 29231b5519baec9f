#include "trace/sample.h"

typedef struct {
    int64_t first, last;
} Ids;

// The i-th is i * (count - 1) / (spread - 1), rounded down.
static int64_t next_spread(int64_t spread, int64_t count, int64_t from) {
    if (spread >= count || from >= count || (spread && !from))
        return from;
    if (spread < 2)
        return count;
    TsWide i = ((TsWide)from * (spread - 1) + count - 2) / (count - 1);
    return (int64_t)(i * (count - 1) / (spread - 1));
}

// Empty if none of them exists.
static Ids ids_along(const TsChoice *choice, int axis, int64_t size) {
    if (axis && axis >= choice->rank)
        return (Ids){0, 0};
    int64_t first = choice->first[axis], last = choice->last[axis];
    first += first < 0 ? size : 0;
    last += last < 0 ? size : 0;
    return (Ids){first < 0 ? 0 : first, last < size ? last : size - 1};
}

static bool holds(Ids ids, int64_t id) {
    return ids.first <= id && id <= ids.last;
}

static bool is_chosen(const TsChoice *choice, TsGridPoint point) {
    if (!choice->rank)
        return holds(ids_along(choice, 0, point.count), point.number);
    bool is_in = true;
    for (int axis = 0; is_in && axis < TS_MAX_GRID_RANK; axis++)
        is_in = axis < point.rank
                    ? holds(ids_along(choice, axis, point.sizes[axis]), point.ids[axis])
                    : holds(ids_along(choice, axis, 1), 0);
    return is_in;
}

bool ts_is_sampled(const TsSample *sample, TsGridPoint point) {
    for (int64_t i = 0; i < sample->choice_count; i++)
        if (is_chosen(&sample->choices[i], point))
            return true;
    return next_spread(sample->spread, point.count, point.number) == point.number;
}

// Among the axes up to `axis`, where one step along that one is `inner` programs; -1 if none is.
static int64_t next_in_box(const TsChoice *choice, const int32_t *sizes, int axis, int64_t inner,
                           int64_t from) {
    if (axis < 0)
        return 0;
    Ids ids = ids_along(choice, axis, sizes[axis]);
    int64_t own = from / inner, start = own > ids.first ? own : ids.first;
    for (int64_t id = start; id <= ids.last && id <= start + 1; id++) {
        int64_t rest = next_in_box(choice, sizes, axis - 1, axis ? inner / sizes[axis - 1] : 1,
                                   id == own ? from % inner : 0);
        if (rest >= 0)
            return id * inner + rest;
    }
    return -1;
}

static int64_t next_chosen(const TsChoice *choice, const int32_t *sizes, int64_t count,
                           int64_t from) {
    if (!choice->rank) {
        Ids ids = ids_along(choice, 0, count);
        int64_t next = from > ids.first ? from : ids.first;
        return next <= ids.last ? next : -1;
    }
    for (int axis = 3; axis < choice->rank; axis++)
        if (!holds(ids_along(choice, axis, 1), 0))
            return -1;
    return next_in_box(choice, sizes, 2, count / sizes[2], from);
}

int64_t ts_next_sampled(const TsSample *sample, const int32_t *sizes, int64_t from) {
    int64_t count = (int64_t)sizes[0] * sizes[1] * sizes[2];
    if (from >= count)
        return count;
    int64_t least = next_spread(sample->spread, count, from);
    for (int64_t i = 0; i < sample->choice_count; i++) {
        int64_t next = next_chosen(&sample->choices[i], sizes, count, from);
        least = next >= 0 && next < least ? next : least;
    }
    return least;
}
