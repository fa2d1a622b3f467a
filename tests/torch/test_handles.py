"""Calls in flight: their handles and futures, threads, and the profiler."""

import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
from forms import play_all
from ranks import BRIEF, announce, await_event, on_ranks


def after_rank_0(start):
    """The other ranks start only once rank 0 announces "started", so until then its call is in flight."""
    if dist.get_rank():
        await_event("started")
    return start()


@on_ranks(2)
def test_an_asynchronous_call_waits_for_nobody():
    tensor = torch.ones(4, 2)[:, 0]
    handle = after_rank_0(lambda: dist.all_reduce(tensor, async_op=True))
    if dist.get_rank() == 0:
        assert not handle.is_completed()
        with pytest.raises(dist.DistBackendError, match=r"timeout in wait\(\) after 200 ms"):
            handle.wait(BRIEF)
        announce("started")
    while not handle.is_completed():
        time.sleep(0.001)
    assert tensor.tolist() == handle.result()[0].tolist() == [2] * 4


@on_ranks(2)
def test_a_future_completes_with_nobody_waiting():
    called = threading.Event()
    future = after_rank_0(lambda: dist.all_reduce(torch.ones(3), async_op=True)).get_future()
    doubled = future.then(lambda done: 2 * done.value()[0])
    doubled.add_done_callback(lambda _: called.set())
    announce("started")
    called.wait()
    assert doubled.value().tolist() == [4] * 3


@on_ranks(2)
def test_a_future_is_done_once_its_handle_has_been_waited_for():
    for step in range(200):
        handle = dist.all_reduce(torch.tensor(step), async_op=True)
        future = handle.get_future()
        handle.wait()
        assert future.value()[0] == 2 * step


@on_ranks(2)
def test_callbacks_may_make_calls_and_wait_for_them():
    def again(depth, done):
        future = dist.all_reduce(done.value()[0], async_op=True).get_future()
        return future.then(lambda done: again(depth - 1, done)).wait() if depth else future.wait()[0]

    future = after_rank_0(lambda: dist.all_reduce(torch.ones(1), async_op=True)).get_future()
    result = future.then(lambda done: again(5, done))
    announce("started")
    assert result.wait() == 2**7


@on_ranks(2)
def test_a_waiting_receive_holds_up_no_other_future():
    peer = 1 - dist.get_rank()
    receiving = dist.irecv(torch.zeros(1), peer).get_future()
    for _ in range(20):
        assert dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()[0] == 2
    dist.send(torch.tensor([7.0]), peer)
    assert receiving.wait()[0] == 7


@on_ranks(2)
def test_calls_whose_handles_are_dropped_still_happen():
    column = torch.ones(4, 2)[:, 0]
    after_rank_0(lambda: dist.all_reduce(column, async_op=True))
    if dist.get_rank() == 0:
        dist.isend(torch.full((1 << 22,), 3.0), 1)
        announce("started")
    dist.barrier()
    assert column.tolist() == [2] * 4
    if dist.get_rank() == 1:
        received = torch.zeros(1 << 22)
        dist.recv(received, 0)
        assert (received == 3).all()


@on_ranks(1)
def test_finished_calls_let_go_of_their_tensors():
    alive = weakref.WeakSet()
    for _ in range(100):
        tensor = torch.ones(1)
        alive.add(tensor.untyped_storage())
        dist.isend(tensor, 0)
        dist.irecv(torch.ones(1), 0)
    assert len(alive) < 5
    tensor = torch.ones(1)
    dist.all_reduce(tensor, async_op=True).wait()
    assert tensor._use_count() == 1


@on_ranks(2)
def test_coalescing_on_a_device_gives_one_handle():
    peer, received, total = 1 - dist.get_rank(), torch.zeros(1), torch.ones(1)
    with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as manager:
        dist.irecv(received, peer)
        dist.isend(torch.tensor([5.0]), peer)
        dist.all_reduce(total)
    (handle,) = manager.works
    handle.wait()
    assert handle.is_completed()
    assert (received, total) == (5, 2)
    handle.get_future().wait()


@on_ranks(2)
def test_two_threads_drive_two_groups():
    sys.setswitchinterval(1e-5)
    groups = [dist.new_group(), dist.new_group()]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda group: play_all(group=group), groups))


@on_ranks(2)
def test_a_message_passes_a_collective_that_blocks_another_thread():
    with ThreadPoolExecutor(1) as thread:
        if dist.get_rank() == 0:
            blocked = thread.submit(dist.barrier)
            while dist.group.WORLD._get_sequence_number_for_group() == 0:
                time.sleep(0.001)
            dist.send(torch.ones(1), 1)
            blocked.result()
        else:
            dist.recv(torch.zeros(1), 0)
            dist.barrier()


@on_ranks(2)
def test_the_profiler_shows_each_call():
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(torch.ones(3, 5))
        dist.all_reduce(torch.ones(7), async_op=True).get_future().wait()
        play_all()
    events = [event for event in profile.function_events if event.name.startswith("tutti:")]
    assert [(event.name, event.input_shapes) for event in events[:2]] == [
        ("tutti:all_reduce", [[3, 5]]),
        ("tutti:all_reduce", [[7]]),
    ]
    names = "all_reduce reduce reduce_scatter broadcast all_gather gather scatter all_to_all send recv barrier"
    assert {event.name for event in events} == {f"tutti:{name}" for name in names.split()}
