/* The two x86 instructions that describe a CPU, under one name for every compiler. */
#include <stdint.h>

#if defined(_MSC_VER) && defined(_M_X64)
#include <immintrin.h>
#include <intrin.h>
static void fastml_cpuid(uint32_t leaf, uint32_t *out) { __cpuidex((int *)out, (int)leaf, 0); }
static uint32_t fastml_xcr0(void) { return (uint32_t)_xgetbv(0); }

#elif defined(__x86_64__)
#include <cpuid.h>
static void fastml_cpuid(uint32_t leaf, uint32_t *out) {
    __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
}
static uint32_t fastml_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

#else /* another architecture, which has none of x86's extensions */
static void fastml_cpuid(uint32_t leaf, uint32_t *out) { out[0] = out[1] = out[2] = out[3] = 0; }
static uint32_t fastml_xcr0(void) { return 0; }
#endif
