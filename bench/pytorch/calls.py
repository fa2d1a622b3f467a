"""Single calls of torch.distributed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.distributed as dist

from ..grid import MIB, WITH_BLOCKS, Cell
from ..job import BenchError
from ..measure import Row
from .world import Groups, interleave, span_us

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
LARGE_BYTES = 4 * MIB  # above this, a round has one sample
BATCH_US = 2000
ROUND_US = 10_000


@dataclass
class Buffers:
    """Rank r's input is r + 1 in every element."""

    cell: Cell

    def __post_init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        name, block = self.cell.collective, self.cell.count(self.size)
        whole = block * self.size if name in WITH_BLOCKS else block
        self.src = torch.empty(block if name == "allgather" else whole, dtype=DTYPES[self.cell.type])
        self.dst = self.src.new_empty(block if name == "reduce_scatter" else whole) if name in WITH_BLOCKS else self.src

    def rewrite(self) -> None:
        self.src.fill_(self.rank + 1)

    def calls(self, group: Any) -> list[Callable[[], Any]]:
        """To be made in turn. A broadcast's root rotates, so that each call waits for the one before."""
        forms = {
            "allreduce": [partial(dist.all_reduce, self.src)],
            "reduce_scatter": [partial(dist.reduce_scatter_single, self.dst, self.src)],
            "allgather": [partial(dist.all_gather_single, self.dst, self.src)],
            "alltoall": [partial(dist.all_to_all_single, self.dst, self.src)],
            "broadcast": [partial(dist.broadcast, self.src, root) for root in range(self.size)],
            "barrier": [partial(dist.barrier)],
        }[self.cell.collective]
        if self.cell.mode == "nonblocking":
            return [partial(start_and_wait, partial(call, group=group, async_op=True)) for call in forms]
        return [partial(call, group=group) for call in forms]

    def check(self, name: str, call: Callable[[], Any]) -> None:
        self.dst.zero_()
        self.rewrite()
        call()
        values = torch.arange(1, self.size + 1, dtype=self.dst.dtype)
        expected = {"allgather": values, "alltoall": values, "broadcast": values[:1]}
        right = expected.get(self.cell.collective, values.sum(0, keepdim=True))
        if self.dst.numel() and not (self.dst.view(len(right), -1) == right[:, None]).all():
            raise BenchError(f"{name} gave a wrong result: {self.cell}")


def start_and_wait(start: Callable[[], Any]) -> None:
    start().wait()


def sample(buffers: Buffers, batch: Sequence[Callable[[], Any]]) -> float:
    def work() -> None:
        for call in batch:
            call()

    buffers.rewrite()
    return span_us(work) / len(batch)


def measure(cells: Sequence[Cell], layout: str, rounds: int, groups: Groups) -> Iterator[Row]:
    for cell in cells:
        buffers = Buffers(cell)
        samples, repeats = {}, {}
        for name, group in groups.items():
            calls = buffers.calls(group)
            if name != "nothing":
                buffers.check(name, calls[0])
            call_us = min(sample(buffers, calls) for _ in range(1 if cell.bytes > LARGE_BYTES else 3))
            batch = calls * max(1, int(BATCH_US / call_us / len(calls)))
            samples[name] = partial(sample, buffers, batch)
            repeats[name] = 1 if cell.bytes > LARGE_BYTES else max(1, int(ROUND_US / call_us / len(batch)))
        times = interleave(samples, rounds, repeats)
        yield Row(layout, cell.collective, cell.bytes, cell.type, times, mode=cell.mode)
