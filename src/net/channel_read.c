/* Reads frames, and matches their messages with receives. */
#include "net/channel_parts.h"

#include <stdlib.h>

/* ---- Matching ---- */

static bool matches(const letter *l, const frame *f)
{
    return l->tag == f->tag && l->context == f->context;
}

static letter *find_receive(letter_list *list, const frame *f)
{
    letter *l = TAILQ_FIRST(list);
    while (l && !matches(l, f))
        l = TAILQ_NEXT(l, link);
    return l;
}

static letter *take_receive(channel *c, const frame *f)
{
    letter *named = find_receive(&c->posted, f);
    letter *open = find_receive(&c->room->from_anyone, f);
    letter *l = !open || (named && named->order < open->order) ? named : open;
    letter_list *list = l == named ? &c->posted : &c->room->from_anyone;
    if (l)
        TAILQ_REMOVE(list, l, link);
    return l;
}

static void repay(channel *c, const frame *f)
{
    if (f->kind == FRAME_WHOLE)
        c->owed_bytes += (uint32_t)f->bytes + PARCEL_COST_BYTES;
}

/* Tells `l` what it matched. Returns whether a WHOLE's body is now to be copied into it. */
static bool introduce(channel *c, letter *l, const frame *f)
{
    l->peer = c->peer;
    l->sent_bytes = f->bytes;
    l->sent_type = f->type;
    l->sent_sig = f->has_sig ? f->sig : (signature){0};
    bool welcome = f->bytes <= l->bytes && f->type == l->type && (!l->sig || signature_equal(l->sig, &l->sent_sig));
    repay(c, f);
    if (f->kind == FRAME_OFFER) {
        l->ticket = f->number;
        enlist(c, l, welcome ? STAGE_ACCEPT : STAGE_DECLINE);
    } else if (!welcome) {
        letter_finish(l, LETTER_REJECTED);
    }
    return welcome && f->kind == FRAME_WHOLE;
}

parcel *channel_find(channel *c, const letter *l)
{
    parcel *p = TAILQ_FIRST(&c->parcels);
    while (p && !matches(l, &p->head))
        p = TAILQ_NEXT(p, link);
    return p;
}

static void release_parcel(channel *c, parcel *p)
{
    TAILQ_REMOVE(&c->parcels, p, link);
    free(p);
}

void channel_claim(channel *c, letter *l, parcel *p)
{
    letter_begin(l);
    bool arriving = p == c->in.parcel;
    size_t arrived = p->head.bytes - (arriving ? c->in.body_bytes : 0);
    bool wanted = introduce(c, l, &p->head);
    if (wanted && arrived)
        memcpy(l->data, p->data, arrived);
    if (arriving)
        divert(c, wanted ? l : NULL, arrived);
    if (wanted && arriving)
        l->stage = STAGE_FILLING;
    else if (wanted)
        letter_finish(l, LETTER_DONE);
    release_parcel(c, p);
    channel_write(c);
}

void channel_drop(channel *c, parcel *p)
{
    if (p == c->in.parcel)
        divert(c, NULL, 0);
    repay(c, &p->head);
    release_parcel(c, p);
}

void channel_return(channel *c, parcel *p)
{
    TAILQ_REMOVE(&c->parcels, p, link);
    TAILQ_INSERT_TAIL(&c->returns, p, link);
}

void channel_await(mailroom *room, channel *c, letter *l)
{
    letter_begin(l);
    l->stage = STAGE_POSTED;
    l->order = room->next_order++;
    letter_list *list = list_of(room, c, l);
    TAILQ_INSERT_TAIL(list, l, link);
}

bool channel_is_awaiting(const letter *l)
{
    return l->stage == STAGE_POSTED;
}

/* ---- Reading ---- */

static bool is_forgotten(const mailroom *room, uint64_t context)
{
    for (size_t i = 0; i < size_min(room->forgotten_count, FORGOTTEN_COUNT); i++)
        if (room->forgotten[i] == context)
            return true;
    return false;
}

static bool open_message(channel *c, const frame *f)
{
    size_t body_bytes = f->kind == FRAME_WHOLE ? f->bytes : 0;
    if (body_bytes > BODY_BYTES)
        return false;
    c->in.body_bytes = body_bytes;
    letter *l = take_receive(c, f);
    if (l) {
        bool wanted = introduce(c, l, f);
        divert(c, wanted ? l : NULL, 0);
        if (wanted)
            l->stage = STAGE_FILLING;
        return true;
    }
    if (is_forgotten(c->room, f->context)) {
        repay(c, f);
        return true;
    }
    parcel *p = malloc(sizeof *p + body_bytes);
    if (!p)
        return false;
    p->order = c->room->next_order++;
    p->head = *f;
    TAILQ_INSERT_TAIL(&c->parcels, p, link);
    c->in.parcel = p;
    c->in.body = p->data;
    return true;
}

