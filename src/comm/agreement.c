/* Brings each message to its vote. One that comes early waits for the vote to begin, and one that comes late is
 * answered from a short record of how the vote ended. */
#include "comm/agreement.h"

#include "base/clock.h"
#include "comm/vote.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* A rank that asks about something older than the last of these waits until its timeout. */
enum { RECORDS_KEPT = 4096, EARLY_KEPT_BEYOND_SIZE = 4096 };

/* A stalled vote is announced by one rank after another, so that the first spares the rest. */
#define FIRST_ANNOUNCER_NS (100 * MILLISECOND_NS)
#define LAST_ANNOUNCER_NS (400 * MILLISECOND_NS)

#define EVERY_NUMBER UINT32_MAX

typedef struct {
    uint64_t context;
    uint64_t digest;
    uint32_t number;
    vote_kind ending;
} record;

typedef struct early {
    TAILQ_ENTRY(early) entry;
    int from;
    size_t bytes;
    vote_head head; /* and the rest of the message */
} early;

struct agreement {
    assembly *assembly;
    uint64_t context;
    uint32_t number;
    int size;
    vote *vote;
    int64_t announce_ns;
    LIST_ENTRY(agreement) entry;
    int members[];
};

struct assembly {
    job *job;
    int rank;
    bell *news;
    pthread_mutex_t lock;
    LIST_HEAD(, agreement) agreements;
    TAILQ_HEAD(, early) early;
    int early_count;
    size_t record_count; /* ever */
    record records[RECORDS_KEPT];
};

tutti_status assembly_create(job *j, int job_rank, bell *news, assembly **out)
{
    /* The records cost no memory until they are written. */
    assembly *a = malloc(sizeof *a);
    if (!a)
        return fail_memory();
    memset(a, 0, offsetof(assembly, records));
    a->job = j;
    a->rank = job_rank;
    a->news = news;
    pthread_mutex_init(&a->lock, NULL);
    TAILQ_INIT(&a->early);
    *out = a;
    return TUTTI_OK;
}

static void drop_early(assembly *a, early *e)
{
    TAILQ_REMOVE(&a->early, e, entry);
    a->early_count--;
    free(e);
}

void assembly_destroy(assembly *a)
{
    if (!a)
        return;
    for (early *e = TAILQ_FIRST(&a->early), *next; e; e = next) {
        next = TAILQ_NEXT(e, entry);
        free(e);
    }
    pthread_mutex_destroy(&a->lock);
    free(a);
}

static void keep_record(assembly *a, record r)
{
    a->records[a->record_count++ % RECORDS_KEPT] = r;
}

/* Returns whether the message's vote is over here. */
static bool answer_from_records(assembly *a, int from, vote_head head)
{
    const record *found = NULL;
    for (const record *r = a->records; r < a->records + size_min(a->record_count, RECORDS_KEPT); r++)
        if (r->context == head.context && (r->number == head.number || (r->number == EVERY_NUMBER && !found)))
            found = r;
    if (found && head.kind == VOTE_STATE) {
        vote_head answer = head;
        answer.kind = (uint8_t)found->ending;
        answer.from = head.to;
        answer.to = head.from;
        answer.word = found->digest;
        job_send(a->job, a->rank, from, &answer, sizeof answer);
    }
    return found != NULL;
}

static void keep_early(assembly *a, int from, const void *data, size_t bytes)
{
    early *e = malloc(offsetof(early, head) + bytes);
    if (!e) {
        job_note_lost_mail(a->job);
        return;
    }
    e->from = from;
    e->bytes = bytes;
    memcpy((char *)e + offsetof(early, head), data, bytes);
    early *older;
    TAILQ_FOREACH (older, &a->early, entry)
        if (older->from == from && older->head.context == e->head.context && older->head.number == e->head.number)
            break;
    if (!older && a->early_count >= job_size(a->job) + EARLY_KEPT_BEYOND_SIZE)
        older = TAILQ_FIRST(&a->early);
    TAILQ_INSERT_TAIL(&a->early, e, entry);
    a->early_count++;
    if (older)
        drop_early(a, older);
}

static void advance(agreement *g)
{
    static const uint8_t standings[] = {
        [FATE_LEFT] = STANDING_EXITED, [FATE_DEAD] = STANDING_EXITED, [FATE_LOST] = STANDING_LOST};
    for (int rank = 0; rank < g->size; rank++)
        vote_note(g->vote, rank, standings[job_fate(g->assembly->job, g->members[rank])]);
    vote_advance(g->vote);
    if (vote_awaited(g->vote) < 0)
        bell_wake(g->assembly->news);
}

