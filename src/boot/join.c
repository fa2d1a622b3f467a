/* The ranks' side of joining. The ranks of one process that join with one id form a party, which has one link to the
 * creator and ends in one job. */
#include "base/log.h"
#include "boot/id.h"
#include "boot/rendezvous.h"
#include "boot/share.h"
#include "boot/socket.h"
#include "boot/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long the creator gets to name the missing ranks, or to hear that this party gave up. */
#define LAST_WORD_NS SECOND_NS

typedef struct party {
    id_fields id;
    settings settings;
    int size;
    bool alone; /* its one rank is a host of its own */
    LIST_HEAD(, joining) members;
    dial *dial;
    boot_link *link;
    byte_queue waiting; /* for the link */
    join_frame step;    /* the last that the creator ordered */
    share share;
    door *own_door;
    door *tcp_door;
    job *job;
    bool has_answered; /* STEP_LINK */
    timer last_word;
    LIST_ENTRY(party) entry;
} party;

struct joining {
    party *party; /* null once it has an outcome */
    int rank;
    int64_t timeout_ms;
    bell *done;
    timer expiry;
    job *job;
    failure failure;
    LIST_ENTRY(joining) entry;
};

static PROCESS_STATE LIST_HEAD(, party) parties;

/* Gives every member `made`, or else the thread's last failure. */
static void tell_members(party *p, job *made)
{
    for (joining *j; (j = LIST_FIRST(&p->members));) {
        LIST_REMOVE(j, entry);
        timer_clear(&j->expiry);
        j->party = NULL;
        j->job = made;
        if (!made)
            j->failure = *failure_last();
        bell_wake(j->done);
    }
}

static void destroy(void *owner)
{
    party *p = owner;
    tell_members(p, NULL);
    dial_cancel(p->dial);
    link_finish(p->link);
    byte_queue_free(&p->waiting);
    share_stop(&p->share);
    kept_arena_close(p->share.arena);
    door_close(p->own_door);
    door_close(p->tcp_door);
    if (p->job)
        job_free(p->job);
    timer_clear(&p->last_word);
    LIST_REMOVE(p, entry);
    free(p);
}

static int lowest_rank(const party *p)
{
    int lowest = TUTTI_MAX_RANKS;
    const joining *j;
    LIST_FOREACH (j, &p->members, entry)
        lowest = j->rank < lowest ? j->rank : lowest;
    return lowest;
}

/* Fails this party with the thread's last failure, and has the creator fail the others. */
static void give_up(party *p, int rank)
{
    failure own = *failure_last();
    fail_rank(own.status == TUTTI_ABORTED ? TUTTI_ABORTED : TUTTI_RANK_FAILED, own.rank_count ? own.ranks[0] : rank,
              "rank %d could not join: %s", rank, own.text);
    if (p->link)
        link_send(p->link, JOIN_FAILED, failure_last(), sizeof own);
    else
        frame_append(&p->waiting, JOIN_FAILED, failure_last(), sizeof own, NULL, 0);
    failure_raise(&own);
    tell_members(p, NULL);
    if (p->dial)
        timer_set(&p->last_word, clock_now_ns() + LAST_WORD_NS, destroy, p);
    else
        destroy(p);
}

static void on_arena(void *owner, tutti_status status)
{
    party *p = owner;
    if (status != TUTTI_OK || door_open_own(&p->own_door) != TUTTI_OK) {
        give_up(p, lowest_rank(p));
        return;
    }
    card c = {.arena = arena_identity(p->share.arena), .door = door_name(p->own_door), .pid = getpid()};
    machine_name(c.host);
    link_send(p->link, JOIN_CARD, &c, sizeof c);
}

static void on_linking(void *owner, tutti_status status)
{
    party *p = owner;
    if (status != TUTTI_OK) {
        give_up(p, lowest_rank(p));
    } else if (p->step == STEP_LINK && !p->has_answered && peers_are_linked(p->job)) {
        p->has_answered = true;
        link_send(p->link, JOIN_DONE, NULL, 0);
    }
}

static tutti_status listen_for_other_hosts(party *p)
{
    if (p->id.flags & ID_NO_TCP)
        return fail(TUTTI_INVALID_ARGUMENT, "the job needs TCP, for which all ranks need the same TUTTI_SECRET");
    if (p->settings.transport == TRANSPORT_SHM)
        return fail(TUTTI_INVALID_ARGUMENT, "TUTTI_TRANSPORT=shm, but not all ranks can share memory");
    TRY(door_open_tcp(&p->settings, &p->tcp_door));
    link_send(p->link, JOIN_DONE, door_addresses(p->tcp_door), sizeof(address_list));
    return TUTTI_OK;
}

