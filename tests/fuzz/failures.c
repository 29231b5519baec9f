#include "failures.h"

#include "base/arena.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>

static Failure planned;
static _Atomic int64_t calls, blocks;

void plan_failure(Failure failure) {
    planned = failure;
    calls = 0;
}

bool end_failure(void) {
    bool has_happened = planned.number && calls >= planned.number;
    planned = (Failure){0};
    return has_happened;
}

int64_t live_blocks(void) {
    return blocks;
}

static bool fails(void) {
    int64_t number = planned.number ? ++calls : -1;
    if (planned.is_lasting ? number < planned.number : number != planned.number)
        return false;
    errno = ENOMEM;
    return true;
}

// Relaxed, or ThreadSanitizer would take each allocation for a synchronisation.
static void count_blocks(int64_t more) {
    atomic_fetch_add_explicit(&blocks, more, memory_order_relaxed);
}

static void *counted(void *block) {
    count_blocks(block != NULL);
    return block;
}

static void enter_arena(const TsArena *arena) {
    if (planned.is_in_arenas && fails())
        ts_raise(arena->trap, "out of memory");
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker names these.
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t bytes) {
    return fails() ? NULL : counted(__real_malloc(bytes));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t bytes) {
    return fails() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

WRAP(void *, realloc, void *block, size_t bytes) {
    return fails() ? NULL : block ? __real_realloc(block, bytes) : counted(__real_malloc(bytes));
}

WRAP(void, free, void *block) {
    count_blocks(-(block != NULL));
    __real_free(block);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *state) {
    return fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, state);
}

WRAP(locale_t, newlocale, int mask, const char *name, locale_t base) {
    return fails() ? (locale_t)0 : __real_newlocale(mask, name, base);
}

WRAP(void *, ts_arena_alloc, TsArena *arena, size_t count, size_t size) {
    enter_arena(arena);
    return __real_ts_arena_alloc(arena, count, size);
}

WRAP(char *, ts_arena_string, TsArena *arena, const char *text, size_t length) {
    enter_arena(arena);
    return __real_ts_arena_string(arena, text, length);
}

WRAP(void *, ts_arena_grow, TsArena *arena, void *items, size_t count, size_t *capacity,
     size_t size) {
    if (count == *capacity)
        enter_arena(arena);
    return __real_ts_arena_grow(arena, items, count, capacity, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
