"""Tells PyTorch of the backend "tutti". It runs in every `import torch`, so it loads nothing of Tutti."""

from typing import Any


def create_backend(group: Any, options: object) -> Any:
    from tutti.torch import create_backend

    return create_backend(group, options)


def register() -> None:
    try:
        from torch.distributed import Backend

        Backend.register_backend("tutti", create_backend, extended_api=True, devices=["cpu", "cuda"])
    except Exception:
        # A PyTorch that lacks torch.distributed, or has another, must still import.
        return
