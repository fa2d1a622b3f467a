#include "plan/call.h"

#include "base/failure.h"

#include <inttypes.h>
#include <stdio.h>

const char *signature_name(const signature *sig)
{
    static const char *const v_names[CALL_KIND_COUNT] = {
        [CALL_REDUCE_SCATTER] = "reduce_scatterv",
        [CALL_ALLGATHER] = "allgatherv",
        [CALL_GATHER] = "gatherv",
        [CALL_SCATTER] = "scatterv",
        [CALL_ALLTOALL] = "alltoallv",
    };
    if (sig->kind >= CALL_KIND_COUNT)
        return "an unknown call";
    if (sig->form == FORM_SPLIT)
        return "split";
    return sig->form == FORM_V && v_names[sig->kind] ? v_names[sig->kind] : call_shapes[sig->kind].name;
}

static const char *type_name(const signature *sig)
{
    return sig->type < TUTTI_TYPE_COUNT ? fold_types[sig->type].name : "an unknown type";
}

/* Says what `sig` has in the first field where it differs from `other`. */
static void describe(const signature *sig, const signature *other, size_t room, char *text)
{
    if (sig->form == FORM_REFUSED)
        snprintf(text, room, "passed a bad argument");
    else if (sig->number != other->number || sig->kind != other->kind || sig->form != other->form)
        snprintf(text, room, "called %s #%" PRIu32, signature_name(sig), sig->number);
    else if (sig->op != other->op)
        snprintf(text, room, "passed operator %s", sig->op < FOLD_OP_COUNT ? fold_op_names[sig->op] : "unknown");
    else if (sig->root != other->root)
        snprintf(text, room, "passed root %d", sig->root);
    else if (sig->type == other->type && sig->element_bytes != other->element_bytes)
        snprintf(text, room, "passed elements of %" PRIu32 " bytes", sig->element_bytes);
    else if (sig->form == FORM_V && sig->type != other->type)
        snprintf(text, room, "passed %s", type_name(sig));
    else if (sig->form == FORM_V && sig->count != other->count)
        snprintf(text, room, "passed counts with checksum %08" PRIx32, (uint32_t)sig->count);
    else if (sig->type != other->type || sig->count != other->count)
        snprintf(text, room, "passed %" PRIu64 " x %s", sig->count, type_name(sig));
    else if (sig->persistent)
        snprintf(text, room, "started persistent call %d", sig->persistent);
    else
        snprintf(text, room, "made a call that is not persistent");
}

tutti_status signature_fail(int rank, const signature *mine, int peer, const signature *theirs)
{
    char my_text[96];
    char their_text[96];
    describe(mine, theirs, sizeof my_text, my_text);
    describe(theirs, mine, sizeof their_text, their_text);
    fail_rank(TUTTI_MISMATCH, peer, "rank %d %s, but rank %d %s", peer, their_text, rank, my_text);
    return failure_blame(rank);
}

tutti_status signature_fail_count(const signature *sig, int sender, size_t sent, int receiver, size_t expected)
{
    fail_rank(TUTTI_MISMATCH, sender, "rank %d passed %zu x %s for rank %d, but rank %d expected %zu x %s", sender,
              sent, type_name(sig), receiver, receiver, expected, type_name(sig));
    return failure_blame(receiver);
}
