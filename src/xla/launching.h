// Runs the launch that the devices of a meeting have come for.
#ifndef TS_XLA_LAUNCHING_H
#define TS_XLA_LAUNCHING_H

#include "xla/meeting.h"

// Posts what the launch prints, and then the launch. If it did not finish, stops the module and
// returns false.
bool ts_launch_meeting(TsXlaModule *module, const TsMeeting *meeting);

// For a call that is skipped: whatever XLA computes next should not depend on stale memory.
void ts_zero_results(const TsArrival *arrival);

#endif
