/* Taking an array through DLPack: by its C table where the array's type has one, and otherwise by __dlpack__(). */
#pragma once

#include "layout.h"
#include "objects.h"

typedef struct {
    void *managed; /* null for none */
    bool versioned;
} dlpack_loan;

bool dlpack_init(void);
bool dlpack_is_offered(PyObject *array);

/* An array on a device is made ready on the stream of `order`, or gives it its own. `loan` is set on failure too. */
bool dlpack_borrow(PyObject *array, const char *name, ordering *order, dlpack_loan *loan, layout *out);
void dlpack_return(const dlpack_loan *loan);

/* A stream, as a handle or as an object of CUDA Python, PyTorch or CuPy. Does nothing for one that is not given. */
bool read_stream(PyObject *given, ordering *order);
