// A long array of which little is used: its pages are made, zeroed, when they are first wanted.
#ifndef TILESAN_BASE_SPARSE_H
#define TILESAN_BASE_SPARSE_H

#include <stddef.h>

// Start from `(TsSparse){.page_count = n, .page_bytes = m}`.
typedef struct {
    size_t page_count, page_bytes;
    void **pages; // NULL until there is one
} TsSparse;

// NULL if it has not been made.
static inline void *ts_sparse_page(const TsSparse *sparse, size_t index) {
    return sparse->pages ? sparse->pages[index] : NULL;
}

// NULL if memory ran out.
void *ts_sparse_make_page(TsSparse *sparse, size_t index);

// Leaves it as it started.
void ts_sparse_clear(TsSparse *sparse);

#endif
