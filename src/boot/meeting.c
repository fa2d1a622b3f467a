#include "boot/meeting.h"

#include "boot/roster.h"
#include "boot/table.h"

#include <sodium.h>
#include <stdlib.h>

/* How long a failed join waits to tell its cause to ranks that have not come yet. */
#define FAILURE_KEPT_NS (60 * SECOND_NS)

typedef struct meeting {
    agenda *agenda;
    uint32_t serial;
    uint64_t identity;
    roster roster;
    LIST_HEAD(, guest) guests;
    join_frame step; /* JOIN_WELCOME until all have come */
    int awaited;     /* cards, or answers to the step */
    int host_count;
    failure failure;
    int told_count; /* ranks that know of the failure */
    timer expiry;
    LIST_ENTRY(meeting) entry;
} meeting;

static void dismiss(guest *g)
{
    link_finish(g->link);
    LIST_REMOVE(g, entry);
    free(g);
}

static void dismiss_all(meeting *m, join_frame kind, const void *data, size_t bytes)
{
    for (guest *g = LIST_FIRST(&m->guests), *next; g; g = next) {
        next = LIST_NEXT(g, entry);
        link_send(g->link, kind, data, bytes);
        m->told_count += g->rank_count ? g->rank_count : 1;
        dismiss(g);
    }
    roster_free(&m->roster);
}

static void destroy(void *owner)
{
    meeting *m = owner;
    agenda *a = m->agenda;
    timer_clear(&m->expiry);
    LIST_REMOVE(m, entry);
    free(m);
    if (LIST_EMPTY(&a->meetings))
        a->idle(a);
}

/* Tells everyone who is here the join's first failure, which is the thread's last if there was none. */
static void fail_meeting(meeting *m)
{
    if (m->failure.status == TUTTI_OK) {
        m->failure = *failure_last();
        timer_set(&m->expiry, clock_now_ns() + FAILURE_KEPT_NS, destroy, m);
    }
    dismiss_all(m, JOIN_FAILED, &m->failure, sizeof m->failure);
    if (m->roster.size && m->told_count >= m->roster.size)
        timer_set(&m->expiry, clock_now_ns(), destroy, m);
}

static void order_step(meeting *m, join_frame step, const void *data, size_t bytes)
{
    m->step = step;
    guest *g;
    LIST_FOREACH (g, &m->guests, entry) {
        g->awaited = g->rank_count && (step != STEP_STORE || g == g->host_leader);
        m->awaited += g->awaited;
        if (g->awaited)
            link_send(g->link, step, data, bytes);
    }
}

static tutti_status order_storing(meeting *m)
{
    void *block;
    TRY(roster_make_table(&m->roster, m->host_count, &block));
    order_step(m, STEP_STORE, block, table_bytes(m->roster.size, m->host_count));
    free(block);
    return TUTTI_OK;
}

static tutti_status take_next_step(meeting *m)
{
    if (m->step == JOIN_WELCOME)
        TRY(roster_find_hosts(&m->roster, &m->host_count));
    join_frame step = m->step == JOIN_WELCOME && m->host_count == 1 ? STEP_STORE : m->step + 1;
    if (step == STEP_STORE)
        return order_storing(m);
    if (step != STEP_GO) {
        order_step(m, step, NULL, 0);
        return TUTTI_OK;
    }
    /* All of these are written before a rank in this process can hear its own, return, and exit. */
    dismiss_all(m, STEP_GO, NULL, 0);
    destroy(m);
    return TUTTI_OK;
}

static tutti_status fail_for_ended_rank(int rank)
{
    return fail_rank(TUTTI_RANK_FAILED, rank, "rank %d ended before it joined", rank);
}

static tutti_status hear_claim(guest *g, const claim *c)
{
    meeting *m = g->meeting;
    TRY(roster_claim(&m->roster, g, c));
    if (m->agenda->ended_rank >= 0)
        return fail_for_ended_rank(m->agenda->ended_rank);
    if (g->rank_count == 1) {
        m->awaited++;
        link_send(g->link, JOIN_WELCOME, &m->identity, sizeof m->identity);
    }
    return TUTTI_OK;
}

