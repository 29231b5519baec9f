// MLIR's generic text form as a tree. The parser knows no dialect.
#ifndef TILESAN_PARSE_MLIR_H
#define TILESAN_PARSE_MLIR_H

#include "base/table.h"

#include <stdbool.h>
#include <stdint.h>

enum { TS_MLIR_MAX_BYTES = 256 << 20, TS_MLIR_MAX_NESTING = 100, TS_MLIR_MAX_ARGUMENTS = 1 << 13 };

// `name<2x3xelement, ...>`; what follows the element, such as a layout, is parsed on demand.
typedef struct TsMlirType {
    const char *name;
    TS_LIST(int64_t) dims;
    const struct TsMlirType *element;
    const char *rest; // in the module's text; NULL if nothing follows
} TsMlirType;

typedef enum {
    TS_MLIR_UNIT,
    TS_MLIR_NUMBER,     // `text` is its spelling; `true` and `false` are "1" and "0"
    TS_MLIR_STRING,     // also a symbol, without its `@`
    TS_MLIR_LIST,       // `[...]`, `array<...>` or `dense<...>`
    TS_MLIR_DICTIONARY, // its items have names
    TS_MLIR_OTHER,      // `text` is its name; a type's parameter keeps its named items
} TsMlirAttributeKind;

typedef TS_LIST(struct TsMlirAttribute) TsMlirAttributes;

typedef struct TsMlirAttribute {
    const char *name;
    TsMlirAttributeKind kind;
    const char *text;
    TsMlirAttributes items;
} TsMlirAttribute;

typedef struct TsMlirLocation {
    const char *file; // NULL if unknown
    uint32_t line, column;
    const char *name;                     // of the variable, if it tells one
    const struct TsMlirLocation *origin;  // the user's line, if this one was generated from it
    bool is_sealed;                       // as in TsLocation
    const struct TsMlirLocation *same_as; // resolved by the time that parsing ends
} TsMlirLocation;

typedef struct {
    const char *name;
    uint32_t id; // below the module's `value_count`
    const TsMlirType *type;
} TsMlirValue;

typedef struct {
    const char *name;
    uint32_t number;
    const TsMlirValue *value;
} TsMlirUse;

typedef struct {
    const char *name;
    size_t block; // its place in the operation's own region
} TsMlirSuccessor;

typedef struct TsMlirOp TsMlirOp;

typedef struct {
    const char *name;
    TS_LIST(TsMlirValue) arguments;
    TS_LIST(TsMlirOp *) ops;
} TsMlirBlock;

typedef struct {
    TS_LIST(TsMlirBlock) blocks;
} TsMlirRegion;

struct TsMlirOp {
    const char *name;
    TS_LIST(TsMlirValue) results;
    TS_LIST(TsMlirUse) operands;
    TS_LIST(TsMlirSuccessor) successors;
    TsMlirAttributes attributes; // properties too
    TS_LIST(TsMlirRegion) regions;
    TsMlirLocation location;
    size_t text_bytes; // without its regions
};

typedef struct {
    const TsMlirOp *root;
    uint32_t value_count;
    const char *text, *end;
    TsTable aliases; // where in the text each attribute's alias is defined
} TsMlirModule;

// Raises the arena's trap, with the line of the text, if that is malformed.
TsMlirModule ts_mlir_parse(TsArena *arena, const char *text, size_t length);

// What follows the type's element. The module's text must still be there.
TsMlirAttributes ts_mlir_parameters(TsArena *arena, TsMlirModule *module, const TsMlirType *type);

// Each gives NULL if there is none of that name.
const TsMlirAttribute *ts_mlir_entry(const TsMlirAttributes *dictionary, const char *name);
const TsMlirAttribute *ts_mlir_attribute(const TsMlirOp *op, const char *name);

#endif
