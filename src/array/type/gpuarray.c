#include "array/type/gpuarray.h"

#include "array/core/attributes.h"
#include "array/core/promotion.h"
#include "array/core/result.h"
#include "array/core/tracing.h"
#include "array/data/convert.h"
#include "array/data/create.h"
#include "array/data/host.h"
#include "array/data/reshape.h"
#include "array/data/store.h"
#include "array/data/views.h"
#include "array/run/copies.h"
#include "array/run/elementwise.h"
#include "array/exchange/exchange.h"
#include "array/functions/operators.h"
#include "array/index/subscript.h"
#include "array/index/take.h"
#include "array/libraries/library.h"
#include "array/numerics/matmul.h"
#include "array/numerics/random.h"
#include "array/reduce/reduce.h"
#include "array/sort/sort.h"
#include "binding/objects.h"

static PyObject *new_instance(PyTypeObject *type, PyObject *Py_UNUSED(args),
                              PyObject *Py_UNUSED(kwargs))
{
    return (PyObject *)array_blank(type);
}

static int traverse(GPUArray *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->memory);
    Py_VISIT(self->allocator);
    Py_VISIT(self->base);
    Py_VISIT(self->gpudata);
    Py_VISIT(self->dict);
    return self->assigned ? assigned_traverse(self->assigned, visit, arg) : 0;
}

static int clear(GPUArray *self)
{
    self->flags = 0;
    Py_CLEAR(self->descr);
    if (self->assigned)
        assigned_discard(self);
    Py_CLEAR(self->memory);
    Py_CLEAR(self->gpudata);
    Py_CLEAR(self->base);
    Py_CLEAR(self->allocator);
    Py_CLEAR(self->dict);
    return 0;
}

static void destroy(GPUArray *self)
{
    if (self->weak_references)
        PyObject_ClearWeakRefs((PyObject *)self);
    clear(self);
    if (self->shape != self->inline_layout)
        PyMem_Free(self->shape);
    array_free(self);
}

/* Most views go while their base stays, and so free nothing but themselves. */
static bool ends_alone(const GPUArray *self)
{
    return self->base && Py_REFCNT(self->base) > 1 && self->memory && Py_REFCNT(self->memory) > 1 &&
           !self->dict && !self->gpudata && !self->allocator && !self->assigned &&
           !self->weak_references;
}

static void dealloc(GPUArray *self)
{
    PyObject_GC_UnTrack(self);
    if (ends_alone(self)) {
        destroy(self);
        return;
    }
    /* Arrays linked by `base` can form a chain of any length. */
    Py_TRASHCAN_BEGIN(self, dealloc);
    destroy(self);
    Py_TRASHCAN_END;
}

static PyMemberDef members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(GPUArray, dict), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(GPUArray, weak_references), READONLY, NULL},
    {"base", T_OBJECT, offsetof(GPUArray, base), 0,
     "The object whose memory this array uses, or None if it has its own."},
    {0},
};

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {0},
};

static PyType_Slot own_slots[] = {
    {Py_tp_doc,
     "GPUArray(shape, dtype=None, allocator=None, base=None, gpudata=None, strides=None, "
     "order='C')\n--\n\n"
     "An array in device memory that behaves like a NumPy array. It starts uninitialised.\n\n"
     "`dtype` defaults to float64. Memory comes from the pool, or from `allocator(nbytes)`. With\n"
     "`gpudata` (an allocation or an address) the array uses that memory and keeps `base` alive."},
    {Py_tp_new, new_instance},
    {Py_tp_init, array_init},
    {Py_tp_dealloc, dealloc},
    {Py_tp_traverse, traverse},
    {Py_tp_clear, clear},
    {Py_tp_hash, PyObject_HashNotImplemented},
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {0, NULL},
};

static int add_type(PyObject *module)
{
    enum {
        MAX_SLOTS = 100 /* more than Python has */
    };
    const PyType_Slot *groups[] = {own_slots, subscript_slots, protocol_slots, operator_slots};
    PyType_Slot slots[MAX_SLOTS] = {{0}};
    int count = 0;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(groups); i++) {
        for (const PyType_Slot *slot = groups[i]; slot->slot; slot++)
            slots[count++] = *slot;
    }
    PyType_Spec spec = {
        .name = "pycudac.gpuarray.GPUArray",
        .basicsize = sizeof(GPUArray),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
        .slots = slots,
    };
    return type_add(module, &spec, NULL, &GPUArray_Type);
}

static PyObject *use_pycuda_habits(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    pycuda_habits = true;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"_use_pycuda_habits", use_pycuda_habits, METH_NOARGS,
     "_use_pycuda_habits($module, /)\n--\n\n"
     "From now on `real`, `imag` and `reshape` keep a contiguous array contiguous, by copying,\n"
     "and `__cuda_array_interface__` waits for the array's values and names no stream."},
    {0},
};

int array_setup(PyObject *module)
{
    int (*const setups[])(PyObject *) = {
        add_type,      result_setup,      create_setup,     ramps_setup,
        views_setup,   concatenate_setup, host_setup,       convert_setup,
        tracing_setup, operators_setup,   reductions_setup, take_setup,
        matmul_setup,  random_setup,      sort_setup,       library_setup,
    };
    int (*const method_setups[])(void) = {
        attributes_setup, reshape_setup,   array_copies_setup,
        store_setup,      protocols_setup, exchange_setup,
    };
    if (dtype_setup() < 0)
        return -1;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(setups); i++) {
        if (setups[i](module) < 0)
            return -1;
    }
    for (size_t i = 0; i < Py_ARRAY_LENGTH(method_setups); i++) {
        if (method_setups[i]() < 0)
            return -1;
    }
    if (ndarray_setup(module) < 0 || front_setup(module) < 0)
        return -1;
    promotion_setup();
    as_pointer_setup();
    return PyModule_AddFunctions(module, functions);
}
