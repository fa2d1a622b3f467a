"""What is timed: layouts of ranks, and the cells of each."""

import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product
from pathlib import Path

KIB = 1 << 10
MIB = 1 << 20
COLLECTIVES = ("allreduce", "reduce_scatter", "allgather", "alltoall", "broadcast", "barrier")
KINDS = (*COLLECTIVES, "reduce", "gather", "scatter", "scan", "exscan", "sendrecv", "split")  # as in contender.h
MODES = ("blocking", "in_place", "nonblocking", "persistent", "grouped", "heap", "skewed")  # the same
WITH_BLOCKS = ("reduce_scatter", "allgather", "alltoall", "gather", "scatter")
SIZELESS = ("barrier", "split")
CALLS = (*KINDS, *(f"{name}v" for name in WITH_BLOCKS))
REDUCTIONS = ("allreduce", "reduce_scatter")
SIZES = (8, *(64 << shift for shift in range(0, 21, 2)))
NETWORK_SIZES = (8, KIB, 16 * KIB, 256 * KIB, 4 * MIB, 64 * MIB)
NETWORK_LAYOUTS = {"2x1": (0, 1), "2x2": (0, 0, 1, 1), "3+2": (0, 0, 0, 1, 1), "round-robin": (0, 1, 0, 1)}
SHAPED = "@1gbit"  # ends the name of a layout whose links are limited to that rate


@dataclass(frozen=True)
class Layout:
    name: str
    hosts: tuple[int, ...]  # of each rank
    cpus: tuple[int, ...]

    @property
    def size(self) -> int:
        return len(self.hosts)

    @property
    def crowded(self) -> bool:
        return len(set(self.cpus)) < self.size

    @property
    def networked(self) -> bool:
        return len(set(self.hosts)) > 1


@dataclass(frozen=True)
class Cell:
    collective: str
    bytes: int  # of a rank's larger buffer, as nccl-tests count it
    type: str = "f32"
    mode: str = "blocking"

    @property
    def kind(self) -> str:
        return self.collective if self.collective in KINDS else self.collective.removesuffix("v")

    @property
    def is_corner(self) -> bool:
        return self.collective not in COLLECTIVES or self.mode != "blocking"

    @property
    def exists(self) -> bool:
        if self.mode == "in_place":
            return self.kind not in ("broadcast", "sendrecv", *SIZELESS)
        return self.mode == "blocking" or self.kind != "split"

    def count(self, ranks: int) -> int:
        """The elements of a block, of which there is at least one."""
        if self.kind in SIZELESS:
            return 0
        blocks = ranks if self.kind in WITH_BLOCKS else 1
        return max(1, self.bytes // (2 if self.type == "bf16" else 4) // blocks)


def cores() -> list[int]:
    """One allowed hardware thread of each core."""
    first: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        first.setdefault(Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text(), cpu)
    return list(first.values())


def place(name: str, hosts: Sequence[int], core_count: int) -> Layout:
    """Spreads ranks evenly over the first cores, with those of a host together."""
    cpus = cores()[: min(core_count, len(hosts))]
    order = sorted(range(len(hosts)), key=lambda rank: hosts[rank])
    return Layout(name, tuple(hosts), tuple(cpus[order.index(r) * len(cpus) // len(hosts)] for r in range(len(hosts))))


def layout_named(name: str) -> Layout:
    """A layout between hosts, or "RANKS" or "RANKS/CORES" on one."""
    if hosts := NETWORK_LAYOUTS.get(name.removesuffix(SHAPED)):
        return place(name, hosts, len(hosts))
    ranks, _, core_count = name.partition("/")
    if not (2 <= int(ranks) <= 64 and int(core_count or ranks) >= 1):
        raise ValueError("expected 2 to 64 ranks on 1 core or more")
    return place(name, [0] * int(ranks), int(core_count or ranks))


def cells(
    collectives: Sequence[str], sizes: Sequence[int], types: Sequence[str], modes: Sequence[str]
) -> Iterator[Cell]:
    """Only reductions depend on the type."""
    for collective, mode, type_name in product(collectives, modes, types):
        if (type_name == "f32" or collective in REDUCTIONS) and Cell(collective, 0, mode=mode).exists:
            yield from (Cell(collective, size, type_name, mode) for size in ([0] if collective in SIZELESS else sizes))


def draw(count: int, collectives: Sequence[str], largest: int, modes: Sequence[str], seed: str) -> list[Cell]:
    """Cells that nothing was tuned to: the calls and the modes in turn, at sizes whose logarithms are uniform."""
    chance = random.Random(seed)
    forms = list(cells(collectives, [1], ["f32"], modes))
    chance.shuffle(forms)
    drawn = [
        replace(form, bytes=form.bytes * round(largest ** chance.random())) for form in islice(cycle(forms), count)
    ]
    return sorted(drawn, key=lambda cell: (CALLS.index(cell.collective), cell.bytes))
