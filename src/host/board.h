/* The memory that a team shares, and the steps in which its ranks use it.
 *
 * All ranks count the same steps. In a step a rank may *give*: put data somewhere and post a note that says so. Then
 * it hears the notes of the ranks that it needs, checks their signatures, *takes* their data, and closes the step.
 * The data lies in one of four places:
 *
 *   note    Tiny data rides in the cache line of the note itself, and a little more in the lines after it.
 *   cells   When everybody hears everybody, each pair has two cells and swaps them at every use, so a rank writes
 *           into the lines that it last read. There are two banks of cells, used in turn: hearing everybody in one
 *           bank proves that the other is free, so nobody ever waits for room.
 *   outbox  Otherwise a rank writes into a ring of its own, and may run ahead of its readers until that is full.
 *   loan    A large buffer that peers can reach is not copied at all: the note says where it is.
 *
 * Ranks whose calls disagree cannot spoil what others read: only its owner writes an outbox, and cells are read only
 * after all signatures were heard to agree. */
#pragma once

#include "base/failure.h"
#include "fold/relay.h"
#include "host/team.h"
#include "memory/heap.h"

enum {
    NOTE_DATA_BYTES = 32,
    NOTE_TAIL_BYTES = 1024,
    NOTE_DEPTH = 64, /* how many steps a rank may run ahead */
    OUTBOX_PARTS = 4,
    CLIMB_RADIX = 8,
    CLIMB_BYTES = 4096, /* of partials, at most */
};

#define OUTBOX_PART_BYTES (256 * KIB)
#define OUTBOX_BYTES (OUTBOX_PARTS * OUTBOX_PART_BYTES)

typedef struct {
    _Alignas(LINE_BYTES) _Atomic uint32_t step; /* its low bits */
    uint32_t outbox_offset;
    signature sig; /* in a `v` form, its count is that of the longest block that this rank gives */
    union {
        char data[NOTE_DATA_BYTES];
        struct {
            heap_range range;        /* within one process, none */
            uint64_t lent;           /* 0, or 1 + where `src` is: an address, or a position in `range` */
            _Atomic uint64_t poured; /* in a funnel: the bytes that have gone into the outbox */
        };
    };
    union {
        _Alignas(APART_BYTES) char tail[NOTE_TAIL_BYTES];
        _Atomic uint64_t drained; /* and those that the root has taken out */
    };
} note;

/* What one rank writes and the others read. */
typedef struct {
    note notes[NOTE_DEPTH];
    _Alignas(APART_BYTES) _Atomic uint64_t closed; /* the last step that it has closed */
    _Atomic uint64_t awaited;                      /* where ranks share cores: the last step that it waited in */
    _Alignas(APART_BYTES) atomic_int cpu;          /* and where it ran, counted from 1 */
    _Alignas(APART_BYTES) atomic_bool borrowing;   /* it is reading a loan just now */
} desk;

typedef struct {
    _Alignas(APART_BYTES) _Atomic uint64_t recalled; /* from this step on, loans may be gone; 0 for none */
    struct {
        _Alignas(APART_BYTES) note note;
    } pair[2];
    desk desks[];
} board;

/* Where a peer's `src` is, in the call that began with `first_step`. */
typedef struct {
    uint64_t first_step;
    const char *src;
} loan;

typedef enum { PLACE_NOTE, PLACE_CELLS, PLACE_OUTBOX } place;
typedef enum { PHASE_GIVE, PHASE_TAKE, PHASE_LINGER } phase;

/* One call on its way. A small call keeps this in registers for as long as it need not give up the processor, so
 * nothing but inline code may see any but the team's own. */
typedef struct {
    const call *call;
    const fold *fold;
    const char *src;
    char *dst;
    signature sig;
    call_kind kind;
    int size;
    tally tally;
    size_t item_bytes; /* of a value as it is given */
    size_t position;   /* the elements of each block that earlier rounds moved */
    size_t length;     /* the elements of the longest block */
    size_t chunk;      /* the elements of each block that one round moves */
    bool small;        /* regular, of one short round, and with elements that are given as they are */
    bool uneven;       /* a `v` form */
    bool lifts;        /* elements are given as partials */
    bool stream;
    bool lends;

    /* The current step. */
    phase phase;
    place place;
    bool in_tail;         /* of the note */
    bool paired;          /* two ranks hear each other, and swap their notes like cells */
    bool personal;        /* each peer is given a piece of its own */
    bool mid_round;       /* another step of the same round follows */
    size_t taker_count;   /* the peers that hear this rank */
    size_t piece_bytes;   /* room for one piece */
    size_t heading_bytes; /* of that room, before the piece */
    int first_giver;      /* whom it takes from */
    int giver_count;
    bool includes_self;
    int peer_count; /* the givers but this rank */
    int heard;
} motion;

struct team {
    _Alignas(APART_BYTES) team_facts facts;
    int rank;
    int size;
    board *board;
    char *cells;
    char *outboxes;
    size_t cell_bytes;
    size_t small_bytes;  /* blocks below this size make a small call */
    size_t stream_bytes; /* outputs from this size on are written past the caches */

    uint64_t step;       /* the current one; after a call, its last */
    uint64_t all_closed; /* every rank is known to have closed this step */
    int laggard;         /* the first rank not known to have closed the step that is waited for */
    int pair_swapped;
    size_t bank;
    bool swapped;       /* whether this bank's pairs have changed cells */
    bool other_swapped; /* and the other's */
    int outbox_part;
    size_t outbox_offset;                /* of this step's pieces */
    size_t outbox_used;                  /* of that part */
    uint64_t outbox_steps[OUTBOX_PARTS]; /* the last to use each part */
    relay relay;
    bool has_given; /* since it last offered its core to others */
    int cpu;        /* as the board has it */

