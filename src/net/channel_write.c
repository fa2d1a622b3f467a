/* Turns letters into frames. */
#include "net/channel_parts.h"

#include <stdlib.h>

static void describe_message(channel *c, letter *l)
{
    frame *f = &c->out.head;
    *f = (frame){.type = l->type, .has_sig = l->sig != NULL, .context = l->context, .tag = l->tag, .bytes = l->bytes};
    if (l->sig)
        f->sig = *l->sig;
    if (l->bytes <= BODY_BYTES && l->bytes + PARCEL_COST_BYTES <= c->credit_bytes) {
        c->credit_bytes -= (uint32_t)l->bytes + PARCEL_COST_BYTES;
        f->kind = FRAME_WHOLE;
    } else {
        l->ticket = c->next_ticket++;
        f->kind = FRAME_OFFER;
    }
}

static frame describe_return(channel *c)
{
    parcel *p = TAILQ_FIRST(&c->returns);
    frame f = {.kind = FRAME_RETURN, .number = p->head.number};
    TAILQ_REMOVE(&c->returns, p, link);
    free(p);
    return f;
}

/* Sets up the next frame of `l`, or one that only gives back an offer or credit. */
static void begin_frame(channel *c, letter *l)
{
    frame *f = &c->out.head;
    if (!l)
        *f = TAILQ_EMPTY(&c->returns) ? (frame){.kind = FRAME_CREDIT} : describe_return(c);
    else if (l->stage == STAGE_SEND)
        describe_message(c, l);
    else if (l->stage == STAGE_PIECES)
        *f = (frame){.kind = FRAME_PIECE, .bytes = size_min(l->bytes - l->moved_bytes, BODY_BYTES)};
    else
        *f = (frame){.kind = l->stage == STAGE_ACCEPT ? FRAME_ACCEPT : FRAME_DECLINE};

    if (f->kind == FRAME_CREDIT || f->kind == FRAME_WHOLE) {
        f->number = c->owed_bytes;
        c->owed_bytes = 0;
    } else if (l) {
        f->number = l->ticket;
    }
    c->out.parts[0] = (struct iovec){f, f->has_sig ? sizeof *f : SHORT_HEAD_BYTES};
    if (l && f->bytes && f->kind != FRAME_OFFER)
        c->out.parts[1] = (struct iovec){(char *)l->data + l->moved_bytes, f->bytes};
    c->out.letter = l;
    if (l)
        l->stage = STAGE_WRITING;
}

static void end_frame(channel *c)
{
    letter *l = c->out.letter;
    c->out.letter = NULL;
    if (unlikely(!l)) {
        free(c->out.orphan);
        c->out.orphan = NULL;
    } else if (c->out.head.kind == FRAME_OFFER) {
        enlist(c, l, STAGE_OFFERED);
    } else if (c->out.head.kind == FRAME_ACCEPT) {
        enlist(c, l, STAGE_ACCEPTING);
    } else if (c->out.head.kind == FRAME_DECLINE) {
        letter_finish(l, LETTER_REJECTED);
    } else if ((l->moved_bytes += c->out.head.bytes) < l->bytes) {
        enlist_piece(c, l);
    } else {
        letter_finish(l, LETTER_DONE);
    }
}

static size_t consume(struct iovec *part, size_t bytes)
{
    size_t taken = size_min(bytes, part->iov_len);
    if (taken)
        *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
    return bytes - taken;
}

bool channel_write(channel *c)
{
    struct iovec *parts = c->out.parts;
    int moves = 0;
    for (; moves < MOVES_PER_TURN && c->wire && channel_has_output(c); moves++) {
        if (!parts[0].iov_len && !parts[1].iov_len) {
            letter *l = TAILQ_FIRST(&c->outgoing);
            if (l)
                TAILQ_REMOVE(&c->outgoing, l, link);
            begin_frame(c, l);
        }
        int first = !parts[0].iov_len;
        ssize_t written = c->wire->kind->write(c->wire, parts + first, 2 - first - !parts[1].iov_len);
        /* What a closed wire still holds for this rank is read, and it is the reader that closes the channel. */
        if (written <= 0)
            break;
        consume(&parts[1], consume(&parts[0], (size_t)written));
        if (!parts[0].iov_len && !parts[1].iov_len)
            end_frame(c);
    }
    return moves > 0;
}

void channel_send(channel *c, letter *l)
{
    letter_begin(l);
    l->sent_bytes = l->bytes;
    enlist(c, l, STAGE_SEND);
    channel_write(c);
}

void channel_supply(channel *c, letter *l, size_t missing_bytes)
{
    l->missing_bytes = missing_bytes;
    if (letter_poll(l) == LETTER_PENDING && l->stage == STAGE_STARVED)
        enlist_piece(c, l);
}
