// Scrambles a word, one to one, so that near words go far apart.
#ifndef TILESAN_BASE_MIX_H
#define TILESAN_BASE_MIX_H

#include <stdint.h>

static inline uint64_t ts_mix(uint64_t word) {
    const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15);
    word = (word + golden) * golden;
    word = (word ^ word >> 32) * golden;
    return word ^ word >> 29;
}

#endif
