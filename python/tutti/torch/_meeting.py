"""Hands a new id from rank 0 to the other ranks, through a group's store.

A store outlives its groups and a restarted job, and groups' names recur. So rank 0 opens a numbered round for its
group's size, and gives out the id once everybody has signed in. A rank that is signed in already awaits the next round.
"""

import os
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch.distributed as dist

ROUND = "round"
LONGEST_NAP_S = 0.1
MOST_NAMED = 8


def share_id(store: Any, rank: int, size: int, timeout: timedelta, create_id: Callable[[bool], bytes]) -> bytes:
    """`create_id` is told whether all ranks are on one host."""
    store = dist.PrefixStore(f"tutti/{size}", store)
    job_id = _follow(store, rank, timeout) if rank else _lead(store, size, timeout, create_id)
    if job_id is None:
        late = ", ".join(f"rank {peer}" for peer in _absent(store, rank, size)[:MOST_NAMED])
        raise dist.DistStoreError(f"Tutti: timeout in join: waited {timeout.total_seconds():g} s for {late}")
    return job_id


def _key(number: int, entry: int | str) -> str:
    return f"{ROUND}/{number}/{entry}"


def _place() -> str:
    """Equal for ranks that reach each other with no network."""
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text()}{os.readlink('/proc/self/ns/net')}"  # noqa: PTH115


def _attempts(timeout: timedelta) -> Iterator[None]:
    """Polling, unlike the store's own wait, lets Ctrl-C through."""
    started = time.monotonic()
    yield
    while (waited_s := time.monotonic() - started) < timeout.total_seconds():
        time.sleep(min(waited_s / 8, LONGEST_NAP_S))
        yield


def _lead(store: Any, size: int, timeout: timedelta, create_id: Callable[[bool], bytes]) -> bytes | None:
    number = store.add(ROUND, 1)
    keys = [_key(number, peer) for peer in range(1, size)]
    for _ in _attempts(timeout):
        if not keys or store.check(keys):
            here = _place().encode()
            job_id = create_id(all(store.get(key) == here for key in keys))
            store.set(_key(number, "id"), job_id)
            return job_id
    return None


def _follow(store: Any, rank: int, timeout: timedelta) -> bytes | None:
    signed = 0
    for _ in _attempts(timeout):
        number = store.add(ROUND, 0)
        if number and number != signed and not store.check([_key(number, rank)]):
            store.set(_key(number, rank), _place())
            signed = number
        if number and number == signed and store.check([_key(number, "id")]):
            return bytes(store.get(_key(number, "id")))
    return None


def _absent(store: Any, rank: int, size: int) -> list[int]:
    number = store.add(ROUND, 0)
    absent = [peer for peer in range(1, size) if not store.check([_key(number, peer)])]
    return absent if absent and rank not in absent else [0]
