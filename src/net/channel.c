#include "net/channel_parts.h"

#include <stdlib.h>

void channel_init(channel *c, mailroom *room, int peer)
{
    *c = (channel){.room = room, .peer = peer, .credit_bytes = room->credit_bytes};
    TAILQ_INIT(&c->posted);
    TAILQ_INIT(&c->outgoing);
    TAILQ_INIT(&c->offered);
    TAILQ_INIT(&c->accepting);
    TAILQ_INIT(&c->parcels);
    TAILQ_INIT(&c->returns);
}

void channel_close(channel *c)
{
    if (c->wire)
        c->wire->kind->close(c->wire);
    c->wire = NULL;
    c->closed = true;
}

void channel_destroy(channel *c)
{
    channel_close(c);
    TAILQ_CONCAT(&c->parcels, &c->returns, link);
    for (parcel *p = TAILQ_FIRST(&c->parcels), *next; p; p = next) {
        next = TAILQ_NEXT(p, link);
        free(p);
    }
    free(c->out.orphan);
}

void channel_cancel(mailroom *room, channel *c, letter *l)
{
    letter_list *list = list_of(room, c, l);
    if (list)
        TAILQ_REMOVE(list, l, link);
    if (c && c->in.letter == l)
        divert(c, NULL, 0);
    if (c && c->out.letter == l) {
        struct iovec *body = &c->out.parts[1];
        c->out.letter = NULL;
        if (body->iov_len && (c->out.orphan = malloc(body->iov_len)))
            body->iov_base = memcpy(c->out.orphan, body->iov_base, body->iov_len);
        else if (body->iov_len)
            channel_close(c);
    }
    letter_finish(l, LETTER_REJECTED);
}
