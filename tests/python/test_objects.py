"""Calls on Python objects, and the id."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import on_threads

import tutti


@pytest.mark.parametrize("size", [1, 3])
def test_collectives(size):
    def thing(rank):
        return {"rank": rank, "text": "é" * 100_000 * rank, "nothing": None}

    def main(comm):
        rank, root, things = comm.rank, size - 1, [thing(r) for r in range(size)]
        assert comm.broadcast_object(thing(rank), root=root) == things[root]
        assert comm.broadcast_object() is None
        assert comm.allgather_object(thing(rank)) == things
        assert comm.gather_object(thing(rank), root=root) == (things if rank == root else None)
        assert comm.scatter_object(things if rank == root else None, root=root) == things[rank]
        assert comm.alltoall_object([(rank, r) for r in range(size)]) == [(r, rank) for r in range(size)]
        assert comm.alltoall_object({r: str(r) for r in range(size)}) == [str(rank)] * size
        assert comm.allreduce_object(str(rank)) == "012"[:size]
        assert comm.allreduce_object(rank, max) == root

    on_threads(main, size)


def test_messages_of_many_threads_stay_whole(pair):
    sent = [[n] * n for n in range(64)]
    with ThreadPoolExecutor(4) as senders, ThreadPoolExecutor(4) as receivers:
        sending = senders.map(lambda obj: pair[0].send_object(obj, 1, tag=5), sent)
        assert sorted(receivers.map(lambda _: pair[1].recv_object(tag=5), sent)) == sent
        list(sending)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda comm, obj: comm.broadcast_object(obj, root=1), TypeError),
        (lambda comm, obj: comm.allgather_object(obj), TypeError),
        (lambda comm, obj: comm.gather_object(obj), TypeError),
        (lambda comm, obj: comm.alltoall_object([obj, obj]), TypeError),
        (lambda comm, _: comm.scatter_object([1, 2, 3], root=1), tutti.InvalidArgumentError),
    ],
)
def test_an_object_that_cannot_be_sent_fails_that_call_alone(call, kind):
    def main(comm):
        with pytest.raises(kind if comm.rank else tutti.MismatchError) as caught:
            call(comm, threading.Lock() if comm.rank else 0)
        assert comm.rank or caught.value.ranks == (1,)
        return comm.allreduce_object(1)

    assert on_threads(main, 2) == [2, 2]


def test_the_forms_of_an_id():
    data = bytes(range(0, 256, 2))
    identity = tutti.Id(data)
    assert (bytes(identity), identity.hex(), identity.to_list()) == (data, data.hex(), list(data))
    assert identity.to_list(signed=True)[63:66] == [126, -128, -126]
    pasted = f" {data.hex().upper()[:77]}\n{data.hex()[77:]}\r\n"
    copies = [tutti.Id.from_hex(pasted), pickle.loads(pickle.dumps(identity))]
    copies += map(tutti.Id, [identity, list(data), identity.to_list(signed=True), np.frombuffer(data, np.int8)])
    assert set(copies) == {identity}
    assert identity != tutti.Id(bytes(128))
    assert repr(identity) == "<tutti.Id>"


def test_what_is_no_id():
    for data in (bytes(127), [0] * 129, [256] * 128, [-129] * 128):
        with pytest.raises(tutti.InvalidArgumentError, match="an id"):
            tutti.Id(data)
    for text in ("ab" * 127, "xy" * 128):
        with pytest.raises(tutti.InvalidArgumentError, match="256 hex digits") as caught:
            tutti.Id.from_hex(text)
        assert text[:4] not in str(caught.value)
    with pytest.raises(TypeError, match="from_hex"):
        tutti.Id("ab" * 64)


@pytest.mark.parametrize("local", [False, True])
def test_each_form_joins(local):
    identity = tutti.Id.create(local=local)
    forms = [identity, bytes(identity), identity.to_list(signed=True), tutti.Id.from_hex(identity.hex())]
    with ThreadPoolExecutor(4) as pool:
        ranks = pool.map(lambda rank: tutti.Comm.join(forms[rank], rank, 4).allgather_object(rank), range(4))
        assert list(ranks) == [[0, 1, 2, 3]] * 4
