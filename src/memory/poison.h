// Filling memory with poison, and finding what is still so.
#ifndef TILESAN_MEMORY_POISON_H
#define TILESAN_MEMORY_POISON_H

#include "base/poison_bytes.h"
#include "memory/view.h"

#include <stddef.h>
#include <stdint.h>

void ts_poison(char *memory, size_t bytes);

typedef struct {
    int64_t count;
    int64_t first; // a byte, counted as in the view
} TsUnwritten;

// The elements that are all poison, in a view of elements of 2, 4 or 8 bytes.
TsUnwritten ts_find_unwritten(const char *start, const TsView *view, int64_t element_bytes);

#endif
