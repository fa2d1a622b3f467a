/* The C parameters of the table's arguments, with int counts (false) and with large ones (true). */
#pragma once

#include "call.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define C_INPUT(count, place) const void *
#define C_OUTPUT(count, place) void *
#define C_COUNT(count, place) count
#define C_COUNTS(count, place) const count *
#define C_PLACES(count, place) const place *
#define C_TYPE(count, place) MPI_Datatype
#define C_OP(count, place) MPI_Op
#define C_RANK(count, place) int

#define PARAMETER_false(sort, part, field) C_##sort(int, int) part##_##field,
#define PARAMETER_true(sort, part, field) C_##sort(MPI_Count, MPI_Aint) part##_##field,
/* NOLINTEND(bugprone-macro-parentheses) */

/* Open MPI 4's header lacks these, but a library that was built with it serves Open MPI 5 too. */
#define DECLARE_PERSISTENT(KIND, Name, name, shape)                                                                    \
    EXPORTED int MPI_##Name##_init(KIND##_ARGUMENTS(PARAMETER_false) MPI_Comm, MPI_Info, MPI_Request *);
EACH_COLLECTIVE(DECLARE_PERSISTENT)
