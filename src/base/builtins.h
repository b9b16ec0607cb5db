/* What the core takes from GCC and Clang beyond C11. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NEVER_INLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define RUNS_AT_LOAD __attribute__((constructor))
/* `first_value` is 0 for a va_list. */
#define FORMATS(pattern, first_value) __attribute__((format(printf, pattern, first_value)))

/* Each stores the result, and says whether it did not fit. For integers of any types. */
#define add_overflows __builtin_add_overflow
#define subtract_overflows __builtin_sub_overflow
#define multiply_overflows __builtin_mul_overflow

/* Not for 0. */
static inline int trailing_zeros(uint64_t bits)
{
    return __builtin_ctzll(bits);
}

/* Of 64. Not for 0. */
static inline int leading_zeros(uint64_t bits)
{
    return __builtin_clzll(bits);
}

static inline int count_ones(uint64_t bits)
{
    return __builtin_popcountll(bits);
}

#ifdef __x86_64__
#define USES_AVX2 __attribute__((target("avx2")))

static inline bool cpu_has_avx2(void)
{
    return __builtin_cpu_supports("avx2");
}
#endif
