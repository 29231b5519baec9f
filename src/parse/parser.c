#include "base/table.h"
#include "parse/mlir.h"
#include "parse/scanner.h"

#include <string.h>

typedef struct {
    TsScanner scanner;
    TsArena *arena;
    TsTable locations, values, blocks, aliases;
    bool is_in_type; // aliases are followed, and a dialect's attributes opened
    uint32_t value_count;
    int depth;
} Parser;

typedef TS_LIST(const TsMlirType *) TypeList;

static char peek(Parser *parser) {
    return ts_scan_peek(&parser->scanner);
}

static bool accept(Parser *parser, const char *literal) {
    return ts_scan_accept(&parser->scanner, literal);
}

static void require(Parser *parser, const char *literal) {
    ts_scan_require(&parser->scanner, literal);
}

static bool at_digit(Parser *parser) {
    return peek(parser) >= '0' && peek(parser) <= '9';
}

// Drives `for (bool first = true; more(parser, ")", &first);)` over a list with commas.
static bool more(Parser *parser, const char *close, bool *first) {
    if (accept(parser, close))
        return false;
    if (!*first)
        require(parser, ",");
    *first = false;
    return true;
}

static void descend(Parser *parser) {
    if (++parser->depth > TS_MLIR_MAX_NESTING)
        ts_raise(parser->arena->trap, "the MLIR nests deeper than the limit of %d",
                 TS_MLIR_MAX_NESTING);
}

static void **slot(Parser *parser, TsTable *table, const char *name) {
    return ts_table_slot(parser->arena, table, name, strlen(name));
}

// type := name ('<' (count 'x')* type? anything '>')?
static const TsMlirType *parse_type(Parser *parser) {
    descend(parser);
    TsMlirType *type = TS_NEW(parser->arena, TsMlirType, 1);
    type->name = ts_scan_name(&parser->scanner);
    if (accept(parser, "<")) {
        while (at_digit(parser)) {
            TS_PUSH(parser->arena, type->dims, ts_scan_count(&parser->scanner));
            if (!accept(parser, "x"))
                break;
        }
        if (peek(parser) == '!' || (peek(parser) >= 'a' && peek(parser) <= 'z'))
            type->element = parse_type(parser);
        type->rest = peek(parser) == ',' ? parser->scanner.at : NULL;
        ts_scan_to_close(&parser->scanner);
    }
    parser->depth--;
    return type;
}

// types := type | '(' (type (',' type)*)? ')'
static TypeList parse_types(Parser *parser) {
    TypeList types = {0};
    if (!accept(parser, "(")) {
        TS_PUSH(parser->arena, types, parse_type(parser));
        return types;
    }
    for (bool first = true; more(parser, ")", &first);)
        TS_PUSH(parser->arena, types, parse_type(parser));
    return types;
}

static TsMlirAttribute parse_attribute(Parser *parser);

static TsMlirAttribute parse_list(Parser *parser, const char *close) {
    TsMlirAttribute list = {.kind = TS_MLIR_LIST};
    for (bool first = true; more(parser, close, &first);)
        TS_PUSH(parser->arena, list.items, parse_attribute(parser));
    return list;
}

// dictionary := '{' (key ('=' attribute)? (',' ...)*)? '}'
static void parse_dictionary(Parser *parser, TsMlirAttributes *entries) {
    require(parser, "{");
    for (bool first = true; more(parser, "}", &first);) {
        TsScanner *scanner = &parser->scanner;
        const char *name = peek(parser) == '"' ? ts_scan_string(scanner) : ts_scan_name(scanner);
        TsMlirAttribute attribute = {.kind = TS_MLIR_UNIT};
        if (accept(parser, "="))
            attribute = parse_attribute(parser);
        attribute.name = name;
        TS_PUSH(parser->arena, *entries, attribute);
    }
}

