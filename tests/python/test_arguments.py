"""Bad arguments are refused by name, and good ones are neither copied nor kept."""

import ctypes
import gc
import inspect
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from modes import MODES
from support import Exported, on_threads, same

import tutti

Invalid = tutti.InvalidArgumentError


def ones(count=2, dtype=np.float64):
    return np.ones(count, dtype)


def frozen():
    array = ones()
    array.flags.writeable = False
    return array


REFUSALS = [
    (lambda c: c.allreduce(frozen()), Invalid, "`src` is read-only"),
    (lambda c: c.allreduce(ones(), frozen()), Invalid, "`dst` is read-only"),
    (lambda c: c.allreduce(ones(), Exported(frozen())), Invalid, "`dst` is read-only"),
    (lambda c: c.allreduce(np.float64(1)), Invalid, "read-only"),
    (lambda c: c.recv(b"ab"), Invalid, "`dst` is read-only"),
    (lambda c: c.allreduce(ones(2, ">f8")), Invalid, r"`src` has a foreign byte order \(>f8\)"),
    (lambda c: c.broadcast(ones(), memoryview(ones(2, ">f8"))), Invalid, "`dst` has a foreign byte order"),
    (lambda c: c.broadcast((ctypes.c_int32.__ctype_be__ * 2)()), Invalid, "foreign byte order"),
    (lambda c: c.broadcast(ones(2, "<i4,>i4")), Invalid, "foreign byte order"),
    (lambda c: c.broadcast(ones(2, object)), Invalid, "holds Python objects"),
    (lambda c: c.broadcast(memoryview(ones(2, "i8,O"))), Invalid, "holds Python objects"),
    (lambda c: c.allreduce(np.lib.stride_tricks.as_strided(ones(), [3], [0])), Invalid, "share their memory"),
    (lambda c: c.allgather(ones(), np.lib.stride_tricks.as_strided(ones(3), [2, 2], [8, 8])), Invalid, "window"),
    (lambda c: c.allreduce(np.lib.stride_tricks.as_strided(ones(), [2], [4])), Invalid, "share their memory"),
    (lambda c: c.alltoall(ones(2, "M8[s]"), ones(2, "M8[ms]")), Invalid, r"datetime64\[s\], but `dst` holds .*\[ms"),
    (lambda c: c.broadcast(b"ab", root=1 - c.rank), Invalid, "`src` is read-only"),
    (lambda c: c.send(ones(), None), TypeError, "`peer` must be a rank"),
    (lambda c: c.send(ones(), -1), Invalid, "send to rank -1"),
    (lambda c: c.premul_sum(0.5, int), Invalid, "0.5, which is not a value of int64"),
    (lambda c: c.create_op(None, int), TypeError, "`function` must be callable"),
    (lambda c: c.allreduce(ones(), ones(2, np.int64)), Invalid, "`src` holds f64, but `dst` holds i64"),
    (lambda c: c.alltoall(ones(2, "S3"), ones(2, "S2")), Invalid, "has 3 bytes"),
    (lambda c: c.allreduce(ones(2), ones(3)), Invalid, "`dst` needs 2, but it has 3"),
    (lambda c: c.allgather(ones(2), ones(2)), Invalid, "`dst` needs 4, but it has 2"),
    (lambda c: c.allgather(*[ones(2)] * 2), Invalid, "`dst` needs 4, but it has 2"),
    (lambda c: c.alltoall(ones(3)), Invalid, "do not make equal blocks for 2 ranks"),
    (lambda c: c.allreduce((x := ones(3))[:2], x[1:]), Invalid, "overlap"),
    (lambda c: c.allgatherv(ones(), ones(4), [2]), Invalid, "`counts` has 1 entries"),
    (lambda c: c.allgatherv(ones(), ones(4), [2, 3]), Invalid, "rank 1 ends at 5"),
    (lambda c: c.allgatherv(ones(), ones(4), [2, 2], [3, 0]), Invalid, "rank 0 ends at 5"),
    (lambda c: c.allgatherv(ones(), ones(4), [2, -1]), Invalid, r"`counts\[1\]` is -1"),
    (lambda c: c.allgatherv(ones(), ones(4), [2, 2], [0, 2**70]), Invalid, r"`offsets\[1\]`"),
    (lambda c: c.allgatherv(ones(), ones(4), [2, 2.0]), TypeError, "`counts` must be made of integers"),
    (lambda c: c.reduce_scatterv(ones(4), ones(1), [2, 2]), Invalid, "`dst` has 1"),
    (lambda c: c.alltoallv(ones(), ones(), [1, 1], None), TypeError, "`dst_counts` must be a sequence"),
    (lambda c: c.broadcast(ones(), root=2), Invalid, "`root` is 2, but must be from 0 to 1"),
    (lambda c: c.broadcast(ones(), root="0"), TypeError, "`root` must be an integer, not str"),
    (lambda c: c.send(ones(), 2**40), Invalid, "`peer`"),
    (lambda c: c.send(ones(), 0, tag=-1), Invalid, "`tag` is -1"),
    (lambda c: c.allreduce(ones(), op="mean"), Invalid, "`op` is 'mean'"),
    (lambda c: c.allreduce(ones(), op=max), TypeError, "`op` must be an Op"),
    (lambda c: c.allreduce([1, 2]), TypeError, "`src` must be an array .* not list"),
    (lambda c: c.allreduce(None), TypeError, "`src` must be an array"),
    (lambda c: c.allreduce(ones(), tutti.MAX), TypeError, "`dst` must be an array .* not Op"),
    (lambda c: c.allgather(ones(), None), TypeError, "`dst` must be an array"),
    (lambda c: c.allgather(ones()), TypeError, "needs `dst`"),
    (lambda c: c.allreduce(ones(), None, "max"), TypeError, "pass `op` by keyword"),
    (lambda c: c.allreduce(ones(), src=ones()), TypeError, "got `src` twice"),
    (lambda c: c.allreduce(ones(), root=0), TypeError, "takes no `root`"),
    (lambda c: c.allreduce(ones(), request=True), TypeError, "`request` must be a Request"),
    (lambda c: c.allreduce(ones(), stream="main"), TypeError, "`stream` must be"),
    (lambda c: c.alloc(-1), Invalid, "shape -1"),
    (lambda c: c.alloc(1, object), Invalid, "object"),
    (lambda c: c.alloc(2**59), tutti.NoMemoryError, "memory"),
    (lambda c: c.premul_sum(ones(2)), Invalid, "one element"),
    (lambda c: tutti.Comm.local(0), Invalid, "not 0"),
    (lambda c: tutti.Comm.local(1, timeout=0), Invalid, "`timeout` is 0"),
    (lambda c: tutti.Comm.local(1, timeout=-1), Invalid, "math.inf"),
    (lambda c: tutti.Comm.local(1, timeout="5s"), TypeError, "seconds or a timedelta"),
    (lambda c: tutti.Comm.local(1, tune="fastest"), Invalid, "fastest"),
    (lambda c: tutti.Comm(), TypeError, "cannot create"),
]


