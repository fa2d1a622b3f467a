/* Collectives and messages as jobs of a batch. */
#include "call.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    job job;
    call call;
    bool refused;
    char *reason;
    factor factor;
    tutti_envelope envelope;
} call_job;

ncclResult_t call_check_envelope(size_t count, const tutti_envelope *envelope)
{
    if (envelope->count == count)
        return ncclSuccess;
    return fail(ncclInvalidUsage, "ncclRecv: rank %d sent %zu elements, but this rank expected %zu", envelope->source,
                envelope->count, count);
}

static ncclResult_t create_operator(call_job *j, tutti_op *op)
{
    factor *s = &j->factor;
    tutti_type type = (tutti_type)s->type;
    if (s->address)
        TRY(result_of(tutti_memory_copy(s->address, &s->value, tutti_type_bytes(type), j->job.stream)));
    return result_of(tutti_op_create_premul_sum(j->job.comms[0]->core, &s->value, type, op));
}

/* A collective that is turned away still counts as a call, so that the other ranks hear why they wait. */
static void refuse(const call_job *j, const char *reason)
{
    static const char *const names[] = {
        [ALLREDUCE] = "allreduce", [REDUCE] = "reduce",       [REDUCE_SCATTER] = "reduce_scatter",
        [BROADCAST] = "broadcast", [ALLGATHER] = "allgather", [ALLTOALL] = "alltoall",
        [GATHER] = "gather",       [SCATTER] = "scatter"};
    if (j->call.motion < SEND)
        tutti_refuse(j->job.comms[0]->core, names[j->call.motion], reason ? reason : "out of memory");
}

static ncclResult_t start(job *base, tutti_request *request)
{
    call_job *j = (call_job *)base;
    tutti_comm *core = base->comms[0]->core;
    call c = j->call;
    tutti_op op = c.op;
    bool scales = !j->refused && op >= ncclNumOps;
    ncclResult_t result = scales ? create_operator(j, &op) : ncclSuccess;
    if (j->refused || result != ncclSuccess) {
        refuse(j, j->refused ? j->reason : failure_text());
        return result;
    }
    c.op = (ncclRedOp_t)op;
    result = result_of(call_start(core, c, &j->envelope, request));
    if (scales)
        tutti_op_destroy(core, op);
    return result;
}

static ncclResult_t finish(job *base, bool blocking)
{
    (void)blocking;
    call_job *j = (call_job *)base;
    free(j->reason);
    return j->envelope.count < j->call.count ? call_check_envelope(j->call.count, &j->envelope) : ncclSuccess;
}

static ncclResult_t check_config(const char *function, const ncclCollConfig_t *config)
{
    TRY(check_initialized(function, config->size, config->magic, "NCCL_COLLCONFIG_INITIALIZER"));
    if (HAS_FIELD(config, forceAlgSelection) && config->forceAlgSelection && config->algSelection &&
        *config->algSelection)
        return fail(ncclInvalidUsage, "%s: algSelection forces \"%.100s\", but Tutti has none of NCCL's algorithms",
                    function, config->algSelection);
    if (HAS_FIELD(config, launchCompletionEvent) && config->launchCompletionEvent)
        return fail(ncclInvalidUsage, "%s: Tutti does not record a launchCompletionEvent", function);
    return ncclSuccess;
}

static ncclResult_t check_arguments(const char *function, call_job *j, const ncclCollConfig_t *config)
{
    const call *c = &j->call;
    if (config)
        TRY(check_config(function, config));
    if ((unsigned)c->type >= ncclNumTypes)
        return fail(ncclInvalidArgument, "%s: %d is not a type", function, (int)c->type);
    if (c->motion == RECV && c->peer < 0)
        return fail(ncclInvalidArgument, "%s: peer %d is not a rank", function, c->peer);
    if ((unsigned)c->op < ncclNumOps)
        return ncclSuccess;
    item op = {.kind = ITEM_OPERATOR, .number = (int)c->op};
    TRY(handle_find_item(function, j->job.comms[0], false, &op));
    j->factor = op.factor;
    return ncclSuccess;
}

static ncclResult_t check_comm(const char *function, ncclComm_t comm)
{
    TRY(batch_settle(comm, true));
    return handle_check_ready(function, comm);
}

ncclResult_t call_in_batch(const char *function, ncclComm_t comm, call c, cudaStream_t stream,
                           const ncclCollConfig_t *config)
{
    static const job_kind kind = {.start = start, .finish = finish};
    ncclResult_t result = check_comm(function, comm);
    call_job *j = result == ncclSuccess ? malloc(sizeof *j) : NULL;
    if (!j)
        return handle_leave(comm, batch_note(result == ncclSuccess ? fail_memory() : result));
    *j = (call_job){.job = {.kind = &kind, .comms = {comm}, .stream = stream}, .call = c, .envelope.count = c.count};
    result = check_arguments(function, j, config);
    j->refused = result != ncclSuccess;
    j->reason = j->refused ? strdup(failure_text()) : NULL;
    return batch_add(&j->job, result);
}
