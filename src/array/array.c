#include "array/array.h"

#include "array/engine/elementwise.h"
#include "array/parts.h"
#include "array/result.h"
#include "binding/objects.h"
#include "layers.h"

PyTypeObject *GPUArray_Type;
bool pycuda_habits;

GPUArray *array_blank(PyTypeObject *type)
{
    GPUArray *array = (GPUArray *)PyType_GenericAlloc(type, 0);
    if (array) {
        array->shape = array->inline_layout;
        array->strides = array->inline_layout + INLINE_DIMS;
    }
    return array;
}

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
    object_free((PyObject *)self);
}

static void dealloc(GPUArray *self)
{
    PyObject_GC_UnTrack(self);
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

int array_add_properties(PyGetSetDef *definitions)
{
    for (PyGetSetDef *definition = definitions; definition->name; definition++) {
        PyObject *property = PyDescr_NewGetSet(GPUArray_Type, definition);
        if (!property)
            return -1;
        int result = PyObject_SetAttrString((PyObject *)GPUArray_Type, definition->name, property);
        Py_DECREF(property);
        if (result < 0)
            return -1;
    }
    return 0;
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
    if (dtype_setup() < 0 || add_type(module) < 0 || result_setup(module) < 0 ||
        attributes_setup() < 0 || create_setup(module) < 0 || ramps_setup(module) < 0 ||
        views_setup(module) < 0 || reshape_setup() < 0 || array_copies_setup() < 0 ||
        concatenate_setup(module) < 0 || host_setup(module) < 0 || protocols_setup() < 0 ||
        exchange_setup() < 0 || convert_setup(module) < 0)
        return -1;
    as_pointer_setup();
    return PyModule_AddFunctions(module, functions);
}
