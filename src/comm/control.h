/* The ledger between hosts: questions about a rank, which its service thread answers, and news of a failure. */
#pragma once

#include "comm/comm.h"

/* Looks at `rank`'s ledger entry and its call `number`. For a rank on another host that gives the last answer, if it
 * is younger than a few times `interval_ns`, and asks again if the last question is older than `interval_ns`.
 * Returns false when nothing is known. */
bool control_sight(tutti_comm *comm, int rank, uint64_t number, int64_t interval_ns, sighting *out);

void control_announce_failure(tutti_comm *comm);

/* The job's `message` event. */
void control_hear(endpoint *e, int from, const void *data, size_t bytes);
