// Parses the input as MLIR, and walks the tree for what the importers take for granted.
#include "parse/mlir.h"
#include "targets.h"

typedef struct {
    TsTrap trap;
    TsArena arena;
    TsMlirModule module;
} Walk;

static void walk_attributes(const TsMlirAttributes *attributes, bool are_named) {
    for (size_t i = 0; i < attributes->count; i++) {
        const TsMlirAttribute *each = &attributes->items[i];
        REQUIRE(!are_named || ts_mlir_entry(attributes, each->name));
        REQUIRE(each->text || (each->kind != TS_MLIR_NUMBER && each->kind != TS_MLIR_STRING));
        walk_attributes(&each->items, each->kind == TS_MLIR_DICTIONARY);
    }
}

static void walk_values(Walk *walk, const TsMlirValue *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(values[i].id < walk->module.value_count && values[i].type);
        for (const TsMlirType *type = values[i].type; type; type = type->element) {
            TsMlirAttributes parameters = ts_mlir_parameters(&walk->arena, &walk->module, type);
            walk_attributes(&parameters, false);
        }
    }
}

static void walk_op(Walk *walk, const TsMlirOp *op, size_t sibling_blocks) {
    REQUIRE(op->name && !op->location.same_as);
    walk_values(walk, op->results.items, op->results.count);
    walk_attributes(&op->attributes, true);
    for (size_t i = 0; i < op->operands.count; i++)
        REQUIRE(op->operands.items[i].value->id < walk->module.value_count);
    for (size_t i = 0; i < op->successors.count; i++)
        REQUIRE(op->successors.items[i].block < sibling_blocks);
    for (size_t i = 0; i < op->regions.count; i++) {
        const TsMlirRegion *region = &op->regions.items[i];
        for (size_t j = 0; j < region->blocks.count; j++) {
            const TsMlirBlock *block = &region->blocks.items[j];
            walk_values(walk, block->arguments.items, block->arguments.count);
            for (size_t k = 0; k < block->ops.count; k++)
                walk_op(walk, block->ops.items[k], region->blocks.count);
        }
    }
}

static bool try_walk(Walk *walk, const char *input, size_t size) {
    if (setjmp(walk->trap.jump))
        return false;
    walk->module = ts_mlir_parse(&walk->arena, input, size);
    walk_op(walk, walk->module.root, 1);
    return true;
}

void fuzz_parser(const char *input, size_t size) {
    Walk walk = {.arena.trap = &walk.trap};
    REQUIRE(try_walk(&walk, input, size) || walk.trap.message[0]);
    ts_arena_free(&walk.arena);
}
