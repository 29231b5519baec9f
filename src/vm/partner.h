// A second thread for a launch that runs as one: it takes half of a large product, or some copies.
// If it is not there in time, the first does that too, so a busy machine loses little.
#ifndef TILESAN_VM_PARTNER_H
#define TILESAN_VM_PARTNER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

// It must not allocate, raise, or touch what the other half writes.
typedef void TsHalf(const void *work);

// Start from all zeros.
typedef struct TsPartner {
    pthread_t thread;
    bool has_thread;
    int requests; // until it is started
    atomic_int state;
    TsHalf *half;
    const void *work;
} TsPartner;

// Returns when both are done.
void ts_share(TsPartner *partner, TsHalf *half, const void *first, const void *second);
// The same in two steps. An offer first collects the one before.
void ts_offer(TsPartner *partner, TsHalf *half, const void *work);
void ts_collect(TsPartner *partner);
void ts_dismiss(TsPartner *partner);

#endif
