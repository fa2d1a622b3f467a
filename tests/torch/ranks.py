"""Runs a function on forked ranks, so that PyTorch is imported and the backend loaded once for all tests."""

import faulthandler
import functools
import multiprocessing
import multiprocessing.connection
import os
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

import tutti.torch

PATIENCE = timedelta(seconds=240)  # a guard against hangs
BRIEF = timedelta(milliseconds=200)  # for calls that are meant to time out

# OpenMP's threads do not survive a fork.
torch.set_num_threads(1)
os.environ.update(GLOO_SOCKET_IFNAME="lo", TUTTI_INTERFACE="lo")
tutti.torch.load()
folder = None  # of the running world


def fork(function, size):
    """Runs `function(rank)` in each process, and returns their exit codes. An exception ends them all."""
    global folder

    def guarded(rank):
        faulthandler.dump_traceback_later(PATIENCE.total_seconds(), exit=True, file=sys.__stderr__)
        function(rank)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processes = [multiprocessing.get_context("fork").Process(target=guarded, args=(r,)) for r in range(size)]
        for process in processes:
            process.start()
        while running := [process for process in processes if process.exitcode is None]:
            if any(process.exitcode == 1 for process in processes):
                multiprocessing.connection.wait([process.sentinel for process in running], 1)
                for process in running:
                    process.kill()
            multiprocessing.connection.wait([process.sentinel for process in running])
    return [process.exitcode for process in processes]


def store_url():
    return f"file://{folder}/store"


def on_ranks(size, backend="tutti", killed=()):
    """Makes a test run on every rank of a new world. The `killed` ranks must end by SIGKILL."""

    def decorate(test):
        @functools.wraps(test)
        def run(*arguments, **named):
            def be_rank(rank):
                dist.init_process_group(backend, store_url(), PATIENCE, size, rank)
                meet("joined")
                test(*arguments, **named)
                if dist.is_initialized():
                    dist.destroy_process_group()

            assert fork(be_rank, size) == [-9 if rank in killed else 0 for rank in range(size)]

        return run

    return decorate


def announce(event):
    (folder / event).touch()


def await_event(event):
    while not (folder / event).exists():
        time.sleep(0.005)


def meet(name):
    """A barrier that needs no group."""
    announce(f"{name}{dist.get_rank()}")
    for rank in range(dist.get_world_size()):
        await_event(f"{name}{rank}")


def assert_same(actual, expected):
    """Bit for bit."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    a, b = (
        t.detach().resolve_conj().resolve_neg().cpu().flatten().clone().view(torch.uint8) for t in (actual, expected)
    )
    assert torch.equal(a, b), f"{actual} is not {expected}"
