#include "comm/ledger.h"

#include "base/clock.h"

#include <sched.h>
#include <stdio.h>

/* Several times the longest pause between a waiting rank's looks. */
#define ATTENTIVE_NS (500 * MILLISECOND_NS)

static void words_load(const _Atomic uint64_t *words, size_t bytes, void *value)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        /* Pairs with the release in words_store(). */
        uint64_t word = atomic_load_explicit(&words[i], memory_order_acquire);
        memcpy((char *)value + i * sizeof word, &word, sizeof word);
    }
}

void ledger_refuse_call(ledger_entry *e, uint64_t number, const signature *sig, const char *reason)
{
    char text[REFUSAL_BYTES] = "";
    snprintf(text, sizeof text, "%.*s", REFUSAL_BYTES - 1, reason);
    e->refusal_number = sig->number;
    words_store(text, sizeof text, e->refusal);
    ledger_start_call(e, number, sig);
    ledger_finish_call(e, number);
}

void ledger_note_stall(ledger_entry *e, int64_t stalled_ns, int64_t now_ns, const wait_note *note)
{
    words_store(note, sizeof *note, e->wait);
    e->stalled_ns = stalled_ns;
    e->looked_ns = now_ns;
}

void ledger_end_stall(ledger_entry *e)
{
    e->looked_ns = 0;
}

signature ledger_recall(const ledger_entry *e, uint64_t number)
{
    signature sig = {0};
    if (number == 0 || number > e->started)
        return sig;
    words_load(e->history[number % HISTORY_DEPTH].words, sizeof sig, &sig);
    /* The slot is rewritten while `started` is still one short of lapping it. */
    return e->started < number + HISTORY_DEPTH - 1 ? sig : (signature){0};
}

void ledger_sight(const ledger_entry *e, uint64_t number, sighting *out)
{
    /* In this order, so that a rank that is seen to have left is seen with all its calls. */
    *out = (sighting){.presence = e->presence, .stalled_ms = -1};
    out->finished = e->finished;
    out->started = e->started;
    out->last = ledger_recall(e, out->started);
    out->asked = ledger_recall(e, number);
    const signature *shown = out->asked.number ? &out->asked : &out->last;
    if (shown->form == FORM_REFUSED) {
        words_load(e->refusal, sizeof out->refusal, out->refusal);
        if (e->refusal_number != shown->number)
            out->refusal[0] = '\0';
    }
    int64_t looked_ns = e->looked_ns;
    if (looked_ns && clock_now_ns() - looked_ns < ATTENTIVE_NS) {
        out->stalled_ms = (clock_now_ns() - e->stalled_ns) / MILLISECOND_NS;
        words_load(e->wait, sizeof out->wait, &out->wait);
    }
}

bool ledger_fail(ledger *l, int index, uint64_t number, const cause *c)
{
    /* Each rank writes its cause into its own entry, so one that dies meanwhile holds nobody up. */
    ledger_entry *e = &l->entries[index];
    bool first = false;
    if (!atomic_flag_test_and_set(&e->cause_taken)) {
        e->cause = *c;
        first = atomic_compare_exchange_strong(&l->cause_entry, &(uint32_t){0}, (uint32_t)index + 1);
    }
    while (!l->cause_entry)
        sched_yield();

    uint64_t from = l->failed_from;
    while ((!from || from > number) && !atomic_compare_exchange_weak(&l->failed_from, &from, number))
        continue;
    bell_wake(&l->bell);
    return first;
}

const cause *ledger_cause(const ledger *l)
{
    return &l->entries[l->cause_entry - 1].cause;
}
