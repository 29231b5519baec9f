// The debugger's probes. One has an array as its operand, or a `ref`, or nothing.
#include "import/mosaic.h"
#include "ir/probes.h"

// To look at a ref is not to use it, so what its path would be held to is taken back.
static void drop_checks(TsJaxpr *jaxpr, size_t first, size_t flaw_count) {
    TsBuilder *builder = jaxpr->builder;
    TsCode *code = &builder->levels.items[builder->levels.count - 1].code;
    size_t kept = first;
    for (size_t at = first; at < code->count; at++)
        if (code->items[at].op != TS_OP_MULTIPLE_OF)
            code->items[kept++] = code->items[at];
    code->count = kept;
    jaxpr->pallas->plan->flaws.count = flaw_count;
}

static bool try_path(TsJaxpr *jaxpr, const TsMlirAttribute *described, TsPath *path) {
    if (setjmp(jaxpr->arena->trap->jump))
        return false;
    if (jaxpr->pallas->mosaic) {
        TsMosaicRef found = ts_mosaic_ref_from(jaxpr, described);
        *path = found.peer.move_count ? (TsPath){0} : found.ref.path;
    } else {
        *path = ts_ref_from(jaxpr, described).path;
    }
    return true;
}

// No ref, if it is one that we cannot follow: the kernel may never use it.
static TsPath path_of(TsJaxpr *jaxpr, const TsMlirAttribute *described) {
    const TsBuilder *builder = jaxpr->builder;
    size_t first = builder->levels.items[builder->levels.count - 1].code.count;
    size_t flaw_count = jaxpr->pallas->plan->flaws.count;
    TsTrap *trap = jaxpr->arena->trap;
    jmp_buf outer;
    memcpy(outer, trap->jump, sizeof outer);
    TsPath path = {0};
    bool is_followed = try_path(jaxpr, described, &path);
    memcpy(trap->jump, outer, sizeof outer);
    drop_checks(jaxpr, first, flaw_count);
    return is_followed ? path : (TsPath){0};
}

static void probe(TsJaxpr *jaxpr, const TsMlirOp *op, int variant) {
    (void)variant;
    const TsMlirAttribute *ref = ts_optional_param(jaxpr, "ref");
    TsReg array = !ref && op->operands.count ? ts_atom(jaxpr, op, 0).reg : 0;
    ts_emit_probe(jaxpr->builder, ts_integer_param(jaxpr, "slot"), ts_integer_param(jaxpr, "tag"),
                  &array, array != 0, ref ? path_of(jaxpr, ref) : (TsPath){0});
}

const TsJaxprRule ts_probe_rules[] = {{"tilesan_probe", probe, 0}, {0}};
