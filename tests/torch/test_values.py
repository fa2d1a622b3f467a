"""What each call leaves in its tensors."""

import os

import pytest
import torch
import torch.distributed as dist
from forms import COMBINE, FORMS, LARGE_ROWS, LAYOUTS, REDUCTIONS, Scene, fold, play_all
from ranks import assert_same, fork, on_ranks, store_url
from torch.distributed import ReduceOp

INTEGERS = [getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
FLOATS += [getattr(torch, f"float8_{name}") for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")]
COMPLEX = [torch.complex32, torch.complex64, torch.complex128]
ARITHMETIC = [ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
OPERATORS = {
    **dict.fromkeys(INTEGERS, tuple(COMBINE)),
    **dict.fromkeys(FLOATS, ARITHMETIC),
    **dict.fromkeys(COMPLEX, ARITHMETIC[:2]),
    torch.bool: [op for op in COMBINE if op != ReduceOp.AVG],
}


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_every_call_in_every_layout(size):
    @on_ranks(size)
    def play():
        for layout in LAYOUTS:
            play_all(layout=layout)

    play()


@on_ranks(3)
def test_large_and_empty_tensors():
    play_all(rows=LARGE_ROWS)
    play_all(rows=0)


def test_ranks_that_share_no_memory():
    def be_rank(rank):
        os.environ["TUTTI_TRANSPORT"] = "tcp"
        dist.init_process_group("tutti", store_url(), rank=rank, world_size=3)
        play_all()
        dist.destroy_process_group()

    assert fork(be_rank, 3) == [0] * 3


@on_ranks(3)
def test_ranks_whose_layouts_differ():
    play_all(layout=list(LAYOUTS)[dist.get_rank()])


@on_ranks(3)
def test_every_dtype_in_every_call():
    for dtype in OPERATORS:
        for form in FORMS:
            Scene(dtype).play(form)
    for form in FORMS[len(REDUCTIONS) :]:
        Scene(torch.float4_e2m1fn_x2).play(form)


@on_ranks(3)
def test_every_operator():
    for dtype, operators in OPERATORS.items():
        for op in operators:
            for form in REDUCTIONS if dtype in (torch.int16, torch.bfloat16) else REDUCTIONS[:1]:
                Scene(dtype, op, rows=11).play(form)


@on_ranks(3)
def test_premultiplied_sums():
    rank = dist.get_rank()
    for dtype in (torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int32):
        for factor in (rank + 1.0, torch.tensor([rank + 1.0])):
            op = dist._make_nccl_premul_sum(factor)
            own = torch.tensor([1, 2, 4]).to(dtype)
            part = own.new_empty(1)
            dist.reduce_scatter_single(part, own, op)
            dist.all_reduce(own, op, async_op=True).wait()
            assert_same(own, torch.tensor([6, 12, 24]).to(dtype))
            assert_same(part, own[rank : rank + 1])
    with pytest.raises(ValueError, match=r"0\.5, is not a value of Int"):
        dist.all_reduce(torch.ones(1, dtype=torch.int32), dist._make_nccl_premul_sum(0.5))


@on_ranks(9)
def test_narrow_floats_round_once():
    for big in (0, 4, 8):
        tensor = torch.tensor([256 if dist.get_rank() == big else 1], dtype=torch.bfloat16)
        dist.all_reduce(tensor)
        assert tensor.item() == 264


@on_ranks(3)
def test_awkward_values():
    rank = dist.get_rank()
    cases = [
        (ReduceOp.AVG, [[1, -1], [2, -2], [2, -2]], torch.int32, [1, -1]),
        (ReduceOp.MAX, [[0], [2**32 - 1], [1]], torch.uint32, [2**32 - 1]),
        (ReduceOp.SUM, [[32767], [1], [0]], torch.int16, [-32768]),
        (ReduceOp.SUM, [[448], [448], [448]], torch.float8_e4m3fn, [448]),
        (ReduceOp.SUM, [1e8, 1, -1e8], torch.float32, 0),
    ]
    for op, given, dtype, expected in cases:
        tensor = torch.tensor(given[rank], dtype=dtype)
        dist.all_reduce(tensor, op)
        assert tensor.tolist() == expected
    for op in (ReduceOp.MIN, ReduceOp.MAX):
        tensor = torch.ones(99)
        tensor[rank::3] = torch.nan
        dist.all_reduce(tensor, op)
        assert tensor.isnan().all()


@on_ranks(3)
def test_tensors_that_share_memory():
    rank = dist.get_rank()
    whole = torch.zeros(3, 2)
    whole[rank] = rank + 1
    for gather, outputs in ((dist.all_gather_single, whole), (dist.all_gather, list(whole))):
        gather(outputs, whole[rank])
        assert whole.tolist() == [[1, 1], [2, 2], [3, 3]]
        whole[rank - 1] = 0
    whole = torch.arange(3.0) + 10 * rank
    dist.all_to_all_single(whole, whole)
    assert whole.tolist() == [rank, 10 + rank, 20 + rank]
    dist.reduce_scatter(whole[rank], list(whole))
    assert whole[rank] == 3 + 30 * rank
    repeated = [torch.zeros(1)] * 3
    dist.all_gather(repeated, torch.tensor([7.0]))
    assert repeated[0] == 7
    received = torch.zeros(2)
    dist.scatter(received, [torch.tensor(5.0).expand(2)] * 3 if rank == 0 else None)
    assert received.tolist() == [5, 5]


@on_ranks(2)
def test_inputs_are_read_as_they_were_before_the_call():
    rank = dist.get_rank()
    cases = [
        (lambda x: dist.all_gather(list(x), x[0]), [[1, 11], [1, 11]]),
        (lambda x: dist.all_gather_single(x, x[:1]), [[1, 11], [1, 11]]),
        (lambda x: dist.all_to_all([x[1], x[0]], list(x)), [[11, 1], [12, 2]]),
        (lambda x: dist.reduce_scatter_single(x[1:], x), [[1, 12], [11, 14]]),
        (lambda x: dist.all_reduce_coalesced([x, x]), [[12, 14], [12, 14]]),
    ]
    for call, expected in cases:
        call(tensor := torch.tensor([1, 2]) + 10 * rank)
        assert tensor.tolist() == expected[rank]


@on_ranks(2)
def test_calls_on_one_tensor_keep_their_order():
    for views in ((0, 0), (0, slice(None)), (slice(None), 0)):
        for async_op in (False, True):
            table = torch.ones(4, 2)
            first = dist.all_reduce(table[:, views[0]], async_op=True)
            second = dist.all_reduce(table[:, views[1]], async_op=async_op)
            for handle in filter(None, (second, first)):
                handle.wait()
            assert table[:, 0].tolist() == [4] * 4


@on_ranks(2)
def test_views_and_tensors_that_autograd_guards():
    rank = dist.get_rank()
    image = torch.arange(24.0).view(1, 2, 3, 4)
    tensor = image.clone(memory_format=torch.channels_last if rank else torch.contiguous_format)
    dist.all_reduce(tensor)
    assert_same(tensor, 2 * image)

    number = torch.tensor([1 + 5j]) if rank else torch.tensor([1 + 2j]).conj()
    dist.reduce(number, 1)
    assert number.item() == (2 + 3j if rank else 1 - 2j)

    parameter = torch.nn.Parameter(torch.full((2, 3), float(rank)).t())
    dist.broadcast(parameter, 1)
    assert (parameter == 1).all()

    with torch.inference_mode():
        frozen = torch.ones(2, 3).t()
        handle = dist.all_reduce(frozen, async_op=True)
    handle.wait()
    assert (frozen == 2).all()


@on_ranks(3)
def test_sparse_sums_have_the_bits_of_dense_ones():
    def dense(rank, shape):
        values = torch.rand(shape, generator=torch.Generator().manual_seed(rank))
        return values * (values > [0.5, 2, 0.3][rank])

    for shape, sparse_dims in (((9,), 1), ((6, 5), 1), ((6, 5), 2), ((3, 4, 2), 2), ((0, 3), 1)):
        for op in (ReduceOp.SUM, ReduceOp.AVG, ReduceOp.MAX):
            tensor = dense(dist.get_rank(), shape).to_sparse(sparse_dims)
            (result,) = dist.all_reduce(tensor, op, async_op=True).get_future().wait()
            for sparse in (tensor, result):
                assert_same(sparse.to_dense(), fold([dense(rank, shape) for rank in range(3)], op))
    repeated = torch.sparse_coo_tensor([[1, 1, dist.get_rank()]], [1, 2, 10], (4,), check_invariants=True)
    dist.all_reduce(repeated)
    assert repeated.to_dense().tolist() == [10, 19, 10, 0]


@on_ranks(3)
def test_objects():
    rank = dist.get_rank()
    objects = [{"rank": peer, "text": "é" * 1000 * peer} for peer in range(3)]
    received = [None] * 3
    dist.all_gather_object(received, objects[rank])
    assert received == objects
    received = [None] * 3 if rank == 1 else None
    dist.gather_object(objects[rank], received, 1)
    assert received == (objects if rank == 1 else None)
    received = list(objects) if rank == 2 else [None] * 3
    dist.broadcast_object_list(received, 2)
    assert received == objects
    received = [None]
    dist.scatter_object_list(received, objects if rank == 0 else None)
    assert received == [objects[rank]]
    if rank == 0:
        dist.send_object_list(objects, 2)
    elif rank == 2:
        received = [None] * 3
        assert dist.recv_object_list(received, 0) == 0
        assert received == objects


@on_ranks(3)
def test_functional_collectives():
    """Their Python wrappers take seconds to import; DTensor drives those in training.py."""
    rank, world, calls = dist.get_rank(), dist.group.WORLD.group_name, torch.ops._c10d_functional
    own = torch.arange(3.0) + 10 * rank
    sums, everything = [30, 33, 36], [0, 1, 2, 10, 11, 12, 20, 21, 22]
    results = [
        (calls.all_reduce(own, "avg", world), [10, 11, 12]),
        (calls.broadcast(own, 1, world), [10, 11, 12]),
        (calls.all_gather_into_tensor(own, 3, world), everything),
        (calls.reduce_scatter_tensor(own, "sum", 3, world), [sums[rank]]),
        (calls.all_to_all_single(own, [1] * 3, [1] * 3, world), everything[rank::3]),
        (calls.all_reduce_coalesced([own, -own], "sum", world)[0], sums),
        (calls.all_gather_into_tensor_coalesced([-own, own], 3, world)[1], everything),
        (calls.reduce_scatter_tensor_coalesced([-own, own], "sum", 3, world)[1], [sums[rank]]),
    ]
    for result, expected in reversed(results):
        assert calls.wait_tensor(result).tolist() == expected


@on_ranks(3)
def test_messages():
    rank = dist.get_rank()
    if rank:
        for tag in (-1, 2**31 - 1):
            dist.send(torch.tensor([rank, tag]), 0, tag=tag)
        return
    for tag in (2**31 - 1, -1):
        sources = set()
        for _ in range(2):
            roomy = torch.full((3, 2), 9)[:, 0]
            source = dist.recv(roomy, tag=tag)
            assert roomy.tolist() == [source, tag, 9]
            sources.add(source)
        assert sources == {1, 2}
