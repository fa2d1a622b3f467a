"""The types of arguments and results, and Tutti's names for NumPy's dtypes."""

import sys
from datetime import timedelta
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ._errors import InvalidArgumentError


class Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = np.ndarray[Any, Any] | np.generic | Buffer | SupportsDLPack
Timeout: TypeAlias = float | timedelta | None


class Stats(NamedTuple):
    """One rank's part in a run of a request, or in all finished calls of a communicator."""

    algorithm: str
    transport: str
    calls: int
    steps: int
    bytes_sent: int
    bytes_received: int
    folds: int


def pair_dtype(value: DTypeLike) -> np.dtype[np.void]:
    """The dtype for MINLOC and MAXLOC: a `value` of int16, int32, int64, float32 or float64, and an int32 `index`."""
    return np.dtype([("value", value), ("index", np.int32)], align=True)


# From ml_dtypes, which need not be installed.
EXTENSION_TYPES = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2"}


def type_name_of(dtype: np.dtype[Any], argument: str) -> str:
    """A name that the library lacks stands for plain bytes."""
    if dtype.hasobject:
        raise InvalidArgumentError(f"`{argument}` holds Python objects: use a call such as allgather_object()")
    if dtype != dtype.newbyteorder("="):
        raise InvalidArgumentError(
            f"`{argument}` has a foreign byte order ({dtype}), but this machine is {sys.byteorder}-endian: "
            "convert it with astype(dtype.newbyteorder('='))"
        )
    if dtype.names and len(dtype.names) == 2:
        pair = pair_dtype(dtype[0])
        pair.names = dtype.names
        return f"{type_name_of(dtype[0], argument)}_loc" if dtype == pair else "opaque"
    if dtype.kind == "b":
        return "bool"
    if issubclass(dtype.type, np.number):
        return f"{dtype.kind}{8 * dtype.itemsize}"
    return EXTENSION_TYPES.get(dtype.name, "opaque")


def describe_dtype(dtype: np.dtype[Any], argument: str) -> tuple[str, int]:
    """Called by the extension, as is dtype_of()."""
    return type_name_of(dtype, argument), dtype.itemsize


def dtype_of(buffer: Any) -> np.dtype[Any]:
    view = memoryview(buffer)
    return np.dtype(np.uint8) if view.format.endswith("c") else np.asarray(view).dtype
