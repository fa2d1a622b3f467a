"""The PyTorch backend "tutti".

An installed package registers it when PyTorch is imported. Importing this module does so too.
"""

import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist
import tutti_torch_hook

from . import _build, _meeting

__all__ = ["create_backend", "load"]

OLDEST_PYTORCH = (2, 12)


@cache
def load() -> ModuleType:
    """The C++ layer, which is compiled first if this PyTorch has none yet."""
    if torch.__version__ < OLDEST_PYTORCH:
        oldest = ".".join(map(str, OLDEST_PYTORCH))
        raise RuntimeError(f"Tutti's backend needs PyTorch {oldest} or later, and this is {torch.__version__}")
    return _build.load_extension("tutti_torch", Path(__file__).parent / "csrc/module.cpp")


def create_backend(group: Any, options: object = None) -> Any:
    """Joins the ranks of a new process group. PyTorch calls this, with its `_DistributedBackendOptions`.

    `options` may be those of the group's other backend, such as NCCL. Tutti has none.
    """
    layer = load()
    _leave_flight_recorder()
    name = str(group.group_id)
    job_id = _meeting.share_id(group.store, group.group_rank, group.group_size, group.timeout, layer.create_id)
    # PyTorch always passes a timeout. One that the user has not chosen gives way to TUTTI_TIMEOUT.
    chosen = group.timeout != dist.default_pg_timeout
    return layer.Backend(
        job_id,
        group.group_rank,
        group.group_size,
        name if group.global_ranks_in_group else "world",
        group.timeout if chosen else None,
    )


def _leave_flight_recorder() -> None:
    """It adds to every call, and the library keeps its own history. Whoever gives it a size wants it."""
    if not os.environ.get("TORCH_FR_BUFFER_SIZE"):
        getattr(dist.distributed_c10d, "_FR_SELF_RECORDING_BACKENDS", set[str]()).add("tutti")


tutti_torch_hook.register()
