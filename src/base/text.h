// A growing string on the heap. A failed allocation is remembered, so writers need no checks.
#ifndef TILESAN_BASE_TEXT_H
#define TILESAN_BASE_TEXT_H

#include "base/trap.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *bytes;
    size_t length, capacity;
    bool failed;
} TsText;

void ts_text_append(TsText *text, const char *bytes, size_t length);
// Lengthens it by that many bytes, for the caller to fill; NULL if memory ran out.
void *ts_text_extend(TsText *text, size_t length);
void ts_text_add(TsText *text, const char *format, ...) TS_PRINTF(2, 3);

// Adds users' text so that a terminal shows it and does not obey it: control characters and
// broken UTF-8 become `\xNN`.
void ts_text_add_visible(TsText *text, const char *raw, size_t length);

// Adds blanks as wide as that text is on a terminal. Tabs are kept, as their width is not known.
void ts_text_add_blanks(TsText *text, const char *raw, size_t length);

// Adds a JSON string, with its quotes.
void ts_text_add_json(TsText *text, const char *raw);

// Keeps that many of its bytes.
void ts_text_cut(TsText *text, size_t length);

// Gives up the string, for the caller to free; NULL if memory ran out.
char *ts_text_take(TsText *text);
void ts_text_free(TsText *text);

#endif
