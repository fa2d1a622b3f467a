#include "support/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTES = 128, FILLER = 0x5a };

_Thread_local const twin_keeper *buffer_twins;

buffer buffer_create(tutti_comm *comm, size_t bytes, memory_kind kind, size_t skew_bytes)
{
    kind = buffer_twins ? MEMORY_MALLOC : kind;
    buffer b = {.model = malloc(bytes + 1), .bytes = bytes, .kind = kind, .lead_bytes = GUARD_BYTES + skew_bytes};
    b.total_bytes = b.lead_bytes + bytes + GUARD_BYTES;
    if (kind == MEMORY_MALLOC) {
        b.base = malloc(b.total_bytes);
    } else if (kind == MEMORY_HEAP) {
        CHECK_OK(tutti_alloc(comm, b.total_bytes, (void **)&b.base));
    } else {
        size_t page = (size_t)getpagesize();
        b.total_bytes = (bytes / page + 1) * page;
        b.lead_bytes = b.total_bytes - bytes;
        b.base = mmap(NULL, b.total_bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK_EQUAL(mprotect(b.base, b.total_bytes, PROT_READ | PROT_WRITE), 0);
    }
    CHECK(b.base && b.model);
    b.data = b.base + b.lead_bytes;
    memset(b.base, FILLER, b.lead_bytes);
    memset(b.data + bytes, FILLER, b.total_bytes - b.lead_bytes - bytes);
    if (buffer_twins)
        buffer_twins->create(&b);
    return b;
}

void buffer_destroy(buffer *b)
{
    if (b->twin)
        buffer_twins->destroy(b);
    if (b->kind == MEMORY_MALLOC)
        free(b->base);
    else if (b->kind == MEMORY_HEAP)
        CHECK_OK(tutti_free(b->base));
    else
        munmap(b->base, b->total_bytes + (size_t)getpagesize());
    free(b->model);
}

void buffer_clear(buffer *b)
{
    memset(b->model, FILLER, b->bytes);
}

void buffer_commit(buffer *b)
{
    if (b->kind == MEMORY_READ_ONLY)
        mprotect(b->base, b->total_bytes, PROT_READ | PROT_WRITE);
    memcpy(b->data, b->model, b->bytes);
    if (b->kind == MEMORY_READ_ONLY)
        mprotect(b->base, b->total_bytes, PROT_READ);
    if (b->twin)
        buffer_twins->upload(b);
}

static bool is_filler(const char *bytes, size_t count)
{
    return !count || (*bytes == FILLER && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static unsigned long long first_bits(const char *element, size_t bytes)
{
    unsigned long long bits = 0;
    memcpy(&bits, element, bytes < sizeof bits ? bytes : sizeof bits);
    return bits;
}

void buffer_check_guards(const buffer *b, const char *name)
{
    if (!is_filler(b->base, b->lead_bytes))
        FAIL("bytes before %s were written", name);
    if (!is_filler(b->data + b->bytes, b->total_bytes - b->lead_bytes - b->bytes))
        FAIL("bytes after %s were written", name);
}

void buffer_check(const buffer *b, const char *name, const algebra *a)
{
    if (b->twin)
        buffer_twins->download(b);
    buffer_check_guards(b, name);
    if (memcmp(b->data, b->model, b->bytes) == 0)
        return;
    size_t step = a ? a->bytes : 1;
    for (size_t at = 0; at < b->bytes; at += step)
        if (a ? !arithmetic_same(a, b->data + at, b->model + at) : b->data[at] != b->model[at])
            FAIL("%s %zu of %zu in %s is %#llx, not %#llx", a ? "element" : "byte", at / step, b->bytes / step, name,
                 first_bits(b->data + at, step), first_bits(b->model + at, step));
}
