// A kernel's text as a whole launch. Its first line is a comment that holds only numbers:
//
//     // X Y Z CHOICES FILL ARGUMENT...
//
// They are the grid, SampleChoice bits, a SampleFill, and for each parameter its value or the bytes
// of its tensor. Any that are missing are made up.
#ifndef TILESAN_FUZZ_SAMPLE_H
#define TILESAN_FUZZ_SAMPLE_H

#include "tilesan.h"

typedef enum {
    KEEPS_GOING = 1 << 0,
    IS_DENSE = 1 << 1,
    HAS_THREADS = 1 << 2,
    CHECKS_NANS = 1 << 3,
    SKIPS_RACES = 1 << 4,
    RUNS_IN_REVERSE = 1 << 5,
    IS_SHUFFLED = 1 << 6,
    HAS_FEW_RESIDENT = 1 << 7,
    IS_FENCED = 1 << 8,
    READS_OUTSIDE = 1 << 9,
    FILLS_WITH_ZERO = 1 << 10,
    HAS_ONE_WARP = 1 << 11,
    RUNS_ADDRESSES_ONLY = 1 << 12,
    WITHHOLDS_FIRST = 1 << 13,
    SHARES_STORAGE = 1 << 14,
    HAS_STRIDED_VIEWS = 1 << 15,
    WAIVES_ALL = 1 << 16,
    KNOWS_ALL = 1 << 17,
    RUNS_OUT_OF_MEMORY = 1 << 18, // at the allocation that FILL counts to
    IS_TRACED = 1 << 19,
    IS_RECORDED = 1 << 20,
    IS_DEBUGGED = 1 << 21,
} SampleChoice;

// Any other number is the seed of a mixture.
typedef enum { ZEROS, SMALL_INTEGERS, POISON, FLOATS, ADDRESSES, NOISE, FILL_COUNT } SampleFill;

enum { SAMPLE_MOST_NUMBERS = 64, SAMPLE_MOST_STORAGES = 256 };

typedef struct {
    tilesan_launch *launch; // NULL if memory ran out, or if it would take too much
    uint64_t choices, fill;
    int64_t numbers[SAMPLE_MOST_NUMBERS];
    size_t number_count, numbers_taken;
    struct {
        char *memory;
        size_t bytes;
    } storages[SAMPLE_MOST_STORAGES];
    size_t storage_count, bytes;
    tilesan_waiver waiver;
} Sample;

// In whichever language it is, with a source for each of its files.
tilesan_kernel *sample_kernel(const char *text, size_t size);

// Whether a launch of it would be quick.
bool sample_is_small(const tilesan_kernel *imported);

// `choices` are added to the text's own.
void sample_start(Sample *sample, const tilesan_kernel *kernel, const char *text, size_t size,
                  uint64_t choices);
// For at most that many of the shortest slices, each some thousands of instructions.
tilesan_status sample_run(Sample *sample, int slices);
void sample_end(Sample *sample);

// Writes the launch's report in every form, and returns its exit status; -1 if memory ran out.
int sample_report(tilesan_launch *launch);
// NULL if memory ran out.
char *sample_json(const tilesan_launch *launch);

#endif
