#include "boot/table.h"

#include <string.h>

static size_t members_bytes(int size)
{
    return round_up((size_t)size * sizeof(job_member), sizeof(uint64_t));
}

size_t table_bytes(int size, int host_count)
{
    return members_bytes(size) + (size_t)size * sizeof(table_place) + (size_t)host_count * sizeof(table_host);
}

table table_view(void *block, int size)
{
    return (table){
        .members = block,
        .places = (table_place *)((char *)block + members_bytes(size)),
        .hosts = (table_host *)((char *)block + table_bytes(size, 0)),
    };
}

tutti_status table_map(arena *a, int size, shared_table *out)
{
    size_t fates_bytes = round_up((size_t)size, LINE_BYTES);
    size_t bytes = 2 * fates_bytes + table_bytes(size, size);
    uint64_t offset;
    void *mapping;
    TRY(arena_find(a, ARENA_JOB, bytes, &offset));
    TRY(arena_map(a, offset, bytes, &mapping));
    *out = (shared_table){
        .mapping = mapping,
        .bytes = bytes,
        .table = table_view((char *)mapping + 2 * fates_bytes, size),
        .rank_fates = mapping,
        .process_fates = (_Atomic uint8_t *)mapping + fates_bytes,
    };
    return TUTTI_OK;
}

void table_unmap(shared_table *t)
{
    if (t->mapping)
        arena_unmap(t->mapping, t->bytes, false);
}

static bool is_sound(const table *t, int size, size_t bytes)
{
    int host_count = 0;
    for (int rank = 0; rank < size; rank++) {
        job_member m = t->members[rank];
        if (m.host < 0 || m.host > host_count || m.process < 0 || m.process > rank ||
            t->members[m.process].process != m.process || t->members[m.process].host != m.host)
            return false;
        host_count += m.host == host_count;
    }
    for (int host = 0; host < host_count; host++)
        if (t->hosts[host].name[HOST_NAME_BYTES - 1])
            return false;
    return bytes == table_bytes(size, host_count);
}

tutti_status table_store(arena *a, int size, const void *block, size_t bytes)
{
    shared_table t;
    TRY(table_map(a, size, &t));
    memcpy(t.table.members, block, size_min(bytes, table_bytes(size, size)));
    bool sound = is_sound(&t.table, size, bytes);
    table_unmap(&t);
    return sound ? TUTTI_OK : fail(TUTTI_SYSTEM_ERROR, "the id's creator sent a table of ranks that makes no sense");
}
