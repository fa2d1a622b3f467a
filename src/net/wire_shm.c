/* Each direction of a wire is a ring of one-line cells, which carry a few bytes themselves or stand for the next bytes
 * of a larger ring. A wire is mapped when it is first used, so a rank polls only the peers that talk to it. */
#include "net/wire_shm.h"

#include "base/copy.h"
#include "fold/fold.h"
#include "fold/relay.h"

#include <stdlib.h>

enum { CELL_COUNT = 128, CELL_DATA_BYTES = 56, WORD_BITS = 64 };

/* Reading overlaps writing in pieces of this size. */
#define PIECE_BYTES (16 * KIB)
#define MAPPING_GRAIN_BYTES (64 * KIB)

typedef struct {
    _Alignas(LINE_BYTES) _Atomic uint32_t number; /* counts from 1 */
    uint32_t bytes;
    char data[CELL_DATA_BYTES];
} cell;

/* How far an end has come. Both numbers wrap. */
typedef struct {
    uint32_t cells;
    uint32_t bulk_bytes;
} mark;

typedef struct {
    _Alignas(APART_BYTES) _Atomic mark read;
    _Alignas(APART_BYTES) cell cells[CELL_COUNT];
    char bulk[];
} ring;

typedef struct {
    _Alignas(APART_BYTES) bell bell;
    _Alignas(APART_BYTES) _Atomic uint32_t knock_count;
    _Atomic uint64_t knocks[]; /* a bit per peer */
} door;

struct shm_port {
    arena *arena;
    size_t index;
    size_t count;
    char *doors;
    size_t door_bytes;
    size_t doors_bytes;
    uint64_t offset; /* of the doors, which the pairs of rings follow */
    size_t pair_bytes;
    uint32_t bulk_bytes; /* a power of two */
    uint32_t knocks_answered;
};

typedef struct {
    wire base;
    shm_port *port;
    bell *peer_bell;
    uint64_t pair_offset;
    ring *out;
    mark written;
    mark known_read;
    relay relay;
    ring *in;
    mark read;
    const char *unread; /* of the current cell */
    size_t unread_bytes;
} shm_wire;

static door *door_of(const shm_port *port, size_t index)
{
    return (door *)(port->doors + index * port->door_bytes);
}

/* Moves `at` past a piece in the larger ring, which never wraps inside one, and returns the piece's offset. */
static uint32_t pass_piece(const shm_port *port, mark *at, size_t bytes)
{
    uint32_t offset = at->bulk_bytes & (port->bulk_bytes - 1);
    if (offset + bytes > port->bulk_bytes) {
        at->bulk_bytes += port->bulk_bytes - offset;
        offset = 0;
    }
    at->bulk_bytes += (uint32_t)round_up(bytes, LINE_BYTES);
    return offset;
}

static bool fits(const shm_wire *w, mark end)
{
    return end.cells - w->known_read.cells <= CELL_COUNT &&
           end.bulk_bytes - w->known_read.bulk_bytes <= w->port->bulk_bytes;
}

static ssize_t shm_write(wire *base, const struct iovec *parts, int part_count)
{
    shm_wire *w = (shm_wire *)base;
    size_t bytes = 0;
    for (int i = 0; i < part_count; i++)
        bytes += parts[i].iov_len;
    if (bytes > PIECE_BYTES + LINE_BYTES)
        bytes = PIECE_BYTES;

    cell *c = &w->out->cells[w->written.cells % CELL_COUNT];
    mark end = {w->written.cells + 1, w->written.bulk_bytes};
    char *dst = bytes <= CELL_DATA_BYTES ? c->data : w->out->bulk + pass_piece(w->port, &end, bytes);
    if (!fits(w, end)) {
        /* Pairs with the release in shm_skip(). */
        w->known_read = atomic_load_explicit(&w->out->read, memory_order_acquire);
        if (!fits(w, end))
            return 0;
    }
    for (size_t left = bytes; left; parts++) {
        size_t taken = size_min(left, parts->iov_len);
        if (taken > LINE_BYTES)
            relay_copy(&w->relay, parts->iov_base, taken, w->out->bulk, (size_t)(dst - w->out->bulk));
        else
            copy_bytes(parts->iov_base, taken, dst);
        dst += taken;
        left -= taken;
    }
    c->bytes = (uint32_t)bytes;
    /* Publishes the cell and its piece; pairs with the acquire in shm_show(). */
    atomic_store_explicit(&c->number, end.cells, memory_order_release);
    w->written = end;
    bell_ring(w->peer_bell);
    return (ssize_t)bytes;
}

static size_t shm_show(wire *base, const void **data)
{
    shm_wire *w = (shm_wire *)base;
    if (!w->unread_bytes) {
        const cell *c = &w->in->cells[w->read.cells % CELL_COUNT];
        /* Pairs with the release in shm_write(). */
        if (atomic_load_explicit(&c->number, memory_order_acquire) != w->read.cells + 1)
            return 0;
        w->read.cells++;
        w->unread_bytes = c->bytes;
        w->unread = c->bytes <= CELL_DATA_BYTES ? c->data : w->in->bulk + pass_piece(w->port, &w->read, c->bytes);
    }
    *data = w->unread;
    return w->unread_bytes;
}

