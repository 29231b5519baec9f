// Comments that silence findings: `# tilesan: ignore[KIND, ...]`.
#ifndef TILESAN_CHECK_SILENCE_H
#define TILESAN_CHECK_SILENCE_H

#include "check/finding.h"

// Reads the comments in the source's text.
void ts_find_silences(TsArena *arena, TsSource *source);

// Whether one stands on that line, or on a line that calls it.
bool ts_is_silent_at(const TsLocation *location, TsKind kind);
// The same, of either of the finding's lines.
bool ts_is_silenced(const TsFinding *finding);

#endif
