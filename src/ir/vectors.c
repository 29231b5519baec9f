#include "ir/ir.h"

void ts_find_vectors(TsArena *arena, TsKernel *kernel) {
    (void)arena;
    (void)kernel;
}
