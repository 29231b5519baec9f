#include "base/arena.h"

#include "base/redzone.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PAGE_BYTES = 4 << 10, LARGEST_PAGE_BYTES = 1 << 20, ALIGNMENT = alignof(max_align_t) };

// Past it, the system would sooner end the process than refuse.
enum { MOST_GIBIBYTES = 16 };

struct TsArenaPage {
    TsArenaPage *next;
    size_t used, capacity;
    size_t total; // the capacities of this page and of those before it
    alignas(max_align_t) char bytes[];
};

static TsArenaPage *add_page(TsArena *arena, size_t needed) {
    size_t capacity = arena->pages ? arena->pages->capacity * 2 : FIRST_PAGE_BYTES;
    capacity = capacity > LARGEST_PAGE_BYTES ? LARGEST_PAGE_BYTES : capacity;
    capacity = capacity < needed ? needed : capacity;
    size_t total = capacity + (arena->pages ? arena->pages->total : 0);
    if (total > (size_t)MOST_GIBIBYTES << 30)
        ts_raise(arena->trap, "the kernel needs more working memory than the limit of %d GiB",
                 MOST_GIBIBYTES);
    TsArenaPage *page = malloc(sizeof *page + capacity);
    if (!page)
        ts_raise(arena->trap, "out of memory");
    *page = (TsArenaPage){.next = arena->pages, .capacity = capacity, .total = total};
    TS_FORBID(page->bytes, capacity);
    arena->pages = page;
    return page;
}

void *ts_arena_alloc(TsArena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        ts_raise(arena->trap, "out of memory");
    size_t room = (bytes + TS_REDZONE_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    TsArenaPage *page = arena->pages;
    if (!page || page->capacity - page->used < room)
        page = add_page(arena, room);
    void *memory = page->bytes + page->used;
    page->used += room;
    TS_ALLOW(memory, bytes);
    return memset(memory, 0, bytes);
}

char *ts_arena_string(TsArena *arena, const char *text, size_t length) {
    return memcpy(ts_arena_alloc(arena, length + 1, 1), text, length);
}

void *ts_arena_grow(TsArena *arena, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    size_t larger = count ? count * 2 : 4;
    void *moved = ts_arena_alloc(arena, larger, size);
    *capacity = larger;
    return count ? memcpy(moved, items, count * size) : moved;
}

void ts_arena_free(TsArena *arena) {
    while (arena->pages) {
        TsArenaPage *page = arena->pages;
        arena->pages = page->next;
        free(page);
    }
}
