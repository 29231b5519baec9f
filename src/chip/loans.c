#include "chip/loans.h"

#include "chip/errands.h"

enum { LEAST_BYTES = 2048, MOST_LOANS = 8 };

// A window without its axes of size 1.
typedef struct {
    int rank, lane_bytes;
    int32_t dims[TS_MAX_REF_RANK + 2];
    int64_t strides[TS_MAX_REF_RANK + 2];
    int64_t first, lowest, end;
} Lattice;

// No two of an area overlap.
struct TsLoan {
    Lattice place;
    char *data;
    int64_t strides[TS_MAX_REF_RANK + 2];
    TsTile *keeper;
};

static void find_lattice(const TsWindow *window, Lattice *lattice) {
    lattice->rank = 0;
    lattice->lane_bytes = window->piece_bytes;
    lattice->first = lattice->lowest = window->first;
    lattice->end = window->first + window->piece_bytes;
    for (int axis = 0; axis <= window->rank; axis++) {
        if (window->dims[axis] == 1)
            continue;
        int64_t reach = (window->dims[axis] - 1) * window->strides[axis];
        *(reach < 0 ? &lattice->lowest : &lattice->end) += reach;
        lattice->dims[lattice->rank] = window->dims[axis];
        lattice->strides[lattice->rank++] = window->strides[axis];
    }
}

static bool are_same(const Lattice *a, const Lattice *b) {
    bool are = a->first == b->first && a->rank == b->rank && a->lane_bytes == b->lane_bytes;
    for (int axis = 0; are && axis < a->rank; axis++)
        are = a->dims[axis] == b->dims[axis] && a->strides[axis] == b->strides[axis];
    return are;
}

static TsLoan *loan_of(const TsWindow *window) {
    const TsArea *area = window->area;
    if (!area->loan_count || window->places)
        return NULL;
    Lattice place;
    find_lattice(window, &place);
    for (TsLoan *loan = area->loans; loan < area->loans + area->loan_count; loan++)
        if (are_same(&loan->place, &place))
            return loan;
    return NULL;
}

static void end_loan(const TsCore *core, TsArea *area, TsLoan *loan) {
    ts_release(ts_pool_of(core), loan->keeper);
    *loan = area->loans[--area->loan_count];
}

static void call_in(const TsCore *core, TsArea *area, TsLoan *loan) {
    const Lattice *place = &loan->place;
    ts_copy(ts_pool_of(core), (TsStrided){area->memory + place->first, place->strides},
            (TsStrided){loan->data, loan->strides}, place->rank, place->dims, place->lane_bytes);
    end_loan(core, area, loan);
}

void ts_call_in_loans(const TsCore *core, const TsWindow *window) {
    TsArea *area = window->area;
    if (area->plan->role == TS_ARRAY && area->plan->is_written)
        ts_finish_errands(core->chips);
    if (!area->loan_count)
        return;
    Lattice place = {.lowest = 0, .end = INT64_MAX};
    if (!window->places)
        find_lattice(window, &place);
    for (int i = area->loan_count; i--;)
        if (area->loans[i].place.lowest < place.end && place.lowest < area->loans[i].place.end)
            call_in(core, area, &area->loans[i]);
}

// Lanes that are not in rows would cost more at each read than one copy does.
static bool is_worth_a_loan(const TsCore *core, const TsWindow *window, TsStrided lanes) {
    const TsAreaPlan *plan = window->area->plan;
    return !ts_is_on_gpu(core) && !ts_pool_of(core)->is_dense && !ts_is_shared(plan) &&
           plan->role != TS_INPUT_BLOCK && window->dims[window->rank] == 1 && window->rank &&
           lanes.strides[window->rank - 1] == window->piece_bytes &&
           ts_lane_count(window) * (size_t)window->piece_bytes >= LEAST_BYTES &&
           window->area->loan_count < MOST_LOANS;
}

bool ts_lend(const TsCore *core, const TsWindow *window, TsStrided lanes, TsTile *keeper) {
    TsArea *area = window->area;
    TsLoan *loan = loan_of(window);
    if (loan)
        end_loan(core, area, loan);
    ts_call_in_loans(core, window);
    if (!is_worth_a_loan(core, window, lanes))
        return false;
    if (!area->loans)
        area->loans = TS_NEW(&ts_pool_of(core)->arena, TsLoan, MOST_LOANS);
    loan = &area->loans[area->loan_count++];
    find_lattice(window, &loan->place);
    loan->data = lanes.data;
    loan->keeper = ts_retain(keeper);
    for (int axis = 0, own = 0; axis < window->rank; axis++)
        if (window->dims[axis] != 1)
            loan->strides[own++] = lanes.strides[axis];
    return true;
}

static void spread_strides(const TsLoan *loan, const int32_t *dims, int rank, int64_t *strides) {
    for (int axis = 0, own = 0; axis < rank; axis++)
        strides[axis] = dims[axis] == 1 ? 0 : loan->strides[own++];
}

TsStrided ts_lanes_to_read(const TsCore *core, const TsWindow *window, int64_t *strides) {
    const TsLoan *loan = loan_of(window);
    if (!loan) {
        ts_call_in_loans(core, window);
        return (TsStrided){window->area->memory + window->first, window->strides};
    }
    spread_strides(loan, window->dims, window->rank + 1, strides);
    return (TsStrided){loan->data, strides};
}

bool ts_copy_loan_later(const TsCore *core, const TsWindow *to, const TsWindow *from) {
    const TsLoan *loan = loan_of(from);
    if (!loan)
        return false;
    int64_t strides[TS_MAX_REF_RANK + 2];
    spread_strides(loan, from->dims, from->rank + 1, strides);
    return ts_copy_lanes_later(core, to, (TsStrided){loan->data, strides}, loan->keeper);
}

TsTile *ts_lent_tile(const TsCore *core, const TsWindow *window, const TsType *type) {
    const TsLoan *loan = loan_of(window);
    if (!loan)
        return NULL;
    int none[TS_MAX_RANK];
    memset(none, -1, sizeof none);
    TsTile *tile = loan->keeper ? ts_rearranged(ts_pool_of(core), loan->keeper, type, none)
                                : ts_new_tile(ts_pool_of(core), TS_STRIDED, type);
    tile->has_range = false;
    tile->data = loan->data;
    spread_strides(loan, type->dims, type->rank, tile->strides);
    return tile;
}
