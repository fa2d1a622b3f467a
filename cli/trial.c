#include "trial.h"

#include "command.h"
#include "pattern.h"

#include "base/clock.h"

#define TIMED_NS (20 * MILLISECOND_NS)

struct trial {
    trial_plan plan;
    const call_shape *shape;
    tutti_comm *comm;
    int rank, size;
    size_t *counts, *offsets; /* of the blocks, in whichever buffers have them */
    size_t own_count;         /* of a buffer that is one block */
    const buffers *buffers;
    char *src, *dst;
    char *shown_src, *shown_dst;
    tutti_request *request;
};

/* ---- The calls ---- */

#define START(name, ...)                                                                                               \
    static tutti_status start_##name(const trial *t, tutti_request *request)                                           \
    {                                                                                                                  \
        return tutti_##name(__VA_ARGS__, request);                                                                     \
    }
#define REGULAR t->comm, t->src, t->dst, t->plan.count, t->plan.type

START(barrier, t->comm)
START(broadcast, REGULAR, t->plan.root)
START(reduce, REGULAR, t->plan.op, t->plan.root)
START(allreduce, REGULAR, t->plan.op)
START(scan, REGULAR, t->plan.op)
START(exscan, REGULAR, t->plan.op)
START(reduce_scatter, REGULAR, t->plan.op)
START(allgather, REGULAR)
START(gather, REGULAR, t->plan.root)
START(scatter, REGULAR, t->plan.root)
START(alltoall, REGULAR)
START(reduce_scatterv, t->comm, t->src, t->dst, t->counts, t->plan.type, t->plan.op)
START(allgatherv, t->comm, t->src, t->own_count, t->dst, t->counts, t->offsets, t->plan.type)
START(gatherv, t->comm, t->src, t->own_count, t->dst, t->counts, t->offsets, t->plan.type, t->plan.root)
START(scatterv, t->comm, t->src, t->counts, t->offsets, t->dst, t->own_count, t->plan.type, t->plan.root)
START(alltoallv, t->comm, t->src, t->counts, t->offsets, t->dst, t->counts, t->offsets, t->plan.type)

static int previous_rank(const trial *t)
{
    return (t->rank + t->size - 1) % t->size;
}

/* The group's end reports a refused call too. */
static tutti_status start_sendrecv(const trial *t, tutti_request *request)
{
    tutti_group_start();
    tutti_recv(t->comm, t->dst, t->plan.count, t->plan.type, previous_rank(t), 0, NULL, NULL);
    tutti_send(t->comm, t->src, t->plan.count, t->plan.type, (t->rank + 1) % t->size, 0, NULL);
    return tutti_group_end(request);
}

const exercise exercises[] = {
    {"allreduce", CALL_ALLREDUCE, start_allreduce, EVEN},
    {"reduce", CALL_REDUCE, start_reduce, EVEN},
    {"reduce_scatter", CALL_REDUCE_SCATTER, start_reduce_scatter, EVEN},
    {"reduce_scatterv", CALL_REDUCE_SCATTER, start_reduce_scatterv, UNEVEN},
    {"scan", CALL_SCAN, start_scan, EVEN},
    {"exscan", CALL_EXSCAN, start_exscan, EVEN},
    {"broadcast", CALL_BROADCAST, start_broadcast, EVEN},
    {"allgather", CALL_ALLGATHER, start_allgather, EVEN},
    {"allgatherv", CALL_ALLGATHER, start_allgatherv, UNEVEN},
    {"gather", CALL_GATHER, start_gather, EVEN},
    {"gatherv", CALL_GATHER, start_gatherv, UNEVEN},
    {"scatter", CALL_SCATTER, start_scatter, EVEN},
    {"scatterv", CALL_SCATTER, start_scatterv, UNEVEN},
    {"alltoall", CALL_ALLTOALL, start_alltoall, EVEN},
    {"alltoallv", CALL_ALLTOALL, start_alltoallv, UNEVEN},
    {"sendrecv", CALL_BARRIER, start_sendrecv, RING},
    {"barrier", CALL_BARRIER, start_barrier, EVEN},
};
const int exercise_count = COUNT_OF(exercises);

bool exercise_works_in_place(const exercise *e)
{
    return e->kind != CALL_BARRIER;
}

size_t exercise_blocks(const exercise *e, int size)
{
    if (e->start == start_barrier)
        return 0;
    return call_shapes[e->kind].src_blocks || call_shapes[e->kind].dst_blocks ? (size_t)size : 1;
}

double exercise_bus_factor(const exercise *e, int size)
{
    double others = (double)(size - 1) / size;
    return e->kind == CALL_ALLREDUCE ? 2 * others : exercise_blocks(e, size) > 1 ? others : 1;
}

/* ---- Buffers and their values ---- */

/* In a `v` form blocks are by turns a quarter longer and shorter. An alltoall's two ends see the same count. */
static size_t count_between(const trial *t, int rank, int peer)
{
    size_t count = t->plan.count;
    int index = t->plan.exercise->kind == CALL_ALLTOALL ? (rank + peer) % t->size : peer;
    if (t->plan.exercise->form != UNEVEN || index == t->size / 2 * 2)
        return count;
    return index % 2 ? count - count / 4 : count + count / 4;
}

static size_t offset_between(const trial *t, int rank, int peer)
{
    size_t offset = 0;
    for (int before = 0; before < peer; before++)
        offset += count_between(t, rank, before);
    return offset;
}

