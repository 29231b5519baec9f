// Judges each slice of a Mosaic GPU kernel, once the layouts of its values are settled.
#include "import/jaxpr_rules.h"
#include "import/layout_flow.h"
#include "import/pallas.h"

// Enough for the way in which JAX wraps a negative index round.
enum { DEEPEST_FOLD = 3 };

typedef struct {
    TsLayoutFlow *flow;
    TsSlicing slicing;
    const TsLayoutFamily *family;
    TsRegisterSlice slice;
} Case;

static bool is_named(const TsMlirOp *op, const char *name) {
    return strcmp(op->name, name) == 0;
}

static bool fold(TsLayoutFlow *flow, const TsMlirValue *value, int depth, int64_t *number) {
    const TsMlirOp *op = flow->values[value->id].maker;
    if (!op || depth > DEEPEST_FOLD || op->operands.count > 3)
        return false;
    if (is_named(op, "constant")) {
        const TsMlirAttribute *lanes = ts_optional(&op->attributes, "lanes");
        *number = (int32_t)ts_as_integer(flow->jaxpr, ts_item(flow->jaxpr, lanes, 0));
        return true;
    }
    int64_t given[3] = {0};
    for (size_t i = 0; i < op->operands.count; i++)
        if (!fold(flow, op->operands.items[i].value, depth + 1, &given[i]))
            return false;
    *number = is_named(op, "add")  ? given[0] + given[1]
              : is_named(op, "lt") ? given[0] < given[1]
                                   : given[given[0] ? 2 : 1];
    return is_named(op, "add") || is_named(op, "lt") || is_named(op, "select_n");
}

// Where JAX chooses the layout, or may drop or merge slices first, a slice is only blamed if its
// lowering has refused the kernel over a layout or over that operation.
static bool is_certain(const Case *it) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    if (!it->flow->is_inferred && !it->family->is_presumed)
        return true;
    const TsMlirAttribute *refusal = ts_optional(&jaxpr->pallas->root->attributes, "refusal");
    if (!refusal)
        return false;
    const char *reason = ts_as_string(jaxpr, ts_required(jaxpr, &refusal->items, "message"));
    return strstr(reason, "layout") ||
           (!is_named(it->slicing.op, "slice") && strstr(reason, it->slicing.op->name));
}

static void mark_integers(Case *it, const TsMlirValue *result) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    const TsMlirOp *squeeze = it->flow->values[result->id].squeeze;
    const TsMlirAttribute *axes = squeeze ? ts_optional(&squeeze->attributes, "dimensions") : NULL;
    uint32_t dropped = axes ? ts_as_axes(jaxpr, axes, it->slice.rank).set : 0;
    for (int axis = 0; axis < it->slice.rank; axis++)
        it->slice.cuts[axis].is_integer |= dropped >> axis & 1 && it->slice.cuts[axis].length == 1;
}

// Returns whether it is legal.
static bool judge(Case *it, const TsMlirValue *result) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    if (ts_judge_slice(&it->slice) <= TILESAN_LEGAL_SLICE || !is_certain(it))
        return true;
    mark_integers(it, result);
    TsRegisterSlice *kept = TS_NEW(jaxpr->arena, TsRegisterSlice, 1);
    *kept = it->slice;
    jaxpr->builder->location = ts_jaxpr_location(jaxpr, it->slicing.frames);
    ts_add_flaw(jaxpr, (TsFlaw){TS_BAD_SLICE, .slice = kept,
                                .origin = ts_jaxpr_location(jaxpr, it->family->frames)});
    return false;
}

// No layout allows a step, and JAX says so.
static void judge_static(Case *it, const TsMlirOp *op) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    const TsMlirAttribute *steps = ts_optional(&op->attributes, "strides");
    for (int axis = 0; axis < it->slice.rank; axis++) {
        TsCut *cut = &it->slice.cuts[axis];
        if (steps && ts_integer_item(jaxpr, steps, (size_t)axis) != 1)
            return;
        cut->start = ts_integer_item(jaxpr, ts_param(jaxpr, "start_indices"), (size_t)axis);
        cut->length =
            ts_integer_item(jaxpr, ts_param(jaxpr, "limit_indices"), (size_t)axis) - cut->start;
    }
    judge(it, op->results.items);
}

// A start is clamped, so that of a whole axis is 0 whatever it is given.
static void judge_dynamic(Case *it, const TsMlirOp *op) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    for (size_t axis = 0; axis < (size_t)it->slice.rank && axis + 1 < op->operands.count; axis++) {
        TsCut *cut = &it->slice.cuts[axis];
        int64_t start = 0;
        cut->length = ts_integer_item(jaxpr, ts_param(jaxpr, "slice_sizes"), axis);
        if (cut->length < 0 || cut->length >= cut->size)
            continue;
        int64_t last = cut->size - cut->length;
        cut->is_dynamic = !fold(it->flow, op->operands.items[axis + 1].value, 0, &start);
        cut->start = cut->is_dynamic || start < 0 ? 0 : start < last ? start : last;
    }
    judge(it, op->results.items);
}

// Only the first piece that breaks the rule is told of.
static void judge_pieces(Case *it, const TsMlirOp *op) {
    TsJaxpr *jaxpr = it->flow->jaxpr;
    TsCut *cut = &it->slice.cuts[ts_axis_param(jaxpr, "axis", it->slice.rank)];
    cut->is_integer = is_named(op, "unstack");
    for (size_t i = 0; i < op->results.count; i++, cut->start += cut->length) {
        cut->length = cut->is_integer ? 1 : ts_integer_item(jaxpr, ts_param(jaxpr, "sizes"), i);
        if (!judge(it, &op->results.items[i]))
            return;
    }
}

static void judge_slicing(TsLayoutFlow *flow, TsSlicing slicing) {
    const TsMlirOp *op = flow->jaxpr->op = slicing.op;
    Case it = {flow, slicing, .family = ts_family_of(flow, op, 0)};
    const TsMlirType *type = it.family ? op->operands.items[0].value->type : NULL;
    if (!type || type->dims.count > TILESAN_MAX_SLICE_RANK || !op->results.count)
        return;
    it.slice.layout = it.family->layout;
    for (size_t axis = 0; axis < type->dims.count; axis++)
        it.slice.cuts[it.slice.rank++] =
            (TsCut){type->dims.items[axis], .length = type->dims.items[axis]};
    if (is_named(op, "slice"))
        judge_static(&it, op);
    else if (is_named(op, "dynamic_slice"))
        judge_dynamic(&it, op);
    else
        judge_pieces(&it, op);
}

void ts_check_slices(TsJaxpr *jaxpr, const TsMlirModule *module) {
    const TsMlirAttribute *semantics = ts_optional(&module->root->attributes, "lowering_semantics");
    if (!semantics)
        return;
    const TsMlirOp *op = jaxpr->op;
    const TsLocation *location = jaxpr->builder->location;
    TsLayoutFlow flow = {jaxpr, strcmp(ts_as_string(jaxpr, semantics), "Lane") != 0,
                         .values = TS_NEW(jaxpr->arena, TsValueFacts, module->value_count)};
    ts_follow_layouts(&flow, module->root);
    for (size_t i = 0; i < flow.slicings.count; i++)
        judge_slicing(&flow, flow.slicings.items[i]);
    jaxpr->op = op;
    jaxpr->builder->location = location;
}
