/* MPI's datatypes and operators, in Tutti's terms. */
#pragma once

#include "call.h"
#include "tutti.h"

typedef struct {
    size_t bytes; /* of data in an element */
    MPI_Count extent;
    bool dense; /* elements lie in memory as they would be packed */
} type_layout;

void types_open(void);

/* False for what is no datatype. */
bool type_describe(MPI_Datatype type, type_layout *layout);

/* HANDLED for the pairs that MPI defines and Tutti has. */
reason type_find_fold(MPI_Datatype type, MPI_Op op, tutti_type *found_type, tutti_op *found_op);
