#include "device/ptx_lex.h"

#include "base/scalar.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

// Spelled out, since <ctype.h> follows the locale of the program that hosts us.
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { MAX_NESTING = 32 };

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

static const char *skip_blanks(TsTrap *trap, const char *text) {
    for (;;) {
        text += strspn(text, " \t\n\r\f\v");
        if (strncmp(text, "//", 2) == 0) {
            text += strcspn(text, "\n");
        } else if (strncmp(text, "/*", 2) == 0) {
            text = strstr(text + 2, "*/");
            if (!text)
                ts_raise(trap, "malformed PTX: a comment is not closed");
            text += 2;
        } else {
            return text;
        }
    }
}

static void take(TsPtxLexer *lexer, TsPtxTokenKind kind, const char *text, size_t length) {
    if (length >= PTX_MAX_TOKEN)
        ts_raise(lexer->trap, "malformed PTX: `%.20s...` is too long", text);
    lexer->token.kind = kind;
    memcpy(lexer->token.text, text, length);
    lexer->token.text[length] = '\0';
    lexer->rest = text + length;
}

static void take_operand(TsPtxLexer *lexer, const char *dollar) {
    bool braced = dollar[1] == '{';
    const char *digits = dollar + 1 + braced;
    take(lexer, PTX_TOKEN_OPERAND, digits, strspn(digits, DIGITS));
    const char *closing = !braced ? "" : *lexer->rest == ':' ? ":r}" : "}";
    if (!lexer->token.text[0] || strncmp(lexer->rest, closing, strlen(closing)) != 0)
        ts_raise(lexer->trap, "malformed PTX: `$` is not followed by an operand's number");
    lexer->rest += strlen(closing);
}

static size_t number_length(const char *text) {
    size_t mantissa = strspn(text, DIGITS "."), length = mantissa;
    if (is_one_of(text[mantissa], "eE") && is_one_of(text[mantissa + 1], "+-"))
        length += 2;
    return length + strspn(text + length, DIGITS LETTERS);
}

void ts_ptx_advance(TsPtxLexer *lexer) {
    const char *text = skip_blanks(lexer->trap, lexer->rest);
    if (!*text)
        take(lexer, PTX_TOKEN_END, text, 0);
    else if (*text == '$')
        take_operand(lexer, text);
    else if (is_one_of(text[*text == '.'], DIGITS))
        take(lexer, PTX_TOKEN_NUMBER, text, number_length(text));
    else if (is_one_of(*text, LETTERS "%."))
        take(lexer, PTX_TOKEN_WORD, text, 1 + strspn(text + 1, LETTERS DIGITS ".:"));
    else if (*text > ' ' && *text <= '~')
        take(lexer, PTX_TOKEN_SYMBOL, text, is_one_of(*text, "<>") && text[1] == *text ? 2 : 1);
    else
        ts_raise(lexer->trap, "malformed PTX: it has the byte 0x%02x", (unsigned char)*text);
}

bool ts_ptx_at(const TsPtxLexer *lexer, const char *text) {
    return strcmp(lexer->token.text, text) == 0;
}

bool ts_ptx_accept(TsPtxLexer *lexer, const char *text) {
    if (!ts_ptx_at(lexer, text))
        return false;
    ts_ptx_advance(lexer);
    return true;
}

void ts_ptx_unexpected(const TsPtxLexer *lexer, const char *wanted) {
    if (lexer->token.kind == PTX_TOKEN_END)
        ts_raise(lexer->trap, "malformed PTX: expected %s, but the text ends", wanted);
    ts_raise(lexer->trap, "malformed PTX: expected %s, found `%s%s`", wanted,
             lexer->token.kind == PTX_TOKEN_OPERAND ? "$" : "", lexer->token.text);
}

void ts_ptx_expect(TsPtxLexer *lexer, const char *text) {
    if (ts_ptx_accept(lexer, text))
        return;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "`%s`", text);
    ts_ptx_unexpected(lexer, quoted);
}

int ts_ptx_index(const char *text) {
    size_t length = strspn(text, DIGITS);
    if (!length || length > 9 || text[length] || (length > 1 && *text == '0'))
        return -1;
    return (int)strtol(text, NULL, 10);
}

static bool read_integer(const char *text, uint64_t *value) {
    bool binary = text[0] == '0' && is_one_of(text[1], "bB") && is_one_of(text[2], "01");
    char *end;
    errno = 0;
    *value = binary ? strtoull(text + 2, &end, 2) : strtoull(text, &end, 0);
    return errno == 0 && (!*end || strcmp(end, "U") == 0);
}

// 0f3F800000, or 0d and sixteen digits.
static bool read_float_bits(const char *text, const char *letters, size_t digits, uint64_t *bits) {
    if (text[0] != '0' || !is_one_of(text[1], letters) || strspn(text + 2, HEX_DIGITS) != digits)
        return false;
    *bits = strtoull(text + 2, NULL, 16);
    return text[2 + digits] == '\0';
}

