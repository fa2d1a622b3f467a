from collections.abc import Callable, Sequence
from typing import Any, Self, SupportsIndex, TypeAlias, TypeVar, final, overload

import numpy as np
from numpy.typing import NDArray

from ._types import Array, Stats, Timeout

_A = TypeVar("_A", bound=Array)
_Op: TypeAlias = str | Operator
_Options: TypeAlias = tuple[str | None, Timeout, str | None]
_Sizes: TypeAlias = Sequence[SupportsIndex] | NDArray[np.integer[Any]]

version: str

def accepts(op: str, dtype: np.dtype[Any], /) -> bool: ...
def block(length: int, parts: int, index: int, /) -> tuple[int, int]: ...
def create_id(local: bool, /) -> bytes: ...
def fold(src: Array, dst: _A, *, op: str = "sum", stream: object = None) -> _A: ...
def group_start(request: Request | None, /) -> None: ...
def group_end(request: Request | None, failed: bool, /) -> None: ...
def is_grouped() -> bool: ...

@final
class Allocation: ...

@final
class Operator: ...

@final
class Envelope:
    @property
    def source(self) -> int: ...
    @property
    def count(self) -> int: ...

@final
class Request:
    def __new__(
        cls,
        *,
        persistent: bool = False,
        blocking: bool = False,
        timeout: Timeout = None,
        callback: Callable[[BaseException | None], object] | None = None,
    ) -> Self: ...
    def start(self, *, stream: object = None) -> None: ...
    def wait(self, timeout: Timeout = None) -> bool: ...
    def test(self) -> bool: ...
    def stats(self) -> Stats: ...

class Comm:
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def host_count(self) -> int: ...
    @property
    def closed(self) -> bool: ...
    def agree(self, value: int, /) -> int: ...
    def check(self) -> None: ...
    def close(self) -> None: ...
    def stats(self) -> Stats: ...
    def barrier(self, *, request: Request | None = None) -> None: ...
    @overload
    def broadcast(
        self, src: _A, dst: None = None, *, root: int = 0, request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def broadcast(
        self, src: Array | None, dst: _A, *, root: int = 0, request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def reduce(
        self,
        src: _A,
        dst: None = None,
        *,
        op: _Op = "sum",
        root: int = 0,
        request: Request | None = None,
        stream: object = None,
    ) -> _A | None: ...
    @overload
    def reduce(
        self,
        src: Array,
        dst: _A,
        *,
        op: _Op = "sum",
        root: int = 0,
        request: Request | None = None,
        stream: object = None,
    ) -> _A | None: ...
    @overload
    def allreduce(
        self, src: _A, dst: None = None, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def allreduce(
        self, src: Array, dst: _A, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def scan(
        self, src: _A, dst: None = None, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def scan(
        self, src: Array, dst: _A, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A: ...
    @overload
    def exscan(
        self, src: _A, dst: None = None, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A | None: ...
    @overload
    def exscan(
        self, src: Array, dst: _A, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A | None: ...
    @overload
    def alltoall(self, src: _A, dst: None = None, *, request: Request | None = None, stream: object = None) -> _A: ...
    @overload
    def alltoall(self, src: Array, dst: _A, *, request: Request | None = None, stream: object = None) -> _A: ...
    def reduce_scatter(
        self, src: Array, dst: _A, *, op: _Op = "sum", request: Request | None = None, stream: object = None
    ) -> _A: ...
    def allgather(self, src: Array, dst: _A, *, request: Request | None = None, stream: object = None) -> _A: ...
    def gather(
        self, src: Array, dst: _A | None, *, root: int = 0, request: Request | None = None, stream: object = None
    ) -> _A | None: ...
    def scatter(
        self, src: Array | None, dst: _A, *, root: int = 0, request: Request | None = None, stream: object = None
    ) -> _A: ...
    def reduce_scatterv(
        self,
        src: Array,
        dst: _A,
        counts: _Sizes,
        *,
        op: _Op = "sum",
        request: Request | None = None,
        stream: object = None,
    ) -> _A: ...
    def allgatherv(
        self,
        src: Array,
        dst: _A,
        counts: _Sizes,
        offsets: _Sizes | None = None,
        *,
        request: Request | None = None,
        stream: object = None,
    ) -> _A: ...
    def gatherv(
        self,
        src: Array,
        dst: _A | None,
        counts: _Sizes | None = None,
        offsets: _Sizes | None = None,
        *,
        root: int = 0,
        request: Request | None = None,
        stream: object = None,
    ) -> _A | None: ...
    def scatterv(
        self,
        src: Array | None,
        dst: _A,
        counts: _Sizes | None = None,
        offsets: _Sizes | None = None,
        *,
        root: int = 0,
        request: Request | None = None,
        stream: object = None,
    ) -> _A: ...
    def alltoallv(
        self,
        src: Array,
        dst: _A,
        src_counts: _Sizes,
        dst_counts: _Sizes,
        src_offsets: _Sizes | None = None,
        dst_offsets: _Sizes | None = None,
        *,
        request: Request | None = None,
        stream: object = None,
    ) -> _A: ...
    def send(
        self, src: Array, peer: int, *, tag: int = 0, request: Request | None = None, stream: object = None
    ) -> None: ...
    def recv(
        self,
        dst: Array,
        peer: int | None = None,
        *,
        tag: int = 0,
        request: Request | None = None,
        stream: object = None,
    ) -> Envelope: ...
    @classmethod
    def _join(cls, id: bytes, rank: int, size: int, options: _Options, /) -> Self: ...
    @classmethod
    def _from_env(cls, options: _Options, /) -> Self: ...
    @classmethod
    def _local(cls, size: int, options: _Options, /) -> list[Self]: ...
    def _split(self, color: int, key: int, /) -> Self: ...
    def _shrink(self, packed_ranks: bytes, /) -> Self: ...
    def _abort(self, reason: str | None, /) -> None: ...
    def _alloc(self, size: int, /) -> Allocation: ...
    def _create_op(self, function: Callable[[bytes, bytes], bytes], dtype: np.dtype[Any], /) -> Operator: ...
    def _premul_sum(self, scalar: Array, /) -> Operator: ...
