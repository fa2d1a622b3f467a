/* Four ranks vote through a network that damages, cuts short, repeats and loses messages. Whatever a rank then takes
 * as agreed must be fit to make a communicator of. */
#include "comm/vote.h"
#include "input.h"

enum { SIZE = 4, MOST_BYTES = 128 };

typedef struct {
    uint8_t data[SIZE][MOST_BYTES];
    size_t bytes[SIZE];
} outbox;

static void keep_last(void *context, int to, const void *data, size_t bytes)
{
    outbox *o = context;
    REQUIRE(to >= 0 && to < SIZE && bytes <= MOST_BYTES);
    memcpy(o->data[to], data, bytes);
    o->bytes[to] = bytes;
}

static void pass_on(input *in, const outbox *o, int to, vote *v)
{
    size_t bytes = o->bytes[to];
    if (bytes && take_byte(in) > 240)
        bytes = sizeof(vote_head) + take_byte(in) % (MOST_BYTES - sizeof(vote_head));
    if (!bytes)
        return;
    uint8_t *copy = malloc(bytes);
    memcpy(copy, o->data[to], bytes);
    damage(in, copy, bytes);
    vote_hear(v, copy, bytes);
    free(copy);
}

static void check(const vote *v, int rank)
{
    agreement_result r;
    tutti_status status = vote_outcome(v, &r);
    REQUIRE(vote_awaited(v) < SIZE && (vote_awaited(v) >= 0) == (status == TUTTI_PENDING));
    bool is_in = false;
    for (int i = 0; status == TUTTI_OK && i < r.survivor_count; i++) {
        REQUIRE(r.survivors[i] < SIZE && r.survivors[i] > (i ? r.survivors[i - 1] : -1));
        is_in |= r.survivors[i] == rank;
    }
    REQUIRE(is_in == (status == TUTTI_OK));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    input in = {data, bytes};
    outbox outboxes[SIZE] = {0};
    vote *votes[SIZE];
    for (int rank = 0; rank < SIZE; rank++) {
        agreement_input start = {.rank = rank, .size = SIZE};
        REQUIRE(vote_create(&start, keep_last, &outboxes[rank], &votes[rank]) == TUTTI_OK);
    }
    for (int step = 0; in.bytes && step < 64; step++) {
        uint8_t choice = take_byte(&in);
        int rank = choice % SIZE;
        int other = choice / SIZE % SIZE;
        if (choice >= 240)
            vote_note(votes[rank], other, take_byte(&in) % 8);
        else if (choice >= 224)
            vote_announce(votes[rank]);
        else
            pass_on(&in, &outboxes[other], rank, votes[rank]);
        vote_advance(votes[rank]);
        check(votes[rank], rank);
    }
    for (int rank = 0; rank < SIZE; rank++)
        vote_destroy(votes[rank]);
    return 0;
}
