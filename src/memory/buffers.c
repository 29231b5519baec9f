#include "memory/buffers.h"

#include <stdlib.h>

enum { MAX_BUFFERS = 1 << 24, MAX_ELEMENT_BYTES = 1 << 10 };

static int32_t add(TsArena *arena, TsBuffers *buffers, TsBuffer buffer) {
    if (buffers->all.count == MAX_BUFFERS)
        ts_raise(arena->trap, "the launch has more storages than the limit of %d", MAX_BUFFERS);
    TS_PUSH(arena, buffers->all, buffer);
    return (int32_t)buffers->all.count - 1;
}

void ts_buffers_start(TsArena *arena, TsBuffers *buffers) {
    add(arena, buffers, (TsBuffer){.is_stray = true});
}

static void check_storage(TsTrap *trap, TsStorage storage) {
    if (storage.bytes < 0 || storage.bytes > TS_MAX_EXTENT)
        ts_raise(trap, "a storage is larger than the limit of 2^56 bytes");
    if (storage.bytes && !storage.memory)
        ts_raise(trap, "a storage of %lld bytes has no memory", (long long)storage.bytes);
}

static const int64_t *copy_numbers(TsArena *arena, const int64_t *numbers, size_t count) {
    int64_t *copy = TS_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = numbers[i];
    return copy;
}

static const TsTensor *copy_tensor(TsArena *arena, const char *name, const TsTensor *tensor) {
    if (tensor->rank > TS_MAX_VIEW_RANK)
        ts_raise(arena->trap, "`%s` has more axes than the limit of %d", name, TS_MAX_VIEW_RANK);
    bool is_valid = tensor->element_bytes > 0 && tensor->element_bytes <= MAX_ELEMENT_BYTES &&
                    tensor->dtype && (!tensor->rank || (tensor->shape && tensor->strides));
    for (size_t i = 0; is_valid && i < tensor->rank; i++)
        is_valid = tensor->shape[i] >= 0;
    if (!is_valid)
        ts_raise(arena->trap, "`%s` has an invalid dtype or shape", name);
    TsTensor *copy = TS_NEW(arena, TsTensor, 1);
    *copy = *tensor;
    copy->dtype = ts_arena_string(arena, tensor->dtype, strlen(tensor->dtype));
    copy->shape = copy_numbers(arena, tensor->shape, tensor->rank);
    copy->strides = copy_numbers(arena, tensor->strides, tensor->rank);
    return copy;
}

int32_t ts_add_tensor(TsArena *arena, TsBuffers *buffers, const char *name, TsStorage storage,
                      int64_t start, const TsTensor *tensor, unsigned uses) {
    check_storage(arena->trap, storage);
    if (start < 0 || start > TS_MAX_EXTENT)
        ts_raise(arena->trap, "`%s` has an invalid offset in its storage", name);
    tensor = copy_tensor(arena, name, tensor);
    TsView view =
        ts_view_of(arena, tensor->element_bytes, tensor->rank, tensor->shape, tensor->strides);
    return add(arena, buffers,
               (TsBuffer){name, storage, start, tensor, view, uses, NULL, false, TS_NO_LACK});
}

int32_t ts_add_address(TsArena *arena, TsBuffers *buffers, const char *name, uint64_t address,
                       unsigned uses) {
    return add(
        arena, buffers,
        (TsBuffer){.name = name, .storage.address = address, .uses = uses, .is_stray = true});
}

void ts_add_storage(TsArena *arena, TsBuffers *buffers, TsStorage storage) {
    check_storage(arena->trap, storage);
    add(arena, buffers, (TsBuffer){.storage = storage});
}

static void view_whole_storage(TsBuffer *buffer) {
    buffer->view = (TsView){.hull = ts_storage_span(buffer), .run = buffer->storage.bytes};
}

// The larger of two that start together comes first, then the one that was added first.
static int by_address(const void *a, const void *b) {
    const TsBuffer *first = *(const TsBuffer *const *)a, *second = *(const TsBuffer *const *)b;
    if (first->storage.address != second->storage.address)
        return first->storage.address < second->storage.address ? -1 : 1;
    if (first->storage.bytes != second->storage.bytes)
        return first->storage.bytes > second->storage.bytes ? -1 : 1;
    return (first > second) - (first < second);
}

static uintptr_t memory_of(const TsBuffer *buffer) {
    return (uintptr_t)buffer->storage.memory;
}

static int by_memory(const void *a, const void *b) {
    uintptr_t first = memory_of(*(const TsBuffer *const *)a);
    uintptr_t second = memory_of(*(const TsBuffer *const *)b);
    return (first > second) - (first < second);
}

static uint64_t end_of(const TsBuffer *buffer) {
    return buffer->storage.address + (uint64_t)buffer->storage.bytes;
}

// Buffers in an arena's list stay readable when the list moves.
static TsBuffer **sorted(TsArena *arena, const TsBuffers *buffers, size_t *count,
                         int (*compare)(const void *, const void *)) {
    TsBuffer **order = TS_NEW(arena, TsBuffer *, buffers->all.count);
    *count = 0;
    for (size_t i = 0; i < buffers->all.count; i++)
        if (buffers->all.items[i].storage.bytes)
            order[(*count)++] = &buffers->all.items[i];
    qsort((void *)order, *count, sizeof *order, compare);
    return order;
}

