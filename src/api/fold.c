/* Types, operators and the kernels, outside any communicator. */
#include "fold/fold.h"
#include "api/check.h"

#include <stdatomic.h>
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
    _Alignas(LINE_BYTES) char tile[OVERLAP_TILE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof tile) {
        size_t piece = size_min(sizeof tile, bytes - done);
        size_t at = dst < src ? done : bytes - done - piece;
        memcpy(tile, src + at, piece);
        TRY(fold_into(f, tile, piece / f->element_bytes, dst + at));
    }
    return TUTTI_OK;
}

static tutti_status fold_range(const fold *f, const char *src, size_t count, char *dst)
{
    size_t bytes = count * f->element_bytes;
    size_t distance = size_min((uintptr_t)src - (uintptr_t)dst, (uintptr_t)dst - (uintptr_t)src);
    return distance && distance < bytes ? fold_overlapping(f, src, bytes, dst) : fold_into(f, src, count, dst);
}

tutti_status tutti_fold(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                        size_t dst_offset, size_t count, tutti_type type, tutti_op op)
{
    TRY(choose_kernels());
    if ((!fold_accepts(type, op) && fold_refuse(type, op)) ||
        check_range("src", src, src_count, src_offset, count, type) ||
        check_range("dst", dst, dst_count, dst_offset, count, type))
        return failure_prefix("fold");
    if (count == 0)
        return TUTTI_OK;
    const fold *f = &fold_builtin[type][op];
    return fold_range(f, (const char *)src + src_offset * f->element_bytes, count,
                      (char *)dst + dst_offset * f->element_bytes);
}

tutti_status tutti_fold_on(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                           size_t dst_offset, size_t count, tutti_type type, tutti_op op, tutti_memory memory,
                           void *stream)
{
    (void)stream;
    TRY(check_memory(memory));
    return tutti_fold(src, src_count, src_offset, dst, dst_count, dst_offset, count, type, op);
}
