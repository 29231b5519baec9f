#include "sample.h"

#include "api/handles.h"
#include "api/trace.h"
#include "base/mix.h"
#include "debugging.h"
#include "targets.h"

// A launch that needs more would be slow, and show nothing new.
enum { MOST_BYTES = 4 << 20, MOST_LANES = 1 << 18, MOST_LANES_IN_ALL = 1 << 23, MOST_CORES = 64 };
enum { USUAL_BYTES = 4096, USUAL_NUMBER = 16, ADDRESS_STEP = 1 << 24 };

static const char source[] = "@jit\r\n"
                             "def caf\xc3\xa9(x):  # \"</script>\" \x1b[0m \xff\n"
                             "\tload(x +  # tilesan: ignore[race, no-such-kind]\n"
                             "    '''(\n"
                             "\n"
                             "''')\n"
                             "    store(x)";

tilesan_kernel *sample_kernel(const char *text, size_t size) {
    static const char pallas[] = "\"kernel\"(", *const libraries[] = {"lib/"};
    tilesan_kernel *kernel = size && memmem(text, size, pallas, strlen(pallas))
                                 ? tilesan_kernel_from_pallas(text, size)
                                 : tilesan_kernel_from_triton(text, size, libraries, 1);
    for (size_t i = 0; kernel && tilesan_kernel_file(kernel, i); i++)
        tilesan_kernel_set_source(kernel, i, tilesan_kernel_file(kernel, i), source);
    return kernel;
}

static void read_numbers(Sample *sample, const char *text, size_t size) {
    char line[1024] = {0}, *at = line + strlen("//"), *end;
    for (size_t i = 0; i < size && i + 1 < sizeof line && text[i] != '\n'; i++)
        line[i] = text[i];
    for (; sample->number_count < SAMPLE_MOST_NUMBERS; at = end) {
        sample->numbers[sample->number_count] = strtoll(at, &end, 10);
        if (end == at)
            break;
        sample->number_count++;
    }
}

static int64_t next_number(Sample *sample, int64_t otherwise) {
    return sample->numbers_taken < sample->number_count ? sample->numbers[sample->numbers_taken++]
                                                        : otherwise;
}

// Addresses are made up, so that every run of a sample is the same.
static uint64_t address_of(size_t storage) {
    return (storage + 1) * ADDRESS_STEP;
}

static void fill(const Sample *sample, size_t storage, char *memory, size_t bytes) {
    uint64_t way = sample->fill < FILL_COUNT ? sample->fill
                                             : ts_mix(sample->fill + (storage << 32)) % FILL_COUNT;
    uint32_t words[64] = {0};
    for (uint32_t i = 0; i < TS_COUNT(words); i++)
        words[i] = way == SMALL_INTEGERS ? i % 3
                   : way == FLOATS       ? ts_f32_to_bits((float)i / 4 - 2)
                   : way == ADDRESSES    ? (i % 2 ? 0 : (uint32_t)address_of(i / 2 % 4))
                   : way == NOISE        ? (uint32_t)ts_mix(sample->fill + i)
                                         : 0;
    for (size_t at = 0; at < bytes; at += sizeof words)
        memcpy(memory + at, words, bytes - at < sizeof words ? bytes - at : sizeof words);
    if (way == POISON)
        tilesan_poison(memory, bytes);
}

// Each is an allocation of its own, so that the sanitizer sees a step outside it.
static char *add_storage(Sample *sample, size_t bytes) {
    if (sample->storage_count == SAMPLE_MOST_STORAGES || bytes > MOST_BYTES - sample->bytes)
        return NULL;
    char *memory = malloc(bytes ? bytes : 1);
    if (memory) {
        fill(sample, sample->storage_count, memory, bytes);
        sample->storages[sample->storage_count].memory = memory;
        sample->storages[sample->storage_count++].bytes = bytes;
        sample->bytes += bytes;
    }
    return memory;
}

static bool add_tensor(Sample *sample) {
    size_t bytes = (size_t)next_number(sample, USUAL_BYTES);
    bool shares = sample->choices & SHARES_STORAGE && sample->storage_count;
    if (!shares && !add_storage(sample, bytes))
        return false;
    size_t last = sample->storage_count - 1;
    char *memory = sample->storages[last].memory;
    bytes = sample->storages[last].bytes;
    bool is_strided = sample->choices & HAS_STRIDED_VIEWS && bytes >= 64;
    int64_t shape[] = {is_strided ? (int64_t)bytes / 64 : 1, is_strided ? 5 : (int64_t)bytes / 4};
    int64_t strides[] = {is_strided ? 16 : shape[1], is_strided ? 2 : 1};
    tilesan_launch_add_tensor(sample->launch, "tensor", memory, bytes, address_of(last),
                              is_strided ? 16 : 0, "float32", 4, 2, shape, strides);
    tilesan_launch_add_allocation(sample->launch, memory, "sample.py", 1);
    if (sample->choices & WITHHOLDS_FIRST && last == 0)
        tilesan_launch_withhold(sample->launch, memory, true);
    return true;
}

