// The devices of a mesh meet at a kernel call, and the last to arrive runs it for all as one
// launch. The others leave a future, so none of XLA's threads waits.
#ifndef TS_XLA_MEETING_H
#define TS_XLA_MEETING_H

#include "xla/abi.h"
#include "xla/module.h"

typedef struct {
    void *memory;
    size_t bytes;
} TsXlaArray;

// One device at a call.
typedef struct {
    const TsXlaApi *api;
    TsXlaFuture *future; // NULL if its thread is the one that runs the launch
    size_t operand_count, count;
    TsXlaArray arrays[]; // operands, then results
} TsArrival;

struct TsMeeting {
    TsMeeting *next;
    const void *site; // a function that is called twice has one call, but two sites
    int64_t call, devices, present;
    TsArrival *arrivals[]; // by device; NULL for one that is absent
};

// Takes the arrival. Returns why XLA should fail the call, or NULL.
const char *ts_arrive(TsXlaModule *module, TsXlaFrame *frame, const void *site, int64_t call,
                      int64_t device, TsArrival *arrival);

// Runs the oldest meeting at that call for the devices that have come to it.
TILESAN_API void tilesan_xla_release(TsXlaModule *module, int64_t call);

// Lets every waiting device of a stopped module go on.
void ts_dismiss_meetings(TsXlaModule *module);

// With the module's lock held.
void ts_describe_waiting(const TsXlaModule *module, TsXlaActivity *activity);

#endif
