// GCC's and glibc's names that nvcc lets kernels use. Sources often define these for themselves, so
// this comes only after NVRTC has missed one.
#pragma once

template <class _Type> struct __pycudac_object {
    typedef _Type __type;
};
template <class _Type> struct __pycudac_object<_Type &> {
    typedef _Type __type;
};
template <class _Type> struct __pycudac_object<_Type &&> {
    typedef _Type __type;
};
template <class _Type> using __pycudac_typeof = typename __pycudac_object<_Type>::__type;
#define typeof(...) __pycudac_typeof<decltype(__VA_ARGS__)>
#define __typeof(...) __pycudac_typeof<decltype(__VA_ARGS__)>
#define __typeof__(...) __pycudac_typeof<decltype(__VA_ARGS__)>

#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountl(x) __popcll(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_clz(x) __clz(x)
#define __builtin_clzl(x) __clzll(x)
#define __builtin_clzll(x) __clzll(x)
#define __builtin_ffs(x) __ffs(x)
#define __builtin_ffsl(x) __ffsll(x)
#define __builtin_ffsll(x) __ffsll(x)
#define __builtin_inff() INFINITY
#define __builtin_inf() HUGE_VAL
#define __builtin_huge_valf() INFINITY
#define __builtin_huge_val() HUGE_VAL
#define __builtin_nanf(payload) nanf(payload)
#define __builtin_nan(payload) nan(payload)
#define __builtin_abs(x) abs((int)(x))
#define __builtin_fabsf(x) fabsf(x)
#define __builtin_fabs(x) fabs((double)(x))
#define __builtin_sqrtf(x) sqrtf(x)
#define __builtin_sqrt(x) sqrt((double)(x))
#define __builtin_memcpy(...) memcpy(__VA_ARGS__)
#define __builtin_memset(...) memset(__VA_ARGS__)

typedef signed char __int8_t;
typedef short __int16_t;
typedef int __int32_t;
typedef __PYCUDAC_INT64 __int64_t;
typedef unsigned char __uint8_t;
typedef unsigned short __uint16_t;
typedef unsigned int __uint32_t;
typedef unsigned __PYCUDAC_INT64 __uint64_t;

#define M_PIf ((float)M_PI)
#define M_PI_2f ((float)M_PI_2)
#define M_PI_4f ((float)M_PI_4)
#define M_1_PIf ((float)M_1_PI)
#define M_2_PIf ((float)M_2_PI)
#define M_2_SQRTPIf ((float)M_2_SQRTPI)
#define M_Ef ((float)M_E)
#define M_LOG2Ef ((float)M_LOG2E)
#define M_LOG10Ef ((float)M_LOG10E)
#define M_LN2f ((float)M_LN2)
#define M_LN10f ((float)M_LN10)
#define M_SQRT2f ((float)M_SQRT2)
#define M_SQRT1_2f ((float)M_SQRT1_2)
