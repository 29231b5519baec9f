// Pointers, loads, stores and atomics.
#include "import/importer.h"

enum { RMW_MAX = 6, RMW_MIN, RMW_UMAX, RMW_UMIN, POLL_NANOSECONDS = 1000 };

int ts_element_bytes(TsImporter *importer, const TsMlirType *element) {
    return ts_scalars[ts_scalar_named(importer, element)].bytes;
}

static TsReg as_stored(TsImporter *importer, TsValue value) {
    TsReg number = ts_as_number(importer, value);
    bool is_mask = ts_typeof(importer->builder, number)->scalar == TS_I1;
    return is_mask ? ts_bitcast(importer->builder, number, TS_I8) : number;
}

static TsReg emit_access(TsImporter *importer, TsOpcode op, TsPointer pointer, TsReg mask,
                         TsReg value, TsReg expected, TsAccess how) {
    TsBuilder *builder = importer->builder;
    const TsType *type = ts_typeof(builder, value);
    how.has_mask |= mask && how.via == TS_VIA_POINTERS;
    if (how.via == TS_VIA_POINTERS && !how.vectors.lanes)
        how.vectors = ts_widest_vectors(importer, importer->op->operands.items[0].value->type);
    if (!mask)
        mask = ts_constant(builder, ts_type_like(builder, TS_I1, type), 1);
    TsInstruction access = {.op = op,
                            .access = how,
                            TS_OPERANDS(pointer.origin, pointer.offset, mask, value, expected)};
    access.operand_count -= !expected;
    return ts_emit(builder, op == TS_OP_STORE ? NULL : type, access);
}

TsValue ts_load(TsImporter *importer, TsPointer pointer, TsReg mask, TsValue other, TsAccess how) {
    TsBuilder *builder = importer->builder;
    TsScalar scalar = ts_scalar_named(importer, pointer.element);
    const TsType *type =
        ts_type_like(builder, scalar == TS_I1 ? TS_I8 : scalar, ts_typeof(builder, pointer.offset));
    how.lacks_other |= mask && !other.count;
    TsReg fill = other.count ? as_stored(importer, other) : ts_constant(builder, type, 0);
    TsReg loaded = emit_access(importer, TS_OP_LOAD, pointer, mask, fill, 0, how);
    if (strcmp(pointer.element->name, "!tt.ptr") == 0)
        return ts_pointer_at(importer, loaded);
    return ts_one_register(importer, scalar == TS_I1 ? ts_truth_of(builder, loaded) : loaded);
}

void ts_store(TsImporter *importer, TsPointer pointer, TsReg mask, TsValue value, TsAccess how) {
    int64_t holds;
    // The compiler drops it, and with it any load that nothing else needs.
    if (mask && ts_is_constant(importer->builder, mask, &holds) && !holds)
        return;
    emit_access(importer, TS_OP_STORE, pointer, mask, as_stored(importer, value), 0, how);
}

TsReg ts_atomic(TsImporter *importer, TsPointer pointer, TsReg mask, TsReg value, TsAccess how) {
    return emit_access(importer, TS_OP_ATOMIC, pointer, mask, value, 0, how);
}

static TsAccess with_order(TsImporter *importer, const TsMlirOp *op, TsAccess how) {
    enum { ACQUIRE = 2, RELEASE, ACQUIRE_AND_RELEASE, GPU = 1, CTA };
    int64_t order = ts_integer_attribute_or(importer, op, "sem", ACQUIRE_AND_RELEASE);
    how.acquires = order == ACQUIRE || order == ACQUIRE_AND_RELEASE;
    how.releases = !how.is_volatile && (order == RELEASE || order == ACQUIRE_AND_RELEASE);
    how.is_local = ts_integer_attribute_or(importer, op, "scope", GPU) == CTA;
    return how;
}

static void add_pointer(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsPointer pointer = ts_pointer(importer, op, 0);
    TsReg offset = ts_offset(importer->builder, pointer.offset, ts_number(importer, op, 1),
                             ts_element_bytes(importer, pointer.element));
    ts_give_all(importer, op, (TsValue){2, (TsReg[]){pointer.origin, offset}});
}

static void pointer_to_integer(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give(importer, op, ts_address_of(importer, ts_operand(importer, op, 0)));
}

static void integer_to_pointer(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsReg address = ts_convert(importer->builder, TS_OP_ZEXT, ts_number(importer, op, 0), TS_I64);
    ts_give_all(importer, op, ts_pointer_at(importer, address));
}

