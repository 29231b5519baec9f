// Bit operations that PTX and libdevice both have.
#ifndef TILESAN_DEVICE_BITS_H
#define TILESAN_DEVICE_BITS_H

#include <stdint.h>

// For a count from 0 to 64.
static inline uint64_t ts_low_bits(int count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline int ts_bit_length(uint64_t value) {
    return value ? 64 - __builtin_clzll(value) : 0;
}

static inline uint64_t ts_reverse_bits(uint64_t value, int width) {
    value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(value) >> (64 - width);
}

// Each nibble of the selector picks one of eight bytes; its top bit spreads that byte's sign.
static inline uint32_t ts_permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

#endif
