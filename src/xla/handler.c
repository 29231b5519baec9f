// The function that XLA calls for each kernel call, on each device.
//
// Its attributes are `call` and `module`. Its operands are the kernel's and then, under a mesh, the
// device's position.
#include "xla/meeting.h"

#include <stdlib.h>

TILESAN_API TsXlaError *tilesan_xla_handler(TsXlaFrame *frame);

enum { XLA_S64 = 5, XLA_U32 = 8 };

static TsXlaError *refuse(const TsXlaFrame *frame, const char *message) {
    return frame->api->create_error(
        &(TsXlaNewError){TS_XLA_HEAD(TsXlaNewError), message, TS_XLA_ABORTED});
}

// By XLA's number for the type; 0 for those that are packed, which the package widens.
static size_t element_bytes(int dtype) {
    static const uint8_t bytes[] = {
        [1] = 1,  [2] = 1,  [3] = 2,  [4] = 4,  [5] = 8,  [6] = 1,  [7] = 2,   [8] = 4,
        [9] = 8,  [10] = 2, [11] = 4, [12] = 8, [15] = 8, [16] = 2, [18] = 16, [19] = 1,
        [20] = 1, [23] = 1, [24] = 1, [25] = 1, [28] = 1, [29] = 1, [33] = 1,
    };
    return dtype >= 0 && (size_t)dtype < sizeof bytes ? bytes[dtype] : 0;
}

static TsXlaArray array_of(const TsXlaBuffer *buffer) {
    size_t bytes = element_bytes(buffer->dtype);
    for (int64_t axis = 0; axis < buffer->rank; axis++)
        bytes *= (size_t)buffer->sizes[axis];
    return (TsXlaArray){buffer->data, bytes};
}

static TsArrival *arrival_of(const TsXlaFrame *frame, size_t operands) {
    size_t count = operands + (size_t)frame->results.count;
    TsArrival *arrival = malloc(sizeof *arrival + count * sizeof(TsXlaArray));
    if (!arrival)
        return NULL;
    *arrival = (TsArrival){.api = frame->api, .operand_count = operands, .count = count};
    for (size_t i = 0; i < count; i++)
        arrival->arrays[i] =
            array_of(i < operands ? frame->operands.items[i] : frame->results.items[i - operands]);
    return arrival;
}

// -1 if it is missing.
static int64_t attribute(const TsXlaFrame *frame, int64_t index) {
    const TsXlaAttributes *all = &frame->attributes;
    if (index >= all->count || all->kinds[index] != TS_XLA_SCALAR ||
        all->items[index]->dtype != XLA_S64)
        return -1;
    return *(const int64_t *)all->items[index]->value;
}

// -1 if it is missing.
static int64_t position(const TsXlaFrame *frame) {
    const TsXlaBuffers *all = &frame->operands;
    const TsXlaBuffer *last = all->count ? all->items[all->count - 1] : NULL;
    if (!last || last->dtype != XLA_U32 || last->rank)
        return -1;
    return *(const uint32_t *)last->data;
}

// XLA keeps a state for each site of a call. Ours is a byte, whose address tells sites apart.
static int64_t site_type;

static TsXlaError *register_site_type(const TsXlaApi *api) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const char name[] = "tilesan_site";
    static const TsXlaTypeInfo info = {TS_XLA_HEAD(TsXlaTypeInfo), free};
    TsXlaNewType type = {TS_XLA_HEAD(TsXlaNewType), name, sizeof name - 1, &site_type, &info};
    pthread_mutex_lock(&lock);
    TsXlaError *error = site_type ? NULL : api->register_type(&type);
    pthread_mutex_unlock(&lock);
    return error;
}

static TsXlaError *instantiate(const TsXlaFrame *frame) {
    TsXlaError *error = register_site_type(frame->api);
    if (error)
        return error;
    TsXlaState site = {TS_XLA_HEAD(TsXlaState), frame->context, TS_XLA_INSTANTIATE, &site_type,
                       malloc(1)};
    return site.state ? frame->api->set_state(&site) : refuse(frame, "tilesan ran out of memory");
}

static TsXlaError *execute(TsXlaFrame *frame) {
    TsXlaModule *module = ts_xla_find(attribute(frame, 1));
    if (!module)
        return refuse(frame, "this computation was lowered under tilesan, but compiled or loaded "
                             "without it; lower it again");
    int64_t call = attribute(frame, 0);
    if (call < 0 || call >= module->run.call_count)
        return refuse(frame, "tilesan does not know this kernel call");
    int64_t devices = module->run.calls[call].devices;
    int64_t device = devices > 1 ? position(frame) : 0;
    if (device < 0 || device >= devices)
        return refuse(frame, "tilesan got a kernel call from a device outside its mesh");

    TsXlaState site = {TS_XLA_HEAD(TsXlaState), frame->context, TS_XLA_INSTANTIATE, &site_type,
                       NULL};
    TsXlaError *error = frame->api->get_state(&site);
    if (error)
        return error;
    TsArrival *arrival = arrival_of(frame, (size_t)frame->operands.count - (devices > 1));
    if (!arrival)
        return refuse(frame, "tilesan ran out of memory");
    const char *refusal = ts_arrive(module, frame, site.state, call, device, arrival);
    return refusal ? refuse(frame, refusal) : NULL;
}

TsXlaError *tilesan_xla_handler(TsXlaFrame *frame) {
    const TsXlaQuery *query = frame->head.extensions;
    if (query && query->kind == TS_XLA_METADATA_QUERY) {
        // XLA refuses to register a handler of a version that it no longer serves.
        query->metadata->version =
            (TsXlaVersion){TS_XLA_HEAD(TsXlaVersion), TS_XLA_MAJOR, TS_XLA_MINOR};
        query->metadata->traits = 0;
        return NULL;
    }
    const TsXlaVersion *version = &frame->api->version;
    if (version->major != TS_XLA_MAJOR || version->minor < TS_XLA_MINOR)
        return refuse(frame, "tilesan does not know this version of XLA's foreign function "
                             "interface; use a JAX that it supports");
    if (frame->stage == TS_XLA_INSTANTIATE)
        return instantiate(frame);
    return frame->stage == TS_XLA_EXECUTE ? execute(frame) : NULL;
}
