"""Each dtype reaches the library as the right type, and each operator as the right one."""

import functools
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest
from modes import blocking, polled
from support import PATIENCE, Exported, on_threads, same

import tutti

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)] + [np.dtype(np.longlong)]
NUMPY_TYPES = [*INTEGERS, *map(np.dtype, ["f2", "f4", "f8", "c8", "c16", "?"])]
NARROW_TYPES = [np.dtype(t) for t in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)]
FUNCTIONS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
FUNCTIONS |= {"max_keep": np.maximum, "min_keep": np.minimum}
FUNCTIONS |= {"band": np.bitwise_and, "bor": np.bitwise_or, "bxor": np.bitwise_xor}
FUNCTIONS |= {"land": np.logical_and, "lor": np.logical_or, "lxor": np.logical_xor}


def allreduce(inputs, op="sum", wrap=lambda array: array):
    """The result, which every rank must have to the bit."""
    arrays = [array.copy() for array in inputs]
    with tutti.group():
        for comm, array in zip(tutti.Comm.local(len(arrays)), arrays, strict=True):
            comm.allreduce(wrap(array), op=op)
    assert all(array.dtype.names or array.tobytes() == arrays[0].tobytes() for array in arrays)
    return arrays[0]


@pytest.mark.parametrize("dtype", NUMPY_TYPES + NARROW_TYPES, ids=str)
def test_every_operator_on_every_type(dtype):
    inputs = [np.array(row).astype(dtype) for row in ([1, -2, 0, 3], [2, 1, 0, -1], [-1, 2, 1, 2])]
    for name, function in FUNCTIONS.items():
        if not tutti.Op(name).accepts(dtype):
            assert name not in ("sum", "prod")
            with pytest.raises(tutti.InvalidArgumentError, match=name):
                allreduce(inputs, name)
            continue
        expected = functools.reduce(function, inputs).astype(dtype)
        for wrap in [np.asarray] if dtype in NARROW_TYPES else [np.asarray, memoryview, Exported]:
            same(allreduce(inputs, tutti.Op(name), wrap), expected)


def test_the_names_of_operators_are_all_covered():
    assert {*FUNCTIONS, "avg", "minloc", "maxloc"} == set(tutti.Op)


@pytest.mark.parametrize("heavy", range(9))
def test_bf16_rounds_once(heavy):
    assert allreduce([np.array([256 if rank == heavy else 1], ml_dtypes.bfloat16) for rank in range(9)])[0] == 264


def test_floats_keep_the_tree():
    a, b, c, d, e = inputs = [np.array([value], np.float32) for value in (1e8, 1, -1e8, 1, 3)]
    same(allreduce(inputs), ((a + b) + (c + d)) + e)


def test_averages():
    same(allreduce([np.array([n, -n]) for n in (1, 2, 2)], tutti.AVG), np.array([1, -1]))
    halves = on_threads(lambda comm: comm.reduce_scatter(np.full(2, comm.rank * 1.0), np.empty(1), op=tutti.AVG), 2)
    assert halves == [0.5, 0.5]


@pytest.mark.parametrize("op", [tutti.MIN, tutti.MAX])
def test_nan_on_each_rank(op):
    assert np.isnan(allreduce(np.where(np.eye(3), np.nan, 1.0), op)).all()


@pytest.mark.parametrize("value", ["i2", "i4", "i8", "f4", "f8"])
def test_pairs(value):
    inputs = [np.array([(v, rank)], tutti.pair_dtype(value)) for rank, v in enumerate([5, -3, 7, -3])]
    assert allreduce(inputs, tutti.Op.MINLOC).item() == (-3, 1)
    assert allreduce(inputs, tutti.Op.MAXLOC, memoryview).item() == (7, 2)


@pytest.mark.parametrize("dtype", ["U3", "M8[s]", np.longdouble, "i1,f8,S2", "V0"], ids=str)
def test_other_types_move_as_bytes(dtype):
    everything = np.zeros(3, dtype) if dtype == "V0" else np.arange(1, 4).astype(dtype)

    def main(comm):
        counts = [1, 2]
        own = everything[comm.rank :][: counts[comm.rank]]
        same(comm.allgatherv(own, np.zeros(6, dtype)[::2], counts), everything)
        with tutti.group():
            comm.send(everything[:2], 1 - comm.rank)
            envelope = comm.recv(np.zeros(3, dtype))
        assert envelope.count == (0 if dtype == "V0" else 2)
        with pytest.raises(tutti.InvalidArgumentError, match="create_op"):
            comm.allreduce(everything.copy())

    on_threads(main, 2)


