#include "simd/simd.h"

#include <stdatomic.h>
#include <stdlib.h>

#if defined(__x86_64__) && !defined(TS_BASELINE_ONLY)
#include <cpuid.h>

extern const TsSimd ts_baseline_simd, ts_avx2_simd, ts_avx512_simd;
#ifdef TS_WITH_AVX512
static const TsSimd *const levels[] = {&ts_baseline_simd, &ts_avx2_simd, &ts_avx512_simd};
#else
static const TsSimd *const levels[] = {&ts_baseline_simd, &ts_avx2_simd};
#endif

// Older compilers cannot ask __builtin_cpu_supports() for this one.
static bool has_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
}

static size_t count_levels(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c())
        return 1;
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? 3 : 2;
}
#else
extern const TsSimd ts_baseline_simd;
static const TsSimd *const levels[] = {&ts_baseline_simd};

static size_t count_levels(void) {
    return 1;
}
#endif

const TsSimd *ts_simd_level(size_t index) {
    static atomic_size_t count; // kept, because a virtual machine takes microseconds over `cpuid`
    if (!count)
        count = count_levels();
    return index < count && index < sizeof levels / sizeof *levels ? levels[index] : NULL;
}

const TsSimd *ts_simd(void) {
    const char *wanted = getenv("TILESAN_SIMD");
    size_t index = 0;
    while (ts_simd_level(index + 1) && !(wanted && strcmp(wanted, levels[index]->name) == 0))
        index++;
    return levels[index];
}