static void lay_out(trial *t)
{
    t->counts = must_allocate(2 * (size_t)t->size, sizeof *t->counts);
    t->offsets = t->counts + t->size;
    for (int peer = 0; peer < t->size; peer++) {
        t->counts[peer] = count_between(t, t->rank, peer);
        t->offsets[peer] = peer ? t->offsets[peer - 1] + t->counts[peer - 1] : 0;
    }
    t->own_count = t->counts[t->rank];
    size_t own_offset = t->plan.in_place ? t->offsets[t->rank] * tutti_type_bytes(t->plan.type) : 0;
    size_t src_offset = t->shape->dst_blocks && !t->shape->src_blocks ? own_offset : 0;
    size_t dst_offset = t->shape->src_blocks && !t->shape->dst_blocks ? own_offset : 0;
    t->src = t->buffers->used[0] + src_offset;
    t->dst = t->buffers->used[!t->plan.in_place] + dst_offset;
    t->shown_src = t->buffers->shown[0] + src_offset;
    t->shown_dst = t->buffers->shown[!t->plan.in_place] + dst_offset;
}

static size_t used_bytes(const trial *t)
{
    return t->plan.count * exercise_blocks(t->plan.exercise, t->size) * tutti_type_bytes(t->plan.type);
}

static void write_inputs(const trial *t)
{
    size_t all_count = t->plan.count * (size_t)t->size;
    memset(t->shown_dst, 0xff, (t->shape->dst_blocks ? all_count : t->own_count) * tutti_type_bytes(t->plan.type));
    if (!t->shape->from_root || t->rank == t->plan.root) {
        pattern own;
        pattern_of_rank(t->plan.type, t->rank, &own);
        pattern_fill(&own, 0, t->shape->src_blocks ? all_count : t->own_count, t->shown_src);
    }
    buffers_upload(t->buffers, used_bytes(t));
}

static uint64_t count_wrong(const trial *t)
{
    call_kind kind = t->plan.exercise->kind;
    int folded = kind == CALL_SCAN ? t->rank + 1 : kind == CALL_EXSCAN ? t->rank : t->size;
    if (!folded || (t->shape->to_root && t->rank != t->plan.root))
        return 0;
    uint64_t wrong = 0;
    for (int index = 0; index < (t->shape->dst_blocks ? t->size : 1); index++) {
        int source = t->shape->dst_blocks ? index : t->shape->from_root ? t->plan.root : previous_rank(t);
        pattern right;
        if (t->shape->folds)
            pattern_of_fold(t->plan.type, t->plan.op, folded, &right);
        else
            pattern_of_rank(t->plan.type, source, &right);
        wrong += pattern_count_wrong(&right, t->shape->src_blocks ? offset_between(t, source, t->rank) : 0,
                                     t->shape->dst_blocks ? t->counts[index] : t->own_count,
                                     t->shown_dst + t->offsets[index] * tutti_type_bytes(t->plan.type));
    }
    return wrong;
}

/* ---- Timing ---- */

static void call_once(const trial *t)
{
    trial_mode mode = t->plan.mode;
    if (mode == MODE_GROUPED)
        must(tutti_group_start());
    must(mode == MODE_PERSISTENT ? tutti_request_start(t->request) : t->plan.exercise->start(t, t->request));
    if (mode == MODE_GROUPED)
        must(tutti_group_end(NULL));
    if (t->request)
        must(tutti_request_wait(t->request));
}

static double slowest_mean_ns(const trial *t, int64_t calls)
{
    buffers_drain(t->buffers);
    must(tutti_barrier(t->comm, NULL));
    int64_t start_ns = clock_now_ns();
    for (int64_t i = 0; i < calls; i++)
        call_once(t);
    buffers_drain(t->buffers);
    double mean_ns = (double)(clock_now_ns() - start_ns) / (double)calls;
    must(tutti_allreduce(t->comm, &mean_ns, &mean_ns, 1, TUTTI_F64, TUTTI_MAX, NULL));
    return mean_ns;
}

static double time_calls(const trial *t)
{
    for (int64_t i = 0; i < t->plan.warm_up_calls; i++)
        call_once(t);
    if (t->plan.calls)
        return slowest_mean_ns(t, t->plan.calls);
    for (int64_t calls = 2;; calls *= 2) {
        double mean_ns = slowest_mean_ns(t, calls);
        if (mean_ns * (double)calls >= TIMED_NS)
            return mean_ns;
    }
}

trial_result trial_run(tutti_comm *comm, const trial_plan *plan, const buffers *b)
{
    trial t = {.plan = *plan,
               .shape = &call_shapes[plan->exercise->kind],
               .comm = comm,
               .buffers = b,
               .rank = tutti_rank(comm),
               .size = tutti_size(comm)};
    lay_out(&t);
    write_inputs(&t);
    if (plan->mode == MODE_NONBLOCKING || plan->mode == MODE_PERSISTENT) {
        tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
        options.mode = plan->mode == MODE_PERSISTENT ? TUTTI_PERSISTENT : TUTTI_NONBLOCKING;
        must(tutti_request_create(comm, &options, &t.request));
    }
    if (plan->mode == MODE_PERSISTENT)
        must(plan->exercise->start(&t, t.request));

    trial_result result = {.call_ns = time_calls(&t)};
    write_inputs(&t);
    call_once(&t);
    buffers_download(b, used_bytes(&t));
    result.wrong = count_wrong(&t);
    tutti_stats stats;
    must(tutti_comm_stats(comm, &stats));
    result.algorithm = stats.algorithm;
    result.transport = stats.transport;
    must(tutti_allreduce(comm, &result.wrong, &result.wrong, 1, TUTTI_U64, TUTTI_SUM, NULL));

    must(tutti_request_destroy(t.request));
    free(t.counts);
    return result;
}
