/* oneCCL, over Intel MPI. An exception ends the job. */
extern "C" {
#include "contender.h"
}

#include <atomic>
#include <oneapi/ccl.hpp>
#include <optional>

const bool contender_computes = true;
static std::optional<ccl::communicator> comm;

void contender_open(const world *w)
{
    struct meeting {
        ccl::kvs::address_type address;
        std::atomic<bool> has_address;
    };
    auto *board = reinterpret_cast<meeting *>(w->shared);
    ccl::init();
    ccl::shared_ptr_class<ccl::kvs> store;
    if (w->rank == 0) {
        store = ccl::create_main_kvs();
        board->address = store->get_address();
        board->has_address = true;
    }
    while (!board->has_address)
        sched_yield();
    comm.emplace(ccl::create_communicator(w->size, w->rank, store ? store : ccl::create_kvs(board->address)));
}

static ccl::event start(const call *c)
{
    auto f32 = ccl::datatype::float32;
    switch (c->kind) {
    case ALLREDUCE:
        return ccl::allreduce(c->src, c->dst, c->count, f32, ccl::reduction::sum, *comm);
    case REDUCE_SCATTER:
        return ccl::reduce_scatter(c->src, c->dst, c->count, f32, ccl::reduction::sum, *comm);
    case ALLGATHER:
        return ccl::allgather(c->src, c->dst, c->count, f32, *comm);
    case ALLTOALL:
        return ccl::alltoall(c->src, c->dst, c->count, f32, *comm);
    case BROADCAST:
        return ccl::broadcast(c->dst, c->count, f32, c->root, *comm);
    default:
        return ccl::barrier(*comm);
    }
}

void contender_call(const call *c)
{
    start(c).wait();
}

void contender_progress(void)
{
}

void contender_close(void)
{
    comm.reset();
}
