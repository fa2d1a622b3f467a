/* A running job: messages, floods, data connections, and who is seen to be gone in what way. */
#include "inner.h"

#include <sys/socket.h>

enum { SOME = PROCESSES | MIXED | TCP | HALVES | HOST_PAIRS, ALONE = PROCESSES | TCP | SPREAD };
#define IMPATIENT "TUTTI_HOST_TIMEOUT=3s"

typedef struct {
    job *job;
    int rank;
    atomic_int fate_news;
    atomic_int heard[WORLD_MOST_RANKS];
    atomic_int connections[WORLD_MOST_RANKS];
    atomic_int fds[WORLD_MOST_RANKS];
} listener;

static void on_fate(void *context)
{
    ((listener *)context)->fate_news++;
}

/* Every message begins with how many came before it from its sender. */
static void on_message(void *context, int from, const void *data, size_t bytes)
{
    listener *l = context;
    CHECK(bytes >= sizeof(int));
    CHECK_EQUAL(*(const int *)data, l->heard[from]++);
}

static void on_connected(void *context, int peer, int fd)
{
    listener *l = context;
    l->fds[peer] = fd;
    l->connections[peer]++;
}

static void on_exiting(void *context)
{
    note_write(((listener *)context)->rank, 1);
}

/* A world's argument is how many milliseconds rank 0 takes to attach. */
static listener *listen_in(const member *me)
{
    static const job_events events = {on_fate, on_message, on_connected, on_exiting};
    static listener listeners[2];
    listener *l = &listeners[me->rank % 2];
    l->job = join_world(me);
    l->rank = me->rank;
    if (me->argument && me->rank == 0)
        sleep_ms(*(const int *)me->argument);
    job_attach(l->job, me->rank, &events, l);
    return l;
}

static void send_series(const listener *l, int to, int count, size_t bytes)
{
    int *message = zeroed(bytes);
    for (; *message < count; ++*message)
        job_send(l->job, l->rank, to, message, bytes);
    free(message);
}

static void leave_together(member *me, const listener *l)
{
    world_meet(me);
    job_release(l->job, me->rank);
}

static void messages_arrive_in_order(member *me)
{
    listener *l = listen_in(me);
    for (int to = 0; to < me->size; to++)
        send_series(l, to, 20, to == 1 ? JOB_MESSAGE_BYTES / 8 : sizeof(int));
    for (int from = 0; from < me->size; from++)
        EVENTUALLY(l->heard[from] == 20);
    leave_together(me, l);
}

static void floods_arrive_once(member *me)
{
    listener *l = listen_in(me);
    for (int i = 0; i < 12; i++)
        job_flood(l->job, me->rank, &i, sizeof i);
    for (int from = 0; from < me->size; from++)
        EVENTUALLY(l->heard[from] == 12);
    leave_together(me, l);
}

static void messages_come_before_the_leave(member *me)
{
    listener *l = listen_in(me);
    if (me->rank == 0) {
        for (int from = 1; from < me->size; from++) {
            EVENTUALLY(job_fate(l->job, from) != FATE_ALIVE);
            CHECK_EQUAL(job_fate(l->job, from), FATE_LEFT);
            CHECK_EQUAL(l->heard[from], 50);
            CHECK_EQUAL(note_is_written(from), from % 4 == 3 && !(me->venue & (MIXED | HOST_PAIRS)));
        }
    } else {
        send_series(l, 0, 50, KIB);
    }
    if (me->rank % 4 != 3 || (me->venue & (MIXED | HOST_PAIRS)))
        job_release(l->job, me->rank);
}

static void a_writer_learns_of_a_leave(member *me)
{
    listener *l = listen_in(me);
    if (me->rank == 3) {
        job_release(l->job, 3);
        note_write(3, 1);
    } else if (me->rank == 0) {
        note_await(3);
        send_series(l, 3, 1, sizeof(int));
        EVENTUALLY(l->fate_news && job_fate(l->job, 3) == FATE_LEFT);
    }
    world_meet(me);
    if (me->rank != 3)
        job_release(l->job, me->rank);
}

/* Ranks 0, 3 and 6 of 16 start with no link between them. */
static void a_death_crosses_a_ring_that_others_left(member *me)
{
    listener *l = listen_in(me);
    if (me->rank > 6 || me->rank % 3) {
        job_release(l->job, me->rank);
        note_write(me->rank, 1);
        return;
    }
    for (int rank = 0; rank < me->size; rank++)
        if (rank > 6 || rank % 3)
            note_await(rank);
    job_flood(l->job, me->rank, &(int){0}, sizeof(int));
    EVENTUALLY(l->heard[0] && l->heard[3] && l->heard[6]);
    note_write(me->rank, 1);
    for (int rank = 0; rank <= 6; rank += 3)
        note_await(rank);
    if (me->rank == 3)
        world_signal(3, SIGKILL);
    EVENTUALLY(job_fate(l->job, 3) == FATE_DEAD);
    job_release(l->job, me->rank);
}

