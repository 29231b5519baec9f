// Semaphores, and the order that they give to cores and copies.
#ifndef TILESAN_CHIP_SEMAPHORES_H
#define TILESAN_CHIP_SEMAPHORES_H

#include "chip/windows.h"

// A moment in a core's run. With a time of 0, it has not come.
typedef struct {
    int64_t core;
    uint64_t time;
} TsStamp;

// On a GPU, this far from a thread's place in the clocks is the time up to which it is fenced.
enum { TS_FENCED_ID = 1 };

// A copy. Its bytes move when it starts, but each of its sides is held until a wait shows that it
// is over. Counted by reference.
struct TsTransfer {
    size_t references;
    TsStamp started, read, written;
    bool is_remote;
    TsQueue queue; // on a GPU
    // The last waits, at its source and its target, that were too short to show that.
    const TsInstruction *partial_waits[2];
    TsTransfer *next;
};

typedef enum { TS_SOURCE_READ = 1, TS_TARGET_WRITTEN = 2 } TsSides;

static inline TsStamp ts_now(const TsCore *core) {
    return (TsStamp){core->id, core->time};
}

// Whether the core's present comes after that moment in every order in which the cores may run.
bool ts_follows(const TsCore *core, TsStamp stamp);

TsTransfer *ts_new_transfer(TsCore *core, bool is_remote);
// These two may be given NULL.
void ts_release_transfer(TsChips *chips, TsTransfer *transfer);

static inline void ts_retain_transfer(TsTransfer *transfer) {
    if (transfer)
        transfer->references++;
}

typedef struct {
    TsArea *area; // NULL if the path is out of bounds, which has been reported
    int64_t index;
} TsSemaphoreAt;

TsSemaphoreAt ts_find_semaphore(TsCore *core, const TsCore *owner, const TsInstruction *instruction,
                                const TsPath *path);

static inline TsSemaphore *ts_semaphore(const TsArea *area, int64_t index) {
    return (TsSemaphore *)area->memory + index;
}

// `transfer` may be NULL; else taking the whole signal shows that those `sides` of it are over.
void ts_signal(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction, int64_t amount,
               TsTransfer *transfer, unsigned sides);

// May stop the task, with the core's `wait` set.
void ts_wait(TsCore *core, TsSemaphoreAt at, const TsInstruction *instruction, int64_t amount);
// False if the count is still too low.
bool ts_try_to_end_wait(TsCore *core);

// An atomic that orders: its read acquires, and its write releases, at each of the window's places.
void ts_order_at(TsCore *core, const TsWindow *window, bool releases);

// Once every core has finished. False if that ends the launch.
bool ts_report_leaks(TsCore *core);

#endif
