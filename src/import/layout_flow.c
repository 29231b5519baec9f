// Gives each value the layout that JAX's lowering would. What has no rule here is unknown.
#include "import/layout_flow.h"

#include "import/jaxpr_rules.h"

#include <stdio.h>

typedef TsLayoutFamily Family;
typedef void Rule(TsLayoutFlow *flow, const TsMlirOp *op);

static void walk(TsLayoutFlow *flow, const TsMlirOp *op, size_t region);

static Family *new_family(TsLayoutFlow *flow, TsLayout layout, bool is_presumed) {
    Family *family = TS_NEW(flow->jaxpr->arena, Family, 1);
    *family = (Family){.layout = layout, .is_presumed = is_presumed, .frames = flow->frames};
    return family;
}

static Family *named(TsLayoutFlow *flow, const char *name, bool is_presumed) {
    TsLayout layout;
    return ts_layout_named(name, 0, &layout) ? new_family(flow, layout, is_presumed) : NULL;
}

// A result's is printed as `{name, tile}`, where the tile is empty unless the layout is tiled.
static Family *described(TsLayoutFlow *flow, const TsMlirOp *op, size_t result, bool is_presumed) {
    TsJaxpr *jaxpr = flow->jaxpr;
    const TsMlirAttribute *all = ts_optional(&op->attributes, "register_layouts");
    if (!all)
        return NULL;
    const TsMlirAttribute *given = ts_item(jaxpr, all, result);
    const char *name = ts_as_string(jaxpr, ts_required(jaxpr, &given->items, "name"));
    const TsMlirAttribute *tile = ts_required(jaxpr, &given->items, "tile");
    if (!tile->items.count)
        return named(flow, name, is_presumed);
    TsLayout layout = {TILESAN_TILED, .rank = 0};
    strncpy(layout.name, name, sizeof layout.name - 1);
    for (size_t axis = 0; axis < tile->items.count && axis < TILESAN_MAX_SLICE_RANK; axis++)
        layout.tile[layout.rank++] = ts_integer_item(jaxpr, tile, axis);
    return ts_is_valid_layout(&layout) ? new_family(flow, layout, is_presumed) : NULL;
}

static size_t rank_of(const TsMlirValue *value) {
    return value->type->dims.count;
}

static Family *family_of(TsLayoutFlow *flow, const TsMlirValue *value) {
    Family **family = &flow->values[value->id].family;
    if (!*family && !rank_of(value))
        *family = named(flow, "WG_SPLAT", false);
    while (*family && (*family)->merged)
        *family = (*family)->merged;
    return *family;
}

Family *ts_family_of(TsLayoutFlow *flow, const TsMlirOp *op, size_t operand) {
    return operand < op->operands.count ? family_of(flow, op->operands.items[operand].value) : NULL;
}

static void set_family(TsLayoutFlow *flow, const TsMlirValue *value, Family *family) {
    flow->values[value->id].family = rank_of(value) ? family : NULL;
}

static void give(TsLayoutFlow *flow, const TsMlirOp *op, size_t result, Family *family) {
    if (result < op->results.count)
        set_family(flow, &op->results.items[result], family);
}

// A `layout_cast` that comes next chooses the layout instead.
static void give_default(TsLayoutFlow *flow, const TsMlirOp *op, Family *family) {
    if (family)
        family->maker = op;
    give(flow, op, 0, family);
}

static bool is_splat(const Family *family) {
    return family && family->layout.kind == TILESAN_SPLAT;
}

static bool is_open(const TsLayoutFlow *flow, const Family *family) {
    return flow->is_inferred && family && family->is_presumed;
}

static bool slice_alike(const TsLayout *a, const TsLayout *b) {
    return a->kind == b->kind && a->rank == b->rank &&
           memcmp(a->tile, b->tile, sizeof a->tile) == 0;
}

// Of two values that must agree, where a splat takes on the other's layout.
static Family *meet(TsLayoutFlow *flow, Family *a, Family *b) {
    if (a == b || is_splat(b))
        return a;
    if (is_splat(a))
        return b;
    if (!a || !b)
        return a ? a : b;
    if (is_open(flow, b) && (!is_open(flow, a) || a->layout.kind == TILESAN_TILED))
        return b->merged = a;
    if (is_open(flow, a))
        return a->merged = b;
    return slice_alike(&a->layout, &b->layout) ? a : NULL;
}

