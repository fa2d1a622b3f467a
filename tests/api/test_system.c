/* Living beside the rest of a program and its system: containers, signals, fork, and few cores. */
#include "support/oracle.h"
#include "support/process.h"
#include "support/suite.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void join_and_probe(member *me)
{
    CHECK_OK(tutti_comm_join(me->id, me->rank, me->size, NULL, &me->comm));
    oracle_probe(me->comm, me->rank, me->size);
}

/* ---- Containers ---- */

/* With nowhere to write a file, none can fill up or be left behind. */
static void no_file_system_is_needed(member *me)
{
    static const char *const folders[] = {"/dev/shm", "/tmp", "/run"};
    CHECK_EQUAL(unshare(CLONE_NEWNS), 0);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        CHECK_EQUAL(mount("none", folders[i], "tmpfs", MS_RDONLY, "size=4k"), 0);
    join_and_probe(me);
    CHECK_EQUAL(tutti_host_count(me->comm), 2);
}

/* Ranks that share a host have different names, and ranks with one name are on different hosts. */
static void host_names_do_not_matter(member *me)
{
    CHECK_EQUAL(sethostname(me->rank % 2 ? "alpha" : "gamma", 5), 0);
    join_and_probe(me);
    CHECK_EQUAL(tutti_host_count(me->comm), 2);
    tutti_comm *part;
    CHECK_OK(tutti_comm_split(me->comm, me->rank / 2, 0, &part));
    CHECK_EQUAL(tutti_host_count(part), 1);
    CHECK_OK(tutti_comm_destroy(part));
}

/* ---- Processor time ---- */

static void waiting_costs_no_processor(member *me)
{
    enum { WAIT_MS = 2000 };
    CHECK_OK(tutti_barrier(me->comm, NULL));
    tutti_request *request = me->rank == 2 ? request_of(me->comm, TUTTI_NONBLOCKING) : NULL;
    int64_t start = process_cpu_us();
    sleep_ms(me->rank == 0 ? WAIT_MS : 0);
    CHECK_OK(tutti_barrier(me->comm, request));
    sleep_ms(request ? WAIT_MS : 0);
    CHECK_OK(request ? request_finish(request) : TUTTI_OK);
    CHECK_BETWEEN(process_cpu_us() - start, 0, WAIT_MS * 1000 / (SANITIZED ? 20 : 100));
}

/* A rank that spun away its time slice would use a millisecond or more of processor time for each call. */
static void ranks_on_one_core_yield(member *me)
{
    enum { CALLS = SCALED(300) };
    if (me->rank == 0)
        note_write(0, sched_getcpu());
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(note_await(0), &one);
    CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
    join_and_probe(me);
    int64_t start = process_cpu_us();
    for (int i = 0; i < CALLS; i++)
        CHECK_EQUAL(sum_of(me->comm, 1), me->size);
    CHECK_BETWEEN((process_cpu_us() - start) / CALLS, 0, SANITIZED ? 2000 : 400);
}

/* ---- Signals ---- */

static void ignore(int signal)
{
    (void)signal;
}

static void signals_disturb_nothing(member *me)
{
    CHECK_EQUAL(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL), 0);
    CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL), 0);
    join_and_probe(me);
    uint64_t random = random_seed();
    for (int i = 0; i < SCALED(30); i++) {
        trial t = trial_draw_any(me->size, MIB, &random);
        oracle_run(me, &t, 1);
    }
    tutti_request_options options = {sizeof options, .timeout_ms = 300};
    tutti_request *request;
    CHECK_OK(tutti_request_create(me->comm, &options, &request));
    world_meet(me);
    if (me->rank == 0) {
        int64_t start = now_ms();
        CHECK_OK(tutti_barrier(me->comm, request));
        tutti_status status = tutti_request_wait_for(request, 50);
        CHECK(status == TUTTI_PENDING || now_ms() - start >= 299);
        CHECK_BETWEEN(now_ms() - start, 49, SOON_MS);
        CHECK_STATUS(tutti_request_wait(request), TUTTI_TIMEOUT);
        CHECK_BETWEEN(now_ms() - start, 299, SOON_MS);
    }
    CHECK_EQUAL(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
    world_meet(me);
    tutti_request_destroy(request);
}

