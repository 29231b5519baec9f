// A view is a path with its numbers written in. Equal views are one, so a loop makes few.
#include "gpu/gpu.h"

enum { DEEPEST_VIEW = 256, MOST_VIEWS = 1 << 20 };

static TsNumber fixed(const TsCore *core, TsNumber number) {
    return (TsNumber){.value = ts_number_of(core, number)};
}

static const TsTransform *fixed_transforms(const TsCore *core, const TsPath *path) {
    TsArena *arena = &ts_pool_of(core)->arena;
    TsTransform *transforms = TS_NEW(arena, TsTransform, path->transform_count);
    for (size_t i = 0; i < path->transform_count; i++) {
        TsTransform *transform = &transforms[i];
        *transform = path->transforms[i];
        if (transform->kind == TS_PICK)
            ts_raise(arena->trap, "malformed IR: a view picks lanes");
        if (transform->kind != TS_INDEX)
            continue;
        TsIndex *indices = TS_NEW(arena, TsIndex, (size_t)transform->shape.rank);
        for (int axis = 0; axis < transform->shape.rank; axis++) {
            indices[axis] = transform->indices[axis];
            indices[axis].start = fixed(core, indices[axis].start);
            indices[axis].size = fixed(core, indices[axis].size);
        }
        transform->indices = indices;
    }
    return transforms;
}

// Its root is its one option, unless that is an area.
static const TsPath *fixed_path(TsGpu *gpu, const TsCore *core, const TsPath *path, int *depth) {
    TsPath *made = TS_NEW(&ts_pool_of(core)->arena, TsPath, 1);
    *made = (TsPath){.area = path->area,
                     .name = path->name,
                     .option_count = !path->area,
                     .transforms = fixed_transforms(core, path),
                     .transform_count = path->transform_count};
    if (path->handle) {
        made->options = ts_root_of(core, path);
        *depth = gpu->view_depths.items[core->task.registers[path->handle]->base];
    } else if (!path->area) {
        made->options = fixed_path(gpu, core, ts_root_of(core, path), depth);
    }
    ++*depth;
    return made;
}

int64_t ts_make_view(TsThread *thread, TsStep step) {
    TsGpu *gpu = ts_gpu_of(thread);
    TsArena *arena = &gpu->chips.engine.pool.arena;
    int64_t key[TS_MAX_OPERANDS + 1] = {(int64_t)(intptr_t)step.instruction};
    for (int i = 0; i < step.instruction->operand_count; i++)
        key[i + 1] = step.operands[i]->base;
    int64_t **known = (int64_t **)ts_table_slot(
        arena, &gpu->view_numbers, key, (step.instruction->operand_count + 1U) * sizeof *key);
    if (*known)
        return **known;
    int depth = 0;
    const TsPath *path = fixed_path(gpu, &thread->core, &step.instruction->refs->ref, &depth);
    if (depth > DEEPEST_VIEW || gpu->chips.views.count == MOST_VIEWS)
        ts_raise(arena->trap,
                 "the kernel makes more than %d views, or nests them more than %d deep", MOST_VIEWS,
                 DEEPEST_VIEW);
    *known = TS_NEW(arena, int64_t, 1);
    **known = (int64_t)gpu->chips.views.count;
    TS_PUSH(arena, gpu->view_depths, depth);
    TS_PUSH(arena, gpu->chips.views, path);
    return **known;
}
