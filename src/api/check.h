/* Checks that several public functions share. */
#pragma once

#include "comm/submit.h"

/* More than any address space, and little enough that sizes can be widened and added without overflow. */
#define MOST_BUFFER_BYTES ((size_t)1 << 57)

COLD tutti_status check_comm_failed(const tutti_comm *comm, const char *function);

/* Fails unless the communicator can be used; the message starts with `function`. */
static ALWAYS_INLINE tutti_status check_comm(const tutti_comm *comm, const char *function)
{
    if (unlikely(!comm || comm->closed || comm_is_inherited(comm)))
        return check_comm_failed(comm, function);
    return TUTTI_OK;
}

static inline tutti_status check_given(const void *pointer, const char *name)
{
    return likely(pointer) ? TUTTI_OK : fail(TUTTI_INVALID_ARGUMENT, "`%s` is null", name);
}

static inline tutti_status check_rank(int size, int rank, const char *name)
{
    if (unlikely(rank < 0 || rank >= size))
        return fail(TUTTI_INVALID_ARGUMENT, "%s %d is out of range: there %s %d rank%s", name, rank,
                    size == 1 ? "is" : "are", size, size == 1 ? "" : "s");
    return TUTTI_OK;
}

/* A type with a size of its own. */
static inline tutti_status check_type(tutti_type type)
{
    if (likely((unsigned)type < TUTTI_OPAQUE))
        return TUTTI_OK;
    if (type == TUTTI_OPAQUE)
        return fail(TUTTI_INVALID_ARGUMENT, "the type opaque is only for reductions with an operator of your own");
    return fail(TUTTI_INVALID_ARGUMENT, "%d is not a type", (int)type);
}

/* The bytes of a buffer that must exist unless it is empty. */
static ALWAYS_INLINE tutti_status check_buffer(const void *buffer, const char *name, size_t count, size_t unit_bytes,
                                               size_t *bytes)
{
    if (unlikely(__builtin_mul_overflow(count, unit_bytes, bytes) || *bytes > MOST_BUFFER_BYTES))
        return fail(TUTTI_INVALID_ARGUMENT, "the size of `%s` overflows: %zu x %zu bytes", name, count, unit_bytes);
    return *bytes ? check_given(buffer, name) : TUTTI_OK;
}

/* Copies as much of an options struct that begins with its size as this version knows, over `out`'s defaults. */
tutti_status check_options(const void *given, const char *initializer, size_t bytes, void *out);
tutti_status check_timeout(int64_t timeout_ms);

/* Also starts the driver of a kind that names one. */
tutti_status check_memory(tutti_memory memory);

/* Finds a user's operator and checks it against `type`. */
tutti_status check_user_op(const tutti_comm *comm, tutti_type type, tutti_op op, const fold **out);
