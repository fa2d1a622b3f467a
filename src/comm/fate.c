/* How a communicator fails. The first cause wins on each host, and travels to the others; so every rank names the rank
 * that was at fault, and not one that gave up because of it. */
#include "comm/comm.h"
#include "comm/control.h"

#include <inttypes.h>
#include <stdio.h>

rank_text comm_describe_rank(const tutti_comm *comm, int rank)
{
    const job *j = comm->endpoint->job;
    const job_member *member = &job_members(j)[comm->members[rank]];
    rank_text described;
    snprintf(described.text, sizeof described.text, "rank %d (pid %d on %s)", rank, member->pid,
             job_host_name(j, member->host));
    return described;
}

bool comm_fail_here(tutti_comm *comm, uint64_t number, const cause *c)
{
    bool first = ledger_fail(comm->ledger, comm->entry_of[comm->rank], number, c);
    bell_wake(post_bell(comm_post(comm)));
    return first;
}

void comm_fail(tutti_comm *comm, uint64_t number, const signature *sig)
{
    if (failure_last()->rank_count == 0) {
        failure_prefix("rank %d", comm->rank);
        failure_blame(comm->rank);
    }
    cause found = {.failure = *failure_last()};
    if (sig)
        found.call = *sig;
    comm_review_fates(comm);
    if (comm_fail_here(comm, number, &found) && comm->host_count > 1)
        control_announce_failure(comm);
}

tutti_status comm_raise(tutti_comm *comm, const signature *sig)
{
    const cause *first = ledger_cause(comm->ledger);
    comm->failure_reported = true;
    failure_raise(&first->failure);
    if (first->call.number && (!sig || sig->number != first->call.number))
        failure_prefix("%s #%" PRIu32 " failed", signature_name(&first->call), first->call.number);
    return first->failure.status;
}

void comm_review_fates(tutti_comm *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        fate f = job_fate(comm->endpoint->job, comm->members[rank]);
        if (f != FATE_DEAD && f != FATE_LOST)
            continue;
        /* A call that the dead rank had finished does not need it. Where that is not known, the running one gets a
         * moment to finish. */
        const ledger_entry *e = comm->entry_of[rank] < 0 ? NULL : &comm->ledger->entries[comm->entry_of[rank]];
        if (e && e->presence >= PRESENCE_LEFT)
            continue;
        fail_rank(TUTTI_RANK_FAILED, rank, "%s %s", comm_describe_rank(comm, rank).text,
                  f == FATE_DEAD ? "died" : "is lost: its host does not answer");
        comm_fail_here(comm, (e ? e->finished : comm->entry->started) + 1, &(cause){.failure = *failure_last()});
    }
}

void comm_interrupt(tutti_comm *comm)
{
    comm->interrupted = true;
    if (comm->established) {
        fail_rank(TUTTI_ABORTED, comm->rank, "rank %d was interrupted", comm->rank);
        comm_fail(comm, 1, NULL);
    }
}
