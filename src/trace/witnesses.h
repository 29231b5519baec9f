// Ties findings to events. A witness describes an event that would show a finding.
#ifndef TILESAN_TRACE_WITNESSES_H
#define TILESAN_TRACE_WITNESSES_H

#include "check/finding.h"
#include "trace/recorder.h"

typedef enum { TS_AS_FAULT, TS_AS_RIVAL, TS_AS_USE, TS_AS_WAIT, TS_AS_BEFORE } TsWitnessRole;

typedef struct TsWitness {
    TsWitnessRole role;
    const TsInstruction *instruction; // NULL for any
    TsTracedTask task;
    int64_t latest;  // its moment is no later
    bool is_exact;   // it has just that moment, whatever its instruction
    unsigned states; // it should have a lane in one of these, a bit each; 0 if it need not
    bool has_address;
    uint64_t address; // which that lane holds
    int spared;       // events that were kept for it, whatever the cap
    int64_t event;    // once it is found; else TS_NO_EVENT
} TsWitness;

enum { TS_MOST_WITNESSES = TS_MOST_SHOWN_WAITS + 12 };

// Whether it is in the report's `findings`.
bool ts_is_listed(const TsFindings *findings, const TsFinding *finding);
// The same for every launch that meets that fault.
uint64_t ts_fault_key(const TsTracer *tracer, const TsFinding *finding);

// Lists them, each with the event that fits it best. Returns their number.
size_t ts_find_witnesses(const TsTracer *tracer, const TsEvents *events, const TsFinding *finding,
                         TsWitness *witnesses);

// Once a pass has ended: whether another must trace what the findings name. Only one ever does.
bool ts_summon_witnesses(TsTracer *tracer, const TsEvents *events, const TsFindings *findings);
// When a pass is undone.
void ts_forget_pass(TsTracer *tracer, TsEvents *events);
void ts_dismiss_witnesses(TsTracer *tracer);

// For that pass.
bool ts_is_named(const TsTracer *tracer, const TsTracedTask *task);
TsBudget ts_budget_for(const TsTracer *tracer, const TsEvent *event);

#endif
