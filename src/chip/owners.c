#include "chip/owners.h"

#include "chip/shadows.h"

static bool has_owners(const TsCore *core, const TsArea *area) {
    return core->chips->plan->parallel_axes && area->plan->is_written &&
           area->plan->role != TS_OUTPUT_BLOCK && !ts_is_shared(area->plan) &&
           ts_checks(ts_job_of(core), TS_RACE);
}

static void fill(uint32_t *owners, int64_t count, uint32_t group) {
    for (int64_t i = 0; i < count; i++)
        owners[i] = group;
}

void ts_take_ownership(const TsCore *core, const TsWindow *window, const TsInstruction *writer,
                       bool is_own) {
    TsArea *area = window->area;
    TsOwners *owners = &area->owners;
    uint32_t group = is_own ? core->group : 0;
    if (is_own && owners->latest_group != group) {
        owners->earlier = area->last_write;
        owners->latest_group = group;
    }
    area->last_write = (TsDeed){writer, core->task.where};
    if (!has_owners(core, area) || (!owners->differ && owners->all == group))
        return;
    if (ts_is_whole(window)) {
        owners->all = group;
        owners->differ = false;
        return;
    }
    if (!owners->each)
        owners->each = ts_reserve(core->chips, (size_t)area->elements, sizeof *owners->each);
    if (!owners->differ)
        fill(owners->each, area->elements, owners->all);
    owners->differ = true;
    int bytes = area->plan->lane_bytes;
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
        fill(owners->each + walk.run.offset / bytes, (walk.run.bytes + bytes - 1) / bytes, group);
}

static bool is_foreign(uint32_t owner, uint32_t group) {
    return owner && owner != group;
}

static bool has_foreign(const TsArea *area, TsRun run, uint32_t group) {
    int bytes = area->plan->lane_bytes;
    const uint32_t *owners = area->owners.each + run.offset / bytes;
    uint32_t any = 0;
    for (int64_t i = 0, count = (run.bytes + bytes - 1) / bytes; i < count; i++)
        any |= is_foreign(owners[i], group);
    return any;
}

uint32_t *ts_mark_stale(const TsCore *core, const TsWindow *window, uint32_t *marks) {
    const TsArea *area = window->area;
    const TsOwners *owners = &area->owners;
    if (!owners->differ && !is_foreign(owners->all, core->group))
        return marks;
    int lane_shift = __builtin_ctz((unsigned)ts_lane_bytes(window));
    int element_shift = __builtin_ctz((unsigned)area->plan->lane_bytes);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        TsRun run = walk.run;
        if (owners->differ && !has_foreign(area, run, core->group))
            continue;
        marks = ts_some_marks(core, window, marks);
        for (int64_t at = 0; at < run.bytes; at += window->piece_bytes) {
            uint32_t *mark = &marks[(run.position + at) >> lane_shift];
            if (!*mark &&
                (!owners->differ ||
                 is_foreign(owners->each[(run.offset + at) >> element_shift], core->group)))
                *mark = TS_MARK_STALE;
        }
    }
    return marks;
}

TsDeed ts_stale_writer(const TsCore *core, const TsArea *area) {
    return area->owners.latest_group == core->group ? area->owners.earlier : area->last_write;
}
