#include "driver/stream.h"

#include "binding/arguments.h"
#include "binding/objects.h"
#include "driver/device.h"
#include "driver/entered.h"
#include "driver/event.h"
#include "driver/keep.h"
#include "driver/work.h"

PyTypeObject *Stream_Type;

static int open_blocks; /* `with stream:` in any thread: cheaper to read than a thread-local */

static int check_initialised(const Stream *self)
{
    if (self->queue)
        return 0;
    PyErr_SetString(CudaLogicError,
                    "This Stream is not initialised: a subclass must call Stream.__init__(self)");
    return -1;
}

static PyObject *handle_by_protocol(PyObject *attribute)
{
    PyObject *pair =
        PyCallable_Check(attribute) ? PyObject_CallNoArgs(attribute) : Py_NewRef(attribute);
    if (!pair)
        return NULL;
    PyObject *handle = NULL;
    if (PyTuple_Check(pair) && PyTuple_GET_SIZE(pair) == 2)
        handle = Py_NewRef(PyTuple_GET_ITEM(pair, 1));
    else
        PyErr_Format(PyExc_TypeError, "__cuda_stream__ must give (0, handle), not %R", pair);
    Py_DECREF(pair);
    return handle;
}

static PyObject *foreign_handle(PyObject *argument)
{
    if ((PyLong_Check(argument) && !PyBool_Check(argument)) || PyArray_IsScalar(argument, Integer))
        return Py_NewRef(argument);
    PyObject *attribute = NULL;
    int found = optional_attribute(argument, "__cuda_stream__", &attribute);
    if (found > 0) {
        Py_SETREF(attribute, handle_by_protocol(attribute));
        return attribute;
    }
    if (found == 0) /* PyTorch's name, from before the protocol */
        found = optional_attribute(argument, "cuda_stream", &attribute);
    if (found == 0) {
        PyErr_Format(PyExc_TypeError,
                     "stream must be a Stream, an object with __cuda_stream__, a raw handle or "
                     "None, not %s",
                     Py_TYPE(argument)->tp_name);
    }
    return attribute;
}

int stream_parse(PyObject *argument, StreamChoice *choice)
{
    *choice = (StreamChoice){.given = is_given(argument)};
    if (!choice->given)
        return 0;
    if (PyObject_TypeCheck(argument, Stream_Type)) {
        choice->queue = ((Stream *)argument)->queue;
        return check_initialised((Stream *)argument);
    }
    PyObject *number = foreign_handle(argument);
    size_t handle = 0;
    int result = number ? parse_size(number, "a stream's handle", &handle) : -1;
    Py_XDECREF(number);
    choice->handle = (CUstream)handle;
    if (result == 0 && handle > (size_t)CU_STREAM_PER_THREAD && handle < LOWEST_ADDRESS) {
        PyErr_Format(PyExc_ValueError, "%zu is no stream handle: make a stream with Stream()",
                     handle);
        return -1;
    }
    return result;
}

int stream_context(const StreamChoice *choice, Context **context)
{
    if (choice->queue)
        *context = choice->queue->context;
    if ((size_t)choice->handle < LOWEST_ADDRESS)
        return 0;
    CUcontext handle = NULL;
    if (driver_start() < 0 || CU_CALL(StreamGetCtx, choice->handle, &handle) < 0)
        return -1;
    /* Only the device counts: a green context's stream works on the primary one's memory. */
    const Context *owner = context_from_handle(handle);
    *context = owner ? context_for_device(owner->device) : NULL;
    return *context ? 0 : -1;
}

int stream_resolve(const StreamChoice *choice, Context *context, Queue **queue)
{
    *queue = context->queues;
    if (choice->queue) {
        *queue = choice->queue;
        if (choice->queue->context == context)
            return 0;
        PyErr_Format(CudaLogicError,
                     "the stream belongs to %R, but the work to %R. Make the stream where its "
                     "kernels and arrays are",
                     choice->queue->context, context);
        return -1;
    }
    if (!choice->given) {
        const Entered *block = open_blocks ? entered_innermost(ENTERED_STREAM) : NULL;
        while (block && ((Stream *)block->object)->context != context)
            block = block->outer;
        if (block)
            *queue = ((Stream *)block->object)->queue;
    } else if (choice->handle != CU_STREAM_LEGACY) {
        while (*queue && ((*queue)->stream != choice->handle || (*queue)->capture))
            *queue = (*queue)->next;
    }
    return 0;
}

