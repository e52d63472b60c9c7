/* Hints that Cython has no syntax for. No logic lives here. */
#include <math.h>

#if defined(__GNUC__)
#define fastml_prefetch(address) __builtin_prefetch(address)
#define fastml_restrict __restrict__
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#else
#define fastml_prefetch(address) ((void)(address))
#define fastml_restrict __restrict
#endif

/* Without the instruction, fma() is a slow library call. */
#if defined(FP_FAST_FMA) || defined(__AVX2__)
#define fastml_multiply_add(a, b, c) fma(a, b, c)
#else
#define fastml_multiply_add(a, b, c) ((a) * (b) + (c))
#endif

typedef float *fastml_restrict fastml_float_out;
typedef double *fastml_restrict fastml_double_out;
