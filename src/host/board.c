/* The parts of a step that a tiny call does not need. */
#include "host/step.h"

void board_plan_rounds(team *t, place roomy, size_t pieces)
{
    motion *m = &t->motion;
    m->place = roomy;
    m->heading_bytes = m->heading_bytes ? LINE_BYTES : 0;
    size_t room =
        roomy == PLACE_CELLS ? t->cell_bytes : outbox_piece_bytes(t, m->piece_bytes, pieces) - m->heading_bytes;
    /* With cells, a `v` form's length is not known before the first round. */
    if ((m->uneven && roomy == PLACE_CELLS) || m->length * m->item_bytes > room) {
        m->chunk = size_max(room / m->item_bytes, 1);
        if (m->chunk > LINE_BYTES)
            m->chunk -= m->chunk % LINE_BYTES;
    }
    m->piece_bytes = round_up(m->chunk * m->item_bytes, LINE_BYTES) + m->heading_bytes;
}

bool board_await_closed(team *t, uint64_t step)
{
    if (t->all_closed >= step)
        return true;
    for (; t->laggard < t->size; t->laggard++) {
        /* Pairs with the release in step_close(). */
        const desk *d = &t->board->desks[t->laggard];
        if (t->laggard != t->rank && atomic_load_explicit(&d->closed, memory_order_acquire) < step)
            return false;
    }
    t->laggard = 0;
    t->all_closed = step;
    return true;
}

progress board_disagree(const team *t, int peer, const signature *mine, const note *theirs)
{
    signature sig = theirs->sig;
    sig.count = sig.form == FORM_V ? 0 : sig.count;
    signature_fail(t->rank, mine, peer, &sig);
    return PROGRESS_FAILED;
}

void board_write_headings(team *t)
{
    for (int peer = 0; peer < t->size; peer++)
        if (peer != t->rank)
            *heading_of(t, t->rank, peer) = call_src_block(t->motion.call, peer);
}

tutti_status board_check_counts(team *t)
{
    motion *m = &t->motion;
    if (t->step != t->first_step)
        return TUTTI_OK;
    const call *c = m->call;
    if (m->kind == CALL_SCATTER && m->peer_count) {
        m->length = note_of(t, m, m->first_giver)->sig.count;
        step_plan(t, m, PLACE_OUTBOX, true);
    }
    for (int i = 0; i < m->peer_count; i++) {
        int peer = peer_at(t, m, i);
        size_t longest = note_of(t, m, peer)->sig.count;
        m->length = size_max(m->length, longest);
        size_t given = m->personal ? heading_of(t, peer, t->rank)->count : longest;
        size_t expected = call_dst_block(c, peer).count;
        if (given != expected)
            return signature_fail_count(&c->sig, peer, given, t->rank, expected);
    }
    return TUTTI_OK;
}
