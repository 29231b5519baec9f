#include "check/silence.h"

#include <strings.h>

// Brackets that nest deeper than this are not followed.
enum { MOST_DEPTH = 64 };

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

// NULL unless the text goes on with that word.
static const char *after(const char *at, const char *word) {
    at = at ? skip_blanks(at) : NULL;
    return at && strncasecmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static TsKinds kinds_in_list(const char *at) {
    TsKinds kinds = 0;
    for (; at; at = after(at, ",")) {
        at = skip_blanks(at);
        size_t length = strcspn(at, ",] \t\r\n");
        for (TsKind kind = TS_CLEAN + 1; kind < TS_KIND_COUNT; kind++)
            if (after(at, ts_kind_names[kind]) == at + length)
                kinds |= ts_kind_bit(kind);
        at += length;
    }
    return kinds;
}

// Other tools' comments may come first on the line.
static TsKinds kinds_in_comment(const char *at, const char *end) {
    TsKinds kinds = 0;
    for (; at < end; at++)
        if (*at == '#')
            kinds |=
                kinds_in_list(after(after(after(after(at + 1, "tilesan"), ":"), "ignore"), "["));
    return kinds;
}

// Returns the end of the Python string that starts there.
static const char *skip_string(const char *at, uint32_t *line) {
    const char *quote = at;
    size_t width = at[1] == *at && at[2] == *at ? 3 : 1;
    for (at += width; *at && strncmp(at, quote, width) != 0; at++) {
        at += *at == '\\' && at[1];
        *line += *at == '\n';
    }
    return *at ? at + width : at;
}

// Formatters move a comment to the end of a long call, so one there covers every line of the
// brackets that have just closed.
void ts_find_silences(TsArena *arena, TsSource *source) {
    source->silences.count = 0;
    if (!source->text || !strcasestr(source->text, "tilesan"))
        return;
    uint32_t line = 1, opened_at[MOST_DEPTH], first_closed = 1;
    size_t depth = 0;
    for (const char *at = source->text; *at;) {
        if (*at == '"' || *at == '\'') {
            at = skip_string(at, &line);
        } else if (*at == '#') {
            const char *end = at + strcspn(at, "\n");
            TsKinds kinds = kinds_in_comment(at, end);
            if (kinds)
                TS_PUSH(arena, source->silences, ((TsSilence){first_closed, line, kinds}));
            at = end;
        } else {
            if (*at == '\n')
                first_closed = ++line;
            else if (strchr("([{", *at) && depth++ < MOST_DEPTH)
                opened_at[depth - 1] = line;
            else if (strchr(")]}", *at) && depth && --depth < MOST_DEPTH &&
                     opened_at[depth] < first_closed)
                first_closed = opened_at[depth];
            at++;
        }
    }
}

bool ts_is_silent_at(const TsLocation *location, TsKind kind) {
    for (const TsLocation *at = location; at; at = at->caller) {
        for (size_t i = 0; i < at->source->silences.count; i++) {
            TsSilence silence = at->source->silences.items[i];
            if (silence.kinds & ts_kind_bit(kind) && at->line >= silence.first_line &&
                at->line <= silence.last_line)
                return true;
        }
    }
    return false;
}

static bool is_silent_at(const TsInstruction *instruction, TsKind kind) {
    return instruction && ts_is_silent_at(instruction->location, kind);
}

bool ts_is_silenced(const TsFinding *finding) {
    return is_silent_at(finding->instruction, finding->kind) ||
           is_silent_at(finding->other, finding->kind);
}
