// The kernel calls of one XLA module. The handler runs them on XLA's threads, and leaves events for
// the Python package, which watches from the thread that called the module. The exported functions
// are private to that package.
#ifndef TS_XLA_MODULE_H
#define TS_XLA_MODULE_H

#include "tilesan.h"

#include <pthread.h>

enum { TS_MOST_SETTINGS = 16 };

typedef struct {
    int64_t option, value;
} TsSetting;

typedef struct {
    const tilesan_kernel *kernel;
    int64_t devices;
    int64_t communicates; // nonzero: it cannot run until all its devices have come
    const char *file;     // NULL if the call has no line of its own
    int64_t line;
    int64_t switches; // bit i: tilesan_option i is on, whatever the run says
    const tilesan_waiver *waivers;
    size_t waiver_count;
} TsKernelCall;

// What holds for one execution of the module.
typedef struct {
    const TsKernelCall *calls;
    int64_t call_count;
    const char *file;
    int64_t line;
    // Once a launch has failed, so many calls are skipped before XLA is told. An error on one
    // device would leave the others waiting in a collective; a loop may never end without one.
    int64_t patience;
    int64_t lends; // nonzero: the watcher runs the launches
    int64_t setting_count;
    TsSetting settings[TS_MOST_SETTINGS];
} TsXlaRun;

// A launch that the watcher is to run, while XLA's thread waits and so keeps the arrays alive.
typedef struct {
    bool is_back;
    tilesan_status status;
} TsXlaLoan;

// The receiver frees the output, and destroys the launch unless it is on loan. Either may be NULL.
typedef struct {
    char *output;
    tilesan_launch *launch;
    tilesan_status status; // of the launch
    TsXlaLoan *loan;       // NULL if the launch is over
    int64_t call;          // of one on loan
} TsXlaEvent;

// What the module is doing: each is the index of a call, or -1.
typedef struct {
    int64_t running, waiting;
    int64_t steps; // of the running one
    int64_t moves; // grows whenever a device arrives or a launch ends
} TsXlaActivity;

enum { TS_MOST_EVENTS = 16 };

typedef struct TsMeeting TsMeeting;

typedef struct TsXlaModule {
    struct TsXlaModule *next; // among those that are executing
    int64_t id;
    TsXlaRun run;
    pthread_mutex_t lock; // for all that follows
    pthread_cond_t changed;
    TsMeeting *meetings;
    TsXlaActivity activity;
    int64_t launches_running;
    TsXlaEvent events[TS_MOST_EVENTS];
    size_t first_event, event_count;
    bool is_executing, is_stopped, is_abandoned, ran_out_of_memory;
} TsXlaModule;

// `id` is the `module` attribute of its custom calls.
TILESAN_API TsXlaModule *tilesan_xla_create(int64_t id);
TILESAN_API void tilesan_xla_destroy(TsXlaModule *module);

// These bracket an execution, of which a module has one at a time. What `run` points to must last.
TILESAN_API void tilesan_xla_begin(TsXlaModule *module, const TsXlaRun *run);
TILESAN_API void tilesan_xla_end(TsXlaModule *module);

typedef enum { TS_XLA_EVENT, TS_XLA_QUIET, TS_XLA_ENDED, TS_XLA_OUT_OF_MEMORY } TsXlaNews;

// Waits at most that long for an event, or for the end once all have been taken.
TILESAN_API TsXlaNews tilesan_xla_wait(TsXlaModule *module, int milliseconds, TsXlaEvent *event,
                                       TsXlaActivity *activity);

// Ends a loan, with what came of the launch.
TILESAN_API void tilesan_xla_give_back(TsXlaModule *module, TsXlaLoan *loan, tilesan_status status);

// Ends the launches under way after their slice, and skips the rest. If `abandons`, nobody will
// take the events.
TILESAN_API void tilesan_xla_stop(TsXlaModule *module, bool abandons);

// NULL unless that module is executing.
TsXlaModule *ts_xla_find(int64_t id);

// Waits while the queue is full, so that a long loop of launches takes bounded memory.
void ts_xla_post(TsXlaModule *module, TsXlaEvent event);

// Waits until the watcher has run the launch, or has abandoned the module.
tilesan_status ts_xla_lend(TsXlaModule *module, int64_t call, tilesan_launch *launch);

#endif
