#include "comm/vote.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* What this rank knows of another. */
enum {
    ASKED = 1,     /* it waits for this rank's last word */
    FOLLOWS = 2,   /* it has taken this rank as its coordinator */
    ACCEPTED = 4,  /* this rank's proposal */
    ANNOUNCED = 8, /* all have been told that it is out */
};

typedef enum { RUNNING, AGREED, LEFT_OUT, OUTNUMBERED, WITHDRAWN } outcome;

struct vote {
    int rank;
    int size;
    vote_sender *send;
    void *context;
    outcome outcome;
    vote_kind ending;
    uint64_t digest;
    bool has_news;   /* for the coordinator */
    bool has_called; /* as the coordinator, on the others to follow */
    int lost_rank;

    /* This rank's state, laid out as the message that tells it. */
    vote_head *head;
    uint8_t *standings;
    int64_t *least_value; /* the proposal, from here on */
    uint64_t *offers;
    uint8_t *included;

    uint8_t *marks;
    int64_t *heard_values;
    uint64_t *heard_offers;
    int survivor_count;
    int *survivors;
};

static size_t state_bytes(int size)
{
    return sizeof(vote_head) + round_up((size_t)size, sizeof(uint64_t));
}

static size_t proposal_bytes(int size)
{
    return sizeof(int64_t) + (size_t)size * (sizeof(uint64_t) + 1);
}

_Static_assert(sizeof(vote_head) + 16 + 10 * (size_t)TUTTI_MAX_RANKS <= JOB_MESSAGE_BYTES, "a state is one message");

void vote_destroy(vote *v)
{
    free(v->head);
    free(v->marks);
    free(v->heard_values);
    free(v->heard_offers);
    free(v->survivors);
    free(v);
}

tutti_status vote_create(const agreement_input *input, vote_sender *send, void *context, vote **out)
{
    size_t size = (size_t)input->size;
    vote *v = malloc(sizeof *v);
    if (!v)
        return fail_memory();
    *v = (vote){
        .rank = input->rank,
        .size = input->size,
        .send = send,
        .context = context,
        .has_news = true,
        .head = calloc(1, state_bytes(input->size) + proposal_bytes(input->size)),
        .marks = calloc(size, sizeof *v->marks),
        .heard_values = calloc(size, sizeof *v->heard_values),
        .heard_offers = calloc(size, sizeof *v->heard_offers),
        .survivors = calloc(size, sizeof *v->survivors),
    };
    if (!v->head || !v->marks || !v->heard_values || !v->heard_offers || !v->survivors) {
        vote_destroy(v);
        return fail_memory();
    }
    *v->head = (vote_head){AGREEMENT_MESSAGE, VOTE_STATE, 0,  input->number, input->context,
                           v->rank,           0,          -1, input->value,  input->offer};
    v->standings = (uint8_t *)(v->head + 1);
    v->least_value = (int64_t *)((char *)v->head + state_bytes(v->size));
    v->offers = (uint64_t *)(v->least_value + 1);
    v->included = (uint8_t *)(v->offers + size);
    v->marks[v->rank] = FOLLOWS | ACCEPTED;
    v->heard_values[v->rank] = input->value;
    v->heard_offers[v->rank] = input->offer;
    for (int i = 0; i < input->exclude_count; i++)
        v->standings[input->exclude[i]] = STANDING_EXCLUDED;
    *out = v;
    return TUTTI_OK;
}

static int coordinator_of(const uint8_t *standings, int size)
{
    const uint8_t *first = memchr(standings, 0, (size_t)size);
    return first ? (int)(first - standings) : -1;
}

static void tell_state(vote *v, int to)
{
    bool with_proposal = v->head->ballot >= 0 && v->head->ballot != to;
    v->head->to = to;
    v->send(v->context, to, v->head, state_bytes(v->size) + (with_proposal ? proposal_bytes(v->size) : 0));
}

