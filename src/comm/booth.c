#include "comm/booth.h"

#include "base/clock.h"
#include "base/log.h"
#include "device/direct.h"

#include <sched.h>
#include <stdlib.h>

/* Launching takes microseconds. A worker that takes this long is stopped, and must not hold up an abort. */
#define LAUNCH_PATIENCE_NS (500 * MILLISECOND_NS)

/* A rank goes on from each of these once all have reached it. The last keeps an event from being recorded again, or
 * destroyed, before everybody has awaited it. */
typedef enum { OFFERED, DECLINED, PREPARED, LAUNCHED, FOLLOWED, STEP_COUNT } booth_step;

typedef struct {
    _Alignas(APART_BYTES) _Atomic uint64_t reached; /* the call's number times STEP_COUNT, plus the step */
    atomic_bool launching;
} sign;

struct booth {
    sign *signs;
    direct *direct;
    booth_step step;
    int heard;
    bool all_prepared;
};

size_t booth_shared_bytes(int local_count)
{
    return round_up(size_min((size_t)local_count, DIRECT_MOST_RANKS) * (sizeof(sign) + sizeof(offer)), APART_BYTES);
}

static tutti_status create(tutti_comm *comm)
{
    booth *b = calloc(1, sizeof *b);
    if (!b)
        return fail_memory();
    b->signs = (sign *)((char *)comm->ledger + comm_shared_bytes(comm->size) - booth_shared_bytes(comm->size));
    tutti_status status =
        direct_create(comm->rank, comm->size, comm_is_one_process(comm), (offer *)(b->signs + comm->size), &b->direct);
    if (status == TUTTI_OK)
        comm->booth = b;
    else
        free(b);
    return status;
}

void booth_destroy(booth *b)
{
    if (b)
        direct_destroy(b->direct);
    free(b);
}

static void reach(tutti_comm *comm, uint64_t number, booth_step step)
{
    booth *b = comm->booth;
    b->step = step;
    b->heard = 0;
    b->all_prepared = true;
    /* Publishes the offer, and what was queued; pairs with the acquire in reached_by(). */
    atomic_store_explicit(&b->signs[comm->rank].reached, number * STEP_COUNT + step, memory_order_release);
    bell_ring(&comm->ledger->bell);
}

static uint64_t reached_by(const booth *b, int rank)
{
    return atomic_load_explicit(&b->signs[rank].reached, memory_order_acquire);
}

static COLD void explain(const task *t)
{
    const tutti_comm *comm = t->comm;
    if (job_settings(comm->endpoint->job)->log)
        log_line("%s on \"%s\": rank %d stages its device buffers: %s", signature_name(&t->call.sig),
                 comm->options.name, comm->rank, failure_last()->text);
}

static tutti_status make_offer(task *t, const site *where)
{
    tutti_comm *comm = t->comm;
    if (!comm->team || comm->size > DIRECT_MOST_RANKS)
        return fail(TUTTI_UNSUPPORTED, "only up to %d ranks on one host need not", DIRECT_MOST_RANKS);
    if (!job_settings(comm->endpoint->job)->cuda_direct)
        return fail(TUTTI_UNSUPPORTED, "TUTTI_CUDA_DIRECT is off");
    /* Peers may still be reading the last offer. */
    if (ledger_failed_from(comm->ledger))
        return fail(TUTTI_ABORTED, "the communicator has failed");
    if (!comm->booth)
        TRY(create(comm));
    return direct_offer(comm->booth->direct, &t->call, where);
}

bool booth_offer(task *t, const site *where)
{
    if (make_offer(t, where) != TUTTI_OK) {
        explain(t);
        return false;
    }
    reach(t->comm, t->comm->number + 1, OFFERED);
    return true;
}

/* Whether all ranks have come as far as this one. A rank that is in a later call has staged this one. */
static bool meet(const task *t, bool *declined)
{
    booth *b = t->comm->booth;
    uint64_t base = t->number * STEP_COUNT;
    booth_step least = b->step == PREPARED ? DECLINED : b->step;
    for (; b->heard < t->comm->size; b->heard++) {
        /* In this order, since a rank offers before it starts. */
        bool has_started = t->comm->ledger->entries[b->heard].started >= t->number;
        uint64_t reached = reached_by(b, b->heard);
        bool is_here = reached / STEP_COUNT == t->number;
        if (b->step == OFFERED && !is_here && (has_started || reached > base))
            return *declined = true;
        if (reached < base + least)
            return false;
        b->all_prepared &= is_here && reached != base + DECLINED;
    }
    *declined = least == DECLINED && !b->all_prepared;
    return true;
}

static tutti_status launch(task *t)
{
    tutti_comm *comm = t->comm;
    booth *b = comm->booth;
    if (!direct_is_worker(b->direct, comm->rank))
        return TUTTI_OK;
    /* Sequentially consistent: either a rank that gives up sees this, or this sees that it has failed the call. */
    b->signs[comm->rank].launching = true;
    tutti_status status =
        comm->ledger->failed_from - 1 < t->number ? comm_raise(comm, &t->call.sig) : direct_launch(b->direct);
    b->signs[comm->rank].launching = false;
    return status;
}

static tutti_status follow(const task *t)
{
    direct *d = t->comm->booth->direct;
    for (int rank = 0; rank < t->comm->size; rank++)
        if (direct_is_worker(d, rank))
            TRY(direct_follow(d, rank));
    return TUTTI_OK;
}

static tutti_status take_step(task *t)
{
    booth *b = t->comm->booth;
    booth_step next = b->step + 1;
    if (b->step != OFFERED)
        TRY(b->step == PREPARED ? launch(t) : follow(t));
    else if (direct_prepare(b->direct) == TUTTI_OK)
        next = PREPARED;
    else
        explain(t);
    reach(t->comm, t->number, next);
    return TUTTI_OK;
}

progress booth_advance(task *t, bool *declined)
{
    booth *b = t->comm->booth;
    progress made = PROGRESS_NONE;
    for (; meet(t, declined); made = PROGRESS_MADE) {
        if (*declined || b->step == FOLLOWED) {
            direct_release(b->direct);
            if (*declined)
                return PROGRESS_MADE;
            t->tally = direct_tally(b->direct);
            return PROGRESS_DONE;
        }
        if (take_step(t) != TUTTI_OK)
            return PROGRESS_FAILED;
    }
    return made;
}

void booth_cancel(task *t)
{
    tutti_comm *comm = t->comm;
    booth *b = comm->booth;
    int64_t deadline_ns = clock_now_ns() + LAUNCH_PATIENCE_NS;
    for (int rank = 0; (b->step == PREPARED || b->step == LAUNCHED) && rank < comm->size; rank++) {
        /* The event of a dead worker may never come. */
        if (!direct_is_worker(b->direct, rank) || job_fate(comm->endpoint->job, comm->members[rank]) != FATE_ALIVE)
            continue;
        while (b->signs[rank].launching && clock_now_ns() < deadline_ns)
            sched_yield();
        direct_follow(b->direct, rank);
    }
    direct_release(b->direct);
}

int booth_awaited(const task *t)
{
    return t->comm->booth->heard;
}
