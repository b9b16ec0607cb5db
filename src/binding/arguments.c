#include "binding/arguments.h"

static int intern_names(Parameters *parameters)
{
    int count = 0;
    for (; count < MAX_PARAMETERS && parameters->names[count]; count++) {
        if (!parameters->interned[count])
            parameters->interned[count] = PyUnicode_InternFromString(parameters->names[count]);
        if (!parameters->interned[count])
            return -1;
    }
    parameters->count = count;
    return 0;
}

static int position_of(const Parameters *parameters, PyObject *keyword)
{
    for (int i = 0; i < parameters->count; i++) {
        if (parameters->interned[i] == keyword)
            return i;
    }
    for (int i = 0; i < parameters->count; i++) {
        if (PyUnicode_Compare(parameters->interned[i], keyword) == 0)
            return i;
    }
    return -1;
}

int parse_arguments(Parameters *parameters, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject **values)
{
    if (parameters->count == 0 && intern_names(parameters) < 0)
        return -1;
    if (nargs > parameters->count) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d arguments (%zd given)",
                     parameters->function, parameters->count, nargs);
        return -1;
    }
    memset((void *)values, 0, parameters->count * sizeof(PyObject *));
    for (Py_ssize_t i = 0; i < nargs; i++)
        values[i] = args[i];

    Py_ssize_t keyword_count = kwnames ? PyTuple_GET_SIZE(kwnames) : 0;
    for (Py_ssize_t k = 0; k < keyword_count; k++) {
        PyObject *keyword = PyTuple_GET_ITEM(kwnames, k);
        int position = position_of(parameters, keyword);
        if (position < 0 || values[position]) {
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", parameters->function,
                         position < 0 ? "an unexpected keyword" : "multiple values for", keyword);
            return -1;
        }
        values[position] = args[nargs + k];
    }
    for (int i = 0; i < parameters->required; i++) {
        if (!values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'",
                         parameters->function, parameters->names[i]);
            return -1;
        }
    }
    return 0;
}

static int parse_up_to(PyObject *value, const char *what, long long limit, long long *number)
{
    if (!PyIndex_Check(value)) {
        PyErr_Format(PyExc_TypeError, "%s must be an integer, not %s", what,
                     Py_TYPE(value)->tp_name);
        return -1;
    }
    int overflow = 0;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (*number == -1 && PyErr_Occurred())
        return -1;
    if (overflow > 0 || *number > limit) {
        PyErr_Format(PyExc_OverflowError, "%s must be at most %lld, not %S", what, limit, value);
        return -1;
    }
    if (*number < 0) {
        PyErr_Format(PyExc_ValueError, "%s must not be negative, but is %S", what, value);
        return -1;
    }
    return 0;
}

int parse_size(PyObject *value, const char *what, size_t *size)
{
    long long number = 0;
    if (parse_up_to(value, what, PY_SSIZE_T_MAX, &number) < 0)
        return -1;
    *size = (size_t)number;
    return 0;
}

int parse_unsigned(PyObject *value, const char *what, unsigned *number)
{
    long long wide = *number;
    if (is_given(value) && parse_up_to(value, what, UINT_MAX, &wide) < 0)
        return -1;
    *number = (unsigned)wide;
    return 0;
}

int convert_flags(PyObject *value, void *flags)
{
    return parse_unsigned(value, "flags", flags) == 0;
}

int parse_flag(PyObject *value, bool *flag)
{
    int truth = is_given(value) ? PyObject_IsTrue(value) : *flag;
    if (truth < 0)
        return -1;
    *flag = truth;
    return 0;
}
