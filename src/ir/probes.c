#include "ir/probes.h"
#include "ir/gpu.h"

void ts_emit_probe(TsBuilder *builder, int64_t slot, int64_t tag, const TsReg *regs, size_t count,
                   TsPath ref) {
    if (slot < 0 || slot >= TS_MAX_INSTRUCTIONS || tag < 0 || count > TS_MAX_OPERANDS)
        ts_raise(builder->arena->trap, "malformed IR: a probe is out of range");
    TsKernel *kernel = builder->kernel;
    kernel->probe_slots =
        (size_t)slot < kernel->probe_slots ? kernel->probe_slots : (size_t)slot + 1;
    TsInstruction probe = {
        .op = TS_OP_PROBE, .operands = (TsReg *)regs, .operand_count = (uint8_t)count};
    ts_emit_ref_op(builder, NULL, probe,
                   (TsRefOperands){.ref = ref, .amount.value = tag, .bytes.value = slot});
}
