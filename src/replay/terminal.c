#include "terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool wants_colour(void) {
    const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           !(refusal && *refusal);
}

// How many bytes the control character there has in UTF-8; 0 if there is none.
static int control_bytes(const char *text) {
    unsigned char first = (unsigned char)text[0];
    if (first == 0xC2)
        return ((unsigned char)text[1] & 0xE0) == 0x80 ? 2 : 0;
    return iscntrl(first) && first != '\n' && first != '\t';
}

void write_visibly(FILE *stream, const char *text) {
    while (*text) {
        size_t plain = 0;
        while (text[plain] && !control_bytes(text + plain))
            plain++;
        fwrite(text, 1, plain, stream);
        text += plain;
        if (*text) {
            text += control_bytes(text);
            fprintf(stream, "\\x%02x", (unsigned char)text[-1]);
        }
    }
    fflush(stream);
}

int complain(const char *subject, const char *problem) {
    fputs("tilesan-replay: ", stderr);
    write_visibly(stderr, subject);
    fprintf(stderr, ": %s\n", problem);
    return REFUSED;
}
