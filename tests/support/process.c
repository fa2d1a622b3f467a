#include "support/process.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Ranks end often, and some fork with threads running. */
const char *__tsan_default_options(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    return "atexit_sleep_ms=0 halt_on_error=1 die_after_fork=0 allocator_may_return_null=1";
}

const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    return "allocator_may_return_null=1";
}

/* UCX keeps a few bytes of its own for each connection that its peer ended. */
const char *__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    return "leak:libucs.so";
}

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
static struct sigaction first_actions[COUNT_OF(faults)];
static int first_sockets;

__attribute__((constructor)) static void remember_the_start(void)
{
    first_sockets = process_descriptors("socket:");
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], NULL, &first_actions[i]);
}

void process_restore_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &first_actions[i], NULL);
}

/* Counts the lines of a file that hold `text`, and leaves the last one in `found`. */
static int search(const char *path, const char *text, char found[512])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, file);)
        if (strstr(line, text)) {
            memcpy(found, line, sizeof line);
            count++;
        }
    fclose(file);
    return count;
}

static long own_status(const char *field)
{
    char line[512] = "";
    CHECK_EQUAL(search("/proc/self/status", field, line), 1);
    return strtol(line + strlen(field), NULL, 10);
}

bool process_is_running(int pid)
{
    char path[32];
    char line[512];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return search(path, "State:\t", line) && strchr("RSD", line[strlen("State:\t")]);
}

int process_threads(void)
{
    return (int)own_status("Threads:");
}

size_t process_resident_bytes(void)
{
    return (size_t)own_status("VmRSS:") * KIB;
}

int process_mappings(const char *text)
{
    char line[512];
    return search("/proc/self/maps", text, line);
}

static int survey_descriptors(const char *text, size_t *bytes)
{
    glob_t paths;
    CHECK_EQUAL(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &paths), 0);
    int count = 0;
    *bytes = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char target[256] = "";
        struct stat file;
        if (readlink(paths.gl_pathv[i], target, sizeof target - 1) > 0 && strstr(target, text) &&
            stat(paths.gl_pathv[i], &file) == 0) {
            *bytes += (size_t)file.st_blocks * 512;
            count++;
        }
    }
    globfree(&paths);
    return count;
}

int process_descriptors(const char *text)
{
    size_t bytes;
    return survey_descriptors(text, &bytes);
}

size_t process_shared_bytes(void)
{
    size_t bytes;
    int count = survey_descriptors("memfd:tutti", &bytes);
    return count ? bytes / (size_t)count : 0;
}

int64_t process_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

void process_check_released(bool has_unused_id)
{
    int sockets = first_sockets + 1 + 3 * has_unused_id;
    for (int64_t deadline = now_ms() + 10000;; sleep_ms(2)) {
        int mappings = process_mappings("memfd:tutti");
        int files = process_descriptors("memfd:tutti") + process_descriptors("pidfd");
        int excess = process_descriptors("socket:") - sockets;
        if (!mappings && !files && excess <= 0)
            return;
        if (now_ms() > deadline)
            FAIL("leaked %d mappings, %d sockets and %d other descriptors", mappings, excess, files);
    }
}

static FILE *capture;
static int real_stderr;

void process_capture_start(void)
{
    capture = tmpfile();
    real_stderr = dup(STDERR_FILENO);
    CHECK(capture && dup2(fileno(capture), STDERR_FILENO) >= 0);
}

char *process_capture_end(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    char *text = zeroed(MIB);
    CHECK(pread(fileno(capture), text, MIB - 1, 0) >= 0);
    fclose(capture);
    return text;
}
