#include "api/again.h"
#include "api/trace.h"
#include "chip/crew.h"
#include "gpu/gpu.h"
#include "import/triton.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_THREADS = 1024,
    MOST_RESIDENT = 1 << 14,
    H100_RESIDENT = 132 * 32, // its SMs, and the most programs that one can hold
    MOST_WARPS = 1024,
    USUAL_WARPS = 4,
};

_Static_assert((int)TILESAN_FORWARD == (int)TS_FORWARD && (int)TILESAN_REVERSE == (int)TS_REVERSE,
               "schedules go straight to the job");

_Static_assert((int)TILESAN_PAD_WITH_NAN == (int)TS_DESCRIPTOR_PADS_NAN &&
                   (int)TILESAN_ROUND_TO_TF32 == (int)TS_DESCRIPTOR_ROUNDS_TO_TF32,
               "descriptors' flags go straight to the kernel");

// Starts a function that adds to the launch: it does nothing once the launch has failed, and what
// it raises fails the launch.
#define GUARD(launch)                                                     \
    do {                                                                  \
        if ((launch)->log.ending != TS_GOES_ON)                           \
            return;                                                       \
        if (setjmp((launch)->trap.jump)) {                                \
            ts_log_failure(&(launch)->log, NULL, (launch)->trap.message); \
            return;                                                       \
        }                                                                 \
        if ((launch)->is_sealed)                                          \
            ts_raise(&(launch)->trap, "the launch was changed too late"); \
    } while (0)

// Comes before GUARD, as a launch that has failed can be made again too.
#define RECORD(launch, call, ...)                                                     \
    do {                                                                              \
        if ((launch)->record && !(launch)->job.keeps_originals)                       \
            ts_record_call((launch)->record, &(TsCall){.kind = (call), __VA_ARGS__}); \
    } while (0)

static int usable_processors(void) {
    long count = 0;
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    count = count ? count : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : count > MOST_THREADS ? MOST_THREADS : (int)count;
}

static void start(tilesan_launch *launch, const int64_t *grid) {
    GUARD(launch);
    TsJob *job = &launch->job;
    job->checks = ts_all_kinds() & ~ts_kind_bit(TS_NAN);
    job->schedule = TS_FORWARD;
    job->resident = H100_RESIDENT;
    job->warps = USUAL_WARPS;
    job->programs = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (grid[axis] < 0 || grid[axis] > INT32_MAX ||
            __builtin_mul_overflow(job->programs, grid[axis], &job->programs))
            ts_raise(&launch->trap,
                     "the grid (%" PRId64 ", %" PRId64 ", %" PRId64 ") is negative or too large",
                     grid[0], grid[1], grid[2]);
        job->grid[axis] = (int32_t)grid[axis];
    }
    job->arguments = TS_NEW(&launch->arena, int64_t, job->kernel->parameters.count);
    job->coverage = TS_NEW(&launch->arena, _Atomic uint8_t, job->kernel->sites.count + 1);
    ts_buffers_start(&launch->arena, &job->buffers);
}

// A Pallas kernel has its own grid, which on a TPU is a loop in one program for each core.
static void start_on_chips(tilesan_launch *launch, const int64_t *grid) {
    GUARD(launch);
    const TsChipPlan *plan = launch->job.kernel->chip;
    int64_t devices = ts_device_count(&plan->mesh);
    launch->job.chip.areas = ts_name_areas(&launch->arena, plan);
    launch->passes.own_scheduler = plan->gpu.dialect ? &ts_gpu : &ts_crew;
    if (plan->gpu.dialect == TS_GLUON)
        start(launch, grid);
    else if (grid[0] != 1 || grid[1] != 1 || grid[2] != 1)
        ts_raise(&launch->trap, "a Pallas kernel has its own grid, so its launch takes (1, 1, 1)");
    else if (plan->gpu.dialect)
        start(launch, (int64_t[]){plan->cores, plan->gpu.clusters, devices});
    else
        start(launch, (int64_t[]){plan->cores, devices, 1});
}

