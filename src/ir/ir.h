// The tile IR: flat code over typed registers, with calls inlined and regions lowered to jumps.
// Importers build it, and nothing after them knows which language a kernel came from.
#ifndef TILESAN_IR_IR_H
#define TILESAN_IR_IR_H

#include "base/arena.h"
#include "base/scalar.h"
#include "base/text.h"
#include "device/libdevice.h"
#include "device/ptx.h"
#include "ir/promise.h"

enum {
    TS_MAX_RANK = 24, // `tl.sort` gives each bit of an index an axis of its own
    TS_MAX_LANES = 1 << 24,
    TS_MAX_INSTRUCTIONS = 1 << 21,
    TS_MAX_OPERANDS = 64,
    TS_ANY_COUNT = -1,
};

typedef enum {
#define TS_OP(name, ...) TS_OP_##name,
#include "ir/ops.def"
#undef TS_OP
    TS_OP_COUNT
} TsOpcode;

typedef enum {
    TS_FORM_SOURCE,
    TS_FORM_SHAPE,
    // From here to TS_FORM_FOREIGN, each lane of the result depends on that lane of the operands.
    TS_FORM_INTEGER,
    TS_FORM_OFFSET,
    TS_FORM_INTEGER_TEST,
    TS_FORM_FLOAT,
    TS_FORM_FLOAT_TEST,
    TS_FORM_SELECT,
    TS_FORM_CONVERT,
    TS_FORM_FOREIGN,
    TS_FORM_COLLECTIVE,
    TS_FORM_ADDRESS,
    // From here on, an instruction runs whether or not its result is used.
    TS_FORM_ACCESS,
    TS_FORM_REF,
    TS_FORM_EFFECT,
    TS_FORM_CONTROL,
} TsForm;

typedef enum {
    TS_WRAPS_DROPS,    // the result is not wrapped, whatever the operands are
    TS_WRAPS_MOVES,    // lanes only change places
    TS_WRAPS_KEEPS,    // an operand's wrap reaches the result
    TS_WRAPS_MAKES,    // it does, and the operation can wrap too
    TS_WRAPS_RESTARTS, // it does not, but the operation can wrap
} TsWraps;

typedef struct {
    const char *name;
    TsForm form;
    int operand_count;
    TsWraps wraps;
} TsOpInfo;

extern const TsOpInfo ts_ops[TS_OP_COUNT];

// Types are interned, so equal types are one pointer. A scalar has rank 0.
typedef struct TsType {
    TsScalar scalar;
    int bytes, rank;
    size_t lanes;
    const struct TsType *as_i1, *as_i32, *as_i64; // of the same shape
    int32_t dims[TS_MAX_RANK];
} TsType;

typedef struct {
    uint32_t first_line, last_line;
    uint32_t kinds; // of finding, a bit each
} TsSilence;

typedef struct {
    const char *path;
    const char *name, *text; // for reports; `text` may be NULL
    bool is_library;
    TS_LIST(TsSilence) silences;
} TsSource;

typedef struct TsLocation {
    const TsSource *source;
    uint32_t line, column;
    const struct TsLocation *caller;
    const struct TsLocation *generated; // what a kernel compiler made of this line, if one did
    bool is_sealed;                     // the user has no say in how that accesses memory
} TsLocation;

// Register 0 is none.
typedef uint32_t TsReg;

// Origin 0 is no buffer; the others count the launch's buffers from 1.
enum { TS_NO_ORIGIN = 0 };

enum { TS_ORIGIN, TS_OFFSET, TS_MASK, TS_VALUE, TS_EXPECTED }; // the operands of an access

typedef enum {
    TS_ATOMIC_ADD,
    TS_ATOMIC_AND,
    TS_ATOMIC_OR,
    TS_ATOMIC_XOR,
    TS_ATOMIC_MIN, // these two are signed, or on floats
    TS_ATOMIC_MAX,
    TS_ATOMIC_UMIN,
    TS_ATOMIC_UMAX,
    TS_ATOMIC_MIN_BY_SIGN, // on the bits of floats: signed for a positive value, else the reverse,
    TS_ATOMIC_MAX_BY_SIGN, // unsigned
    TS_ATOMIC_EXCHANGE,
    TS_ATOMIC_CAS,
    TS_ATOMIC_COUNT
} TsAtomic;

// How the user wrote an access, which decides the advice in a report.
typedef enum { TS_VIA_POINTERS, TS_VIA_BLOCK_POINTER, TS_VIA_DESCRIPTOR } TsVia;

typedef struct {
    TsAtomic atomic;
    TsVia via;
    bool has_mask;    // of a block pointer: on every axis
    bool is_volatile; // another program may be writing there
    bool acquires, releases;
    bool is_local;     // its scope is the program, so it orders nothing between programs
    bool puts_back;    // it stores what was loaded through the same pointers
    bool passes_cache; // a store that goes to where every volatile load looks
    bool is_guess;     // a load of what a compare-and-swap of the same cells then expects
    bool lacks_other;  // the masked lanes of a load are undefined
    bool is_hollow;    // it is judged, but neither memory nor its value may be looked at
    TsVectors vectors;
} TsAccess;

typedef struct {
    const char *text; // NULL for an assumption
    bool as_hex, as_signed;
} TsMessage;

// These two are in refs.h.
typedef struct TsRefOperands TsRefOperands;
typedef struct TsChipPlan TsChipPlan;

typedef struct {
    const char *text; // NULL stands for the next operand
    bool is_unsigned;
} TsPiece;

typedef struct {
    const TsPiece *pieces;
    size_t count;
} TsLine;

