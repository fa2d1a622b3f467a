/* Types, operators and the kernels, outside any communicator. */
#include "fold/fold.h"
#include "api/check.h"
#include "device/launch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { OVERLAP_TILE_BYTES = 8192 };

size_t tutti_type_bytes(tutti_type type)
{
    return (unsigned)type < TUTTI_TYPE_COUNT ? fold_types[type].bytes : 0;
}

const char *tutti_type_name(tutti_type type)
{
    return (unsigned)type < TUTTI_TYPE_COUNT ? fold_types[type].name : NULL;
}

const char *tutti_op_name(tutti_op op)
{
    return (unsigned)op < TUTTI_OP_COUNT ? fold_op_names[op] : NULL;
}

bool tutti_op_accepts(tutti_op op, tutti_type type)
{
    return fold_accepts(type, op);
}

static tutti_status choose_kernels(void)
{
    static atomic_bool chosen;
    if (likely(atomic_load_explicit(&chosen, memory_order_acquire)))
        return TUTTI_OK;
    settings wanted;
    TRY(settings_read(&wanted));
    TRY(fold_init(wanted.isa));
    /* Publishes the tables; pairs with the acquire above. */
    atomic_store_explicit(&chosen, true, memory_order_release);
    return TUTTI_OK;
}

static tutti_status check_range(const char *name, const void *buffer, size_t held, size_t offset, size_t count,
                                tutti_type type)
{
    if (held > PTRDIFF_MAX / fold_types[type].bytes)
        return fail(TUTTI_INVALID_ARGUMENT, "%s_count of %zu x %s is more than memory can hold", name, held,
                    fold_types[type].name);
    if (offset > held || count > held - offset)
        return fail(TUTTI_INVALID_ARGUMENT, "%zu elements at offset %zu do not fit %s, which holds %zu", count, offset,
                    name, held);
    if (count && !buffer)
        return fail(TUTTI_INVALID_ARGUMENT, "%s is null, but the count is %zu", name, count);
    return TUTTI_OK;
}

static tutti_status fold_into(const fold *f, const void *src, size_t count, void *dst)
{
    const void *sources[] = {dst, src};
    return fold_run(f, &(fold_pass){.sources = sources, .source_count = 2, .ranks = 2, .count = count, .dst = dst});
}

/* Like memmove(), works away from the part of the source that it overwrites first. */
static tutti_status fold_overlapping(const fold *f, const char *src, size_t bytes, char *dst)
{
    _Alignas(LINE_BYTES) char held[OVERLAP_TILE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof held) {
        size_t piece = size_min(sizeof held, bytes - done);
        size_t at = dst < src ? done : bytes - done - piece;
        memcpy(held, src + at, piece);
        TRY(fold_into(f, held, piece / f->element_bytes, dst + at));
    }
    return TUTTI_OK;
}

static bool overlap_in_part(const char *src, const char *dst, size_t bytes)
{
    size_t distance = size_min((uintptr_t)src - (uintptr_t)dst, (uintptr_t)dst - (uintptr_t)src);
    return distance && distance < bytes;
}

static tutti_status fold_range(const fold *f, const char *src, size_t count, char *dst)
{
    size_t bytes = count * f->element_bytes;
    return overlap_in_part(src, dst, bytes) ? fold_overlapping(f, src, bytes, dst) : fold_into(f, src, count, dst);
}

/* For what no kernel takes: buffers that overlap or are not on one device. Copies what the host cannot touch. */
static tutti_status fold_staged(const fold *f, const site *where, const char *src, size_t bytes, char *dst)
{
    queue q = where->queue;
    const device_driver *driver = driver_of(q);
    char *mirror = malloc(2 * bytes);
    if (!mirror)
        return fail_memory();
    char *result = where->dst.device ? mirror + bytes : dst;
    bool failed = (where->src.device && driver->copy(q, src, bytes, mirror)) ||
                  (where->dst.device && driver->copy(q, dst, bytes, result)) || driver->drain(q) ||
                  fold_range(f, where->src.device ? mirror : src, bytes / f->element_bytes, result) ||
                  (where->dst.device && driver->copy(q, result, bytes, dst));
    failed |= driver->drain(q) != TUTTI_OK;
    free(mirror);
    return failed ? failure_last()->status : TUTTI_OK;
}

static tutti_status fold_on_device(const fold *f, const site *where, const char *src, size_t bytes, char *dst)
{
    const device *d = where->queue.device;
    launch l;
    if (where->src.device != d || where->dst.device != d || overlap_in_part(src, dst, bytes) ||
        launch_prepare(&l, where->queue, f) != TUTTI_OK)
        return fold_staged(f, where, src, bytes, dst);
    TRY(launch_add(&l, (uintptr_t[]){(uintptr_t)dst, (uintptr_t)src, (uintptr_t)dst}, 2, 1, 0, bytes));
    return launch_flush(&l);
}

tutti_status tutti_fold_on(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                           size_t dst_offset, size_t count, tutti_type type, tutti_op op, tutti_memory memory,
                           void *stream)
{
    TRY(choose_kernels());
    if ((!fold_accepts(type, op) && fold_refuse(type, op)) ||
        check_range("src", src, src_count, src_offset, count, type) ||
        check_range("dst", dst, dst_count, dst_offset, count, type) ||
        (memory != TUTTI_MEMORY_HOST && check_memory(memory)))
        return failure_prefix("fold");
    if (count == 0)
        return TUTTI_OK;
    const fold *f = &fold_builtin[type][op];
    size_t bytes = count * f->element_bytes;
    const char *from = (const char *)src + src_offset * f->element_bytes;
    char *to = (char *)dst + dst_offset * f->element_bytes;
    if (likely(memory <= TUTTI_MEMORY_HOST))
        return fold_range(f, from, count, to);
    site where;
    if (device_locate(memory, stream, (extent){from, bytes}, (extent){to, bytes}, &where) ||
        (where.queue.device ? fold_on_device(f, &where, from, bytes, to) : fold_range(f, from, count, to)))
        return failure_prefix("fold");
    return TUTTI_OK;
}

tutti_status tutti_fold(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                        size_t dst_offset, size_t count, tutti_type type, tutti_op op)
{
    return tutti_fold_on(src, src_count, src_offset, dst, dst_count, dst_offset, count, type, op, TUTTI_MEMORY_HOST,
                         NULL);
}
