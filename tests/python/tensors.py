"""The package on PyTorch's tensors. These run in the environment of tests/torch, which has PyTorch."""

import numpy as np
import pytest
import torch
from cases import check_all
from modes import blocking, persistent
from support import Exported, on_threads

import tutti

INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32, torch.int64, torch.uint64]
FLOATS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float16, torch.bfloat16, torch.float32, torch.float64]


def plain(values):
    tensor = torch.from_numpy(values.copy())
    return tensor, tensor.numpy


def column(values):
    tensor = torch.from_numpy(np.stack([values, values], 1))[:, 0]
    return tensor, tensor.numpy


def transposed(values):
    tensor = torch.from_numpy(values.reshape(-1, 2).T.copy()).T
    return tensor, lambda: tensor.flatten().numpy()


@pytest.mark.parametrize("run", [blocking, persistent])
@pytest.mark.parametrize("make", [plain, column, transposed])
def test_every_call(make, run):
    on_threads(check_all, 3, make, run)


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Exported], ids=["table", "method"])
@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, torch.complex64, torch.complex128, torch.bool], ids=str)
def test_every_type(pair, dtype, wrap):
    tensors = [torch.tensor(row).to(dtype) for row in ([0, 1, 3], [0, 2, 4])]
    with tutti.group():
        for comm, tensor in zip(pair, tensors, strict=True):
            comm.allreduce(wrap(tensor))
    assert tensors[0].tolist() == tensors[1].tolist() == torch.tensor([0, 3, 7]).to(dtype).tolist()


def test_parameters_and_numpy_mix():
    def main(comm):
        weight = torch.nn.Parameter(torch.full((2,), comm.rank + 1.0))
        total = comm.allreduce(weight, np.empty(2, np.float32))
        half = torch.tensor(0.5, dtype=torch.bfloat16)
        mean = comm.allreduce(weight.detach().bfloat16(), op=comm.premul_sum(half))
        return total.tolist(), mean.tolist(), comm.broadcast(weight, root=1).tolist()

    assert on_threads(main, 2) == [([3, 3], [1.5, 1.5], [2, 2])] * 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), "resolve_conj"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch.ones(1, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch.ones((), dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag[:, None], "resolve_neg"),
        (lambda: torch.ones(3).unfold(0, 2, 1), "window"),
        (lambda: torch.ones(1).expand(3), "expanded"),
        (lambda: torch.ones(2).to_sparse(), "storage|[sS]parse|layout"),
        (lambda: torch.ones(2, device="meta"), "meta"),
    ],
)
def test_what_memory_does_not_hold_is_refused(alone, make, words):
    with pytest.raises((tutti.InvalidArgumentError, RuntimeError, BufferError), match=words):
        alone.allreduce(make())
