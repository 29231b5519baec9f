// Turns PTX text into steps, in one pass.
#include "device/bits.h"
#include "device/ptx_lex.h"
#include "device/ptx_program.h"

enum { MAX_TEXT_BYTES = 64 << 10, MAX_SCOPE_DEPTH = 64 };

// One register, or the run of them that `name<count>` declares.
typedef struct {
    const char *name;
    int count; // 0 for one register, which has no number after its name
    TsPtxRegister first;
} Declaration;

typedef struct {
    TsArena *arena;
    TsPtxLexer lexer;
    TsPtxProgram *program;
    const TsPtxRegister *operands;
    size_t operand_count;
    TS_LIST(Declaration) declarations;
    TsPtxToken opcode; // of the instruction being read
    bool has_inert;
} Parser;

// What an instruction needs of one operand.
typedef struct {
    int bits;
    const TsPtxType *type; // NULL for a count, a predicate or a part of a vector
    bool may_be_wider;
} Slot;

static const struct {
    const char *name;
    TsPtxRegister location;
} special_registers[] = {
    {"%ctaid.x", {PTX_CTAID, 32}},
    {"%ctaid.y", {PTX_CTAID + 1, 32}},
    {"%ctaid.z", {PTX_CTAID + 2, 32}},
    {"%nctaid.x", {PTX_NCTAID, 32}},
    {"%nctaid.y", {PTX_NCTAID + 1, 32}},
    {"%nctaid.z", {PTX_NCTAID + 2, 32}},
    {"%smid", {PTX_SMID, 32}},
    {"%nsmid", {PTX_NSMID, 32}},
    {"%clock", {PTX_CLOCK, 32}},
    {"%clock_hi", {PTX_CLOCK_HIGH, 32}},
    {"%clock64", {PTX_CLOCK, 64}},
    {"%globaltimer", {PTX_CLOCK, 64}},
    {"%globaltimer_lo", {PTX_CLOCK, 32}},
    {"%globaltimer_hi", {PTX_CLOCK_HIGH, 32}},
    {"WARP_SZ", {PTX_WARP_SIZE, 0}},
};

uint16_t ts_ptx_add_register(TsArena *arena, TsPtxProgram *program, uint64_t initial) {
    size_t index = PTX_FIXED_REGISTERS + program->initial.count;
    if (index >= PTX_MAX_REGISTERS)
        ts_raise(arena->trap, "PTX with more than %d registers and constants is not supported",
                 PTX_MAX_REGISTERS);
    TS_PUSH(arena, program->initial, initial);
    return (uint16_t)index;
}

// The innermost declaration wins.
static bool find_declared(const Parser *parser, const char *name, TsPtxRegister *found) {
    for (size_t i = parser->declarations.count; i-- > 0;) {
        const Declaration *declared = &parser->declarations.items[i];
        size_t length = strlen(declared->name);
        if (strncmp(name, declared->name, length) != 0)
            continue;
        int number = ts_ptx_index(name + length);
        if (declared->count ? number >= 0 && number < declared->count : !name[length]) {
            *found = declared->first;
            found->index += declared->count ? number : 0;
            return true;
        }
    }
    return false;
}

static TsPtxRegister find_operand(const Parser *parser, const char *digits) {
    int number = ts_ptx_index(digits);
    if (number < 0 || (size_t)number >= parser->operand_count)
        ts_raise(parser->arena->trap, "PTX operand `$%s` has no constraint", digits);
    return parser->operands[number];
}

static TsPtxRegister find_register(const Parser *parser) {
    const TsPtxToken *token = &parser->lexer.token;
    TsPtxRegister found;
    if (token->kind == PTX_TOKEN_OPERAND)
        return find_operand(parser, token->text);
    if (token->kind != PTX_TOKEN_WORD)
        ts_ptx_unexpected(&parser->lexer, "a register");
    if (find_declared(parser, token->text, &found))
        return found;
    for (size_t i = 0; i < TS_COUNT(special_registers); i++)
        if (strcmp(token->text, special_registers[i].name) == 0)
            return special_registers[i].location;
    if (token->text[0] != '%')
        ts_raise(parser->arena->trap, "PTX register `%s` is not declared", token->text);
    if (ts_ptx_index(token->text + 1) < 0)
        ts_raise(parser->arena->trap, "PTX register `%s` is not supported", token->text);
    return find_operand(parser, token->text + 1);
}

