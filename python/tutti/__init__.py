"""Collective communication between threads, processes and hosts.

    import numpy as np, tutti

    def main(comm):
        return comm.allreduce(np.full(4, comm.rank))

    print(tutti.spawn(main, 3))

Comm has the calls. They take NumPy arrays, tensors, and anything with DLPack or the buffer protocol.
"""

from ._comm import Comm, block, group
from ._core import Envelope, Operator, Request, fold
from ._core import version as __version__
from ._errors import (
    AbortedError,
    Error,
    InvalidArgumentError,
    MismatchError,
    NoMemoryError,
    RankFailedError,
    SystemCallError,
    TimeoutError,
    TruncatedError,
    UnsupportedError,
)
from ._files import get_include, get_library_dir
from ._id import Id
from ._ops import Op
from ._spawn import spawn
from ._types import Array, Stats, pair_dtype

SUM = Op.SUM
PROD = Op.PROD
MAX = Op.MAX
MIN = Op.MIN
AVG = Op.AVG

__all__ = [
    "AVG",
    "MAX",
    "MIN",
    "PROD",
    "SUM",
    "AbortedError",
    "Array",
    "Comm",
    "Envelope",
    "Error",
    "Id",
    "InvalidArgumentError",
    "MismatchError",
    "NoMemoryError",
    "Op",
    "Operator",
    "RankFailedError",
    "Request",
    "Stats",
    "SystemCallError",
    "TimeoutError",
    "TruncatedError",
    "UnsupportedError",
    "__version__",
    "block",
    "fold",
    "get_include",
    "get_library_dir",
    "group",
    "pair_dtype",
    "spawn",
]
