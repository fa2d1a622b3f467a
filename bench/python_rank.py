"""One rank of a Python contender: python -m bench.python_rank tutti|mpi4py TIMER ARGUMENT..., with the timer's own."""

import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .grid import KINDS

Calls = dict[str, Callable[[], object]]


def floats_at(address: int, count: int) -> Any:
    return np.asarray((ctypes.c_float * count).from_address(address)).view(np.float32)


@dataclass
class Library:
    """What timer/python.c calls."""

    size: int
    calls: Callable[[Any, Any, int], Calls]  # from `src`, `dst` and the root
    progress: Callable[[], object]
    close: Callable[[], object]

    def functions(self, kind: int, count: int, src_address: int, dst_address: int) -> list[Callable[[], object]]:
        name = KINDS[kind]
        src = floats_at(src_address, count * (self.size if name in ("reduce_scatter", "alltoall") else 1))
        dst = floats_at(dst_address, count * (self.size if name in ("allgather", "alltoall") else 1))
        return [self.calls(src, dst, root)[name] for root in range(self.size)]


def open_tutti() -> Library:
    import tutti

    comm = tutti.Comm.from_env()

    def calls(src: Any, dst: Any, root: int) -> Calls:
        return {
            "allreduce": lambda: comm.allreduce(src, dst),
            "reduce_scatter": lambda: comm.reduce_scatter(src, dst),
            "allgather": lambda: comm.allgather(src, dst),
            "alltoall": lambda: comm.alltoall(src, dst),
            "broadcast": lambda: comm.broadcast(dst, root=root),
            "barrier": lambda: comm.barrier(),
        }

    return Library(comm.size, calls, lambda: None, comm.close)


def open_mpi4py() -> Library:
    import mpi4py

    mpi4py.rc.thread_level = "single"  # its default makes an MPI take locks
    from mpi4py import MPI

    comm = MPI.COMM_WORLD

    def calls(src: Any, dst: Any, root: int) -> Calls:
        return {
            "allreduce": lambda: comm.Allreduce(src, dst),
            "reduce_scatter": lambda: comm.Reduce_scatter_block(src, dst),
            "allgather": lambda: comm.Allgather(src, dst),
            "alltoall": lambda: comm.Alltoall(src, dst),
            "broadcast": lambda: comm.Bcast(dst, root),
            "barrier": lambda: comm.Barrier(),
        }

    return Library(comm.size, calls, comm.Iprobe, MPI.Finalize)


if __name__ == "__main__":
    open_library = {"tutti": open_tutti, "mpi4py": open_mpi4py}[sys.argv[1]]
    words = [*map(os.fsencode, sys.argv[2:])]
    sys.exit(ctypes.PyDLL(sys.argv[2]).main(len(words), (ctypes.c_char_p * len(words))(*words)))
