// Changes MLIR text a token, an item or a line at a time, so that most mutants still parse.
#include "mutators.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TOKENS = 1 << 16,
    PIECE_BYTES = 512,
    CONTEXTS = 1 << 10,
    CHOICES = 64,
    WORD_BYTES = 64
};

typedef enum { NUMBER, WORD, STRING, VALUE, OPERATION, ANY } Sort;

typedef struct {
    size_t start, end;
} Span;

typedef struct {
    Span span;
    Sort sort;
    unsigned context; // tokens that share one are likely to fit each other's places
} Token;

typedef struct {
    char *bytes;
    size_t size, capacity;
    unsigned seed;
} Text;

static Token tokens[MOST_TOKENS];
static size_t token_count;
static char met[CONTEXTS][CHOICES][WORD_BYTES]; // the tokens of earlier inputs

static size_t draw(Text *text, size_t bound) {
    return bound ? (size_t)rand_r(&text->seed) % bound : 0;
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static unsigned hash(const Text *text, Span span) {
    unsigned sum = 0;
    for (size_t at = span.start; at < span.end; at++)
        sum = sum * 31 + (unsigned char)text->bytes[at];
    return sum;
}

static size_t find(const Text *text, size_t at, const char *set) {
    while (at < text->size && !is_one_of(text->bytes[at], set))
        at++;
    return at;
}

static Span line_at(const Text *text, size_t at) {
    Span line = {at, find(text, at, "\n")};
    while (line.start && text->bytes[line.start - 1] != '\n')
        line.start--;
    line.end += line.end < text->size;
    return line;
}

// A string with a space in it, such as PTX, is taken word by word.
static Token token_at(const Text *text, size_t at) {
    const char *bytes = text->bytes;
    size_t end = at + 1;
    if (bytes[at] == '"') {
        end = find(text, end, "\" (,");
        if (end + 1 >= text->size || bytes[end] != '"')
            return (Token){{at, at + 1}, ANY, 0};
        return (Token){{at, end + 1}, bytes[end + 1] == '(' ? OPERATION : STRING, 0};
    }
    if (isdigit((unsigned char)bytes[at]) || bytes[at] == '-') {
        while (end < text->size && isdigit((unsigned char)bytes[end]))
            end++;
        return (Token){{at, end}, isdigit((unsigned char)bytes[end - 1]) ? NUMBER : ANY, 0};
    }
    bool parts_sizes = bytes[at] == 'x' && at && isdigit((unsigned char)bytes[at - 1]);
    if (parts_sizes || !(isalpha((unsigned char)bytes[at]) || is_one_of(bytes[at], "%^#!")))
        return (Token){{at, end}, ANY, 0};
    while (end < text->size && is_in_word(bytes[end]) && (bytes[end] != '.' || bytes[at] == '!'))
        end++;
    return (Token){{at, end}, bytes[at] == '%' ? VALUE : WORD, 0};
}

// An operation goes by its dialect and the number of its operands; others, by the word before.
static unsigned context_of(const Text *text, Token token, unsigned last_word) {
    if (token.sort != OPERATION)
        return (last_word * ANY + token.sort) % CONTEXTS;
    unsigned context = find(text, token.span.start, ".(") < token.span.end;
    for (size_t at = token.span.end, end = find(text, at, ")"); at < end; at++)
        context += 2 * (text->bytes[at] == '%');
    return context % CONTEXTS;
}

static void find_tokens(const Text *text) {
    unsigned last_word = 0;
    token_count = 0;
    for (size_t at = 0; at < text->size && token_count < MOST_TOKENS;) {
        if (text->size - at > 4 && memcmp(text->bytes + at, "loc(", 4) == 0 && at % 8) {
            at = find(text, at, ")"); // locations are half of the text, and matter little
            continue;
        }
        Token token = token_at(text, at);
        at = token.span.end;
        if (token.sort == ANY)
            continue;
        token.context = context_of(text, token, last_word);
        tokens[token_count++] = token;
        last_word = token.sort == WORD ? hash(text, token.span) : last_word;
    }
}

static Token any_token(Text *text, Sort sort) {
    Token token = tokens[draw(text, token_count)];
    for (int tries = 0; tries < 64 && sort != ANY && token.sort != sort; tries++)
        token = tokens[draw(text, token_count)];
    return token;
}

// Cuts what does not fit.
static void copy_out(const Text *text, Span span, char *piece, size_t bytes) {
    size_t length = span.end - span.start < bytes ? span.end - span.start : bytes - 1;
    memcpy(piece, text->bytes + span.start, length);
    piece[length] = '\0';
}

static void remember_some(Text *text) {
    for (int i = 0; i < 8; i++) {
        Token token = any_token(text, i % 2 ? ANY : OPERATION);
        copy_out(text, token.span, met[token.context][hash(text, token.span) % CHOICES],
                 WORD_BYTES);
    }
}

static void replace(Text *text, Span span, const char *piece) {
    size_t length = strlen(piece), rest = text->size - span.end;
    if (span.start + length + rest > text->capacity)
        return;
    memmove(text->bytes + span.start + length, text->bytes + span.end, rest);
    memcpy(text->bytes + span.start, piece, length); // NOLINT(bugprone-not-null-terminated-result)
    text->size = span.start + length + rest;
}

static bool are_alike(const Text *text, Span span, const char *piece) {
    return span.end - span.start == strlen(piece) &&
           memcmp(text->bytes + span.start, piece, span.end - span.start) == 0;
}

// A size or a type that changes everywhere at once leaves the kernel well typed.
static void replace_token(Text *text, Token token, const char *piece) {
    char old[PIECE_BYTES];
    copy_out(text, token.span, old, sizeof old);
    Span reach = draw(text, 2)   ? token.span
                 : draw(text, 3) ? (Span){0, text->size}
                                 : line_at(text, token.span.start);
    for (size_t i = token_count; i--;)
        if (tokens[i].span.start >= reach.start && tokens[i].span.end <= reach.end &&
            are_alike(text, tokens[i].span, old))
            replace(text, tokens[i].span, piece);
}

uint64_t mutate_number(uint64_t old, unsigned *seed) {
    uint64_t any = (uint64_t)rand_r(seed), power = UINT64_C(1) << any % 64;
    uint64_t near[] = {old + 1, old - 1, old * 2,   old / 2,
                       -old,    any % 9, any % 300, old ^ 1U << any % 20};
    uint64_t edges[] = {0, 1, UINT64_MAX, power, power - 1, -power, INT32_MAX, INT64_MAX};
    return (rand_r(seed) % 2 ? near : edges)[rand_r(seed) % 8];
}

static void change_number_in(Text *text, Token token) {
    char piece[WORD_BYTES];
    copy_out(text, token.span, piece, sizeof piece);
    uint64_t number = mutate_number((uint64_t)strtoll(piece, NULL, 10), &text->seed);
    snprintf(piece, sizeof piece, "%" PRId64, (int64_t)number);
    replace_token(text, token, piece);
}

static void change_number(Text *text) {
    change_number_in(text, any_token(text, NUMBER));
}

// The first line has the grid, the options and the arguments.
static void change_launch(Text *text) {
    enum { CHOICES_AT = 3, CHOICE_BITS = 22 };
    size_t count = 0, end = line_at(text, 0).end;
    while (count < token_count && tokens[count].span.end <= end)
        count++;
    Token token = tokens[draw(text, draw(text, 2) && count > CHOICES_AT ? CHOICES_AT + 1 : count)];
    if (token.span.start != tokens[CHOICES_AT].span.start) {
        change_number_in(text, token);
        return;
    }
    char piece[WORD_BYTES];
    copy_out(text, token.span, piece, sizeof piece);
    snprintf(piece, sizeof piece, "%lld", strtoll(piece, NULL, 10) ^ 1 << draw(text, CHOICE_BITS));
    replace(text, token.span, piece);
}

static void change_word(Text *text) {
    Token token = any_token(text, (Sort[]){WORD, STRING, OPERATION, OPERATION}[draw(text, 4)]);
    for (int tries = 0; tries < CHOICES; tries++) {
        const char *piece = met[token.context][draw(text, CHOICES)];
        if (piece[0] && !are_alike(text, token.span, piece)) {
            replace_token(text, token, piece);
            return;
        }
    }
}

// What follows the last arrow in its line, which is the type of the result.
static unsigned type_of_line(const Text *text, size_t at) {
    Span line = line_at(text, at), type = line;
    for (at = line.start; at + 3 < line.end; at++)
        if (text->bytes[at] == '-' && text->bytes[at + 1] == '>')
            type = (Span){at, find(text, at + 3, " \n")};
    return hash(text, type);
}

static Token definition_of(const Text *text, Token use) {
    char name[WORD_BYTES];
    copy_out(text, use.span, name, sizeof name);
    for (size_t i = 0; i < token_count; i++)
        if (are_alike(text, tokens[i].span, name))
            return tokens[i];
    return use;
}

// To an earlier value, and mostly one of the same type.
static void change_operand(Text *text) {
    Token use = any_token(text, VALUE), other = use;
    unsigned type = type_of_line(text, definition_of(text, use).span.start);
    for (size_t tries = draw(text, 4) ? 16 : 1; tries--;) {
        Token each = definition_of(text, any_token(text, VALUE));
        if (each.span.start >= line_at(text, use.span.start).start)
            continue;
        other = each;
        if (type_of_line(text, each.span.start) == type)
            break;
    }
    char name[WORD_BYTES];
    copy_out(text, other.span, name, sizeof name);
    replace(text, use.span, name);
}

// The item of a list or a dictionary that starts there, with its comma.
static Span item_at(const Text *text, size_t start) {
    size_t at = start;
    for (int depth = 0; at < text->size && text->bytes[at] != '\n'; at++) {
        depth += is_one_of(text->bytes[at], "([{<") - is_one_of(text->bytes[at], ")]}>");
        if (depth < 0 || (depth == 0 && text->bytes[at] == ','))
            return (Span){start, at + (depth == 0)};
    }
    return (Span){start, at};
}

static Span any_item(Text *text) {
    size_t at = find(text, draw(text, text->size), ",[{=");
    return item_at(text, at + (at < text->size));
}

static void change_item(Text *text) {
    char piece[PIECE_BYTES];
    Span item = any_item(text);
    if (item.start == item.end) {
        replace(text, item, (const char *[]){"0", "1, 2", "unit", "[]"}[draw(text, 4)]);
        return;
    }
    bool is_last = text->bytes[item.end - 1] != ',';
    switch (draw(text, 3)) {
    case 0:
        item.start -= is_last && text->bytes[item.start - 1] == ',';
        replace(text, item, "");
        break;
    case 1:
        piece[0] = ',';
        copy_out(text, item, piece + is_last, sizeof piece - 1);
        replace(text, (Span){item.end, item.end}, piece);
        break;
    default:
        copy_out(text, any_item(text), piece, sizeof piece);
        if (piece[0] && piece[strlen(piece) - 1] == ',')
            piece[strlen(piece) - 1] = '\0';
        replace(text, (Span){item.start, item.end - !is_last}, piece);
    }
}

// Adds or drops an axis of a type.
static void change_rank(Text *text) {
    for (int tries = 0; tries < 16; tries++) {
        Span size = any_token(text, NUMBER).span;
        if (size.end < text->size && text->bytes[size.end] == 'x') {
            if (draw(text, 2))
                replace(text, (Span){size.start, size.end + 1}, "");
            else
                replace(text, (Span){size.start, size.start}, draw(text, 2) ? "1x" : "2x");
            return;
        }
    }
}

// Drops a line, repeats it elsewhere, or moves it.
static void change_line(Text *text) {
    char piece[4 * PIECE_BYTES];
    Span line = line_at(text, draw(text, text->size));
    copy_out(text, line, piece, sizeof piece);
    size_t way = draw(text, 3);
    if (way < 2)
        replace(text, line, "");
    size_t at = line_at(text, draw(text, text->size)).start;
    if (way > 0)
        replace(text, (Span){at, at}, piece);
}

// libFuzzer's own changes, with the dictionary, to one token or to all the text.
static void change_bytes(Text *text) {
    if (draw(text, 2)) {
        text->size = LLVMFuzzerMutate((uint8_t *)text->bytes, text->size, text->capacity);
        return;
    }
    char piece[WORD_BYTES];
    Span span = any_token(text, ANY).span;
    copy_out(text, span, piece, sizeof piece);
    if (piece[0])
        piece[LLVMFuzzerMutate((uint8_t *)piece, strlen(piece), sizeof piece - 1)] = '\0';
    replace(text, span, piece);
}

size_t mutate_text(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    static void (*const changes[])(Text *) = {
        change_number, change_number, change_number,  change_launch,  change_launch, change_word,
        change_word,   change_word,   change_operand, change_operand, change_item,   change_item,
        change_rank,   change_line,   change_line,    change_bytes};
    Text text = {(char *)bytes, size, capacity, seed};
    find_tokens(&text);
    if (!token_count || size > capacity)
        return LLVMFuzzerMutate(bytes, size < capacity ? size : capacity, capacity);
    remember_some(&text);
    changes[draw(&text, sizeof changes / sizeof *changes)](&text);
    return text.size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): `text` writes them.
size_t splice_text(uint8_t *bytes, size_t size, size_t capacity, unsigned seed,
                   const uint8_t *other, size_t other_size) {
    Text text = {(char *)bytes, size, capacity, seed},
         source = {(char *)other, other_size, other_size, seed};
    find_tokens(&text);
    if (!token_count)
        return text.size;
    char piece[4 * PIECE_BYTES], name[WORD_BYTES];
    copy_out(&source, line_at(&source, draw(&text, source.size)), piece, sizeof piece);
    Text line = {piece, strlen(piece), sizeof piece - 1, seed};
    size_t place = line_at(&text, any_token(&text, VALUE).span.start).end;
    for (size_t at = find(&line, 0, "%"); at < line.size; at = find(&line, at + 1, "%")) {
        Token value = any_token(&text, VALUE);
        for (int tries = 0; tries < 8 && value.span.start >= place; tries++)
            value = any_token(&text, VALUE);
        copy_out(&text, value.span, name, sizeof name);
        replace(&line, token_at(&line, at).span, name);
    }
    piece[line.size] = '\0';
    replace(&text, (Span){place, place}, piece);
    return text.size;
}
