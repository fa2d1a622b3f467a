"""Every call, on every kind of array and in every mode."""

import array
import ctypes

import numpy as np
import pytest
from cases import check_all
from modes import MODES, blocking
from support import Exported, ExportedUnversioned, on_threads, same

import tutti

SENTINEL = 9999


def plain(values):
    copy = values.copy()
    return copy, lambda: copy


def column(values):
    matrix = np.full((len(values), 3), SENTINEL, values.dtype)
    matrix[:, 1] = values

    def read():
        assert (matrix[:, ::2] == SENTINEL).all()
        return matrix[:, 1]

    return matrix[:, 1], read


def transposed(values):
    matrix = np.array(values.reshape(-1, 2), order="F")
    return matrix, matrix.ravel


def reversed_rows(values):
    matrix = values.reshape(-1, 1, 2)[::-1].copy()[::-1]
    return matrix, matrix.ravel


def unaligned(values):
    shifted = np.frombuffer(bytearray(b"\0" + values.tobytes()), values.dtype, offset=1)
    return shifted, lambda: shifted


def standard_array(values):
    items = array.array(values.dtype.char, values)
    return items, lambda: np.array(items)


def ctypes_array(values):
    items = (ctypes.c_float * len(values))(*values)
    return items, lambda: np.array(items, np.float32)


def wrapped(wrap, make):
    def make_wrapped(values):
        inner, read = make(values)
        return wrap(inner), read

    return pytest.param(make_wrapped, id=f"{wrap.__name__}-{make.__name__}")


KINDS = [plain, column, transposed, reversed_rows, unaligned, standard_array, ctypes_array]
KINDS += [wrapped(wrap, make) for wrap in (memoryview, Exported, ExportedUnversioned) for make in (plain, transposed)]


@pytest.mark.parametrize("make", KINDS)
def test_kinds_of_array(make):
    on_threads(check_all, 3, make, blocking)


@pytest.mark.parametrize("make", [plain, column])
@pytest.mark.parametrize("run", MODES)
def test_modes(make, run):
    on_threads(check_all, 2, make, run)


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint32, np.int64, np.float64])
def test_strides_of_each_width(size, dtype):
    on_threads(check_all, size, transposed, blocking, dtype)


def test_processes():
    def main(comm):
        from cases import check_all
        from modes import blocking

        check_all(comm, lambda values: (copy := values.copy(), lambda: copy), blocking)
        large = comm.alloc((4, 1 << 20), np.float32)
        large[:] = comm.rank + 1
        return np.unique(comm.allreduce(large)).tolist()

    assert tutti.spawn(main, 3) == [[6.0]] * 3


def test_forms_in_place_by_views():
    def main(comm):
        mine = tutti.block(6, comm.size, comm.rank)
        everything = np.zeros(6, int)
        everything[mine] = comm.rank + 1
        same(comm.allgather(everything[mine], everything), np.array([1, 1, 2, 2, 3, 3]))
        same(comm.reduce_scatter(everything, everything[mine]), np.full(2, 3 * comm.rank + 3))
        everything = np.arange(6)
        same(comm.reduce_scatter(everything, everything)[:2], 3 * np.arange(6)[mine])

    on_threads(main, 3)


def test_ranks_without_a_part_pass_none():
    def main(comm):
        is_root = comm.rank == 0
        gathered = comm.gather(np.array([comm.rank]), np.zeros(2, int) if is_root else None)
        assert comm.scatter(gathered, np.zeros(1, int))[0] == comm.rank
        gathered = comm.gatherv(b"ab"[: comm.rank + 1], *((bytearray(3), [1, 2]) if is_root else (None,)))
        assert comm.scatterv(gathered, bytearray(comm.rank + 1), [1, 2] if is_root else None) == b"ab"[: comm.rank + 1]
        assert comm.broadcast(b"xy" if is_root else None, bytearray(2)) == b"xy"
        assert comm.broadcast(b"xy" if is_root else bytearray(2)) == b"xy"

    on_threads(main, 2)


def test_one_thread_drives_all_ranks():
    identity = tutti.Id.create(local=True)
    with tutti.group():
        world = [tutti.Comm.join(identity, rank, 4) for rank in range(4)]
        with pytest.raises(tutti.InvalidArgumentError, match="has not finished"):
            world[0].barrier()
    with tutti.group():
        parts = [comm.split(comm.rank % 2 if comm.rank else None, -comm.rank) for comm in world]
    assert parts[0] is None
    assert [(part.rank, part.size, part.host_count) for part in parts[1:]] == [(1, 2, 1), (0, 1, 1), (0, 2, 1)]
    with tutti.group():
        sums = [part.allreduce(np.array(float(rank))) for rank, part in enumerate(parts) if part]
    assert sums == [4, 2, 4]
    with tutti.group():
        for comm in world:
            comm.close()
    assert repr(world[1]) == "<tutti.Comm: closed>"
    assert world[1].rank == 1


def test_statistics():
    def main(comm):
        request = tutti.Request(blocking=True)
        comm.allreduce(np.ones(100, np.float32), request=request)
        comm.barrier()
        return request.stats(), comm.stats()

    for run, totals in on_threads(main, 2, tune="flat"):
        assert (run.algorithm, run.calls, run.bytes_received, totals.calls) == ("flat", 1, 400, 2)


def test_block():
    assert [tutti.block(7, 3, index) for index in range(3)] == [slice(0, 3), slice(3, 5), slice(5, 7)]
    for arguments in ((7, 3, 3), (-1, 3, 0)):
        with pytest.raises(tutti.InvalidArgumentError):
            tutti.block(*arguments)
