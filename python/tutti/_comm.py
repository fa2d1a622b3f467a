"""Communicators, and groups of calls."""

import math
import operator
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._errors import Error, InvalidArgumentError
from ._id import Id
from ._objects import ObjectCalls
from ._types import Array, Timeout

NO_COLOR = -1


class Comm(ObjectCalls):
    """One rank's view of a set of ranks. Make one with from_env(), join() or local(), or get it from spawn().

    Every rank makes the same collectives in the same order, from one thread at a time. A collective returns the array
    that takes its result, or None on a rank that gets none. As a context manager it is closed at the end, and aborted
    first if an exception ends the block.

    `name` shows in messages. `timeout` is how long a call may wait without progress, in seconds. `tune` forces
    algorithms, as TUTTI_TUNE does.
    """

    __slots__ = ("__weakref__",)

    @classmethod
    def from_env(cls, *, name: str | None = None, timeout: Timeout = None, tune: str | None = None) -> Self:
        """Joins the ranks that a launcher started. Without a launcher, gives a world of one."""
        return cls._from_env((name, timeout, tune))

    @classmethod
    def join(
        cls,
        id: Id | Iterable[SupportsIndex],
        rank: int,
        size: int,
        *,
        name: str | None = None,
        timeout: Timeout = None,
        tune: str | None = None,
    ) -> Self:
        """Joins the other ranks that have the same id, on any host."""
        return cls._join(bytes(Id(id)), rank, size, (name, timeout, tune))

    @classmethod
    def local(
        cls, size: int, *, name: str | None = None, timeout: Timeout = None, tune: str | None = None
    ) -> list[Self]:
        """Makes all ranks in this process. Give each a thread, or let one thread call for all inside a group."""
        return cls._local(size, (name, timeout, tune))

    @overload
    def split(self, color: int, key: int = 0) -> Self: ...
    @overload
    def split(self, color: None, key: int = 0) -> None: ...
    def split(self, color: int | None, key: int = 0) -> Self | None:
        """The ranks of this one's colour, ordered by key and then by rank. No colour gives no part."""
        part = self._split(NO_COLOR if color is None else color, key)
        return None if color in (None, NO_COLOR) else part

    def dup(self) -> Self:
        """The same ranks, with an order of calls of their own."""
        return self._split(0, 0)

    def shrink(self, exclude: Iterable[int] = ()) -> Self:
        """The survivors, in their old order, without those that any caller excludes. It fails this communicator."""
        return self._shrink(array("i", [*exclude]).tobytes())

    def abort(self, reason: str | None = None) -> None:
        """Fails the pending and later calls of every rank. Any thread may call it, and it waits for nobody."""
        self._abort(reason and reason.encode(errors="replace").replace(b"\0", b" ").decode())

    def alloc(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """A zeroed array that this host's ranks read in place, which saves large calls a copy. Not collective."""
        dtype = np.dtype(dtype)
        lengths = [operator.index(length) for length in np.atleast_1d(shape)]
        if dtype.hasobject or min(lengths, default=0) < 0:
            raise InvalidArgumentError(f"shared memory cannot hold an array of {dtype} with the shape {shape}")
        memory: Any = self._alloc(max(1, math.prod(lengths) * dtype.itemsize))
        return np.ndarray(lengths, dtype, memory)

    def create_op(self, function: Callable[[Any, Any], ArrayLike], dtype: DTypeLike) -> _core.Operator:
        """An operator from `function(left, right)`, which takes two arrays of `dtype` and returns their combination.

        `left` comes from the lower ranks, so it need not commute. It may run on any thread, and must not call Tutti.
        """
        if not callable(function):
            raise TypeError(f"`function` must be callable, not {type(function).__name__}")
        element = np.dtype(dtype)

        def on_bytes(left: bytes, right: bytes) -> bytes:
            folded = function(np.frombuffer(bytearray(left), element), np.frombuffer(bytearray(right), element))
            if folded is None:
                raise TypeError("an operator must return its result")
            return np.asarray(folded, element).tobytes()

        return self._create_op(on_bytes, element)

    def premul_sum(self, scalar: complex | Array, dtype: DTypeLike | None = None) -> _core.Operator:
        """A sum after this rank's elements are multiplied by `scalar`: a number of `dtype`, or an array of one."""
        if dtype is not None or isinstance(scalar, int | float | complex | np.generic):
            given, scalar = scalar, np.asarray(scalar, dtype)
            if scalar.dtype.kind in "biu" and not np.array_equal(scalar, np.asarray(given)):
                raise InvalidArgumentError(f"`scalar` is {given}, which is not a value of {scalar.dtype}")
        return self._premul_sum(scalar)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or isinstance(error, SystemExit | GeneratorExit):
            self.close()
            return
        self.abort(f"{type(error).__name__}: {error}")
        with suppress(Error):
            self.close()

    def __repr__(self) -> str:
        return "<tutti.Comm: closed>" if self.closed else f"<tutti.Comm: rank {self.rank} of {self.size}>"


@contextmanager
def group(request: _core.Request | None = None) -> Iterator[None]:
    """The calls of this block, on any communicators, start together at its end and advance together.

    The end waits for all of them, or gives them to `request`. An exception that leaves the block aborts the
    communicators that have a call in it.
    """
    _core.group_start(request)
    failed = True
    try:
        yield
        failed = False
    finally:
        _core.group_end(request, failed)


def block(length: int, parts: int, index: int) -> slice:
    """Block `index` of `length` elements cut into `parts`, of which the first `length % parts` take one more."""
    offset, count = _core.block(length, parts, index)
    return slice(offset, offset + count)
