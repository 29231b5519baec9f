// Non-local failure. Whatever runs under a trap allocates only from an arena or a pool, so a jump
// out of it leaks nothing.
#ifndef TILESAN_BASE_TRAP_H
#define TILESAN_BASE_TRAP_H

#include <setjmp.h>

#define TS_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define TS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    jmp_buf jump;
    char message[320];
} TsTrap;

// Returns to the `setjmp(trap->jump)` with `trap->message` set.
_Noreturn void ts_raise(TsTrap *trap, const char *format, ...) TS_PRINTF(2, 3);

#endif
