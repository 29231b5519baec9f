#include "chip/shadows.h"

#include <stdlib.h>

// A page holds its elements' marks less TS_MARK_UNWRITTEN, so most memory needs none.
enum { WORD = 64, PAGE = 1 << 12 };

void ts_start_shadow(TsArea *area) {
    area->shadow.marks = (TsSparse){.page_count = (size_t)(area->elements / PAGE + 1),
                                    .page_bytes = PAGE * sizeof(uint32_t)};
}

void ts_free_shadow(TsArea *area) {
    free(area->shadow.bits);
    ts_sparse_clear(&area->shadow.marks);
}

void ts_forget(TsArea *area) {
    area->shadow.count = area->plan->memory == TS_SEMAPHORES ? 0 : area->elements;
    area->last_tainted_write = NULL;
    area->lives++;
    ts_sparse_clear(&area->shadow.marks);
}

void ts_define_all(TsArea *area) {
    area->shadow.count = 0;
    area->last_tainted_write = NULL;
    ts_sparse_clear(&area->shadow.marks);
}

static bool is_mixed(const TsArea *area) {
    return area->shadow.count && area->shadow.count < area->elements;
}

// Before some elements change.
static void spell_out(const TsCore *core, TsArea *area) {
    size_t words = (size_t)(area->elements / WORD + 1);
    if (!area->shadow.bits)
        area->shadow.bits = ts_reserve(core->chips, words, sizeof(uint64_t));
    if (!is_mixed(area))
        memset(area->shadow.bits, area->shadow.count ? 0xFF : 0, words * sizeof(uint64_t));
}

typedef struct {
    int64_t first, end;
} Elements;

static Elements elements_of(const TsArea *area, int64_t offset, int64_t bytes) {
    int shift = __builtin_ctz((unsigned)area->plan->lane_bytes);
    return (Elements){offset >> shift, ((offset + bytes - 1) >> shift) + 1};
}

// The bits of the elements that share the first one's word.
static uint64_t bits_from(Elements elements) {
    int64_t room = WORD - elements.first % WORD, count = elements.end - elements.first;
    return (count < room ? (UINT64_C(1) << count) - 1 : UINT64_MAX) << elements.first % WORD;
}

static int64_t next_word(int64_t element) {
    return (element / WORD + 1) * WORD;
}

static int64_t first_undefined(const TsArea *area, Elements elements) {
    if (!is_mixed(area))
        return area->shadow.count ? elements.first : elements.end;
    for (; elements.first < elements.end; elements.first = next_word(elements.first)) {
        uint64_t bits = area->shadow.bits[elements.first / WORD] & bits_from(elements);
        if (bits)
            return elements.first / WORD * WORD + __builtin_ctzll(bits);
    }
    return elements.end;
}

int64_t ts_next_undefined(const TsArea *area, int64_t element) {
    return first_undefined(area, (Elements){element, area->elements});
}

uint32_t ts_mark_of(const TsArea *area, int64_t undefined_element) {
    const uint32_t *page = ts_sparse_page(&area->shadow.marks, (size_t)(undefined_element / PAGE));
    return TS_MARK_UNWRITTEN + (page ? page[undefined_element % PAGE] : 0);
}

uint32_t *ts_some_marks(const TsCore *core, const TsWindow *window, uint32_t *marks) {
    size_t lanes = ts_lane_count(window);
    return marks ? marks : memset(ts_room(core, lanes, sizeof *marks), 0, lanes * sizeof *marks);
}

uint32_t *ts_marks_in(const TsCore *core, const TsWindow *window) {
    const TsArea *area = window->area;
    int element_bytes = area->plan->lane_bytes;
    int lane_shift = __builtin_ctz((unsigned)ts_lane_bytes(window));
    uint32_t *marks = NULL;
    for (TsRunWalk walk = {.window = window}; area->shadow.count && ts_next_run(&walk);) {
        TsRun run = walk.run;
        Elements left = elements_of(area, run.offset, run.bytes);
        for (; (left.first = first_undefined(area, left)) < left.end; left.first++) {
            marks = ts_some_marks(core, window, marks);
            uint32_t mark = ts_mark_of(area, left.first);
            int64_t start = left.first * element_bytes - run.offset, end = start + element_bytes;
            for (int64_t at = start < 0 ? 0 : start; at < end && at < run.bytes;
                 at += window->piece_bytes) {
                uint32_t *lane = &marks[(run.position + at) >> lane_shift];
                *lane = mark > *lane ? mark : *lane;
            }
        }
    }
    return marks;
}