static void presume(TsLayoutFlow *flow, Family *family, const Family *wanted) {
    if (is_open(flow, family) && wanted && wanted->layout.kind == TILESAN_TILED) {
        family->layout = wanted->layout;
        family->frames = flow->frames;
    }
}

static void lanewise(TsLayoutFlow *flow, const TsMlirOp *op) {
    Family *family = ts_family_of(flow, op, 0);
    for (size_t i = 1; i < op->operands.count; i++)
        family = meet(flow, family, ts_family_of(flow, op, i));
    give(flow, op, 0, family);
}

static void unchanged(TsLayoutFlow *flow, const TsMlirOp *op) {
    for (size_t i = 0; i < op->results.count; i++)
        give(flow, op, i, ts_family_of(flow, op, i));
}

static void squeeze(TsLayoutFlow *flow, const TsMlirOp *op) {
    unchanged(flow, op);
    if (op->operands.count)
        flow->values[op->operands.items[0].value->id].squeeze = op;
}

static void slice(TsLayoutFlow *flow, const TsMlirOp *op) {
    TS_PUSH(flow->jaxpr->arena, flow->slicings, ((TsSlicing){op, flow->frames}));
    for (size_t i = 0; i < op->results.count; i++)
        give(flow, op, i, ts_family_of(flow, op, 0));
}

static void cast(TsLayoutFlow *flow, const TsMlirOp *op) {
    Family *from = ts_family_of(flow, op, 0), *to = described(flow, op, 0, false);
    if (from && to && !flow->is_inferred && from->maker && from->maker == flow->previous &&
        op->operands.items[0].value == from->maker->results.items)
        *from = *to;
    presume(flow, from, to);
    give(flow, op, 0, to);
}

static bool mentions(const TsMlirAttributes *attributes, const char *text) {
    for (size_t i = 0; i < attributes->count; i++) {
        const TsMlirAttribute *item = &attributes->items[i];
        if (item->kind == TS_MLIR_STRING ? strcmp(item->text, text) == 0
                                         : mentions(&item->items, text))
            return true;
    }
    return false;
}

static void load(TsLayoutFlow *flow, const TsMlirOp *op) {
    bool is_tiled = mentions(&op->attributes, "UntilingTransform");
    give_default(flow, op, named(flow, is_tiled ? "WGMMA" : "WG_STRIDED", true));
}

static void load_tensor(TsLayoutFlow *flow, const TsMlirOp *op) {
    give_default(flow, op, described(flow, op, 0, true));
}

static void declared(TsLayoutFlow *flow, const TsMlirOp *op) {
    for (size_t i = 0; i < op->results.count; i++)
        give(flow, op, i, described(flow, op, i, false));
}

// Lane semantics refuses one that is not cast at once; the other finds it a strided layout.
static void iota(TsLayoutFlow *flow, const TsMlirOp *op) {
    give_default(flow, op, named(flow, "WG_STRIDED", true));
}

static void store(TsLayoutFlow *flow, const TsMlirOp *op) {
    Family *value = ts_family_of(flow, op, 1);
    if (value && value->layout.kind == TILESAN_STRIDED &&
        mentions(&op->attributes, "UntilingTransform"))
        presume(flow, value, named(flow, "WGMMA", true));
}

static void multiply(TsLayoutFlow *flow, const TsMlirOp *op) {
    presume(flow, ts_family_of(flow, op, 1), named(flow, "WGMMA", true));
}

static void accumulated(TsLayoutFlow *flow, const TsMlirOp *op) {
    give(flow, op, 0, named(flow, "WGMMA", false));
}

// A row or a column goes back to the layout that it was reduced from.
static void broadcast(TsLayoutFlow *flow, const TsMlirOp *op) {
    Family *from = ts_family_of(flow, op, 0);
    if (!from || from->layout.kind != TILESAN_TILED) {
        give(flow, op, 0, from);
        return;
    }
    char name[sizeof from->layout.name];
    memcpy(name, from->layout.name, sizeof name);
    name[strcspn(name, ".")] = 0;
    if (from->layout.rank == 1)
        give_default(flow, op, named(flow, name, true));
}

