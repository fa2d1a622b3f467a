"""tutti.spawn(), with processes and with threads."""

import os
import select
import signal
import subprocess
import sys
import threading

import pytest
from support import PATIENCE, output_of, python

import tutti

both = pytest.mark.parametrize("threads", [False, True], ids=["processes", "threads"])


@both
def test_results_come_in_rank_order(threads):
    scale = 1 << 20
    results = tutti.spawn(lambda comm, text: (os.getpid(), text * scale * comm.rank), 3, ["a"], threads=threads)
    assert [len(text) for _, text in results] == [0, scale, 2 * scale]
    assert len({os.getpid(), *(pid for pid, _ in results)}) == (1 if threads else 4)


@both
def test_the_cause_is_raised_and_frees_ranks_that_wait_in_a_part(threads):
    def main(comm):
        part = comm.dup()
        comm.barrier()
        if comm.rank == 2:
            raise KeyError("the cause")
        (part if comm.rank else comm).barrier()

    with pytest.raises(KeyError, match="the cause") as caught:
        tutti.spawn(main, 3, threads=threads, timeout=PATIENCE)
    assert "rank 2" in caught.value.__notes__[0]
    assert threads or ", in main" in caught.value.__notes__[0]


def test_what_cannot_travel_and_a_rank_that_exits():
    def main(comm):
        if comm.rank == 0:
            return threading.Lock()
        if comm.rank == 1:
            raise KeyError(threading.Lock())
        os._exit(3)

    errors = tutti.spawn(main, 3, return_exceptions=True)
    assert [type(error) for error in errors] == [TypeError, RuntimeError, tutti.RankFailedError]
    assert "KeyError" in str(errors[1])
    assert "exited with status 3" in str(errors[2])


def test_ranks_that_never_join(monkeypatch):
    with pytest.raises(tutti.InvalidArgumentError, match="fastest"):
        tutti.spawn(print, 2, tune="fastest")
    with pytest.raises(tutti.InvalidArgumentError, match="not 0"):
        tutti.spawn(print, 0)
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(tutti.RankFailedError, match="exited with status 1"):
        tutti.spawn(print, 2, return_exceptions=True)


def test_a_script_needs_no_guard_and_gets_its_own_classes_back():
    code = """if True:
        import dataclasses, tutti
        @dataclasses.dataclass
        class Point:
            x: int
        def main(comm):
            print("hello" * comm.rank, end="")
            return Point(comm.rank), comm.allgather_object(Point(5))
        print(tutti.spawn(main, 2) == [(Point(rank), [Point(5)] * 2) for rank in range(2)])
    """
    assert output_of(code) == "helloTrue\n"


@pytest.mark.parametrize(
    ("number", "threads"), [(signal.SIGINT, False), (signal.SIGINT, True), (signal.SIGKILL, False)]
)
def test_ranks_end_with_their_caller(number, threads):
    code = f"""if True:
        import os, signal, tutti
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def main(comm):
            os.write(1, b"%d\\n" % os.getpid())
            comm.recv(bytearray(1))
        tutti.spawn(main, 2, threads={threads}, timeout=float("inf"))
    """
    with python(code, stderr=subprocess.DEVNULL) as caller:
        pidfds = [os.pidfd_open(int(caller.stdout.readline())) for _ in range(2)]
        caller.send_signal(number)
        assert caller.wait(PATIENCE) == -number
    for pidfd in pidfds:
        assert select.select([pidfd], [], [], PATIENCE)[0]
        os.close(pidfd)
