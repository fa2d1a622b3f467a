#include "errors.h"

#include <pthread.h>
#include <stdio.h>

/* MPI has few codes to give, so each class gets one, whose string is the latest message. */
int error_code(int class, const char *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int codes[128];
    char text[MPI_MAX_ERROR_STRING - 1];
    snprintf(text, sizeof text, "tutti: %.*s", (int)(sizeof text - sizeof "tutti: "), message);
    pthread_mutex_lock(&lock);
    bool known = codes[class] || native.Add_error_code(class, &codes[class]) == MPI_SUCCESS;
    int code = known && native.Add_error_string(codes[class], text) == MPI_SUCCESS ? codes[class] : class;
    pthread_mutex_unlock(&lock);
    return code;
}

APART int error_of_failure(tutti_status status)
{
    int class = status == TUTTI_INVALID_ARGUMENT ? MPI_ERR_ARG
                : status == TUTTI_NO_MEMORY      ? MPI_ERR_NO_MEM
                                                 : MPI_ERR_OTHER;
    return error_code(class, tutti_last_error());
}

APART int error_abort(tutti_comm *comm, const char *problem)
{
    tutti_comm_abort(comm, problem);
    return error_of(tutti_comm_check(comm));
}

APART int error_raise(MPI_Comm comm, int code)
{
    native.Comm_call_errhandler(comm == native.comm_null ? MPI_COMM_WORLD : comm, code);
    return code;
}

APART int error_missing(MPI_Comm comm, const char *name)
{
    char message[96];
    snprintf(message, sizeof message, "the MPI underneath has no MPI_%s", name);
    return error_raise(comm, error_code(MPI_ERR_UNSUPPORTED_OPERATION, message));
}
