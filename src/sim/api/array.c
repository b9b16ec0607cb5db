#include "sim/api/array.h"

#include "sim/api/device.h"
#include "sim/api/queue.h"

static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

static bool within(const CUDA_ARRAY3D_DESCRIPTOR *shape, size_t width, size_t height, size_t depth)
{
    return shape->Width <= width && shape->Height <= height && shape->Depth <= depth;
}

static bool plain_extents_fit(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    bool surface = shape->Flags & CUDA_ARRAY3D_SURFACE_LDST;
    if (!shape->Height)
        return within(shape, surface ? MAX_LAYER_SIDE : MAX_ARRAY_WIDTH, 0, 0);
    if (!shape->Depth)
        return within(shape, MAX_ARRAY_WIDTH, MAX_ARRAY_HEIGHT, 0);
    return within(shape, MAX_VOLUME_SIDE, MAX_VOLUME_SIDE, MAX_VOLUME_SIDE) ||
           (!surface &&
            within(shape, MAX_DEEP_VOLUME_SIDE, MAX_DEEP_VOLUME_SIDE, MAX_DEEP_VOLUME_DEPTH));
}

static bool extents_fit(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    bool layers = shape->Depth && within(shape, MAX_LAYER_SIDE, MAX_LAYER_SIDE, MAX_LAYERS);
    bool cubes = layers && shape->Width == shape->Height && shape->Depth % CUBE_FACES == 0;
    switch (shape->Flags & ~CUDA_ARRAY3D_SURFACE_LDST) {
    case 0:
        return plain_extents_fit(shape);
    case CUDA_ARRAY3D_LAYERED:
        return layers;
    case CUDA_ARRAY3D_CUBEMAP:
        return cubes && shape->Depth == CUBE_FACES;
    case CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED:
        return cubes;
    case CUDA_ARRAY3D_TEXTURE_GATHER:
        return shape->Height && within(shape, MAX_LAYER_SIDE, MAX_LAYER_SIDE, 0);
    default:
        return false;
    }
}

static void clear_array(Object *object)
{
    Array *array = (Array *)object;
    if (array->storage)
        region_destroy(array->storage);
}

CUresult sim_Array3DCreate(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    Context *context;
    TRY(context_current(&context));
    unsigned channels = shape->NumChannels;
    size_t row_bytes = channel_bytes(shape->Format) * channels * shape->Width;
    if (!row_bytes || channels == 3 || channels > 4 || !extents_fit(shape))
        return CUDA_ERROR_INVALID_VALUE;
    Array *array = object_new(OBJECT_ARRAY, sizeof *array, context, clear_array);
    if (!array)
        return CUDA_ERROR_OUT_OF_MEMORY;
    array->row_bytes = row_bytes;
    array->rows = shape->Height ? shape->Height : 1;
    size_t slices = shape->Depth ? shape->Depth : 1;
    array->storage = region_allocate(REGION_ARRAY, context, row_bytes * array->rows * slices);
    if (!array->storage) {
        object_destroy(&array->object);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = (CUarray)array->object.handle;
    return CUDA_SUCCESS;
}

CUresult sim_ArrayDestroy(CUarray handle)
{
    queue_finish_all();
    return object_destroy_handle(OBJECT_ARRAY, (Handle)handle);
}

/* Texture and surface objects are only handles: a kernel that uses one is refused. */
static CUresult create_view(ObjectKind kind, unsigned long long *handle,
                            const CUDA_RESOURCE_DESC *resource)
{
    Context *context;
    TRY(context_current(&context));
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY &&
        !object_find(OBJECT_ARRAY, (Handle)resource->res.array.hArray))
        return invalid_handle(OBJECT_ARRAY);
    const Object *view = object_new(kind, sizeof *view, context, NULL);
    if (!view)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = view->handle;
    return CUDA_SUCCESS;
}

CUresult sim_TexObjectCreate(CUtexObject *handle, const CUDA_RESOURCE_DESC *resource,
                             const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)
{
    (void)sampling;
    (void)view;
    return create_view(OBJECT_TEXTURE, handle, resource);
}

CUresult sim_TexObjectDestroy(CUtexObject handle)
{
    return object_destroy_handle(OBJECT_TEXTURE, handle);
}

CUresult sim_SurfObjectCreate(CUsurfObject *handle, const CUDA_RESOURCE_DESC *resource)
{
    return create_view(OBJECT_SURFACE, handle, resource);
}

CUresult sim_SurfObjectDestroy(CUsurfObject handle)
{
    return object_destroy_handle(OBJECT_SURFACE, handle);
}
