// A debugger that stops at errors and at probes, and reads all that it is shown.
#ifndef TILESAN_FUZZ_DEBUGGING_H
#define TILESAN_FUZZ_DEBUGGING_H

#include "tilesan.h"

// To one launch at a time.
void attach_debugger(tilesan_launch *launch);

#endif
