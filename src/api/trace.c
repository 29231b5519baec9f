#include "api/trace.h"

#include "api/handles.h"
#include "report/trace.h"

typedef struct TsTracing {
    TsTracer tracer;
    TsTracePart part;
    TsReport scratch;
    TsTraceView view;
} TsTracing;

static void *copy_of(TsArena *arena, const void *items, int64_t count, size_t size) {
    return count > 0
               ? memcpy(ts_arena_alloc(arena, (size_t)count, size), items, (size_t)count * size)
               : NULL;
}

// If memory runs out, the launch is checked all the same.
void tilesan_launch_trace(tilesan_launch *launch, const TsSample *sample) {
    if (launch->is_sealed || launch->tracing)
        return;
    if (setjmp(launch->trap.jump))
        return;
    TsArena *arena = &launch->arena;
    TsTracing *tracing = TS_NEW(arena, TsTracing, 1);
    tracing->tracer =
        (TsTracer){*sample, launch->facts.kernel, &launch->job.buffers, false, NULL, 0};
    TsSample *own = &tracing->tracer.sample;
    own->choices = copy_of(arena, own->choices, own->choice_count, sizeof *own->choices);
    own->shown = copy_of(arena, own->shown, own->shown_count, sizeof *own->shown);
    tracing->scratch.arena.trap = &launch->trap;
    launch->tracing = tracing;
}

void ts_seal_tracing(tilesan_launch *launch) {
    TsTracer *tracer = launch->job.tracer = &launch->tracing->tracer;
    tracer->can_run_again = true;
    const TsChipPlan *chip = launch->job.kernel->chip;
    if (chip)
        memcpy(launch->log.grid, chip->grid, sizeof chip->grid);
}

static void drop_scratch(TsTracing *tracing) {
    ts_text_free(&tracing->part.fields);
    ts_text_free(&tracing->part.events);
    ts_text_free(&tracing->part.own_lanes);
    ts_text_free(&tracing->scratch.draft);
    ts_arena_free(&tracing->scratch.arena);
    tracing->scratch = (TsReport){.arena.trap = tracing->scratch.arena.trap};
}

void ts_free_tracing(tilesan_launch *launch) {
    drop_scratch(launch->tracing);
    ts_dismiss_witnesses(&launch->tracing->tracer);
}

static const TsTraceView *view(tilesan_launch *launch, bool is_lean) {
    TsTracing *tracing = launch->tracing;
    const TsFindings *findings = &launch->log.findings;
    tilesan_status status = ts_launch_status(launch);
    TsTracePart *part = &tracing->part;
    const TsChipPlan *chip = launch->job.kernel->chip;
    bool has_own_grid = chip && chip->gpu.dialect != TS_GLUON;
    ts_write_trace(part, &tracing->scratch,
                   &(TsTracedLaunch){.facts = &launch->facts,
                                     .tracer = &tracing->tracer,
                                     .events = &launch->log.events,
                                     .findings = findings,
                                     .grid = has_own_grid ? launch->log.grid : launch->job.grid,
                                     .grid_rank = has_own_grid ? chip->grid_rank : 3,
                                     .status = status == TILESAN_FINISHED ? "finished"
                                               : status == TILESAN_FAULT  ? "fault"
                                                                          : "unchecked",
                                     .is_sliced = launch->job.is_sliced,
                                     .is_lean = is_lean});
    uint64_t *faults = TS_NEW(&tracing->scratch.arena, uint64_t, findings->count + 1);
    int64_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (ts_is_listed(findings, &findings->items[i]))
            faults[count++] = ts_fault_key(&tracing->tracer, &findings->items[i]);
    tracing->view = (TsTraceView){.fields = part->fields.bytes,
                                  .events = part->events.bytes,
                                  .lanes = part->lanes->bytes,
                                  .field_bytes = (int64_t)part->fields.length,
                                  .event_bytes = (int64_t)part->events.length,
                                  .lane_bytes = (int64_t)part->lanes->length,
                                  .dropped = part->dropped,
                                  .faults = faults,
                                  .fault_count = count};
    return part->fields.failed || part->events.failed || part->own_lanes.failed ? NULL
                                                                                : &tracing->view;
}

const TsTraceView *tilesan_launch_view_trace(tilesan_launch *launch, bool is_lean) {
    if (!launch->tracing)
        return NULL;
    drop_scratch(launch->tracing);
    if (setjmp(launch->trap.jump))
        return NULL;
    return view(launch, is_lean);
}
