// Changes a capture a field at a time.
#include "capture/layout.h"
#include "mutators.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_LENGTH_AT = TS_BODY_AT + TS_WORD, TEXT_AT = TEXT_LENGTH_AT + TS_WORD };

// Fields are not aligned, but most hold a small number, and follow text or another such.
static bool looks_like_field(const char *at) {
    uint64_t word = ts_word_at(at);
    return word == TS_ABSENT || (word >> 32 == 0 && (at[0] || !word));
}

// From the end of the kernel's text on, with a bias to the end, where the arguments are.
static char *any_field(char *launch, size_t size, unsigned *seed) {
    char *at = launch;
    for (int tries = 0; tries < 64; tries++) {
        size_t reach = 1 + (size_t)rand_r(seed) % (size - TS_WORD);
        at = launch + size - TS_WORD - (size_t)rand_r(seed) % reach;
        if (looks_like_field(at) && (ts_word_at(at) || rand_r(seed) % 4 == 0))
            break;
    }
    return at;
}

static size_t change_kernel(char *file, size_t size, size_t capacity, unsigned seed) {
    size_t length = ts_word_at(file + TEXT_LENGTH_AT), rest = size - TEXT_AT - length;
    char *text = file + TEXT_AT, *aside = file + capacity - rest;
    memmove(aside, text + length, rest);
    length = mutate_text((uint8_t *)text, length, (size_t)(aside - text), seed);
    memmove(text + length, aside, rest);
    ts_set_word(file + TEXT_LENGTH_AT, length);
    return TEXT_AT + length + rest;
}

size_t mutate_capture(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    char *file = (char *)bytes;
    int way = rand_r(&seed) % 8;
    size_t length = size > TEXT_AT + TS_WORD ? ts_word_at(file + TEXT_LENGTH_AT) : 0;
    if (way == 0 || !length || length >= size - TEXT_AT - TS_WORD || size > capacity)
        return LLVMFuzzerMutate(bytes, size < capacity ? size : capacity, capacity);
    size_t start = TEXT_AT + length;
    if (way == 1)
        return change_kernel(file, size, capacity, seed);
    if (way == 2)
        return start + LLVMFuzzerMutate(bytes + start, size - start, capacity - start);
    char *field = any_field(file + start, size - start, &seed);
    ts_set_word(field, way == 3 ? ts_word_at(any_field(file + start, size - start, &seed))
                                : mutate_number(ts_word_at(field), &seed));
    return size;
}
