// The tokens and the constants of PTX text.
#ifndef TILESAN_DEVICE_PTX_LEX_H
#define TILESAN_DEVICE_PTX_LEX_H

#include "base/trap.h"

#include <stdbool.h>
#include <stdint.h>

enum { PTX_MAX_TOKEN = 128 };

typedef enum {
    PTX_TOKEN_END,
    PTX_TOKEN_WORD, // a name, an opcode or a directive, with its dots
    PTX_TOKEN_NUMBER,
    PTX_TOKEN_OPERAND, // $3, ${3} or ${3:r}; the text is the number alone
    PTX_TOKEN_SYMBOL,
} TsPtxTokenKind;

typedef struct {
    TsPtxTokenKind kind;
    char text[PTX_MAX_TOKEN];
} TsPtxToken;

// Set `trap` and `rest`, then advance once.
typedef struct {
    TsTrap *trap;
    const char *rest;
    TsPtxToken token;
} TsPtxLexer;

typedef struct {
    enum { PTX_LITERAL_INTEGER, PTX_LITERAL_F32, PTX_LITERAL_F64 } kind;
    uint64_t bits;
} TsPtxLiteral;

void ts_ptx_advance(TsPtxLexer *lexer);
bool ts_ptx_at(const TsPtxLexer *lexer, const char *text);
bool ts_ptx_accept(TsPtxLexer *lexer, const char *text);
void ts_ptx_expect(TsPtxLexer *lexer, const char *text);
_Noreturn void ts_ptx_unexpected(const TsPtxLexer *lexer, const char *wanted);

// A number, or an expression over integers.
TsPtxLiteral ts_ptx_constant(TsPtxLexer *lexer);

// The value of a plain decimal of up to nine digits with no leading zero, or else -1.
int ts_ptx_index(const char *text);

#endif
