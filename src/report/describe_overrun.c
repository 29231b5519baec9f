// The words for `out-of-bounds` on refs: indices, blocks, copies and devices.
#include "mesh/padding.h"
#include "report/describe_axis.h"
#include "report/describe_refs.h"

#include <inttypes.h>

static const char *deed_of(const TsFinding *finding) {
    bool writes = finding->overrun.writes;
    if (finding->area->memory == TS_SEMAPHORES)
        return "use of";
    const TsInstruction *instruction = finding->instruction;
    if (instruction->op >= TS_OP_PREPARE && instruction->op <= TS_OP_TEST_PHASE)
        return "use of";
    if (instruction->op == TS_OP_COPY || (instruction->refs && instruction->refs->may_overhang))
        return writes ? "copy to" : "copy from";
    return writes ? "write of" : "read of";
}

static void add_indices(TsText *text, const TsFinding *finding) {
    const TsBox *box = &finding->box;
    for (int axis = 0; axis < box->rank; axis++) {
        ts_text_add(text, "%s%" PRId64, axis ? ", " : "[", box->starts[axis]);
        if (!(finding->overrun.dropped >> axis & 1))
            ts_text_add(text, ":%" PRId64, box->ends[axis]);
        if (finding->overrun.strides[axis] > 1)
            ts_text_add(text, ":%" PRId64, finding->overrun.strides[axis]);
    }
    ts_text_add(text, "]");
}

static int array_axis(const TsAreaPlan *block, int own) {
    int axis = 0;
    while (block->axes[axis].is_squeezed || own--)
        axis++;
    return axis;
}

// The axis of the user's array that a last tile runs past; -1 if padding that would not help.
static int axis_to_pad(const TsFinding *finding) {
    const TsOverrun *overrun = &finding->overrun;
    const TsAreaPlan *area = finding->area;
    int own = overrun->axis;
    int64_t start = finding->box.starts[own], size = overrun->shape.dims[own];
    if (overrun->is_of_view || area->role == TS_SCRATCH || overrun->strides[own] > 1 || start < 0 ||
        start >= size || finding->box.ends[own] <= size)
        return -1;
    if (!area->array)
        return own;
    int axis = array_axis(area, own);
    return area->array->shape.dims[axis] == size ? axis : -1;
}

static void write_extent(TsText *text, const TsFinding *finding) {
    int axis = finding->overrun.axis;
    int64_t start = finding->box.starts[axis], end = finding->box.ends[axis];
    int64_t size = finding->overrun.shape.dims[axis];
    if (end < start)
        ts_text_add(text, "the size along dimension %d is %" PRId64, axis, end - start);
    else if (start < 0)
        ts_text_add(text, "dimension %d is indexed from %" PRId64 ", before its start", axis,
                    start);
    else
        ts_text_add(text,
                    "dimension %d has size %" PRId64 ", and this runs %" PRId64 " past its end",
                    axis, size, end - size);
}

static void advise_padding(TsReport *report, const TsFinding *finding, TsEntry *entry, int axis) {
    int own = finding->overrun.axis;
    int64_t start = finding->box.starts[own], size = finding->overrun.shape.dims[own];
    int64_t tile = finding->box.ends[own] - start, padding[TS_MAX_REF_RANK] = {0};
    padding[axis] = ts_padding(size, tile, start, size);
    ts_text_add(&report->draft, "; pad dimension %d by %" PRId64, axis, padding[axis]);
    entry->message = ts_keep_draft(report);
    const TsAreaPlan *array = finding->area->array ? finding->area->array : finding->area;
    ts_add_field(report, &entry->fields, "padding", padding, array->shape.rank);
    ts_text_add(&report->draft,
                "pad dimension %d by %" PRId64 ", to %" PRId64 " (by %" PRId64
                " if tiles of %" PRId64 " may start anywhere), and mask the excess",
                axis, padding[axis], size + padding[axis],
                ts_padding(size, tile, TS_UNKNOWN_BEGIN, size), tile);
    entry->advice = ts_keep_draft(report);
}

