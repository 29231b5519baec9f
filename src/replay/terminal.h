// How tilesan-replay speaks to its user.
#ifndef TILESAN_REPLAY_TERMINAL_H
#define TILESAN_REPLAY_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

// The exit status for a bad command line, or a file that cannot be read or written.
enum { REFUSED = 2 };

// On standard error.
bool wants_colour(void);

// So that a terminal shows someone else's text, and does not obey it. Tabs and newlines stay.
void write_visibly(FILE *stream, const char *text);

// Writes "tilesan-replay: SUBJECT: PROBLEM" to standard error, and returns REFUSED.
int complain(const char *subject, const char *problem);

#endif
