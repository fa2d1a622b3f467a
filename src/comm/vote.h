/* One rank's part in one agreement, as a function of the messages that it hears. No locks, clocks or I/O.
 *
 * Each rank keeps a set of ranks that are out, which only grows, and follows the lowest rank that is not in it. That
 * coordinator hears from all who are in, proposes, and decides once they have all accepted. A proposal carries its
 * coordinator's rank as its ballot, and a later coordinator repeats the highest that it has heard of, so whatever may
 * have been decided stands. A rank says only one thing, its whole state, so a message makes the earlier ones redundant.
 * tests/models/agreement.pml is the model of this.
 * Cost: 4 latencies, and 5 messages a rank of up to 10 bytes a rank. */
#pragma once

#include "comm/agreement.h"

typedef enum {
    VOTE_STATE,
    VOTE_DECIDED, /* on the proposal whose digest is `word` */
    VOTE_WITHDRAWN,
} vote_kind;

/* A state goes on with each rank's standing, and with the accepted proposal unless it goes to its proposer. */
typedef struct {
    uint8_t tag; /* AGREEMENT_MESSAGE */
    uint8_t kind;
    uint16_t unused;
    uint32_t number;
    uint64_t context;
    int32_t from;
    int32_t to;
    int64_t ballot; /* -1 before any proposal */
    int64_t value;
    uint64_t word; /* in a state, the sender's offer */
} vote_head;

/* Why a rank is out; it is in while none of these is set. */
enum { STANDING_EXITED = 1, STANDING_LOST = 2, STANDING_EXCLUDED = 4 };

typedef struct vote vote;
typedef void vote_sender(void *context, int to, const void *data, size_t bytes);

/* Allocates all that the vote will need, and sends nothing. */
tutti_status vote_create(const agreement_input *input, vote_sender *send, void *context, vote **out);
void vote_destroy(vote *v);

/* These two only take in news, which vote_advance() acts on. `data` is any bytes that begin with a head. */
void vote_hear(vote *v, const void *data, size_t bytes);
void vote_note(vote *v, int rank, uint8_t standing);
void vote_advance(vote *v);

/* Tells all ranks of exclusions and losses that nobody has told them all. This frees ranks that follow a stuck
 * coordinator, and finds the other hosts behind a partition. It costs a message a rank, so it is for a stalled vote. */
void vote_announce(vote *v);
void vote_withdraw(vote *v);

/* As agreement_poll() and agreement_awaited(). */
tutti_status vote_outcome(const vote *v, agreement_result *result);
int vote_awaited(const vote *v);

/* VOTE_STATE while the vote runs, and then what to answer to a rank that still asks. */
vote_kind vote_ending(const vote *v, uint64_t *digest);
