// MPI as C++ programs use it: begun and ended by a static object, with C++'s types, and with errors as exceptions.
#include "check.h"

#include <complex>
#include <future>
#include <stdexcept>
#include <vector>

namespace
{

struct Environment {
    Environment()
    {
        begin(MPI_THREAD_SERIALIZED);
    }
    ~Environment()
    {
        int ranks = 1;
        MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK(ranks == size);
        MPI_Finalize();
    }
} environment;

void reduce_own_types()
{
    std::vector<std::complex<double>> turns(1000, {0, 1});
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, turns.data(), 1000, MPI_CXX_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD, &request);
    std::async(std::launch::async, MPI_Wait, &request, MPI_STATUS_IGNORE).get();
    CHECK(turns.back() == std::complex<double>(0, -1));

    bool is_odd = true;
    MPI_Scan(MPI_IN_PLACE, &is_odd, 1, MPI_CXX_BOOL, MPI_LXOR, MPI_COMM_WORLD);
    CHECK(is_odd == (rank % 2 == 0));

    // An empty vector's data is null.
    std::vector<int> own(rank, rank);
    std::vector<int> all(3);
    const int counts[] = {0, 1, 2};
    const int places[] = {0, 0, 1};
    MPI_Allgatherv(own.data(), rank, MPI_INT, all.data(), counts, places, MPI_INT, MPI_COMM_WORLD);
    CHECK(all == std::vector<int>({1, 2, 2}));
}

void throw_error(MPI_Comm *, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    throw std::runtime_error(text);
}

void catch_disagreement()
{
    MPI_Comm comm = watched_communicator(throw_error);
    std::string caught;
    try {
        int value = 0;
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, comm);
    } catch (const std::runtime_error &error) {
        caught = error.what();
    }
    CHECK(caught.find("tutti: allreduce") != std::string::npos);
    MPI_Comm_free(&comm);
}

} // namespace

int main()
{
    CHECK(size == 3);
    MPI_Barrier(MPI_COMM_WORLD);
    reduce_own_types();
    catch_disagreement();
}
