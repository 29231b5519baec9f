#include "capture/layout.h"

#define POLYNOMIAL UINT32_C(0xEDB88320)

// `after[n][byte]` is the remainder of that byte followed by n zeros, so a word takes one step.
static void fill_tables(uint32_t after[TS_WORD][256]) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;
        for (int bit = 0; bit < 8; bit++)
            rest = rest >> 1 ^ (rest & 1 ? POLYNOMIAL : 0);
        after[0][byte] = rest;
    }
    for (int n = 1; n < TS_WORD; n++)
        for (int byte = 0; byte < 256; byte++)
            after[n][byte] = after[n - 1][byte] >> 8 ^ after[0][after[n - 1][byte] & 0xFF];
}

uint32_t ts_checksum(const char *bytes, size_t length) {
    uint32_t after[TS_WORD][256], sum = UINT32_MAX;
    fill_tables(after);
    size_t at = 0;
    for (; length - at >= TS_WORD; at += TS_WORD) {
        uint64_t word = ts_word_at(bytes + at) ^ sum;
        sum = 0;
        for (int i = 0; i < TS_WORD; i++)
            sum ^= after[TS_WORD - 1 - i][word >> 8 * i & 0xFF];
    }
    for (; at < length; at++)
        sum = sum >> 8 ^ after[0][(sum ^ (uint8_t)bytes[at]) & 0xFF];
    return ~sum;
}
