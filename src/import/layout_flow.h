// Follows Mosaic GPU's register layouts through a printed kernel, to judge its slices.
#ifndef TILESAN_IMPORT_LAYOUT_FLOW_H
#define TILESAN_IMPORT_LAYOUT_FLOW_H

#include "import/jaxpr.h"
#include "layout/layout.h"

// Values that have one layout.
typedef struct TsLayoutFamily {
    struct TsLayoutFamily *merged; // the family that it has joined, if any
    TsLayout layout;
    bool is_presumed;              // it is the likeliest, and JAX may choose another
    const TsMlirOp *maker;         // if a `layout_cast` right after that chooses for it
    const TsMlirAttribute *frames; // where it gets its layout
} TsLayoutFamily;

// An operation that slices, in the order of the text.
typedef struct {
    const TsMlirOp *op;
    const TsMlirAttribute *frames;
} TsSlicing;

typedef struct {
    TsLayoutFamily *family;  // NULL if the layout is unknown
    const TsMlirOp *maker;   // NULL for the argument of a body
    const TsMlirOp *squeeze; // one that takes it, as an integer index does after its slice
} TsValueFacts;

typedef struct {
    TsJaxpr *jaxpr;
    bool is_inferred;     // Warpgroup semantics: a layout may come from a value's later uses
    TsValueFacts *values; // by id
    TS_LIST(TsSlicing) slicings;
    const TsMlirAttribute *frames; // of the operation at hand
    const TsMlirOp *previous;      // in its block
} TsLayoutFlow;

// In layout_flow.c.
void ts_follow_layouts(TsLayoutFlow *flow, const TsMlirOp *root);
TsLayoutFamily *ts_family_of(TsLayoutFlow *flow, const TsMlirOp *op, size_t operand);

// In layout_slices.c. Adds a flaw for each slice of a Mosaic GPU kernel that breaks the rule.
void ts_check_slices(TsJaxpr *jaxpr, const TsMlirModule *module);

#endif
