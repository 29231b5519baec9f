// What the rules for operations on arrays share.
#ifndef TILESAN_IMPORT_JAXPR_RULES_H
#define TILESAN_IMPORT_JAXPR_RULES_H

#include "import/jaxpr.h"
#include "ir/floats.h"

// Each list ends with an empty rule.
extern const TsJaxprRule ts_jaxpr_control_rules[], ts_jaxpr_arithmetic_rules[],
    ts_jaxpr_math_rules[], ts_jaxpr_shape_rules[], ts_jaxpr_reduction_rules[],
    ts_jaxpr_product_rules[], ts_jaxpr_gather_rules[], ts_jaxpr_bit_rules[],
    ts_jaxpr_random_rules[], ts_jaxpr_debug_rules[];

// jaxpr_values.c

typedef struct {
    int count;
    int items[TS_MAX_RANK];
    uint32_t set; // a bit for each item
} TsAxes;

_Noreturn void ts_jaxpr_unsupported(TsJaxpr *jaxpr, const char *how);

void ts_jaxpr_bind(TsJaxpr *jaxpr, const TsMlirValue *values, size_t count, TsAtoms atoms);
const TsDtype *ts_operand_dtype(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand);
const TsDtype *ts_result_dtype(TsJaxpr *jaxpr, const TsMlirOp *op, size_t result);
const TsType *ts_result_tile(TsJaxpr *jaxpr, const TsMlirOp *op, size_t result);

// These are parameters of the operation at hand.
const TsMlirAttribute *ts_param(TsJaxpr *jaxpr, const char *name);
int32_t ts_integer_param(TsJaxpr *jaxpr, const char *name);
bool ts_flag_param(TsJaxpr *jaxpr, const char *name); // false if it is absent
int ts_axis_param(TsJaxpr *jaxpr, const char *name, int rank);

int32_t ts_integer_item(TsJaxpr *jaxpr, const TsMlirAttribute *list, size_t index);
// Each is below `rank`, and none comes twice.
TsAxes ts_as_axes(TsJaxpr *jaxpr, const TsMlirAttribute *list, int rank);

// jaxpr_dtypes.c

static inline bool ts_is_floating(const TsDtype *dtype) {
    return dtype->specials != TS_NOT_FLOAT;
}

// What is emitted between these two counts as a cast, which only carries undefined lanes along.
static inline TsRole ts_begin_cast(TsBuilder *builder) {
    TsRole outer = builder->role;
    builder->role = TS_ROLE_CAST;
    return outer;
}

static inline TsReg ts_end_cast(TsBuilder *builder, TsRole outer, TsReg result) {
    builder->role = outer;
    return result;
}

// To and from the type that is computed in: f32 for a narrower float, and at least a whole byte.
TsReg ts_widen(TsBuilder *builder, TsReg value, const TsDtype *from);
TsReg ts_narrow(TsBuilder *builder, TsReg wide, const TsDtype *to);
TsReg ts_cast(TsBuilder *builder, TsReg value, const TsDtype *from, const TsDtype *to);

// Shifts right, rounding to nearest even. `distance` is at least 1.
TsReg ts_shift_to_even(TsBuilder *builder, TsReg bits, int distance);

// jaxpr_arithmetic.c

// An operand, widened, in the shape of the first result.
TsReg ts_wide_operand(TsJaxpr *jaxpr, const TsMlirOp *op, size_t operand);
void ts_give_narrowed(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg wide);

typedef enum {
    TS_SUM,
    TS_DIFFERENCE,
    TS_PRODUCT,
    TS_QUOTIENT,
    TS_LEAST,
    TS_GREATEST,
    TS_ALL,
    TS_ANY,
    TS_PARITY,
    TS_EQUAL,
    TS_BELOW,
    TS_AT_MOST
} TsOperator;

TsOpcode ts_opcode_for(TsJaxpr *jaxpr, TsOperator operation, const TsDtype *dtype);

// jaxpr_products.c

// Does a `dot_general` with those in the place of its operands.
void ts_give_product(TsJaxpr *jaxpr, const TsMlirOp *op, TsReg left, TsReg right);

// jaxpr_shapes.c

// Each lane's index along that axis, as an i32.
TsReg ts_indices_along(TsBuilder *builder, const TsType *shape, int axis);
// The axes that `order` leaves out come last.
TsReg ts_transpose(TsJaxpr *jaxpr, TsReg value, TsAxes order);
TsReg ts_flip(TsBuilder *builder, TsReg value, int axis);
TsReg ts_reshape_like(TsBuilder *builder, TsReg value, const TsType *shape);
// `count` is not zero. This overwrites `parts`.
TsReg ts_concat_all(TsBuilder *builder, TsReg *parts, size_t count, int axis);
TsReg ts_gather(TsBuilder *builder, TsReg value, TsReg indices, int axis);

typedef struct {
    int32_t before, after; // a negative one crops
    int32_t between;
} TsMargins;

TsReg ts_pad(TsJaxpr *jaxpr, TsReg value, TsReg fill, int axis, TsMargins margins);

void ts_append_axes(TsAxes *axes, TsAxes more);
// In order, the axes below `rank` that are not in the set.
TsAxes ts_other_axes(uint32_t set, int rank);

#endif
