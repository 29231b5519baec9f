#include "parse/scanner.h"

#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static int hex_digit(char c) {
    int letter = (c | 0x20) - 'a';
    return is_digit(c) ? c - '0' : letter >= 0 && letter < 6 ? letter + 10 : -1;
}

void ts_scan_fail(const TsScanner *scanner, const char *expected) {
    size_t line = 1;
    for (const char *at = scanner->start; at < scanner->at; at++)
        line += *at == '\n';
    ts_raise(scanner->arena->trap, "malformed MLIR at its line %zu: expected %s", line, expected);
}

char ts_scan_peek(TsScanner *scanner) {
    while (scanner->at < scanner->end) {
        char c = *scanner->at;
        if (c == '/' && scanner->end - scanner->at > 1 && scanner->at[1] == '/') {
            while (scanner->at < scanner->end && *scanner->at != '\n')
                scanner->at++;
        } else if (c == ' ' || c == '\n' || c == '\r' || c == '\t') {
            scanner->at++;
        } else {
            return c;
        }
    }
    return '\0';
}

bool ts_scan_accept(TsScanner *scanner, const char *literal) {
    if (ts_scan_peek(scanner) != literal[0])
        return false;
    size_t length = strlen(literal);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, literal, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

void ts_scan_require(TsScanner *scanner, const char *literal) {
    if (!ts_scan_accept(scanner, literal))
        ts_scan_fail(scanner, literal);
}

const char *ts_scan_name(TsScanner *scanner) {
    char sigil = ts_scan_peek(scanner);
    const char *start = scanner->at;
    scanner->at += is_one_of(sigil, "%^#!");
    const char *first = scanner->at;
    while (scanner->at < scanner->end && (is_letter(*scanner->at) || is_digit(*scanner->at) ||
                                          is_one_of(*scanner->at, sigil == '%' ? "_$.-" : "_$.")))
        scanner->at++;
    if (scanner->at == first)
        ts_scan_fail(scanner, "a name");
    return ts_arena_string(scanner->arena, start, (size_t)(scanner->at - start));
}

const char *ts_scan_string(TsScanner *scanner) {
    ts_scan_require(scanner, "\"");
    const char *close = scanner->at;
    while (close < scanner->end && *close != '"')
        close += *close == '\\' && close + 1 < scanner->end ? 2 : 1;
    if (close == scanner->end)
        ts_scan_fail(scanner, "the end of a string");
    char *string = TS_NEW(scanner->arena, char, (size_t)(close - scanner->at) + 1), *out = string;
    for (const char *at = scanner->at; at < close; at++) {
        if (*at != '\\') {
            *out++ = *at;
        } else if (close - at > 2 && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0) {
            *out++ = (char)(hex_digit(at[1]) * 16 + hex_digit(at[2]));
            at += 2;
        } else {
            at++;
            *out++ = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at);
        }
    }
    scanner->at = close + 1;
    return string;
}

const char *ts_scan_number(TsScanner *scanner) {
    ts_scan_peek(scanner);
    const char *start = scanner->at;
    while (scanner->at < scanner->end &&
           (hex_digit(*scanner->at) >= 0 || is_one_of(*scanner->at, "x.+-")))
        scanner->at++;
    if (scanner->at == start)
        ts_scan_fail(scanner, "a number");
    return ts_arena_string(scanner->arena, start, (size_t)(scanner->at - start));
}

uint32_t ts_scan_count(TsScanner *scanner) {
    if (!is_digit(ts_scan_peek(scanner)))
        ts_scan_fail(scanner, "a count");
    uint64_t count = 0;
    for (; scanner->at < scanner->end && is_digit(*scanner->at); scanner->at++) {
        count = count * 10 + (uint64_t)(*scanner->at - '0');
        if (count > INT32_MAX)
            ts_scan_fail(scanner, "a count below 2^31");
    }
    return (uint32_t)count;
}

void ts_scan_to_close(TsScanner *scanner) {
    for (size_t depth = 1; depth;) {
        char c = ts_scan_peek(scanner);
        if (!c) {
            ts_scan_fail(scanner, "a closing bracket");
        } else if (c == '"') {
            ts_scan_string(scanner);
        } else if (!ts_scan_accept(scanner, "->")) {
            depth += is_one_of(c, "<([{");
            depth -= is_one_of(c, ">)]}");
            scanner->at++;
        }
    }
}
