/* The MPI underneath: whichever copy the program has loaded, found at the first call. Nothing here is linked. */
#pragma once

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

#ifdef OPEN_MPI
/* Open MPI's constants are addresses in its library. Each use now costs a search, so `native` keeps the common ones. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)native_symbol(#global))
#endif

/* clang-format off */
#define EACH_NATIVE_FUNCTION(row)                                                                                      \
    row(Init) row(Init_thread) row(Allreduce) row(Bcast) row(Iprobe) row(Recv_init) row(Pack) row(Unpack)              \
    row(Add_error_code) row(Add_error_string) row(Comm_call_errhandler) row(Comm_set_errhandler)                       \
    row(Comm_rank) row(Comm_size) row(Comm_group) row(Comm_test_inter) row(Comm_dup) row(Comm_split_type)              \
    row(Comm_free) row(Comm_disconnect) row(Comm_create_keyval) row(Comm_free_keyval) row(Comm_set_attr)               \
    row(Group_compare) row(Group_intersection) row(Group_size) row(Group_free)                                         \
    row(Type_size_x) row(Type_get_extent_x) row(Type_get_envelope) row(Type_get_contents) row(Type_contiguous)         \
    row(Type_create_struct) row(Type_commit) row(Type_free) row(Sendrecv)                                                                                    \
    row(Start) row(Startall) row(Request_free) row(Request_get_status)                                                 \
    row(Wait) row(Waitall) row(Waitany) row(Waitsome) row(Test) row(Testall) row(Testany) row(Testsome)
/* clang-format on */

#define NATIVE_FIELD(name) __typeof__(PMPI_##name) *(name);

typedef struct {
    atomic_bool bound;
    EACH_NATIVE_FUNCTION(NATIVE_FIELD)

    /* Null in an MPI that is too old. */
    int (*Type_get_envelope_c)(MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *, int *);
    int (*Type_get_contents_c)(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int *, MPI_Aint *, MPI_Count *,
                               MPI_Datatype *);

    MPI_Comm comm_null;
    MPI_Datatype datatype_null;
    MPI_Request request_null;
    MPI_Datatype int64;
    MPI_Op bor;

    /* A copy of the world that carries no message with tag 0, and whose errors return. In MPICH, a probe of
     * MPI_COMM_SELF would move nothing. */
    MPI_Comm silent;
} native_mpi;

extern native_mpi native;

void native_bind_once(void);

/* Every entry point starts with this. */
static inline void native_bind(void)
{
    /* Pairs with the store in bind_all(). */
    if (__builtin_expect(!atomic_load_explicit(&native.bound, memory_order_acquire), 0))
        native_bind_once();
}

/* A symbol as MPI itself sees it, which for a variable may be the program's copy; or null. */
void *native_symbol(const char *name);

/* PMPI_`name`, or the PMPIX_`name` that came before it, or null. `*cache` keeps it. */
void *native_optional(const char *name, void *_Atomic *cache);

/* For a thread that waits for Tutti: lets MPI's messages move, on some of the calls. */
void native_progress(void);

/* Keeps a function out of the entry points, into which all else is inlined. */
#define APART __attribute__((noinline))

#define EXPORTED __attribute__((visibility("default")))

/* Makes `function` both MPI_`name` and PMPI_`name`. This is for calls that must not go past the layer, as they would
 * from the Fortran bindings and from profilers: MPI cannot wait for one of Tutti's requests. */
#define EXPORT_BOTH(name, function)                                                                                    \
    EXPORTED __attribute__((alias(#function))) __typeof__(function) MPI_##name, PMPI_##name