/* No handler is installed, and a signal that the program blocks is not taken by one of the library's threads. */
static void signals_stay_the_programs(member *me)
{
    struct sigaction before[32];
    for (int signal = 1; signal < 32; signal++)
        sigaction(signal, NULL, &before[signal]);
    join_and_probe(me);
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    CHECK_OK(tutti_barrier(me->comm, request));
    CHECK_OK(request_finish(request));
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction after;
        sigaction(signal, NULL, &after);
        CHECK(after.sa_handler == before[signal].sa_handler);
    }
    sigset_t usr1;
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    sigprocmask(SIG_BLOCK, &usr1, NULL);
    world_signal(me->rank, SIGUSR1);
    sleep_ms(10);
    CHECK_EQUAL(sigwaitinfo(&usr1, NULL), SIGUSR1);
}

/* ---- Fork ---- */

/* Children end by exit(), as a data loader's do, which runs the library's handlers in them. */
static void fork_during_traffic(member *me)
{
    uint64_t random = random_seed();
    tutti_request *request = request_of(me->comm, TUTTI_NONBLOCKING);
    for (int i = 0; i < SCALED(10); i++) {
        trial t = trial_draw_any(me->size, MIB, &random);
        role *p = role_create(&t, me->comm);
        role_fill(p);
        CHECK_OK(role_call(p, request));
        pid_t child = fork();
        if (child == 0) {
            CHECK_EQUAL(process_descriptors("memfd:tutti"), 0);
            (SANITIZED ? _exit : exit)(EXIT_SUCCESS);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK_OK(tutti_request_wait(request));
        role_check(p);
        role_destroy(p);
    }
    CHECK_OK(tutti_request_destroy(request));
}

static void a_child_does_not_hide_its_parents_death(member *me)
{
    oracle_probe(me->comm, me->rank, me->size);
    world_meet(me);
    if (me->rank == 1) {
        if (fork() == 0) {
            alarm(120);
            note_await(0);
            note_write(1, 0);
            _exit(EXIT_SUCCESS);
        }
        world_signal(me->rank, SIGKILL);
    }
    CHECK_STATUS(tutti_barrier(me->comm, NULL), TUTTI_RANK_FAILED);
    CHECK_BLAMES(1);
    world_meet(me);
    note_write(0, 0);
    note_await(1);
}

static void a_child_can_make_its_own_world(member *me)
{
    oracle_probe(me->comm, me->rank, me->size);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        tutti_id id;
        tutti_comm *comm;
        CHECK_OK(tutti_id_create(&id));
        CHECK_OK(tutti_comm_join(&id, 0, 1, NULL, &comm));
        tutti_request *request = request_of(comm, TUTTI_NONBLOCKING);
        CHECK_OK(tutti_barrier(comm, request));
        CHECK_OK(request_finish(request));
        CHECK_OK(tutti_comm_destroy(comm));
        _exit(EXIT_SUCCESS);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    oracle_probe(me->comm, me->rank, me->size);
}

static atomic_bool heap_is_busy;

static void *keep_the_heap_busy(void *unknown)
{
    while (heap_is_busy)
        CHECK_REFUSED(tutti_free(unknown), "tutti_alloc");
    return NULL;
}

static void a_child_can_free_while_its_parent_uses_the_heap(member *me)
{
    void *memory;
    pthread_t thread;
    CHECK_OK(tutti_alloc(me->comm, 1, &memory));
    heap_is_busy = true;
    CHECK_EQUAL(pthread_create(&thread, NULL, keep_the_heap_busy, me), 0);
    for (int i = 0, status; i < SCALED(200); i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(SOON_MS / 1000);
            _exit(tutti_free(memory));
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    heap_is_busy = false;
    pthread_join(thread, NULL);
    CHECK_OK(tutti_free(memory));
}

#define SOME (PROCESSES | TCP | HALVES)

static const world worlds[] = {
    WORLD(no_file_system_is_needed, 4, HALVES, .unjoined = true),
    WORLD(host_names_do_not_matter, 4, HALVES, .unjoined = true),
    WORLD(waiting_costs_no_processor, 3, PROCESSES | UCX | HALVES),
    WORLD(ranks_on_one_core_yield, 8, SOME, .unjoined = true),
    WORLD(signals_disturb_nothing, 3, SOME | UCX, .unjoined = true),
    WORLD(signals_stay_the_programs, 2, SOME | UCX, .unjoined = true),
    WORLD(fork_during_traffic, 3, SOME),
    WORLD(a_child_does_not_hide_its_parents_death, 3, APART),
    WORLD(a_child_can_make_its_own_world, 2, PROCESSES | TCP),
    WORLD(a_child_can_free_while_its_parent_uses_the_heap, 1, PROCESSES),
};

SUITE_MAIN(worlds)
