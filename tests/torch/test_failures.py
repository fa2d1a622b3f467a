"""Bad arguments, calls that disagree, and ranks that are late, dead or interrupted."""

import os
import signal
import sys
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import BRIEF, PATIENCE, announce, await_event, fork, meet, on_ranks, store_url
from torch import ones, zeros

WAITS = {
    "blocking": lambda: dist.all_reduce(ones(1)),
    "handle": lambda: dist.all_reduce(ones(1), async_op=True).wait(),
    "handle with a future": lambda: [handle := dist.barrier(async_op=True), handle.get_future(), handle.wait()],
    "receive": lambda: dist.recv(ones(1), 1),
}
REFUSED = {
    "of 4, not of 3": lambda: dist.all_gather_single(zeros(3), ones(2)),
    "of 2, not of 5": lambda: dist.reduce_scatter_single(zeros(1), ones(5)),
    "of Float and of Double": lambda: dist.all_gather_single(zeros(2).double(), ones(1)),
    "each of 2 ranks, but has 3": lambda: dist.all_gather([zeros(1)] * 3, ones(1)),
    "each of 2 ranks, but has 1": lambda: dist.all_to_all([zeros(1)], [ones(1), ones(1)]),
    "has 3 elements, but the input for this rank has 1": lambda: dist.reduce_scatter(zeros(3), [ones(1), ones(1)]),
    "passed 2 elements for itself, but expected 1": lambda: dist.all_gather([zeros(1), zeros(1)], ones(2)),
    "cut 3 rows for 2 ranks evenly": lambda: dist.all_to_all_single(zeros(3), ones(3)),
    r"splits \[3, -1\] do not divide": lambda: dist.all_to_all_single(zeros(2), ones(2), [1, 1], [3, -1]),
    r"splits \[1, 2\] do not divide": lambda: dist.all_to_all_single(zeros(2), ones(2), [1, 2], [1, 1]),
    "no rank 2 in a group of 2": lambda: dist.broadcast(ones(1), group_src=2),
    "no rank -1": lambda: dist.group.WORLD.recv([ones(1)], -1, 0),
    "peer": lambda: dist.group.WORLD.send([ones(1)], 2, 0),
    "elements share memory": lambda: dist.all_reduce(ones(1).expand(4)),
    "whose elements share": lambda: dist.all_gather_single(zeros(3).unfold(0, 2, 1), ones(2)),
    "band.*f32|f32.*band": lambda: dist.all_reduce(ones(1), dist.ReduceOp.BAND),
    "bor.*f32|f32.*bor": lambda: dist.all_reduce_coalesced([ones(1)], dist.ReduceOp.BOR, async_op=True).wait(),
    "cannot reduce tensors of Float4": lambda: dist.all_reduce(torch.empty(1, dtype=torch.float4_e2m1fn_x2)),
    "one tensor, or one list": lambda: dist.group.WORLD.allreduce([ones(1), ones(1)]),
}


@on_ranks(2)
def test_bad_arguments_are_named_and_the_group_goes_on():
    for reason, call in REFUSED.items():
        with pytest.raises((ValueError, TypeError, dist.DistBackendError), match=reason):
            call()
        dist.all_reduce(tensor := ones(1))
        assert tensor == 2


@on_ranks(2)
def test_the_other_ranks_hear_why_one_refuses():
    rank = dist.get_rank()
    with pytest.raises(ValueError if rank else dist.DistBackendError, match="need a tensor of 2, not of 3"):
        dist.all_gather_single(zeros(2 + rank), ones(1))
    meet("refused")
    dist.distributed_c10d._abort_process_group()


@on_ranks(2)
def test_calls_that_disagree():
    rank = dist.get_rank()
    cases = {
        "i32.*f32|f32.*i32": lambda g: dist.all_reduce(ones(4, dtype=[torch.int32, torch.float32][rank]), group=g),
        "4 x f32.*5 x f32|5 x f32.*4 x f32": lambda g: dist.all_reduce(ones(4 + rank), group=g),
        "max": lambda g: dist.all_reduce(ones(1), [dist.ReduceOp.SUM, dist.ReduceOp.MAX][rank], g, True).wait(),
        "barrier": lambda g: dist.all_reduce(ones(1), group=g) if rank else dist.barrier(g),
        "sparse tensor of shape": lambda g: dist.all_reduce(ones(4 + rank).to_sparse(), group=g),
    }
    for reason, call in cases.items():
        with pytest.raises(dist.DistBackendError, match=reason) as caught:
            call(dist.new_group())
        assert all(words in str(caught.value) for words in ("calls disagree", "rank 0", "rank 1"))


@on_ranks(2)
def test_a_message_that_does_not_fit_is_dropped():
    for sent, reason in ((ones(3), "too long"), (ones(2, dtype=torch.int32), "i32")):
        if dist.get_rank() == 0:
            dist.send(sent, 1)
            continue
        with pytest.raises(dist.DistBackendError, match=reason):
            dist.recv(received := zeros(2), 0)
        assert received.tolist() == [0, 0]