static bool add_arguments(Sample *sample, const TsKernel *kernel) {
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const TsParameter *parameter = &kernel->parameters.items[i];
        if (ts_is_float(ts_type_of(kernel, parameter->reg)->scalar))
            tilesan_launch_add_float(sample->launch, "real", (double)next_number(sample, 1));
        else if (!parameter->is_buffer)
            tilesan_launch_add_integer(sample->launch, "count", next_number(sample, USUAL_NUMBER));
        else if (!add_tensor(sample))
            return false;
    }
    return true;
}

static size_t bytes_of(const TsAreaPlan *area) {
    return (size_t)ts_element_count(&area->shape) * (size_t)area->lane_bytes;
}

static bool add_array(Sample *sample, const TsChipPlan *plan, size_t index) {
    size_t bytes = 0;
    for (size_t i = 0; i < plan->areas.count; i++) {
        const TsAreaPlan *area = plan->areas.items[i];
        if (index < plan->operand_count ? area->operand == (int)index
                                        : area->result == (int)(index - plan->operand_count))
            bytes = area->role == TS_ARRAY ? bytes_of(area) : bytes;
    }
    char *memory = add_storage(sample, bytes);
    tilesan_launch_add_array(sample->launch, memory, bytes);
    return memory;
}

static bool add_arrays(Sample *sample, const TsChipPlan *plan) {
    for (int64_t device = 0; device < ts_device_count(&plan->mesh); device++)
        for (size_t i = 0; i < plan->operand_count + plan->result_count; i++)
            if (!add_array(sample, plan, i))
                return false;
    return true;
}

// A ref's type may claim far more than its area has, and a copy then lists every stray element.
static bool has_small_views(const TsPath *path) {
    for (size_t i = 0; i < path->transform_count; i++) {
        double elements = 1;
        for (int axis = 0; axis < path->transforms[i].shape.rank; axis++)
            elements *= (double)path->transforms[i].shape.dims[axis];
        if (elements > MOST_BYTES)
            return false;
    }
    return true;
}

bool sample_is_small(const tilesan_kernel *imported) {
    const TsKernel *kernel = &imported->ir;
    if (!imported->is_imported)
        return true;
    size_t lanes = 0, bytes = 0;
    for (TsReg reg = 1; reg < kernel->registers.count; reg++) {
        if (ts_type_of(kernel, reg)->lanes > MOST_LANES)
            return false;
        lanes += ts_type_of(kernel, reg)->lanes;
    }
    for (size_t at = 0; at < kernel->code.count; at++) {
        const TsInstruction *each = &kernel->code.items[at];
        if (each->op == TS_OP_COPY &&
            !(has_small_views(&each->refs->ref) && has_small_views(&each->refs->source)))
            return false;
    }
    const TsChipPlan *plan = kernel->chip;
    for (size_t i = 0; plan && i < plan->areas.count; i++)
        bytes += bytes_of(plan->areas.items[i]);
    return lanes <= MOST_LANES_IN_ALL && bytes <= MOST_BYTES &&
           (!plan || ts_device_count(&plan->mesh) * plan->cores <= MOST_CORES);
}

static int64_t kind_bit(const char *name) {
    size_t index = 0;
    while (strcmp(tilesan_kind(index), name) != 0)
        index++;
    return INT64_C(1) << index;
}

