#include "vm/undefined.h"

#include "memory/poison.h"
#include "vm/taints.h"

typedef struct {
    uint32_t taint; // 0 if there is none
    size_t lane;    // the first that has it
    size_t lanes;   // that come from the same read
} Worst;

typedef enum { PASSES, DROPS, ENDS } Verdict;

// Of the lanes that the mask, which may be NULL, lets through, and that have come to that stage.
static Worst worst_of(TsPool *pool, const TsTile *tile, TsTile *mask, TsStage least) {
    Worst worst = {0};
    if (!tile->shadow || (tile->taint && (ts_stage_of(tile->taint) < least ||
                                          (mask && ts_surely_implies(mask, tile->shadow)))))
        return worst;
    uint32_t *taints = ts_marks(ts_taints_of(pool, tile));
    const char *is_active = mask ? ts_packed(pool, mask)->data : NULL;
    size_t count = tile->type->lanes;
    for (size_t lane = 0; lane < count; lane++) {
        taints[lane] *= (!is_active || is_active[lane]) && ts_stage_of(taints[lane]) >= least;
        if (taints[lane] > worst.taint)
            worst = (Worst){.taint = taints[lane], .lane = lane};
    }
    for (size_t lane = 0; worst.taint && lane < count; lane++)
        worst.lanes += taints[lane] && ts_read_of(taints[lane]) == ts_read_of(worst.taint);
    return worst;
}

// A value that another step of a "parallel" axis left is undefined only because of that race.
static void add_blank(TsFinding *finding, const TsBlank *blank, TsUndefinedUse use) {
    finding->area = blank->area;
    finding->box = blank->box;
    finding->blank = blank->cause;
    finding->where = blank->where;
    if (blank->cause != TS_STALE)
        return;
    finding->kind = TS_RACE;
    finding->is_error = use == TS_STORED_COMPUTED ? blank->is_whole : use != TS_STORED_COPIED;
    finding->other = blank->writer.instruction;
    finding->conflict =
        (TsConflict){TS_CARRIED_OVER, .rival = blank->writer.where, .rival_writes = true};
}

static Verdict report(TsTask *task, const TsInstruction *user, Worst worst, TsUndefinedUse use) {
    if (!worst.taint)
        return PASSES;
    const TsUndefinedRead *read = &task->undefined_reads.items[ts_read_of(worst.taint)];
    TsFinding finding = {.kind = TS_UNINITIALIZED,
                         .is_error = read->is_unwritten && use != TS_STORED_COMPUTED,
                         .instruction = read->instruction,
                         .other = user,
                         .tile = read->tile,
                         .lane = read->lane,
                         .lanes = read->is_unwritten ? read->lanes : worst.lanes,
                         .buffer = read->buffer,
                         .lowest = read->lowest,
                         .highest = read->highest,
                         .undefined = {use, !read->is_unwritten, worst.lanes}};
    if (read->blank)
        add_blank(&finding, read->blank, use);
    if (!ts_found(task, &finding))
        return ENDS;
    return finding.is_error && !finding.is_silenced ? DROPS : PASSES;
}

// The mask, less the lanes in which the tile comes from unwritten memory.
static TsTile *without_unwritten(TsPool *pool, TsTile *mask, const TsTile *tile) {
    const uint32_t *taints = ts_marks(ts_taints_of(pool, tile));
    mask = ts_copied(pool, mask);
    for (size_t lane = 0; lane < tile->type->lanes; lane++)
        mask->data[lane] = (char)(mask->data[lane] && !(taints[lane] & TS_UNWRITTEN));
    return ts_settled(pool, mask);
}

bool ts_check_addressing(TsTask *task, TsStep step, TsTile **mask) {
    TsPool *pool = &task->engine->pool;
    const TsTile *deciders[] = {*mask, step.operands[TS_OFFSET], step.operands[TS_ORIGIN]};
    for (size_t i = 0; i < TS_COUNT(deciders); i++) {
        Worst worst = worst_of(pool, deciders[i], i ? *mask : NULL, TS_COPIED);
        // The compiler drops a dead load, so its lanes need only be kept from the other checks.
        Verdict verdict =
            ts_is_dead_load(step.instruction)
                ? (worst.taint ? DROPS : PASSES)
                : report(task, step.instruction, worst, i ? TS_DECIDES_ADDRESS : TS_DECIDES_MASK);
        if (verdict == ENDS)
            return false;
        if (verdict == DROPS)
            *mask = without_unwritten(pool, *mask, deciders[i]);
    }
    return true;
}