static void load(TsImporter *importer, const TsMlirOp *op, int is_atomic) {
    if (ts_operand_type(importer, op, 0).holds == TS_HOLDS_WINDOW) {
        ts_load_block(importer, op);
        return;
    }
    TsAccess how = {.is_volatile =
                        is_atomic || ts_integer_attribute_or(importer, op, "isVolatile", 0)};
    how = is_atomic ? with_order(importer, op, how) : how;
    TsValue other = op->operands.count > 2 ? ts_operand(importer, op, 2) : (TsValue){0};
    ts_give_all(importer, op,
                ts_load(importer, ts_pointer(importer, op, 0), ts_optional_number(importer, op, 1),
                        other, how));
}

// Whether its modifier is ".cg" or ".wt". Older Tritons give that as a number.
static bool passes_cache(TsImporter *importer, const TsMlirOp *op) {
    enum { CG = 3, WT = 6 };
    const TsMlirAttribute *policy = ts_mlir_attribute(op, "cachePolicy");
    const TsMlirAttribute *name = policy ? ts_mlir_entry(&policy->items, "cache_modifier") : NULL;
    if (name && name->text)
        return strcmp(name->text, "cg") == 0 || strcmp(name->text, "wt") == 0;
    int64_t number = ts_integer_attribute_or(importer, op, "cache", 0);
    return number == CG || number == WT;
}

static void store(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    if (ts_operand_type(importer, op, 0).holds == TS_HOLDS_WINDOW)
        ts_store_block(importer, op);
    else
        ts_store(importer, ts_pointer(importer, op, 0), ts_optional_number(importer, op, 2),
                 ts_operand(importer, op, 1),
                 (TsAccess){.passes_cache = passes_cache(importer, op)});
}

// The front end gives an atomic with no mask one that is all true.
static TsReg atomic_mask(TsImporter *importer, const TsMlirOp *op, size_t index) {
    TsReg mask = ts_optional_number(importer, op, index);
    int64_t holds;
    return mask && ts_is_constant(importer->builder, mask, &holds) && holds ? 0 : mask;
}

static void atomic_store(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_atomic(importer, ts_pointer(importer, op, 0), atomic_mask(importer, op, 2),
              as_stored(importer, ts_operand(importer, op, 1)),
              with_order(importer, op, (TsAccess){.atomic = TS_ATOMIC_EXCHANGE}));
}

// The operation that made that operand, if it has this name and all its operands.
static const TsMlirOp *made_by(TsImporter *importer, const TsMlirOp *op, size_t index,
                               const char *name, size_t operand_count) {
    const TsMlirOp *producer = index < op->operands.count
                                   ? importer->producers[op->operands.items[index].value->id]
                                   : NULL;
    bool fits =
        producer && strcmp(producer->name, name) == 0 && producer->operands.count == operand_count;
    return fits ? producer : NULL;
}

static bool casts_alike(TsImporter *importer, const TsMlirOp *a, const TsMlirOp *b, size_t index) {
    const TsMlirOp *first = made_by(importer, a, index, "tt.bitcast", 1);
    const TsMlirOp *second = made_by(importer, b, index, "tt.bitcast", 1);
    return first && second && first->operands.items[0].value == second->operands.items[0].value;
}

// A float maximum comes as a signed maximum of the positive lanes' bits, then an unsigned minimum
// of the negative ones'. It is one access to the user: it is checked, and refused, as one.
static const TsMlirOp *second_half(TsImporter *importer, const TsMlirOp *op, int64_t kind) {
    if (kind != RMW_MAX && kind != RMW_MIN)
        return NULL;
    for (size_t i = 0; i < importer->following_count; i++) {
        const TsMlirOp *next = importer->following[i];
        if (strcmp(next->name, "arith.andi") == 0)
            continue;
        bool fits = strcmp(next->name, "tt.atomic_rmw") == 0 &&
                    ts_integer_attribute(importer, next, "atomic_rmw_op") ==
                        (kind == RMW_MAX ? RMW_UMIN : RMW_UMAX) &&
                    casts_alike(importer, op, next, 0) && casts_alike(importer, op, next, 1) &&
                    op->location.line == next->location.line &&
                    op->location.column == next->location.column;
        return fits ? next : NULL;
    }
    return NULL;
}

