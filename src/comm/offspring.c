/* Communicators that descend from another: by a split, or by a shrink. Each rank offers a range of shared memory
 * along with its other words, and the first new rank on a host provides it for all there. */
#include "base/digest.h"
#include "comm/task.h"

#include <stdio.h>
#include <stdlib.h>

/* A rank of the new communicator. */
typedef struct {
    int32_t color;
    int32_t key;
    int32_t rank; /* in the parent */
    uint32_t unused;
    uint64_t offer;
} card;

static tutti_status reserve_offer(tutti_comm *comm, uint64_t *offer)
{
    return arena_reserve(job_arena(comm->endpoint->job), comm_shared_bytes(comm->local_count), offer);
}

static tutti_status establish(const tutti_comm *parent, const card *cards, comm_layout *layout, tutti_comm *comm)
{
    int *members = calloc((size_t)layout->size, sizeof *members);
    if (!members)
        return fail_memory();
    for (int rank = layout->size - 1; rank >= 0; rank--) {
        members[rank] = parent->members[cards[rank].rank];
        if (cards[rank].rank == parent->rank)
            layout->rank = rank;
        if (parent->entry_of[cards[rank].rank] >= 0)
            layout->shared_offset = cards[rank].offer;
    }
    layout->members = members;
    tutti_status status = comm_establish(comm, layout);
    free(members);
    return status;
}

/* The task's number and colour tell it from the parent's other offspring. A shrink has no colour. */
static uint64_t context_of(const task *t)
{
    return comm_context(digest_add(digest_add(t->comm->context, t->number), (uint64_t)t->life.color));
}

static tutti_status beget(const task *t, const card *cards, int size)
{
    const tutti_comm *parent = t->comm;
    int color = t->life.color;
    char suffix[16] = "'";
    if (color != TUTTI_NO_COLOR)
        snprintf(suffix, sizeof suffix, "/%d", color);
    comm_options options = parent->options;
    int kept = (int)(sizeof options.name - 1 - strlen(suffix));
    snprintf(options.name, sizeof options.name, "%.*s%s", kept, parent->options.name, suffix);
    comm_layout layout = {.endpoint = parent->endpoint, .context = context_of(t), .size = size};
    tutti_comm *comm = NULL;
    tutti_status status = comm_create(&options, &comm);
    if (status == TUTTI_OK)
        status = establish(parent, cards, &layout, comm);
    if (status == TUTTI_OK) {
        *t->life.out = comm;
        return TUTTI_OK;
    }
    /* The others have made it, and must not wait for this rank. */
    failure reason = *failure_last();
    endpoint_bury(parent->endpoint, layout.context, 0);
    if (comm)
        comm_release(comm);
    return failure_raise(&reason);
}

/* ---- Split: an allgather of cards ---- */

