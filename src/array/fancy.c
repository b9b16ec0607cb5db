#include "array/fancy.h"

#include "array/gather.h"
#include "array/select.h"
#include "array/take.h"

enum {
    MAX_ENTRIES = 2 * MAX_DIMS + 1
};

typedef enum {
    ENTRY_INTEGER,
    ENTRY_SLICE,
    ENTRY_NEW_AXIS,
    ENTRY_ELLIPSIS,
    ENTRY_INDICES,
    ENTRY_MASK,
} EntryKind;

typedef struct {
    EntryKind kind;
    Py_ssize_t start; /* or the integer */
    Py_ssize_t stop;
    Py_ssize_t step;
    GPUArray *array; /* a reference, or NULL */
} Entry;

/* A subscript, applied to an array. */
typedef struct {
    Work work;
    int entry_count;
    Entry entries[MAX_ENTRIES];
    Gather gather;
    Entry *mask; /* the only array in the subscript, if it is a mask that select.c can serve */
    Py_ssize_t mask_strides[MAX_DIMS];
} Subscript;

static int parse_array_entry(Work *work, PyObject *object, Entry *entry)
{
    entry->array = index_array_from(work, object);
    if (!entry->array)
        return -1;
    entry->kind = entry->array->dtype == DTYPE_BOOL ? ENTRY_MASK : ENTRY_INDICES;
    return 0;
}

static int parse_entry(Work *work, PyObject *object, Entry *entry)
{
    if (object == Py_None || object == Py_Ellipsis) {
        entry->kind = object == Py_None ? ENTRY_NEW_AXIS : ENTRY_ELLIPSIS;
        return 0;
    }
    if (PySlice_Check(object)) {
        entry->kind = ENTRY_SLICE;
        return PySlice_Unpack(object, &entry->start, &entry->stop, &entry->step);
    }
    /* Arrays of every library have __index__, but they have a length too. */
    if (PyBool_Check(object) || PyArray_IsScalar(object, Bool) || !PyIndex_Check(object) ||
        (PyMapping_Check(object) && !PyArray_IsScalar(object, Integer)))
        return parse_array_entry(work, object, entry);
    entry->kind = ENTRY_INTEGER;
    entry->start = PyNumber_AsSsize_t(object, PyExc_IndexError);
    return entry->start == -1 && PyErr_Occurred() ? -1 : 0;
}

static int parse_entries(Subscript *subscript, PyObject *key)
{
    bool several = PyTuple_Check(key);
    Py_ssize_t count = several ? PyTuple_GET_SIZE(key) : 1;
    if (count > MAX_ENTRIES) {
        PyErr_SetString(PyExc_IndexError, "too many indices for array");
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        Entry *entry = &subscript->entries[subscript->entry_count++];
        entry->array = NULL;
        if (parse_entry(&subscript->work, several ? PyTuple_GET_ITEM(key, i) : key, entry) < 0)
            return -1;
    }
    return 0;
}

static int axes_covered(const Entry *entry)
{
    if (entry->kind == ENTRY_MASK)
        return entry->array->ndim;
    return entry->kind != ENTRY_NEW_AXIS && entry->kind != ENTRY_ELLIPSIS;
}

/* How many axes the entries leave for an ellipsis, or -1. */
static int count_free_axes(const Subscript *subscript, const GPUArray *array)
{
    int covered = 0;
    int ellipses = 0;
    for (int i = 0; i < subscript->entry_count; i++) {
        covered += axes_covered(&subscript->entries[i]);
        ellipses += subscript->entries[i].kind == ENTRY_ELLIPSIS;
    }
    if (ellipses > 1)
        PyErr_SetString(PyExc_IndexError, "an index can only have a single ellipsis ('...')");
    else if (covered > array->ndim)
        PyErr_Format(PyExc_IndexError,
                     "too many indices for array: array is %d-dimensional, but %d were indexed",
                     array->ndim, covered);
    else
        return array->ndim - covered;
    return -1;
}

static int keep_axes(Remainder *remainder, int first, int count)
{
    const GPUArray *array = remainder->array;
    for (int axis = first; axis < first + count; axis++) {
        if (remainder_add(remainder, array->shape[axis], array->strides[axis]) < 0)
            return -1;
    }
    return 0;
}

