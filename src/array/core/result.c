#include "array/core/result.h"

#include "binding/arguments.h"
#include "binding/objects.h"
#include "driver/memory/pointer.h"

PyTypeObject *NDArray_Type;
static PyObject *pool_allocator;

PyObject *default_allocator(void)
{
    return pool_allocator;
}

int parse_allocator(PyObject *value, PyObject **allocator)
{
    *allocator = is_given(value) && value != pool_allocator ? value : NULL;
    if (!*allocator || PyCallable_Check(value))
        return 0;
    PyErr_Format(PyExc_TypeError,
                 "allocator must be a callable such as mem_alloc or pool.allocate, not %s",
                 Py_TYPE(value)->tp_name);
    return -1;
}

static Allocation *memory_containing(PyObject *candidate, CUdeviceptr address)
{
    Allocation *memory = NULL;
    if (candidate && is_array(candidate))
        memory = ((GPUArray *)candidate)->memory;
    else if (candidate && PyObject_TypeCheck(candidate, Allocation_Type))
        memory = (Allocation *)candidate;
    bool inside = memory && !memory->freed && memory->size != SIZE_UNKNOWN &&
                  address - memory->address < memory->size;
    return inside ? memory : NULL;
}

Allocation *memory_of_gpudata(PyObject *gpudata, PyObject *candidate, PyObject *base,
                              CUdeviceptr *address)
{
    /* A library that assigns memory later gives None, or 0 plus the array's offset. */
    int overflow = 0;
    long offset = PyLong_Check(gpudata) ? PyLong_AsLongAndOverflow(gpudata, &overflow) : -1;
    if (gpudata == Py_None || (offset >= 0 && offset < LOWEST_ADDRESS)) {
        Context *context = context_current();
        *address = (CUdeviceptr)Py_MAX(offset, 0);
        return context ? allocation_borrow(context, 0, SIZE_UNKNOWN, NULL) : NULL;
    }
    DevicePointer pointer;
    if (pointer_resolve(gpudata, "gpudata", &pointer) < 0)
        return NULL;
    *address = pointer.address;
    Allocation *memory = pointer.memory ? pointer.memory : memory_containing(candidate, *address);
    Py_XINCREF(memory);
    pointer_release(&pointer);
    if (memory)
        return memory;

    PyObject *owner = base ? PyTuple_Pack(2, gpudata, base) : Py_NewRef(gpudata);
    Context *context = owner ? context_current() : NULL;
    if (context)
        memory = allocation_borrow(context, *address, SIZE_UNKNOWN, owner);
    Py_XDECREF(owner);
    return memory;
}

static Allocation *call_allocator(Work *work, GPUArray *array, PyObject *allocator, size_t size)
{
    array->gpudata = PyObject_CallFunction(allocator, "n", (Py_ssize_t)size);
    if (!array->gpudata)
        return NULL;
    Allocation *memory = memory_of_gpudata(array->gpudata, NULL, NULL, &array->address);
    if (!memory)
        return NULL;
    if (memory->context != work->context) {
        PyErr_SetString(PyExc_ValueError, "the allocator gave memory of another context");
        Py_CLEAR(memory);
    } else if (work_touch(work, memory) < 0) {
        Py_CLEAR(memory);
    }
    return memory;
}

static int give_memory(Work *work, GPUArray *array, PyObject *allocator, const Layout *layout)
{
    Span span;
    if (layout_span(layout, &span) < 0)
        return -1;
    size_t size = (size_t)(span.high - span.low);
    array->allocator = Py_XNewRef(allocator);
    if (size == 0)
        array->memory = allocation_borrow(work->context, 0, 0, NULL);
    else if (allocator)
        array->memory = call_allocator(work, array, allocator, size);
    else
        array->memory = allocation_from_pool(work, size);
    if (!array->memory)
        return -1;

    if (!array->gpudata)
        array->address = array->memory->address;
    if (span.low < 0) {
        array->address -= (CUdeviceptr)span.low;
        Py_CLEAR(array->gpudata);
    }
    if (allocator && layout_check(layout, array->memory, array->address) < 0)
        return -1;
    array->flags = ARRAY_OWNS_DATA;
    return array_set_layout(array, layout->descr, layout->shape.ndim, layout->shape.dims,
                            layout->strides);
}

static GPUArray *new_of_type(PyTypeObject *type, Work *work, PyObject *allocator,
                             const Layout *layout)
{
    GPUArray *array = array_blank(type);
    if (array && (give_memory(work, array, allocator, layout) < 0 ||
                  (allocator && array_check_memory(array) < 0)))
        Py_CLEAR(array);
    return array;
}

GPUArray *array_new_unused(Work *work, PyObject *allocator, const Layout *layout)
{
    GPUArray *array = array_blank(GPUArray_Type);
    if (array && give_memory(work, array, allocator, layout) < 0)
        Py_CLEAR(array);
    return array;
}

GPUArray *array_new_from(Work *work, PyObject *allocator, const Layout *layout)
{
    return new_of_type(GPUArray_Type, work, allocator, layout);
}

/* As in PyCUDA, a subclass makes its own results: by `_new_like_me` if it has one, or else by its
 * constructor. Gives None when that has a signature of its own. */
