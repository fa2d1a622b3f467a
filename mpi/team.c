#include "team.h"

#include "settings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MOST_TEAMS = 64,  /* each holds a few descriptors, which are the program's */
    EAGER_JOINS = 32, /* later ones are only for communicators that have proved long-lived */
    JOIN_SECONDS = 20 /* the ranks begin together, so one that is this late has failed */
};

/* A vote is one word, since an MPI may take more steps for several. It holds a serial, its complement, and two flags:
 * so in the OR of all votes no bit is set in both halves unless the serials differ. */
enum { SERIAL_BITS = 30, SERIAL_MASK = (1 << SERIAL_BITS) - 1 };
#define UNWILLING (INT64_C(1) << 2 * SERIAL_BITS)
#define BROKEN (UNWILLING << 1)

static struct {
    pthread_mutex_t lock;
    team *newest;
    int count;
    atomic_int joins;
    atomic_bool broken;
    MPI_Group host;
    MPI_Group world;
} teams = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local time_t join_deadline;

static time_t now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static bool idle(void *unused)
{
    (void)unused;
    native_progress();
    return join_deadline && now_seconds() > join_deadline;
}

static bool is_within(MPI_Group group, int size, MPI_Group whole)
{
    int shared_size;
    native.Group_size(whole, &shared_size);
    if (shared_size < size)
        return false;
    MPI_Group shared;
    native.Group_intersection(group, whole, &shared);
    native.Group_size(shared, &shared_size);
    native.Group_free(&shared);
    return shared_size == size;
}

static void destroy(team *t)
{
    if (tutti_comm_destroy(t->comm) != TUTTI_OK)
        fprintf(stderr, "tutti: %s\n", tutti_last_error());
    native.Group_free(&t->group);
    free(t);
}

/* The newest, since that is the one which no other rank has let go. */
static team *take_unused(MPI_Group group)
{
    pthread_mutex_lock(&teams.lock);
    team *t = teams.newest;
    for (int likeness = MPI_UNEQUAL; t; t = t->next)
        if (!t->users && native.Group_compare(group, t->group, &likeness) == MPI_SUCCESS && likeness == MPI_IDENT &&
            tutti_comm_check(t->comm) == TUTTI_OK) {
            team_hold(t);
            break;
        }
    pthread_mutex_unlock(&teams.lock);
    return t;
}

/* When the list is full, lets the oldest unused team go. */
static bool make_room(void)
{
    pthread_mutex_lock(&teams.lock);
    team **oldest = NULL;
    for (team **link = &teams.newest; teams.count >= MOST_TEAMS && *link; link = &(*link)->next)
        if (!(*link)->users)
            oldest = link;
    team *leaving = oldest ? *oldest : NULL;
    if (leaving) {
        *oldest = leaving->next;
        teams.count--;
    }
    bool has_room = teams.count < MOST_TEAMS;
    pthread_mutex_unlock(&teams.lock);
    if (leaving)
        destroy(leaving);
    return has_room;
}

/* Returns null on every rank if it failed on any. */
static tutti_comm *join_ranks(MPI_Comm comm, int rank, int size, bool on_host, bool able, int64_t *serial)
{
    struct {
        tutti_id id;
        int64_t serial; /* 0 without an id */
    } invitation = {0};
    int number = ++teams.joins;
    if (rank == 0 && (on_host ? tutti_id_create_local : tutti_id_create)(&invitation.id) == TUTTI_OK)
        invitation.serial = number % SERIAL_MASK + 1;
    native.Bcast(&invitation, sizeof invitation, MPI_BYTE, 0, comm);
    *serial = invitation.serial;

    tutti_options options = TUTTI_OPTIONS_INIT;
    options.name = comm == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "an MPI communicator";
    options.timeout_ms = settings.has_timeout ? 0 : TUTTI_FOREVER;
    options.idle = idle;
    options.flags = TUTTI_RESTLESS;
    tutti_comm *joined = NULL;
    join_deadline = now_seconds() + JOIN_SECONDS;
    if (invitation.serial && able)
        tutti_comm_join(&invitation.id, rank, size, &options, &joined);
    join_deadline = 0;

    int first_failed = joined ? size : rank;
    native.Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, comm);
    if (first_failed == size)
        return joined;
    if (first_failed == rank)
        fprintf(stderr, "tutti: %s; MPI keeps these collectives\n", able ? tutti_last_error() : "out of memory");
    tutti_comm_destroy(joined);
    return NULL;
}

/* Takes over `*group` if it succeeds. */
static reason join(MPI_Comm comm, MPI_Group *group, int size, bool on_host, team **out)
{
    int rank;
    int64_t serial;
    native.Comm_rank(comm, &rank);
    team *t = malloc(sizeof *t + 4 * (size_t)size * sizeof t->scratch[0]);
    tutti_comm *joined = join_ranks(comm, rank, size, on_host, t, &serial);
    if (!joined || !t) {
        free(t);
        teams.broken = true;
        return SET_UP_FAILED;
    }
    pthread_mutex_lock(&teams.lock);
    *t = (team){joined, rank, size, 1, comm, *group, serial, teams.newest};
    *out = teams.newest = t;
    teams.count++;
    pthread_mutex_unlock(&teams.lock);
    *group = (MPI_Group)0;
    return HANDLED;
}

static reason find_or_join(MPI_Comm comm, MPI_Group *group, int size, bool proved, team **out)
{
    team *unused = take_unused(*group);
    /* A rank of another job may not have this layer, so such a communicator gets no vote. */
    if (!unused && !is_within(*group, size, settings.network ? teams.world : teams.host))
        return SPANS_HOSTS;
    int64_t serial = unused ? unused->serial : 0;
    bool willing = (proved || teams.joins < EAGER_JOINS) && (unused || make_room());
    int64_t mine = serial | (~serial & SERIAL_MASK) << SERIAL_BITS | (teams.broken ? BROKEN : willing ? 0 : UNWILLING);
    int64_t any;
    native.Allreduce(&mine, &any, 1, native.int64, native.bor, comm);
    if (unused && !(any & any >> SERIAL_BITS & SERIAL_MASK)) {
        unused->served = comm;
        *out = unused;
        return HANDLED;
    }
    if (unused)
        team_release(unused);
    if (any & (BROKEN | UNWILLING))
        return any & BROKEN ? SET_UP_FAILED : NOT_SET_UP;
    return join(comm, group, size, is_within(*group, size, teams.host), out);
}

reason team_acquire(MPI_Comm comm, bool proved, team **out)
{
    int size;
    native.Comm_size(comm, &size);
    if (size == 1)
        return ONE_RANK;
    MPI_Group group;
    native.Comm_group(comm, &group);
    reason why = find_or_join(comm, &group, size, proved, out);
    if (group)
        native.Group_free(&group);
    return why;
}

void teams_open(void)
{
    MPI_Comm host;
    native.Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    native.Comm_group(host, &teams.host);
    native.Comm_free(&host);
    native.Comm_group(MPI_COMM_WORLD, &teams.world);
}

void teams_close(void)
{
    for (team *t; (t = teams.newest);) {
        teams.newest = t->next;
        destroy(t);
    }
    native.Group_free(&teams.host);
    native.Group_free(&teams.world);
}
