// The command line of tilesan-replay.
#ifndef TILESAN_REPLAY_OPTIONS_H
#define TILESAN_REPLAY_OPTIONS_H

#include <stdbool.h>

typedef enum { AS_CAPTURED, ON, OFF } Choice;

typedef struct {
    const char *capture;
    const char *json; // NULL for none, and "-" for standard output
    int threads;      // 0 for the library's choice
    Choice strict, keep_going;
} Options;

// Returns whether to go on. If not, it has said why, and set the exit status.
bool read_options(char **words, Options *options, int *status);

#endif
