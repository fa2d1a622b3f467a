/* Which thread may call a communicator now. The library leaves that to its callers. */
#pragma once

#include "thread.h"

/* Fails inside an operator, which runs under the library's locks. */
bool turn_check_outside_operator(void);

/* Whether another call is using the order of the communicator's collectives. */
bool turn_is_taken(const comm_object *comm);

/* Fails unless this thread may make such a call now. */
bool turn_check(comm_object *comm, call_rule rule);

/* Around the start of the call of `h`, which was checked with no Python code run since. One that was `made` inside a
 * group keeps its turn until turn_end_group(). Returns false if it was not made, or on a failure. */
void turn_begin(const hold *h);
bool turn_end(const hold *h, bool made);

void turn_end_group(const open_group *g);
