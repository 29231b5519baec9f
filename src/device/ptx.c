// Binds the lanes of tiles to a snippet's registers, as Triton's lowering does, and runs its steps.
#include "device/ptx.h"

#include "device/bits.h"
#include "device/ptx_lex.h"
#include "device/ptx_program.h"

enum { H100_MULTIPROCESSORS = 132, THREADS_IN_WARP = 32 };

// The neighbouring lanes of one tile that one register carries, the first in its low bits.
typedef struct {
    int tile, lane_bytes;
    size_t first_lane, lanes; // within a pack
    uint16_t index;           // of the register
    uint64_t mask;            // the bits that both the lanes and the register have
    bool is_constant;
} Binding;

typedef TS_LIST(Binding) Bindings;

struct TsPtx {
    TsPtxProgram program;
    Bindings inputs, outputs;
    size_t pack;
};

// Lanes narrower than 32 bits share a register, as far as the pack goes.
static Bindings bind_tiles(TsArena *arena, const TsScalar *types, int tile_count, int pack) {
    Bindings bindings = {0};
    for (int tile = 0; tile < tile_count; tile++) {
        const TsScalarInfo *type = &ts_scalars[types[tile]];
        int lanes = type->bits >= 32 ? 1 : 32 / type->bits < pack ? 32 / type->bits : pack;
        if (pack % lanes || (types[tile] == TS_I1 && pack > 1))
            ts_raise(arena->trap, "PTX with pack=%d on %s is not supported", pack, type->name);
        for (int first = 0; first < pack; first += lanes) {
            if (bindings.count == PTX_MAX_REGISTERS)
                ts_raise(arena->trap, "PTX with more than %d operands is not supported",
                         PTX_MAX_REGISTERS);
            Binding binding = {.tile = tile,
                               .lane_bytes = type->bytes,
                               .first_lane = (size_t)first,
                               .lanes = (size_t)lanes,
                               .mask = ts_low_bits(type->bits * lanes)};
            TS_PUSH(arena, bindings, binding);
        }
    }
    return bindings;
}

static Binding bind_lane(int tile, TsScalar scalar, uint16_t index) {
    return (Binding){.tile = tile,
                     .lane_bytes = ts_scalars[scalar].bytes,
                     .lanes = 1,
                     .index = index,
                     .mask = ts_low_bits(ts_scalars[scalar].bits)};
}

// -1 if it names no kind of register that we have.
static int constraint_bits(const char *constraint) {
    static const struct {
        const char *letters;
        int bits;
    } classes[] = {{"ni", 0}, {"b", 1}, {"ch", 16}, {"rf", 32}, {"lNd", 64}};
    for (size_t i = 0; i < TS_COUNT(classes) && strlen(constraint) == 1; i++)
        if (strchr(classes[i].letters, *constraint))
            return classes[i].bits;
    return -1;
}

// Copies the next constraint without its blanks, passing over clobbers. False at the end.
static bool next_constraint(const char **rest, char *constraint, size_t capacity) {
    while (**rest) {
        size_t length = 0;
        for (; **rest && **rest != ','; ++*rest)
            if (!strchr(" \t\n", **rest) && length + 1 < capacity)
                constraint[length++] = **rest;
        constraint[length] = '\0';
        *rest += **rest == ',';
        if (length && *constraint != '~')
            return true;
    }
    return false;
}

static TsPtxRegister constrained_register(TsArena *arena, TsPtx *ptx, const char *constraint,
                                          const TsPtxRegister *earlier) {
    bool is_output = *constraint == '=';
    int tied = ts_ptx_index(constraint);
    if (tied >= 0 && (size_t)tied < ptx->outputs.count)
        return earlier[tied];
    int bits = constraint_bits(is_output ? constraint + 1 + (constraint[1] == '&') : constraint);
    if (bits < 0 || (is_output && bits == 0))
        ts_raise(arena->trap, "PTX constraint `%s` is not supported", constraint);
    return (TsPtxRegister){ts_ptx_add_register(arena, &ptx->program, 0), bits};
}

