#include "net/channel.h"

#include <stdlib.h>

/* Where a pending letter is. */
typedef enum {
    STAGE_POSTED,
    STAGE_SEND, /* these four are in `outgoing`, for the frame that they name */
    STAGE_PIECES,
    STAGE_ACCEPT,
    STAGE_DECLINE,
    STAGE_WRITING, /* `out.letter` */
    STAGE_STARVED, /* its next piece is missing */
    STAGE_OFFERED,
    STAGE_ACCEPTING,
    STAGE_FILLING, /* `in.letter`, of a WHOLE */
} stage;

/* What a parcel costs beyond its bytes, so that empty messages use up credit too. */
enum { PARCEL_COST_BYTES = 128 };

#define SHORT_HEAD_BYTES offsetof(frame, sig)

/* Bounds one call, so that a peer that never pauses does not starve the others. */
enum { MOVES_PER_TURN = 64 };

static void letter_finish(letter *l, letter_state state)
{
    if (l->totals && state == LETTER_DONE) {
        total_add(&l->totals->count, 1);
        total_add(&l->totals->bytes, l->sent_bytes);
    }
    /* Hands the letter and its data back; pairs with the acquire in letter_poll(). */
    atomic_store_explicit(&l->state, state, memory_order_release);
}

static letter_list *list_of(mailroom *room, channel *c, const letter *l)
{
    switch (l->stage) {
    case STAGE_POSTED:
        return c ? &c->posted : &room->from_anyone;
    case STAGE_OFFERED:
        return &c->offered;
    case STAGE_ACCEPTING:
        return &c->accepting;
    case STAGE_WRITING:
    case STAGE_STARVED:
    case STAGE_FILLING:
        return NULL;
    default:
        return &c->outgoing;
    }
}

static void enlist(channel *c, letter *l, stage next)
{
    l->stage = next;
    letter_list *list = list_of(c->room, c, l);
    TAILQ_INSERT_TAIL(list, l, link);
}

static void enlist_piece(channel *c, letter *l)
{
    if (unlikely(l->missing_bytes) && l->moved_bytes + BODY_BYTES > l->bytes - l->missing_bytes)
        l->stage = STAGE_STARVED;
    else
        enlist(c, l, STAGE_PIECES);
}

static letter *find_ticket(letter_list *list, uint32_t ticket)
{
    letter *l = TAILQ_FIRST(list);
    while (l && l->ticket != ticket)
        l = TAILQ_NEXT(l, link);
    return l;
}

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

/* ---- Writing ---- */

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

static void letter_begin(letter *l)
{
    l->moved_bytes = 0;
    atomic_store_explicit(&l->state, LETTER_PENDING, memory_order_relaxed);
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

/* Sends the rest of the body that is arriving to `l` from `offset` on, or nowhere. */
static void divert(channel *c, letter *l, size_t offset)
{
    c->in.parcel = NULL;
    c->in.letter = l;
    c->in.body = l && c->in.body_bytes ? (char *)l->data + offset : NULL;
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