static void set_options(Sample *sample) {
    static const struct {
        SampleChoice choice;
        tilesan_option option;
        int64_t value;
    } settings[] = {{KEEPS_GOING, TILESAN_KEEP_GOING, 1},
                    {IS_RECORDED, TILESAN_RECORD, 1},
                    {IS_DENSE, TILESAN_DENSE, 1},
                    {HAS_THREADS, TILESAN_THREADS, 3},
                    {RUNS_IN_REVERSE, TILESAN_SCHEDULE, TILESAN_REVERSE},
                    {IS_SHUFFLED, TILESAN_SCHEDULE, 7},
                    {HAS_FEW_RESIDENT, TILESAN_RESIDENT, 2},
                    {IS_FENCED, TILESAN_FENCED_ATOMICS, 1},
                    {IS_FENCED, TILESAN_FENCED_WRITES, 1},
                    {READS_OUTSIDE, TILESAN_READS_OUTSIDE, 1},
                    {FILLS_WITH_ZERO, TILESAN_ZERO_FILL, 1},
                    {HAS_ONE_WARP, TILESAN_WARPS, 1},
                    {RUNS_ADDRESSES_ONLY, TILESAN_ADDRESSES_ONLY, 1}};
    tilesan_launch_set(sample->launch, TILESAN_THREADS, 1);
    tilesan_launch_set(sample->launch, TILESAN_MAY_GET_UNDEFINED, sample->fill >= POISON);
    for (size_t i = 0; i < TS_COUNT(settings); i++)
        if (sample->choices & settings[i].choice)
            tilesan_launch_set(sample->launch, settings[i].option, settings[i].value);
    tilesan_launch_set(sample->launch, TILESAN_CHECKS,
                       ts_all_kinds() & ~(sample->choices & CHECKS_NANS ? 0 : kind_bit("nan")) &
                           ~(sample->choices & SKIPS_RACES ? kind_bit("race") : 0));
    sample->waiver = (tilesan_waiver){
        .errors = UINT32_MAX, .warnings = UINT32_MAX, .is_known = sample->choices & KNOWS_ALL};
    if (sample->choices & (WAIVES_ALL | KNOWS_ALL))
        tilesan_launch_waive(sample->launch, &sample->waiver, 1);
    int64_t room = sample->choices & HAS_ONE_WARP ? 1 << 10 : 1 << 20;
    if (sample->choices & IS_TRACED)
        tilesan_launch_trace(sample->launch, &(TsSample){room, room, .spread = 2});
    if (sample->choices & IS_DEBUGGED)
        attach_debugger(sample->launch);
}

void sample_start(Sample *sample, const tilesan_kernel *kernel, const char *text, size_t size,
                  uint64_t choices) {
    *sample = (Sample){0};
    read_numbers(sample, text, size);
    int64_t x = next_number(sample, 1), y = next_number(sample, 1), z = next_number(sample, 1);
    sample->choices = (uint64_t)next_number(sample, 0) | choices;
    sample->fill = (uint64_t)next_number(sample, SMALL_INTEGERS);
    const TsKernel *ir = &kernel->ir;
    if (!sample_is_small(kernel))
        return;
    sample->launch = tilesan_launch_create(kernel, x, y, z);
    if (!sample->launch)
        return;
    set_options(sample);
    tilesan_launch_describe(sample->launch, "BLOCK=8", "sample.py", 2);
    bool takes_arrays = ir->chip && ir->chip->gpu.dialect != TS_GLUON;
    if (kernel->is_imported &&
        !(takes_arrays ? add_arrays(sample, ir->chip) : add_arguments(sample, ir))) {
        tilesan_launch_destroy(sample->launch);
        sample->launch = NULL;
    }
}

tilesan_status sample_run(Sample *sample, int slices) {
    tilesan_status status = TILESAN_RUNNING;
    while (status == TILESAN_RUNNING && slices--) {
        status = tilesan_launch_run(sample->launch, 0);
        tilesan_free(tilesan_launch_take_output(sample->launch));
    }
    return status;
}

void sample_end(Sample *sample) {
    tilesan_launch_destroy(sample->launch);
    for (size_t i = 0; i < sample->storage_count; i++)
        free(sample->storages[i].memory);
}

// Frees it. Returns false if there is none.
static bool is_harmless(char *text) {
    for (const char *at = text; at && *at; at++)
        REQUIRE(*at == '\n' || *at == '\t' || ((unsigned char)*at >= ' ' && *at != (char)0xFF));
    bool is_there = text;
    tilesan_free(text);
    return is_there;
}

char *sample_json(const tilesan_launch *launch) {
    tilesan_report *report = tilesan_report_create();
    char *json = report && tilesan_report_add(report, launch) ? tilesan_report_json(report) : NULL;
    tilesan_report_destroy(report);
    return json;
}

int sample_report(tilesan_launch *launch) {
    tilesan_launch_view_trace(launch, false);
    tilesan_launch_view_trace(launch, true);
    tilesan_report *report = tilesan_report_create();
    bool is_whole = report && tilesan_report_add(report, launch) &&
                    is_harmless(tilesan_report_json(report)) &&
                    is_harmless(tilesan_report_summary(report, false));
    for (int64_t i = 0; is_whole && i < tilesan_report_count(report, TILESAN_ENTRIES); i++)
        is_whole = is_harmless(tilesan_report_entry(report, (size_t)i, false));
    int status = is_whole ? tilesan_report_exit_status(report, false) : -1;
    tilesan_report_destroy(report);
    return status;
}
