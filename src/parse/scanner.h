// Reads MLIR's tokens on demand. Each function first skips spaces and comments.
#ifndef TILESAN_PARSE_SCANNER_H
#define TILESAN_PARSE_SCANNER_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    TsArena *arena;
    const char *start, *at, *end;
} TsScanner;

_Noreturn void ts_scan_fail(const TsScanner *scanner, const char *expected);

// The next character, or 0 at the end.
char ts_scan_peek(TsScanner *scanner);
bool ts_scan_accept(TsScanner *scanner, const char *literal);
void ts_scan_require(TsScanner *scanner, const char *literal);

// A bare identifier, or one with a sigil: `%x`, `^bb0`, `#loc1`, `!tt.ptr`.
const char *ts_scan_name(TsScanner *scanner);
const char *ts_scan_string(TsScanner *scanner);
const char *ts_scan_number(TsScanner *scanner);
uint32_t ts_scan_count(TsScanner *scanner);

// Skips up to and including the bracket that closes one which was just read.
void ts_scan_to_close(TsScanner *scanner);

#endif
