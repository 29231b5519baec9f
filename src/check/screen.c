// A finished program's marks are tested against the bitmaps of those before it, and then added to
// them. A program with very many marks spills them into bitmaps of its own.
#include "check/screen.h"

#include "base/sparse.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    PAGE_WORDS = 512,
    PAGE_CELLS = 64 * PAGE_WORDS,
    MARKS_A_BATCH = 64, // threads take the lock once for this many
    MOST_MARKS = 1 << 16,
};

typedef enum { LOADED, STORED, UPDATED, PLANE_COUNT } Plane;

typedef struct {
    TsSparse planes[PLANE_COUNT];
} Bitmaps;

typedef struct {
    TsRuns runs;
    Plane plane;
    bool ends_program;
} Mark;

struct TsFootprint {
    TsScreen *screen;
    TsFootprint *next;
    Mark *marks;
    size_t count, capacity;
    size_t finished; // the marks from here on are the running program's
    Bitmaps spill;
    bool has_spilt;
};

struct TsScreen {
    const TsBuffers *buffers;
    pthread_mutex_t lock;
    TsFootprint *footprints;
    Bitmaps seen;
    bool has_found;
    bool contested[]; // by space
};

static Bitmaps empty_bitmaps(const TsBuffers *buffers) {
    TsSparse plane = {.page_count = (size_t)buffers->cell_count / PAGE_CELLS + 1,
                      .page_bytes = PAGE_WORDS * sizeof(uint64_t)};
    return (Bitmaps){{plane, plane, plane}};
}

static void clear_bitmaps(Bitmaps *bitmaps) {
    for (Plane plane = 0; plane < PLANE_COUNT; plane++)
        ts_sparse_clear(&bitmaps->planes[plane]);
}

static bool conflict(Plane a, Plane b) {
    return a != b || a == STORED;
}

// Sets the cells from `first` to `last`, or else tests them. Returns true if one was found set, or
// could not be set.
static inline bool visit_cells(TsSparse *plane, uint64_t first, uint64_t last, bool sets) {
    uint64_t found = 0;
    while (first <= last) {
        uint64_t page = first / PAGE_CELLS, end = (page + 1) * PAGE_CELLS - 1;
        end = end < last ? end : last;
        uint64_t *words = ts_sparse_page(plane, page);
        if (!words && sets && !(words = ts_sparse_make_page(plane, page)))
            return true;
        uint64_t bits = UINT64_MAX << first % 64, final = end % PAGE_CELLS / 64;
        for (uint64_t i = first % PAGE_CELLS / 64; words && i <= final; i++, bits = UINT64_MAX) {
            bits &= i == final ? UINT64_MAX >> (63 - end % 64) : UINT64_MAX;
            if (sets)
                words[i] |= bits;
            else
                found |= words[i] & bits;
        }
        first = end + 1;
    }
    return found;
}

static inline bool visit_word(TsSparse *plane, uint64_t word, uint64_t bits, bool sets) {
    uint64_t *words = ts_sparse_page(plane, word / PAGE_WORDS);
    if (!words && sets && !(words = ts_sparse_make_page(plane, word / PAGE_WORDS)))
        return true;
    if (sets)
        words[word % PAGE_WORDS] |= bits;
    return !sets && words && words[word % PAGE_WORDS] & bits;
}

// The bits of any word that lies among the runs, if they are the same for each; else 0.
static uint64_t repeated_bits(const TsRuns *runs) {
    int shift = runs->space->cell_shift;
    int64_t period = runs->stride >> shift, cells = runs->bytes >> shift;
    int64_t ragged =
        (runs->stride | runs->bytes | (runs->first - runs->space->memory)) & ((1 << shift) - 1);
    if (runs->count < 64 || ragged || cells >= period || 64 % period)
        return 0;
    uint64_t bits = (UINT64_C(1) << cells) - 1;
    for (; period < 64; period *= 2)
        bits |= bits << period;
    int phase = (int)(ts_cell_at(runs->space, runs->first) % 64);
    return bits << phase | bits >> (64 - phase) % 64;
}

static bool visit_pattern(TsSparse *plane, const TsRuns *runs, uint64_t bits, bool sets) {
    const char *end = runs->first + (runs->count - 1) * runs->stride + runs->bytes;
    uint64_t first = (uint64_t)ts_cell_at(runs->space, runs->first);
    uint64_t last = (uint64_t)ts_cell_at(runs->space, end - 1);
    uint64_t within = UINT64_MAX << first % 64;
    for (uint64_t word = first / 64; word <= last / 64; word++, within = UINT64_MAX) {
        within &= word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        if (visit_word(plane, word, bits & within, sets))
            return true;
    }
    return false;
}

