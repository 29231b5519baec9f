#include "memory/poison.h"

#include <string.h>

void ts_poison(char *memory, size_t bytes) {
    const int64_t word = TS_POISON;
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word)
        memcpy(memory + at, &word, sizeof word);
    for (; at < bytes; at++)
        memory[at] = (char)ts_poison_byte((int64_t)at);
}

// Quick, as it is vectorised.
static bool may_hold_poison(const char *run, int64_t bytes) {
    uint16_t found = 0;
    for (int64_t at = 0; at < bytes; at += 2) {
        uint16_t pair;
        memcpy(&pair, run + at, sizeof pair);
        found |= pair == (uint16_t)TS_POISON;
    }
    return found;
}

static void search(TsUnwritten *found, const char *start, const TsView *view, int64_t element_bytes,
                   int depth, int64_t first) {
    const int64_t word = TS_POISON;
    if (depth < view->rank) {
        TsViewAxis axis = view->axes[depth];
        for (int64_t i = 0; i < axis.size; i++)
            search(found, start, view, element_bytes, depth + 1, first + i * axis.stride);
    } else if (may_hold_poison(start + first, view->run)) {
        for (int64_t at = first; at < first + view->run; at += element_bytes)
            if (memcmp(start + at, &word, (size_t)element_bytes) == 0 && !found->count++)
                found->first = at;
    }
}

TsUnwritten ts_find_unwritten(const char *start, const TsView *view, int64_t element_bytes) {
    TsUnwritten found = {0};
    search(&found, start, view, element_bytes, 0, view->hull.start);
    return found;
}
