"""PyTorch's own distributed_test: each test that it would run on Gloo without a GPU, and those for MPI's all_to_all."""

import os
import sys
import unittest

import pytest
import ranks
import torch.distributed as dist
from torch.testing._internal import common_distributed

import tutti.torch

SIZE = 3
BACKEND = os.environ.get("SUITE_BACKEND", "tutti")  # "gloo" shows what there is to pass
TIED_TO_GLOO = {
    "test_ddp_logging_data_cpu": 'expects the name where PyTorch logs "custom" for every outside backend',
    "test_monitored_barrier_gloo": "expects Gloo's sentence on the ranks that came; ours names the absent rank",
    "test_monitored_barrier_failure_order": "the same",
    "test_monitored_barrier_gloo_rank_0_timeout": "expects rank 0 to blame itself; ours names the absent rank",
}

# The suite decides what to skip while it is imported, by the backend's name. Its subgroups need only three ranks.
os.environ.update(BACKEND="gloo", WORLD_SIZE=str(SIZE), INIT_METHOD="file://")
common_distributed.skip_if_small_worldsize = lambda test: test
from torch.testing._internal.distributed import distributed_test as suite  # noqa: E402


class AlsoGloo(str):
    """Takes the branches that the suite keeps for Gloo."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return other in (str(self), "gloo")


os.environ["BACKEND"], suite.BACKEND = BACKEND, AlsoGloo(BACKEND)
for backends in (suite.PROFILING_SUPPORTED_BACKENDS, suite.SEND_RECV_PROFILING_SUPPORTED_BACKENDS):
    backends.append(BACKEND)
SKIPPED = {skip.exit_code for skip in common_distributed.TEST_SKIPS.values()}
passed = []


class Case(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
    __test__ = False

    def _barrier(self, wait_for=None, timeout=None):
        suite.Barrier.sync(wait_for, ranks.PATIENCE.total_seconds())


def is_wanted(name):
    test = getattr(Case, name)
    if getattr(test, "__unittest_skip__", False):
        return test.__unittest_skip_why__.startswith("Only MPI supports") and "all_to_all" in name
    return BACKEND == "gloo" or name not in TIED_TO_GLOO


def join_patiently(group, options):
    """Some tests give a group a timeout of one second, which on a busy machine must not cover its joining."""
    timeout, group.timeout = group.timeout, ranks.PATIENCE
    backend = tutti.torch.create_backend(group, options)
    backend.set_timeout(timeout)
    return backend


def be_rank(name, rank):
    dist.Backend.register_backend("tutti", join_patiently, extended_api=True, devices=["cpu", "cuda"])
    for part in ("barrier", "test_dir"):
        (ranks.folder / part).mkdir(exist_ok=True)
    os.environ["TEMP_DIR"] = str(ranks.folder)
    suite.INIT_METHOD = f"file://{ranks.folder}/again"
    case = Case(name)
    case.rank, case.file_name = rank, str(ranks.folder / "store")
    dist.init_process_group(BACKEND, case.init_method, ranks.PATIENCE, SIZE, rank)
    case._barrier()
    try:
        getattr(case, name)()
    except unittest.SkipTest:
        sys.exit(min(SKIPPED))
    case._barrier(SIZE)
    dist.destroy_process_group()


@pytest.mark.parametrize("name", [*filter(is_wanted, unittest.defaultTestLoader.getTestCaseNames(Case))])
def test(name):
    codes = ranks.fork(lambda rank: be_rank(name, rank), SIZE)
    if set(codes) <= SKIPPED:
        pytest.skip("needs a GPU, or more ranks")
    assert codes == [0] * SIZE
    passed.append(name)


def test_the_suite_has_not_skipped_it():
    assert len(passed) >= 120
    assert set(TIED_TO_GLOO) <= set(dir(Case))
