// A promise may be broken harmlessly in one program and harmfully in another. That is one fault.
#ifndef TILESAN_CHECK_SUPERSEDED_H
#define TILESAN_CHECK_SUPERSEDED_H

#include "check/finding.h"

// Whether it only warns of a promise for which another of the launch's findings is an error.
bool ts_is_superseded(const TsFindings *findings, const TsFinding *finding);

bool ts_same_location(const TsLocation *a, const TsLocation *b);

#endif
