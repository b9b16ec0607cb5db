/* PyCUDA's fp_tex* and fp_surf* functions, for the types that texture hardware lacks.
 *
 * A double or a complex number is stored as a vector of integers with the same bits. Any other
 * type passes through. The surface functions count x in elements, not bytes. */
#pragma once

#include <pycuda-complex.hpp>
#include <pycudac-textures.h>

extern "C++" {

typedef float fp_tex_float;
typedef int2 fp_tex_double;
typedef uint2 fp_tex_cfloat;
typedef int4 fp_tex_cdouble;

namespace pycudac_textures
{

template <class __T> __device__ inline __T decode(__T texel)
{
    return texel;
}

__device__ inline double decode(fp_tex_double texel)
{
    return __hiloint2double(texel.y, texel.x);
}

__device__ inline pycuda::complex<float> decode(fp_tex_cfloat texel)
{
    return pycuda::complex<float>(__uint_as_float(texel.x), __uint_as_float(texel.y));
}

__device__ inline pycuda::complex<double> decode(fp_tex_cdouble texel)
{
    return pycuda::complex<double>(__hiloint2double(texel.y, texel.x),
                                   __hiloint2double(texel.w, texel.z));
}

template <class __T> __device__ inline __T encode(__T value)
{
    return value;
}

__device__ inline fp_tex_double encode(double value)
{
    return make_int2(__double2loint(value), __double2hiint(value));
}

__device__ inline fp_tex_cfloat encode(pycuda::complex<float> value)
{
    return make_uint2(__float_as_uint(value.real()), __float_as_uint(value.imag()));
}

__device__ inline fp_tex_cdouble encode(pycuda::complex<double> value)
{
    fp_tex_double real = encode(value.real());
    fp_tex_double imaginary = encode(value.imag());
    return make_int4(real.x, real.y, imaginary.x, imaginary.y);
}

} // namespace pycudac_textures

#define PYCUDAC_FP_FETCH(name)                                                                     \
    template <class __Texture, class... __Coordinates>                                             \
    __device__ inline auto fp_##name(const __Texture &from, __Coordinates... at)                   \
        ->decltype(pycudac_textures::decode(name(from, at...)))                                    \
    {                                                                                              \
        return pycudac_textures::decode(name(from, at...));                                        \
    }

PYCUDAC_FP_FETCH(tex1Dfetch)
PYCUDAC_FP_FETCH(tex2D)
PYCUDAC_FP_FETCH(tex2DLayered)
PYCUDAC_FP_FETCH(tex3D)
#undef PYCUDAC_FP_FETCH

#define PYCUDAC_FP_SURFACE(name)                                                                   \
    template <class __T, class... __Rest>                                                          \
    __device__ inline void fp_##name##write(__T value, cudaSurfaceObject_t to, int x,              \
                                            __Rest... rest)                                        \
    {                                                                                              \
        name##write(pycudac_textures::encode(value), to, x *(int)sizeof(__T), rest...);            \
    }                                                                                              \
    template <class __T, class... __Rest>                                                          \
    __device__ inline void fp_##name##read(__T *value, cudaSurfaceObject_t from, int x,            \
                                           __Rest... rest)                                         \
    {                                                                                              \
        decltype(pycudac_textures::encode(*value)) texel;                                          \
        name##read(&texel, from, x *(int)sizeof(__T), rest...);                                    \
        *value = pycudac_textures::decode(texel);                                                  \
    }

PYCUDAC_FP_SURFACE(surf2D)
PYCUDAC_FP_SURFACE(surf2DLayered)
PYCUDAC_FP_SURFACE(surf3D)
#undef PYCUDAC_FP_SURFACE

} // extern "C++"