// What the user wrote, where that is several operations here.
typedef enum {
    TS_ROLE_PLAIN,
    TS_ROLE_CAST,
    TS_ROLE_BODY, // of a reduction, a scan or a map
} TsRole;

typedef struct {
    TsOpcode op;
    TsRole role;
    uint8_t operand_count, result_count; // several results are consecutive registers
    bool in_open_loop;                   // one with no count, which may wait for ever
    bool has_members; // the first axis of its tiles counts those of a gang (gang.h)
    // These flags and `last_uses` are set by ts_analyse().
    bool is_unused;       // nothing with an effect depends on the result
    bool polls;           // an access through which the program may wait for another
    bool steers;          // the result bears on what an open loop does
    uint8_t accumulators; // bit i: a loop carries this sum round to operand i
    bool is_modular;      // any wrap in it, or in its operands, is meant
    bool is_unsigned;     // the result reaches addresses only as an unsigned number
    bool tracks_wraps;    // the result may reach an address
    uint64_t last_uses;   // bit i: operand i is not read again
    TsReg result;
    uint32_t site; // counts the kernel's `sites` from 1; 0 unless it is an access at one
    TsReg *operands;
    const TsLocation *location;
    int axis;
    union {
        int64_t value;
        uint32_t target;
        struct {
            int32_t start, step;
        };
        const uint8_t *order;
        TsRounding rounding;
        TsOpcode combine;
        const TsLibdeviceFunction *function;
        const TsPtx *ptx;
        TsAccess access;
        TsMessage message;
        TsLine line;
        const TsPromise *promise;
        const TsRefOperands *refs;
    };
} TsInstruction;

typedef enum {
    TS_USE_LOADED = 1,
    TS_USE_STORED = 2,
    TS_USE_UPDATED = 4, // by an atomic
    TS_USE_POLLED = 8,
    TS_USE_OBSERVED = 16, // by a volatile load, or an atomic whose result is used
    TS_USE_1_BYTE = 32,   // the sizes of the lanes
    TS_USE_2_BYTES = 64,
    TS_USE_4_BYTES = 128,
    TS_USE_8_BYTES = 256,
    TS_USE_WRITTEN = TS_USE_STORED | TS_USE_UPDATED,
} TsUse;

typedef struct {
    TsReg reg; // holds the number, or a buffer's origin
    bool is_buffer;
    unsigned uses; // of the buffer, as TsUse bits
} TsParameter;

// A place in the source that accesses memory. Inlining may have made it several instructions.
typedef struct {
    const TsLocation *location;
    const char *operation; // "load", "store", "atomic" or "copy"
    bool has_mask;
} TsSite;

enum { TS_SAW_LANE_ON = 1, TS_SAW_LANE_OFF = 2 }; // what a launch has seen at a site

typedef struct {
    const char *name;
    const TsLocation *location;
    TS_LIST(TsParameter) parameters;
    TS_LIST(TsSource *) sources;
    TS_LIST(const TsType *) registers;
    TS_LIST(TsInstruction) code;
    TS_LIST(TsSite) sites;
    uint32_t entry;     // the code before it gives the same values in every program
    unsigned cast_uses; // of memory reached through integers, as TsUse bits
    size_t open_loop_count, probe_slots;
    bool casts_addresses;
    bool needs_order; // a program can see how far the others have come
    TsChipPlan *chip; // NULL unless it works on refs
} TsKernel;

static inline const TsType *ts_type_of(const TsKernel *kernel, TsReg reg) {
    return kernel->registers.items[reg];
}

// A compiler drops it, so it cannot fault.
static inline bool ts_is_dead_load(const TsInstruction *instruction) {
    return instruction->is_unused &&
           (instruction->op == TS_OP_READ ||
            (instruction->op == TS_OP_LOAD && !instruction->access.is_volatile));
}

// Two such accesses never race with each other.
static inline bool ts_counts_as_atomic(const TsInstruction *access) {
    return access->op == TS_OP_ATOMIC || access->access.is_volatile;
}

static inline bool ts_is_jump(const TsInstruction *instruction) {
    return instruction->op == TS_OP_JUMP || instruction->op == TS_OP_JUMP_UNLESS;
}

static inline bool ts_is_lanewise(TsOpcode op) {
    return (ts_ops[op].form >= TS_FORM_INTEGER && ts_ops[op].form <= TS_FORM_FOREIGN) ||
           op == TS_OP_BITCAST;
}

bool ts_same_shape(const TsType *a, const TsType *b);

// Whether REDUCE can combine with it: the order of the lanes matters at most to rounding.
bool ts_is_foldable(TsOpcode op);

// Raises unless the instruction is well typed. The machine relies on this, and checks no types.
void ts_verify(TsTrap *trap, const TsKernel *kernel, const TsInstruction *instruction);

// Makes a reversed slice of each `x ^ xor_sum(x)` over pairs, as in `tl.flip` and `tl.sort`.
void ts_find_swaps(TsArena *arena, TsKernel *kernel);

// Sets `is_modular`, by the idioms of hashes and of packed bits.
void ts_find_modular(TsArena *arena, TsKernel *kernel);

// Sets the `vectors` of each access. Jumps still name labels, and nothing has been dropped.
void ts_find_vectors(TsArena *arena, TsKernel *kernel);

// Drops what nothing needs, turns labels into places, and works out what the machine must know.
void ts_analyse(TsArena *arena, TsKernel *kernel, uint32_t label_count);

// Fills `sites`, once the kernel is analysed.
void ts_find_sites(TsArena *arena, TsKernel *kernel);

void ts_print_kernel(TsText *text, const TsKernel *kernel);

#endif
