/* Any array as the contiguous buffer that the library takes. */
#pragma once

#include "dlpack.h"
#include "strided.h"

typedef enum {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_REWRITE, /* with the values that it has, as by a broadcast's root: a read-only array is copied */
} buffer_access;

typedef struct {
    void *data;
    size_t count;
    size_t element_bytes;
    tutti_type type;   /* TUTTI_OPAQUE where Tutti has none for the elements */
    bool is_output;    /* `stand_in` must be unpacked */
    strided *stand_in; /* whose copy `data` is, or null */
    PyObject *ndarray; /* one of these three keeps the array */
    dlpack_loan loan;
    Py_buffer view;
} buffer;

bool buffer_init(void);

static inline void buffer_clear(buffer *b)
{
    b->data = NULL;
    b->count = 0;
    b->stand_in = NULL;
    b->ndarray = NULL;
    b->loan.managed = NULL;
    b->view.obj = NULL;
}

/* Fills a clear buffer, and adds its kind of memory to `order`. It must be closed on failure too, and may be moved. */
bool buffer_open(PyObject *array, const char *name, buffer_access access, ordering *order, buffer *b);
void buffer_close(buffer *b);

/* Fails unless both have one type. */
bool buffer_check_alike(const buffer *src, const buffer *dst);

/* Elements of no type of Tutti's move as bytes. */
static inline tutti_type buffer_moved_type(const buffer *b)
{
    return b->type == TUTTI_OPAQUE ? TUTTI_U8 : b->type;
}

static inline size_t buffer_moved_units(const buffer *b)
{
    return b->type == TUTTI_OPAQUE ? b->element_bytes : 1;
}
