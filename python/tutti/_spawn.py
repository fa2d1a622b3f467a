"""Running a function as every rank of a new communicator."""

import os
import pickle
import selectors
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO, Literal, TypeVar, overload

import cloudpickle

from ._comm import Comm
from ._errors import AbortedError, InvalidArgumentError, RankFailedError
from ._id import Id
from ._rank import JOINED, Outcome, Work, run_rank
from ._types import Timeout

T = TypeVar("T")
MOST_RANKS = 65536

# A fresh interpreter inherits no threads, locks or CUDA state, and does not run the caller's script again.
BOOTSTRAP = """
import mmap, pickle, sys
rank, report_fd, parent_pidfd, order_fd = map(int, sys.argv[1:])
sys.path, sys.argv, order = pickle.loads(mmap.mmap(order_fd, 0))
from tutti._rank import run_process
run_process(rank, report_fd, parent_pidfd, order)
"""


def run_threads(work: Work, size: int, options: dict[str, Any]) -> list[Outcome]:
    comms = Comm.local(size, **options)
    outcomes: list[Any] = [None] * size

    def run(rank: int) -> None:
        outcomes[rank] = run_rank(comms[rank], work)

    threads = [threading.Thread(target=run, args=[rank], name=f"rank {rank}", daemon=True) for rank in range(size)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        for comm in comms:
            comm.abort("spawn() was interrupted")
    return outcomes


def memory_file(stack: ExitStack) -> BinaryIO:
    return stack.enter_context(os.fdopen(os.memfd_create("tutti"), "w+b"))


def read_report(rank: int, process: subprocess.Popen[bytes], report: BinaryIO) -> Outcome:
    report.seek(len(JOINED))
    try:
        outcome: Outcome = pickle.load(report)
    except (EOFError, pickle.UnpicklingError):
        status = process.wait()
        end = (
            f"died of signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
        )
        return None, RankFailedError(f"rank {rank} (pid {process.pid}) {end}", [rank])
    return outcome


def run_processes(work: Work, size: int, options: dict[str, Any]) -> list[Outcome]:
    order = {"work": cloudpickle.dumps(work), "id": bytes(Id.create(local=True)), "size": size, "options": options}
    outcomes: dict[int, Outcome] = {}
    with ExitStack() as stack:
        order_file = memory_file(stack)
        pickle.dump((sys.path, sys.argv, order), order_file)
        order_file.flush()
        own_pidfd = os.pidfd_open(os.getpid())
        stack.callback(os.close, own_pidfd)
        running = stack.enter_context(selectors.DefaultSelector())
        for rank in range(size):
            report = memory_file(stack)
            fds = [report.fileno(), own_pidfd, order_file.fileno()]
            command = [sys.executable, "-P", "-c", BOOTSTRAP, *map(str, [rank, *fds])]
            process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=fds))
            stack.callback(process.kill)
            pidfd = os.pidfd_open(process.pid)
            stack.callback(os.close, pidfd)
            running.register(pidfd, selectors.EVENT_READ, (rank, process, report))
        while len(outcomes) < size:
            for key, _ in running.select():
                running.unregister(key.fd)
                rank, process, report = key.data
                _, error = outcomes[rank] = read_report(rank, process, report)
                if error and os.pread(report.fileno(), len(JOINED), 0) != JOINED:
                    raise error  # the others would wait for it to join
    return [outcomes[rank] for rank in range(size)]


def call(function: Callable[..., T], args: Sequence[Any], comm: Comm) -> T:
    return function(comm, *args)


def is_consequence(rank: int, error: BaseException) -> bool:
    return isinstance(error, AbortedError | RankFailedError) and rank not in error.ranks


@overload
def spawn(
    function: Callable[..., T],
    n: int,
    args: Sequence[Any] = (),
    *,
    threads: bool = False,
    return_exceptions: Literal[False] = False,
    timeout: Timeout = None,
    tune: str | None = None,
) -> list[T]: ...
@overload
def spawn(
    function: Callable[..., T],
    n: int,
    args: Sequence[Any] = (),
    *,
    threads: bool = False,
    return_exceptions: bool,
    timeout: Timeout = None,
    tune: str | None = None,
) -> list[T | BaseException]: ...
def spawn(
    function: Callable[..., Any],
    n: int,
    args: Sequence[Any] = (),
    *,
    threads: bool = False,
    return_exceptions: bool = False,
    timeout: Timeout = None,
    tune: str | None = None,
) -> list[Any]:
    """Runs `function(comm, *args)` as each of `n` ranks on this host, and returns their results in rank order.

    The ranks are new processes, or threads. A rank that raises aborts `comm`. Once all have ended, the exception that
    caused the others is raised here or, with `return_exceptions`, each stands in for its rank's result. `timeout` and
    `tune` are the communicator's.
    """
    if not 1 <= n <= MOST_RANKS:
        raise InvalidArgumentError(f"a world has 1 to {MOST_RANKS} ranks, not {n}")
    run = run_threads if threads else run_processes
    outcomes = run(partial(call, function, tuple(args)), n, {"timeout": timeout, "tune": tune})
    failures = [
        (is_consequence(rank, error), rank, error) for rank, (_, error) in enumerate(outcomes) if error is not None
    ]
    if failures and not return_exceptions:
        raise min(failures)[2]
    return [result if error is None else error for result, error in outcomes]
