// All that a launch was given, as plain data, from which the same launch can be made again.
#ifndef TILESAN_CAPTURE_RECORD_H
#define TILESAN_CAPTURE_RECORD_H

#include "base/arena.h"
#include "tilesan.h"

// The options that decide what a launch finds. Those after them only watch it.
enum { TS_RECORDED_OPTIONS = TILESAN_ADDRESSES_ONLY + 1 };

// A copy of a region is as far past a multiple of this as the region was.
enum { TS_REGION_ALIGNMENT = 64 };

// What a kernel is imported from.
typedef struct {
    bool is_pallas;
    const char *text;
    size_t length;
    const char *const *library_paths;
    size_t library_path_count;
} TsKernelText;

typedef struct {
    int64_t grid[3];
    uint32_t given; // a bit for each option
    int64_t options[TS_RECORDED_OPTIONS];
} TsSettings;

// Each is named after its function in tilesan.h. Files hold these numbers.
typedef enum {
    TS_ADD_INTEGER = 0,
    TS_ADD_FLOAT = 1,
    TS_ADD_TENSOR = 2,
    TS_ADD_STORAGE = 3,
    TS_ADD_ARRAY = 4,
    TS_ADD_ALLOCATION = 5,
    TS_WITHHOLD = 6,
} TsCallKind;

typedef struct {
    TsCallKind kind;
    const char *name; // of an argument, or of an allocation's file
    int64_t integer;  // or an allocation's line, or whether what is withheld has memory
    double real;
    uintptr_t memory; // 0, or a place in a region
    size_t bytes;
    uint64_t address;
    size_t offset;
    const char *dtype;
    size_t element_bytes, rank;
    const int64_t *shape, *strides;
} TsCall;

// The memory of one storage, or of several that overlap.
typedef struct {
    uintptr_t start;
    size_t bytes;
    bool has_memory;    // if not, `start` is only a name
    bool may_change;    // when the launch runs
    bool is_blank;      // what it held does not matter, and is taken to be zeros
    const char *kept;   // what it held; NULL while that can be had from `start`
    const char *packed; // or that, as a file has it
} TsRegion;

typedef struct {
    TsTrap trap;
    TsArena arena;
    bool is_broken; // memory ran out
    TS_LIST(TsCall) calls;
    TS_LIST(tilesan_waiver) waivers;
    TS_LIST(TsRegion) regions; // by rising start
} TsRecord;

// NULL if memory ran out.
TsRecord *ts_record_create(void);
void ts_record_destroy(TsRecord *record);

// These copy what they are given. If memory runs out, the record is broken.
void ts_record_call(TsRecord *record, const TsCall *call);
void ts_record_waivers(TsRecord *record, const tilesan_waiver *waivers, size_t count);

// After the last call. Raises the record's trap.
void ts_find_regions(TsRecord *record);

// NULL if the place is in none. An empty region holds its start.
TsRegion *ts_region_at(const TsRecord *record, uintptr_t place);

// Whether the call gives a storage that the launch would accept.
bool ts_gives_storage(const TsCall *call);

// Whether it only tells more of a storage.
static inline bool ts_names_storage(const TsCall *call) {
    return call->kind == TS_ADD_ALLOCATION || call->kind == TS_WITHHOLD;
}

// Where a copy of the region starts in `room`, which has TS_REGION_ALIGNMENT bytes to spare.
static inline char *ts_aligned_like(char *room, const TsRegion *region) {
    return room + (region->start - (uintptr_t)room) % TS_REGION_ALIGNMENT;
}

#endif
