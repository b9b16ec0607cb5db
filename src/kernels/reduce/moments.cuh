// Means and variances, apart from accumulators.cuh so that a sum compiles sooner. Those of float32
// use no float64 for each element or for each result.
#pragma once

#include "accumulators.cuh"
#include "float_pairs.cuh"

namespace pycudac
{
namespace float_pairs
{

// The number high * unit + low, so that a sum may pass float32's range on its way to a mean. With
// a larger unit, the least numbers would lose bits.
struct Subtotal {
    static constexpr float32 unit = 0x1p24f;
    float32 high;
    float32 low;
};

__device__ inline Subtotal operator+(Subtotal a, Subtotal b)
{
    const Pair sum = exact_sum(a.high, b.high);
    return {sum.high, fmaf(sum.low, Subtotal::unit, a.low + b.low)};
}

// As exact_sum and then tidied, so that no error gathers over any number of terms.
__device__ inline Subtotal operator+(Subtotal a, float32 b)
{
    constexpr float32 unit = Subtotal::unit;
    const float32 sum = fmaf(b, 1 / unit, a.high);
    const float32 from_b = sum - a.high;
    const float32 error = fmaf(a.high - (sum - from_b), unit, fmaf(from_b, -unit, b));
    // The error of an infinite sum is NaN, which must not get into it.
    const float32 low = fmaxf(a.low + error, -0x1.fffffep127f);
    const float32 high = fmaf(low, 1 / unit, sum);
    return {high, fmaf(sum - high, unit, low)};
}

__device__ inline Complex<Subtotal> operator+(Complex<Subtotal> a, complex64 b)
{
    return {a.re + b.re, a.im + b.im};
}

__device__ inline float32 divided(Subtotal a, float64 count)
{
    const Pair divisor = pair_of(count);
    const float32 reciprocal = __fdividef(1, divisor.high);
    const float32 quotient = a.high * reciprocal;
    const float32 rest = fmaf(-quotient, divisor.low, fmaf(-quotient, divisor.high, a.high));
    const float32 low = fmaf(rest, Subtotal::unit, a.low) * reciprocal;
    return fabsf(quotient) < infinity<float32>() ? fmaf(quotient, Subtotal::unit, low) : quotient;
}

// As in NumPy's complex division, an infinite part makes the other NaN.
__device__ inline complex64 divided(Complex<Subtotal> a, float64 count)
{
    const complex64 parts = {divided(a.re, count), divided(a.im, count)};
    return {parts.re + 0 * parts.im, parts.im + 0 * parts.re};
}

// The variance in one pass, of numbers with one or two parts. A thread sums the distances from its
// first element and their squares, and threads are joined by Chan's formula. All of that is of
// elements times `scale`, a power of two that keeps the squares within float32's range.
// The roundings of many distances average out; those of `Few` are kept, at twice the cost.
template <int Parts, class Type, bool Root, bool Few> struct PairVariance {
    struct State {
        Pair mean[Parts];
        Pair squares; // of the distances from the mean
        float32 count;
        float32 scale;
    };
    float32 origin[Parts] = {};
    Pair sum[Parts] = {};
    Pair squares = {};
    int32 count = 0;
    int32 long_run = 1024;
    float32 scale = infinity<float32>(); // which no element suits

    // 1 for usual magnitudes, so that threads seldom differ. Others are brought between 1 and 2, or
    // as near as a scale of 2^100 or 2^-100 brings them.
    static __device__ float32 scale_for(float32 magnitude)
    {
        if (magnitude >= 0x1p-16f && magnitude < 0x1p30f)
            return 1;
        const float32 bounded = fminf(fmaxf(magnitude, 0x1p-100f), 0x1p100f);
        return inverse(__int_as_float(__float_as_int(bounded) & 0x7f800000));
    }

    __device__ void multiply_by(float32 factor)
    {
#pragma unroll
        for (int k = 0; k < Parts; k++) {
            origin[k] *= factor;
            sum[k] = shifted(sum[k], factor);
        }
        squares = shifted(squares, factor * factor);
    }

    template <class Input> __device__ void add(Input input, int64)
    {
        const complex64 value = cast<complex64>(input);
        const float32 parts[] = {value.re, value.im};
        const float32 magnitude = Parts == 1 ? fabsf(value.re) : fabsf(value.re) + fabsf(value.im);
        if (__builtin_expect(!(magnitude * scale < 0x1p30f), false)) {
            const float32 next = scale_for(magnitude);
            if (count > 0)
                multiply_by(next * inverse(scale));
#pragma unroll
            for (int k = 0; k < Parts && count == 0; k++)
                origin[k] = parts[k] * next;
            scale = next;
        }
        count++;
#pragma unroll
        for (int k = 0; k < Parts; k++) {
            if constexpr (Few) {
                const Pair distance = exact_sum(parts[k] * scale, -origin[k]);
                sum[k] = sum[k] + distance;
                squares = squares + distance * distance;
            } else {
                const float32 distance = fmaf(parts[k], scale, -origin[k]);
                sum[k] = plus_product(sum[k], distance, 1);
                squares = plus_product(squares, distance, distance);
            }
        }
    }

    // A first element that is an outlier would make a long run's squares cancel.
    __device__ void move_origin_to_mean()
    {
#pragma unroll
        for (int k = 0; k < Parts; k++) {
            const float32 mean = origin[k] + __fdividef(sum[k].high, count);
            const Pair step = exact_sum(mean, -origin[k]);
            const Pair rest = tidied(sum[k] - step * float32(count));
            squares = squares - step * (sum[k] + rest);
            sum[k] = rest;
            origin[k] = mean;
        }
        long_run = 0x7fffffff;
    }

    __device__ void settle()
    {
        if (count <= 16)
            return;
        if (__builtin_expect(count > long_run, false))
            move_origin_to_mean();
#pragma unroll
        for (int k = 0; k < Parts; k++)
            sum[k] = tidied(sum[k]);
        squares = tidied(squares);
    }

    __device__ State state() const
    {
        State state = {{}, squares, float32(count), scale};
#pragma unroll
        for (int k = 0; k < Parts; k++) {
            const Pair shift = sum[k] / fmaxf(state.count, 1);
            state.mean[k] = exact_sum(origin[k], shift.high);
            state.mean[k].low += shift.low;
            state.squares = state.squares - shift * sum[k];
        }
        return state;
    }

    static __device__ State with_scale(State a, float32 scale)
    {
        const float32 factor = scale * inverse(a.scale);
#pragma unroll
        for (int k = 0; k < Parts; k++)
            a.mean[k] = shifted(a.mean[k], factor);
        a.squares = shifted(a.squares, factor * factor);
        a.scale = scale;
        return a;
    }

    static __device__ State combine(State a, State b)
    {
        if (__builtin_expect(a.scale != b.scale || a.count == 0, false)) {
            if (a.count == 0 || b.count == 0)
                return a.count == 0 ? b : a;
            a = with_scale(a, fminf(a.scale, b.scale));
            b = with_scale(b, a.scale);
        }
        State both = {{}, a.squares + b.squares, a.count + b.count, a.scale};
        const Pair share = Pair{b.count, 0} / both.count;
#pragma unroll
        for (int k = 0; k < Parts; k++) {
            const Pair gap = tidied(b.mean[k] - a.mean[k]);
            const Pair step = gap * share;
            both.mean[k] = a.mean[k] + step;
            both.squares = both.squares + gap * step * a.count;
        }
        return both;
    }

    static __device__ Type finish(State state, float64 divisor)
    {
        const Pair parts = pair_of(divisor);
        const float32 unit = inverse(state.scale);
        if (parts.high == 0)
            return cast<Type>(state.squares.high * infinity<float32>());
        Pair variance = tidied(state.squares) / parts.high;
        variance.low -= variance.high * __fdividef(parts.low, parts.high);
        variance = tidied(variance);
        if constexpr (!Root)
            return cast<Type>(variance.high * unit * unit);
        // One step of Newton's method takes in the low part too.
        const float32 slope = rsqrtf(fmaxf(variance.high, 0x1p-126f));
        const float32 root = variance.high * slope;
        const float32 rest = fmaf(-root, root, variance.high) + variance.low;
        return cast<Type>(fmaf(rest, slope / 2, root) * unit);
    }
};

} // namespace float_pairs

// The variance in one pass. A thread sums the distances from its first element, which lies near
// enough to the mean for their squares not to cancel, and threads are joined by Chan's formula.
template <class Input, class Type, bool Root> struct DoubleVariance {
    using Number = Doubled<Input>;
    struct State {
        Number mean;
        float64 squares; // of the distances from the mean
        float64 count;
    };
    Number origin = {};
    Number sum = {};
    float64 squares = 0;
    int64 count = 0;

    static __device__ Number times(Number number, float64 factor)
    {
        if constexpr (is_complex<Number>)
            return {number.re * factor, number.im * factor};
        else
            return number * factor;
    }

    __device__ void add(Input input, int64)
    {
        const Number value = cast<Number>(input);
        origin = count++ == 0 ? value : origin;
        sum = sum + (value - origin);
        squares += squared_magnitude(value - origin);
    }

    __device__ void settle()
    {
    }

    __device__ State state() const
    {
        if (count == 0)
            return {};
        const Number shift = times(sum, 1.0 / count);
        // Finite elements whose squares overflow give infinity, and infinite ones NaN.
        const bool overflowed = is_infinite(squares) && !is_infinite(shift);
        const float64 excess = overflowed ? 0 : squared_magnitude(shift) * count;
        return {origin + shift, maximum(squares - excess, 0.0), float64(count)};
    }

    static __device__ State combine(State a, State b)
    {
        if (a.count == 0 || b.count == 0)
            return a.count == 0 ? b : a;
        const float64 share = b.count / (a.count + b.count);
        const Number gap = b.mean - a.mean;
        return {a.mean + times(gap, share),
                a.squares + b.squares + squared_magnitude(gap) * (a.count * share),
                a.count + b.count};
    }

    static __device__ Type finish(State state, float64 divisor)
    {
        return cast<Type>(Root ? sqrt(state.squares / divisor) : state.squares / divisor);
    }
};

template <class Input, class Type, bool Root, bool Few>
using Variance = Choose<is_single<Input> && is_single<Type>,
                        float_pairs::PairVariance<is_complex<Input> ? 2 : 1, Type, Root, Few>,
                        DoubleVariance<Input, Type, Root>>;

} // namespace pycudac
