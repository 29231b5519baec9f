// Which loads and stores of PTX can be run, and what each part of one is computed from.
#include "device/ptx_program.h"

static bool is_word(const char *word, size_t length, const char *name) {
    return strlen(name) == length && strncmp(word, name, length) == 0;
}

static bool add_qualifier(TsPtxMemoryStep *step, const char *word, size_t length) {
    static const char *const harmless[] = {"global", "weak", "gpu", "sys", "nc", "ca",
                                           "cg",     "cs",   "lu",  "cv",  "wb", "wt"};
    TsPtxAccess *access = &step->access;
    if (is_word(word, length, access->stores ? "release" : "acquire")) {
        access->releases = access->stores;
        access->acquires = !access->stores;
        access->is_strong = true;
        return true;
    }
    if (is_word(word, length, "relaxed") || is_word(word, length, "volatile")) {
        access->is_strong = true;
        return true;
    }
    if (is_word(word, length, "cta") || is_word(word, length, "cluster")) {
        access->is_local = true;
        return true;
    }
    for (size_t i = 0; i < TS_COUNT(harmless); i++)
        if (is_word(word, length, harmless[i]))
            return true;
    return strncmp(word, "L1::", 4) == 0 || strncmp(word, "L2::", 4) == 0;
}

bool ts_ptx_find_access(const char *opcode, TsPtxMemoryStep *step) {
    step->access.stores = strncmp(opcode, "st.", 3) == 0;
    if (!step->access.stores && strncmp(opcode, "ld.", 3) != 0)
        return false;
    for (const char *word = opcode + 2; *word;) {
        size_t length = strcspn(++word, ".");
        const TsPtxType *type = ts_ptx_find_type(word, length);
        if (type ? step->type != NULL : !add_qualifier(step, word, length))
            return false;
        step->type = type ? type : step->type;
        word += length;
    }
    if (!step->type || step->type->elements != 1 || step->type->bits < 8)
        return false;
    int bits = step->type->bits;
    step->access.scalar = bits == 8 ? TS_I8 : bits == 16 ? TS_I16 : bits == 32 ? TS_I32 : TS_I64;
    return true;
}

void ts_ptx_add_order(const char *opcode, TsPtxOrder *order) {
    if (strncmp(opcode, "bar", 3) == 0) {
        order->is_barrier |= !strstr(opcode, ".warp");
        return;
    }
    bool is_fence = strncmp(opcode, "fence.", 6) == 0 || strncmp(opcode, "membar.", 7) == 0;
    bool is_wide = strstr(opcode, ".gpu") || strstr(opcode, ".gl") || strstr(opcode, ".sys");
    if (is_fence && is_wide && !strstr(opcode, ".proxy")) {
        order->acquires |= !strstr(opcode, ".release");
        order->releases |= !strstr(opcode, ".acquire");
    }
}

void ts_ptx_trace_back(const TsPtxProgram *program, bool *needed) {
    for (size_t at = program->steps.count; at-- > 0;) {
        const TsPtxStep *step = &program->steps.items[at];
        bool matters = false;
        for (int i = 0; i < step->destination_count; i++) {
            matters |= needed[step->destinations[i]];
            // A guarded step may leave the earlier value.
            needed[step->destinations[i]] &= step->guard != PTX_ZERO;
        }
        needed[step->guard] |= matters;
        for (int i = 0; i < PTX_MAX_SOURCES; i++)
            needed[step->sources[i]] |= matters;
    }
}