static const char *advice_for(const TsFinding *finding) {
    const TsAreaPlan *area = finding->area;
    if (!finding->is_error)
        return "nothing uses this read, so the compiler drops it";
    if (finding->box.starts[finding->overrun.axis] < 0)
        return "a negative index does not wrap round: add the size to it, or clamp it at 0";
    if (finding->overrun.is_of_view)
        return "an index counts from the start of the view, and must stay inside it";
    if (area->array && !area->is_whole)
        return "an index counts from the start of the block, not of its array";
    return area->role == TS_SCRATCH ? "keep the index inside the buffer, or make the buffer larger"
                                    : "end the loop sooner, or skip this access with `pl.when`";
}

static void describe_index(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    const TsOverrun *overrun = &finding->overrun;
    ts_set_box(report, entry, &finding->box, &overrun->shape);
    if (overrun->is_of_view) {
        ts_text_add(text, "%s ", deed_of(finding));
        add_indices(text, finding);
        ts_text_add(text, " is out of bounds for a view of `%s` with shape ", entry->argument);
    } else {
        ts_text_add(text, "%s `%s", deed_of(finding), entry->argument);
        add_indices(text, finding);
        ts_text_add(text, "` is out of bounds for shape ");
    }
    ts_add_tuple(text, overrun->shape.dims, overrun->shape.rank);
    int padded = finding->is_error ? axis_to_pad(finding) : -1;
    if (padded >= 0) {
        advise_padding(report, finding, entry, padded);
    } else {
        entry->message = ts_keep_draft(report);
        entry->advice = advice_for(finding);
    }
    write_extent(text, finding);
    entry->detail = ts_keep_draft(report);
    ts_text_add(text, "`%s` is ", entry->argument);
    ts_add_area(text, finding->area);
    entry->note = ts_keep_draft(report);
}

static void advise_masking(const TsChipPlan *chip, const TsFinding *finding, TsEntry *entry) {
    if (chip && chip->gpu.dialect == TS_PALLAS_TRITON && finding->is_error &&
        !finding->area->array && finding->box.starts[finding->overrun.axis] >= 0)
        entry->advice = "keep these lanes out with the `mask` of `load`, `store` or the atomic";
}

static void describe_block(TsReport *report, const TsChipPlan *chip, const TsFinding *finding,
                           TsEntry *entry) {
    TsText *text = &report->draft;
    const TsOverrun *overrun = &finding->overrun;
    const TsAreaPlan *block = finding->area;
    ts_set_box(report, entry, &finding->box, &overrun->shape);
    ts_add_field(report, &entry->fields, "block", overrun->indices, overrun->shape.rank);
    ts_text_add(text, "block index ");
    ts_add_tuple(text, overrun->indices, overrun->shape.rank);
    ts_text_add(text, " is out of bounds for %s `%s`", overrun->writes ? "output" : "input",
                block->name);
    if (block->origin)
        ts_text_add(text, " (%s)", block->origin);
    ts_add_where_after(text, " at ", chip, finding->where);
    ts_text_add(text, ": it is ");
    ts_add_box(text, &finding->box);
    ts_text_add(text, " of shape ");
    ts_add_tuple(text, overrun->shape.dims, overrun->shape.rank);
    entry->message = ts_keep_draft(report);
    const TsBlockAxis *axis = &block->axes[overrun->axis];
    int64_t reach = overrun->shape.dims[overrun->axis] + axis->padding[0] + axis->padding[1];
    ts_text_add(text, "this gives %" PRId64 " for dimension %d, which ",
                overrun->indices[overrun->axis], overrun->axis);
    if (reach && axis->scale)
        ts_text_add(text, "takes 0..%" PRId64, (reach - 1) / axis->scale);
    else
        ts_text_add(text, "is empty");
    entry->detail = ts_keep_draft(report);
    entry->advice = axis->scale > 1
                        ? "an index map counts blocks, not elements; check it against "
                          "the order and the sizes of the grid"
                        : "check the index map against the order and the sizes of the grid";
}

