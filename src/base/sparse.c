#include "base/sparse.h"

#include <stdlib.h>

void *ts_sparse_make_page(TsSparse *sparse, size_t index) {
    if (!sparse->pages)
        sparse->pages = (void **)calloc(sparse->page_count, sizeof *sparse->pages);
    if (sparse->pages && !sparse->pages[index])
        sparse->pages[index] = calloc(1, sparse->page_bytes);
    return ts_sparse_page(sparse, index);
}

void ts_sparse_clear(TsSparse *sparse) {
    for (size_t i = 0; sparse->pages && i < sparse->page_count; i++)
        if (sparse->pages[i])
            free(sparse->pages[i]);
    free((void *)sparse->pages);
    sparse->pages = NULL;
}
