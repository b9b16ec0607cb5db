// The operations of operations.h where C++ and CUDA do not already give NumPy's result. None takes
// a SmallFloat unless it says so.
#pragma once

#include "types.cuh"

namespace pycudac
{

// Integers wrap in NumPy, while signed overflow is undefined in C++.
template <class T>
using Wrapping = Choose<is_integer<T>, Choose<sizeof(T) == 8, uint64, uint32>, T>;

template <class T> __device__ T add(T a, T b)
{
    return T(Wrapping<T>(a) + Wrapping<T>(b));
}

template <class T> __device__ T subtract(T a, T b)
{
    return T(Wrapping<T>(a) - Wrapping<T>(b));
}

template <class T> __device__ T multiply(T a, T b)
{
    if constexpr (is_same<T, bool>)
        return a && b;
    else
        return T(Wrapping<T>(a) * Wrapping<T>(b));
}

// Flips or clears a float's sign and nothing else. The GPU's own instructions for these replace a
// NaN by another, unless the compiler has folded them into their neighbours. Takes a SmallFloat.
template <bool Flips, class T> __device__ T change_sign(T a)
{
    if constexpr (is_small_float<T>)
        a.bits = Flips ? a.bits ^ T::sign : a.bits & (T::sign - 1);
#ifdef __PYCUDAC_SIMULATOR__
    else
        a = Flips ? -a : fabs(a);
#else
    else if constexpr (is_same<T, float32> && Flips)
        asm("xor.b32 %0, %1, 0x80000000;" : "=f"(a) : "f"(a));
    else if constexpr (is_same<T, float32>)
        asm("and.b32 %0, %1, 0x7fffffff;" : "=f"(a) : "f"(a));
    else if constexpr (Flips)
        asm("xor.b64 %0, %1, 0x8000000000000000;" : "=d"(a) : "d"(a));
    else
        asm("and.b64 %0, %1, 0x7fffffffffffffff;" : "=d"(a) : "d"(a));
#endif
    return a;
}

// Takes a SmallFloat.
template <class T> __device__ T negative(T a)
{
    if constexpr (is_complex<T>)
        return {negative(a.re), negative(a.im)};
    else if constexpr (is_integer<T>)
        return T(-Wrapping<T>(a));
    else
        return change_sign<true>(a);
}

template <class T> __device__ bool is_nan(T a)
{
    return a != a;
}

// The value, with NumPy's own NaN in place of any other. Takes a SmallFloat. Written in C++, this
// would add 2% to a small kernel's compile time.
template <class T> __device__ T with_plain_nan(T a)
{
    if constexpr (is_complex<T>)
        a = {with_plain_nan(a.re), with_plain_nan(a.im)};
    else if constexpr (is_small_float<T>)
        a = (a.bits & (T::sign - 1)) >= T::overflow + T::has_infinity ? T{T::nan} : a;
#ifdef __PYCUDAC_SIMULATOR__
    else if constexpr (is_same<T, float32>)
        a = __int_as_float(a != a ? 0x7fc00000 : __float_as_int(a));
    else if constexpr (is_same<T, float64>)
        a = __longlong_as_double(a != a ? 0x7ff8000000000000 : __double_as_longlong(a));
#else
    else if constexpr (is_same<T, float32>)
        asm("{.reg .pred p; setp.nan.f32 p, %1, %1; selp.b32 %0, 0x7fc00000, %1, p;}"
            : "=f"(a)
            : "f"(a));
    else if constexpr (is_same<T, float64>)
        asm("{.reg .pred p; setp.nan.f64 p, %1, %1; selp.b64 %0, 0x7ff8000000000000, %1, p;}"
            : "=d"(a)
            : "d"(a));
#endif
    return a;
}

template <class T> __device__ bool is_infinite(T a)
{
    if constexpr (is_complex<T>)
        return is_infinite(a.re) || is_infinite(a.im);
    else if constexpr (is_float<T>)
        return fabs(a) == infinity<T>();
    else
        return false;
}

template <class T> __device__ T maximum(T a, T b)
{
    return a >= b || is_nan(a) ? a : b;
}

template <class T> __device__ T minimum(T a, T b)
{
    return a <= b || is_nan(a) ? a : b;
}

template <class T> __device__ auto real_part(T a)
{
    if constexpr (is_complex<T>)
        return a.re;
    else
        return a;
}

template <class T> __device__ auto imaginary_part(T a)
{
    if constexpr (is_complex<T>)
        return a.im;
    else
        return T(0);
}

template <class T> __device__ T conjugate(T a)
{
    if constexpr (is_complex<T>)
        return {a.re, negative(a.im)};
    else
        return a;
}

template <class T> __device__ auto squared_magnitude(T a)
{
    if constexpr (is_complex<T>)
        return a.re * a.re + a.im * a.im;
    else
        return multiply(a, a);
}

// CUDA's double hypot can be a unit too high, which makes the largest double infinite. A side that
// is this much shorter than the other cannot change the rounded result.
template <class T> __device__ T hypotenuse(T a, T b)
{
    if constexpr (is_same<T, float64>) {
        constexpr T ratio = 1 << 27;
        if (fabs(a) > ratio * fabs(b))
            return fabs(a);
        if (fabs(b) > ratio * fabs(a))
            return fabs(b);
    }
    return hypot(a, b);
}

// Takes a SmallFloat.
template <class T> __device__ auto absolute(T a)
{
    if constexpr (is_complex<T>)
        return hypotenuse(a.re, a.im);
    else if constexpr (is_float<T> || is_small_float<T>)
        return change_sign<false>(a);
    else if constexpr (is_signed<T>)
        return a < 0 ? negative(a) : a;
    else
        return a;
}

template <class T> __device__ T invert(T a)
{
    if constexpr (is_same<T, bool>)
        return !a;
    else
        return T(~a);
}

// The arguments differ in type only as an int64 and a uint64.

template <class A, class B> __device__ bool less(A a, B b)
{
    if constexpr (is_same<A, B>)
        return a < b;
    else if constexpr (is_signed<A>)
        return a < 0 || uint64(a) < b;
    else
        return b >= 0 && a < uint64(b);
}

template <class A, class B> __device__ bool less_equal(A a, B b)
{
    if constexpr (is_same<A, B>)
        return a <= b;
    else
        return !less(b, a);
}

template <class A, class B> __device__ bool equal(A a, B b)
{
    if constexpr (is_same<A, B>)
        return a == b;
    else
        return uint64(a) == uint64(b) && int64(a) >= 0;
}

} // namespace pycudac
