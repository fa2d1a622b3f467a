"""The id through which ranks find each other."""

import operator
from collections.abc import Iterable
from typing import Self, SupportsIndex

from . import _core
from ._errors import InvalidArgumentError

ID_BYTES = 128


class Id:
    """128 bytes that serve one join. They hold a secret, which repr() and error messages leave out.

    Takes bytes, or a list of integers that are signed or unsigned, as Rust programs serialize NCCL's id.
    """

    def __init__(self, data: "Id | Iterable[SupportsIndex]") -> None:
        if isinstance(data, str):
            raise TypeError("an id is made from bytes or integers: use Id.from_hex() for text")
        values = [operator.index(value) for value in (bytes(data) if isinstance(data, Id) else data)]
        if len(values) != ID_BYTES:
            raise InvalidArgumentError(f"an id has {ID_BYTES} bytes, not {len(values)}")
        if not all(-128 <= value <= 255 for value in values):
            raise InvalidArgumentError("each integer of an id must be from -128 to 255")
        self._data = bytes(value % 256 for value in values)

    @classmethod
    def create(cls, *, local: bool = False) -> Self:
        """A new id. This process must live until all ranks have joined. A local one, for this host, opens no port."""
        return cls(_core.create_id(bool(local)))

    @classmethod
    def from_hex(cls, text: str) -> Self:
        """Reads 256 hex digits, whatever blanks and line breaks lie between them."""
        try:
            return cls(bytes.fromhex("".join(text.split())))
        except ValueError:
            raise InvalidArgumentError(
                f"an id is {2 * ID_BYTES} hex digits, but this text of {len(text)} characters is not"
            ) from None

    def hex(self) -> str:
        """256 hex digits, as tutti_id_to_hex() gives them."""
        return self._data.hex()

    def to_list(self, *, signed: bool = False) -> list[int]:
        """128 integers, from 0 to 255 or from -128 to 127."""
        return memoryview(self._data).cast("b" if signed else "B").tolist()

    def __bytes__(self) -> bytes:
        return self._data

    def __eq__(self, other: object) -> bool:
        return self._data == other._data if isinstance(other, Id) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._data)

    def __repr__(self) -> str:
        return "<tutti.Id>"