// opened := alias | name ('<' dictionary? anything '>')?
static TsMlirAttribute parse_opened(Parser *parser, const char *word) {
    const char *definition = *slot(parser, &parser->aliases, word), *here = parser->scanner.at;
    TsMlirAttribute attribute = {.kind = TS_MLIR_OTHER, .text = word};
    // Only a parameter's own alias is followed, or a short text could stand for a huge tree.
    if (definition && parser->depth == 1) {
        parser->scanner.at = definition;
        attribute = parse_attribute(parser);
        parser->scanner.at = here;
    } else if (accept(parser, "<")) {
        if (peek(parser) == '{')
            parse_dictionary(parser, &attribute.items);
        while (peek(parser) >= 'a' && peek(parser) <= 'z') {
            const char *name = ts_scan_name(&parser->scanner);
            if (!accept(parser, "="))
                break;
            TS_PUSH(parser->arena, attribute.items, parse_attribute(parser));
            attribute.items.items[attribute.items.count - 1].name = name;
            accept(parser, ",");
        }
        ts_scan_to_close(&parser->scanner);
    }
    return attribute;
}

// word := 'true' | 'false' | 'array' '<' type (':' list)? '>' | 'dense' '<' list '>'
//       | name ('<' anything '>' | '(' anything ')')?
static TsMlirAttribute parse_word(Parser *parser) {
    const char *word = ts_scan_name(&parser->scanner);
    if ((parser->is_in_type && word[0] == '#') || strcmp(word, "#tt.cache_policy") == 0)
        return parse_opened(parser, word);
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        return (TsMlirAttribute){.kind = TS_MLIR_NUMBER, .text = word[0] == 't' ? "1" : "0"};
    if (strcmp(word, "array") == 0 && accept(parser, "<")) {
        parse_type(parser);
        accept(parser, ":");
        return parse_list(parser, ">");
    }
    if (strcmp(word, "dense") == 0 && accept(parser, "<"))
        return parse_list(parser, ">");
    if (accept(parser, "<") || accept(parser, "("))
        ts_scan_to_close(&parser->scanner);
    bool is_unit = strcmp(word, "unit") == 0;
    return (TsMlirAttribute){.kind = is_unit ? TS_MLIR_UNIT : TS_MLIR_OTHER, .text = word};
}

// attribute := (string | '@' symbol | number | '[' list ']' | dictionary
//               | types '->' types | word) (':' type)?
static TsMlirAttribute parse_attribute(Parser *parser) {
    descend(parser);
    TsScanner *scanner = &parser->scanner;
    TsMlirAttribute attribute = {.kind = TS_MLIR_OTHER};
    if (accept(parser, "@") || peek(parser) == '"') {
        attribute.kind = TS_MLIR_STRING;
        attribute.text = peek(parser) == '"' ? ts_scan_string(scanner) : ts_scan_name(scanner);
    } else if (at_digit(parser) || peek(parser) == '-') {
        attribute = (TsMlirAttribute){.kind = TS_MLIR_NUMBER, .text = ts_scan_number(scanner)};
    } else if (accept(parser, "[")) {
        attribute = parse_list(parser, "]");
    } else if (peek(parser) == '{') {
        attribute.kind = TS_MLIR_DICTIONARY;
        parse_dictionary(parser, &attribute.items);
    } else if (peek(parser) == '(') {
        parse_types(parser);
        require(parser, "->");
        parse_types(parser);
    } else {
        attribute = parse_word(parser);
    }
    if (accept(parser, ":"))
        parse_type(parser);
    parser->depth--;
    return attribute;
}

static TsMlirLocation *location_alias(Parser *parser, const char *name) {
    void **alias = slot(parser, &parser->locations, name);
    if (!*alias)
        *alias = TS_NEW(parser->arena, TsMlirLocation, 1);
    return *alias;
}

