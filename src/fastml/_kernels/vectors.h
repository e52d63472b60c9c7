/* A register of doubles, for the loops whose speed must not depend on a compiler's vectoriser. */

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#if defined(__AVX512F__)
typedef __m512d fastml_doubles;
#define FASTML_X86(name) _mm512_##name##_pd
#define fastml_gather(at, n) _mm512_setr_pd( \
    (at)[0], (at)[n], (at)[2 * n], (at)[3 * n], (at)[4 * n], (at)[5 * n], (at)[6 * n], (at)[7 * n])
#define fastml_widen(at) _mm512_cvtps_pd(_mm256_loadu_ps(at))
#elif defined(__AVX2__)
typedef __m256d fastml_doubles;
#define FASTML_X86(name) _mm256_##name##_pd
#define fastml_gather(at, n) _mm256_setr_pd((at)[0], (at)[n], (at)[2 * n], (at)[3 * n])
#define fastml_widen(at) _mm256_cvtps_pd(_mm_loadu_ps(at))
#else
typedef __m128d fastml_doubles;
#define FASTML_X86(name) _mm_##name##_pd
#define fastml_gather(at, n) _mm_setr_pd((at)[0], (at)[n])
#define fastml_widen(at) fastml_gather(at, 1)
#endif
#define fastml_load FASTML_X86(loadu)
#define fastml_store FASTML_X86(storeu)
#define fastml_repeat FASTML_X86(set1)
#define fastml_add FASTML_X86(add)
#define fastml_subtract FASTML_X86(sub)
#define fastml_multiply FASTML_X86(mul)
#if defined(__AVX2__)
#define fastml_add_products FASTML_X86(fmadd)
#else
#define fastml_add_products(a, b, c) fastml_add(fastml_multiply(a, b), c)
#endif

#else /* gcc's and Clang's own vectors, which suit Arm and any other CPU */
typedef double fastml_doubles __attribute__((vector_size(16)));
typedef fastml_doubles fastml_unaligned __attribute__((aligned(4), may_alias));
#define fastml_gather(at, n) ((fastml_doubles){(at)[0], (at)[n]})
#define fastml_widen(at) fastml_gather(at, 1)
#define fastml_load(at) (*(const fastml_unaligned *)(at))
#define fastml_store(at, a) (*(fastml_unaligned *)(at) = (a))
#define fastml_repeat(value) ((fastml_doubles){value, value})
#define fastml_add(a, b) ((a) + (b))
#define fastml_subtract(a, b) ((a) - (b))
#define fastml_multiply(a, b) ((a) * (b))
#if !defined(__aarch64__)
#define fastml_add_products(a, b, c) ((a) * (b) + (c))
#elif defined(__clang__)
#include <arm_neon.h>
#define fastml_add_products(a, b, c) vfmaq_f64(c, a, b)
#else /* gcc makes one instruction of this; with the intrinsic, it stores each sum at every step */
static inline fastml_doubles fastml_add_products(
    fastml_doubles a, fastml_doubles b, fastml_doubles c
) {
    return (fastml_doubles){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
}
#endif
#endif

#define FASTML_VECTOR_LENGTH ((int)(sizeof(fastml_doubles) / sizeof(double)))