static TsPtxRegister parse_register(Parser *parser, Slot slot) {
    TsPtxRegister found = find_register(parser);
    if (found.bits && (slot.may_be_wider ? found.bits < slot.bits : found.bits != slot.bits)) {
        const TsPtxToken *token = &parser->lexer.token;
        ts_raise(parser->arena->trap, "PTX `%s` needs a %d-bit register, but `%s%s` is %d-bit",
                 parser->opcode.text, slot.bits, token->kind == PTX_TOKEN_OPERAND ? "$" : "",
                 token->text, found.bits);
    }
    ts_ptx_advance(&parser->lexer);
    return found;
}

// As in ptxas, an integer is no float, and a float is bits only of its own width.
static uint64_t parse_immediate(Parser *parser, Slot slot) {
    TsPtxLiteral literal = ts_ptx_constant(&parser->lexer);
    TsPtxKind kind = slot.type ? slot.type->kind : PTX_KIND_BITS;
    TsScalar written = literal.kind == PTX_LITERAL_F32 ? TS_F32 : TS_F64;
    if (literal.kind == PTX_LITERAL_INTEGER) {
        if (kind < PTX_KIND_FLOAT)
            return slot.bits == 1 ? literal.bits != 0 : literal.bits;
    } else if (kind == PTX_KIND_BITS) {
        if (slot.bits == ts_scalars[written].bits)
            return literal.bits;
    } else if (kind == PTX_KIND_FLOAT && slot.type->bits >= 32 && slot.type->elements == 1) {
        if (slot.type->scalar == written)
            return literal.bits;
        double value = ts_float_value(written, literal.bits);
        return ts_float_bits(slot.type->scalar, value, TS_ROUND_NEAREST);
    }
    ts_raise(parser->arena->trap, "PTX `%s` has a constant of the wrong type", parser->opcode.text);
}

// How many parts the vector that starts here has, and so how wide each is.
static Slot vector_part(const Parser *parser, Slot whole, int *count) {
    TsPtxLexer ahead = parser->lexer;
    for (*count = 1; !ts_ptx_at(&ahead, "}"); ts_ptx_advance(&ahead)) {
        if (ahead.token.kind == PTX_TOKEN_END || ts_ptx_at(&ahead, ";"))
            ts_ptx_unexpected(&ahead, "`}`");
        *count += ts_ptx_at(&ahead, ",");
    }
    if ((*count != 1 && *count != 2 && *count != 4) || whole.bits < 8 * *count)
        ts_raise(parser->arena->trap, "PTX `%s` cannot have a vector of %d", parser->opcode.text,
                 *count);
    return (Slot){.bits = whole.bits / *count};
}

// Adds a step that works out an operand, and gives the register that then holds it.
static uint16_t add_helper_step(Parser *parser, TsPtxStep step) {
    step.destinations[0] = ts_ptx_add_register(parser->arena, parser->program, 0);
    step.destination_count = 1;
    TS_PUSH(parser->arena, parser->program->steps, step);
    return step.destinations[0];
}

static uint64_t invert(const TsPtxStep *step, const uint64_t *in) {
    (void)step;
    return ~in[0];
}

static uint64_t join_fields(const TsPtxStep *step, const uint64_t *in) {
    uint64_t joined = 0;
    for (int i = 0; i < PTX_MAX_SOURCES && step->field_bits * i < 64; i++)
        joined |= (in[i] & ts_low_bits(step->field_bits)) << step->field_bits * i;
    return joined;
}

