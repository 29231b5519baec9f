// What stands behind the public header's kernels and launches.
#ifndef TILESAN_API_HANDLES_H
#define TILESAN_API_HANDLES_H

#include "addresses/addresses.h"
#include "capture/record.h"
#include "report/report.h"
#include "tilesan.h"

struct tilesan_kernel {
    TsTrap trap; // its message says why the import failed
    TsArena arena;
    TsKernelText given;
    TsKernel ir;
    bool is_imported;
    const TsLocation *failed_at;
};

typedef struct TsRoom TsRoom;

struct tilesan_launch {
    TsTrap trap;
    TsArena arena;
    const tilesan_kernel *kernel;
    TsJob job;
    TsLaunchFacts facts;
    size_t argument_count;
    bool is_sealed;
    TsAddresses addresses;
    TsPasses passes;
    TsLog log;
    TsSettings settings;
    TsRecord *record;          // NULL unless it is wanted
    TsRoom *rooms;             // the copies of storages that it owns
    struct TsTracing *tracing; // NULL unless it is wanted
};

tilesan_status ts_launch_status(const tilesan_launch *launch);

#endif