/* A ticket that nobody holds belongs to a cancelled letter. */
static bool open_piece(channel *c, const frame *f)
{
    letter *l = find_ticket(&c->accepting, f->number);
    if (f->bytes > BODY_BYTES || (l && f->bytes > l->sent_bytes - l->moved_bytes))
        return false;
    c->in.body_bytes = f->bytes;
    divert(c, l, l ? l->moved_bytes : 0);
    return true;
}

static void hear_answer(channel *c, const frame *f)
{
    letter *l = find_ticket(&c->offered, f->number);
    if (!l)
        return;
    TAILQ_REMOVE(&c->offered, l, link);
    if (f->kind == FRAME_ACCEPT)
        enlist(c, l, STAGE_PIECES);
    else
        letter_finish(l, f->kind == FRAME_RETURN ? LETTER_REJECTED : LETTER_DONE);
}

/* Acts on a whole head. Returns false when the stream cannot be followed any further. */
static bool open_frame(channel *c)
{
    const frame *f = &c->in.head;
    if (f->kind == FRAME_WHOLE || f->kind == FRAME_CREDIT)
        c->credit_bytes += f->number;
    switch (f->kind) {
    case FRAME_WHOLE:
    case FRAME_OFFER:
        return open_message(c, f);
    case FRAME_PIECE:
        return open_piece(c, f);
    case FRAME_ACCEPT:
    case FRAME_DECLINE:
    case FRAME_RETURN:
        hear_answer(c, f);
        return true;
    default:
        return f->kind == FRAME_CREDIT;
    }
}

/* Returns whether a receive has finished. */
static bool close_frame(channel *c)
{
    letter *l = c->in.letter;
    c->in.head_bytes = 0;
    divert(c, NULL, 0);
    if (l && l->stage == STAGE_ACCEPTING) {
        l->moved_bytes += c->in.head.bytes;
        if (l->moved_bytes < l->sent_bytes)
            return false;
        TAILQ_REMOVE(&c->accepting, l, link);
    }
    if (l)
        letter_finish(l, LETTER_DONE);
    return l != NULL;
}

static size_t missing_head_bytes(const channel *c)
{
    bool is_long = c->in.head_bytes >= SHORT_HEAD_BYTES && c->in.head.has_sig;
    return (is_long ? sizeof(frame) : SHORT_HEAD_BYTES) - c->in.head_bytes;
}

static ssize_t read_head(channel *c)
{
    ssize_t got = c->wire->kind->read(c->wire, (char *)&c->in.head + c->in.head_bytes, missing_head_bytes(c));
    if (got <= 0)
        return got;
    c->in.head_bytes += (size_t)got;
    return missing_head_bytes(c) || open_frame(c) ? got : WIRE_CLOSED;
}

static ssize_t show_body(channel *c, letter *l)
{
    const void *piece;
    size_t bytes = size_min(c->wire->kind->show(c->wire, &piece), c->in.body_bytes);
    if (bytes) {
        l->take(l, piece, (size_t)(c->in.body - (char *)l->data), bytes);
        c->wire->kind->skip(c->wire, bytes);
    }
    return (ssize_t)bytes;
}

static ssize_t read_body(channel *c)
{
    char waste[4096];
    char *body = c->in.body;
    size_t wanted = body ? c->in.body_bytes : size_min(c->in.body_bytes, sizeof waste);
    letter *l = c->in.letter;
    bool shown = l && l->take && c->wire->kind->show;
    ssize_t got = shown ? show_body(c, l) : c->wire->kind->read(c->wire, body ? body : waste, wanted);
    if (got > 0) {
        c->in.body_bytes -= (size_t)got;
        c->in.body = body ? body + got : NULL;
    }
    return got;
}

bool channel_read(channel *c)
{
    int moves = 0;
    while (moves < MOVES_PER_TURN && c->wire) {
        ssize_t got = c->in.body_bytes ? read_body(c) : read_head(c);
        if (got == WIRE_CLOSED)
            channel_close(c);
        if (got <= 0)
            break;
        moves++;
        /* What follows the last awaited message is better left on the wire: its receive is likely to come next. */
        if (!c->in.body_bytes && !missing_head_bytes(c) && close_frame(c) && TAILQ_EMPTY(&c->posted))
            break;
    }
    return moves > 0;
}
