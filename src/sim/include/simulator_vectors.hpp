// CUDA's vector types, with the GPU's alignments.
#pragma once

#define __SIM_VECTOR4(Name, T, alignment)                                                          \
    struct __align__(alignment) Name                                                               \
    {                                                                                              \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    inline Name make_##Name(T x, T y, T z, T w)                                                    \
    {                                                                                              \
        return {x, y, z, w};                                                                       \
    }

#define __SIM_VECTORS(name, T)                                                                     \
    struct name##1                                                                                 \
    {                                                                                              \
        T x;                                                                                       \
    };                                                                                             \
    struct __align__(2 * sizeof(T)) name##2                                                        \
    {                                                                                              \
        T x, y;                                                                                    \
    };                                                                                             \
    struct name##3                                                                                 \
    {                                                                                              \
        T x, y, z;                                                                                 \
    };                                                                                             \
    inline name##1 make_##name##1(T x)                                                             \
    {                                                                                              \
        return {x};                                                                                \
    }                                                                                              \
    inline name##2 make_##name##2(T x, T y)                                                        \
    {                                                                                              \
        return {x, y};                                                                             \
    }                                                                                              \
    inline name##3 make_##name##3(T x, T y, T z)                                                   \
    {                                                                                              \
        return {x, y, z};                                                                          \
    }                                                                                              \
    __SIM_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#if __CUDACC_VER_MAJOR__ >= 13
#define __SIM_WIDE_VECTORS(name, T)                                                                \
    __SIM_VECTORS(name, T) __SIM_VECTOR4(name##4_16a, T, 16) __SIM_VECTOR4(name##4_32a, T, 32)
#else
#define __SIM_WIDE_VECTORS __SIM_VECTORS
#endif

__SIM_VECTORS(char, signed char)
__SIM_VECTORS(uchar, unsigned char)
__SIM_VECTORS(short, short)
__SIM_VECTORS(ushort, unsigned short)
__SIM_VECTORS(int, int)
__SIM_VECTORS(uint, unsigned)
__SIM_VECTORS(float, float)
__SIM_WIDE_VECTORS(long, long)
__SIM_WIDE_VECTORS(ulong, unsigned long)
__SIM_WIDE_VECTORS(longlong, long long)
__SIM_WIDE_VECTORS(ulonglong, unsigned long long)
__SIM_WIDE_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z)
    {
    }
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z)
    {
    }
    constexpr operator uint3() const
    {
        return {x, y, z};
    }
};
