#include "api/reads.h"

typedef struct {
    TsTrap trap;
    TsArena arena;
} Search;

static const TsUnwritten invalid = {.count = -1};

static bool is_well_formed(const tilesan_floats *tensor) {
    size_t width = tensor->element_bytes;
    if ((width != 2 && width != 4 && width != 8) || tensor->rank > TS_MAX_VIEW_RANK ||
        (tensor->rank && (!tensor->shape || !tensor->strides)))
        return false;
    for (size_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] < 0)
            return false;
    return tensor->memory && tensor->bytes <= TS_MAX_EXTENT && tensor->offset <= tensor->bytes;
}

static TsUnwritten search_in(TsArena *arena, const tilesan_floats *tensor) {
    int64_t start = (int64_t)tensor->offset, width = (int64_t)tensor->element_bytes;
    TsView view = ts_view_of(arena, width, tensor->rank, tensor->shape, tensor->strides);
    if (!ts_span_holds((TsSpan){-start, (int64_t)tensor->bytes - start}, view.hull))
        return invalid;
    return ts_find_unwritten((const char *)tensor->memory + start, &view, width);
}

static TsUnwritten try_search(Search *search, const tilesan_floats *tensor) {
    if (setjmp(search->trap.jump))
        return invalid;
    return search_in(&search->arena, tensor);
}

TsUnwritten ts_unwritten_in(const tilesan_floats *tensor) {
    if (!tensor || !is_well_formed(tensor))
        return invalid;
    Search search = {.arena.trap = &search.trap};
    TsUnwritten found = try_search(&search, tensor);
    ts_arena_free(&search.arena);
    return found;
}

int64_t tilesan_count_unwritten(const tilesan_floats *tensor) {
    return ts_unwritten_in(tensor).count;
}
