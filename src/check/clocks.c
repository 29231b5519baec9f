#include "check/clocks.h"

#include <stdbool.h>
#include <string.h>

enum { BITS = 4, WIDTH = 1 << BITS };

// A node of height 0 holds times.
struct TsClock {
    size_t references;
    uint64_t name;       // never used again
    uint64_t covered[2]; // the last nodes found to have no later time than this
    union {
        TsClock *children[WIDTH];
        uint64_t times[WIDTH];
    };
};

TsClocks ts_clocks_for(TsArena *arena, int64_t programs) {
    TsClocks clocks = {.arena = arena};
    for (int64_t last = programs - 1; last >= WIDTH; last >>= BITS)
        clocks.height++;
    return clocks;
}

static size_t digit(int64_t program, int height) {
    return (size_t)(program >> BITS * height) % WIDTH;
}

static TsClock *retain(TsClock *node) {
    if (node)
        node->references++;
    return node;
}

static void release(TsClocks *clocks, TsClock *node, int height) {
    if (!node || --node->references)
        return;
    for (size_t i = 0; height && i < WIDTH; i++)
        release(clocks, node->children[i], height - 1);
    node->children[0] = clocks->spare;
    clocks->spare = node;
}

static TsClock *new_node(TsClocks *clocks) {
    TsClock *node = clocks->spare ? clocks->spare : TS_NEW(clocks->arena, TsClock, 1);
    clocks->spare = node->children[0];
    memset(node, 0, sizeof *node);
    node->name = ++clocks->names;
    return retain(node);
}

static bool covers(const TsClock *node, const TsClock *other) {
    return !other || (node && (node == other || node->covered[0] == other->name ||
                               node->covered[1] == other->name));
}

static TsClock *covering(TsClock *node, const TsClock *other) {
    node->covered[1] = node->covered[0];
    node->covered[0] = other->name;
    return node;
}

// Gives back one of the two where it can, which is what keeps later joins short.
static TsClock *joined(TsClocks *clocks, TsClock *a, TsClock *b, int height) {
    if (covers(b, a) || covers(a, b))
        return retain(covers(b, a) ? b : a);
    TsClock *node = new_node(clocks);
    for (size_t i = 0; i < WIDTH; i++)
        if (height)
            node->children[i] = joined(clocks, a->children[i], b->children[i], height - 1);
        else
            node->times[i] = a->times[i] > b->times[i] ? a->times[i] : b->times[i];
    bool is_b = memcmp(node->times, b->times, sizeof node->times) == 0;
    if (!is_b && memcmp(node->times, a->times, sizeof node->times) != 0)
        return covering(covering(node, a), b);
    release(clocks, node, height);
    return retain(is_b ? covering(b, a) : covering(a, b));
}

static TsClock *with_time(TsClocks *clocks, const TsClock *old, int height, int64_t program,
                          uint64_t time) {
    TsClock *node = new_node(clocks);
    size_t own = digit(program, height);
    for (size_t i = 0; i < WIDTH; i++) {
        TsClock *child = old && height ? old->children[i] : NULL;
        if (!height)
            node->times[i] = i == own ? time : old ? old->times[i] : 0;
        else if (i == own)
            node->children[i] = with_time(clocks, child, height - 1, program, time);
        else
            node->children[i] = retain(child);
    }
    return node;
}

uint64_t ts_clock_time(const TsClocks *clocks, const TsClock *clock, int64_t program) {
    for (int height = clocks->height; clock && height; height--)
        clock = clock->children[digit(program, height)];
    return clock ? clock->times[digit(program, 0)] : 0;
}

static void replace(TsClocks *clocks, TsClock **clock, TsClock *successor) {
    release(clocks, *clock, clocks->height);
    *clock = successor;
}

void ts_clock_join(TsClocks *clocks, TsClock **clock, TsClock *other) {
    replace(clocks, clock, joined(clocks, *clock, other, clocks->height));
}

void ts_clock_set(TsClocks *clocks, TsClock **clock, int64_t program, uint64_t time) {
    replace(clocks, clock, with_time(clocks, *clock, clocks->height, program, time));
}

void ts_clock_clear(TsClocks *clocks, TsClock **clock) {
    replace(clocks, clock, NULL);
}