/* Unread input makes the kernel reset the victim's connections, which must not pass for a lost host. */
static void a_death_reaches_everyone(member *me)
{
    listener *l = listen_in(me);
    world_meet(me);
    if (me->rank == 0) {
        world_signal(1, SIGSTOP);
        job_flood(l->job, 0, &(int){0}, sizeof(int));
        sleep_ms(50);
        world_signal(1, SIGKILL);
    }
    EVENTUALLY(l->fate_news && job_fate(l->job, 1) != FATE_ALIVE);
    for (int rank = 0; rank < me->size; rank++)
        CHECK_EQUAL(job_fate(l->job, rank), rank == 1 ? FATE_DEAD : FATE_ALIVE);
    leave_together(me, l);
}

static void a_stopped_rank_with_a_full_window_is_only_late(member *me)
{
    listener *l = listen_in(me);
    world_meet(me);
    if (me->rank == 0) {
        world_signal(1, SIGSTOP);
        send_series(l, 1, 16, JOB_MESSAGE_BYTES);
        sleep_ms(5000);
        world_signal(1, SIGCONT);
    } else {
        EVENTUALLY(l->heard[0] == 16 || job_fate(l->job, 0) != FATE_ALIVE);
    }
    CHECK_EQUAL(job_fate(l->job, !me->rank), FATE_ALIVE);
    leave_together(me, l);
}

static void a_partition_is_a_loss_on_both_sides(member *me)
{
    listener *l = listen_in(me);
    world_meet(me);
    if (me->rank == 0)
        world_cut("2 3");
    for (int rank = 0; rank < me->size; rank++)
        if (rank % 4 / 2 != me->rank % 4 / 2)
            EVENTUALLY(job_fate(l->job, rank) != FATE_ALIVE);
    for (int rank = 0; rank < me->size; rank++)
        CHECK_EQUAL(job_fate(l->job, rank), rank % 4 / 2 == me->rank % 4 / 2 ? FATE_ALIVE : FATE_LOST);
    leave_together(me, l);
}

/* Rank 1 is patient. What it gets after the cut has healed is a reset, from a rank that runs on. */
static void a_host_that_gave_up_is_not_dead(member *me)
{
    setenv("TUTTI_HOST_TIMEOUT", me->rank ? "none" : "2s", 1);
    listener *l = listen_in(me);
    world_meet(me);
    if (me->rank == 0) {
        world_cut("1");
        EVENTUALLY(job_fate(l->job, 1) == FATE_LOST);
        CHECK_EQUAL(system("nsenter --target 1 --net \"$HOSTS\" heal"), 0); /* NOLINT(cert-env33-c) */
    }
    world_meet(me);
    send_series(l, !me->rank, 1, sizeof(int));
    EVENTUALLY(job_fate(l->job, !me->rank) != FATE_ALIVE);
    CHECK_EQUAL(job_fate(l->job, !me->rank), FATE_LOST);
    leave_together(me, l);
}

static void each_pair_gets_one_connection(member *me)
{
    listener *l = listen_in(me);
    const job_member *members = job_members(l->job);
    world_meet(me);
    for (int i = 0; i < 2 * me->size; i++)
        if (members[i % me->size].host != members[me->rank].host && (me->rank != 0 || i % 2))
            job_connect(l->job, me->rank, i % me->size);
    for (int other = 0; other < me->size; other++) {
        if (members[other].host == members[me->rank].host)
            continue;
        EVENTUALLY(l->connections[other]);
        CHECK_EQUAL(send(l->fds[other], &me->rank, sizeof me->rank, 0), sizeof me->rank);
        static _Thread_local bell readable;
        uint32_t ticket = bell_arm(&readable);
        CHECK_OK(job_watch(l->job, l->fds[other], &readable));
        EVENTUALLY(readable.state != ticket);
        int sender;
        CHECK_EQUAL(recv(l->fds[other], &sender, sizeof sender, 0), sizeof sender);
        CHECK_EQUAL(sender, other);
        job_descriptor_close(l->fds[other]);
    }
    world_meet(me);
    for (int other = 0; other < me->size; other++)
        CHECK_EQUAL(l->connections[other], members[other].host != members[me->rank].host);
    leave_together(me, l);
}

#define RUNNING(...) WORLD(__VA_ARGS__, .unjoined = true)

static const world worlds[] = {
    RUNNING(messages_arrive_in_order, 12, SOME),
    RUNNING(floods_arrive_once, 12, SOME),
    RUNNING(messages_come_before_the_leave, 12, SOME),
    RUNNING(messages_come_before_the_leave, 4, MIXED | TCP, .argument = &(int){50}),
    RUNNING(a_writer_learns_of_a_leave, 8, SOME),
    RUNNING(a_death_crosses_a_ring_that_others_left, 16, ALONE),
    RUNNING(a_death_reaches_everyone, 2, ALONE),
    RUNNING(a_death_reaches_everyone, 21, ALONE),
    RUNNING(a_stopped_rank_with_a_full_window_is_only_late, 2, TCP | SPREAD, .environment = IMPATIENT),
    RUNNING(a_partition_is_a_loss_on_both_sides, 12, SPREAD, .environment = IMPATIENT),
    RUNNING(a_host_that_gave_up_is_not_dead, 2, SPREAD),
    RUNNING(each_pair_gets_one_connection, 8, TCP | ON_HOSTS),
};

SUITE_MAIN(worlds)
