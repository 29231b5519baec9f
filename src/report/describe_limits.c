// The words for what a chip or its compiler does not allow: `tile-alignment`, `capacity`,
// `lowering`, and an axis that it does not have.
#include "report/describe_axis.h"
#include "report/describe_layout.h"
#include "report/describe_refs.h"

#include <inttypes.h>

static void describe_block_shape(TsReport *report, const TsFlaw *flaw, TsEntry *entry) {
    TsText *text = &report->draft;
    const TsShape *whole = &flaw->area->array->shape;
    int64_t sizes[TS_MAX_REF_RANK], size = flaw->area->axes[flaw->axis].size;
    for (int axis = 0; axis < whole->rank; axis++)
        sizes[axis] = flaw->area->axes[axis].size;
    ts_add_field(report, &entry->fields, "shape", whole->dims, whole->rank);
    ts_text_add(text, "the block shape ");
    ts_add_tuple(text, sizes, whole->rank);
    ts_text_add(text,
                " of `%s` breaks the TPU's tiling: %" PRId64 " is neither a multiple of %" PRId64
                " nor the array's %" PRId64,
                entry->argument, size, flaw->allowed, whole->dims[flaw->axis]);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "its array has shape ");
    ts_add_tuple(text, whole->dims, whole->rank);
    entry->detail = ts_keep_draft(report);
    ts_relate_index_map(report, entry, flaw->area, "this is the block's index map");
    entry->note =
        whole->rank == 1
            ? "a block of one dimension may also be a power of two of at least 512 bytes"
            : "the last two sizes of a block are multiples of 8 and 128, or the array's own";
    int64_t larger = (size / flaw->allowed + 1) * flaw->allowed;
    ts_text_add(text, "use %" PRId64 " for dimension %d",
                larger < whole->dims[flaw->axis] ? larger : whole->dims[flaw->axis], flaw->axis);
    entry->advice = ts_keep_draft(report);
}

static void describe_promise(TsReport *report, const TsOffTile *promise, TsEntry *entry) {
    TsText *text = &report->draft;
    int64_t rest = (promise->value % promise->multiple + promise->multiple) % promise->multiple;
    ts_text_add(text, "`multiple_of` promises a multiple of %" PRId64 ", but the value is %" PRId64,
                promise->multiple, promise->value);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "%" PRId64 " is %" PRId64 " past a multiple", promise->value, rest);
    entry->detail = ts_keep_draft(report);
    entry->note = "the compiler trusts the promise, and aligns its accesses by it";
    entry->advice = "round the index down and mask the extra rows, or drop the promise";
}

static void describe_copy(TsReport *report, const TsFinding *finding, TsEntry *entry) {
    TsText *text = &report->draft;
    const TsOffTile *off_tile = &finding->off_tile;
    ts_set_box(report, entry, &finding->box, &finding->area->shape);
    ts_text_add(text, "a copy of ");
    ts_add_part(text, entry->argument, &finding->box);
    ts_text_add(text, " is not aligned to the TPU's tiles");
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "its %s along dimension %d is %" PRId64 ", not a multiple of %" PRId64,
                off_tile->is_size ? "size" : "start", off_tile->axis, off_tile->value,
                off_tile->multiple);
    entry->detail = ts_keep_draft(report);
    entry->note = "the compiler may refuse it, depending on the chip and the layout";
    entry->advice = "copy whole tiles of (8, 128) and mask the rest, or slice a leading dimension";
}

void ts_describe_off_tile(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    (void)launch;
    switch (finding->instruction->op) {
    case TS_OP_MULTIPLE_OF: describe_promise(report, &finding->off_tile, entry); break;
    case TS_OP_COPY: describe_copy(report, finding, entry); break;
    default:
        if (finding->flaw->kind == TS_BAD_SLICE)
            ts_describe_slice(report, finding->flaw->slice, finding->flaw->origin, entry);
        else
            describe_block_shape(report, finding->flaw, entry);
    }
}

void ts_describe_missing_axis(TsReport *report, const TsLaunchFacts *launch,
                              const TsFinding *finding, TsEntry *entry) {
    TsMesh mesh = finding->flaw->axes ? *finding->flaw->axes : launch->chip->mesh;
    if (launch->chip->core_axis && mesh.rank < TS_MAX_MESH_AXES) {
        mesh.names[mesh.rank] = launch->chip->core_axis;
        mesh.sizes[mesh.rank++] = launch->chip->cores;
    }
    ts_describe_unbound_axis(report, &mesh, finding->flaw->text, entry);
}

static void add_bytes(TsText *text, int64_t bytes) {
    bool is_large = bytes >= 1 << 20;
    ts_text_add(text, "%.5g %s", (double)bytes / (is_large ? 1 << 20 : 1 << 10),
                is_large ? "MiB" : "KiB");
}

void ts_describe_capacity(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                          TsEntry *entry) {
    TsText *text = &report->draft;
    const TsFlaw *flaw = finding->flaw;
    ts_add_field(report, &entry->fields, "needed", &flaw->needed, -1);
    ts_add_field(report, &entry->fields, "allowed", &flaw->allowed, -1);
    ts_text_add(text, "the kernel needs at least ");
    add_bytes(text, flaw->needed);
    ts_text_add(text, " of %s, but ", ts_memory_name(flaw->area->memory));
    if (flaw->is_own_limit)
        ts_text_add(text, "its `vmem_limit_bytes` allows ");
    else
        ts_text_add(text, "the target, %s, has ", launch->chip->target);
    add_bytes(text, flaw->allowed);
    entry->message = ts_keep_draft(report);
    ts_text_add(text, "the largest part is `%s`, ", entry->argument);
    ts_add_area(text, flaw->area);
    ts_text_add(text, ", which takes ");
    add_bytes(text, flaw->share);
    if (flaw->area->buffer_count > 1)
        ts_text_add(text, " in %d buffers", flaw->area->buffer_count);
    entry->detail = ts_keep_draft(report);
    if (flaw->area->memory == TS_VMEM)
        entry->note = "rows are padded to a multiple of 128 elements";
    entry->advice = flaw->is_own_limit ? "use smaller blocks or buffers, or raise the limit"
                                       : "use smaller blocks or buffers, or leave the array in HBM "
                                         "and copy parts of it";
    if (launch->chip->gpu.dialect)
        entry->advice = "use smaller tiles, or fewer stages in the pipeline";
}

void ts_describe_refusal(TsReport *report, const TsLaunchFacts *launch, const TsFinding *finding,
                         TsEntry *entry) {
    ts_text_add(&report->draft, "JAX refuses this kernel for the target, %s: %s",
                launch->chip->target, finding->flaw->text);
    entry->message = ts_keep_draft(report);
}
