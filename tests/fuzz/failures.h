// Makes allocations fail. The linker sends every call to an allocator here (CMakeLists.txt).
#ifndef TILESAN_FUZZ_FAILURES_H
#define TILESAN_FUZZ_FAILURES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t number;  // of the one that fails, counting from 1; 0 for none
    bool is_lasting; // all after it fail too
    // Each request to an arena counts, as any of them may be the one that needs a new page.
    bool is_in_arenas;
} Failure;

// The start of a thread counts as an allocation.
void plan_failure(Failure failure);
// Returns whether it has happened.
bool end_failure(void);

// Those that have been allocated, less those that have been freed.
int64_t live_blocks(void);

#endif