static PyObject *synchronize(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    Work work;
    if (work_begin(&work, NULL, self) < 0)
        return NULL;
    int result = work_wait(&work);
    work_end(&work);
    return none_unless_failed(result);
}

static PyObject *is_done(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    Work work;
    if (work_begin(&work, NULL, self) < 0)
        return NULL;
    PyObject *done = NULL;
    if (work_refuse_capture(&work, "Querying a stream") == 0)
        done = query_result(cu.StreamQuery(work.stream), "cuStreamQuery");
    if (done == Py_True)
        keep_release_done(work.context);
    work_end(&work);
    return done;
}

static PyObject *wait_for(PyObject *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"evt", NULL};
    Event *event = NULL;
    Work work;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O!:wait_for_event", names, Event_Type,
                                     &event) ||
        event_check(event) < 0 || work_begin(&work, NULL, self) < 0)
        return NULL;
    int result = work_refuse_capture(&work, "Waiting for an event");
    if (result == 0)
        result = CU_CALL(StreamWaitEvent, work.stream, event->handle, 0);
    work_end(&work);
    return none_unless_failed(result);
}

static void abandon_block(PyObject *Py_UNUSED(stream))
{
    open_blocks--;
}

static PyObject *enter_block(Stream *self, PyObject *Py_UNUSED(ignored))
{
    if (check_initialised(self) < 0 ||
        entered_add(ENTERED_STREAM, (PyObject *)self, abandon_block) < 0)
        return NULL;
    open_blocks++;
    return Py_NewRef(self);
}

static PyObject *exit_block(PyObject *self, PyObject *Py_UNUSED(args))
{
    if (!entered_remove(ENTERED_STREAM, self))
        return PyErr_Format(CudaLogicError, "this thread is not in a `with` block of the stream");
    open_blocks--;
    Py_RETURN_NONE;
}

static PyObject *get_handle(Stream *self, void *Py_UNUSED(closure))
{
    return check_initialised(self) < 0 ? NULL : PyLong_FromVoidPtr(self->queue->stream);
}

static PyObject *cuda_stream(Stream *self, PyObject *Py_UNUSED(ignored))
{
    return Py_BuildValue("iN", 0, get_handle(self, NULL));
}

static int initialise(Stream *self, PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"flags", "priority", NULL};
    unsigned flags = 0;
    int priority = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O&i:Stream", names, convert_flags, &flags,
                                     &priority))
        return -1;
    Context *context = context_current();
    if (!context)
        return -1;
    if (self->queue) {
        PyErr_SetString(CudaLogicError, "This Stream is initialised already: make a new one");
        return -1;
    }
    self->queue = queue_create(context, flags, priority);
    if (!self->queue)
        return -1;
    self->context = (Context *)Py_NewRef(context);
    return 0;
}

static void dealloc(Stream *self)
{
    if (self->weak_references)
        PyObject_ClearWeakRefs((PyObject *)self);
    if (self->queue)
        queue_release(self->queue);
    Py_XDECREF(self->context);
    object_free((PyObject *)self);
}

static PyMethodDef methods[] = {
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nWait for the work in this stream."},
    {"is_done", is_done, METH_NOARGS,
     "is_done($self, /)\n--\n\nWhether all work in this stream has finished."},
    {"wait_for_event", AS_METHOD(wait_for), METH_VARARGS | METH_KEYWORDS,
     "wait_for_event($self, /, evt)\n--\n\nMake later work in this stream wait for the event."},
    {"__enter__", AS_METHOD(enter_block), METH_NOARGS,
     "__enter__($self, /)\n--\n\nMake this the thread's default stream."},
    {"__exit__", AS_METHOD(exit_block), METH_VARARGS,
     "__exit__($self, /, *args)\n--\n\nRestore the default stream. It does not wait."},
    {"__cuda_stream__", AS_METHOD(cuda_stream), METH_NOARGS,
     "__cuda_stream__($self, /)\n--\n\nThe protocol's version and the handle."},
    {0},
};

static PyGetSetDef properties[] = {
    {"handle", (getter)get_handle, NULL, "The CUstream, as an integer.", NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Stream, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Stream(flags=0, priority=0)\n--\n\nA queue of GPU work that runs in order. "
                "`with stream:` makes it the default for the block."},
    {Py_tp_new, PyType_GenericNew},
    {Py_tp_init, initialise},
    {Py_tp_dealloc, dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_tp_members, members},
    {0},
};

static PyType_Spec spec = {"pycudac.driver.Stream", sizeof(Stream), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

int stream_setup(PyObject *module)
{
    return type_add(module, &spec, NULL, &Stream_Type);
}