static PyObject *ask_subclass(GPUArray *parent, const Layout *layout)
{
    PyObject *hook;
    if (optional_attribute((PyObject *)parent, "_new_like_me", &hook) < 0)
        return NULL;
    if (hook) {
        PyObject *made = PyObject_CallOneArg(hook, (PyObject *)layout->descr);
        Py_DECREF(hook);
        return made;
    }
    int ndim = layout->shape.ndim;
    PyObject *args = Py_BuildValue("(NO)", shape_tuple(ndim, layout->shape.dims), layout->descr);
    if (!args)
        return NULL;
    PyObject *kwargs = Py_BuildValue("{sOsNss}", "allocator",
                                     parent->allocator ? parent->allocator : pool_allocator,
                                     "strides", shape_tuple(ndim, layout->strides), "order", "C");
    PyObject *made = kwargs ? PyObject_Call((PyObject *)Py_TYPE(parent), args, kwargs) : NULL;
    Py_DECREF(args);
    Py_XDECREF(kwargs);
    if (made || !PyErr_ExceptionMatches(PyExc_TypeError))
        return made;
    PyErr_Clear();
    Py_RETURN_NONE;
}

/* The array is still uninitialised, so its axes can be put in the order that was asked for. */
static int adopt_from_subclass(Work *work, PyObject *made, const Layout *layout)
{
    GPUArray *array = (GPUArray *)made;
    if (is_array(made) && (array_check_writable(array) < 0 || array_touch(work, array) < 0))
        return -1;
    const Shape *shape = &layout->shape;
    if (!is_array(made) || !shape_equal(array->ndim, array->shape, shape->ndim, shape->dims) ||
        !PyArray_EquivTypes(array->descr, layout->descr) || !array_is_dense(array)) {
        PyErr_SetString(PyExc_TypeError, "_new_like_me(dtype) must give a new GPUArray without "
                                         "gaps, of the same shape and of that dtype");
        return -1;
    }
    return array_set_layout(array, layout->descr, shape->ndim, shape->dims, layout->strides);
}

GPUArray *array_new_result(Work *work, GPUArray *parent, const Layout *layout)
{
    if (!parent)
        return array_new_from(work, NULL, layout);
    PyTypeObject *type = array_plain_type(parent);
    if (type == GPUArray_Type && !Py_IS_TYPE(parent, type) && array_is_dense(parent) &&
        shape_equal(parent->ndim, parent->shape, layout->shape.ndim, layout->shape.dims)) {
        PyObject *made = ask_subclass(parent, layout);
        if (made && made != Py_None && adopt_from_subclass(work, made, layout) < 0)
            Py_CLEAR(made);
        if (made != Py_None)
            return (GPUArray *)made;
        Py_DECREF(made);
    }
    return new_of_type(type, work, parent->allocator, layout);
}

static bool can_have_twin(const GPUArray *parent, const PyArray_Descr *descr)
{
    return parent->descr == descr && parent->dtype != DTYPE_OPAQUE &&
           is_plain_array((PyObject *)parent) && !parent->allocator && parent->size > 0 &&
           parent->ndim <= INLINE_DIMS && array_is_c_contiguous(parent);
}

/* Most results have their parent's layout, which then needs no working out or checking. */
static GPUArray *new_twin(Work *work, const GPUArray *parent)
{
    GPUArray *array = array_blank(Py_TYPE(parent));
    if (!array)
        return NULL;
    array->descr = (PyArray_Descr *)Py_NewRef(parent->descr);
    array->dtype = parent->dtype;
    array->itemsize = parent->itemsize;
    array->size = parent->size;
    array->ndim = parent->ndim;
    memcpy(array->shape, parent->shape, INLINE_DIMS * sizeof *array->shape);
    strides_in_order(array->ndim, array->shape, array->itemsize, 'C', array->strides);
    unsigned contiguity = parent->flags & (ARRAY_C_CONTIGUOUS | ARRAY_F_CONTIGUOUS);
    array->memory = allocation_from_pool(work, (size_t)(array->size * array->itemsize));
    if (!array->memory) {
        Py_DECREF(array);
        return NULL;
    }
    array->address = array->memory->address;
    array->flags = contiguity | ARRAY_OWNS_DATA | ARRAY_CHECKED;
    return array;
}

GPUArray *array_new(Work *work, GPUArray *parent, PyArray_Descr *descr, int ndim,
                    const Py_ssize_t *shape, char order)
{
    if (parent && order == 'C' && can_have_twin(parent, descr) &&
        shape_equal(parent->ndim, parent->shape, ndim, shape))
        return new_twin(work, parent);
    Layout layout;
    layout.descr = descr;
    shape_set(&layout.shape, ndim, shape);
    strides_in_order(ndim, shape, PyDataType_ELSIZE(descr), order, layout.strides);
    return array_new_result(work, parent, &layout);
}

GPUArray *array_new_ordered(Work *work, GPUArray *parent, PyArray_Descr *descr, int ndim,
                            const Py_ssize_t *shape, const Py_ssize_t *model)
{
    Layout layout;
    layout.descr = descr;
    shape_set(&layout.shape, ndim, shape);
    strides_like(ndim, shape, PyDataType_ELSIZE(descr), model, layout.strides);
    return array_new_result(work, parent, &layout);
}

GPUArray *array_new_like(Work *work, GPUArray *parent, PyArray_Descr *descr)
{
    if (can_have_twin(parent, descr))
        return new_twin(work, parent);
    Layout layout;
    layout.descr = descr;
    shape_set(&layout.shape, parent->ndim, parent->shape);
    layout_follow(&layout, 'K', parent->strides, parent->flags);
    return array_new_result(work, parent, &layout);
}

int result_setup(PyObject *module)
{
    pool_allocator = PyObject_GetAttrString(module, "_pool_allocate");
    return pool_allocator ? 0 : -1;
}
