// What the parts of the importer for Pallas's Triton back end share.
#ifndef TILESAN_IMPORT_PALLAS_TRITON_H
#define TILESAN_IMPORT_PALLAS_TRITON_H

#include "import/jaxpr_rules.h"
#include "import/pallas.h"

// pallas_triton.c

// `arrays` are those of the operands, then those of the results.
void ts_import_pallas_triton(TsJaxpr *jaxpr, TsAreaPlan *const *arrays);

// pallas_triton_lanes.c

// The elements that one access reaches.
typedef struct {
    TsPath path;
    const TsDtype *dtype;
    const TsType *type;
    TsReg mask;
    bool is_picked; // by arrays of indices, so two lanes may be one element
} TsRefLanes;

// `transforms` may be NULL, and `mask` 0.
TsRefLanes ts_lanes_of_ref(TsJaxpr *jaxpr, TsRef ref, const TsMlirAttribute *transforms,
                           TsReg mask);
// Of lanes that are picked.
TsRefLanes ts_one_lane(TsJaxpr *jaxpr, TsRefLanes all, TsReg number);
TsReg ts_lane_at(TsBuilder *builder, TsReg tile, TsReg number);
// As NumPy broadcasts.
TsReg ts_spread_over(TsBuilder *builder, TsReg value, const TsType *shape);

// Each list ends with an empty rule.
extern const TsJaxprRule ts_pallas_triton_access_rules[], ts_pallas_triton_value_rules[];

#endif
