#include "turn.h"

_Thread_local thread_state this_thread;

bool turn_check_outside_operator(void)
{
    return !this_thread.folding || refuse("an operator cannot call Tutti, except for abort()");
}

bool turn_is_taken(const comm_object *comm)
{
    /* A callback may run inside the call that started its request. */
    return (comm->orderers || (comm->grouper && comm->grouper != &this_thread)) && !this_thread.calling_back;
}

bool turn_check(comm_object *comm, call_rule rule)
{
    if (!comm_check(comm) || !turn_check_outside_operator())
        return false;
    if (rule == ONE_THREAD && turn_is_taken(comm))
        return refuse("another thread is in a collective of this communicator, or a signal handler has interrupted "
                      "one: give each a dup()");
    return true;
}

void turn_begin(const hold *h)
{
    h->comm->callers++;
    h->comm->orderers += h->rule == ONE_THREAD;
}

bool turn_end(const hold *h, bool made)
{
    comm_object *comm = h->comm;
    comm->orderers -= h->rule == ONE_THREAD;
    comm->callers--;
    if (!made || !this_thread.group.depth)
        return made;
    if (PyList_Append(this_thread.group.comms, (PyObject *)comm))
        return false;
    if (h->rule == ONE_THREAD && !comm->grouper)
        comm->grouper = &this_thread;
    return true;
}

void turn_end_group(const open_group *g)
{
    for (Py_ssize_t i = 0; i < PyList_Size(g->comms); i++) {
        comm_object *comm = (comm_object *)PyList_GetItem(g->comms, i);
        if (comm->grouper == &this_thread)
            comm->grouper = NULL;
    }
    Py_DECREF(g->comms);
}
