#include "base/trace.h"

#include "base/clock.h"
#include "base/failure.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES (64 * KIB)
#define EVENT_BYTES (8 * KIB) /* more than the longest, with every character escaped */
#define FLUSH_NS SECOND_NS

struct trace {
    pthread_mutex_t lock;
    char path[PATH_MAX];
    int rank;
    int64_t epoch_ns; /* turns the monotonic clock into one that hosts share */
    int64_t flushed_ns;
    uint64_t named_track;
    uint64_t overlapping_count;
    bool complained;
    size_t used;
    char buffer[BUFFER_BYTES]; /* events, each after ",\n" */
};

static PRINTF(2) void put(trace *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    t->used += (size_t)vsnprintf(t->buffer + t->used, sizeof t->buffer - t->used, format, arguments);
    va_end(arguments);
}

/* The length of the well-formed UTF-8 sequence of two or more bytes at `c`, or 0. */
static int sequence_bytes(const unsigned char *c)
{
    int length = c[0] >= 0xf5 ? 0 : c[0] >= 0xf0 ? 4 : c[0] >= 0xe0 ? 3 : c[0] >= 0xc2 ? 2 : 0;
    for (int i = 1; i < length; i++)
        if ((c[i] & 0xc0) != 0x80)
            return 0;
    bool overlong = (c[0] == 0xe0 && c[1] < 0xa0) || (c[0] == 0xf0 && c[1] < 0x90);
    bool no_character = (c[0] == 0xed && c[1] >= 0xa0) || (c[0] == 0xf4 && c[1] >= 0x90);
    return overlong || no_character ? 0 : length;
}

static void put_text(trace *t, const char *key, const char *text)
{
    put(t, "\"%s\":\"", key);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        int length = sequence_bytes(c);
        if (length) {
            put(t, "%.*s", length, c);
            c += length - 1;
        } else if (*c == '"' || *c == '\\') {
            /* Perfetto does not decode the other form. */
            put(t, "\\%c", *c);
        } else if (*c < ' ' || *c > '~') {
            put(t, "\\u%04x", *c);
        } else {
            t->buffer[t->used++] = (char)*c;
        }
    }
    put(t, "\"");
}

static void put_name(trace *t, const char *kind, uint64_t track_id, const char *name)
{
    put(t, ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%d,\"tid\":%" PRIu64 ",\"args\":{", kind, t->rank + 1, track_id);
    put_text(t, "name", name);
    put(t, "}}");
}

/* Opens an event; times are in microseconds. */
static void put_head(trace *t, const trace_event *event, char phase, int64_t at_ns)
{
    at_ns += t->epoch_ns;
    put(t, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%" PRIu64 ",\"ts\":%" PRId64 ".%03d,", phase, t->rank + 1,
        event->track_id, at_ns / 1000, (int)(at_ns % 1000));
    put_text(t, "name", event->name);
    if (event->overlaps)
        put(t, ",\"cat\":\"message\",\"id2\":{\"local\":\"%" PRIu64 "\"}", t->overlapping_count);
}

/* Replaces the file's closing "\n]\n" with the buffer and a new one. */
static tutti_status write_out(trace *t)
{
    put(t, "\n]\n");
    size_t bytes = t->used;
    t->used = 0;
    t->flushed_ns = clock_now_ns();
    int fd = open(t->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno("TUTTI_TRACE: cannot write %s", t->path);
    while (flock(fd, LOCK_EX) != 0 && errno == EINTR)
        continue;
    off_t end = lseek(fd, 0, SEEK_END);
    if (end == 0)
        t->buffer[0] = '[';
    bool written = pwrite(fd, t->buffer, bytes, end ? end - 3 : 0) == (ssize_t)bytes;
    tutti_status status = written ? TUTTI_OK : fail_errno("TUTTI_TRACE: cannot write %s", t->path);
    /* A child that was forked meanwhile would keep the lock past the close. */
    flock(fd, LOCK_UN);
    close(fd);
    return status;
}

/* A trace that cannot be written fails no call. */
static void flush(trace *t)
{
    failure kept = *failure_last();
    if (t->used && write_out(t) != TUTTI_OK && !t->complained) {
        t->complained = true;
        log_line("%s", failure_last()->text);
    }
    failure_raise(&kept);
}

void trace_add(trace *t, const trace_event *event)
{
    int64_t now_ns = clock_now_ns();
    pthread_mutex_lock(&t->lock);
    if (t->named_track != event->track_id)
        put_name(t, "thread_name", t->named_track = event->track_id, event->track);
    put_head(t, event, event->overlaps ? 'b' : 'X', event->start_ns);
    put(t, ",\"args\":{\"algorithm\":\"%s\",\"bytes_sent\":%" PRIu64 ",\"bytes_received\":%" PRIu64, event->algorithm,
        event->bytes_sent, event->bytes_received);
    if (event->problem) {
        put(t, ",");
        put_text(t, "error", event->problem);
    }
    int64_t duration_ns = now_ns - event->start_ns;
    if (event->overlaps) {
        put(t, "}}");
        put_head(t, event, 'e', now_ns);
        put(t, "}");
        t->overlapping_count++;
    } else {
        put(t, "},\"dur\":%" PRId64 ".%03d}", duration_ns / 1000, (int)(duration_ns % 1000));
    }
    if (t->used > BUFFER_BYTES - EVENT_BYTES || event->problem || now_ns - t->flushed_ns > FLUSH_NS)
        flush(t);
    pthread_mutex_unlock(&t->lock);
}

void trace_flush(trace *t)
{
    pthread_mutex_lock(&t->lock);
    flush(t);
    pthread_mutex_unlock(&t->lock);
}

void trace_close(trace *t)
{
    if (!t)
        return;
    flush(t);
    pthread_mutex_destroy(&t->lock);
    free(t);
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

tutti_status trace_open(const char *folder, uint64_t job_identity, int rank, trace **out)
{
    trace *t = calloc(1, sizeof *t);
    if (!t)
        return fail_memory();
    pthread_mutex_init(&t->lock, NULL);
    t->rank = rank;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    t->epoch_ns = wall.tv_sec * SECOND_NS + wall.tv_nsec - clock_now_ns();

    /* Absolute, since the program may change its directory. */
    char start[PATH_MAX / 2] = "";
    if (folder[0] != '/' && !getcwd(start, sizeof start))
        strcpy(start, ".");
    snprintf(t->path, sizeof t->path, "%s%s%s/tutti-%016" PRIx64 ".json", start, start[0] ? "/" : "", folder,
             job_identity);
    make_folders(t->path);

    char name[32];
    snprintf(name, sizeof name, "rank %d", rank);
    put_name(t, "process_name", 0, name);
    tutti_status status = write_out(t);
    if (status == TUTTI_OK)
        *out = t;
    else
        trace_close(t);
    return status;
}
