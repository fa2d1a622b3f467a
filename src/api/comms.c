/* Making, asking and ending communicators. */
#include "api/check.h"

#include <stdio.h>

/* Reads the settings, and lays the user's options over them. */
static tutti_status configure(const tutti_options *given, settings *s, comm_options *out)
{
    tutti_options options = TUTTI_OPTIONS_INIT;
    TRY(check_options(given, "TUTTI_OPTIONS_INIT", sizeof options, &options));
    TRY(check_timeout(options.timeout_ms));
    TRY(check_memory(options.memory));
    if (options.flags > TUTTI_RESTLESS)
        return fail(TUTTI_UNSUPPORTED, "the options set a flag that this library, version %s, lacks", tutti_version());
    TRY(settings_read(s));
    TRY(fold_init(s->isa));
    *out = (comm_options){.timeout_ms = options.timeout_ms ? options.timeout_ms : s->timeout_ms,
                          .idle = options.idle,
                          .idle_context = options.idle_context,
                          .restless = options.flags & TUTTI_RESTLESS,
                          .memory = options.memory};
    snprintf(out->name, sizeof out->name, "%s", options.name ? options.name : "world");
    const char *rules = options.tune ? options.tune : s->tune;
    if (tune_parse(rules, &out->tune) != TUTTI_OK)
        return failure_prefix("%s=\"%.100s\"", options.tune ? "tune" : "TUTTI_TUNE", rules);
    return TUTTI_OK;
}

static tutti_status check_world(int size)
{
    if (size < 1 || size > TUTTI_MAX_RANKS)
        return fail(TUTTI_INVALID_ARGUMENT, "a world has 1 to %d ranks, not %d", TUTTI_MAX_RANKS, size);
    return TUTTI_OK;
}

static tutti_status clear_output(tutti_comm **out, const char *name)
{
    TRY(check_given(out, name));
    *out = NULL;
    return TUTTI_OK;
}

static tutti_status refuse(const char *function)
{
    failure_prefix("%s", function);
    return submit_failure();
}

static tutti_status join(const tutti_id *id, int rank, int size, const comm_options *options, const settings *s,
                         tutti_comm **comm)
{
    task t;
    if (check_world(size) || check_rank(size, rank, "rank") || join_prepare(&t, id, rank, size, options, s, comm))
        return refuse("join");
    tutti_comm *joining_comm = t.comm;
    tutti_status status = submit(&t, NULL);
    comm_release(joining_comm);
    return status;
}

tutti_status tutti_comm_join(const tutti_id *id, int rank, int size, const tutti_options *options, tutti_comm **comm)
{
    settings s;
    comm_options configured;
    if (clear_output(comm, "comm") || check_given(id, "id") || configure(options, &s, &configured))
        return refuse("join");
    return join(id, rank, size, &configured, &s, comm);
}

tutti_status tutti_comm_from_env(const tutti_options *options, tutti_comm **comm)
{
    settings s;
    comm_options configured;
    tutti_id id;
    int rank;
    int size;
    if (clear_output(comm, "comm") || configure(options, &s, &configured) || job_id_from_env(&s, &id, &rank, &size))
        return submit_failure();
    return size == 1 ? join_local(1, &configured, &s, comm) : join(&id, rank, size, &configured, &s, comm);
}

tutti_status tutti_comm_local(int size, const tutti_options *options, tutti_comm *comms[])
{
    settings s;
    comm_options configured;
    TRY(check_world(size));
    TRY(check_given(comms, "comms"));
    TRY(configure(options, &s, &configured));
    return join_local(size, &configured, &s, comms);
}

tutti_status tutti_comm_split(tutti_comm *comm, int color, int key, tutti_comm **part)
{
    TRY(check_comm(comm, "split"));
    task t;
    if (split_prepare(&t, comm, color, key, part) || clear_output(part, "part"))
        return submit_refusal(&t);
    if (color < TUTTI_NO_COLOR) {
        fail(TUTTI_INVALID_ARGUMENT, "the colour %d is negative: pass TUTTI_NO_COLOR for no part", color);
        return submit_refusal(&t);
    }
    return submit(&t, NULL);
}

