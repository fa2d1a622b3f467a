"""Collective communication between threads, processes and hosts."""

from ._core import version as __version__
from ._files import get_include, get_library_dir

__all__ = ["__version__", "get_include", "get_library_dir"]
