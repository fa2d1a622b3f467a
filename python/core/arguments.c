#include "arguments.h"

#include <math.h>

const char *const parameter_names[PARAMETER_COUNT] = {
    [NO_PARAMETER] = "",
    [SRC] = "src",
    [DST] = "dst",
    [COUNTS] = "counts",
    [OFFSETS] = "offsets",
    [SRC_COUNTS] = "src_counts",
    [DST_COUNTS] = "dst_counts",
    [SRC_OFFSETS] = "src_offsets",
    [DST_OFFSETS] = "dst_offsets",
    [OP] = "op",
    [ROOT] = "root",
    [PEER] = "peer",
    [TAG] = "tag",
    [REQUEST] = "request",
    [STREAM] = "stream",
};

static PyObject *interned_names[PARAMETER_COUNT];

bool arguments_init(void)
{
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        interned_names[i] = PyUnicode_InternFromString(parameter_names[i]);
        if (!interned_names[i])
            return false;
    }
    return true;
}

/* Keywords in source code are interned, so the first pass finds them. */
static parameter find(const signature *s, PyObject *keyword)
{
    for (const unsigned char *p = s->parameters; *p; p++)
        if (keyword == interned_names[*p])
            return *p;
    for (const unsigned char *p = s->parameters; *p; p++)
        if (PyUnicode_Compare(keyword, interned_names[*p]) == 0)
            return *p;
    return NO_PARAMETER;
}

bool arguments_parse(const signature *s, PyObject *const *given, Py_ssize_t given_count, PyObject *keywords,
                     PyObject *values[PARAMETER_COUNT])
{
    if (given_count > s->positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments: pass `%s` by keyword",
                            s->name, s->positional, parameter_names[s->parameters[s->positional]]);
    for (Py_ssize_t i = 0; i < given_count; i++)
        values[s->parameters[i]] = given[i];
    for (Py_ssize_t i = 0, end = keywords ? PyTuple_Size(keywords) : 0; i < end; i++) {
        PyObject *keyword = PyTuple_GetItem(keywords, i);
        parameter found = find(s, keyword);
        if (!found || values[found])
            return PyErr_Format(PyExc_TypeError, found ? "%s() got `%U` twice" : "%s() takes no `%U`", s->name,
                                keyword);
        values[found] = given[given_count + i];
    }
    for (Py_ssize_t i = given_count; i < s->required; i++)
        if (!values[s->parameters[i]])
            return PyErr_Format(PyExc_TypeError, "%s() needs `%s`", s->name, parameter_names[s->parameters[i]]);
    return true;
}

bool read_integer(PyObject *given, const char *name, long long least, long long most, long long *out)
{
    if (!is_given(given))
        return true;
    int overflow;
    *out = PyLong_AsLongLongAndOverflow(given, &overflow);
    if (*out == -1 && PyErr_Occurred())
        return refuse_type(name, "an integer", given);
    if (overflow || *out < least || *out > most)
        return refuse("`%s` is %S, but must be from %lld to %lld", name, given, least, most);
    return true;
}

bool read_tag(PyObject *given, uint64_t *out)
{
    if (!is_given(given))
        return true;
    PyObject *number = PyNumber_Index(given);
    if (!number)
        return refuse_type("tag", "an integer", given);
    *out = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    if (*out != UINT64_MAX || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return refuse("`tag` is %S, but must be from 0 to 2**64 - 1", given);
}

bool read_timeout_ms(PyObject *given, int64_t *out)
{
    if (!is_given(given))
        return true;
    PyObject *number = PyNumber_Check(given) ? Py_NewRef(given) : PyObject_CallMethod(given, "total_seconds", NULL);
    double ms = number ? 1000 * PyFloat_AsDouble(number) : 0;
    Py_XDECREF(number);
    if (PyErr_Occurred())
        return refuse_type("timeout", "seconds or a timedelta", given);
    if (isnan(ms) || ms < 0)
        return refuse("`timeout` is %R: pass math.inf for no limit", given);
    *out = ms >= 0x1p53 ? TUTTI_FOREVER : (int64_t)ms + ((double)(int64_t)ms < ms);
    return true;
}

bool read_limit_ms(PyObject *given, int64_t *out)
{
    if (!read_timeout_ms(given, out))
        return false;
    return *out || !is_given(given) || refuse("`timeout` is 0: pass None for the default, or math.inf for no limit");
}

bool read_sizes(PyObject *given, const char *name, int size, size_t most, size_t *out)
{
    Py_ssize_t length = PySequence_Size(given);
    if (length < 0)
        return refuse_type(name, "a sequence of integers", given);
    if (length != size)
        return refuse("`%s` has %zd entries, but needs one for each of %d ranks", name, length, size);
    for (int rank = 0; rank < size; rank++) {
        PyObject *item = PySequence_GetItem(given, rank);
        Py_ssize_t value = item ? PyNumber_AsSsize_t(item, NULL) : -1;
        if (value < 0 && item && PyErr_ExceptionMatches(PyExc_TypeError))
            refuse_type(name, "made of integers", item);
        Py_XDECREF(item);
        if (value < 0 && PyErr_Occurred())
            return false;
        if (value < 0 || (size_t)value > most)
            return refuse("`%s[%d]` is %zd, but its array has %zu elements", name, rank, value, most);
        out[rank] = (size_t)value;
    }
    return true;
}
