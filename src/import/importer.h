// What the parts of the Triton importer share.
#ifndef TILESAN_IMPORT_IMPORTER_H
#define TILESAN_IMPORT_IMPORTER_H

#include "import/triton.h"
#include "ir/compose.h"

// An MLIR value is one register, but for a pointer and a window, which is a block pointer or a
// descriptor. These are their parts. A window goes on with its sizes, its strides and its position,
// an i64 for each axis.
enum { TS_PART_ORIGIN, TS_PART_OFFSET, TS_PART_FLAGS, TS_PART_AXES };

// Gluon's im2col descriptor goes on with five fields, each an i64 for as many axes as it may have.
enum { TS_PIXEL_AXES = 5, TS_PIXEL_PARTS = TS_PART_AXES + 5 * TS_PIXEL_AXES };

typedef struct {
    size_t count;
    TsReg *regs;
} TsValue;

typedef enum { TS_HOLDS_NUMBERS, TS_HOLDS_POINTERS, TS_HOLDS_WINDOW, TS_HOLDS_PIXELS } TsHolds;

typedef struct {
    TsHolds holds;
    const TsType *tile;        // of a window, the block; pointers count as i64
    const TsMlirType *element; // what a pointer or a window points to
} TsValueType;

typedef struct {
    TsReg origin, offset;
    const TsMlirType *element;
} TsPointer;

// The first half of a float atomic maximum or minimum, until the second is met.
typedef struct {
    const TsMlirOp *first, *second;
} TsSplitAtomic;

typedef struct TsValueHints TsValueHints;
typedef struct TsGluon TsGluon;

typedef struct {
    TsBuilder *builder;
    TsArena *arena;
    TsMlirModule module;
    TsGluon *gluon;
    TsLibraryPaths libraries;
    TsTable rules, functions, sources;
    TsValue *values;             // by their ids
    const TsMlirOp **producers;  // likewise
    TsValueHints **hints;        // likewise; NULL for a value that has none
    const TsLocation *call_site; // of the function being inlined
    const char *call_name;       // the variable that the user gives its result to; may be NULL
    const TsMlirOp *op;          // being translated
    TsMlirOp *const *following;  // the rest of its block
    size_t following_count;
    TsSplitAtomic split_atomic;
    int depth, combiner_depth;
    size_t op_count, text_bytes; // with calls inlined
    uint32_t hint_count;
} TsImporter;

typedef struct {
    const char *name;
    void (*translate)(TsImporter *importer, const TsMlirOp *op, int variant);
    int variant;
} TsRule;

// Each list ends with an empty rule.
extern const TsRule ts_arithmetic_rules[], ts_shape_rules[], ts_control_rules[], ts_memory_rules[],
    ts_window_rules[], ts_collective_rules[], ts_device_rules[], ts_gluon_rules[],
    ts_gluon_view_rules[], ts_gluon_access_rules[], ts_gluon_copy_rules[], ts_gluon_product_rules[];

// gluon*.c: these do nothing to a kernel that has none of Gluon's own operations.

void ts_begin_gluon(TsImporter *importer);
void ts_before_gluon_op(TsImporter *importer, const TsMlirOp *op);
void ts_end_gluon(TsImporter *importer);
void ts_note_assignment(TsImporter *importer, TsReg variable, TsReg value);
void ts_note_taking(TsImporter *importer, TsReg value, TsReg variable);
// What the layout of these pointers allows; no `lanes` if the compiler chooses it.
TsVectors ts_widest_vectors(TsImporter *importer, const TsMlirType *pointers);
// Gives the registers of the arguments from `*index` on that belong to it, and moves to the last.
TsValue ts_declare_pixels(TsImporter *importer, const TsMlirBlock *entry, size_t *index);

// triton.c

// Translates all but the block's last operation, which it returns.
const TsMlirOp *ts_import_block(TsImporter *importer, const TsMlirBlock *block);
void ts_enter_op(TsImporter *importer, const TsMlirOp *op);

// triton_arithmetic.c

// As Triton converts it: an infinity or a NaN becomes a number.
TsReg ts_e5m2_to_bf16(TsBuilder *builder, TsReg value);

// triton_assembly.c

// Emits the loads and stores of the inline PTX that `run` runs, and adds what is loaded to its
// operands.
void ts_access_for_assembly(TsImporter *importer, const TsMlirOp *op, TsInstruction *run);

// triton_collectives.c

TsReg ts_multiply_add(TsBuilder *builder, TsReg a, TsReg b, TsReg c);
TsReg ts_unpack_fp4(TsBuilder *builder, TsReg packed, int axis);
// An operand of a scaled product as f32. Each scale serves a run of lanes along `depth_axis`.
TsReg ts_scale_exactly(TsImporter *importer, TsReg value, int64_t format, int packed_axis,
                       TsReg scales, int depth_axis);

// triton_control.c

// Runs a function's or a combiner's body, which may have several exits, and gives its results.
TsValue ts_inline_region(TsImporter *importer, const TsMlirRegion *region, TsValue arguments);

