// What libFuzzer drives. Each takes any bytes, and aborts if the library breaks a promise.
#ifndef TILESAN_FUZZ_TARGETS_H
#define TILESAN_FUZZ_TARGETS_H

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

void fuzz_parser(const char *input, size_t size);
void fuzz_importers(const char *input, size_t size);
void fuzz_machine(const char *input, size_t size);
void fuzz_capture(const char *input, size_t size);

#define REQUIRE(condition)                                                                \
    do {                                                                                  \
        if (!(condition)) {                                                               \
            fprintf(stderr, "%s:%d: ERROR: false: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                      \
        }                                                                                 \
    } while (0)

#endif