def test_an_operator_that_does_not_commute():
    matrices = np.random.default_rng(0).integers(-3, 4, (5, 10, 2, 2))
    element = np.dtype([("matrix", np.int64, (2, 2))])

    def multiply(left, right):
        right["matrix"] = left["matrix"] @ right["matrix"]
        return right

    def main(comm):
        mine = matrices[comm.rank].reshape(10, 4).view(element).copy()
        request = tutti.Request()
        comm.allreduce(mine, op=comm.create_op(multiply, element), request=request)
        request.wait()
        same(mine["matrix"][:, 0], functools.reduce(np.matmul, matrices))

    on_threads(main, 5)


def test_an_operator_that_raises(pair):
    ops = [comm.create_op(lambda left, right: 1 // 0, np.int32) for comm in pair]
    with pytest.raises(ZeroDivisionError), tutti.group():
        for comm, op in zip(pair, ops, strict=True):
            comm.allreduce(np.ones(3, np.int32), op=op)
    with pytest.raises(tutti.AbortedError, match="its operator raised ZeroDivisionError"):
        pair[1].check()


@pytest.mark.parametrize("count", [1, 9000, 300_000])
@pytest.mark.parametrize("tune", [None, "allreduce=halving", "allreduce=doubling"])
def test_no_rank_finishes_with_what_a_failed_operator_left(tune, count):
    """One thread advances all ranks, so each has its chance to finish before it looks for an abort."""
    for size, faulty in [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]:
        comms = tutti.Comm.local(size, tune=tune, timeout=PATIENCE)
        arrays, requests = np.ones((size, count)), [tutti.Request() for _ in comms]
        with suppress(tutti.AbortedError), tutti.group():
            for comm, array, request in zip(comms, arrays, requests, strict=True):
                op = comm.create_op((lambda *_: 1 / 0) if comm.rank == faulty else np.add, float)
                comm.allreduce(array, op=op, request=request)
        for array, request in zip(arrays, requests, strict=True):
            with suppress(tutti.AbortedError, ZeroDivisionError):
                request.wait()
                same(array, np.full(count, size, float))


@pytest.mark.parametrize("run", [blocking, polled])
@pytest.mark.parametrize("call", ["barrier", "close", "premul_sum"])
def test_an_operator_cannot_call_the_library(run, call):
    def main(comm):
        arguments = [1.0] if call == "premul_sum" else []
        run(comm.allreduce, np.ones(1), op=comm.create_op(lambda *_: getattr(comm, call)(*arguments), float))

    with pytest.raises(tutti.InvalidArgumentError, match="an operator cannot call"):
        on_threads(main, 2)


def test_an_operator_keeps_to_its_type_and_communicator(pair):
    op = pair[0].create_op(np.gcd, np.int32)
    with pytest.raises(tutti.InvalidArgumentError, match=r"made for i32.*holds f32"):
        pair[0].allreduce(np.ones(1, np.float32), op=op)
    with pytest.raises(tutti.InvalidArgumentError, match="another communicator"):
        pair[1].allreduce(np.ones(1, np.int32), op=op)


def test_premultiplied_sum():
    def main(comm):
        halves = comm.allreduce(np.full(2, 4, np.float32), op=comm.premul_sum(comm.rank + 0.5, np.float32))
        return halves[0], comm.allreduce(np.ones(1), op=comm.premul_sum(0.25))[0]

    assert on_threads(main, 2) == [(8, 0.5)] * 2


def test_fold():
    matrix = np.arange(6).reshape(3, 2)
    tutti.fold(matrix[:, 1], matrix[:, 0], op=tutti.PROD)
    same(matrix, np.array([[0, 1], [6, 3], [20, 5]]))
    line = np.arange(4)
    same(tutti.fold(line[:3], line[1:]), np.array([1, 3, 5]))
    with pytest.raises(tutti.InvalidArgumentError, match="3 elements, but `dst` has 4"):
        tutti.fold(line[:3], line)


def test_counts_past_32_bits(pair):
    """The pages are never touched, since the receive is too short."""
    request = tutti.Request()
    pair[0].send(np.zeros(2**32 + 5, np.uint8), 1, request=request)
    with pytest.raises(tutti.TruncatedError, match=str(2**32 + 5)):
        pair[1].recv(np.zeros(5, np.uint8))
    request.wait()