@on_ranks(2)
def test_destroy_reports_a_disagreement_that_a_sender_never_heard_of():
    if dist.get_rank() == 0:
        dist.broadcast(ones(1), 0)
        announce("sent")
        await_event("failed")
        with pytest.raises(dist.DistBackendError, match="calls disagree"):
            dist.destroy_process_group()
    else:
        await_event("sent")
        with pytest.raises(dist.DistBackendError, match="calls disagree"):
            dist.broadcast(ones(2), 0)
        announce("failed")


@pytest.mark.parametrize("wait", [*WAITS, "future", "own timeout"])
@on_ranks(2)
def test_a_timeout_names_the_late_rank(wait):
    more = {
        "future": lambda: dist.barrier(async_op=True).get_future().wait(),
        "own timeout": lambda: dist.barrier(timeout=BRIEF),
    }
    if dist.get_rank() == 0:
        dist.set_timeout(PATIENCE if wait == "own timeout" else BRIEF)
        with pytest.raises(RuntimeError, match=r"timeout in .* waited 0\.2 s for rank 1"):
            (WAITS | more)[wait]()
        assert dist.group.WORLD._get_backend(torch.device("cpu")).get_error().name == "TIMEOUT"
    meet("over")


@pytest.mark.parametrize(("setting", "timeout"), [("1s", None), ("1h", timedelta(seconds=1))])
def test_the_groups_timeout_comes_before_the_setting(setting, timeout):
    def be_rank(rank):
        os.environ["TUTTI_TIMEOUT"] = setting
        dist.init_process_group("tutti", store_url(), timeout, 1, rank)
        with pytest.raises(dist.DistBackendError, match="waited 1 s"):
            dist.recv(ones(1), 0)

    assert fork(be_rank, 1) == [0]


@pytest.mark.parametrize(("names_all", "verdict"), [(False, "Rank 1 failed"), (True, "Ranks 1, 2, 3 failed")])
@on_ranks(4)
def test_a_monitored_barrier_tells_everybody_who_is_absent(names_all, verdict):
    dist.monitored_barrier(timeout=PATIENCE, wait_all_ranks=names_all)
    meet("passed")
    if dist.get_rank() in (1, 2, 3 if names_all else 2):
        await_event("over")
    with pytest.raises(dist.DistBackendError, match=f"{verdict} to pass monitoredBarrier in 200 ms"):
        dist.monitored_barrier(timeout=BRIEF, wait_all_ranks=names_all)
    announce("over")
    meet("end")


@pytest.mark.parametrize("wait", WAITS)
@on_ranks(3, killed=[1])
def test_a_death_is_named(wait):
    if dist.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(dist.DistBackendError, match=r"rank 1 \(pid \d+ .* died"):
        WAITS[wait]()


@pytest.mark.parametrize("wait", WAITS)
@on_ranks(2)
def test_abort_from_another_thread(wait):
    if dist.get_rank() == 0:
        threading.Timer(0.05, dist.group.WORLD.abort).start()
    else:
        await_event("aborted")
    with pytest.raises(dist.DistBackendError, match="rank 0 aborted"):
        WAITS[wait]()
    announce("aborted")
    dist.distributed_c10d._abort_process_group()


def on_signal(number, handler, call):
    signal.signal(number, handler)
    threading.Timer(0.1, os.kill, (os.getpid(), number)).start()
    call()


@pytest.mark.parametrize("wait", [*WAITS, "join"])
@on_ranks(2)
def test_ctrl_c(wait):
    if dist.get_rank() == 0:
        with pytest.raises(KeyboardInterrupt):
            on_signal(signal.SIGINT, signal.default_int_handler, WAITS.get(wait, dist.new_group))
        dist.group.WORLD.abort()
    meet("over")


@on_ranks(2)
def test_a_handler_of_ctrl_c_that_returns_lets_the_call_go_on():
    if dist.get_rank() == 0:
        on_signal(signal.SIGINT, lambda *_: announce("handled"), dist.barrier)
    else:
        await_event("handled")
        dist.barrier()


@on_ranks(2)
def test_a_handler_of_ctrl_c_may_destroy_the_group_and_exit():
    def leave(*_):
        dist.destroy_process_group()
        sys.exit(3)

    if dist.get_rank() == 0:
        with pytest.raises(SystemExit):
            on_signal(signal.SIGINT, leave, dist.barrier)
        announce("left")
    await_event("left")


@on_ranks(2)
def test_other_handlers_run_after_the_call_and_may_make_their_own():
    total = ones(1)
    if dist.get_rank() == 0:
        signal.signal(signal.SIGTERM, lambda *_: dist.all_reduce(total))

        def signal_once_waiting():
            while dist.group.WORLD._get_sequence_number_for_group() == 0:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.3)
            announce("signalled")

        threading.Thread(target=signal_once_waiting).start()
    else:
        await_event("signalled")
    dist.barrier()
    if dist.get_rank() == 1:
        dist.all_reduce(total)
    assert total == 2
