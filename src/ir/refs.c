// Emits the instructions that work on refs, and declares what a GPU gives them.
#include "base/poison_bytes.h"
#include "ir/gpu.h"

typedef struct {
    TsTrap *trap;
    TsReg items[TS_MAX_OPERANDS];
    int count;
} Operands;

static void add_register(Operands *operands, TsReg reg) {
    for (int i = 0; i < operands->count; i++)
        reg = operands->items[i] == reg ? 0 : reg;
    if (reg && operands->count == TS_MAX_OPERANDS)
        ts_raise(operands->trap, "an access has more indices than the limit of %d",
                 TS_MAX_OPERANDS);
    if (reg)
        operands->items[operands->count++] = reg;
}

static void add_path(Operands *operands, const TsPath *path, bool with_starts) {
    add_register(operands, path->choice.reg);
    add_register(operands, path->handle);
    for (size_t i = 0; i < path->option_count; i++)
        add_path(operands, &path->options[i], with_starts);
    for (size_t i = 0; i < path->transform_count; i++) {
        const TsTransform *transform = &path->transforms[i];
        for (int axis = 0; transform->kind == TS_INDEX && axis < transform->shape.rank; axis++) {
            add_register(operands, transform->indices[axis].size.reg);
            add_register(operands, with_starts ? transform->indices[axis].start.reg : 0);
        }
        for (int axis = 0; transform->kind == TS_PICK && axis < transform->shape.rank; axis++)
            add_register(operands, transform->picks[axis]);
    }
}

TsReg ts_emit_ref_op(TsBuilder *builder, const TsType *type, TsInstruction instruction,
                     TsRefOperands refs) {
    Operands operands = {.trap = builder->arena->trap};
    for (int i = 0; i < instruction.operand_count; i++)
        operands.items[operands.count++] = instruction.operands[i];
    // A wait only measures its ref, so the ref may start anywhere, even at an undefined place.
    add_path(&operands, &refs.ref, instruction.op != TS_OP_WAIT);
    add_path(&operands, &refs.source, true);
    add_path(&operands, &refs.semaphore, true);
    add_path(&operands, &refs.sent, true);
    add_register(&operands, refs.amount.reg);
    add_register(&operands, refs.bytes.reg);
    for (size_t i = 0; i < refs.peer.move_count; i++)
        add_register(&operands, refs.peer.moves[i].position.reg);
    instruction.refs = memcpy(TS_NEW(builder->arena, TsRefOperands, 1), &refs, sizeof refs);
    instruction.operands = operands.items;
    instruction.operand_count = (uint8_t)operands.count;
    return ts_emit(builder, type, instruction);
}

TsReg ts_emit_read(TsBuilder *builder, const TsType *type, TsReg mask, TsRefOperands refs) {
    mask = mask ? mask : ts_constant(builder, type->as_i1, 1);
    if (!refs.blank)
        refs.blank = type->scalar == TS_I1 ? 1 : type->bytes > 1 ? TS_POISON : INT8_MAX;
    return ts_emit_ref_op(builder, type, (TsInstruction){.op = TS_OP_READ, TS_OPERANDS(mask)},
                          refs);
}

void ts_emit_write(TsBuilder *builder, TsReg value, TsReg mask, TsRefOperands refs) {
    mask = mask ? mask : ts_constant(builder, ts_typeof(builder, value)->as_i1, 1);
    ts_emit_ref_op(builder, NULL, (TsInstruction){.op = TS_OP_WRITE, TS_OPERANDS(mask, value)},
                   refs);
}

TsPath ts_extended(TsBuilder *builder, TsPath path, TsTransform transform) {
    TsTransform *all = TS_NEW(builder->arena, TsTransform, path.transform_count + 1);
    for (size_t i = 0; i < path.transform_count; i++)
        all[i] = path.transforms[i];
    all[path.transform_count++] = transform;
    path.transforms = all;
    return path;
}

TsReg ts_emit_view(TsBuilder *builder, TsPath path) {
    return ts_emit_ref_op(builder, ts_scalar_type(builder, TS_I32),
                          (TsInstruction){.op = TS_OP_VIEW}, (TsRefOperands){.ref = path});
}

TsReg ts_emit_fork(TsBuilder *builder, int count, int stride) {
    TsGpuPlan *gpu = &builder->kernel->chip->gpu;
    if (count < 1 || stride < 1 || count > TS_MAX_SLOTS / stride)
        ts_raise(builder->arena->trap, "a block has more threads than the limit of %d warps",
                 TS_MAX_SLOTS);
    gpu->slots = count * stride > gpu->slots ? count * stride : gpu->slots;
    return ts_emit_ref_op(builder, ts_scalar_type(builder, TS_I32),
                          (TsInstruction){.op = TS_OP_FORK},
                          (TsRefOperands){.amount.value = count, .bytes.value = stride});
}

TsChipPlan *ts_use_gpu(TsBuilder *builder, TsDialect dialect) {
    TsKernel *kernel = builder->kernel;
    if (!kernel->chip) {
        kernel->chip = TS_NEW(builder->arena, TsChipPlan, 1);
        *kernel->chip = (TsChipPlan){.target = "the GPU", .cores = 1};
    }
    if (!kernel->chip->gpu.dialect) {
        int slots = dialect == TS_MOSAIC_GPU ? TS_WARPS_IN_GROUP : 1;
        kernel->chip->gpu = (TsGpuPlan){dialect, .clusters = 1, .slots = slots, .span = slots};
        kernel->chip->grid_rank = dialect == TS_GLUON ? 3 : kernel->chip->grid_rank;
    }
    return kernel->chip;
}

TsAreaPlan *ts_declare_on_gpu(TsBuilder *builder, const char *name, TsMemory memory,
                              TsScalar scalar, const char *dtype, TsShape shape) {
    TsChipPlan *plan = builder->kernel->chip;
    TsAreaPlan *area = TS_NEW(builder->arena, TsAreaPlan, 1);
    *area = (TsAreaPlan){.index = plan->areas.count,
                         .name = name,
                         .dtype = dtype,
                         .role = TS_SCRATCH,
                         .memory = memory,
                         .shape = shape,
                         .lane_bytes = ts_scalars[scalar].bytes,
                         .lane_bits = 8 * ts_scalars[scalar].bytes,
                         .scalar = scalar,
                         .declaration = {.op = TS_OP_FETCH, .location = builder->location},
                         .operand = -1,
                         .result = -1,
                         .is_written = true,
                         .is_copied_to = true};
    TS_PUSH(builder->arena, plan->areas, area);
    return area;
}
