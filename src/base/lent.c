#include "base/lent.h"

#include "base/aside.h"

#include <fenv.h>
#include <stdatomic.h>
#include <unistd.h>

static struct {
    _Atomic(void (*)(void (*)(void *), void *, unsigned, unsigned)) parallel;
    _Atomic(int (*)(void)) size;
    _Atomic pid_t process;
    // Each caller gets threads of its own. The last one, and how many it has had.
    _Atomic pthread_t borrower;
    _Atomic int borrowed;
} lent;

typedef struct {
    TsShares shares;
    fenv_t floats;
    atomic_size_t arrived;
} Meeting;

void ts_lend_threads(TsLender lender) {
    lent.process = 0;
    if (!lender.parallel || !lender.size)
        return;
    lent.parallel = lender.parallel;
    lent.size = lender.size;
    lent.process = getpid();
}

static void run_share(const TsShares *shares, size_t index) {
    shares->run((char *)shares->states + index * shares->state_bytes);
}

// A thread may have been started when the host flushed denormals, or when it did not.
static void arrive(void *context) {
    Meeting *meeting = context;
    size_t index = meeting->arrived++;
    if (index >= meeting->shares.count)
        return;
    fenv_t own;
    fegetenv(&own);
    fesetenv(&meeting->floats);
    run_share(&meeting->shares, index);
    fesetenv(&own);
}

static void *pass_through(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

// Whether that many threads can live at once. Opens the gate, which the caller has shut.
static bool can_start(int count, pthread_mutex_t *gate) {
    pthread_t thread;
    if (!count || !ts_start_aside(&thread, pass_through, gate)) {
        pthread_mutex_unlock(gate);
        return !count;
    }
    bool can = can_start(count - 1, gate);
    pthread_join(thread, NULL);
    return can;
}

// The runtime may have yet to start them, and ends the process if it cannot.
static bool has_room_for(int threads) {
    if (lent.borrowed == threads && pthread_equal(lent.borrower, pthread_self()))
        return true;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    bool has_room = can_start(threads - 1, &gate);
    pthread_mutex_destroy(&gate);
    lent.borrowed = has_room ? threads : 0;
    lent.borrower = pthread_self();
    return has_room;
}

bool ts_run_on_lent_threads(TsShares shares, int threads) {
    if (shares.count < 2 || lent.process != getpid() || lent.size() != threads ||
        !has_room_for(threads))
        return false;
    Meeting meeting = {.shares = shares};
    fegetenv(&meeting.floats);
    lent.parallel(arrive, &meeting, (unsigned)threads, 0);
    for (size_t index = meeting.arrived; index < shares.count; index++) {
        lent.process = 0;
        run_share(&shares, index);
    }
    return true;
}
