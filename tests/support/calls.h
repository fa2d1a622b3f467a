/* Small calls that many tests make. */
#pragma once

#include "support/check.h"

/* The stream of this thread's requests. */
extern _Thread_local void *call_stream;

tutti_request *request_of(tutti_comm *comm, tutti_mode mode);

/* Waits for a request, destroys it, and returns its status. */
tutti_status request_finish(tutti_request *request);

/* The sum of `value` over all ranks. */
int sum_of(tutti_comm *comm, int value);

/* The part of the ranks that pass true, or null. */
tutti_comm *part_of(tutti_comm *comm, bool member);
tutti_comm *copy_of(tutti_comm *comm);

/* Bytes that follow from a seed; free them. The check fails unless `bytes` are those. */
char *pattern_create(size_t count, uint64_t seed);
void pattern_check(const char *bytes, size_t count, uint64_t seed);
