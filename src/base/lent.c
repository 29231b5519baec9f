#include "base/lent.h"

#include <fenv.h>
#include <stdatomic.h>
#include <unistd.h>

static struct {
    _Atomic(void (*)(void (*)(void *), void *, unsigned, unsigned)) parallel;
    _Atomic(int (*)(void)) size;
    _Atomic pid_t process;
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

bool ts_run_on_lent_threads(TsShares shares, int threads) {
    if (shares.count < 2 || lent.process != getpid() || lent.size() != threads)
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