// Mosaic GPU's pipelines are loops in the kernel, so a block is known only by the copy of it.
static bool describe_copied_block(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    const TsOverrun *overrun = &finding->overrun;
    const TsRefOperands *refs = finding->instruction->refs;
    const TsBox *box = &finding->box;
    int64_t indices[TS_MAX_REF_RANK];
    if (!refs->is_pipelined || !refs->is_async || finding->area->role != TS_ARRAY)
        return false;
    for (int axis = 0; axis < box->rank; axis++) {
        int64_t size = box->ends[axis] - box->starts[axis];
        if (size < 1 || box->starts[axis] % size)
            return false;
        indices[axis] = box->starts[axis] / size;
    }
    ts_set_box(report, entry, box, &overrun->shape);
    ts_add_field(report, &entry->fields, "block", indices, box->rank);
    ts_text_add(text, "block index ");
    ts_add_tuple(text, indices, box->rank);
    ts_text_add(text, " is out of bounds for %s `%s`: it is ", overrun->writes ? "output" : "input",
                entry->argument);
    ts_add_box(text, box);
    ts_text_add(text, " of shape ");
    ts_add_tuple(text, overrun->shape.dims, overrun->shape.rank);
    entry->message = ts_keep_draft(report);
    write_extent(text, finding);
    entry->detail = ts_keep_draft(report);
    entry->advice = "an index map counts blocks, not elements; check it against the order and the "
                    "sizes of the pipeline's grid";
    return true;
}

static void describe_peer(TsReport *report, const TsChipPlan *chip, const TsFinding *finding,
                          TsEntry *entry) {
    TsText *text = &report->draft;
    const TsMove *move = finding->overrun.move;
    ts_text_add(text, "there is no %s %" PRId64, move->is_of_cores ? "core" : "device at position",
                finding->box.starts[0]);
    for (size_t i = 0; i < move->axis_count; i++)
        ts_text_add(text, "%s`%s`", i ? " and " : " along ", chip->mesh.names[move->axes[i]]);
    ts_text_add(text, ", as there %s only %" PRId64,
                finding->overrun.shape.dims[0] == 1 ? "is" : "are", finding->overrun.shape.dims[0]);
    entry->message = ts_keep_draft(report);
    if (move->is_of_cores) {
        ts_text_add(text, "on the target, %s, this kernel has %d core%s", chip->target, chip->cores,
                    ts_plural(chip->cores));
    } else {
        ts_text_add(text, "the mesh is ");
        ts_add_mesh(text, &chip->mesh);
    }
    entry->detail = ts_keep_draft(report);
    entry->advice = "wrap the position round, as in `lax.rem(position + size, size)`, or skip it "
                    "at the edge";
}

static void describe_sides(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    ts_set_box(report, entry, &finding->box, &finding->overrun.shape);
    ts_text_add(text, "a copy from shape ");
    ts_add_tuple(text, finding->box.ends, finding->box.rank);
    ts_text_add(text, " does not fit its target in `%s`, of shape ", entry->argument);
    ts_add_tuple(text, finding->overrun.shape.dims, finding->overrun.shape.rank);
    entry->message = ts_keep_draft(report);
    entry->advice = "give the two sides one shape and one type";
}

void ts_describe_overrun(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                         TsEntry *entry) {
    switch (finding->overrun.kind) {
    case TS_LEAVES_REF:
        if (!describe_copied_block(report, finding, entry))
            describe_index(report, finding, entry);
        advise_masking(launch->chip, finding, entry);
        break;
    case TS_BLOCK_OUTSIDE: describe_block(report, launch->chip, finding, entry); break;
    case TS_NO_SUCH_PEER: describe_peer(report, launch->chip, finding, entry); break;
    default: describe_sides(report, finding, entry); break;
    }
}
