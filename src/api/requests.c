/* Requests and groups. */
#include "api/check.h"
#include "base/clock.h"
#include "comm/request.h"

#include <stdlib.h>

tutti_status tutti_request_create(tutti_comm *comm, const tutti_request_options *options, tutti_request **request)
{
    tutti_request_options chosen = TUTTI_REQUEST_OPTIONS_INIT;
    TRY(check_given(request, "request"));
    *request = NULL;
    if (comm)
        TRY(check_comm(comm, "request"));
    TRY(check_options(options, "TUTTI_REQUEST_OPTIONS_INIT", sizeof chosen, &chosen));
    TRY(check_timeout(chosen.timeout_ms));
    TRY(check_memory(chosen.memory));
    if ((unsigned)chosen.mode > TUTTI_BLOCKING)
        return fail(TUTTI_INVALID_ARGUMENT, "%d is not a mode of a request", (int)chosen.mode);
    tutti_request *r = malloc(sizeof *r);
    if (!r)
        return fail_memory();
    request_init(r, &chosen);
    r->comm_serial = comm ? comm->serial : 0;
    *request = r;
    return TUTTI_OK;
}

tutti_status tutti_request_start(tutti_request *request)
{
    if (check_given(request, "request") || submit_again(request))
        return submit_failure();
    return TUTTI_OK;
}

tutti_status tutti_request_set_stream(tutti_request *request, tutti_memory memory, void *stream)
{
    TRY(check_given(request, "request"));
    TRY(check_memory(memory));
    TRY(request_check(request, NULL));
    request->options.memory = memory;
    request->options.stream = stream;
    return TUTTI_OK;
}

tutti_status tutti_request_wait_for(tutti_request *request, int64_t timeout_ms)
{
    TRY(check_given(request, "request"));
    TRY(check_timeout(timeout_ms));
    return request_wait(request, timeout_ms > 0 ? clock_after(clock_now_ns(), timeout_ms) : timeout_ms ? NEVER_NS : 0);
}

tutti_status tutti_request_test(tutti_request *request)
{
    return tutti_request_wait_for(request, 0);
}

tutti_status tutti_request_wait(tutti_request *request)
{
    return tutti_request_wait_for(request, TUTTI_FOREVER);
}

tutti_status tutti_request_destroy(tutti_request *request)
{
    if (!request)
        return TUTTI_OK;
    /* An outcome that was there to be seen is not this call's to report. */
    tutti_status status = request->state == REQUEST_IDLE ? TUTTI_OK : request_wait(request, NEVER_NS);
    if (request->state != REQUEST_IDLE)
        return status;
    request_clear(request);
    free(request);
    return status;
}

tutti_status tutti_request_stats(const tutti_request *request, tutti_stats *stats)
{
    TRY(check_given(request, "request"));
    TRY(check_given(stats, "stats"));
    TRY(request_check(request, NULL));
    *stats = request->stats;
    return TUTTI_OK;
}

tutti_status tutti_group_start(void)
{
    submit_group_start();
    return TUTTI_OK;
}

tutti_status tutti_group_end(tutti_request *request)
{
    return submit_group_end(request);
}
