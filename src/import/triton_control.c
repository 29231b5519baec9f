// Calls, branches and loops.
#include "import/importer.h"

static bool is(const TsMlirOp *op, const char *name) {
    return strcmp(op->name, name) == 0;
}

static TsValue variables_like(TsImporter *importer, TsValue value) {
    TsValue variables = ts_new_value(importer, value.count);
    for (size_t i = 0; i < value.count; i++)
        variables.regs[i] =
            ts_variable(importer->builder, ts_typeof(importer->builder, value.regs[i]));
    return variables;
}

// The first assignment makes the variables.
static void assign(TsImporter *importer, TsValue *variables, TsValue value) {
    if (!variables->regs)
        *variables = variables_like(importer, value);
    if (variables->count != value.count)
        ts_malformed(importer, "has the wrong number of values");
    for (size_t i = 0; i < value.count; i++) {
        ts_assign(importer->builder, variables->regs[i], value.regs[i]);
        ts_note_assignment(importer, variables->regs[i], value.regs[i]);
    }
}

static TsValue take(TsImporter *importer, TsValue variables) {
    TsValue value = ts_new_value(importer, variables.count);
    for (size_t i = 0; i < value.count; i++) {
        value.regs[i] = ts_take(importer->builder, variables.regs[i]);
        ts_note_taking(importer, value.regs[i], variables.regs[i]);
    }
    return value;
}

static TsValue operands_from(TsImporter *importer, const TsMlirOp *op, size_t first) {
    return ts_operands(importer, op, first, op->operands.count);
}

static const TsMlirOp *run_block(TsImporter *importer, const TsMlirBlock *block,
                                 TsValue arguments) {
    ts_bind(importer, block->arguments.items, block->arguments.count, arguments);
    return ts_import_block(importer, block);
}

static const TsMlirOp *run_body(TsImporter *importer, const TsMlirOp *op, size_t index,
                                TsValue arguments, const char *ending) {
    const TsMlirRegion *region = ts_region(importer, op, index);
    const TsMlirOp *last = run_block(importer, &region->blocks.items[0], arguments);
    if (!is(last, ending))
        ts_malformed(importer, "cannot end this body");
    return last;
}

static bool is_return(const TsMlirOp *op) {
    return is(op, "tt.return") || is(op, "tt.reduce.return") || is(op, "tt.scan.return") ||
           is(op, "tt.map_elementwise.return");
}

typedef struct {
    size_t edges_to_come;
    bool is_reachable;
    uint32_t label;
    TsValue arguments; // as variables
} Target;

typedef struct {
    const TsMlirRegion *region;
    Target *targets;
    TS_LIST(size_t) ready; // blocks whose every predecessor has been translated
} Graph;

static void count_edges(TsImporter *importer, Graph *graph) {
    TS_LIST(size_t) found = {0};
    TS_PUSH(importer->arena, found, 0);
    graph->targets[0].is_reachable = true;
    for (size_t i = 0; i < found.count; i++) {
        const TsMlirBlock *block = &graph->region->blocks.items[found.items[i]];
        graph->targets[found.items[i]].label = ts_new_label(importer->builder);
        const TsMlirOp *last = block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
        for (size_t edge = 0; last && edge < last->successors.count; edge++) {
            size_t next = last->successors.items[edge].block;
            graph->targets[next].edges_to_come++;
            if (!graph->targets[next].is_reachable)
                TS_PUSH(importer->arena, found, next);
            graph->targets[next].is_reachable = true;
        }
    }
}

static void follow_edge(TsImporter *importer, Graph *graph, const TsMlirOp *op, size_t edge,
                        TsValue arguments) {
    size_t next = op->successors.items[edge].block;
    Target *target = &graph->targets[next];
    assign(importer, &target->arguments, arguments);
    ts_jump(importer->builder, target->label);
    if (--target->edges_to_come == 0 && next != 0)
        TS_PUSH(importer->arena, graph->ready, next);
}

static void branch(TsImporter *importer, Graph *graph, const TsMlirOp *op) {
    if (is(op, "cf.br") && op->successors.count == 1) {
        follow_edge(importer, graph, op, 0, operands_from(importer, op, 0));
        return;
    }
    if (!is(op, "cf.cond_br") || op->successors.count != 2)
        ts_raise(importer->arena->trap, "the operation `%s` is not supported", op->name);
    size_t split = 1 + (size_t)ts_item_attribute(importer, op, "operandSegmentSizes", 1);
    uint32_t otherwise = ts_new_label(importer->builder);
    ts_jump_unless(importer->builder, ts_number(importer, op, 0), otherwise);
    follow_edge(importer, graph, op, 0, ts_operands(importer, op, 1, split));
    ts_place_label(importer->builder, otherwise);
    follow_edge(importer, graph, op, 1, operands_from(importer, op, split));
}

