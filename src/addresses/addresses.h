// Checks a launch's addresses without computing its results, by the first way that serves:
//
// 1. If races are proved absent, are not wanted, or would take too long to screen, a search proves
//    most programs safe and runs the slice for the rest.
// 2. Otherwise the slice runs through the usual passes.
// 3. If the verdict turns on what the launch writes, and all its data is there, it runs whole.
#ifndef TILESAN_ADDRESSES_ADDRESSES_H
#define TILESAN_ADDRESSES_ADDRESSES_H

#include "addresses/slice.h"
#include "vm/passes.h"

typedef struct {
    const char *memory; // of a storage
    TsLack lack;
} TsWithheld;

// Start from all zeros.
typedef struct {
    bool is_wanted;
    TS_LIST(TsWithheld) withheld;

    const TsKernel *whole;
    TsSlice slice;
    bool can_run_whole;
    // Why races were not checked, and where; NULL if they were.
    const char *omission;
    const TsLocation *omitted_at;
} TsAddresses;

// Once the buffers are sealed. Raises if the launch cannot be checked.
void ts_plan_addresses(TsArena *arena, TsAddresses *addresses, TsJob *job, TsPasses *passes);

// As ts_run_passes(), which it is for a launch that is not sliced.
void ts_run_addresses(TsAddresses *addresses, TsPasses *passes, TsJob *job, TsLog *log,
                      int64_t deadline);

// Whether the launch should have written to that storage, and has not.
bool ts_skips_writes(const TsJob *job, const char *memory);

#endif
