/* What a communicator's ranks on one host know of each other, in shared memory: each rank's last calls, whom it waits
 * for, and the first failure. So a rank can be seen while it computes, is stopped, or has died.
 * Entries are numbered from 0 among the host's ranks. */
#pragma once

#include "base/bell.h"
#include "base/failure.h"
#include "plan/call.h"

enum { HISTORY_DEPTH = 32, REFUSAL_BYTES = 256 };

typedef enum { PRESENCE_NOT_YET, PRESENCE_HERE, PRESENCE_LEFT, PRESENCE_RELEASED } presence;

/* The rank at the end of a chain of waits. */
typedef struct {
    int32_t rank;
    uint32_t seen;  /* whether `last` is known */
    signature last; /* number 0 if it has made no call */
} suspect;

/* What a waiting rank tells of itself. */
typedef struct {
    char call[56];
    int64_t awaited; /* or -1 */
    suspect suspect;
} wait_note;

/* Why a communicator failed, and in which call (number 0 if in none). */
typedef struct {
    failure failure;
    signature call;
} cause;

/* One look at a rank. Plain bytes. */
typedef struct {
    uint64_t started; /* the numbers of its last calls */
    uint64_t finished;
    signature last;
    signature asked;    /* its call of the number that was asked about; number 0 if it is not known */
    int64_t stalled_ms; /* for how long it has been waiting, or -1 */
    wait_note wait;
    uint32_t presence;
    char refusal[REFUSAL_BYTES]; /* what was wrong, if `asked` was refused */
} sighting;

/* Others read these while their owner writes. */
#define SHARED_WORDS(name, bytes) _Atomic uint64_t name[(bytes) / sizeof(uint64_t)]

typedef struct {
    _Alignas(APART_BYTES) _Atomic uint64_t started;
    _Atomic uint64_t finished;
    struct {
        SHARED_WORDS(words, sizeof(signature));
    } history[HISTORY_DEPTH];
    _Atomic uint32_t presence;
    _Atomic int64_t stalled_ns;
    _Atomic int64_t looked_ns; /* a waiting rank that has stopped looking is itself late */
    SHARED_WORDS(wait, sizeof(wait_note));
    _Atomic uint32_t refusal_number;
    SHARED_WORDS(refusal, REFUSAL_BYTES);
    atomic_flag cause_taken;
    cause cause;
} ledger_entry;

typedef struct {
    /* Every call reads this line, and only trouble or a sleeper writes it. */
    _Alignas(APART_BYTES) bell bell;
    _Atomic uint64_t failed_from; /* 0, or the number of the first call that cannot succeed */
    _Atomic uint32_t cause_entry; /* 0, or 1 + the entry that holds the first cause */
    _Alignas(APART_BYTES) _Atomic uint64_t warned_number;
    _Atomic uint32_t released_count;
    ledger_entry entries[];
} ledger;

static inline size_t ledger_bytes(int count)
{
    return sizeof(ledger) + (size_t)count * sizeof(ledger_entry);
}

static inline void words_store(const void *value, size_t bytes, _Atomic uint64_t *words)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes / sizeof *words; i++) {
        uint64_t word;
        memcpy(&word, (const char *)value + i * sizeof word, sizeof word);
        /* Pairs with the acquire in words_load(). */
        atomic_store_explicit(&words[i], word, memory_order_release);
    }
}

static inline void ledger_start_call(ledger_entry *e, uint64_t number, const signature *sig)
{
    words_store(sig, sizeof *sig, e->history[number % HISTORY_DEPTH].words);
    /* Publishes the history; pairs with the load in ledger_recall(). */
    atomic_store_explicit(&e->started, number, memory_order_release);
}

static inline void ledger_finish_call(ledger_entry *e, uint64_t number)
{
    atomic_store_explicit(&e->finished, number, memory_order_release);
}

/* 0 while the communicator is sound. */
static inline uint64_t ledger_failed_from(const ledger *l)
{
    /* Pairs with the exchange in ledger_fail(), which follows the cause. */
    return atomic_load_explicit(&l->failed_from, memory_order_acquire);
}

void ledger_refuse_call(ledger_entry *e, uint64_t number, const signature *sig, const char *reason);
void ledger_note_stall(ledger_entry *e, int64_t stalled_ns, int64_t now_ns, const wait_note *note);
void ledger_end_stall(ledger_entry *e);

/* The entry's call `number`; number 0 if it has not been made, or is forgotten. */
signature ledger_recall(const ledger_entry *e, uint64_t number);
void ledger_sight(const ledger_entry *e, uint64_t number, sighting *out);

/* Dooms the calls from `number` on. Returns whether `c` is the first cause. */
bool ledger_fail(ledger *l, int index, uint64_t number, const cause *c);
const cause *ledger_cause(const ledger *l);