// Whole words are mostly all undefined or all defined, which is quick to see.
static Elements define_whole_words(TsArea *area, Elements elements) {
    uint64_t *words = area->shadow.bits + elements.first / WORD, all = UINT64_MAX, any = 0;
    int64_t count = elements.first % WORD ? 0 : (elements.end - elements.first) / WORD;
    for (int64_t i = 0; i < count; i++) {
        all &= words[i];
        any |= words[i];
    }
    if (any && all != UINT64_MAX)
        return elements;
    if (any) {
        memset(words, 0, (size_t)count * sizeof *words);
        area->shadow.count -= count * WORD;
    }
    return (Elements){elements.first + count * WORD, elements.end};
}

static void define(TsArea *area, Elements elements) {
    for (elements = define_whole_words(area, elements); elements.first < elements.end;
         elements.first = next_word(elements.first)) {
        uint64_t *word = &area->shadow.bits[elements.first / WORD], bits = bits_from(elements);
        uint64_t cleared = *word & bits;
        area->shadow.count -= cleared == UINT64_MAX ? WORD : __builtin_popcountll(cleared);
        *word &= ~bits;
    }
}

static void undefine(const TsCore *core, TsArea *area, int64_t element, uint32_t mark) {
    uint64_t *word = &area->shadow.bits[element / WORD], bit = UINT64_C(1) << element % WORD;
    area->shadow.count += !(*word & bit);
    *word |= bit;
    uint32_t *page = ts_sparse_page(&area->shadow.marks, (size_t)(element / PAGE));
    if (!page && mark == TS_MARK_UNWRITTEN)
        return;
    page = page ? page : ts_sparse_make_page(&area->shadow.marks, (size_t)(element / PAGE));
    if (!page)
        ts_raise(&core->task.engine->trap, "out of memory");
    page[element % PAGE] = mark - TS_MARK_UNWRITTEN;
}

// Lane i gets `marks[i * step]`, unless that is 0.
static void add_marks(const TsCore *core, const TsWindow *window, const uint32_t *marks,
                      int64_t step) {
    TsArea *area = window->area;
    int lane_shift = __builtin_ctz((unsigned)ts_lane_bytes(window));
    spell_out(core, area);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        for (int64_t at = 0; at < walk.run.bytes; at += window->piece_bytes) {
            uint32_t mark = marks[((walk.run.position + at) >> lane_shift) * step];
            Elements elements = elements_of(area, walk.run.offset + at, window->piece_bytes);
            for (; mark && elements.first < elements.end; elements.first++)
                undefine(core, area, elements.first, mark);
        }
    }
}

void ts_set_window_marks(const TsCore *core, const TsWindow *window, const uint32_t *marks) {
    TsArea *area = window->area;
    if (area->shadow.count && ts_is_whole(window)) {
        ts_define_all(area);
    } else if (area->shadow.count) {
        spell_out(core, area);
        for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
            define(area, elements_of(area, walk.run.offset, walk.run.bytes));
    }
    if (marks)
        add_marks(core, window, marks, 1);
}

void ts_mark_window(const TsCore *core, const TsWindow *window, uint32_t mark) {
    TsArea *area = window->area;
    if (mark != TS_MARK_UNWRITTEN || area->shadow.marks.pages) {
        add_marks(core, window, &mark, 0);
        return;
    }
    spell_out(core, area);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        Elements left = elements_of(area, walk.run.offset, walk.run.bytes);
        for (; left.first < left.end; left.first = next_word(left.first)) {
            uint64_t *word = &area->shadow.bits[left.first / WORD];
            area->shadow.count += __builtin_popcountll(bits_from(left) & ~*word);
            *word |= bits_from(left);
        }
    }
}
