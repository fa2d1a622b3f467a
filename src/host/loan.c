/* Reading a peer's `src` in place: a thread's, or memory from the heap.
 *
 * A lender stays in its call until all have closed its last step. If it fails instead, it recalls the loan: borrowers
 * in other processes keep their own mapping and only need to distrust what they read, but a thread's buffer may be
 * unmapped, so the lender also waits for those that are reading it just now. */
#include "host/board.h"

#include <sched.h>

/* Below this, a copy costs less than waiting for the readers. */
#define LEND_BYTES (32 * KIB)

void loan_offer(team *t)
{
    motion *m = &t->motion;
    const call *c = m->call;
    if (m->length * m->item_bytes < LEND_BYTES || !m->taker_count || !c->src || m->lifts || c->is_arriving)
        return;
    if (t->facts.one_process) {
        m->lends = true;
        t->lent = (uintptr_t)c->src;
        return;
    }
    size_t end = 0;
    for (int peer = 0; peer < t->size; peer++) {
        block given = call_src_block(c, peer);
        end = given.count ? size_max(end, given.offset + given.count) : end;
    }
    m->lends = heap_locate(t->facts.arena, c->src, end * m->item_bytes, &t->lent_range, &t->lent);
}

static tutti_status check_recall(team *t)
{
    uint64_t recalled = atomic_load(&t->board->recalled);
    if (recalled && recalled <= t->step)
        return fail(TUTTI_ABORTED, "a rank left the call while its buffer was being read");
    return TUTTI_OK;
}

tutti_status loan_borrow(team *t, int from, const void **piece)
{
    if (!t->borrows) {
        t->borrows = true;
        /* Sequentially consistent, as in loan_recall(): either the lender sees this, or this rank sees the recall. */
        atomic_store(&t->board->desks[t->rank].borrowing, true);
        TRY(check_recall(t));
    }
    const motion *m = &t->motion;
    const note *n = note_of(t, m, from);
    loan *l = &t->loans[from];
    if (l->first_step != t->first_step) {
        const char *base = NULL;
        if (!t->facts.one_process)
            TRY(heap_view(&t->views, t->facts.arena, n->range, &base));
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a thread's address travels as a number */
        *l = (loan){t->first_step, (const char *)((uintptr_t)base + n->lent - 1)};
    }
    size_t offset = m->uneven && m->personal ? heading_of(t, from, t->rank)->offset : t->taken_offset;
    *piece = l->src + (offset + m->position) * m->item_bytes;
    return TUTTI_OK;
}

tutti_status loan_return(team *t)
{
    t->borrows = false;
    atomic_store(&t->board->desks[t->rank].borrowing, false);
    return check_recall(t);
}

void loan_recall(team *t)
{
    atomic_store(&t->board->desks[t->rank].borrowing, false);
    if (!t->motion.lends)
        return;
    uint64_t earliest = atomic_load(&t->board->recalled);
    while ((!earliest || earliest > t->first_step) &&
           !atomic_compare_exchange_weak(&t->board->recalled, &earliest, t->first_step))
        continue;
    for (int peer = 0; t->facts.one_process && peer < t->size; peer++)
        while (atomic_load(&t->board->desks[peer].borrowing))
            sched_yield();
}