static tutti_status hear(guest *g, const frame *f)
{
    meeting *m = g->meeting;
    claim c;
    int64_t waited_ms;
    failure told;
    if (f->kind == JOIN_CLAIM && frame_read(f, &c, sizeof c))
        return hear_claim(g, &c);
    if (f->kind == JOIN_EXPIRED && g->rank_count && frame_read(f, &waited_ms, sizeof waited_ms))
        return roster_blame_the_late(&m->roster, waited_ms);
    if (f->kind == JOIN_FAILED && frame_read(f, &told, sizeof told) && told.status > TUTTI_PENDING)
        return failure_raise(&told);

    if (f->kind == JOIN_CARD && g->rank_count && !g->has_card && frame_read(f, &g->card, sizeof g->card)) {
        g->card.host[HOST_NAME_BYTES - 1] = '\0';
        g->has_card = true;
    } else if (f->kind == JOIN_DONE && g->awaited &&
               (m->step != STEP_LISTEN || frame_read(f, &g->addresses, sizeof g->addresses))) {
        g->awaited = false;
    } else {
        return fail(TUTTI_SYSTEM_ERROR, "a process sent the id's creator a message that makes no sense");
    }
    m->awaited--;
    return TUTTI_OK;
}

static void on_frame(void *owner, const frame *f)
{
    meeting *m = ((guest *)owner)->meeting;
    tutti_status status = hear(owner, f);
    if (status == TUTTI_OK && m->roster.claimed == m->roster.size && !m->awaited)
        status = take_next_step(m);
    if (status != TUTTI_OK)
        fail_meeting(m);
}

static void on_closed(void *owner, int error)
{
    guest *g = owner;
    if (!g->rank_count) {
        dismiss(g);
        return;
    }
    const char *how = error ? "died or was cut off" : "died";
    if (g->has_card)
        fail_rank(TUTTI_RANK_FAILED, g->lowest_rank, "rank %d (pid %d on %s) %s while joining", g->lowest_rank,
                  (int)g->card.pid, g->card.host, how);
    else
        fail_rank(TUTTI_RANK_FAILED, g->lowest_rank, "rank %d %s while joining", g->lowest_rank, how);
    fail_meeting(g->meeting);
}

static const link_events events = {sizeof(failure), on_frame, on_closed};

static meeting *find_or_add_meeting(agenda *a, uint32_t serial)
{
    meeting *m;
    LIST_FOREACH (m, &a->meetings, entry)
        if (m->serial == serial)
            return m;
    m = malloc(sizeof *m);
    if (m) {
        *m = (meeting){.agenda = a, .serial = serial, .step = JOIN_WELCOME};
        randombytes_buf(&m->identity, sizeof m->identity);
        LIST_INSERT_HEAD(&a->meetings, m, entry);
    }
    return m;
}

void agenda_receive(agenda *a, uint32_t serial, int fd)
{
    meeting *m = find_or_add_meeting(a, serial);
    guest *g = m ? calloc(1, sizeof *g) : NULL;
    if (!g) {
        descriptor_close(fd);
        fail_memory();
    }
    if (!g || link_create(fd, a->patience_ms, &events, g, &g->link) != TUTTI_OK) {
        free(g);
        failure_prefix("the id's creator failed");
        agenda_fail(a);
        return;
    }
    g->meeting = m;
    LIST_INSERT_HEAD(&m->guests, g, entry);
    if (m->failure.status != TUTTI_OK)
        fail_meeting(m);
}

void agenda_fail(agenda *a)
{
    meeting *m;
    LIST_FOREACH (m, &a->meetings, entry)
        fail_meeting(m);
}

void agenda_rank_ended(agenda *a, int rank)
{
    if (a->ended_rank < 0)
        a->ended_rank = rank;
    fail_for_ended_rank(a->ended_rank);
    agenda_fail(a);
}