static int compare_cards(const void *left, const void *right)
{
    const card *a = left;
    const card *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static progress finish_split(task *t, progress made)
{
    int color = t->life.color;
    if (made != PROGRESS_DONE || color == TUTTI_NO_COLOR)
        return made;
    card *cards = t->storage;
    int size = 0;
    for (int rank = 0; rank < t->comm->size; rank++)
        if (cards[rank].color == color)
            cards[size++] = cards[rank];
    qsort(cards, (size_t)size, sizeof *cards, compare_cards);
    t->algorithm = ALGORITHM_COUNT;
    return beget(t, cards, size) == TUTTI_OK ? PROGRESS_DONE : PROGRESS_FAILED;
}

static progress start_split(task *t)
{
    return finish_split(t, collective_kind.start(t));
}

static progress advance_split(task *t)
{
    return finish_split(t, collective_kind.advance(t));
}

static void cancel_split(task *t)
{
    /* The split may have succeeded on others of this colour, who must not wait for this rank in their part. */
    if (t->life.color != TUTTI_NO_COLOR)
        endpoint_bury(t->comm->endpoint, context_of(t), 0);
    collective_kind.cancel(t);
}

static tutti_status watch_split(task *t, int64_t now_ns)
{
    return collective_kind.watch(t, now_ns);
}

static bell *bell_of_split(task *t)
{
    return collective_kind.bell(t);
}

static task_text describe_split(const task *t)
{
    return collective_kind.describe(t);
}

static const task_kind split_kind = {.start = start_split,
                                     .advance = advance_split,
                                     .cancel = cancel_split,
                                     .watch = watch_split,
                                     .bell = bell_of_split,
                                     .describe = describe_split,
                                     .is_collective = true};

tutti_status split_prepare(task *t, tutti_comm *comm, int color, int key, tutti_comm **out)
{
    size_t words = sizeof(card) / sizeof(uint64_t);
    task_init(t, &split_kind, comm);
    t->life = (life_state){.out = out, .color = color};
    t->call = (call){
        .sig = {.count = words, .element_bytes = 8, .kind = CALL_ALLGATHER, .form = FORM_SPLIT, .type = TUTTI_U64},
        .count = words,
        .in_place = true};
    card mine = {.color = color, .key = key, .rank = comm->rank};
    TRY(reserve_offer(comm, &mine.offer));
    card *cards = t->storage = malloc((size_t)comm->size * sizeof *cards);
    if (!cards)
        return fail_memory();
    cards[comm->rank] = mine;
    t->call.src = (const char *)&cards[comm->rank];
    t->call.dst = (char *)cards;
    return TUTTI_OK;
}

/* ---- Shrink and agree: an agreement among the survivors ---- */

static tutti_status finish_shrink(task *t, const agreement_result *result)
{
    card *cards = calloc((size_t)result->survivor_count, sizeof *cards);
    if (!cards)
        return fail_memory();
    for (int i = 0; i < result->survivor_count; i++)
        cards[i] = (card){.rank = result->survivors[i], .offer = result->offers[i]};
    tutti_status status = beget(t, cards, result->survivor_count);
    free(cards);
    return status;
}

/* Only a rank that shrinks makes an offer. */
static tutti_status check_purpose(const agreement_result *result)
{
    for (int i = 1; i < result->survivor_count; i++) {
        if (!result->offers[i] == !result->offers[0])
            continue;
        int agrees = result->survivors[result->offers[i] ? 0 : i];
        int shrinks = result->survivors[result->offers[i] ? i : 0];
        fail_rank(TUTTI_MISMATCH, agrees, "rank %d called agree, but rank %d called shrink", agrees, shrinks);
        return failure_blame(shrinks);
    }
    return TUTTI_OK;
}

static void end_agreement(task *t)
{
    failure reason = *failure_last();
    if (t->life.agreement)
        agreement_end(t->life.agreement);
    t->life.agreement = NULL;
    failure_raise(&reason);
}

static progress advance_agreement(task *t)
{
    tutti_comm *comm = t->comm;
    agreement_result result;
    tutti_status status = agreement_poll(t->life.agreement, &result);
    if (status == TUTTI_PENDING && !comm->interrupted)
        return PROGRESS_NONE;
    if (status == TUTTI_PENDING)
        status = fail_rank(TUTTI_ABORTED, comm->rank, "rank %d was interrupted", comm->rank);
    else if (status == TUTTI_OK)
        status = check_purpose(&result);
    if (status == TUTTI_OK && t->life.out)
        status = finish_shrink(t, &result);
    else if (status == TUTTI_OK)
        *t->life.value = result.least_value;
    end_agreement(t);
    return status == TUTTI_OK ? PROGRESS_DONE : PROGRESS_FAILED;
}

static progress start_agreement(task *t)
{
    tutti_comm *comm = t->comm;
    comm->interrupted = false;
    t->number = ++comm->agreement_count;
    agreement_input input = {.context = comm->context,
                             .number = comm->agreement_count,
                             .rank = comm->rank,
                             .size = comm->size,
                             .members = comm->members,
                             .exclude = t->storage,
                             .exclude_count = t->life.exclude_count,
                             .value = t->life.value ? *t->life.value : INT64_MAX};
    if ((t->life.out && reserve_offer(comm, &input.offer) != TUTTI_OK) ||
        agreement_start(comm->endpoint->assembly, &input, &t->life.agreement) != TUTTI_OK)
        return PROGRESS_FAILED;
    return advance_agreement(t);
}

static tutti_status watch_agreement(task *t, int64_t now_ns)
{
    return watch_wait(t, (awaited){.rank = agreement_awaited(t->life.agreement), .outlives_ranks = true}, now_ns);
}

static task_text describe_agreement(const task *t)
{
    return t->life.out ? (task_text){"shrink"} : (task_text){"agree"};
}

static const task_kind agreement_kind = {.start = start_agreement,
                                         .advance = advance_agreement,
                                         .cancel = end_agreement,
                                         .watch = watch_agreement,
                                         .bell = task_post_bell,
                                         .describe = describe_agreement};

tutti_status shrink_prepare(task *t, tutti_comm *comm, const int *exclude, int exclude_count, tutti_comm **out)
{
    task_init(t, &agreement_kind, comm);
    t->life = (life_state){.out = out, .color = TUTTI_NO_COLOR, .exclude_count = exclude_count};
    if (exclude_count) {
        if (!(t->storage = malloc((size_t)exclude_count * sizeof *exclude)))
            return fail_memory();
        memcpy(t->storage, exclude, (size_t)exclude_count * sizeof *exclude);
    }
    /* Frees this rank, and the others, from calls that wait for a rank that is stuck. */
    failure kept = *failure_last();
    fail_rank(TUTTI_ABORTED, comm->rank, "rank %d began to shrink the communicator", comm->rank);
    comm_fail(comm, comm->entry->finished + 1, NULL);
    comm->failure_reported = true;
    failure_raise(&kept);
    return TUTTI_OK;
}

void agree_prepare(task *t, tutti_comm *comm, int64_t *value)
{
    task_init(t, &agreement_kind, comm);
    t->life = (life_state){.value = value};
}