tilesan_launch *tilesan_launch_create(const tilesan_kernel *kernel, int64_t x, int64_t y,
                                      int64_t z) {
    tilesan_launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return NULL;
    launch->arena.trap = &launch->trap;
    launch->job.kernel = &kernel->ir;
    launch->facts.kernel = kernel->ir.name;
    launch->facts.buffers = &launch->job.buffers;
    launch->facts.chip = kernel->ir.chip;
    launch->kernel = kernel;
    launch->settings = (TsSettings){.grid = {x, y, z}};
    // One that works on refs may have flaws to report, which depends on options still to come.
    if (!kernel->is_imported && (!kernel->ir.chip || kernel->ir.chip->gpu.dialect == TS_GLUON))
        ts_log_failure(&launch->log, kernel->failed_at, kernel->trap.message);
    (kernel->ir.chip ? start_on_chips : start)(launch, (int64_t[]){x, y, z});
    return launch;
}

void tilesan_launch_destroy(tilesan_launch *launch) {
    if (!launch)
        return;
    ts_free_passes(&launch->passes, &launch->job);
    ts_free_log(&launch->log);
    ts_snapshot_destroy(launch->job.originals);
    ts_record_destroy(launch->record);
    ts_free_rooms(launch);
    if (launch->tracing)
        ts_free_tracing(launch);
    ts_arena_free(&launch->arena);
    free(launch);
}

static int count_of(tilesan_launch *launch, const char *what, int64_t value, int most) {
    if (value < 1 || value > most)
        ts_raise(&launch->trap, "the number of %s must be from 1 to %d", what, most);
    return (int)value;
}

static bool has_arguments(const tilesan_launch *launch) {
    const TsJob *job = &launch->job;
    return launch->argument_count || job->buffers.all.count > 1 || job->buffers.allocations.count ||
           job->chip.arrays.count || launch->addresses.withheld.count;
}

static void record_option(tilesan_launch *launch, tilesan_option option, int64_t value) {
    if ((unsigned)option < TS_RECORDED_OPTIONS) {
        launch->settings.given |= 1U << option;
        launch->settings.options[option] = value;
    } else if (option == TILESAN_RECORD && value && !launch->record && !has_arguments(launch)) {
        launch->record = ts_record_create();
    }
}

void tilesan_launch_set(tilesan_launch *launch, tilesan_option option, int64_t value) {
    if (!launch->is_sealed)
        record_option(launch, option, value);
    GUARD(launch);
    TsJob *job = &launch->job;
    switch (option) {
    case TILESAN_THREADS: job->threads = count_of(launch, "threads", value, MOST_THREADS); break;
    case TILESAN_KEEP_GOING: job->keeps_going = value; break;
    case TILESAN_DENSE: job->is_dense = value; break;
    case TILESAN_CHECKS:
        if (value & ~(int64_t)ts_all_kinds())
            ts_raise(&launch->trap, "the checks name a kind that does not exist");
        job->checks = (TsKinds)value;
        break;
    case TILESAN_SCHEDULE:
        if (value < TS_REVERSE)
            ts_raise(&launch->trap, "the seed of a schedule cannot be negative");
        job->schedule = value;
        break;
    case TILESAN_RESIDENT:
        job->resident = count_of(launch, "resident programs", value, MOST_RESIDENT);
        break;
    case TILESAN_WARPS: job->warps = count_of(launch, "warps", value, MOST_WARPS); break;
    case TILESAN_FENCED_ATOMICS: job->fences_atomics = value; break;
    case TILESAN_FENCED_WRITES: job->chip.fences_writes = value; break;
    case TILESAN_READS_OUTSIDE: job->chip.reads_outside = value; break;
    case TILESAN_ZERO_FILL: job->chip.fills_with_zero = value; break;
    case TILESAN_MAY_GET_UNDEFINED: job->chip.may_get_undefined = value; break;
    case TILESAN_ADDRESSES_ONLY: launch->addresses.is_wanted = value; break;
    case TILESAN_RECORD:
        if (value && !launch->record && has_arguments(launch))
            ts_raise(&launch->trap, "a launch must be told to record before its arguments");
        break;
    default: ts_raise(&launch->trap, "there is no option %d", option);
    }
}

void tilesan_launch_waive(tilesan_launch *launch, const tilesan_waiver *waivers, size_t count) {
    GUARD(launch);
    launch->job.waivers = (TsWaivers){waivers, count};
}

static const char *keep(tilesan_launch *launch, const char *text) {
    return text ? ts_arena_string(&launch->arena, text, strlen(text)) : NULL;
}

// A launch that has failed is described too. If memory runs out, reports just say less.
void tilesan_launch_describe(tilesan_launch *launch, const char *config, const char *file,
                             uint32_t line) {
    if (setjmp(launch->trap.jump))
        return;
    launch->facts.site = (TsPlace){keep(launch, file), line, 0};
    launch->facts.config = keep(launch, config);
}