static void shm_skip(wire *base, size_t bytes)
{
    shm_wire *w = (shm_wire *)base;
    w->unread += bytes;
    w->unread_bytes -= bytes;
    if (!w->unread_bytes) {
        /* Frees the cell; pairs with the acquire in shm_write(). */
        atomic_store_explicit(&w->in->read, w->read, memory_order_release);
        bell_ring(w->peer_bell);
    }
}

static ssize_t shm_read(wire *base, void *data, size_t bytes)
{
    const void *piece;
    size_t shown_bytes = shm_show(base, &piece);
    if (!shown_bytes)
        return 0;
    bytes = size_min(bytes, shown_bytes);
    if (bytes > LINE_BYTES)
        fold_copy(piece, bytes, false, data, NULL);
    else
        copy_bytes(piece, bytes, data);
    shm_skip(base, bytes);
    return (ssize_t)bytes;
}

static bool shm_is_flushed(wire *base)
{
    (void)base;
    return true;
}

static void shm_close(wire *base)
{
    shm_wire *w = (shm_wire *)base;
    arena_leave(w->port->arena, w->pair_offset, false);
    free(w);
}

tutti_status shm_port_open(shm_port *port, int peer, wire **out)
{
    static const wire_kind kind = {shm_write, shm_read, shm_is_flushed, shm_close, shm_show, shm_skip};
    size_t other = (size_t)peer;
    size_t low = size_min(port->index, other);
    size_t high = size_max(port->index, other);
    shm_wire *w = calloc(1, sizeof *w);
    if (!w)
        return fail_memory();
    w->pair_offset = port->offset + port->doors_bytes + (high * (high + 1) / 2 + low) * port->pair_bytes;
    void *pair;
    tutti_status status = arena_enter(port->arena, w->pair_offset, port->pair_bytes, &pair);
    if (status != TUTTI_OK) {
        free(w);
        return status;
    }
    door *d = door_of(port, other);
    w->base.kind = &kind;
    w->port = port;
    w->peer_bell = &d->bell;
    w->out = (ring *)((char *)pair + (port->index > other ? port->pair_bytes / 2 : 0));
    w->in = (ring *)((char *)pair + (port->index < other ? port->pair_bytes / 2 : 0));
    atomic_fetch_or(&d->knocks[port->index / WORD_BITS], UINT64_C(1) << port->index % WORD_BITS);
    atomic_fetch_add(&d->knock_count, 1);
    *out = &w->base;
    return TUTTI_OK;
}

int shm_port_next_knock(shm_port *port)
{
    door *d = door_of(port, port->index);
    if (likely(atomic_load(&d->knock_count) == port->knocks_answered))
        return -1;
    for (size_t word = 0; word * WORD_BITS < port->count; word++) {
        uint64_t bits = atomic_load(&d->knocks[word]);
        if (bits) {
            int bit = __builtin_ctzll(bits);
            atomic_fetch_and(&d->knocks[word], ~(UINT64_C(1) << bit));
            port->knocks_answered++;
            return (int)word * WORD_BITS + bit;
        }
    }
    return -1;
}

bell *shm_port_bell(shm_port *port)
{
    return &door_of(port, port->index)->bell;
}

tutti_status shm_port_create(arena *a, int index, int count, shm_port **out)
{
    shm_port port = {.arena = a, .index = (size_t)index, .count = (size_t)count, .bulk_bytes = 512 * KIB};
    /* About 1 MiB for all of a rank's rings, and room for two pieces wherever the ring wraps. */
    while (port.bulk_bytes * port.count > MIB && port.bulk_bytes > 4 * PIECE_BYTES)
        port.bulk_bytes /= 2;
    port.pair_bytes = round_up(2 * (sizeof(ring) + port.bulk_bytes), MAPPING_GRAIN_BYTES);
    port.door_bytes = round_up(sizeof(door) + port.count / 8, APART_BYTES);
    port.doors_bytes = round_up(port.count * port.door_bytes, MAPPING_GRAIN_BYTES);

    TRY(arena_find(a, ARENA_POST, port.doors_bytes + port.count * (port.count + 1) / 2 * port.pair_bytes,
                   &port.offset));
    TRY(arena_enter(a, port.offset, port.doors_bytes, (void **)&port.doors));
    *out = malloc(sizeof port);
    if (!*out) {
        arena_leave(a, port.offset, false);
        return fail_memory();
    }
    **out = port;
    return TUTTI_OK;
}

void shm_port_destroy(shm_port *port)
{
    if (!port)
        return;
    arena_leave(port->arena, port->offset, false);
    free(port);
}
