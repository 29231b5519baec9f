// libFuzzer's way in to the TARGET and the MUTATOR that the build names.
#include "mutators.h"
#include "targets.h"

#include <string.h>

static size_t (*const mutate)(uint8_t *, size_t, size_t, unsigned) = MUTATOR;

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    TARGET((const char *)input, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    return mutate(bytes, size, capacity, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *bytes, size_t capacity,
                                 unsigned seed) {
    size_t size = first_size < capacity ? first_size : capacity;
    memcpy(bytes, first, size);
    // A line from elsewhere seldom fits, so most of these turns go to the mutator.
    return mutate == mutate_text && seed % 4 == 0
               ? splice_text(bytes, size, capacity, seed, second, second_size)
               : mutate(bytes, size, capacity, seed);
}