static int apply_integer(Remainder *remainder, Py_ssize_t index, int axis)
{
    Py_ssize_t extent = remainder->array->shape[axis];
    if (index < -extent || index >= extent) {
        PyErr_Format(PyExc_IndexError, "index %zd is out of bounds for axis %d with size %zd",
                     index, axis, extent);
        return -1;
    }
    remainder->address += (index < 0 ? index + extent : index) * remainder->array->strides[axis];
    return 0;
}

static int apply_slice(Remainder *remainder, Entry *slice, int axis)
{
    Py_ssize_t stride = remainder->array->strides[axis];
    Py_ssize_t extent = PySlice_AdjustIndices(remainder->array->shape[axis], &slice->start,
                                              &slice->stop, slice->step);
    remainder->address += extent > 0 ? slice->start * stride : 0;
    return remainder_add(remainder, extent, extent > 1 ? slice->step * stride : 0);
}

static int check_mask(const GPUArray *array, const GPUArray *mask, int axis)
{
    for (int k = 0; k < mask->ndim; k++) {
        if (mask->shape[k] != array->shape[axis + k]) {
            PyErr_Format(PyExc_IndexError,
                         "boolean index did not match indexed array along axis %d; size of axis is "
                         "%zd but size of corresponding boolean axis is %zd",
                         axis + k, array->shape[axis + k], mask->shape[k]);
            return -1;
        }
    }
    return 0;
}

/* Applies everything but the arrays, and notes in each of those the first axis that it covers. As
 * in NumPy, the indices' axes stand where the arrays and integers do if those are side by side, and
 * otherwise first. */
static int apply_basic_entries(Subscript *subscript, GPUArray *array)
{
    Remainder *remainder = &subscript->gather.remainder;
    int free_axes = count_free_axes(subscript, array);
    int status = free_axes < 0 ? -1 : 0;
    int axis = 0;
    int last_advanced = -1;
    for (int i = 0; status == 0 && i < subscript->entry_count; i++) {
        Entry *entry = &subscript->entries[i];
        if (entry->array || entry->kind == ENTRY_INTEGER) {
            if (last_advanced < 0)
                remainder->place = remainder->shape.ndim;
            else if (last_advanced != i - 1)
                remainder->place = 0;
            last_advanced = i;
        }
        if (entry->kind == ENTRY_INTEGER) {
            status = apply_integer(remainder, entry->start, axis);
        } else if (entry->kind == ENTRY_SLICE) {
            status = apply_slice(remainder, entry, axis);
        } else if (entry->kind == ENTRY_NEW_AXIS) {
            status = remainder_add(remainder, 1, 0);
        } else if (entry->kind == ENTRY_ELLIPSIS) {
            status = keep_axes(remainder, axis, free_axes);
            axis += free_axes;
        } else {
            entry->start = axis;
            status = entry->kind == ENTRY_MASK ? check_mask(array, entry->array, axis) : 0;
        }
        axis += axes_covered(entry);
    }
    return status < 0 ? -1 : keep_axes(remainder, axis, array->ndim - axis);
}

static int add_indices(Gather *gather, GPUArray *indices, int axis)
{
    const GPUArray *array = gather->remainder.array;
    return gather_add(gather,
                      (IndexedAxis){indices, array->shape[axis], array->strides[axis], axis});
}

/* A mask stands for its coordinates. A 0-d one covers a new axis of length 1. */
static int add_mask(Work *work, Gather *gather, GPUArray *mask, int axis)
{
    GPUArray *shaped =
        mask->ndim ? (GPUArray *)Py_NewRef(mask) : array_reshaped(work, mask, 1, &(Py_ssize_t){1});
    PyObject *coordinates = shaped ? select_coordinates(work, shaped) : NULL;
    int status = coordinates ? 0 : -1;
    for (int k = 0; status == 0 && k < PyTuple_GET_SIZE(coordinates); k++) {
        GPUArray *indices = (GPUArray *)PyTuple_GET_ITEM(coordinates, k);
        status = mask->ndim ? add_indices(gather, indices, axis + k)
                            : gather_add(gather, (IndexedAxis){indices, 1, 0, axis});
    }
    Py_XDECREF(shaped);
    Py_XDECREF(coordinates);
    return status;
}

