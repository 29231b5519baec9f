// Translates a Triton module, as the front end leaves it, to the tile IR.
#ifndef TILESAN_IMPORT_TRITON_H
#define TILESAN_IMPORT_TRITON_H

#include "ir/builder.h"
#include "parse/mlir.h"

typedef struct {
    const char *const *paths;
    size_t count;
} TsLibraryPaths;

// The bits of the integer that follows a host descriptor's buffer.
enum { TS_DESCRIPTOR_PADS_NAN = 1, TS_DESCRIPTOR_ROUNDS_TO_TF32 = 2 };

// Raises on what it cannot translate, leaving `builder->location` at the cause.
void ts_import_triton(TsBuilder *builder, const TsMlirModule *module, TsLibraryPaths libraries);

#endif
