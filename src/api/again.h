// Makes a launch again, from what it kept under TILESAN_RECORD. The exported function is private
// to the Python package.
#ifndef TILESAN_API_AGAIN_H
#define TILESAN_API_AGAIN_H

#include "api/handles.h"

// A launch that has not begun, and has been given all that `launch` was, with its storages as they
// were before it ran. It writes only to copies. Its options may still be set.
//
// `kernel` is NULL, or another import of the same text. `launch` must outlive the new one, and so
// must its storages, unchanged since it ran. Returns NULL if `launch` has not
// been run under TILESAN_RECORD, or if memory ran out.
TILESAN_API tilesan_launch *tilesan_launch_again(const tilesan_launch *launch,
                                                 const tilesan_kernel *kernel);

// Just before a recorded launch first runs, whether or not it has failed.
void ts_close_record(tilesan_launch *launch);

bool ts_has_whole_record(const tilesan_launch *launch);

// Writes `bytes` of what the region held before the launch, from `offset` on.
void ts_copy_original(const tilesan_launch *launch, const TsRegion *region, size_t offset,
                      size_t bytes, char *to);

// Gives a new launch the memory of a region; NULL if memory ran out.
typedef char *TsPlacer(tilesan_launch *launch, const void *owner, const TsRegion *region);

// A launch that has been given all this; NULL if memory ran out. `owner` goes to `place`.
tilesan_launch *ts_launch_from(const tilesan_kernel *kernel, const TsSettings *settings,
                               const TsLaunchFacts *facts, const TsRecord *record, TsPlacer *place,
                               const void *owner);

// Zeros for a copy of the region, which last as long as the launch; NULL if memory ran out.
char *ts_room_for(tilesan_launch *launch, const TsRegion *region);
void ts_free_rooms(tilesan_launch *launch);

#endif