// `strtod` wants the locale's decimal point, so 1.5e3 goes to it as 15e2.
static bool read_decimal(const char *text, uint64_t *bits) {
    int whole = (int)strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    int places = (int)strspn(fraction, DIGITS);
    const char *rest = fraction + places;
    long exponent = 0;
    if (is_one_of(*rest, "eE") && is_one_of(rest[1 + is_one_of(rest[1], "+-")], DIGITS)) {
        char *end;
        exponent = strtol(rest + 1, &end, 10);
        rest = end;
    }
    if (*rest || !strpbrk(text, ".eE") || exponent < -9999 || exponent > 9999)
        return false;
    char plain[2 * PTX_MAX_TOKEN + 32];
    snprintf(plain, sizeof plain, "%.*s%.*se%ld", whole, text, places, fraction, exponent - places);
    *bits = ts_f64_to_bits(strtod(plain, NULL));
    return true;
}

static TsPtxLiteral number(TsPtxLexer *lexer) {
    const char *text = lexer->token.text;
    TsPtxLiteral literal = {0};
    if (lexer->token.kind != PTX_TOKEN_NUMBER)
        ts_ptx_unexpected(lexer, "an operand");
    if (read_float_bits(text, "fF", 8, &literal.bits))
        literal.kind = PTX_LITERAL_F32;
    else if (read_float_bits(text, "dD", 16, &literal.bits) || read_decimal(text, &literal.bits))
        literal.kind = PTX_LITERAL_F64;
    else if (!read_integer(text, &literal.bits))
        ts_ptx_unexpected(lexer, "a number");
    ts_ptx_advance(lexer);
    return literal;
}

static uint64_t integer(const TsPtxLexer *lexer, TsPtxLiteral literal) {
    if (literal.kind != PTX_LITERAL_INTEGER)
        ts_raise(lexer->trap, "arithmetic on PTX float constants is not supported");
    return literal.bits;
}

static TsPtxLiteral expression(TsPtxLexer *lexer, int weakest, int depth);

// unary = ("-" | "+" | "~") unary | "(" expression ")" | number
static TsPtxLiteral unary(TsPtxLexer *lexer, int depth) {
    if (depth > MAX_NESTING)
        ts_raise(lexer->trap, "malformed PTX: a constant is nested too deeply");
    if (ts_ptx_accept(lexer, "+"))
        return unary(lexer, depth + 1);
    if (ts_ptx_accept(lexer, "~"))
        return (TsPtxLiteral){.bits = ~integer(lexer, unary(lexer, depth + 1))};
    if (ts_ptx_accept(lexer, "-")) {
        TsPtxLiteral literal = unary(lexer, depth + 1);
        literal.bits = literal.kind == PTX_LITERAL_F64 ? literal.bits ^ UINT64_C(1) << 63
                                                       : -integer(lexer, literal);
        return literal;
    }
    if (!ts_ptx_accept(lexer, "("))
        return number(lexer);
    TsPtxLiteral literal = expression(lexer, 1, depth + 1);
    ts_ptx_expect(lexer, ")");
    return literal;
}

// Zero if the token is no operator.
static int precedence(const TsPtxLexer *lexer) {
    static const struct {
        const char *symbol;
        int level;
    } operators[] = {{"|", 1},  {"^", 2}, {"&", 3}, {"<<", 4},
                     {">>", 4}, {"+", 5}, {"-", 5}, {"*", 6}};
    for (size_t i = 0; i < TS_COUNT(operators); i++)
        if (ts_ptx_at(lexer, operators[i].symbol))
            return operators[i].level;
    return 0;
}

static uint64_t apply(const TsPtxLexer *lexer, char symbol, uint64_t a, uint64_t b) {
    switch (symbol) {
    case '|': return a | b;
    case '^': return a ^ b;
    case '&': return a & b;
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    default: break;
    }
    // Constants carry no sign here, so a shift that would need one is refused.
    if (b >= 64 || (symbol == '>' && a > INT64_MAX))
        ts_raise(lexer->trap, "this shift of a PTX constant is not supported");
    return symbol == '<' ? a << b : a >> b;
}

// expression = unary (operator unary)*, with C's precedence
static TsPtxLiteral expression(TsPtxLexer *lexer, int weakest, int depth) {
    TsPtxLiteral left = unary(lexer, depth);
    for (int level = precedence(lexer); level >= weakest; level = precedence(lexer)) {
        char symbol = lexer->token.text[0];
        ts_ptx_advance(lexer);
        TsPtxLiteral right = expression(lexer, level + 1, depth + 1);
        left.bits = apply(lexer, symbol, integer(lexer, left), integer(lexer, right));
    }
    return left;
}

TsPtxLiteral ts_ptx_constant(TsPtxLexer *lexer) {
    return expression(lexer, 1, 0);
}
