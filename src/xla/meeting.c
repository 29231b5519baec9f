#include "xla/meeting.h"
#include "xla/launching.h"

#include <signal.h>
#include <stdlib.h>

static const char STOPPED[] = "tilesan stopped this computation: see its report";

static void *resume(void *argument) {
    TsArrival *arrival = argument;
    arrival->api->complete_future(&(TsXlaAtFuture){TS_XLA_HEAD(TsXlaAtFuture), arrival->future});
    free(arrival);
    return NULL;
}

// XLA goes on with a device in the thread that completes its future. There it may wait in a
// collective for the other devices, so each needs its own.
static void resume_in_thread(TsArrival *arrival) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    bool has_started = pthread_create(&thread, NULL, resume, arrival) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    else
        resume(arrival);
}

static void disperse(TsMeeting *meeting) {
    for (int64_t device = 0; device < meeting->devices; device++) {
        TsArrival *arrival = meeting->arrivals[device];
        if (arrival && arrival->future)
            resume_in_thread(arrival);
        else
            free(arrival);
    }
    free(meeting);
}

static void skip(TsMeeting *meeting) {
    for (int64_t device = 0; device < meeting->devices; device++)
        ts_zero_results(meeting->arrivals[device]);
    disperse(meeting);
}

void ts_dismiss_meetings(TsXlaModule *module) {
    pthread_mutex_lock(&module->lock);
    TsMeeting *meeting = module->meetings;
    module->meetings = NULL;
    pthread_mutex_unlock(&module->lock);
    for (TsMeeting *next; meeting; meeting = next) {
        next = meeting->next;
        skip(meeting);
    }
}

// Whether the launch finished. The module may be gone once the devices have dispersed.
static bool hold(TsXlaModule *module, TsMeeting *meeting) {
    bool has_finished = ts_launch_meeting(module, meeting);
    if (!has_finished)
        ts_dismiss_meetings(module);
    disperse(meeting);
    return has_finished;
}

// The link to the meeting at that site, which is opened if there is none; NULL if memory ran out.
static TsMeeting **meeting_at(TsXlaModule *module, const void *site, int64_t call) {
    int64_t devices = module->run.calls[call].devices;
    TsMeeting **link = &module->meetings;
    while (*link && (*link)->site != site)
        link = &(*link)->next;
    if (*link)
        return link;
    *link = calloc(1, sizeof(TsMeeting) + (size_t)devices * sizeof(TsArrival *));
    if (!*link)
        return NULL;
    **link = (TsMeeting){.site = site, .call = call, .devices = devices};
    return link;
}

// Seats the device. If it is the last, the meeting leaves the list and is returned.
static TsMeeting *join(TsXlaModule *module, TsMeeting **link, TsXlaFrame *frame, int64_t device,
                       TsArrival *arrival) {
    TsMeeting *meeting = *link;
    meeting->arrivals[device] = arrival;
    module->activity.moves++;
    if (++meeting->present == meeting->devices) {
        *link = meeting->next;
        return meeting;
    }
    TsXlaAtFuture created = {TS_XLA_HEAD(TsXlaAtFuture)};
    frame->api->create_future(&created);
    frame->future = arrival->future = created.future;
    return NULL;
}

const char *ts_arrive(TsXlaModule *module, TsXlaFrame *frame, const void *site, int64_t call,
                      int64_t device, TsArrival *arrival) {
    pthread_mutex_lock(&module->lock);
    TsMeeting **link = module->is_stopped ? NULL : meeting_at(module, site, call);
    if (link && !(*link)->arrivals[device]) {
        TsMeeting *complete = join(module, link, frame, device, arrival);
        bool is_patient = module->run.patience > 0;
        pthread_mutex_unlock(&module->lock);
        return !complete || hold(module, complete) || is_patient ? NULL : STOPPED;
    }
    // XLA's loops take their turns in order, so no device comes twice.
    const char *refusal = link ? "a device came to a kernel call twice" : NULL;
    module->ran_out_of_memory |= !link && !module->is_stopped;
    module->is_stopped = true;
    if (!refusal && module->run.patience-- <= 0)
        refusal = STOPPED;
    pthread_mutex_unlock(&module->lock);
    ts_dismiss_meetings(module);
    ts_zero_results(arrival);
    free(arrival);
    return refusal;
}

void tilesan_xla_release(TsXlaModule *module, int64_t call) {
    pthread_mutex_lock(&module->lock);
    TsMeeting **link = &module->meetings;
    while (*link && (*link)->call != call)
        link = &(*link)->next;
    TsMeeting *meeting = *link;
    if (meeting)
        *link = meeting->next;
    pthread_mutex_unlock(&module->lock);
    if (meeting)
        hold(module, meeting);
}

void ts_describe_waiting(const TsXlaModule *module, TsXlaActivity *activity) {
    // One that can run without its absent devices may be what they are waiting for.
    const TsMeeting *chosen = module->meetings;
    for (const TsMeeting *meeting = chosen; meeting; meeting = meeting->next)
        if (module->run.calls[chosen->call].communicates)
            chosen = meeting;
    activity->waiting = chosen ? chosen->call : -1;
}