/* Tells the ranks that are in, but for those with `mark`. */
static void tell_all_but(vote *v, uint8_t mark)
{
    for (int rank = 0; rank < v->size; rank++)
        if (rank != v->rank && !v->standings[rank] && !(v->marks[rank] & mark))
            tell_state(v, rank);
}

static void tell_ending(vote *v, int to)
{
    vote_head last = *v->head;
    last.kind = (uint8_t)v->ending;
    last.to = to;
    last.word = v->digest;
    v->send(v->context, to, &last, sizeof last);
}

static void end(vote *v, outcome how, vote_kind ending, bool tell_all)
{
    v->outcome = how;
    v->ending = ending;
    for (int rank = 0; rank < v->size; rank++)
        if (rank != v->rank && !(v->standings[rank] & STANDING_EXITED) && (tell_all || (v->marks[rank] & ASKED)))
            tell_ending(v, rank);
}

static uint64_t digest_of_proposal(const vote *v)
{
    uint64_t words[crypto_generichash_BYTES / sizeof(uint64_t)];
    crypto_generichash((uint8_t *)words, sizeof words, (const uint8_t *)v->least_value, proposal_bytes(v->size), NULL,
                       0);
    return words[0];
}

/* A survivor has accepted the proposal by the time it is decided, so the digest is all that it needs. */
static void decide(vote *v, uint64_t digest, bool tell_all)
{
    v->digest = digest;
    bool survives = v->included[v->rank] && digest == digest_of_proposal(v);
    for (int rank = 0; survives && rank < v->size; rank++) {
        if (v->included[rank]) {
            v->heard_offers[v->survivor_count] = v->offers[rank];
            v->survivors[v->survivor_count++] = rank;
        }
    }
    end(v, survives ? AGREED : LEFT_OUT, VOTE_DECIDED, tell_all);
}

void vote_note(vote *v, int rank, uint8_t standing)
{
    v->has_news |= (standing & ~v->standings[rank]) != 0;
    v->standings[rank] |= standing;
}

static void hear_state(vote *v, const vote_head *head, const uint8_t *data, size_t bytes)
{
    v->marks[head->from] |= ASKED;
    /* A rank that comes too late to be in the proposal cannot put others out of it. */
    if (v->standings[head->from] && v->head->ballot >= 0)
        return;
    const uint8_t *standings = data + sizeof *head;
    int followed = coordinator_of(standings, v->size);
    for (int rank = 0; rank < v->size; rank++) {
        vote_note(v, rank, standings[rank]);
        if (standings[rank] && followed != v->rank && followed != head->from)
            v->marks[rank] |= ANNOUNCED;
    }
    if (head->ballot > v->head->ballot && head->ballot <= followed && bytes > state_bytes(v->size)) {
        v->head->ballot = head->ballot;
        memcpy(v->least_value, data + state_bytes(v->size), proposal_bytes(v->size));
        v->has_news = true;
    }
    if (followed == v->rank) {
        v->marks[head->from] |= FOLLOWS | (head->ballot == v->rank ? ACCEPTED : 0);
        v->heard_values[head->from] = head->value;
        v->heard_offers[head->from] = head->word;
    }
}

void vote_hear(vote *v, const void *data, size_t bytes)
{
    vote_head head;
    memcpy(&head, data, sizeof head);
    if (head.from < 0 || head.from >= v->size || head.from == v->rank || head.to != v->rank)
        return;
    if (v->outcome != RUNNING) {
        if (head.kind == VOTE_STATE)
            tell_ending(v, head.from);
    } else if (head.kind == VOTE_DECIDED) {
        v->marks[head.from] &= (uint8_t)~ASKED;
        decide(v, head.word, false);
    } else if (head.kind == VOTE_WITHDRAWN) {
        vote_note(v, head.from, STANDING_EXITED);
    } else if (bytes == state_bytes(v->size) || bytes == state_bytes(v->size) + proposal_bytes(v->size)) {
        hear_state(v, &head, data, bytes);
    }
}

/* Whether the ranks that are in outnumber those that may be running behind a partition, or tie with them and have
 * the lowest rank. */
