#include "xla/launching.h"

#include <fenv.h>
#include <stdatomic.h>
#include <string.h>

enum { SLICE_MILLISECONDS = 50, SWITCHES = 32 };

// XLA may copy undefined lanes anywhere, so once there are any, every later input may hold some.
static atomic_bool some_launch_left_undefined;

static void configure(tilesan_launch *launch, const TsXlaRun *run, const TsKernelCall *call) {
    for (int64_t i = 0; i < run->setting_count; i++)
        tilesan_launch_set(launch, (tilesan_option)run->settings[i].option, run->settings[i].value);
    for (int option = 0; option < SWITCHES; option++)
        if (call->switches >> option & 1)
            tilesan_launch_set(launch, (tilesan_option)option, 1);
    tilesan_launch_waive(launch, call->waivers, call->waiver_count);
    if (atomic_load(&some_launch_left_undefined))
        tilesan_launch_set(launch, TILESAN_MAY_GET_UNDEFINED, 1);
    tilesan_launch_describe(launch, NULL, call->file ? call->file : run->file,
                            (uint32_t)(call->file ? call->line : run->line));
}

static void add_arrays(tilesan_launch *launch, const TsMeeting *meeting) {
    size_t count = 0;
    for (int64_t device = 0; device < meeting->devices; device++)
        count = meeting->arrivals[device] ? meeting->arrivals[device]->count : count;
    for (int64_t device = 0; device < meeting->devices; device++) {
        const TsArrival *arrival = meeting->arrivals[device];
        for (size_t i = 0; i < count; i++) {
            TsXlaArray array = arrival ? arrival->arrays[i] : (TsXlaArray){NULL, SIZE_MAX};
            tilesan_launch_add_array(launch, array.memory, array.bytes);
        }
    }
}

// Whether to go on.
static bool show_progress(TsXlaModule *module, int64_t call, int64_t steps) {
    pthread_mutex_lock(&module->lock);
    module->activity.running = call;
    module->activity.steps = steps;
    bool goes_on = !module->is_stopped;
    pthread_mutex_unlock(&module->lock);
    return goes_on;
}

static tilesan_status run_in_slices(TsXlaModule *module, int64_t call, tilesan_launch *launch) {
    // XLA's threads flush subnormals. Results must not depend on which thread runs a launch.
    fenv_t of_xla;
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    tilesan_status status;
    do {
        status = tilesan_launch_run(launch, SLICE_MILLISECONDS);
        char *output = tilesan_launch_take_output(launch);
        if (output)
            ts_xla_post(module, (TsXlaEvent){.output = output});
    } while (status == TILESAN_RUNNING &&
             show_progress(module, call, tilesan_launch_progress(launch)));
    fesetenv(&of_xla);
    return status;
}

bool ts_launch_meeting(TsXlaModule *module, const TsMeeting *meeting) {
    pthread_mutex_lock(&module->lock);
    module->launches_running++;
    module->activity.running = meeting->call;
    module->activity.steps = 0;
    pthread_mutex_unlock(&module->lock);

    const TsKernelCall *call = &module->run.calls[meeting->call];
    tilesan_launch *launch = tilesan_launch_create(call->kernel, 1, 1, 1);
    tilesan_status status = TILESAN_UNCHECKED;
    bool lends = module->run.lends; // the lock below is then our last use of the module
    if (launch) {
        configure(launch, &module->run, call);
        add_arrays(launch, meeting);
        status = (lends ? ts_xla_lend : run_in_slices)(module, meeting->call, launch);
        if (status == TILESAN_FINISHED && tilesan_launch_left_undefined(launch))
            atomic_store(&some_launch_left_undefined, true);
    }

    pthread_mutex_lock(&module->lock);
    module->launches_running--;
    module->activity.moves++;
    module->is_stopped |= status != TILESAN_FINISHED;
    module->ran_out_of_memory |= !launch;
    pthread_mutex_unlock(&module->lock);
    if (lends)
        tilesan_launch_destroy(launch);
    else
        ts_xla_post(module, (TsXlaEvent){.launch = launch, .status = status});
    return status == TILESAN_FINISHED;
}

static bool is_operand(const TsArrival *arrival, const void *memory) {
    for (size_t i = 0; i < arrival->operand_count; i++)
        if (arrival->arrays[i].memory == memory)
            return true;
    return false;
}

void ts_zero_results(const TsArrival *arrival) {
    if (!arrival)
        return;
    for (size_t i = arrival->operand_count; i < arrival->count; i++)
        if (arrival->arrays[i].bytes && !is_operand(arrival, arrival->arrays[i].memory))
            memset(arrival->arrays[i].memory, 0, arrival->arrays[i].bytes);
}
