// On Pallas's Triton back end, a block is a view: the part of an array that the block covers.
#ifndef TILESAN_CHIP_BLOCK_VIEWS_H
#define TILESAN_CHIP_BLOCK_VIEWS_H

#include "chip/paths.h"

// Makes the finding speak of the active lanes, and of the block or the array that they leave. False
// if the block lies wholly outside, and has been reported for that.
bool ts_explain_overrun(const TsCore *core, const TsReached *reached, TsFinding *finding);

#endif
