#include "report.h"

#include "settings.h"

#include <stdio.h>

static const char *const outcomes[REASON_COUNT] = {
    [HANDLED] = "handled",
    [NOT_STARTED] = "forwarded: outside MPI_Init and MPI_Finalize",
    [TURNED_OFF] = "forwarded: turned off by TUTTI_MPI_OFF",
    [DEVICE_MEMORY] = "forwarded: buffers may be on a device (see TUTTI_MPI_HOST_BUFFERS)",
    [INTERCOMMUNICATOR] = "forwarded: intercommunicator",
    [ONE_RANK] = "forwarded: one rank",
    [SPANS_HOSTS] = "forwarded: spans hosts or jobs (see TUTTI_MPI_NETWORK)",
    [NOT_SET_UP] = "forwarded: not set up yet",
    [SET_UP_FAILED] = "forwarded: set-up failed",
    [UNKNOWN_OP] = "forwarded: operator",
    [UNKNOWN_TYPE] = "forwarded: datatype",
    [BAD_ARGUMENT] = "forwarded: bad argument",
};

static atomic_ulong counts[KIND_COUNT][MODE_COUNT][REASON_COUNT];
static atomic_ulong handled;
static atomic_ulong forwarded;

APART void report_count(call_kind kind, call_mode mode, reason why)
{
    counts[kind][mode][why]++;
    ++*(why == HANDLED ? &handled : &forwarded);
}

void report_print(void)
{
    fprintf(stderr, "tutti: %lu calls handled, %lu forwarded\n", handled, forwarded);
    for (call_kind kind = 0; kind < KIND_COUNT; kind++)
        for (call_mode mode = 0; mode < MODE_COUNT; mode++)
            for (reason why = 0; why < REASON_COUNT; why++)
                if (counts[kind][mode][why])
                    fprintf(stderr, "  MPI_%-26s%10lu %s\n", settings_form_name(kind, mode), counts[kind][mode][why],
                            outcomes[why]);
}
