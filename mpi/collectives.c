/* The C entry points: blocking, non-blocking and persistent, each with int counts and with large ones. */
#include "prototypes.h"
#include "serve.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STORE(sort, part, field) c.part.field = part##_##field;
#define PASS(sort, part, field) part##_##field,

/* What follows those of the table: as parameters, as arguments, and the request among them. */
#define BLOCKING_PARAMETERS MPI_Comm comm
#define BLOCKING_PASSED comm
#define BLOCKING_REQUEST NULL
#define NONBLOCKING_PARAMETERS MPI_Comm comm, MPI_Request *handle
#define NONBLOCKING_PASSED comm, handle
#define NONBLOCKING_REQUEST handle
#define PERSISTENT_PARAMETERS MPI_Comm comm, MPI_Info info, MPI_Request *handle
#define PERSISTENT_PASSED comm, info, handle
#define PERSISTENT_REQUEST handle

/* The forms that programs call in their loops each get the whole way of a call, cut down to their own case. */
#define BLOCKING_false __attribute__((flatten))
#define NONBLOCKING_false __attribute__((flatten))
#define PERSISTENT_false
#define BLOCKING_true
#define NONBLOCKING_true
#define PERSISTENT_true

#define FORM(KIND, Name, MODE, LARGE)                                                                                  \
    EXPORTED MODE##_##LARGE int MPI_##Name(KIND##_ARGUMENTS(PARAMETER_##LARGE) MODE##_PARAMETERS)                      \
    {                                                                                                                  \
        static void *_Atomic cache;                                                                                    \
        call c;                                                                                                        \
        c.kind = KIND;                                                                                                 \
        c.mode = MODE;                                                                                                 \
        c.large = LARGE;                                                                                               \
        KIND##_ARGUMENTS(STORE) int code;                                                                              \
        if (call_serve(&c, comm, MODE##_REQUEST, &code))                                                               \
            return code;                                                                                               \
        __typeof__(MPI_##Name) *forward = native_optional(#Name, &cache);                                              \
        return forward ? forward(KIND##_ARGUMENTS(PASS) MODE##_PASSED) : error_missing(comm, #Name);                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define INT_FORMS(KIND, Name, name, shape)                                                                             \
    FORM(KIND, Name, BLOCKING, false)                                                                                  \
    FORM(KIND, I##name, NONBLOCKING, false)                                                                            \
    FORM(KIND, Name##_init, PERSISTENT, false)
EACH_COLLECTIVE(INT_FORMS)

/* Open MPI 4 and 5 have no large forms, and programs look for these names to find that out. */
#ifndef OPEN_MPI
#define LARGE_FORMS(KIND, Name, name, shape)                                                                           \
    FORM(KIND, Name##_c, BLOCKING, true)                                                                               \
    FORM(KIND, I##name##_c, NONBLOCKING, true)                                                                         \
    FORM(KIND, Name##_init_c, PERSISTENT, true)
EACH_COUNTED_COLLECTIVE(LARGE_FORMS)
#endif
