/* The message protocol between this rank and one peer, over one wire.
 *
 * A message goes WHOLE while the sender has credit, which bounds what the receiver holds for receives that have not
 * been posted. Any other is first an OFFER, and travels in PIECEs once its receive has matched. So a wire can always
 * be drained, and one communicator never blocks another. A frame once begun is always finished. */
#pragma once

#include "net/letter.h"
#include "net/wire.h"

typedef enum {
    FRAME_WHOLE = 1,
    FRAME_OFFER,
    FRAME_ACCEPT,
    FRAME_DECLINE, /* its receive has dropped it */
    FRAME_PIECE,
    FRAME_CREDIT,
    FRAME_RETURN, /* it will never have a receive */
} frame_kind;

/* Little-endian. The signature is sent only if `has_sig`; a WHOLE's or PIECE's bytes follow. */
typedef struct {
    uint8_t kind;
    uint8_t type;
    uint8_t has_sig;
    uint8_t unused;
    uint32_t number; /* in WHOLE and CREDIT, credit that is given back; otherwise the message's ticket */
    uint64_t context;
    uint64_t tag;
    uint64_t bytes;
    signature sig;
} frame;

/* A message that arrived before its receive. */
typedef struct parcel {
    TAILQ_ENTRY(parcel) link;
    uint64_t order;
    frame head;
    char data[];
} parcel;

typedef TAILQ_HEAD(letter_list, letter) letter_list;
typedef TAILQ_HEAD(parcel_list, parcel) parcel_list;

enum { FORGOTTEN_COUNT = 32 };

/* What a rank's channels share. */
typedef struct {
    letter_list from_anyone;             /* unmatched receives */
    uint64_t next_order;                 /* ranks receives, and parcels, by age */
    uint32_t credit_bytes;               /* what each sender starts with; the same on all ranks */
    uint64_t forgotten[FORGOTTEN_COUNT]; /* the last contexts to end, whose late messages are not held */
    size_t forgotten_count;
} mailroom;

typedef struct {
    mailroom *room;
    int peer;
    wire *wire; /* null until it is connected, and after it has closed */
    bool closed;

    letter_list posted;    /* unmatched receives */
    letter_list outgoing;  /* letters with a frame to write */
    letter_list offered;   /* sends that wait for an answer */
    letter_list accepting; /* receives that wait for pieces */
    parcel_list parcels;
    parcel_list returns; /* offers with a RETURN to write */
    uint32_t credit_bytes;
    uint32_t owed_bytes;
    uint32_t next_ticket;

    struct {
        frame head;
        struct iovec parts[2]; /* what is left of the head and of the body */
        letter *letter;        /* whose frame it is, if anyone's */
        char *orphan;          /* the rest of a cancelled letter's body */
    } out;

    struct {
        frame head;
        size_t head_bytes; /* read so far */
        char *body;        /* where the rest goes; null to drop it */
        size_t body_bytes; /* still to come */
        letter *letter;    /* what the body fills, if anything */
        parcel *parcel;
    } in;
} channel;

void channel_init(channel *c, mailroom *room, int peer);

/* Closes the wire. Letters stay pending until they are cancelled. */
void channel_close(channel *c);
void channel_destroy(channel *c);

void channel_send(channel *c, letter *l);
void channel_supply(channel *c, letter *l, size_t missing_bytes);

/* The oldest parcel that `l` matches. */
parcel *channel_find(channel *c, const letter *l);

/* Gives `l` a parcel from channel_find(). */
void channel_claim(channel *c, letter *l, parcel *p);

/* Drops a parcel as if it had been received. */
void channel_drop(channel *c, parcel *p);

/* Gives an offer back to its sender, whose letter is rejected. */
void channel_return(channel *c, parcel *p);

/* Keeps `l` for a message to come, from `c` or, if that is null, from anyone. */
void channel_await(mailroom *room, channel *c, letter *l);
bool channel_is_awaiting(const letter *l);
void channel_cancel(mailroom *room, channel *c, letter *l);

/* These return whether anything moved. */
bool channel_write(channel *c);
bool channel_read(channel *c);

static inline bool channel_has_output(const channel *c)
{
    return c->out.parts[0].iov_len || c->out.parts[1].iov_len || !TAILQ_EMPTY(&c->outgoing) ||
           !TAILQ_EMPTY(&c->returns) || c->owed_bytes > c->room->credit_bytes / 2;
}
