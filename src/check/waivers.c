#include "check/waivers.h"

#include "check/silence.h"

static bool is_at(const TsInstruction *instruction, tilesan_place place) {
    const TsLocation *at = instruction ? instruction->location : NULL;
    return !place.file || (at && at->line >= place.first_line && at->line <= place.last_line &&
                           strcmp(place.file, at->source->name) == 0);
}

static bool covers(const tilesan_waiver *waiver, const TsFinding *finding) {
    if (!((finding->is_error ? waiver->errors : waiver->warnings) & ts_kind_bit(finding->kind)))
        return false;
    // Either of a race's two accesses may come first.
    const TsInstruction *own = finding->instruction, *rival = ts_rival_of(finding);
    if (!(is_at(own, waiver->place) && is_at(rival, waiver->rival)) &&
        !(rival && is_at(rival, waiver->place) && is_at(own, waiver->rival)))
        return false;
    const char *argument = ts_argument_of(finding);
    return !waiver->argument || (argument && strcmp(argument, waiver->argument) == 0);
}

// A warning about how a compiler wrote its kernel, which the user could do nothing about.
static bool is_compilers_choice(const TsFinding *finding) {
    const TsLocation *at = finding->instruction ? finding->instruction->location : NULL;
    return at && at->is_sealed && !finding->is_error &&
           (finding->kind == TS_MISALIGNED || finding->kind == TS_RACE ||
            (finding->kind == TS_UNINITIALIZED && finding->undefined.is_padding));
}

void ts_excuse(TsWaivers waivers, TsFinding *finding) {
    bool is_known = false;
    finding->is_silenced |= ts_is_silenced(finding) || is_compilers_choice(finding);
    for (size_t i = 0; i < waivers.count && !finding->is_silenced; i++) {
        if (covers(&waivers.items[i], finding)) {
            finding->is_silenced = !waivers.items[i].is_known;
            is_known = true;
        }
    }
    finding->is_known = is_known && !finding->is_silenced;
}
