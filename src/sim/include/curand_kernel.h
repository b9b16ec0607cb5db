// The toolkit's header, with stand-ins for the few statements of PTX in it.
#pragma once

extern "C++" {

inline void __sim_assembly(const char *text, float &result, float x)
{
    if (!__builtin_strcmp(text, "rsqrt.approx.f32.ftz %0, %1;"))
        result = rsqrtf(x);
    else if (!__builtin_strcmp(text, "ex2.approx.f32.ftz %0, %1;"))
        result = exp2f(x);
    else if (!__builtin_strcmp(text, "lg2.approx.f32.ftz %0, %1;"))
        result = log2f(x);
    else if (!__builtin_strcmp(text, "rcp.approx.f32.ftz %0, %1;"))
        result = 1 / x;
    else
        __sim_assembly(text);
}

inline void __sim_assembly(const char *text, unsigned long long &result, unsigned a, unsigned b,
                           unsigned long long c = 0)
{
    if (!__builtin_strcmp(text, "mad.wide.u32 %0, %1, %2, %3;") ||
        !__builtin_strcmp(text, "mul.wide.u32 %0, %1, %2;"))
        result = (unsigned long long)a * b + c;
    else
        __sim_assembly(text);
}

// All that the header wants of <cuda/std/type_traits>, which is slow to build.
namespace __sim_cuda
{
namespace std
{
template <bool, class Type = void> struct enable_if {
};
template <class Type> struct enable_if<true, Type> {
    typedef Type type;
};
template <class One, class Other> struct is_same {
    static const bool value = __is_same(One, Other);
};
} // namespace std
} // namespace __sim_cuda
}

#pragma push_macro("_CUDA_STD_TYPE_TRAITS")
#define _CUDA_STD_TYPE_TRAITS
#define cuda __sim_cuda
#include_next <curand_kernel.h>
#undef cuda
#pragma pop_macro("_CUDA_STD_TYPE_TRAITS")
