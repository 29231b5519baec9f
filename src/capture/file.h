// A capture's file. docs/capture.md has its layout.
#ifndef TILESAN_CAPTURE_FILE_H
#define TILESAN_CAPTURE_FILE_H

#include "capture/record.h"

typedef struct {
    const char *path, *name, *text;
} TsCapturedSource;

// All of a capture but what its regions hold. Each string of the launch may be NULL.
typedef struct {
    bool is_strict;
    TsKernelText kernel;
    TS_LIST(TsCapturedSource) sources;
    TsSettings settings;
    const char *config, *file;
    uint32_t line;
    TsRecord *record;
} TsCapture;

// Gives `bytes` of what a region held, from `offset` on.
typedef struct {
    void (*copy)(const void *owner, const TsRegion *region, size_t offset, size_t bytes, char *to);
    const void *owner;
} TsContents;

// Returns why the capture cannot be written, or else NULL, and then `*bytes` is for free().
const char *ts_write_capture(const TsCapture *capture, TsContents contents, char **bytes,
                             size_t *length);

// Fills in `capture`, whose record is empty, or raises the record's trap. The regions' `start`s are
// made up, and their `packed` points into `file`.
void ts_read_capture(TsCapture *capture, const char *file, size_t length, size_t most_memory);

// Gives zeroed memory what a region that was read held.
void ts_unpack_region(const TsRegion *region, char *to);

// Sets the length and the checksum in the header of a file, if it has room for one.
void ts_seal_capture(char *file, size_t length);

#endif
