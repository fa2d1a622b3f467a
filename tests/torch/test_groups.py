"""Making and ending groups."""

import os
import signal
from datetime import timedelta
from pathlib import Path

import pytest
import ranks
import torch
import torch.distributed as dist
from forms import play_all
from ranks import BRIEF, announce, await_event, fork, on_ranks, store_url


def total(value, group=None):
    tensor = torch.tensor(value)
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def joined(rank, size, timeout=ranks.PATIENCE):
    """On a store that outlives the group, as torchrun's does."""
    dist.init_process_group("tutti", None, timeout, size, rank, dist.FileStore(str(ranks.folder / "store")))


@on_ranks(4)
def test_subgroups():
    rank = dist.get_rank()
    odd = dist.new_group([1, 3])
    if rank % 2:
        play_all(group=odd)
    if rank:
        assert total(rank, dist.new_group([1, 2, 3], use_local_synchronization=True)) == 6


@on_ranks(4)
def test_split_group():
    rank = dist.get_rank()
    part = dist.split_group(split_ranks=[[0, 3], [1]], timeout=timedelta(hours=1))
    if rank == 2:
        assert part == dist.GroupMember.NON_GROUP_MEMBER
        return
    assert total(rank, part) == (1 if rank == 1 else 3)
    play_all(group=part)


@on_ranks(3, killed=[1])
def test_survivors_shrink_the_world_and_go_on():
    if dist.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(dist.DistBackendError, match=r"rank 1 .* died"):
        total(1)
    dist.shrink_group([1])
    assert total(dist.get_rank() + 1) == 3


@on_ranks(2, "cpu:tutti,cuda:gloo")
def test_it_is_the_cpu_half_of_a_mixed_group():
    assert dist.group.WORLD._get_backend(torch.device("cpu")).name() == "tutti"
    play_all()
    dist.monitored_barrier()


def test_groups_of_one_name_follow_each_other_in_one_store():
    def be_rank(rank):
        for step in range(10):
            joined(rank, 3)
            assert total(step) == 3 * step
            dist.destroy_process_group()

    assert fork(be_rank, 3) == [0] * 3


def test_a_job_grows_in_one_store():
    def be_rank(rank):
        if rank < 2:
            joined(rank, 2)
            dist.destroy_process_group()
            announce("ended")
            await_event("grown")
        else:
            await_event("ended")
            with pytest.raises(dist.DistStoreError, match="for rank 0"):
                joined(rank, 3, BRIEF)
            dist.distributed_c10d._world.group_count = 0
            announce("grown")
        joined(rank, 3)
        assert total(1) == 3

    assert fork(be_rank, 3) == [0] * 3


@pytest.mark.parametrize("absent", [0, 2])
def test_a_join_names_who_is_absent_and_leaves_the_store_fit_for_another(absent):
    def be_rank(rank):
        if rank != absent:
            with pytest.raises(dist.DistStoreError, match=r"waited 0.2 s for rank \d") as caught:
                joined(rank, 3, BRIEF)
            assert rank == 1 or f"rank {absent}" in str(caught.value)
            announce(f"failed{rank}")
        for peer in {0, 1, 2} - {absent}:
            await_event(f"failed{peer}")
        dist.distributed_c10d._world.group_count = 0  # as in a job that was started again
        joined(rank, 3)
        assert total(1) == 3

    assert fork(be_rank, 3) == [0] * 3


def descriptors():
    return {path.resolve().name for path in Path("/proc/self/fd").iterdir()}


@on_ranks(2)
def test_ranks_of_one_host_open_no_tcp_port():
    tables = "".join(Path(f"/proc/self/net/{name}").read_text() for name in ("tcp", "tcp6"))
    assert not descriptors() & {f"socket:[{line.split()[9]}]" for line in tables.splitlines()}


@on_ranks(2)
def test_destroyed_groups_return_their_descriptors():
    before = len(descriptors())
    for _ in range(40):
        group = dist.new_group()
        dist.barrier(group, async_op=True).wait()
        dist.destroy_process_group(group)
    assert len(descriptors()) < before + 20
    with pytest.raises(dist.DistBackendError, match="has been destroyed"):
        group.barrier()


@on_ranks(2)
def test_a_data_loader_forks_while_a_call_is_in_flight():
    tensor = torch.ones(1 << 20)
    future = dist.all_reduce(tensor, async_op=True).get_future()
    assert [total(int(batch)) for batch in torch.utils.data.DataLoader(range(3), num_workers=1)] == [0, 2, 4]
    assert (future.wait()[0] == 2).all()


@pytest.mark.parametrize("size", ["", "10"])
def test_the_flight_recorder_runs_when_it_is_given_a_size(size):
    def be_rank(rank):
        os.environ["TORCH_FR_BUFFER_SIZE"] = size
        dist.init_process_group("tutti", store_url(), rank=rank, world_size=2)
        play_all()
        assert bool(dist.distributed_c10d._world.pg_flight_recorder_hooks) == bool(size)

    assert fork(be_rank, 2) == [0] * 2


@on_ranks(2)
def test_pytorchs_own_checks_can_wrap_it():
    dist.set_debug_level(dist.DebugLevel.DETAIL)
    assert total(1, dist.new_group()) == 2