typedef struct {
    const char *name;
    const TsParameter *parameter;
    const TsType *type;
    int64_t *value;
} Argument;

static Argument next_argument(tilesan_launch *launch, const char *name) {
    const TsKernel *kernel = launch->job.kernel;
    size_t index = launch->argument_count++;
    if (index >= kernel->parameters.count)
        ts_raise(&launch->trap, "the kernel takes %zu arguments, but got more",
                 kernel->parameters.count);
    const TsParameter *parameter = &kernel->parameters.items[index];
    return (Argument){name ? name : "?", parameter, ts_type_of(kernel, parameter->reg),
                      &launch->job.arguments[index]};
}

void tilesan_launch_add_integer(tilesan_launch *launch, const char *name, int64_t value) {
    RECORD(launch, TS_ADD_INTEGER, .name = name, .integer = value);
    GUARD(launch);
    Argument argument = next_argument(launch, name);
    if (ts_is_float(argument.type->scalar))
        ts_raise(&launch->trap, "`%s` takes a float, but got an integer", argument.name);
    if (argument.parameter->is_buffer)
        *argument.value =
            ts_add_address(&launch->arena, &launch->job.buffers, keep(launch, argument.name),
                           (uint64_t)value, argument.parameter->uses);
    else
        *argument.value = argument.type->scalar == TS_I1
                              ? value & 1
                              : ts_lane_extend(argument.type->bytes, (uint64_t)value);
}

void tilesan_launch_add_float(tilesan_launch *launch, const char *name, double value) {
    RECORD(launch, TS_ADD_FLOAT, .name = name, .real = value);
    GUARD(launch);
    Argument argument = next_argument(launch, name);
    if (!ts_is_float(argument.type->scalar))
        ts_raise(&launch->trap, "`%s` does not take a float", argument.name);
    *argument.value = ts_lane_extend(argument.type->bytes,
                                     ts_float_bits(argument.type->scalar, value, TS_ROUND_NEAREST));
}

void tilesan_launch_add_tensor(tilesan_launch *launch, const char *name, void *memory, size_t bytes,
                               uint64_t address, size_t offset, const char *dtype,
                               size_t element_bytes, size_t rank, const int64_t *shape,
                               const int64_t *strides) {
    RECORD(launch, TS_ADD_TENSOR, .name = name, .memory = (uintptr_t)memory, .bytes = bytes,
           .address = address, .offset = offset, .dtype = dtype, .element_bytes = element_bytes,
           .rank = rank, .shape = shape, .strides = strides);
    GUARD(launch);
    Argument argument = next_argument(launch, name);
    if (!argument.parameter->is_buffer)
        ts_raise(&launch->trap, "`%s` takes a number, but got a tensor", argument.name);
    *argument.value = ts_add_tensor(
        &launch->arena, &launch->job.buffers, keep(launch, argument.name),
        (TsStorage){memory, (int64_t)bytes, address}, (int64_t)offset,
        &(TsTensor){dtype, (int64_t)element_bytes, rank, shape, strides}, argument.parameter->uses);
}

void tilesan_launch_add_storage(tilesan_launch *launch, void *memory, size_t bytes,
                                uint64_t address) {
    RECORD(launch, TS_ADD_STORAGE, .memory = (uintptr_t)memory, .bytes = bytes, .address = address);
    GUARD(launch);
    ts_add_storage(&launch->arena, &launch->job.buffers,
                   (TsStorage){memory, (int64_t)bytes, address});
}

void tilesan_launch_add_array(tilesan_launch *launch, void *memory, size_t bytes) {
    RECORD(launch, TS_ADD_ARRAY, .memory = (uintptr_t)memory, .bytes = bytes);
    GUARD(launch);
    if (!launch->job.kernel->chip || launch->job.kernel->chip->gpu.dialect == TS_GLUON)
        ts_raise(&launch->trap, "only a Pallas kernel takes arrays");
    TS_PUSH(&launch->arena, launch->job.chip.arrays, ((TsStorage){memory, (int64_t)bytes, 0}));
}

bool tilesan_launch_left_undefined(const tilesan_launch *launch) {
    return launch->log.left_undefined;
}