// The registers that $0, $1 and so on stand for: the outputs, then the inputs.
static TsPtxRegister *bind_registers(TsArena *arena, TsPtx *ptx, const char *constraints) {
    size_t outputs = ptx->outputs.count, total = outputs + ptx->inputs.count, count = 0;
    TsPtxRegister *registers = TS_NEW(arena, TsPtxRegister, total);
    char constraint[24] = "";
    bool more;
    while ((more = next_constraint(&constraints, constraint, sizeof constraint)) && count < total) {
        if (*constraint == '+')
            ts_raise(arena->trap, "PTX constraint `%s` is not supported", constraint);
        if ((*constraint == '=') != (count < outputs))
            break;
        TsPtxRegister bound = constrained_register(arena, ptx, constraint, registers);
        Binding *binding =
            count < outputs ? &ptx->outputs.items[count] : &ptx->inputs.items[count - outputs];
        binding->index = bound.index;
        binding->is_constant = bound.bits == 0;
        binding->mask = bound.bits ? binding->mask & ts_low_bits(bound.bits) : UINT64_MAX;
        registers[count++] = bound;
    }
    if (more || count < total)
        ts_raise(arena->trap,
                 "PTX with pack=%zu needs constraints for %zu outputs and then %zu inputs",
                 ptx->pack, outputs, ptx->inputs.count);
    return registers;
}

const TsPtx *ts_ptx_compile(TsArena *arena, const TsPtxSource *source) {
    if (source->pack < 1)
        ts_raise(arena->trap, "PTX with pack=%d is not supported", source->pack);
    TsPtx *ptx = TS_NEW(arena, TsPtx, 1);
    ptx->pack = (size_t)source->pack;
    ptx->outputs = bind_tiles(arena, source->results, source->result_count, source->pack);
    ptx->inputs = bind_tiles(arena, source->operands, source->operand_count, source->pack);
    const TsPtxRegister *registers = bind_registers(arena, ptx, source->constraints);
    ptx->program.may_access = source->may_access && source->pack == 1;
    ts_ptx_parse(arena, &ptx->program, source->text, registers,
                 ptx->outputs.count + ptx->inputs.count);
    int tile = source->operand_count;
    for (size_t i = 0; i < ptx->program.accesses.count; i++) {
        const TsPtxMemoryStep *step = &ptx->program.accesses.items[i];
        if (!step->access.stores)
            TS_PUSH(arena, ptx->inputs,
                    bind_lane(tile++, step->access.scalar, step->parts[TS_PTX_STORED]));
    }
    return ptx;
}

const TsPtxAccess *ts_ptx_access(const TsPtx *ptx, size_t index) {
    return index < ptx->program.accesses.count ? &ptx->program.accesses.items[index].access : NULL;
}

TsPtxOrder ts_ptx_order(const TsPtx *ptx) {
    return ptx->program.order;
}

const TsPtx *ts_ptx_part(TsArena *arena, const TsPtx *ptx, size_t index, TsPtxPart part,
                         bool *needs) {
    const TsPtxMemoryStep *step = &ptx->program.accesses.items[index];
    const TsScalar scalars[] = {TS_I1, TS_I64, step->access.scalar};
    TsPtx *before = TS_NEW(arena, TsPtx, 1);
    *before = (TsPtx){.program = ptx->program, .inputs = ptx->inputs, .pack = 1};
    before->program.steps.count = step->steps_before;
    TS_PUSH(arena, before->outputs, bind_lane(0, scalars[part], step->parts[part]));

    bool needed[PTX_MAX_REGISTERS] = {false};
    needed[step->parts[part]] = true;
    ts_ptx_trace_back(&before->program, needed);
    for (size_t i = 0; i < ptx->inputs.count; i++)
        needs[ptx->inputs.items[i].tile] = needed[ptx->inputs.items[i].index];
    return before;
}

