#include "vm/job.h"

#include "base/mix.h"

// Each step is one to one on the words of that many bits.
static uint64_t shuffled(uint64_t word, int bits, uint64_t seed) {
    enum { ROUNDS = 4 };
    for (int round = 0; round < ROUNDS; round++) {
        seed = ts_mix(seed);
        word = (word * (seed | 1) + (seed >> 32)) & (UINT64_MAX >> (64 - bits));
        word ^= word >> (bits + 1) / 2;
    }
    return word;
}

int64_t ts_program_after(const TsJob *job, int64_t earlier) {
    if (job->schedule == TS_FORWARD || job->programs == 1)
        return earlier;
    if (job->schedule == TS_REVERSE)
        return job->programs - 1 - earlier;
    // Shuffling again until the number is in the grid is still one to one.
    int bits = 64 - __builtin_clzll((uint64_t)job->programs - 1);
    uint64_t number = (uint64_t)earlier;
    do
        number = shuffled(number, bits, (uint64_t)job->schedule);
    while (number >= (uint64_t)job->programs);
    return (int64_t)number;
}
