#include "api/again.h"

#include <stdlib.h>

struct TsRoom {
    TsRoom *next;
    char bytes[];
};

char *ts_room_for(tilesan_launch *launch, const TsRegion *region) {
    TsRoom *room = calloc(1, sizeof *room + region->bytes + TS_REGION_ALIGNMENT);
    if (!room)
        return NULL;
    room->next = launch->rooms;
    launch->rooms = room;
    return ts_aligned_like(room->bytes, region);
}

void ts_free_rooms(tilesan_launch *launch) {
    while (launch->rooms) {
        TsRoom *room = launch->rooms;
        launch->rooms = room->next;
        free(room);
    }
}

static char *memory_of(const TsRegion *region) {
    return (char *)region->start; // NOLINT(performance-no-int-to-ptr)
}

void ts_copy_original(const tilesan_launch *launch, const TsRegion *region, size_t offset,
                      size_t bytes, char *to) {
    const TsJob *job = &launch->job;
    const TsSnapshot *snapshot = job->plan.snapshot ? job->plan.snapshot : job->originals;
    if (region->is_blank) {
        memset(to, 0, bytes);
    } else if (region->kept) {
        memcpy(to, region->kept + offset, bytes);
    } else {
        memcpy(to, memory_of(region) + offset, bytes);
        if (snapshot)
            ts_snapshot_overlay(snapshot, memory_of(region) + offset, bytes, to);
    }
}

// NULL if memory ran out.
static char *copy_for(tilesan_launch *owner, const tilesan_launch *launch, const TsRegion *region) {
    char *copy = ts_room_for(owner, region);
    if (copy && !region->is_blank)
        ts_copy_original(launch, region, 0, region->bytes, copy);
    return copy;
}

static bool keep(tilesan_launch *launch, TsRegion *region) {
    if (region->kept || region->is_blank || !region->has_memory)
        return true;
    region->kept = copy_for(launch, launch, region);
    return region->kept;
}

// Pallas writes only to its results, and nothing saves their pages. But only one that is also an
// operand starts with anything.
static void find_results(tilesan_launch *launch) {
    TsRecord *record = launch->record;
    const TsChipPlan *plan = launch->kernel->ir.chip;
    size_t each = plan ? plan->operand_count + plan->result_count : 0;
    for (int is_operand = 0; each && is_operand <= 1; is_operand++) {
        for (size_t i = 0, array = 0; i < record->calls.count; i++) {
            const TsCall *call = &record->calls.items[i];
            if (call->kind != TS_ADD_ARRAY || (array++ % each < plan->operand_count) != is_operand)
                continue;
            TsRegion *region = ts_region_at(record, call->memory);
            if (region) {
                region->may_change |= !is_operand;
                region->is_blank = !is_operand;
            }
        }
    }
    for (size_t i = 0; i < record->regions.count; i++)
        if (record->regions.items[i].may_change && !keep(launch, &record->regions.items[i]))
            record->is_broken = true;
}

static void close_record(tilesan_launch *launch) {
    TsRecord *record = launch->record;
    const TsBuffers *buffers = &launch->job.buffers;
    ts_find_regions(record);
    find_results(launch);
    for (size_t i = 0; i < buffers->space_count; i++) {
        TsRegion *region = ts_region_at(record, (uintptr_t)buffers->spaces[i].memory);
        if (region)
            region->may_change = true;
    }
}

void ts_close_record(tilesan_launch *launch) {
    TsRecord *record = launch->record;
    launch->job.keeps_originals = true;
    ts_record_waivers(record, launch->job.waivers.items, launch->job.waivers.count);
    if (setjmp(record->trap.jump))
        record->is_broken = true;
    else
        close_record(launch);
}

bool ts_has_whole_record(const tilesan_launch *launch) {
    return launch->job.keeps_originals && !launch->record->is_broken;
}

static void repeat_call(tilesan_launch *launch, const TsCall *call, char *memory) {
    switch (call->kind) {
    case TS_ADD_INTEGER: tilesan_launch_add_integer(launch, call->name, call->integer); break;
    case TS_ADD_FLOAT: tilesan_launch_add_float(launch, call->name, call->real); break;
    case TS_ADD_TENSOR:
        tilesan_launch_add_tensor(launch, call->name, memory, call->bytes, call->address,
                                  call->offset, call->dtype, call->element_bytes, call->rank,
                                  call->shape, call->strides);
        break;
    case TS_ADD_STORAGE:
        tilesan_launch_add_storage(launch, memory, call->bytes, call->address);
        break;
    case TS_ADD_ARRAY: tilesan_launch_add_array(launch, memory, call->bytes); break;
    case TS_ADD_ALLOCATION:
        tilesan_launch_add_allocation(launch, memory, call->name, (uint32_t)call->integer);
        break;
    case TS_WITHHOLD: tilesan_launch_withhold(launch, memory, call->integer); break;
    }
}

static void repeat_calls(tilesan_launch *launch, const TsRecord *record, char *const *places) {
    tilesan_launch_waive(launch, record->waivers.items, record->waivers.count);
    for (size_t i = 0; i < record->calls.count; i++) {
        const TsCall *call = &record->calls.items[i];
        const TsRegion *region = ts_region_at(record, call->memory);
        if (region)
            repeat_call(launch, call,
                        places[region - record->regions.items] + (call->memory - region->start));
        else if (!ts_names_storage(call))
            repeat_call(launch, call, NULL);
    }
}

tilesan_launch *ts_launch_from(const tilesan_kernel *kernel, const TsSettings *settings,
                               const TsLaunchFacts *facts, const TsRecord *record, TsPlacer *place,
                               const void *owner) {
    const int64_t *grid = settings->grid;
    tilesan_launch *launch = tilesan_launch_create(kernel, grid[0], grid[1], grid[2]);
    char **places = (char **)calloc(record->regions.count + 1, sizeof *places);
    bool has_room = launch && places;
    for (size_t i = 0; has_room && i < record->regions.count; i++) {
        const TsRegion *region = &record->regions.items[i];
        places[i] = region->has_memory ? place(launch, owner, region) : memory_of(region);
        has_room = places[i];
    }
    if (has_room) {
        for (int option = 0; option < TS_RECORDED_OPTIONS; option++)
            if (settings->given >> option & 1)
                tilesan_launch_set(launch, (tilesan_option)option, settings->options[option]);
        tilesan_launch_describe(launch, facts->config, facts->site.file, facts->site.line);
        repeat_calls(launch, record, places);
    } else {
        tilesan_launch_destroy(launch);
    }
    free((void *)places);
    return has_room ? launch : NULL;
}

static char *copy_or_borrow(tilesan_launch *again, const void *launch, const TsRegion *region) {
    return region->may_change ? copy_for(again, launch, region) : memory_of(region);
}

tilesan_launch *tilesan_launch_again(const tilesan_launch *launch, const tilesan_kernel *kernel) {
    if (!ts_has_whole_record(launch))
        return NULL;
    return ts_launch_from(kernel ? kernel : launch->kernel, &launch->settings, &launch->facts,
                          launch->record, copy_or_borrow, launch);
}
