#include "sim/api/array.h"

#include "sim/api/queue.h"

enum {
    MAX_EXTENT = 131072
};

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
    if (!row_bytes || channels == 3 || channels > 4 || shape->Width > MAX_EXTENT ||
        shape->Height > MAX_EXTENT || shape->Depth > MAX_EXTENT ||
        (shape->Depth && !shape->Height && !(shape->Flags & CUDA_ARRAY3D_LAYERED)))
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