static Entry *find_lone_mask(Subscript *subscript)
{
    Entry *found = NULL;
    for (int i = 0; i < subscript->entry_count; i++) {
        Entry *entry = &subscript->entries[i];
        if (entry->array && (found || entry->kind != ENTRY_MASK))
            return NULL;
        found = entry->array ? entry : found;
    }
    const Remainder *remainder = &subscript->gather.remainder;
    size_t bytes = remainder->array->itemsize;
    for (int axis = 0; axis < remainder->shape.ndim; axis++)
        bytes *= remainder->shape.dims[axis];
    return bytes <= MAX_SELECTED_BYTES ? found : NULL;
}

static int apply_entries(Subscript *subscript, GPUArray *array)
{
    Gather *gather = &subscript->gather;
    gather_init(gather, array, MODE_RAISE);
    if (apply_basic_entries(subscript, array) < 0)
        return -1;
    subscript->mask = find_lone_mask(subscript);
    if (subscript->mask) {
        for (int k = 0; k < subscript->mask->array->ndim; k++)
            subscript->mask_strides[k] = array->strides[subscript->mask->start + k];
        return 0;
    }
    for (int i = 0; i < subscript->entry_count; i++) {
        const Entry *entry = &subscript->entries[i];
        int axis = (int)entry->start;
        if ((entry->kind == ENTRY_INDICES && add_indices(gather, entry->array, axis) < 0) ||
            (entry->kind == ENTRY_MASK &&
             add_mask(&subscript->work, gather, entry->array, axis) < 0))
            return -1;
    }
    if (gather->count > 0)
        return 0;
    PyErr_SetString(PyExc_IndexError, "an advanced index needs an array of integers or a mask");
    return -1;
}

static int subscript_begin(Subscript *subscript, GPUArray *array)
{
    subscript->entry_count = 0;
    subscript->gather.count = 0;
    return array_work_begin(&subscript->work, &array, 1, NULL);
}

static void subscript_end(Subscript *subscript)
{
    gather_clear(&subscript->gather);
    for (int i = 0; i < subscript->entry_count; i++)
        Py_XDECREF(subscript->entries[i].array);
    work_end(&subscript->work);
}

PyObject *fancy_get(GPUArray *array, PyObject *key)
{
    Subscript subscript;
    if (subscript_begin(&subscript, array) < 0)
        return NULL;
    Work *work = &subscript.work;
    GPUArray *result = NULL;
    /* Parsing ran Python code, which may have changed the array, so it is touched again. */
    if (parse_entries(&subscript, key) == 0 && array_touch(work, array) == 0 &&
        apply_entries(&subscript, array) == 0) {
        result = subscript.mask ? select_read(work, &subscript.gather.remainder,
                                              subscript.mask->array, subscript.mask_strides)
                                : gather_read(work, &subscript.gather, NULL);
    }
    subscript_end(&subscript);
    return (PyObject *)result;
}

static int assign(Subscript *subscript, GPUArray *array, GPUArray *values)
{
    Work *work = &subscript->work;
    if (array_touch(work, array) < 0 || array_check_writable(array) < 0 ||
        apply_entries(subscript, array) < 0)
        return -1;
    if (!subscript->mask)
        return gather_write(work, &subscript->gather, values);
    if (separate_from(work, &subscript->mask->array, array) < 0)
        return -1;
    return select_write(work, &subscript->gather.remainder, subscript->mask->array,
                        subscript->mask_strides, values);
}

int fancy_set(GPUArray *array, PyObject *key, PyObject *value)
{
    Subscript subscript;
    if (subscript_begin(&subscript, array) < 0)
        return -1;
    GPUArray *values = NULL;
    if (parse_entries(&subscript, key) == 0)
        values = values_to_assign(&subscript.work, array, value);
    int status = values ? assign(&subscript, array, values) : -1;
    Py_XDECREF(values);
    subscript_end(&subscript);
    return status;
}
