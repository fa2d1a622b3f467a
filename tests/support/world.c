#include "support/world.h"

#include "support/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 300, HOST_COUNT = 4 };

/* What all processes of a world share. */
static struct {
    tutti_id id;
    atomic_bool has_id;
    atomic_bool was_cut;
    struct {
        atomic_int pid;
        atomic_int meetings;
        atomic_bool killed;
        char activity[DOING_BYTES];
    } ranks[WORLD_MOST_RANKS];
    struct {
        atomic_bool written;
        _Atomic int64_t value;
    } notes[WORLD_NOTES];
} * board;

/* UCX's hooks on memory calls crash ThreadSanitizer as a thread ends. */
#if SANITIZED
#define UCX_HOOKS " UCX_MEM_EVENTS=no"
#else
#define UCX_HOOKS ""
#endif

static const struct {
    const char *name;
    int threads; /* of a process */
    const char *environment;
} venues[] = {
    {"threads", WORLD_MOST_RANKS, "TUTTI_INTERFACE=lo"},
    {"one thread", WORLD_MOST_RANKS, "TUTTI_INTERFACE=lo"},
    {"processes", 1, "TUTTI_INTERFACE=lo"},
    {"mixed", 2, "TUTTI_INTERFACE=lo TUTTI_TRANSPORT=shm"},
    {"tcp", 1, "TUTTI_INTERFACE=lo TUTTI_TRANSPORT=tcp"},
    {"ucx", 1, "TUTTI_INTERFACE=lo TUTTI_TRANSPORT=ucx UCX_TLS=tcp UCX_NET_DEVICES=lo" UCX_HOOKS},
    {"halves", 1, ""},
    {"round-robin", 1, ""},
    {"spread", 1, ""},
    {"host pairs", 2, ""},
};

const char *venue_name(venue where)
{
    return venues[__builtin_ctz(where)].name;
}

int venue_host(venue where, int rank, int size)
{
    switch (where) {
    case HALVES:
        return rank >= (size + 1) / 2;
    case ROUND_ROBIN:
        return rank % 2;
    case SPREAD:
        return rank % HOST_COUNT;
    case HOST_PAIRS:
        return rank / 2 % HOST_COUNT;
    default:
        return where & (TCP | UCX) ? rank : 0;
    }
}

/* ---- Beside the library ---- */

void note_write(int index, int64_t value)
{
    board->notes[index].value = value;
    board->notes[index].written = true;
}

bool note_is_written(int index)
{
    return board->notes[index].written;
}

int64_t note_await(int index)
{
    while (!note_is_written(index))
        sleep_us(POLL_US);
    return board->notes[index].value;
}

void world_meet(member *me)
{
    int meeting = ++board->ranks[me->rank].meetings;
    for (int rank = 0; rank < me->size; rank++)
        while (board->ranks[rank].meetings < meeting && !board->ranks[rank].killed)
            sleep_us(POLL_US);
}

int world_pid(int rank)
{
    while (!board->ranks[rank].pid)
        sleep_us(POLL_US);
    return board->ranks[rank].pid;
}

void world_signal(int rank, int signal)
{
    int pid = world_pid(rank);
    for (int other = 0; signal == SIGKILL && other < WORLD_MOST_RANKS; other++)
        if (board->ranks[other].pid == pid)
            board->ranks[other].killed = true;
    kill(pid, signal);
    while (signal == SIGSTOP && pid != getpid() && process_is_running(pid))
        sleep_us(POLL_US);
}

bool world_was_killed(int rank)
{
    return board->ranks[rank].killed;
}

static void command_hosts(const char *verb, const char *hosts)
{
    char command[128];
    snprintf(command, sizeof command, "nsenter --target 1 --net \"${HOSTS:?}\" %s %s", verb, hosts);
    CHECK_EQUAL(system(command), 0); /* NOLINT(cert-env33-c) */
}

void world_cut(const char *hosts)
{
    board->was_cut = true;
    command_hosts("cut", hosts);
}

/* ---- A process of ranks ---- */

typedef struct {
    member me;
    const world *world;
    pthread_t thread;
} player;

static tutti_options options_of(const world *w)
{
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.tune = w->tune;
    options.memory = w->memory;
    return options;
}

static void *play(void *argument)
{
    player *p = argument;
    member *me = &p->me;
    check_enter(me->rank, board->ranks[me->rank].activity);
    tutti_options options = options_of(p->world);
    doing("joining");
    if (!me->comm && !p->world->unjoined)
        CHECK_OK(tutti_comm_join(me->id, me->rank, me->size, &options, &me->comm));
    me->comms[0] = me->comm;
    doing("running");
    p->world->body(me);
    doing("destroying");
    me->comms[0] = me->comm;
    for (int i = 0; i < me->driven; i++)
        tutti_comm_destroy(me->comms[i]);
    doing("finished");
    return NULL;
}

