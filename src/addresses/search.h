#ifndef TILESAN_ADDRESSES_SEARCH_H
#define TILESAN_ADDRESSES_SEARCH_H

#include "vm/schedule.h"

// For a sliced kernel that writes nothing, when races are not looked for.
extern const TsScheduler ts_search;

#endif
