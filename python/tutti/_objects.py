"""Collectives and messages of Python objects: each exchanges the lengths of their pickles, and then the pickles."""

import functools
import itertools
import operator
import pickle
import secrets
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import cloudpickle

from . import _core
from ._errors import InvalidArgumentError, MismatchError

T = TypeVar("T")


def raise_mismatch(rank: int, reason: str) -> NoReturn:
    raise MismatchError(f"rank {rank} could not send its object: {reason}", [rank])


class Apology:
    """Goes in place of an object that cannot be sent, so that no rank waits for that. Unpickling it raises."""

    def __init__(self, rank: int, error: Exception) -> None:
        self.arguments = rank, f"{type(error).__name__}: {error}"

    def __reduce__(self) -> tuple[Any, ...]:
        return raise_mismatch, self.arguments


def dump(obj: Any) -> bytes:
    """What has no name to be found by, such as a class of the script that called spawn(), goes by value."""
    try:
        return pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError):
        return bytes(cloudpickle.dumps(obj))


def lengths_of(pickles: Sequence[bytes]) -> "array[int]":
    return array("q", map(len, pickles))


def load_each(data: bytearray, lengths: Sequence[int]) -> list[Any]:
    view = memoryview(data)
    ends = itertools.accumulate(lengths, initial=0)
    return [pickle.loads(view[start:end]) for start, end in itertools.pairwise(ends)]


def check_ungrouped() -> None:
    if _core.is_grouped():
        raise InvalidArgumentError("a call on Python objects takes two steps, so it cannot be part of a group")


class ObjectCalls(_core.Comm):
    """The part of Comm that moves whatever pickle can. Ranks trust each other's pickles."""

    __slots__ = ()

    @contextmanager
    def _pickled(self, objects: Sequence[Any] | None, count: int) -> Iterator[list[bytes]]:
        """The pickles of `count` objects. If there are none to be had, the call is made all the same, and raises."""
        check_ungrouped()
        try:
            if objects is None or len(objects) != count:
                found = "None" if objects is None else f"{len(objects)} long"
                raise InvalidArgumentError(f"`objects` is {found}, but needs an entry for each of {count} ranks")
            pickles = [dump(objects[rank]) for rank in range(count)]
        except Exception as error:
            yield [pickle.dumps(Apology(self.rank, error))] * count
            raise
        yield pickles

    def broadcast_object(self, obj: Any = None, *, root: int = 0) -> Any:
        """The root's object: itself on the root, and a copy elsewhere."""
        if self.rank == root:
            with self._pickled([obj], 1) as pickles:
                self.broadcast(lengths_of(pickles), root=root)
                self.broadcast(pickles[0], root=root)
            return obj
        check_ungrouped()
        (length,) = self.broadcast(array("q", [0]), root=root)
        return pickle.loads(self.broadcast(bytearray(length), root=root))

    def allgather_object(self, obj: T) -> list[T]:
        """Every rank's object, in rank order."""
        with self._pickled([obj], 1) as pickles:
            lengths = self.allgather(lengths_of(pickles), array("q", [0]) * self.size)
            data = self.allgatherv(pickles[0], bytearray(sum(lengths)), lengths)
        return load_each(data, lengths)

    def allreduce_object(self, obj: T, function: Callable[[T, T], T] = operator.add) -> T:
        """Every rank's object, combined from left to right in rank order."""
        return functools.reduce(function, self.allgather_object(obj))

    def gather_object(self, obj: T, *, root: int = 0) -> list[T] | None:
        """Every rank's object on the root, and None elsewhere."""
        lengths = array("q", [0]) * self.size
        with self._pickled([obj], 1) as pickles:
            self.gather(lengths_of(pickles), lengths, root=root)
            data = self.gatherv(pickles[0], bytearray(sum(lengths)), lengths, root=root)
        return None if data is None else load_each(data, lengths)

    def scatter_object(self, objects: Sequence[T] | None = None, *, root: int = 0) -> T:
        """This rank's entry of the root's objects."""
        count = self.size if self.rank == root else 0
        with self._pickled(objects if count else [], count) as pickles:
            lengths = lengths_of(pickles)
            (length,) = self.scatter(lengths, array("q", [0]), root=root)
            data = self.scatterv(b"".join(pickles), bytearray(length), lengths, root=root)
        mine: T = pickle.loads(data)
        return mine

    def alltoall_object(self, objects: Sequence[T]) -> list[T]:
        """Sends entry r to rank r, and returns what each rank had for this one."""
        with self._pickled(objects, self.size) as pickles:
            given = lengths_of(pickles)
            taken = self.alltoall(lengths_of(pickles))
            data = self.alltoallv(b"".join(pickles), bytearray(sum(taken)), given, taken)
        return load_each(data, taken)

    def send_object(self, obj: Any, peer: int, *, tag: int = 0) -> None:
        """Sends an object to recv_object(). It may wait for that."""
        check_ungrouped()
        data = dump(obj)
        own_tag = secrets.randbits(64)  # so that other threads' objects cannot come between the two messages
        self.send(array("Q", [len(data), own_tag]), peer, tag=tag)
        self.send(data, peer, tag=own_tag)

    def recv_object(self, peer: int | None = None, *, tag: int = 0) -> Any:
        """The next object from `peer`, or from any rank."""
        check_ungrouped()
        header = array("Q", [0, 0])
        source = self.recv(header, peer, tag=tag).source
        data = bytearray(header[0])
        self.recv(data, source, tag=header[1])
        return pickle.loads(data)
