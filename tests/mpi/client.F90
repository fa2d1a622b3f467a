! Makes eight collective calls through mpif.h, or with -DF08 through `use mpi_f08`; and with -DPERSISTENT two more.
program client
#ifdef F08
    use mpi_f08
    implicit none
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: copy
#else
    implicit none
    include 'mpif.h'
    integer :: requests(2), copy
#endif
    integer :: rank, ranks, error, i
    integer, allocatable :: counts(:), places(:), everyone(:)
    integer, volatile :: word, most
    double precision :: total
    complex :: turned
    logical :: all_agree, done

    call MPI_Init(error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_rank(copy, rank, error)
    call MPI_Comm_size(copy, ranks, error)

    total = rank + 0.5d0
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, copy, error)
    if (error /= MPI_SUCCESS .or. total /= ranks * ranks / 2d0) error stop 'sum'
    call MPI_Scan((0.0, 1.0), turned, 1, MPI_COMPLEX, MPI_PROD, copy, error)
    if (turned /= (0.0, 1.0)**(rank + 1)) error stop 'scan'
    call MPI_Allreduce(rank /= 1, all_agree, 1, MPI_LOGICAL, MPI_LAND, copy, error)
    if (all_agree) error stop 'and'

    counts = [(1, i = 1, ranks)]
    places = [(ranks - i, i = 1, ranks)]
    everyone = [(-1, i = 1, ranks)]
    call MPI_Allgatherv(rank, 1, MPI_INTEGER, everyone, counts, places, MPI_INTEGER, copy, error)
    if (any(everyone /= places)) error stop 'allgatherv'

    word = rank
    most = rank
    ! The root comes last, so that rank 0's requests are still running when it waits.
    if (rank == ranks - 1) call MPI_Recv(i, 1, MPI_INTEGER, 0, 0, copy, MPI_STATUS_IGNORE, error)
    call MPI_Ibcast(word, 1, MPI_INTEGER, ranks - 1, copy, requests(1), error)
    call MPI_Iallreduce(MPI_IN_PLACE, most, 1, MPI_INTEGER, MPI_MAX, copy, requests(2), error)
    if (rank == 0) call MPI_Send(rank, 1, MPI_INTEGER, ranks - 1, 0, copy, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    if (word /= ranks - 1 .or. most /= ranks - 1 .or. requests(2) /= MPI_REQUEST_NULL) error stop 'waitall'

#ifdef F08
    call MPI_Barrier(copy)
#else
    call MPI_Barrier(copy, error)
#endif
    call MPI_Ibarrier(copy, requests(1), error)
    done = .false.
    do while (.not. done)
        call MPI_Test(requests(1), done, MPI_STATUS_IGNORE, error)
    end do
    if (requests(1) /= MPI_REQUEST_NULL) error stop 'test'
#ifdef PERSISTENT
    call MPI_Allreduce_init(word, most, 1, MPI_INTEGER, MPI_SUM, copy, MPI_INFO_NULL, requests(1), error)
    do i = 1, 2
        word = i
        call MPI_Start(requests(1), error)
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
        if (most /= i * ranks) error stop 'persistent'
    end do
    call MPI_Request_free(requests(1), error)
    call MPI_Barrier_init(copy, MPI_INFO_NULL, requests(1), error)
    call MPI_Start(requests(1), error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    call MPI_Request_free(requests(1), error)
#endif
    call MPI_Comm_free(copy, error)
    call MPI_Finalize(error)
end program