@pytest.mark.parametrize(("call", "kind", "words"), REFUSALS, ids=[words for _, _, words in REFUSALS])
def test_a_refusal_of_all_ranks_leaves_the_communicator_working(pair, call, kind, words):
    for comm in pair:
        with pytest.raises(kind, match=words):
            call(comm)
    with tutti.group():
        sums = [comm.allreduce(ones(1)) for comm in pair]
    assert sums == [2, 2]


def test_a_refusal_of_one_rank_fails_the_others(pair):
    with pytest.raises(Invalid):
        pair[1].allreduce(frozen())
    with pytest.raises(tutti.MismatchError, match=r"rank 1 .*`src` is read-only") as caught, tutti.group():
        pair[1].allreduce(ones())
        pair[0].allreduce(ones())
    assert 1 in caught.value.ranks


def test_inputs_may_be_read_only_or_expanded():
    def main(comm):
        same(comm.allreduce(frozen(), np.empty(2)), np.full(2, 2.0))
        same(comm.allgather(np.float32(comm.rank), np.empty(2, np.float32)), np.arange(2, dtype=np.float32))
        same(comm.allreduce(np.broadcast_to(np.arange(2), (2, 2)), np.empty(4, int)), np.array([0, 2, 0, 2]))

    on_threads(main, 2)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Exported])
