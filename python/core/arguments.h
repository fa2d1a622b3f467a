/* Reading arguments. The hot calls have a parser of their own, since CPython's public one builds a tuple and a
 * dictionary, which would take as long as a small collective. */
#pragma once

#include "objects.h"

typedef enum {
    NO_PARAMETER,
    SRC,
    DST,
    COUNTS,
    OFFSETS,
    SRC_COUNTS,
    DST_COUNTS,
    SRC_OFFSETS,
    DST_OFFSETS,
    OP,
    ROOT,
    PEER,
    TAG,
    REQUEST,
    STREAM,
    PARAMETER_COUNT
} parameter;

typedef struct {
    const char *name;
    int required;
    int positional;
    unsigned char parameters[9]; /* in order, and ended by NO_PARAMETER */
} signature;

extern const char *const parameter_names[PARAMETER_COUNT];

bool arguments_init(void);

/* Sorts the arguments of a fast call into `values`, which start as null. The references are borrowed. */
bool arguments_parse(const signature *s, PyObject *const *given, Py_ssize_t given_count, PyObject *keywords,
                     PyObject *values[PARAMETER_COUNT]);

/* These leave `out` as it is for an argument that is missing or None. */
bool read_integer(PyObject *given, const char *name, long long least, long long most, long long *out);
bool read_tag(PyObject *given, uint64_t *out);
bool read_timeout_ms(PyObject *given, int64_t *out); /* from seconds or a timedelta; rounds up */

/* For options, where 0 would mean the default. */
bool read_limit_ms(PyObject *given, int64_t *out);

/* A sequence with an entry for each of `size` ranks, none above `most`. */
bool read_sizes(PyObject *given, const char *name, int size, size_t most, size_t *out);
