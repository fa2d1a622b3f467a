"""One rank of spawn(), in a thread or in a process of its own."""

import os
import pickle
import select
import threading
import traceback
from collections.abc import Callable
from typing import Any

import cloudpickle

from ._comm import Comm

Work = Callable[[Comm], Any]
Outcome = tuple[Any, BaseException | None]  # the result, or the exception

# A process's report is one of these, and then the pickle of its outcome.
JOINED = b"+"
TURNED_AWAY = b"-"


def run_rank(comm: Comm, work: Work) -> Outcome:
    try:
        with comm:
            return work(comm), None
    except BaseException as error:
        # Its frames hold the rank's other communicators, in which peers may be waiting for it.
        traceback.clear_frames(error.__traceback__)
        error.add_note(f"Raised on rank {comm.rank}.")
        return None, error


def pickle_error(error: BaseException) -> bytes:
    """A pickle has no traceback, so that goes as text. An exception that cannot travel leaves its words."""
    trace = "".join(traceback.format_exception(error))
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.__notes__ = [trace.rstrip()]
    return bytes(cloudpickle.dumps((None, copy)))


def end_with(parent_pidfd: int) -> None:
    watcher = select.poll()
    watcher.register(parent_pidfd)
    watcher.poll()
    os._exit(1)


def run_process(rank: int, report_fd: int, parent_pidfd: int, order: dict[str, Any]) -> None:
    """Joins before it unpickles the work, so that its peers hear of whatever goes wrong there."""
    threading.Thread(target=end_with, args=[parent_pidfd], daemon=True).start()
    with open(report_fd, "wb") as report:
        try:
            comm = Comm.join(order["id"], rank, order["size"], **order["options"])
            comm.agree(0)  # all have joined, so a rank that ends at once cannot fail another's join
        except Exception as refusal:
            report.write(TURNED_AWAY + pickle_error(refusal))
            return
        os.write(report_fd, JOINED)
        pickled, error = run_rank(comm, lambda comm: cloudpickle.dumps((pickle.loads(order["work"])(comm), None)))
        report.write(pickled if error is None else pickle_error(error))
