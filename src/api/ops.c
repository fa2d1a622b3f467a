/* Users' operators. Handles are unique in the process, so one that meets the wrong communicator is recognised. */
#include "api/check.h"

#include <limits.h>
#include <stdlib.h>

enum { FIRST_HANDLE = 256 };

/* An element's size travels in 32 bits. */
#define MOST_ELEMENT_BYTES (1024 * MIB)

static comm_op *find(const tutti_comm *comm, tutti_op op)
{
    for (int i = 0; i < comm->op_count; i++)
        if (comm->ops[i].handle == op)
            return &comm->ops[i];
    if (op < FIRST_HANDLE)
        fail(TUTTI_INVALID_ARGUMENT, "%d is not an operator that was created", op);
    else
        fail(TUTTI_INVALID_ARGUMENT, "operator %d was made for another communicator, or has been destroyed", op);
    return NULL;
}

tutti_status check_user_op(const tutti_comm *comm, tutti_type type, tutti_op op, const fold **out)
{
    const comm_op *found = find(comm, op);
    if (!found)
        return TUTTI_INVALID_ARGUMENT;
    const fold *f = *out = &found->fold;
    if (f->op == FOLD_USER && type == TUTTI_OPAQUE)
        return TUTTI_OK;
    TRY(check_type(type));
    if (f->op == FOLD_USER && fold_types[type].bytes != f->element_bytes)
        return fail(TUTTI_INVALID_ARGUMENT, "the operator takes elements of %zu bytes, but %s has %zu",
                    f->element_bytes, fold_types[type].name, fold_types[type].bytes);
    if (f->op == FOLD_PREMUL_SUM && type != f->type)
        return fail(TUTTI_INVALID_ARGUMENT, "the pre-multiplied sum was made for %s, not %s", fold_types[f->type].name,
                    fold_types[type].name);
    return TUTTI_OK;
}

static tutti_status add(tutti_comm *comm, const fold *f, tutti_op *op)
{
    static atomic_uint made_count;
    comm_op *ops = reallocarray(comm->ops, (size_t)comm->op_count + 1, sizeof *ops);
    if (!ops)
        return fail_memory();
    *op = FIRST_HANDLE + (int)(made_count++ % (INT_MAX - FIRST_HANDLE));
    comm->ops = ops;
    comm->ops[comm->op_count++] = (comm_op){*op, *f};
    return TUTTI_OK;
}

tutti_status tutti_op_create(tutti_comm *comm, tutti_op_function *function, void *context, size_t element_bytes,
                             tutti_op *op)
{
    TRY(check_comm(comm, "op_create"));
    TRY(check_given(op, "op"));
    if (!function)
        return fail(TUTTI_INVALID_ARGUMENT, "`function` is null");
    if (element_bytes < 1 || element_bytes > MOST_ELEMENT_BYTES)
        return fail(TUTTI_INVALID_ARGUMENT, "an element has 1 byte to 1 GiB, not %zu bytes", element_bytes);
    fold f;
    fold_make_user(function, context, element_bytes, &f);
    f.user.aborted = &comm->aborted;
    return add(comm, &f, op);
}

tutti_status tutti_op_create_premul_sum(tutti_comm *comm, const void *scalar, tutti_type type, tutti_op *op)
{
    TRY(check_comm(comm, "op_create_premul_sum"));
    TRY(check_given(op, "op"));
    TRY(check_given(scalar, "scalar"));
    fold f;
    TRY(fold_make_premul_sum(type, scalar, &f));
    return add(comm, &f, op);
}

tutti_status tutti_op_destroy(tutti_comm *comm, tutti_op op)
{
    TRY(check_comm(comm, "op_destroy"));
    comm_op *found = find(comm, op);
    if (!found)
        return TUTTI_INVALID_ARGUMENT;
    *found = comm->ops[--comm->op_count];
    return TUTTI_OK;
}