// place := alias | string ':' count ':' count | string '(' place ')' | 'callsite(' place ...
//        | 'fused' ('<' anything '>')? '[' place ...
//        | 'generated(' 'sealed'? '(' place 'from' place ... | anything
// `generated` is ours. Of several places the first, which is the innermost, is kept.
// Reads the closing bracket too.
static TsMlirLocation parse_place(Parser *parser) {
    descend(parser);
    TsScanner *scanner = &parser->scanner;
    TsMlirLocation location = {0};
    if (peek(parser) == '#') {
        location.same_as = location_alias(parser, ts_scan_name(scanner));
    } else if (peek(parser) == '"') {
        const char *name = ts_scan_string(scanner);
        if (accept(parser, ":")) {
            location.file = name;
            location.line = ts_scan_count(scanner);
            location.column = accept(parser, ":") ? ts_scan_count(scanner) : 0;
        } else if (accept(parser, "(")) {
            location = parse_place(parser);
            location.name = name;
        }
    } else if (accept(parser, "callsite(")) {
        location = parse_place(parser);
    } else if (accept(parser, "generated(")) {
        TsMlirLocation *origin = TS_NEW(parser->arena, TsMlirLocation, 1);
        bool is_sealed = accept(parser, "sealed");
        require(parser, "(");
        location = parse_place(parser);
        location.is_sealed = is_sealed;
        require(parser, "from");
        *origin = parse_place(parser);
        location.origin = origin->file ? origin : NULL;
    } else if (accept(parser, "fused")) {
        if (accept(parser, "<"))
            ts_scan_to_close(scanner);
        require(parser, "[");
        location = parse_place(parser);
    }
    ts_scan_to_close(scanner);
    parser->depth--;
    return location;
}

// location := ('loc(' place ')')?
static TsMlirLocation parse_location(Parser *parser) {
    return accept(parser, "loc(") ? parse_place(parser) : (TsMlirLocation){0};
}

static TsMlirValue new_value(Parser *parser, const char *name) {
    return (TsMlirValue){.name = name, .id = parser->value_count++};
}

static TsMlirOp *parse_op(Parser *parser);

// block := (label ('(' (value ':' type location (',' ...)*)? ')')? ':')? op*
static TsMlirBlock parse_block(Parser *parser) {
    TsMlirBlock block = {.name = "^"};
    if (peek(parser) == '^') {
        block.name = ts_scan_name(&parser->scanner);
        if (accept(parser, "(")) {
            for (bool first = true; more(parser, ")", &first);) {
                // The analysis of a loop takes a pass for each value that it carries.
                if (block.arguments.count == TS_MLIR_MAX_ARGUMENTS)
                    ts_raise(parser->arena->trap,
                             "a function or a loop has more arguments than the limit of %d",
                             TS_MLIR_MAX_ARGUMENTS);
                TsMlirValue argument = new_value(parser, ts_scan_name(&parser->scanner));
                require(parser, ":");
                argument.type = parse_type(parser);
                parse_location(parser);
                TS_PUSH(parser->arena, block.arguments, argument);
            }
        }
        require(parser, ":");
    }
    while (peek(parser) != '^' && peek(parser) != '}')
        TS_PUSH(parser->arena, block.ops, parse_op(parser));
    return block;
}

// region := '{' block* '}'
static TsMlirRegion parse_region(Parser *parser) {
    descend(parser);
    TsMlirRegion region = {0};
    require(parser, "{");
    while (!accept(parser, "}"))
        TS_PUSH(parser->arena, region.blocks, parse_block(parser));
    parser->depth--;
    return region;
}

// results := (value (':' count)? (',' ...)* '=')?
static void parse_results(Parser *parser, TsMlirOp *op) {
    if (peek(parser) != '%')
        return;
    for (bool first = true; more(parser, "=", &first);) {
        const char *name = ts_scan_name(&parser->scanner);
        uint32_t count = accept(parser, ":") ? ts_scan_count(&parser->scanner) : 1;
        // Each result's type is still to come, which bounds an honest count.
        if (op->results.count + count > (size_t)(parser->scanner.end - parser->scanner.at))
            ts_scan_fail(&parser->scanner, "fewer results");
        for (uint32_t i = 0; i < count; i++)
            TS_PUSH(parser->arena, op->results, new_value(parser, i ? NULL : name));
    }
}

