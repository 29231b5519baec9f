// A compiled snippet: steps over a file of 64-bit registers, which also holds its constants.
#ifndef TILESAN_DEVICE_PTX_PROGRAM_H
#define TILESAN_DEVICE_PTX_PROGRAM_H

#include "device/ptx.h"
#include "device/ptx_step.h"

// Registers that every program has.
enum {
    PTX_ZERO,
    PTX_SINK, // `_`
    PTX_CTAID,
    PTX_NCTAID = PTX_CTAID + 3,
    PTX_SMID = PTX_NCTAID + 3,
    PTX_NSMID,
    PTX_WARP_SIZE,
    PTX_CLOCK,
    PTX_CLOCK_HIGH,
    PTX_FIXED_REGISTERS,
    PTX_MAX_REGISTERS = 2048,
};

typedef struct {
    uint16_t index;
    int bits; // 1 for a predicate, and 0 for a constant, which fits any type
} TsPtxRegister;

typedef struct {
    TsPtxAccess access;
    const TsPtxType *type;
    size_t steps_before;
    uint16_t parts[3]; // the registers, by TsPtxPart; the last is also where a loaded value arrives
} TsPtxMemoryStep;

typedef struct {
    bool may_access;
    TsPtxOrder order;
    TS_LIST(TsPtxMemoryStep) accesses;
    TS_LIST(TsPtxStep) steps;
    TS_LIST(uint64_t) initial; // of the registers after the fixed ones
} TsPtxProgram;

uint16_t ts_ptx_add_register(TsArena *arena, TsPtxProgram *program, uint64_t initial);

// Fills in the type and the manner. False unless it is an `ld` or an `st` that we can run.
bool ts_ptx_find_access(const char *opcode, TsPtxMemoryStep *step);

// Adds what the instruction does, if it is a fence or a barrier.
void ts_ptx_add_order(const char *opcode, TsPtxOrder *order);

// Turns `needed`, an item for each register, from those that are needed after the steps into those
// that are needed before them.
void ts_ptx_trace_back(const TsPtxProgram *program, bool *needed);

// Appends the steps of `text`, in which $N is `operands[N]`.
void ts_ptx_parse(TsArena *arena, TsPtxProgram *program, const char *text,
                  const TsPtxRegister *operands, size_t operand_count);

#endif
