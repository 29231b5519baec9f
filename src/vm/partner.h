// A second thread for a launch that runs as one: it takes half of a large product. If it is
// not there in time, the first does both halves, so a busy machine loses little.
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
void ts_dismiss(TsPartner *partner);

#endif
