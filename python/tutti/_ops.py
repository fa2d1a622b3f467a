"""The built-in operators."""

from enum import StrEnum, auto

import numpy as np
from numpy.typing import DTypeLike

from . import _core


class Op(StrEnum):
    """A built-in operator. Calls also take its value, such as "sum"."""

    SUM = auto()
    PROD = auto()
    MAX = auto()
    MIN = auto()
    AVG = auto()
    MAX_KEEP = auto()
    MIN_KEEP = auto()
    BAND = auto()
    BOR = auto()
    BXOR = auto()
    LAND = auto()
    LOR = auto()
    LXOR = auto()
    MAXLOC = auto()
    MINLOC = auto()

    def accepts(self, dtype: DTypeLike) -> bool:
        """Whether the operator is defined on a type."""
        return _core.accepts(self, np.dtype(dtype))