// A storage that lies within another is left out, so both the starts and the ends rise.
static void add_cast_buffers(TsArena *arena, TsBuffers *buffers, unsigned uses) {
    size_t count;
    TsBuffer **order = sorted(arena, buffers, &count, by_address);
    buffers->first_cast = buffers->all.count;
    uint64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        TsBuffer cast = *order[i];
        if (end_of(&cast) <= covered)
            continue;
        covered = end_of(&cast);
        cast.uses = uses;
        view_whole_storage(&cast);
        add(arena, buffers, cast);
    }
}

// Returns the uses of those that stay stray, and so may reach any storage.
static unsigned resolve_addresses(TsBuffers *buffers) {
    unsigned stray_uses = 0;
    for (size_t i = 1; i < buffers->first_cast; i++) {
        TsBuffer *buffer = &buffers->all.items[i];
        if (!buffer->is_stray)
            continue;
        uint64_t address = buffer->storage.address;
        const TsBuffer *found = ts_buffer(buffers, ts_origin_of(buffers, address));
        if (found->is_stray) {
            stray_uses |= buffer->uses;
            continue;
        }
        buffer->storage = found->storage;
        buffer->start = (int64_t)(address - found->storage.address);
        buffer->is_stray = false;
        view_whole_storage(buffer);
    }
    return stray_uses;
}

static const TsSpace *add_space(TsArena *arena, TsBuffers *buffers, TsSpace space,
                                uint64_t starts) {
    // Pointers that are out of step with each other leave no cell larger than their difference.
    uint64_t sizes = space.uses / TS_USE_1_BYTE | starts | sizeof(uint64_t);
    space.cell_shift = __builtin_ctzll(sizes);
    space.index = buffers->space_count++;
    space.first_cell = buffers->cell_count;
    buffers->cell_count += (space.bytes >> space.cell_shift) + 1;
    if (buffers->cell_count > TS_MAX_EXTENT)
        ts_raise(arena->trap, "the storages are larger than the limit of 2^56 bytes");
    buffers->spaces[space.index] = space;
    return &buffers->spaces[space.index];
}

// Buffers whose memory overlaps share their uses, and a space.
static void find_spaces(TsArena *arena, TsBuffers *buffers) {
    size_t count;
    TsBuffer **order = sorted(arena, buffers, &count, by_memory);
    buffers->spaces = TS_NEW(arena, TsSpace, count);
    for (size_t first = 0, next; first < count; first = next) {
        TsSpace all = {.memory = order[first]->storage.memory};
        uint64_t starts = 0;
        for (next = first; next < count; next++) {
            const TsBuffer *buffer = order[next];
            int64_t offset = (int64_t)(memory_of(buffer) - memory_of(order[first]));
            if (next > first && (uint64_t)offset >= (uint64_t)all.bytes)
                break;
            all.uses |= buffer->uses;
            starts |= (uint64_t)(offset + buffer->start);
            if (offset + buffer->storage.bytes > all.bytes)
                all.bytes = offset + buffer->storage.bytes;
        }
        const TsSpace *space =
            all.uses & TS_USE_WRITTEN ? add_space(arena, buffers, all, starts) : NULL;
        for (size_t i = first; i < next; i++) {
            order[i]->uses = all.uses;
            order[i]->space = space;
        }
    }
}

void ts_seal_buffers(TsArena *arena, TsBuffers *buffers, unsigned cast_uses) {
    add_cast_buffers(arena, buffers, cast_uses);
    unsigned stray_uses = resolve_addresses(buffers);
    for (size_t i = buffers->first_cast; i < buffers->all.count; i++)
        buffers->all.items[i].uses |= stray_uses;
    buffers->all.items[TS_NO_ORIGIN].uses = cast_uses;
    find_spaces(arena, buffers);
}

int32_t ts_origin_of(const TsBuffers *buffers, uint64_t address) {
    size_t low = buffers->first_cast, high = buffers->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (buffers->all.items[middle].storage.address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_held = low > buffers->first_cast && address <= end_of(&buffers->all.items[low - 1]);
    return is_held ? (int32_t)low - 1 : TS_NO_ORIGIN;
}

const TsSpace *ts_find_space(const TsBuffers *buffers, const char *place) {
    for (size_t low = 0, high = buffers->space_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const TsSpace *space = &buffers->spaces[middle];
        if (ts_space_holds(space, place))
            return space;
        if ((uintptr_t)space->memory < (uintptr_t)place)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

void ts_raise_lack(TsTrap *trap, const char *subject, const TsBuffer *buffer) {
    ts_raise(trap, "%s needs the contents of `%s`, %s", subject,
             buffer->name ? buffer->name : "a storage",
             buffer->lack == TS_NO_MEMORY
                 ? "which is a meta or fake tensor"
                 : "which depend on results that an addresses-only launch did not compute");
}

const TsAllocation *ts_allocation_of(const TsBuffers *buffers, const TsBuffer *buffer) {
    for (size_t i = 0; i < buffers->allocations.count; i++)
        if (buffers->allocations.items[i].memory == buffer->storage.memory)
            return &buffers->allocations.items[i];
    return NULL;
}
