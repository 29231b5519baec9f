// What the rules for Gluon's own operations share. A memory descriptor is the handle of a view.
#ifndef TILESAN_IMPORT_GLUON_H
#define TILESAN_IMPORT_GLUON_H

#include "import/importer.h"
#include "import/tilings.h"
#include "ir/gpu.h"

// Its life is counted in the operations that have been translated.
typedef struct {
    const TsAreaPlan *area;
    int64_t bytes;
    size_t birth, last_use; // which is 0 if it has none
} TsAllocation;

// What is known of a register, and handed on through variables.
typedef struct {
    TsAllocation *allocation; // that a handle views
    TsReg ticket;             // the number of the wgmma that is making this tile; 0 in it is none
} TsNote;

struct TsGluon {
    int64_t blocks, warps; // of a program; of the partition at hand
    bool is_specialised;
    size_t time;
    TsTable notes;
    TS_LIST(TsAllocation *) allocations;
    TsReg last_ticket; // a variable, if the kernel has an asynchronous wgmma
    TsAreaPlan *accumulators;
};

typedef struct {
    TsPath path;
    TsShape shape;
    const TsMlirType *type;
    TsScalar scalar;
} TsMemdesc;

// gluon.c

// Makes the kernel one for the model of the GPU.
void ts_use_hardware(TsImporter *importer);
TsNote *ts_note_of(TsImporter *importer, TsReg reg);

// What is emitted up to the label that this gives runs only if `predicate`, which may be 0, holds.
uint32_t ts_predicated(TsImporter *importer, TsReg predicate);

// The operands of an operation that has `operandSegmentSizes` come in groups.
size_t ts_group_size(TsImporter *importer, const TsMlirOp *op, size_t group);
size_t ts_group_start(TsImporter *importer, const TsMlirOp *op, size_t group);

// The operation's results, if it has any, stand only for an order.
void ts_give_tokens(TsImporter *importer, const TsMlirOp *op);
void ts_sync_lanes(TsImporter *importer);

// gluon_capacity.c

void ts_check_room(TsImporter *importer);

// gluon_encodings.c

TsMemory ts_space_of(TsImporter *importer, const TsMlirType *memdesc);
// In the way of TMA and the tensor cores, along its last axis.
bool ts_is_swizzled(TsImporter *importer, TsMemdesc memdesc);
TsTiling ts_tiling_of(TsImporter *importer, TsMemdesc memdesc);

// gluon_views.c

// Of an operand whose memory is used.
TsMemdesc ts_memdesc(TsImporter *importer, const TsMlirOp *op, size_t index);
TsMemdesc ts_allocate(TsImporter *importer, const TsMlirOp *op);

// gluon_accesses.c

const TsType *ts_memdesc_tile(TsImporter *importer, TsMemdesc memdesc);
TsReg ts_read_memdesc(TsImporter *importer, TsMemdesc memdesc, bool is_async);
// The value may have another shape and type, of as many lanes of the same size.
void ts_write_memdesc(TsImporter *importer, TsMemdesc memdesc, TsReg value, bool is_async);

// gluon_copies.c

TsPath ts_barrier_operand(TsImporter *importer, const TsMlirOp *op, size_t index);

// gluon_im2col.c

TsReg ts_load_pixels(TsImporter *importer, const TsMlirOp *op);

// gluon_products.c

// Each use of a wgmma's result, but by the next wgmma, must come after a wait that covers it.
void ts_check_accumulators(TsImporter *importer, const TsMlirOp *op);

#endif
