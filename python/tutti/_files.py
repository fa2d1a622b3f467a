"""Where the package keeps the C library, its header and the command."""

from pathlib import Path

from . import _core

PREFIX = Path(_core.__file__).parent


def get_include() -> str:
    """The folder that holds tutti.h."""
    return str(PREFIX / "include")


def get_library_dir() -> str:
    """The folder that holds libtutti.so, pkgconfig/ and cmake/."""
    return str(PREFIX / "lib")
