// Memory that is freed all at once. Running out of it raises the arena's trap.
#ifndef TILESAN_BASE_ARENA_H
#define TILESAN_BASE_ARENA_H

#include "base/trap.h"

#include <stddef.h>

typedef struct TsArenaPage TsArenaPage;

// Start from `(TsArena){.trap = trap}`.
typedef struct {
    TsTrap *trap;
    TsArenaPage *pages;
} TsArena;

// Zeroed, and aligned for any type.
void *ts_arena_alloc(TsArena *arena, size_t count, size_t size);
char *ts_arena_string(TsArena *arena, const char *text, size_t length);
void ts_arena_free(TsArena *arena);

#define TS_NEW(arena, type, count) ((type *)ts_arena_alloc(arena, count, sizeof(type)))

// A list that grows in an arena. Pushing may move its items.
#define TS_LIST(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

void *ts_arena_grow(TsArena *arena, void *items, size_t count, size_t *capacity, size_t size);

// `value` must not push to the same list.
#define TS_PUSH(arena, list, value)                                                                \
    do {                                                                                           \
        (list).items = (__typeof__((list).items))ts_arena_grow(arena, (void *)(list).items,        \
                                                               (list).count, &(list).capacity,     \
                                                               sizeof(__typeof__(*(list).items))); \
        (list).items[(list).count] = (value);                                                      \
        (list).count++;                                                                            \
    } while (0)

#endif
