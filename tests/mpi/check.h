/* What the test programs share. They are plain MPI programs, in the part of C that is also C++. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define CHECK(condition) check(condition, #condition, __LINE__)

/* Open MPI 5 has these, although it calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_PERSISTENT 1
#else
#define HAS_PERSISTENT 0
#endif

static int rank;
static int size;
static char doing[128];

static inline void check(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, %s: line %d fails: %s\n", rank, doing, line, condition);
    exit(1);
}

static inline void begin(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(provided >= thread_level);
}

/* A copy of the world that has been set up, and whose errors go to `function`. */
static inline MPI_Comm watched_communicator(MPI_Comm_errhandler_function *function)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Barrier(comm);
    return comm;
}
