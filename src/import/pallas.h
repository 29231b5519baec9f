// What the parts of the Pallas importer share. jaxpr.h has what they share with values.
#ifndef TILESAN_IMPORT_PALLAS_H
#define TILESAN_IMPORT_PALLAS_H

#include "import/jaxpr.h"
#include "ir/gpu.h"

enum { TS_DYNAMIC_SIZE = -1 };

struct TsRef {
    TsPath path;
    TsShape shape;
    const TsDtype *dtype; // NULL for semaphores
};

typedef struct {
    TsReg index, size;
    const char *name; // may be NULL
} TsGridAxis;

// Of one kind of memory on a core.
typedef struct {
    int64_t bytes, most_bytes, largest_bytes;
    const TsAreaPlan *largest;
    size_t flaw; // 1 + its place among the plan's, once there is too little room
} TsUsage;

struct TsPallas {
    const TsMlirOp *root;
    TsChipPlan *plan;
    TsGridAxis grid[TS_MAX_GRID_RANK];
    TsUsage usage[TS_SEMAPHORES + 1];
    const TsRef *barrier;
    struct TsMosaic *mosaic; // NULL unless the kernel is for Mosaic GPU
};

static inline TsReg ts_int32(TsJaxpr *jaxpr, int64_t value) {
    return ts_constant(jaxpr->builder, ts_scalar_type(jaxpr->builder, TS_I32), value);
}

// pallas.c

// Raises, with the builder at the line to blame, if the kernel cannot be run.
void ts_import_pallas(TsBuilder *builder, const TsMlirModule *module);

// At the line at hand.
void ts_add_flaw(TsJaxpr *jaxpr, TsFlaw flaw);

// pallas_areas.c

TsMemory ts_memory_of(TsJaxpr *jaxpr, const TsMlirType *ref);
TsShape ts_shape_from(TsJaxpr *jaxpr, const TsMlirAttribute *list);
int64_t ts_blank_of(const TsDtype *dtype);
// These two declare an area at the line at hand. `described` is `{dtype, shape}`.
TsAreaPlan *ts_new_array(TsJaxpr *jaxpr, const TsMlirAttribute *described);
TsAreaPlan *ts_new_area(TsJaxpr *jaxpr, const TsMlirType *ref, TsAreaRole role, const char *name);
// Raises unless the type is the area's.
const TsRef *ts_ref_to(TsJaxpr *jaxpr, TsAreaPlan *area, const TsMlirType *ref, const char *name);
// Counts that many copies of it as on the chip from now on; fewer than none frees them.
void ts_occupy(TsJaxpr *jaxpr, const TsAreaPlan *area, int copies);

// pallas_blocks.c

// `described` is one of the kernel's `blocks`, or NULL for the whole array.
TsAreaPlan *ts_read_block(TsJaxpr *jaxpr, TsAreaPlan *array, const TsMlirAttribute *described,
                          const TsMlirType *ref, TsAreaRole role, const char *name);
// Also gives it its buffers on a TPU.
TsAreaPlan *ts_new_block(TsJaxpr *jaxpr, TsAreaPlan *array, const TsMlirAttribute *described,
                         bool may_move, const TsMlirType *ref, TsAreaRole role, const char *name);

// pallas_paths.c

// These read an attribute of the operation at hand, which may name its operands.
TsReg ts_array_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute);
TsNumber ts_number_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute);
TsIndex ts_index_from(TsJaxpr *jaxpr, const TsMlirAttribute *index);
// A unit attribute gives no ref.
TsRef ts_ref_from(TsJaxpr *jaxpr, const TsMlirAttribute *attribute);
TsRef ts_transformed(TsJaxpr *jaxpr, TsRef ref, const TsMlirAttribute *transforms);
TsRef ts_operand_ref(TsJaxpr *jaxpr, size_t operand);

typedef enum {
    TS_WRITTEN = 1,
    TS_COPIED_TO = 2,
    TS_REMOTE = 4,
    TS_REINTERPRETED = 8,
    TS_COPIED_FROM = 16,
} TsAreaUse;

void ts_note_uses(TsJaxpr *jaxpr, const TsPath *path, unsigned uses);

// The registers that `refs` names are added to the operands.
TsReg ts_emit_on_refs(TsJaxpr *jaxpr, const TsType *type, TsInstruction instruction,
                      TsRefOperands refs);

// pallas_refs.c

TsReg ts_read_ref(TsJaxpr *jaxpr, const TsRef *ref);
// Of an operand that is a value, not a ref.
TsReg ts_read_array(TsJaxpr *jaxpr, TsAreaPlan *array, const char *name);
void ts_write_ref(TsJaxpr *jaxpr, const TsRef *ref, TsReg value);

// pallas_grid.c

typedef struct {
    TsAreaPlan *area;
    size_t index_map; // its region
} TsPipelined;

// The body's arguments start with the `prefetched` ones, which index maps get too.
typedef struct {
    TsAtoms arguments;
    size_t prefetched;
    TS_LIST(TsPipelined) blocks;
} TsPipeline;

// `bounds` are the arrays that hold the dynamic sizes. Returns how many of them it has taken.
size_t ts_read_grid(TsJaxpr *jaxpr, TsAreaPlan *const *bounds, size_t count);
// Whether the index map in that region uses an axis of the grid that has several steps.
bool ts_may_move(TsJaxpr *jaxpr, size_t index_map);
// These two are at the grid's `index`. `indices` gets the block's, one for each axis of its array.
// With a type, gives whether the step is to run, and not left to another thread.
TsReg ts_begin_step(TsJaxpr *jaxpr, const TsType *type);
void ts_fetch_block(TsJaxpr *jaxpr, const TsPipeline *pipeline, TsPipelined block, TsReg *indices);
void ts_run_grid(TsJaxpr *jaxpr, const TsPipeline *pipeline);
// -1 if there is none of that name.
int ts_find_grid_axis(const TsPallas *pallas, const char *name);
// Translates `axis_index`, whose several axes count as one, with the first of them slowest.
typedef TsGridAxis TsAxisFinder(TsJaxpr *jaxpr, const char *name);
void ts_give_axis_index(TsJaxpr *jaxpr, const TsMlirOp *op, TsAxisFinder *find);

#endif
