#include "trace/witnesses.h"

#include "base/mix.h"
#include "check/superseded.h"

#include <stdlib.h>

// A loop may meet a witness's description any number of times.
enum { MOST_SPARED = 4 };

enum { ANY_ACTIVE = ~(1 << TS_LANE_MASKED | 1 << TS_LANE_PADDING) & 0xFF };

bool ts_is_listed(const TsFindings *findings, const TsFinding *finding) {
    return !finding->is_silenced && !finding->is_known && !ts_is_superseded(findings, finding);
}

static uint64_t with_text(uint64_t key, const char *text) {
    for (; text && *text; text++)
        key = ts_mix(key + (unsigned char)*text);
    return ts_mix(key);
}

static uint64_t key_of_place(const TsInstruction *instruction) {
    const TsLocation *at = instruction ? instruction->location : NULL;
    return at ? with_text((uint64_t)at->line << 32 | at->column, at->source->name) : 0;
}

uint64_t ts_fault_key(const TsTracer *tracer, const TsFinding *finding) {
    uint64_t key = key_of_place(finding->instruction) + key_of_place(ts_rival_of(finding)) +
                   2 * (uint64_t)finding->kind + finding->is_error;
    return with_text(with_text(key, tracer->kernel), ts_argument_of(finding));
}

typedef struct {
    const TsFinding *finding;
    TsWitness *items;
    size_t count;
} List;

// In the finding's own task, and not after it.
static TsWitness *add(List *list, TsWitnessRole role, const TsInstruction *instruction) {
    TsWitness *witness = &list->items[list->count++];
    *witness = (TsWitness){.role = role,
                           .instruction = instruction,
                           .task.where = list->finding->where,
                           .latest = list->finding->met.where.moment,
                           .event = TS_NO_EVENT};
    memcpy(witness->task.program, list->finding->program, sizeof witness->task.program);
    return witness;
}

static TsWitness *in_program(TsWitness *witness, const int32_t *program) {
    if (memcmp(witness->task.program, program, sizeof witness->task.program) == 0)
        return witness;
    memcpy(witness->task.program, program, sizeof witness->task.program);
    // A program with on-chip memory is a step too.
    memcpy(witness->task.where.step, program, sizeof witness->task.program);
    witness->latest = INT64_MAX;
    return witness;
}

static void with_lane(TsWitness *witness, unsigned states, const TsBuffer *buffer, int64_t offset) {
    witness->states = states;
    witness->has_address = buffer;
    witness->address = buffer ? ts_buffer_address(buffer) + (uint64_t)offset : 0;
}

static void add_race(List *list) {
    const TsFinding *race = list->finding;
    TsRaceCause cause = race->race.cause;
    const int32_t *rival =
        cause == TS_NO_BARRIER || cause == TS_SAME_STORE ? race->program : race->race.rival;
    TsWitness *own = add(list, TS_AS_FAULT, race->instruction);
    with_lane(in_program(add(list, TS_AS_RIVAL, race->other), rival), ANY_ACTIVE, race->buffer,
              race->lowest);
    if (cause == TS_UNFENCED_RELEASE) {
        in_program(own, rival);
        own = add(list, TS_AS_USE, race->race.evidence);
    }
    with_lane(own, ANY_ACTIVE, race->buffer, race->lowest);
}

static void add_wait(List *list, const TsWait *wait, const int32_t *program) {
    TsWitness *witness = add(list, list->count ? TS_AS_WAIT : TS_AS_FAULT, wait->instruction);
    in_program(witness, program);
    if (ts_ops[wait->instruction->op].form != TS_FORM_REF)
        with_lane(witness, ANY_ACTIVE, wait->buffer, wait->offset);
}

static void add_deadlock(List *list) {
    const TsDeadlock *deadlock = &list->finding->deadlock;
    for (size_t i = 0; i < deadlock->wait_count; i++) {
        const TsWait *wait = &deadlock->waits[i];
        add_wait(list, wait, wait->program);
        if (memcmp(wait->program, wait->last_program, sizeof wait->program) != 0)
            add_wait(list, wait, wait->last_program);
    }
}

// The lanes of which a finding at one access speaks.
static unsigned states_of(const TsFinding *finding) {
    switch (finding->kind) {
    case TS_OUT_OF_VIEW: return ts_state_bit(TS_LANE_OUT_OF_VIEW);
    case TS_OVERFLOW:
    case TS_OUT_OF_BOUNDS: return ts_state_bit(TS_LANE_STRAY);
    case TS_UNINITIALIZED:
        return ts_state_bit(finding->undefined.is_padding ? TS_LANE_MASKED : TS_LANE_UNDEFINED);
    default: return ANY_ACTIVE;
    }
}

static void add_of_pointers(List *list) {
    const TsFinding *finding = list->finding;
    TsWitness *own = add(list, TS_AS_FAULT, finding->instruction);
    bool is_padding = finding->kind == TS_UNINITIALIZED && finding->undefined.is_padding;
    if (ts_ops[finding->instruction->op].form == TS_FORM_ACCESS)
        with_lane(own, states_of(finding), is_padding ? NULL : finding->buffer, finding->lowest);
    if (finding->other && finding->kind != TS_OVERFLOW)
        add(list, TS_AS_USE, finding->other);
}

