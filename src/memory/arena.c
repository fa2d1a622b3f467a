#include "memory/arena.h"

#include "base/failure.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The file's first bytes. */
typedef struct {
    uint64_t identity;
    uint64_t file_bytes;
    _Atomic uint64_t used_bytes;
    _Atomic uint64_t landmarks[ARENA_LANDMARK_COUNT];
} header;

struct arena {
    int fd;
    header *header;
    pthread_mutex_t lock;
    void *mappings; /* a tsearch() tree */
};

typedef struct {
    uint64_t offset;
    size_t bytes;
    void *address;
    int users;
    bool discard;
} mapping;

/* A multiple of every page size, and the span that the kernel maps around a fault. */
#define GRAIN_BYTES (64 * KIB)

tutti_status arena_adopt(int fd, arena **out)
{
    arena *a = malloc(sizeof *a);
    if (!a) {
        close(fd);
        return fail_memory();
    }
    *a = (arena){.fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    tutti_status status = arena_map(a, 0, sizeof(header), (void **)&a->header);
    if (status != TUTTI_OK) {
        close(fd);
        free(a);
        return status;
    }
    *out = a;
    return TUTTI_OK;
}

tutti_status arena_create(arena **out)
{
    /* Growing a file past the limit would raise SIGXFSZ. */
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    uint64_t file_bytes = size_min(limit.rlim_cur, UINT64_C(1) << 62);
    if (file_bytes < GRAIN_BYTES)
        return fail(TUTTI_NO_MEMORY, "the limit on file sizes leaves no room for shared memory: raise ulimit -f");
    if (sodium_init() < 0)
        return fail(TUTTI_SYSTEM_ERROR, "cannot initialise libsodium");

    int fd = memfd_create("tutti", MFD_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot create shared memory");
    header first = {.file_bytes = file_bytes, .used_bytes = GRAIN_BYTES};
    randombytes_buf(&first.identity, sizeof first.identity);
    if (ftruncate(fd, (off_t)file_bytes) != 0 || pwrite(fd, &first, sizeof first, 0) < 0) {
        tutti_status status = fail_errno("cannot size shared memory");
        close(fd);
        return status;
    }
    return arena_adopt(fd, out);
}

void arena_close(arena *a)
{
    if (!a)
        return;
    arena_unmap(a->header, sizeof(header), false);
    close(a->fd);
    free(a);
}

int arena_fd(const arena *a)
{
    return a->fd;
}

uint64_t arena_identity(const arena *a)
{
    return a->header->identity;
}

void arena_occupy(arena *a, int rank)
{
    fcntl(a->fd, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = rank, .l_len = 1});
}

bool arena_is_occupied(arena *a, int rank)
{
    struct flock probe = {.l_type = F_WRLCK, .l_start = rank, .l_len = 1};
    return fcntl(a->fd, F_GETLK, &probe) != 0 || probe.l_type != F_UNLCK;
}

tutti_status arena_reserve(arena *a, size_t bytes, uint64_t *offset)
{
    header *h = a->header;
    *offset = atomic_load(&h->used_bytes);
    do {
        if (bytes > (h->file_bytes - *offset) / GRAIN_BYTES * GRAIN_BYTES)
            return fail(TUTTI_NO_MEMORY, "no room for %zu more bytes of shared memory; ulimit -f limits it", bytes);
    } while (!atomic_compare_exchange_weak(&h->used_bytes, offset, *offset + round_up(bytes, GRAIN_BYTES)));
    return TUTTI_OK;
}

tutti_status arena_find(arena *a, arena_landmark landmark, size_t bytes, uint64_t *offset)
{
    _Atomic uint64_t *slot = &a->header->landmarks[landmark];
    uint64_t found = atomic_load(slot);
    if (!found) {
        TRY(arena_reserve(a, bytes, offset));
        if (atomic_compare_exchange_strong(slot, &found, *offset))
            return TUTTI_OK;
    }
    *offset = found;
    return TUTTI_OK;
}

tutti_status arena_map(arena *a, uint64_t offset, size_t bytes, void **address)
{
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, a->fd, (off_t)offset);
    if (mapped == MAP_FAILED)
        return fail_errno("cannot map %zu bytes of shared memory", bytes);
    madvise(mapped, bytes, MADV_DONTFORK);
    *address = mapped;
    return TUTTI_OK;
}

void arena_unmap(void *address, size_t bytes, bool discard)
{
    if (discard)
        madvise(address, bytes, MADV_REMOVE);
    munmap(address, bytes);
}

static int compare_mappings(const void *left, const void *right)
{
    const mapping *a = left;
    const mapping *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static mapping *find_mapping(arena *a, uint64_t offset)
{
    mapping **found = tfind(&(mapping){.offset = offset}, &a->mappings, compare_mappings);
    return found ? *found : NULL;
}

static mapping *add_mapping(arena *a, uint64_t offset, size_t bytes)
{
    void *address = NULL;
    if (arena_map(a, offset, bytes, &address) != TUTTI_OK)
        return NULL;
    mapping *m = malloc(sizeof *m);
    if (m)
        *m = (mapping){.offset = offset, .bytes = bytes, .address = address};
    if (m && tsearch(m, &a->mappings, compare_mappings))
        return m;
    free(m);
    arena_unmap(address, bytes, false);
    fail_memory();
    return NULL;
}

tutti_status arena_enter(arena *a, uint64_t offset, size_t bytes, void **address)
{
    pthread_mutex_lock(&a->lock);
    mapping *m = find_mapping(a, offset);
    if (m || (m = add_mapping(a, offset, bytes))) {
        m->users++;
        *address = m->address;
    }
    pthread_mutex_unlock(&a->lock);
    return m ? TUTTI_OK : failure_last()->status;
}

void arena_leave(arena *a, uint64_t offset, bool discard)
{
    pthread_mutex_lock(&a->lock);
    mapping *m = find_mapping(a, offset);
    m->discard |= discard;
    if (--m->users == 0) {
        tdelete(m, &a->mappings, compare_mappings);
        arena_unmap(m->address, m->bytes, m->discard);
        free(m);
    }
    pthread_mutex_unlock(&a->lock);
}