tutti_status tutti_comm_dup(tutti_comm *comm, tutti_comm **copy)
{
    return tutti_comm_split(comm, 0, 0, copy);
}

static tutti_status check_excluded(const tutti_comm *comm, const int *ranks, int count)
{
    if (count < 0)
        return fail(TUTTI_INVALID_ARGUMENT, "the count of ranks to exclude is %d", count);
    if (count)
        TRY(check_given(ranks, "also_exclude"));
    for (int i = 0; i < count; i++)
        TRY(check_rank(comm->size, ranks[i], "the excluded rank"));
    return TUTTI_OK;
}

tutti_status tutti_comm_shrink(tutti_comm *comm, const int *also_exclude, int count, tutti_comm **survivors)
{
    TRY(check_comm(comm, "shrink"));
    task t;
    if (clear_output(survivors, "survivors") || check_excluded(comm, also_exclude, count) ||
        shrink_prepare(&t, comm, also_exclude, count, survivors))
        return refuse("shrink");
    return submit(&t, NULL);
}

tutti_status tutti_comm_agree(tutti_comm *comm, int64_t *value)
{
    TRY(check_comm(comm, "agree"));
    if (check_given(value, "value"))
        return refuse("agree");
    task t;
    agree_prepare(&t, comm, value);
    return submit(&t, NULL);
}

tutti_status tutti_comm_abort(tutti_comm *comm, const char *reason)
{
    /* A destroy that is still waiting can be aborted. */
    if (!comm || comm_is_inherited(comm))
        return check_comm_failed(comm, "abort");
    /* The rank that this wakes may destroy the communicator at once. */
    comm_hold(comm);
    fail_rank(TUTTI_ABORTED, comm->rank, "rank %d aborted%s%s", comm->rank, reason ? ": " : "", reason ? reason : "");
    comm_fail(comm, 1, NULL);
    comm->aborted = true;
    comm_release(comm);
    return TUTTI_OK;
}

tutti_status tutti_comm_check(tutti_comm *comm)
{
    TRY(check_comm(comm, "check"));
    if (!ledger_failed_from(comm->ledger))
        return TUTTI_OK;
    comm_raise(comm, NULL);
    return failure_prefix("\"%s\"", comm->options.name);
}

tutti_status tutti_comm_destroy(tutti_comm *comm)
{
    if (!comm || comm_is_inherited(comm))
        return TUTTI_OK;
    TRY(check_comm(comm, "destroy"));
    comm->closed = true;
    task t;
    task_init(&t, &destroy_kind, comm);
    return submit(&t, NULL);
}

int tutti_rank(const tutti_comm *comm)
{
    return comm ? comm->rank : -1;
}

int tutti_size(const tutti_comm *comm)
{
    return comm ? comm->size : -1;
}

int tutti_host_count(const tutti_comm *comm)
{
    return comm ? comm->host_count : -1;
}

tutti_status tutti_comm_stats(tutti_comm *comm, tutti_stats *stats)
{
    TRY(check_comm(comm, "stats"));
    TRY(check_given(stats, "stats"));
    uint64_t messages = comm->sent_totals.count + comm->received_totals.count;
    *stats = (tutti_stats){
        .algorithm = comm->last_algorithm,
        .transport = comm->last_transport,
        .calls = comm->collective_totals.calls + messages,
        .steps = comm->collective_totals.steps + messages,
        .bytes_sent = comm->collective_totals.bytes_sent + comm->sent_totals.bytes,
        .bytes_received = comm->collective_totals.bytes_received + comm->received_totals.bytes,
        .folds = comm->collective_totals.folds,
    };
    return TUTTI_OK;
}
