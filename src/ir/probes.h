// A kernel that is imported for the debugger has a probe before each statement and after each
// assignment. A probe keeps its operands in a slot of its task; only the Python package, which made
// the text, knows what the slots and the tags stand for.
#ifndef TILESAN_IR_PROBES_H
#define TILESAN_IR_PROBES_H

#include "ir/builder.h"
#include "ir/refs.h"

// Keeps the registers, or else the ref. The numbers are as the text gives them.
void ts_emit_probe(TsBuilder *builder, int64_t slot, int64_t tag, const TsReg *regs, size_t count,
                   TsPath ref);

static inline size_t ts_probe_slot(const TsInstruction *probe) {
    return (size_t)probe->refs->bytes.value;
}

static inline int64_t ts_probe_tag(const TsInstruction *probe) {
    return probe->refs->amount.value;
}

#endif
