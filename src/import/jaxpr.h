// What the parts of the jaxpr importer share. docs/architecture.md describes the text that it
// reads. Each function raises if the operation lacks what is asked for.
#ifndef TILESAN_IMPORT_JAXPR_H
#define TILESAN_IMPORT_JAXPR_H

#include "ir/compose.h"
#include "parse/mlir.h"

// Which of a float format's codes are not numbers.
typedef enum {
    TS_NOT_FLOAT,
    TS_IEEE,          // the highest exponent holds infinities and NaNs
    TS_NAN_AT_TOP,    // no infinity; the highest magnitude is a NaN
    TS_NAN_FOR_ZERO,  // no infinity; minus zero is the NaN
    TS_ALL_FINITE,    // it saturates
    TS_BARE_EXPONENT, // no sign and no zero; the highest code is a NaN
} TsSpecials;

// A type narrower than a byte has a byte for each lane, in registers and in memory: only the low
// bits count, and results extend them. A float that the IR lacks is an i8.
typedef struct {
    const char *name; // as NumPy spells it
    TsScalar scalar;
    int bits;
    bool is_unsigned;
    TsSpecials specials;
    int mantissa_bits, bias;
} TsDtype;

typedef struct TsRef TsRef;       // in pallas.h
typedef struct TsPallas TsPallas; // likewise

// An array or a ref.
typedef struct {
    TsReg reg;
    const TsRef *ref;
} TsAtom;

typedef struct {
    size_t count;
    TsAtom *items;
} TsAtoms;

typedef struct {
    TsBuilder *builder;
    TsArena *arena;
    TsPallas *pallas;
    TsTable rules, sources;
    TsAtom *atoms;               // by the ids of the values
    const TsMlirOp *op;          // being translated
    const TsLocation *enclosing; // the line of the operation whose body that is in
    TsReg generator;             // the variable that holds the state of the core's random numbers
} TsJaxpr;

typedef struct {
    const char *name; // of the primitive
    void (*translate)(TsJaxpr *jaxpr, const TsMlirOp *op, int variant);
    int variant;
} TsJaxprRule;

// In pallas_*.c. Each list ends with an empty rule.
extern const TsJaxprRule ts_ref_rules[], ts_semaphore_rules[], ts_grid_rules[], ts_probe_rules[];

// Once the builder has started, and before anything else is emitted.
void ts_jaxpr_start(TsJaxpr *jaxpr, TsBuilder *builder, const TsMlirModule *module);

// Makes it the operation at hand, and its line that of the instructions to come.
void ts_jaxpr_enter(TsJaxpr *jaxpr, const TsMlirOp *op);
// Of a list of frames, `[["file", line, column], ...]`, innermost first; NULL if there is none.
const TsLocation *ts_jaxpr_location(TsJaxpr *jaxpr, const TsMlirAttribute *frames);

// The block of that region, and the results of running it. `op` is at hand again afterwards.
const TsMlirBlock *ts_jaxpr_body(TsJaxpr *jaxpr, const TsMlirOp *op, size_t region);
TsAtoms ts_jaxpr_inline(TsJaxpr *jaxpr, const TsMlirOp *op, size_t region, TsAtoms arguments);

_Noreturn void ts_jaxpr_malformed(TsJaxpr *jaxpr, const char *what);

TsAtoms ts_new_atoms(TsJaxpr *jaxpr, size_t count);
TsAtom ts_atom(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand);
TsAtoms ts_atoms(TsJaxpr *jaxpr, const TsMlirOp *op, size_t first, size_t end);
TsReg ts_array(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand);
// These check each array against the type of its result.
void ts_jaxpr_give_all(TsJaxpr *jaxpr, const TsMlirOp *op, TsAtoms results);
void ts_jaxpr_give(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg reg);

const TsDtype *ts_dtype_named(TsJaxpr *jaxpr, const char *name);
// Of the type of an array, or of a ref to numbers.
const TsDtype *ts_dtype_of(TsJaxpr *jaxpr, const TsMlirType *type);
const TsType *ts_tile_of(TsJaxpr *jaxpr, const TsMlirType *type);

// Parameters. None is a unit attribute; `ts_optional` gives NULL for it, as for one that is absent.
const TsMlirAttribute *ts_optional(const TsMlirAttributes *dictionary, const char *name);
const TsMlirAttribute *ts_required(TsJaxpr *jaxpr, const TsMlirAttributes *dictionary,
                                   const char *name);
const TsMlirAttribute *ts_item(TsJaxpr *jaxpr, const TsMlirAttribute *list, size_t index);
int64_t ts_as_integer(TsJaxpr *jaxpr, const TsMlirAttribute *attribute);
// A copy that lives as long as the kernel.
const char *ts_as_string(TsJaxpr *jaxpr, const TsMlirAttribute *attribute);

#endif
