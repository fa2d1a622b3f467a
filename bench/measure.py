"""Times the cells of one layout. All contenders' jobs stay alive, so that those of one round run moments apart."""

import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .contenders import Contender
from .grid import KIB, MIB, Cell, Layout
from .job import BenchError, Job, TooSlowError

WARM_UP_ROUNDS = 2  # they fault in the buffers, and the peers' own scratch memory
LARGE_BYTES = 16 * MIB  # above this, one call warms up enough
HOPELESS = 3  # a peer that is this many times behind the best peer, twice running, sits out the cell's other rounds
PATIENCE_S = 20  # a peer whose call takes longer sits out the larger sizes too


@dataclass(frozen=True)
class Effort:
    rounds: int
    budget_ms: float  # for one contender in one round


@dataclass
class Row:
    layout: str
    collective: str
    bytes: int
    type: str
    microseconds: dict[str, list[float]] = field(default_factory=dict)  # by contender and round
    link_bytes: dict[str, float] = field(default_factory=dict)  # per call, both ways together, with headers
    mode: str = "blocking"


def link_bytes() -> int:
    """What has crossed host 0's link so far."""
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if line.split()[0] == "port0:")
    return int(line.split()[1]) + int(line.split()[9])


def hopeless(job: Job, row: Row, peers: Sequence[Job]) -> bool:
    times = [row.microseconds[peer.contender.name][:2] for peer in peers]
    return min(row.microseconds[job.contender.name][:2]) > HOPELESS * min(map(max, times))


class Field:
    """The running jobs of one layout."""

    def __init__(self, layout: Layout, contenders: Sequence[Contender], largest_bytes: int, effort: Effort) -> None:
        self.layout = layout
        self.effort = effort
        self.contenders = [c for c in contenders if c.networked or not layout.networked]
        self.buffer_bytes = largest_bytes + KIB
        self.jobs: dict[str, Job] = {}
        self.given_up: set[tuple[str, str]] = set()
        self.shuffler = random.Random(0)

    def job(self, contender: Contender) -> Job:
        if contender.name not in self.jobs:
            self.jobs[contender.name] = Job(contender, self.layout, self.buffer_bytes)
            self.jobs[contender.name].wait_until_ready()
        return self.jobs[contender.name]

    def close(self) -> None:
        while self.jobs:
            self.jobs.popitem()[1].close()

    def time(self, job: Job, cell: Cell, row: Row) -> None:
        name = job.contender.name
        before = link_bytes() if self.layout.networked else 0
        timing = job.time(cell, self.effort.budget_ms, PATIENCE_S)
        row.microseconds.setdefault(name, []).append(timing.microseconds)
        if self.layout.networked:
            row.link_bytes[name] = round((link_bytes() - before) / timing.calls)
            if row.link_bytes[name] < cell.bytes / self.layout.size and not cell.is_corner:
                raise BenchError(f"{name} went around the network in layout {self.layout.name}: {cell}")

    def warm_up(self, contender: Contender, cell: Cell) -> bool:
        """Whether the contender takes part in the cell."""
        if (cell.type != "f32" and contender.role != "tutti") or (contender.name, cell.collective) in self.given_up:
            return False
        if (cell.is_corner and not contender.has_corners) or cell.mode == contender.broken_mode:
            return False
        job = self.job(contender)
        try:
            for _ in range(WARM_UP_ROUNDS if cell.bytes <= LARGE_BYTES else 1):
                job.time(cell, self.effort.budget_ms, PATIENCE_S)
        except TooSlowError:
            if contender.role != "peer":
                raise
            print(f"{contender.name} took over {PATIENCE_S} s, and is left out from {cell} up", file=sys.stderr)
            self.given_up.add((contender.name, cell.collective))
            self.jobs.pop(contender.name).close(0)
            return False
        return True

    def measure(self, cell: Cell) -> Row:
        row = Row(self.layout.name, cell.collective, cell.bytes, cell.type, mode=cell.mode)
        jobs = [self.job(contender) for contender in self.contenders if self.warm_up(contender, cell)]
        for done in range(self.effort.rounds):
            if done == 2:
                peers = [job for job in jobs if job.contender.role == "peer"]
                jobs = [job for job in jobs if job not in peers or not hopeless(job, row, peers)]
            self.shuffler.shuffle(jobs)
            for job in jobs:
                self.time(job, cell, row)
        return row
