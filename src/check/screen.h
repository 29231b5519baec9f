// The first stage of the search for races. It finds the spaces in which two programs touch the same
// cell and one of them writes, whatever orders them. If there is none, no program has seen
// another's work, so the launch has done what it would do in any order.
#ifndef TILESAN_CHECK_SCREEN_H
#define TILESAN_CHECK_SCREEN_H

#include "memory/buffers.h"

typedef struct TsScreen TsScreen;

// What one task's programs have touched. It belongs to the screen, and serves one thread.
typedef struct TsFootprint TsFootprint;

// These three fail only if memory ran out.
TsScreen *ts_screen_create(const TsBuffers *buffers);
TsFootprint *ts_new_footprint(TsScreen *screen);
bool ts_add_to_footprint(TsFootprint *footprint, TsOpcode access, const TsRuns *runs);

// Returns false if the screen has found something, which it may do only some programs later.
bool ts_close_footprint(TsFootprint *footprint);

// Forgets what the running program has touched.
void ts_discard_footprint(TsFootprint *footprint);

// The rest are called while no task runs.

// Judges all that is left. Unless the launch `is_over`, unfinished programs may touch more. Returns
// false if any space is contested.
bool ts_settle_screen(TsScreen *screen, bool is_over);
bool ts_is_contested(const TsScreen *screen, const TsSpace *space);
void ts_screen_destroy(TsScreen *screen);

#endif