static tutti_status make_job(party *p)
{
    arena *a = p->share.arena;
    p->share.arena = NULL;
    job *made = p->job = job_create(a, p->size, lowest_rank(p), p->share.identity, &p->settings);
    if (!made)
        return failure_last()->status;
    made->own_door = p->own_door;
    made->tcp_door = p->tcp_door;
    p->own_door = p->tcp_door = NULL;
    made->linking = on_linking;
    made->linking_owner = p;
    const joining *j;
    LIST_FOREACH (j, &p->members, entry) {
        if (j->rank >= p->size || made->seat_of[j->rank] || member_of(made, j->rank)->process != made->process)
            return fail(TUTTI_SYSTEM_ERROR, "rank %d is not where the id's creator says", j->rank);
        TRY(job_add_seat(made, j->rank));
    }
    peers_admit(made, p->id.key);
    return TUTTI_OK;
}

static void go(party *p)
{
    job *made = p->job;
    if (p->settings.log)
        log_line("rank %d of %d joined on host %d (%s), %s", made->process, p->size,
                 member_of(made, made->process)->host, job_host_name(made, member_of(made, made->process)->host),
                 job_is_crowded(made) ? "where ranks outnumber cores" : "where each rank has a core");
    job_go_live(made);
    tell_members(p, made);
    p->job = NULL;
    destroy(p);
}

static tutti_status take_step(party *p, const frame *f)
{
    p->step = f->kind;
    share_stop(&p->share);
    switch (f->kind) {
    case STEP_LISTEN:
        return listen_for_other_hosts(p);
    case STEP_STORE:
        TRY(table_store(p->share.arena, p->size, f->data, f->bytes));
        break;
    case STEP_ADMIT:
        TRY(make_job(p));
        break;
    case STEP_LINK:
        TRY(peers_link_ring(p->job));
        on_linking(p, TUTTI_OK);
        return TUTTI_OK;
    default:
        go(p);
        return TUTTI_OK;
    }
    link_send(p->link, JOIN_DONE, NULL, 0);
    return TUTTI_OK;
}

static bool may_take_step(const party *p, uint32_t step)
{
    if (step <= STEP_ADMIT)
        return step > p->step && p->share.arena;
    return step == p->step + 1 && step <= STEP_GO && p->job;
}

static void on_frame(void *owner, const frame *f)
{
    party *p = owner;
    failure told;
    if (f->kind == JOIN_FAILED && frame_read(f, &told, sizeof told) && told.status > TUTTI_PENDING) {
        failure_raise(&told);
        destroy(p);
    } else if (f->kind == JOIN_WELCOME && p->step < JOIN_WELCOME &&
               frame_read(f, &p->share.identity, sizeof p->share.identity)) {
        p->step = JOIN_WELCOME;
        share_start(&p->share, p->alone);
    } else if (!may_take_step(p, f->kind)) {
        fail(TUTTI_SYSTEM_ERROR, "the id's creator sent a message that makes no sense");
        give_up(p, lowest_rank(p));
    } else if (take_step(p, f) != TUTTI_OK) {
        give_up(p, lowest_rank(p));
    }
}

/* Puts the creator's name, and what is said of it, before the thread's last failure. */
static tutti_status blame_creator(const party *p, const char *before, const char *after)
{
    bool is_rank_zero = p->id.flags & ID_FIXED;
    failure_prefix("%s%s%s", before, is_rank_zero ? "rank 0 at TUTTI_ROOT" : "the id's creator", after);
    return is_rank_zero ? failure_blame(0) : failure_last()->status;
}

static void on_closed(void *owner, int error)
{
    fail(TUTTI_RANK_FAILED, error ? "it died or was cut off" : "it exited or died");
    blame_creator(owner, "lost ", " before all ranks had joined");
    destroy(owner);
}

static const link_events events = {16 * MIB, on_frame, on_closed};

static void on_dialled(void *owner, dial_outcome outcome, int fd)
{
    party *p = owner;
    p->dial = NULL;
    if (outcome != DIAL_CONNECTED) {
        blame_creator(p, "cannot reach ",
                      outcome == DIAL_GONE ? ", which has exited, is not visible from here, or is done with this id"
                                           : "");
        destroy(p);
    } else if (link_create(fd, socket_patience_ms(&p->settings), &events, p, &p->link) != TUTTI_OK) {
        destroy(p);
    } else {
        link_send_queue(p->link, &p->waiting);
        byte_queue_free(&p->waiting);
        if (LIST_EMPTY(&p->members))
            destroy(p);
    }
}

