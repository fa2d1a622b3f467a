/* The way of every collective call: find its team, translate it, and run it; or say why not. */
#pragma once

#include "comms.h"
#include "errors.h"
#include "report.h"
#include "requests.h"
#include "settings.h"

static inline int run_blocking(const translation *t, tutti_comm *comm)
{
    int code = parcel_pack(t->luggage.outgoing, comm);
    if (code == MPI_SUCCESS && !t->empty)
        code = error_of(translation_issue(t, comm, NULL));
    return code == MPI_SUCCESS ? parcel_unpack(t->luggage.incoming) : code;
}

static inline reason decide(const call *c, MPI_Comm comm, const MPI_Request *handle, team **owner, translation *t)
{
    if (settings.refusal != HANDLED)
        return settings.refusal;
    if (settings.off & settings_form_bit(c->kind, c->mode))
        return TURNED_OFF;
    if (c->mode != BLOCKING && !handle)
        return BAD_ARGUMENT;
    /* MPI lets the call that makes a persistent request wait for the other ranks. */
    reason why = comm_find_team(comm, c->mode != NONBLOCKING, owner);
    return why == HANDLED ? translate(c, *owner, t) : why;
}

/* Runs the call on Tutti and stores MPI's result in `code`; or returns false, for the caller to forward it. */
static inline bool call_serve(const call *c, MPI_Comm comm, MPI_Request *handle, int *code)
{
    team *owner = NULL;
    translation t;
    reason why = decide(c, comm, handle, &owner, &t);
    if (settings.report)
        report_count(c->kind, c->mode, why);
    if (why != HANDLED)
        return false;
    if (t.problem)
        *code = error_abort(owner->comm, t.problem);
    else
        *code = c->mode == BLOCKING ? run_blocking(&t, owner->comm) : request_make(&t, owner, c->mode, handle);
    luggage_drop(&t.luggage);
    if (*code != MPI_SUCCESS)
        error_raise(comm, *code);
    return true;
}