static void set_fixed_registers(uint64_t *registers, const TsPtxContext *context) {
    uint64_t linear = 0;
    for (int axis = 2; axis >= 0; axis--) {
        registers[PTX_CTAID + axis] = (uint32_t)context->program[axis];
        registers[PTX_NCTAID + axis] = (uint32_t)context->grid[axis];
        linear = linear * (uint32_t)context->grid[axis] + (uint32_t)context->program[axis];
    }
    registers[PTX_ZERO] = 0;
    registers[PTX_SMID] = linear % H100_MULTIPROCESSORS;
    registers[PTX_NSMID] = H100_MULTIPROCESSORS;
    registers[PTX_WARP_SIZE] = THREADS_IN_WARP;
    registers[PTX_CLOCK] = context->clock;
    registers[PTX_CLOCK_HIGH] = context->clock >> 32;
}

// Lanes past the end of the tile read as zero.
static uint64_t read_lanes(const Binding *binding, const char *tile, size_t start, size_t end) {
    int bytes = binding->lane_bytes;
    uint64_t word = 0;
    start += binding->first_lane;
    for (size_t i = 0; i < binding->lanes && start + i < end; i++) {
        int64_t lane = ts_lane_read(tile + (start + i) * bytes, bytes);
        word |= (binding->is_constant ? (uint64_t)lane : ts_lane_unsigned(bytes, lane))
                << 8 * i * bytes;
    }
    return word & binding->mask;
}

static void write_lanes(const Binding *binding, char *tile, size_t start, size_t end,
                        uint64_t word) {
    int bytes = binding->lane_bytes;
    word &= binding->mask;
    start += binding->first_lane;
    for (size_t i = 0; i < binding->lanes && start + i < end; i++)
        ts_lane_write(tile + (start + i) * bytes, bytes, (int64_t)(word >> 8 * i * bytes));
}

static void run_step(const TsPtxStep *step, uint64_t *registers) {
    uint64_t sources[PTX_MAX_SOURCES];
    for (int i = 0; i < PTX_MAX_SOURCES; i++)
        sources[i] = registers[step->sources[i]];
    uint64_t result = step->compute(step, sources);
    if (step->by_element) {
        for (int i = 0; i < PTX_MAX_SOURCES; i++)
            sources[i] >>= step->source_type->bits;
        int bits = step->type->bits;
        result = (result & ts_low_bits(bits)) | (step->compute(step, sources) & ts_low_bits(bits))
                                                    << bits;
    }
    for (int i = 0; i < step->destination_count; i++)
        registers[step->destinations[i]] = result >> step->field_bits * i;
}

void ts_ptx_run(const TsPtx *ptx, const TsPtxContext *context, const void *const *operands,
                void *const *results, size_t lanes) {
    const TsPtxProgram *program = &ptx->program;
    uint64_t registers[PTX_MAX_REGISTERS];
    set_fixed_registers(registers, context);
    for (size_t start = 0; start < lanes && ptx->outputs.count; start += ptx->pack) {
        // A register that the text leaves unwritten is zero, whatever the last pack left in it.
        memcpy(registers + PTX_FIXED_REGISTERS, program->initial.items,
               program->initial.count * sizeof *registers);
        for (size_t i = 0; i < ptx->inputs.count; i++) {
            const Binding *input = &ptx->inputs.items[i];
            registers[input->index] = read_lanes(input, operands[input->tile], start, lanes);
        }
        for (size_t i = 0; i < program->steps.count; i++) {
            const TsPtxStep *step = &program->steps.items[i];
            if ((registers[step->guard] & 1) == step->runs_when)
                run_step(step, registers);
        }
        for (size_t i = 0; i < ptx->outputs.count; i++) {
            const Binding *output = &ptx->outputs.items[i];
            write_lanes(output, results[output->tile], start, lanes, registers[output->index]);
        }
    }
}
