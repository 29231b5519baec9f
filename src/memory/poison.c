#include "memory/poison.h"

#include <string.h>

void ts_poison(char *memory, size_t bytes) {
    const int64_t word = TS_POISON;
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word)
        memcpy(memory + at, &word, sizeof word);
    for (; at < bytes; at++)
        memory[at] = (char)ts_poison_byte((int64_t)at);
}
