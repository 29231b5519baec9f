#include "addresses/extremes.h"

#include "base/aside.h"
#include "base/lent.h"

enum { PIECE_BYTES = 128 << 10, BYTES_WORTH_A_THREAD = 4 << 20, MOST_THREADS = 8 };

typedef struct {
    const char *first;
    size_t count;
    int bytes;
    TsRange range;
} Share;

static bool holds(const char *first, size_t count, int bytes, TsPattern pattern) {
    return ts_simd()->search((TsMatrix){(char *)first, 0, bytes}, 1, count, bytes, pattern);
}

bool ts_holds_value(const char *first, size_t count, int bytes, int64_t value) {
    return holds(first, count, bytes, (TsPattern){UINT64_MAX, (uint64_t)value, 0});
}

static void widen(TsRange *range, const char *first, size_t count, int bytes) {
    TsRange wider = *range;
    for (size_t i = 0; i < count; i++) {
        int64_t value = ts_lane_read(first + i * (size_t)bytes, bytes);
        wider.lowest = value < wider.lowest ? value : wider.lowest;
        wider.highest = value > wider.highest ? value : wider.highest;
    }
    *range = wider;
}

// Most pieces hold nothing beyond what was seen before, which one quick search shows.
static void *scan(void *state) {
    Share *share = state;
    size_t piece = PIECE_BYTES / (size_t)share->bytes;
    int64_t one = ts_lane_read(share->first, share->bytes);
    TsRange range = {one, one};
    for (size_t done = 0; done < share->count; done += piece) {
        const char *first = share->first + done * (size_t)share->bytes;
        size_t count = share->count - done < piece ? share->count - done : piece;
        uint64_t above = (uint64_t)range.highest + 1, below = (uint64_t)range.lowest - 1;
        if (holds(first, count, share->bytes, (TsPattern){UINT64_MAX, above, below - above}))
            widen(&range, first, count, share->bytes);
    }
    share->range = range;
    return NULL;
}

static void scan_aside(Share *shares, size_t parts) {
    pthread_t helpers[MOST_THREADS];
    bool is_aside[MOST_THREADS];
    for (size_t i = 0; i < parts; i++)
        is_aside[i] = i && ts_start_aside(&helpers[i], scan, &shares[i]);
    for (size_t i = 0; i < parts; i++)
        if (is_aside[i])
            pthread_join(helpers[i], NULL);
        else
            scan(&shares[i]);
}

TsRange ts_find_extremes(const char *first, size_t count, int bytes, int threads) {
    size_t parts = count * (size_t)bytes / BYTES_WORTH_A_THREAD + 1;
    size_t most = threads < MOST_THREADS ? (size_t)threads : MOST_THREADS;
    parts = parts < most ? parts : most;
    Share shares[MOST_THREADS];
    for (size_t i = 0; i < parts; i++) {
        size_t start = count * i / parts, end = count * (i + 1) / parts;
        shares[i] = (Share){first + start * (size_t)bytes, end - start, bytes, {0, 0}};
    }
    if (!ts_run_on_lent_threads((TsShares){scan, shares, sizeof *shares, parts}, threads))
        scan_aside(shares, parts);
    TsRange all = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < parts; i++) {
        all.lowest = shares[i].range.lowest < all.lowest ? shares[i].range.lowest : all.lowest;
        all.highest = shares[i].range.highest > all.highest ? shares[i].range.highest : all.highest;
    }
    return all;
}
