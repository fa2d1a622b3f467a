"""An exception for each kind of failure. Those that Python has a word for are also that built-in exception."""

import builtins
from collections.abc import Iterable


class Error(Exception):
    """A failure of Tutti's. `ranks` are those that it blames, in the communicator of the call."""

    def __init__(self, message: str, ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.ranks = tuple(ranks)


class InvalidArgumentError(Error, ValueError):
    """This rank's call was refused, and not started."""


class MismatchError(Error):
    """Ranks made calls that disagree."""


class TruncatedError(Error):
    """A message was longer than its receive."""


class RankFailedError(Error):
    """A rank died, was cut off, or left while a call needed it."""


class TimeoutError(Error, builtins.TimeoutError):
    """A rank is late."""


class AbortedError(Error):
    """A rank aborted the communicator, was interrupted, or began to shrink."""


class UnsupportedError(Error):
    """This library or this machine cannot do that."""


class NoMemoryError(Error, MemoryError):
    """The library ran out of memory."""


class SystemCallError(Error, OSError):
    """The operating system or a driver refused something."""


# In the order of tutti_status, after its two that are no failure.
KINDS = (
    InvalidArgumentError,
    MismatchError,
    TruncatedError,
    RankFailedError,
    TimeoutError,
    AbortedError,
    UnsupportedError,
    NoMemoryError,
    SystemCallError,
)


def error_for(status: int, message: str, packed_ranks: bytes) -> Error:
    """Called by the extension."""
    return KINDS[status - 2](message, memoryview(packed_ranks).cast("i"))
