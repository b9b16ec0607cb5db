// Kernels may take textures and surfaces, but not read or write them.
#pragma once

typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long cudaSurfaceObject_t;
enum cudaTextureReadMode {
    cudaReadModeElementType,
    cudaReadModeNormalizedFloat
};
enum cudaSurfaceBoundaryMode {
    cudaBoundaryModeZero,
    cudaBoundaryModeClamp,
    cudaBoundaryModeTrap
};

#define __SIM_REFUSED_FETCH(name, feature)                                                         \
    template <class T, class... A> T name(unsigned long long, A...)                                \
    {                                                                                              \
        pycudac_sim_refuse(feature);                                                               \
        return T();                                                                                \
    }                                                                                              \
    template <class T, class... A> void name(T *, unsigned long long, A...)                        \
    {                                                                                              \
        pycudac_sim_refuse(feature);                                                               \
    }
#define __SIM_REFUSED_STORE(name)                                                                  \
    template <class T, class... A> void name(T, unsigned long long, A...)                          \
    {                                                                                              \
        pycudac_sim_refuse("surfaces");                                                            \
    }
#define __SIM_REFUSED_SHAPE(shape)                                                                 \
    __SIM_REFUSED_FETCH(tex##shape, "textures")                                                    \
    __SIM_REFUSED_FETCH(tex##shape##Lod, "textures")                                               \
    __SIM_REFUSED_FETCH(tex##shape##Grad, "textures")                                              \
    __SIM_REFUSED_FETCH(surf##shape##read, "surfaces")                                             \
    __SIM_REFUSED_STORE(surf##shape##write)

__SIM_REFUSED_FETCH(tex1Dfetch, "textures")
__SIM_REFUSED_FETCH(tex2Dgather, "textures")
__SIM_REFUSED_SHAPE(1D)
__SIM_REFUSED_SHAPE(2D)
__SIM_REFUSED_SHAPE(3D)
__SIM_REFUSED_SHAPE(Cubemap)
__SIM_REFUSED_SHAPE(1DLayered)
__SIM_REFUSED_SHAPE(2DLayered)
__SIM_REFUSED_SHAPE(CubemapLayered)

#define cudaTextureType1D 0x01
#define cudaTextureType2D 0x02
#define cudaTextureType3D 0x03
#define cudaTextureTypeCubemap 0x0C
#define cudaTextureType1DLayered 0xF1
#define cudaTextureType2DLayered 0xF2
#define cudaTextureTypeCubemapLayered 0xFC
#define cudaSurfaceType1D 0x01
#define cudaSurfaceType2D 0x02
#define cudaSurfaceType3D 0x03
#define cudaSurfaceTypeCubemap 0x0C
#define cudaSurfaceType1DLayered 0xF1
#define cudaSurfaceType2DLayered 0xF2
#define cudaSurfaceTypeCubemapLayered 0xFC
