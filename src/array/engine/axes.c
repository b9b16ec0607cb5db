#include "array/engine/axes.h"

#include "base/builtins.h"

int axes_init(Axes *axes, int ndim, const Py_ssize_t *shape, GPUArray *const *arrays, int count)
{
    axes->rank = ndim;
    axes->operand_count = count;
    for (int axis = 0; axis < ndim; axis++)
        axes->extents[axis] = shape[ndim - 1 - axis];
    for (int k = 0; k < count; k++) {
        const GPUArray *array = arrays[k];
        Py_ssize_t broadcast[MAX_DIMS];
        bool has_shape = shape_equal(array->ndim, array->shape, ndim, shape);
        if (!has_shape && array_broadcast_strides(array, ndim, shape, broadcast) < 0)
            return -1;
        const Py_ssize_t *strides = has_shape ? array->strides : broadcast;
        axes->addresses[k] = array->address;
        for (int axis = 0, own = ndim - 1; axis < ndim; axis++, own--)
            axes->strides[axis][k] = shape[own] == 1 ? 0 : strides[own];
    }
    return 0;
}

void axes_face_forward(Axes *axes, int operand)
{
    for (int axis = 0; axis < axes->rank; axis++) {
        if (axes->strides[axis][operand] >= 0 || axes->extents[axis] < 2)
            continue;
        for (int k = 0; k < axes->operand_count; k++) {
            axes->addresses[k] += (axes->extents[axis] - 1) * axes->strides[axis][k];
            axes->strides[axis][k] = -axes->strides[axis][k];
        }
    }
}

static void swap(int64_t *one, int64_t *other)
{
    int64_t kept = *one;
    *one = *other;
    *other = kept;
}

void axes_swap(Axes *axes, int one, int other)
{
    swap(&axes->extents[one], &axes->extents[other]);
    for (int k = 0; k < axes->operand_count; k++)
        swap(&axes->strides[one][k], &axes->strides[other][k]);
}

void axes_sort(Axes *axes, int operand)
{
    for (int next = 1; next < axes->rank; next++) {
        for (int axis = next; axis > 0; axis--) {
            if (stride_magnitude(axes->strides[axis - 1][operand]) <=
                stride_magnitude(axes->strides[axis][operand]))
                break;
            axes_swap(axes, axis - 1, axis);
        }
    }
}

void axes_order(Axes *axes)
{
    int rank = 0;
    for (int axis = 0; axis < axes->rank; axis++) {
        if (axes->extents[axis] == 1)
            continue;
        if (rank != axis)
            axes_swap(axes, rank, axis);
        rank++;
    }
    axes->rank = rank;
    axes_face_forward(axes, 0);
    axes_sort(axes, 0);
}

static bool continues(const Axes *axes, int inner, int outer)
{
    for (int k = 0; k < axes->operand_count; k++)
        if ((uint64_t)axes->strides[inner][k] * axes->extents[inner] !=
            (uint64_t)axes->strides[outer][k])
            return false;
    return true;
}

void axes_merge(Axes *axes)
{
    int rank = 0;
    for (int axis = 0; axis < axes->rank; axis++) {
        if (axes->extents[axis] == 1)
            continue;
        if (rank > 0 && continues(axes, rank - 1, axis)) {
            axes->extents[rank - 1] *= axes->extents[axis];
            continue;
        }
        if (rank != axis)
            axes_swap(axes, rank, axis);
        rank++;
    }
    if (rank == 0) {
        axes->extents[rank++] = 1;
        memset(axes->strides[0], 0, axes->operand_count * sizeof(int64_t));
    }
    axes->rank = rank;
}

int64_t axes_size(const Axes *axes)
{
    uint64_t size = 1;
    for (int axis = 0; axis < axes->rank; axis++)
        size *= axes->extents[axis];
    return (int64_t)size;
}

bool axes_are_wide(const Axes *axes)
{
    if (axes_size(axes) > INT32_MAX)
        return true;
    for (int k = 0; k < axes->operand_count; k++) {
        uint64_t reach = 0;
        for (int axis = 0; axis < axes->rank; axis++) {
            uint64_t stride = stride_magnitude(axes->strides[axis][k]);
            reach += stride * axes->extents[axis];
            if (stride > INT32_MAX || reach > INT32_MAX)
                return true;
        }
    }
    return false;
}

int axes_alignment(const Axes *axes, int operand, int skipped)
{
    uint64_t bits = axes->addresses[operand] | 16;
    for (int axis = 0; axis < axes->rank; axis++)
        if (axis != skipped)
            bits |= (uint64_t)axes->strides[axis][operand];
    return (int)(bits & -bits);
}

static char *put(char *cursor, uint64_t value, bool wide)
{
    uint32_t narrow = (uint32_t)value;
    if (wide)
        memcpy(cursor, &value, sizeof value);
    else
        memcpy(cursor, &narrow, sizeof narrow);
    return cursor + (wide ? sizeof value : sizeof narrow);
}

/* Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994). */
static char *put_divider(char *cursor, uint64_t divisor, bool wide)
{
    const unsigned __int128 two_to_64 = (unsigned __int128)UINT64_MAX + 1;
    int shift = divisor > 1 ? 64 - leading_zeros(divisor - 1) : 0;
    uint64_t excess = ((uint64_t)1 << shift) - divisor;
    uint64_t multiplier = 1;
    if (divisor && excess)
        multiplier += wide ? (uint64_t)(excess * two_to_64 / divisor) : (excess << 32) / divisor;
    return put(put(put(cursor, divisor, wide), multiplier, wide), shift, wide);
}

size_t axes_pack(const Axes *axes, int first, bool wide, PackedLayout *layout)
{
    char *cursor = (char *)layout->words;
    for (int axis = first; axis < axes->rank; axis++)
        cursor = put_divider(cursor, axes->extents[axis], wide);
    for (int axis = first; axis < axes->rank; axis++)
        for (int k = 0; k < axes->operand_count; k++)
            cursor = put(cursor, axes->strides[axis][k], wide);
    return cursor - (char *)layout->words;
}
