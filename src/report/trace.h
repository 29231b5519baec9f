// A launch's part of a trace (docs/traces.md). Its tables are in trace_tables.c.
#ifndef TILESAN_REPORT_TRACE_H
#define TILESAN_REPORT_TRACE_H

#include "report/report.h"
#include "trace/witnesses.h"

typedef struct {
    const TsLaunchFacts *facts;
    const TsTracer *tracer;
    const TsEvents *events;
    const TsFindings *findings;
    const int32_t *grid;
    int grid_rank;
    const char *status;
    bool is_sliced;
    bool is_lean; // keep only the events that show its findings
} TsTracedLaunch;

typedef struct {
    TsText fields; // of its object in trace.json, without the braces
    TsText events, own_lanes;
    const TsText *lanes; // its own, unless the recorder's will do
    int64_t dropped;
} TsTracePart;

// Raises the scratch report's trap if memory runs out, unless a text has failed instead.
void ts_write_trace(TsTracePart *part, TsReport *scratch, const TsTracedLaunch *launch);

// Numbers tensors, sites and tasks in the order in which they are met.
typedef struct {
    TsReport *scratch;
    const TsLaunchFacts *facts;
    TsTable known;
    int32_t *of_origins; // counted from 1
    TS_LIST(TsTracedTensor) tensors;
    TS_LIST(const TsKeptEvent *) sites;
    TS_LIST(const TsKeptEvent *) tasks;
    int32_t last_task;
} TsTraceTables;

// Lists the launch's arguments first.
void ts_start_tables(TsTraceTables *tables, TsReport *scratch, const TsLaunchFacts *facts);
// -1 if there is none.
int32_t ts_number_tensor(TsTraceTables *tables, TsTracedTensor tensor);
int32_t ts_number_site(TsTraceTables *tables, const TsKeptEvent *record);
int32_t ts_number_task(TsTraceTables *tables, const TsKeptEvent *record);
void ts_write_tables(TsText *text, TsTraceTables *tables);

#endif
