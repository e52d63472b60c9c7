/* A vector of doubles, for the loops whose speed must not depend on a compiler's vectoriser. */
#include <stddef.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#if defined(__AVX512F__)
typedef __m512d fastml_doubles;
#define FASTML_X86(name) _mm512_##name##_pd
#define fastml_widen(floats) _mm512_cvtps_pd(_mm256_loadu_ps(floats))
#define fastml_gather(at, n) _mm512_setr_pd( \
    (at)[0], (at)[n], (at)[2 * n], (at)[3 * n], (at)[4 * n], (at)[5 * n], (at)[6 * n], (at)[7 * n])
#else
typedef __m256d fastml_doubles;
#define FASTML_X86(name) _mm256_##name##_pd
#define fastml_widen(floats) _mm256_cvtps_pd(_mm_loadu_ps(floats))
#define fastml_gather(at, n) _mm256_setr_pd((at)[0], (at)[n], (at)[2 * n], (at)[3 * n])
#endif
#define fastml_load FASTML_X86(loadu)
#define fastml_store FASTML_X86(storeu)
#define fastml_repeat FASTML_X86(set1)
#define fastml_add FASTML_X86(add)
#define fastml_subtract FASTML_X86(sub)
#define fastml_multiply FASTML_X86(mul)
#define fastml_add_products FASTML_X86(fmadd)

#else
/* Four doubles, in as many registers as they take. */
#if defined(__GNUC__)
typedef double fastml_part __attribute__((vector_size(16)));
#else
typedef double fastml_part;
#endif
#if defined(__GNUC__) && defined(__aarch64__)
#include <arm_neon.h>
#define FASTML_FUSED(a, b, c) vfmaq_f64(c, a, b)
#else
#define FASTML_FUSED(a, b, c) ((a) * (b) + (c))
#endif
typedef struct { fastml_part parts[32 / sizeof(fastml_part)]; } fastml_doubles;
#define FASTML_EACH_PART(statement) \
    for (size_t i = 0; i < 32 / sizeof(fastml_part); i++) statement
#define FASTML_PART_OF(values) ((values) + i * (sizeof(fastml_part) / sizeof(double)))

static inline fastml_doubles fastml_load(const double *values) {
    fastml_doubles a;
    FASTML_EACH_PART(memcpy(&a.parts[i], FASTML_PART_OF(values), sizeof(fastml_part)));
    return a;
}
static inline void fastml_store(double *out, fastml_doubles a) {
    FASTML_EACH_PART(memcpy(FASTML_PART_OF(out), &a.parts[i], sizeof(fastml_part)));
}
static inline fastml_doubles fastml_widen(const float *floats) {
    double values[4] = {floats[0], floats[1], floats[2], floats[3]};
    return fastml_load(values);
}
static inline fastml_doubles fastml_gather(const double *at, ptrdiff_t n) {
    double values[4] = {at[0], at[n], at[2 * n], at[3 * n]};
    return fastml_load(values);
}
static inline fastml_doubles fastml_repeat(double value) { return fastml_gather(&value, 0); }
#define FASTML_OPERATOR(name, sign) \
    static inline fastml_doubles name(fastml_doubles a, fastml_doubles b) { \
        FASTML_EACH_PART(a.parts[i] = a.parts[i] sign b.parts[i]); \
        return a; \
    }
FASTML_OPERATOR(fastml_add, +)
FASTML_OPERATOR(fastml_subtract, -)
FASTML_OPERATOR(fastml_multiply, *)
static inline fastml_doubles fastml_add_products(
    fastml_doubles a, fastml_doubles b, fastml_doubles c
) {
    FASTML_EACH_PART(c.parts[i] = FASTML_FUSED(a.parts[i], b.parts[i], c.parts[i]));
    return c;
}
#endif

#define FASTML_VECTOR_LENGTH ((int)(sizeof(fastml_doubles) / sizeof(double)))
/* A product's tile is 4 rows of this many vectors, which must all stay in registers. */
#if defined(__AVX2__) || defined(__aarch64__)
#define FASTML_TILE_VECTORS 3
#else
#define FASTML_TILE_VECTORS 1
#endif