// Each half's mask is the user's own and a test of the sign.
static TsReg mask_of_halves(TsImporter *importer, const TsMlirOp *first, const TsMlirOp *second) {
    const TsMlirOp *a = made_by(importer, first, 2, "arith.andi", 2);
    const TsMlirOp *b = made_by(importer, second, 2, "arith.andi", 2);
    if (a && b && a->operands.items[0].value == b->operands.items[0].value)
        return atomic_mask(importer, a, 0);
    return ts_binary(importer->builder, TS_OP_OR, ts_number(importer, first, 2),
                     ts_number(importer, second, 2));
}

static void atomic_update(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    static const TsAtomic kinds[] = {
        TS_ATOMIC_AND, TS_ATOMIC_OR,  TS_ATOMIC_XOR,  TS_ATOMIC_ADD,  TS_ATOMIC_ADD,
        TS_ATOMIC_MAX, TS_ATOMIC_MIN, TS_ATOMIC_UMAX, TS_ATOMIC_UMIN, TS_ATOMIC_EXCHANGE};
    int64_t kind = ts_integer_attribute(importer, op, "atomic_rmw_op");
    if (kind < 1 || kind > (int64_t)TS_COUNT(kinds))
        ts_raise(importer->arena->trap, "`tt.atomic_rmw` of kind %lld is not supported",
                 (long long)kind);
    TsSplitAtomic split = importer->split_atomic;
    importer->split_atomic = (TsSplitAtomic){op, second_half(importer, op, kind)};
    if (importer->split_atomic.second)
        return;
    TsAccess how = with_order(importer, op, (TsAccess){.atomic = kinds[kind - 1]});
    TsReg mask = atomic_mask(importer, op, 2);
    if (op == split.second) {
        how.atomic = kind == RMW_UMIN ? TS_ATOMIC_MAX_BY_SIGN : TS_ATOMIC_MIN_BY_SIGN;
        mask = mask_of_halves(importer, split.first, op);
    }
    TsReg old =
        ts_atomic(importer, ts_pointer(importer, op, 0), mask, ts_number(importer, op, 1), how);
    ts_give(importer, op, old);
    if (op == split.second)
        ts_give(importer, split.first, old);
}

static void compare_and_swap(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    ts_give(importer, op,
            emit_access(importer, TS_OP_ATOMIC, ts_pointer(importer, op, 0), 0,
                        ts_number(importer, op, 2), ts_number(importer, op, 1),
                        with_order(importer, op, (TsAccess){.atomic = TS_ATOMIC_CAS})));
}

// Reads until each lane has seen what it expects. A read takes about a microsecond of the timeout.
static void poll(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg expected = ts_number(importer, op, 1), timeout = ts_optional_number(importer, op, 2);
    const TsType *type = ts_type_like(builder, TS_I1, ts_typeof(builder, expected));
    TsReg waiting = ts_variable(builder, type);
    ts_assign(builder, waiting, ts_constant(builder, type, 1));
    TsReg clock = ts_variable(builder, ts_scalar_type(builder, TS_I64));
    ts_assign(builder, clock, ts_integer_like(builder, clock, 0));

    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, true);
    TsValue seen = ts_load(importer, ts_pointer(importer, op, 0), ts_take(builder, waiting),
                           ts_one_register(importer, expected),
                           with_order(importer, op, (TsAccess){.is_volatile = true}));
    TsReg differs = ts_binary(builder, TS_OP_NE, seen.regs[0], expected);
    ts_assign(builder, waiting, differs);
    TsReg lanes = ts_reshape(builder, differs, 1, &(int32_t){(int32_t)type->lanes});
    ts_jump_unless(builder, ts_reduce(builder, TS_OP_OR, lanes, 0), done);
    if (timeout) {
        TsReg elapsed =
            ts_with_integer(builder, TS_OP_ADD, ts_take(builder, clock), POLL_NANOSECONDS);
        ts_jump_unless(builder, ts_binary(builder, TS_OP_ULE, elapsed, timeout), done);
        ts_assign(builder, clock, elapsed);
    }
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    ts_give(importer, op, ts_not(builder, ts_take(builder, waiting)));
}

const TsRule ts_memory_rules[] = {
    {"tt.addptr", add_pointer, 0},
    {"tt.ptr_to_int", pointer_to_integer, 0},
    {"tt.int_to_ptr", integer_to_pointer, 0},
    {"tt.load", load, false},
    {"tt.atomic_load", load, true},
    {"tt.store", store, 0},
    {"tt.atomic_store", atomic_store, 0},
    {"tt.atomic_rmw", atomic_update, 0},
    {"tt.atomic_cas", compare_and_swap, 0},
    {"tt.atomic_poll", poll, 0},
    {0},
};
