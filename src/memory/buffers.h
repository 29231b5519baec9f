// The memory that a launch may touch. A kernel names a buffer by its origin, never by a host
// address, so it can reach nothing else.
#ifndef TILESAN_MEMORY_BUFFERS_H
#define TILESAN_MEMORY_BUFFERS_H

#include "ir/ir.h"
#include "memory/view.h"

typedef struct {
    char *memory;
    int64_t bytes;
    uint64_t address; // where the kernel believes it to be
} TsStorage;

typedef struct {
    const char *dtype;
    int64_t element_bytes;
    size_t rank;
    const int64_t *shape, *strides;
} TsTensor;

// The memory of one storage, or of several that overlap, which the launch may write. It is watched
// in cells, as large as its smallest lanes; those of all spaces are numbered together.
typedef struct {
    char *memory;
    int64_t bytes;
    size_t index;
    unsigned uses;
    int cell_shift;
    int64_t first_cell;
    bool is_hollow; // its contents are of no use to the launch, and may not exist
} TsSpace;

// `count` runs of adjacent bytes, in one space.
typedef struct {
    const TsSpace *space;
    char *first;
    int64_t bytes, count, stride;
} TsRuns;

// What a storage is without. If that is memory, its `memory` is only a name.
typedef enum { TS_NO_LACK, TS_NO_MEMORY, TS_NO_VALUES } TsLack;

// What one pointer argument, or one cast integer, points into. Offsets count from that pointer.
typedef struct {
    const char *name; // NULL unless it is, or shares its storage with, an argument
    TsStorage storage;
    int64_t start;          // of the pointer, in the storage
    const TsTensor *tensor; // may be NULL
    TsView view;            // the whole storage, unless the tensor itself was passed
    unsigned uses;          // TsUse bits; once sealed, those of all that shares its memory
    const TsSpace *space;   // once sealed; NULL if the launch never writes there
    bool is_stray;          // the pointer is in no storage, though an offset may lead into one
    TsLack lack;
} TsBuffer;

// Where a poisoned storage came from.
typedef struct {
    const char *memory;
    const char *file; // may be NULL
    uint32_t line;
} TsAllocation;

typedef struct {
    TS_LIST(TsAllocation) allocations;
    TS_LIST(TsBuffer) all; // by origin
    size_t first_cast;     // from here on, one for each storage, by rising address
    TsSpace *spaces;       // by rising memory
    size_t space_count;
    int64_t cell_count;
} TsBuffers;

// Each of these raises on what is invalid. The first two return the origin.
void ts_buffers_start(TsArena *arena, TsBuffers *buffers);
int32_t ts_add_tensor(TsArena *arena, TsBuffers *buffers, const char *name, TsStorage storage,
                      int64_t start, const TsTensor *tensor, unsigned uses);
int32_t ts_add_address(TsArena *arena, TsBuffers *buffers, const char *name, uint64_t address,
                       unsigned uses);
void ts_add_storage(TsArena *arena, TsBuffers *buffers, TsStorage storage);

// After this nothing is added. `cast_uses` are those of the pointers made from integers.
void ts_seal_buffers(TsArena *arena, TsBuffers *buffers, unsigned cast_uses);

// Of the storage that holds the address, or else ends at it; else TS_NO_ORIGIN.
int32_t ts_origin_of(const TsBuffers *buffers, uint64_t address);

// NULL if the place is in none.
const TsSpace *ts_find_space(const TsBuffers *buffers, const char *place);

static inline bool ts_space_holds(const TsSpace *space, const char *place) {
    return (uintptr_t)place - (uintptr_t)space->memory < (uint64_t)space->bytes;
}

// The same, but `near`, which may be NULL, is tried first.
static inline const TsSpace *ts_space_at(const TsBuffers *buffers, const char *place,
                                         const TsSpace *near) {
    return near && ts_space_holds(near, place) ? near : ts_find_space(buffers, place);
}

// Says that `subject` needs what the buffer lacks.
_Noreturn void ts_raise_lack(TsTrap *trap, const char *subject, const TsBuffer *buffer);

// NULL unless the storage is known to have been poisoned.
const TsAllocation *ts_allocation_of(const TsBuffers *buffers, const TsBuffer *buffer);

static inline int64_t ts_cell_at(const TsSpace *space, const char *place) {
    return space->first_cell + ((place - space->memory) >> space->cell_shift);
}

static inline const TsBuffer *ts_buffer(const TsBuffers *buffers, int64_t origin) {
    return &buffers->all.items[(uint64_t)origin < buffers->all.count ? origin : TS_NO_ORIGIN];
}

static inline uint64_t ts_buffer_address(const TsBuffer *buffer) {
    return buffer->storage.address + (uint64_t)buffer->start;
}

static inline TsSpan ts_storage_span(const TsBuffer *buffer) {
    return (TsSpan){-buffer->start, buffer->storage.bytes - buffer->start};
}

// The offset must be in the storage.
static inline char *ts_buffer_at(const TsBuffer *buffer, int64_t offset) {
    return buffer->storage.memory + (buffer->start + offset);
}

#endif
