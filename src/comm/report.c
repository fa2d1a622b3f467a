#include "comm/report.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "boot/inquiry.h"
#include "comm/control.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How long other hosts get to answer. */
#define ANSWER_NS SECOND_NS
#define POLL_NS (20 * MILLISECOND_NS)

enum { SHOWN_CALLS = 8 };

static struct {
    pthread_mutex_t lock;
    LIST_HEAD(, endpoint) endpoints;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct {
    uint64_t token;
    tutti_comm **comms; /* held; one rank's for each communicator */
    size_t count;
} survey;

static void add_comm(survey *s, tutti_comm *comm)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->comms[i]->context == comm->context)
            return;
    tutti_comm **more = reallocarray(s->comms, s->count + 1, sizeof(tutti_comm *));
    if (!more)
        return;
    comm_hold(comm);
    s->comms = more;
    s->comms[s->count++] = comm;
}

static void gather_comms(survey *s)
{
    pthread_mutex_lock(&registry.lock);
    for (endpoint *e = LIST_FIRST(&registry.endpoints); e; e = LIST_NEXT(e, link)) {
        pthread_mutex_lock(&e->lock);
        for (tutti_comm *comm = LIST_FIRST(&e->comms); comm; comm = LIST_NEXT(comm, endpoint_link))
            add_comm(s, comm);
        pthread_mutex_unlock(&e->lock);
    }
    pthread_mutex_unlock(&registry.lock);
}

static fate fate_of(const tutti_comm *comm, int rank)
{
    return job_fate(comm->endpoint->job, comm->members[rank]);
}

static bool sight(tutti_comm *comm, int rank, sighting *out)
{
    return (comm->entry_of[rank] >= 0 || fate_of(comm, rank) == FATE_ALIVE) &&
           control_sight(comm, rank, 0, 10 * POLL_NS, out);
}

static bool all_have_answered(const survey *s)
{
    bool all = true;
    sighting unused;
    for (size_t i = 0; i < s->count; i++)
        for (int rank = 0; rank < s->comms[i]->size; rank++)
            all &= sight(s->comms[i], rank, &unused) || fate_of(s->comms[i], rank) != FATE_ALIVE;
    return all;
}

static void print_call(FILE *out, const signature *sig)
{
    fprintf(out, "%s #%" PRIu32, signature_name(sig), sig->number);
    if (sig->form == FORM_REFUSED)
        fprintf(out, " (refused)");
    else if (sig->form == FORM_REGULAR && sig->kind != CALL_BARRIER && sig->type < TUTTI_TYPE_COUNT)
        fprintf(out, " (%" PRIu64 " x %s)", sig->count, fold_types[sig->type].name);
}

static void print_waiting(FILE *out, const sighting *seen)
{
    const wait_note *w = &seen->wait;
    fprintf(out, "in %.*s for %.1f s", (int)sizeof w->call, w->call, (double)seen->stalled_ms / 1000);
    if (w->awaited >= 0)
        fprintf(out, ", waits for rank %d", (int)w->awaited);
    if (w->suspect.rank != w->awaited)
        fprintf(out, ", and through it for rank %d", w->suspect.rank);
}

static void print_rank(FILE *out, tutti_comm *comm, int rank)
{
    static const char *const fates[] = {[FATE_LEFT] = "has left", [FATE_DEAD] = "died", [FATE_LOST] = "is lost"};
    sighting seen;
    bool known = sight(comm, rank, &seen);
    const char *gone = known && seen.presence >= PRESENCE_LEFT ? fates[FATE_LEFT] : fates[fate_of(comm, rank)];
    fprintf(out, "  %s: ", comm_describe_rank(comm, rank).text);
    if (!gone && known && seen.stalled_ms >= 0) {
        print_waiting(out, &seen);
    } else if (!gone && known && seen.started > seen.finished && !ledger_failed_from(comm->ledger)) {
        fprintf(out, "in ");
        print_call(out, &seen.last);
        fprintf(out, ", not waiting: at work or stopped");
    } else {
        fprintf(out, "%s", gone ? gone : known ? "in no call" : "does not answer");
        if (known && seen.last.number) {
            fprintf(out, "; its last was ");
            print_call(out, &seen.last);
        }
    }
    fprintf(out, "\n");
}

static void print_comm(FILE *out, tutti_comm *comm)
{
    fprintf(out, "\"%s\": %d rank%s on %d host%s\n", printable(comm->options.name).text, comm->size,
            comm->size == 1 ? "" : "s", comm->host_count, comm->host_count == 1 ? "" : "s");
    if (ledger_failed_from(comm->ledger))
        fprintf(out, "  failed: %s\n", printable(ledger_cause(comm->ledger)->failure.text).text);
    for (int rank = 0; rank < comm->size; rank++)
        print_rank(out, comm, rank);
    uint64_t last = comm->entry->started;
    if (last)
        fprintf(out, "  last calls of rank %d:\n", comm->rank);
    for (uint64_t number = last - size_min(last, SHOWN_CALLS) + 1; number <= last; number++) {
        signature sig = ledger_recall(comm->entry, number);
        if (!sig.number)
            continue;
        fprintf(out, "    ");
        print_call(out, &sig);
        fprintf(out, "\n");
    }
}

static void *write_report(void *argument)
{
    survey *s = argument;
    gather_comms(s);
    int64_t deadline_ns = clock_now_ns() + ANSWER_NS;
    while (!all_have_answered(s) && clock_now_ns() < deadline_ns)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);

    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (out && !s->count)
        fprintf(out, "no communicator is open\n");
    while (s->count--) {
        if (out)
            print_comm(out, s->comms[s->count]);
        comm_release(s->comms[s->count]);
    }
    if (out && fclose(out) == 0)
        inquiry_answer(s->token, text);
    free(text);
    free(s->comms);
    free(s);
    return NULL;
}

/* The service thread must stay free to bring the answers. */
static void on_inquiry(uint64_t token)
{
    survey *s = calloc(1, sizeof *s);
    if (s)
        s->token = token;
    if (s && thread_start("tutti-report", write_report, s) != TUTTI_OK)
        free(s);
}

static void start_afresh(void)
{
    pthread_mutex_init(&registry.lock, NULL);
    LIST_INIT(&registry.endpoints);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

void report_include(endpoint *e)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&registry.lock);
    LIST_INSERT_HEAD(&registry.endpoints, e, link);
    pthread_mutex_unlock(&registry.lock);
    /* A job runs well without being watched. */
    if (inquiry_listen(on_inquiry) != TUTTI_OK && job_settings(e->job)->log)
        log_line("tutti status will not work here: %s", failure_last()->text);
}

void report_exclude(endpoint *e)
{
    pthread_mutex_lock(&registry.lock);
    LIST_REMOVE(e, link);
    pthread_mutex_unlock(&registry.lock);
}
