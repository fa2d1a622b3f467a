#include "tagging.h"

#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { LONGEST_LINE = 64 * 1024 }; /* a longer one is broken */

typedef struct {
    size_t held;
    char text[LONGEST_LINE];
} unfinished_line;

/* Stream 2r is rank r's standard output, and 2r+1 its standard error. */
struct tagging {
    int stream_count;
    struct pollfd *pipes; /* and last, the event that says that the ranks are gone */
    unfinished_line *lines;
    pthread_t thread;
};

tagging *tagging_create(int size)
{
    tagging *t = must_allocate(1, sizeof *t);
    t->stream_count = 2 * size;
    t->pipes = must_allocate((size_t)t->stream_count + 1, sizeof *t->pipes);
    t->lines = must_allocate((size_t)t->stream_count, sizeof *t->lines);
    for (int i = 0; i <= t->stream_count; i++)
        t->pipes[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if ((t->pipes[t->stream_count].fd = eventfd(0, EFD_CLOEXEC)) < 0)
        die("cannot tag the output: %m");
    return t;
}

bool tagging_add(tagging *t, int rank, int output[2])
{
    for (int i = 0; i < 2; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        t->pipes[2 * rank + i].fd = ends[0];
        output[i] = ends[1];
    }
    return true;
}

/* Returns false when the stream is over, also for want of a reader: the rank then gets its SIGPIPE. */
static bool pass_on(tagging *t, int stream)
{
    FILE *out = stream % 2 ? stderr : stdout;
    unfinished_line *line = &t->lines[stream];
    ssize_t got = read(t->pipes[stream].fd, line->text + line->held, LONGEST_LINE - line->held);
    const char *start = line->text;
    const char *end = start + line->held + (got > 0 ? got : 0);
    while (start < end) {
        const char *newline = memchr(start, '\n', (size_t)(end - start));
        if (!newline && got > 0 && end - start < LONGEST_LINE)
            break;
        flockfile(out);
        fprintf(out, "[rank %d] ", stream / 2);
        fwrite(start, 1, (size_t)((newline ? newline : end) - start), out);
        fputc('\n', out);
        funlockfile(out);
        start = newline ? newline + 1 : end;
    }
    line->held = (size_t)(end - start);
    memmove(line->text, start, line->held);
    return fflush(out) == 0 && !ferror(out) && got > 0;
}

static void *serve(void *context)
{
    tagging *t = context;
    for (bool busy = true; busy;) {
        if (poll(t->pipes, (nfds_t)t->stream_count + 1, -1) < 0)
            continue;
        busy = false;
        for (int i = 0; i < t->stream_count; i++) {
            if (t->pipes[i].revents && !pass_on(t, i)) {
                close(t->pipes[i].fd);
                t->pipes[i].fd = -1;
            }
            busy = busy || t->pipes[i].revents;
        }
    }
    return NULL;
}

void tagging_start(tagging *t)
{
    if ((errno = pthread_create(&t->thread, NULL, serve, t)))
        die("cannot tag the output: %m");
}

void tagging_finish(tagging *t)
{
    eventfd_write(t->pipes[t->stream_count].fd, 1);
    pthread_join(t->thread, NULL);
    free(t->lines);
    free(t->pipes);
    free(t);
}