    progress (*advance)(team *t);
    motion motion;
    tally *counted;
    const void **sources; /* room for a fold's */
    bool *is_peer;

    /* Only for calls that are not small. */
    uint64_t first_step;
    size_t taken_offset; /* outside `v` forms: where in a peer's `src`, past `position`, this rank's piece lies */
    size_t slice;        /* the elements that each rank folds in this round */
    int span;            /* of the blocks that a climb has folded so far, in ranks; otherwise 1 */
    char *partial;       /* CLIMB_BYTES */
    bool borrows;
    heap_range lent_range;
    uint64_t lent;
    loan *loans; /* per rank */
    size_t *drained_bytes;
    heap_views views;
};

/* ---- Where things are ---- */

static ALWAYS_INLINE note *note_of(const team *t, const motion *m, int rank)
{
    if (m->paired)
        return &t->board->pair[rank ^ t->pair_swapped].note;
    return &t->board->desks[rank].notes[t->step % NOTE_DEPTH];
}

/* Cells are spaced by an odd number of lines, to spread over the cache's sets. */
static inline size_t cell_stride(size_t cell_bytes)
{
    return cell_bytes + (size_t)17 * LINE_BYTES;
}

static inline char *cell_of(const team *t, int from, int to)
{
    size_t size = (size_t)t->size;
    size_t row = (size_t)(t->swapped ? to : from);
    size_t column = (size_t)(t->swapped ? from : to);
    return t->cells + ((t->bank * size + row) * size + column) * cell_stride(t->cell_bytes) + LINE_BYTES;
}

/* What everybody reads goes into a neighbour's cell: the one that the neighbour filled at the bank's last use. */
static inline int neighbour_of(const team *t, int rank)
{
    if (t->swapped)
        return rank ? rank - 1 : t->size - 1;
    return rank + 1 < t->size ? rank + 1 : 0;
}

/* The piece that `from` gives to `to` in this step, unless it lends. */
static ALWAYS_INLINE char *piece_of(const team *t, const motion *m, int from, int to)
{
    if (m->place == PLACE_CELLS)
        return cell_of(t, from, m->personal ? to : neighbour_of(t, from));
    size_t skipped = m->personal ? (size_t)(to - (to > from)) * m->piece_bytes + m->heading_bytes : 0;
    if (m->place == PLACE_NOTE)
        return (m->in_tail ? note_of(t, m, from)->tail : note_of(t, m, from)->data) + skipped;
    size_t offset = from == t->rank ? t->outbox_offset : note_of(t, m, from)->outbox_offset;
    return t->outboxes + (size_t)from * OUTBOX_BYTES + offset + skipped;
}

/* In a `v` form, the bytes before a personal piece say which block of its `src` the giver means. */
static inline block *heading_of(const team *t, int from, int to)
{
    return (block *)piece_of(t, &t->motion, from, to) - 1;
}

/* Givers are consecutive ranks or, in a climb, one from each of consecutive blocks. */
static ALWAYS_INLINE int giver_at(const team *t, const motion *m, int index)
{
    if (m->small || likely(t->span == 1))
        return m->first_giver + index;
    int start = m->first_giver + index * t->span;
    return start + t->rank % t->span % (t->size - start < t->span ? t->size - start : t->span);
}

/* The givers without this rank. */
static ALWAYS_INLINE int peer_at(const team *t, const motion *m, int index)
{
    int giver = giver_at(t, m, index);
    return m->includes_self && giver >= t->rank ? giver_at(t, m, index + 1) : giver;
}

/* How many elements of a block of `count` this round moves. */
static ALWAYS_INLINE size_t round_count(const motion *m, size_t count)
{
    if (m->small)
        return count;
    return count > m->position ? size_min(count - m->position, m->chunk) : 0;
}

/* ---- board.c: these work on the team's own motion, if on any ---- */

void board_plan_rounds(team *t, place roomy, size_t pieces);
bool board_await_closed(team *t, uint64_t step);
COLD progress board_disagree(const team *t, int peer, const signature *mine, const note *theirs);
void board_write_headings(team *t);

/* Reads the headings and notes of a `v` form's round: checks what each peer gives against what this rank expects of
 * it, and learns the call's length. */
tutti_status board_check_counts(team *t);

/* ---- outbox.c ---- */

size_t outbox_piece_bytes(const team *t, size_t bytes, size_t pieces);

/* Sets `outbox_offset` for this step, unless there is no room yet. */
bool outbox_reserve(team *t, size_t bytes);

/* ---- loan.c ---- */

/* Lends `src` for this call if that is possible and pays. Not for a `src` that is overwritten while peers read. */
void loan_offer(team *t);
tutti_status loan_borrow(team *t, int from, const void **piece);
tutti_status loan_return(team *t);
void loan_recall(team *t);

/* ---- The algorithms: each sets up a call and advances it once, spinning as `w` allows if it is small ---- */

progress exchange_start(team *t, const call *c);
progress funnel_start(team *t, const call *c);
team_columns funnel_position(const team *t);
progress flat_start(team *t, const call *c);
progress slices_start(team *t, const call *c);
progress climb_start(team *t, const call *c);

progress barrier_start_small(team *t, const call *c, waiter *w);
progress broadcast_start_small(team *t, const call *c, waiter *w);
progress allgather_start_small(team *t, const call *c, waiter *w);
progress alltoall_start_small(team *t, const call *c, waiter *w);
progress gather_start_small(team *t, const call *c, waiter *w);
progress scatter_start_small(team *t, const call *c, waiter *w);
progress allreduce_start_small(team *t, const call *c, waiter *w);
progress one_way_fold_start_small(team *t, const call *c, waiter *w);
progress reduce_scatter_start_small(team *t, const call *c, waiter *w);
