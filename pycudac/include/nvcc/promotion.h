// Under nvcc, pow(float, int) is a double and isnan is a bool, as C++ says. NVRTC has built-in
// overloads that say otherwise and cannot be removed, so these take over the names. A macro without
// parameters renames members, declarations and std::pow alike. All are templates, so that a
// source's own overloads win.
#pragma once

template <int = 0> __device__ inline float __pycudac_pow(float __x, float __y)
{
    return powf(__x, __y);
}

template <int = 0> __device__ inline double __pycudac_pow(double __x, double __y)
{
    return pow(__x, __y);
}

template <class _Type> struct __pycudac_real {
};
#define __PYCUDAC_REAL(_Type, _Real)                                                               \
    template <> struct __pycudac_real<_Type> {                                                     \
        typedef _Real __type;                                                                      \
    };
__PYCUDAC_REAL(float, float)
__PYCUDAC_REAL(double, double)
__PYCUDAC_REAL(bool, double)
__PYCUDAC_REAL(char, double)
__PYCUDAC_REAL(signed char, double)
__PYCUDAC_REAL(unsigned char, double)
__PYCUDAC_REAL(short, double)
__PYCUDAC_REAL(unsigned short, double)
__PYCUDAC_REAL(int, double)
__PYCUDAC_REAL(unsigned int, double)
__PYCUDAC_REAL(long, double)
__PYCUDAC_REAL(unsigned long, double)
__PYCUDAC_REAL(long long, double)
__PYCUDAC_REAL(unsigned long long, double)
#undef __PYCUDAC_REAL

// The type in which C++ computes a function of two numbers.
template <class _Left, class _Right>
using __pycudac_common =
    decltype(typename __pycudac_real<_Left>::__type() + typename __pycudac_real<_Right>::__type());

template <class _Base, class _Exponent, class _Real = __pycudac_common<_Base, _Exponent>>
__device__ inline _Real __pycudac_pow(_Base __x, _Exponent __y)
{
    return pow((_Real)__x, (_Real)__y);
}

#define __PYCUDAC_TEST(__name)                                                                     \
    template <int = 0> __device__ inline bool __pycudac_##__name(float __x)                        \
    {                                                                                              \
        return __name(__x) != 0;                                                                   \
    }                                                                                              \
    template <class _Number, class _Real = typename __pycudac_real<_Number>::__type>               \
    __device__ inline bool __pycudac_##__name(_Number __x)                                         \
    {                                                                                              \
        return __name((_Real)__x) != 0;                                                            \
    }
__PYCUDAC_TEST(isnan)
__PYCUDAC_TEST(isinf)
__PYCUDAC_TEST(isfinite)
__PYCUDAC_TEST(signbit)
#undef __PYCUDAC_TEST

#define pow __pycudac_pow
#define isnan __pycudac_isnan
#define isinf __pycudac_isinf
#define isfinite __pycudac_isfinite
#define signbit __pycudac_signbit
