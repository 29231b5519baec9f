#include "chip/shadows.h"

#include "chip/trail.h"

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
    area->last_tainted_write.instruction = NULL;
    area->lives++;
    ts_sparse_clear(&area->shadow.marks);
}

void ts_define_all(TsArea *area) {
    area->shadow.count = 0;
    area->last_tainted_write.instruction = NULL;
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

static int64_t first_that_is(const TsArea *area, Elements elements, bool is_undefined) {
    if (!is_mixed(area))
        return (area->shadow.count > 0) == is_undefined ? elements.first : elements.end;
    uint64_t flip = is_undefined ? 0 : UINT64_MAX;
    for (; elements.first < elements.end; elements.first = next_word(elements.first)) {
        uint64_t bits = (area->shadow.bits[elements.first / WORD] ^ flip) & bits_from(elements);
        if (bits)
            return elements.first / WORD * WORD + __builtin_ctzll(bits);
    }
    return elements.end;
}

static Elements in_first_page(Elements elements) {
    int64_t end = (elements.first / PAGE + 1) * PAGE;
    return (Elements){elements.first, end < elements.end ? end : elements.end};
}

// The first of them is undefined. Gives some that follow it and have its mark.
static Elements marked_alike(const TsArea *area, Elements elements) {
    const uint32_t *page = ts_sparse_page(&area->shadow.marks, (size_t)(elements.first / PAGE));
    elements = in_first_page(elements);
    int64_t end = page ? elements.first + 1 : elements.end;
    while (end < elements.end && page[end % PAGE] == page[elements.first % PAGE])
        end++;
    return (Elements){elements.first, first_that_is(area, (Elements){elements.first, end}, false)};
}

int64_t ts_next_undefined(const TsArea *area, int64_t element) {
    return first_that_is(area, (Elements){element, area->elements}, true);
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
        while ((left.first = first_that_is(area, left, true)) < left.end) {
            marks = ts_some_marks(core, window, marks);
            Elements alike = marked_alike(area, left);
            uint32_t mark = ts_mark_of(area, alike.first);
            int64_t start = ts_clamped(alike.first * element_bytes - run.offset, 0, run.bytes);
            int64_t end = ts_clamped(alike.end * element_bytes - run.offset, 0, run.bytes);
            int64_t last = (run.position + end - 1) >> lane_shift;
            for (int64_t lane = (run.position + start) >> lane_shift; lane <= last; lane++)
                marks[lane] = mark > marks[lane] ? mark : marks[lane];
            left.first = alike.end;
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

static void undefine(const TsCore *core, TsArea *area, Elements elements, uint32_t mark) {
    for (Elements left = elements; left.first < left.end; left.first = next_word(left.first)) {
        uint64_t *word = &area->shadow.bits[left.first / WORD];
        area->shadow.count += __builtin_popcountll(bits_from(left) & ~*word);
        *word |= bits_from(left);
    }
    while (elements.first < elements.end) {
        Elements part = in_first_page(elements);
        size_t number = (size_t)(part.first / PAGE);
        uint32_t *page = ts_sparse_page(&area->shadow.marks, number);
        if (!page && mark != TS_MARK_UNWRITTEN &&
            !(page = ts_sparse_make_page(&area->shadow.marks, number)))
            ts_raise(&core->task.engine->trap, "out of memory");
        for (int64_t i = 0, at = part.first % PAGE; page && i < part.end - part.first; i++)
            page[at + i] = mark - TS_MARK_UNWRITTEN;
        elements.first = part.end;
    }
}

static void add_marks(const TsCore *core, const TsWindow *window, const uint32_t *marks) {
    TsArea *area = window->area;
    int lane_shift = __builtin_ctz((unsigned)ts_lane_bytes(window));
    spell_out(core, area);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);) {
        TsRun run = walk.run;
        int64_t last = (run.position + run.bytes - 1) >> lane_shift;
        for (int64_t at = 0, end; at < run.bytes; at = end) {
            int64_t lane = (run.position + at) >> lane_shift;
            uint32_t mark = marks[lane];
            while (lane < last && marks[lane + 1] == mark)
                lane++;
            end = ts_clamped(((lane + 1) << lane_shift) - run.position, 0, run.bytes);
            if (mark)
                undefine(core, area, elements_of(area, run.offset + at, end - at), mark);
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
        add_marks(core, window, marks);
}

void ts_mark_window(const TsCore *core, const TsWindow *window, uint32_t mark) {
    TsArea *area = window->area;
    spell_out(core, area);
    for (TsRunWalk walk = {.window = window}; ts_next_run(&walk);)
        undefine(core, area, elements_of(area, walk.run.offset, walk.run.bytes), mark);
}