// scalar = register | "!" predicate | constant
static uint16_t parse_scalar(Parser *parser, Slot slot) {
    if (slot.bits == 1 && ts_ptx_accept(&parser->lexer, "!")) {
        TsPtxStep step = {.compute = invert, .sources = {parse_register(parser, slot).index}};
        return add_helper_step(parser, step);
    }
    TsPtxTokenKind kind = parser->lexer.token.kind;
    if (kind == PTX_TOKEN_WORD || kind == PTX_TOKEN_OPERAND)
        return parse_register(parser, slot).index;
    return ts_ptx_add_register(parser->arena, parser->program, parse_immediate(parser, slot));
}

// source = scalar | "{" scalar ("," scalar)* "}"
static uint16_t parse_source(Parser *parser, char letter, Slot slot) {
    if (letter != 'v' || !ts_ptx_accept(&parser->lexer, "{"))
        return parse_scalar(parser, slot);
    int count;
    Slot part = vector_part(parser, slot, &count);
    TsPtxStep step = {.compute = join_fields, .field_bits = part.bits};
    for (int i = 0; i < count; i++) {
        step.sources[i] = parse_scalar(parser, part);
        ts_ptx_expect(&parser->lexer, i + 1 < count ? "," : "}");
    }
    return add_helper_step(parser, step);
}

// target = register | "_"
static void parse_target(Parser *parser, TsPtxStep *step, Slot slot) {
    TsPtxRegister target = {.index = PTX_SINK};
    if (!ts_ptx_accept(&parser->lexer, "_")) {
        target = parse_register(parser, slot);
        if (target.index < PTX_FIXED_REGISTERS || !target.bits)
            ts_raise(parser->arena->trap, "PTX `%s` writes to a constant", parser->opcode.text);
    }
    step->field_bits = slot.bits;
    step->destinations[step->destination_count++] = target.index;
}

// destination = target | target "|" target | "{" target ("," target)* "}"
static void parse_destination(Parser *parser, TsPtxStep *step, char letter, Slot slot) {
    if (letter == 'v' && ts_ptx_accept(&parser->lexer, "{")) {
        int count;
        Slot part = vector_part(parser, slot, &count);
        for (int i = 0; i < count; i++) {
            parse_target(parser, step, part);
            ts_ptx_expect(&parser->lexer, i + 1 < count ? "," : "}");
        }
        return;
    }
    parse_target(parser, step, slot);
    if (letter == 'q' && ts_ptx_accept(&parser->lexer, "|"))
        parse_target(parser, step, slot);
}

static Slot slot_for(const TsPtxStep *step, char letter) {
    const TsPtxType *type = letter == 's' || letter == 'S' ? step->source_type : step->type;
    switch (letter) {
    case 'p':
    case 'q': return (Slot){.bits = 1};
    case 'u': return (Slot){.bits = 32};
    case 'w': return (Slot){2 * type->bits, type, false};
    default: return (Slot){type->bits * type->elements, type, letter == 'T' || letter == 'S'};
    }
}

static void skip_statement(Parser *parser) {
    while (!ts_ptx_at(&parser->lexer, ";") && parser->lexer.token.kind != PTX_TOKEN_END)
        ts_ptx_advance(&parser->lexer);
    ts_ptx_expect(&parser->lexer, ";");
}

static uint64_t widen(const TsPtxStep *step, const uint64_t *in) {
    return (uint64_t)ts_ptx_integer(step->type, in[0]);
}

// address = "[" register constant? "]"
static void parse_address(Parser *parser, TsPtxMemoryStep *memory) {
    ts_ptx_expect(&parser->lexer, "[");
    memory->parts[TS_PTX_ADDRESS] = parse_register(parser, (Slot){.bits = 64}).index;
    if (!ts_ptx_at(&parser->lexer, "]"))
        memory->access.displacement = (int64_t)parse_immediate(parser, (Slot){.bits = 64});
    ts_ptx_expect(&parser->lexer, "]");
}