void tilesan_launch_add_allocation(tilesan_launch *launch, const void *memory, const char *file,
                                   uint32_t line) {
    RECORD(launch, TS_ADD_ALLOCATION, .memory = (uintptr_t)memory, .name = file, .integer = line);
    GUARD(launch);
    TS_PUSH(&launch->arena, launch->job.buffers.allocations,
            ((TsAllocation){memory, keep(launch, file), line}));
}

void tilesan_launch_withhold(tilesan_launch *launch, const void *memory, bool has_memory) {
    RECORD(launch, TS_WITHHOLD, .memory = (uintptr_t)memory, .integer = has_memory);
    GUARD(launch);
    TS_PUSH(&launch->arena, launch->addresses.withheld,
            ((TsWithheld){memory, has_memory ? TS_NO_VALUES : TS_NO_MEMORY}));
}

bool tilesan_launch_skipped(const tilesan_launch *launch, const void *memory) {
    return ts_skips_writes(&launch->job, memory);
}

static void seal_on_chips(tilesan_launch *launch) {
    const tilesan_kernel *kernel = launch->kernel;
    TsJob *job = &launch->job;
    job->chip.threads = job->threads;
    job->threads = 1;
    job->chip.spaces = ts_plan_spaces(&launch->arena, job);
    job->plan.traces_nans = ts_checks(job, TS_NAN) && !ts_can_start_again(job->kernel->chip);
    ts_report_flaws(job, &launch->log);
    if (!kernel->is_imported && launch->log.ending == TS_GOES_ON)
        ts_log_failure(&launch->log, kernel->failed_at, kernel->trap.message);
    if (launch->log.ending != TS_GOES_ON)
        ts_conclude_flaws(job, &launch->log);
}

static void seal(tilesan_launch *launch) {
    if (launch->is_sealed)
        return;
    GUARD(launch);
    TsJob *job = &launch->job;
    if (launch->argument_count < job->kernel->parameters.count)
        ts_raise(&launch->trap, "the kernel takes %zu arguments, but got %zu",
                 job->kernel->parameters.count, launch->argument_count);
    ts_seal_buffers(&launch->arena, &job->buffers, job->kernel->cast_uses);
    job->threads = job->threads ? job->threads : usable_processors();
    launch->is_sealed = true;
    ts_plan_addresses(&launch->arena, &launch->addresses, job, &launch->passes);
    if (launch->tracing)
        ts_seal_tracing(launch);
    if (job->kernel->chip)
        seal_on_chips(launch);
}

bool tilesan_launch_may_write(tilesan_launch *launch, const void *memory) {
    seal(launch);
    for (size_t i = 0; launch->is_sealed && i < launch->job.buffers.all.count; i++) {
        const TsBuffer *buffer = &launch->job.buffers.all.items[i];
        if (buffer->storage.memory == memory && buffer->uses & TS_USE_WRITTEN)
            return true;
    }
    return false;
}

tilesan_status ts_launch_status(const tilesan_launch *launch) {
    if (launch->log.ending != TS_GOES_ON)
        return launch->log.ending == TS_FAULTED ? TILESAN_FAULT : TILESAN_UNCHECKED;
    bool is_finished = launch->is_sealed && launch->log.finished == launch->job.programs;
    return is_finished ? TILESAN_FINISHED : TILESAN_RUNNING;
}

tilesan_status tilesan_launch_run(tilesan_launch *launch, int milliseconds) {
    seal(launch);
    if (launch->record && !launch->job.keeps_originals)
        ts_close_record(launch);
    if (ts_launch_status(launch) != TILESAN_RUNNING)
        return ts_launch_status(launch);
    int64_t deadline =
        milliseconds < 0 ? INT64_MAX : ts_nanoseconds() + INT64_C(1000000) * milliseconds;
    ts_run_addresses(&launch->addresses, &launch->passes, &launch->job, &launch->log, deadline);
    if (ts_launch_status(launch) == TILESAN_RUNNING)
        return TILESAN_RUNNING;
    ts_free_passes(&launch->passes, &launch->job);
    if (launch->job.kernel->chip)
        ts_conclude_flaws(&launch->job, &launch->log);
    return ts_launch_status(launch);
}

int64_t tilesan_launch_progress(const tilesan_launch *launch) {
    return launch->job.kernel->chip ? launch->log.steps : launch->log.finished;
}

char *tilesan_launch_take_output(tilesan_launch *launch) {
    return launch->log.output.length ? ts_text_take(&launch->log.output) : NULL;
}
