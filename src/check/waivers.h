// Findings that a project's settings or its baseline excuse.
#ifndef TILESAN_CHECK_WAIVERS_H
#define TILESAN_CHECK_WAIVERS_H

#include "check/finding.h"
#include "tilesan.h"

typedef struct {
    const tilesan_waiver *items;
    size_t count;
} TsWaivers;

// Sets `is_silenced` if a comment or a waiver says so, and else `is_known` if a waiver does.
void ts_excuse(TsWaivers waivers, TsFinding *finding);

#endif
