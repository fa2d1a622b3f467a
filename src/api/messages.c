/* Send and receive. */
#include "api/check.h"

static ALWAYS_INLINE tutti_status describe(const tutti_comm *comm, size_t count, tutti_type type, message_state *m)
{
    TRY(check_type(type));
    if (m->sends || m->peer != TUTTI_ANY_SOURCE)
        TRY(check_rank(comm->size, m->peer, "peer"));
    m->letter.type = (uint8_t)type;
    return check_buffer(m->letter.data, m->sends ? "src" : "dst", count, fold_types[type].bytes, &m->letter.bytes);
}

static tutti_status message(tutti_comm *comm, bool sends, void *data, size_t count, tutti_type type, int peer,
                            uint64_t tag, tutti_envelope *envelope, tutti_request *request)
{
    TRY(check_comm(comm, sends ? "send" : "recv"));
    task t;
    task_init(&t, &message_kind, comm);
    t.message.sends = sends;
    t.message.peer = peer;
    t.message.envelope = envelope;
    t.message.letter.tag = tag;
    t.message.letter.sig = NULL;
    t.message.letter.data = data;
    t.message.letter.missing_bytes = 0;
    if (unlikely(describe(comm, count, type, &t.message) != TUTTI_OK))
        return submit_refusal(&t);
    return unlikely(comm_may_use_devices(comm)) ? submit_kept(&t, request) : submit(&t, request);
}

tutti_status tutti_send(tutti_comm *comm, const void *src, size_t count, tutti_type type, int peer, uint64_t tag,
                        tutti_request *request)
{
    return message(comm, true, (void *)src, count, type, peer, tag, NULL, request);
}

tutti_status tutti_recv(tutti_comm *comm, void *dst, size_t count, tutti_type type, int peer, uint64_t tag,
                        tutti_envelope *envelope, tutti_request *request)
{
    return message(comm, false, dst, count, type, peer, tag, envelope, request);
}
