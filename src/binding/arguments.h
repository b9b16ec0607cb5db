/* Argument parsing for METH_FASTCALL functions, with no tuple or dict in between. */
#pragma once

#include "binding/python.h"

enum {
    MAX_PARAMETERS = 12
};

/* static Parameters parameters = {.function = "f", .required = 1, .names = {"size", "stream"}}; */
typedef struct {
    const char *function;
    int required;
    const char *names[MAX_PARAMETERS];
    int count; /* this and `interned` are filled on first use */
    PyObject *interned[MAX_PARAMETERS];
} Parameters;

/* Fills one borrowed value for each name: NULL where the caller gave none. */
int parse_arguments(Parameters *parameters, PyObject *const *args, Py_ssize_t nargs,
                    PyObject *kwnames, PyObject **values);

static inline bool is_given(PyObject *value)
{
    return value && value != Py_None;
}

/* Reads a plain int below 2^30, the common case, with no call. */
static inline bool read_small_count(PyObject *value, unsigned *number)
{
    if (!PyLong_CheckExact(value))
        return false;
#if PY_VERSION_HEX >= 0x030C0000
    const PyLongObject *integer = (PyLongObject *)value;
    Py_ssize_t small =
        PyUnstable_Long_IsCompact(integer) ? PyUnstable_Long_CompactValue(integer) : -1;
#else
    Py_ssize_t small = Py_SIZE(value) == 1 ? (Py_ssize_t)((PyLongObject *)value)->ob_digit[0] : -1;
#endif
    *number = (unsigned)small;
    return small >= 0 && small < 1 << 30;
}

/* A non-negative integer, Python's or NumPy's. `what` names it in an error. */
int parse_size(PyObject *value, const char *what, size_t *size);
/* Likewise for 32 bits. An absent value leaves `*number` as it is. */
int parse_unsigned(PyObject *value, const char *what, unsigned *number);
/* For PyArg_Parse's "O&", into an unsigned. Its "I" would wrap a number that is out of range. */
int convert_flags(PyObject *value, void *flags);
/* The truth of a value. An absent one leaves `*flag` as it is. */
int parse_flag(PyObject *value, bool *flag);
