// The files that tilesan-replay reads and writes. Each function that fails sets errno.
#ifndef TILESAN_REPLAY_FILES_H
#define TILESAN_REPLAY_FILES_H

#include <stdbool.h>
#include <stddef.h>

// For the caller to free; NULL on failure. It stops once the file is plainly no capture.
char *read_capture(const char *path, size_t *length);

bool is_capture(const char *path);

// A regular file is written whole or not at all. "-" is standard output.
bool write_whole(const char *path, const char *text);

#endif
