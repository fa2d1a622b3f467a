"""One contender's running ranks, which sleep in a read until they are told to time a cell."""

import os
import select
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from .contenders import Contender
from .grid import KINDS, MODES, Cell, Layout

# As timer.c lays them out.
GREETING = struct.Struct("q")
ORDER = struct.Struct("6q")
REPLY = struct.Struct("dqq")


class BenchError(Exception):
    pass


class TooSlowError(BenchError):
    pass


def run_command(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchError, subprocess.CalledProcessError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


@dataclass(frozen=True)
class Timing:
    microseconds: float
    calls: int


class Job:
    """The ranks reach the driver's pipes and memory through /proc, so no launcher has to pass them on."""

    def __init__(self, contender: Contender, layout: Layout, buffer_bytes: int) -> None:
        self.contender = contender
        self.layout = layout
        self.rank_pidfds: list[int] = []
        self.files = ExitStack()
        self.log = self.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        their_orders, self.orders = os.pipe()
        self.replies, their_replies = os.pipe()
        theirs = (their_orders, their_replies, os.memfd_create("bench"))
        for fd in (*theirs, self.replies):
            self.files.callback(os.close, fd)
        arguments = [f"/proc/{os.getpid()}/fd/{fd}" for fd in theirs] + [str(buffer_bytes)]
        arguments += [f"{host}:{cpu}" for host, cpu in zip(layout.hosts, layout.cpus, strict=True)]
        self.processes = [
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log)
            for command in contender.commands(layout, arguments)
        ]

    def output(self) -> str:
        return os.pread(self.log.fileno(), 1 << 16, 0).decode(errors="replace")

    def read(self, shape: struct.Struct, timeout_s: float) -> bytes:
        deadline = time.monotonic() + timeout_s
        while not select.select([self.replies], [], [], 0.2)[0]:
            if any(process.poll() is not None for process in self.processes):
                raise BenchError(f"{self.contender.name} ended in layout {self.layout.name}:\n{self.output()}")
            if time.monotonic() > deadline:
                raise TooSlowError(f"{self.contender.name} gave no answer in {timeout_s:.0f} s:\n{self.output()}")
        return os.read(self.replies, shape.size)

    def wait_until_ready(self) -> None:
        for _ in range(self.layout.size):
            self.rank_pidfds.append(os.pidfd_open(*GREETING.unpack(self.read(GREETING, 60))))
            self.files.callback(os.close, self.rank_pidfds[-1])
        self.time(Cell("barrier", 0), 0, 60)
        deadline = time.monotonic() + 5
        while self.contender.proof not in self.output():
            if time.monotonic() > deadline:
                raise BenchError(f'{self.contender.name} did not print "{self.contender.proof}":\n{self.output()}')
            time.sleep(0.02)

    def time(self, cell: Cell, budget_ms: float, timeout_s: float) -> Timing:
        """Each rank takes one copy of the order, since none can finish it before all have begun."""
        what = KINDS.index(cell.kind), cell.type == "bf16", cell.count(self.layout.size)
        order = ORDER.pack(*what, int(budget_ms * 1e6), MODES.index(cell.mode), cell.kind != cell.collective)
        os.write(self.orders, order * self.layout.size)
        call_ns, calls, wrong = REPLY.unpack(self.read(REPLY, timeout_s))
        if wrong:
            raise BenchError(f"{self.contender.name} gave a wrong result in layout {self.layout.name}: {cell}")
        return Timing(call_ns / 1000, calls)

    def close(self, patience_s: float = 3) -> None:
        """Ranks leave by themselves once the orders end. Those that are stuck in a call are killed."""
        os.close(self.orders)
        deadline = time.monotonic() + patience_s
        for pidfd in self.rank_pidfds:
            if not select.select([pidfd], [], [], max(0, deadline - time.monotonic()))[0]:
                with suppress(ProcessLookupError):
                    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        for process in self.processes:
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self.files.close()