static void pass_to_vote(agreement *g, int from, const vote_head *head, const void *data, size_t bytes)
{
    if (head->from >= 0 && head->from < g->size && g->members[head->from] == from)
        vote_hear(g->vote, data, bytes);
}

void assembly_hear(assembly *a, int from, const void *data, size_t bytes)
{
    vote_head head;
    if (bytes < sizeof head)
        return;
    memcpy(&head, data, sizeof head);
    pthread_mutex_lock(&a->lock);
    agreement *g;
    LIST_FOREACH (g, &a->agreements, entry)
        if (g->context == head.context && g->number == head.number)
            break;
    if (g) {
        pass_to_vote(g, from, &head, data, bytes);
        advance(g);
    } else if (!answer_from_records(a, from, head)) {
        keep_early(a, from, data, bytes);
    }
    pthread_mutex_unlock(&a->lock);
}

void assembly_review_fates(assembly *a)
{
    pthread_mutex_lock(&a->lock);
    agreement *g;
    LIST_FOREACH (g, &a->agreements, entry)
        advance(g);
    pthread_mutex_unlock(&a->lock);
}

void assembly_retire(assembly *a, uint64_t context)
{
    pthread_mutex_lock(&a->lock);
    keep_record(a, (record){.context = context, .number = EVERY_NUMBER, .ending = VOTE_WITHDRAWN});
    for (early *e = TAILQ_FIRST(&a->early), *next; e; e = next) {
        next = TAILQ_NEXT(e, entry);
        if (e->head.context == context && answer_from_records(a, e->from, e->head))
            drop_early(a, e);
    }
    pthread_mutex_unlock(&a->lock);
}

static void send_to_member(void *context, int to, const void *data, size_t bytes)
{
    const agreement *g = context;
    job_send(g->assembly->job, g->assembly->rank, g->members[to], data, bytes);
}

tutti_status agreement_start(assembly *a, const agreement_input *input, agreement **out)
{
    size_t members_bytes = (size_t)input->size * sizeof(int);
    agreement *g = malloc(sizeof *g + members_bytes);
    if (!g)
        return fail_memory();
    int64_t turn_ns = (LAST_ANNOUNCER_NS - FIRST_ANNOUNCER_NS) * input->rank / input->size;
    *g = (agreement){.assembly = a, .context = input->context, .number = input->number, .size = input->size};
    g->announce_ns = clock_now_ns() + FIRST_ANNOUNCER_NS + turn_ns;
    memcpy(g->members, input->members, members_bytes);
    if (vote_create(input, send_to_member, g, &g->vote) != TUTTI_OK) {
        free(g);
        return TUTTI_NO_MEMORY;
    }

    pthread_mutex_lock(&a->lock);
    LIST_INSERT_HEAD(&a->agreements, g, entry);
    for (early *e = TAILQ_FIRST(&a->early), *next; e; e = next) {
        next = TAILQ_NEXT(e, entry);
        if (e->head.context == g->context && e->head.number == g->number) {
            pass_to_vote(g, e->from, &e->head, (char *)e + offsetof(early, head), e->bytes);
            drop_early(a, e);
        }
    }
    advance(g);
    pthread_mutex_unlock(&a->lock);
    *out = g;
    return TUTTI_OK;
}

tutti_status agreement_poll(agreement *g, agreement_result *result)
{
    pthread_mutex_lock(&g->assembly->lock);
    tutti_status status = vote_outcome(g->vote, result);
    if (status == TUTTI_PENDING && clock_now_ns() >= g->announce_ns)
        vote_announce(g->vote);
    pthread_mutex_unlock(&g->assembly->lock);
    if (status == TUTTI_PENDING && job_has_lost_mail(g->assembly->job))
        return fail(TUTTI_NO_MEMORY, "this process has lost a message for want of memory, and cannot take part");
    return status;
}

int agreement_awaited(agreement *g)
{
    pthread_mutex_lock(&g->assembly->lock);
    int rank = vote_awaited(g->vote);
    pthread_mutex_unlock(&g->assembly->lock);
    return rank;
}

void agreement_end(agreement *g)
{
    assembly *a = g->assembly;
    record r = {.context = g->context, .number = g->number};
    pthread_mutex_lock(&a->lock);
    vote_withdraw(g->vote);
    r.ending = vote_ending(g->vote, &r.digest);
    keep_record(a, r);
    LIST_REMOVE(g, entry);
    pthread_mutex_unlock(&a->lock);
    vote_destroy(g->vote);
    free(g);
}
