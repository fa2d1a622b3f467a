"""CUDA tensors, on a real GPU that all ranks share. The parent must not touch CUDA, since its ranks are forked."""

import os
import sys

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import torch
import torch.distributed as dist
from forms import LARGE_ROWS, LAYOUTS, REDUCTIONS, Scene, play_all
from ranks import on_ranks

BUSY_CYCLES = 200_000_000


@on_ranks(3)
def values():
    for layout in LAYOUTS:
        play_all(device="cuda", layout=layout)
    play_all(device="cuda", rows=LARGE_ROWS)
    play_all(device="cuda" if dist.get_rank() else "cpu")
    for dtype in (torch.bfloat16, torch.int16, torch.float8_e4m3fn):
        for form in REDUCTIONS:
            Scene(dtype, dist.ReduceOp.AVG, device="cuda").play(form)


@on_ranks(2)
def order_of_streams():
    """The input is written late, and the output is read at once, both on a stream of the caller's."""
    endings = [
        lambda tensor: dist.all_reduce(tensor),
        lambda tensor: dist.all_reduce(tensor, async_op=True).wait(),
        lambda tensor: dist.all_reduce(tensor, async_op=True).get_future().wait(),
    ]
    with torch.cuda.stream(torch.cuda.Stream()):
        for finish in endings:
            for tensor in (torch.zeros(1 << 22, device="cuda"), torch.zeros(1 << 22, 2, device="cuda")[:, 0]):
                torch.cuda._sleep(BUSY_CYCLES * dist.get_rank())
                tensor += 1
                finish(tensor)
                assert (tensor == 2).all()


@on_ranks(2)
def data_parallel():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1).cuda())
    model(torch.full((1, 4), 2.0 * dist.get_rank(), device="cuda")).sum().backward()
    assert model.module.weight.grad.tolist() == [[1] * 4]


@on_ranks(1, "cpu:tutti,cuda:nccl")
def beside_nccl():
    play_all()
    dist.all_reduce(tensor := torch.ones(1, device="cuda"))
    assert tensor == 1


if not torch.cuda.is_available():
    sys.exit("PyTorch finds no GPU")
for test in (values, order_of_streams, data_parallel, beside_nccl):
    test()
    print(f"{test.__name__}: passed", flush=True)
