#include "base/settings.h"

#include "base/failure.h"
#include "base/log.h"
#include "base/text.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIELD(name) offsetof(settings, name), sizeof(((settings *)0)->name)

const setting setting_table[] = {
    {"TUTTI_TIMEOUT", SETTING_DURATION, FIELD(timeout_ms), "30m", NULL, "How long a call may wait without progress"},
    {"TUTTI_JOIN_TIMEOUT", SETTING_DURATION, FIELD(join_timeout_ms), "10m", NULL,
     "How long joining may take, if that is less than the timeout"},
    {"TUTTI_WARN_AFTER", SETTING_DURATION, FIELD(warn_after_ms), "60s", NULL,
     "When a waiting call names the late rank"},
    {"TUTTI_HOST_TIMEOUT", SETTING_DURATION, FIELD(host_timeout_ms), "30s", NULL,
     "By when a host that does not answer counts as lost"},
    {"TUTTI_TRANSPORT", SETTING_CHOICE, FIELD(transport), "auto", "auto, shm, tcp, ucx",
     "shm keeps a job on one host, with no TCP port; tcp and ucx treat every rank as its own host"},
    {"TUTTI_INTERFACE", SETTING_TEXT, FIELD(interface), "", NULL, "Network interfaces to use, separated by commas"},
    {"TUTTI_PORTS", SETTING_PORTS, FIELD(ports), "", NULL, "TCP ports to listen on, such as 50000-50100"},
    {"TUTTI_TUNE", SETTING_TEXT, FIELD(tune), "", NULL, "Forces algorithms, such as allreduce:0-64k=doubling"},
    {"TUTTI_ISA", SETTING_CHOICE, FIELD(isa), "auto", "auto, portable, avx2, avx512, neon",
     "Instruction set of the kernels"},
    {"TUTTI_CUDA_DIRECT", SETTING_SWITCH, FIELD(cuda_direct), "on", NULL,
     "Lets kernels work on peers' CUDA buffers; off stages them through the host"},
    {"TUTTI_LOG", SETTING_SWITCH, FIELD(log), "off", NULL, "Explains each choice of transport and algorithm"},
    {"TUTTI_TRACE", SETTING_TEXT, FIELD(trace), "", NULL, "Folder for a trace that Perfetto opens"},
    {"TUTTI_RANK", SETTING_NUMBER, FIELD(rank), "", NULL, "This process's rank"},
    {"TUTTI_SIZE", SETTING_NUMBER, FIELD(size), "", NULL, "The number of ranks"},
    {"TUTTI_ROOT", SETTING_TEXT, FIELD(root), "", NULL, "The host:port where rank 0 waits for the others"},
    {"TUTTI_SECRET", SETTING_SECRET, FIELD(secret), "", NULL, "What the ranks of a job prove to each other"},
    {"TUTTI_ID", SETTING_SECRET, FIELD(id), "", NULL, "An id in hex, in place of root and secret; tutti run sets it"},
    {"TUTTI_MPI_REPORT", SETTING_SWITCH, FIELD(mpi_report), "off", NULL,
     "Prints at MPI_Finalize which calls Tutti handled"},
    {"TUTTI_MPI_OFF", SETTING_TEXT, FIELD(mpi_off), "", NULL, "Collectives to leave to MPI, such as bcast,iallreduce"},
    {"TUTTI_MPI_NETWORK", SETTING_SWITCH, FIELD(mpi_network), "off", NULL,
     "Hands MPI communicators that span hosts to Tutti"},
    {"TUTTI_MPI_HOST_BUFFERS", SETTING_SWITCH, FIELD(mpi_host_buffers), "off", NULL,
     "Promises that collectives get no device memory, where MPI would take it"},
};
const size_t setting_count = COUNT_OF(setting_table);

static tutti_status parse_choice(const setting *s, const char *text, int *field)
{
    char nearest[32] = "";
    int least = INT_MAX;
    const char *rest = s->choices;
    for (int index = 0; *rest; index++) {
        char choice[sizeof nearest];
        size_t length = strcspn(rest, ",");
        snprintf(choice, sizeof choice, "%.*s", (int)length, rest);
        rest += length + strspn(rest + length, ", ");
        int distance = text_distance(text, choice);
        if (distance < least) {
            least = distance;
            *field = index;
            memcpy(nearest, choice, sizeof nearest);
        }
    }
    return least ? fail(TUTTI_INVALID_ARGUMENT, "expected one of %s; did you mean %s?", s->choices, nearest) : TUTTI_OK;
}

static tutti_status parse_ports(char *text, int *field)
{
    if (!*text)
        return TUTTI_OK;
    char *second = text;
    char *first = strsep(&second, "-:");
    int64_t low;
    int64_t high;
    if (!text_to_integer(first, 1, 65535, &low) || !text_to_integer(second ? second : first, low, 65535, &high))
        return fail(TUTTI_INVALID_ARGUMENT, "expected a port or a range such as 50000-50100");
    field[0] = (int)low;
    field[1] = (int)high;
    return TUTTI_OK;
}

static tutti_status parse(const setting *s, char *text, void *field)
{
    int64_t number = -1;
    switch (s->kind) {
    case SETTING_DURATION:
        if (!text_to_duration(text, field))
            return fail(TUTTI_INVALID_ARGUMENT, "expected a duration such as 30s or 10m");
        return *(int64_t *)field ? TUTTI_OK
                                 : fail(TUTTI_INVALID_ARGUMENT, "expected 1ms or more, or none for no limit");
    case SETTING_CHOICE:
        return parse_choice(s, text, field);
    case SETTING_SWITCH:
        return text_to_switch(text, field) ? TUTTI_OK : fail(TUTTI_INVALID_ARGUMENT, "expected on or off");
    case SETTING_NUMBER:
        if (*text && !text_to_integer(text, 0, TUTTI_MAX_RANKS, &number))
            return fail(TUTTI_INVALID_ARGUMENT, "expected a whole number from 0 to %d", TUTTI_MAX_RANKS);
        *(int *)field = (int)number;
        return TUTTI_OK;
    case SETTING_PORTS:
        return parse_ports(text, field);
    default:
        if ((size_t)snprintf(field, s->bytes, "%s", text) >= s->bytes)
            return fail(TUTTI_INVALID_ARGUMENT, "expected at most %zu characters", s->bytes - 1);
        return TUTTI_OK;
    }
}

static void warn_of_unknown_names(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "TUTTI_", strlen("TUTTI_")) != 0)
            continue;
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const setting *nearest = setting_table;
        for (const setting *s = setting_table; s < setting_table + setting_count; s++)
            if (text_distance(name, s->name) < text_distance(name, nearest->name))
                nearest = s;
        if (strcmp(name, nearest->name) != 0)
            log_line("%s is not a setting and has no effect; did you mean %s?", name, nearest->name);
    }
}

tutti_status settings_read(settings *out)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&warned))
        warn_of_unknown_names();

    memset(out, 0, sizeof *out);
    for (const setting *s = setting_table; s < setting_table + setting_count; s++) {
        const char *typed = getenv(s->name);
        char buffer[2048];
        snprintf(buffer, sizeof buffer, "%s", typed ? typed : "");
        char *text = text_trim(buffer);
        if (!*text) {
            text = buffer;
            snprintf(buffer, sizeof buffer, "%s", s->fallback);
        }
        if (parse(s, text, (char *)out + s->offset) != TUTTI_OK)
            return s->kind == SETTING_SECRET ? failure_prefix("%s", s->name)
                                             : failure_prefix("%s=\"%.100s\"", s->name, typed);
    }
    return TUTTI_OK;
}
