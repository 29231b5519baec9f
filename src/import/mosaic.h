// What the parts of the importer for Mosaic GPU share. It builds on the one for Pallas.
#ifndef TILESAN_IMPORT_MOSAIC_H
#define TILESAN_IMPORT_MOSAIC_H

#include "import/jaxpr_rules.h"
#include "import/pallas.h"

enum { TS_MAX_CLUSTER_RANK = 3 };

// What the importer knows of an area, beyond its plan.
typedef struct {
    bool is_used; // so its shape is settled
    bool is_transformed;
    bool is_stored;     // by a TMA
    bool has_ended;     // its scope has
    int64_t start, end; // of a buffer in shared memory, in bytes
    TsShape tile;       // of its last axes, where newer JAX tells of that only as it is made
    // Of a cluster barrier: an arrival reaches the blocks that differ only along one group of the
    // cluster's axes, which is a bit for each.
    uint32_t groups[TS_MAX_CLUSTER_RANK];
    size_t group_count;
    bool is_leaders; // it reaches only the first of them
} TsMosaicArea;

typedef struct {
    const char *name; // may be NULL
    TsReg index;
    int32_t size;
} TsMosaicAxis;

typedef struct TsMosaic {
    // Those of the grid, then of the cluster, then of the threads, and last of the warps.
    TsMosaicAxis axes[TS_MAX_GRID_RANK + 2];
    int grid_rank, cluster_rank, axis_count;
    uint32_t sequential; // the axes of the grid that are a pipeline, a bit each
    TsReg block, thread;
    int32_t threads;
    bool is_in_warps;
    const TsMlirAttribute *names;
    TsAreaPlan *meeting; // the barrier at which a block's threads wait for each other
    TS_LIST(TsMosaicArea) areas;
} TsMosaic;

// mosaic.c

// `arrays` are those of the operands, then those of the results.
void ts_import_mosaic(TsJaxpr *jaxpr, TsAreaPlan *const *arrays);

// A parameter of the operation at hand; NULL for None.
static inline const TsMlirAttribute *ts_optional_param(TsJaxpr *jaxpr, const char *name) {
    return ts_optional(&jaxpr->op->attributes, name);
}

static inline void ts_mosaic_emit(TsJaxpr *jaxpr, TsOpcode op, TsRefOperands refs) {
    ts_emit_on_refs(jaxpr, NULL, (TsInstruction){.op = op}, refs);
}

// What is emitted until the label is placed runs only if the condition holds, or is 0.
uint32_t ts_only_if(TsJaxpr *jaxpr, TsReg condition);
// 0 if the operation at hand has none of that name.
TsReg ts_condition_param(TsJaxpr *jaxpr, const char *name);
// The flaw that `name` is none of these axes.
void ts_lack_axis(TsJaxpr *jaxpr, const char *name, const TsMosaicAxis *axes, int count);

// mosaic_clusters.c

// The blocks of the cluster that differ from this one only along some axes.
typedef struct {
    uint32_t axes; // a bit for each of the cluster's
    int32_t size;
} TsTeam;

// `names` is a list, or NULL for this block alone.
TsTeam ts_team_of(TsJaxpr *jaxpr, const TsMlirAttribute *names);
TsTeam ts_team_along(const TsMosaic *mosaic, uint32_t axes);
// This block's place in it.
TsReg ts_place_in(TsJaxpr *jaxpr, TsTeam team);
TsPeer ts_member_of(TsJaxpr *jaxpr, TsTeam team, int32_t place);
// The block that has those indices on the axes of those names, and this one's on the rest.
TsPeer ts_block_at(TsJaxpr *jaxpr, const TsMlirAttribute *names, const TsMlirAttribute *indices);

// mosaic_paths.c

typedef struct {
    TsRef ref;
    TsPeer peer;
} TsMosaicRef;

TsMosaicArea *ts_mosaic_area(TsJaxpr *jaxpr, const TsAreaPlan *area);
// Of `{ref, transforms}`.
TsMosaicRef ts_mosaic_ref_from(TsJaxpr *jaxpr, const TsMlirAttribute *described);
TsMosaicRef ts_ref_param(TsJaxpr *jaxpr, const char *name);
// For a ref that is passed to a body: tiles that the body is going to undo are left out.
TsRef ts_passed_ref(TsJaxpr *jaxpr, const TsMlirAttribute *described);
// As a TMA sees it, with all its indexers made one. A path that has other transforms stays.
TsPath ts_as_one_index(TsJaxpr *jaxpr, TsPath path);
TsReg ts_number_as_i64(TsJaxpr *jaxpr, TsNumber number);

// mosaic_alignments.c

// Of the path's last transform. `tile` has a size for each axis before that, and then after it.
void ts_check_tile_starts(TsJaxpr *jaxpr, const TsPath *path, TsShape *tile);
// `global` has one indexer. A load that `fills` what overhangs is never a plain bulk copy.
void ts_check_copy_starts(TsJaxpr *jaxpr, TsRef global, TsRef shared, bool fills);

// mosaic_accesses.c

const TsType *ts_mosaic_type(TsJaxpr *jaxpr, const TsRef *ref);
// `how` has the flags of the access. `mask` may be 0.
TsReg ts_mosaic_read(TsJaxpr *jaxpr, TsMosaicRef from, TsRefOperands how);
void ts_mosaic_write(TsJaxpr *jaxpr, TsMosaicRef to, TsReg value, TsReg mask, TsRefOperands how);
// Atomically, by the operation that JAX calls `name`.
void ts_mosaic_update(TsJaxpr *jaxpr, TsMosaicRef to, TsReg value, const char *name,
                      TsRefOperands how);

// mosaic_barriers.c

TsPath ts_barrier_param(TsJaxpr *jaxpr);
void ts_synchronize_threads(TsJaxpr *jaxpr);
// Comes before an operation by which a pipeline may hand a buffer on.
void ts_before_release(TsJaxpr *jaxpr);

// mosaic_scopes.c

// Comes with a write to that ref, whose bytes may have been those of a scope that has ended.
void ts_take_over_bytes(TsJaxpr *jaxpr, const TsPath *written, TsRefOperands how);
void ts_check_gpu_capacity(TsJaxpr *jaxpr);

// Each list ends with an empty rule.
extern const TsJaxprRule ts_mosaic_access_rules[], ts_mosaic_barrier_rules[],
    ts_mosaic_cluster_rules[], ts_mosaic_copy_rules[], ts_mosaic_product_rules[],
    ts_mosaic_scope_rules[];

#endif
