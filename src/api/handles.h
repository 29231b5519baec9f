// What stands behind the public header's kernels and launches.
#ifndef TILESAN_API_HANDLES_H
#define TILESAN_API_HANDLES_H

#include "addresses/addresses.h"
#include "report/report.h"
#include "tilesan.h"

struct tilesan_kernel {
    TsTrap trap; // its message says why the import failed
    TsArena arena;
    TsKernel ir;
    bool is_imported;
    const TsLocation *failed_at;
};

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
};

tilesan_status ts_launch_status(const tilesan_launch *launch);

#endif
