// One fault is one finding, even where a launch meets it in two ways.
#ifndef TILESAN_CHECK_SUPERSEDED_H
#define TILESAN_CHECK_SUPERSEDED_H

#include "check/finding.h"

// Whether another of the launch's findings tells of its cause, or of worse harm from the same one.
bool ts_is_superseded(const TsFindings *findings, const TsFinding *finding);

bool ts_same_location(const TsLocation *a, const TsLocation *b);

#endif