TsValue ts_inline_region(TsImporter *importer, const TsMlirRegion *region, TsValue arguments) {
    TsBuilder *builder = importer->builder;
    const TsMlirOp *last = run_block(importer, &region->blocks.items[0], arguments);
    if (is_return(last))
        return operands_from(importer, last, 0);

    Graph graph = {region, TS_NEW(importer->arena, Target, region->blocks.count), {0}};
    count_edges(importer, &graph);
    bool has_cycle = graph.targets[0].edges_to_come;
    branch(importer, &graph, last);
    uint32_t done = ts_new_label(builder);
    TsValue results = {0};
    for (size_t i = 0; i < graph.ready.count; i++) {
        const Target *target = &graph.targets[graph.ready.items[i]];
        ts_place_label(builder, target->label);
        last = run_block(importer, &region->blocks.items[graph.ready.items[i]],
                         take(importer, target->arguments));
        if (is_return(last)) {
            assign(importer, &results, operands_from(importer, last, 0));
            ts_jump(builder, done);
        } else {
            branch(importer, &graph, last);
        }
    }
    for (size_t i = 0; i < region->blocks.count; i++)
        has_cycle |= graph.targets[i].edges_to_come != 0;
    if (has_cycle)
        ts_raise(importer->arena->trap, "a loop made of `cf` branches is not supported");
    ts_place_label(builder, done);
    return take(importer, results);
}

static void call(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    const char *name = ts_string_attribute(importer, op, "callee");
    const TsMlirOp *callee =
        *ts_table_slot(importer->arena, &importer->functions, name, strlen(name));
    if (!callee)
        ts_malformed(importer, "names no function");
    const TsLocation *outer = importer->call_site;
    const char *outer_name = importer->call_name;
    if (importer->builder->location != outer)
        importer->call_name = op->location.name;
    importer->call_site = importer->builder->location;
    TsValue results =
        ts_inline_region(importer, ts_region(importer, callee, 0), operands_from(importer, op, 0));
    importer->call_site = outer;
    importer->call_name = outer_name;
    ts_enter_op(importer, op);
    ts_give_all(importer, op, results);
}

static void choose(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    uint32_t otherwise = ts_new_label(builder), done = ts_new_label(builder);
    TsValue results = {0}, none = {0};
    ts_jump_unless(builder, ts_number(importer, op, 0), otherwise);
    assign(importer, &results,
           operands_from(importer, run_body(importer, op, 0, none, "scf.yield"), 0));
    ts_jump(builder, done);
    ts_place_label(builder, otherwise);
    if (results.count || (op->regions.count > 1 && op->regions.items[1].blocks.count))
        assign(importer, &results,
               operands_from(importer, run_body(importer, op, 1, none, "scf.yield"), 0));
    ts_place_label(builder, done);
    ts_give_all(importer, op, take(importer, results));
}

static void counted_loop(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsReg first = ts_number(importer, op, 0), end = ts_number(importer, op, 1);
    TsReg step = ts_number(importer, op, 2);
    TsOpcode is_before = ts_mlir_attribute(op, "unsignedCmp") ? TS_OP_ULT : TS_OP_SLT;
    TsReg counter = ts_variable(builder, ts_typeof(builder, first));
    ts_assign(builder, counter, first);
    TsValue carried = {0};
    assign(importer, &carried, operands_from(importer, op, 3));

    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, false);
    TsValue arguments = ts_new_value(importer, 1 + carried.count);
    TsReg index = arguments.regs[0] = ts_take(builder, counter);
    ts_jump_unless(builder, ts_binary(builder, is_before, index, end), done);
    TsValue taken = take(importer, carried);
    for (size_t i = 0; i < carried.count; i++)
        arguments.regs[1 + i] = taken.regs[i];
    assign(importer, &carried,
           operands_from(importer, run_body(importer, op, 0, arguments, "scf.yield"), 0));
    ts_enter_op(importer, op);
    int64_t known_step;
    if (!ts_is_constant(builder, step, &known_step) || !known_step)
        ts_emit(builder, NULL, (TsInstruction){.op = TS_OP_LOOP_STEP, TS_OPERANDS(step)});
    ts_assign(builder, counter, ts_binary(builder, TS_OP_ADD, index, step));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    ts_give_all(importer, op, take(importer, carried));
}

static void open_loop(TsImporter *importer, const TsMlirOp *op, int variant) {
    (void)variant;
    TsBuilder *builder = importer->builder;
    TsValue carried = {0}, passed = {0};
    assign(importer, &carried, operands_from(importer, op, 0));
    uint32_t done = ts_new_label(builder), start = ts_begin_loop(builder, true);
    const TsMlirOp *test = run_body(importer, op, 0, take(importer, carried), "scf.condition");
    assign(importer, &passed, operands_from(importer, test, 1));
    ts_jump_unless(builder, ts_number(importer, test, 0), done);
    const TsMlirOp *yield = run_body(importer, op, 1, take(importer, passed), "scf.yield");
    assign(importer, &carried, operands_from(importer, yield, 0));
    ts_end_loop(builder, start);
    ts_place_label(builder, done);
    ts_give_all(importer, op, take(importer, passed));
}

const TsRule ts_control_rules[] = {
    {"tt.call", call, 0},
    {"scf.if", choose, 0},
    {"scf.for", counted_loop, 0},
    {"scf.while", open_loop, 0},
    {0},
};
