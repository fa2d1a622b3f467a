/* Joining: what it agrees on, how it fails, and what a listener does with strangers. */
#include "inner.h"

#include "boot/id.h"
#include "boot/inquiry.h"

#include <sched.h>
#include <sys/resource.h>

enum { SOME = PROCESSES | MIXED | TCP | HALVES, NOBODY = 65534 };

static tutti_status try_join(const tutti_id *id, int rank, int size, uint64_t terms, int64_t timeout_ms)
{
    job *j;
    tutti_status status = finish_join(start_join(id, rank, size, terms, timeout_ms), &j);
    if (status == TUTTI_OK)
        job_release(j, rank);
    return status;
}

static void all_agree_on_who_is_where(member *me)
{
    int sockets = process_descriptors("socket:");
    job *j = join_world(me);
    if (me->rank == 0)
        note_write(0, (int64_t)job_identity(j));
    CHECK_EQUAL(job_identity(j), note_await(0));
    CHECK_EQUAL(job_size(j), me->size);
    for (int rank = 0; rank < me->size; rank++) {
        job_member m = job_members(j)[rank];
        CHECK_EQUAL(m.host, venue_host(me->venue, rank, me->size));
        CHECK_EQUAL(m.process, me->venue & (MIXED | HOST_PAIRS) ? rank / 2 * 2 : rank);
        CHECK_EQUAL(m.pid, world_pid(rank));
        CHECK(!(me->venue & ON_HOSTS) || job_host_name(j, m.host)[4] == '0' + m.host);
    }
    int host = job_members(j)[me->rank].host;
    if (me->rank == 0 || host != job_members(j)[0].host)
        note_write(1 + host, (int64_t)arena_identity(job_arena(j)));
    CHECK_EQUAL(arena_identity(job_arena(j)), note_await(1 + host));
    /* Two links for each power of two, and the doors. */
    int most = sockets + 2 * (32 - __builtin_clz((unsigned)me->size)) + 4;
    EVENTUALLY(process_descriptors("socket:") <= most);
    world_meet(me);
    job_release(j, me->rank);
    process_check_released(sockets);
}

static void one_thread_joins_many_ranks_of_many_jobs(member *me)
{
    enum { JOBS = 32, SIZE = 3 };
    (void)me;
    joining *joins[JOBS][SIZE];
    job *jobs[JOBS][SIZE];
    int sockets = process_descriptors("socket:");
    for (int i = 0; i < JOBS; i++) {
        tutti_id id;
        CHECK_OK(tutti_id_create(&id));
        for (int rank = 0; rank < SIZE; rank++)
            joins[i][rank] = start_join(&id, rank, SIZE, 0, TUTTI_FOREVER);
    }
    for (int i = 0; i < JOBS * SIZE; i++) {
        CHECK_OK(finish_join(joins[i / SIZE][i % SIZE], &jobs[i / SIZE][i % SIZE]));
        for (int other = 0; other < i; other++)
            CHECK_EQUAL(job_identity(jobs[i / SIZE][i % SIZE]) == job_identity(jobs[other / SIZE][other % SIZE]),
                        i / SIZE == other / SIZE);
    }
    for (int i = 0; i < JOBS * SIZE; i++)
        job_release(jobs[i / SIZE][i % SIZE], i % SIZE);
    process_check_released(sockets);
}

static void missing_ranks_are_named(member *me)
{
    joining *j = start_join(me->id, 2 * me->rank, 2 * me->size, 0, me->rank == 1 ? 2000 : TUTTI_FOREVER);
    CHECK_STATUS(finish_join(j, NULL), TUTTI_TIMEOUT, "waited 2 s", "rank 1", "rank 3", "rank 5 to join");
    CHECK_BLAMES(3);
    CHECK(!blames(2));
    world_meet(me);
}

static void a_rank_claimed_twice_is_named(member *me)
{
    CHECK_STATUS(try_join(me->id, me->rank == 3 ? 1 : me->rank, 4, 0, TUTTI_FOREVER), TUTTI_MISMATCH,
                 "rank 1 was claimed twice");
    world_meet(me);
}

static void another_size_is_named(member *me)
{
    CHECK_STATUS(try_join(me->id, me->rank, me->size + (me->rank == 2), 0, TUTTI_FOREVER), TUTTI_MISMATCH, "rank 2",
                 "size 4", "size 5");
    world_meet(me);
}

static void other_terms_are_named(member *me)
{
    CHECK_STATUS(try_join(me->id, me->rank, me->size, me->rank == 2, TUTTI_FOREVER), TUTTI_MISMATCH, "rank 2",
                 "TUTTI_TUNE");
    world_meet(me);
}

/* The arena comes after the creator's welcome. */
static joining *start_and_be_heard(const member *me)
{
    joining *j = start_join(me->id, me->rank, me->size + 1, 0, TUTTI_FOREVER);
    EVENTUALLY(process_descriptors("memfd:tutti") > 0);
    return j;
}

