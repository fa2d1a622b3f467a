"""Run by torchrun: each way of training in parallel must end with one process's parameters. Nothing imports tutti."""

import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoints
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel

FOLDER, HOST_COUNT = sys.argv[1], int(sys.argv[2])
STEPS = 4
SETTINGS = {"lr": 0.1, "momentum": 0.9}

dist.init_process_group("tutti")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
MESH = init_device_mesh("cpu", (SIZE,))
torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
INPUTS, TARGETS = torch.randn(2, STEPS, 2 * SIZE, 7)


def new_model():
    """A block for each rank. The width of 7 leaves shards uneven."""
    torch.manual_seed(1)
    return nn.Sequential(*(nn.Sequential(nn.Linear(7, 12), nn.Tanh(), nn.Linear(12, 7)) for _ in range(SIZE)))


def new_optimizer(model):
    return torch.optim.SGD(model.parameters(), **SETTINGS)


def train(model, optimizer=None, steps=range(STEPS), rows=slice(RANK, None, SIZE)):
    optimizer = optimizer or new_optimizer(model)
    for step in steps:
        mse_loss(model(INPUTS[step, rows]), TARGETS[step, rows]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def check(name, model, expected):
    for ours, right in zip(model.parameters(), expected.parameters(), strict=True):
        whole = ours.full_tensor() if isinstance(ours, DTensor) else ours
        torch.testing.assert_close(whole, right, rtol=0, atol=1e-12, msg=lambda text: f"{name}: {text}")
    if RANK == 0:
        print(f"{name} matches one process", flush=True)


def replicated():
    return DistributedDataParallel(new_model(), bucket_cap_mb=1e-3)


def zero_redundancy():
    model = replicated()
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, **SETTINGS)
    train(model, optimizer)
    optimizer.consolidate_state_dict()
    return model


def sharded(mesh=MESH):
    model = new_model()
    for part in [*model, model]:
        fully_shard(part, mesh=mesh)
    return model


def tensor_parallel():
    model = new_model()
    for block in model:
        parallelize_module(block, MESH, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    return train(model, rows=slice(None))


def pipelined():
    block = new_model()[RANK]
    schedule = Schedule1F1B(PipelineStage(block, RANK, SIZE, torch.device("cpu")), SIZE, mse_loss)
    optimizer = new_optimizer(block)
    for step in range(STEPS):
        schedule.step(*[INPUTS[step]] * (RANK == 0), target=TARGETS[step] if RANK == SIZE - 1 else None)
        optimizer.step()
        optimizer.zero_grad()
    return block


def state_of(model, optimizer):
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))


def resumed():
    """Saves shards from a second thread while training goes on, and goes on from there with whole parameters."""
    model = sharded()
    optimizer = new_optimizer(model)
    train(model, optimizer, range(2))
    saving = checkpoints.async_save(state_of(model, optimizer), checkpoint_id=FOLDER, process_group=dist.new_group())
    train(model, optimizer, range(2, STEPS))
    saving.result()

    model = replicated()
    optimizer = new_optimizer(model)
    state = state_of(model, optimizer)
    checkpoints.load(state, checkpoint_id=FOLDER)
    set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    return train(model, optimizer, range(2, STEPS))


alone = train(new_model(), rows=slice(None))
check("DDP", train(replicated()), alone)
check("ZeroRedundancyOptimizer", zero_redundancy(), alone)
check("FSDP2", train(sharded()), alone)
by_host = init_device_mesh("cpu", (HOST_COUNT, SIZE // HOST_COUNT), mesh_dim_names=("hosts", "ranks"))
check("FSDP2 within hosts", train(sharded(by_host)), alone)
check("tensor parallelism", tensor_parallel(), alone)
check("pipelining", pipelined(), alone[RANK])
check("a checkpoint", resumed(), alone)
dist.destroy_process_group()
