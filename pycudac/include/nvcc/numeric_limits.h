// std::numeric_limits of the built-in types, without the compile time of <cuda/std/limits>.
#pragma once

#include <nvcc/float.h>

extern "C++" {
namespace std
{

// The integers. Floating-point types are specialised below.
template <class _Type> struct numeric_limits {
    static constexpr bool is_specialized = true;
    static constexpr bool is_integer = true;
    static constexpr bool is_signed = _Type(-1) < _Type(1);
    static constexpr bool has_infinity = false;
    static constexpr bool has_quiet_NaN = false;
    static constexpr int digits = _Type(2) == _Type(1) ? 1 : 8 * sizeof(_Type) - is_signed;

    __device__ static constexpr _Type max()
    {
        return _Type(~0ULL >> (64 - digits));
    }
    __device__ static constexpr _Type min()
    {
        return is_signed ? _Type(-1 - max()) : _Type(0);
    }
    __device__ static constexpr _Type lowest()
    {
        return min();
    }
    __device__ static constexpr _Type epsilon()
    {
        return 0;
    }
    __device__ static constexpr _Type infinity()
    {
        return 0;
    }
    __device__ static constexpr _Type quiet_NaN()
    {
        return 0;
    }
    __device__ static constexpr _Type denorm_min()
    {
        return 0;
    }

    static_assert(_Type(1) / _Type(3) == (_Type(2) == _Type(1)) && sizeof(_Type) <= 8,
                  "std::numeric_limits knows the built-in types; use cuda::std::numeric_limits");
};

template <class _Type> struct numeric_limits<const _Type> : numeric_limits<_Type> {
};

// clang-format off
#define __PYCUDAC_LIMITS(_Type, __prefix)                                                          \
    template <> struct numeric_limits<_Type> {                                                     \
        static constexpr bool is_specialized = true;                                               \
        static constexpr bool is_integer = false;                                                  \
        static constexpr bool is_signed = true;                                                    \
        static constexpr bool has_infinity = true;                                                 \
        static constexpr bool has_quiet_NaN = true;                                                \
        static constexpr int digits = __prefix##_MANT_DIG;                                         \
        static constexpr int digits10 = __prefix##_DIG;                                            \
        __device__ static constexpr _Type max() { return __prefix##_MAX; }                         \
        __device__ static constexpr _Type min() { return __prefix##_MIN; }                         \
        __device__ static constexpr _Type lowest() { return -__prefix##_MAX; }                     \
        __device__ static constexpr _Type epsilon() { return __prefix##_EPSILON; }                 \
        __device__ static constexpr _Type infinity() { return INFINITY; }                          \
        __device__ static constexpr _Type quiet_NaN() { return NAN; }                              \
        __device__ static constexpr _Type denorm_min() { return __prefix##_TRUE_MIN; }             \
    };
// clang-format on
__PYCUDAC_LIMITS(float, FLT)
__PYCUDAC_LIMITS(double, DBL)
#undef __PYCUDAC_LIMITS

} // namespace std
}
