/* The command forks a keeper, and the keeper forks the ranks. Both adopt orphans, so whichever of the two is killed,
 * the other ends every process below it. The ranks stay in the command's process group, where the terminal serves
 * them; the keeper leaves it, to outlive a kill of the whole group. It leaves the session too: else, under a daemon,
 * a rank's exit would orphan the group anew, and the system would hang up on it if any member were stopped. */
#include "launch.h"

#include "binding.h"
#include "command.h"
#include "tagging.h"

#include "base/clock.h"
#include "boot/job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_ORPHANED SIGRTMIN /* tells the keeper that the command is gone */

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
    SETTLE_MS = 200, /* from the first failure to SIGTERM: the other ranks can tell what they saw */
};

typedef struct {
    const launch_options *options;
    tutti_id id;
    pid_t *pids; /* 0 once reaped */
    int living;
    int failed_rank; /* or -1 */
    pid_t failed_pid;
    int failed_status; /* as from wait() */
    enum { RUNNING, SETTLING, STOPPING } phase;
    int64_t deadline_ns; /* of the phase */
    /* What the command inherited, and the ranks get back. */
    sigset_t mask;
    struct rlimit files;
} keeper;

static sigset_t awaited_signals(void)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD, SIGNAL_ORPHANED};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

static int shell_status(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

/* ---- Leaving no process behind ---- */

static pid_t parent_of(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

/* Kills this process's children, then the orphans that come to it from them, until none is left that it may kill. */
static void sweep(void)
{
    for (bool found = true; found && waitpid(-1, NULL, WNOHANG) >= 0;) {
        found = false;
        DIR *processes = opendir("/proc");
        if (!processes)
            die("cannot look for processes that the ranks left: /proc: %m");
        for (const struct dirent *entry; (entry = readdir(processes));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid > 0 && parent_of(pid) == getpid() && kill(pid, SIGKILL) == 0) {
                waitpid(pid, NULL, 0);
                found = true;
            }
        }
        closedir(processes);
    }
}

/* ---- Starting ---- */

static void set_number(const char *name, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static void create_id(keeper *k)
{
    const char *transport = getenv("TUTTI_TRANSPORT");
    if (!transport || !*transport)
        setenv("TUTTI_TRANSPORT", "shm", 1);
    unsetenv("TUTTI_ROOT");
    unsetenv("TUTTI_SECRET");
    char hex[TUTTI_ID_HEX_BYTES];
    must(tutti_id_create(&k->id));
    must(tutti_id_to_hex(&k->id, hex));
    setenv("TUTTI_ID", hex, 1);
    set_number("TUTTI_SIZE", k->options->size);
}

/* Returns only if it fails, with errno set. */
static void become_rank(const keeper *k, int rank, const binding *cores, const int *output)
{
    if (rank > 0 && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        return;
    if (dup2(output[0], STDOUT_FILENO) < 0 || dup2(output[1], STDERR_FILENO) < 0 || !binding_apply(cores, rank))
        return;
    set_number("TUTTI_RANK", rank);
    setrlimit(RLIMIT_NOFILE, &k->files);
    sigprocmask(SIG_SETMASK, &k->mask, NULL);
    execvp(k->options->argv[0], k->options->argv);
}

typedef struct {
    int rank;
    int error; /* an errno, or 0 */
} verdict;

/* Returns 0 or an errno. The rank waits until `gate` closes, and writes to `verdicts` if its program cannot run. */
static int fork_rank(keeper *k, int rank, const binding *cores, tagging *tags, const int gate[2], int verdicts)
{
    int output[2] = {STDOUT_FILENO, STDERR_FILENO};
    if (tags && !tagging_add(tags, rank, output))
        return errno;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 0)
            become_rank(k, rank, cores, output);
        _exit(write(verdicts, &(verdict){rank, errno}, sizeof(verdict)) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
    }
    int error = pid < 0 ? errno : 0;
    for (int i = 0; tags && i < 2; i++)
        close(output[i]);
    if (!error) {
        k->pids[rank] = pid;
        k->living++;
    }
    return error;
}

/* No rank runs before the keeper has left. Returns 0 once all their programs do, or else an errno. */
static int start_ranks(keeper *k, tagging *tags)
{
    int gate[2];
    int verdicts[2];
    if (pipe2(gate, O_CLOEXEC) < 0 || pipe2(verdicts, O_CLOEXEC) < 0)
        die("cannot make a pipe: %m");
    binding *cores = k->options->unbound ? NULL : binding_create(k->options->size);
    for (int rank = 0; rank < k->options->size && k->options->show_binding; rank++)
        binding_show(cores, rank);
    verdict first = {0};
    for (int rank = 0; rank < k->options->size && !first.error; rank++)
        first = (verdict){rank, fork_rank(k, rank, cores, tags, gate, verdicts[1])};
    binding_destroy(cores);
    setsid();
    close(gate[0]);
    close(gate[1]);
    close(verdicts[1]);
    for (verdict v; read(verdicts[0], &v, sizeof v) == sizeof v;)
        if (!first.error || v.rank < first.rank)
            first = v;
    close(verdicts[0]);
    if (first.error)
        say("cannot start %s as rank %d: %s", k->options->argv[0], first.rank, strerror(first.error));
    return first.error;
}

/* ---- Watching ---- */

static void signal_ranks(const keeper *k, int number)
{
    for (int rank = 0; rank < k->options->size; rank++)
        if (k->pids[rank])
            kill(k->pids[rank], number);
}

static void name_failure(int rank, pid_t pid, int status, const char *then)
{
    if (WIFSIGNALED(status))
        say("rank %d (pid %d) was killed by signal %d (%s)%s", rank, pid, WTERMSIG(status), strsignal(WTERMSIG(status)),
            then);
    else
        say("rank %d (pid %d) exited with status %d%s", rank, pid, WEXITSTATUS(status), then);
}

/* A killed rank's sockets close before it can be reaped, so a rank that saw that and gave up may be reaped first. */
static bool could_have_given_up(int status)
{
    return WIFEXITED(status) || WTERMSIG(status) == SIGABRT;
}

static void rank_ended(keeper *k, int rank, int status)
{
    pid_t pid = k->pids[rank];
    k->pids[rank] = 0;
    k->living--;
    job_id_rank_ended(&k->id, rank);
    if (!status || k->phase == STOPPING)
        return;
    if (k->options->keep_going)
        name_failure(rank, pid, status, "");
    if (k->failed_rank < 0 ||
        (k->phase == SETTLING && could_have_given_up(k->failed_status) && !could_have_given_up(status))) {
        k->failed_rank = rank;
        k->failed_pid = pid;
        k->failed_status = status;
    }
    if (k->phase == RUNNING && !k->options->keep_going) {
        k->phase = SETTLING;
        k->deadline_ns = clock_after(clock_now_ns(), SETTLE_MS);
    }
}

static void reap(keeper *k)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (int rank = 0; rank < k->options->size; rank++)
            if (k->pids[rank] == pid)
                rank_ended(k, rank, status);
}

static void stop_ranks(keeper *k)
{
    name_failure(k->failed_rank, k->failed_pid, k->failed_status, k->living ? "; stopping the other ranks" : "");
    signal_ranks(k, SIGTERM);
    signal_ranks(k, SIGCONT);
    k->phase = STOPPING;
    k->deadline_ns = clock_after(clock_now_ns(), k->options->grace_ms);
}

/* Until the ranks have ended or their grace has. Returns false if the command is gone. */
static bool watch(keeper *k)
{
    sigset_t awaited = awaited_signals();
    while (k->living) {
        int64_t left_ns = k->deadline_ns - clock_now_ns();
        if (left_ns <= 0 && k->phase == STOPPING)
            break;
        siginfo_t info;
        int number = -1;
        if (left_ns > 0)
            number = sigtimedwait(&awaited, &info, &(struct timespec){left_ns / SECOND_NS, left_ns % SECOND_NS});
        if (number == SIGNAL_ORPHANED)
            return false;
        if (number == SIGCHLD)
            reap(k);
        else if (number > 0 && info.si_code != SI_KERNEL)
            signal_ranks(k, number);
        if (k->phase == SETTLING && (left_ns <= 0 || !k->living))
            stop_ranks(k);
    }
    return true;
}

static int keep(keeper *k)
{
    getrlimit(RLIMIT_NOFILE, &k->files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){k->files.rlim_max, k->files.rlim_max});
    create_id(k);
    k->pids = must_allocate((size_t)k->options->size, sizeof *k->pids);
    tagging *tags = k->options->tag ? tagging_create(k->options->size) : NULL;
    int error = start_ranks(k, tags);
    if (tags)
        tagging_start(tags);
    bool attended = error || watch(k);
    sweep();
    if (tags && attended) {
        /* The last output may wait for its reader. Signals end that wait. */
        sigset_t awaited = awaited_signals();
        pthread_sigmask(SIG_UNBLOCK, &awaited, NULL);
        tagging_finish(tags);
    }
    free(k->pids);
    if (error)
        return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return shell_status(k->failed_status);
}

int launch(const launch_options *options)
{
    keeper k = {.options = options, .failed_rank = -1, .deadline_ns = NEVER_NS};
    sigset_t awaited = awaited_signals();
    sigset_t blocked = awaited;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &k.mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    fflush(stdout);
    pid_t command = getpid();
    pid_t pid = fork();
    if (pid < 0)
        die("cannot start a process: %m");
    if (pid == 0) {
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        prctl(PR_SET_PDEATHSIG, SIGNAL_ORPHANED);
        _exit(getppid() == command ? keep(&k) : EXIT_FAILURE);
    }

    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(&awaited, &info);
        /* What the terminal sent has reached the ranks already. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(pid, number);
    }
    if (WIFSIGNALED(status))
        sweep();
    return shell_status(status);
}