static void reduce(TsLayoutFlow *flow, const TsMlirOp *op) {
    Family *from = ts_family_of(flow, op, 0);
    const TsMlirAttribute *axes = ts_optional(&op->attributes, "axes");
    if (is_splat(from))
        give(flow, op, 0, from);
    if (!from || from->layout.kind != TILESAN_TILED || !axes || axes->items.count != 1)
        return;
    TsLayout layout = from->layout;
    int64_t untiled = (int64_t)rank_of(op->operands.items[0].value) - layout.rank;
    int64_t axis = ts_integer_item(flow->jaxpr, axes, 0) - untiled;
    if (axis < 0)
        give(flow, op, 0, from);
    else if (axis < layout.rank && ts_reduce_layout(&layout, (int)axis))
        give(flow, op, 0, new_family(flow, layout, from->is_presumed));
}

// Runs a body whose arguments, from `first`, are the operands from `operand`. Returns its `return`.
static const TsMlirOp *enter(TsLayoutFlow *flow, const TsMlirOp *op, size_t region, size_t first,
                             size_t operand) {
    const TsMlirBlock *body = ts_jaxpr_body(flow->jaxpr, op, region);
    for (size_t i = first; i < body->arguments.count; i++)
        if (!flow->values[body->arguments.items[i].id].family)
            set_family(flow, &body->arguments.items[i],
                       ts_family_of(flow, op, operand + i - first));
    walk(flow, op, region);
    return body->ops.items[body->ops.count - 1];
}

static void call(TsLayoutFlow *flow, const TsMlirOp *op) {
    const TsMlirOp *last = enter(flow, op, 0, 0, 0);
    for (size_t i = 0; i < op->results.count; i++)
        give(flow, op, i, ts_family_of(flow, last, i));
}

// Its results are what the last of its arguments hold in the end, and only an accumulator may be
// one.
static void run_state(TsLayoutFlow *flow, const TsMlirOp *op) {
    const TsMlirBlock *body = ts_jaxpr_body(flow->jaxpr, op, 0);
    enter(flow, op, 0, 0, 0);
    for (size_t back = 1; back <= op->results.count && back <= body->arguments.count; back++)
        if (strcmp(body->arguments.items[body->arguments.count - back].type->name, "!regs") == 0)
            give(flow, op, op->results.count - back, named(flow, "WGMMA", false));
}

static void choose(TsLayoutFlow *flow, const TsMlirOp *op) {
    for (size_t branch = 0; branch < op->regions.count; branch++) {
        const TsMlirOp *last = enter(flow, op, branch, 0, 1);
        for (size_t i = 0; i < op->results.count; i++) {
            Family *own = ts_family_of(flow, last, i);
            give(flow, op, i,
                 branch ? meet(flow, family_of(flow, &op->results.items[i]), own) : own);
        }
    }
}

static size_t count_in(TsLayoutFlow *flow, const TsMlirOp *op, const char *name) {
    const TsMlirAttribute *count = ts_optional(&op->attributes, name);
    return count ? (size_t)ts_as_integer(flow->jaxpr, count) : 0;
}

// The body's arguments are the operands from `operand`, and those after its constants are carried.
// When layouts are inferred, a splat that is carried takes the layout that a turn gives back.
static void repeat(TsLayoutFlow *flow, const TsMlirOp *op, size_t region, size_t operand,
                   size_t constants, size_t carried) {
    const TsMlirBlock *body = ts_jaxpr_body(flow->jaxpr, op, region);
    if (constants > body->arguments.count || carried > body->arguments.count - constants)
        ts_jaxpr_malformed(flow->jaxpr, "has the wrong number of values");
    for (size_t i = constants; flow->is_inferred && i < constants + carried; i++)
        if (is_splat(ts_family_of(flow, op, operand + i)))
            set_family(flow, &body->arguments.items[i], named(flow, "WG_SPLAT", true));
    const TsMlirOp *last = enter(flow, op, region, 0, operand);
    for (size_t i = 0; i < carried; i++) {
        Family *before = family_of(flow, &body->arguments.items[constants + i]);
        Family *after = ts_family_of(flow, last, i);
        if (is_open(flow, before) && is_splat(before) && after && after != before)
            before = before->merged = after;
        give(flow, op, i, flow->is_inferred ? meet(flow, before, after) : after);
    }
}