static TsUndefinedUse use_when_stored(const TsReach *reach, Worst worst) {
    const TsBuffer *source = reach->task->undefined_reads.items[ts_read_of(worst.taint)].buffer;
    int64_t offset;
    switch (ts_stage_of(worst.taint)) {
    case TS_MIXED: return TS_STORED_MIXED;
    case TS_ACCUMULATED: return TS_STORED_ACCUMULATED;
    case TS_ADDED:
        return source->space &&
                       source->space == ts_buffer_of_lane(reach, worst.lane, &offset)->space
                   ? TS_STORED_ACCUMULATED
                   : TS_STORED_COMPUTED;
    default: return TS_STORED_COMPUTED;
    }
}

static int64_t poison_for(const TsReach *reach, size_t lane) {
    if (reach->step.type->bytes > 1 || !ts_place_of_lane(reach, lane))
        return TS_POISON;
    int64_t offset;
    const TsBuffer *target = ts_buffer_of_lane(reach, lane, &offset);
    return ts_poison_byte(target->start + offset);
}

// A cast has changed the bits of a copy. Padding stays the zero that a GPU gives, and what was
// computed stays as it is, since it has been reported once and may be right in some of its bits.
static TsTile *with_poison(const TsReach *reach, TsTile *value) {
    TsPool *pool = &reach->task->engine->pool;
    int bytes = value->type->bytes;
    if (value->taint)
        return value;
    const uint32_t *taints = ts_marks(ts_packed(pool, value->shadow));
    TsTile *poisoned = ts_copied(pool, value);
    for (size_t lane = 0; lane < value->type->lanes; lane++)
        if (taints[lane] & TS_UNWRITTEN && ts_stage_of(taints[lane]) == TS_COPIED)
            ts_lane_write(poisoned->data + lane * (size_t)bytes, bytes, poison_for(reach, lane));
    poisoned->shadow = ts_retain(value->shadow);
    poisoned->taint = 0;
    poisoned->nans = ts_retain(value->nans);
    return poisoned;
}

bool ts_check_stored(TsReach *reach, TsTile **value) {
    TsTask *task = reach->task;
    TsPool *pool = &task->engine->pool;
    const TsInstruction *access = reach->step.instruction;
    TsTile *mask = reach->step.operands[TS_MASK];
    if (access->operand_count > TS_EXPECTED &&
        report(task, access, worst_of(pool, reach->step.operands[TS_EXPECTED], mask, TS_COPIED),
               TS_DECIDES_SWAP) == ENDS)
        return false;
    if (!(*value)->shadow)
        return true;
    bool copies = access->op == TS_OP_STORE || access->access.atomic >= TS_ATOMIC_EXCHANGE;
    Worst worst = worst_of(pool, *value, mask, copies ? TS_COMPUTED : TS_COPIED);
    if (worst.taint && report(task, access, worst, use_when_stored(reach, worst)) == ENDS)
        return false;
    *value = copies ? with_poison(reach, *value) : *value;
    return true;
}

bool ts_check_updated(TsReach *reach, TsTile **taints) {
    const TsInstruction *access = reach->step.instruction;
    *taints = access->op == TS_OP_ATOMIC ? ts_find_undefined(reach, NULL) : NULL;
    if (!*taints || access->access.atomic == TS_ATOMIC_EXCHANGE)
        return true;
    TsPool *pool = &reach->task->engine->pool;
    TsTile *olds = ts_with_taints(pool, ts_uniform(pool, reach->step.type, 0), *taints);
    *taints = NULL; // one fault is one finding
    return report(reach->task, access, worst_of(pool, olds, NULL, TS_COPIED),
                  access->access.atomic == TS_ATOMIC_CAS ? TS_DECIDES_SWAP
                                                         : TS_STORED_ACCUMULATED) != ENDS;
}

bool ts_may_use(TsTask *task, const TsInstruction *user, const TsTile *tile, TsUndefinedUse use) {
    return report(task, user, worst_of(&task->engine->pool, tile, NULL, TS_COPIED), use) == PASSES;
}

bool ts_check_result(TsTask *task, const TsInstruction *user, uint32_t taint, size_t lanes) {
    static const TsUndefinedUse uses[] = {
        [TS_COPIED] = TS_STORED_COPIED,  [TS_COMPUTED] = TS_STORED_COMPUTED,
        [TS_ADDED] = TS_STORED_COMPUTED, [TS_ACCUMULATED] = TS_STORED_ACCUMULATED,
        [TS_MIXED] = TS_STORED_MIXED,
    };
    return report(task, user, (Worst){taint, 0, lanes}, uses[ts_stage_of(taint)]) != ENDS;
}

// A body runs on every lane, also on those that are dropped afterwards.
bool ts_may_branch(TsTask *task, const TsInstruction *branch, TsTile *condition) {
    return branch->role == TS_ROLE_BODY || ts_may_use(task, branch, condition, TS_DECIDES_BRANCH);
}

TsTile *ts_check_assertion(TsTask *task, TsStep step) {
    TsTile *condition = step.operands[0];
    return ts_may_use(task, step.instruction, condition, TS_DECIDES_ASSERTION) ? condition : NULL;
}
