// Threads that work beside the one that runs a kernel.
#ifndef TILESAN_BASE_ASIDE_H
#define TILESAN_BASE_ASIDE_H

#include <pthread.h>
#include <stdbool.h>

// It takes no signals. Returns whether it started.
bool ts_start_aside(pthread_t *thread, void *(*run)(void *), void *state);

#endif
