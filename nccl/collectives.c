/* Collectives and messages, by NCCL's names. */
#include "call.h"

/* A collective, and its twin that takes a configuration. The last arguments are those between `count` and `comm`. */
#define COLLECTIVE(name, motion, op, root, ...)                                                                        \
    EXPORT(name, const void *src, void *dst, size_t count, __VA_ARGS__, ncclComm_t comm, cudaStream_t stream)          \
    {                                                                                                                  \
        return call_submit(__func__, comm, (call){motion, src, dst, count, type, op, root}, stream, NULL);             \
    }                                                                                                                  \
    EXPORT(name##Config, const void *src, void *dst, size_t count, __VA_ARGS__, ncclComm_t comm, cudaStream_t stream,  \
           const ncclCollConfig_t *config)                                                                             \
    {                                                                                                                  \
        return call_submit(__func__, comm, (call){motion, src, dst, count, type, op, root}, stream, config);           \
    }

COLLECTIVE(ncclAllReduce, ALLREDUCE, op, 0, ncclDataType_t type, ncclRedOp_t op)
COLLECTIVE(ncclReduce, REDUCE, op, root, ncclDataType_t type, ncclRedOp_t op, int root)
COLLECTIVE(ncclReduceScatter, REDUCE_SCATTER, op, 0, ncclDataType_t type, ncclRedOp_t op)
COLLECTIVE(ncclBroadcast, BROADCAST, ncclSum, root, ncclDataType_t type, int root)
COLLECTIVE(ncclAllGather, ALLGATHER, ncclSum, 0, ncclDataType_t type)
COLLECTIVE(ncclAlltoAll, ALLTOALL, ncclSum, 0, ncclDataType_t type)
COLLECTIVE(ncclGather, GATHER, ncclSum, root, ncclDataType_t type, int root)
COLLECTIVE(ncclScatter, SCATTER, ncclSum, root, ncclDataType_t type, int root)

EXPORT(ncclBcast, void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream)
{
    return call_submit(__func__, comm, (call){BROADCAST, buffer, buffer, count, type, ncclSum, root}, stream, NULL);
}

EXPORT(ncclSend, const void *src, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream)
{
    return call_submit(__func__, comm, (call){SEND, src, NULL, count, type, ncclSum, peer}, stream, NULL);
}

EXPORT(ncclRecv, void *dst, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream)
{
    return call_submit(__func__, comm, (call){RECV, NULL, dst, count, type, ncclSum, peer}, stream, NULL);
}
