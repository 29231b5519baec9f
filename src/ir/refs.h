// What a kernel that works on refs declares: its areas of memory, the paths from them to its refs,
// and the faults that are plain before it runs. src/chip runs such kernels.
#ifndef TILESAN_IR_REFS_H
#define TILESAN_IR_REFS_H

#include "ir/ir.h"
#include "layout/layout.h"
#include "mesh/mesh.h"

enum { TS_MAX_REF_RANK = 12, TS_MAX_GRID_RANK = 12, TS_MAX_CORES = 1 << 12 };

// The tile in which a TPU keeps the last two axes.
enum { TS_SUBLANES = 8, TS_LANES = 128 };

typedef struct {
    int rank;
    int64_t dims[TS_MAX_REF_RANK];
} TsShape;

static inline int64_t ts_element_count(const TsShape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

// The integer in a register, which is among its instruction's operands, or else `value`.
typedef struct {
    TsReg reg;
    int64_t value;
} TsNumber;

typedef enum {
    TS_HBM, // a GPU's global memory too
    TS_VMEM,
    TS_SMEM,
    TS_MXU,
    // These three are a GPU's: a block's, a block's, and a warpgroup's.
    TS_SHARED,
    TS_TENSOR,
    TS_REGISTERS,
    TS_SEMAPHORES,
} TsMemory;

typedef enum {
    TS_ARRAY, // an operand, a result, or both
    TS_INPUT_BLOCK,
    TS_OUTPUT_BLOCK,
    TS_SCRATCH,
} TsAreaRole;

typedef struct {
    int64_t size;
    int64_t scale;      // a block's index times this, less `padding[0]`, is where it starts
    int64_t padding[2]; // before and after the array
    bool is_squeezed;
} TsBlockAxis;

typedef struct TsAreaPlan {
    size_t index;
    const char *name, *dtype;
    TsAreaRole role;
    TsMemory memory;
    TsShape shape;
    int lane_bytes, lane_bits;
    TsScalar scalar;
    int64_t blank;             // the bits that an undefined lane is given: a NaN, or the highest
    TsInstruction declaration; // stands for it in findings

    int operand, result; // of an array; -1 if it is not one

    // Of a block. It has an axis for each of its array's.
    struct TsAreaPlan *array;
    const char *origin; // its array, as JAX names it; may be NULL
    TsBlockAxis axes[TS_MAX_REF_RANK];
    int buffer_count;
    TsInstruction index_map;
    bool is_whole;     // it is all of the array, at every step
    bool is_preloaded; // an output that starts with what its array holds

    bool is_written;
    bool is_copied_to;
    bool is_remote;        // another core may write or signal here
    bool is_reinterpreted; // reshaped or cast, which is slow unless it is packed
    bool has_overlaps;     // an array that blocks may reach in more ways than one
    bool counts_bytes;     // a DMA semaphore
    bool is_global;        // a semaphore that a GPU's blocks share
    int64_t arrivals;      // of barriers that are ready when a program starts; else 0
} TsAreaPlan;

// All the cores of a device have the one.
static inline bool ts_is_shared(const TsAreaPlan *area) {
    return area->role == TS_ARRAY || area->memory == TS_HBM || area->is_global;
}

typedef struct {
    TsNumber start, size;
    int64_t stride;
    bool is_dropped; // an integer index
} TsIndex;

typedef enum {
    TS_INDEX,
    TS_RESHAPE,
    TS_BITCAST, // packs or unpacks along the second-last axis, as a TPU does
    TS_TRANSPOSE,
    TS_CAST_ROWS,   // along the last axis
    TS_REINTERPRET, // as `shape`, of as many bytes or fewer
    TS_PICK,        // an index for each lane; only last in the path of a READ or a WRITE
} TsTransformKind;

// Verified as it is imported, but for what depends on registers.
typedef struct {
    TsTransformKind kind;
    const TsIndex *indices; // one for each axis
    TsShape shape;  // after a reshape; before indices; of a transpose, the order of the axes
    int lane_bytes; // after a cast or a reinterpretation
    // Of a reinterpretation that is not row-major on both sides: for each `granule` bytes of the
    // new view, which `granule` of the old they are. It is a power of two.
    const int32_t *sources;
    int granule;
    const TsReg *picks; // for each axis of `shape`, which is the one before, a tile of integers
    bool is_padding;    // indices that may reach outside, where lanes are undefined
    const TsAreaPlan *block; // of indices that are the part of that block in its array
} TsTransform;

// A ref: an area, the option that `choice` picks, or the result of a VIEW, seen through transforms.
// With none of them, there is no ref.
typedef struct TsPath {
    TsAreaPlan *area;
    const char *name; // of the ref, as an aliased array has two
    const struct TsPath *options;
    size_t option_count;
    TsNumber choice;
    TsReg handle;
    const TsTransform *transforms;
    size_t transform_count;
} TsPath;

static inline bool ts_is_ref(const TsPath *path) {
    return path->area || path->options || path->handle;
}

typedef struct {
    int axes[TS_MAX_MESH_AXES];
    size_t axis_count;
    bool is_of_cores; // the position is not along axes, but that of a core in its device
    TsNumber position;
} TsMove;

// Another core, as the moves that lead to it from this one.
typedef struct {
    const TsMove *moves;
    size_t move_count;
    bool is_unbound; // it names an axis that there is not
} TsPeer;

// What a GPU's thread has in flight. Each but the first is awaited in the order of its issue.
typedef enum {
    TS_BULK_LOADS, // and all else that completes a barrier's bytes
    TS_BULK_STORES,
    TS_COPIES,
    TS_WGMMAS,
    TS_TCGEN,
    TS_TENSOR_LOADS,
    TS_TENSOR_STORES,
    TS_QUEUE_COUNT
} TsQueue;

typedef enum {
    TS_AT_ONCE,     // `bytes` more are expected
    TS_WHEN_LOADED, // no arrival, but `bytes` of those, which the last ISSUE brings
    TS_WHEN_DONE,   // with all that the thread has issued to `queue`; `keeps_count` if it adds its
                    // own
} TsArrivalTime;

// Why a MULTIPLE_OF must hold. But for a promise, its operand is where a slice of `ref` starts.
typedef enum {
    TS_AS_PROMISED,
    TS_ON_TILE,
    TS_GLOBAL_START, // of a TMA's window, in bytes along the last axis
    TS_SHARED_START, // of its buffer, in bytes
} TsAlignmentRule;

// What an instruction of the form REF works on.
struct TsRefOperands {
    TsPath ref;         // the target of a copy
    TsPath source;      // of a copy
    TsPath semaphore;   // of a copy, the one at its target
    TsPath sent;        // and the one at its source
    TsPeer peer;        // who has `ref` and `semaphore`
    TsNumber amount;    // or the divisor that is promised
    int64_t blank;      // of a read: as an area's, for the type that is read
    bool keeps_count;   // a wait that takes nothing
    bool is_pipelined;  // JAX's emit_pipeline made it
    bool is_incidental; // a read that is dropped unless it is needed

    // The rest are for a GPU (gpu.h).
    TsQueue queue;
    TsArrivalTime when;
    TsAlignmentRule rule;
    TsNumber bytes;
    bool is_async;        // an access that belongs to the last ISSUE
    bool is_atomic;       // a READ and the WRITE after it are one step
    bool is_volatile;     // a READ that races with no atomic
    bool orders;          // and they acquire and release
    bool may_overhang;    // lanes outside are read as zero and not written, unless all are outside
    bool leaves_overhang; // and those that are read are undefined instead
    bool lacks_other;     // the lanes that a READ masks off are zero, but not to be relied on
    bool only_reads;      // an AWAIT of TS_BULK_STORES that frees their sources, and no more
    bool is_excused;      // its races are counted as silenced
    bool knows_parity; // `amount` is the parity to wait for; else each wait is for the next phase
};

// These two are of any access, through a ref or through pointers.
static inline bool ts_is_atomic(const TsInstruction *access) {
    return access->op == TS_OP_ATOMIC || (access->op == TS_OP_WRITE && access->refs->is_atomic);
}

static inline bool ts_is_async_on_gpu(const TsInstruction *access) {
    return ts_ops[access->op].form == TS_FORM_ACCESS ? access->access.via == TS_VIA_DESCRIPTOR
                                                     : access->refs && access->refs->is_async;
}

enum { TS_REF_MASK, TS_REF_VALUE }; // the first operands of a read and of a write

typedef enum {
    TS_BAD_BLOCK_SHAPE,
    TS_BAD_SLICE,
    TS_NO_ROOM,
    TS_NO_SUCH_AXIS,
    TS_REFUSED,
} TsFlawKind;

// A fault that is plain from the text.
typedef struct {
    TsFlawKind kind;
    TsInstruction place;
    const TsAreaPlan *area; // the block, or the largest area; else NULL
    const char *text;       // the axis's name, or JAX's reason
    const TsMesh *axes;     // those that have names there, where they are not just the chip's
    int axis;
    int64_t needed, allowed; // bytes; of a block, `allowed` is the multiple
    int64_t share;           // the bytes of the largest area
    bool is_own_limit;       // the kernel's, not the chip's

    const TsRegisterSlice *slice;
    const TsLocation *origin; // of its layout; may be NULL
} TsFlaw;

typedef enum { TS_NO_GPU, TS_GLUON, TS_MOSAIC_GPU, TS_PALLAS_TRITON } TsDialect;

enum { TS_WARPS_IN_GROUP = 4 };

typedef struct {
    TsDialect dialect; // for the words of reports
    int64_t clusters;  // of a device
    int slots;         // of a block
    int span;          // the slots that its first thread stands for, which share TS_REGISTERS
    bool is_shipped;   // it is all JAX's own code, whose known faults are counted as silenced
} TsGpuPlan;

// On a TPU, each core of each device is one program.
struct TsChipPlan {
    const char *target;
    TsMesh mesh;
    int cores;
    const char *core_axis; // may be NULL
    int grid_rank;
    int32_t grid[TS_MAX_GRID_RANK];       // 0 along an axis whose size is dynamic
    uint32_t parallel_axes, vmapped_axes; // a bit each
    bool draws_numbers;                   // from a generator whose state passes from step to step
    size_t operand_count, result_count;
    TS_LIST(TsAreaPlan *) areas;
    TS_LIST(TsFlaw) flaws;
    TsGpuPlan gpu;
};

#endif
