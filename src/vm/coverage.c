#include "vm/coverage.h"

#include "vm/forms.h"

// What nobody will ask counts as seen, so that it is not looked for.
void ts_clear_coverage(const TsJob *job) {
    atomic_init(&job->coverage[0], TS_SAW_LANE_ON | TS_SAW_LANE_OFF);
    for (size_t i = 0; i < job->kernel->sites.count; i++)
        atomic_init(&job->coverage[i + 1],
                    job->kernel->sites.items[i].has_mask ? 0 : TS_SAW_LANE_OFF);
}

static unsigned lanes_in(TsPool *pool, TsTile *mask, unsigned wanted) {
    if (!mask || mask->form == TS_UNIFORM)
        return !mask || mask->base ? TS_SAW_LANE_ON : TS_SAW_LANE_OFF;
    if (mask->form == TS_BOX)
        return TS_SAW_LANE_ON | (ts_varying_axes(mask) ? TS_SAW_LANE_OFF : 0);
    bool on = wanted & TS_SAW_LANE_ON && ts_has_lane(pool, mask, (TsPattern){1, 1, 0});
    bool off = wanted & TS_SAW_LANE_OFF && ts_has_lane(pool, mask, (TsPattern){1, 0, 0});
    return (on ? TS_SAW_LANE_ON : 0) | (off ? TS_SAW_LANE_OFF : 0);
}

void ts_note_lanes(TsPool *pool, _Atomic uint8_t *seen, TsTile *mask) {
    unsigned wanted = ~(unsigned)atomic_load_explicit(seen, memory_order_relaxed);
    unsigned news = lanes_in(pool, mask, wanted) & wanted;
    if (news)
        atomic_fetch_or_explicit(seen, (uint8_t)news, memory_order_relaxed);
}