// access = (target "," address | address "," scalar) ("," cache-policy)? ";"
static void parse_access(Parser *parser, TsPtxMemoryStep memory, uint16_t guard, bool runs_when) {
    TsPtxProgram *program = parser->program;
    Slot slot = {memory.type->bits, memory.type, true};
    memory.parts[TS_PTX_GUARD] = guard;
    memory.access.is_guarded = guard != PTX_ZERO;
    memory.access.runs_when = runs_when;
    memory.steps_before = program->steps.count;
    if (memory.access.stores) {
        parse_address(parser, &memory);
        ts_ptx_expect(&parser->lexer, ",");
        memory.parts[TS_PTX_STORED] = parse_scalar(parser, slot);
    } else {
        uint16_t loaded = ts_ptx_add_register(parser->arena, program, 0);
        TsPtxStep step = {.compute = widen,
                          .type = memory.type,
                          .guard = guard,
                          .runs_when = runs_when,
                          .sources = {loaded}};
        parse_target(parser, &step, slot);
        ts_ptx_expect(&parser->lexer, ",");
        parse_address(parser, &memory);
        memory.parts[TS_PTX_STORED] = loaded;
        TS_PUSH(parser->arena, program->steps, step);
    }
    if (ts_ptx_accept(&parser->lexer, ","))
        parse_scalar(parser, (Slot){.bits = 64});
    ts_ptx_expect(&parser->lexer, ";");
    TS_PUSH(parser->arena, program->accesses, memory);
}

// instruction = ("@" "!"? predicate)? opcode (access | destination ("," source)* ";")
static void parse_instruction(Parser *parser) {
    TsPtxLexer *lexer = &parser->lexer;
    uint16_t guard = PTX_ZERO;
    bool runs_when = false;
    if (ts_ptx_accept(lexer, "@")) {
        runs_when = !ts_ptx_accept(lexer, "!");
        parser->opcode = (TsPtxToken){.text = "@"};
        guard = parse_register(parser, (Slot){.bits = 1}).index;
    }
    if (lexer->token.kind != PTX_TOKEN_WORD)
        ts_ptx_unexpected(lexer, "an instruction");
    parser->opcode = lexer->token;
    const char *opcode = parser->opcode.text;
    if (ts_ptx_is_inert(opcode) || strcmp(opcode, ".pragma") == 0) {
        parser->has_inert |= *opcode != '.';
        ts_ptx_add_order(opcode, &parser->program->order);
        skip_statement(parser);
        return;
    }
    TsPtxMemoryStep memory = {0};
    if (parser->program->may_access && ts_ptx_find_access(opcode, &memory)) {
        ts_ptx_advance(lexer);
        parse_access(parser, memory, guard, runs_when);
        return;
    }
    TsPtxStep step;
    const TsPtxForm *form = ts_ptx_find_form(opcode, &step);
    if (!form) {
        bool is_label = opcode[strlen(opcode) - 1] == ':';
        ts_raise(lexer->trap, "PTX %s `%s` is not supported",
                 is_label         ? "label"
                 : *opcode == '.' ? "directive"
                                  : "instruction",
                 opcode);
    }
    ts_ptx_advance(lexer);
    step.guard = guard;
    step.runs_when = runs_when;
    const char *letters = form->operands;
    parse_destination(parser, &step, letters[0], slot_for(&step, letters[0]));
    size_t count = 1;
    for (; letters[count] && ts_ptx_accept(lexer, ","); count++)
        step.sources[count - 1] =
            parse_source(parser, letters[count], slot_for(&step, letters[count]));
    if (ts_ptx_at(lexer, letters[count] ? ";" : ","))
        ts_raise(lexer->trap, "PTX `%s` is supported only with %zu operands", opcode,
                 strlen(letters));
    ts_ptx_expect(lexer, letters[count] ? "," : ";");
    TS_PUSH(parser->arena, parser->program->steps, step);
}

