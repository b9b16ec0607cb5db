// The longer operations of operations.h, apart from arithmetic.cuh so that `a + b` compiles sooner.
#pragma once

#include "float_pairs.cuh"

namespace pycudac
{

template <class T> __device__ T sign(T a)
{
    return is_nan(a) ? a : T((a > T(0)) - less(a, T(0)));
}

// An integer divided by 0 gives 0. The lowest integer divided by -1 wraps.

template <class T> __device__ T truncated_modulo(T a, T b)
{
    if constexpr (is_float<T>)
        return fmod(a, b);
    else
        return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T> __device__ bool needs_floor(T remainder, T divisor)
{
    return remainder != 0 && less(remainder, T(0)) != less(divisor, T(0));
}

template <class T> __device__ T modulo(T a, T b)
{
    T remainder = truncated_modulo(a, b);
    if constexpr (is_float<T>) {
        if (remainder == 0)
            return copysign(T(0), b);
    }
    return needs_floor(remainder, b) ? T(remainder + b) : remainder;
}

template <class T> __device__ T floor_divide(T a, T b)
{
    if constexpr (is_float<T>) {
        if (b == 0)
            return a / b;
        T remainder = fmod(a, b);
        T quotient = (a - remainder) / b - T(needs_floor(remainder, b));
        if (quotient == 0)
            return copysign(T(0), a / b);
        // The quotient is an integer but for rounding.
        T whole = floor(quotient);
        return quotient - whole > T(0.5) ? whole + 1 : whole;
    } else {
        if (b == 0)
            return 0;
        if (is_signed<T> && b == T(-1))
            return negative(a);
        return T(a / b - needs_floor(T(a % b), b));
    }
}

template <class T> __device__ T reciprocal(T a)
{
    if constexpr (is_float<T>)
        return 1 / a;
    else
        return absolute(a) == 1 ? a : T(0);
}

// Small whole and half exponents are multiplied out, in a fraction of pow's time. `low` carries
// what `high` has lost to rounding, so the result is rounded only once.
template <class T> __device__ T real_power(T base, T exponent)
{
    constexpr bool single = is_same<T, float32>;
    constexpr T largest = single ? 0x1p100 : 0x1p960; // beyond it or its inverse, `low` is lost
    const T halves = 2 * fabs(exponent);
    if (halves <= 32 && halves == rint(halves)) {
        const int count = int(halves);
        T high = 1;
        T low = 0;
        if (count % 2) {
            const T inverse_root = rsqrt(base);
            high = base * inverse_root;
            low = fma(-high, high, base) * (inverse_root / 2);
        }
#pragma unroll 1
        for (int left = count / 2; left > 0; left--) {
            const T product = high * base;
            low = fma(low, base, fma(high, base, -product));
            high = product;
        }
        if (fabs(high) < largest && fmin(fabs(high), fabs(base)) > 1 / largest) {
            if (exponent > 0)
                return high + low;
            const T inverse = single ? __fdividef(1, high) : 1 / high;
            return fma(inverse, fma(-inverse, low, fma(-inverse, high, T(1))), inverse);
        }
    }
    return pow(base, exponent);
}

template <class T> __device__ T power(T base, T exponent)
{
    if constexpr (is_float<T>) {
        return real_power(base, exponent);
    } else {
        if (less(exponent, T(0)))
            return exponent & 1 ? reciprocal(base) : T(absolute(base) == 1);
        T result = 1;
        for (; exponent; exponent >>= 1, base = multiply(base, base))
            if (exponent & 1)
                result = multiply(result, base);
        return result;
    }
}

// NumPy refuses a negative integer exponent. `flag` is the address of an int that reports one, or
// 0.
template <class T> __device__ T checked_power(T base, T exponent, uint64 flag)
{
    if (exponent < 0 && flag)
        *reinterpret_cast<int32 *>(flag) = 1;
    return power(base, exponent);
}

// NumPy's shortcuts for an exponent that is the same for every element, which are exactly rounded.
template <class T> __device__ T scalar_power(T base, T exponent)
{
    if (exponent == cast<T>(2))
        return base * base;
    if (exponent == cast<T>(0.5))
        return sqrt(base);
    if (exponent == cast<T>(-1))
        return reciprocal(base);
    return exponent == cast<T>(1) ? base : power(base, exponent);
}

template <class T> __device__ Wrapping<T> magnitude(T a)
{
    return less(a, T(0)) ? -Wrapping<T>(a) : Wrapping<T>(a);
}

template <class T> __device__ Wrapping<T> common_divisor(T a, T b)
{
    Wrapping<T> divisor = magnitude(a);
    for (Wrapping<T> next = magnitude(b); next;) {
        Wrapping<T> remainder = divisor % next;
        divisor = next;
        next = remainder;
    }
    return divisor;
}

template <class T> __device__ Wrapping<T> common_multiple(T a, T b)
{
    Wrapping<T> divisor = common_divisor(a, b);
    return divisor ? magnitude(a) / divisor * magnitude(b) : 0;
}

// A count that is negative, or not less than the width, shifts every bit out.

template <class T> __device__ T left_shift(T a, T count)
{
    return Wrapping<T>(count) < 8 * sizeof(T) ? T(Wrapping<T>(a) << count) : T(0);
}

template <class T> __device__ T right_shift(T a, T count)
{
    return Wrapping<T>(count) < 8 * sizeof(T) ? T(a >> count) : T(less(a, T(0)) ? -1 : 0);
}

template <class T> __device__ T round_down(T a)
{
    if constexpr (is_float<T>)
        return floor(a);
    else
        return a;
}

template <class T> __device__ T round_up(T a)
{
    if constexpr (is_float<T>)
        return ceil(a);
    else
        return a;
}

template <class T> __device__ T round_inward(T a)
{
    if constexpr (is_float<T>)
        return trunc(a);
    else
        return a;
}

// These three take a SmallFloat too, since a conversion may lose the sign of a NaN.

template <class T> __device__ bool has_sign_bit(T a)
{
    if constexpr (is_small_float<T>)
        return a.bits & T::sign;
    else if constexpr (is_same<T, float32>)
        return __float_as_int(a) < 0;
    else
        return __double_as_longlong(a) < 0;
}

template <class T> __device__ T with_sign(T a, T b)
{
    if constexpr (is_small_float<T>)
        return {typename T::Bits((a.bits & (T::sign - 1)) | (b.bits & T::sign))};
    else
        return copysign(a, b);
}

template <class T> __device__ T next_after(T from, T to)
{
    if constexpr (is_small_float<T>) {
        float32 start = widen(from);
        float32 goal = widen(to);
        if (is_nan(start) || start == goal)
            return from;
        if (is_nan(goal))
            return to;
        if (start == 0)
            return with_sign(T{1}, to);
        return {typename T::Bits(from.bits + ((start < goal) == (start > 0) ? 1 : -1))};
    } else {
        return nextafter(from, to);
    }
}

template <class T> __device__ T scaled(T a, int64 exponent)
{
    constexpr int64 saturating = 1 << 16;
    return ldexp(a, int(minimum(maximum(exponent, -saturating), saturating)));
}

template <class T> __device__ T fraction(T a)
{
    return copysign(is_infinite(a) ? T(0) : a - trunc(a), a);
}

template <class T> __device__ T significand_of(T a)
{
    int exponent;
    return frexp(a, &exponent);
}

template <class T> __device__ int exponent_of(T a)
{
    int exponent;
    frexp(a, &exponent);
    return is_nan(a) || is_infinite(a) ? 0 : exponent;
}

template <class T> constexpr T pi = T(3.14159265358979323846);
template <class T> constexpr T ln2 = T(0.69314718055994530942);
template <class T> constexpr T log2_of_e = T(1.44269504088896340736);
template <class T> constexpr T log10_of_e = T(0.43429448190325182765);

// Equal arguments are apart because they may be infinite.

template <class T> __device__ T log_add_exp(T a, T b)
{
    return a == b ? a + ln2<T> : maximum(a, b) + log1p(exp(-fabs(a - b)));
}

template <class T> __device__ T log_add_exp2(T a, T b)
{
    return a == b ? a + 1 : maximum(a, b) + log2_of_e<T> * log1p(exp2(-fabs(a - b)));
}

template <class T> __device__ T to_radians(T degrees)
{
    return degrees * (pi<T> / 180);
}

template <class T> __device__ T to_degrees(T radians)
{
    return radians * (180 / pi<T>);
}

// Inlined, it would be computed whether it is needed or not.
template <class T>
__device__ __noinline__ T ramp_in_float64(int32 position, float64 step, float64 start)
{
    return position * step + start;
}

// The same value. Pairs of float32 settle all but about one in 2^16, if the position fits 30 bits
// and the others are far from float32's limits.
__device__ inline float32 rounded_ramp(int32 position, float64 step, float64 start)
{
    using namespace float_pairs;
    const auto signed_pair = [](float64 number) {
        return shifted(pair_of(number), __double_as_longlong(number) < 0 ? -1 : 1);
    };
    const float32 high = position;
    const Pair rise = signed_pair(step) * Pair{high, float32(position - int32(high))};
    const Pair value = signed_pair(start) + rise;
    const float32 doubt = fmaf(fabsf(rise.high) + fabsf(value.high), 0x1p-41f, 0x1p-126f);
    const float32 above = value.high + (value.low + doubt);
    const float32 below = value.high + (value.low - doubt);
    return above == below ? above : ramp_in_float64<float32>(position, step, start);
}

} // namespace pycudac
