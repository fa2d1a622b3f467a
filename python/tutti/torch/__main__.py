"""Compiles the backend ahead of its first use, as when building an image, and prints where it lies."""

import sys

from . import load

try:
    print(load().__file__)
except RuntimeError as error:
    sys.exit(str(error))