// Short runs are gathered a word at a time.
static inline bool visit_runs(TsSparse *plane, const TsRuns *runs, bool sets) {
    if (!sets && !plane->pages)
        return false;
    uint64_t pattern = runs->count > 1 ? repeated_bits(runs) : 0;
    if (pattern)
        return visit_pattern(plane, runs, pattern, sets);
    uint64_t word = 0, bits = 0;
    for (int64_t i = 0; i < runs->count; i++) {
        const char *start = runs->first + i * runs->stride;
        uint64_t first = (uint64_t)ts_cell_at(runs->space, start);
        uint64_t last = (uint64_t)ts_cell_at(runs->space, start + runs->bytes - 1);
        if (first / 64 != last / 64) {
            if (visit_cells(plane, first, last, sets))
                return true;
            continue;
        }
        if (bits && first / 64 != word && visit_word(plane, word, bits, sets))
            return true;
        bits = (first / 64 == word ? bits : 0) |
               ((UINT64_C(2) << last % 64) - (UINT64_C(1) << first % 64));
        word = first / 64;
    }
    return bits && visit_word(plane, word, bits, sets);
}

static void contest(TsScreen *screen, const TsSpace *space) {
    screen->contested[space->index] = screen->has_found = true;
}

static void contest_cell(TsScreen *screen, int64_t cell) {
    const TsSpace *space = screen->buffers->spaces + screen->buffers->space_count - 1;
    while (space->first_cell > cell)
        space--;
    contest(screen, space);
}

static void test_marks(TsScreen *screen, const Mark *marks, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (Plane plane = 0; plane < PLANE_COUNT; plane++)
            if (conflict(plane, marks[i].plane) &&
                visit_runs(&screen->seen.planes[plane], &marks[i].runs, false))
                contest(screen, marks[i].runs.space);
}

// What cannot be noted, for want of memory, is left to the second stage.
static void add_marks(TsScreen *screen, const Mark *marks, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (visit_runs(&screen->seen.planes[marks[i].plane], &marks[i].runs, true))
            contest(screen, marks[i].runs.space);
}

// Where the words are NULL, memory ran out, and every one of the others counts.
static void contest_common_cells(TsScreen *screen, size_t page, const uint64_t *words,
                                 const uint64_t *others) {
    for (size_t i = 0; i < PAGE_WORDS; i++)
        for (uint64_t bits = others[i] & (words ? words[i] : UINT64_MAX); bits; bits &= bits - 1)
            contest_cell(screen, (int64_t)(page * PAGE_CELLS + i * 64) + __builtin_ctzll(bits));
}

static void test_spill(TsScreen *screen, const Bitmaps *spill) {
    for (size_t page = 0; page < spill->planes[0].page_count; page++) {
        for (Plane own = 0; own < PLANE_COUNT; own++) {
            const uint64_t *words = ts_sparse_page(&spill->planes[own], page);
            for (Plane plane = 0; words && plane < PLANE_COUNT; plane++) {
                const uint64_t *seen = ts_sparse_page(&screen->seen.planes[plane], page);
                if (seen && conflict(plane, own))
                    contest_common_cells(screen, page, seen, words);
            }
        }
    }
}

static void add_spill(TsScreen *screen, const Bitmaps *spill) {
    for (size_t page = 0; page < spill->planes[0].page_count; page++) {
        for (Plane plane = 0; plane < PLANE_COUNT; plane++) {
            const uint64_t *words = ts_sparse_page(&spill->planes[plane], page);
            uint64_t *seen = words ? ts_sparse_make_page(&screen->seen.planes[plane], page) : NULL;
            for (size_t i = 0; seen && i < PAGE_WORDS; i++)
                seen[i] |= words[i];
            if (words && !seen)
                contest_common_cells(screen, page, NULL, words);
        }
    }
}