// op := results string '(' uses ')' ('[' labels ']')? ('<' dictionary '>')? ('(' regions ')')?
//       dictionary? ':' types '->' types location
static TsMlirOp *parse_op(Parser *parser) {
    TsScanner *scanner = &parser->scanner;
    TsMlirOp *op = TS_NEW(parser->arena, TsMlirOp, 1);
    const char *start = scanner->at;
    parse_results(parser, op);
    if (peek(parser) != '"')
        ts_scan_fail(scanner, "an operation in the generic form");
    op->name = ts_scan_string(scanner);
    require(parser, "(");
    for (bool first = true; more(parser, ")", &first);) {
        TsMlirUse use = {.name = ts_scan_name(scanner)};
        use.number = accept(parser, "#") ? ts_scan_count(scanner) : 0;
        TS_PUSH(parser->arena, op->operands, use);
    }
    if (accept(parser, "["))
        for (bool first = true; more(parser, "]", &first);)
            TS_PUSH(parser->arena, op->successors,
                    (TsMlirSuccessor){.name = ts_scan_name(scanner)});
    if (accept(parser, "<")) {
        parse_dictionary(parser, &op->attributes);
        require(parser, ">");
    }
    op->text_bytes = (size_t)(scanner->at - start);
    if (accept(parser, "("))
        for (bool first = true; more(parser, ")", &first);)
            TS_PUSH(parser->arena, op->regions, parse_region(parser));
    start = scanner->at;
    if (peek(parser) == '{')
        parse_dictionary(parser, &op->attributes);
    require(parser, ":");
    TypeList operand_types = parse_types(parser);
    require(parser, "->");
    TypeList result_types = parse_types(parser);
    if (operand_types.count != op->operands.count || result_types.count != op->results.count)
        ts_scan_fail(scanner, "one type for each operand and result");
    for (size_t i = 0; i < result_types.count; i++)
        op->results.items[i].type = result_types.items[i];
    op->text_bytes += (size_t)(scanner->at - start);
    op->location = parse_location(parser);
    return op;
}

// alias := ('#' | '!') name '=' (location | attribute)
static void parse_aliases(Parser *parser) {
    while (peek(parser) == '#' || peek(parser) == '!') {
        const char *name = ts_scan_name(&parser->scanner);
        require(parser, "=");
        if (accept(parser, "loc(")) {
            TsMlirLocation location = parse_place(parser);
            *location_alias(parser, name) = location;
        } else {
            *slot(parser, &parser->aliases, name) = (void *)parser->scanner.at;
            parse_attribute(parser);
        }
    }
}

// What a name stands for: `%x#2` is the third of the values that `%x` names.
typedef struct {
    const TsMlirValue *first;
    size_t count;
} Definition;

static void define(Parser *parser, const TsMlirValue *values, size_t count) {
    Definition *definition = NULL;
    for (size_t i = 0; i < count; i++) {
        if (values[i].name || !definition) {
            definition = TS_NEW(parser->arena, Definition, 1);
            definition->first = &values[i];
            *slot(parser, &parser->values, values[i].name ? values[i].name : "") = definition;
        }
        definition->count++;
    }
}

