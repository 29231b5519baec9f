// Where undefined lanes come from, and the uses of them that are faults. Each check that returns a
// truth value returns false if it ends the program.
#ifndef TILESAN_VM_UNDEFINED_H
#define TILESAN_VM_UNDEFINED_H

#include "vm/reach.h"

// In undefined_reads.c.

// Records the read, and a copy of its `blank`.
uint32_t ts_taint_for(TsTask *task, TsUndefinedRead read, bool is_unwritten);
// The taints of the lanes whose memory holds poison; NULL if none does. `loaded` may be NULL.
TsTile *ts_find_undefined(TsReach *reach, TsTile *loaded);
// The result of an access, with those taints on its active lanes, and its `other`'s on the rest.
TsTile *ts_taint_loaded(TsTask *task, TsStep step, TsTile *loaded, TsTile *taints);

// In undefined_uses.c.

// Of an instruction that the whole tile bears on. False also if it is to be dropped.
bool ts_may_use(TsTask *task, const TsInstruction *user, const TsTile *tile, TsUndefinedUse use);
// Of that many lanes from one read, which `user` sends to a result.
bool ts_check_result(TsTask *task, const TsInstruction *user, uint32_t taint, size_t lanes);
// Takes out of the mask the lanes that must be dropped.
bool ts_check_addressing(TsTask *task, TsStep step, TsTile **mask);
// Puts poison in the lanes of the value that are copies of it.
bool ts_check_stored(TsReach *reach, TsTile **value);
// Of an atomic. Gives the taints of the old values.
bool ts_check_updated(TsReach *reach, TsTile **taints);
// False also if the condition is to count as false, which ends a loop.
bool ts_may_branch(TsTask *task, const TsInstruction *branch, TsTile *condition);
// The condition that is left to judge; NULL if there is none.
TsTile *ts_check_assertion(TsTask *task, TsStep step);

#endif
