// What the writer and the reader of captures agree on.
#ifndef TILESAN_CAPTURE_LAYOUT_H
#define TILESAN_CAPTURE_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

enum { TS_CAPTURE_VERSION = 1 };

// Every number takes a word. The header is four, and the first is TILESAN_CAPTURE_MAGIC.
enum { TS_WORD = 8, TS_VERSION_AT = 8, TS_LENGTH_AT = 16, TS_CHECKSUM_AT = 24, TS_BODY_AT = 32 };

// As the length of a string or of a list.
#define TS_ABSENT UINT64_MAX

// The runs that make up what a region holds.
enum { TS_PLAIN_RUN = 0, TS_REPEATED_RUN = 1 };

// Of all the regions that have memory.
#define TS_MOST_CAPTURED_MEMORY (UINT64_C(64) << 30)

static inline uint64_t ts_word_at(const char *place) {
    uint64_t word = 0;
    for (int i = 0; i < TS_WORD; i++)
        word |= (uint64_t)(uint8_t)place[i] << 8 * i;
    return word;
}

static inline void ts_set_word(char *place, uint64_t word) {
    for (int i = 0; i < TS_WORD; i++)
        place[i] = (char)(word >> 8 * i);
}

// zlib's CRC-32.
uint32_t ts_checksum(const char *bytes, size_t length);

#endif
