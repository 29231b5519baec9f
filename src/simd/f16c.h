// Blocks of f16 conversions on x86. The instructions would keep a NaN's sign and payload, so every
// f32 NaN, going in or coming out, is replaced by the GPU's.
#ifndef TILESAN_SIMD_F16C_H
#define TILESAN_SIMD_F16C_H

#include "simd/formats.h"
#include "simd/walk.h"

#include <immintrin.h>

#if VECTOR_BYTES == 64
typedef __m512 Singles;
typedef __m256i_u Halves;
#define TO_SINGLES _mm512_cvtph_ps
#define TO_HALVES(singles, rounding) _mm512_maskz_cvtps_ph(0xffff, singles, rounding)

INLINE Singles with_one_nan(Singles x) {
    return _mm512_mask_mov_ps(x, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q),
                              (Singles)_mm512_set1_epi32(F32_NAN));
}
#else
typedef __m256 Singles;
typedef __m128i_u Halves;
#define TO_SINGLES _mm256_cvtph_ps
#define TO_HALVES _mm256_cvtps_ph

INLINE Singles with_one_nan(Singles x) {
    return _mm256_blendv_ps(x, (Singles)_mm256_set1_epi32(F32_NAN),
                            _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}
#endif

enum { F16C_VECTORS = BLOCK * sizeof(float) / VECTOR_BYTES };

INLINE void f16c_widen(void *out, const void *a) {
    UNROLLED
    for (size_t i = 0; i < F16C_VECTORS; i++)
        store((char *)out + i * VECTOR_BYTES,
              (Bytes)with_one_nan(TO_SINGLES(((const Halves *)a)[i])));
}

INLINE void f16c_narrow(void *out, const char *a, bool to_nearest) {
    UNROLLED
    for (size_t i = 0; i < F16C_VECTORS; i++) {
        Singles x = with_one_nan((Singles)load(a + i * VECTOR_BYTES));
        ((Halves *)out)[i] =
            to_nearest ? TO_HALVES(x, _MM_FROUND_TO_NEAREST_INT) : TO_HALVES(x, _MM_FROUND_TO_ZERO);
    }
}

INLINE void f16c_nearest(void *out, const void *a) {
    f16c_narrow(out, a, true);
}

INLINE void f16c_to_zero(void *out, const void *a) {
    f16c_narrow(out, a, false);
}

#endif
