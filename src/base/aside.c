#include "base/aside.h"

#include <sched.h>
#include <signal.h>

// A launch is over before the system would move a new thread off its parent's processor.
static void avoid_own_processor(pthread_attr_t *attributes) {
#ifdef __GLIBC__
    cpu_set_t allowed;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return;
    CPU_CLR((size_t)own, &allowed);
    pthread_attr_setaffinity_np(attributes, sizeof allowed, &allowed);
#else
    (void)attributes;
#endif
}

bool ts_start_aside(pthread_t *thread, void *(*run)(void *), void *state) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    avoid_own_processor(&attributes);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(thread, &attributes, run, state) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}