static void a_death_fails_the_join(member *me)
{
    int victim = *(const int *)me->argument;
    joining *j = start_and_be_heard(me);
    world_meet(me);
    if (me->rank == victim)
        world_signal(victim, SIGKILL);
    CHECK_STATUS(finish_join(j, NULL), TUTTI_RANK_FAILED, victim ? "rank 2" : "the id's creator", "died");
    world_meet(me);
}

static void a_cancel_fails_the_join(member *me)
{
    joining *j = start_join(me->id, me->rank, me->size + 1, 0, TUTTI_FOREVER);
    if (me->rank == 1)
        joining_cancel(j);
    else
        CHECK_STATUS(finish_join(j, NULL), TUTTI_ABORTED, "rank 1", "cancelled");
    world_meet(me);
}

static void a_stopped_creator_is_not_waited_for(member *me)
{
    if (me->rank == 1) {
        world_signal(0, SIGSTOP);
        CHECK_STATUS(try_join(me->id, 1, 2, 0, 200), TUTTI_TIMEOUT, "the id's creator", "no answer");
        world_signal(0, SIGCONT);
    }
    world_meet(me);
}

static void an_ended_rank_fails_later_joins(member *me)
{
    if (me->rank == 0)
        job_id_rank_ended(me->id, 2);
    CHECK_STATUS(try_join(me->id, me->rank, 3, 0, TUTTI_FOREVER), TUTTI_RANK_FAILED, "rank 2 ended before it joined");
    world_meet(me);
}

static void bad_ids_are_refused(member *me)
{
    settings s;
    joining *j;
    tutti_id id = {{0}};
    CHECK_OK(settings_read(&s));
    CHECK_REFUSED(joining_start(&id, 0, 1, 0, 1, &s, NULL, &j), "tutti_id_create");
    id = *me->id;
    id.internal[offsetof(id_fields, version)]++;
    CHECK_STATUS(joining_start(&id, 0, 1, 0, 1, &s, NULL, &j), TUTTI_MISMATCH, "wire version 2");
    id = *me->id;
    id.internal[offsetof(id_fields, key)]++;
    CHECK_STATUS(try_join(&id, 0, 1, 0, TUTTI_FOREVER), TUTTI_RANK_FAILED, "does not know this job");
    CHECK_OK(try_join(me->id, 0, 1, 0, TUTTI_FOREVER));
    CHECK_STATUS(try_join(me->id, 0, 1, 0, TUTTI_FOREVER), TUTTI_RANK_FAILED, "is done with this id");
}

static int knock(const tutti_id *id, bool by_tcp, const void *data, size_t bytes)
{
    id_fields fields;
    CHECK_OK(id_unpack(id, &fields));
    address places[ADDRESS_LIST_MOST] = {address_local(fields.door)};
    CHECK(!by_tcp || address_list_unpack(&fields.addresses, places) > 0);
    int fd = socket(places->any.sa_family, SOCK_STREAM, 0);
    CHECK_EQUAL(connect(fd, &places->any, address_bytes(places)), 0);
    CHECK_EQUAL(send(fd, data, bytes, MSG_NOSIGNAL), bytes);
    return fd;
}

static verdict hear_answer(int fd, handshake *h)
{
    greeting g;
    CHECK_EQUAL(recv(fd, &g, sizeof g, MSG_WAITALL), sizeof g);
    handshake_hear(h, &g);
    return g.verdict;
}

static void play_strangers(const tutti_id *id, bool by_tcp)
{
    static const char request[] =
        "GET /metrics HTTP/1.1\r\nHost: localhost\r\nUser-Agent: probe\r\nAccept: */*\r\n\r\n";
    char byte;
    CHECK(recv(knock(id, by_tcp, request, sizeof request), &byte, 1, 0) <= 0);
    knock(id, by_tcp, "abc", 3);

    id_fields fields;
    CHECK_OK(id_unpack(id, &fields));
    handshake wrong_key = {.intent = {.name = id_name(&fields), .to = -1}};
    greeting g = handshake_say(&wrong_key, VERDICT_GO);
    int fd = knock(id, by_tcp, &g, sizeof g);
    CHECK_EQUAL(hear_answer(fd, &wrong_key), VERDICT_GO);
    g = handshake_say(&wrong_key, VERDICT_GO);
    CHECK_EQUAL(send(fd, &g, sizeof g, 0), sizeof g);
    CHECK_EQUAL(hear_answer(fd, &wrong_key), VERDICT_SECRET);

    g.version++;
    CHECK_EQUAL(hear_answer(knock(id, by_tcp, &g, sizeof g), &wrong_key), VERDICT_VERSION);
    for (int i = 0; i < 150; i++)
        knock(id, by_tcp, "", 0);
}