static void on_silent_creator(void *owner)
{
    fail(TUTTI_TIMEOUT, "it may be stopped");
    blame_creator(owner, "the time for joining is up, and ", " does not answer");
    destroy(owner);
}

static void on_expiry(void *owner)
{
    joining *j = owner;
    party *p = j->party;
    if (p->dial) {
        dial_describe(p->dial);
        blame_creator(p, "", " is not there");
        failure_prefix("waited %g s to join", (double)j->timeout_ms / 1000);
        failure_last()->status = TUTTI_TIMEOUT;
        destroy(p);
    } else if (!timer_is_set(&p->last_word)) {
        link_send(p->link, JOIN_EXPIRED, &j->timeout_ms, sizeof j->timeout_ms);
        timer_set(&p->last_word, clock_now_ns() + LAST_WORD_NS, on_silent_creator, p);
    }
}

static tutti_status find_or_add_party(const id_fields *id, int size, const settings *s, party **out)
{
    bool alone = s->transport == TRANSPORT_TCP || s->transport == TRANSPORT_UCX;
    LIST_FOREACH (*out, &parties, entry)
        if (!alone && !(*out)->alone && (*out)->step <= JOIN_WELCOME && !LIST_EMPTY(&(*out)->members) &&
            memcmp(&(*out)->id, id, sizeof *id) == 0)
            return TUTTI_OK;

    party *p = malloc(sizeof *p);
    if (!p)
        return fail_memory();
    *p = (party){.id = *id, .settings = *s, .size = size, .alone = alone};
    p->share = (share){.key = p->id.key, .settings = &p->settings, .done = on_arena, .owner = p};
    dial_target creator = {
        .intent = {.name = id_name(id), .to = GATE_CREATOR, .serial = id->serial},
        .key = id->key,
        .door = id->door,
        .patient = id->flags & ID_FIXED,
        .settings = s,
    };
    if (s->transport != TRANSPORT_SHM && !(id->flags & ID_NO_TCP))
        creator.addresses = id->addresses;
    if (dial_start(&creator, on_dialled, p, &p->dial) != TUTTI_OK) {
        free(p);
        return failure_last()->status;
    }
    LIST_INSERT_HEAD(&parties, p, entry);
    *out = p;
    return TUTTI_OK;
}

static tutti_status enlist(joining *j, const id_fields *id, const claim *c, const settings *s)
{
    party *p;
    TRY(service_start());
    TRY(find_or_add_party(id, c->size, s, &p));
    j->party = p;
    LIST_INSERT_HEAD(&p->members, j, entry);
    timer_set(&j->expiry, clock_after(clock_now_ns(), j->timeout_ms), on_expiry, j);
    if (p->link)
        link_send(p->link, JOIN_CLAIM, c, sizeof *c);
    else if (!frame_append(&p->waiting, JOIN_CLAIM, c, sizeof *c, NULL, 0) && fail_memory())
        give_up(p, j->rank);
    return TUTTI_OK;
}

tutti_status joining_start(const tutti_id *id, int rank, int size, uint64_t terms, int64_t timeout_ms,
                           const settings *s, bell *done, joining **out)
{
    id_fields fields;
    TRY(id_unpack(id, &fields));
    if (size < 1 || size > TUTTI_MAX_RANKS || rank < 0 || rank >= size)
        return fail(TUTTI_INVALID_ARGUMENT, "there is no rank %d in a job of size %d", rank, size);
    joining *j = malloc(sizeof *j);
    if (!j)
        return fail_memory();
    *j = (joining){.rank = rank, .timeout_ms = timeout_ms, .done = done};
    claim c = {size, rank, terms, cores_read(rank)};
    service_lock();
    tutti_status status = enlist(j, &fields, &c, s);
    service_unlock();
    if (status == TUTTI_OK)
        *out = j;
    else
        free(j);
    return status;
}

tutti_status joining_poll(joining *j, job **out)
{
    service_lock();
    bool is_pending = j->party != NULL;
    service_unlock();
    if (is_pending)
        return TUTTI_PENDING;
    tutti_status status = j->job ? TUTTI_OK : failure_raise(&j->failure);
    if (j->job)
        *out = j->job;
    free(j);
    return status;
}

void joining_cancel(joining *j)
{
    failure before = *failure_last();
    service_lock();
    if (j->party) {
        fail(TUTTI_ABORTED, "its join was cancelled");
        give_up(j->party, j->rank);
    }
    service_unlock();
    if (j->job)
        job_release(j->job, j->rank);
    free(j);
    *failure_last() = before;
}
