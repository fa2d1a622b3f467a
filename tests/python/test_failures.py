"""Each failure has its class and its ranks; the GIL is free meanwhile, and Ctrl-C ends a wait."""

import builtins
import os
import pickle
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from support import PATIENCE, on_threads, output_of

import tutti
from tutti._errors import KINDS


def test_there_is_a_class_for_each_status():
    header = Path(tutti.get_include(), "tutti.h").read_text()
    statuses = re.findall(
        r"^    TUTTI_(\w+)", header[header.index("TUTTI_PENDING") : header.index("} tutti_status")], re.M
    )
    names = [status.title().replace("_", "").replace("SystemError", "SystemCall") + "Error" for status in statuses]
    assert tuple(getattr(tutti, name) for name in names) == KINDS
    for kind in KINDS:
        copy = pickle.loads(pickle.dumps(kind("words", [2, 3])))
        assert (type(copy), str(copy), copy.ranks) == (kind, "words", (2, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda comm: comm.allreduce(np.ones(2 + comm.rank)),
        lambda comm: comm.allreduce(np.ones(2, ["i8", "f8"][comm.rank])),
        lambda comm: comm.allreduce(np.ones(2), op=["min", "max"][comm.rank]),
    ],
)
def test_mismatch(call):
    for error in on_threads(call, 2, return_exceptions=True):
        assert isinstance(error, tutti.MismatchError)
        assert sorted(error.ranks) == [0, 1]


def test_timeout_on_a_part():
    comms = tutti.Comm.local(3, name="trio")
    with tutti.group():
        parts = [comm.dup() for comm in comms]
    request = tutti.Request(blocking=True, timeout=0.05)
    with pytest.raises(builtins.TimeoutError, match="rank 2") as caught, tutti.group(request):
        parts[0].barrier()
        parts[1].barrier()
    assert isinstance(caught.value, tutti.TimeoutError)
    assert caught.value.ranks == (2,)


def test_a_bad_message_is_dropped(alone):
    for message, kind in ((np.ones(3), tutti.TruncatedError), (np.ones(2, int), tutti.MismatchError)):
        alone.send(message, 0, request=tutti.Request())
        with pytest.raises(kind):
            alone.recv(dst := np.zeros(2))
        assert not dst.any()
    alone.check()


def await_other_thread(comm):
    with suppress(tutti.InvalidArgumentError):
        while True:
            comm.premul_sum(1.0)


def test_another_thread_runs_meanwhile_and_may_only_abort(pair):
    comm = pair[0]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(comm.barrier)
        await_other_thread(comm)
        for call in (comm.barrier, comm.close, comm.dup):
            with pytest.raises(tutti.InvalidArgumentError, match="another thread"):
                call()
        comm.abort("100%s \0 \udc80 é")
        with pytest.raises(tutti.AbortedError, match=r"rank 0 aborted: 100%s   \? é") as caught:
            waiting.result()
    assert caught.value.ranks == (0,)


def test_a_persistent_collective_does_not_start_beside_another_threads(pair):
    comm, request = pair[0], tutti.Request(persistent=True)
    comm.barrier(request=request)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(comm.barrier)
        await_other_thread(comm)
        with pytest.raises(tutti.InvalidArgumentError, match="another thread"):
            request.start()
        pair[1].barrier()
        waiting.result()


def test_a_group_keeps_other_threads_from_its_communicators_until_its_end(alone):
    with ThreadPoolExecutor() as pool:
        with tutti.group():
            alone.barrier()
            for call in (alone.barrier, alone.close):
                assert "another thread" in str(pool.submit(call).exception())
            pool.submit(alone.send, b"", 0, request=tutti.Request()).result()
            alone.recv(bytearray())
        pool.submit(alone.barrier).result()


def wait_for_request(comm):
    comm.barrier(request=(request := tutti.Request()))
    request.wait()


def end_group(comm):
    with tutti.group():
        comm.barrier()


WAITS = {
    "join": lambda _: tutti.Comm.join(tutti.Id.create(local=True), 0, 2, timeout=PATIENCE),
    "collective": lambda comm: comm.allreduce(np.ones(1)),
    "recv": lambda comm: comm.recv(np.ones(1)),
    "object": lambda comm: comm.allgather_object(1),
    "split": lambda comm: comm.dup(),
    "agree": lambda comm: comm.agree(1),
    "shrink": lambda comm: comm.shrink(),
    "request": wait_for_request,
    "group": end_group,
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_ctrl_c(pair, wait):
    """A wait that ignored the signal would also end in KeyboardInterrupt, but only at its timeout."""
    started = time.monotonic()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        wait(pair[0])
    signal.signal(signal.SIGINT, before)
    assert time.monotonic() - started < PATIENCE / 2


def test_ctrl_c_inside_a_callback_ends_the_wait(pair):
    def interrupted(_):
        raise KeyboardInterrupt

    pair[1].send(b"", 0, request=tutti.Request())
    with pytest.raises(KeyboardInterrupt), tutti.group():
        pair[0].recv(bytearray(), request=tutti.Request(callback=interrupted))
        pair[0].barrier()
    with pytest.raises(tutti.AbortedError, match="interrupted"):
        pair[1].check()


def test_a_handler_that_returns_leaves_the_call_running(pair):
    before = signal.signal(signal.SIGUSR1, lambda *_: pair[1].send(np.ones(1), 0))
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    assert pair[0].recv(np.zeros(1)).source == 1
    signal.signal(signal.SIGUSR1, before)


def test_survivors_go_on():
    def main(comm):
        comm.barrier()
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            comm.allreduce(np.ones(1))
        except tutti.RankFailedError as error:
            with comm.shrink() as rest:
                return error.ranks, rest.rank, rest.agree(10 - comm.rank), rest.allreduce(np.ones(1)).item()

    first, dead, last = tutti.spawn(main, 3, return_exceptions=True)
    assert (first, last) == (((1,), 0, 8, 2), ((1,), 1, 8, 2))
    assert isinstance(dead, tutti.RankFailedError)
    assert dead.ranks == (1,)
    assert "signal 9" in str(dead)


def test_shrink_excludes():
    results = on_threads(lambda comm: comm.shrink([1]).size, 3, return_exceptions=True)
    assert results[::2] == [2, 2]
    assert isinstance(results[1], tutti.RankFailedError)


def test_a_forked_child_leaves_its_parent_alone():
    code = """if True:
        import os, sys, warnings, numpy as np, tutti
        warnings.simplefilter("ignore")
        comm = tutti.Comm.from_env()
        shared = comm.alloc(1)
        shared[0] = 1
        if not (child := os.fork()):
            try:
                comm.barrier()
            except tutti.InvalidArgumentError:
                sys.exit(7)
        os.write(1, b"%d %d\\n" % (os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), comm.allreduce(shared)[0]))
    """
    command = Path(tutti.get_include()).with_name("bin") / "tutti"
    assert output_of(code, command, "run", "-n", "2").count("7 2") == 2
