"""Says on standard error how far a run is."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BAR = 24
LOG_EVERY_S = 30


def progress(cells: Iterable[T], total: int) -> Iterator[T]:
    """A terminal has a bar while the next cell is awaited, which is gone when that is printed. A log gets few lines."""
    started = logged = time.monotonic()
    terminal = sys.stderr.isatty()

    def show(done: int) -> None:
        nonlocal logged
        now = time.monotonic()
        text = f"{done} of {total} cells after {int(now - started) // 60}:{int(now - started) % 60:02}"
        if terminal:
            print(f"[{'#' * (BAR * done // max(total, 1)):{BAR}}] {text}", end="\r", file=sys.stderr, flush=True)
        elif now - logged >= LOG_EVERY_S:
            logged = now
            print(f"({text})", file=sys.stderr, flush=True)

    def erase() -> None:
        print("\033[K" * terminal, end="", file=sys.stderr, flush=True)

    show(0)
    try:
        for done, cell in enumerate(cells, 1):
            erase()
            yield cell
            show(done)
    finally:
        erase()
