// What the checks of hints, of the other promises and of accesses share.
#ifndef TILESAN_VM_PROMISES_H
#define TILESAN_VM_PROMISES_H

#include "vm/task.h"

// In hints.c. Its `lanes` are 0 if the hint is true.
TsBreach ts_judge_hint(TsPool *pool, const TsBuffers *buffers, TsStep step);

// Reports the promise that misaligned a vector of that access, if one did. `harm` tells of the
// vector. False if it ends the launch.
bool ts_blame_promise(TsTask *task, const TsInstruction *access, TsMisalignment harm);

#endif
