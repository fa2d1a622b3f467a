#include "support/oracle.h"

#include <sched.h>
#include <stdlib.h>

/* ---- Drawing ---- */

bool algebra_is_defined(tutti_type type, int op)
{
    if (op == OP_PREMUL_SUM)
        return type != TUTTI_BOOL && arithmetic_defines(TUTTI_SUM, type);
    return op == OP_USER || arithmetic_defines(op, type);
}

algebra algebra_of(tutti_type type, int op)
{
    return (algebra){type, op, type == TUTTI_OPAQUE ? 3 : arithmetic_type_bytes(type), false};
}

algebra algebra_draw(collective kind, uint64_t *random)
{
    static const size_t odd_bytes[] = {1, 3, 7, 24, 61, 100, 4099, 70001, 600011};
    if (kind < FIRST_FOLD)
        return algebra_of((tutti_type)random_below(random, TUTTI_OPAQUE), TUTTI_SUM);
    size_t form = random_below(random, 8);
    if (form == 0)
        return (algebra){TUTTI_OPAQUE, OP_USER, odd_bytes[random_below(random, COUNT_OF(odd_bytes))], false};
    /* Sums of floats show a wrong order, so they get more than their share. */
    if (form <= 2)
        return algebra_of(form == 1 ? TUTTI_F32 : TUTTI_BF16, TUTTI_SUM);
    for (;;) {
        tutti_type type = (tutti_type)random_below(random, TUTTI_OPAQUE);
        int op = (int)random_below(random, OP_KINDS);
        if (algebra_is_defined(type, op))
            return algebra_of(type, op);
    }
}

trial trial_draw(collective kind, algebra a, int size, size_t most_bytes, uint64_t *random)
{
    size_t blocks = shapes[kind].src_blocks || shapes[kind].dst_blocks ? (size_t)size : 1;
    size_t block_bytes = most_bytes / blocks + 1;
    if (a.bytes > block_bytes && a.type == TUTTI_OPAQUE)
        a.bytes = block_bytes;
    size_t bytes = (size_t)1 << random_below(random, 64 - (size_t)__builtin_clzl(block_bytes));
    size_t count = (bytes + a.bytes - 1) / a.bytes;
    size_t form = random_below(random, 24);
    if (form == 0)
        count = 0;
    else if (form < 8)
        count -= random_below(random, count / 2 + 1);
    else
        count += random_below(random, 3) - 1;
    int root = (int)random_below(random, (size_t)size);
    return (trial){kind, a, count, root, random_next(random)};
}

trial trial_draw_any(int size, size_t most_bytes, uint64_t *random)
{
    collective kind = (collective)random_below(random, COLLECTIVE_COUNT);
    return trial_draw(kind, algebra_draw(kind, random), size, most_bytes, random);
}

/* ---- Modes ---- */

typedef struct {
    int count;
    role **roles; /* by rank, then by trial */
    tutti_request **requests;
    uint64_t random;
} batch;

static void finish_all(batch *b)
{
    for (int i = b->count; i-- > 0;) {
        bool polls = random_below(&b->random, 4) == 0;
        while (polls && tutti_request_test(b->requests[i]) == TUTTI_PENDING)
            sched_yield();
        CHECK_OK(tutti_request_wait(b->requests[i]));
    }
}

static void call_all(batch *b, bool with_requests, tutti_mode mode)
{
    for (int i = 0; i < b->count; i++) {
        if (with_requests)
            b->requests[i] = request_of(NULL, mode);
        CHECK_OK(role_call(b->roles[i], b->requests[i]));
    }
}

static void run_in_flight(batch *b)
{
    call_all(b, true, TUTTI_NONBLOCKING);
    finish_all(b);
}

static void run_grouped(batch *b)
{
    CHECK_OK(tutti_group_start());
    call_all(b, false, TUTTI_BLOCKING);
    tutti_request *request = random_below(&b->random, 2) || call_stream ? request_of(NULL, TUTTI_NONBLOCKING) : NULL;
    CHECK_OK(tutti_group_end(request));
    if (request)
        CHECK_OK(tutti_request_wait(request));
    CHECK_OK(tutti_request_destroy(request));
}

static void run_blocking(batch *b)
{
    call_all(b, random_below(&b->random, 4) == 0 || call_stream, TUTTI_BLOCKING);
}

static void start_all(batch *b)
{
    for (int i = 0; i < b->count; i++)
        CHECK_OK(tutti_request_start(b->requests[i]));
    finish_all(b);
}

static void run_persistent(batch *b)
{
    call_all(b, true, TUTTI_PERSISTENT);
    start_all(b);
    for (int i = 0; i < b->count; i++) {
        role_check(b->roles[i]);
        role_fill(b->roles[i]);
    }
    start_all(b);
}

void oracle_run(member *me, const trial *trials, int count)
{
    /* A thread that drives several ranks has the first two. */
    static void (*const modes[])(batch *) = {run_in_flight, run_grouped, run_blocking, run_blocking, run_blocking};
    batch b = {.count = me->driven * count, .random = random_branch(~trials[0].seed, (uint64_t)me->rank)};
    b.roles = zeroed((size_t)b.count * sizeof(role *));
    b.requests = zeroed((size_t)b.count * sizeof(tutti_request *));
    for (int i = 0; i < b.count; i++) {
        b.roles[i] = role_create(&trials[i % count], i < count ? me->comm : me->comms[i / count]);
        role_fill(b.roles[i]);
    }
    if (random_below(&b.random, 16 * (size_t)me->size) == 0)
        sleep_us((int64_t)random_below(&b.random, 3000));
    if (trials[0].seed / 2 % 6 == 0)
        run_persistent(&b);
    else
        modes[random_below(&b.random, me->driven > 1 ? 2 : COUNT_OF(modes))](&b);
    for (int i = 0; i < b.count; i++) {
        role_check(b.roles[i]);
        CHECK_OK(tutti_request_destroy(b.requests[i]));
        role_destroy(b.roles[i]);
    }
    free(b.roles);
    free(b.requests);
}

void oracle_probe(tutti_comm *comm, int rank, int size)
{
    CHECK_EQUAL(tutti_rank(comm), rank);
    CHECK_EQUAL(tutti_size(comm), size);
    const trial trials[] = {{ALLREDUCE, algebra_of(TUTTI_F32, TUTTI_SUM), 3, .seed = 1},
                            {ALLTOALL, algebra_of(TUTTI_I32, TUTTI_SUM), 5, .seed = 2},
                            {ALLREDUCE, algebra_of(TUTTI_F32, TUTTI_SUM), 40000, .seed = 3}};
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        CHECK_OK(trial_run(&trials[i], comm));
}
