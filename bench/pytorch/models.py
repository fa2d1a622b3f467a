"""GPT-2 from end to end: a token of tensor-parallel decoding, and a training step under DDP and under FSDP2."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from transformers import AutoTokenizer, GPT2LMHeadModel

from examples import gpt2

from ..job import BenchError
from ..measure import Row
from .world import Groups, Sample, interleave, span_us

PROMPT = "The ranks of a parallel program"
DECODED_TOKENS = 16
TRAINED_TOKENS = 64  # by each rank in a step


def decoding(model: Any, prompt: list[int], name: str, group: Any) -> Sample:
    alone = gpt2.decode(model, prompt, DECODED_TOKENS)
    gpt2.split_model(model, group)
    if gpt2.decode(model, prompt, DECODED_TOKENS) != alone and name != "nothing":
        raise BenchError(f"{name} gave other tokens than one process")
    return lambda: span_us(lambda: gpt2.decode(model, prompt[:1], DECODED_TOKENS)) / DECODED_TOKENS


def training(wrap: Callable[[Any, Any], Any], model: Any, prompt: list[int], _name: str, group: Any) -> Sample:
    model = wrap(model.train(), group)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
    batch = torch.tensor([(prompt * TRAINED_TOKENS)[:TRAINED_TOKENS]])

    def step() -> None:
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    # DDP lays out its buckets anew after the first.
    for _ in range(2):
        step()
    return partial(span_us, step)


def replicated(model: Any, group: Any) -> Any:
    return DistributedDataParallel(model, process_group=group, init_sync=False, gradient_as_bucket_view=True)


def sharded(model: Any, group: Any) -> Any:
    mesh = DeviceMesh.from_group(group, "cpu")
    for part in [*model.transformer.h, model]:
        fully_shard(part, mesh=mesh)
    return model


JOBS: dict[str, Callable[..., Sample]] = {
    "decode": decoding,
    "ddp": partial(training, replicated),
    "fsdp2": partial(training, sharded),
}


def measure(job: str, layout: str, rounds: int, groups: Groups) -> Iterator[Row]:
    # What the backend that does nothing leaves unwritten must not slow its arithmetic.
    torch.set_flush_denormal(True)
    model = GPT2LMHeadModel.from_pretrained(gpt2.MODEL)
    prompt = AutoTokenizer.from_pretrained(gpt2.MODEL).encode(PROMPT)
    copies = {name: deepcopy(model) for name in groups}
    samples = {name: JOBS[job](copies[name], prompt, name, group) for name, group in groups.items()}
    if job == "decode":
        # Its speed is that of reading the weights, which depends on the pages that they happen to get.
        for copy in copies.values():
            copy.load_state_dict(copies["tutti"].state_dict(), assign=True)
    yield Row(layout, f"GPT-2 {job}", 0, "f32", interleave(samples, rounds, dict.fromkeys(samples, 1)))
