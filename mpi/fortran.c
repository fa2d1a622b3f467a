/* Open MPI's Fortran bindings call PMPI_*, so the collectives need entry points of their own: mpi_name_ for mpif.h and
 * `use mpi`, and ompi_name_f, which `use mpi_f08` calls. MPICH's bindings call the C entry points, but for the
 * barriers of `use mpi_f08`. */
#include "prototypes.h"

#include <pthread.h>

/* In `use mpi_f08` the last argument is optional. */
static void give_code(int code, MPI_Fint *error)
{
    if (error)
        *error = code;
}

#ifdef OPEN_MPI
static struct {
    const void *in_place;
    const void *bottom;
    __typeof__(PMPI_Comm_f2c) *comm;
    __typeof__(PMPI_Type_f2c) *type;
    __typeof__(PMPI_Op_f2c) *op;
    __typeof__(PMPI_Info_f2c) *info;
    __typeof__(PMPI_Request_c2f) *request;
} fortran;

static void bind_fortran(void)
{
    native_bind();
    fortran.in_place = native_symbol("mpi_fortran_in_place_");
    fortran.bottom = native_symbol("mpi_fortran_bottom_");
    fortran.comm = native_symbol("PMPI_Comm_f2c");
    fortran.type = native_symbol("PMPI_Type_f2c");
    fortran.op = native_symbol("PMPI_Op_f2c");
    fortran.info = native_symbol("PMPI_Info_f2c");
    fortran.request = native_symbol("PMPI_Request_c2f");
}

static pthread_once_t bound = PTHREAD_ONCE_INIT;

static void *buffer(MPI_Fint *given)
{
    return given == fortran.in_place ? MPI_IN_PLACE : given == fortran.bottom ? MPI_BOTTOM : given;
}

static void give_results(int code, MPI_Request made, MPI_Fint *request, MPI_Fint *error)
{
    if (request && code == MPI_SUCCESS)
        *request = fortran.request(made);
    give_code(code, error);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FROM_INPUT buffer
#define FROM_OUTPUT buffer
#define FROM_COUNT *
#define FROM_COUNTS
#define FROM_PLACES
#define FROM_TYPE(given) fortran.type(*given)
#define FROM_OP(given) fortran.op(*given)
#define FROM_RANK *

#define PARAMETER(sort, part, field) MPI_Fint *part##_##field,
#define CONVERT(sort, part, field) FROM_##sort(part##_##field),

#define BLOCKING_PARAMETERS
#define BLOCKING_PASSED fortran.comm(*comm)
#define BLOCKING_REQUEST NULL
#define NONBLOCKING_PARAMETERS MPI_Fint *request,
#define NONBLOCKING_PASSED fortran.comm(*comm), &made
#define NONBLOCKING_REQUEST request
#define PERSISTENT_PARAMETERS MPI_Fint *info, MPI_Fint *request,
#define PERSISTENT_PASSED fortran.comm(*comm), fortran.info(*info), &made
#define PERSISTENT_REQUEST request

#define FORM(KIND, Name, name, MODE)                                                                                   \
    EXPORTED void mpi_##name##_(KIND##_ARGUMENTS(PARAMETER) MPI_Fint *comm, MODE##_PARAMETERS MPI_Fint *error)         \
    {                                                                                                                  \
        pthread_once(&bound, bind_fortran);                                                                            \
        MPI_Request made = native.request_null;                                                                        \
        int code = MPI_##Name(KIND##_ARGUMENTS(CONVERT) MODE##_PASSED);                                                \
        give_results(code, made, MODE##_REQUEST, error);                                                               \
    }                                                                                                                  \
    EXPORTED __attribute__((alias("mpi_" #name "_"))) __typeof__(mpi_##name##_) ompi_##name##_f;

#define FORMS(KIND, Name, name, shape)                                                                                 \
    FORM(KIND, Name, name, BLOCKING)                                                                                   \
    FORM(KIND, I##name, i##name, NONBLOCKING)                                                                          \
    FORM(KIND, Name##_init, name##_init, PERSISTENT)
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_COLLECTIVE(FORMS)
#else
/* A handle is the same int in both languages. */
EXPORTED void mpi_barrier_f08_(const MPI_Comm *comm, MPI_Fint *error)
{
    give_code(MPI_Barrier(*comm), error);
}

EXPORTED void mpi_ibarrier_f08_(const MPI_Comm *comm, MPI_Request *request, MPI_Fint *error)
{
    give_code(MPI_Ibarrier(*comm, request), error);
}

EXPORTED void mpi_barrier_init_f08_(const MPI_Comm *comm, const MPI_Info *info, MPI_Request *request, MPI_Fint *error)
{
    give_code(MPI_Barrier_init(*comm, *info, request), error);
}
#endif
