"""Requests, callbacks and groups, and what they keep alive."""

import gc
import math
import queue
import sys
import threading
import time
import weakref
from datetime import timedelta

import numpy as np
import pytest
from support import PATIENCE, output_of, same

import tutti


def test_waiting_for_a_while_leaves_the_call_running(pair):
    request, dst = tutti.Request(), np.zeros(1)
    assert request.test()
    envelope = pair[0].recv(dst, request=request)
    assert not (request.test() or request.wait(0.001) or request.wait(timeout=timedelta(milliseconds=1)))
    assert envelope.source == -1
    with pytest.raises(tutti.InvalidArgumentError, match="still running"):
        pair[0].recv(dst, request=request)
    pair[1].send(np.ones(1), 0)
    assert request.wait(math.inf)
    assert (dst[0], repr(envelope)) == (1, "Envelope(source=1, count=1)")


def test_a_persistent_group_reads_its_arrays_at_each_start(pair):
    request, matrix = tutti.Request(persistent=True), np.zeros((3, 2))
    with tutti.group(request):
        for comm in pair:
            comm.allreduce(matrix[:, comm.rank])
    for step in range(3):
        matrix[:] = [step, 10]
        request.start()
        request.wait()
        same(matrix, np.full((3, 2), step + 10.0))


def test_only_a_recorded_request_starts(alone):
    request = tutti.Request(persistent=True)
    alone.allreduce(np.ones(1), request=request)
    with pytest.raises(tutti.InvalidArgumentError, match="band"):
        alone.allreduce(np.ones(1), op="band", request=request)
    for unready in (request, tutti.Request()):
        with pytest.raises(tutti.InvalidArgumentError, match="not recorded"):
            unready.start()


def test_a_callback_sees_the_result_with_nobody_waiting(pair):
    seen, matrix = queue.Queue(), np.zeros((2, 2))
    pair[0].recv(matrix[:, 0], request=tutti.Request(callback=lambda error: seen.put((error, matrix.tolist()))))
    gc.collect()
    pair[1].send(np.ones(2), 0)
    assert seen.get(timeout=PATIENCE) == (None, [[1, 0], [1, 0]])


def test_a_callback_gets_the_failure(pair):
    seen = []
    request = tutti.Request(callback=seen.append, timeout=0.01)
    pair[0].barrier(request=request)
    for _ in range(2):
        with pytest.raises(tutti.TimeoutError, match="rank 1"):
            request.wait()
    assert [(type(error), error.ranks) for error in seen] == [(tutti.TimeoutError, (1,))]


def test_a_callback_may_start_other_requests_but_not_use_its_own(alone, monkeypatch):
    unraisable, done = [], threading.Event()
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)

    def callback(_):
        alone.barrier(request=tutti.Request(callback=lambda _: done.set()))
        request.wait()

    request = tutti.Request(callback=callback)
    alone.barrier(request=request)
    request.wait()
    assert done.wait(PATIENCE)
    assert "its own request" in str(unraisable[0].exc_value)


def test_a_dropped_request_keeps_its_array_until_it_has_finished(pair):
    array = np.arange(1 << 21)
    alive = weakref.ref(array)
    pair[0].send(array, 1, request=tutti.Request())
    del array
    gc.collect()
    assert alive() is not None
    pair[1].recv(received := np.empty(1 << 21, int))
    same(received, np.arange(1 << 21))
    deadline = time.monotonic() + PATIENCE
    while alive() is not None:
        assert time.monotonic() < deadline
        pair[0].send(b"", 0, request=tutti.Request())
        pair[0].recv(bytearray(), 0)


def test_a_pending_buffer_cannot_be_resized(pair):
    request, dst = tutti.Request(), bytearray(1)
    pair[0].recv(dst, request=request)
    with pytest.raises(BufferError):
        dst.extend(b"more")
    pair[1].send(b"x", 0)
    request.wait()
    dst.extend(b"y")
    assert dst == b"xy"


def test_an_exception_in_a_group_aborts_its_calls(pair):
    with pytest.raises(KeyError), tutti.group():
        pair[0].barrier()
        raise KeyError
    with pytest.raises(tutti.AbortedError, match="left its group"):
        pair[1].barrier()


def test_what_a_group_refuses(alone):
    request = tutti.Request()
    with tutti.group():
        for call in (lambda: alone.agree(1), lambda: alone.allgather_object(1), tutti.group(request).__enter__):
            with pytest.raises(tutti.InvalidArgumentError, match="group"):
                call()
        alone.barrier(request=request)
        with pytest.raises(tutti.InvalidArgumentError, match="before its group has ended"):
            request.wait()
    assert request.wait()


def test_a_communicator_may_be_collected_inside_a_persistent_group(alone):
    request, others = tutti.Request(persistent=True), tutti.Comm.local(1)
    with tutti.group(request):
        alone.barrier()
        others.clear()
    request.start()
    assert request.wait()


def test_exit_with_calls_pending():
    code = """if True:
        import tutti
        comms = tutti.Comm.local(2)
        comms[0].recv(bytearray(1), request=tutti.Request(callback=print))
        comms[1].barrier(request=(kept := tutti.Request()))
    """
    assert output_of(code) == ""
