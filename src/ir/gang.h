// A kernel that runs several neighbouring programs, the members of a gang, in step. Whatever
// depends on the program's first index gains a leading axis, with a place for each member, so the
// fixed cost of an instruction is paid once for all of them.
#ifndef TILESAN_IR_GANG_H
#define TILESAN_IR_GANG_H

#include "ir/ir.h"

// How many programs make a gang of the most useful size; less than 2 if there can be none.
int32_t ts_best_gang_size(TsArena *arena, const TsKernel *kernel);

// Its first program index is that of the first member. It shares all but code and registers with
// the kernel.
const TsKernel *ts_gang_kernel(TsArena *arena, const TsKernel *kernel, int32_t members);

#endif
