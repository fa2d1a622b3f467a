/* What the programs here share. They reach the library through <nccl.h> alone, which may be Tutti's or NVIDIA's. */
#pragma once

#include "support/suite.h"

#include <nccl.h>

/* A world whose body joins by itself. */
#define NCCL_WORLD(function, ranks, ...) WORLD(function, ranks, __VA_ARGS__, .unjoined = true)

#define MUST(call) CHECK_RESULT(call, ncclSuccess)

/* Takes a call, its result, and any number of phrases that its message must hold. */
#define CHECK_RESULT(call, ...) CHECK_RESULT_(call, #call, __VA_ARGS__, NULL)
#define CHECK_RESULT_(call, text, want, ...)                                                                           \
    check_result(__FILE__, __LINE__, text, call, want, (const char *[]){__VA_ARGS__})
void check_result(const char *file, int line, const char *text, ncclResult_t got, ncclResult_t want,
                  const char *const *phrases);

/* The id that rank `creator` gives, or a new one of its making. Each `index`, below 32, serves once.
 * The notes below 512 are left to the test. */
ncclUniqueId share_id(member *me, int creator, int index, const ncclUniqueId *given);

/* Takes the id of index 0. The communicator blocks unless the world's argument is NONBLOCKING. */
#define NONBLOCKING "non-blocking"
ncclComm_t join_world(member *me);

/* What a call on a non-blocking communicator comes to, by polling. */
ncclResult_t polled(ncclComm_t comm, ncclResult_t result);
ncclResult_t async_error(ncclComm_t comm);

ncclResult_t try_sum(ncclComm_t comm, int *value);

/* Shows that `comm` works, and has this rank and size. */
void probe(ncclComm_t comm, int rank, int size);
