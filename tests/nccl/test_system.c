/* Containers, processes and networks that get in the way. What changes a network does so on the test's own hosts. */
#include "client.h"

#include "support/process.h"

#include <arpa/inet.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void join_and_probe(member *me)
{
    ncclComm_t comm = join_world(me);
    probe(comm, me->rank, me->size);
    MUST(ncclCommDestroy(comm));
}

/* Nothing can be written, so no kill leaves a file. Names are shared across hosts, and differ within one. */
static void in_a_bare_container(member *me)
{
    CHECK_EQUAL(unshare(CLONE_NEWNS), 0);
    CHECK_EQUAL(mount("none", "/dev/shm", "tmpfs", MS_RDONLY, NULL) | mount("none", "/tmp", "tmpfs", MS_RDONLY, NULL),
                0);
    CHECK_EQUAL(sethostname(me->rank % 2 ? "odd" : "two", 3), 0);
    join_and_probe(me);
}

/* Processor time, unlike the clock's, does not grow with the machine's load. A time slice is 1 ms or more. */
static void many_ranks_on_one_core(member *me)
{
    enum { CALLS = 200 };
    cpu_set_t cores;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cores, &cores), 0);
    for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 1; core--)
        CPU_CLR(core, &cores);
    CHECK_EQUAL(sched_setaffinity(0, sizeof cores, &cores), 0);
    ncclComm_t comm = join_world(me);
    int64_t before_us = process_cpu_us();
    for (int i = 0; i < CALLS; i++)
        probe(comm, me->rank, me->size);
    CHECK_BETWEEN(process_cpu_us() - before_us, 0, CALLS * 500);
    MUST(ncclCommDestroy(comm));
}

static void waiting_is_cheap(member *me)
{
    ncclComm_t comm = join_world(me);
    int64_t before_us = process_cpu_us();
    if (me->rank == 1)
        sleep_ms(1000);
    probe(comm, me->rank, me->size);
    CHECK_BETWEEN(process_cpu_us() - before_us, 0, 50 * 1000);
    MUST(ncclCommDestroy(comm));
}

static void ignore(int signal)
{
    (void)signal;
}

static void signals_and_forks(member *me)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    ncclComm_t comm = join_world(me);
    for (int i = 0; i < 10; i++) {
        pid_t child = i % me->size == me->rank ? fork() : -1;
        if (child == 0)
            _exit(try_sum(comm, &i) != ncclInvalidArgument || ncclCommAbort(comm) != ncclSuccess);
        probe(comm, me->rank, me->size);
        int status = 0;
        while (child > 0 && waitpid(child, &status, 0) != child)
            continue;
        CHECK_EQUAL(status, 0);
    }
    MUST(ncclCommDestroy(comm));
}

/* ---- Networks ---- */

static void configure_host(const char *commands)
{
    char line[512];
    snprintf(line, sizeof line, "echo '%s' | PATH=$PATH:/usr/sbin:/sbin ip -batch -", commands);
    CHECK_EQUAL(system(line), 0); /* NOLINT(cert-env33-c) */
}

static void ipv6_and_a_bridge_with_one_address(member *me)
{
    char commands[256];
    snprintf(commands, sizeof commands,
             "address delete 10.77.0.%d/24 dev eth0\n link add name docker0 up type bridge\n"
             "address add 172.17.0.1/16 dev docker0",
             me->rank + 1);
    configure_host(commands);
    world_meet(me);
    join_and_probe(me);
    world_meet(me);
    snprintf(commands, sizeof commands, "address add 10.77.0.%d/24 dev eth0\n link delete docker0", me->rank + 1);
    configure_host(commands);
}

/* Makes a noise at each port of the world's range on which host 0 listens, and stays connected. Returns how many. */
static int make_noise(const char *noise)
{
    int heard = 0;
    for (int port = 50000; port <= 50040; port++) {
        struct sockaddr_in listener = {AF_INET, htons(port), {inet_addr("10.77.0.1")}, {0}};
        int stranger = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(stranger, (struct sockaddr *)&listener, sizeof listener) == 0)
            heard += send(stranger, noise, strlen(noise), MSG_NOSIGNAL) >= 0;
        else
            close(stranger);
    }
    return heard;
}

static void many_jobs_and_some_strangers(member *me)
{
    enum { JOBS = 32 };
    ncclUniqueId ids[JOBS];
    for (int job = 0; job < JOBS; job++)
        ids[job] = share_id(me, 0, job, NULL);
    CHECK(me->rank == 0 || (make_noise("GET / HTTP/1.1\r\n\r\n") && make_noise("abc") && make_noise("")));
    ncclComm_t comms[JOBS];
    MUST(ncclGroupStart());
    for (int job = 0; job < JOBS; job++)
        MUST(ncclCommInitRank(&comms[job], me->size, ids[job], me->rank));
    MUST(ncclGroupEnd());
    for (int job = 0; job < JOBS; job++) {
        int sum = job;
        MUST(try_sum(comms[job], &sum));
        CHECK_EQUAL(sum, job * me->size);
        MUST(ncclCommDestroy(comms[job]));
    }
}

static const world worlds[] = {
    NCCL_WORLD(in_a_bare_container, 5, HALVES),
    NCCL_WORLD(many_ranks_on_one_core, 8, SANITIZED ? 0 : PROCESSES),
    NCCL_WORLD(waiting_is_cheap, 2, SANITIZED ? 0 : PROCESSES),
    NCCL_WORLD(signals_and_forks, 3, PROCESSES),
    NCCL_WORLD(ipv6_and_a_bridge_with_one_address, 2, SPREAD),
    NCCL_WORLD(many_jobs_and_some_strangers, 2, SPREAD, .environment = "TUTTI_PORTS=50000-50040"),
};
SUITE_MAIN(worlds)
