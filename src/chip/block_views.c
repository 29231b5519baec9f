#include "chip/block_views.h"

static bool lies_outside(const TsCore *core, const TsTransform *view) {
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t start = ts_number_of(core, view->indices[axis].start);
        if (view->block->axes[axis].size && (start < 0 || start >= view->shape.dims[axis]))
            return true;
    }
    return false;
}

static void narrow_to_active(const TsReached *reached, TsFinding *finding) {
    const TsWindow *window = &reached->window;
    size_t inner = ts_lane_count(window), count = inner;
    for (int axis = 0, own = 0; axis < finding->box.rank; axis++) {
        if (finding->overrun.dropped >> axis & 1)
            continue;
        int64_t size = window->dims[own++], first = size, last = 0;
        inner /= (size_t)size;
        for (size_t lane = 0; lane < count; lane++) {
            int64_t at = (int64_t)(lane / inner) % size;
            first = reached->mask[lane] && at < first ? at : first;
            last = reached->mask[lane] && at > last ? at : last;
        }
        int64_t start = finding->box.starts[axis], stride = finding->overrun.strides[axis];
        finding->box.starts[axis] = start + first * stride;
        finding->box.ends[axis] = start + last * stride + 1;
    }
}

// -1 if there is none.
static int axis_outside(const TsBox *box, const TsShape *shape) {
    for (int axis = 0; axis < box->rank; axis++)
        if (box->starts[axis] < 0 || box->ends[axis] > shape->dims[axis])
            return axis;
    return -1;
}

static void count_from_array(const TsCore *core, const TsTransform *view, TsFinding *finding) {
    TsBox box = finding->box;
    TsOverrun in_block = finding->overrun, *overrun = &finding->overrun;
    *overrun = (TsOverrun){.shape = view->shape, .writes = in_block.writes};
    finding->box.rank = view->shape.rank;
    for (int axis = 0, own = 0; axis < view->shape.rank; axis++) {
        int64_t start = ts_number_of(core, view->indices[axis].start);
        bool is_squeezed = view->indices[axis].is_dropped;
        finding->box.starts[axis] = start + (is_squeezed ? 0 : box.starts[own]);
        finding->box.ends[axis] = start + (is_squeezed ? 1 : box.ends[own]);
        overrun->strides[axis] = is_squeezed ? 1 : in_block.strides[own];
        overrun->dropped |= (uint32_t)(is_squeezed || in_block.dropped >> own & 1) << axis;
        own += !is_squeezed;
    }
}

bool ts_explain_overrun(const TsCore *core, const TsReached *reached, TsFinding *finding) {
    const TsPath *path = &finding->instruction->refs->ref;
    if (!path->transform_count)
        return true;
    const TsTransform *view = path->transforms;
    const TsAreaPlan *block = view->block;
    if (block && lies_outside(core, view))
        return block->role == TS_INPUT_BLOCK && ts_job_of(core)->chip.reads_outside;
    if (reached->mask && !reached->is_void && view[path->transform_count - 1].kind == TS_INDEX)
        narrow_to_active(reached, finding);
    TsOverrun *overrun = &finding->overrun;
    if (block && axis_outside(&finding->box, &block->shape) < 0) {
        count_from_array(core, view, finding);
    } else if (block) {
        finding->area = block;
        finding->buffer = ts_area_of(core, block)->buffer;
        overrun->shape = block->shape;
        overrun->is_of_view = false;
    }
    int axis = axis_outside(&finding->box, &overrun->shape);
    overrun->axis = axis < 0 ? overrun->axis : axis;
    return true;
}
