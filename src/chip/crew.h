// Runs the steps of a grid on several threads, where its first axes are "parallel".
#ifndef TILESAN_CHIP_CREW_H
#define TILESAN_CHIP_CREW_H

#include "chip/chip.h"

// As `ts_chips`, with the same results and findings.
extern const TsScheduler ts_crew;

// These are for a core whose chips have a `member`.

// Whether the step that it has come to is its own.
bool ts_takes_step(TsCore *core, TsStep step);
// Whether nobody has written out that output block before. If not, the crew breaks up.
bool ts_takes_block(TsCore *core, const TsArea *block);
// It has met something that may depend on the steps that it did not run.
void ts_break_up(TsCore *core);

#endif
