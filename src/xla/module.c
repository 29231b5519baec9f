#include "xla/module.h"
#include "xla/meeting.h"

#include <stdlib.h>
#include <time.h>

static pthread_mutex_t executing_lock = PTHREAD_MUTEX_INITIALIZER;
static TsXlaModule *executing;

TsXlaModule *tilesan_xla_create(int64_t id) {
    TsXlaModule *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    module->id = id;
    pthread_mutex_init(&module->lock, NULL);
    pthread_cond_init(&module->changed, NULL);
    return module;
}

static TsXlaEvent take_event(TsXlaModule *module) {
    TsXlaEvent event = module->events[module->first_event];
    module->first_event = (module->first_event + 1) % TS_MOST_EVENTS;
    module->event_count--;
    return event;
}

static void discard(TsXlaEvent event) {
    tilesan_free(event.output);
    if (!event.loan)
        tilesan_launch_destroy(event.launch);
}

static void discard_events(TsXlaModule *module) {
    while (module->event_count)
        discard(take_event(module));
}

void tilesan_xla_destroy(TsXlaModule *module) {
    if (!module)
        return;
    pthread_cond_destroy(&module->changed);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

void tilesan_xla_begin(TsXlaModule *module, const TsXlaRun *run) {
    pthread_mutex_lock(&module->lock);
    module->run = *run;
    module->is_executing = true;
    module->is_stopped = module->is_abandoned = module->ran_out_of_memory = false;
    pthread_mutex_unlock(&module->lock);

    pthread_mutex_lock(&executing_lock);
    module->next = executing;
    executing = module;
    pthread_mutex_unlock(&executing_lock);
}

void tilesan_xla_end(TsXlaModule *module) {
    pthread_mutex_lock(&executing_lock);
    TsXlaModule **link = &executing;
    while (*link && *link != module)
        link = &(*link)->next;
    if (*link)
        *link = module->next;
    pthread_mutex_unlock(&executing_lock);

    pthread_mutex_lock(&module->lock);
    module->is_executing = false;
    pthread_cond_broadcast(&module->changed);
    pthread_mutex_unlock(&module->lock);
}

TsXlaModule *ts_xla_find(int64_t id) {
    pthread_mutex_lock(&executing_lock);
    TsXlaModule *module = executing;
    while (module && module->id != id)
        module = module->next;
    pthread_mutex_unlock(&executing_lock);
    return module;
}

void ts_xla_post(TsXlaModule *module, TsXlaEvent event) {
    pthread_mutex_lock(&module->lock);
    while (module->event_count == TS_MOST_EVENTS)
        pthread_cond_wait(&module->changed, &module->lock);
    module->events[(module->first_event + module->event_count++) % TS_MOST_EVENTS] = event;
    if (module->is_abandoned)
        discard_events(module);
    // A launch that says nothing can wait for the end, which saves waking the watcher twice.
    if (event.output || event.loan || module->is_stopped ||
        module->event_count > TS_MOST_EVENTS / 2)
        pthread_cond_broadcast(&module->changed);
    pthread_mutex_unlock(&module->lock);
}

tilesan_status ts_xla_lend(TsXlaModule *module, int64_t call, tilesan_launch *launch) {
    TsXlaLoan loan = {.status = TILESAN_RUNNING};
    ts_xla_post(module, (TsXlaEvent){.launch = launch, .loan = &loan, .call = call});
    pthread_mutex_lock(&module->lock);
    while (!loan.is_back && !module->is_abandoned)
        pthread_cond_wait(&module->changed, &module->lock);
    pthread_mutex_unlock(&module->lock);
    return loan.status;
}

void tilesan_xla_give_back(TsXlaModule *module, TsXlaLoan *loan, tilesan_status status) {
    pthread_mutex_lock(&module->lock);
    *loan = (TsXlaLoan){true, status};
    pthread_cond_broadcast(&module->changed);
    pthread_mutex_unlock(&module->lock);
}

static struct timespec in_milliseconds(int milliseconds) {
    enum { BILLION = 1000000000 };
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    int64_t nanoseconds = time.tv_nsec + INT64_C(1000000) * milliseconds;
    time.tv_sec += nanoseconds / BILLION;
    time.tv_nsec = nanoseconds % BILLION;
    return time;
}

static TsXlaNews news(TsXlaModule *module, TsXlaEvent *event) {
    if (module->event_count) {
        if (module->event_count == TS_MOST_EVENTS)
            pthread_cond_broadcast(&module->changed);
        *event = take_event(module);
        return TS_XLA_EVENT;
    }
    if (module->is_executing)
        return TS_XLA_QUIET;
    return module->ran_out_of_memory ? TS_XLA_OUT_OF_MEMORY : TS_XLA_ENDED;
}

TsXlaNews tilesan_xla_wait(TsXlaModule *module, int milliseconds, TsXlaEvent *event,
                           TsXlaActivity *activity) {
    struct timespec deadline = in_milliseconds(milliseconds);
    pthread_mutex_lock(&module->lock);
    while (module->is_executing && !module->event_count &&
           pthread_cond_timedwait(&module->changed, &module->lock, &deadline) == 0)
        continue;
    *activity = module->activity;
    if (!module->launches_running)
        activity->running = -1;
    ts_describe_waiting(module, activity);
    TsXlaNews result = news(module, event);
    pthread_mutex_unlock(&module->lock);
    return result;
}

void tilesan_xla_stop(TsXlaModule *module, bool abandons) {
    pthread_mutex_lock(&module->lock);
    module->is_stopped = true;
    if (abandons) {
        module->is_abandoned = true;
        discard_events(module);
        pthread_cond_broadcast(&module->changed);
    }
    pthread_mutex_unlock(&module->lock);
    ts_dismiss_meetings(module);
}