static void strangers_are_dropped(member *me)
{
    if (me->rank == 1) {
        play_strangers(me->id, false);
        play_strangers(me->id, true);
    }
    world_meet(me);
    CHECK_OK(try_join(me->id, me->rank, me->size, 0, TUTTI_FOREVER));
    CHECK(me->rank == 1 || process_descriptors("socket:") < 80);
    world_meet(me);
}

static void the_creator_minds_its_descriptors(member *me)
{
    bool may_raise = *(const bool *)me->argument;
    if (me->rank == 0)
        CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, may_raise ? 1024 : 20}), 0);
    world_meet(me);
    if (me->rank != 0 && may_raise)
        CHECK_OK(try_join(me->id, me->rank - 1, me->size - 1, 0, TUTTI_FOREVER));
    else if (me->rank != 0)
        CHECK_STATUS(try_join(me->id, me->rank - 1, me->size - 1, 0, TUTTI_FOREVER), TUTTI_SYSTEM_ERROR, "ulimit -n");
    world_meet(me);
}

static void ranks_on_one_core_are_crowded(member *me)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    if (me->rank == 0)
        note_write(0, sched_getcpu());
    CPU_SET(note_await(0), &one);
    CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    job *j = join_world(me);
    CHECK(job_is_crowded(j));
    job_release(j, me->rank);
}

static void answer_at_length(uint64_t token)
{
    char *text = memset(zeroed(MIB + 1), 'x', MIB);
    inquiry_answer(token, text);
    free(text);
}

static void a_process_answers_its_owner(member *me)
{
    if (me->rank == 0)
        CHECK_OK(inquiry_listen(answer_at_length));
    world_meet(me);
    char *text;
    for (int i = 0; me->rank == 1 && i < 20; i++) {
        CHECK_OK(inquiry_ask(world_pid(0), SOON_MS, &text));
        CHECK_EQUAL(strspn(text, "x"), MIB);
        free(text);
    }
    if (me->rank == 1) {
        CHECK_REFUSED(inquiry_ask(getpid(), SOON_MS, &text), "does not run Tutti");
        world_signal(0, SIGSTOP);
        CHECK_STATUS(inquiry_ask(world_pid(0), 100, &text), TUTTI_TIMEOUT, "stopped");
        world_signal(0, SIGCONT);
    }
    world_meet(me);
}

/* Runs where the tests are root. */
static void another_user_is_turned_away(member *me)
{
    if (me->rank == 0)
        CHECK_OK(inquiry_listen(answer_at_length));
    world_meet(me);
    if (me->rank == 1) {
        char *text;
        CHECK_EQUAL(setuid(NOBODY), 0);
        CHECK_REFUSED(inquiry_ask(world_pid(0), SOON_MS, &text), "its own user");
        /* A stranger that is let in gets an answer to this. */
        greeting g = handshake_say(&(handshake){0}, VERDICT_GO);
        int fd = knock(me->id, false, "", 0);
        send(fd, &g, sizeof g, MSG_NOSIGNAL);
        CHECK(recv(fd, &g, sizeof g, 0) <= 0);
    }
    world_meet(me);
}

#define JOINING(...) WORLD(__VA_ARGS__, .unjoined = true)

static const world worlds[] = {
    JOINING(all_agree_on_who_is_where, 1, PROCESSES),
    JOINING(all_agree_on_who_is_where, 5, SOME | ON_HOSTS),
    JOINING(all_agree_on_who_is_where, 40, PROCESSES | TCP | SPREAD),
    JOINING(one_thread_joins_many_ranks_of_many_jobs, 1, PROCESSES | TCP),
    JOINING(missing_ranks_are_named, 3, MIXED | HALVES),
    JOINING(a_rank_claimed_twice_is_named, 4, SOME),
    JOINING(another_size_is_named, 4, SOME),
    JOINING(other_terms_are_named, 4, SOME),
    JOINING(a_death_fails_the_join, 3, PROCESSES | SPREAD, .argument = &(int){0}),
    JOINING(a_death_fails_the_join, 3, PROCESSES | SPREAD, .argument = &(int){2}),
    JOINING(a_cancel_fails_the_join, 3, PROCESSES | SPREAD),
    JOINING(a_stopped_creator_is_not_waited_for, 2, PROCESSES | SPREAD),
    JOINING(an_ended_rank_fails_later_joins, 2, PROCESSES),
    JOINING(bad_ids_are_refused, 1, PROCESSES),
    JOINING(strangers_are_dropped, 3, PROCESSES | TCP),
    JOINING(the_creator_minds_its_descriptors, 33, PROCESSES, .argument = &(bool){true}),
    JOINING(the_creator_minds_its_descriptors, 33, PROCESSES, .argument = &(bool){false}),
    JOINING(ranks_on_one_core_are_crowded, 2, SOME),
    JOINING(a_process_answers_its_owner, 2, PROCESSES),
    JOINING(another_user_is_turned_away, 3, HALVES),
};

SUITE_MAIN(worlds)