// Judges the finished programs, then the running one, which stays unless it `ends`.
static void judge(TsFootprint *footprint, bool ends) {
    TsScreen *screen = footprint->screen;
    size_t first = 0;
    for (size_t i = 0; i < footprint->finished; i++) {
        if (footprint->marks[i].ends_program) {
            test_marks(screen, footprint->marks + first, i + 1 - first);
            add_marks(screen, footprint->marks + first, i + 1 - first);
            first = i + 1;
        }
    }
    footprint->count -= first;
    footprint->finished = 0;
    if (first)
        memmove(footprint->marks, footprint->marks + first, footprint->count * sizeof(Mark));
    test_marks(screen, footprint->marks, footprint->count);
    if (footprint->has_spilt)
        test_spill(screen, &footprint->spill);
    if (!ends)
        return;
    add_marks(screen, footprint->marks, footprint->count);
    footprint->count = 0;
    if (footprint->has_spilt) {
        add_spill(screen, &footprint->spill);
        clear_bitmaps(&footprint->spill);
        footprint->has_spilt = false;
    }
}

TsScreen *ts_screen_create(const TsBuffers *buffers) {
    TsScreen *screen = calloc(1, sizeof *screen + buffers->space_count * sizeof(bool));
    if (screen) {
        screen->buffers = buffers;
        screen->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        screen->seen = empty_bitmaps(buffers);
    }
    return screen;
}

TsFootprint *ts_new_footprint(TsScreen *screen) {
    TsFootprint *footprint = malloc(sizeof *footprint);
    if (!footprint)
        return NULL;
    pthread_mutex_lock(&screen->lock);
    *footprint = (TsFootprint){
        .screen = screen, .next = screen->footprints, .spill = empty_bitmaps(screen->buffers)};
    screen->footprints = footprint;
    pthread_mutex_unlock(&screen->lock);
    return footprint;
}

static bool make_room(TsFootprint *footprint) {
    if (footprint->count < MOST_MARKS) {
        size_t capacity = footprint->capacity ? 2 * footprint->capacity : 8;
        Mark *marks = realloc(footprint->marks, capacity * sizeof *marks);
        if (marks) {
            footprint->marks = marks;
            footprint->capacity = capacity;
        }
        return marks;
    }
    footprint->has_spilt = true;
    for (; footprint->count > footprint->finished; footprint->count--) {
        const Mark *mark = &footprint->marks[footprint->count - 1];
        if (visit_runs(&footprint->spill.planes[mark->plane], &mark->runs, true))
            return false;
    }
    return true;
}

bool ts_add_to_footprint(TsFootprint *footprint, TsOpcode access, const TsRuns *runs) {
    Plane plane = access == TS_OP_LOAD ? LOADED : access == TS_OP_STORE ? STORED : UPDATED;
    if (footprint->count > footprint->finished) {
        Mark *last = &footprint->marks[footprint->count - 1];
        if (last->plane == plane && last->runs.space == runs->space && last->runs.count == 1 &&
            runs->count == 1 && last->runs.first + last->runs.bytes == runs->first) {
            last->runs.bytes += runs->bytes;
            return true;
        }
    }
    if (footprint->count == footprint->capacity && !make_room(footprint))
        return false;
    footprint->marks[footprint->count++] = (Mark){*runs, plane, false};
    return true;
}

bool ts_close_footprint(TsFootprint *footprint) {
    if (footprint->count < MARKS_A_BATCH && !footprint->has_spilt) {
        if (footprint->count)
            footprint->marks[footprint->count - 1].ends_program = true;
        footprint->finished = footprint->count;
        return true;
    }
    TsScreen *screen = footprint->screen;
    pthread_mutex_lock(&screen->lock);
    judge(footprint, true);
    bool is_clear = !screen->has_found;
    pthread_mutex_unlock(&screen->lock);
    return is_clear;
}

void ts_discard_footprint(TsFootprint *footprint) {
    footprint->count = footprint->finished;
    clear_bitmaps(&footprint->spill);
    footprint->has_spilt = false;
}

bool ts_settle_screen(TsScreen *screen, bool is_over) {
    for (TsFootprint *footprint = screen->footprints; footprint; footprint = footprint->next)
        judge(footprint, is_over);
    return !screen->has_found;
}

bool ts_is_contested(const TsScreen *screen, const TsSpace *space) {
    return screen->contested[space->index];
}

void ts_screen_destroy(TsScreen *screen) {
    if (!screen)
        return;
    for (TsFootprint *footprint = screen->footprints, *next; footprint; footprint = next) {
        next = footprint->next;
        clear_bitmaps(&footprint->spill);
        free(footprint->marks);
        free(footprint);
    }
    clear_bitmaps(&screen->seen);
    pthread_mutex_destroy(&screen->lock);
    free(screen);
}
