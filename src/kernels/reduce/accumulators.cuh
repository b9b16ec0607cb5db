// The built-in reductions for reduce.cuh, and the built-in rules for scan.cuh. `Input` is the type
// of the elements, and `Type` is the one that NumPy would cast them to and compute in.
#pragma once

#include "arithmetic.cuh"

namespace pycudac
{

namespace float_pairs
{
struct Subtotal; // in moments.cuh, which a mean needs
}

template <class T> using Doubled = Choose<is_complex<T>, complex128, float64>;
template <class T> constexpr bool is_single = is_same<Widened<T>, float32> || is_same<T, complex64>;

// The first or the last of a type's values in NumPy's order.
template <class T, bool Last> __device__ T bound()
{
    if constexpr (is_complex<T>)
        return {bound<decltype(T::re), Last>(), bound<decltype(T::re), Last>()};
    else if constexpr (is_float<T>)
        return Last ? infinity<T>() : -infinity<T>();
    else if constexpr (is_signed<T>)
        return T((1ull << (8 * sizeof(T) - 1)) - Last);
    else
        return T(Last ? ~0ull : 0);
}

template <class Type> struct Rule {
    using Value = Widened<Type>;
    static constexpr bool exclusive = false;

    template <class Input> static __device__ Value enter(Input value)
    {
        return widen(cast<Type>(value));
    }

    static __device__ Type leave(Value value)
    {
        return cast<Type>(value);
    }
};

// With bool, this is `any`.
template <class Type> struct Add : Rule<Type> {
    static __device__ Widened<Type> neutral()
    {
        return {};
    }

    static __device__ Widened<Type> combine(Widened<Type> a, Widened<Type> b)
    {
        return add(a, b);
    }
};

// With bool, this is `all`.
template <class Type> struct Multiply : Rule<Type> {
    static __device__ Widened<Type> neutral()
    {
        return cast<Widened<Type>>(1);
    }

    static __device__ Widened<Type> combine(Widened<Type> a, Widened<Type> b)
    {
        // As a complex number, 1 is not neutral: 0 * inf would put a NaN in the other part.
        if constexpr (is_complex<Type>) {
            if (a == neutral() || b == neutral())
                return a == neutral() ? b : a;
        }
        return multiply(a, b);
    }
};

template <class Type, bool Greatest> struct Extreme : Rule<Type> {
    static __device__ Widened<Type> neutral()
    {
        return bound<Widened<Type>, !Greatest>();
    }

    static __device__ Widened<Type> combine(Widened<Type> a, Widened<Type> b)
    {
        return Greatest ? maximum(a, b) : minimum(a, b);
    }
};

// Any rule with a neutral element, as a reduction.
template <class AnyRule> struct Fold {
    using State = typename AnyRule::Value;
    State total = AnyRule::neutral();

    template <class Input> __device__ void add(Input value, int64)
    {
        total = AnyRule::combine(total, AnyRule::enter(value));
    }

    __device__ void settle()
    {
    }

    __device__ State state() const
    {
        return total;
    }

    static __device__ State combine(State a, State b)
    {
        return AnyRule::combine(a, b);
    }

    static __device__ auto finish(State total, float64)
    {
        return AnyRule::leave(total);
    }
};

// A batch is summed in a cheap type, and the batches in a wide one. So a float32 sum of any length
// has the error of a sum of 16, while GPUs with slow float64 see few such additions. A mean uses no
// float64 at all, since its division would outweigh a short row.
template <class Input, class Type, bool Mean> struct Sum {
    static constexpr bool small = sizeof(Input) < 4 && !is_small_float<Input>;
    static constexpr bool exact = small && !is_small_float<Type>;
    static constexpr bool paired = Mean && is_single<Type>;
    using Batch = Choose<exact, int32, Widened<Type>>;
    using Pairs = Choose<is_complex<Type>, Complex<float_pairs::Subtotal>, float_pairs::Subtotal>;
    using State = Choose<is_integer<Type>, uint64, Choose<paired, Pairs, Doubled<Type>>>;
    Batch batch = {};
    State total = {};

    __device__ void add(Input value, int64)
    {
        if constexpr (exact)
            batch += value;
        else
            batch = pycudac::add(batch, widen(cast<Type>(value)));
    }

    __device__ void settle()
    {
        total = total + cast<Choose<paired, Widened<Type>, State>>(batch);
        batch = {};
    }

    __device__ State state() const
    {
        return total;
    }

    static __device__ State combine(State a, State b)
    {
        return a + b;
    }

    static __device__ Type finish(State total, float64 divisor)
    {
        if constexpr (paired)
            return cast<Type>(divided(total, divisor));
        else if constexpr (!Mean)
            return cast<Type>(total);
        else if constexpr (is_integer<Type>)
            return cast<Type>(Type(total) / divisor);
        else
            return cast<Type>(total / cast<State>(divisor));
    }
};

// The first position of the extreme value, or of a NaN. If nothing beats the starting value, every
// element equals it, so position 0 is right. `Ascending` says that a thread meets positions so.
template <class Input, bool Greatest, class Position, bool Ascending> struct FirstExtreme {
    using Value = Widened<Input>;
    struct State {
        Value value;
        Position position;
    };
    State best = {bound<Value, !Greatest>(), 0};

    static __device__ bool beats(Value a, Value b)
    {
        return !(Greatest ? a <= b : a >= b) && !is_nan(b);
    }

    __device__ void add(Input value, int64 position)
    {
        const State next = {widen(value), Position(position)};
        if (!Ascending)
            best = combine(best, next);
        else if (beats(next.value, best.value))
            best = next;
    }

    __device__ void settle()
    {
    }

    __device__ State state() const
    {
        return best;
    }

    static __device__ State combine(State a, State b)
    {
        const bool second =
            b.position < a.position ? !beats(a.value, b.value) : beats(b.value, a.value);
        return {second ? b.value : a.value, second ? b.position : a.position};
    }

    static __device__ int64 finish(State best, float64)
    {
        return best.position;
    }
};

} // namespace pycudac