static bool may_go_on(vote *v, int coordinator)
{
    int lead = 0;
    v->lost_rank = v->size;
    for (int rank = v->size - 1; rank >= 0; rank--) {
        bool is_lost = (v->standings[rank] & (STANDING_LOST | STANDING_EXITED)) == STANDING_LOST;
        lead += !v->standings[rank] - is_lost;
        v->lost_rank = is_lost ? rank : v->lost_rank;
    }
    return lead > 0 || (lead == 0 && coordinator < v->lost_rank);
}

/* A rank that is in and lacks `mark`, or -1. */
static int first_without(const vote *v, uint8_t mark)
{
    for (int rank = 0; rank < v->size; rank++)
        if (!v->standings[rank] && !(v->marks[rank] & mark))
            return rank;
    return -1;
}

static void draft_proposal(vote *v)
{
    *v->least_value = INT64_MAX;
    for (int rank = 0; rank < v->size; rank++) {
        v->included[rank] = !v->standings[rank];
        v->offers[rank] = v->heard_offers[rank];
        if (v->included[rank] && v->heard_values[rank] < *v->least_value)
            *v->least_value = v->heard_values[rank];
    }
}

static void coordinate(vote *v)
{
    if (!v->has_called)
        tell_all_but(v, FOLLOWS);
    v->has_called = true;
    if (first_without(v, FOLLOWS) >= 0)
        return;
    if (v->head->ballot < 0)
        draft_proposal(v);
    if (v->head->ballot != v->rank) {
        v->head->ballot = v->rank;
        tell_all_but(v, 0);
    }
    if (first_without(v, ACCEPTED) < 0)
        decide(v, digest_of_proposal(v), true);
}

void vote_advance(vote *v)
{
    if (v->outcome != RUNNING)
        return;
    int coordinator = coordinator_of(v->standings, v->size);
    if (v->standings[v->rank])
        end(v, LEFT_OUT, VOTE_WITHDRAWN, false);
    else if (!may_go_on(v, coordinator))
        end(v, OUTNUMBERED, VOTE_WITHDRAWN, false);
    else if (coordinator == v->rank)
        coordinate(v);
    else if (v->has_news)
        tell_state(v, coordinator);
    v->has_news = false;
}

void vote_announce(vote *v)
{
    bool is_news = false;
    for (int rank = 0; rank < v->size; rank++) {
        if ((v->standings[rank] & (STANDING_EXCLUDED | STANDING_LOST)) && !(v->marks[rank] & ANNOUNCED)) {
            v->marks[rank] |= ANNOUNCED;
            is_news = true;
        }
    }
    if (is_news && v->outcome == RUNNING)
        tell_all_but(v, 0);
}

void vote_withdraw(vote *v)
{
    if (v->outcome == RUNNING)
        end(v, WITHDRAWN, VOTE_WITHDRAWN, false);
}

tutti_status vote_outcome(const vote *v, agreement_result *result)
{
    switch (v->outcome) {
    case RUNNING:
        return TUTTI_PENDING;
    case AGREED:
        *result = (agreement_result){v->survivor_count, v->survivors, v->heard_offers, *v->least_value};
        return TUTTI_OK;
    case OUTNUMBERED:
        return fail_rank(TUTTI_RANK_FAILED, v->lost_rank,
                         "rank %d is cut off from rank %d, and its side of the partition is too small to go on",
                         v->rank, v->lost_rank);
    default:
        return fail_rank(TUTTI_RANK_FAILED, v->rank, "rank %d was excluded: the others go on without it", v->rank);
    }
}

int vote_awaited(const vote *v)
{
    int coordinator = coordinator_of(v->standings, v->size);
    if (v->outcome != RUNNING)
        return -1;
    if (coordinator != v->rank)
        return coordinator;
    return first_without(v, v->head->ballot == v->rank ? ACCEPTED : FOLLOWS);
}

vote_kind vote_ending(const vote *v, uint64_t *digest)
{
    *digest = v->digest;
    return v->ending;
}
