// Each changes an input in place, and returns its new size, as libFuzzer's hooks do.
#ifndef TILESAN_FUZZ_MUTATORS_H
#define TILESAN_FUZZ_MUTATORS_H

#include <stddef.h>
#include <stdint.h>

// libFuzzer's own, which knows no structure.
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

size_t mutate_text(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t mutate_capture(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);

// Brings in a line of the other text, over values of this one.
size_t splice_text(uint8_t *bytes, size_t size, size_t capacity, unsigned seed,
                   const uint8_t *other, size_t other_size);

// One near the old, or at the edge of some range.
uint64_t mutate_number(uint64_t old, unsigned *seed);

#endif
