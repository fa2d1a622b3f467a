#include "boot/roster.h"

#include "boot/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

void roster_free(roster *r)
{
    free(r->holders);
    free(r->cores);
    r->holders = NULL;
    r->cores = NULL;
}

/* The creator holds a descriptor for each process until all have joined. */
static void make_room_for_descriptors(int size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)size > limit.rlim_cur / 2) {
        limit.rlim_cur = size_min(limit.rlim_max, limit.rlim_cur + (rlim_t)size);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static tutti_status begin(roster *r, const claim *c)
{
    *r = (roster){
        .size = c->size,
        .first_rank = c->rank,
        .terms = c->terms,
        .holders = calloc((size_t)c->size, sizeof(guest *)),
        .cores = calloc((size_t)c->size, sizeof *r->cores),
    };
    make_room_for_descriptors(c->size);
    return r->holders && r->cores ? TUTTI_OK : fail(TUTTI_NO_MEMORY, "the id's creator is out of memory");
}

tutti_status roster_claim(roster *r, guest *g, const claim *c)
{
    if (c->size < 1 || c->size > TUTTI_MAX_RANKS || c->rank < 0 || c->rank >= c->size)
        return fail(TUTTI_INVALID_ARGUMENT, "a process claimed rank %d of %d", c->rank, c->size);
    if (!r->size)
        TRY(begin(r, c));
    if (c->size != r->size || c->terms != r->terms) {
        if (c->size != r->size)
            fail_rank(TUTTI_MISMATCH, c->rank, "rank %d joined with size %d, but rank %d with size %d", c->rank,
                      c->size, r->first_rank, r->size);
        else
            fail_rank(TUTTI_MISMATCH, c->rank, "rank %d forces other algorithms than rank %d: set TUTTI_TUNE alike",
                      c->rank, r->first_rank);
        return failure_blame(r->first_rank);
    }
    if (r->holders[c->rank])
        return fail_rank(TUTTI_MISMATCH, c->rank, "rank %d was claimed twice", c->rank);
    r->holders[c->rank] = g;
    r->cores[c->rank] = c->cores;
    r->cores[c->rank].rank = (uint16_t)c->rank;
    r->claimed++;
    if (!g->rank_count++ || c->rank < g->lowest_rank)
        g->lowest_rank = c->rank;
    return TUTTI_OK;
}

static int by_arena_and_rank(const void *left, const void *right)
{
    const guest *a = *(guest *const *)left;
    const guest *b = *(guest *const *)right;
    if (a->card.arena != b->card.arena)
        return a->card.arena < b->card.arena ? -1 : 1;
    return a->lowest_rank - b->lowest_rank;
}

tutti_status roster_find_hosts(roster *r, int *host_count)
{
    size_t bytes = (size_t)r->size * sizeof(guest *);
    guest **sorted = malloc(bytes);
    if (!sorted)
        return fail_memory();
    memcpy(sorted, r->holders, bytes);
    qsort(sorted, (size_t)r->size, sizeof(guest *), by_arena_and_rank);
    for (int i = 0; i < r->size; i++)
        sorted[i]->host_leader =
            i && sorted[i]->card.arena == sorted[i - 1]->card.arena ? sorted[i - 1]->host_leader : sorted[i];
    free(sorted);

    *host_count = 0;
    for (int rank = 0; rank < r->size; rank++) {
        guest *g = r->holders[rank];
        g->host = rank == g->host_leader->lowest_rank ? (*host_count)++ : g->host_leader->host;
    }
    return TUTTI_OK;
}

tutti_status roster_make_table(roster *r, int host_count, void **block)
{
    *block = calloc(1, table_bytes(r->size, host_count));
    if (!*block)
        return fail_memory();
    table t = table_view(*block, r->size);
    for (int rank = 0; rank < r->size; rank++) {
        const guest *g = r->holders[rank];
        t.members[rank] = (job_member){g->host, g->lowest_rank, (int)g->card.pid};
        t.places[rank] = (table_place){g->card.door, g->addresses.port};
        memcpy(t.hosts[g->host].name, g->host_leader->card.host, HOST_NAME_BYTES);
        t.hosts[g->host].addresses = g->host_leader->addresses;
    }
    cores_judge(r->cores, r->size);
    for (int i = 0; i < r->size; i++)
        t.hosts[t.members[r->cores[i].rank].host].spare_core_count = r->cores[i].spare_count;
    return TUTTI_OK;
}

static bool is_late(const roster *r, int rank)
{
    const guest *g = r->holders[rank];
    return r->claimed < r->size ? !g : !g->has_card || g->awaited;
}

tutti_status roster_blame_the_late(const roster *r, int64_t waited_ms)
{
    enum { MOST_NAMED = 8 };
    int named[MOST_NAMED];
    char names[MOST_NAMED * sizeof ", rank 65535" + sizeof " and 65535 more"] = "";
    int count = 0;
    size_t length = 0;
    for (int rank = 0; rank < r->size; rank++) {
        if (!is_late(r, rank) || count++ >= MOST_NAMED)
            continue;
        named[count - 1] = rank;
        length += (size_t)snprintf(names + length, sizeof names - length, "%srank %d", length ? ", " : "", rank);
    }
    if (count > MOST_NAMED)
        snprintf(names + length, sizeof names - length, " and %d more", count - MOST_NAMED);
    fail(TUTTI_TIMEOUT, "waited %g s for %s to %s", (double)waited_ms / 1000, names,
         r->claimed < r->size ? "join" : "finish joining");
    for (int i = 0; i < count && i < MOST_NAMED; i++)
        failure_blame(named[i]);
    return TUTTI_TIMEOUT;
}
