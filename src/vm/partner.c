#include "vm/partner.h"

#include "base/aside.h"

#include <sched.h>
#include <time.h>

enum { IDLE, OFFERED, TAKEN, DISMISSED };

// A launch with few large operations is not worth a thread, and one that has stopped making them is
// not worth a processor.
enum {
    REQUESTS_BEFORE_START = 8,
    SPINS_A_YIELD = 256,
    SPINS_BEFORE_NAP = 1 << 15,
    NAP_NANOSECONDS = 200000
};

static bool claim(TsPartner *partner, int next) {
    int expected = OFFERED;
    return atomic_compare_exchange_strong(&partner->state, &expected, next);
}

// The two threads may share a core, which a bare spin would take half of.
static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void rest(unsigned spins) {
    if (spins > SPINS_BEFORE_NAP)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    else if (spins % SPINS_A_YIELD == 0)
        sched_yield();
    else
        relax();
}

static void *serve(void *state) {
    TsPartner *partner = state;
    for (unsigned spins = 1; partner->state != DISMISSED; spins++) {
        if (partner->state != OFFERED || !claim(partner, TAKEN)) {
            rest(spins);
            continue;
        }
        partner->half(partner->work);
        partner->state = IDLE;
        spins = 0;
    }
    return NULL;
}

void ts_collect(TsPartner *partner) {
    if (claim(partner, IDLE))
        partner->half(partner->work);
    for (unsigned spins = 1; partner->state == TAKEN; spins++)
        rest(spins);
}

void ts_offer(TsPartner *partner, TsHalf *half, const void *work) {
    ts_collect(partner);
    if (partner->requests < REQUESTS_BEFORE_START && ++partner->requests == REQUESTS_BEFORE_START)
        partner->has_thread = ts_start_aside(&partner->thread, serve, partner);
    partner->half = half;
    partner->work = work;
    partner->state = OFFERED;
}

void ts_share(TsPartner *partner, TsHalf *half, const void *first, const void *second) {
    ts_offer(partner, half, second);
    half(first);
    ts_collect(partner);
}

void ts_dismiss(TsPartner *partner) {
    partner->state = DISMISSED;
    if (partner->has_thread)
        pthread_join(partner->thread, NULL);
}