def test_contiguous_arrays_are_not_copied(alone, wrap):
    """A copy of the source would be made at the call, and miss what is written before the group's end."""
    src, dst = np.zeros((2, 1, 3)), np.zeros(6)
    with tutti.group():
        alone.allreduce(wrap(src[:, ::5]), wrap(dst))
        src[:] = 1
    same(dst, np.ones(6))


@pytest.mark.parametrize("run", MODES)
def test_nothing_is_kept(alone, run):
    array = ones(4)

    def calls():
        for _ in range(200):
            run(alone.allreduce, array, op=alone.create_op(np.add, float))
            run(alone.allgatherv, Exported(array[:2]), array[::2], [2])
            with pytest.raises(Invalid):
                run(alone.allreduce, array, frozen())
        alone.barrier(request=tutti.Request(blocking=True))
        gc.collect()
        sys._clear_type_cache()  # which keeps the names that were looked up
        return sys.getrefcount(array), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        references, memory = calls()
        later_references, later_memory = calls()
    finally:
        tracemalloc.stop()
    assert later_references <= references + 2
    assert later_memory < memory + 200 * 16


def test_the_heap_outlives_its_communicator():
    (comm,) = tutti.Comm.local(1)
    row = comm.alloc((2, 3), np.int16)[1]
    assert comm.alloc(0).shape == (0,)
    gone = weakref.ref(comm)
    del comm
    assert gone() is None
    row += 1
    same(row, np.ones(3, np.int16))


def test_a_closed_communicator_refuses(alone):
    alone.close()
    for call in (
        alone.barrier,
        alone.dup,
        alone.check,
        alone.stats,
        lambda: alone.recv(ones()),
        lambda: alone.alloc(1),
    ):
        with pytest.raises(Invalid, match="closed"):
            call()


def test_everything_public_is_documented():
    for owner in (tutti, tutti.Comm, tutti.Request, tutti.Id, tutti.Envelope):
        for name, member in inspect.getmembers(owner):
            if not name.startswith("_") and name != "Array":
                assert member.__doc__, name
                assert not inspect.isroutine(member) or inspect.signature(member) is not None


def test_every_slice_and_transpose_serves_as_an_output(alone):
    random = np.random.default_rng(0)
    for _ in range(200):
        whole = np.zeros(random.integers(1, 6, 3), int)
        view = whole[tuple(slice(None, None, step) for step in random.choice([-3, -1, 1, 2], 3))]
        view = view.transpose(random.permutation(3))
        offset, end = sorted(random.integers(view.size + 1, size=2))
        expected = np.zeros(view.size, int)
        expected[offset:end] = np.arange(offset, end) + 1
        alone.allgatherv(expected[offset:end], view, [end - offset], [offset])
        same(view.flatten(), expected)
        assert whole.sum() == expected.sum()


@pytest.mark.parametrize("dtype", [int, "U3"])
def test_two_calls_fill_each_others_gaps_in_an_array_with_strides(alone, dtype):
    values, table = np.arange(1, 7).astype(dtype), np.zeros((3, 3), dtype)[:, :2]
    with tutti.group():
        alone.allgatherv(values[:3], table, [3], [0])
        alone.allgatherv(values[3:], table, [3], [3])
    same(table.flatten(), values)
