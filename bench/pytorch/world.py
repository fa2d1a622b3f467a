"""Ranks that hold a group of each backend, and time them in turn."""

import multiprocessing
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torch.distributed as dist

import tutti.torch
from tutti.torch._build import load_extension

from ..grid import Layout
from ..job import BenchError
from ..measure import Row

ROLES = {"tutti": "tutti", "nothing": "floor", "gloo": "peer"}

Groups = Mapping[str, Any]  # by backend
Sample = Callable[[], float]  # microseconds, the same on all ranks


@cache
def prepare() -> None:
    """Compiles both backends of ours, and keeps PyTorch's flight recorder out of the one that does nothing."""
    tutti.torch.load()
    nothing = load_extension("nothing", Path(__file__).with_name("nothing.cpp"))
    dist.Backend.register_backend("nothing", lambda _store, rank, size, _: nothing.Backend(rank, size), devices=["cpu"])
    # That spares Gloo too.
    os.environ.update(TORCH_FR_BUFFER_SIZE="0", GLOO_SOCKET_IFNAME="lo")


def span_us(work: Callable[[], object]) -> float:
    """From the first rank's start to the last rank's end."""
    dist.barrier()
    started = time.monotonic_ns()
    work()
    ended = time.monotonic_ns()
    # A rank that is through must not get in the way of one that shares its core.
    dist.barrier()
    ends = torch.tensor([-started, ended])
    dist.all_reduce(ends, dist.ReduceOp.MAX)
    return int(ends.sum()) / 1000


def interleave(samples: Mapping[str, Sample], rounds: int, repeats: Mapping[str, int]) -> dict[str, list[float]]:
    """A round takes the backends in shuffled order, and keeps the median of each one's samples."""
    times: dict[str, list[float]] = {name: [] for name in samples}
    for number in range(rounds):
        for name in random.Random(number).sample(list(samples), len(samples)):
            times[name].append(median(samples[name]() for _ in range(repeats[name])))
    return times


def be_rank(rank: int, layout: Layout, folder: str, program: Callable[[Groups], Iterator[Row]], report: Any) -> None:
    """As under torchrun, a rank computes on one thread, and its threads may run on any of the layout's cores."""
    os.sched_setaffinity(0, layout.cpus)
    torch.set_num_threads(1)
    dist.init_process_group("tutti", f"file://{folder}/store", rank=rank, world_size=layout.size)
    for row in program({name: dist.new_group(backend=name) for name in ROLES}):
        if rank == 0:
            report.send(row)
    dist.destroy_process_group()


def run(layout: Layout, program: Callable[[Groups], Iterator[Row]]) -> Iterator[Row]:
    prepare()
    forks = multiprocessing.get_context("fork")
    rows, report = forks.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            forks.Process(target=be_rank, args=(rank, layout, folder, program, report), daemon=True)
            for rank in range(layout.size)
        ]
        for process in ranks:
            process.start()
        report.close()
        try:
            while True:
                yield rows.recv()
        except EOFError:
            for process in ranks:
                process.join()
    if any(process.exitcode for process in ranks):
        raise BenchError(f"a rank failed in layout {layout.name}")