static bool is_on_refs(const TsInstruction *instruction) {
    return instruction && ts_ops[instruction->op].form == TS_FORM_REF;
}

static void add_deed(List *list, TsWitnessRole role, TsDeed deed, bool is_exact) {
    TsWitness *witness = add(list, role, deed.instruction);
    witness->task.where = deed.where;
    witness->latest = deed.where.moment;
    witness->is_exact = is_exact;
}

static void add_use(List *list, const TsInstruction *user) {
    add_deed(list, TS_AS_USE, (TsDeed){user, list->finding->met.where}, is_on_refs(user));
}

static void add_of_refs(List *list) {
    const TsFinding *finding = list->finding;
    const TsConflict *conflict = &finding->conflict;
    if (finding->kind == TS_DEADLOCK) {
        for (size_t i = 0; i < finding->stalls.count; i++)
            add_deed(list, i ? TS_AS_WAIT : TS_AS_FAULT, finding->stalls.items[i].deed, false);
        return;
    }
    add_deed(list, TS_AS_FAULT, (TsDeed){finding->instruction, finding->where}, true);
    if (finding->kind != TS_RACE && finding->kind != TS_OUTPUT_REVISIT) {
        if (finding->other)
            add_use(list, finding->other);
        return;
    }
    add_deed(list, TS_AS_RIVAL, (TsDeed){finding->other, conflict->rival}, true);
    if (conflict->cause == TS_CARRIED_OVER)
        add_use(list, finding->met.instruction);
    if (conflict->wait)
        add(list, TS_AS_WAIT, conflict->wait)->task.where = finding->met.where;
}

// A fault that is plain from the text has none.
static size_t list_witnesses(const TsFinding *finding, TsWitness *witnesses) {
    List list = {finding, witnesses, 0};
    if (!finding->where.is_known && !finding->met.instruction)
        return 0;
    if (finding->kind == TS_DEADLOCK && !finding->area)
        add_deadlock(&list);
    else if (finding->kind != TS_NAN && (finding->area || is_on_refs(finding->instruction)))
        add_of_refs(&list);
    else if (finding->kind == TS_RACE)
        add_race(&list);
    else
        add_of_pointers(&list);
    return list.count;
}

// On any device, core or thread.
static bool is_same_program(const TsTracedTask *a, const TsTracedTask *b) {
    if (!a->where.is_known || !b->where.is_known)
        return ts_same_task(a, b);
    return a->where.is_after_grid == b->where.is_after_grid &&
           memcmp(a->where.step, b->where.step, sizeof a->where.step) == 0;
}

static bool describes(const TsWitness *witness, const TsInstruction *instruction,
                      const TsTracedTask *task) {
    const TsInstruction *wanted = witness->instruction;
    if (witness->is_exact)
        return task->where.moment == witness->latest && ts_same_task(task, &witness->task);
    // The event of an atomic on a ref is its write.
    bool is_its_write = is_on_refs(wanted) && wanted->refs && wanted->refs->is_atomic &&
                        instruction && ts_same_location(instruction->location, wanted->location);
    return (!wanted || instruction == wanted || is_its_write) &&
           task->where.moment <= witness->latest &&
           (witness->latest == INT64_MAX ? is_same_program : ts_same_task)(task, &witness->task);
}

static bool describes_alias(const TsWitness *witness, const TsDeed *alias) {
    return alias->instruction &&
           describes(witness, alias->instruction, &(TsTracedTask){.where = alias->where});
}

static bool has_lane_for(const TsTracer *tracer, const TsWitness *witness, const TsSpread *lanes) {
    return !witness->states ||
           (lanes && ts_has_lane_at(lanes, tracer->buffers, witness->states,
                                    witness->has_address ? &witness->address : NULL));
}

// The last before `end` that has the lane, or else the last that is at the right place.
static int64_t find(const TsTracer *tracer, const TsEvents *events, const TsWitness *witness,
                    int64_t end) {
    int64_t fallback = TS_NO_EVENT;
    for (int64_t index = end; index--;) {
        const TsKeptEvent *record = ts_event_at(events, index);
        bool is_own = describes(witness, record->instruction, &record->task);
        if (!is_own && !describes_alias(witness, &record->alias))
            continue;
        TsSpread lanes;
        bool has_lanes = ts_lanes_of_event(events, record, is_own ? TS_TARGET : TS_SOURCE, &lanes);
        if (has_lane_for(tracer, witness, has_lanes ? &lanes : NULL))
            return index;
        // Where events are missing, so may the right one be.
        fallback = fallback == TS_NO_EVENT && !events->dropped ? index : fallback;
    }
    return fallback;
}

