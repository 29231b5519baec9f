#include "device/ptx.h"

const TsPtx *ts_ptx_compile(TsArena *arena, const TsPtxSource *source) {
    ts_raise(arena->trap, "PTX `%.60s` is not supported", source->text);
}

void ts_ptx_run(const TsPtx *ptx, const TsPtxContext *context, const void *const *operands,
                void *const *results, size_t lanes) {
    (void)ptx, (void)context, (void)operands, (void)results, (void)lanes;
}