static void link_op(Parser *parser, TsMlirOp *op, const TsMlirRegion *region) {
    TsTrap *trap = parser->arena->trap;
    for (int hops = 0; op->location.same_as; hops++) {
        if (hops > TS_MLIR_MAX_NESTING)
            ts_raise(trap, "malformed MLIR: a location refers to itself");
        const char *name = op->location.name;
        op->location = *op->location.same_as;
        op->location.name = name ? name : op->location.name;
    }
    for (size_t i = 0; i < op->operands.count; i++) {
        TsMlirUse *use = &op->operands.items[i];
        const Definition *definition = *slot(parser, &parser->values, use->name);
        if (!definition || use->number >= definition->count)
            ts_raise(trap, "malformed MLIR: %s is not defined", use->name);
        use->value = definition->first + use->number;
    }
    for (size_t i = 0; i < op->successors.count; i++) {
        TsMlirSuccessor *successor = &op->successors.items[i];
        const TsMlirBlock *block = *slot(parser, &parser->blocks, successor->name);
        size_t offset = (uintptr_t)block - (uintptr_t)region->blocks.items;
        successor->block = offset / sizeof *block;
        if (!block || successor->block >= region->blocks.count)
            ts_raise(trap, "malformed MLIR: %s is not a block of its region", successor->name);
    }
}

// Names may be used before they are defined, and again in a sibling region, so a region is linked
// once it has been read whole, and before the regions inside it.
static void link_region(Parser *parser, TsMlirRegion *region) {
    TsMlirBlock *blocks = region->blocks.items,
                *end = blocks ? blocks + region->blocks.count : NULL;
    for (TsMlirBlock *block = blocks; block != end; block++) {
        *slot(parser, &parser->blocks, block->name) = block;
        define(parser, block->arguments.items, block->arguments.count);
        for (size_t i = 0; i < block->ops.count; i++)
            define(parser, block->ops.items[i]->results.items, block->ops.items[i]->results.count);
    }
    for (TsMlirBlock *block = blocks; block != end; block++)
        for (size_t i = 0; i < block->ops.count; i++)
            link_op(parser, block->ops.items[i], region);
    for (TsMlirBlock *block = blocks; block != end; block++)
        for (size_t i = 0; i < block->ops.count; i++)
            for (size_t inner = 0; inner < block->ops.items[i]->regions.count; inner++)
                link_region(parser, &block->ops.items[i]->regions.items[inner]);
}

// module := alias* op alias*
TsMlirModule ts_mlir_parse(TsArena *arena, const char *text, size_t length) {
    if (length > TS_MLIR_MAX_BYTES)
        ts_raise(arena->trap, "the kernel's MLIR is larger than the limit of %d MiB",
                 TS_MLIR_MAX_BYTES >> 20);
    Parser parser = {.arena = arena, .scanner = {arena, text, text, text + length}};
    parse_aliases(&parser);
    TsMlirOp *root = parse_op(&parser);
    parse_aliases(&parser);
    if (parser.scanner.at != parser.scanner.end)
        ts_scan_fail(&parser.scanner, "the end of the text");
    TsMlirBlock block = {.name = "^", .ops = {.items = &root, .count = 1}};
    link_region(&parser, &(TsMlirRegion){.blocks = {.items = &block, .count = 1}});
    return (TsMlirModule){root, parser.value_count, text, text + length, parser.aliases};
}

TsMlirAttributes ts_mlir_parameters(TsArena *arena, TsMlirModule *module, const TsMlirType *type) {
    Parser parser = {.arena = arena,
                     .scanner = {arena, module->text, type->rest, module->end},
                     .aliases = module->aliases,
                     .is_in_type = true};
    TsMlirAttributes parameters = {0};
    while (type->rest && accept(&parser, ","))
        TS_PUSH(arena, parameters, parse_attribute(&parser));
    module->aliases = parser.aliases;
    return parameters;
}

const TsMlirAttribute *ts_mlir_entry(const TsMlirAttributes *dictionary, const char *name) {
    for (size_t i = 0; i < dictionary->count; i++)
        if (strcmp(dictionary->items[i].name, name) == 0)
            return &dictionary->items[i];
    return NULL;
}

const TsMlirAttribute *ts_mlir_attribute(const TsMlirOp *op, const char *name) {
    return ts_mlir_entry(&op->attributes, name);
}