static void scan(TsLayoutFlow *flow, const TsMlirOp *op) {
    repeat(flow, op, 0, 0, count_in(flow, op, "num_consts"), count_in(flow, op, "num_carry"));
}

static void loop(TsLayoutFlow *flow, const TsMlirOp *op) {
    size_t tested = count_in(flow, op, "cond_nconsts"), given = count_in(flow, op, "body_nconsts");
    size_t test = count_in(flow, op, "cond_jaxpr");
    const TsMlirBlock *condition = ts_jaxpr_body(flow->jaxpr, op, test);
    for (size_t i = 0; i < tested && i < condition->arguments.count; i++)
        set_family(flow, &condition->arguments.items[i], ts_family_of(flow, op, i));
    enter(flow, op, test, tested, tested + given);
    repeat(flow, op, count_in(flow, op, "body_jaxpr"), tested, given, op->results.count);
}

// Each name has a space on both sides.
static const struct {
    Rule *rule;
    const char *names;
} rules[] = {
    {lanewise,
     " abs add and atan2 bitcast_convert_type clamp clz concatenate convert_element_type "
     "_copysign cos div eq erf exp exp2 ge gt integer_pow le log log2 logistic lt max min "
     "mul ne neg not one_minus_square or rem round rsqrt select_n shift_left "
     "shift_right_arithmetic shift_right_logical sign sin sqrt square sub tanh xor "},
    {unchanged, " optimization_barrier reshape reshard "},
    {squeeze, " squeeze "},
    {slice, " slice dynamic_slice split unstack "},
    {cast, " layout_cast "},
    {load, " get load "},
    {load_tensor, " async_load "},
    {declared, " inline_mgpu inline_mgpu_p "},
    {iota, " iota "},
    {store, " swap store "},
    {multiply, " wgmma_ref "},
    {accumulated, " wgmma_accumulator_deref wgmma_accumulator_deref_p "},
    {broadcast, " broadcast_in_dim "},
    {reduce, " reduce_max reduce_min reduce_prod reduce_sum mosaic_gpu_reduce_max "
             "mosaic_gpu_reduce_min mosaic_gpu_reduce_prod mosaic_gpu_reduce_sum "},
    {call, " jit closed_call eval_jaxpr custom_jvp_call custom_vjp_call run_scoped "},
    {run_state, " run_state "},
    {choose, " cond "},
    {scan, " scan "},
    {loop, " while "},
};

static void other(TsLayoutFlow *flow, const TsMlirOp *op) {
    for (size_t region = 0; region < op->regions.count; region++)
        walk(flow, op, region);
}

static Rule *rule_for(const char *name) {
    char word[48];
    if (snprintf(word, sizeof word, " %s ", name) < (int)sizeof word)
        for (size_t i = 0; i < TS_COUNT(rules); i++)
            if (strstr(rules[i].names, word))
                return rules[i].rule;
    return other;
}

static void walk(TsLayoutFlow *flow, const TsMlirOp *op, size_t region) {
    const TsMlirBlock *body = ts_jaxpr_body(flow->jaxpr, op, region);
    const TsMlirAttribute *outer = flow->frames;
    const TsMlirOp *previous = NULL;
    for (size_t i = 0; i < body->ops.count; i++) {
        const TsMlirOp *inner = flow->jaxpr->op = body->ops.items[i];
        if (strcmp(inner->name, "tilesan_probe") == 0)
            continue;
        const TsMlirAttribute *own = ts_optional(&inner->attributes, "at");
        flow->frames = own ? own : outer;
        flow->previous = previous;
        previous = inner;
        for (size_t result = 0; result < inner->results.count; result++)
            flow->values[inner->results.items[result].id].maker = inner;
        rule_for(inner->name)(flow, inner);
    }
    flow->jaxpr->op = op;
    flow->frames = outer;
}

void ts_follow_layouts(TsLayoutFlow *flow, const TsMlirOp *root) {
    flow->frames = ts_optional(&root->attributes, "at");
    walk(flow, root, 0);
}