// triton_hints.c

// Of an operation that has just been translated, into the registers from `first_new` on.
void ts_import_hints(TsImporter *importer, const TsMlirOp *op, const TsMlirBlock *block,
                     TsReg first_new);
// `arguments` are the registers of the kernel's own function.
void ts_import_specialisations(TsImporter *importer, const TsMlirOp *function, TsValue arguments);

// triton_memory.c: accesses of any element, whether numbers, truth values or pointers.

TsValue ts_load(TsImporter *importer, TsPointer pointer, TsReg mask, TsValue other, TsAccess how);
void ts_store(TsImporter *importer, TsPointer pointer, TsReg mask, TsValue value, TsAccess how);
TsReg ts_atomic(TsImporter *importer, TsPointer pointer, TsReg mask, TsReg value, TsAccess how);
int ts_element_bytes(TsImporter *importer, const TsMlirType *element);

// triton_probes.c

// False unless the operation is one of the debugger's probes.
bool ts_import_probe(TsImporter *importer, const TsMlirOp *op);

// triton_windows.c

void ts_load_block(TsImporter *importer, const TsMlirOp *op);
void ts_store_block(TsImporter *importer, const TsMlirOp *op);
// From a pointer, a flags register, and a size and a stride for each axis, of any integer type.
TsValue ts_make_window(TsImporter *importer, const TsReg *parts, int rank);

// Spreads a vector along the block's other axes.
TsReg ts_along_axis(TsBuilder *builder, TsReg vector, int axis, const TsType *block);

// The descriptor is the first operand. TS_BY_BLOCK has a position from operand `first` on, or else
// from the second; TS_BY_ROWS, a vector of rows and then a column.
typedef enum { TS_BY_BLOCK, TS_BY_ROWS } TsAddressing;

// `columns`, unless it is 0, takes the place of the block's last size.
TsReg ts_load_described(TsImporter *importer, const TsMlirOp *op, TsAddressing addressing,
                        int32_t columns);
// Reduces instead, if the operation has a `kind`.
void ts_store_described(TsImporter *importer, const TsMlirOp *op, TsAddressing addressing,
                        size_t first, TsReg value, int32_t columns);
// Pads and rounds as a descriptor's `flags` say.
TsReg ts_load_padded(TsImporter *importer, TsPointer pointer, TsReg mask, TsReg flags,
                     const TsType *block);

// triton_values.c: each of these raises if the operation lacks what is asked for.

_Noreturn void ts_malformed(TsImporter *importer, const char *what);

TsScalar ts_scalar_named(TsImporter *importer, const TsMlirType *type);
TsValueType ts_value_type(TsImporter *importer, const TsMlirType *type);
TsValueType ts_operand_type(TsImporter *importer, const TsMlirOp *op, size_t index);
TsValueType ts_result_type(TsImporter *importer, const TsMlirOp *op, size_t index);

TsValue ts_new_value(TsImporter *importer, size_t count);
TsValue ts_one_register(TsImporter *importer, TsReg reg);
TsValue ts_zero_value(TsImporter *importer, const TsMlirType *type);

TsValue ts_operand(TsImporter *importer, const TsMlirOp *op, size_t index);
TsReg ts_number(TsImporter *importer, const TsMlirOp *op, size_t index);
TsReg ts_optional_number(TsImporter *importer, const TsMlirOp *op, size_t index); // else 0
TsPointer ts_pointer(TsImporter *importer, const TsMlirOp *op, size_t index);
// The registers of a run of operands, one after another.
TsValue ts_operands(TsImporter *importer, const TsMlirOp *op, size_t first, size_t end);

// Shares `registers` out among the values, which must use them all.
void ts_bind(TsImporter *importer, const TsMlirValue *values, size_t count, TsValue registers);
void ts_give_all(TsImporter *importer, const TsMlirOp *op, TsValue registers);
void ts_give(TsImporter *importer, const TsMlirOp *op, TsReg reg);

// Between pointers and i64 addresses.
TsReg ts_address_of(TsImporter *importer, TsValue pointer);
TsValue ts_pointer_at(TsImporter *importer, TsReg address);
// A pointer as its address; a number as it is.
TsReg ts_as_number(TsImporter *importer, TsValue value);

int64_t ts_parse_integer(TsImporter *importer, const TsMlirAttribute *attribute);
int64_t ts_integer_attribute(TsImporter *importer, const TsMlirOp *op, const char *name);
// A unit attribute counts as 1.
int64_t ts_integer_attribute_or(TsImporter *importer, const TsMlirOp *op, const char *name,
                                int64_t absent);
int64_t ts_item_attribute(TsImporter *importer, const TsMlirOp *op, const char *name, size_t index);
const char *ts_string_attribute(TsImporter *importer, const TsMlirOp *op, const char *name);
const TsMlirRegion *ts_region(TsImporter *importer, const TsMlirOp *op, size_t index);

#endif