// declarator = name ("<" count ">")?
static void parse_declarator(Parser *parser, int bits) {
    TsPtxLexer *lexer = &parser->lexer;
    const char *text = lexer->token.text;
    if (lexer->token.kind != PTX_TOKEN_WORD || strpbrk(text, ".:"))
        ts_ptx_unexpected(lexer, "a register's name");
    Declaration declaration = {.name = ts_arena_string(parser->arena, text, strlen(text))};
    ts_ptx_advance(lexer);
    if (ts_ptx_accept(lexer, "<")) {
        declaration.count = lexer->token.kind == PTX_TOKEN_NUMBER ? ts_ptx_index(text) : -1;
        if (declaration.count < 1)
            ts_ptx_unexpected(lexer, "a number of registers");
        ts_ptx_advance(lexer);
        ts_ptx_expect(lexer, ">");
    }
    declaration.first =
        (TsPtxRegister){ts_ptx_add_register(parser->arena, parser->program, 0), bits};
    for (int i = 1; i < declaration.count; i++)
        ts_ptx_add_register(parser->arena, parser->program, 0);
    TS_PUSH(parser->arena, parser->declarations, declaration);
}

// declaration = ".reg" type declarator ("," declarator)* ";"
static void parse_declaration(Parser *parser) {
    TsPtxLexer *lexer = &parser->lexer;
    const char *name = lexer->token.text + strlen(".reg"); // the type may follow with no space
    if (!*name) {
        ts_ptx_advance(lexer);
        name = lexer->token.text;
    }
    if (*name != '.')
        ts_ptx_unexpected(lexer, "a type");
    const TsPtxType *type = ts_ptx_find_type(name + 1, strlen(name + 1));
    if (!type)
        ts_raise(lexer->trap, "PTX register type `%s` is not supported", name);
    ts_ptx_advance(lexer);
    do
        parse_declarator(parser, type->bits * type->elements);
    while (ts_ptx_accept(lexer, ","));
    ts_ptx_expect(lexer, ";");
}

// scope = ("{" scope "}" | declaration | instruction | ";")*
static void parse_scope(Parser *parser, int depth) {
    TsPtxLexer *lexer = &parser->lexer;
    if (depth > MAX_SCOPE_DEPTH)
        ts_raise(lexer->trap, "malformed PTX: its braces are nested too deeply");
    size_t outer_declarations = parser->declarations.count;
    while (lexer->token.kind != PTX_TOKEN_END && !ts_ptx_at(lexer, "}")) {
        if (ts_ptx_accept(lexer, "{")) {
            parse_scope(parser, depth + 1);
            ts_ptx_expect(lexer, "}");
        } else if (strncmp(lexer->token.text, ".reg", strlen(".reg")) == 0) {
            parse_declaration(parser);
        } else if (!ts_ptx_accept(lexer, ";")) {
            parse_instruction(parser);
        }
    }
    parser->declarations.count = outer_declarations;
}

void ts_ptx_parse(TsArena *arena, TsPtxProgram *program, const char *text,
                  const TsPtxRegister *operands, size_t operand_count) {
    if (strnlen(text, MAX_TEXT_BYTES + 1) > MAX_TEXT_BYTES)
        ts_raise(arena->trap, "PTX of more than %d bytes is not supported", MAX_TEXT_BYTES);
    Parser parser = {
        .arena = arena,
        .lexer = {.trap = arena->trap, .rest = text},
        .program = program,
        .operands = operands,
        .operand_count = operand_count,
    };
    ts_ptx_advance(&parser.lexer);
    parse_scope(&parser, 0);
    if (parser.lexer.token.kind != PTX_TOKEN_END)
        ts_ptx_unexpected(&parser.lexer, "an instruction");
    // Where a fence or a barrier stands among the accesses is not kept, so a race could be false.
    if (parser.has_inert && program->accesses.count)
        ts_raise(arena->trap, "PTX that both touches memory and orders or waits is not supported");
}
