// A fixture for code that allocates from an arena, and refuses its input by raising.
#ifndef TILESAN_TESTS_TRAPPED_H
#define TILESAN_TESTS_TRAPPED_H

#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct {
    TsTrap trap;
    TsArena arena;
} Trapped;

static inline int open_trapped(void **state) {
    Trapped *trapped = test_calloc(1, sizeof *trapped);
    trapped->arena.trap = &trapped->trap;
    *state = trapped;
    return 0;
}

static inline int close_trapped(void **state) {
    Trapped *trapped = *state;
    ts_arena_free(&trapped->arena);
    test_free(trapped);
    return 0;
}

#endif
