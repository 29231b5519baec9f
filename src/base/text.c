#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(TsText *text, size_t more) {
    if (text->failed)
        return false;
    if (text->bytes && text->capacity - text->length > more)
        return true;
    size_t capacity = 2 * (text->length + more) + 64;
    char *bytes = realloc(text->bytes, capacity);
    if (!bytes) {
        text->failed = true;
        return false;
    }
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void *ts_text_extend(TsText *text, size_t length) {
    if (!reserve(text, length))
        return NULL;
    text->length += length;
    text->bytes[text->length] = '\0';
    return text->bytes + text->length - length;
}

void ts_text_append(TsText *text, const char *bytes, size_t length) {
    char *room = ts_text_extend(text, length);
    if (room && length)
        memcpy(room, bytes, length);
}

void ts_text_add(TsText *text, const char *format, ...) {
    // Most are short, and so are formatted only once.
    char draft[256];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(draft, sizeof draft, format, values);
    va_end(values);
    char *room = length < 0 ? NULL : ts_text_extend(text, (size_t)length);
    if (room && (size_t)length < sizeof draft) {
        memcpy(room, draft, (size_t)length);
    } else if (room) {
        va_start(values, format);
        vsnprintf(room, (size_t)length + 1, format, values);
        va_end(values);
    }
}

// The length of the well-formed UTF-8 sequence at `bytes`, or 0.
static size_t decode_utf8(const char *bytes, size_t available, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)bytes[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead >= 0xF8 || length > available)
        return 0;
    *code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (uint32_t)(bytes[i] & 0x3F);
    }
    bool surrogate = *code >= 0xD800 && *code < 0xE000;
    return *code < least[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

// With those that break a line, or turn the rest of it round.
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

// The main blocks of combining and of wide characters. `wcwidth` would depend on the locale.
static int columns_of(uint32_t code) {
    static const struct {
        uint32_t first, last;
        int columns;
    } blocks[] = {{0x0300, 0x036F, 0},   {0x1100, 0x115F, 2},  {0x200B, 0x200F, 0},
                  {0x20D0, 0x20FF, 0},   {0x3099, 0x309A, 0},  {0x2E80, 0xA4CF, 2},
                  {0xAC00, 0xD7A3, 2},   {0xF900, 0xFAFF, 2},  {0xFE00, 0xFE0F, 0},
                  {0xFE30, 0xFE6F, 2},   {0xFF00, 0xFF60, 2},  {0xFFE0, 0xFFE6, 2},
                  {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2}};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        if (code >= blocks[i].first && code <= blocks[i].last)
            return blocks[i].columns;
    return 1;
}

// The length of the character at `bytes`, or 0 if its first byte must be escaped.
static size_t decode_visible(const char *bytes, size_t available, uint32_t *code) {
    size_t width = decode_utf8(bytes, available, code);
    return is_control(*code) && *code != '\t' ? 0 : width;
}

void ts_text_add_visible(TsText *text, const char *raw, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t width = decode_visible(raw + at, length - at, &code);
        if (width) {
            ts_text_append(text, raw + at, width);
            at += width;
        } else {
            ts_text_add(text, "\\x%02x", (unsigned char)raw[at++]);
        }
    }
}

void ts_text_add_blanks(TsText *text, const char *raw, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t width = decode_visible(raw + at, length - at, &code);
        if (raw[at] == '\t')
            ts_text_append(text, "\t", 1);
        else
            ts_text_add(text, "%*s", width ? columns_of(code) : (int)strlen("\\xNN"), "");
        at += width ? width : 1;
    }
}

void ts_text_add_json(TsText *text, const char *raw) {
    size_t length = strlen(raw);
    ts_text_append(text, "\"", 1);
    for (size_t at = 0; at < length;) {
        uint32_t code;
        size_t width = decode_utf8(raw + at, length - at, &code);
        if (!width)
            ts_text_add(text, "\\ufffd");
        else if (is_control(code))
            ts_text_add(text, "\\u%04x", code);
        else if (code == '"' || code == '\\')
            ts_text_add(text, "\\%c", (char)code);
        else
            ts_text_append(text, raw + at, width);
        at += width ? width : 1;
    }
    ts_text_append(text, "\"", 1);
}

void ts_text_cut(TsText *text, size_t length) {
    if (length < text->length)
        text->bytes[text->length = length] = '\0';
}

char *ts_text_take(TsText *text) {
    ts_text_append(text, "", 0);
    char *bytes = text->failed ? NULL : text->bytes;
    if (bytes)
        text->bytes = NULL;
    ts_text_free(text);
    return bytes;
}

void ts_text_free(TsText *text) {
    free(text->bytes);
    *text = (TsText){0};
}