static void set_environment(const char *text)
{
    char *copy = strdup(text ? text : "");
    char *rest = copy;
    for (char *value; (value = strtok_r(rest, " ", &rest));) {
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    free(copy);
}

static void enter_host(int host)
{
    char path[32];
    snprintf(path, sizeof path, "/run/netns/host%d", host);
    const char *name = strrchr(path, '/') + 1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(setns(fd, CLONE_NEWNET) == 0 && unshare(CLONE_NEWUTS) == 0 && sethostname(name, strlen(name)) == 0);
    close(fd);
}

static _Noreturn void run_process(const world *w, venue where, int first, int count)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < count; i++)
        board->ranks[first + i].pid = getpid();
    set_environment(venues[__builtin_ctz(where)].environment);
    set_environment(w->environment);
    if (where & ON_HOSTS)
        enter_host(venue_host(where, first, w->size));

    tutti_comm *comms[WORLD_MOST_RANKS] = {NULL};
    tutti_options options = options_of(w);
    if (where & (THREADS | ONE_THREAD)) {
        CHECK_OK(w->unjoined ? TUTTI_OK : tutti_comm_local(count, &options, comms));
    } else {
        if (first == 0) {
            CHECK_OK(tutti_id_create(&board->id));
            board->has_id = true;
        }
        while (!board->has_id)
            sleep_us(POLL_US);
    }

    int driven = where == ONE_THREAD ? count : 1;
    static player players[WORLD_MOST_RANKS];
    for (int i = count / driven; i-- > 0;) {
        players[i] = (player){.me = {first + i, w->size, comms[i], comms + i, driven, where, &board->id, w->argument},
                              .world = w};
        if (i > 0)
            CHECK_EQUAL(pthread_create(&players[i].thread, NULL, play, &players[i]), 0);
        else
            play(&players[i]);
    }
    for (int i = 1; i < count / driven; i++)
        pthread_join(players[i].thread, NULL);
    exit(EXIT_SUCCESS);
}

/* ---- The supervisor ---- */

/* Reaps the processes that have ended, and sets their entries to 0. */
static bool reap(int size, pid_t pids[], int *left)
{
    bool well = true;
    for (int rank = 0, status; rank < size; rank++) {
        if (!pids[rank] || waitpid(pids[rank], &status, WNOHANG) <= 0)
            continue;
        pids[rank] = 0;
        --*left;
        if (status == 0 || (board->ranks[rank].killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
            continue;
        printf("the process of rank %d: %s\n", rank, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed");
        well = false;
    }
    return well;
}

static bool supervise(int size, pid_t pids[], int left)
{
    const char *typed = getenv("GUARD_SECONDS");
    long guard_seconds = typed ? strtol(typed, NULL, 10) : 200;
    int64_t deadline = now_ms() + guard_seconds * 1000;
    char seen[DOING_BYTES] = "";
    bool well = true;
    while (well && left) {
        sleep_ms(1);
        well = reap(size, pids, &left);
        if (memcmp(seen, board->ranks[0].activity, sizeof seen) != 0) {
            memcpy(seen, board->ranks[0].activity, sizeof seen);
            deadline = now_ms() + guard_seconds * 1000;
        } else if (now_ms() > deadline) {
            printf("no progress for %ld s\n", guard_seconds);
            well = false;
        }
    }
    for (int rank = 0; !well && rank < size; rank++) {
        const char *activity = board->ranks[rank].activity;
        if (*activity && (rank == 0 || strcmp(activity, board->ranks[rank - 1].activity) != 0))
            printf("  from rank %d: %s\n", rank, activity);
    }
    for (int rank = 0; rank < size; rank++)
        if (pids[rank] && kill(pids[rank], SIGKILL) == 0)
            waitpid(pids[rank], NULL, 0);
    return well;
}

bool world_run(const world *w, venue where)
{
    if (!board)
        board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED && w->size <= WORLD_MOST_RANKS);
    memset(board, 0, sizeof *board);
    fflush(NULL);

    int threads = venues[__builtin_ctz(where)].threads;
    pid_t pids[WORLD_MOST_RANKS] = {0};
    int started = 0;
    for (int first = 0; first < w->size; first += threads, started++) {
        pids[first] = fork();
        CHECK(pids[first] >= 0);
        if (pids[first] == 0) {
            process_restore_signals();
            run_process(w, where, first, w->size - first < threads ? w->size - first : threads);
        }
    }
    if (w->meddle)
        w->meddle(w->argument);
    bool well = supervise(w->size, pids, started);
    if (board->was_cut)
        command_hosts("heal", "");
    fflush(NULL);
    return well;
}