// A report has a line for each place where cores wait; a trace has room for more of the cores.
static size_t add_other_waits(const TsEvents *events, TsWitness *witnesses, size_t count) {
    for (int64_t index = 0; index < events->count && count < TS_MOST_WITNESSES; index++) {
        const TsKeptEvent *record = ts_event_at(events, index);
        bool is_new = record->kind == TS_EVENT_WAIT && record->flags & TS_EVENT_UNFINISHED;
        for (size_t i = 0; is_new && i < count; i++)
            is_new = witnesses[i].event != index;
        if (is_new)
            witnesses[count++] = (TsWitness){.role = TS_AS_WAIT, .event = index};
    }
    return count;
}

size_t ts_find_witnesses(const TsTracer *tracer, const TsEvents *events, const TsFinding *finding,
                         TsWitness *witnesses) {
    size_t count = list_witnesses(finding, witnesses);
    bool is_own_rival =
        finding->kind == TS_RACE && !finding->area && finding->race.cause == TS_SAME_STORE;
    bool is_shown = false;
    for (TsWitness *each = witnesses; each < witnesses + count; each++) {
        bool is_earlier =
            each->role == TS_AS_RIVAL && !each->is_exact && witnesses[0].event != TS_NO_EVENT;
        each->event = find(tracer, events, each,
                           is_earlier ? witnesses[0].event + is_own_rival : events->count);
        is_shown |= each->event != TS_NO_EVENT;
    }
    if (finding->kind == TS_DEADLOCK && is_shown)
        return add_other_waits(events, witnesses, count);
    if (is_shown || !count)
        return count;
    List list = {finding, witnesses, count};
    TsWitness *before = add(&list, TS_AS_BEFORE, NULL);
    before->latest--;
    before->event = events->dropped ? TS_NO_EVENT : find(tracer, events, before, events->count);
    return list.count;
}

static bool has_events(const TsEvents *events, const TsTracedTask *task) {
    for (int64_t index = events->count; index--;)
        if (ts_same_task(&ts_event_at(events, index)->task, task))
            return true;
    return false;
}

static bool is_news(const TsTracer *tracer, const TsFindings *findings, const TsFinding *finding) {
    if (!ts_is_listed(findings, finding))
        return false;
    uint64_t key = ts_fault_key(tracer, finding);
    for (int64_t i = 0; i < tracer->sample.shown_count; i++)
        if (tracer->sample.shown[i] == key)
            return false;
    return true;
}

bool ts_summon_witnesses(TsTracer *tracer, const TsEvents *events, const TsFindings *findings) {
    if (tracer->witnesses || !tracer->can_run_again || !findings->count)
        return false;
    TsWitness *all = calloc(findings->count, TS_MOST_WITNESSES * sizeof *all);
    size_t count = 0;
    for (size_t i = 0; all && i < findings->count; i++)
        if (is_news(tracer, findings, &findings->items[i]))
            count += list_witnesses(&findings->items[i], all + count);
    bool lacks_one = false;
    for (size_t i = 0; !lacks_one && i < count; i++)
        lacks_one = events->dropped ||
                    (all[i].is_exact ? find(tracer, events, &all[i], events->count) == TS_NO_EVENT
                                     : !has_events(events, &all[i].task));
    if (!lacks_one) {
        free(all);
        return false;
    }
    tracer->witnesses = all;
    tracer->witness_count = count;
    return true;
}

void ts_forget_pass(TsTracer *tracer, TsEvents *events) {
    ts_clear_events(events);
    for (size_t i = 0; i < tracer->witness_count; i++)
        tracer->witnesses[i].spared = 0;
}

void ts_dismiss_witnesses(TsTracer *tracer) {
    free(tracer->witnesses);
    tracer->witnesses = NULL;
    tracer->witness_count = 0;
}

bool ts_is_named(const TsTracer *tracer, const TsTracedTask *task) {
    for (size_t i = 0; i < tracer->witness_count; i++)
        if (is_same_program(&tracer->witnesses[i].task, task))
            return true;
    return false;
}

// The two sides of a GPU's copy are recorded one after the other, and a finding names only one.
static bool may_be_other_side(const TsWitness *witness, const TsEvent *event) {
    return witness->is_exact && event->kind <= TS_EVENT_ATOMIC &&
           llabs(event->task.where.moment - witness->latest) == 1 &&
           ts_same_location(event->instruction->location, witness->instruction->location) &&
           ts_same_task(&witness->task, &event->task);
}

// Only the thread that runs a witness's task writes to it.
TsBudget ts_budget_for(const TsTracer *tracer, const TsEvent *event) {
    TsBudget room = TS_OF_SAMPLE;
    for (size_t i = 0; i < tracer->witness_count; i++) {
        TsWitness *witness = &tracer->witnesses[i];
        if (room == TS_OF_SAMPLE && is_same_program(&witness->task, &event->task))
            room = TS_OF_NAMED;
        if (witness->instruction && may_be_other_side(witness, event))
            room = TS_OF_WITNESS;
        if (!describes(witness, event->instruction, &event->task) &&
            !describes_alias(witness, &event->alias))
            continue;
        bool is_last = event->task.where.moment >= witness->latest - 1;
        if (is_last ||
            (witness->spared < MOST_SPARED && has_lane_for(tracer, witness, event->lanes))) {
            witness->spared++;
            room = TS_OF_WITNESS;
        }
    }
    return room;
}
