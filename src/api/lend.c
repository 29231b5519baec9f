// The exported function is private to the Python package.
#include "base/lent.h"
#include "tilesan.h"

// Given an OpenMP runtime's GOMP_parallel and omp_get_max_threads, launches that may use just as
// many threads as it has borrow them. NULL ends that, and so does a fork.
TILESAN_API void tilesan_lend_threads(void (*parallel)(void (*)(void *), void *, unsigned,
                                                       unsigned),
                                      int (*max_threads)(void)) {
    ts_lend_threads((TsLender){parallel, max_threads});
}
